# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Many QPs cost no more each than few, and idle ones cost nothing."""
import pytest
import pyverbs.enums as e
from network import sh, wait_for
from stress import Stress

pytestmark = [pytest.mark.stock_kernel, pytest.mark.soak]

FLAT = 1.25


def timers_of_rove():
    """How many expire in a second, on the wheel and off it."""
    return int(sh("""mkdir -p /run/tracing; mount -t tracefs none /run/tracing; cd /run/tracing
        echo >trace; echo timer_expire_entry hrtimer_expire_entry >set_event; sleep 1
        echo >set_event; grep -c '\\[rove\\]' trace || true; cd /; umount /run/tracing"""))


def test_a_timer_of_rove_would_be_seen(hosts, endpoint):
    a = endpoint(hosts[0])
    a.connect(hosts[1].address[4], 2, timeout=17)
    a.post(e.IBV_WR_SEND, [])
    wait_for(timers_of_rove, "the ACK timer")


@pytest.mark.counted
def test_the_cost_of_a_qp_is_flat_and_an_idle_one_has_none(hosts, cgroup, amount, monkeypatch):
    monkeypatch.setenv("MEMORY_CURRENT", str(cgroup / "memory.current"))
    with Stress("scale", *hosts, 0, amount(2000, 10_000)) as stress:
        stress.await_figure("connected")
        # Only a timer or a packet can start a task while nothing is posted.
        wait_for(lambda: not timers_of_rove(), "the last timer to expire")
        sent = [host.counter("tx_packets") for host in hosts]
        assert not timers_of_rove() and [host.counter("tx_packets") for host in hosts] == sent
        figures = stress.result()
    print(figures)

    # Each CPU charges a cgroup ahead, in batches.
    slack = (1 << 20) / (figures["connected"] / 10)
    assert 4096 < figures["last_bytes"] < FLAT * figures["first_bytes"] + slack
    assert figures["last_connect_ns"] < FLAT * figures["first_connect_ns"]
    assert figures["last_write_ns"] < FLAT * figures["first_write_ns"]
