# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs each GoogleTest case of tests/verbs/, which does what pyverbs cannot."""
import re
from pathlib import Path

import pytest
from network import BUILD, sh

pytestmark = [pytest.mark.every_kernel, pytest.mark.usefixtures("steady_window")]

SOURCES = sorted((Path(__file__).resolve().parents[1] / "verbs").glob("*.cpp"))
NEW = pytest.mark.since_release
MARKS = {"Huge": [pytest.mark.huge], "Kinds": [NEW], "DmaBuf": [NEW]}
CASES = [pytest.param(f"{suite}.{name}", marks=MARKS.get("Huge" if "Huge" in suite else suite, []))
         for source in SOURCES
         for suite, name in re.findall(r"^TEST_F\((\w+), (\w+)\)", source.read_text(), re.M)
         if not suite.startswith("DISABLED_")]


@pytest.mark.parametrize("case", CASES)
def test_case(hosts, case):
    a, b = hosts
    if case.startswith("DmaBuf") and not all(Path("/dev", name).exists()
                                             for name in ("udmabuf", "dma_heap/system")):
        pytest.skip("this kernel lacks udmabuf or the DMA heaps")
    output = sh(f"DEVICE_A={a.spec()} DEVICE_B={b.spec()} "
                f"{BUILD}/verbs-tests --gtest_filter={case}", timeout=900)
    assert "[  PASSED  ] 1 test." in output
