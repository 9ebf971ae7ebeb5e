# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Bad work requests: the errno or the completion status that each gets, and what it leaves."""
import errno

import pytest
import pyverbs.enums as e
from endpoint import ALL_ACCESS
from network import wait_for
from pyverbs.cq import CQ
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.qp import QP, QPCap, QPInitAttr
from pyverbs.wr import SGE

pytestmark = [pytest.mark.costly, pytest.mark.user_mode]
REMOTE_OPS = {
    "write": (e.IBV_WR_RDMA_WRITE, e.IBV_ACCESS_REMOTE_WRITE),
    "read": (e.IBV_WR_RDMA_READ, e.IBV_ACCESS_REMOTE_READ),
    "add": (e.IBV_WR_ATOMIC_FETCH_AND_ADD, e.IBV_ACCESS_REMOTE_ATOMIC),
}
FAULTS = ["wrong_key", "stale_key", "other_pd", "past_the_end", "before_the_start", "wrapping"]


def refused(code, call, *args, **kwargs):
    with pytest.raises(PyverbsRDMAError) as caught:
        call(*args, **kwargs)
    return caught.value.error_code == code


def bad_range(end, fault, length):
    """The key and address of `length` bytes that must not be touched."""
    key, address = end.mr.lkey, end.mr.buf
    if fault in ("stale_key", "other_pd"):
        mr = MR(PD(end.context) if fault == "other_pd" else end.pd, end.size, ALL_ACCESS, address)
        key = mr.lkey
        if fault == "stale_key":
            mr.close()
        end.kept = mr
    return {
        "wrong_key": (key ^ 1, address),
        "past_the_end": (key, address + end.size - length + 8),
        "before_the_start": (key, address - 8),
        "wrapping": (key, 2**64 - 8),
    }.get(fault, (key, address))


@pytest.mark.parametrize("fault", FAULTS)
def test_bad_local_range_sends_nothing(hosts, connect, fault):
    a, b = connect()
    key, address = bad_range(a, fault, 3000)
    sent = hosts[0].counter("tx_packets")
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 2000), SGE(address, 3000, key)], b.target(), flags=0)
    a.completion(e.IBV_WC_LOC_PROT_ERR)
    assert a.state() == e.IBV_QPS_ERR
    assert hosts[0].counter("tx_packets") == sent


@pytest.mark.parametrize("fault", FAULTS + ["no_right"])
@pytest.mark.parametrize("op", REMOTE_OPS)
def test_bad_remote_range_touches_nothing(connect, op, fault):
    opcode, right = REMOTE_OPS[op]
    length = 8 if op == "add" else 3000
    a, b = connect()
    target = bad_range(b, fault, length)
    if fault == "no_right":
        mr = MR(b.pd, b.size, ALL_ACCESS & ~right, b.mr.buf)
        target = mr.rkey, mr.buf
    before = a.read(), b.read()
    a.post(opcode, [a.sge(0, length)], target, operands=(1, 0))
    a.completion(e.IBV_WC_REM_ACCESS_ERR)
    assert (a.state(), b.state()) == (e.IBV_QPS_ERR, e.IBV_QPS_ERR)
    assert (a.read(), b.read()) == before


@pytest.mark.parametrize("op", REMOTE_OPS)
def test_operation_that_the_qp_does_not_allow(connect, op):
    opcode, right = REMOTE_OPS[op]
    a, b = connect(access=ALL_ACCESS & ~right)
    a.post(opcode, [a.sge(0, 8)], b.target())
    a.completion(e.IBV_WC_REM_INV_REQ_ERR)


def test_read_into_memory_that_is_not_writable(connect):
    a, b = connect()
    mr = MR(a.pd, 64, 0)
    a.post(e.IBV_WR_RDMA_READ, [a.sge(0, 64, mr)], b.target())
    a.completion(e.IBV_WC_LOC_PROT_ERR)
    assert mr.read(64, 0) == bytes(64)


@pytest.mark.parametrize("length, offset, status", [
    (8, 4, e.IBV_WC_REM_INV_REQ_ERR), (4, 0, e.IBV_WC_LOC_LEN_ERR), (16, 0, e.IBV_WC_LOC_LEN_ERR),
], ids=["misaligned", "short", "long"])
def test_bad_atomic(connect, length, offset, status):
    a, b = connect()
    before = b.read()
    a.post(e.IBV_WR_ATOMIC_FETCH_AND_ADD, [a.sge(0, length)], b.target(offset), operands=(1, 0))
    a.completion(status)
    assert b.read() == before


def test_message_over_2_gib(connect):
    a, _ = connect()
    a.post(e.IBV_WR_SEND, [a.sge(0, 2**30), a.sge(0, 2**30), a.sge(0, 1)])
    a.completion(e.IBV_WC_LOC_LEN_ERR)


def test_receive_buffer_too_short(connect):
    a, b = connect()
    beyond = b.read(1500)
    b.post_recv([b.sge(0, 1500)], wr_id=1)
    b.post_recv([b.sge(0, 4000)], wr_id=2)
    a.post(e.IBV_WR_SEND, [a.sge(0, 1501)])
    a.completion(e.IBV_WC_REM_INV_REQ_ERR)
    assert b.completion(e.IBV_WC_LOC_LEN_ERR).wr_id == 1
    assert b.completion(e.IBV_WC_WR_FLUSH_ERR).wr_id == 2
    assert b.read(1500) == beyond


def test_receive_buffer_with_a_bad_key(connect):
    a, b = connect()
    b.post_recv([SGE(b.mr.buf, 64, b.mr.lkey ^ 1)])
    a.post(e.IBV_WR_SEND, [a.sge(0, 64)])
    a.completion(e.IBV_WC_REM_OP_ERR)
    b.completion(e.IBV_WC_LOC_PROT_ERR)


@pytest.mark.parametrize("key, offset", [(1, 0), (0, 65535)], ids=["key", "range"])
def test_a_refused_write_with_immediate_fails_its_receive(connect, key, offset):
    a, b = connect()
    for wr_id in 1, 2:
        b.post_recv([], wr_id)
    rkey, address = b.target(offset)
    a.post(e.IBV_WR_RDMA_WRITE_WITH_IMM, [a.sge(0, 8)], (rkey ^ key, address))
    a.completion(e.IBV_WC_REM_ACCESS_ERR)
    assert [b.completion(status).wr_id
            for status in (e.IBV_WC_LOC_ACCESS_ERR, e.IBV_WC_WR_FLUSH_ERR)] == [1, 2]


@pytest.mark.parametrize("offset, access", [(100, 0), (0, 0), (100, e.IBV_ACCESS_ON_DEMAND)])
def test_an_empty_mr_grants_nothing(connect, offset, access):
    a, b = connect()
    empty = MR(b.pd, 0, ALL_ACCESS | access, address=b.mr.buf + offset)
    for length, status in (0, e.IBV_WC_SUCCESS), (1, e.IBV_WC_REM_ACCESS_ERR):
        a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, length)], (empty.rkey, b.mr.buf + offset))
        a.completion(status)


def test_requests_around_a_bad_one_complete_in_order(connect):
    a, b = connect()
    third = a.request(e.IBV_WR_RDMA_WRITE, [a.sge(0, 8)], b.target(), wr_id=3, flags=0)
    second = a.request(e.IBV_WR_SEND, [SGE(0, 8, 0)], wr_id=2, next_wr=third)
    a.post(e.IBV_WR_RDMA_READ, [a.sge(0, 9000)], b.target(), wr_id=1, next_wr=second)
    statuses = e.IBV_WC_SUCCESS, e.IBV_WC_LOC_PROT_ERR, e.IBV_WC_WR_FLUSH_ERR
    assert [a.completion(status).wr_id for status in statuses] == [1, 2, 3]


@pytest.mark.parametrize("rnr_retry", [0, 3])
def test_rnr_retries_run_out(hosts, connect, rnr_retry):
    a, _ = connect(rnr_retry=rnr_retry)
    refusals = hosts[1].counter("out_of_buffer")
    a.post(e.IBV_WR_SEND, [a.sge(0, 64)])
    a.completion(e.IBV_WC_RNR_RETRY_EXC_ERR)
    assert hosts[1].counter("out_of_buffer") == refusals + rnr_retry + 1


def test_memory_deregistered_under_a_waiting_send(hosts, connect):
    a, _ = connect(rnr_timer=20)
    mr = MR(a.pd, 64, 0)
    refusals = hosts[1].counter("out_of_buffer")
    a.post(e.IBV_WR_SEND, [a.sge(0, 64, mr)])
    wait_for(lambda: hosts[1].counter("out_of_buffer") > refusals, "an RNR NAK")
    mr.close()
    a.completion(e.IBV_WC_LOC_PROT_ERR)


def test_requests_that_posting_refuses(connect):
    a, b = connect()
    inline = e.IBV_SEND_INLINE
    assert refused(errno.EINVAL, a.post, e.IBV_WR_SEND, [a.sge(0, 1)] * 33)
    assert refused(errno.EINVAL, a.post_recv, [a.sge(0, 1)] * 33)
    assert refused(errno.EINVAL, a.post, e.IBV_WR_SEND, [a.sge(0, 300)] * 2, flags=inline)
    assert refused(errno.EINVAL, a.post, e.IBV_WR_RDMA_READ, [a.sge(0, 8)], (1, 1), flags=inline)
    assert refused(errno.EINVAL, a.post, e.IBV_WR_TSO, [])

    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 8)], b.target(), wr_id=5)
    assert a.completion().wr_id == 5


def test_a_queue_is_full_until_a_completion_is_polled(connect):
    a, b = connect(depth=4)
    for flags in 0, 0, e.IBV_SEND_SIGNALED, 0:
        a.post(e.IBV_WR_RDMA_WRITE, [], b.target(), flags=flags)
        a.post_recv([])
    assert refused(errno.ENOMEM, a.post_recv, [])
    assert refused(errno.ENOMEM, a.post, e.IBV_WR_RDMA_WRITE, [], b.target())
    a.completion()
    for _ in range(3):
        a.post(e.IBV_WR_RDMA_WRITE, [], b.target())
    assert refused(errno.ENOMEM, a.post, e.IBV_WR_RDMA_WRITE, [], b.target())


def test_queue_limits_hold_exactly(hosts, endpoint):
    a = endpoint(hosts[0])
    limits = a.context.query_device()
    greatest = dict(max_send_wr=limits.max_qp_wr, max_recv_wr=limits.max_qp_wr,
                    max_send_sge=limits.max_sge, max_recv_sge=limits.max_sge, max_inline_data=512)

    def create(qp_type=e.IBV_QPT_RC, **cap):
        QP(a.pd, QPInitAttr(qp_type, scq=a.cq, rcq=a.cq, cap=QPCap(**cap))).close()

    for name, limit in greatest.items():
        create(**{name: limit})
        assert refused(errno.EINVAL, create, **{name: limit + 1})
    assert refused(errno.EOPNOTSUPP, create, e.IBV_QPT_RAW_PACKET)
    assert refused(errno.EINVAL, CQ, a.context, limits.max_cqe + 1)
    assert refused(errno.EINVAL, CQ, a.context, 0)
    assert refused(errno.EINVAL, CQ, a.context, 1, comp_vector=a.context.num_comp_vectors)


def test_registrations_that_are_refused(hosts, endpoint):
    a = endpoint(hosts[0])
    assert refused(errno.EINVAL, MR, a.pd, 64, e.IBV_ACCESS_REMOTE_WRITE)
    assert refused(errno.EFAULT, MR, a.pd, 64, 0, address=4096)
    assert refused(errno.EINVAL, MR, a.pd, 64, 1 << 15)
