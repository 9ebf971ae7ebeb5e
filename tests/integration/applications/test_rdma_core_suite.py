# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""rdma-core's own tests, unedited. They connect a device to itself, so nothing crosses a link."""
import json
import re
from pathlib import Path

import pytest
from network import BUILD, TOP
from programs import output_of, running
from why import strictly

pytestmark = pytest.mark.applications

BUGS_OF_THE_SUITE = [
    # Its tests of errors make these mistakes on purpose.
    "a completion has found its CQ of 1 entries full",
    "a receive has been posted before INIT",
    "a send request has been posted before RTS",
    "ibv_post_recv() has 2 SGEs, and max_recv_sge is 1",
    # test_qp_ex_ud_zero_size fills the 40 bytes that its pending receives have for the GRH.
    " + 40, has been written to or freed between its post and its message",
    "receive 0 was posted at qp.cpython",
]


@pytest.fixture
def huge_pages():
    pool = Path("/proc/sys/vm/nr_hugepages")
    pool.write_text("16")
    yield
    pool.write_text("0")


def check_suite(host, tmp_path, capsys, root, must_pass, has_a_race=()):
    report = tmp_path / "report.json"
    packets = host.counter("rx_packets")
    with running(host, [root.resolve() / "usr/bin/python3",
                        TOP / "tests/programs/rdma_core_runner.py", report, host.device,
                        host.gid_index(host.address[4]), host.address[4], host.mac]) as runner:
        output_of(runner, patience=1200)
    outcomes = json.loads(report.read_text())

    with capsys.disabled():
        print()
        for test, reason in outcomes["skipped"].items():
            print(f"  SKIPPED {test.removeprefix('tests.')}: {reason}")
        print("  rdma-core:", ", ".join(f"{len(tests)} {how}" for how, tests in outcomes.items()))
    if failures := [f"{test}\n{trace}" for test, trace in outcomes["failed"].items()
                    if test not in has_a_race]:
        pytest.fail("\n".join(failures), pytrace=False)
    assert len(outcomes["passed"]) >= must_pass
    assert [test for test, reason in outcomes["skipped"].items()
            if re.search("implicit|device memory", reason, re.IGNORECASE)] == []
    assert host.counter("rx_packets") > packets


@pytest.mark.parametrize("root, must_pass", [
    pytest.param(Path("/"), 125, id="installed"),
    pytest.param(BUILD / "newest-pyverbs", 180, id="newest", marks=pytest.mark.slow)])
def test_rdma_core_suite(hosts, huge_pages, tmp_path, capsys, root, must_pass):
    check_suite(hosts[0], tmp_path, capsys, root, must_pass)


@pytest.mark.slow
def test_rdma_core_suite_under_strict(hosts, huge_pages, tmp_path, capsys):
    """test_resize_cq expects completions in its CQ as soon as it has posted the sends."""
    with strictly(hosts[0], known=BUGS_OF_THE_SUITE):
        check_suite(hosts[0], tmp_path, capsys, Path("/"), 125,
                    has_a_race={"tests.test_cq.CQTest.test_resize_cq"})
