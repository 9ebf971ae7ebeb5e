# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs Debian's own verbs programs, unmodified, between two hosts."""
import itertools
import subprocess
from pathlib import Path

from network import wait_for

PINGPONGS = ["ibv_rc_pingpong", "ibv_ud_pingpong"]
PERFTESTS = ([f"ib_{op}_bw" for op in ("write", "read", "send", "atomic")]
             + [f"ib_{op}_lat" for op in ("write", "read", "send")])
WITHOUT_CM = [(program, False) for program in PINGPONGS + PERFTESTS]
WITH_CM = [(program, True) for program in ["rping"] + PERFTESTS]
ITERATIONS = 5

_ports = itertools.count(20000)


def case_name(case):
    return case[0] + ("-cm" if case[1] else "")


def _commands(program, cm, client, server, version, port):
    if program == "rping":
        common = ["rping", "-a", server.address[version], "-p", port, "-C", ITERATIONS, "-V"]
        return common + ["-c", "-v"], common + ["-s"]

    def command(host):
        gid = host.gid_index(host.address[version])
        words = [program, "-d", host.device, "-p", port, "-n", ITERATIONS]
        if program in PINGPONGS:
            return words + ["-g", gid, "-c"] + (["-s", 1024] if "_ud_" in program else [])
        return words + ["-F"] + (["-R"] if cm else ["-x", gid])

    # Without rdma_cm this address is only where the two meet, by TCP.
    return command(client) + [server.address[4]], command(server)


def _is_listening(server, process, cm, port):
    assert process.poll() is None, process.stdout.read()
    if cm:
        return any("LISTEN" in line and f":{port}" in line
                   for line in server.sh("rdma resource show cm_id").splitlines())
    tables = (Path(f"/proc/{process.pid}/net/{name}").read_text() for name in ("tcp", "tcp6"))
    return any(f":{port:04X} " in table for table in tables)


def run_between(program, cm, client, server, version=4):
    """Both ends must succeed, and RoCE packets must have crossed the link."""
    port = next(_ports)
    client_words, server_words = _commands(program, cm, client, server, version, port)
    rove = client if client.driver == "rove" else server
    frames, packets = rove.frames_sent(), rove.counter("tx_packets")

    def start(host, words):
        # These programs spin, and emulated CPUs take turns far more slowly than processes do.
        return subprocess.Popen(["taskset", "1", *host.prefix, *map(str, words)], text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    processes = [start(server, server_words)]
    try:
        wait_for(lambda: _is_listening(server, processes[0], cm, port), "the server")
        processes.insert(0, start(client, client_words))
        outputs = []
        for process in processes:
            outputs.append(process.communicate(timeout=120)[0])
            assert process.returncode == 0, "\n".join(outputs)
    finally:
        for process in processes:
            process.kill()
            process.wait()

    assert "invalid data" not in "".join(outputs)
    assert rove.counter("tx_packets") > packets
    assert rove.frames_sent() > frames
    assert rove.counter("rx_icrc_encapsulated") == 0
