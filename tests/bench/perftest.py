# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs a load in wall time, with unmodified perftest, between any two RDMA devices."""
import contextlib
import itertools
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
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
def serving(load: Load, server: End, port: int) -> Iterator[Callable[[], None]]:
    """Gives a function that raises Failure if the server has failed."""
    # Not a pipe: perftest prints lines for each QP, and would fill it.
    with (tempfile.TemporaryFile("w+") as log,
          subprocess.Popen(arguments(load, server, port), stdin=subprocess.DEVNULL, stdout=log,
                           stderr=subprocess.STDOUT) as process):
        def check() -> None:
            if process.poll():
                log.seek(0)
                raise Failure(f"the server of '{load}' failed:\n{log.read()}")

        try:
            yield check
            process.wait(PATIENCE)
            check()
        finally:
            process.kill()


def ask(load: Load, client: End, address: str, port: int,
        check_server: Callable[[], None] = lambda: None) -> float:
    """Nanoseconds an operation. For latency, that is the median, and half a round trip."""
    deadline = time.monotonic() + PATIENCE
    while True:
        done = subprocess.run([*arguments(load, client, port), address], stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                              timeout=PATIENCE)
        if "Couldn't connect" not in done.stdout or time.monotonic() > deadline:
            break
        check_server()
        time.sleep(0.3)

    found = FIGURES.search(done.stdout)
    if done.returncode or not found or not float(found[0].split()[4]):
        raise Failure(f"'{load}' failed:\n{done.stdout}")
    figure = float(found[0].split()[4])  # t_typical in µs, or millions of messages a second
    return figure * 1000 if load.depth == 1 else 1000 / figure


def run(load: Load, client: End, server: End, address: str) -> float:
    port = next(_ports)
    with serving(load, server, port) as check_server:
        return ask(load, client, address, port, check_server)
