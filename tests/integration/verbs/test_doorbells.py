# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Requests that are posted one by one, as fast as a program can, may leave together."""
import pytest
from network import run_load


# The program then sleeps, so whatever has been held back must leave by itself.
@pytest.mark.every_kernel
@pytest.mark.parametrize("op", ["write", "read", "send"])
@pytest.mark.parametrize("qps, depth, signal", [(1, 128, 16), (1, 2, 1), (5, 4, 1)])
@pytest.mark.costly_except("5-4-1-send")
def test_every_request_of_a_burst_arrives(hosts, op, qps, depth, signal):
    result = run_load(*hosts, op=op, size=61, qps=qps, depth=depth, signal=signal,
                      count=300 // qps, check="all", timeout=20)
    assert result["operations"] == 300


@pytest.mark.counted
def test_a_burst_leaves_in_trains(hosts):
    """A veth acknowledges each WRITE within its post, so only a deferred doorbell makes a train."""
    before = {name: hosts[0].counter(name) for name in ("tx_trains", "tx_packets")}
    run_load(*hosts, op="write", size=64, count=2000, timeout=20, depth=128, signal=16)
    trains, packets = (hosts[0].counter(name) - count for name, count in before.items())
    assert packets >= 2000 and trains >= packets // 64
