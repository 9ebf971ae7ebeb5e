# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""More rules of the RC transport, as a scripted peer sees them.

test_requester.py and test_responder.py have those of ordering and recovery.
"""
import os
import struct
import time

import pytest
import pyverbs.enums as e
from endpoint import MTU
from pyverbs.mr import MR
from pyverbs.qp import QP, QPCap, QPInitAttr, QPInitAttrEx
from pyverbs.srq import SRQ, SrqInitAttrEx
from pyverbs.wr import SGE, RecvWR
from pyverbs.xrcd import XRCD, XRCDInitAttr
from wire import NAK_ACCESS, NAK_INVALID, NAK_SEQUENCE, RNR, Op, Peer, aeth, reth

pytestmark = [pytest.mark.soak, pytest.mark.costly]

FULL = b"f" * MTU
TARGET = (0x1122, 0x33440000)
BAD_TARGET = (0, 0x1000)
NAK_OPERATION, NAK_INVALID_XRC = 0x63, 0x64
SEND_ONLY_INV, FLUSH, ATOMIC_WRITE, XRC = 0x17, 0x1c, 0x1d, 0xa0


def atomic_eth(target, swap_add, compare=0):
    return struct.pack("!QIQQ", target[1], target[0], swap_add, compare)


def word(value):
    return struct.pack("!I", value)


class TestResponder:
    def test_half_of_the_psns_are_the_future(self, scripted):
        _, peer = scripted(psn=5)
        peer.send(Op.SEND_ONLY, 5 + 2**23 + 1)
        peer.expect(Op.ACK, 4, aeth())
        peer.send(Op.SEND_ONLY, 5 + 2**23)
        peer.expect(Op.ACK, 5, aeth(NAK_SEQUENCE))

    def test_a_read_takes_a_psn_for_each_packet_and_no_ack_overtakes_it(self, scripted):
        a, peer = scripted()
        frames = [peer.build(Op.READ, 0, reth(a.target(), 40 * MTU + 1)),
                  peer.build(Op.WRITE_ONLY, 41, reth(BAD_TARGET, 0), ackreq=1)]
        for frame in frames:
            peer.socket.send(frame)
        assert [peer.next().psn for _ in range(40)] == list(range(40))
        assert peer.expect(Op.READ_LAST, 40).padding == bytes(3)
        peer.expect(Op.ACK, 41, aeth(msn=2))

    def test_empty_messages_need_no_key_but_a_receive(self, scripted):
        a, peer = scripted()
        for psn, (opcode, body) in enumerate([(Op.SEND_ONLY, b""),
                                              (Op.WRITE_ONLY_IMM, reth(BAD_TARGET, 0) + word(7))]):
            peer.send(opcode, psn, body, ackreq=1)
            peer.expect(Op.ACK, psn, aeth(RNR | 1, psn))
            a.post_recv([])
            peer.send(opcode, psn, body, ackreq=1)
            peer.expect(Op.ACK, psn, aeth(msn=psn + 1))
            assert a.completion().byte_len == 0

    def test_a_write_with_immediate_draws_rnr_on_its_last_packet(self, scripted):
        a, peer = scripted()
        peer.send(Op.WRITE_FIRST, 0, reth(a.target(), MTU + 1) + FULL)
        peer.send(Op.WRITE_LAST_IMM, 1, word(7) + b"!")
        peer.expect(Op.ACK, 1, aeth(RNR | 1))

    def test_the_operands_of_atomics_are_big_endian(self, scripted):
        a, peer = scripted()
        a.write(0, struct.pack("=Q", 5))
        for psn, (compare, original) in enumerate([(4, 5), (5, 5), (5, 6)]):
            peer.send(Op.COMPARE_SWAP, psn, atomic_eth(a.target(), 6, compare))
            peer.expect(Op.ATOMIC_ACK, psn, aeth(msn=psn + 1) + struct.pack("!Q", original))

    def test_a_duplicate_atomic_needs_no_key(self, scripted):
        a, peer = scripted()
        peer.send(Op.FETCH_ADD, 0, atomic_eth(a.target(), 1))
        first = peer.expect(Op.ATOMIC_ACK, 0)
        peer.send(Op.FETCH_ADD, 0, atomic_eth(BAD_TARGET, 1))
        peer.expect(Op.ATOMIC_ACK, 0, first.body)

    def test_an_atomic_write_is_not_swapped_and_is_answered_like_an_empty_read(self, scripted):
        a, peer = scripted()
        for data in b"12345678", b"repeated":
            peer.send(ATOMIC_WRITE, 0, reth(a.target(8), 8) + data)
            peer.expect(Op.READ_ONLY, 0, aeth(msn=1))
            assert a.read(8, 8) == b"12345678"

    def test_a_flush_is_answered_like_an_empty_read(self, scripted):
        a, peer = scripted()
        mr = MR(a.pd, 64, 1 << 8)
        for psn, feth in enumerate([0x01, 0x11]):
            peer.send(FLUSH, psn, word(feth) + reth((mr.rkey, mr.buf), 64))
            peer.expect(Op.READ_ONLY, psn, aeth(msn=psn + 1))
        peer.send(FLUSH, 2, word(0x02) + reth((mr.rkey, mr.buf), 64))
        peer.expect(Op.ACK, 2, aeth(NAK_ACCESS, 2))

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
    def test_a_fatal_nak_names_its_packet_and_fails_the_qp(self, scripted, case):
        a, peer = scripted()
        syndrome, opcode, body = self.REFUSALS[case]
        before = a.read()
        a.post_recv([SGE(0x1000, 2 * MTU, 0)])
        peer.send(Op.WRITE_ONLY, 0, reth(BAD_TARGET, 0))
        peer.send(opcode, 1, body(a))
        peer.expect(Op.ACK, 1, aeth(syndrome, 1))
        assert (a.state(), a.query().rq_psn, a.read()) == (e.IBV_QPS_ERR, 1, before)

    def test_the_psn_is_checked_first_and_the_receive_before_the_key(self, scripted):
        _, peer = scripted()
        body = reth(BAD_TARGET, 1) + word(7) + b"x"
        peer.send(Op.WRITE_ONLY_IMM, 1000, body)
        peer.expect(Op.ACK, 0, aeth(NAK_SEQUENCE))
        peer.send(Op.WRITE_ONLY_IMM, 0, body)
        peer.expect(Op.ACK, 0, aeth(RNR | 1))

    def test_a_qp_that_is_not_ready_says_nothing(self, scripted):
        a, peer = scripted()
        for state in e.IBV_QPS_ERR, e.IBV_QPS_RESET:
            a.modify(qp_state=state)
            peer.send(Op.READ, 0, reth(a.target(), 8))
        a.to_init()
        peer.send(Op.READ, 0, reth(a.target(), 8))
        assert peer.is_quiet()


class TestRequester:
    @pytest.mark.parametrize("syndrome, status", [(NAK_INVALID, e.IBV_WC_REM_INV_REQ_ERR),
                                                  (NAK_OPERATION, e.IBV_WC_REM_OP_ERR)])
    def test_each_fatal_nak_has_its_status(self, scripted, syndrome, status):
        a, peer = scripted()
        a.post(e.IBV_WR_SEND, [])
        peer.expect(Op.SEND_ONLY, 0)
        peer.send(Op.ACK, 0, aeth(NAK_INVALID_XRC))
        assert a.is_quiet(), "that one is not for RC"
        peer.send(Op.ACK, 0, aeth(syndrome))
        a.completion(status)
        assert a.state() == e.IBV_QPS_ERR

    def test_a_read_takes_a_psn_for_each_packet(self, scripted):
        a, peer = scripted()
        for length, psn in (0, 0), (MTU, 1), (MTU + 1, 2), (1, 4):
            a.post(e.IBV_WR_RDMA_READ, [a.sge(0, length)] if length else [], TARGET)
            peer.expect(Op.READ, psn, reth(TARGET, length))

    def test_an_ack_ahead_of_a_rewind_counts(self, scripted):
        a, peer = scripted()
        a.post(e.IBV_WR_SEND, [a.sge(0, 3 * MTU)])
        assert [peer.next().psn for _ in range(3)] == [0, 1, 2]
        peer.send(Op.ACK, 0, aeth(RNR | 1))
        peer.expect(Op.SEND_FIRST, 0)
        peer.send(Op.ACK, 2, aeth())
        a.completion()
        assert peer.is_quiet()

    def test_no_credits_is_no_reason_to_stop(self, scripted):
        a, peer = scripted()
        for psn in range(2):
            a.post(e.IBV_WR_SEND, [])
            assert peer.expect(Op.SEND_ONLY, psn).ack_request
            peer.send(Op.ACK, psn, aeth(0, psn + 1))
            a.completion()

    def test_a_later_response_never_completes_an_atomic(self, scripted):
        a, peer = scripted()
        for psn in range(2):
            a.post(e.IBV_WR_ATOMIC_FETCH_AND_ADD, [a.sge(0, 8)], TARGET, operands=(3, 0))
            peer.expect(Op.FETCH_ADD, psn, atomic_eth(TARGET, 3))
        peer.send(Op.ATOMIC_ACK, 1, aeth(msn=2) + bytes(8))
        peer.expect(Op.FETCH_ADD, 0)
        assert a.is_quiet()

    @pytest.mark.parametrize("rnr_retry, refusals", [(2, 2), (7, 10)])
    def test_rnr_has_its_own_count_which_progress_reloads(self, scripted, rnr_retry, refusals):
        a, peer = scripted(retry_cnt=0, rnr_retry=rnr_retry)
        for psn in range(2):
            a.post(e.IBV_WR_SEND, [])
            peer.expect(Op.SEND_ONLY, psn)
            for _ in range(refusals):
                peer.send(Op.ACK, psn, aeth(RNR | 1))
                peer.expect(Op.SEND_ONLY, psn)
            peer.send(Op.ACK, psn, aeth())
            a.completion()

    def test_rnr_code_0_is_the_longest_wait(self, scripted):
        a, peer = scripted()
        a.post(e.IBV_WR_SEND, [])
        peer.expect(Op.SEND_ONLY, 0)
        start = time.monotonic()
        peer.send(Op.ACK, 0, aeth(RNR | 0))
        peer.expect(Op.SEND_ONLY, 0)
        assert time.monotonic() - start >= 0.65536

    def test_seven_retries_are_seven(self, scripted):
        a, _ = scripted(timeout=12, retry_cnt=7)
        timeouts, start = a.host.counter("local_ack_timeout_err"), time.monotonic()
        a.post(e.IBV_WR_SEND, [])
        a.completion(e.IBV_WC_RETRY_EXC_ERR)
        assert a.host.counter("local_ack_timeout_err") == timeouts + 7
        assert time.monotonic() - start >= 8 * 4.096e-6 * 2**12

    def test_the_timer_stops_when_nothing_is_awaited(self, scripted):
        a, peer = scripted(timeout=18)
        ack = peer.build(Op.ACK, 0, aeth())
        a.post(e.IBV_WR_SEND, [])
        peer.socket.send(ack)
        a.completion()
        peer.drain()
        assert peer.next(timeout=1.2) is None


class TestXrc:
    @pytest.fixture
    def end(self, lone_host, endpoint):
        return endpoint(lone_host[0])

    def test_every_request_packet_names_the_srq_and_no_response_does(self, lone_host, end):
        end.qp = QP(end.pd, QPInitAttr(e.IBV_QPT_XRC_SEND, scq=end.cq, rcq=end.cq, cap=QPCap()))
        end.qpn = end.qp.qp_num
        end.to_init()
        end.modify(qp_state=e.IBV_QPS_RTR, ah_attr=end.vector(lone_host[1].address[4]),
                   path_mtu=e.IBV_MTU_1024, dest_qp_num=Peer.QPN, rq_psn=0)
        end.modify(qp_state=e.IBV_QPS_RTS, sq_psn=0, timeout=0, retry_cnt=7, rnr_retry=7,
                   max_rd_atomic=1)
        request = end.request(e.IBV_WR_RDMA_WRITE, [end.sge(0, MTU + 1)], TARGET)
        request.set_qp_type_xrc(0x123456)
        with Peer(lone_host[1], end) as peer:
            end.qp.post_send(request)
            peer.expect(XRC | Op.WRITE_FIRST, 0,
                        word(0x123456) + reth(TARGET, MTU + 1) + end.read(0, MTU))
            peer.expect(XRC | Op.WRITE_LAST, 1, word(0x123456) + end.read(MTU, 1))
            peer.send(XRC | Op.ACK, 1, aeth())
            end.completion()

    def test_an_srq_of_no_domain_draws_its_own_nak(self, lone_host, end):
        xrcd = XRCD(end.context, XRCDInitAttr(
            e.IBV_XRCD_INIT_ATTR_FD | e.IBV_XRCD_INIT_ATTR_OFLAGS, os.O_CREAT, -1))
        attr = SrqInitAttrEx(max_wr=1)
        attr.srq_type, attr.pd, attr.xrcd, attr.cq = e.IBV_SRQT_XRC, end.pd, xrcd, end.cq
        attr.comp_mask = (e.IBV_SRQ_INIT_ATTR_TYPE | e.IBV_SRQ_INIT_ATTR_PD
                          | e.IBV_SRQ_INIT_ATTR_CQ | e.IBV_SRQ_INIT_ATTR_XRCD)
        srq = SRQ(end.context, attr)
        srq.post_recv(RecvWR(0, 1, [end.sge(0, 8)]))
        end.qp = QP(end.context, QPInitAttrEx(e.IBV_QPT_XRC_RECV, xrcd=xrcd,
                                              comp_mask=e.IBV_QP_INIT_ATTR_XRCD))
        end.qpn = end.qp.qp_num
        end.to_init()
        end.to_rtr(lone_host[1].address[4], Peer.QPN)
        with Peer(lone_host[1], end) as peer:
            peer.send(XRC | Op.SEND_ONLY, 0, word(srq.get_srq_num()) + b"data", ackreq=1)
            peer.expect(XRC | Op.ACK, 0, aeth(0x1f, 1))
            assert end.read(0, end.completion().byte_len) == b"data"
            peer.send(XRC | Op.SEND_ONLY, 1, word(srq.get_srq_num() ^ 1))
            peer.expect(XRC | Op.ACK, 1, aeth(NAK_INVALID_XRC, 1))
        end.qp.close()
        srq.close()
