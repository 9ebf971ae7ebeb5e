# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs one command in a QEMU guest, and judges how the guest fared."""
import functools
import os
import platform
import re
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .image import TOP, Image, cached

BARE = ("-nodefaults", "-no-reboot", "-display", "none")
READ_ONLY = "readonly=on,multidevs=remap"
CLMUL_CPU = "Westmere"
PLAIN_CPU = "Nehalem"  # its predecessor, without carry-less multiply
ARM64_CPU = "cortex-a76"  # the oldest in QEMU that has 16 KiB pages
# A warning begins "WARNING: CPU: 0 PID: 1 at file:line", or in newer kernels "WARNING: file:line".
KERNEL_FAULT = re.compile(
    r"BUG:|WARNING:|Oops|Kernel panic|UBSAN:|Call Trace:|waiting for \S+ to become free")


@dataclass(frozen=True)
class Result:
    status: int
    fault: str | None  # of the guest, as opposed to the command


@functools.cache
def _kvm_works(vmlinuz: Path, cpu: str) -> bool:
    """Some virtual machines have a /dev/kvm that cannot run a guest, so boot a bare kernel."""
    if platform.machine() != "x86_64" or not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False
    try:
        boot = subprocess.run(
            ["qemu-system-x86_64", *BARE, "-accel", "kvm", "-cpu", f"{cpu},enforce", "-m", "1024",
             "-serial", "stdio", "-kernel", str(vmlinuz),
             "-append", "console=ttyS0 quiet panic=-1"],
            stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except subprocess.TimeoutExpired:
        return False
    return b"Unable to mount root" in boot.stdout


def _share(tag: str, path: Path, options: str) -> list[str]:
    # 9p and not virtiofs: it needs no daemon, and so no root.
    escaped = str(path).replace(",", ",,")
    return ["-virtfs", f"local,mount_tag={tag},path={escaped},security_model=none,{options}"]


def writable_share(tag: str, path: Path) -> list[str]:
    return _share(tag, path, "multidevs=remap")


@dataclass(frozen=True)
class Guest:
    image: Image
    cpu: str = CLMUL_CPU  # unless it is arm64
    clock: str = "wall"  # or "parallel", or "counted"
    applications: Path | None = None  # a further layer of its root
    memory_mib: int = 2048
    counted_cpus: int = 1  # which take turns, and share one clock
    qemu_options: tuple[str, ...] = ()

    def __str__(self) -> str:
        how = "KVM" if "kvm" in self._accelerator() else "emulated"
        cpu = ARM64_CPU if self.image.arm64_root else self.cpu
        return f"kernel {self.image.name} on {cpu} ({how})"

    def _accelerator(self) -> list[str]:
        if self.clock == "counted":
            return ["-accel", "tcg", "-icount", "shift=0,sleep=off", "-smp", str(self.counted_cpus)]
        if not self.image.arm64_root and _kvm_works(self.image.vmlinuz, self.cpu):
            return ["-accel", "kvm", "-smp", "2"]
        threads = "multi" if self.clock == "parallel" else "single"
        return ["-accel", f"tcg,thread={threads}", "-smp", "2"]

    def _timing(self) -> str:
        """For the tests, which need to know whether the CPUs run at once or take turns."""
        return "parallel" if "kvm" in self._accelerator() else self.clock

    def _board(self) -> tuple[list[str], str]:
        """QEMU and the kernel's settings. The first serial port is the log's."""
        if self.image.arm64_root:
            return (["qemu-system-aarch64", "-machine", "virt", "-cpu", ARM64_CPU,
                     "-device", "pci-serial,chardev=terminal",
                     *_share("usr", self.image.arm64_root / "usr", READ_ONLY)],
                    "console=ttyAMA0 ROVE_TERMINAL=ttyS0 ROVE_USR=1")
        options = ["-cpu", self.cpu, "-device", "isa-serial,index=1,chardev=terminal"]
        settings = "console=ttyS0 ROVE_TERMINAL=ttyS1 tsc=reliable"
        if self.clock == "parallel":
            usr = cached("qemu") / "usr"
            return [f"{usr}/bin/qemu-system-x86_64", "-L", f"{usr}/share/qemu",
                    "-L", f"{usr}/share/seabios", *options, "-machine", "q35"], settings
        # ACPI routes this board's interrupts very slowly. The price of doing without is that the
        # debug kernel finds only one CPU.
        return ["qemu-system-x86_64", *options], f"{settings} acpi=noirq"

    def _qemu(self, job: Path, command: Sequence[str], terminal: str) -> list[str]:
        (job / "command").write_text(
            f"cd {shlex.quote(str(TOP))}\n"
            f"export ROVE_MODULE_DIR={shlex.quote(str(self.image.module_dir))}\n"
            f"export ROVE_PROGRAMS={shlex.quote(str(self.image.programs))}\n"
            f"export ROVE_CAPTURES={shlex.quote(os.environ.get('ROVE_CAPTURES', ''))}\n"
            f"export ROVE_RDMA_CORE={shlex.quote(os.environ.get('ROVE_RDMA_CORE', ''))}\n"
            f"export ROVE_CLOCK={self._timing()}\n"
            f"exec {shlex.join(command)}\n")
        (job / "staged").symlink_to(self.image.staged)
        (job / "init").symlink_to(TOP / "scripts/rig/guest-init")
        qemu, settings = self._board()
        # Without norandmaps, the emulator translates every new process's code all over again.
        settings += (" loglevel=5 panic=-1 oops=panic mitigations=off cryptomgr.notests"
                     " kunit.enable=1 norandmaps")
        shares = [*_share("host", Path("/"), READ_ONLY), *writable_share("job", job)]
        if self.applications:
            settings += " ROVE_APPLICATIONS=1"
            shares += _share("applications", self.applications, READ_ONLY)
        return [
            *qemu, *BARE, *self._accelerator(), "-m", str(self.memory_mib),
            "-kernel", str(self.image.vmlinuz), "-initrd", str(self.image.initramfs),
            "-append", settings, *shares, *self.qemu_options,
            "-serial", f"file:{job}/kernel.log",
            "-chardev", f"stdio,id=terminal,{terminal}",
        ]

    def run(self, command: Sequence[str], timeout: float, emit: Callable[[str], None]) -> Result:
        """Gives each line that the command prints to emit()."""
        with tempfile.TemporaryDirectory(prefix="rove-guest-") as job:
            with subprocess.Popen(self._qemu(Path(job), command, "signal=on"),
                                  stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as qemu:
                watchdog = threading.Timer(timeout, qemu.kill)
                watchdog.start()
                try:
                    assert qemu.stdout
                    for line in qemu.stdout:
                        emit(line.decode(errors="replace").rstrip())
                finally:
                    watchdog.cancel()
                    qemu.kill()
            return _judge(Path(job))

    def run_interactive(self, command: Sequence[str]) -> Result:
        with tempfile.TemporaryDirectory(prefix="rove-guest-") as job:
            subprocess.run(self._qemu(Path(job), command, "signal=off"))
            return _judge(Path(job))


def _judge(job: Path) -> Result:
    """The guest writes its status last, so that a crash or a hang leaves none."""
    log_file, status_file = job / "kernel.log", job / "status"
    log = log_file.read_text(errors="replace") if log_file.exists() else ""
    if found := KERNEL_FAULT.search(log):
        start = log.rfind("\n", 0, found.start()) + 1
        return Result(1, f"the kernel reported a fault:\n{log[start:start + 12000]}")
    if not status_file.exists():
        return Result(1, f"it stopped, or timed out, before its command ended:\n{log[-4000:]}")
    return Result(int(status_file.read_text()), None)
