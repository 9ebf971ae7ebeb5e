# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Fills a folder with what the package rove-lab has in /usr/lib/rove-lab.

It is laid out as a checkout is, but has guests/ in place of the sources.

usage: python3 -m rig.lab.stage FOLDER
"""
import shutil
import sys
from pathlib import Path

from .. import image
from .guests import ready_image

SCRIPTS = ("lab", "rig/__init__.py", "rig/guest-init", "rig/guest.py", "rig/image.py",
           "rig/machine.py", "rig/usermode-init", "rig/usermode.py", "rig/lab/__init__.py",
           "rig/lab/cluster.sh", "rig/lab/guests.py", "rig/lab/init", "rig/lab/ip",
           "rig/lab/job.py", "rig/lab/options.py", "rig/lab/ssh")
# Of Debian's thousands of modules, these do what the lab's own kernel can.
STOCK_MODULES = """8021q 9p 9pnet_rdma bridge configfs dummy ib_srp ib_srpt ib_umad ib_uverbs
    inet_diag ip6_udp_tunnel loop nfsd nfsv4 nvme-rdma nvmet-rdma rdma_ucm rpcrdma sch_netem sch_red
    sch_tbf sd_mod target_core_file target_core_iblock tcp_diag udp_tunnel veth""".split()


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def _stage_guest(name: str, folder: Path) -> None:
    built, ready = image.current(name), ready_image(folder)
    kernel, release = built.vmlinuz.parent, built.module_dir.name
    stock, modules = kernel / "lib/modules" / release, ready.staged / "lib/modules" / release

    _copy(built.vmlinuz, ready.vmlinuz)
    if name == image.USER_MODE:
        chosen = list(stock.rglob("*.ko"))
    else:
        chosen = image.module_files(kernel, release, tuple(STOCK_MODULES))
        _copy(built.initramfs, ready.initramfs)
    for path in [*chosen, stock / "modules.order", *stock.glob("modules.builtin"),
                 *stock.glob("modules.builtin.modinfo")]:
        _copy(path, modules / path.relative_to(stock))
    _copy(built.module_dir / "rove.ko", modules / "updates/rove.ko")
    image.run("strip", "--strip-debug", modules / "updates/rove.ko")
    image.run("depmod", "-b", ready.staged, release)

    image.make("install-provider", "install-tool", "BUILD=build/lab-programs", "EXPORTER=no",
               f"DESTDIR={ready.staged}")


def main(top: Path) -> None:
    for name in SCRIPTS:
        _copy(image.TOP / "scripts" / name, top / "scripts" / name)
    for name in image.USER_MODE, image.NEWEST:
        _stage_guest(name, top / "guests" / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
