# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""DCQCN from outside: marks draw CNPs, and CNPs slow a QP."""
import time

import pytest
import pyverbs.enums as e
from endpoint import MTU
from network import sh, wait_for
from scapy.layers.l2 import Ether
from wire import CE, CNP, Frame, Op, Peer, aeth, captured, icrc, reth

pytestmark = [pytest.mark.costly, pytest.mark.user_mode]
TARGET = (0x1122, 0x33440000)
PORT_KBPS = 10_000_000
# The first CNP halves 2 Mb/s, and then nothing changes for a second at a time.
FROZEN = dict(rp_rate_to_set_on_first_cnp=2, rp_initial_alpha_value=1024, rp_time_reset=1000000,
              rp_dce_tcp_rtt=1000000, rp_byte_reset=0, rp_threshold=31)
# By default, the peer's window answers a CNP for RC requests, and DCQCN does not.
FROZEN_FOR_RC = dict(FROZEN, congestion_control="dcqcn")


def shown(end):
    """What "rdma resource" says of the QP."""
    words = sh(f"rdma -dd resource show qp link {end.host.device}/1 lqpn {end.qpn}").split()
    return {name.removeprefix("drv_"): int(value) for name, value in zip(words, words[1:])
            if value.isdigit()}


def send_cnp(peer, **more):
    peer.send(CNP, 0, bytes(16), becn=1, **more)


def slow_down(end, peer):
    handled = end.host.counter("rp_cnp_handled")
    send_cnp(peer)
    wait_for(lambda: end.host.counter("rp_cnp_handled") == handled + 1, "the CNP to count")


def write(peer, psn, traffic_class):
    peer.send(Op.WRITE_ONLY, psn, reth(peer.end.target(), 4) + b"data", traffic_class=traffic_class)


def least_seconds(packets, mbps):
    """After the pacer's first slice of at most three packets."""
    return (packets - 4) * MTU * 8 / (mbps * 1e6)


@pytest.mark.parametrize("version", [4, 6])
def test_a_mark_draws_one_standard_cnp(scripted, version):
    a, peer = scripted(version=version)
    before = [a.host.counter(name) for name in ("np_ecn_marked_roce_packets", "np_cnp_sent")]
    write(peer, 0, 2)
    assert peer.is_quiet()
    write(peer, 1, CE)
    frame = peer.next()
    assert frame.transport[:-4] == bytes.fromhex("8100ffff 40004711 00000000") + bytes(16)
    assert (frame.traffic_class, frame.checksum, frame.has_right_icrc()) == (48 << 2 | 2, 0, True)
    assert peer.is_quiet()
    assert [a.host.counter(name) - 1
            for name in ("np_ecn_marked_roce_packets", "np_cnp_sent")] == before


def test_our_cnp_is_a_connectx_one_but_for_its_addresses(scripted):
    theirs = Frame(captured("cx4lx-cnp.pcap")[0])
    _, peer = scripted()
    write(peer, 0, CE)
    ours = peer.next()

    def fixed(frame):
        """All but the MACs, IP ID, checksum and addresses, source port, QP number and ICRC."""
        raw = frame.raw
        return raw[12:18], raw[20:24], raw[36:47], raw[50:-4]
    assert fixed(ours) == fixed(theirs)


def test_a_connectx_cnp_slows_a_live_qp(scripted, settings):
    frame = Ether(captured("cx4lx-cnp.pcap")[0])
    a, peer = scripted()
    settings(a.host, **FROZEN_FOR_RC)
    frame.dst, frame["IP"].src, frame["IP"].dst = a.host.mac, peer.host.address[4], a.address
    del frame["IP"].chksum
    raw = bytearray(bytes(frame))
    raw[47:50] = a.qpn.to_bytes(3, "big")
    raw[-4:] = icrc(raw[14:])
    peer.socket.send(raw)
    wait_for(lambda: shown(a)["rate_kbps"] <= 2000, "the rate to fall")

    start = time.monotonic()
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 10 * MTU)], TARGET)
    assert [peer.next().psn for _ in range(10)] == list(range(10))
    assert time.monotonic() - start >= least_seconds(10, 2)


def test_marks_in_one_interval_share_a_second_cnp(scripted, settings):
    a, peer = scripted()
    settings(a.host, np_min_time_between_cnps=1000000)
    frames = [peer.build(Op.WRITE_ONLY, psn, reth(a.target(), 0), traffic_class=CE)
              for psn in range(4)]
    start = time.monotonic()
    for frame in frames:
        peer.socket.send(frame)
    peer.expect(CNP, 0)
    peer.expect(CNP, 0)
    assert time.monotonic() - start >= 1
    assert peer.next(timeout=1.2) is None


def test_a_marked_response_draws_a_cnp_but_an_ack_or_a_cnp_none(scripted, settings):
    a, peer = scripted()
    settings(a.host, congestion_control="dcqcn")
    a.post(e.IBV_WR_RDMA_WRITE, [], TARGET)
    a.post(e.IBV_WR_RDMA_READ, [a.sge(0, 4)], TARGET)
    peer.drain()
    peer.send(Op.ACK, 0, aeth(), traffic_class=CE)
    send_cnp(peer, traffic_class=CE)
    assert peer.is_quiet()
    peer.send(Op.READ_ONLY, 1, aeth() + b"data", traffic_class=CE)
    peer.expect(CNP, 0)


def test_by_default_a_mark_slows_rc_through_the_window_alone(scripted):
    a, peer = scripted()
    slow_down(a, peer)
    assert (shown(a)["window"], shown(a)["rate_kbps"]) == (6, PORT_KBPS)

    a, peer = scripted(version=6)
    a.post(e.IBV_WR_RDMA_READ, [a.sge(0, 4)], TARGET)
    peer.expect(Op.READ, 0)
    peer.send(Op.READ_ONLY, 0, aeth() + b"data", traffic_class=CE)
    a.completion()
    assert peer.is_quiet() and shown(a)["window"] == 6


def test_each_side_is_switched_by_priority(scripted, settings):
    a, peer = scripted(traffic_class=26 << 2)
    settings(a.host, np_enable="0xf7", rp_enable="0xf7")
    write(peer, 0, 26 << 2 | CE)
    ignored = a.host.counter("rp_cnp_ignored")
    send_cnp(peer)
    wait_for(lambda: a.host.counter("rp_cnp_ignored") == ignored + 1, "the CNP to count")
    assert peer.is_quiet() and shown(a)["rate_kbps"] == PORT_KBPS
    a.post(e.IBV_WR_RDMA_WRITE, [], TARGET)
    assert peer.next().traffic_class == 26 << 2, "it would not slow down, so it claims no ECN"

    write(peer, 1, 8 << 2 | CE)
    peer.expect(CNP, 0)


def test_only_the_peers_cnp_is_obeyed(scripted, settings):
    a, peer = scripted()
    settings(a.host, **FROZEN_FOR_RC)
    ignored = a.host.counter("rp_cnp_ignored")
    send_cnp(peer, ip={"src": "192.0.2.77"})
    send_cnp(peer, dqpn=0xfffffe)
    wait_for(lambda: a.host.counter("rp_cnp_ignored") == ignored + 2, "the CNPs to count")
    assert (shown(a)["rate_kbps"], shown(a)["alpha"]) == (PORT_KBPS, 0)
    window = shown(a)["window"]
    slow_down(a, peer)
    state = shown(a)
    assert 1000 <= state["rate_kbps"] <= 2000 and state["alpha"] > 512
    assert (state["read_rate_kbps"], state["window"]) == (PORT_KBPS, window)


@pytest.mark.counted
def test_an_adapters_many_cnps_cut_no_deeper_than_one(lone_host, scripted, settings):
    """mlx5 sends one every 4 us while marks come, which for frames of 74 bytes is 148 Mb/s."""
    def alpha_after(cnps):
        a, peer = scripted()
        frame = peer.build(CNP, 0, bytes(16), becn=1)
        handled = a.host.counter("rp_cnp_handled")
        shaper = f"dev {peer.host.netdev} root tbf limit 100k burst 1600"
        sh(f"tc qdisc add {shaper} rate 8bit")
        peer.send(Op.ACK, -1, aeth() + bytes(1400), dqpn=0xfffffe)  # takes the tokens
        peer.send(Op.ACK, -1, aeth() + bytes(1400), dqpn=0xfffffe)
        for _ in range(cnps - 1):
            peer.socket.send(frame)
        sh(f"tc qdisc change {shaper} rate 148mbit")
        peer.socket.send(frame)
        wait_for(lambda: a.host.counter("rp_cnp_handled") == handled + cnps, "the CNPs to count")
        sh(f"tc qdisc delete dev {peer.host.netdev} root")
        return shown(a)["alpha"]

    settings(lone_host[0], **{**FROZEN_FOR_RC, "rp_initial_alpha_value": 256})
    assert 0 < alpha_after(200) <= 256 * 992 / 1024 + 32, "as one CNP leaves it"


def test_the_rate_recovers(scripted, settings):
    a, peer = scripted()
    settings(a.host, congestion_control="dcqcn", rp_rate_to_set_on_first_cnp=100)
    slow_down(a, peer)
    wait_for(lambda: shown(a)["rate_kbps"] == PORT_KBPS, "the limit to be lifted")


def test_read_responses_are_paced(scripted, settings):
    a, peer = scripted()
    settings(a.host, **FROZEN)
    read, cnp = peer.build(Op.READ, 0, reth(a.target(), 4)), peer.build(CNP, 0, bytes(16))

    def notified():
        """A CNP is for the responses only while they are flowing."""
        peer.socket.send(read)
        peer.socket.send(cnp)
        return shown(a)["read_rate_kbps"] <= 2000
    wait_for(notified, "the rate to fall")
    peer.drain()

    start = time.monotonic()
    peer.send(Op.READ, 1, reth(a.target(), 60 * MTU))
    assert [peer.next().psn for _ in range(60)] == list(range(1, 61))
    assert time.monotonic() - start >= least_seconds(60, 2)


def test_uc_is_paced(lone_host, endpoint, settings):
    a = endpoint(lone_host[0], e.IBV_QPT_UC)
    a.connect_unreliably(lone_host[1].address[4], Peer.QPN)
    settings(a.host, **FROZEN)
    with Peer(lone_host[1], a) as peer:
        slow_down(a, peer)
        start = time.monotonic()
        a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 60 * MTU)], TARGET)
        a.completion()
        assert time.monotonic() - start >= least_seconds(60, 2)
        assert {frame.traffic_class for frame in peer.drain()} == {2}


@pytest.mark.stock_kernel
@pytest.mark.qemu
def test_rate_changes_and_resends_are_traced(scripted, settings, trace):
    a, peer = scripted()
    settings(a.host, congestion_control="dcqcn")
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 3 * MTU)], TARGET)
    peer.drain()
    peer.send(Op.ACK, 1, aeth(0x60))
    peer.expect(Op.WRITE_MIDDLE, 1)
    slow_down(a, peer)
    assert f"rove_resend: qpn={a.qpn} psn=1 psns=1 window=6 reason=nak" in trace()
    assert f"rove_window: from=::ffff:{a.address} to=" in trace()
    assert f"rove_rate: qpn={a.qpn} of=requests rate=1093750000 target=1250000000" in trace()
