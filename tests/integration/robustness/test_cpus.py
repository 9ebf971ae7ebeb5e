# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Both ends at work at once, on different CPUs. On PREEMPT_RT, they sleep on each other's locks."""
import contextlib
import json
import os
import time
from pathlib import Path

import pytest
import pyverbs.enums as e
from network import BUILD, LINUX, Host, linked, sh
from programs import output_of, running

pytestmark = [pytest.mark.every_kernel, pytest.mark.parallel, pytest.mark.stock_kernel]


def packets_by_cpu():
    with open("/proc/net/softnet_stat") as table:
        return [int(line.split()[0], 16) for line in table]


@pytest.mark.parametrize("op", ["write", "read"])
def test_traffic_both_ways_with_each_end_on_its_own_cpu(op):
    with linked(Host("a", 1), Host("b", 2), mtu=9000) as (a, b):
        def load(requester, responder):
            return ["taskset", requester.number, BUILD / "rove-load", requester.spec(),
                    responder.spec(), f"op={op}", "size=4096", "qps=4", "count=1000", "check=all",
                    "timeout=18"]

        for host in a, b:
            host.sh(f"echo {host.number} >/sys/class/net/{host.netdev}/queues/rx-0/rps_cpus")
        before = packets_by_cpu()
        with running(a, load(a, b)) as there, running(b, load(b, a)) as back:
            for process in there, back:
                assert json.loads(output_of(process, patience=600))["operations"] == 4000
        after = packets_by_cpu()
        assert after[0] - before[0] > 100 and after[1] - before[1] > 100


@contextlib.contextmanager
def owning_a_cpu():
    """No ordinary thread runs on this one's CPU: not even for the usual 5% of each second."""
    with contextlib.ExitStack() as undo:
        sh("mkdir -p /run/debug; mount -t debugfs none /run/debug")
        undo.callback(sh, "umount /run/debug")
        for file, value in [(Path("/proc/sys/kernel/sched_rt_runtime_us"), -1),
                            (Path("/run/debug/sched/fair_server/cpu1/runtime"), 0)]:
            if file.exists():
                undo.callback(file.write_text, file.read_text())
                file.write_text(str(value))
        undo.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, {1})
        undo.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(10))
        yield


@pytest.mark.parametrize("status", [e.IBV_WC_SUCCESS, e.IBV_WC_WR_FLUSH_ERR],
                         ids=["write", "flush"])
def test_a_pinned_real_time_poller_does_not_starve_its_own_qp(endpoint, kernel_log, status):
    if LINUX < (6, 5):
        pytest.skip("once ksoftirqd has been woken, this kernel leaves every softirq to it")
    size = 4 << 20
    with linked(Host("a", 1), Host("b", 2), mtu=9000) as hosts:
        a, b = (endpoint(host, size=size) for host in hosts)
        a.connect(b.address, b.qpn, timeout=20, mtu=e.IBV_MTU_4096)
        b.connect(a.address, a.qpn, mtu=e.IBV_MTU_4096)
        with owning_a_cpu():
            a.post(e.IBV_WR_RDMA_WRITE if status == e.IBV_WC_SUCCESS else e.IBV_WR_SEND,
                   [a.sge(0, size)], b.target())
            if status != e.IBV_WC_SUCCESS:
                a.modify(qp_state=e.IBV_QPS_ERR)
            deadline = time.monotonic() + 60
            while not (completions := a.cq.poll()[1]):
                assert time.monotonic() < deadline
        assert completions[0].status == status
        a.close()
        b.close()
    assert all("Fair server disabled" in line for line in kernel_log()), "which this test did"
