# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The ways to run tests. A job is one guest, or one program on this machine, and takes one CPU."""
import re
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import image, machine, packages, uml, usermode
from .guest import Guest, Result
from .image import NEWEST, OLDEST, USER_MODE

GUEST_TIMEOUT = 2 * 3600
FUZZER_RUNS = 20_000
NO_TEST_MATCHED = 5  # pytest's exit status
LEAKS = "tests/integration/robustness/test_leaks.py"  # it checks what the other files leave behind

Tally = Counter[str]
Emit = Callable[[str], None]


@dataclass(frozen=True)
class Job:
    run: Callable[[str | None, Emit], Tally]  # given the pattern of --only
    kernels: tuple[str, ...] = ()  # whose images it boots
    whole: bool = False  # it has no tests to choose among


def _run_here(command: Sequence[str | Path], emit: Emit, cwd: Path = image.TOP) -> int:
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True)
    for line in done.stdout.splitlines():
        emit(line)
    return done.returncode


def _verdict(failed: int) -> Tally:
    return Counter(["failed" if failed else "passed"])


def _prefixed(name: str, emit: Emit) -> Emit:
    return lambda line: emit(f"{name}: {line}")


def _pytest(guest: Guest | uml.Guest | None, tests: list[str], only: str | None,
            emit: Emit) -> Tally:
    tally: Tally = Counter()

    def count(line: str) -> None:
        emit(line)
        if re.fullmatch(r"=+ .* in [\d.]+s.* =+", line):
            for number, outcome in re.findall(r"(\d+) (passed|failed|skipped|error)", line):
                tally["failed" if outcome == "error" else outcome] += int(number)

    # With CI set, pytest does not cut a failure's reason out of its summary.
    command = ["env", "CI=1", "/usr/bin/python3", "-m", "pytest", *tests, "-k", only or ""]
    if guest:
        emit(f"booting {guest}")
        result = guest.run(command, GUEST_TIMEOUT, count)
    else:
        result = Result(_run_here(command, count), None)
    if result.fault:
        emit(f"GUEST FAILED: {result.fault}")
    if result.fault or (result.status and not (only and result.status == NO_TEST_MATCHED)):
        tally["failed"] = tally["failed"] or 1
    return tally


def _files_with(markers: str, only: str | None) -> list[str]:
    """The integration files that have such tests, as a guest takes long to import the others.

    This also makes their bytecode, which a guest cannot store.
    """
    done = subprocess.run(
        ["env", "PYTHONDONTWRITEBYTECODE=", "ROVE_PROGRAMS=", "/usr/bin/python3", "-m", "pytest",
         "tests/integration", "--collect-only", "-qqq", "-m", markers, "-k", only or ""],
        cwd=image.TOP, stdout=subprocess.PIPE, text=True)
    if done.returncode not in (0, NO_TEST_MATCHED):
        return ["tests/integration"]  # the guest then reports what is wrong
    return [f"tests/{file}" for file in re.findall(r"^(\S+\.py): \d+$", done.stdout, re.M)]


def _googletest(only: str | None, emit: Emit) -> Tally:
    tally: Tally = Counter()

    def count(line: str) -> None:
        if found := re.match(r"\[ +(OK|FAILED|SKIPPED) +\] .* \(\d+ ms\)", line):
            tally["passed" if found[1] == "OK" else found[1].lower()] += 1
        if not re.match(r"\[( RUN +|-+)\]|$", line):
            emit(line)

    if _run_here([image.BUILD / "unit-tests", f"--gtest_filter=*{only or ''}*"], count):
        tally["failed"] = tally["failed"] or 1
    return tally


def _fuzzers(only: str | None, emit: Emit) -> Tally:
    tally: Tally = Counter()
    for fuzzer in image.fuzzers():
        if (only or "") in f"fuzz/{fuzzer.name}":
            failed = _run_here([fuzzer, "-seed=1", f"-runs={FUZZER_RUNS}", "-verbosity=0",
                                "-max_len=256", "-len_control=0"], emit, cwd=fuzzer.parent)
            emit(f"{fuzzer.name} {'FAILED' if failed else 'PASSED'}")
            tally += _verdict(failed)
    return tally


def _demo(only: str | None, emit: Emit) -> Tally:
    with tempfile.TemporaryDirectory(prefix="rove-install-") as folder:
        copy = Path(folder) / "rove"
        shutil.copytree(image.TOP, copy, ignore=shutil.ignore_patterns("build", ".*"))
        demo = ["scripts/guest", "--timeout", "600", "scripts/rig/demo"]
        return _verdict(_run_here(demo, emit, copy))


def _pair(only: str | None, emit: Emit) -> Tally:
    with tempfile.TemporaryDirectory(prefix="rove-pair-") as folder, ThreadPoolExecutor() as pool:
        cable = Path(folder) / "cable"

        def start(kernel: str, number: int, listens: str) -> Future[Tally]:
            options = ("-netdev", f"stream,id=n,server={listens},addr.type=unix,addr.path={cable}",
                       "-device", f"virtio-net-pci,netdev=n,romfile=,mac=02:00:00:00:00:0{number}")
            guest = machine.Guest(image.existing(kernel), machine.PLAIN_CPU,
                                  applications=image.applications(), qemu_options=options)
            return pool.submit(_pytest, guest, ["-x", "tests/system/test_two_guests.py"], None,
                               _prefixed(kernel, emit))

        server = start(OLDEST, 2, "on")
        while not cable.exists() and not server.done():
            time.sleep(0.1)
        return start(NEWEST, 1, "off").result() + server.result()


def _packages(only: str | None, emit: Emit) -> Tally:
    if _run_here(["make", "-s", "deb"], emit):
        return _verdict(True)
    with tempfile.TemporaryDirectory(prefix="rove-packages-") as folder:
        guest = machine.Guest(packages.clean_image(NEWEST, Path(folder)), machine.PLAIN_CPU)
        return _pytest(guest, ["tests/system/test_installation.py"], only, emit)


def _rack(only: str | None, emit: Emit) -> Tally:
    guest = uml.Guest(uml.build("rove-crowd"), uml.INFINITE_CPU)
    return _pytest(guest, ["tests/system/test_rack.py"], only, emit)


def _rpm(only: str | None, emit: Emit) -> Tally:
    return _verdict(_run_here(["make", "-s", "rpm"], emit))


GOOGLETEST = Job(_googletest)
FUZZERS = Job(_fuzzers)
PAIR = Job(_pair, (NEWEST, OLDEST), whole=True)
RACK = Job(_rack)
DEMO = Job(_demo, whole=True)
DEBS = Job(_packages, (NEWEST, USER_MODE))
RPMS = Job(_rpm, whole=True)


def on_host(*files: str, kernels: tuple[str, ...] = (NEWEST,)) -> Job:
    tests = [f"tests/system/{file}" for file in files]
    return Job(lambda only, emit: _pytest(None, tests, only, emit), kernels)


def in_guest(kernel: str, markers: str, *, sample: str = "", cpu: str = machine.PLAIN_CPU,
             clock: str = "wall", applications: bool = True, folders: tuple[str, ...] = (),
             qemu_options: tuple[str, ...] = (), part: slice = slice(None)) -> Job:
    """Runs the integration tests that `markers` allows. Unless --only names some, they must also
    match `sample`. `folders` are scripts of scripts/cache/ that the tests need. `part` chooses
    among the files, so that several guests can share them.
    """
    def run(only: str | None, emit: Emit) -> Tally:
        chosen = f"({markers}) and ({sample})" if sample and not only else markers
        every_file = _files_with(chosen, only)
        files = [file for file in every_file if file in every_file[part] or file == LEAKS]
        if not files:
            return Counter()
        for script in folders:
            image.link_cached(script)
        built, layer = image.existing(kernel), image.applications() if applications else None
        guest = (usermode.Guest(built, layer) if kernel == USER_MODE
                 else machine.Guest(built, cpu, clock, layer, qemu_options=qemu_options))
        return _pytest(guest, [*files, "-m", chosen, "--durations=10"], only, emit)

    return Job(run, (kernel,))
