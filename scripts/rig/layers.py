# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The layers of tests, and the markers by which an integration test chooses among them."""
from dataclasses import dataclass

from . import jobs
from .image import NEWEST, OLDEST, USER_MODE
from .jobs import Job, in_guest, on_host
from .machine import CLMUL_CPU


@dataclass(frozen=True)
class Layer:
    about: str
    jobs: dict[str, Job]
    usual: bool = True  # "make test" runs it


# A test has one home, which these markers choose. It may also visit the kernels below.
IN_LAB = "(user_mode and not qemu)"
HOMES = ("slow", "recipes", "counted", "debug_kernel", IN_LAB, "applications", "parallel")


def home(marker: str = "") -> str:
    """The tests whose first marker among HOMES is this one, or that have none of them."""
    before = HOMES[:HOMES.index(marker)] if marker else HOMES
    return " and ".join([*([marker] if marker else []), *(f"not {each}" for each in before)])


VISITORS = "not (slow or recipes or counted) and (every_kernel or not applications)"
ON_DEBUG_KERNEL = f"{VISITORS} and not stock_kernel"
ON_OTHER_KERNEL = f"{VISITORS} and not debug_kernel"

# On a slow or busy machine, one guest might not finish the costly tests within GUEST_TIMEOUT.
COSTLY_GUESTS = 3
BACK_ENDS = (USER_MODE, NEWEST)
DISPLAY = ("-device", "bochs-display,romfile=")
NICS = tuple(word for number, model in enumerate(2 * ["e1000e", "vmxnet3"]) for word in (
    "-netdev", f"hubport,id=n{number},hubid={number % 2}",
    "-device", f"{model},netdev=n{number},romfile=,mac=02:00:00:00:00:0{number // 2 + 1}"))


def _other_kernel(kernel: str, sample: str = "every_kernel") -> Job:
    return in_guest(kernel, ON_OTHER_KERNEL, sample=sample, qemu_options=DISPLAY)


def _arm64(kernel: str) -> Job:
    return in_guest(kernel, f"{ON_OTHER_KERNEL} and not applications", sample="every_kernel",
                    applications=False)


# The longest first, so that the CPUs end together.
LAYERS = {
    "slow": Layer("the tests that take too long for every change", {
        **{f"costly-{part + 1}": in_guest("debug", ON_DEBUG_KERNEL, sample="costly or debug_kernel",
                                          cpu=CLMUL_CPU, part=slice(part, None, COSTLY_GUESTS))
           for part in range(COSTLY_GUESTS)},
        f"slow-{NEWEST}": in_guest(NEWEST, home("slow"), folders=("newest-pyverbs",),
                                   qemu_options=NICS),
        "recipes": in_guest("6.12", home("recipes"), folders=("smb-direct", "valkey")),
        "rack": jobs.RACK,
    }, usual=False),
    "packages": Layer("each way to install rove, in a clean guest or a fresh copy of the tree", {
        "deb": jobs.DEBS,
        "demo": jobs.DEMO,
        "lab-deb": on_host("test_lab_package.py", kernels=BACK_ENDS),
        "rpm": jobs.RPMS,
        "options": on_host("test_build_options.py"),
    }, usual=False),
    "more-kernels": Layer("what differs between kernels, on the rest of them and on arm64", {
        "arm64": _arm64(f"{NEWEST}-arm64"),
        "arm64-16k": _arm64(f"{NEWEST}-arm64-16k"),
        "6.12": _other_kernel("6.12"),
        "7.2": _other_kernel("7.2"),
        "rt-rest": _other_kernel(f"{NEWEST}-rt", "every_kernel and not parallel"),
    }, usual=False),
    "debug": Layer("KUnit and the cheaper tests, under KASAN, UBSAN, lockdep and kmemleak", {
        "debug": in_guest("debug", ON_DEBUG_KERNEL, sample="not costly", cpu=CLMUL_CPU),
    }, usual=False),
    NEWEST: Layer("every integration test that asks for no other guest", {
        NEWEST: in_guest(NEWEST, home(), cpu=CLMUL_CPU, applications=False),
    }),
    "applications": Layer("storage, MPI, other people's programs, rovectl and scripted peers", {
        "applications": in_guest(NEWEST, home("applications")),
        "user-mode": in_guest(USER_MODE, home(IN_LAB)),
    }),
    "parallel": Layer("races, verbs and stock programs, on two CPUs that run at once", {
        "parallel": in_guest(NEWEST, home("parallel"), clock="parallel", applications=False),
    }),
    "kernels": Layer("the oldest kernel, PREEMPT_RT, and two guests of different kernels", {
        OLDEST: _other_kernel(OLDEST),
        "rt": _other_kernel(f"{NEWEST}-rt", "every_kernel and parallel"),
        "pair": jobs.PAIR,
    }, usual=False),
    "counted": Layer("the tests that measure time, by a clock that counts instructions", {
        "counted": in_guest(NEWEST, home("counted"), cpu=CLMUL_CPU, clock="counted",
                            applications=False),
    }),
    "system": Layer("scripts/lab, the build's probes and the rig itself", {
        "lab": on_host("test_lab.py", "test_lab_cluster.py", "test_lab_strict.py",
                       "test_lab_time.py", kernels=BACK_ENDS),
        "host": on_host("test_build.py", "test_rig.py"),
    }),
    "unit": Layer("the provider, the CRC and the protocol's fuzzers, with no guest", {
        "fuzz": jobs.FUZZERS,
        "provider": jobs.GOOGLETEST,
    }),
}
JOBS = {name: job for layer in LAYERS.values() for name, job in layer.jobs.items()}
