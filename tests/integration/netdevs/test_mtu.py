# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""An MTU is too small for a connection, and is then raised again.

ICMP about it marks the route for ten minutes, which must not stop rove, nor be rove's doing.
"""
import contextlib
import json
import random

import pytest
import pyverbs.enums as e
from network import Host, routed, sh, wait_for
from why import recording

pytestmark = [pytest.mark.costly, pytest.mark.user_mode,
              pytest.mark.parametrize("version", [4, 6])]

JUMBO = 9000
# An ACK timeout whose retries outlast 17 seconds.
PATIENT = 19
# The IP header, UDP, BTH, RETH, 4096 bytes and the ICRC.
WRITE_PACKET = {4: 20 + 8 + 12 + 16 + 4096 + 4, 6: 40 + 8 + 12 + 16 + 4096 + 4}


@pytest.fixture(scope="module")
def hosts():
    with routed(Host("a", 1), Host("b", 2), JUMBO) as pair:
        yield pair


@pytest.fixture
def connection(connect, version):
    return connect(version=version, mtu=e.IBV_MTU_4096, timeout=PATIENT)


@contextlib.contextmanager
def lowered(namespace, netdev, mtu=1500):
    sh(f"ip -n {namespace} link set {netdev} mtu {mtu}")
    try:
        yield
    finally:
        sh(f"ip -n {namespace} link set {netdev} mtu {JUMBO}")


def complaints(host):
    """How many ICMP messages about too large a packet it has had."""
    text = sh(f"ip netns exec {host.name} nstat -aszj IcmpInDestUnreachs Icmp6InPktTooBigs")
    first, second = json.loads(text)["kernel"].values()
    return first + second


def post_write(a, b, length):
    a.write(0, random.randbytes(length))
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, length)], b.target())


@pytest.mark.soak
def test_a_write_outlasts_the_netdevs_with_no_icmp(connection, amount):
    a, b = connection
    before = complaints(a.host)
    for _ in range(amount(1, 100)):
        drops = a.host.counter("tx_local_drops")
        with lowered("a", "a0"):
            post_write(a, b, a.size)
            wait_for(lambda: a.host.counter("tx_local_drops") > drops, "a refused packet")
            assert a.is_quiet()
        a.completion()
        assert b.read() == a.read()
    assert complaints(a.host) == before


def test_a_packet_may_fill_the_netdevs_to_the_byte(connection, version):
    a, b = connection
    before, drops = complaints(a.host), a.host.counter("tx_local_drops")
    with lowered("a", "a0", WRITE_PACKET[version] - 1):
        post_write(a, b, 4096)
        wait_for(lambda: a.host.counter("tx_local_drops") > drops, "a refused packet")
        assert a.is_quiet()
        sh(f"ip -n a link set a0 mtu {WRITE_PACKET[version]}")
        a.completion()
    assert b.read(0, 4096) == a.read(0, 4096)
    assert complaints(a.host) == before


def test_traffic_outlasts_a_routers_although_the_route_remembers(connection):
    a, b = connection
    with lowered("switch", "to_b"):
        # Only some kernels learn from ICMP about UDP that no socket has sent.
        a.host.sh(f"! ping -c 1 -M do -s 4000 {b.address}")
        post_write(a, b, a.size)
        assert a.is_quiet()
    a.completion()
    assert b.read() == a.read()

    a.write(0, random.randbytes(a.size))
    b.post(e.IBV_WR_RDMA_READ, [b.sge(0, b.size)], a.target())
    b.completion()
    assert b.read() == a.read()
    assert "mtu 1500" in sh(f"ip -n a route get {b.address}")


@pytest.mark.parametrize("opcode, place", [
    (e.IBV_WR_RDMA_WRITE, ("b", "b0")), (e.IBV_WR_RDMA_READ, ("switch", "to_a"))])
def test_why_names_the_mtu_that_the_lost_packets_need(connect, version, opcode, place):
    a, b = connect(version=version, mtu=e.IBV_MTU_4096, timeout=12)
    with lowered(*place), recording(a.host, "retries") as records:
        a.post(opcode, [a.sge(0, 4096)], b.target())
        a.completion(e.IBV_WC_RETRY_EXC_ERR)
    assert "need an MTU of 4184" in json.dumps(records)


def test_why_does_not_blame_an_mtu_that_has_been_enough(connect, version):
    a, b = connect(version=version, mtu=e.IBV_MTU_4096, timeout=12)
    post_write(a, b, 4096)
    a.completion()
    b.qp.close()
    with recording(a.host, "retries") as records:
        post_write(a, b, 8192)
        a.completion(e.IBV_WC_RETRY_EXC_ERR)
    assert "need an MTU" not in json.dumps(records)
