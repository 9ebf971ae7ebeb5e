# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Where a reason shows, who may see it, and what the record keeps."""
import os
import re
from pathlib import Path

import pytest
import pyverbs.enums as e
from network import BUILD, sh
from programs import running
from tool import AS_NOBODY, ask, run
from why import failures, recording

pytestmark = pytest.mark.costly


def write_past_the_end(connect):
    a, b = connect()
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 8)], b.target(b.size - 7))
    return a, b, a.completion(e.IBV_WC_REM_ACCESS_ERR)


@pytest.mark.every_kernel
def test_each_end_has_its_own_reason_also_once_the_qps_have_gone(hosts, connect):
    with recording(hosts[0], "nak_access") as here, recording(hosts[1], "key_range") as there:
        a, b, wc = write_past_the_end(connect)
        start = b.mr.buf
        a.close()
        b.close()
    assert there[0]["message"].startswith(
        f"QP {b.qpn} of pid {os.getpid()}: a WRITE from 192.0.2.1 ends 1 byte past its MR, "
        f"{start:#x} + 65536")
    assert (there[0]["device"], there[0]["qpn"]) == (hosts[1].device, b.qpn)
    assert (here[0]["qpn"], here[0]["vendor_err"]) == (a.qpn, wc.vendor_err)
    assert "key_range" not in {each["reason"] for each in failures(hosts[0])}
    assert re.search(r"past its MR.*\n +key_range: check the offset", run(hosts[1], "why"))


@pytest.mark.stock_kernel
def test_the_reason_is_in_qps_the_doctor_a_flush_and_a_tracepoint(hosts, connect):
    tracing = Path("/sys/kernel/tracing")
    sh(f"mountpoint {tracing} || mount -t tracefs none {tracing}")
    (tracing / "events/rove/rove_why/enable").write_text("1")
    try:
        with recording(hosts[1], "key_range") as records:
            _, b, _ = write_past_the_end(connect)
        assert re.search(r"rove_why: .*key_range.* past its MR", (tracing / "trace").read_text())
    finally:
        (tracing / "events/rove/rove_why/enable").write_text("0")
    b.post_recv([])
    assert b.completion(e.IBV_WC_WR_FLUSH_ERR).vendor_err == records[0]["vendor_err"]
    assert [qp["reason"] for qp in ask(hosts[1], "qps", hosts[1].device)["qps"]
            if qp["qpn"] == b.qpn] == ["key_range"]
    assert "past its MR" in sh("ip netns exec b rovectl doctor || true")


def test_a_user_sees_only_their_own(hosts, connect):
    write_past_the_end(connect)
    spec = hosts[0].spec()
    hosts[0].sh(f"chmod a+rw /dev/infiniband/*; DEVICE_A={spec} DEVICE_B={spec} "
                f"{AS_NOBODY} {BUILD}/verbs-tests --gtest_filter=Rings.AnUnknownOpcode")
    assert {each["reason"] for each in failures(launcher=AS_NOBODY)} == {"bad_wqe"}
    assert {"bad_wqe", "key_range"} <= {each["reason"] for each in failures()}


def test_a_flood_of_one_reason_is_bounded_and_pushes_out_no_other(hosts, connect, endpoint):
    _, b, _ = write_past_the_end(connect)
    a = endpoint(hosts[1], e.IBV_QPT_UD).start_datagrams()
    ah = a.ah(a.address)
    for qpn in range(5000, 5100):
        a.post(e.IBV_WR_SEND, [], (ah, qpn, 1))
        a.completion()
    kept = [(each["reason"], each["qpn"]) for each in failures(hosts[1])]
    assert [qpn for reason, qpn in kept if reason == "no_qp"] == list(range(5084, 5100))
    assert ("key_range", b.qpn) in kept


def test_follow_prints_each_new_failure(hosts, connect):
    write_past_the_end(connect)
    with running(hosts[1], ["rovectl", "why", hosts[1].device, "--follow"]) as following:
        assert following.stdout.readline()
        _, b, _ = write_past_the_end(connect)
        assert any(f"QP {b.qpn} of" in line for line in following.stdout)
