# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Presents what an operation costs each driver: as a table, as JSON and as plots."""
import dataclasses
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from loads import BANDWIDTH, LATENCY, PLOTTED_SIZES, Load, size_name

Times = Mapping[str, Mapping[Load, float]]  # nanoseconds an operation, by driver and load
Row = TypeVar("Row", Load, str)

JSON_FORMAT = 1
NAMES = {"tcp": "TCP", "bare": "copy and CRC"}


def print_table(times: Mapping[str, Mapping[Row, float]], loads: Iterable[Row],
                *peers: str) -> None:
    """With a column for the cost of rxe, and of any further peers, over rove's."""
    compared = [peer for peer in ("rxe", *peers) if {peer, "rove"} <= set(times)]
    rows = [["Load", *(f"{NAMES.get(driver, driver)}, µs" for driver in times),
             *(f"{NAMES.get(peer, peer)} / rove" for peer in compared)]]
    for load in loads:
        rows.append([str(load), *(f"{ns[load] / 1000:.{2 if ns[load] < 10000 else 1}f}"
                                  for ns in times.values()),
                     *(f"{times[peer][load] / times['rove'][load]:.2f}" for peer in compared)])

    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    for first, *rest in rows:
        print("|", " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]), "|")


def write_json(path: Path, method: str, times: Times) -> None:
    loads = dict.fromkeys(load for ns in times.values() for load in ns)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"format": JSON_FORMAT, "method": method, "loads": [
        {"name": str(load), **dataclasses.asdict(load),
         "ns": {driver: ns[load] for driver, ns in times.items() if load in ns}}
        for load in loads]}, indent=1) + "\n")
    print(f"wrote {path}")


def _plot(path: Path, title: str, unit: str, lines: Mapping[str, Sequence[float]]) -> None:
    import matplotlib  # takes seconds, and only the plots need it
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "rove"})
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for driver, values in lines.items():
        axes.loglog(PLOTTED_SIZES, values, "k--" if driver == "bare" else "o-", markersize=3,
                    label=NAMES.get(driver, driver))
    axes.set_xticks(PLOTTED_SIZES, map(size_name, PLOTTED_SIZES))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(title=title, xlabel="Message size", ylabel=unit)
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, metadata={"Date": None, "Creator": None})
    print(f"wrote {path}")


def draw(folder: Path, clock: str, times: Times) -> None:
    _plot(folder / "bandwidth.svg", f"Streaming WRITEs, {clock}", "Gb/s",
          {driver: [8 * load.size / ns[load] for load in BANDWIDTH]
           for driver, ns in times.items()})
    _plot(folder / "latency.svg", f"One SEND at a time, {clock}", "µs",
          {driver: [ns[load] / 1000 for load in LATENCY] for driver, ns in times.items()})
