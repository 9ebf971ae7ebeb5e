# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Adding and removing links, and how a device follows its netdev."""
import subprocess

import pytest
import pyverbs.enums as e
from network import BUILD, Host, configure, gid_of, linked, run_load, sh, wait_for
from programs import next_port, run_between, run_pair


@pytest.fixture
def hosts():
    with linked(Host("a", 1), Host("b", 2)) as pair:
        yield pair


def port_file(host, name):
    return (host.sysfs / "ports/1" / name).read_text().strip()


@pytest.mark.every_kernel
@pytest.mark.costly
def test_the_port_follows_the_netdev(hosts, endpoint):
    a, b = hosts
    context = endpoint(a).context
    assert (port_file(a, "state"), port_file(a, "rate")) == ("4: ACTIVE", "10 Gb/sec (1X QDR)")
    assert port_file(a, "gid_attrs/types/0") == "RoCE v2"

    for mtu, expected in (9000, e.IBV_MTU_4096), (2200, e.IBV_MTU_2048), (1500, e.IBV_MTU_1024):
        a.sh(f"ip link set {a.netdev} mtu {mtu}")
        assert context.query_port(1).active_mtu == expected

    b.sh(f"ip link set {b.netdev} down")
    wait_for(lambda: port_file(a, "state") == "1: DOWN", "the lost carrier")
    assert (port_file(a, "phys_state"), port_file(b, "phys_state")) == ("2: Polling", "3: Disabled")

    a.sh(f"ip address add 198.51.100.1/24 dev {a.netdev}")
    index = a.gid_index("198.51.100.1")
    a.sh(f"ip address delete 198.51.100.1/24 dev {a.netdev}")
    wait_for(lambda: port_file(a, f"gids/{index}") == gid_of("::").exploded, "the GID to go")


@pytest.mark.costly
@pytest.mark.every_kernel
def test_the_speed_follows_the_netdev(hosts):
    tap = Host("tap", 3, in_first_namespace=True)
    sh("modprobe tun; ip tuntap add tap0 mode tap; rdma link add rove_tap type rove netdev tap0")
    for mbps, rate in (25000, "25 Gb/sec (1X EDR)"), (100000, "100 Gb/sec (4X EDR)"):
        sh(f"ip link set tap0 down; ethtool -s tap0 speed {mbps} duplex full autoneg off;"
           " ip link set tap0 up")
        assert port_file(tap, "rate") == rate
    sh("ip link delete tap0")


@pytest.mark.every_kernel
def test_a_netdev_that_holds_its_own_lock_while_it_reports_changes(hosts):
    """As mlx5's and bnxt's do on newer kernels."""
    locked = Host("locked", 3, in_first_namespace=True)
    sh("ip link add locked0 type dummy; rdma link add rove_locked type rove netdev locked0")
    for change, state in (("up", "4: ACTIVE"), ("mtu 9000", "4: ACTIVE"), ("down", "1: DOWN")):
        sh(f"ip link set locked0 {change}", timeout=60)
        assert port_file(locked, "state") == state
    sh("ip link delete locked0")


@pytest.mark.costly
def test_a_connection_outlives_an_outage(hosts, connect):
    a, b = connect(timeout=18)
    hosts[0].sh("ip link set a0 down")
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 5000)], b.target())
    assert a.is_quiet() and hosts[0].counter("tx_local_drops") > 0
    hosts[0].sh("ip link set a0 up")
    a.completion()
    assert b.read(0, 5000) == a.read(0, 5000)


@pytest.mark.costly
def test_links_that_are_refused(hosts):
    a = hosts[0]
    a.sh("ip link add spare type veth peer name spare2")
    for name, netdev, message in (("second", a.netdev, "File exists"),
                                  (a.device, "spare", "File exists")):
        with pytest.raises(AssertionError, match=message):
            a.sh(f"rdma link add {name} type rove netdev {netdev}")


@pytest.mark.stock_kernel
def test_a_netdev_that_cannot_work_is_refused_with_the_reason(hosts, kernel_log):
    with pytest.raises(AssertionError, match="not supported"):
        hosts[0].sh("ip link add bus type vcan; rdma link add can type rove netdev bus")
    assert kernel_log() == ["bus: rove: not an Ethernet, loopback, tun or WireGuard device"]


@pytest.mark.every_kernel
@pytest.mark.costly
def test_port_4791_is_taken_only_while_it_is_needed(hosts, kernel_log):
    add = "rdma link add first type rove netdev spare"
    # Older kernels' rxe takes the port when it is loaded, and newer ones' for a link.
    add_rxe = "modprobe rdma_rxe; rdma link add rival type rxe netdev spare2"
    sh(f"ip link add spare type veth peer name spare2; {add_rxe}")
    with pytest.raises(AssertionError, match="in use"):
        sh(add)
    assert "is rdma_rxe loaded?" in kernel_log()[0]
    sh(f"rmmod rdma_rxe; {add}; rdma link delete first; {add_rxe}; rmmod rdma_rxe;"
       " ip link delete spare")


@pytest.mark.costly
def test_the_segmentation_setting(hosts):
    a = hosts[0]
    show = f"cat /sys/class/infiniband/{a.device}/segmentation"
    assert a.sh(show) == "auto\n"
    a.sh(f"echo off >/sys/class/infiniband/{a.device}/segmentation")
    with pytest.raises(OSError, match="Invalid argument"):
        a.set_segmentation("of")
    assert a.sh(show) == "off\n"


@pytest.mark.costly
def test_a_second_pair_with_the_same_addresses(hosts):
    with linked(Host("c", 1), Host("d", 2)) as others:
        run_between("rping", True, *others)
        assert [host.counter("rx_packets") for host in hosts] == [0, 0]
        run_between("rping", True, *hosts)
        assert len({(host.sysfs / "node_guid").read_text() for host in hosts + others}) == 4


@pytest.mark.costly
def test_rping_to_the_own_address_on_a_dummy_netdev(hosts):
    a = hosts[0]
    a.sh("""ip link add dummy up type dummy
        ip address add 198.51.100.1/24 dev dummy
        rdma link add rove_dummy type rove netdev dummy""")
    port = next_port()
    words = ["rping", "-a", "198.51.100.1", "-p", port, "-C", 3, "-V"]
    assert "rdma-ping-2" in run_pair(a, words + ["-c", "-v"], a, words + ["-s"], port, cm=True)


@pytest.mark.costly
@pytest.mark.parametrize("kind", ["vlan id 7", "macvlan mode bridge", "bridge"])
@pytest.mark.parametrize("devices_on", [
    pytest.param("lower", marks=pytest.mark.stock_kernel),
    pytest.param("upper", marks=pytest.mark.stock_kernel), "both"])
def test_stacked_netdevs(hosts, kind, devices_on):
    for host in hosts:
        host.address[4] = f"198.51.100.{host.number}"
        stack = (f"ip link add name upper type bridge; ip link set {host.netdev} master upper"
                 if kind == "bridge" else f"ip link add link {host.netdev} name upper type {kind}")
        host.sh(f"{stack}; ip link set upper up; ip address add {host.address[4]}/24 dev upper")
        if devices_on == "upper":
            host.sh(f"rdma link delete {host.device}\n"
                    f"rdma link add {host.device} type rove netdev upper")
            (host.sysfs / "ports/1/hw_counters/lifespan").write_text("0")
        host.gid_index(host.address[4])

    if devices_on == "both":
        second = Host("upper", 1)
        second.address = hosts[0].address
        hosts[0].sh(f"rdma link add {second.device} type rove netdev upper")
        run_load(second, hosts[1], count=3)
    run_between("rping", True, *hosts)


@pytest.mark.every_kernel
@pytest.mark.costly
def test_the_device_stays_while_its_netdev_visits_a_pod(hosts, endpoint):
    def port_is_taken(host):
        return ":12B7 " in host.sh("cat /proc/net/udp")

    a, b = hosts
    pod = Host("pod", 3)
    pod.netdev, pod.device, pod.sysfs = a.netdev, a.device, a.sysfs
    context = endpoint(a).context
    sh("ip netns add pod")
    try:
        for old, new in (a, pod), (pod, a):
            index = old.gid_index(old.address[4])
            cookie = (a.sysfs / "netns_cookie").read_text()
            old.sh(f"ip link set a0 netns {new.name}")
            wait_for(lambda: port_file(a, f"gids/{index}") == gid_of("::").exploded, "no GID")
            wait_for(lambda: not port_is_taken(old), "port 4791 to be freed")
            assert (a.sysfs / "netns_cookie").read_text() != cookie
            configure(new, b)
            new.gid_index(new.address[4])
            wait_for(lambda: context.query_port(1).state == e.IBV_PORT_ACTIVE, "the port")
            run_between("rping", True, new, b)
    finally:
        sh("ip netns delete pod")


@pytest.mark.parametrize("removal", [
    "rdma link delete rove_a",
    "ip -n a link delete a0",
    "ip netns delete a",
    "rmmod rove",
])
@pytest.mark.every_kernel
@pytest.mark.costly_except("ip netns delete a")
def test_removal_under_traffic_gives_the_program_an_error(hosts, removal):
    a, b = hosts
    with subprocess.Popen([BUILD / "rove-load", a.spec(), b.spec(), "count=1000000000", "op=read",
                           "size=1000000", "depth=4"], stderr=subprocess.PIPE, text=True) as load:
        try:
            wait_for(lambda: a.counter("rx_packets") > 100, "traffic")
            sh(removal)
            wait_for(lambda: not a.sysfs.exists(), "the device to go")
            assert load.wait(timeout=60) == 1
            assert "for a minute" not in load.stderr.read()
        finally:
            load.kill()


@pytest.mark.soak
@pytest.mark.stock_kernel
def test_a_new_link_is_ready_at_once(hosts, amount):
    a, b = hosts
    a.sh(amount(3, 100) * f"""rdma link delete {a.device}
        rdma link add {a.device} type rove netdev {a.netdev}
        {BUILD}/rove-load {a.spec()} {b.spec()} count=1 depth=1 size=64 timeout=0\n""")
