# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The requester's rules, checked by a scripted responder. Its ACK timer is off unless stated."""
import struct
import time

import pytest
import pyverbs.enums as e
from endpoint import MTU
from network import wait_for
from pyverbs.wr import SGE
from wire import NAK_ACCESS, NAK_SEQUENCE, RNR, Op, aeth, reth

pytestmark = pytest.mark.costly
TARGET = (0x1122, 0x33440000)
FULL = b"r" * MTU


def at(offset):
    return TARGET[0], TARGET[1] + offset


def post_write(a, length, **kwargs):
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, length)], TARGET, **kwargs)


def post_read(a, length, **kwargs):
    a.post(e.IBV_WR_RDMA_READ, [a.sge(0, length)], TARGET, **kwargs)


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


def test_a_nak_resends_its_hole_and_then_goes_back_n(scripted):
    a, peer = scripted()
    post_write(a, 8)
    post_write(a, 4 * MTU)
    peer.drain()
    peer.send(Op.ACK, 2, aeth(NAK_SEQUENCE))
    a.completion()
    assert peer.expect(Op.WRITE_MIDDLE, 2, a.read(MTU, MTU)).ack_request
    assert peer.is_quiet()
    peer.send(Op.ACK, 2, aeth())
    peer.expect(Op.WRITE_MIDDLE, 3, a.read(2 * MTU, MTU))
    peer.expect(Op.WRITE_LAST, 4, a.read(3 * MTU, MTU))


def test_a_peer_that_holds_packets_is_sent_only_the_holes(scripted):
    a, peer = scripted()
    post_write(a, 10 * MTU)
    peer.drain()
    for hole, resent in (1, [1]), (4, [4]), (5, [5, 6]):
        peer.send(Op.ACK, hole, aeth(NAK_SEQUENCE))
        assert [frame.psn for frame in peer.drain()] == resent
    peer.send(Op.ACK, 9, aeth())
    a.completion()
    assert peer.is_quiet()


@pytest.mark.parametrize("post, opcode", [(post_write, Op.WRITE_ONLY), (post_read, Op.READ)])
def test_silence_is_probed_without_spending_a_retry(scripted, post, opcode):
    a, peer = scripted(timeout=31, retry_cnt=1)
    answer = peer.build(Op.ACK, 0, aeth())
    post_write(a, 8)
    peer.socket.send(answer)
    a.completion()
    peer.drain()

    probes = a.host.counter("roce_adp_retrans")
    post(a, 8)
    assert all(peer.expect(opcode, 1).ack_request for _ in range(4))
    assert a.host.counter("roce_adp_retrans") >= probes + 3 and a.state() == e.IBV_QPS_RTS


def test_naks_share_the_retry_count_which_progress_reloads(scripted):
    a, peer = scripted(retry_cnt=2)
    post_write(a, 8)
    post_write(a, 8)
    for psn in 0, 0, 1, 1:
        peer.send(Op.ACK, psn, aeth(NAK_SEQUENCE))
    a.completion()
    assert a.is_quiet()
    peer.send(Op.ACK, 1, aeth(NAK_SEQUENCE))
    a.completion(e.IBV_WC_RETRY_EXC_ERR)


def test_a_fatal_nak_fails_only_the_request_that_it_names(scripted):
    a, peer = scripted()
    for _ in range(3):
        post_write(a, 8)
    peer.send(Op.ACK, 1, aeth(NAK_ACCESS))
    for status in e.IBV_WC_SUCCESS, e.IBV_WC_REM_ACCESS_ERR, e.IBV_WC_WR_FLUSH_ERR:
        assert a.completion(status).opcode == e.IBV_WC_RDMA_WRITE


def test_the_timeout_resends_but_not_early(scripted):
    a, peer = scripted(timeout=16)
    start = time.monotonic()
    post_write(a, 8)
    peer.expect(Op.WRITE_ONLY, 0)
    peer.expect(Op.WRITE_ONLY, 0)
    assert time.monotonic() - start >= 4.096e-6 * 2**16


def test_after_rnr_it_waits_and_then_tries_one_packet(scripted):
    a, peer = scripted()
    a.post(e.IBV_WR_SEND, [a.sge(0, 2 * MTU)])
    peer.drain()
    nak = peer.build(Op.ACK, 0, aeth(RNR | 28))
    start = time.monotonic()
    peer.socket.send(nak)
    assert peer.expect(Op.SEND_FIRST, 0).ack_request
    assert time.monotonic() - start >= 0.16384
    assert peer.is_quiet()
    peer.send(Op.ACK, 0, aeth())
    peer.expect(Op.SEND_LAST, 1)


@pytest.mark.counted
def test_rnr_retries_begin_on_time_and_then_back_off(connect):
    a, b = connect(rnr_timer=12)
    period, seconds = 640e-6, 0.5
    before = a.host.counter("rnr_nak_retry_err")
    a.post(e.IBV_WR_SEND, [])
    time.sleep(seconds)
    assert 10 < a.host.counter("rnr_nak_retry_err") - before < seconds / period / 10
    b.post_recv([])
    a.completion()


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("repath", ["on", "off"])
def test_a_timeout_tries_another_path(scripted, settings, version, repath):
    a, peer = scripted(timeout=10, version=version)
    settings(a.host, repath=repath)
    post_write(a, 8)
    a.completion(e.IBV_WC_RETRY_EXC_ERR)
    frames = peer.drain()
    assert len(frames) >= 8 and all(frame.has_right_icrc() for frame in frames)
    assert all(frame.source_port >= 0xc000 for frame in frames)
    assert (len({frame.source_port for frame in frames}) > 1) == (repath == "on")
    if version == 6:
        assert (len({frame.raw[15:18] for frame in frames}) > 1) == (repath == "on"), "flow labels"


def test_an_ack_past_a_read_asks_for_it_again(scripted):
    a, peer = scripted()
    post_write(a, 8, wr_id=1)
    post_read(a, 4, wr_id=2)
    post_write(a, 8, wr_id=3)
    peer.drain()
    peer.send(Op.ACK, 2, aeth())
    assert a.completion().wr_id == 1
    peer.expect(Op.READ, 1, reth(TARGET, 4))
    assert a.is_quiet()

    peer.send(Op.READ_ONLY, 1, aeth() + b"data")
    peer.send(Op.ACK, 2, aeth())
    assert [a.completion().wr_id for _ in range(2)] == [2, 3]


def lose_a_response(a, peer):
    """Gives a function that answers what follows it, as if each answer came from a new resend."""
    post_read(a, 4)
    post_write(a, 8)
    post_write(a, 8)
    answers = [peer.build(Op.ACK, psn, aeth()) for psn in (2, 1)]
    return lambda: [peer.socket.send(answer) for answer in answers]


def test_a_burst_of_answers_past_one_gap_costs_one_retry(scripted):
    a, peer = scripted(timeout=31, retry_cnt=1)
    answer_the_rest = lose_a_response(a, peer)
    for _ in range(8):
        answer_the_rest()
    peer.send(Op.READ_ONLY, 0, aeth() + b"data")
    answer_the_rest()
    for _ in range(3):
        a.completion()


def test_a_gap_that_never_fills_uses_up_the_retries(scripted):
    a, peer = scripted(timeout=16, retry_cnt=2)
    answer_the_rest = lose_a_response(a, peer)
    wait_for(lambda: answer_the_rest() and a.state() == e.IBV_QPS_ERR, "the QP to fail")
    a.completion(e.IBV_WC_RETRY_EXC_ERR)


def respond(peer, *psns, last):
    for psn in psns:
        opcode, header = (Op.READ_LAST, aeth()) if psn == last else (Op.READ_MIDDLE, b"")
        peer.send(opcode, psn, header + bytes([psn]) * MTU)


def test_each_gap_in_a_response_is_asked_for_once_and_alone(scripted):
    a, peer = scripted()
    post_read(a, 5 * MTU)
    peer.expect(Op.READ, 0, reth(TARGET, 5 * MTU))
    respond(peer, 0, 2, 4, last=4)
    peer.expect(Op.READ, 1, reth(at(MTU), MTU))
    assert peer.is_quiet()
    respond(peer, 1, last=1)
    peer.expect(Op.READ, 3, reth(at(3 * MTU), MTU))
    assert a.is_quiet()
    respond(peer, 3, last=3)
    a.completion()
    assert a.read(0, 5 * MTU) == b"".join(bytes([psn]) * MTU for psn in range(5))


def test_a_read_behind_one_that_is_repaired_is_executed_again(scripted):
    a, peer = scripted()
    post_read(a, 3 * MTU)
    a.post(e.IBV_WR_RDMA_READ, [a.sge(8192, 5)], at(8192))
    peer.drain()
    respond(peer, 0, 2, last=2)
    peer.send(Op.READ_ONLY, 3, aeth() + b"stale")
    peer.expect(Op.READ, 1, reth(at(MTU), MTU))
    respond(peer, 1, last=1)
    a.completion()
    peer.expect(Op.READ, 3, reth(at(8192), 5))
    peer.send(Op.READ_ONLY, 3, aeth() + b"fresh")
    a.completion()
    assert a.read(8192, 5) == b"fresh"


def test_a_long_read_is_asked_for_in_chunks_that_a_retry_keeps(scripted):
    a, peer = scripted(rd_atomic=2)
    post_read(a, 60 * MTU, next_wr=a.request(e.IBV_WR_RDMA_READ, [], TARGET))
    peer.expect(Op.READ, 0, reth(TARGET, 5 * MTU))
    peer.expect(Op.READ, 5, reth(at(5 * MTU), 5 * MTU))
    respond(peer, 0, 1, 2, last=4)
    assert peer.is_quiet(), "max_rd_atomic is 2"
    respond(peer, 5, last=9)
    peer.expect(Op.READ, 3, reth(at(3 * MTU), 2 * MTU))


def test_a_fence_waits_for_reads(scripted):
    a, peer = scripted()
    post_read(a, 4)
    post_write(a, 4, flags=e.IBV_SEND_FENCE)
    peer.expect(Op.READ, 0)
    assert peer.is_quiet()
    peer.send(Op.READ_ONLY, 0, aeth() + b"data")
    peer.expect(Op.WRITE_ONLY, 1, reth(TARGET, 4) + b"data")


def test_the_window_doubles_and_asks_before_it_closes(lone_host, scripted, settings):
    settings(lone_host[0], congestion_control="dcqcn")
    a, peer = scripted(size=400 * 256, mtu=e.IBV_MTU_256)
    post_write(a, 400 * 256)
    for window in 10, 20, 40, 80, 160:
        frames = peer.drain()
        assert len(frames) == window and any(frame.ack_request for frame in frames)
        peer.send(Op.ACK, frames[-1].psn, aeth())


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
    """A WRITE of two packets, and a request behind it in the same list."""
    post_write(a, 2 * MTU, wr_id=1, next_wr=second)


def test_a_message_leaves_the_asking_to_one_that_follows_at_once(scripted):
    a, peer = scripted()
    post_pair(a, a.request(e.IBV_WR_SEND, [a.sge(0, 2 * MTU)], wr_id=2))
    assert [frame.ack_request for frame in peer.drain()] == [False, False, False, True]
    peer.send(Op.ACK, 3, aeth())
    assert [a.completion().wr_id for _ in range(2)] == [1, 2]


def test_it_does_not_leave_it_to_a_read(scripted):
    a, peer = scripted()
    post_pair(a, a.request(e.IBV_WR_RDMA_READ, [a.sge(0, 8)], TARGET))
    assert [frame.ack_request for frame in peer.drain()] == [False, True, True]


def test_it_asks_after_all_if_the_one_that_follows_is_bad(scripted):
    a, peer = scripted()
    post_pair(a, a.request(e.IBV_WR_SEND, [SGE(0, 8, 0)], wr_id=2))
    assert [(frame.psn, frame.ack_request) for frame in peer.drain()] == [
        (0, False), (1, False), (0, True), (1, True)]
    peer.send(Op.ACK, 1, aeth())
    assert [a.completion(status).wr_id
            for status in (e.IBV_WC_SUCCESS, e.IBV_WC_LOC_PROT_ERR)] == [1, 2]
