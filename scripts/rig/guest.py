# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What every kind of guest has in common: it runs one command, and is judged by how it fared.

The host and the guest share a job folder, which the guest has at /run/job. The host puts these in:

    init        process 1, which is rig/guest-init
    staged      a link to rove's files, which the guest copies over its root
    command     the shell script to run
    out         if it is there, a link to a folder that the guest can write, at /run/out
    control.in  a FIFO, whose lines come out of the guest's /dev/$ROVE_CONTROL

The guest adds kernel.log, and at the very end status. So a crash or a hang leaves no status.
"""
import abc
import contextlib
import os
import re
import shlex
import subprocess
import tempfile
import termios
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .image import TOP, Image

# A warning begins "WARNING: CPU: 0 PID: 1 at file:line", or in newer kernels "WARNING: file:line".
KERNEL_FAULT = re.compile(
    r"BUG:|WARNING:|Oops|Kernel panic|UBSAN:|Call Trace:|waiting for \S+ to become free")


@dataclass(frozen=True)
class Result:
    status: int
    fault: str | None  # of the guest, as opposed to the command


@contextlib.contextmanager
def _terminal_restored() -> Iterator[None]:
    """A guest that is killed leaves the terminal raw."""
    settings = termios.tcgetattr(0) if os.isatty(0) else None
    try:
        yield
    finally:
        os.set_blocking(0, True)
        os.set_blocking(1, True)
        if settings:
            termios.tcsetattr(0, termios.TCSADRAIN, settings)


class Guest(abc.ABC):
    image: Image

    @abc.abstractmethod
    @contextlib.contextmanager
    def _command_line(self, job: Path, interactive: bool) -> Iterator[list[str]]:
        """Boots the guest, with its terminal on standard input and output. Lasts as it does."""

    @abc.abstractmethod
    def _timing(self) -> str:
        """For the tests, which need to know whether the CPUs run at once or take turns."""

    @contextlib.contextmanager
    def job(self, command: Sequence[str]) -> Iterator[Path]:
        variables = {
            "ROVE_MODULE_DIR": self.image.module_dir, "ROVE_PROGRAMS": self.image.programs,
            "ROVE_CAPTURES": os.environ.get("ROVE_CAPTURES", ""),
            "ROVE_RDMA_CORE": os.environ.get("ROVE_RDMA_CORE", ""), "ROVE_CLOCK": self._timing()}
        with tempfile.TemporaryDirectory(prefix="rove-guest-") as folder:
            job = Path(folder).resolve()
            (job / "command").write_text("".join([
                f"cd {shlex.quote(str(TOP))}\n",
                *(f"export {name}={shlex.quote(str(each))}\n" for name, each in variables.items()),
                f"exec {shlex.join(command)}\n"]))
            (job / "staged").symlink_to(self.image.staged)
            (job / "init").symlink_to(TOP / "scripts/rig/guest-init")
            os.mkfifo(job / "control.in")
            os.mkfifo(job / "control.out")  # QEMU wants both
            yield job

    @contextlib.contextmanager
    def booted(self, job: Path,
               output: int | IO[bytes] | None) -> Iterator[subprocess.Popen[bytes]]:
        """Without `output`, the guest has this terminal. It never outlives its caller."""
        interactive = output is None
        with (self._command_line(job, interactive) as words,
              _terminal_restored() if interactive else contextlib.nullcontext(),
              subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *words], stdout=output,
                               stdin=None if interactive else subprocess.PIPE) as process):
            try:
                yield process
            finally:
                process.kill()

    def run(self, command: Sequence[str], timeout: float, emit: Callable[[str], None]) -> Result:
        """Gives each line that the command prints to emit()."""
        with self.job(command) as job:
            with self.booted(job, subprocess.PIPE) as process:
                watchdog = threading.Timer(timeout, process.kill)
                watchdog.start()
                try:
                    assert process.stdout
                    for line in process.stdout:
                        emit(line.decode(errors="replace").rstrip())
                finally:
                    watchdog.cancel()
            return judge(job)

    def run_interactive(self, command: Sequence[str]) -> Result:
        with self.job(command) as job:
            with self.booted(job, None) as process:
                process.wait()
            return judge(job)


def _text_of(file: Path) -> str:
    return file.read_text(errors="replace") if file.exists() else ""


def has_ended(job: Path) -> bool:
    return _text_of(job / "status").endswith("\n")


def kernel_fault(job: Path) -> str | None:
    log = _text_of(job / "kernel.log")
    found = KERNEL_FAULT.search(log)
    return log[log.rfind("\n", 0, found.start()) + 1:][:12000] if found else None


def judge(job: Path) -> Result:
    if fault := kernel_fault(job):
        return Result(1, f"the kernel reported a fault:\n{fault}")
    if not has_ended(job):
        log = _text_of(job / "kernel.log")[-4000:]
        return Result(1, f"it stopped, or timed out, before its command ended:\n{log}")
    return Result(int(_text_of(job / "status")), None)
