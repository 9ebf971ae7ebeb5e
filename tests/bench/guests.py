# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Boots the guests that benchmarks run in, each with a folder that it shares with this machine."""
import dataclasses
import json
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from loads import Load

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "scripts"))
from rig import image, machine, uml  # noqa: E402

RESULTS = image.BUILD / "bench"
TIMEOUT = 3600
# A real kernel maps its memory with huge pages, so the guest's is on a tmpfs that has them.
WITH_HUGE_PAGES = ("unshare", "--map-root-user", "--mount", "sh", "-c",
                   'mount -t tmpfs -o huge=always memory "$TMPDIR" && exec "$@"', "-")


@dataclass(frozen=True)
class Costs:
    linux: str
    ns: dict[str, dict[Load, float]]  # for an operation, by driver and load


def empty_folder(name: str) -> Path:
    shutil.rmtree(RESULTS / name, ignore_errors=True)
    (RESULTS / name).mkdir(parents=True)
    return RESULTS / name


def native(applications: Path | None = None) -> uml.Guest:
    """User-Mode Linux with the native clock, on one real CPU."""
    return uml.Guest(uml.build("rove-load"), ("mem=768M",),
                     (*WITH_HUGE_PAGES, "taskset", "-c", str(max(os.sched_getaffinity(0)))),
                     applications)


def run(guest: machine.Guest, shared: Path, command: Sequence[str]) -> None:
    share = ("-virtfs", f"local,mount_tag=shared,path={shared},security_model=none")
    guest = dataclasses.replace(guest, qemu_options=guest.qemu_options + share)
    image.say(f"booting {guest}")
    result = guest.run(command, TIMEOUT, lambda line: print(f"    {line}", file=sys.stderr))
    if result.fault or result.status:
        sys.exit(f"the benchmark failed: {result.fault or 'see above'}")


def count(kernel: str, shared: Path, plan: Mapping[str, Sequence[Load]], work: int, runs: int,
          plugin: str | None = None) -> Costs:
    """Runs each driver's loads in turn, in one boot and in counted time."""
    (shared / "plan.json").write_text(json.dumps(
        {"loads": plan, "work": work, "runs": runs}, default=dataclasses.asdict))
    cpus = max(load.threads for loads in plan.values() for load in loads)
    guest = machine.Guest(image.build(kernel), clock="counted", counted_cpus=cpus,
                          qemu_options=("-plugin", plugin) if plugin else ())
    run(guest, shared, ["tests/bench/counted-guest", *(["symbols"] if plugin else [])])
    found = json.loads((shared / "costs.json").read_text())
    return Costs(found["linux"], {driver: dict(zip(loads, found["costs"][driver], strict=True))
                                  for driver, loads in plan.items()})
