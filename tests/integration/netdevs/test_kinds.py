# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Devices on bonds, tunnels and the loopback. test_link.py has VLANs, bridges and macvlans."""
import contextlib
import fcntl
import os
import select
import struct
import threading

import pytest
import pyverbs.enums as e
from network import sh, wait_for
from programs import run_between
from tool import adopt, only_device

pytestmark = pytest.mark.stock_kernel
TUNSETIFF = 0x400454ca
TUN_WITHOUT_HEADER = 0x1001


def bring_up(host, netdev):
    """The IPv6 address comes after the device, which must notice it."""
    host.sh(f"ip link set {netdev} up; ip address add 198.51.100.{host.number}/24 dev {netdev}")
    outcome = only_device(host, "up", netdev, "--timeout", 120)
    twin = adopt(host, outcome["device"])
    twin.netdev, twin.notes = netdev, outcome["notes"]
    twin.address = {4: f"198.51.100.{host.number}", 6: f"2001:db8:1::{host.number}"}
    host.sh(f"ip address add {twin.address[6]}/64 dev {netdev} nodad")
    return twin


def check_verbs(endpoint, a, b):
    for version in 4, 6:
        near, far = endpoint(a, version=version), endpoint(b, version=version)
        near.connect(far.address, far.qpn)
        far.connect(near.address, near.qpn)
        for opcode, offset in (e.IBV_WR_RDMA_WRITE, 0), (e.IBV_WR_RDMA_READ, 30000):
            near.post(opcode, [near.sge(offset, 30000)], far.target(offset))
            near.completion()
        assert near.read(0, 60000) == far.read(0, 60000)
    assert a.counter("rx_icrc_encapsulated") == b.counter("rx_icrc_encapsulated") == 0


def test_vxlan(bare, endpoint):
    for host, peer in bare, bare[::-1]:
        host.sh(f"ip link add over type vxlan id 7 dstport 4789 remote {peer.address[4]}")
    a, b = (bring_up(host, "over") for host in bare)
    run_between("rping", True, a, b)
    check_verbs(endpoint, a, b)


def test_a_connection_outlives_a_bonds_failover(bare, endpoint):
    sh("ip link add a1 netns a type veth peer name b1 netns b")
    for host in bare:
        host.sh(f"""ip link set {host.netdev} down; ip address flush dev {host.netdev}
                    ip link add both type bond mode active-backup miimon 100
                    for port in 0 1; do ip link set {host.name}$port master both; done""")
    bare[1].sh("ip link set both up")
    a, b = (bring_up(host, "both") for host in bare)
    run_between("rping", True, a, b)

    near, far = endpoint(a), endpoint(b)
    near.connect(far.address, far.qpn, timeout=20)
    far.connect(near.address, near.qpn)
    active = a.sh("cat /sys/class/net/both/bonding/active_slave").strip()
    a.sh(f"ip link set {active} down")
    near.post(e.IBV_WR_RDMA_WRITE, [near.sge(0, 30000)], far.target())
    near.completion()
    assert near.read(0, 30000) == far.read(0, 30000)


def test_the_loopback(bare, endpoint):
    a, b = (bring_up(host, "lo") for host in bare)
    assert "only plain verbs" in a.notes[0]
    assert (a.sysfs / "node_guid").read_text() != (b.sysfs / "node_guid").read_text()
    check_verbs(endpoint, a, a)
    a.address = {4: "127.0.0.1", 6: "::1"}
    check_verbs(endpoint, a, a)


@contextlib.contextmanager
def joined_tuns(hosts):
    ends = [os.open("/dev/net/tun", os.O_RDWR) for _ in hosts]
    done = threading.Event()

    def relay():
        while not done.is_set():
            for end in select.select(ends, [], [], 0.1)[0]:
                with contextlib.suppress(OSError):  # the other end is not up yet
                    os.write(sum(ends) - end, os.read(end, 65536))

    for host, end in zip(hosts, ends):
        fcntl.ioctl(end, TUNSETIFF, struct.pack("16sH22x", b"pipe", TUN_WITHOUT_HEADER))
        sh(f"ip link set pipe netns {host.name}")
    thread = threading.Thread(target=relay)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        for end in ends:
            os.close(end)


def test_tun(bare, endpoint):
    sh("modprobe tun")
    with joined_tuns(bare):
        a, b = (bring_up(host, "pipe") for host in bare)
        check_verbs(endpoint, a, b)
    wait_for(lambda: not a.sysfs.exists(), "the device to go with its netdev")


def test_a_bond_of_tuns_can_be_deleted(bare, kernel_log):
    a = bare[0]
    a.sh("""modprobe tun; ip tuntap add pipe mode tun; ip link add both type bond mode active-backup
            ip link set pipe master both; ip link set both up
            ip address add 198.51.100.1/24 dev both; rdma link add held type rove netdev pipe""")
    adopt(a, "held").gid_index("198.51.100.1")
    a.sh("ip link delete both")
    assert "both" not in a.sh("ls /sys/class/net")
    assert all("(slave pipe)" in line for line in kernel_log())


@pytest.mark.applications
def test_wireguard(bare, endpoint, tmp_path):
    keys = {host.name: sh(f"umask 077; wg genkey | tee {tmp_path / host.name} | wg pubkey").strip()
            for host in bare}
    for host, peer in bare, bare[::-1]:
        host.sh(f"""ip link add secret type wireguard
            wg set secret listen-port 51820 private-key {tmp_path / host.name} \\
                peer {keys[peer.name]} endpoint {peer.address[4]}:51820 \\
                allowed-ips 198.51.100.0/24,2001:db8:1::/64""")
    check_verbs(endpoint, *(bring_up(host, "secret") for host in bare))
