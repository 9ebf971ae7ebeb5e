# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""RC over links that lose, damage or reorder packets. The load generator checks each byte."""
import pytest
from network import Host, linked, recoveries, run_load, sh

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

    @pytest.mark.costly
    @pytest.mark.parametrize("load", ["write", "send"])
    def test_a_responder_that_asks_for_whole_messages(self, pair, settings, load):
        settings(pair[1], nak_whole_messages="on")
        self.test_loss_and_corruption(pair, load, 4)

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
