# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Damaged packets, scribbled rings and bad commands, all at once. rove-stress is the judge.

What is asserted here is that the fuzzing got far enough to mean something.
"""
import pytest
from network import Host, linked
from stress import run_stress

pytestmark = [pytest.mark.debug_kernel, pytest.mark.soak]

REACHED = ("rx_trains", "rx_malformed", "rx_no_qp", "rx_write_requests", "rx_read_requests",
           "rx_atomic_requests", "out_of_sequence", "duplicate_request", "out_of_buffer",
           "req_cqe_error", "resp_cqe_error", "page_faults")
# ib_core logs these for every adapter.
OF_IB_CORE = ("psn overflow, masking to 24 bits", "MAD received with unsupported base version")


@pytest.fixture(scope="module")
def lone_host():
    with linked(Host("a", 1, roce=1), Host("b", 2, None, in_first_namespace=True)) as (a, b):
        a.split_trains()
        yield a, b


@pytest.mark.parametrize("roce, version", [(2, 4), (2, 6), (1, 4)], ids=["4", "6", "v1"])
def test_packets_rings_and_commands(lone_host, seed, amount, roce, version, kernel_log):
    a, b = lone_host
    a.roce = roce
    count = amount(10_000 if roce == 2 else 4_000, 500_000)
    before = {name: a.counter(name) for name in (*REACHED, "rx_icrc_encapsulated")}
    figures = run_stress("fuzz", a, b, 10 * seed + version, count, version=version)
    rise = {name: a.counter(name) - value for name, value in before.items()}
    print(rise)

    assert figures["packets"] >= count and figures["ring_changes"] >= count
    assert [name for name, value in figures.items() if value == 0] == []
    assert [name for name in REACHED if rise[name] == 0] == ["rx_trains"] * (roce == 1)
    assert (rise["rx_icrc_encapsulated"] > 0) == (roce == 1), "only some GRHs are damaged"
    assert [line for line in kernel_log() if not any(text in line for text in OF_IB_CORE)] == []
