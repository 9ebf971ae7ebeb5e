# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The responder's rules, checked by a scripted requester."""
import struct

import pytest
import pyverbs.enums as e
from endpoint import MTU
from pyverbs.mr import MR
from wire import NAK_ACCESS, NAK_INVALID, NAK_SEQUENCE, RNR, Op, aeth, reth

pytestmark = pytest.mark.costly
FULL = bytes(MTU)


def write(peer, psn, data, offset=0, **bth):
    peer.send(Op.WRITE_ONLY, psn, reth(peer.end.target(offset), len(data)) + data, **bth)


def add(peer, psn, amount):
    rkey, address = peer.end.target()
    peer.send(Op.FETCH_ADD, psn, struct.pack("!QIQQ", address, rkey, amount, 0))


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


def test_a_duplicate_atomic_gets_the_saved_result(scripted):
    a, peer = scripted(rd_atomic=2)
    a.write(0, struct.pack("=Q", 40))
    for psn, msn, result in (0, 1, 40), (1, 2, 41), (0, 1, 40), (2, 3, 42):
        add(peer, psn, 1)
        peer.expect(Op.ATOMIC_ACK, psn, aeth(msn=msn) + struct.pack("!Q", result))
    add(peer, 0, 1)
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
    "short_atomic_write": lambda t: [(0x1d, reth(t, 4) + b"1234")],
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
