# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Chooses the lab's guest. A checkout builds its image, and the package has two ready."""
import argparse
import platform
import shutil
from pathlib import Path

from .. import image, machine, usermode
from ..guest import Guest

READY = image.TOP / "guests"


class Unavailable(Exception):
    pass


def ready_image(folder: Path) -> image.Image:
    return image.Image(folder.name, folder / "vmlinuz", folder / "initramfs.cpio",
                       folder / "staged", module_dir=folder, programs=folder, arm64_root=None)


def _image(name: str) -> image.Image:
    if not READY.exists():
        return image.current(name)
    names = sorted(folder.name for folder in READY.iterdir())
    if name not in names:
        raise Unavailable(f"the package has the kernels {' and '.join(names)};"
                          f" for {name}, run scripts/lab from rove's source")
    return ready_image(READY / name)


def _has_kvm() -> bool:
    """Looks at the cheap signs first, so that a machine without KVM fetches no kernel for it."""
    return bool(machine.may_have_kvm() and shutil.which(machine.QEMU)
                and machine.kvm_works(
                    (_image if READY.exists() else image.existing)(image.NEWEST).vmlinuz,
                    machine.HOST_CPU))


def choose(args: argparse.Namespace) -> Guest:
    is_x86 = platform.machine() == "x86_64"
    name = args.kernel or (image.USER_MODE if args.virtual_time or (is_x86 and not _has_kvm())
                           else image.NEWEST)
    if name == image.USER_MODE:
        if not is_x86:
            raise Unavailable("User-Mode Linux runs only on x86-64")
        return usermode.Guest(_image(name), memory_mib=args.memory,
                              virtual_time=args.virtual_time, seed=args.seed)

    if not shutil.which(machine.QEMU):
        raise Unavailable(f"kernel {name} needs {machine.QEMU}, which is not installed")
    built = _image(name)
    on_kvm = not built.arm64_root and machine.kvm_works(built.vmlinuz, machine.HOST_CPU)
    return machine.Guest(built, machine.HOST_CPU if on_kvm else machine.FULLEST_CPU,
                         memory_mib=args.memory, cpus=args.cpus)
