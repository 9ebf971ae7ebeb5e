# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Inside a guest: starts each application, over RDMA or over its own TCP transport, and loads it.

Each generator sets its application up between two hosts of the first namespace, and then yields
the name of each of its loads, with a function that runs that load for so many times its usual
length.
"""
import contextlib
import csv
import functools
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import model

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "support"))
import storage  # noqa: E402
from network import BUILD, Host, execute, route_over_the_link, sh, wait_for  # noqa: E402

KIB = 1 << 10


@dataclass(frozen=True)
class Run:
    ns: float  # an operation
    payload: int  # the fewest bytes that must have crossed the link


Loads = Iterator[tuple[str, Callable[[int], Run]]]


def _transport(host: Host) -> str:
    return "rdma" if host.driver else "tcp"


@contextlib.contextmanager
def _server(words: list[str], is_ready: Callable[[], bool]) -> Iterator[None]:
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: process.poll() is not None or is_ready(), "the server")
            assert process.poll() is None, f"{words} has ended"
            yield
        finally:
            process.kill()


def _listens(port: int) -> bool:
    return f":{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()


def _fio(path: Path, pattern: str, size: int, depth: int, length: int) -> Run:
    output = execute(
        "fio", "--output-format=json", "--name=load", f"--filename={path}", "--size=32m",
        "--thread", "--ioengine=libaio", "--direct=1", f"--rw=rand{pattern}", f"--bs={size}",
        f"--iodepth={depth}", "--time_based", "--ramp_time=50ms", f"--runtime={250 * length}ms",
        "--clocksource=clock_gettime", "--gtod_reduce=1", "--disk_util=0", "--norandommap")
    job, = json.loads(output[output.index("{"):])["jobs"]
    assert not job["error"], output
    return Run(1e6 * job[pattern]["runtime"] / job[pattern]["total_ios"], job[pattern]["io_bytes"])


def _fio_loads(path: Path) -> Loads:
    sh(f"dd if=/dev/zero of={path} bs=1M count=32 conv=notrunc oflag=direct")
    for pattern, size, depth in (("read", 4, 1), ("write", 4, 32), ("read", 128, 8),
                                 ("write", 128, 8)):
        yield (f"{size} KiB {pattern}, {'one' if depth == 1 else depth} at a time",
               functools.partial(_fio, path, pattern, size * KIB, depth))


def nvme(client: Host, server: Host) -> Loads:
    with storage.Setup() as setup:
        setup.do("modprobe brd rd_nr=1 rd_size=32768", "rmmod brd")
        storage.serve_nvme(setup, server, _transport(server), disk="/dev/ram0")
        yield from _fio_loads(storage.connect_nvme(setup, server, "", _transport(server))[1])


def nfs(client: Host, server: Host) -> Loads:
    with storage.Setup() as setup:
        storage.serve_nfs(setup, server, client, threads=8)
        yield from _fio_loads(storage.mount_nfs(setup, server, _transport(server)) / "file")


def mpi(client: Host, server: Host) -> Loads:
    """Both ranks are on one machine, so each is told its link, and kept from shared memory."""
    # They also share one CPU, so with either transport a rank gives way after each empty poll.
    options = ("pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca btl self"
               " --mca opal_common_ucx_progress_iterations 1"
               if client.driver else "pml ob1 --mca btl tcp,self")
    # Debian 12's UCX drops the IPv4 datagrams by which it connects ranks, if they come by rxe.
    first, second = (f"env UCX_TLS=rc UCX_NET_DEVICES={host.device}:1"
                     f" UCX_IB_GID_INDEX={host.gid_index(host.address[6])}" if host.driver else
                     f"env OMPI_MCA_btl_tcp_if_include={host.netdev}" for host in (client, server))

    def run(kind: str, size: int, count: int, length: int) -> Run:
        count *= length
        output = execute(
            "mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2",
            *f"--mca mpi_yield_when_idle 1 --mca {options}".split(), "sh", "-c",
            f'[ $OMPI_COMM_WORLD_RANK = 0 ] && exec {first} "$@"; exec {second} "$@"', "sh",
            "python3", str(HERE / "mpi_loops.py"), kind, str(size), str(count))
        return Run(float(output.split("ns ")[-1]), 2 * size * count)

    with contextlib.ExitStack() as undo:
        route_over_the_link(client, server, undo, 6)
        for kind in "ping-pong", "allreduce":
            yield f"8 B {kind}", functools.partial(run, kind, 8, 1000)
            yield f"256 KiB {kind}", functools.partial(run, kind, 256 * KIB, 50)


def valkey(client: Host, server: Host) -> Loads:
    folder, address, port = BUILD / "valkey", server.address[4], 6379

    def benchmark(options: str) -> str:
        return execute(f"{folder}/valkey-benchmark", *["--rdma"] * bool(client.driver), "--csv",
                       "-h", address, *options.split())

    def run(size: int, clients: int, count: int, length: int) -> Run:
        benchmark(f"-t set -d {size} -c 1 -n 1")
        output = benchmark(f"-t get -c {clients} -n {count * length}")
        rate, = (row[1] for row in csv.reader(output.splitlines()) if row[0] == "GET")
        return Run(1e9 / float(rate), size * count * length)

    with _server([f"{folder}/valkey-server", "--bind", address, "--protected-mode", "no",
                  "--save", "", *f"--rdma-bind {address} --rdma-port {port}".split()
                  * bool(server.driver)], lambda: _listens(port)):
        yield "64 B GET, one client", functools.partial(run, 64, 1, 4000)
        yield "64 B GET, 16 clients", functools.partial(run, 64, 16, 10000)
        yield "64 KiB GET, one client", functools.partial(run, 64 * KIB, 1, 1000)


def llama(client: Host, server: Host) -> Loads:
    """ggml takes RDMA by itself if the addresses of its TCP connection are GIDs."""
    folder, port, tokens = (BUILD / "llama-cpp").resolve(), 50052, 50
    file = Path(os.environ["TMPDIR"]) / "model.gguf"
    model.write(file)
    launcher = ["env", "-C", str(folder), f"LD_PRELOAD={BUILD}/yield.so"]

    def run(length: int) -> Run:
        output = execute(*launcher, "./llama-bench", *(
            f"-m {file} --rpc {server.address[4]}:{port} -t 1 -p 0 -n {tokens} -o jsonl"
            f" -r {2 * length}").split())
        result, = (json.loads(line) for line in output.splitlines() if line.startswith("{"))
        return Run(min(result["samples_ns"]) / tokens, 2 * length * tokens * 4 * model.VOCABULARY)

    with _server([*launcher, "./ggml-rpc-server", "-H", server.address[4], "-t", "1"],
                 lambda: _listens(port)):
        yield "a token", run


APPLICATIONS = {"nvme": nvme, "nfs": nfs, "mpi": mpi, "valkey": valkey, "llama": llama}
