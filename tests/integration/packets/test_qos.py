# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The DSCP, skb priority and VLAN PCP that packets are given."""
import socket
import struct

import pytest
import pyverbs.enums as e
from endpoint import QKEY
from wire import CE, CNP, Op, Peer, Tap, reth

pytestmark = pytest.mark.costly
TARGET = (0x1122, 0x33440000)
SOL_PACKET, PACKET_AUXDATA = 263, 8


@pytest.fixture
def bands(lone_host):
    """Reads how many packets each skb priority has had since it was last called."""
    a = lone_host[0]
    # The host repeats its MLD reports for seconds after it is given an address.
    a.sh("nft 'add table inet mld; add chain inet mld c { type filter hook output priority 0; };"
         " add rule inet mld c icmpv6 type mld2-listener-report drop'")
    a.sh(f"tc qdisc add dev {a.netdev} root handle 1: prio bands 8 priomap 0 1 2 3 4 5 6 7")
    seen = [0] * 8

    def read():
        text = a.sh(f"tc -s class show dev {a.netdev}")
        counts = [int(line.split()[3]) for line in text.splitlines() if "Sent" in line]
        new = {band: count - seen[band] for band, count in enumerate(counts) if count > seen[band]}
        seen[:] = counts
        return new
    yield read
    a.sh(f"tc qdisc delete dev {a.netdev} root; nft delete table inet mld")


def send_one(a, peer):
    a.post(e.IBV_WR_RDMA_WRITE, [], TARGET)
    return peer.next()


def mark_one(peer, psn, dscp=0):
    peer.send(Op.WRITE_ONLY, psn, reth(TARGET, 0), traffic_class=dscp << 2 | CE)
    return peer.expect(CNP, 0)


@pytest.mark.parametrize("version", [4, 6])
def test_the_dscp_chooses_the_priority(scripted, settings, bands, version):
    a, peer = scripted(version=version, traffic_class=26 << 2 | CE)
    settings(a.host, traffic_class=40 << 2)
    assert (send_one(a, peer).traffic_class, bands()) == (106, {3: 1})
    settings(a.host, dscp2prio="26,1")
    assert (send_one(a, peer).traffic_class, bands()) == (106, {1: 1})


def test_a_path_with_no_dscp_takes_the_devices(scripted, endpoint, settings, bands):
    a, peer = scripted()
    assert (send_one(a, peer).traffic_class, bands()) == (2, {0: 1})
    settings(a.host, traffic_class=40 << 2)
    assert (send_one(a, peer).traffic_class, bands()) == (40 << 2 | 2, {5: 1})

    ud = endpoint(a.host, e.IBV_QPT_UD).start_datagrams()
    ud.post(e.IBV_WR_SEND, [], (ud.ah(peer.host.address[4]), 9, QKEY))
    assert (peer.next().traffic_class, bands()) == (40 << 2, {5: 1})


def test_cnps_have_a_class_of_their_own(scripted, settings, bands):
    a, peer = scripted()
    assert (mark_one(peer, 0).traffic_class, bands()) == (48 << 2 | 2, {6: 1})
    settings(a.host, np_cnp_dscp=46, np_cnp_prio=7)
    assert (mark_one(peer, 1).traffic_class, bands()) == (46 << 2 | 2, {7: 1})
    settings(a.host, np_cnp_prio_mode=1)
    assert (mark_one(peer, 2, dscp=16).traffic_class, bands()) == (46 << 2 | 2, {2: 1})


def next_pcp(tap):
    """The kernel has taken the tag off, and gives it beside the frame."""
    tap.socket.settimeout(20)
    while True:
        raw, [(_, _, auxiliary)], _, _ = tap.socket.recvmsg(2000, 100)
        if raw[12:14] == b"\x08\x00" and raw[23] == socket.IPPROTO_UDP:
            return struct.unpack_from("H", auxiliary, 16)[0] >> 13


@pytest.mark.parametrize("trust, egress_map, pcp", [
    ("dscp", "3:3", 3),
    ("dscp", "3:4", 4),
    ("pcp", "5:5", 5),
    ("pcp", "2:5 5:1", 5),
], ids=["dscp", "dscp_mapped", "pcp", "pcp_not_mapped_twice"])
def test_the_pcp_on_a_vlan(lone_host, endpoint, settings, trust, egress_map, pcp):
    a, b = lone_host
    settings(a, trust=trust)
    a.sh(f"""ip link add link {a.netdev} name v7 type vlan id 7 egress-qos-map {egress_map}
        ip link set v7 addrgenmode none up
        ip address add 198.51.100.1/24 dev v7
        ip neighbour add 198.51.100.2 lladdr {b.mac} dev v7""")
    try:
        end = endpoint(a, address="198.51.100.1")
        end.connect("198.51.100.2", Peer.QPN, timeout=0, traffic_class=26 << 2, service_level=5)
        with Tap(b.netdev) as tap:
            tap.socket.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
            end.post(e.IBV_WR_RDMA_WRITE, [], TARGET)
            assert next_pcp(tap) == pcp
        end.close()
    finally:
        a.sh("ip link delete v7")
