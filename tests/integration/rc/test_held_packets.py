# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A packet that has come early is executed only if it is the one that the peer would send again."""
import time

import pytest
import pyverbs.enums as e
from endpoint import MTU
from network import Host, linked
from wire import NAK_SEQUENCE, Op, Peer, aeth, reth

pytestmark = [pytest.mark.costly, pytest.mark.user_mode]


def send_all(peer, frames):
    """Takes frames that are built already, as a request is held for only a second."""
    for frame in list(frames):
        peer.socket.send(frame)


def burst(peer, *packets):
    """Each is (PSN, data, AckReq), and is written at the offset of its PSN."""
    send_all(peer, (peer.build(Op.WRITE_ONLY, psn, reth(peer.end.target(psn), len(data)) + data,
                               ackreq=asks) for psn, data, asks in packets))


def sends(peer, name, psns, **options):
    return [peer.build(Op.SEND_ONLY, psn, f"{name} {psn:4}".encode(), ackreq=1, **options)
            for psn in psns]


def post_receives(end, count):
    for number in range(count):
        end.post_recv([end.sge(8 * number, 8)])


def assert_receives_only_new(end, count):
    for _ in range(count):
        end.completion()
    assert end.read(0, 8 * count).decode() == "".join(f"new {psn:4}" for psn in range(count))


# First, as its hosts have the addresses of those that `scripted` makes.
@pytest.mark.parametrize("ahead", [100, 1000])
def test_a_stray_send_costs_a_stream_no_message_and_no_timeout(endpoint, ahead):
    with linked(Host("c", 1, in_first_namespace=True), Host("d", 2)) as hosts:
        a, b = (endpoint(host, depth=32) for host in hosts)
        a.connect(b.address, b.qpn, timeout=20)
        b.connect(a.address, a.qpn)
        with Peer(hosts[0], b) as forger:
            a.post(e.IBV_WR_RDMA_WRITE, [], b.target())
            a.completion()
            port = forger.next().source_port
            send_all(forger, sends(forger, "old", [ahead], udp={"sport": port}))
        for first in range(0, ahead + 32, 32):
            a.write(0, b"".join(f"new {first + n:4}".encode() for n in range(32)))
            post_receives(b, 32)
            for n in range(32):
                a.post(e.IBV_WR_SEND, [a.sge(8 * n, 8)])
            for _ in range(32):
                a.completion()
                b.completion()
            assert b.read(0, 8 * 32) == a.read(0, 8 * 32)
        assert hosts[0].counter("local_ack_timeout_err") == 0
        a.close()
        b.close()


def reconnect(end, peer):
    end.modify(qp_state=e.IBV_QPS_RESET)
    end.connect(peer.host.address[4], peer.QPN, timeout=0)


class TestRequests:
    def test_a_hole_filled_with_ackreq_is_answered_past_what_was_held(self, scripted):
        a, peer = scripted()
        burst(peer, (0, b"Axx", 0), (5, b"F", 0), (3, b"Dxx", 0), (6, b"G", 0), (2, b"Cxx", 0),
              (1, b"Bxx", 1), (4, b"Ex", 1))
        peer.expect(Op.ACK, 1, aeth(NAK_SEQUENCE, msn=1))
        peer.expect(Op.ACK, 4, aeth(NAK_SEQUENCE, msn=4))
        peer.expect(Op.ACK, 5, aeth(msn=6))
        assert a.read(0, 6) == b"ABCDEF"

    @pytest.mark.parametrize("following, result", [((3, b"D", 1), b"ABxD"), ((2, b"C", 1), b"ABC")],
                             ids=["passed", "sent_again"])
    def test_the_last_held_packet_waits_for_the_peers_next(self, scripted, following, result):
        a, peer = scripted()
        burst(peer, (0, b"A", 0), (2, b"x", 0), (1, b"B", 1), following)
        peer.expect(Op.ACK, 1, aeth(NAK_SEQUENCE, msn=1))
        peer.expect(Op.ACK, 1, aeth(msn=2))
        peer.expect(Op.ACK, following[0], aeth(msn=len(result)))
        assert a.read(0, len(result)) == result

    def test_a_requester_that_goes_back_sees_no_jump(self, scripted):
        a, peer = scripted()
        burst(peer, (0, b"A", 0), (2, b"C", 0), (3, b"D", 0), (4, b"E", 1),
              (1, b"B", 0), (2, b"x", 0), (3, b"x", 0), (4, b"E", 1))
        peer.expect(Op.ACK, 1, aeth(NAK_SEQUENCE, msn=1))
        peer.expect(Op.ACK, 2)
        peer.expect(Op.ACK, 4)
        assert peer.is_quiet() and a.read(0, 5) == b"ABCDE"

    def test_of_two_packets_for_one_psn_neither_is_executed(self, scripted):
        a, peer = scripted()
        burst(peer, (0, b"A", 0), (2, b"x", 0), (2, b"C", 0), (3, b"D", 0), (1, b"B", 1))
        peer.expect(Op.ACK, 1, aeth(NAK_SEQUENCE, msn=1))
        peer.expect(Op.ACK, 1, aeth(msn=2))

    def test_a_copy_of_a_held_packet_changes_nothing(self, scripted):
        a, peer = scripted()
        burst(peer, (0, b"A", 0), (2, b"C", 0), (2, b"C", 1), (3, b"D", 0), (1, b"B", 1))
        peer.expect(Op.ACK, 1, aeth(NAK_SEQUENCE, msn=1))
        peer.expect(Op.ACK, 2, aeth(msn=3))
        assert a.read(0, 3) == b"ABC"

    def test_none_is_held_behind_a_wide_hole_or_for_ever(self, scripted):
        a, peer = scripted()
        held = a.host.counter("rx_held_packets")
        burst(peer, (0, b"A", 0), (10, b"Z", 0), (2, b"C", 0), (3, b"D", 0), (12, b"Z", 0))
        peer.expect(Op.ACK, 1, aeth(NAK_SEQUENCE, msn=1))
        time.sleep(1.5)
        assert a.host.counter("rx_held_packets") == held + 2
        burst(peer, (1, b"B", 1))
        peer.expect(Op.ACK, 1, aeth(msn=2))

    @pytest.mark.parametrize("new_before", [0, 2])
    @pytest.mark.parametrize("old", [[5], [4, 5, 6]], ids=["one", "three"])
    def test_one_of_an_earlier_connection_is_never_executed(self, scripted, new_before, old):
        a, peer = scripted()
        reconnect(a, peer)
        post_receives(a, 10)
        new = sends(peer, "new", range(10))
        send_all(peer, new[:new_before] + sends(peer, "old", old) + new[new_before:])
        assert_receives_only_new(a, 10)

    @pytest.mark.parametrize("strays, options", [
        ([2], {}), ([6], {}), ([20, 21, 22], {}), ([100], {}),
        ([3, 4, 5], {"udp": {"sport": 70}}),
    ], ids=["next", "near", "far_three", "far", "of_another_qp"])
    def test_a_stray_one_is_never_executed(self, endpoint, lone_host, strays, options):
        count = strays[-1] + 3
        a = endpoint(lone_host[0], depth=128)
        a.connect(lone_host[1].address[4], Peer.QPN, timeout=0)
        post_receives(a, count)
        with Peer(lone_host[1], a) as peer:
            new = sends(peer, "new", range(count))
            send_all(peer, new[:1] + sends(peer, "old", strays, **options) + new[1:])
        assert_receives_only_new(a, count)


class TestResponses:
    OPCODES = Op.READ_FIRST, *4 * [Op.READ_MIDDLE], Op.READ_LAST

    @classmethod
    def response(cls, peer, psn, byte):
        header = b"" if cls.OPCODES[psn] == Op.READ_MIDDLE else aeth(msn=1)
        return peer.build(cls.OPCODES[psn], psn, header + byte * MTU)

    @classmethod
    def read(cls, a, peer):
        a.write(0, bytes(len(cls.OPCODES) * MTU))
        a.post(e.IBV_WR_RDMA_READ, [a.sge(0, len(cls.OPCODES) * MTU)], (1, 0))
        peer.expect(Op.READ, 0)

    @pytest.mark.parametrize("reconnects, old", [(False, [4]), (True, [2, 3, 4])],
                             ids=["stray", "earlier_connection"])
    def test_one_that_the_peer_has_not_sent_now_is_not_the_result(self, scripted, reconnects, old):
        a, peer = scripted()
        if reconnects:
            reconnect(a, peer)
        self.read(a, peer)
        new = [self.response(peer, psn, b"n") for psn in range(len(self.OPCODES))]
        send_all(peer, new[:1] + [self.response(peer, psn, b"o") for psn in old] + new[1:])
        a.completion()
        assert a.read(0, len(new) * MTU) == b"n" * len(new) * MTU

    def test_the_last_byte_of_a_read_comes_last(self, scripted):
        a, peer = scripted()
        self.read(a, peer)
        send_all(peer, (self.response(peer, psn, b"n") for psn in (0, 2, 3, 4, 5)))
        peer.expect(Op.READ, 1)
        peer.drain()
        assert a.read(0, 6 * MTU) == b"n" * MTU + bytes(MTU) + b"n" * 3 * MTU + bytes(MTU)


def test_a_nak_for_the_next_psn_acknowledges_all_before_it(scripted):
    """That is how a responder answers once a stray packet has shown it a hole."""
    a, peer = scripted()
    a.post(e.IBV_WR_SEND, [a.sge(0, 8)])
    peer.expect(Op.SEND_ONLY, 0)
    peer.send(Op.ACK, 1, aeth(NAK_SEQUENCE, msn=1))
    a.completion()
    assert peer.is_quiet()


def test_a_sender_that_starts_afresh_with_packets_in_flight_takes_another_port(scripted):
    a, peer = scripted()
    ports = []
    for _ in range(2):
        a.post(e.IBV_WR_SEND, [a.sge(0, 8)])
        ports.append(peer.expect(Op.SEND_ONLY, 0).source_port)
        reconnect(a, peer)
    assert ports[0] != ports[1]
