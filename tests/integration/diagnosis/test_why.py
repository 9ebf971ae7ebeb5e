# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Where a reason shows, who may see it, and what the record keeps."""
import contextlib
import os
import re
from pathlib import Path

import pytest
import pyverbs.enums as e
from endpoint import Endpoint
from network import BUILD, Host, sh
from programs import running
from pyverbs.cq import CQ
from pyverbs.pyverbs_error import PyverbsRDMAError
from tool import AS_NOBODY, as_user, ask, run
from why import failures, recording

pytestmark = [pytest.mark.costly, pytest.mark.user_mode]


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
@pytest.mark.qemu
def test_the_reason_is_in_qps_the_doctor_a_flush_and_a_tracepoint(hosts, connect, trace):
    with recording(hosts[1], "key_range") as records:
        _, b, _ = write_past_the_end(connect)
    assert re.search(r"rove_why: .*key_range.* past its MR", trace())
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


def test_a_record_has_its_programs_name_as_text(hosts, connect):
    comm = Path("/proc/self/comm")
    before = comm.read_bytes().strip()
    comm.write_bytes(b"\xc3\xa9 reason=\\\x1b\n")
    try:
        with recording(hosts[1], "key_range") as records:
            write_past_the_end(connect)
    finally:
        comm.write_bytes(before)
    assert (records[0]["program"], records[0]["reason"]) == ("\xe9 reason=\\\x1b\n", "key_range")
    assert "rove_b \xe9 reason=\\??: QP " in run(hosts[1], "why")


def truncate(host, times=1):
    """Under strict, each is a finding."""
    with contextlib.closing(Endpoint(host, size=64)) as end:
        for _ in range(times):
            end.modify(qp_state=e.IBV_QPS_RESET)
            end.connect(end.address, end.qpn, retry_cnt=8)


def in_a_child(action):
    if not (pid := os.fork()):
        status = 1
        with contextlib.suppress(BaseException):
            action()
            status = 0
        os._exit(status)
    assert os.waitpid(pid, 0)[1] == 0
    return pid


@pytest.fixture
def strict(hosts, settings):
    sh("chmod a+rw /dev/infiniband/*")
    settings(hosts[0], strict="on")
    assert run(hosts[0], "why", "--clear") == ""
    return hosts[0]


def test_check_fails_only_for_a_finding_until_it_is_cleared(strict, hosts, connect):
    write_past_the_end(connect)
    assert run(strict, "why", "--check") == ""
    child = in_a_child(lambda: truncate(strict))
    finding, = ask(strict, "why", "--check", status=1)
    assert (finding["reason"], finding["pid"]) == ("truncated", child)
    run(strict, "why", "--check", "--pid", os.getpid())
    run(strict, "why", "--check", hosts[1].device)

    assert "acts as 0" in run(strict, "why", "--check", "--clear", "--pid", child, status=1)
    assert {(each["pid"], each["finding"]) for each in failures()} == {(os.getpid(), False)}
    run(strict, "why", "--clear", strict.device)
    assert {each["device"] for each in failures()} == {hosts[1].device}


def test_a_finding_outlasts_a_flood_of_its_reason_and_its_device(strict):
    spare = Host(strict.name, 7)
    spare.netdev, spare.device, spare.address = "spare", "rove_spare", {4: "198.51.100.7"}
    spare.sysfs = strict.sysfs.with_name(spare.device)
    strict.sh("ip link add spare up type dummy; ip address add 198.51.100.7/24 dev spare")
    spare.add_device()
    (spare.sysfs / "strict").write_text("on")
    first = in_a_child(lambda: truncate(spare))
    strict.sh("rdma link delete rove_spare; ip link delete spare")
    flooder = in_a_child(lambda: [truncate(strict) for _ in range(20)])

    assert len(failures(options=f"--pid {flooder}")) == 17
    run(strict, "why", "--clear", "--pid", flooder)
    finding, = ask(strict, "why", "--check", "--pid", first, status=1)
    assert (finding["reason"], finding["device"]) == ("truncated", None)
    run(strict, "why", "--clear")
    run(strict, "why", "--check")


@pytest.mark.slow
def test_check_still_fails_when_too_many_processes_have_findings(strict):
    def as_nobody():
        with strict.entered(), as_user():
            truncate(strict)

    others = in_a_child(as_nobody)
    first, *rest = [in_a_child(lambda: truncate(strict)) for _ in range(130)]
    assert "no longer fit" in run(strict, "why", "--check", "--pid", first, status=1)
    run(strict, "why", "--clear", "--pid", rest[2])
    run(strict, "why", "--check", "--pid", first, status=1)
    finding, = ask(strict, "why", "--check", status=1, launcher=AS_NOBODY)
    assert finding["pid"] == others and "no longer fit" not in finding["message"]


@pytest.mark.stock_kernel
def test_a_user_or_a_container_clears_only_its_own(strict):
    truncate(strict)
    with strict.entered(), as_user():
        truncate(strict)
    numbers = re.findall(r"^number=(\d+)", Path("/proc/driver/rove").read_text(), re.M)
    clear_all = f"sh -c 'for n in {' '.join(numbers)}; do echo $n >/proc/driver/rove; done'"

    sh(f"unshare --pid --net --fork --mount-proc {clear_all}")
    assert len(failures()) == len(numbers) == 2
    run(strict, "why", "--check", "--clear", status=1, launcher=AS_NOBODY)
    run(strict, "why", "--check", launcher=AS_NOBODY)
    sh(f"{AS_NOBODY} {clear_all}")
    assert len(ask(strict, "why", "--check", status=1)) == 1


def test_a_refusal_is_left_out_once_the_program_has_asked_for_less(hosts, endpoint):
    context = endpoint(hosts[0]).context
    run(hosts[0], "why", "--clear")
    with pytest.raises(PyverbsRDMAError):
        CQ(context, 1 << 30)
    assert [each["reason"] for each in failures()] == ["attr_range"]

    run(hosts[0], "why", "--clear")
    with pytest.raises(PyverbsRDMAError):
        CQ(context, 1 << 30)
    CQ(context, 8).close()
    assert failures() == []
    assert [each["probe"] for each in failures(options="--all")] == [True]


@pytest.mark.applications
def test_libraries_that_probe_for_limits_leave_nothing_to_read(hosts):
    run(hosts[0], "why", "--clear")
    hosts[0].sh("fi_info -p verbs; ucx_info -d")
    assert failures() == []
    assert "fi_info" in {each["program"] for each in failures(options="--all")}
    assert "attr_range" not in run(hosts[0], "doctor")
