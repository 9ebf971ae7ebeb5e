# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs a command in User-Mode Linux, which has rove loaded and sees this machine's files.

The guest has no network to the outside, and can write no file of this machine's.
"""
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import image
from .guest import Result

STAGED = image.BUILD / "guest/uml"
# Time passes only while every program sleeps, so links can have any speed.
INFINITE_CPU = ("time-travel=inf-cpu", "mem=2G")


@dataclass(frozen=True)
class Guest:
    kernel: Path
    options: tuple[str, ...]  # for the kernel's command line
    wrapper: tuple[str, ...] = ()  # a command that starts the kernel
    applications: Path | None = None  # a further layer of its root

    def __str__(self) -> str:
        return "User-Mode Linux 6.12"

    def run(self, command: Sequence[str | Path], timeout: float,
            emit: Callable[[str], None]) -> Result:
        status = None
        with tempfile.TemporaryDirectory(prefix="rove-uml-") as folder:
            job, memory = Path(folder) / "command", Path(folder) / "memory"
            memory.mkdir()
            job.write_text(f"cd {shlex.quote(str(image.TOP))}\n{shlex.join(map(str, command))}\n")
            with subprocess.Popen(
                    ["timeout", str(timeout), *self.wrapper, self.kernel / "build/linux",
                     *self.options, f"uml_dir={folder}", "rootfstype=hostfs", "ro", "con=null",
                     "con0=null,fd:1", "quiet", f"init={image.TOP}/scripts/rig/uml-init",
                     f"ROVE_JOB={job}", f"ROVE_PROGRAMS={image.BUILD}",
                     f"ROVE_APPLICATIONS={self.applications or ''}", f"ROVE_KERNEL={self.kernel}",
                     f"RDMAV_DRIVERS={STAGED}/librove",
                     f"ROVE_KO={next(STAGED.glob('module/*/rove.ko'))}",
                     f"RXE_KO={self.kernel}/build/drivers/infiniband/sw/rxe/rdma_rxe.ko"],
                    env={**os.environ, "TMPDIR": str(memory)}, stdin=subprocess.DEVNULL, text=True,
                    stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
                assert process.stdout
                lines = (line.rstrip() for line in process.stdout)
                boot = list(iter(lambda: next(lines, "started"), "started"))
                for line in lines:
                    if line.startswith("ended with "):
                        status = int(line.split()[-1])
                    elif status is None:
                        emit(line)
        if status is None:
            return Result(1, "\n".join([*boot, "the command did not finish"]))
        return Result(status, None)


def build(*programs: str) -> Path:
    """Builds rove and these test programs. Gives the kernel's folder."""
    kernel = image.cached("kernel", "uml")
    image.say("building rove for User-Mode Linux")
    image.make("module", "ARCH=um", f"KDIR={kernel}/build", "BUILD=build/guest/uml")
    image.make("install-provider", *(f"build/{name}" for name in programs), f"DESTDIR={STAGED}",
               "PROVIDER_DIR=/")
    return kernel
