# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Many QPs cost no more each than few, idle ones cost nothing, and a busy one shares its CPU."""
import re

import pytest
import pyverbs.enums as e
from network import BUILD, sh, wait_for
from programs import output_of, running, wait_while_running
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


@pytest.mark.counted
def test_ping_is_answered_on_the_cpu_of_a_saturated_receiver(hosts):
    a, b = hosts
    received = b.counter("rx_bytes")
    with running(a, [BUILD / "rove-load", a.spec(), b.spec(), "count=1000000000",
                     "size=1000000", "depth=8", "timeout=20"]) as load:
        wait_while_running(load, lambda: b.counter("rx_bytes") > received + 10**7, "the load")
        with running(a, ["ping", "-c", 20, "-i", 0.01, "-W", 30, b.address[4]]) as ping:
            output = output_of(ping)
        assert load.poll() is None
    print(output)
    assert " 0% packet loss" in output
    assert float(re.search(r"([\d.]+)/[\d.]+ ms", output)[1]) < 10, "the slowest, in ms"
