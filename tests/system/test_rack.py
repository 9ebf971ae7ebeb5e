# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Congestion control at 25 Gb/s, in User-Mode Linux whose clock stands still while anything runs.

The machine's speed and load therefore have no part in these figures.
"""
import pytest
from rack import ROUND_TRIP_US, STALLS, Rack


@pytest.fixture(scope="module")
def rack():
    with Rack(32, 25, 4200) as hosts:
        yield hosts


@pytest.mark.parametrize("port, cc", [("drop1000", "cubic"), ("ecn", "dctcp")])
@pytest.mark.parametrize("op", ["write", "read"])
def test_a_crowd_fills_the_port_fairly_and_drops_no_more_than_tcp(rack, port, cc, op):
    ours = rack.row(port, 32, op=op)
    qps = ours.result.qps
    assert not qps.failed and rack.used(qps) >= 0.92 and qps.jain() >= 0.9
    assert ours.dropped <= rack.row(port, tcp=32, cc=cc).dropped


@pytest.mark.parametrize("port", ["drop1000", "ecn"])
def test_a_burst_takes_little_longer_than_the_port_needs(rack, port):
    assert 1 <= rack.burst(port, 32, 1 << 18, "write") <= 1.3


@pytest.mark.parametrize("port, cc", [("drop1000", "cubic"), ("drop1000", "bbr"), ("ecn", "dctcp"),
                                      ("drop12000", "cubic")])
def test_rove_and_tcp_each_keep_a_fifth(rack, port, cc):
    both = rack.row(port, 1, tcp=1, cc=cc, depth=64, warm=30, ms=90).result
    assert min(rack.used(both.qps), rack.used(both.tcp)) >= 0.2


@pytest.mark.parametrize("delay, more", [(400, ""), (ROUND_TRIP_US, STALLS)],
                         ids=["a_long_path", "acks_in_bursts"])
def test_one_qp_fills_the_link(rack, delay, more):
    rack.delay(rack.senders[0], delay, more)
    qps = rack.row("drop12000", 1, size=1 << 18, depth=64, warm=100, ms=150).result.qps
    rack.delay(rack.senders[0], ROUND_TRIP_US)
    assert rack.used(qps) >= 0.8


@pytest.mark.parametrize("hosts", [2, 32])
def test_dcqcn_fills_a_marking_port_and_drops_nothing(rack, hosts):
    rack.set("congestion_control", "dcqcn")
    row = rack.row("ecn", hosts)
    rack.set("congestion_control", "auto")
    assert rack.used(row.result.qps) >= 0.9 and not row.dropped
