# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs a load in wall time, with unmodified perftest, between any two RDMA devices."""
import contextlib
import itertools
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from loads import Load

SECONDS = 4  # perftest measures the middle half
ROUND_TRIPS = 200
PATIENCE = 120
FIGURES = re.compile(r"^ *\d+(\s+[\d.]+){4}", re.MULTILINE)

_ports = itertools.count(18600)


class Failure(Exception):
    pass


@dataclass(frozen=True)
class End:
    device: str
    gid_index: int
    prefix: Sequence[str] = ()  # what runs a command on its host, such as ssh


def arguments(load: Load, end: End, port: int) -> list[str]:
    """A load with one request outstanding is a test of latency."""
    words = ["-F", "-d", end.device, "-x", end.gid_index, "-p", port, "-s", load.size,
             "-m", load.path_mtu]
    if load.depth == 1:
        words = [f"ib_{load.op}_lat", *words, "-n", ROUND_TRIPS]
    else:
        words = [f"ib_{load.op}_bw", *words, "-D", SECONDS, "-q", load.qps, "-t", load.depth,
                 "-Q", load.signal]
    return [*end.prefix, *map(str, words)]


@contextlib.contextmanager
def serving(load: Load, server: End, port: int) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(arguments(load, server, port), stdin=subprocess.DEVNULL, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            yield process
            output = process.communicate(timeout=PATIENCE)[0]
            if process.returncode:
                raise Failure(f"the server of '{load}' failed:\n{output}")
        finally:
            process.kill()


def ask(load: Load, client: End, address: str, port: int,
        server: "subprocess.Popen[str] | None" = None) -> float:
    """Nanoseconds an operation. For latency, that is the median, and half a round trip."""
    deadline = time.monotonic() + PATIENCE
    while True:
        done = subprocess.run([*arguments(load, client, port), address], stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if "Couldn't connect" not in done.stdout or time.monotonic() > deadline:
            break
        if server and server.poll() is not None:
            raise Failure(f"the server of '{load}' failed:\n{server.communicate()[0]}")
        time.sleep(0.3)

    found = FIGURES.search(done.stdout)
    if done.returncode or not found or not float(found[0].split()[4]):
        raise Failure(f"'{load}' failed:\n{done.stdout}")
    figure = float(found[0].split()[4])  # t_typical in µs, or millions of messages a second
    return figure * 1000 if load.depth == 1 else 1000 / figure


def run(load: Load, client: End, server: End, address: str) -> float:
    port = next(_ports)
    with serving(load, server, port) as process:
        return ask(load, client, address, port, process)
