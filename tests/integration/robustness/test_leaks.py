# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What the other tests have left behind. conftest.py runs this file last."""
import time
from pathlib import Path

import pytest
from network import sh
from stress import await_no_pinned_pages

pytestmark = [pytest.mark.debug_kernel, pytest.mark.soak]


def test_no_memory_has_leaked():
    kmemleak = Path("/sys/kernel/debug/kmemleak")
    # It reports only objects that are five seconds old and unchanged since the last scan.
    kmemleak.write_text("scan")
    time.sleep(5)
    kmemleak.write_text("scan")
    assert kmemleak.read_text() == ""


def test_no_page_is_still_pinned():
    await_no_pinned_pages()


def test_the_sanitizers_were_built_into_the_module():
    imports = sh('nm --undefined-only "$(modinfo -n rove)"').split()
    assert {"__asan_report_load8_noabort", "__ubsan_handle_out_of_bounds",
            "__ubsan_handle_shift_out_of_bounds", "__ubsan_handle_load_invalid_value"} <= {*imports}


def test_lockdep_was_watching_to_the_end():
    stats = Path("/proc/lockdep_stats").read_text().split()
    assert stats[stats.index("debug_locks:") + 1] == "1"
