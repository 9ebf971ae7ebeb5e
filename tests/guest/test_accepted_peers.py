# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Peers that adapters get on with, played by a script."""
import pytest
import pyverbs.enums as e
from endpoint import MTU
from wire import NAK_SEQUENCE, Op, aeth, reth

pytestmark = pytest.mark.costly
TARGET = (0x1122, 0x33440000)


def test_without_a_timeout_gaps_use_up_no_retries(scripted):
    a, peer = scripted(retry_cnt=1)
    for offset in range(3):
        a.post(e.IBV_WR_RDMA_READ, [a.sge(4 * offset, 4)], TARGET)
    responses = [peer.build(Op.READ_ONLY, psn, aeth() + b"data") for psn in range(3)]
    for frame in 12 * responses[1:] + responses:
        peer.socket.send(frame)
    for _ in responses:
        a.completion()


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


def test_no_ack_overtakes_a_message_that_is_being_resent(scripted):
    a, peer = scripted()
    a.post_recv([a.sge(0, 3 * MTU)])
    for _ in range(2):
        peer.send(Op.SEND_FIRST, 0, bytes(MTU))
        peer.send(Op.SEND_MIDDLE, 1, bytes(MTU))
        assert not peer.drain()
        peer.send(Op.SEND_LAST, 2, bytes(MTU), ackreq=1)
        peer.expect(Op.ACK, 2, aeth(msn=1))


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


@pytest.mark.parametrize("opcode, psn, body", [
    (Op.ACK, 7, aeth()), (Op.READ_ONLY, -1, aeth()), (Op.WRITE_MIDDLE, 0, bytes(MTU))],
    ids=["unasked", "stale", "refused"])
def test_a_packet_of_no_use_is_counted(scripted, opcode, psn, body):
    a, peer = scripted()
    before = a.host.counter("rx_discarded")
    peer.send(opcode, psn, body)
    peer.drain()
    assert a.host.counter("rx_discarded") == before + 1
