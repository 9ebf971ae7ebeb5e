# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The faults on demand that take two devices to see. test_inject.py has the others."""
import time

import pytest
import pyverbs.enums as e
from network import wait_for
from programs import next_port, output_of, run_between, running, wait_for_listener
from why import inject, recording

pytestmark = [pytest.mark.costly, pytest.mark.user_mode]


@pytest.fixture(autouse=True)
def no_rule_is_left(hosts):
    yield
    for host in hosts:
        (host.sysfs / "inject").write_text("clear")


def write(near, far, status=e.IBV_WC_SUCCESS):
    near.post(e.IBV_WR_RDMA_WRITE, [near.sge(0, 8)], far.target())
    near.completion(status)


@pytest.fixture
def client(hosts):
    """The command of a client whose server, on the second host, is listening."""
    words = ["rping", "-a", hosts[1].address[4], "-p", next_port(), "-C", 1]
    with running(hosts[1], [*words, "-s"]) as server:
        wait_for_listener(hosts[1], server, words[4], cm=True)
        yield [*words, "-c"]


def test_reject(hosts, client):
    a, b = hosts
    inject(b, "reject peer=192.0.2.99")
    inject(b, f"reject nth=1 peer={a.address[4]}")
    with recording(b, "injected") as records, running(a, client) as first:
        assert "RDMA_CM_EVENT_REJECTED, error 8" in output_of(first, status=255)
    assert f"rule 2 has rejected a connection from {a.address[4]}" in records[0]["message"]
    with running(a, client) as second:
        output_of(second)


@pytest.mark.stock_kernel
def test_no_answer_holds_for_one_connections_retries_and_for_no_other(hosts, client):
    a, b = hosts
    inject(b, "no_answer nth=1")
    received, sent = b.counter("rx_packets"), b.counter("tx_packets")
    with running(a, client) as first:
        wait_for(lambda: b.counter("rx_packets") >= received + 2, "the request to come again")
        time.sleep(0.1)
        assert b.counter("tx_packets") == sent
        run_between("rping", True, a, b)
        assert first.poll() is None


@pytest.mark.parametrize("version", [4, 6])
def test_ecn_marks_draw_cnps(hosts, connect, version):
    a, b = connect(version=version)
    marks, cnps = b.host.counter("np_ecn_marked_roce_packets"), a.host.counter("rp_cnp_handled")
    inject(a.host, "ecn nth=2")
    for _ in range(3):
        write(a, b)
    assert b.host.counter("np_ecn_marked_roce_packets") == marks + 1
    assert a.host.counter("rp_cnp_handled") == cnps + 1


def test_a_partition_stops_what_is_sent_to_that_address_alone(hosts, connect):
    cut, other = connect(timeout=10), connect(version=6)
    received = hosts[1].counter("rx_packets")
    inject(hosts[0], f"partition={hosts[1].address[4]}")
    write(*cut, e.IBV_WC_RETRY_EXC_ERR)
    assert hosts[1].counter("rx_packets") == received
    write(*other)


def test_a_partition_stops_what_arrives_too_until_its_time_is_up(hosts, connect):
    a, b = connect(timeout=20)
    received, start = b.host.counter("rx_packets"), time.monotonic()
    inject(b.host, f"partition={a.address} for=2s")
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 8)], b.target())
    wait_for(lambda: b.host.counter("rx_packets") > received, "a packet to arrive")
    assert time.monotonic() - start >= 2
    a.completion()
