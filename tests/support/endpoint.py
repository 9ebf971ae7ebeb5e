# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""One QP with its CQ and its memory, through pyverbs."""
import random
import time

import pyverbs.enums as e
from network import gid_of, wait_for
from pyverbs.addr import AH, GID, AHAttr, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.wr import SGE, RecvWR, SendWR

ALL_ACCESS = (e.IBV_ACCESS_LOCAL_WRITE | e.IBV_ACCESS_REMOTE_WRITE | e.IBV_ACCESS_REMOTE_READ
              | e.IBV_ACCESS_REMOTE_ATOMIC)
ATOMICS = (e.IBV_WR_ATOMIC_CMP_AND_SWP, e.IBV_WR_ATOMIC_FETCH_AND_ADD)
MTU = 1024
QKEY = 0x1234
MASKS = {
    "qp_state": e.IBV_QP_STATE, "pkey_index": e.IBV_QP_PKEY_INDEX, "port_num": e.IBV_QP_PORT,
    "qp_access_flags": e.IBV_QP_ACCESS_FLAGS, "qkey": e.IBV_QP_QKEY, "ah_attr": e.IBV_QP_AV,
    "path_mtu": e.IBV_QP_PATH_MTU, "dest_qp_num": e.IBV_QP_DEST_QPN, "rq_psn": e.IBV_QP_RQ_PSN,
    "sq_psn": e.IBV_QP_SQ_PSN, "max_dest_rd_atomic": e.IBV_QP_MAX_DEST_RD_ATOMIC,
    "max_rd_atomic": e.IBV_QP_MAX_QP_RD_ATOMIC, "min_rnr_timer": e.IBV_QP_MIN_RNR_TIMER,
    "timeout": e.IBV_QP_TIMEOUT, "retry_cnt": e.IBV_QP_RETRY_CNT, "rnr_retry": e.IBV_QP_RNR_RETRY,
}


def with_sges(sges, make):
    """pyverbs will not construct a request with no SGE."""
    wr = make(sges or [SGE(0, 0, 0)])
    wr.num_sge = len(sges)
    return wr


class Endpoint:
    def __init__(self, host, qp_type=e.IBV_QPT_RC, size=65536, depth=16, version=4, address=None,
                 comp_vector=0):
        self.host, self.qp_type, self.size = host, qp_type, size
        self.address = address or host.address[version]
        self.gid_index = host.gid_index(self.address)
        self.context = Context(name=host.device)
        self.pd = PD(self.context)
        self.cq = CQ(self.context, 2 * depth, None, None, comp_vector)
        self.mr = MR(self.pd, size, ALL_ACCESS)
        self.mr.write(random.randbytes(size), size)
        cap = QPCap(depth, depth, max_send_sge=32, max_recv_sge=32, max_inline_data=512)
        self.qp = QP(self.pd, QPInitAttr(qp_type, scq=self.cq, rcq=self.cq, cap=cap, sq_sig_all=0))
        self.qpn = self.qp.qp_num

    def close(self):
        self.context.close()

    def modify(self, **values):
        attr = QPAttr()
        for name, value in values.items():
            setattr(attr, name, value)
        self.qp.modify(attr, sum(MASKS[name] for name in values))

    def query(self):
        return self.qp.query(sum(MASKS.values()) | e.IBV_QP_CAP)[0]

    def state(self):
        return self.query().qp_state

    def vector(self, address, service_level=0, **route):
        route = GlobalRoute(dgid=GID(gid_of(address).packed.hex(":", 2)),
                            sgid_index=self.gid_index, **route)
        return AHAttr(is_global=1, gr=route, sl=service_level)

    def ah(self, address, **route):
        return AH(self.pd, attr=self.vector(address, **route))

    def to_init(self, access=ALL_ACCESS):
        more = {"qkey": QKEY} if self.qp_type == e.IBV_QPT_UD else {"qp_access_flags": access}
        self.modify(qp_state=e.IBV_QPS_INIT, pkey_index=0, port_num=1, **more)

    def to_rtr(self, address, qpn, psn=0, rd_atomic=4, rnr_timer=1, mtu=e.IBV_MTU_1024, **route):
        self.modify(qp_state=e.IBV_QPS_RTR, ah_attr=self.vector(address, **route), path_mtu=mtu,
                    dest_qp_num=qpn, rq_psn=psn, max_dest_rd_atomic=rd_atomic,
                    min_rnr_timer=rnr_timer)

    def connect(self, address, qpn, psn=0, access=ALL_ACCESS, timeout=18, retry_cnt=7, rnr_retry=7,
                rd_atomic=4, **more):
        self.to_init(access)
        self.to_rtr(address, qpn, psn, rd_atomic, **more)
        self.modify(qp_state=e.IBV_QPS_RTS, sq_psn=psn, timeout=timeout, retry_cnt=retry_cnt,
                    rnr_retry=rnr_retry, max_rd_atomic=rd_atomic)

    def connect_unreliably(self, address, qpn):
        self.to_init()
        self.modify(qp_state=e.IBV_QPS_RTR, ah_attr=self.vector(address), path_mtu=e.IBV_MTU_1024,
                    dest_qp_num=qpn, rq_psn=0)
        self.modify(qp_state=e.IBV_QPS_RTS, sq_psn=0)

    def start_datagrams(self):
        self.to_init()
        self.modify(qp_state=e.IBV_QPS_RTR)
        self.modify(qp_state=e.IBV_QPS_RTS, sq_psn=0)
        return self

    def sge(self, offset, length, mr=None):
        mr = mr or self.mr
        return SGE(mr.buf + offset, length, mr.lkey)

    def target(self, offset=0):
        return self.mr.rkey, self.mr.buf + offset

    def read(self, offset=0, length=None):
        return self.mr.read(self.size - offset if length is None else length, offset)

    def write(self, offset, data):
        self.mr.write(data, len(data), offset)

    def request(self, opcode, sges, target=None, wr_id=0, flags=e.IBV_SEND_SIGNALED, imm=0,
                operands=(0, 0), next_wr=None):
        """target is (rkey, address) or, for a datagram, (AH, QP number, Q_Key)."""
        wr = with_sges(sges, lambda sg: SendWR(wr_id, opcode, len(sg), imm, sg, flags, next_wr))
        if target and self.qp_type == e.IBV_QPT_UD:
            wr.set_wr_ud(*target)
        elif opcode in ATOMICS:
            wr.set_wr_atomic(*target, *operands)
        elif target:
            wr.set_wr_rdma(*target)
        return wr

    def post(self, *args, **kwargs):
        self.qp.post_send(self.request(*args, **kwargs))

    def post_recv(self, sges, wr_id=0):
        self.qp.post_recv(with_sges(sges, lambda sg: RecvWR(wr_id, len(sg), sg)))

    def completion(self, status=e.IBV_WC_SUCCESS):
        wc = wait_for(lambda: self.cq.poll()[1], "a completion")[0]
        assert wc.status == status, f"the status is {wc.status}, not {status}"
        assert wc.qp_num == self.qpn
        return wc

    def is_quiet(self):
        time.sleep(0.05)
        return self.cq.poll()[0] == 0
