# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Many QPs at once, and routed networks that are crowded, long, broken or shared with TCP."""
import re
import time

import crowd
import pytest
from crowd import LINKS, Network
from network import Host, linked, sh

pytestmark = [pytest.mark.counted, pytest.mark.stock_kernel]
BRIEFLY = dict(ms=400, warm=150)


@pytest.fixture(scope="class")
def net():
    with Network() as network:
        yield network


@pytest.fixture(scope="class")
def forked():
    with Network(forked=True) as network:
        yield network


def rise(net, counter):
    """Gives a function that tells how far the counter has risen since, on all hosts together."""
    before = net.total(counter)
    return lambda: net.total(counter) - before


@pytest.mark.parametrize("waits", [dict(op="send", receives=8), dict(paged=1)],
                         ids=["for_a_receive", "for_a_page"])
def test_a_crowd_that_waits_all_finishes_and_lets_programs_run(waits):
    with linked(Host("a", 1), Host("b", 2), 9000) as (a, b):
        result = crowd.run(b, [a], qps=400, size=4096, depth=1, count=3, ms=60000, warm=0, **waits)
        assert a.counter("rnr_nak_retry_err") + a.counter("page_faults") > 100
    assert result.qps.delivered == 400 * [3 * 4096]
    assert result.longest_nap < result.seconds / 2 + 0.01


@pytest.mark.parametrize("timeout", [14, 20])
def test_dead_qps_do_not_hold_up_a_live_one(timeout):
    """Each dead QP that had its turn would hold a part of the window for 2 ms."""
    with linked(Host("a", 1), Host("b", 2)) as (a, b):
        result = crowd.run(b, [a], qps=500, size=65536, depth=1, timeout=timeout, die=1,
                           small=(a, 500), small_size=65536, ms=400, warm=0)
    assert result.slowest_small_write < 0.01


class TestOnePort:
    @pytest.mark.parametrize("port, op", [("ecn64", "write"), ("drop64", "write"),
                                          ("drop64", "read")])
    def test_congestion_spends_no_retry_and_starves_no_qp(self, net, port, op):
        net.congest(port, 50)
        timeouts = rise(net, "local_ack_timeout_err")
        qps = net.run(qps=128, op=op, size=2048, retries=1, **BRIEFLY).qps
        assert (qps.failed, timeouts()) == (0, 0) and all(qps.delivered)

    @pytest.mark.parametrize("algorithm, port, mbps", [("dcqcn", "ecn64", 20),
                                                       ("auto", "drop300", 10)])
    def test_a_sudden_queue_is_not_taken_for_dead_qps(self, net, settings, algorithm, port, mbps):
        """The first round trip is a thousandth of the next, and each QP waits for seconds."""
        settings(net.senders[0], congestion_control=algorithm)
        net.congest(port, mbps)
        assert not net.run(qps=1000, size=4096, depth=1, ms=1500, warm=0).qps.failed

    @pytest.mark.parametrize("target, overflows", [("auto", True), (2000, False)])
    def test_a_delay_target_keeps_a_port_from_overflowing(self, net, settings, target, overflows):
        settings(net.senders[0], delay_target_us=target)
        net.congest("drop64", 50)
        assert not net.run(qps=8, **BRIEFLY).qps.failed
        assert bool(net.dropped()) == overflows

    def test_a_queue_that_never_drops_fails_no_qp(self, net):
        net.shape("r1", "to_z", "netem rate 4mbit limit 100000")
        result = net.run(qps=4, size=65536, depth=16, small=(net.senders[0], 50000), ms=3000)
        assert not result.qps.failed and result.small_write < 0.15

    def test_delay_alone_claims_no_ecn(self, net, settings):
        settings(net.senders[0], congestion_control="delay")
        net.congest("ecn", 50)
        marked = rise(net, "np_ecn_marked_roce_packets")
        assert not net.run(qps=8, **BRIEFLY).qps.failed and not marked()
        settings(net.senders[0], congestion_control="auto")
        assert not net.run(qps=8, **BRIEFLY).qps.failed and marked()

    def test_three_probes_come_before_a_timeout_on_a_path_with_a_queue(self, net, trace):
        """Only two would fit in the QP's 67 ms, and a full port may well drop both."""
        net.shape("r1", "to_z", "netem delay 12ms")
        net.run(qps=1, size=64, depth=1, retries=1, ms=60000, warm=0, meanwhile=(
            0.5, lambda: net.shape("r1", "to_z", "netem loss 100%")))
        resends = re.findall(r"rove_resend: .* psn=(\d+) .* reason=(\w+)", trace())
        reasons = [reason for psn, reason in resends if psn == resends[-1][0]]
        assert reasons[:4] == 3 * ["probe"] + ["timeout"]

    def test_a_crowd_learns_of_a_dead_peer_within_its_retries(self, net):
        net.shape("r1", "to_z", "netem loss 100%")
        result = net.run(qps=200, depth=1, timeout=12, retries=3, ms=60000, warm=0)
        assert result.qps.failed == 200
        # The specification allows each wait to be four times the timeout.
        assert 1 <= result.seconds / (4 * 4.096e-6 * 2 ** 12) <= 4

    def test_a_long_round_trip_earlier_does_not_delay_that(self, net):
        net.shape("r1", "to_z", "netem delay 90ms")
        result = net.run(qps=1, size=64, depth=1, timeout=12, ms=60000, warm=0, meanwhile=(
            1, lambda: net.shape("r1", "to_z", "netem loss 100%")))
        # A first wait of at most 4 timeouts, then 1.25, 1.5, 1.75, and four times 2.
        assert result.qps.failed and result.qps.longest_stall < 0.09 + 18 * 4.096e-6 * 2 ** 12

    def test_nor_does_one_that_has_recovered(self, net):
        def climb_recover_and_die():
            for delay_ms in 50, 100, 200, 400, 0:
                net.shape("r1", "to_z", f"netem delay {delay_ms}ms")
                time.sleep(1 if delay_ms else 0.1)
            net.shape("r1", "to_z", "netem loss 100%")

        result = net.run(qps=1, size=64, depth=1, ms=60000, warm=0,
                         meanwhile=(0.01, climb_recover_and_die))
        assert result.qps.failed and result.seconds > 4, "it has outlived the long round trips"
        assert result.qps.longest_stall < 2

    @pytest.mark.parametrize("cc", ["cubic", "bbr"])
    def test_neither_rove_nor_tcp_starves_the_other(self, net, cc):
        """A window this small grows more slowly than cubic's, and gets 0.2 to 0.4 times as much."""
        sh("modprobe tcp_bbr")
        net.congest("drop64", 10)
        both = net.run(qps=1, size=4096, depth=64, tcp=1, cc=cc, ms=4000)
        assert 1 / 8 < both.qps.mbps() / both.tcp.mbps() < 8

    def test_a_slightly_longer_route_is_not_taken_for_a_queue(self, net):
        net.congest("drop300", 30)
        sent = net.run(qps=1, size=16384, depth=16, ms=600, warm=500, meanwhile=(
            0.05, lambda: net.shape("r1", "to_h1_", "netem delay 2ms"))).qps
        net.shape("r1", "to_h1_", "pfifo")
        assert sum(sent.delivered) > 3 * 1024 * 50, "three packets in each of 50 round trips"

    def test_the_window_grows_to_a_long_path(self, net):
        net.shape("r1", "to_z", "netem delay 100ms limit 10000")
        sent = net.run(qps=1, size=65536, depth=16, timeout=18, ms=1200, warm=1000).qps
        assert sum(sent.delivered) > 2 * 2 * 256 * 1024, "512 packets in each of two round trips"


class TestTwoLinks:
    def run_with_a_dead_link(self, net, router, op, ms=600):
        for each in net.routers:
            net.shape(each, LINKS[0], "pfifo")
        net.congest("drop300", 20)
        return net.run(qps=16, op=op, size=2048, timeout=12, ms=ms, warm=ms - 150, meanwhile=(
            0.05, lambda: net.shape(router, LINKS[0], "netem loss 100%"))).qps

    @pytest.mark.parametrize("router", ["r1", "r2"])
    @pytest.mark.parametrize("op", ["write", "read"])
    def test_every_qp_leaves_a_dead_link(self, forked, router, op):
        repaths = rise(forked, "tx_repaths")
        qps = self.run_with_a_dead_link(forked, router, op)
        assert not qps.failed and all(qps.delivered) and repaths()

    def test_unless_it_is_told_to_stay(self, forked, settings):
        for host in forked.hosts:
            settings(host, repath="off")
        repaths = rise(forked, "tx_repaths")
        # The queue is as long as the timeout, so a QP that fails has waited 8 x 4 x 17 ms.
        qps = self.run_with_a_dead_link(forked, "r1", "write", ms=800)
        assert 0 < qps.failed < 16 and not repaths()
        assert sum(map(bool, qps.delivered)) == 16 - qps.failed, "dead QPs hold up no others"


@pytest.mark.parametrize("op", ["write", "read"])
def test_spraying_is_not_taken_for_loss(op):
    with Network(forked=True) as net:
        net.spray()
        for router in net.routers:
            for link, delay in zip(LINKS, (0, 1)):
                net.shape(router, link, f"netem delay {delay}ms rate 20mbit")
        assert not net.run(qps=1, op=op, size=65536, depth=16, **BRIEFLY).qps.failed
        resent = net.total("packet_seq_err") + net.total("implied_nak_seq_err")
        assert resent < net.total("rx_packets") / 10, "every other packet overtakes one"
