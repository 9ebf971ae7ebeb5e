# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What "rovectl qps" says that each QP and CQ is waiting for."""
import ctypes
import os
import signal
import threading
from pathlib import Path

import pytest
import pyverbs.enums as e
from endpoint import ALL_ACCESS
from network import wait_for
from pyverbs.cq import CQ, CompChannel
from pyverbs.qp import QP, QPCap, QPInitAttr
from tool import ask, row_of, run

pytestmark = [pytest.mark.costly, pytest.mark.user_mode]


def sentences_of(end):
    prefix = f"{end.host.device} QP {end.qpn}: "
    return [line.removeprefix(prefix) for line in run(end.host, "qps").splitlines()
            if line.startswith(prefix)]


def test_a_send_that_finds_no_receive_is_explained_at_both_ends(connect):
    a, b = connect(depth=8)
    assert sentences_of(a) == []
    a.post_recv([a.sge(0, 8)])
    a.post(e.IBV_WR_SEND, [a.sge(0, 8)])
    wait_for(lambda: row_of(a)["send_waits_for"] == "peer_ready", "the RNR NAK")
    assert sentences_of(a) == [
        "the send queue has 1 request, and waits for the peer to post a receive, or to bring in"
        " a page (RNR)", "the receive queue has 1 request, and waits for a message from the peer"]
    assert sentences_of(b) == ["a message from the peer waits for a receive to be posted"]
    details = row_of(a)["details"]
    assert [details[key] for key in ("sends", "max_sends", "receives", "max_receives")] == [
        1, 8, 1, 8]

    b.post_recv([b.sge(0, 8)])
    a.completion()
    assert sentences_of(b) == [] and row_of(a)["send_waits_for"] is None


def test_a_send_queue_that_is_full_of_unsignalled_requests_is_named(connect):
    a, b = connect(depth=4)
    for _ in range(4):
        a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 8)], b.target(), flags=0)
    wait_for(lambda: row_of(a)["send_waits_for"] == "signal", "the ACKs")
    assert sentences_of(a) == [
        "the send queue is full, because none of its 4 requests was signalled"]
    a.modify(qp_state=e.IBV_QPS_RESET)
    assert sentences_of(a) == []


def test_a_thread_that_sleeps_on_a_cq_that_is_not_armed_is_named(hosts, endpoint):
    a = endpoint(hosts[0])
    others = event_fds()
    channel = CompChannel(a.context)
    channel_fd, = event_fds() - others
    a.cq = CQ(a.context, 8, None, channel, 0)
    a.qp = QP(a.pd, QPInitAttr(e.IBV_QPT_RC, scq=a.cq, rcq=a.cq, cap=QPCap(4, 4)))
    a.to_init(ALL_ACCESS)
    a.post_recv([])
    a.modify(qp_state=e.IBV_QPS_ERR)
    assert ": it holds 1 completion and is not armed" in run(a.host, "qps")

    # pyverbs would keep the interpreter's lock while it sleeps.
    sleeper = threading.Thread(daemon=True, target=ctypes.CDLL(None).read, args=(
        channel_fd, ctypes.create_string_buffer(8), 8))
    sleeper.start()
    try:
        wait_for(lambda: [cq for cq in ask(a.host, "qps")["cqs"]
                          if cq["sleepers"] == [sleeper.native_id]], "the thread to sleep")
        assert (f"it holds 1 completion and is not armed, while thread {sleeper.native_id} sleeps"
                in run(a.host, "qps"))
    finally:
        # An event would have to be acknowledged, behind the back of pyverbs.
        handler = signal.signal(signal.SIGUSR1, lambda *_: None)
        signal.pthread_kill(sleeper.ident, signal.SIGUSR1)
        sleeper.join(30)
        signal.signal(signal.SIGUSR1, handler)


def event_fds():
    """A context's file for asynchronous events has the same name as a channel."""
    return {int(fd.name) for fd in Path("/proc/self/fd").iterdir()
            if "infinibandevent" in os.path.realpath(fd)}


@pytest.mark.parametrize("opcode, word", [(e.IBV_WR_RDMA_WRITE, "ack"),
                                          (e.IBV_WR_RDMA_READ, "response")])
def test_a_request_to_a_peer_that_has_gone_waits_for_its_answer(connect, opcode, word):
    a, b = connect(timeout=0)
    b.qp.close()
    a.post(opcode, [a.sge(0, 8)], b.target())
    assert row_of(a)["send_waits_for"] == word
