# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Allocations fail, by the kernel's fault injection. kmemleak has its say in test_leaks.py."""
import contextlib
import itertools
import socket
import subprocess
from pathlib import Path

import pytest
from network import Host, run_load, sh
from stress import Stress, await_no_pinned_pages, run_stress

pytestmark = [pytest.mark.debug_kernel, pytest.mark.soak]

INJECTORS = [Path("/sys/kernel/debug") / name for name in ("failslab", "fail_page_alloc")]
PLENTY = 1_000_000


@pytest.fixture(scope="module", autouse=True)
def sparing_kmemleak():
    """It logs its own failures under a lock, which lockdep then takes for part of a cycle."""
    for cache in Path("/sys/kernel/slab").iterdir():
        if not cache.name.startswith("kmemleak"):
            (cache / "failslab").write_text("1")
    (INJECTORS[0] / "cache-filter").write_text("Y")
    yield
    (INJECTORS[0] / "cache-filter").write_text("N")


@contextlib.contextmanager
def injecting(**settings):
    """Gives a function that counts the faults so far."""
    settings = {"verbose": 0, "times": PLENTY, "ignore-gfp-wait": "N", **settings}
    files = {INJECTORS[1] / "min-order": 0, INJECTORS[1] / "ignore-gfp-highmem": "N"}
    files |= {folder / name: value for folder in INJECTORS for name, value in settings.items()}
    before = {path: path.read_text() for path in files}
    try:
        for path, value in files.items():
            path.write_text(str(value))
        yield lambda: sum(PLENTY - int((folder / "times").read_text()) for folder in INJECTORS)
    finally:
        for path, text in reversed(before.items()):
            path.write_text(text)


def called_by_rove(depth):
    """Settings that spare each allocation with no function of rove among its last callers."""
    line = next(line.split() for line in Path("/proc/modules").read_text().splitlines()
                if line.startswith("rove "))
    start = int(line[5], 16)
    return {"require-start": hex(start), "require-end": hex(start + int(line[1])),
            "stacktrace-depth": depth}


def by_caller(verdict, function, depth):
    """Settings that require, or reject, this function among an allocation's last callers."""
    symbols = sh(f"grep -w -A1 {function} /proc/kallsyms").splitlines()
    start, end = (f"0x{line.split()[0]}" for line in symbols)
    return {f"{verdict}-start": start, f"{verdict}-end": end, "stacktrace-depth": depth}


def succeeds_despite_fault(nth, command):
    return subprocess.run(f"echo {nth} >/proc/self/fail-nth; exec {command}", shell=True,
                          capture_output=True).returncode == 0


def complaints_of_rove(kernel_log):
    """Other parts of the kernel mention their failures. A sanitizer's report fails the guest."""
    return [line for line in kernel_log() if "rove:" in line or "[rove]" in line]


def test_a_complaint_of_rove_would_be_seen(kernel_log):
    with socket.socket(type=socket.SOCK_DGRAM) as squatter:
        squatter.bind(("", 4791))
        sh("ip link add taken type veth; rdma link add taken type rove netdev taken || true\n"
           "ip link delete taken")
    assert len(complaints_of_rove(kernel_log)) == 1


def test_each_allocation_of_loading_the_module(amount, kernel_log):
    """It comes before this file has any device. The short form takes every eighth."""
    module = sh("modprobe rove; modinfo -n rove").strip()
    loaded, refusals = True, 0
    with injecting(**by_caller("require", "do_one_initcall", depth=32)) as faults:
        for tried, nth in enumerate(itertools.count(1, amount(8, 1))):
            if loaded:
                sh("rmmod rove")
            loaded = succeeds_despite_fault(nth, f"insmod {module}")
            assert Path("/sys/module/rove").exists() == loaded
            if faults() == tried:
                break
            refusals += not loaded
    print(f"{tried} faults, {refusals} refusals")
    assert loaded and refusals > 0
    assert complaints_of_rove(kernel_log) == []


def test_each_allocation_of_each_verb(hosts, seed, kernel_log):
    # If that fails, ib_core's create_xrc_qp_user() keeps its reference to the XRC domain.
    with injecting(**by_caller("reject", "__ib_open_qp", depth=16)):
        refusals = run_stress("faults", *hosts, seed, 0)
    # That one allocates only for an xarray, which tries twice.
    assert {verb for verb, count in refusals.items() if count == 0} <= {"advise_mr"}
    await_no_pinned_pages()
    assert complaints_of_rove(kernel_log) == []


@pytest.mark.costly
def test_each_allocation_of_a_new_link(hosts, amount, kernel_log):
    """Those that rove makes or asks for. ib_core makes a thousand more, mostly for sysfs."""
    new = Host("new", 3, in_first_namespace=True)
    sh(f"ip link add {new.netdev} type veth peer name new1\n"
       f"ip address add 198.51.100.3/24 dev {new.netdev}; ip link set {new.netdev} up")
    refusals = 0
    try:
        with injecting(**called_by_rove(depth=amount(4, 7))) as faults:
            for nth in itertools.count(1):
                added = succeeds_despite_fault(
                    nth, f"rdma link add {new.device} type rove netdev {new.netdev}")
                assert new.sysfs.exists() == added
                if faults() < nth:
                    break
                refusals += not added
                if added:
                    sh(f"rdma link delete {new.device}")
        print(f"{nth - 1} faults, {refusals} refusals")
        assert added and nth > 1
        new.address[4] = "198.51.100.3"
        run_load(new, new, count=2, depth=2)
    finally:
        sh(f"ip link delete {new.netdev}")
    assert complaints_of_rove(kernel_log) == []


def test_failing_packet_buffers_only_slow_a_transfer(hosts, seed, amount):
    a, b = hosts
    drops = sum(host.counter("tx_local_drops") for host in hosts)
    atomic_only = {"ignore-gfp-wait": "Y", **called_by_rove(depth=16), "probability": 20}
    with Stress("traffic", a, b, seed, 17) as stress:
        stress.await_traffic()
        with injecting(**atomic_only) as faults:
            while (faults() < amount(5, 500)
                   or sum(host.counter("tx_local_drops") for host in hosts) == drops):
                stress.await_traffic()
        assert stress.stop()["failed"] == 0
