# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The frames that rove sends, as captured after segmentation."""
import pytest
import pyverbs.enums as e
from endpoint import MTU, QKEY
from network import Host, linked
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from wire import Tap

pytestmark = [pytest.mark.costly, pytest.mark.user_mode]


@pytest.fixture(scope="module")
def hosts():
    with linked(Host("a", 1), Host("b", 2, in_first_namespace=True), mtu=9000) as (a, b):
        a.split_trains()
        a.sh(f"ethtool -K {a.netdev} tx off")
        yield a, b


@pytest.fixture
def tap(hosts):
    hosts[0].set_segmentation("auto")
    with Tap(hosts[1].netdev) as frames:
        yield frames


def has_right_udp_checksum(frame):
    packet = Ether(frame.raw)
    del packet[UDP].chksum
    return bytes(packet) == frame.raw


@pytest.mark.parametrize("mtu", [e.IBV_MTU_1024, e.IBV_MTU_4096])
@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.every_kernel
def test_every_frame_has_the_right_icrc(hosts, connect, tap, version, mtu):
    a, b = connect(version=version, mtu=mtu)
    trains = hosts[0].counter("tx_trains")
    for size in 0, 1, 3, 33, 255, 321, MTU - 1, MTU, MTU + 1, 4093, 13001:
        b.post_recv([b.sge(0, size)])
        a.post(e.IBV_WR_SEND_WITH_IMM, [a.sge(4001, size)])
        a.completion(), b.completion()
        a.post(e.IBV_WR_RDMA_WRITE, [a.sge(size, size)], b.target())
        a.completion()
        b.post(e.IBV_WR_RDMA_READ, [b.sge(0, size)], a.target(7))
        b.completion()
    a.post(e.IBV_WR_ATOMIC_FETCH_AND_ADD, [a.sge(0, 8)], b.target())
    b.post(e.IBV_WR_ATOMIC_CMP_AND_SWP, [b.sge(0, 8)], a.target())

    frames = tap.drain()
    assert len(frames) >= 44 and hosts[0].counter("tx_trains") > trains
    assert [frame for frame in frames if not frame.has_right_icrc()] == []
    assert all(has_right_udp_checksum(frame) for frame in frames[-12:] if frame.checksum)


@pytest.mark.parametrize("version", [4, 6])
def test_headers_follow_the_address_vector(hosts, connect, endpoint, tap, version):
    route = dict(traffic_class=0x68, flow_label=0xfff5ba59)  # only 20 bits count
    a, b = connect(version=version, **route)
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 3 * MTU)], b.target())
    a.completion()
    ud = endpoint(hosts[0], e.IBV_QPT_UD, version=version).start_datagrams()
    ud.post(e.IBV_WR_SEND, [ud.sge(0, 5)], (ud.ah(b.address, **route), 9, QKEY))
    ud.completion()

    # A probe may repeat one.
    frames = list({(frame.opcode, frame.psn): frame for frame in tap.drain()}.values())
    assert len(frames) == 4
    assert [frame.traffic_class for frame in frames] == [0x6a] * 3 + [0x68], "UD claims no ECN"
    for frame in frames:
        packet = Ether(frame.raw)
        assert frame.source_port == 0xfa4f, "what a ConnectX sends for this label"
        assert (packet[UDP].dport, frame.pkey, frame.has_right_icrc()) == (4791, 0xffff, True)
        if version == 4:
            assert (packet[IP].flags, packet[IP].ttl) == ("DF", 64)
        else:
            assert (packet[IPv6].fl, packet[IPv6].hlim) == (0x5ba59, 64)


def test_without_a_flow_label_the_port_comes_from_the_qp_numbers(connect, tap):
    a, b = connect()
    a.post(e.IBV_WR_RDMA_WRITE, [], b.target())
    label = a.qpn * b.qpn
    label ^= label >> 20
    label = (label ^ label >> 40) & 0xfffff
    assert tap.next().source_port == 0xc000 | (label & 0x3fff) ^ label >> 14


@pytest.mark.parametrize("setting, attributes, trains", [
    ("auto", {}, True),
    ("off", {}, False),
    ("auto", {"retry_cnt": 0}, False),
    ("auto", {"timeout": 0}, False),
    ("on", {"retry_cnt": 0}, True),
])
def test_only_trains_bring_udp_checksums(hosts, connect, tap, setting, attributes, trains):
    hosts[0].set_segmentation(setting)
    a, b = connect(**attributes)
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 8)], b.target())
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 4 * MTU)], b.target())
    a.completion(), a.completion()
    by_psn = {frame.psn: bool(frame.checksum) for frame in tap.drain()}  # a probe may repeat one
    assert list(by_psn.values()) == [False] + 4 * [trains]
