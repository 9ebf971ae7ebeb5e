# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs one command in the lab's User-Mode Linux, whose programs run on this machine's own CPU.

uml.py has the benchmarks' kernel, which is another: its clock leaves programs out.
"""
import contextlib
import math
import os
import re
import resource
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .guest import Guest as AnyGuest
from .image import TOP, Image

# Opens what the kernel's consoles use, and keeps its own messages off the terminal.
WITH_CONSOLES = 'cd "$0" && exec "$@" 3<&0 4>&1 5<>control.in </dev/null >>kernel.log 2>&1'
CONSOLES = ("con=null", "con0=null,fd:1", "con1=fd:3,fd:4", "con2=fd:5,null", "console=tty0",
            "ROVE_TERMINAL=tty1", "ROVE_CONTROL=tty2")


def _host_cpu_khz() -> int:
    """perftest wants it in /proc/cpuinfo."""
    found = re.search(r"^cpu MHz\s*: ([\d.]+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return round(float(found[1]) * 1000) if found else 0


@contextlib.contextmanager
def _claim_a_cpu() -> Iterator[int]:
    """One that no other guest has, if there is any. A socket's name stands for the claim."""
    present = int(Path("/proc/thread-self/stat").read_text().rsplit(")", 1)[1].split()[36])
    with socket.socket(socket.AF_UNIX) as claim:
        for cpu in present, *os.sched_getaffinity(0):
            with contextlib.suppress(OSError):
                claim.bind(f"\0rove-lab-cpu-{cpu}")
                present = cpu
                break
        yield present


@dataclass(frozen=True)
class Guest(AnyGuest):
    image: Image
    applications: Path | None = None  # a further layer of its root
    memory_mib: int = 2048
    virtual_time: bool = False
    seed: int = 0  # of all its random numbers, under virtual time

    def __str__(self) -> str:
        return f"User-Mode Linux on one real CPU{', in virtual time' * self.virtual_time}"

    def _timing(self) -> str:
        return "counted" if self.virtual_time else "wall"

    def _clock(self) -> list[str]:
        if not self.virtual_time:
            return [f"tsc_khz={_host_cpu_khz()}"]
        # Each run starts on a whole second, so that timers on the time of day expire alike.
        return ["time-travel=inf-cpu", f"time-travel-start={math.ceil(time.time()) * 10 ** 9}",
                "tsc_khz=1000000", f"random.fixed_seed={self.seed}"]

    @contextlib.contextmanager
    def _command_line(self, job: Path, interactive: bool) -> Iterator[list[str]]:
        (job / "boot").symlink_to(TOP / "scripts/rig/usermode-init")
        if self.applications:
            (job / "applications").symlink_to(self.applications)
        # Each file in the guest's caches is open here. A panic must not dump all its memory.
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        # Its kernel and its programs take turns, which is several times faster on one CPU.
        with _claim_a_cpu() as cpu:
            yield ["taskset", "--cpu-list", str(cpu), "prlimit", f"--nofile={most_files}",
                   "--core=0", "sh", "-c", WITH_CONSOLES, str(job), str(self.image.vmlinuz),
                   f"mem={self.memory_mib}M", "seccomp=on", "uml_dir=.", *CONSOLES, *self._clock(),
                   "rootfstype=hostfs", "ro", "loglevel=5", "oops=panic", "init=/bin/sh", "--",
                   f'"{job}/boot"']
