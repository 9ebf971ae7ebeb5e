# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs of middle packets, trains on UC and UD, and a device that sends to itself."""
import socket

import pytest
import pyverbs.enums as e
from endpoint import MTU, QKEY
from network import BUILD, Host, linked, run_load, sh
from programs import running
from why import inject

pytestmark = pytest.mark.since_release
UDP_SEGMENT, IP_MTU_DISCOVER, IP_PMTUDISC_DO = 103, 10, 2


def post_list(end, opcode, sges, target):
    requests = [None]
    for sge in reversed(sges):
        requests.append(end.request(opcode, [sge], target, next_wr=requests[-1]))
    end.qp.post_send(requests[-1])


class TestRuns:
    @pytest.mark.every_kernel
    @pytest.mark.parametrize("opcode", [e.IBV_WR_RDMA_WRITE, e.IBV_WR_RDMA_READ, e.IBV_WR_SEND])
    def test_any_layout_arrives_whole_across_the_psn_wrap(self, hosts, connect, opcode):
        a, b = connect(psn=0xffffff - 70)
        errors = [host.counter("rx_icrc_encapsulated") for host in hosts]
        for offset in 0, 1, 4095, 1021:
            sges = [a.sge(offset, 20000), a.sge(30000, 5), a.sge(31000 + offset, 15000)]
            if opcode == e.IBV_WR_SEND:
                b.post_recv([b.sge(offset + 7, 9000), b.sge(offset + 9007, 40000)])
            a.post(opcode, sges, b.target(offset + 7))
            a.completion()
            assert b.read(offset + 7, 35005) == b"".join(
                a.read(sge.addr - a.mr.buf, sge.length) for sge in sges)
            a.write(0, a.read(3, 50000))
        assert [host.counter("rx_icrc_encapsulated") for host in hosts] == errors

    @pytest.mark.costly
    @pytest.mark.parametrize("damaged", [1, 2, 5])
    def test_no_byte_of_a_damaged_packet_is_placed(self, hosts, endpoint, damaged):
        from wire import ETHERNET, PORT, Op, Peer, reth

        a = endpoint(hosts[0])
        a.connect("192.0.2.2", Peer.QPN, timeout=0)
        before, bodies = a.read(), [bytes([n + 1]) * MTU for n in range(7)]
        peer = Peer.__new__(Peer)
        peer.host, peer.end = hosts[1], a

        def packet(opcode, psn, body, ip_id):
            frame = peer.build(opcode, psn, body, ip={"id": ip_id}, udp={"sport": 69})
            return bytearray(frame[ETHERNET + 28:])

        train = [packet(Op.WRITE_MIDDLE, n + 1, body, n) for n, body in enumerate(bodies[1:])]
        train[damaged][-100] ^= 1
        script = f"""import socket
s = socket.socket(type=socket.SOCK_DGRAM); s.bind(("192.0.2.2", 69))
s.setsockopt(socket.SOL_IP, {IP_MTU_DISCOVER}, {IP_PMTUDISC_DO})
s.sendto({bytes(packet(Op.WRITE_FIRST, 0, reth(a.target(), 9 * MTU) + bodies[0], 0))},
         ("192.0.2.1", {PORT}))
s.setsockopt({socket.SOL_UDP}, {UDP_SEGMENT}, {len(train[0])})
s.sendto({b"".join(train)}, ("192.0.2.1", {PORT}))"""
        errors = hosts[0].counter("rx_icrc_encapsulated")
        hosts[1].sh(f"python3 -S - <<'PYTHON'\n{script}\nPYTHON")
        assert hosts[0].counter("rx_icrc_encapsulated") == errors + 1
        good = b"".join(bodies[:damaged + 1])
        assert a.read() == good + before[len(good):]


class TestSameDevice:
    @staticmethod
    def goes_through_lo(host):
        def frames():
            return int(host.sh("cat /sys/class/net/lo/statistics/tx_packets"))

        before, bytes_before = frames(), host.counter("rx_bytes")
        run_load(host, host, size=30001, count=4, depth=2, check="all")
        assert host.counter("rx_bytes") - bytes_before > 4 * 30001
        return frames() > before

    @pytest.mark.every_kernel
    @pytest.mark.parametrize("version", [4, 6])
    def test_every_operation_keeps_out_of_the_stack(self, hosts, version):
        a = hosts[0]
        before = a.sh("cat /sys/class/net/lo/statistics/tx_packets")
        for load in (dict(op="write"), dict(op="read"), dict(op="send"), dict(op="add", size=8),
                     dict(op="send", type="uc"), dict(op="send", type="ud", size=700),
                     dict(size=61, depth=64, count=200)):
            run_load(a, a, version, check="all", **{"size": 70001, "count": 6, "depth": 3, **load})
        assert a.sh("cat /sys/class/net/lo/statistics/tx_packets") == before

    @pytest.mark.costly
    @pytest.mark.parametrize("start, stop", [
        ("tc qdisc add dev lo root pfifo", "tc qdisc delete dev lo root"),
        *((f"nft 'table inet t {{ chain c {{ type filter hook {hook} priority 0; }}; }}'",
           "nft delete table inet t") for hook in ("output", "input")),
    ], ids=["qdisc", "output", "input"])
    def test_an_observer_gets_the_packets(self, hosts, start, stop):
        hosts[0].sh(start)
        assert self.goes_through_lo(hosts[0])
        hosts[0].sh(stop)
        assert not self.goes_through_lo(hosts[0])

    @pytest.mark.every_kernel
    @pytest.mark.stock_kernel
    @pytest.mark.parametrize("hook", ["ingress", "egress"])
    def test_a_chain_on_lo_can_drop_the_packets(self, hosts, hook):
        hosts[0].sh(f"nft 'table netdev t {{ chain c {{ type filter hook {hook} device lo"
                    " priority 0; udp dport 4791 drop; }; }'")
        try:
            with pytest.raises(AssertionError, match="retry counter exceeded"):
                run_load(hosts[0], hosts[0], count=1, timeout=10)
        finally:
            hosts[0].sh("nft delete table netdev t")
        assert not self.goes_through_lo(hosts[0])

    @pytest.mark.costly
    def test_so_do_a_capture_and_a_rule(self, hosts):
        tap = "import socket; s = socket.socket(17, 3); s.bind(('lo', 3)); print(flush=True); " \
              "import signal; signal.pause()"
        with running(hosts[0], ["python3", "-Sc", tap]) as capture:
            capture.stdout.readline()
            assert self.goes_through_lo(hosts[0])
        inject(hosts[0], "drop nth=1000000")
        assert self.goes_through_lo(hosts[0])
        inject(hosts[0], "--clear")
        assert not self.goes_through_lo(hosts[0])

    def test_the_verbs_tests_pass_there_too(self, hosts):
        sh(f"DEVICE_A={hosts[0].spec()} DEVICE_B={hosts[0].spec()} {BUILD}/verbs-tests"
           " --gtest_filter='Windows.*:Lifetimes.*:Kinds.*:Paging.Each*:Paging.AnUn*:Shared.Xrc*'")


# Last, as its hosts unload the module.
@pytest.mark.parametrize("qp_type", [e.IBV_QPT_UC, e.IBV_QPT_UD], ids=["uc", "ud"])
@pytest.mark.costly
class TestUnreliableTrains:
    @pytest.fixture(scope="class")
    def hosts(self):
        with linked(Host("c", 1), Host("d", 2), switch=True) as pair:
            yield pair

    @staticmethod
    def sends_trains(hosts, endpoint, qp_type):
        a, b = (endpoint(host, qp_type) for host in hosts)
        grh, target = 40 * (qp_type == e.IBV_QPT_UD), None
        for end, peer in (a, b), (b, a):
            end.start_datagrams() if grh else end.connect_unreliably(peer.address, peer.qpn)
        if grh:
            target = a.ah(b.address), b.qpn, QKEY
        sizes = [900, 900, 900, 17, 900, 900, 1000]
        for n, size in enumerate(sizes):
            b.post_recv([b.sge(2000 * n, 2000)])
        trains = hosts[0].counter("tx_trains")
        post_list(a, e.IBV_WR_SEND, [a.sge(n, size) for n, size in enumerate(sizes)], target)
        for n, size in enumerate(sizes):
            a.completion()
            assert b.completion().byte_len == grh + size
            assert b.read(2000 * n + grh, size) == a.read(n, size)
        return hosts[0].counter("tx_trains") > trains

    def test_go_by_the_setting_and_by_what_rc_has_shown(self, hosts, endpoint, settings, qp_type):
        version = {e.IBV_QPT_UC: 4, e.IBV_QPT_UD: 6}[qp_type]

        def sends_trains():
            return self.sends_trains(hosts, lambda *args: endpoint(*args, version=version), qp_type)

        assert not sends_trains()
        settings(hosts[0], segmentation="on")
        assert sends_trains()
        settings(hosts[0], segmentation="auto")
        run_load(*hosts, version, op="send", size=16384, count=20, depth=1)
        assert sends_trains()
        settings(hosts[0], segmentation="off")
        assert not sends_trains()
