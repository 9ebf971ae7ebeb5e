# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The "strict" setting. tests/system/test_lab.py runs the example's bugs under it."""
import errno
import time

import pytest
import pyverbs.enums as e
from network import wait_for
from programs import WITH_CM, WITHOUT_CM, case_name, run_between
from pyverbs.cq import CQ
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.srq import SRQ, SrqAttr, SrqInitAttr
from pyverbs.wr import RecvWR
from why import failures, recording, strictly

pytestmark = [pytest.mark.costly, pytest.mark.user_mode]
USUAL_PROGRAMS = ("rping-cm", "ibv_rc_pingpong", "ib_write_bw", "ib_read_bw", "ib_send_bw",
                  "ib_send_lat", "ib_write_lat", "ib_write_bw-cm")


@pytest.fixture
def strict(hosts, settings):
    for host in hosts:
        settings(host, strict="on")


def takes(post):
    for count in range(100):
        try:
            post()
        except PyverbsRDMAError as error:
            assert error.error_code == errno.ENOMEM
            return count


def test_queues_hold_exactly_what_was_asked_for(strict, connect):
    a, b = connect(depth=5)
    srq = SRQ(a.pd, SrqInitAttr(SrqAttr(max_wr=5)))
    assert (a.query().cap.max_send_wr, a.query().cap.max_recv_wr) == (5, 5)
    assert takes(lambda: a.post(e.IBV_WR_RDMA_WRITE, [], b.target())) == 5
    assert takes(lambda: a.post_recv([])) == 5
    assert takes(lambda: srq.post_recv(RecvWR(0, 1, [a.sge(0, 1)]))) == 5
    assert CQ(a.context, 5).cqe == 5


def test_a_cq_overruns_at_the_size_that_was_asked_for(hosts, strict, connect):
    a, _ = connect(depth=5)
    a.modify(qp_state=e.IBV_QPS_ERR)
    with recording(hosts[0], "cq_overrun") as records:
        a.cq.resize(3)
        for _ in range(4):
            a.post_recv([])
    assert "CQ of 3 entries" in records[0]["message"]


@pytest.mark.parametrize("give_up", [lambda a: a.modify(qp_state=e.IBV_QPS_ERR),
                                     lambda a: a.qp.close()], ids=["flushed", "destroyed"])
def test_a_long_hold_is_explained_although_its_request_never_leaves(hosts, strict, connect,
                                                                    give_up):
    def completes_within(seconds):
        deadline = time.monotonic() + seconds
        while (is_early := time.monotonic() < deadline) and not a.cq.poll()[0]:
            time.sleep(0.002)
        return is_early or a.cq.poll()[0]

    a, b = connect()
    # One of a QP's first 60 WRITEs is held for 280 ms or more.
    for number in range(60):
        failures(options="--clear")  # or the QP's first long hold would stand for all
        a.post(e.IBV_WR_RDMA_WRITE, [], b.target(), wr_id=number)
        if not completes_within(0.2):
            break
    give_up(a)
    wait_for(lambda: any(f"request {number} has been held back" in each["message"]
                         for each in failures(hosts[0])), "the record", 15)


def test_inline_data_may_change_and_a_read_fills_its_buffer(hosts, connect):
    with strictly(*hosts):
        a, b = connect()
        data = a.read(0, 64)
        a.post(e.IBV_WR_SEND, [a.sge(0, 64)], flags=e.IBV_SEND_INLINE | e.IBV_SEND_SIGNALED)
        a.write(0, bytes(64))
        b.post_recv([b.sge(0, 64)])
        a.post(e.IBV_WR_RDMA_READ, [a.sge(0, 64)], b.target())
        a.completion()
        a.completion()
        assert a.read(0, 64) == data


@pytest.mark.stock_kernel
@pytest.mark.parametrize("case", [
    case if case_name(case) in USUAL_PROGRAMS else pytest.param(case, marks=pytest.mark.slow)
    for case in WITHOUT_CM + WITH_CM], ids=case_name)
def test_stock_programs_raise_no_report(hosts, case):
    with strictly(*hosts):
        run_between(*case, *hosts)
