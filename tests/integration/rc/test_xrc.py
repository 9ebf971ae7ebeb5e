# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""XRC's headers and its own NAK. The test plays the peer."""
import os

import pytest
import pyverbs.enums as e
from endpoint import MTU
from pyverbs.qp import QP, QPCap, QPInitAttr, QPInitAttrEx
from pyverbs.srq import SRQ, SrqInitAttrEx
from pyverbs.wr import RecvWR
from pyverbs.xrcd import XRCD, XRCDInitAttr
from scripted import TARGET
from wire import NAK_INVALID_XRC, XRC, Op, Peer, aeth, reth, word

pytestmark = [pytest.mark.costly, pytest.mark.user_mode]


@pytest.fixture
def end(lone_host, endpoint):
    return endpoint(lone_host[0])


def test_every_request_packet_names_the_srq_and_no_response_does(lone_host, end):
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


def test_an_srq_of_no_domain_draws_its_own_nak(lone_host, end):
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
