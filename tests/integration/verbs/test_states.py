# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The QP state machine. Its asynchronous events are in events_test.cpp."""
import errno

import pytest
import pyverbs.enums as e
from pyverbs.pyverbs_error import PyverbsRDMAError

pytestmark = [pytest.mark.costly, pytest.mark.user_mode]


def assert_invalid(call, *args, **kwargs):
    with pytest.raises(PyverbsRDMAError) as caught:
        call(*args, **kwargs)
    assert caught.value.error_code == errno.EINVAL


def test_posting_before_the_qp_is_ready(hosts, endpoint):
    a = endpoint(hosts[0])
    assert_invalid(a.post_recv, [])
    assert_invalid(a.post, e.IBV_WR_SEND, [])
    a.to_init()
    a.post_recv([])
    assert_invalid(a.post, e.IBV_WR_SEND, [])
    a.to_rtr(hosts[1].address[4], 5)
    assert_invalid(a.post, e.IBV_WR_SEND, [])


def test_a_refused_change_changes_nothing(hosts, endpoint):
    a, peer = endpoint(hosts[0]), hosts[1].address[4]
    assert_invalid(a.to_rtr, peer, 5)
    assert_invalid(a.modify, qp_state=e.IBV_QPS_INIT)
    assert_invalid(a.modify, qp_state=e.IBV_QPS_INIT, pkey_index=1, port_num=1, qp_access_flags=0)
    assert a.state() == e.IBV_QPS_RESET

    a.to_init()
    for bad in dict(mtu=e.IBV_MTU_4096 + 1), dict(rd_atomic=129):
        assert_invalid(a.to_rtr, peer, 5, **bad)
    assert_invalid(a.to_rtr, hosts[1].address[6], 5)
    assert (a.state(), a.query().dest_qp_num) == (e.IBV_QPS_INIT, 0)


def test_query_returns_what_was_set(connect):
    a, b = connect(psn=77, timeout=17, retry_cnt=5, rnr_retry=4, rd_atomic=3, rnr_timer=9,
                   mtu=e.IBV_MTU_512, traffic_class=104, flow_label=0x12345)
    attr = a.query()
    assert (attr.qp_state, attr.dest_qp_num, attr.path_mtu) == (e.IBV_QPS_RTS, b.qpn, e.IBV_MTU_512)
    assert (attr.sq_psn, attr.rq_psn, attr.timeout, attr.retry_cnt) == (77, 77, 17, 5)
    assert (attr.rnr_retry, attr.min_rnr_timer) == (4, 9)
    assert (attr.max_rd_atomic, attr.max_dest_rd_atomic) == (3, 3)
    assert (attr.ah_attr.traffic_class, attr.ah_attr.flow_label) == (104, 0x12345)
    assert attr.ah_attr.sgid_index == a.gid_index


def test_error_flushes_both_queues_in_order_and_whatever_comes_later(connect):
    a, _ = connect(depth=128, rnr_timer=0)
    for i in range(100):
        a.post(e.IBV_WR_SEND, [a.sge(0, 8)], wr_id=i, flags=0)
        a.post_recv([], wr_id=1000 + i)
    a.modify(qp_state=e.IBV_QPS_ERR)
    flushed = [a.completion(e.IBV_WC_WR_FLUSH_ERR).wr_id for _ in range(200)]
    assert [i for i in flushed if i < 1000] == list(range(100))
    assert [i for i in flushed if i >= 1000] == list(range(1000, 1100))

    a.post_recv([], wr_id=7)
    assert a.completion(e.IBV_WC_WR_FLUSH_ERR).wr_id == 7
    a.post(e.IBV_WR_SEND, [], wr_id=8, flags=0)
    assert a.completion(e.IBV_WC_WR_FLUSH_ERR).wr_id == 8
    assert a.is_quiet()


def test_reset_forgets_all_work_and_the_qp_connects_again(connect):
    a, b = connect(depth=4, rnr_timer=0)
    a.post(e.IBV_WR_RDMA_READ, [a.sge(0, 8)], b.target())
    for _ in range(3):
        a.post(e.IBV_WR_SEND, [])
        a.post_recv([], wr_id=1)
    for end in a, b:
        end.modify(qp_state=e.IBV_QPS_RESET)
    assert a.is_quiet()

    a.connect(b.address, b.qpn, psn=500)
    b.connect(a.address, a.qpn, psn=500)
    for _ in range(4):
        a.post_recv([a.sge(0, 8)], wr_id=2)
        a.post(e.IBV_WR_RDMA_WRITE, [], b.target(), flags=0)
    b.post(e.IBV_WR_SEND, [b.sge(0, 8)])
    assert a.completion().wr_id == 2


def test_a_drained_queue_holds_new_requests(connect):
    a, b = connect()
    a.modify(qp_state=e.IBV_QPS_SQD)
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 8)], b.target())
    b.post(e.IBV_WR_RDMA_READ, [b.sge(8, 8)], a.target())
    b.completion()
    assert a.is_quiet()

    a.modify(qp_state=e.IBV_QPS_SQD, max_dest_rd_atomic=64, timeout=19)
    a.modify(qp_state=e.IBV_QPS_RTS)
    a.completion()
    b.post(e.IBV_WR_RDMA_READ, [b.sge(16, 8)], a.target())
    b.completion()
    assert b.read(0, 24) == 3 * a.read(0, 8)


def test_destroying_a_qp_takes_its_completions_away(connect):
    a, b = connect(depth=32)
    for _ in range(32):
        a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 8)], b.target())
    a.qp.close()
    assert a.is_quiet()


@pytest.mark.parametrize("given, name, kept", [
    (dict(retry_cnt=13), "retry_cnt", 5), (dict(rnr_retry=255), "rnr_retry", 7),
    (dict(timeout=32 + 18), "timeout", 18), (dict(rnr_timer=33), "min_rnr_timer", 1)])
def test_a_value_keeps_the_bits_that_its_field_has(connect, given, name, kept):
    a, b = connect(**given)
    assert getattr(a.query(), name) == kept
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 8)], b.target())
    a.completion()
