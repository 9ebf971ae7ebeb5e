# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs each GoogleTest case in this folder. They do what pyverbs cannot."""
import functools
import re
from pathlib import Path

import pytest
from network import BUILD, LINUX, sh

pytestmark = [pytest.mark.every_kernel, pytest.mark.parallel]

SOURCES = sorted(Path(__file__).parent.glob("*.cpp"))
MARKS = {"Huge": pytest.mark.slow, "Counted": pytest.mark.counted, "Costly": pytest.mark.costly}
CASES = [pytest.param(f"{suite}.{name}", marks=[MARKS[word] for word in MARKS if word in suite])
         for source in SOURCES
         for suite, name in re.findall(r"^TEST_F\((\w+), (\w+)\)", source.read_text(), re.M)
         if not suite.startswith("DISABLED_")]


@pytest.fixture(scope="module")
def output_of(hosts, request):
    """Runs the chosen cases of a suite together, since a process starts slowly under emulation."""
    a, b = hosts
    chosen = [item.callspec.params["case"] for item in request.session.items
              if item.module is request.module]

    @functools.cache
    def run(suite):
        cases = ":".join(case for case in chosen if case.startswith(f"{suite}."))
        return sh(f"DEVICE_A={a.spec()} DEVICE_B={b.spec()} "
                  f"{BUILD}/verbs-tests --gtest_filter={cases} || echo bad exit", timeout=1800)
    return run


@pytest.mark.parametrize("case", CASES)
def test_case(output_of, case):
    if case.startswith("DmaBuf") and not all(Path("/dev", name).exists()
                                             for name in ("udmabuf", "dma_heap/system")):
        pytest.skip("this kernel lacks udmabuf or the DMA heaps")
    if case.startswith("Display"):
        if "0x1234" not in sh("cat /sys/bus/pci/devices/*/vendor"):
            pytest.skip("this guest has no bochs-display")
        if LINUX < (6, 6):
            pytest.skip("this kernel's bochs driver exports no dma-buf")
        sh("modprobe bochs")
    output = output_of(case.split(".")[0])
    assert f"[       OK ] {case} " in output, output
    assert "bad exit" not in output or "[  FAILED  ]" in output, f"it has crashed:\n{output}"
