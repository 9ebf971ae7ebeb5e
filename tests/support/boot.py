# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""As much of a boot as rove's units and udev rules take part in."""
import contextlib
from pathlib import Path

from network import sh, wait_for

PATIENCE = 600


@contextlib.contextmanager
def systemd():
    """It is process 1 of a PID namespace, and knows no units but rove's, none of them enabled.

    Gives the words that run a command beside it.
    """
    outer = sh("""mkdir -p /run/units/service.d; cp /usr/lib/systemd/system/rove* /run/units
        printf '[Service]\\nStandardOutput=append:/run/systemd.log\\n' >/run/units/service.d/a.conf
        for target in sysinit basic default; do
            printf '[Unit]\\nDefaultDependencies=no\\n' >/run/units/$target.target
        done
        SYSTEMD_UNIT_PATH=/run/units SYSTEMD_GENERATOR_PATH=/run/none container=other \\
            unshare --pid --fork --kill-child --mount-proc sh -c '
                /usr/lib/systemd/systemd-udevd --daemon
                exec /usr/lib/systemd/systemd --system' </dev/null >>/run/systemd.log 2>&1 &
        echo $!""").strip()
    try:
        wait_for(Path("/run/systemd/private").exists, "systemd", PATIENCE)
        init = sh(f"pgrep --parent {outer}").strip()
        beside = f"nsenter --target {init} --pid --mount"
        sh(f"{beside} systemctl is-system-running --wait || true")
        # At a real boot, systemd-udev-trigger.service does this.
        sh(f"{beside} udevadm trigger --action=add --subsystem-match=net")
        yield beside
    finally:
        print(Path("/run/systemd.log").read_text())  # which pytest shows if the test has failed
        sh(f"kill -9 {outer}")
        wait_for(lambda: not {"systemd", "systemd-udevd", "rovectl"} & set(
            sh("ps -e -o stat=,comm= | grep -v ^Z").split()), "systemd to end", PATIENCE)
        sh("rm -rf /run/udev /run/systemd /run/systemd.log /run/units")
