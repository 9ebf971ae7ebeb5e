# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The responder's rules. The test plays the requester."""
import struct

import pytest
import pyverbs.enums as e
from endpoint import MTU
from pyverbs.mr import MR
from pyverbs.wr import SGE
from why import failures
from wire import (ATOMIC_WRITE, FLUSH, NAK_ACCESS, NAK_INVALID, NAK_OPERATION, NAK_SEQUENCE, RNR,
                  SEND_ONLY_INV, Op, aeth, atomic_eth, reth, word)

pytestmark = [pytest.mark.costly, pytest.mark.user_mode]
FULL = b"f" * MTU
BAD_TARGET = (0, 0x1000)


def write(peer, psn, data, offset=0, **bth):
    peer.send(Op.WRITE_ONLY, psn, reth(peer.end.target(offset), len(data)) + data, **bth)


@pytest.mark.parametrize("version", [4, 6])
def test_acks_come_when_asked_for_and_count_messages(scripted, version):
    a, peer = scripted(version=version)
    write(peer, 0, b"one")
    assert peer.is_quiet()
    peer.send(Op.WRITE_FIRST, 1, reth(a.target(3), MTU + 1) + FULL, ackreq=1)
    peer.expect(Op.ACK, 1, aeth(msn=1))
    peer.send(Op.WRITE_LAST, 2, b"!", ackreq=1)
    peer.expect(Op.ACK, 2, aeth(msn=2))
    assert a.read(0, MTU + 4) == b"one" + FULL + b"!"


def test_habits_of_real_adapters_are_accepted(scripted):
    a, peer = scripted()
    write(peer, 0, b"data", ackreq=1, migreq=1, resv6=0x10, resv7=0x40, pkey=0x7fff,
          udp={"sport": 0}, ip={"id": 0, "tos": 2})
    peer.expect(Op.ACK, 0)
    assert a.read(0, 4) == b"data"


def test_a_read_takes_a_psn_for_each_packet_and_no_ack_overtakes_it(scripted):
    a, peer = scripted()
    frames = [peer.build(Op.READ, 0, reth(a.target(), 40 * MTU + 1)),
              peer.build(Op.WRITE_ONLY, 41, reth(BAD_TARGET, 0), ackreq=1)]
    for frame in frames:
        peer.socket.send(frame)
    assert [peer.next().psn for _ in range(40)] == list(range(40))
    assert peer.expect(Op.READ_LAST, 40).padding == bytes(3)
    peer.expect(Op.ACK, 41, aeth(msn=2))


def test_the_operands_of_atomics_are_big_endian(scripted):
    a, peer = scripted()
    a.write(0, struct.pack("=Q", 5))
    for psn, (compare, original) in enumerate([(4, 5), (5, 5), (5, 6)]):
        peer.send(Op.COMPARE_SWAP, psn, atomic_eth(a.target(), 6, compare))
        peer.expect(Op.ATOMIC_ACK, psn, aeth(msn=psn + 1) + struct.pack("!Q", original))


def test_an_atomic_write_is_not_swapped_and_is_answered_like_an_empty_read(scripted):
    a, peer = scripted()
    for data in b"12345678", b"repeated":
        peer.send(ATOMIC_WRITE, 0, reth(a.target(8), 8) + data)
        peer.expect(Op.READ_ONLY, 0, aeth(msn=1))
        assert a.read(8, 8) == b"12345678"


def test_a_flush_is_answered_like_an_empty_read(scripted):
    a, peer = scripted()
    mr = MR(a.pd, 64, 1 << 8)
    for psn, feth in enumerate([0x01, 0x11]):
        peer.send(FLUSH, psn, word(feth) + reth((mr.rkey, mr.buf), 64))
        peer.expect(Op.READ_ONLY, psn, aeth(msn=psn + 1))
    peer.send(FLUSH, 2, word(0x02) + reth((mr.rkey, mr.buf), 64))
    peer.expect(Op.ACK, 2, aeth(NAK_ACCESS, 2))


def test_half_of_the_psns_are_the_future(scripted):
    _, peer = scripted(psn=5)
    peer.send(Op.SEND_ONLY, 5 + 2**23 + 1)
    peer.expect(Op.ACK, 4, aeth())
    peer.send(Op.SEND_ONLY, 5 + 2**23)
    peer.expect(Op.ACK, 5, aeth(NAK_SEQUENCE))


def test_a_gap_draws_one_nak_and_what_follows_waits(scripted):
    a, peer = scripted(psn=0xffffff)
    before = a.read()
    write(peer, 1, b"late", ackreq=1)
    peer.expect(Op.ACK, 0xffffff, aeth(NAK_SEQUENCE))
    write(peer, 0, b"late", ackreq=1)
    assert peer.is_quiet() and a.read() == before


def test_a_gap_in_a_read_can_be_asked_for_alone(scripted):
    a, peer = scripted()
    peer.send(Op.READ, 0, reth(a.target(), 4 * MTU))
    assert len(peer.drain()) == 4
    peer.send(Op.READ, 1, reth(a.target(MTU), MTU))
    peer.expect(Op.READ_ONLY, 1, aeth(msn=1) + a.read(MTU, MTU))
    assert peer.is_quiet()


def test_duplicates_are_acknowledged_but_not_executed(scripted):
    a, peer = scripted()
    for _ in range(2):
        a.post_recv([a.sge(8, 8)])
    write(peer, 0, b"real")
    peer.send(Op.SEND_ONLY, 1, b"real")
    a.completion()

    write(peer, 0, b"fake")
    peer.expect(Op.ACK, 1, aeth(msn=2))
    peer.send(Op.SEND_ONLY, 1, b"fake")
    peer.expect(Op.ACK, 1, aeth(msn=2))
    assert a.is_quiet() and a.read(0, 4) == a.read(8, 4) == b"real"


@pytest.mark.parametrize("opcode", [Op.WRITE_ONLY, Op.SEND_ONLY])
def test_a_duplicate_gets_an_ack_of_the_latest_psn(scripted, opcode):
    a, peer = scripted()
    header = reth(a.target(), 0) if opcode == Op.WRITE_ONLY else b""
    for _ in range(6):
        a.post_recv([])
    for frame in [peer.build(opcode, psn, header) for psn in (0, 2, 3, 4, 1, 5)]:
        peer.socket.send(frame)
    peer.expect(Op.ACK, 1, aeth(NAK_SEQUENCE, msn=1))
    for psn in range(6):
        peer.send(opcode, psn, header, ackreq=1)
        peer.expect(Op.ACK, 5, aeth(msn=6))


@pytest.mark.parametrize("whole_messages, asked_for", [("off", 3), ("on", 1)])
@pytest.mark.parametrize("first", [Op.SEND_FIRST, Op.WRITE_FIRST])
def test_a_nak_can_ask_for_the_whole_message(scripted, settings, first, whole_messages, asked_for):
    """The message has PSNs 1 to 4, and ends with immediate data, for which it takes a receive."""
    def send(*psns):
        for psn in psns:
            opcode = first + {1: 0, 4: 3}.get(psn, 1)
            peer.send(opcode, psn, reth(a.target(), 4 * MTU) * (opcode == Op.WRITE_FIRST)
                      + word(7) * (psn == 4) + bytes([psn]) * MTU, ackreq=psn == 4)

    a, peer = scripted()
    settings(a.host, nak_whole_messages=whole_messages)
    if first == Op.SEND_FIRST:
        a.post_recv([a.sge(0, 4 * MTU)])
    peer.send(Op.WRITE_ONLY, 0, reth(a.target(), 0))
    send(1, 2, 4)
    peer.expect(Op.ACK, asked_for, aeth(NAK_SEQUENCE, msn=1))
    send(*range(asked_for, 5))
    if first == Op.WRITE_FIRST:
        assert {frame.psn for frame in peer.drain() if frame.body[0] == RNR | 1} == {
            1 if whole_messages == "on" else 4}
        a.post_recv([])
        send(1, 2, 3, 4)
    assert a.completion().byte_len == 4 * MTU
    assert a.read(0, 4 * MTU) == b"".join(bytes([psn]) * MTU for psn in range(1, 5))


def test_no_ack_overtakes_a_message_that_is_being_resent(scripted):
    a, peer = scripted()
    a.post_recv([a.sge(0, 3 * MTU)])
    for _ in range(2):
        peer.send(Op.SEND_FIRST, 0, bytes(MTU))
        peer.send(Op.SEND_MIDDLE, 1, bytes(MTU))
        assert not peer.drain()
        peer.send(Op.SEND_LAST, 2, bytes(MTU), ackreq=1)
        peer.expect(Op.ACK, 2, aeth(msn=1))


def test_a_duplicate_atomic_gets_the_saved_result_and_needs_no_key(scripted):
    a, peer = scripted(rd_atomic=2)
    a.write(0, struct.pack("=Q", 40))
    for psn, target in (0, a.target()), (1, a.target()), (0, BAD_TARGET), (2, a.target()):
        peer.send(Op.FETCH_ADD, psn, atomic_eth(target, 1))
        peer.expect(Op.ATOMIC_ACK, psn, aeth(msn=psn + 1) + struct.pack("!Q", 40 + psn))
    peer.send(Op.FETCH_ADD, 0, atomic_eth(a.target(), 1))
    assert peer.is_quiet(), "that result is no longer kept"
    assert a.read(0, 8) == struct.pack("=Q", 43)


def test_a_read_is_not_repeated_once_the_qp_has_lost_the_right(scripted):
    a, peer = scripted()
    peer.send(Op.READ, 0, reth(a.target(), 8))
    peer.expect(Op.READ_ONLY, 0)
    a.modify(qp_access_flags=0)
    peer.send(Op.READ, 0, reth(a.target(), 8))
    assert peer.is_quiet()


def test_a_read_can_be_resumed_but_not_widened(scripted):
    a, peer = scripted()
    peer.send(Op.READ, 0, reth(a.target(), 2 * MTU + 5))
    peer.expect(Op.READ_FIRST, 0, aeth(msn=1) + a.read(0, MTU))
    peer.expect(Op.READ_MIDDLE, 1, a.read(MTU, MTU))
    peer.expect(Op.READ_LAST, 2, aeth(msn=1) + a.read(2 * MTU, 5))

    a.write(2 * MTU, b"fresh")
    peer.send(Op.READ, 1, reth(a.target(MTU), MTU + 5))
    for _ in range(2):
        peer.expect(Op.READ_FIRST, 1, aeth(msn=1) + a.read(MTU, MTU))
    peer.expect(Op.READ_LAST, 2, aeth(msn=1) + b"fresh")

    peer.send(Op.READ, 1, reth(a.target(MTU), MTU + 6))
    peer.send(Op.READ, 2, reth(a.target(0), 2 * MTU))
    assert peer.is_quiet()

    rkey, address = a.target()
    peer.send(Op.READ, 0, reth((rkey ^ 1, address), 8))
    peer.expect(Op.ACK, 0, aeth(NAK_ACCESS, 1))


def test_a_duplicate_read_whose_key_has_since_gone_is_dropped(scripted):
    a, peer = scripted()
    mr = MR(a.pd, 8, e.IBV_ACCESS_REMOTE_READ)
    request = reth((mr.rkey, mr.buf), 8)
    peer.send(Op.READ, 0, request)
    peer.expect(Op.READ_ONLY, 0)
    mr.close()
    peer.send(Op.READ, 0, request)
    peer.send(Op.READ, 1, reth(a.target(), 8))
    peer.expect(Op.READ_ONLY, 1, aeth(msn=2) + a.read(0, 8))


def test_an_empty_read_needs_no_key(scripted):
    _, peer = scripted()
    peer.send(Op.READ, 0, reth((0, 0), 0))
    peer.expect(Op.READ_ONLY, 0, aeth(msn=1))


def test_rnr_names_the_timer_and_silences_what_follows(scripted):
    a, peer = scripted(rnr_timer=23)
    peer.send(Op.SEND_FIRST, 0, FULL)
    peer.expect(Op.ACK, 0, aeth(RNR | 23))
    peer.send(Op.SEND_LAST, 1, b"x", ackreq=1)
    assert peer.is_quiet()

    a.post_recv([a.sge(0, 2 * MTU)])
    peer.send(Op.SEND_FIRST, 0, FULL)
    peer.send(Op.SEND_LAST, 1, b"x", ackreq=1)
    peer.expect(Op.ACK, 1, aeth(msn=1))
    assert a.completion().byte_len == MTU + 1


def test_empty_messages_need_no_key_but_a_receive(scripted):
    a, peer = scripted()
    for psn, (opcode, body) in enumerate([(Op.SEND_ONLY, b""),
                                          (Op.WRITE_ONLY_IMM, reth(BAD_TARGET, 0) + word(7))]):
        peer.send(opcode, psn, body, ackreq=1)
        peer.expect(Op.ACK, psn, aeth(RNR | 1, psn))
        a.post_recv([])
        peer.send(opcode, psn, body, ackreq=1)
        peer.expect(Op.ACK, psn, aeth(msn=psn + 1))
        assert a.completion().byte_len == 0


def test_a_write_with_immediate_draws_rnr_on_its_last_packet(scripted):
    a, peer = scripted()
    peer.send(Op.WRITE_FIRST, 0, reth(a.target(), MTU + 1) + FULL)
    peer.send(Op.WRITE_LAST_IMM, 1, word(7) + b"!")
    peer.expect(Op.ACK, 1, aeth(RNR | 1))


def test_the_psn_is_checked_first_and_the_receive_before_the_key(scripted):
    _, peer = scripted()
    body = reth(BAD_TARGET, 1) + word(7) + b"x"
    peer.send(Op.WRITE_ONLY_IMM, 1000, body)
    peer.expect(Op.ACK, 0, aeth(NAK_SEQUENCE))
    peer.send(Op.WRITE_ONLY_IMM, 0, body)
    peer.expect(Op.ACK, 0, aeth(RNR | 1))


def test_a_qp_that_is_not_ready_says_nothing(scripted):
    a, peer = scripted()
    for state in e.IBV_QPS_ERR, e.IBV_QPS_RESET:
        a.modify(qp_state=state)
        peer.send(Op.READ, 0, reth(a.target(), 8))
    a.to_init()
    peer.send(Op.READ, 0, reth(a.target(), 8))
    assert peer.is_quiet()


REFUSALS = {
    "bad_key": (NAK_ACCESS, Op.WRITE_ONLY, lambda a: reth(BAD_TARGET, 1) + b"x"),
    "past_the_key": (NAK_ACCESS, Op.READ, lambda a: reth(a.target(1), a.size)),
    "flush_without_the_right": (NAK_ACCESS, FLUSH, lambda a: word(1) + reth(a.target(), 1)),
    "invalidating_an_mr": (NAK_ACCESS, SEND_ONLY_INV, lambda a: word(a.mr.rkey)),
    "misaligned_atomic": (NAK_INVALID, Op.FETCH_ADD, lambda a: atomic_eth(a.target(4), 1)),
    "misaligned_atomic_write": (NAK_INVALID, ATOMIC_WRITE,
                                lambda a: reth(a.target(4), 8) + bytes(8)),
    "padded_first": (NAK_INVALID, Op.SEND_FIRST, lambda a: FULL[1:]),
    "own_bad_receive": (NAK_OPERATION, Op.SEND_ONLY, lambda a: b"x"),
    "key_before_length": (NAK_ACCESS, Op.WRITE_ONLY, lambda a: reth(BAD_TARGET, 9) + b"x"),
    "sequence_before_key": (NAK_INVALID, Op.WRITE_LAST, lambda a: b"x"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_fatal_nak_names_its_packet_and_fails_the_qp(scripted, case):
    a, peer = scripted()
    syndrome, opcode, body = REFUSALS[case]
    before = a.read()
    a.post_recv([SGE(0x1000, 2 * MTU, 0)])
    peer.send(Op.WRITE_ONLY, 0, reth(BAD_TARGET, 0))
    peer.send(opcode, 1, body(a))
    peer.expect(Op.ACK, 1, aeth(syndrome, 1))
    assert (a.state(), a.query().rq_psn, a.read()) == (e.IBV_QPS_ERR, 1, before)


INVALID = {
    "middle_without_first": lambda t: [(Op.SEND_MIDDLE, FULL)],
    "first_within_a_message": lambda t: [(Op.SEND_FIRST, FULL), (Op.SEND_ONLY, b"")],
    "write_ending_a_send": lambda t: [(Op.SEND_FIRST, FULL), (Op.WRITE_LAST, b"x")],
    "short_first": lambda t: [(Op.SEND_FIRST, FULL[4:])],
    "empty_last": lambda t: [(Op.SEND_FIRST, FULL), (Op.SEND_LAST, b"")],
    "over_the_mtu": lambda t: [(Op.SEND_ONLY, FULL + b"x")],
    "more_than_the_reth": lambda t: [(Op.WRITE_ONLY, reth(t, 4) + b"12345")],
    "less_than_the_reth": lambda t: [(Op.WRITE_ONLY, reth(t, 6) + b"12345")],
    "first_past_the_reth": lambda t: [(Op.WRITE_FIRST, reth(t, 4) + FULL)],
    "short_atomic_write": lambda t: [(ATOMIC_WRITE, reth(t, 4) + b"1234")],
}


@pytest.mark.parametrize("case", INVALID)
def test_invalid_requests_end_the_connection(scripted, case):
    a, peer = scripted()
    before = a.read(0, 8192)
    a.post_recv([a.sge(8192, 8192)])
    packets = INVALID[case](a.target())
    for psn, (opcode, body) in enumerate(packets):
        peer.send(opcode, psn, body)
    peer.expect(Op.ACK, len(packets) - 1, aeth(NAK_INVALID))
    a.completion(e.IBV_WC_WR_FLUSH_ERR)
    assert a.read(0, 8192) == before


def test_a_read_without_resources(scripted):
    a, peer = scripted(rd_atomic=0)
    peer.send(Op.READ, 0, reth(a.target(), 8))
    peer.expect(Op.ACK, 0, aeth(NAK_INVALID))


@pytest.mark.costly
def test_a_duplicate_read_after_its_mr_has_gone_is_nobodys_fault(scripted):
    a, peer = scripted()
    request = reth(a.target(), 8)
    peer.send(Op.READ, 0, request)
    peer.expect(Op.READ_ONLY, 0)
    a.mr.close()
    before = failures(a.host)
    peer.send(Op.READ, 0, request)
    assert peer.is_quiet() and failures(a.host) == before
