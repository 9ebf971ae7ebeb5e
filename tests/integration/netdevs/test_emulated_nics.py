# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Basic traffic over Linux's own drivers, for the NICs that QEMU has put on one hub."""
import json

import pytest
from network import Host, run_load, sh, wait_for
from nics import on_netdevs
from programs import run_between
from tool import ask

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["e1000e", "vmxnet3"])
def hosts(request):
    pair = Host("a", 1), Host("b", 2)
    sh(f"modprobe {request.param}")
    for host, link in zip(pair, sh("ls -d /sys/bus/pci/drivers/*/*/net/*").split(), strict=True):
        sh(f"ip link set {link.rsplit('/')[-1]} name {host.netdev}")
    with on_netdevs(*pair):
        for host in pair:
            wait_for(lambda: "ACTIVE" in (host.sysfs / "ports/1/state").read_text(), "the link")
        yield pair
    sh(f"rmmod {request.param}")


@pytest.mark.parametrize("op", ["write", "read", "send"])
def test_checked_data(hosts, op):
    for version in 4, 6:
        for size in 1, 50001:
            run_load(*hosts, version, op=op, size=size, count=10, qps=2, check="all", timeout=20)
    assert not any(host.counter(name) for host in hosts
                   for name in ("rx_icrc_encapsulated", "train_fallbacks"))


@pytest.mark.parametrize("program, cm", [("rping", True), ("ibv_ud_pingpong", False)])
def test_stock_programs(hosts, program, cm):
    run_between(program, cm, *hosts)


def test_the_doctor_knows_who_skips_gro(hosts):
    a, b = hosts
    features, = json.loads(a.sh("ethtool --json -k a0"))
    fixes = [each["fix"] for each in ask(a, "doctor", b.address[4])["findings"]
             if each["check"] == "offloads"]
    assert fixes == ["ethtool -K a0 lro off"] * features["large-receive-offload"]["active"]
