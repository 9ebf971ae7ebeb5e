# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Faults that users have reported of software RDMA, and that no other file has a test for."""
import contextlib
import re
from pathlib import Path

import pytest
import pyverbs.enums as e
from network import BUILD, Host, gid_of, linked, sh, wait_for
from programs import output_of, running, wait_while_running
from pyverbs.qp import QP, QPInitAttr

pytestmark = [pytest.mark.soak, pytest.mark.costly]

GROUP = "239.1.1.1"


class TestOnALink:
    @pytest.fixture(scope="class")
    def hosts(self):
        with linked(Host("a", 1), Host("b", 2)) as pair:
            yield pair

    def test_a_stream_into_a_shallow_receive_queue_draws_no_storm(self, hosts, connect):
        a, b = connect(depth=32, rnr_timer=1)
        before = hosts[1].counter("out_of_sequence"), hosts[0].counter("packet_seq_err")
        refusals = hosts[1].counter("out_of_buffer")
        for number in range(32):
            a.post(e.IBV_WR_SEND, [a.sge(number, 64)], wr_id=number)
        for number in range(32):
            b.post_recv([b.sge(0, 64)])
            b.completion()
            assert (a.completion().wr_id, b.read(0, 64)) == (number, a.read(number, 64))
        assert hosts[1].counter("out_of_buffer") > refusals
        # However long each wait is, the packets behind the refused one are sent once for it.
        assert hosts[1].counter("out_of_sequence") - before[0] <= 32 * 32
        assert hosts[0].counter("packet_seq_err") == before[1]

    def test_qp_numbers_do_not_come_round_again(self, hosts, endpoint):
        a, numbers = endpoint(hosts[0]), set()
        for _ in range(200):
            with contextlib.closing(QP(a.pd, QPInitAttr(e.IBV_QPT_RC, scq=a.cq, rcq=a.cq))) as qp:
                numbers.add(qp.qp_num)
        assert len(numbers) == 200

    @pytest.mark.stock_kernel
    @pytest.mark.counted
    def test_ping_is_answered_on_the_cpu_of_a_saturated_receiver(self, hosts):
        a, b = hosts
        received = b.counter("rx_bytes")
        with running(a, [BUILD / "rove-load", a.spec(), b.spec(), "count=1000000000",
                         "size=1000000", "depth=8", "timeout=20"]) as load:
            wait_while_running(load, lambda: b.counter("rx_bytes") > received + 10**7, "the load")
            with running(a, ["ping", "-c", 20, "-i", 0.01, "-W", 30, b.address[4]]) as ping:
                output = output_of(ping)
            assert load.poll() is None
        print(output)
        assert " 0% packet loss" in output
        assert float(re.search(r"([\d.]+)/[\d.]+ ms", output)[1]) < 10, "the slowest, in ms"

    @pytest.mark.stock_kernel
    def test_a_32_bit_program(self, hosts):
        a = hosts[0]
        node, = (path.name for path in Path("/sys/class/infiniband_verbs").glob("uverbs*")
                 if (path / "ibdev").read_text().strip() == a.device)
        assert sh(f"{BUILD}/rove-narrow /dev/infiniband/{node} {a.gid_index(a.address[4])} "
                  f"{gid_of(a.address[4])}") == "32 bits: narrow\n"

    @pytest.mark.stock_kernel
    def test_a_new_link_is_ready_at_once(self, hosts, amount):
        a, b = hosts
        a.sh(amount(3, 100) * f"""rdma link delete {a.device}
            rdma link add {a.device} type rove netdev {a.netdev}
            {BUILD}/rove-load {a.spec()} {b.spec()} count=1 depth=1 size=64 timeout=0\n""")


@pytest.mark.stock_kernel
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
