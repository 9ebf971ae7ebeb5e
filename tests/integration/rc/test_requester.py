# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What the requester sends and completes while nothing is lost.

The test plays the responder, and the ACK timer is off.
"""
import struct

import pytest
import pyverbs.enums as e
from endpoint import MTU
from pyverbs.wr import SGE
from scripted import TARGET, post_read, post_write
from wire import NAK_ACCESS, NAK_INVALID, NAK_INVALID_XRC, NAK_OPERATION, Op, aeth, reth

pytestmark = [pytest.mark.costly, pytest.mark.user_mode]
FULL = b"r" * MTU


def test_a_write_and_an_atomic_on_the_wire(scripted):
    a, peer = scripted(psn=0xffffff)
    a.post(e.IBV_WR_RDMA_WRITE_WITH_IMM, [a.sge(0, 2 * MTU + 1)], TARGET, imm=0x04030201,
           flags=e.IBV_SEND_SOLICITED)
    peer.expect(Op.WRITE_FIRST, 0xffffff, reth(TARGET, 2 * MTU + 1) + a.read(0, MTU))
    assert not peer.expect(Op.WRITE_MIDDLE, 0, a.read(MTU, MTU)).solicited
    last = peer.expect(Op.WRITE_LAST_IMM, 1, struct.pack("=I", 0x04030201) + a.read(2 * MTU, 1))
    assert last.solicited and last.ack_request and last.padding == bytes(3)

    a.post(e.IBV_WR_ATOMIC_CMP_AND_SWP, [a.sge(0, 8)], TARGET, operands=(5, 6))
    peer.expect(Op.COMPARE_SWAP, 2, struct.pack("!QIQQ", TARGET[1], TARGET[0], 6, 5))


def test_one_ack_covers_all_before_it_and_no_more(scripted):
    a, peer = scripted()
    for wr_id in range(3):
        post_write(a, 8, wr_id=wr_id)
    peer.send(Op.ACK, 3, aeth())
    peer.send(Op.ACK, -1, aeth())
    peer.send(Op.ACK, 0, aeth(0x65))
    assert a.is_quiet(), "beyond what was sent, stale, and reserved"

    peer.send(Op.ACK, 1, aeth(syndrome=0x05))
    assert [a.completion().wr_id for _ in range(2)] == [0, 1]
    assert a.is_quiet()


def test_a_read_takes_a_psn_for_each_packet(scripted):
    a, peer = scripted()
    for length, psn in (0, 0), (MTU, 1), (MTU + 1, 2), (1, 4):
        a.post(e.IBV_WR_RDMA_READ, [a.sge(0, length)] if length else [], TARGET)
        peer.expect(Op.READ, psn, reth(TARGET, length))


def test_no_credits_is_no_reason_to_stop(scripted):
    a, peer = scripted()
    for psn in range(2):
        a.post(e.IBV_WR_SEND, [])
        assert peer.expect(Op.SEND_ONLY, psn).ack_request
        peer.send(Op.ACK, psn, aeth(0, psn + 1))
        a.completion()


@pytest.mark.parametrize("syndrome, status", [(NAK_INVALID, e.IBV_WC_REM_INV_REQ_ERR),
                                              (NAK_OPERATION, e.IBV_WC_REM_OP_ERR)])
def test_each_fatal_nak_has_its_status(scripted, syndrome, status):
    a, peer = scripted()
    a.post(e.IBV_WR_SEND, [])
    peer.expect(Op.SEND_ONLY, 0)
    peer.send(Op.ACK, 0, aeth(NAK_INVALID_XRC))
    assert a.is_quiet(), "that one is not for RC"
    peer.send(Op.ACK, 0, aeth(syndrome))
    a.completion(status)
    assert a.state() == e.IBV_QPS_ERR


def test_a_fatal_nak_fails_only_the_request_that_it_names(scripted):
    a, peer = scripted()
    for _ in range(3):
        post_write(a, 8)
    peer.send(Op.ACK, 1, aeth(NAK_ACCESS))
    for status in e.IBV_WC_SUCCESS, e.IBV_WC_REM_ACCESS_ERR, e.IBV_WC_WR_FLUSH_ERR:
        assert a.completion(status).opcode == e.IBV_WC_RDMA_WRITE


def test_a_fence_waits_for_reads(scripted):
    a, peer = scripted()
    post_read(a, 4)
    post_write(a, 4, flags=e.IBV_SEND_FENCE)
    peer.expect(Op.READ, 0)
    assert peer.is_quiet()
    peer.send(Op.READ_ONLY, 0, aeth() + b"data")
    peer.expect(Op.WRITE_ONLY, 1, reth(TARGET, 4) + b"data")


def test_the_window_begins_at_ten_and_asks_before_it_closes(scripted):
    """How it grows depends on the round trip, which here is as long as the test takes."""
    a, peer = scripted(size=100 * 256, mtu=e.IBV_MTU_256)
    post_write(a, 100 * 256)
    flights = []
    while frames := peer.drain():
        assert any(frame.ack_request for frame in frames)
        flights.append(len(frames))
        peer.send(Op.ACK, frames[-1].psn, aeth())
    assert flights[0] == 10 and sum(flights) == 100
    assert all(later <= 2 * earlier for earlier, later in zip(flights, flights[1:]))


@pytest.mark.parametrize("post, opcode, body", [
    (post_read, Op.READ_ONLY, b"123456789"),
    (post_read, Op.READ_ONLY, b"1234567"),
    (post_read, Op.ATOMIC_ACK, b"12345678"),
    (post_write, Op.READ_ONLY, b"12345678"),
], ids=["too_long", "too_short", "atomic_for_a_read", "data_for_a_write"])
def test_a_wrong_response_places_nothing(scripted, post, opcode, body):
    a, peer = scripted()
    before = a.read()
    post(a, 8)
    peer.send(opcode, 0, aeth() + body)
    a.completion(e.IBV_WC_BAD_RESP_ERR)
    assert a.read() == before


def test_a_fatal_nak_that_overtakes_a_response_is_not_lost(scripted):
    a, peer = scripted()
    post_read(a, 2 * MTU)
    peer.expect(Op.READ, 0)
    peer.send(Op.ACK, 1, aeth(NAK_ACCESS))
    peer.send(Op.READ_FIRST, 0, aeth() + FULL)
    a.completion(e.IBV_WC_REM_ACCESS_ERR)


def post_pair(a, second):
    """A WRITE of two packets, and a request behind it in the same list.

    The very first packet to a peer has AckReq in any case, to time the path.
    """
    post_write(a, 2 * MTU, wr_id=1, next_wr=second)


def test_a_message_leaves_the_asking_to_one_that_follows_at_once(scripted):
    a, peer = scripted()
    post_pair(a, a.request(e.IBV_WR_SEND, [a.sge(0, 2 * MTU)], wr_id=2))
    assert [frame.ack_request for frame in peer.drain()] == [True, False, False, True]
    peer.send(Op.ACK, 3, aeth())
    assert [a.completion().wr_id for _ in range(2)] == [1, 2]


def test_it_does_not_leave_it_to_a_read(scripted):
    a, peer = scripted()
    post_pair(a, a.request(e.IBV_WR_RDMA_READ, [a.sge(0, 8)], TARGET))
    assert [frame.ack_request for frame in peer.drain()] == [True, True, True]


def test_it_asks_after_all_if_the_one_that_follows_is_bad(scripted):
    a, peer = scripted()
    post_pair(a, a.request(e.IBV_WR_SEND, [SGE(0, 8, 0)], wr_id=2))
    assert [frame.ack_request for frame in peer.drain()] == [True, False]
    peer.send(Op.ACK, 0, aeth())
    assert peer.expect(Op.WRITE_LAST, 1).ack_request
    peer.send(Op.ACK, 1, aeth())
    assert [a.completion(status).wr_id
            for status in (e.IBV_WC_SUCCESS, e.IBV_WC_LOC_PROT_ERR)] == [1, 2]
