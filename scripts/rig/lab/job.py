# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The host's side of a lab: tells ./init what to do, passes its output on and keeps the time."""
import argparse
import contextlib
import math
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

from .. import guest

INIT = Path(__file__).with_name("init")
BOOT_SECONDS = 900  # 64 hosts, emulated, on a busy machine
LAST_WORDS_SECONDS = 60  # for a guest that has been told that its time is up


def _netem(args: argparse.Namespace) -> str:
    return " ".join(form.format(value) for form, value in (
        ("loss {:f}%", args.loss), ("delay {:.0f}us", args.delay), ("rate {:.0f}bit", args.rate))
        if value)


def _environment(args: argparse.Namespace, staged: Path) -> dict[str, str]:
    provider = next(staged.glob("usr/**/librove-rdmav34.so")).relative_to(staged)
    ours = {
        "ROVE_ADDRESSES": " ".join(f"192.0.2.{host}" for host in range(1, args.hosts + 1)),
        "PATH": f"/run/lab/bin:{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin",
        # Another libibverbs, such as conda's, does not read /etc/libibverbs.d.
        "RDMAV_DRIVERS": ":".join(filter(None, [f"/{provider.parent}/librove",
                                                os.environ.get("RDMAV_DRIVERS")])),
        # All hosts share the CPUs, so a thread that polls in vain must let the others run.
        "ROVE_IDLE_POLL": "sleep" if args.virtual_time else "yield",
    }
    if not Path(os.environ.get("TMPDIR", "/")).resolve().is_relative_to("/tmp"):
        ours["TMPDIR"] = "/tmp"
    # Open MPI would refuse root, and would bind the first rank of every host to the same CPU.
    defaults = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
                "OMPI_MCA_hwloc_base_binding_policy": "none", "OMPI_MCA_mpi_yield_when_idle": "1"}
    return {**defaults, **os.environ, **ours}


def write(job: Path, args: argparse.Namespace, staged: Path, on_terminal: bool) -> None:
    size = os.get_terminal_size() if on_terminal else None
    settings = {
        "hosts": args.hosts, "mtu": args.mtu, "netem": _netem(args),
        "out": args.out.absolute() if args.out else "",
        "strict": f"strict=on strict_seed={args.seed}" if args.strict else "",
        "terminal": f"rows {size.lines} cols {size.columns}" if size else "",
        **{name: "yes" * getattr(args, name) for name in ("capture", "storage", "virtual_time")},
    }
    # env would take a command with "=" in its name for a variable.
    words = ["env", "-i", *map("=".join, _environment(args, staged).items()), "/bin/bash", "-c",
             'exec -- "$@"', "lab", *args.command]
    (job / "settings").write_text(
        "".join(f"{name}={shlex.quote(str(value))}\n" for name, value in settings.items()),
        errors="surrogateescape")
    (job / "lab-command").write_text(
        f"echo $$ >/run/lab/pid; cd {shlex.quote(os.getcwd())} && exec {shlex.join(words)}\n",
        errors="surrogateescape")
    if args.out:
        (job / "out").symlink_to(args.out.resolve())


def attend(job: Path, process: subprocess.Popen[bytes], timeout: float) -> bool:
    """Waits for the guest to end. Returns whether it had to be told that its time was up.

    The output comes through files, as a terminal would merge the two streams, and alter bytes.
    """
    with contextlib.ExitStack() as files:
        streams = [(files.enter_context((job / name).open("a+b")), stream.buffer)
                   for name, stream in (("stdout", sys.stdout), ("stderr", sys.stderr))]
        control = files.enter_context((job / "control.in").open("r+b", buffering=0))
        for file, _ in streams:
            file.seek(0)
        deadline, started, told, ended = time.monotonic() + BOOT_SECONDS, False, False, False
        while not ended:
            time.sleep(0.01)
            ended = process.poll() is not None or guest.has_ended(job)
            for file, stream in streams:
                if data := file.read():
                    stream.write(data)
                    stream.flush()
            if not started and (job / "started").exists():
                deadline, started = time.monotonic() + (timeout or math.inf), True
            if not ended and time.monotonic() > deadline:
                if told or not started:
                    break
                control.write(b"\n")
                deadline, told = time.monotonic() + LAST_WORDS_SECONDS, True
    return told and ((job / "timed-out").exists() or not guest.has_ended(job))
