# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What the requester sends again and when, and how it counts its retries.

The test plays the responder. The ACK timer is off unless the test gives a timeout.
"""
import re
import time

import pytest
import pyverbs.enums as e
from endpoint import MTU
from network import wait_for
from scripted import TARGET, at, post_read, post_write, respond
from wire import NAK_SEQUENCE, RNR, Op, aeth, atomic_eth, reth

pytestmark = [pytest.mark.costly, pytest.mark.user_mode]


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


def test_a_loss_in_the_very_first_window_is_probed(scripted):
    a, peer = scripted(timeout=31)
    post_write(a, 8)
    peer.expect(Op.WRITE_ONLY, 0)
    assert peer.expect(Op.WRITE_ONLY, 0).ack_request
    peer.send(Op.ACK, 0, aeth())
    a.completion()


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


def test_the_timeout_is_not_early(scripted):
    a, peer = scripted(timeout=16)
    timeouts, start = a.host.counter("local_ack_timeout_err"), time.monotonic()
    post_write(a, 8)
    wait_for(lambda: a.host.counter("local_ack_timeout_err") > timeouts, "the timeout")
    assert time.monotonic() - start >= 4.096e-6 * 2**16


def test_seven_retries_are_seven(scripted):
    a, peer = scripted(timeout=12, retry_cnt=7)
    timeouts, start = a.host.counter("local_ack_timeout_err"), time.monotonic()
    probes = a.host.counter("roce_adp_retrans")
    post_write(a, 64)
    a.completion(e.IBV_WC_RETRY_EXC_ERR)
    assert time.monotonic() - start >= 8 * 4.096e-6 * 2**12
    assert a.host.counter("local_ack_timeout_err") == timeouts + 7
    assert 8 <= len(peer.drain()) <= 8 + a.host.counter("roce_adp_retrans") - probes


def test_the_timer_stops_when_nothing_is_awaited(scripted):
    a, peer = scripted(timeout=18)
    ack = peer.build(Op.ACK, 0, aeth())
    a.post(e.IBV_WR_SEND, [])
    peer.socket.send(ack)
    a.completion()
    peer.drain()
    assert peer.next(timeout=1.2) is None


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


def test_an_ack_ahead_of_a_rewind_counts(scripted):
    a, peer = scripted()
    a.post(e.IBV_WR_SEND, [a.sge(0, 3 * MTU)])
    assert [peer.next().psn for _ in range(3)] == [0, 1, 2]
    peer.send(Op.ACK, 0, aeth(RNR | 1))
    peer.expect(Op.SEND_FIRST, 0)
    peer.send(Op.ACK, 2, aeth())
    a.completion()
    assert peer.is_quiet()


@pytest.mark.parametrize("rnr_retry, refusals", [(2, 2), (7, 10)])
def test_rnr_has_its_own_count_which_progress_reloads(scripted, rnr_retry, refusals):
    a, peer = scripted(retry_cnt=0, rnr_retry=rnr_retry)
    for psn in range(2):
        a.post(e.IBV_WR_SEND, [])
        peer.expect(Op.SEND_ONLY, psn)
        for _ in range(refusals):
            peer.send(Op.ACK, psn, aeth(RNR | 1))
            peer.expect(Op.SEND_ONLY, psn)
        peer.send(Op.ACK, psn, aeth())
        a.completion()


def test_rnr_code_0_is_the_longest_wait(scripted):
    a, peer = scripted()
    a.post(e.IBV_WR_SEND, [])
    peer.expect(Op.SEND_ONLY, 0)
    start = time.monotonic()
    peer.send(Op.ACK, 0, aeth(RNR | 0))
    peer.expect(Op.SEND_ONLY, 0)
    assert time.monotonic() - start >= 0.65536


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


@pytest.mark.qemu
@pytest.mark.parametrize("has_overtaken, window", [(False, "6"), (True, "10")])
def test_a_nak_for_a_read_cuts_the_window_unless_it_overtook_another(scripted, trace, has_overtaken,
                                                                     window):
    """rovectl could be too late to see the cut, as a second without an ACK restarts the window."""
    a, peer = scripted()
    for _ in range(3):
        post_read(a, 4)
    peer.drain()
    peer.send(Op.READ_ONLY, 0, aeth() + b"data")
    a.completion()
    if has_overtaken:
        peer.send(Op.ACK, 0, aeth(NAK_SEQUENCE))
    peer.send(Op.ACK, 1, aeth(NAK_SEQUENCE))
    peer.expect(Op.READ, 1)
    assert re.findall(r"rove_resend: .* window=(\d+) reason=nak", trace()) == [window]


def test_a_later_response_never_completes_an_atomic(scripted):
    a, peer = scripted()
    for psn in range(2):
        a.post(e.IBV_WR_ATOMIC_FETCH_AND_ADD, [a.sge(0, 8)], TARGET, operands=(3, 0))
        peer.expect(Op.FETCH_ADD, psn, atomic_eth(TARGET, 3))
    peer.send(Op.ATOMIC_ACK, 1, aeth(msn=2) + bytes(8))
    peer.expect(Op.FETCH_ADD, 0)
    assert a.is_quiet()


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


def test_without_a_timeout_gaps_use_up_no_retries(scripted):
    a, peer = scripted(retry_cnt=1)
    for offset in range(3):
        a.post(e.IBV_WR_RDMA_READ, [a.sge(4 * offset, 4)], TARGET)
    responses = [peer.build(Op.READ_ONLY, psn, aeth() + b"data") for psn in range(3)]
    for frame in 12 * responses[1:] + responses:
        peer.socket.send(frame)
    for _ in responses:
        a.completion()


def test_each_gap_in_a_response_is_asked_for_once_and_alone(scripted):
    """No later response bears the READ's last packet out, so it is one more gap."""
    a, peer = scripted()
    post_read(a, 6 * MTU)
    peer.expect(Op.READ, 0, reth(TARGET, 6 * MTU))
    respond(peer, 0, 2, 4, 5, last=5)
    for gap in 1, 3, 5:
        peer.expect(Op.READ, gap, reth(at(gap * MTU), MTU))
        assert peer.is_quiet() and a.is_quiet()
        respond(peer, gap, last=gap)
    a.completion()
    assert a.read(0, 6 * MTU) == b"".join(bytes([psn]) * MTU for psn in range(6))


def test_a_responder_that_ignores_a_gap_is_asked_for_the_rest(scripted):
    a, peer = scripted(timeout=31, retry_cnt=2)
    answer = peer.build(Op.ACK, 0, aeth())
    responses = [peer.build(Op.READ_FIRST, 1, aeth() + bytes(MTU)),
                 peer.build(Op.READ_LAST, 3, aeth() + bytes(MTU))]
    a.post(e.IBV_WR_RDMA_WRITE, [], TARGET)
    peer.socket.send(answer)
    a.completion()
    a.post(e.IBV_WR_RDMA_READ, [a.sge(0, 3 * MTU)], TARGET)
    for frame in responses:
        peer.socket.send(frame)
    rest = reth((TARGET[0], TARGET[1] + MTU), 2 * MTU)
    assert any(peer.next().body == rest for _ in range(100))


def test_a_read_behind_one_that_is_repaired_is_executed_again(scripted):
    a, peer = scripted()
    post_read(a, 4 * MTU)
    a.post(e.IBV_WR_RDMA_READ, [a.sge(8192, 5)], at(8192))
    peer.drain()
    respond(peer, 0, 2, 3, last=3)
    peer.send(Op.READ_ONLY, 4, aeth() + b"stale")
    peer.expect(Op.READ, 1, reth(at(MTU), MTU))
    assert a.read(3 * MTU, MTU) != bytes([3]) * MTU, "the last packet is placed last"
    respond(peer, 1, last=1)
    a.completion()
    assert a.read(0, 4 * MTU) == b"".join(bytes([psn]) * MTU for psn in range(4))
    peer.expect(Op.READ, 4, reth(at(8192), 5))
    peer.send(Op.READ_ONLY, 4, aeth() + b"fresh")
    a.completion()
    assert a.read(8192, 5) == b"fresh"


def test_a_last_packet_that_came_early_waits_for_the_next_reads_response(scripted):
    a, peer = scripted()
    post_read(a, 4 * MTU)
    a.post(e.IBV_WR_RDMA_READ, [a.sge(8192, 5)], at(8192))
    peer.drain()
    respond(peer, 0, 2, 3, last=3)
    peer.expect(Op.READ, 1, reth(at(MTU), MTU))
    respond(peer, 1, last=1)
    assert peer.is_quiet() and a.is_quiet()
    peer.send(Op.READ_ONLY, 4, aeth() + b"later")
    a.completion()
    a.completion()
    assert a.read(3 * MTU, MTU) + a.read(8192, 5) == bytes([3]) * MTU + b"later"


def test_a_long_read_is_asked_for_in_chunks_that_a_retry_keeps(scripted):
    a, peer = scripted(rd_atomic=2)
    post_read(a, 60 * MTU, next_wr=a.request(e.IBV_WR_RDMA_READ, [], TARGET))
    peer.expect(Op.READ, 0, reth(TARGET, 5 * MTU))
    peer.expect(Op.READ, 5, reth(at(5 * MTU), 5 * MTU))
    respond(peer, 0, 1, 2, last=4)
    assert peer.is_quiet(), "max_rd_atomic is 2"
    respond(peer, 5, last=9)
    peer.expect(Op.READ, 3, reth(at(3 * MTU), 2 * MTU))
