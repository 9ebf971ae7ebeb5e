# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Traffic through queues that mark, pause or overflow."""
import json
import time

import pytest
import pyverbs.enums as e
from endpoint import MTU, QKEY
from network import Host, linked, run_load, sh, wait_for

pytestmark = pytest.mark.costly
QUEUED_MAX = 256 * 1024


def qdisc(host):
    return json.loads(host.sh(f"tc -s -j qdisc show dev {host.netdev}"))[0]


def red():
    return json.loads(sh("tc -n switch -s -j qdisc show dev to_b"))[-1]


@pytest.mark.parametrize("op, algorithm", [("write", "auto"), ("read", "dcqcn")])
def test_a_marking_switch_closes_the_loop(op, algorithm):
    with linked(Host("a", 1), Host("b", 2), switch=True) as (a, b):
        (b.sysfs / "congestion_control").write_text(algorithm)
        sh("tc -n switch qdisc add dev to_b root handle 1: tbf rate 2mbit burst 4k limit 1m\n"
           "tc -n switch qdisc add dev to_b parent 1: red limit 300000 min 3000 max 9000"
           " avpkt 1100 burst 4 probability 0.5 bandwidth 2mbit ecn")
        run_load(*((a, b) if op == "write" else (b, a)), op=op, size=40000, count=2, qps=2,
                 check="all", timeout=20)
        wait_for(lambda: not red()["backlog"], "the port to drain")
        marked = red()["marked"]
        # A probe that was still queued at the end finds its QP gone.
        assert marked - b.counter("rx_no_qp") <= b.counter("np_ecn_marked_roce_packets") <= marked
        assert 0 < a.counter("rp_cnp_handled") <= b.counter("np_cnp_sent") <= marked


class TestLocalQueue:
    @pytest.fixture(scope="class")
    def hosts(self):
        with linked(Host("a", 1), Host("b", 2)) as pair:
            yield pair

    @pytest.fixture
    def shape(self, hosts):
        a = hosts[0]
        yield lambda how: a.sh(f"tc qdisc replace dev {a.netdev} root tbf burst 2k {how}")
        a.sh(f"tc qdisc delete dev {a.netdev} root")

    def test_a_paused_queue_holds_datagrams_back(self, hosts, endpoint, shape):
        count = 400
        a = endpoint(hosts[0], e.IBV_QPT_UD, depth=count).start_datagrams()
        target = a.ah(hosts[1].address[4]), 9, QKEY
        shape("rate 8bit limit 10m")
        for number in range(1, count + 1):
            a.post(e.IBV_WR_SEND, [a.sge(0, MTU)], target,
                   flags=e.IBV_SEND_SIGNALED if number == count else 0)
        assert a.is_quiet() and 0 < qdisc(a.host)["backlog"] <= QUEUED_MAX

        shape("rate 1gbit limit 10m")
        a.host.sh(f"ping -c 1 -W 0.1 {hosts[1].address[4]} || true")  # wakes the qdisc
        a.completion()
        assert qdisc(a.host)["drops"] == 0

    def test_a_paused_queue_holds_read_responses_back(self, hosts, connect, shape):
        a, b = connect(size=1 << 20, timeout=22, rd_atomic=16)
        b.post(e.IBV_WR_RDMA_READ, [b.sge(0, b.size)], a.target())
        b.completion()
        b.write(0, bytes(b.size))
        a.host.set_segmentation("off")
        shape("rate 8bit limit 10m")
        b.post(e.IBV_WR_RDMA_READ, [b.sge(0, b.size)], a.target())
        time.sleep(0.2)
        assert 50 * MTU < qdisc(a.host)["backlog"] < 240 * MTU, "less than the window"

        a.host.set_segmentation("auto")
        shape("rate 1gbit limit 10m")
        a.host.sh(f"ping -c 1 -W 0.1 {hosts[1].address[4]} || true")
        b.completion()
        assert b.read() == a.read()

    @pytest.mark.parametrize("op", ["write", "read"])
    def test_what_a_full_queue_drops_is_sent_again_unasked(self, hosts, shape, settings, op):
        a, b = hosts
        settings(a, segmentation="off")
        shape("rate 4mbit limit 4k")

        def counts():
            return a.counter("tx_local_drops"), sum(
                b.counter(name) for name in ("out_of_sequence", "implied_nak_seq_err"))
        before = counts()
        run_load(*(hosts if op == "write" else hosts[::-1]), op=op, size=100000, count=2,
                 check="all", timeout=20)
        drops, gaps = (new - old for new, old in zip(counts(), before))
        assert drops > 4 * gaps, "the few gaps are packets that overtook on the other CPU"

    def test_a_queue_that_takes_nothing_ends_in_an_error(self, hosts, shape):
        shape("rate 8bit limit 1")
        with pytest.raises(AssertionError, match="retry counter exceeded"):
            run_load(*hosts, size=8192, count=1, timeout=10)

    @pytest.mark.stock_kernel
    @pytest.mark.parametrize("child", ["bfifo limit 1500", "fq", "fq_codel", "sfq limit 8"])
    def test_datagrams_outlast_any_qdisc_and_their_address_handle(self, hosts, endpoint, shape,
                                                                  child):
        count = 150
        a, b = (endpoint(host, e.IBV_QPT_UD, depth=count).start_datagrams() for host in hosts)
        shape("rate 2mbit limit 30k")
        a.host.sh(f"tc qdisc add dev a0 parent {qdisc(a.host)['handle']}1 {child}")
        ah, requests = a.ah(b.address), []
        for _ in range(count):
            b.post_recv([b.sge(0, 1040)])
            requests.append(a.request(e.IBV_WR_SEND, [a.sge(0, 1000)], (ah, b.qpn, QKEY),
                                      next_wr=requests[-1] if requests else None))
        a.qp.post_send(requests[-1])
        ah.close()
        for end in count * [a, b]:
            end.completion()

    @pytest.mark.stock_kernel
    @pytest.mark.parametrize("child", ["fq", "pfifo limit 1"])
    def test_so_does_a_uc_message(self, hosts, endpoint, shape, child):
        a, b = (endpoint(host, e.IBV_QPT_UC, size=1 << 18) for host in hosts)
        for near, far in (a, b), (b, a):
            near.connect_unreliably(far.address, far.qpn)
        shape("rate 4mbit limit 30k")
        a.host.sh(f"tc qdisc add dev a0 parent {qdisc(a.host)['handle']}1 {child}")
        b.post_recv([b.sge(0, b.size)])
        a.post(e.IBV_WR_SEND, [a.sge(0, a.size)])
        b.completion()
        assert b.read() == a.read()

    def test_datagrams_do_not_wait_for_ever_for_a_queue_that_takes_nothing(self, hosts, endpoint,
                                                                           shape):
        a = endpoint(hosts[0], e.IBV_QPT_UD).start_datagrams()
        target = a.ah(hosts[1].address[4]), 9, QKEY
        shape("rate 8bit limit 1")
        for _ in range(10):
            a.post(e.IBV_WR_SEND, [a.sge(0, MTU)], target)
            a.completion()
