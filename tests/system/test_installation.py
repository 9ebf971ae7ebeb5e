# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""In a guest that has never seen rove: install it, use it and remove it.

/run/job/staged has the packages, the kernel's headers, a clone that has been built with them, and
the module that DKMS has compiled from the package. Its folder "previous" has the packages and the
module of the release before.
"""
import contextlib
import os
import re
from pathlib import Path

import pytest
from boot import systemd
from manual import commands, follow
from network import sh, wait_for
from programs import run_between, running, wait_for_listener
from tool import adopt, ask, bare_hosts, own_conf, run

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
    sh(f"dpkg -i {STAGED}/debs/dkms/*.deb", HOURS)
    with modules_built_outside():
        sh(f"dpkg -i {STAGED}/debs/*.deb", HOURS)
    assert sh("dkms status rove").endswith(f"{os.uname().release}, x86_64: installed\n")
    assert "/updates/dkms/" in sh("modinfo -n rove")
    assert Path("/etc/systemd/system/multi-user.target.wants/rove.service").exists()
    up_is_all_that_rping_needs()
    sh(f"dpkg --purge {PACKAGES}", HOURS)


def units_apply_the_configuration():
    with own_conf() as conf:
        conf.write_text("[early]\nname = at_boot\n[late-comer]\nname = by_udev\nlossless = on\n")
        sh("ip link add early type dummy")
        try:
            with systemd():
                wait_for(Path("/sys/class/infiniband/at_boot").exists, "rove.service", 600)
                sh("ip link add late-comer type dummy")
                setting = Path("/sys/class/infiniband/by_udev/traffic_class")
                wait_for(lambda: setting.exists() and setting.read_text() == "106\n", "udev", 600)
        finally:
            sh("ip link delete early; ip link delete late-comer || true; modprobe -r rove")


@contextlib.contextmanager
def modules_built_outside():
    """DKMS installs each release's module, but copies it in place of compiling it again."""
    override = Path("/etc/dkms/rove.conf")
    override.write_text(f"""built={(STAGED / "rove.ko").resolve()}
        [ "$PACKAGE_VERSION" != 0.2.0 ] || built={(STAGED / "previous/rove.ko").resolve()}
        MAKE[0]="cp $built rove.ko"
        CLEAN=true\n""")
    try:
        yield
    finally:
        override.unlink()


def test_the_upgrade_with_a_device_in_use(tmp_path):
    def packets_flow():
        before = b.counter("rx_packets")
        wait_for(lambda: b.counter("rx_packets") > before + 10, "packets", 120)

    def finds_a_device():
        return "rove0" in sh("ibv_devinfo 2>&1 | grep hca_id || true")

    install, persist, qps, reload = commands("operating.md", "Upgrading")
    (tmp_path / "build").mkdir()
    (tmp_path / "build/deb").symlink_to(STAGED / "debs")
    sh(f"dpkg -i {STAGED}/debs/dkms/*.deb", HOURS)
    with modules_built_outside(), bare_hosts() as (a, b):
        sh(f"dpkg -i {STAGED}/previous/*.deb", HOURS)
        a.sh("ip link set a0 down; ip link set a0 name eth0 up")
        run(a, "up", "eth0")
        run(b, "up", "b0")
        a, b = adopt(a, "rove0"), adopt(b, "rove1")
        assert Path("/sys/module/rove/version").read_text() == "0.2.0\n"

        # Between two rounds it waits for an event, and so leaves the CPU to dpkg.
        with running(b, ["nice", "rping", "-s"]) as server:
            wait_for_listener(b, server, 7174, cm=True)
            with running(a, ["nice", "rping", "-c", "-V", "-a", b.address[4]]) as client:
                packets_flow()
                assert finds_a_device()
                follow(a, install, cwd=tmp_path, timeout=HOURS)
                follow(a, persist)
                assert "rping" in follow(a, qps)
                packets_flow()
                assert client.poll() is None and not finds_a_device()
                assert f"fix: {reload.replace('sudo ', '')}" in run(a, "doctor", status=1)
                follow(a, reload)
                # One thread of rping gets the event, but another's verb may fail before that.
                assert re.search("device.removal|(post send|post recv|poll) error|failed to",
                                 client.stdout.readline(), re.IGNORECASE)

        assert Path("/sys/module/rove/version").read_text() == sh("rovectl -V").split()[1] + "\n"
        assert finds_a_device()
        run(b, "up", "b0")
        assert ask(a, "doctor", b.address[4])["healthy"]
        a, b = adopt(a, "rove0"), adopt(b, "rove1")
        a.netdev = "eth0"
        run_between("rping", True, a, b)
        sh(f"dpkg --purge {PACKAGES}", HOURS)
