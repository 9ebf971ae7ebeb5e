# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Both ends at work at once, on different CPUs. On PREEMPT_RT, they sleep on each other's locks."""
import json

import pytest
from network import BUILD, Host, linked
from programs import output_of, running

pytestmark = [pytest.mark.every_kernel, pytest.mark.stock_kernel]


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
