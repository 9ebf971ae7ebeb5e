# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Causes each fault that rovectl doctor looks for and, where it can, applies the doctor's fix."""
import adapter
import pytest
import pyverbs.enums as e
from manual import commands, follow
from network import Host, add_second_nic, linked, routed, run_load, sh, wait_for
from nics import on_netdevs
from programs import run_between, run_pair, running, wait_while_running
from tool import AS_NOBODY, ask, bare_hosts, own_conf, remedy, run

pytestmark = [pytest.mark.applications, pytest.mark.user_mode]
AMPLE_MEMLOCK = "ulimit -l unlimited\n"
SQUATTER = "import socket; s = socket.socket(type=socket.SOCK_DGRAM); s.bind(('', 4791)); s.recv(1)"


@pytest.fixture
def hosts():
    with linked(Host("a", 1), Host("b", 2)) as pair:
        yield pair


def fix_for(host, level, check, cause, *peer, before="", **options):
    """The doctor must name this trouble, and its exit status must match."""
    report = ask(host, "doctor", *peer, status=int(level == "fault"),
                 before=AMPLE_MEMLOCK + before, **options)
    found = [each for each in report["findings"]
             if (each["level"], each["check"]) == (level, check) and cause in each["cause"]]
    assert found and report["healthy"] == (level != "fault"), report
    return found[0]["fix"]


def assert_healthy(host, *peer, **options):
    findings = ask(host, "doctor", *peer, before=AMPLE_MEMLOCK, **options)["findings"]
    assert {each["level"] for each in findings} == {"ok"}, findings
    return findings


def cover(path, text):
    return f"echo {text} >/run/tmp/cover; mount --bind /run/tmp/cover {path}"


def filter_input(host, rule):
    host.sh("nft 'add table inet t; add chain inet t c { type filter hook input priority 0; };"
            f" add rule inet t c {rule}'")


def as_hardware(device, driver):
    """Gives a device a PCI parent with this driver."""
    folder = f"/sys/class/infiniband/{device}/"
    return f"""mount -t tmpfs none /mnt; cd /mnt; mkdir 0000:01:00.0 {driver} real faked
        mount --bind {folder} real; ln -s /mnt/real/* faked; ln -sfn /mnt/0000:01:00.0 faked/device
        ln -s /mnt/{driver} 0000:01:00.0/driver; mount --bind faked {folder}"""


def test_a_healthy_host_is_not_blamed_for_another_namespace(hosts):
    a, b = hosts
    b.sh("ip link add sick type dummy; rdma link add rove_sick type rove netdev sick")
    for peer in b.address.values():
        findings = assert_healthy(a, peer, launcher=AS_NOBODY)
    assert {each["device"] for each in findings} == {None, "rove_a"}
    assert {each["check"] for each in findings} == {
        "module", "memlock", "port", "permissions", "provider", "link", "mtu", "address", "rival",
        "counters", "route", "path-mtu", "encryption", "tuning"}
    assert "fix: ip link set sick up" in run(b, "doctor", status=1)


@pytest.mark.parametrize("address", ["192.0.3.1/24", "2001:db9::1/64 nodad"])
@pytest.mark.qemu
def test_a_public_address(hosts, address):
    a = hosts[0]
    a.sh("ip address add 10.1.2.3/8 dev a0; ip address add fd00::1/64 dev a0 nodad")
    a.gid_index("fd00::1")
    assert_healthy(a)
    a.sh(f"ip address add {address} dev a0")
    a.gid_index(address.split("/")[0])
    follow(a, commands("security.md", "The firewall")[0])
    assert "4791 drop" in follow(a, fix_for(a, "warning", "exposure", address.split("/")[0]))


@pytest.mark.qemu
def test_the_module_and_the_port():
    with bare_hosts() as (a, _):
        sh("[ ! -e /sys/module/rove ] || rmmod rove")
        loading = fix_for(a, "fault", "module", "not loaded")
        hide = "mount -t tmpfs none /lib/modules"
        assert "rove-dkms" in fix_for(a, "fault", "module", "not installed", before=hide)
        assert "not installed" in run(a, "up", "a0", status=1, before=hide)

        with running(a, ["python3", "-Sc", SQUATTER]) as squatter:
            wait_while_running(squatter, lambda: ":12B7" in a.sh("cat /proc/net/udp*"), "it")
            follow(a, fix_for(a, "fault", "port", "held by process"))
            squatter.wait(30)
        for fix in loading, fix_for(a, "fault", "device", "no netdev"):
            follow(a, fix, NETDEV="a0")
            assert_healthy(a)
            run(a, "down", "a0")

        first = Host("first", 3, in_first_namespace=True)
        sh("ip link add spare type veth; modprobe rdma_rxe; rdma link add x type rxe netdev spare")
        sh(fix_for(first, "fault", "port", "rdma_rxe") + "; ip link delete spare")
        assert "rdma_rxe" not in sh("cat /proc/modules")


@pytest.mark.qemu
def test_up_names_who_holds_the_port(kernel_log):
    with bare_hosts() as (a, _):
        a.sh("ip link add squatter up type vxlan id 1 dstport 4791")
        refusal = run(a, "up", "a0", status=1)
        assert "held by a tunnel" in refusal and "squatter" in follow(a, remedy(refusal))
        assert "4791 is taken" in kernel_log()[0]


def test_versions_and_the_provider(hosts):
    a = hosts[0]
    reload = fix_for(a, "warning", "module", "version 0.0.1 is loaded",
                     before=cover("/sys/module/rove/version", "0.0.1"))
    node = sh("grep -lx rove_a /sys/class/infiniband_verbs/*/ibdev").replace("ibdev\n", "")
    fix_for(a, "fault", "provider", "has ABI version 99", before=cover(node + "abi_version", 99))
    fix_for(a, "fault", "provider", "provider is missing",
            before=cover("/etc/libibverbs.d/rove.driver", ""))
    assert "openat" in follow(a, fix_for(a, "fault", "provider", "cannot open the device", before=(
        "cd /dev/infiniband; for node in uverbs*; do mount --bind /dev/tty $node; done"),
        launcher="setsid -w"))

    with own_conf() as conf:
        conf.write_text("[a0]\nname = again\n")
        follow(a, reload)
        assert {each["device"] for each in assert_healthy(a)} == {None, "again"}


@pytest.mark.slow
def test_modules_that_programs_need():
    with bare_hosts() as (a, _):
        run(a, "up", "a0")
        sh("rmmod rdma_ucm")
        follow(a, fix_for(a, "fault", "permissions", "rdma_cm does not exist"))
        follow(a, fix_for(a, "fault", "provider", "offers programs no verbs",
                          before="mount -t tmpfs none /sys/class/infiniband_verbs"))
        assert_healthy(a)


def test_device_nodes_and_the_memlock_limit(hosts):
    a = hosts[0]
    fix_for(a, "warning", "memlock", "8192 KiB", before="ulimit -l 8192")
    follow(a, fix_for(a, "fault", "memlock", "64 KiB", before="ulimit -l 64", launcher=AS_NOBODY))
    limit = sh("su -s /bin/sh -c 'ulimit -l' nobody; rm /etc/security/limits.d/rdma.conf")
    assert limit.split()[-1] == "unlimited"
    fix_for(a, "fault", "permissions", "does not exist",
            before="mount -t tmpfs none /dev/infiniband")
    sh("chmod 600 /dev/infiniband/uverbs*")
    fix_for(a, "warning", "permissions", "some users may not")
    sh(fix_for(a, "fault", "permissions", "this user may not", launcher=AS_NOBODY))
    assert_healthy(a, launcher=AS_NOBODY)


def test_link_address_and_mtu(hosts):
    a, b = hosts
    for damage, *finding in (("ip link set lo down", "warning", "link", "lo is down"),
                             ("ip link set a0 mtu 1100", "warning", "mtu", "512 bytes"),
                             ("ip link set a0 mtu 300", "fault", "mtu", "too small"),
                             ("ip link set a0 down", "fault", "link", "a0 is down")):
        a.sh(damage)
        a.sh(fix_for(a, *finding))
    a.gid_index(a.address[4])
    assert_healthy(a)

    a.sh("ip address flush dev a0")
    missing = fix_for(a, "fault", "address", "no IP address")
    a.sh("ip address add fe80::1/64 dev a0 nodad")
    a.gid_index("fe80::1")
    assert fix_for(a, "warning", "address", "link-local") == missing
    follow(a, missing, ADDRESS=a.address[4], PREFIX=24)
    a.gid_index(a.address[4])
    fix_for(a, "ok", "address", a.address[4])
    b.sh("ip link set b0 down")
    assert "Link detected: no" in follow(a, fix_for(a, "fault", "link", "no carrier"))


@pytest.mark.qemu
def test_a_netdev_that_is_not_ethernet(hosts):
    a = hosts[0]
    run(a, "up", "lo")
    follow(a, fix_for(a, "warning", "link", "lo is not Ethernet"), PEER="127.0.0.2")
    assert "note:" not in run(a, "up", "vxlan0", "--no-wait")


def advice(host):
    return [each["cause"] for each in assert_healthy(host) if each["check"] == "tuning"]


@pytest.mark.qemu
def test_tuning_of_the_host(hosts):
    a, b = hosts
    a.split_trains()
    a.sh("nft 'add table inet t; add chain inet t c { type filter hook input priority 0; };"
         " add rule inet t c ct state established accept'")
    run_load(a, b, size=8, count=1)
    for cause in "larger MTU", "leaves that to the CPU", "connection tracking":
        a.sh(fix_for(a, "ok", "tuning", cause))
    assert all("connection tracking" in cause for cause in advice(a)), "which has yet to expire"
    tracked = int(a.sh("cat /proc/sys/net/netfilter/nf_conntrack_count"))
    run_load(a, b, size=8, count=1)
    assert int(a.sh("cat /proc/sys/net/netfilter/nf_conntrack_count")) <= tracked

    two_nodes = """mount -t tmpfs none /sys/devices/system/node; mount -t tmpfs none /sys/class/net
        mkdir -p /sys/devices/system/node/node1 /sys/class/net/a0/device
        echo 1 >/sys/class/net/a0/device/numa_node"""
    assert "--cpunodebind=1" in fix_for(a, "ok", "tuning", "NUMA node 1", before=two_nodes)
    on_node_0 = two_nodes.replace("echo 1", "echo 0")
    follow(a, fix_for(a, "ok", "tuning", "NUMA node 0", before=on_node_0), PROGRAM="true")


@pytest.mark.qemu
def test_tuning_of_a_nic():
    with adapter.receiver() as end:
        sh("ethtool -K b0 gro off")
        for cause in "GRO off", "one receive queue", "by up to 50 us":
            sh(fix_for(end.host, "ok", "tuning", cause))
        assert advice(end.host) == []


def test_a_vlan_that_loses_the_priority(hosts):
    a = hosts[0]
    a.sh("""ip link add link a0 name v7 up type vlan id 7; ip address add 198.51.100.1/24 dev v7
            rovectl up v7 dscp=26""")
    a.sh(fix_for(a, "warning", "priority", "priority 3 with PCP 0"))
    assert_healthy(a)


@pytest.mark.every_kernel
@pytest.mark.stock_kernel
@pytest.mark.qemu
def test_another_roce_device(hosts, kernel_log):
    """rxe stands in for a NIC's own RoCE, which ib_core shows in the same way."""
    a = hosts[0]
    try:
        a.sh("rdma link add other type rxe netdev a0 || true")
        if "rdma_rxe: Failed to create IPv4 UDP tunnel" in kernel_log():
            pytest.skip("this kernel's rxe wants port 4791 in rove's namespace")
        for driver, fix in (("mlx5_core", "driverinit && devlink dev reload pci/0000:01:00.0"),
                            ("ice", "cmode runtime"), ("bnxt_en", "modprobe -r bnxt_re")):
            remedy = fix_for(a, "fault", "rival", "other", before=as_hardware("other", driver))
            assert fix in remedy
        a.sh(fix_for(a, "fault", "rival", "other is a RoCE device on a0 too"))
        assert_healthy(a)
    finally:
        sh("rmmod rdma_rxe")


@pytest.mark.qemu
def test_error_counters(hosts, connect):
    a, b = hosts
    near, far = connect(timeout=10, retry_cnt=1)
    far.modify(qp_state=e.IBV_QPS_RESET)
    near.post(e.IBV_WR_RDMA_WRITE, [near.sge(0, 8)], far.target())
    near.completion(e.IBV_WC_RETRY_EXC_ERR)
    fix = fix_for(a, "warning", "counters", "req_transport_retries_exceeded is 1")
    assert "answers on UDP" in follow(a, fix, PEER=b.address[4])
    assert "retries" in follow(a, fix_for(a, "warning", "why", "(retries)"))

    b.sh(f"bash -c 'echo x >/dev/udp/{a.address[4]}/4791'")
    wait_for(lambda: a.counter("rx_malformed"), "the packet")
    with running(a, ["sh", "-c", fix_for(a, "warning", "counters", "rx_malformed is 1")]) as dump:
        assert any("listening on a0" in line for line in dump.stdout)
    run(a, "counters", "--clear")
    assert_healthy(a)


@pytest.mark.slow
def test_the_remedies_of_other_counters(hosts, connect):
    a, b = hosts
    filter_input(b, "udp dport 4791 udp checksum != 0 drop")
    run_load(a, b, size=50001, count=5, timeout=16)
    follow(a, fix_for(a, "warning", "counters", "train_fallbacks"))
    assert (a.sysfs / "segmentation").read_text() == "off\n"

    near, _ = connect(rnr_retry=0)
    near.post(e.IBV_WR_SEND, [near.sge(0, 8)])
    near.completion(e.IBV_WC_RNR_RETRY_EXC_ERR)
    assert " RC " in follow(b, fix_for(a, "warning", "counters", "req_rnr_retries_exceeded"))

    run(a, "inject", "a0", "corrupt", "count=1")
    run_load(a, b, size=8, count=1)
    follow(a, fix_for(a, "warning", "inject", "on purpose"))
    assert "answers on UDP" in follow(a, fix_for(b, "warning", "counters", "by NAT"))

    near, far = connect(timeout=10, retry_cnt=0)
    a.sh("nft 'add table inet t; add chain inet t c { type filter hook output priority 0; };"
         " add rule inet t c udp dport 4791 drop'")
    near.post(e.IBV_WR_RDMA_WRITE, [], far.target())
    wait_for(lambda: a.counter("tx_local_drops"), "the drop")
    assert "4791 drop" in follow(a, fix_for(a, "warning", "counters", "tx_local_drops"))


@pytest.mark.slow
def test_packets_for_an_address_without_a_gid(hosts, endpoint):
    a, b = hosts
    a.sh("ip route add local 192.0.2.77 dev a0")
    b.sh(f"ip neighbour add 192.0.2.77 lladdr {a.mac} dev b0")
    sender = endpoint(b, e.IBV_QPT_UD).start_datagrams()
    sender.post(e.IBV_WR_SEND, [], (sender.ah("192.0.2.77"), 5, 1))
    wait_for(lambda: a.counter("rx_no_gid"), "the packet")
    with running(a, ["sh", "-c", fix_for(a, "warning", "counters", "rx_no_gid is 1")]) as dump:
        assert dump.stdout.readline().startswith("DEVICE")
        assert any("listening on a0" in line for line in dump.stdout)


@pytest.mark.slow
def test_offloads_of_a_nic_in_a_vrf():
    """The guest of the slow tests has emulated NICs."""
    pair = Host("a", 1), Host("b", 2)
    sh("modprobe vmxnet3")
    try:
        for host, link in zip(pair, sh("ls -d /sys/bus/pci/drivers/vmxnet3/*/net/*").split()):
            sh(f"ip link set {link.rsplit('/')[-1]} name {host.netdev}")
        with on_netdevs(*pair) as (a, _):
            # One after the other, as Linux turns LRO off on a NIC that joins a VRF.
            for cause, command in (
                    ("LRO is on", "ethtool -K a0 lro on"),
                    ("in a VRF", "ip link add red up type vrf table 7; ip link set a0 master red")):
                a.sh(command)
                a.gid_index(a.address[4])
                wait_for(lambda: "ACTIVE" in (a.sysfs / "ports/1/state").read_text(), "the link")
                follow(a, fix_for(a, "warning", "offloads", cause))
            assert "offloads" not in run(a, "doctor")
    finally:
        sh("rmmod vmxnet3")


def test_the_route(hosts):
    a, b = hosts
    b.sh("ip address add 203.0.113.9/32 dev b0")
    follow(a, fix_for(a, "fault", "route", "no route to 203.0.113.9", "203.0.113.9"),
           GATEWAY=b.address[4], NETDEV="a0")
    assert_healthy(a, "203.0.113.9")
    fix = fix_for(a, "fault", "route", "192.0.2.9 cannot be reached", "192.0.2.9")
    b.sh("ip address add 192.0.2.9/24 dev b0")
    assert b.mac in follow(a, fix)
    no_dns = cover("/etc/nsswitch.conf", "hosts: files")
    fix = fix_for(a, "fault", "route", "has no address", "later", before=no_dns)
    assert "192.0.2.2" in follow(a, f"{no_dns}; echo 192.0.2.2 later >/run/tmp/hosts\n"
                                    f"mount --bind /run/tmp/hosts /etc/hosts; {fix}")
    a.sh("ip link add side up type dummy; ip address add 198.51.100.1/24 dev side")
    assert "ready on side" in follow(a, fix_for(a, "fault", "route", "by side", "198.51.100.2"))


def test_the_path_mtu(hosts):
    a, b = hosts
    b.sh("echo 0 >/proc/sys/net/ipv4/icmp_ratelimit; ip address add 203.0.113.2/32 dev lo")
    a.sh("ip link set a0 mtu 9000; ip route add 203.0.113.2 via 192.0.2.2 mtu 2000")
    fix_for(a, "fault", "path-mtu", "has an MTU of 2000", "203.0.113.2")
    a.sh(fix_for(a, "fault", "path-mtu", "those of 4160 bytes are lost", b.address[4]))
    assert_healthy(a, b.address[4])


@pytest.fixture
def only_4791(hosts):
    """Host a has an MTU of 9000 and b one of 1500, and neither can be seen to lose a datagram."""
    for host in hosts:
        for rule in ("udp dport 4791 accept",
                     "icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept", "drop"):
            filter_input(host, rule)
    hosts[0].sh("ip link set a0 mtu 9000")
    return hosts


@pytest.mark.parametrize("version", [4, pytest.param(6, marks=pytest.mark.slow)])
@pytest.mark.qemu
def test_a_peer_with_a_lower_mtu_and_only_port_4791_open(only_4791, version):
    a, b = only_4791
    fix = fix_for(a, "fault", "path-mtu", "lower MTU", b.address[version])
    if version == 4:
        follow(a, fix)
    else:
        b.sh("ip link set b0 mtu 9000")
    assert_healthy(a, b.address[version])


@pytest.mark.slow
def test_a_user_who_cannot_test_that_mtu_is_told_once_it_has_failed(only_4791, connect):
    a, b = only_4791
    sh("chmod a+rw /dev/infiniband/*")
    ping = fix_for(a, "warning", "path-mtu", "root can test", b.address[4], launcher=AS_NOBODY)
    assert "100% packet loss" in follow(a, ping, status=1)
    near, far = connect(timeout=10, retry_cnt=1, mtu=e.IBV_MTU_4096)
    near.post(e.IBV_WR_RDMA_WRITE, [near.sge(0, 4096)], far.target())
    near.completion(e.IBV_WC_RETRY_EXC_ERR)
    follow(a, fix_for(a, "fault", "path-mtu", "probably has an MTU below", b.address[4],
                      launcher=AS_NOBODY))
    run_load(a, b, size=50001, count=1)


@pytest.mark.slow
def test_nat_on_the_host_itself(hosts):
    a, b = hosts
    a.sh("ip address add 192.0.2.7/24 dev a0; nft 'add table ip t; add chain ip t c"
         " { type nat hook postrouting priority srcnat; }; add rule ip t c snat to 192.0.2.7'")
    follow(a, fix_for(a, "fault", "nat", "from 192.0.2.7 to 192.0.2.2", b.address[4]))
    run_between("rping", True, a, b)


def test_a_routers_mtu_is_no_fault_once_it_has_been_raised():
    with routed(Host("a", 1), Host("b", 2), 9000) as (a, b):
        for peer in b.address.values():
            sh("ip -n switch link set to_b mtu 2000")
            fix_for(a, "fault", "path-mtu", "has an MTU of 2000", peer)
            sh("ip -n switch link set to_b mtu 9000")
            assert_healthy(a, peer)


@pytest.mark.qemu
def test_a_peer_that_does_not_answer_roce(hosts):
    a, b = hosts
    for host in hosts:
        filter_input(host, "udp dport 4791 drop")
        fix = fix_for(a, "fault", "port", "does not answer on UDP port 4791", b.address[4])
        assert "4791 drop" in follow(host, fix)
        host.sh("nft flush ruleset")
    b.sh("rdma link delete rove_b")
    fix_for(a, "fault", "port", "no RoCE device", b.address[6])


@pytest.mark.qemu
def test_a_vrf_has_routes_of_its_own(hosts):
    a, b = hosts
    a.sh("ip link add red up type vrf table 7; ip link set a0 master red")
    a.gid_index(a.address[4])
    assert "answers on UDP port 4791" in str(assert_healthy(a, b.address[4]))


def test_every_device_is_checked_against_the_ip_stack():
    with linked(Host("a", 1), Host("b", 2), switch=True) as (a, b):
        twin = add_second_nic(a, "192.0.2.3")
        a.sh(fix_for(a, "warning", "arp", "a0 is on the same subnet and answers ARP for 192.0.2.3"))
        a.sh("sysctl -w net.ipv4.conf.all.rp_filter=1")
        a.sh(fix_for(a, "fault", "rp_filter", "on a1 from 192.0.2.2", b.address[4]))
        a.sh(fix_for(a, "warning", "accept_local", "192.0.2.1 sends to 192.0.2.3"))
        answered = {each["device"] for each in assert_healthy(a, b.address[4])
                    if "answers on UDP" in each["cause"]}
        assert answered == {a.device, twin.device}
        fix_for(a, "warning", "route", "no route to 2001:db8::2 leaves by a1", b.address[6])


@pytest.mark.slow
def test_a_second_nic_without_a_route():
    with linked(Host("a", 1), Host("b", 2), switch=True) as (a, b):
        add_second_nic(a, "192.0.2.3")
        a.sh("ip route add 203.0.113.2 via 192.0.2.2 dev a0")
        b.sh("ip address add 203.0.113.2/32 dev b0")
        follow(a, fix_for(a, "warning", "route", "by a1", "203.0.113.2"), GATEWAY="192.0.2.2")
        assert run(a, "doctor", "203.0.113.2").count("answers on UDP") == 2


@pytest.mark.parametrize("rp_filter", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_two_routed_rails_of_one_host(rp_filter):
    """Host b is the router between them."""
    with linked(Host("a", 1), Host("b", 2, None)) as (a, b):
        rail = Host("a", 3)
        rail.netdev, rail.device, rail.address = "a1", "rove_a1", {4: "198.51.100.1"}
        rail.sysfs = a.sysfs.with_name(rail.device)
        b.sh("""ip link add b1 up type veth peer name a1 netns a
                ip address add 198.51.100.2/24 dev b1; sysctl net.ipv4.ip_forward=1""")
        a.sh(f"""ip address add 198.51.100.1/24 dev a1; ip link set a1 up
                 ip route add default via 192.0.2.2; ip route append default via 198.51.100.2
                 sysctl net.ipv4.conf.all.rp_filter={rp_filter}""")
        rail.add_device()
        fix = fix_for(a, "fault", "accept_local", "sends to 198.51.100.1", rail.address[4])
        follow(a, fix)
        before = a.sent_on_link()[0]
        run_load(a, rail, size=50001, count=2, check="all")
        assert a.sent_on_link()[0] - before > 100000
        assert "accept_local" not in run(a, "doctor", *[rail.address[4]] * rp_filter)


@pytest.mark.parametrize("damage", ["sysctl -w net.ipv6.conf.a0.disable_ipv6=1",
                                    "ip address add fe80::7/64 dev a0 nodad"])
def test_gid_index_0_that_does_not_work(hosts, damage):
    a, b = hosts
    a.sh(damage)
    fix = fix_for(a, "warning", "address", f"programs need index {a.gid_index(a.address[4])}")
    client = ["ib_write_bw", "-d", b.device, "-x", b.gid_index(b.address[4]), a.address[4]]
    few = ["-n", 5, "-F"]
    run_pair(b, client + few, a, fix.split("#")[0].split() + few, 18515)
