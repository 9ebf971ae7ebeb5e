# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The layers of tests: what each needs, and how it is run."""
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

from . import image, machine, packages, release
from .image import NEWEST, OLDEST

# Without KVM, DKMS needs most of an hour on a slow CPU.
GUEST_TIMEOUT = 2 * 3600
FUZZER_RUNS = 20_000
NO_TEST_MATCHED = 5  # pytest's exit status

Tally = Counter[str]
Emit = Callable[[str], None]


@dataclass(frozen=True)
class Layer:
    about: str
    run: Callable[[str | None, Emit], Tally]  # given the pattern of --only
    kernels: tuple[str, ...] = ()  # whose images it boots
    applications: bool = False
    usual: bool = True  # "make test" runs it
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


def _pytest(guest: machine.Guest | None, tests: list[str], only: str | None, emit: Emit) -> Tally:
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
        result = machine.Result(_run_here(command, count), None)
    if result.fault:
        emit(f"GUEST FAILED: {result.fault}")
    if result.fault or (result.status and not (only and result.status == NO_TEST_MATCHED)):
        tally["failed"] = tally["failed"] or 1
    return tally


def compile_guest_tests() -> None:
    """A guest cannot store pytest's bytecode, and would take ten seconds or more to make it."""
    subprocess.run(["env", "PYTHONDONTWRITEBYTECODE=", "ROVE_PROGRAMS=", "/usr/bin/python3", "-m",
                    "pytest", "tests/guest", "--collect-only"],
                   cwd=image.TOP, stdout=subprocess.DEVNULL)


def _provider(only: str | None, emit: Emit) -> Tally:
    tally: Tally = Counter()

    def count(line: str) -> None:
        if found := re.match(r"\[ +(OK|FAILED|SKIPPED) +\] .* \(\d+ ms\)", line):
            tally["passed" if found[1] == "OK" else found[1].lower()] += 1
        if not re.match(r"\[( RUN +|-+)\]|$", line):
            emit(line)

    if _run_here([image.BUILD / "provider-tests", f"--gtest_filter=*{only or ''}*"], count):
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


def _install(only: str | None, emit: Emit) -> Tally:
    with tempfile.TemporaryDirectory(prefix="rove-install-") as folder:
        copy = Path(folder) / "rove"
        shutil.copytree(image.TOP, copy, ignore=shutil.ignore_patterns("build", ".*"))
        demo = ["scripts/guest", "--timeout", "600", "scripts/demo"]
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


def _on_host(about: str, *files: str, usual: bool = True) -> Layer:
    tests = [f"tests/host/{file}" for file in files]
    return Layer(about, lambda only, emit: _pytest(None, tests, only, emit), (NEWEST,), usual=usual)


def _in_guest(about: str, kernel: str, markers: str, *, sample: str = "", usual: bool = True,
              cpu: str = machine.CLMUL_CPU, applications: bool = False,
              prepare: Callable[[str], image.Image] = image.existing, clock: str = "wall",
              files: tuple[str, ...] = (), qemu_options: tuple[str, ...] = ()) -> Layer:
    """Runs the tests of `sample` and `files` or, with --only, any that `markers` allows."""
    def run(only: str | None, emit: Emit) -> Tally:
        guest = machine.Guest(prepare(kernel), cpu, clock=clock,
                              applications=image.applications() if applications else None,
                              qemu_options=qemu_options)
        chosen = f"{markers} and {'counted' if clock == 'counted' else 'not counted'}"
        chosen += "" if clock == "parallel" else " and not parallel"
        chosen += "" if qemu_options == NICS else " and not nics"
        chosen += f" and {sample}" if sample and not only else ""
        paths = [f"tests/guest/{file}" for file in (files if files and not only else [""])]
        return _pytest(guest, [*paths, "-m", chosen, "--durations=10"], only, emit)

    return Layer(about, run, (kernel,), applications, usual)


def _with_folder(script: str) -> Callable[[str], image.Image]:
    """The guest finds what the script has cached under its name, in the build folder."""
    def prepare(kernel: str) -> image.Image:
        (image.BUILD / script).unlink(missing_ok=True)
        (image.BUILD / script).symlink_to(image.cached(script))
        return image.existing(kernel)
    return prepare


STOCK = "not (kunit or debug_kernel or huge or tool or applications)"
SANITIZED = "not (huge or stock_kernel or tool) and (nvme or not applications)"
OTHER_KERNEL = ("not (kunit or debug_kernel or huge) and (every_kernel or not tool)"
                " and (nvme or not applications)")


NICS = tuple(word for number, model in enumerate(2 * ["e1000e", "vmxnet3"]) for word in (
    "-netdev", f"hubport,id=n{number},hubid={number % 2}",
    "-device", f"{model},netdev=n{number},romfile=,mac=02:00:00:00:00:0{number // 2 + 1}"))


def _other_kernel(kernel: str, usual: bool) -> Layer:
    return _in_guest("the guest tests of what differs between kernels", kernel, OTHER_KERNEL,
                     sample="every_kernel", usual=usual, cpu=machine.PLAIN_CPU, applications=True,
                     qemu_options=("-device", "bochs-display,romfile="))


def _arm64(kernel: str, about: str) -> Layer:
    return _in_guest(about, kernel, STOCK, sample="every_kernel", usual=False)


def _with_release(about: str, markers: str, *targets: str) -> Layer:
    """On 6.12, the newest kernel that the release knows."""
    return _in_guest(about, "6.12", f"{markers} and not since_release", usual=False,
                     applications=True,
                     prepare=lambda kernel: release.laid_over(image.existing(kernel), *targets))


# The longest first, so that the CPUs end together.
LAYERS = {
    "packages": Layer("the Debian packages and \"make install\", in a clean guest", _packages,
                      (NEWEST,), usual=False),
    "debug-costly": _in_guest("the tests that the next layer leaves out", "debug", SANITIZED,
                              sample="(costly or debug_kernel)", usual=False),
    "debug": _in_guest("KUnit and the guest tests, under KASAN, UBSAN, lockdep and kmemleak",
                       "debug", SANITIZED, sample="not costly", applications=True),
    NEWEST: _in_guest("the guest tests", NEWEST, STOCK),
    "parallel": _in_guest("races, verbs and stock programs, on two CPUs that run at once", NEWEST,
                          STOCK, clock="parallel", cpu=machine.PLAIN_CPU,
                          files=("test_races.py", "test_cpus.py", "test_programs.py",
                                 "test_verbs.py")),
    "applications": _in_guest("storage, MPI, rovectl, rdma-core's own tests and more", NEWEST,
                              "(applications or tool) and not (recipes or newest_suite or huge)",
                              cpu=machine.PLAIN_CPU, applications=True),
    "recipes": _in_guest("SRP, SMB Direct, 9p, RDS, SMC-R and one-sided MPI", "6.12", "recipes",
                         usual=False, cpu=machine.PLAIN_CPU, applications=True,
                         prepare=_with_folder("smb-direct")),
    "newest-suite": _in_guest("the tests of the newest rdma-core that Debian has", NEWEST,
                              "newest_suite", usual=False, cpu=machine.PLAIN_CPU,
                              files=("test_rdma_core_suite.py",),
                              prepare=_with_folder("newest-pyverbs")),
    "huge": _in_guest("messages of 2 GiB, and more than 65,536 QPs", NEWEST, "huge", usual=False,
                      cpu=machine.PLAIN_CPU, applications=True),
    "arm64": _arm64(f"{NEWEST}-arm64", "the guest tests of what differs, with 4 KiB pages"),
    "arm64-16k": _arm64(f"{NEWEST}-arm64-16k", "the same with 16 KiB pages"),
    "install": Layer("the demo, from a fresh copy of the tree", _install, usual=False, whole=True),
    "rpm": Layer("\"make rpm\", with rpmlint",
                 lambda only, emit: _verdict(_run_here(["make", "-s", "rpm"], emit)),
                 usual=False, whole=True),
    "options": _on_host("builds for OFED, and without the exporter", "test_options.py",
                        usual=False),
    OLDEST: _other_kernel(OLDEST, usual=True),
    "6.12": _other_kernel("6.12", usual=False),
    "7.2": _other_kernel("7.2", usual=False),
    "rt-all": _other_kernel(f"{NEWEST}-rt", usual=False),
    "rt": _in_guest("traffic and verbs, with PREEMPT_RT", f"{NEWEST}-rt", STOCK,
                    files=("test_cpus.py", "test_rc.py", "test_verbs.py")),
    "old-programs": _with_release(
        "the provider and rovectl of the last release, with this module",
        f"({STOCK} and every_kernel or tool)", "install-provider", "install-tool"),
    "old-module": _with_release("the module of the last release, with this provider",
                                f"{STOCK} and every_kernel", "install-module"),
    "counted": _in_guest("the guest tests that measure time, in counted time", NEWEST, STOCK,
                         clock="counted"),
    "nics": _in_guest("basic traffic over e1000e and vmxnet3", NEWEST, "nics",
                      files=("test_emulated_nics.py",), qemu_options=NICS, usual=False),
    "pair": Layer("rping and NVMe-oF between two guests, over virtio-net", _pair, (NEWEST, OLDEST),
                  applications=True, whole=True),
    "kunit": _in_guest("just KUnit", "debug", "kunit", files=("test_kunit.py",), usual=False),
    "lab": _on_host("scripts/lab, and the example's bugs", "test_lab.py"),
    "host": _on_host("the build's probes, and the rig itself", "test_probes.py", "test_rig.py"),
    "fuzz": Layer("libFuzzer, on this machine", _fuzzers),
    "provider": Layer("GoogleTest, on this machine", _provider),
}
