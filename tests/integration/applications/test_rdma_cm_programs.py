# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Debian's programs for rdma_cm, between rove devices."""
import contextlib
import re
from pathlib import Path

import pytest
from network import Host, linked, sh, wait_for
from programs import (LISTEN_FIRST, next_port, output_of, run_pair, running, sending,
                      wait_for_listener, wait_while_running)

pytestmark = [pytest.mark.applications, pytest.mark.user_mode]

GROUP = "239.1.1.1"
# qperf's UC and UD tests address their peer by LID, and so cannot run on any RoCE device.
QPERF_TESTS = ["rc_bw", "rc_bi_bw", "rc_lat", "rc_rdma_read_bw", "rc_rdma_read_lat",
               "rc_rdma_write_bw", "rc_rdma_write_lat", "rc_rdma_write_poll_lat",
               "rc_compare_swap_mr", "rc_fetch_add_mr", "ver_rc_compare_swap", "ver_rc_fetch_add"]


# First, as its hosts unload the module.
def test_mckey_reaches_two_receivers_on_a_bridge():
    def words(host):
        return ["mckey", "-m", GROUP, "-b", host.address[4], "-S", 1000, "-C", 10]

    with contextlib.ExitStack() as stack:
        a, b = stack.enter_context(linked(Host("a", 1), Host("b", 2), switch=True))
        c = Host("c", 3)
        stack.callback(sh, "ip netns delete c")
        sh(f"""ip netns add c
            ip -n c link add c0 up type veth peer name to_c netns switch
            ip -n switch link set to_c master fabric up
            ip -n c address add {c.address[4]}/24 dev c0
            ip netns exec c rdma link add {c.device} type rove netdev c0""")
        receivers = []
        for host in b, c:
            receivers.append(stack.enter_context(running(host, words(host))))
            wait_while_running(receivers[-1], lambda: GROUP in host.sh("ip maddress"), "the join")
        with running(a, words(a) + ["-s"]) as sender:
            assert all("data transfers complete" in output_of(end) for end in [sender, *receivers])
        wait_for(lambda: min(host.counter("rx_packets") for host in (b, c)) >= 10, "the counters")


def test_ucmatose(hosts):
    client, server = hosts
    port = next_port()
    words = ["ucmatose", "-p", port, "-c", 4]
    with sending(*hosts):
        output = run_pair(client, words + ["-s", server.address[4]], server, words, port, cm=True)
    assert output.count("data transfers complete") == 2


def test_listen_first_holds_a_client_until_its_server_listens(hosts):
    client, server = hosts
    words = [*LISTEN_FIRST, "ucmatose", "-p", next_port()]
    with running(client, words + ["-s", server.address[4]]) as asking:
        # The library's sem_wait() sleeps on a futex. Without it, the client is rejected and ends.
        wait_while_running(asking, lambda: "futex" in Path(f"/proc/{asking.pid}/wchan").read_text(),
                           "the client to wait")
        with running(server, words) as serving:
            assert all("data transfers complete" in output_of(end) for end in (asking, serving))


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


@pytest.mark.parametrize("test", QPERF_TESTS)
def test_qperf(hosts, test):
    client, server = hosts
    size = ["-m", 4096] if test.endswith("_bw") else []

    def result_after(seconds):
        port = next_port()
        words = [*LISTEN_FIRST, "qperf", "-lp", port]
        with running(server, words) as serving:
            wait_for_listener(server, serving, port)
            with running(client, [*words, server.address[4], "-cm1", "-t", seconds, *size,
                                  test]) as asking:
                output = output_of(asking)
        return float(re.search(r"(?:bw|latency|msg_rate) += +([\d.]+)", output)[1])

    with sending(*hosts):
        # It runs by the clock, and on a busy machine a second may pass before it polls.
        assert result_after(1) > 0 or result_after(20) > 0
