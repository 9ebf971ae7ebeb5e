# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Loads the KUnit module, and reports each of its cases."""
import os
import re

import pytest
from network import TOP, sh

SOURCES = sorted(TOP.glob("tests/unit/kunit/*.c"))
CASES = [name for source in SOURCES
         for name in re.findall(r"KUNIT_CASE\((\w+)\)", source.read_text())]


@pytest.fixture(scope="module")
def results():
    return sh(f"insmod {os.environ['ROVE_MODULE_DIR']}/rove_kunit.ko\n"
              "cat /sys/kernel/debug/kunit/rove*/results\n"
              "rmmod rove_kunit")


@pytest.mark.debug_kernel
@pytest.mark.parametrize("case", CASES)
def test_case(results, kernel_log, case):
    kernel_log()  # KUnit reports there too
    assert re.search(rf"^ +ok \d+ {case}$", results, re.M), results
