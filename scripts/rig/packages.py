# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Makes the image of a guest that has not got rove, but has all that installing it takes."""
import dataclasses
import getpass
import shutil
import sys
from pathlib import Path

from . import guest, image, usermode

# The guest runs depmod, which under emulation would need minutes for all of Debian's modules.
MODULES = ("rdma_ucm", "ib_uverbs", "veth", "dummy", "udp_tunnel", "ip6_udp_tunnel")
# Given the staged folder and a kernel's release. The lab's own kernel has no headers to build for.
DKMS_BUILD = """
    dpkg -i "$0"/debs/dkms/*.deb
    dpkg -i "$0"/debs/rove-dkms_*.deb
    mkdir "/lib/modules/$1"
    ln -s "$(realpath "$0/headers")" "/lib/modules/$1/build"
    version=$(dpkg-query -Wf '${source:Upstream-Version}' rove-dkms)
    cd "/var/lib/dkms/rove/$version"
    dkms build "rove/$version" -k "$1" || { cat build/make.log; false; }
    cp "$1/x86_64/module/rove.ko" /run/job"""
DKMS_TIMEOUT = 3600


def _link_modules(kernel: Path, release: str, staged: Path) -> None:
    stock, modules = kernel / "lib/modules" / release, staged / "lib/modules" / release
    for path in image.module_files(kernel, release, MODULES):
        link = modules / path.relative_to(stock)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
    for path in [stock / "modules.order", *stock.glob("modules.builtin"),
                 *stock.glob("modules.builtin.modinfo")]:
        shutil.copy(path, modules)
    image.run("depmod", "-b", staged, release)


def _fetch_dkms(folder: Path) -> None:
    """Installing it here would hook it into this machine's kernels."""
    plan = image.run("apt-get", "install", "--simulate", "--no-install-recommends", "dkms").decode()
    names = {"dkms", *(line.split()[1] for line in plan.splitlines() if line.startswith("Inst "))}
    folder.mkdir(parents=True)
    image.run("apt-get", "-o", f"APT::Sandbox::User={getpass.getuser()}", "download", *names,
              cwd=folder)


def _build_with_dkms(staged: Path, release: str) -> None:
    """Has DKMS compile the package in the lab: minutes, where an emulated guest needs hours."""
    image.say(f"building rove-dkms for {release}")
    lab = usermode.Guest(image.existing(image.USER_MODE))
    with lab.job(["sh", "-ec", DKMS_BUILD, str(staged), release]) as job:
        with lab.booted(job, sys.stderr.buffer) as process:
            process.wait(DKMS_TIMEOUT)
        if (result := guest.judge(job)).status:
            sys.exit(result.fault or "DKMS could not build the package")
        shutil.copy(job / "rove.ko", staged)


def clean_image(name: str, folder: Path) -> image.Image:
    """Needs what "make deb" builds, and the images of this kernel and of the lab's."""
    usual = image.existing(name)
    kernel, release = usual.vmlinuz.parent, usual.module_dir.name
    staged, clone = folder / name, folder / "clone"

    _link_modules(kernel, release, staged)
    for empty in "usr", "etc":
        (staged / empty).mkdir()
    (staged / "headers").symlink_to((kernel / "build").resolve())
    _fetch_dkms(staged / "debs/dkms")
    for package in (image.BUILD / "deb").glob("*.deb"):
        if "-dbgsym_" not in package.name:
            shutil.copy(package, staged / "debs")
    _build_with_dkms(staged, release)

    image.say(f"building a clone for {release}")
    image.run("git", "clone", "--quiet", image.TOP, clone)
    image.make("-C", str(clone), f"KDIR={(kernel / 'build').resolve()}")
    (staged / "clone").symlink_to(clone)
    (staged / "previous").symlink_to(image.cached("previous-release", name))
    return dataclasses.replace(usual, staged=staged)
