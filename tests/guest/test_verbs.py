# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs each GoogleTest case of tests/verbs/, which does what pyverbs cannot."""
import re
from pathlib import Path

import pytest
from network import BUILD, sh

pytestmark = pytest.mark.every_kernel

SOURCES = sorted((Path(__file__).resolve().parents[1] / "verbs").glob("*.cpp"))
CASES = [pytest.param(f"{suite}.{name}", marks=[pytest.mark.huge] if "Huge" in suite else [])
         for source in SOURCES
         for suite, name in re.findall(r"^TEST_F\((\w+), (\w+)\)", source.read_text(), re.M)
         if not suite.startswith("DISABLED_")]


@pytest.mark.parametrize("case", CASES)
def test_case(hosts, case):
    a, b = hosts
    output = sh(f"DEVICE_A={a.spec()} DEVICE_B={b.spec()} "
                f"{BUILD}/verbs-tests --gtest_filter={case}", timeout=900)
    assert "[  PASSED  ] 1 test." in output
