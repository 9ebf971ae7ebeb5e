# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Namespace modes, users without privilege, and the host's own rules for what may pass."""
import re
import subprocess
from pathlib import Path

import pytest
import pyverbs.enums as e
from network import BUILD, TOP, Host, configure, linked, sh, wait_for
from programs import next_port, run_pair, sending
from tool import AS_NOBODY, bare_hosts, only_device, run

pytestmark = pytest.mark.stock_kernel


def set_mode(mode):
    """It can change only once the last namespace has been cleaned up."""
    wait_for(lambda: subprocess.run(["rdma", "system", "set", "netns", mode],
                                    capture_output=True).returncode == 0, "namespaces to go", 200)


def rping(client, server):
    port = next_port()
    words = ["rping", "-a", server.address[4], "-p", port, "-C", 3, "-V"]
    assert "rdma-ping-2" in run_pair(client, words + ["-c", "-v"], server, words + ["-s"], port,
                                     cm=True)


@pytest.mark.every_kernel
def test_exclusive_mode():
    set_mode("exclusive")
    try:
        with bare_hosts() as (a, b):
            names = [only_device(host, "up", host.netdev)["device"] for host in (a, b)]
            # Newer kernels give each namespace its own names.
            assert names in (["rove0", "rove1"], ["rove0", "rove0"])
            assert [host.sh("ls /sys/class/infiniband") for host in (a, b)] == [
                f"{name}\n" for name in names]
            assert sh("ls /sys/class/infiniband") == ""
            rping(a, b)

            # As container runtimes do: the device goes one way and its netdev stays.
            sh("ip netns add c; ip netns exec a rdma dev set rove0 netns c")
            assert sh("ip netns exec c ls /sys/class/infiniband") == "rove0\n"
            sh("ip netns delete c")
            wait_for(Path("/sys/class/infiniband/rove0").exists, "the device to come home", 120)
            sh("rdma dev set rove0 netns a")
            rping(a, b)

            # As CNI plugins do: the netdev goes first, and the device follows it.
            pod = Host("c", 1)
            pod.netdev = a.netdev
            sh("ip netns add c; ip -n a link set a0 netns c\n"
               "ip netns exec a rdma dev set rove0 netns c")
            configure(pod, b)
            wait_for(lambda: "c000:0201" in pod.sh("cat /sys/class/infiniband/*/ports/1/gids/?"),
                     "the GID")
            rping(pod, b)

            sh("ip netns delete a; ip netns delete b; ip netns delete c")
            set_mode("shared")
            wait_for(lambda: sh("ls /sys/class/infiniband") == "", "the devices to go", 120)
    finally:
        sh("[ ! -e /run/netns/c ] || ip netns delete c")
        set_mode("shared")


def test_a_container_on_a_macvlan_uses_the_hosts_device():
    with linked(Host("a", 1), Host("b", 2)) as (a, b):
        inner = Host("inner", 3)
        sh("ip netns add inner")
        try:
            a.sh("ip link add link a0 name eth0 netns inner type macvlan mode bridge")
            inner.sh("ip link set eth0 up; ip address add 192.0.2.3/24 dev eth0")
            index = a.gid_index("192.0.2.3")
            assert f"index {index}, 192.0.2.3" in run(inner, "show", a.device)
            assert "it serves this network namespace from another" in run(inner, "doctor")
            with sending(a):
                rping(inner, b)
        finally:
            sh("ip netns delete inner")
        wait_for(lambda: "c000:0203" not in (a.sysfs / f"ports/1/gids/{index}").read_text(),
                 "the container's GID to go", 120)


def test_a_user_without_privilege_runs_a_pingpong():
    with linked(Host("a", 1), Host("b", 2)) as (a, b), sending(a, b):
        port = next_port()
        client, server = (
            [*AS_NOBODY.split(), *more, "ibv_rc_pingpong", "-d", host.device, "-p", port, "-n", 5,
             "-c", "-g", host.gid_index(host.address[4])]
            for host, more in ((a, ["unshare", "--user", "--map-root-user"]), (b, [])))
        assert "5 iters" in run_pair(a, client + [b.address[4]], b, server, port)


def test_timestamps_are_of_the_containers_own_clock():
    with linked(Host("a", 1), Host("b", 2)) as (a, b):
        assert "[  PASSED  ] 1 test" in sh(
            f"DEVICE_A={a.spec()} DEVICE_B={b.spec()} unshare --time --monotonic 86400 --fork "
            f"{BUILD}/verbs-tests --gtest_filter=Extended.ATimestamp*")


def firewall(hook):
    return (f"nft 'add table inet t; add chain inet t c {{ type filter hook {hook} priority 0; }};"
            " add rule inet t c udp dport 4791 drop'", "nft delete table inet t")


def ipsec(direction):
    return ("".join(f"ip xfrm policy add src {anywhere} dst {anywhere} proto udp dport 4791"
                    f" dir {direction} tmpl proto esp mode transport\n"
                    for anywhere in ("0.0.0.0/0", "::/0")), "ip xfrm policy flush")


def route(kind):
    commands = [f"ip route {verb} {kind} 192.0.2.2; ip route {verb} {kind} 2001:db8::2"
                for verb in ("add", "delete")]
    return commands if kind != "rule" else [
        f"ip rule {verb} to 192.0.2.2 unreachable; ip -6 rule {verb} to 2001:db8::2 unreachable"
        for verb in ("add", "delete")]


@pytest.mark.every_kernel
@pytest.mark.parametrize("kind", ["prohibit", "blackhole", "unreachable", "rule"])
def test_a_route_that_forbids_a_peer_on_the_link_stops_a_qp(hosts, connect, kind):
    def write(near, far, status):
        near.post(e.IBV_WR_RDMA_WRITE, [near.sge(0, 8)], far.target())
        near.completion(status)

    pairs = [connect(version=version, timeout=14) for version in (4, 6)]
    for pair in pairs:
        write(*pair, e.IBV_WC_SUCCESS)
    forbid, allow = route(kind)
    hosts[0].sh(forbid)
    try:
        for pair in pairs:
            write(*pair, e.IBV_WC_RETRY_EXC_ERR)
    finally:
        hosts[0].sh(allow)


def documented_rules(page):
    text = (TOP / page).read_text()
    return re.search(r"^(?:both\$ )?sudo (nft -f - <<'EOF'\n.*?^EOF)$", text, re.M | re.S)[1]


@pytest.mark.every_kernel
def test_the_documented_firewall_admits_only_the_peers_rove(hosts, connect):
    def forge(source="192.0.2.1"):
        """Returns whether a plain socket's packet has reached the other device."""
        before = b.counter("rx_malformed")
        a.sh(f"{AS_NOBODY} python3 -Sc \"import socket; s = socket.socket(2, 2);"
             f" s.bind(('{source}', 0)); s.sendto(b'x', ('192.0.2.2', 4791))\" || true")
        return b.counter("rx_malformed") > before

    a, b = hosts
    rules = documented_rules("Documentation/security.md")
    assert rules == documented_rules("README.md")
    assert rules == documented_rules("Documentation/walkthrough.md")
    a.sh("ip address add 192.0.2.9/24 dev a0")
    try:
        assert forge() and forge("192.0.2.9")
        b.sh(rules)
        assert forge() and not forge("192.0.2.9")
        a.sh(rules)
        assert not forge()
        near, far = connect()
        near.post(e.IBV_WR_RDMA_WRITE, [near.sge(0, 30000)], far.target())
        near.completion()
        rping(a, b)
    finally:
        a.sh("ip address delete 192.0.2.9/24 dev a0")
        for host in hosts:
            host.sh("nft flush ruleset")


@pytest.mark.parametrize("place, rule", [
    (0, firewall("output")), (1, firewall("input")), (0, ipsec("out")), (1, ipsec("in")),
], ids=["nftables-out", "nftables-in", "ipsec-out", "ipsec-in"])
def test_the_hosts_rules_block_single_packets_and_trains(hosts, connect, place, rule):
    a, b = hosts
    a.set_segmentation("on")

    def write_all(status, timeout):
        for version in 4, 6:
            for size in 8, 30000:
                near, far = connect(version=version, timeout=timeout)
                near.post(e.IBV_WR_RDMA_WRITE, [near.sge(0, size)], far.target())
                near.completion(status)
                assert (far.read(0, size) == near.read(0, size)) == (status == e.IBV_WC_SUCCESS)

    received, trains = b.counter("rx_packets"), b.counter("rx_trains")
    hosts[place].sh(rule[0])
    try:
        write_all(e.IBV_WC_RETRY_EXC_ERR, timeout=10)
        assert b.counter("rx_packets") == received
    finally:
        hosts[place].sh(rule[1])
    write_all(e.IBV_WC_SUCCESS, timeout=18)
    assert b.counter("rx_trains") >= trains + 2
