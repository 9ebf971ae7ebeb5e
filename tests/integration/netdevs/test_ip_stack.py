# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The host's IP stack must not get in where an adapter's traffic would never meet it."""
import ipaddress

import pytest
import pyverbs.enums as e
from endpoint import QKEY
from network import LINUX, Host, add_second_nic, linked, run_load, wait_for

pytestmark = pytest.mark.stock_kernel


@pytest.fixture
def hosts():
    with linked(Host("a", 1), Host("b", 2)) as pair:
        yield pair


def write(near, far, length=64):
    near.post(e.IBV_WR_RDMA_WRITE, [near.sge(0, length)], far.target())
    near.completion()
    assert far.read(0, length) == near.read(0, length)


def join(near, far, **attributes):
    near.connect(far.address, far.qpn, **attributes)
    far.connect(near.address, near.qpn, **attributes)
    return near, far


def firewall(host, hook, rule, priority=0):
    host.sh(f"nft 'add table inet t; add chain inet t {hook} {{ type filter hook {hook}"
            f" priority {priority}; }}; add rule inet t {hook} {rule}'")


def use_dynamic_neighbours(*hosts):
    for host in hosts:
        host.sh(f"""ip neighbour flush dev {host.netdev} nud all
                    ip address replace fe80::{host.number}/64 dev {host.netdev} nodad""")


@pytest.mark.every_kernel
def test_in_a_vrf(hosts, endpoint):
    a, b = hosts
    for host in hosts:
        host.sh(f"""ip link add red up type vrf table 7; ip link set {host.netdev} master red
                    ip address replace {host.address[6]}/64 dev {host.netdev} nodad""")
    use_dynamic_neighbours(*hosts)
    for version in 4, 6:
        write(*join(endpoint(a, version=version), endpoint(b, version=version)), 30000)

    # Now the UDP checksums are real, and nothing has verified them.
    a.sh("ethtool -K a0 tx off")
    b.sh("ethtool -K b0 rx off")
    run_load(a, b, size=30000, count=3, check="all", timeout=20)
    assert a.counter("train_fallbacks") == 0


@pytest.mark.counted
@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("forgetful", [0, 1], ids=["requester", "responder"])
def test_a_neighbour_that_is_forgotten_and_slow_to_answer(hosts, connect, version, forgetful):
    use_dynamic_neighbours(*hosts)
    near, far = connect(version=version, timeout=13)
    write(near, far)
    host, other = hosts[forgetful], hosts[1 - forgetful]
    # Linux's own first question is lost, and it would not ask again for a second.
    other.sh("""nft 'add table arp t; add chain arp t c { type filter hook input priority 0; }
                add rule arp t c numgen inc mod 1000 < 2 drop'""")
    firewall(other, "input", "icmpv6 type nd-neighbor-solicit numgen inc mod 1000 < 2 drop")
    use_dynamic_neighbours(host)
    write(near, far)


def test_datagrams_wait_for_a_neighbour_but_not_for_a_dead_one(hosts, endpoint):
    count = 300
    near, far = (endpoint(host, e.IBV_QPT_UD, depth=count + 10).start_datagrams() for host in hosts)
    hosts[0].sh("ip neighbour add 192.0.2.9 lladdr 02:00:00:00:00:09 dev a0")
    live, dead = near.ah(far.address), near.ah("192.0.2.9")
    hosts[0].sh("echo 60000 >/proc/sys/net/ipv4/neigh/a0/retrans_time_ms")
    use_dynamic_neighbours(hosts[0])
    for _ in range(count):
        far.post_recv([far.sge(0, 1100)])
    for ah in 10 * [dead] + count * [live]:
        near.post(e.IBV_WR_SEND, [near.sge(0, 1000)], (ah, far.qpn, QKEY))
    for _ in range(count):
        far.completion()


@pytest.mark.every_kernel
@pytest.mark.parametrize("version", [4, 6])
def test_a_device_sends_to_itself_while_lo_is_down(hosts, endpoint, version):
    a = hosts[0]
    a.sh("ip link set lo down")
    near, far = join(endpoint(a, version=version), endpoint(a, version=version), timeout=14)
    write(near, far, 30000)
    firewall(a, "output", "udp dport 4791 drop")
    near.post(e.IBV_WR_RDMA_WRITE, [], far.target())
    near.completion(e.IBV_WC_RETRY_EXC_ERR)


def test_two_nics_on_one_subnet(endpoint):
    with linked(Host("a", 1), Host("b", 2), switch=True) as (a, b):
        twin = add_second_nic(a, "192.0.2.3")
        # Either NIC's answer to ARP may win.
        b.sh(f"ip neighbour replace 192.0.2.3 lladdr {a.mac} dev b0")
        for host in a, twin:
            write(*join(endpoint(host), endpoint(b)), 30000)
        assert twin.counter("rx_packets")


def test_a_gid_cannot_be_reached_from_another_network(endpoint):
    with linked(Host("a", 1), Host("b", 2), switch=True) as (a, b):
        twin = add_second_nic(a, "198.51.100.3")
        b.sh("ip route add 198.51.100.3 via 192.0.2.1")
        near = endpoint(b)
        near.connect(twin.address[4], 5, timeout=10, retry_cnt=0)
        near.post(e.IBV_WR_RDMA_WRITE, [], near.target())
        near.completion(e.IBV_WC_RETRY_EXC_ERR)
        assert (a.counter("rx_no_gid"), twin.counter("rx_packets")) == (1, 0)


def test_routing_rules_see_the_dscp_that_is_sent(hosts, connect, settings):
    near, far = connect(timeout=14)
    write(near, far)
    hosts[0].sh("ip route add default via 192.0.2.77 table 9; ip rule add tos 0x10 table 9")
    write(near, far)
    settings(hosts[0], traffic_class=0x10)
    near.post(e.IBV_WR_RDMA_WRITE, [], far.target())
    near.completion(e.IBV_WC_RETRY_EXC_ERR)


@pytest.mark.parametrize("addresses", [("10.9.0.1", "10.9.0.2"), ("fd00::1", "fd00::2")])
def test_a_gid_of_lo_goes_with_its_address(hosts, addresses):
    if LINUX < (6, 13):
        pytest.skip("this ib_core cannot be asked to remove a GID")
    host = Host("a", 1)
    host.netdev, host.device, host.address = "lo", "on_lo", {}
    host.sysfs = host.sysfs.with_name(host.device)
    host.add_device()
    indexes = []
    for address in addresses:
        host.sh(f"ip address add {address} dev lo")
        indexes.append(host.gid_index(address))
    host.sh(f"ip address delete {ipaddress.ip_network(addresses[0])} dev lo")
    entry = host.sysfs / f"ports/1/gids/{indexes[0]}"
    wait_for(lambda: not entry.read_text().strip("0:\n"), "the GID to go")
    assert host.gid_index(addresses[1]) == indexes[1]


@pytest.mark.every_kernel
def test_hooks_that_were_there_first_still_see_every_packet():
    with linked(Host("a", 1), Host("b", 2, None)) as (a, b):
        b.sh("""nft 'add table ip n; add chain ip n c { type nat hook prerouting priority -100; }
                add rule ip n c udp dport 4791 counter; add rule ip n c tcp dport 1 redirect'""")
        firewall(b, "input", "udp dport 4791 counter", 2 ** 31 - 1)
        b.driver, b.device = "rove", "rove_b"
        b.sysfs = b.sysfs.with_name(b.device)
        b.add_device()
        run_load(a, b, size=64, count=300, depth=1, timeout=20)
        assert "packets 1 " in b.sh("nft list table ip n")
        assert int(b.sh("nft list table inet t").split("packets ")[1].split()[0]) >= 300
