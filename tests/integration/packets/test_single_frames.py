# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Frames as an adapter sends them. rove takes them in batches, and slows them if it must."""
import contextlib
import random

import adapter
import pytest
from endpoint import MTU
from network import Host, linked, recoveries, run_load, sh
from wire import CE, CNP, NAK_SEQUENCE, Op, aeth, reth

PACKETS = 12


@contextlib.contextmanager
def in_one_poll(peer):
    """What the peer sends in the block arrives at its end."""
    qdisc = f"dev {peer.host.netdev} root"
    sh(f"tc qdisc add {qdisc} plug limit 1000000")
    try:
        yield
        sh(f"tc qdisc change {qdisc} plug release_indefinite")
    finally:
        sh(f"tc qdisc delete {qdisc}")


def write(a, peer, odd_one=None, **its_fields):
    """Sends a WRITE, each packet with AckReq and any IP ID. Gives its data."""
    data = random.randbytes(PACKETS * MTU)
    with in_one_poll(peer):
        for psn in range(PACKETS):
            opcode = {0: Op.WRITE_FIRST, PACKETS - 1: Op.WRITE_LAST}.get(psn, Op.WRITE_MIDDLE)
            header = b"" if psn else reth(a.target(), len(data))
            fields = its_fields if psn == odd_one else {"ip": {"id": random.getrandbits(16)}}
            peer.send(opcode, psn, header + data[psn * MTU:][:MTU], ackreq=1, **fields)
    return data


@pytest.mark.stock_kernel
class TestOnePoll:
    @pytest.mark.parametrize("version", [4, 6])
    def test_one_ack_answers_all(self, scripted, version):
        a, peer = scripted(version=version)
        data = write(a, peer)
        peer.expect(Op.ACK, PACKETS - 1, aeth(msn=1))
        assert peer.is_quiet() and a.read(0, len(data)) == data

    @pytest.mark.parametrize("fields", [dict(icrc=0), dict(ip={"src": "192.0.2.9"})],
                             ids=["damaged", "another_host"])
    def test_a_bad_frame_among_them_is_not_placed(self, scripted, fields):
        a, peer = scripted()
        before = a.read()
        data = write(a, peer, 5, **fields)
        assert [(frame.psn, frame.body) for frame in peer.drain()][-1] == (5, aeth(NAK_SEQUENCE))
        assert a.read() == data[:5 * MTU] + before[5 * MTU:]

    @pytest.mark.parametrize("fields", [dict(ip={"flags": 0}), dict(udp={"sport": 77})],
                             ids=["may_fragment", "source_port"])
    def test_each_is_checked_with_its_own_headers(self, scripted, fields):
        a, peer = scripted()
        data = write(a, peer, 5, **fields)
        assert peer.drain()[-1].psn == PACKETS - 1 and a.read(0, len(data)) == data

    def test_a_mark_on_one_draws_a_cnp(self, scripted):
        a, peer = scripted()
        write(a, peer, 5, traffic_class=CE)
        assert [frame.opcode for frame in peer.drain()].count(CNP) == 1

    def test_the_firewall_sees_each(self, scripted):
        a, peer = scripted()
        a.host.sh("nft 'add table inet t;"
                  " add chain inet t c { type filter hook input priority 0; };"
                  " add rule inet t c udp dport 4791 numgen inc mod 100 == 7 drop'")
        try:
            write(a, peer)
            peer.expect(Op.ACK, 7, aeth(NAK_SEQUENCE))
        finally:
            a.host.sh("nft flush ruleset")


@pytest.mark.counted
@pytest.mark.parametrize("op, sender", [("write", 0), ("read", 1)])
def test_frames_that_a_full_queue_drops_are_sent_again_from_the_first_of_them(op, sender):
    with linked(Host("c", 3), Host("d", 4)) as pair:
        host = pair[sender]
        host.set_segmentation("off")
        host.sh(f"tc qdisc add dev {host.netdev} root tbf rate 200mbit burst 4k limit 5k")
        run_load(*pair, op=op, size=1 << 18, depth=1, count=4, check="all")
        assert host.counter("tx_local_drops") and not host.counter("tx_trains")
        assert not recoveries(*pair) and not pair[0].counter("rx_discarded")


@pytest.mark.counted
@pytest.mark.stock_kernel
class TestAnAdapterThatIsFasterThanTheCpu:
    @pytest.fixture(scope="class")
    def receiver(self):
        with adapter.receiver() as end:
            yield end, adapter.capacity(end)

    def test_it_is_slowed_before_frames_are_lost(self, receiver):
        end, most = receiver
        got = adapter.stream(end, 2 * most, 0.1, warm=0.05, ecn=True)
        assert got.lost < 0.01 and got.mbps > 0.8 * most

    def test_it_gets_no_cnp_while_the_cpu_keeps_up(self, receiver):
        end, most = receiver
        assert adapter.stream(end, 0.8 * most, 0.05, ecn=True).cnps == 0

    def test_nor_if_its_frames_are_not_ecn_capable(self, receiver):
        end, most = receiver
        got = adapter.stream(end, 2 * most, 0.02)
        assert got.lost > 0.1 and got.cnps == 0
