# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Debian's programs for the rest of verbs and rdma_cm, between two rove devices."""
import re

import pytest
from programs import (ITERATIONS, next_port, output_of, run_pair, running, sending,
                      wait_for_listener, wait_while_running)

pytestmark = pytest.mark.applications

GROUP = "239.1.1.1"
# qperf's UC and UD tests address their peer by LID, and so cannot run on any RoCE device.
QPERF_TESTS = ["rc_bw", "rc_bi_bw", "rc_lat", "rc_rdma_read_bw", "rc_rdma_read_lat",
               "rc_rdma_write_bw", "rc_rdma_write_lat", "rc_rdma_write_poll_lat",
               "rc_compare_swap_mr", "rc_fetch_add_mr", "ver_rc_compare_swap", "ver_rc_fetch_add"]


@pytest.mark.parametrize("command, expected", [
    ("ibv_uc_pingpong -c", f"{ITERATIONS} iters in"),
    ("ibv_srq_pingpong -c -q 4", f"{ITERATIONS} iters in"),
    ("ibv_xsrq_pingpong", "success"),
    ("ibv_rc_pingpong -c -o", f"{ITERATIONS} iters in"),
    ("ibv_rc_pingpong -c -t", "Average receive completion clock cycles"),
], ids=["uc", "srq", "xsrq", "on_demand_paging", "timestamps"])
def test_pingpong(hosts, command, expected):
    client, server = hosts
    port = next_port()

    def words(host):
        return [*command.split(), "-d", host.device, "-g", host.gid_index(host.address[4]),
                "-p", port, "-n", ITERATIONS]

    with sending(*hosts):
        output = run_pair(client, words(client) + [server.address[4]], server, words(server), port)
    assert expected in output
    assert "invalid data" not in output


def test_ucmatose(hosts):
    client, server = hosts
    port = next_port()
    words = ["ucmatose", "-p", port, "-c", 4]
    with sending(*hosts):
        output = run_pair(client, words + ["-s", server.address[4]], server, words, port, cm=True)
    assert output.count("data transfers complete") == 2


def test_udaddy(hosts):
    client, server = hosts
    with sending(*hosts):
        output = run_pair(client, ["udaddy", "-s", server.address[4]], server, ["udaddy"],
                          port=7174, cm=True)
    assert output.count("data transfers complete") == 2


def test_rstream(hosts):
    client, server = hosts
    port, size, count = next_port(), 100000, 4
    words = ["rstream", "-p", port, "-T", "verify", "-S", size, "-C", count, "-I", 1]
    with sending(*hosts, at_least=size * count):
        output = run_pair(client, words + ["-s", server.address[4]], server, words, port, cm=True)
    assert "verification failed" not in output


def test_mckey(hosts):
    sender, receiver = hosts
    size, count = 1000, 10

    def words(host):
        return ["mckey", "-m", GROUP, "-b", host.address[4], "-S", size, "-C", count]

    with sending(sender, at_least=size * count), running(receiver, words(receiver)) as receiving:
        wait_while_running(receiving, lambda: GROUP in receiver.sh("ip maddress"), "the join")
        with running(sender, words(sender) + ["-s"]) as sending_end:
            output = output_of(sending_end) + output_of(receiving)
    assert output.count("data transfers complete") == 2


@pytest.mark.parametrize("test", QPERF_TESTS)
def test_qperf(hosts, test):
    client, server = hosts
    port = next_port()

    def result_after(seconds):
        size = ["-m", 4096] if test.endswith("_bw") else []
        with running(client, ["qperf", server.address[4], "-lp", port, "-cm1", "-t", seconds,
                              *size, test]) as asking:
            return float(re.search(r"(?:bw|latency|msg_rate) += +([\d.]+)", output_of(asking))[1])

    with sending(*hosts), running(server, ["qperf", "-lp", port]) as serving:
        wait_for_listener(server, serving, port)
        # It runs by the clock, and on a busy machine a second may pass before it polls.
        assert result_after(1) > 0 or result_after(20) > 0
