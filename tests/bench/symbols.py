# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Totals by function what a QEMU plugin has counted by address."""
import bisect
import re
from collections import Counter
from pathlib import Path

PAYLOAD = re.compile(r"rove_(clmul|avx2|avx512|sse)_(crc|copy|beside|move)$")

Function = tuple[str, str]  # its part of the system, and its name


def read_symbols(path: Path) -> list[tuple[int, Function]]:
    symbols = [(0, ("user space", "(the program and the provider)"))]
    for line in path.read_text().splitlines():
        address, kind, name, *module = line.split()
        if kind in "tTwW" and not name.startswith("__pfx_"):
            part = module[0].strip("[]") if module else "kernel"
            symbols.append((int(address, 16), ("payload" if PAYLOAD.match(name) else part, name)))
    return sorted(symbols)


def by_function(counts: Path, symbols: list[tuple[int, Function]]) -> Counter[Function]:
    starts = [address for address, _ in symbols]
    totals: Counter[Function] = Counter()
    for line in counts.read_text().splitlines():
        address, times = line.split()
        totals[symbols[bisect.bisect_right(starts, int(address, 16)) - 1][1]] += int(times)
    return totals
