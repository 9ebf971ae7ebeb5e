# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Unreliable connections, against a scripted peer."""
import pytest
import pyverbs.enums as e
from endpoint import MTU
from pyverbs.wr import SGE
from wire import Op, Peer, reth

pytestmark = pytest.mark.every_kernel

UC = 0x20


@pytest.fixture
def pair(lone_host, endpoint):
    a = endpoint(lone_host[0], e.IBV_QPT_UC)
    a.to_init()
    a.modify(qp_state=e.IBV_QPS_RTR, ah_attr=a.vector(lone_host[1].address[4]), rq_psn=0,
             path_mtu=e.IBV_MTU_1024, dest_qp_num=Peer.QPN)
    a.modify(qp_state=e.IBV_QPS_RTS, sq_psn=0)
    with Peer(lone_host[1], a) as peer:
        yield a, peer


def test_a_send_completes_unanswered_and_goes_in_single_frames(pair):
    a, peer = pair
    a.post(e.IBV_WR_SEND, [a.sge(0, 2 * MTU)])
    a.completion()
    for psn, opcode in enumerate([Op.SEND_FIRST, Op.SEND_LAST]):
        frame = peer.expect(UC | opcode, psn, a.read(psn * MTU, MTU))
        assert frame.has_right_icrc() and not frame.checksum and not frame.ack_request


def test_a_loss_or_a_refusal_costs_only_its_own_message(pair):
    a, peer = pair
    a.post_recv([a.sge(0, 4 * MTU)], wr_id=1)
    peer.send(UC | Op.SEND_FIRST, 0, bytes(MTU))
    peer.send(UC | Op.SEND_LAST, 2, b"after the gap")
    peer.send(UC | Op.WRITE_ONLY, 3, reth((1, 1), 4) + b"evil")
    peer.send(UC | Op.SEND_ONLY, 9, b"whole")
    wc = a.completion()
    assert (wc.wr_id, a.read(0, wc.byte_len)) == (1, b"whole")
    assert peer.is_quiet() and a.state() == e.IBV_QPS_RTS


def test_the_send_queue_recovers_from_an_error(pair):
    a, peer = pair
    a.post(e.IBV_WR_SEND, [SGE(0, 8, 0)])
    a.completion(e.IBV_WC_LOC_PROT_ERR)
    assert a.state() == e.IBV_QPS_SQE
    a.modify(qp_state=e.IBV_QPS_RTS)
    a.post(e.IBV_WR_SEND, [a.sge(0, 8)])
    a.completion()
    peer.expect(UC | Op.SEND_ONLY, 0)
