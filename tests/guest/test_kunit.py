# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Loads the KUnit module, and reports each of its cases."""
import os
import re
from pathlib import Path

import pytest
from network import sh

SOURCES = sorted((Path(__file__).resolve().parents[1] / "kunit").glob("*.c"))
CASES = [name for source in SOURCES
         for name in re.findall(r"KUNIT_CASE\((\w+)\)", source.read_text())]


@pytest.fixture(scope="module")
def results():
    return sh(f"insmod {os.environ['ROVE_MODULE_DIR']}/rove_kunit.ko\n"
              "cat /sys/kernel/debug/kunit/rove*/results\n"
              "rmmod rove_kunit")


@pytest.mark.kunit
@pytest.mark.parametrize("case", CASES)
def test_case(results, kernel_log, case):
    kernel_log()  # KUnit reports there too
    assert re.search(rf"^ +ok \d+ {case}$", results, re.M), results
