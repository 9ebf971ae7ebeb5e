# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs Debian's own verbs programs, unmodified, between two hosts."""
import contextlib
import itertools
import os
import signal
import subprocess
from pathlib import Path

from network import BUILD, IS_PARALLEL, wait_for

PINGPONGS = ["ibv_rc_pingpong", "ibv_ud_pingpong"]
PERFTESTS = ([f"ib_{op}_bw" for op in ("write", "read", "send", "atomic")]
             + [f"ib_{op}_lat" for op in ("write", "read", "send")])
WITHOUT_CM = [(program, False) for program in PINGPONGS + PERFTESTS]
WITH_CM = [(program, True) for program in ["rping"] + PERFTESTS]
ITERATIONS = 5
PATIENCE = 120  # seconds
# Goes before the commands of a server and its client, if the client might connect too early.
LISTEN_FIRST = ["env", f"LD_PRELOAD={BUILD}/listen-first.so"]
# Until rdma-core 59, rping closed its event channel at the end of a good run while a thread could
# still read from it (commit f3ae6534a). It then fails with this message and no other.
RPINGS_EXIT_RACE = "rdma_get_cm_event: Bad file descriptor"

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
        return [*LISTEN_FIRST, *words, "-F", "-R"] if cm else [*words, "-F", "-x", gid]

    # Without rdma_cm this address is only where the two meet, by TCP.
    return command(client) + [server.address[4]], command(server)


def next_port():
    return next(_ports)


@contextlib.contextmanager
def running(host, words):
    """Starts a program, and ends it and its children if they outlast the block."""
    # These programs spin. Emulated CPUs that take turns do so far more slowly than processes.
    confine = [] if IS_PARALLEL else ["taskset", "1"]
    with subprocess.Popen([*confine, *host.prefix, *map(str, words)], text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, start_new_session=True) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _is_rpings_exit_race(process, output):
    complaints = [line for line in output.splitlines()
                  if not line.startswith("ping data") and "DISCONNECT EVENT" not in line]
    return "rping" in process.args and complaints == [RPINGS_EXIT_RACE]


def output_of(process, status=0, patience=PATIENCE):
    """Waits for a program, which must end with this status."""
    try:
        output = process.communicate(timeout=patience)[0]
    except subprocess.TimeoutExpired as hang:
        raise AssertionError(f"{process.args} hangs:\n{(hang.output or b'').decode()}") from None
    if not _is_rpings_exit_race(process, output):
        assert process.returncode == status, f"{process.args} printed {output!r}"
    return output


def wait_while_running(process, condition, what):
    def is_met():
        assert process.poll() is None, f"{process.args} has ended:\n{process.stdout.read()}"
        return condition()
    wait_for(is_met, what, PATIENCE)


def wait_for_listener(host, process, port, cm=False):
    def by_cm():
        return any("LISTEN" in line and f":{port}" in line
                   for line in host.sh("rdma resource show cm_id").splitlines())

    def by_tcp():
        with contextlib.suppress(OSError):  # it has just ended
            return any(f":{port:04X} " in Path(f"/proc/{process.pid}/net/{table}").read_text()
                       for table in ("tcp", "tcp6"))

    wait_while_running(process, by_cm if cm else by_tcp, "the server")


@contextlib.contextmanager
def sending(*hosts, at_least=1):
    """Each of these rove devices must send so many bytes in the block, and over its link."""
    def sent(host):
        return host.counter("tx_bytes"), host.sent_on_link()[0]

    before = [sent(host) for host in hosts]
    yield
    for host, (by_device, by_link) in zip(hosts, before):
        now_by_device, now_by_link = sent(host)
        assert now_by_device - by_device >= at_least
        assert now_by_link - by_link >= at_least
        assert host.counter("rx_icrc_encapsulated") == 0


def run_pair(client, client_words, server, server_words, port, cm=False):
    """Both ends must succeed. Returns what they printed, the client's first."""
    with running(server, server_words) as serving:
        wait_for_listener(server, serving, port, cm)
        with running(client, client_words) as asking:
            return output_of(asking) + output_of(serving)


def run_between(program, cm, client, server, version=4):
    """Both ends must succeed, and RoCE packets must have crossed the link."""
    port = next_port()
    client_words, server_words = _commands(program, cm, client, server, version, port)
    with sending(client if client.driver == "rove" else server):
        output = run_pair(client, client_words, server, server_words, port, cm)
    assert "invalid data" not in output
