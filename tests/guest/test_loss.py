# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""RC over links that lose, damage, merge or refuse packets. The load generator checks each byte."""
import pytest
from network import Host, linked, run_load, sh

LOADS = {
    "write": dict(op="write", size=20001, count=60),
    "read": dict(op="read", size=100001, count=12, depth=4),
    "send": dict(op="send", size=20001, count=60),
    "add": dict(op="add", count=600),
    "small_reads": dict(op="read", size=1500, count=400),
}


def damage(faults):
    sh("".join(f"tc -n switch qdisc replace dev to_{name} root netem limit 5000 {faults}\n"
               for name in "ab"))


def recoveries(*hosts):
    names = "packet_seq_err", "implied_nak_seq_err", "local_ack_timeout_err", "duplicate_request"
    return sum(host.counter(name) for host in hosts for name in names + ("out_of_sequence",))


class TestDamagedLink:
    @pytest.fixture(scope="class")
    def pair(self):
        with linked(Host("a", 1), Host("b", 2), switch=True) as hosts:
            for host in hosts:
                host.sh(f"ethtool -K {host.netdev} sg off")  # netem corrupts only an skb's head
            yield hosts

    @pytest.mark.parametrize("version", [4, 6])
    @pytest.mark.parametrize("load", LOADS)
    @pytest.mark.costly_except("write-4", "read-4")
    def test_loss_and_corruption(self, pair, load, version):
        damage("loss 1% corrupt 1%")
        before = recoveries(*pair)
        run_load(*pair, version, check="all", psn=0xffff00, **LOADS[load])
        assert recoveries(*pair) > before

    def test_the_icrc_catches_corruption_where_udp_has_no_checksum(self, pair):
        a, b = pair
        damage("corrupt 2%")
        errors = b.counter("rx_icrc_encapsulated")
        a.set_segmentation("off")
        run_load(a, b, check="all", **LOADS["send"])
        a.set_segmentation("auto")
        assert b.counter("rx_icrc_encapsulated") > errors

    @pytest.mark.parametrize("load", LOADS)
    @pytest.mark.costly_except("send", "small_reads")
    def test_duplication_and_reordering(self, pair, load):
        damage("duplicate 2% delay 200us reorder 2%")
        before = recoveries(*pair)
        run_load(*pair, check="all", **LOADS[load])
        assert recoveries(*pair) > before


@pytest.mark.costly
class TestDamagedLinkToRxe:
    @pytest.fixture(scope="class")
    def pair(self):
        with linked(Host("a", 1), Host("b", 2, "rxe", True), switch=True) as hosts:
            damage("loss 1% corrupt 1%")
            yield hosts

    @pytest.mark.parametrize("role", ["requester", "responder"])
    @pytest.mark.parametrize("load", LOADS)
    def test_loss_and_corruption(self, pair, load, role):
        before = recoveries(pair[0])
        run_load(*(pair if role == "requester" else pair[::-1]), check="all", **LOADS[load])
        assert recoveries(pair[0]) > before


class TestTrains:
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
        for host in pair:
            self.firewall(host, "udp checksum != 0 drop")
        for version in 4, 6:
            for op, sender in ("write", pair[0]), ("read", pair[1]):
                fallbacks = sender.counter("train_fallbacks")
                run_load(*pair, version, op=op, size=50001, count=5, check="all", timeout=16)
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
