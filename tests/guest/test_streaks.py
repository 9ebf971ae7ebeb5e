# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Requests that are posted one by one, as fast as a program can, may leave together."""
import pytest
from network import run_load

pytestmark = pytest.mark.every_kernel


# The program then sleeps, so whatever has been held back must leave by itself.
@pytest.mark.parametrize("op", ["write", "read", "send"])
@pytest.mark.parametrize("qps, depth, signal", [(1, 128, 16), (1, 2, 1), (5, 4, 1)])
def test_every_request_of_a_streak_arrives(hosts, op, qps, depth, signal):
    result = run_load(*hosts, op=op, size=61, qps=qps, depth=depth, signal=signal,
                      count=300 // qps, check="all", timeout=20)
    assert result["operations"] == 300
