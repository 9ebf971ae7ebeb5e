# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""In a guest that has never seen rove: install it, use it and remove it.

/run/job/staged has the packages, the kernel's headers, and a clone that has been built with them.
"""
import os
from pathlib import Path

import pytest
from network import sh, wait_for
from programs import run_between
from tool import adopt, ask, bare_hosts, run

STAGED = Path("/run/job/staged")
PACKAGES = "rove-dkms rove-provider rovectl"
HOURS = 4 * 3600
PLACES = ("/etc /run/rove /lib/modules /usr/src /usr/bin /usr/lib/systemd /usr/lib/udev"
          " /usr/lib/*/libibverbs /usr/share/bash-completion /usr/share/doc/rove*"
          " /usr/share/man/man[58] /var/lib/dkms /var/lib/dpkg/info /var/lib/systemd")


def traces():
    return sh(f"find {PLACES} -name 'rove*' -o -name '*[-.]rove*' -o -name 'librove*'"
              " 2>/dev/null || true; grep -l rove /lib/modules/*/modules.dep || true").split()


@pytest.fixture(autouse=True)
def leaves_nothing():
    sh(f"""modprobe -r rdma_ucm; rm -f /var/lib/man-db/auto-update
           ln -sfn "$(realpath {STAGED}/headers)" /lib/modules/$(uname -r)/build""")
    assert traces() == []
    yield
    assert traces() == []


def up_is_all_that_rping_needs():
    with bare_hosts() as (a, b):
        for host in a, b:
            run(host, "up", host.netdev)
        run_between("rping", True, adopt(a, "rove0"), adopt(b, "rove1"))
        assert ask(a, "doctor", b.address[4])["healthy"]


def test_make_install():
    make = f"make -s -C {(STAGED / 'clone').resolve()}"
    sh(f"{make} install", HOURS)
    up_is_all_that_rping_needs()
    units_apply_the_configuration()
    sh(f"{make} uninstall", HOURS)


def test_the_packages():
    sh(f"dpkg -i {STAGED}/debs/dkms/*.deb; dpkg -i {STAGED}/debs/*.deb", HOURS)
    assert sh("dkms status rove").endswith(f"{os.uname().release}, x86_64: installed\n")
    assert "/updates/dkms/" in sh("modinfo -n rove")
    assert Path("/etc/systemd/system/multi-user.target.wants/rove.service").exists()
    up_is_all_that_rping_needs()
    sh(f"dpkg --purge {PACKAGES}", HOURS)


def units_apply_the_configuration():
    """systemd is process 1 of a PID namespace, and knows no units but rove's."""
    conf = Path("/etc/rove/rove.conf")
    shipped = conf.read_text()
    conf.write_text("[early]\nname = at_boot\n[late-comer]\nname = by_udev\nlossless = on\n")
    init = sh("""ip link add early type dummy
        mkdir /run/units; cp /usr/lib/systemd/system/rove* /run/units
        for target in sysinit basic; do
            printf '[Unit]\\nDefaultDependencies=no\\n' >/run/units/$target.target
        done
        printf '[Unit]\\nWants=rove.service\\n' >/run/units/default.target
        SYSTEMD_UNIT_PATH=/run/units SYSTEMD_GENERATOR_PATH=/run/none container=other \\
            unshare --pid --fork --kill-child --mount-proc sh -c '
                /usr/lib/systemd/systemd-udevd --daemon
                exec /usr/lib/systemd/systemd --system' </dev/null >/run/systemd.log 2>&1 &
        echo $!""").strip()
    try:
        wait_for(Path("/sys/class/infiniband/at_boot").exists, "rove.service", 600)
        sh("ip link add late-comer type dummy")
        setting = Path("/sys/class/infiniband/by_udev/traffic_class")
        wait_for(lambda: setting.exists() and setting.read_text() == "106\n", "the rule", 600)
    finally:
        sh(f"kill -9 {init}; ip link delete early; ip link delete late-comer || true")
        wait_for(lambda: "rovectl" not in sh("ps -e"), "systemd to end", 600)
        sh("rm -rf /run/udev /run/systemd; modprobe -r rove")
        conf.write_text(shipped)
