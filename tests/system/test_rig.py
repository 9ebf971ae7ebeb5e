# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""No test could fail for a kernel's warning if the rig did not notice one."""
import re

from rig import image, machine


def test_a_warning_of_the_newest_kernel_fails_its_guest():
    guest = machine.Guest(image.existing(image.NEWEST))
    result = guest.run(["insmod", str(guest.image.module_dir / "rove_warn.ko")], 600, print)
    assert result.status
    assert re.match(r"the kernel reported a fault:\n.*WARNING: \S*warn\.c:\d+", result.fault)
