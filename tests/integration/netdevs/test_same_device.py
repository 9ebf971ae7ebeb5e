# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A device that sends to itself, which skips the IP stack unless something there is watching."""
import pytest
from network import BUILD, run_load, sh
from programs import running
from why import inject


def goes_through_lo(host):
    def frames():
        return int(host.sh("cat /sys/class/net/lo/statistics/tx_packets"))

    before, bytes_before = frames(), host.counter("rx_bytes")
    run_load(host, host, size=30001, count=4, depth=2, check="all")
    assert host.counter("rx_bytes") - bytes_before > 4 * 30001
    return frames() > before


@pytest.mark.every_kernel
@pytest.mark.parametrize("version", [4, 6])
def test_every_operation_keeps_out_of_the_stack(hosts, version):
    a = hosts[0]
    on_lo, on_link = a.sh("cat /sys/class/net/lo/statistics/tx_packets"), a.sent_on_link()[0]
    for load in (dict(op="write"), dict(op="read"), dict(op="send"), dict(op="add", size=8),
                 dict(op="send", type="uc"), dict(op="send", type="ud", size=700),
                 dict(size=61, depth=64, count=200)):
        run_load(a, a, version, check="all", **{"size": 70001, "count": 6, "depth": 3, **load})
    assert a.sh("cat /sys/class/net/lo/statistics/tx_packets") == on_lo
    assert a.sent_on_link()[0] - on_link < 500, "only the MLD reports of a new link"


@pytest.mark.costly
@pytest.mark.parametrize("start, stop", [
    ("tc qdisc add dev lo root pfifo", "tc qdisc delete dev lo root"),
    *((f"nft 'table inet t {{ chain c {{ type filter hook {hook} priority 0; }}; }}'",
       "nft delete table inet t") for hook in ("output", "input")),
], ids=["qdisc", "output", "input"])
def test_an_observer_gets_the_packets(hosts, start, stop):
    hosts[0].sh(start)
    assert goes_through_lo(hosts[0])
    hosts[0].sh(stop)
    assert not goes_through_lo(hosts[0])


@pytest.mark.every_kernel
@pytest.mark.stock_kernel
@pytest.mark.parametrize("hook", ["ingress", "egress"])
def test_a_chain_on_lo_can_drop_the_packets(hosts, hook):
    hosts[0].sh(f"nft 'table netdev t {{ chain c {{ type filter hook {hook} device lo"
                " priority 0; udp dport 4791 drop; }; }'")
    try:
        with pytest.raises(AssertionError, match="retry counter exceeded"):
            run_load(hosts[0], hosts[0], count=1, timeout=10)
    finally:
        hosts[0].sh("nft delete table netdev t")
    assert not goes_through_lo(hosts[0])


@pytest.mark.costly
def test_so_do_a_capture_and_a_rule(hosts):
    tap = "import socket; s = socket.socket(17, 3); s.bind(('lo', 3)); print(flush=True); " \
          "import signal; signal.pause()"
    with running(hosts[0], ["python3", "-Sc", tap]) as capture:
        capture.stdout.readline()
        assert goes_through_lo(hosts[0])
    inject(hosts[0], "drop nth=1000000")
    assert goes_through_lo(hosts[0])
    inject(hosts[0], "--clear")
    assert not goes_through_lo(hosts[0])


def test_the_verbs_tests_pass_there_too(hosts):
    sh(f"DEVICE_A={hosts[0].spec()} DEVICE_B={hosts[0].spec()} {BUILD}/verbs-tests"
       " --gtest_filter='Windows.*:Lifetimes.*:Kinds.*:Paging.Each*:Paging.AnUn*:Shared.Xrc*'")
