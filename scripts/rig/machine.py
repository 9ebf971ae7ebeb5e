# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs one command in a QEMU guest."""
import contextlib
import functools
import os
import platform
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .guest import Guest as AnyGuest
from .image import Image, cached

QEMU = "qemu-system-x86_64"
BARE = ("-nodefaults", "-no-reboot", "-display", "none")
READ_ONLY = "readonly=on,multidevs=remap"
WRITABLE = "multidevs=remap"
CLMUL_CPU = "Westmere"
PLAIN_CPU = "Nehalem"  # its predecessor, without carry-less multiply
ARM64_CPU = "cortex-a76"  # the oldest in QEMU that has 16 KiB pages
HOST_CPU = "host"  # needs KVM
FULLEST_CPU = "max,la57=off"  # all that can be emulated, but for five levels of page tables


def may_have_kvm() -> bool:
    """Without VT-x or AMD-V, a /dev/kvm is emulated, and slower than QEMU's own emulator."""
    return (platform.machine() == "x86_64" and os.access("/dev/kvm", os.R_OK | os.W_OK)
            and not {"vmx", "svm"}.isdisjoint(Path("/proc/cpuinfo").read_text().split()))


@functools.cache
def kvm_works(vmlinuz: Path, cpu: str) -> bool:
    """Some virtual machines have a /dev/kvm that cannot run a guest, so boot a bare kernel."""
    if not may_have_kvm():
        return False
    try:
        boot = subprocess.run(
            [QEMU, *BARE, "-accel", "kvm", "-cpu", f"{cpu},enforce", "-m", "1024",
             "-serial", "stdio", "-kernel", str(vmlinuz),
             "-append", "console=ttyS0 quiet panic=-1"],
            stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except subprocess.TimeoutExpired:
        return False
    return b"Unable to mount root" in boot.stdout


def _escaped(path: Path) -> str:
    return str(path).replace(",", ",,")


def _share(tag: str, path: Path, options: str) -> list[str]:
    # 9p and not virtiofs: it needs no daemon, and so no root.
    return ["-virtfs", f"local,mount_tag={tag},path={_escaped(path)},security_model=none,{options}"]


@dataclass(frozen=True)
class Guest(AnyGuest):
    image: Image
    cpu: str = CLMUL_CPU  # unless it is arm64
    clock: str = "wall"  # or "parallel", or "counted"
    applications: Path | None = None  # a further layer of its root
    memory_mib: int = 2048
    counted_cpus: int = 1  # which take turns, and share one clock
    qemu_options: tuple[str, ...] = ()
    cpus: int = 2  # unless its clock is counted

    def __str__(self) -> str:
        how = "KVM" if "kvm" in self._accelerator() else "emulated"
        cpu = ARM64_CPU if self.image.arm64_root else self.cpu
        return f"kernel {self.image.name} on QEMU's CPU {cpu.split(',')[0]} ({how})"

    def _accelerator(self) -> list[str]:
        if self.clock == "counted":
            return ["-accel", "tcg", "-icount", "shift=0,sleep=off", "-smp", str(self.counted_cpus)]
        if not self.image.arm64_root and kvm_works(self.image.vmlinuz, self.cpu):
            return ["-accel", "kvm", "-smp", str(self.cpus)]
        threads = "multi" if self.clock == "parallel" else "single"
        return ["-accel", f"tcg,thread={threads}", "-smp", str(self.cpus)]

    def _timing(self) -> str:
        return "parallel" if "kvm" in self._accelerator() else self.clock

    def _board(self) -> tuple[list[str], str]:
        """QEMU and the kernel's settings. The first serial port is the log's."""
        if self.image.arm64_root:
            return (["qemu-system-aarch64", "-machine", "virt", "-cpu", ARM64_CPU,
                     "-device", "pci-serial,chardev=terminal",
                     "-device", "pci-serial,chardev=control",
                     *_share("usr", self.image.arm64_root / "usr", READ_ONLY)],
                    "console=ttyAMA0 ROVE_TERMINAL=ttyS0 ROVE_CONTROL=ttyS1 ROVE_USR=1")
        options = ["-cpu", self.cpu, "-device", "isa-serial,index=1,chardev=terminal",
                   "-device", "isa-serial,index=2,chardev=control"]
        settings = "console=ttyS0 ROVE_TERMINAL=ttyS1 ROVE_CONTROL=ttyS2 tsc=reliable"
        if self.clock == "parallel":
            usr = cached("qemu") / "usr"
            return [f"{usr}/bin/qemu-system-x86_64", "-L", f"{usr}/share/qemu",
                    "-L", f"{usr}/share/seabios", *options, "-machine", "q35"], settings
        # ACPI routes this board's interrupts very slowly. The price of doing without is that the
        # debug kernel finds only one CPU.
        return [QEMU, *options], f"{settings} acpi=noirq"

    @contextlib.contextmanager
    def _command_line(self, job: Path, interactive: bool) -> Iterator[list[str]]:
        qemu, settings = self._board()
        # Without norandmaps, the emulator translates every new process's code all over again.
        settings += (" loglevel=5 panic=-1 oops=panic mitigations=off cryptomgr.notests"
                     " kunit.enable=1 norandmaps")
        shares = [*_share("host", Path("/"), READ_ONLY), *_share("job", job, WRITABLE)]
        if (job / "out").exists():
            settings += " ROVE_OUT=1"
            shares += _share("out", (job / "out").resolve(), WRITABLE)
        if self.applications:
            settings += " ROVE_APPLICATIONS=1"
            shares += _share("applications", self.applications, READ_ONLY)
        yield [
            *qemu, *BARE, *self._accelerator(), "-m", str(self.memory_mib),
            "-kernel", str(self.image.vmlinuz), "-initrd", str(self.image.initramfs),
            "-append", settings, *shares, *self.qemu_options,
            "-serial", f"file:{job}/kernel.log",
            "-chardev", f"pipe,id=control,path={_escaped(job)}/control",
            "-chardev", f"stdio,id=terminal,signal={'off' if interactive else 'on'}",
        ]
