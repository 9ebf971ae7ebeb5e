# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Causes each fault that rovectl doctor looks for and, where it can, applies the doctor's fix."""
import adapter
import pytest
import pyverbs.enums as e
from network import Host, add_second_nic, linked, routed, run_load, sh, wait_for
from programs import running, wait_while_running
from tool import AS_NOBODY, ask, bare_hosts, run

pytestmark = pytest.mark.applications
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
        "counters", "route", "path-mtu", "tuning"}
    assert "fix: ip link set sick up" in run(b, "doctor", status=1)


@pytest.mark.parametrize("address", ["192.0.3.1/24", "2001:db9::1/64 nodad"])
def test_a_public_address(hosts, address):
    a = hosts[0]
    a.sh("ip address add 10.1.2.3/8 dev a0; ip address add fd00::1/64 dev a0 nodad")
    a.gid_index("fd00::1")
    assert_healthy(a)
    a.sh(f"ip address add {address} dev a0")
    a.gid_index(address.split("/")[0])
    assert "nft" in fix_for(a, "warning", "exposure", address.split("/")[0])


def test_the_module_and_the_port():
    with bare_hosts() as (a, _):
        sh("[ ! -e /sys/module/rove ] || rmmod rove")
        fix_for(a, "fault", "module", "not loaded")
        hide = "mount -t tmpfs none /lib/modules"
        assert "rove-dkms" in fix_for(a, "fault", "module", "not installed", before=hide)
        assert "not installed" in run(a, "up", "a0", status=1, before=hide)

        with running(a, ["python3", "-Sc", SQUATTER]) as squatter:
            wait_while_running(squatter, lambda: ":12B7" in a.sh("cat /proc/net/udp*"), "it")
            assert fix_for(a, "fault", "port", "held by process") == f"kill {squatter.pid}"
        fix_for(a, "fault", "device", "no netdev")

        first = Host("first", 3, in_first_namespace=True)
        sh("ip link add spare type veth; modprobe rdma_rxe; rdma link add x type rxe netdev spare")
        sh(fix_for(first, "fault", "port", "rdma_rxe") + "; ip link delete spare")
        assert "rdma_rxe" not in sh("cat /proc/modules")


def test_up_names_who_holds_the_port(kernel_log):
    with bare_hosts() as (a, _):
        a.sh("ip link add squatter up type vxlan id 1 dstport 4791")
        assert "held by a tunnel" in run(a, "up", "a0", status=1)
        assert "4791 is taken" in kernel_log()[0]


def test_versions_and_the_provider(hosts):
    a = hosts[0]
    fix_for(a, "warning", "module", "version 0.0.1 is loaded",
            before=cover("/sys/module/rove/version", "0.0.1"))
    node = sh("grep -lx rove_a /sys/class/infiniband_verbs/*/ibdev").replace("ibdev\n", "")
    fix_for(a, "fault", "provider", "has ABI version 99", before=cover(node + "abi_version", 99))
    fix_for(a, "fault", "provider", "provider is missing",
            before=cover("/etc/libibverbs.d/rove.driver", ""))


def test_device_nodes_and_the_memlock_limit(hosts):
    a = hosts[0]
    fix_for(a, "warning", "memlock", "8192 KiB", before="ulimit -l 8192")
    fix_for(a, "fault", "memlock", "64 KiB", before="ulimit -l 64", launcher=AS_NOBODY)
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
    fix_for(a, "fault", "address", "no IP address")
    a.sh("ip address add fe80::1/64 dev a0 nodad")
    a.gid_index("fe80::1")
    fix_for(a, "warning", "address", "link-local")
    b.sh("ip link set b0 down")
    fix_for(a, "fault", "link", "no carrier")


def advice(host):
    return [each["cause"] for each in assert_healthy(host) if each["check"] == "tuning"]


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


def test_error_counters(hosts, connect):
    a, b = hosts
    near, far = connect(timeout=10, retry_cnt=1)
    far.modify(qp_state=e.IBV_QPS_RESET)
    near.post(e.IBV_WR_RDMA_WRITE, [near.sge(0, 8)], far.target())
    near.completion(e.IBV_WC_RETRY_EXC_ERR)
    fix_for(a, "warning", "counters", "req_transport_retries_exceeded is 1")

    b.sh(f"bash -c 'echo x >/dev/udp/{a.address[4]}/4791'")
    wait_for(lambda: a.counter("rx_malformed"), "the packet")
    fix_for(a, "warning", "counters", "rx_malformed is 1")
    run(a, "counters", "--clear")
    assert_healthy(a)


def test_the_route(hosts):
    a, b = hosts
    fix_for(a, "fault", "route", "no route to 203.0.113.9", "203.0.113.9")
    fix_for(a, "fault", "route", "192.0.2.9 cannot be reached", "192.0.2.9")
    a.sh("ip link add side up type dummy; ip address add 198.51.100.1/24 dev side")
    assert fix_for(a, "fault", "route", "leaves by side", "198.51.100.2") == "rovectl up side"


def test_the_path_mtu(hosts):
    a, b = hosts
    b.sh("echo 0 >/proc/sys/net/ipv4/icmp_ratelimit; ip address add 203.0.113.2/32 dev lo")
    a.sh("ip link set a0 mtu 9000; ip route add 203.0.113.2 via 192.0.2.2 mtu 2000")
    fix_for(a, "fault", "path-mtu", "has an MTU of 2000", "203.0.113.2")
    a.sh(fix_for(a, "fault", "path-mtu", "those of 4160 bytes are lost", b.address[4]))
    assert_healthy(a, b.address[4])

    b.sh("nft 'add table inet t; add chain inet t c { type filter hook input priority 0; };"
         " add rule inet t c udp dport != 4791 drop'")
    fix_for(a, "warning", "path-mtu", "answers no probe", b.address[4])


def test_a_routers_mtu_is_no_fault_once_it_has_been_raised():
    with routed(Host("a", 1), Host("b", 2), 9000) as (a, b):
        for peer in b.address.values():
            sh("ip -n switch link set to_b mtu 2000")
            fix_for(a, "fault", "path-mtu", "has an MTU of 2000", peer)
            sh("ip -n switch link set to_b mtu 9000")
            assert_healthy(a, peer)


def test_a_peer_that_does_not_answer_roce(hosts):
    a, b = hosts
    for host in hosts:
        host.sh("nft 'add table inet t; add chain inet t c { type filter hook input priority 0; };"
                " add rule inet t c udp dport 4791 drop'")
        fix_for(a, "fault", "port", "does not answer on UDP port 4791", b.address[4])
        host.sh("nft flush ruleset")
    b.sh("rdma link delete rove_b")
    fix_for(a, "fault", "port", "no RoCE device", b.address[6])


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
        answered = {each["device"] for each in assert_healthy(a, b.address[4])
                    if "answers on UDP" in each["cause"]}
        assert answered == {a.device, twin.device}
        fix_for(a, "warning", "route", "no route to 2001:db8::2 leaves by a1", b.address[6])


@pytest.mark.parametrize("damage", ["sysctl -w net.ipv6.conf.a0.disable_ipv6=1",
                                    "ip address add fe80::7/64 dev a0 nodad"])
def test_gid_index_0_that_does_not_work(hosts, damage):
    a = hosts[0]
    a.sh(damage)
    fix_for(a, "warning", "address", f"programs need index {a.gid_index(a.address[4])}")
