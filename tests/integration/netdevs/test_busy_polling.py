# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A program that spins on its CQ, on a NIC whose next interrupt is a very long time away."""
import pytest
import pyverbs.enums as e
from network import Host, linked
from nics import moderate

AN_HOUR_US = 3600 * 10 ** 6


@pytest.fixture
def hosts():
    with linked(Host("a", 1), Host("b", 2)) as (a, b):
        # An MLD report or a router solicitation would take the interrupt from the first ACK.
        b.sh(f"sysctl -q net.ipv6.conf.{b.netdev}.disable_ipv6=1")
        moderate(a, b, AN_HOUR_US)
        yield a, b


def write(a, b):
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 8)], b.target())


@pytest.fixture
def pair(connect):
    """The first ACK has come by an interrupt, which has started the moderation."""
    a, b = connect(timeout=0)
    write(a, b)
    a.completion()
    return a, b


def keeps_empty(endpoint, before_each=lambda: None):
    return not any(before_each() or endpoint.cq.poll()[0] for _ in range(200))


def test_a_spinning_program_fetches_its_ack(pair):
    write(*pair)
    pair[0].completion()


def test_a_program_that_arms_its_cq_waits_for_the_interrupt(pair):
    write(*pair)
    assert keeps_empty(pair[0], pair[0].cq.req_notify)
    pair[0].completion()


def test_the_setting_turns_it_off(hosts, pair):
    (hosts[0].sysfs / "busy_poll").write_text("off")
    write(*pair)
    assert keeps_empty(pair[0])
