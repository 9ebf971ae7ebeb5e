# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Trains: several packets in one skb, which a peer may merge, refuse or find damaged."""
import socket

import pytest
import pyverbs.enums as e
from endpoint import MTU, QKEY
from network import Host, linked, recoveries, run_load

UDP_SEGMENT, IP_MTU_DISCOVER, IP_PMTUDISC_DO = 103, 10, 2


def post_list(end, opcode, sges, target):
    requests = [None]
    for sge in reversed(sges):
        requests.append(end.request(opcode, [sge], target, next_wr=requests[-1]))
    end.qp.post_send(requests[-1])


class TestReliableTrains:
    @pytest.fixture
    def pair(self):
        with linked(Host("a", 1), Host("b", 2)) as hosts:
            yield hosts

    @staticmethod
    def firewall(host, rule):
        host.sh("nft 'add table inet t; add chain inet t c { type filter hook input priority 0; };"
                f" add rule inet t c udp dport 4791 {rule}'")

    @pytest.mark.costly
    def test_merged_by_gro_they_arrive_intact(self, pair):
        for host in pair:
            host.split_trains()
            host.sh(f"ethtool -K {host.netdev} gro on")
        for version in 4, 6:
            for op, receiver in ("write", pair[1]), ("send", pair[1]), ("read", pair[0]):
                merged = receiver.counter("rx_trains")
                run_load(*pair, version, op=op, size=50001, count=5, check="all", timeout=20)
                assert receiver.counter("rx_trains") > merged
        assert sum(host.counter(name) for host in pair
                   for name in ("rx_icrc_encapsulated", "out_of_sequence")) == 0

    @pytest.mark.costly
    def test_a_peer_that_drops_them_gets_single_frames(self, pair):
        """A fallback takes three lost trains. But each loss has the window paced for some hundred
        packets, which then leave one by one. So the load must outlast that pacing.
        """
        for host in pair:
            self.firewall(host, "udp checksum != 0 drop")
        for version in 4, 6:
            for op, sender in ("write", pair[0]), ("read", pair[1]):
                fallbacks = sender.counter("train_fallbacks")
                run_load(*pair, version, op=op, size=50001, count=60, check="all", timeout=16)
                assert sender.counter("train_fallbacks") > fallbacks

    @pytest.mark.costly
    def test_forced_on_they_never_fall_back(self, pair):
        self.firewall(pair[1], "udp checksum != 0 drop")
        pair[0].set_segmentation("on")
        with pytest.raises(AssertionError, match="retry counter exceeded"):
            run_load(*pair, size=8192, count=1, timeout=10)
        assert (pair[0].counter("train_fallbacks"), pair[1].counter("rx_packets")) == (0, 0)

    @pytest.mark.stock_kernel
    def test_once_one_is_through_loss_is_just_loss(self, pair):
        self.firewall(pair[1], "numgen inc mod 10 == 9 drop")
        run_load(*pair, size=20001, count=20, check="all", timeout=16)
        assert recoveries(*pair) > 0 and pair[0].counter("train_fallbacks") == 0

    @pytest.mark.costly
    @pytest.mark.parametrize("version", [4, 6])
    def test_they_obey_ipsec_policy(self, pair, version):
        a, b = pair
        a.set_segmentation("on")
        b.sh(f"ip xfrm policy add src {a.address[version]} dst {b.address[version]} dir in"
             " action block")
        with pytest.raises(AssertionError, match="retry counter exceeded"):
            run_load(a, b, version, size=8192, count=1, timeout=10)
        assert a.counter("tx_trains") > 0 and b.counter("rx_packets") == 0

    @pytest.mark.costly
    def test_a_train_that_a_queue_cuts_short_is_just_loss(self, pair):
        a, b = pair
        a.sh(f"tc qdisc add dev {a.netdev} root tbf rate 20mbit burst 4k limit 5k")
        run_load(a, b, size=1 << 18, depth=1, count=1, check="all")
        assert recoveries(a, b) > 0

    @pytest.mark.costly
    @pytest.mark.parametrize("damaged", [1, 2, 5])
    def test_no_byte_of_a_damaged_packet_is_placed(self, pair, endpoint, damaged):
        from wire import ETHERNET, PORT, Op, Peer, reth

        a = endpoint(pair[0])
        a.connect("192.0.2.2", Peer.QPN, timeout=0)
        before, bodies = a.read(), [bytes([n + 1]) * MTU for n in range(7)]
        peer = Peer.__new__(Peer)
        peer.host, peer.end = pair[1], a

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
        errors = pair[0].counter("rx_icrc_encapsulated")
        pair[1].sh(f"python3 -S - <<'PYTHON'\n{script}\nPYTHON")
        assert pair[0].counter("rx_icrc_encapsulated") == errors + 1
        good = b"".join(bodies[:damaged + 1])
        assert a.read() == good + before[len(good):]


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
