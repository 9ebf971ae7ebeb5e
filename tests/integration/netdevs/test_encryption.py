# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""RoCE over IPsec, MACsec and WireGuard, set up as Documentation/encryption.md says."""
import contextlib
import random

import pytest
import pyverbs.enums as e
import storage
from encryption import (IPSEC, MACSEC, WAYS, WIREGUARD, capture, encrypt, encrypted,
                        encrypted_in_first_namespace)
from network import Host, linked, recoveries, sh, wait_for
from programs import run_between
from tool import AS_NOBODY, ask
from why import failures

pytestmark = [pytest.mark.applications, pytest.mark.stock_kernel]
SIZE = 65536
SECRET = b"nobody may read this on the wire"
IPV4, IPV6, ESP, UDP, FRAGMENT = b"\x08\x00", b"\x86\xdd", 50, 17, 44


def kind_of(frame):
    """What a frame shows of itself."""
    ethertype, packet = frame[12:14], frame[14:]
    if ethertype not in (IPV4, IPV6):
        return {b"\x88\xe5": "MACsec"}.get(ethertype, "other")
    protocol, payload = (packet[9], packet[20:]) if ethertype == IPV4 else (packet[6], packet[40:])
    if protocol == FRAGMENT or (ethertype == IPV4 and int.from_bytes(packet[6:8], "big") & 0x3fff):
        return "fragment"
    if protocol == UDP:
        return {51820: "WireGuard"}.get(int.from_bytes(payload[2:4], "big"), "UDP")
    return {ESP: "IPsec"}.get(protocol, "other")


@contextlib.contextmanager
def only_encrypted(way, host, nic, at_least):
    """Besides such frames, only those of ARP and the like may cross the NIC in the block."""
    with capture(host, nic) as frames:
        yield
    assert {kind_of(frame) for frame in frames} - {"other"} == {way.heading}
    assert sum(len(frame) for frame in frames if kind_of(frame) == way.heading) > at_least
    assert not any(SECRET in frame for frame in frames)


def pair_of_qps(endpoint, a, b, version, **attributes):
    near, far = endpoint(a, version=version), endpoint(b, version=version)
    near.connect(far.address, far.qpn, **attributes)
    far.connect(near.address, near.qpn, **attributes)
    return near, far


def write(near, far, status=e.IBV_WC_SUCCESS):
    near.write(0, (random.randbytes(32) + SECRET) * (SIZE // 64))
    near.post(e.IBV_WR_RDMA_WRITE, [near.sge(0, SIZE)], far.target())
    near.completion(status)
    assert (near.read() == far.read()) == (status == e.IBV_WC_SUCCESS)


def finding(host, peer, check, **options):
    found, = (each for each in ask(host, "doctor", peer, **options)["findings"]
              if each["check"] == check and (each["level"] != "ok" or check == "encryption"))
    return found


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_nothing_crosses_in_the_clear(way, endpoint):
    with encrypted(way) as (a, b):
        with only_encrypted(way, b, b.nic, 2 * SIZE):
            run_between("rping", True, a, b, way.version)
            near, far = pair_of_qps(endpoint, a, b, way.version)
            write(near, far)
            far.write(0, SECRET[::-1])
            near.post(e.IBV_WR_RDMA_READ, [near.sge(0, SIZE)], far.target())
            near.completion()
        assert near.read() == far.read()
        assert b.counter("rx_icrc_encapsulated") == a.counter("train_fallbacks") == 0
        found = finding(a, b.address[way.version], "encryption")
        assert found["level"] == "ok" and f"are encrypted by {way.heading}" in found["cause"]


@pytest.mark.parametrize("way", [pytest.param(way, marks=[pytest.mark.slow] * (way.version == 6))
                                 for way in WAYS], ids=str)
def test_nvme(way):
    storage.finish_installation()
    with encrypted_in_first_namespace(way) as (_, server, wire), storage.Setup() as setup:
        data = setup.folder() / "data"
        data.write_bytes((random.randbytes(32) + SECRET) * 4096)
        with only_encrypted(way, wire, "b0", 2 * data.stat().st_size):
            storage.serve_nvme(setup, server, version=way.version)
            _, disk = storage.connect_nvme(setup, server, version=way.version)
            sh(f"dd if={data} of={disk} bs=128k oflag=direct\n"
               f"dd if={disk} bs=64k count=4 iflag=direct | cmp - {data}")


@pytest.mark.parametrize("way", IPSEC, ids=str)
class TestIpsec:
    def test_a_connected_qp_follows_the_policy_and_the_keys(self, way, endpoint):
        with linked(Host("a", 1), Host("b", 2)) as (a, b):
            near, far = pair_of_qps(endpoint, a, b, way.version, timeout=16, retry_cnt=3)
            write(near, far)
            assert "are not encrypted" in finding(a, far.address, "encryption")["cause"]
            encrypt(way, a, b)
            with only_encrypted(way, b, b.netdev, SIZE):
                write(near, far)
                a.sh("ip xfrm state flush")
                write(near, far, e.IBV_WC_RETRY_EXC_ERR)
            assert "has no key" in finding(a, far.address, "encryption", status=1)["cause"]

    @pytest.mark.every_kernel
    def test_with_the_kernels_esp_offload(self, way, endpoint):
        """A state that is added while that module is loaded takes GSO skbs whole."""
        sh(f"modprobe esp{way.version}_offload")
        with encrypted(way) as (a, b):
            for host in a, b:
                host.sh(f"ethtool -K {host.nic} gro on")
            with only_encrypted(way, b, b.nic, SIZE):
                write(*pair_of_qps(endpoint, a, b, way.version))
            assert b.counter("rx_icrc_encapsulated") == a.counter("train_fallbacks") == 0

    def test_the_ports_mtu_allows_for_esp(self, way, endpoint):
        def active_mtu():
            return near.context.query_port(1).active_mtu

        with linked(Host("a", 1), Host("b", 2), mtu=4192) as (a, b):
            near = endpoint(a)
            a.sh("ip xfrm policy add dir out src 10.0.0.0/8 dst 10.0.0.0/8 tmpl proto esp\n"
                 "ip xfrm policy add dir out src ::/0 dst ::/0 proto tcp tmpl proto esp")
            assert active_mtu() == e.IBV_MTU_4096, "these policies are not for rove's packets"
            encrypt(way, a, b)
            assert active_mtu() == e.IBV_MTU_2048
            with only_encrypted(way, b, b.netdev, SIZE):
                write(*pair_of_qps(endpoint, a, b, way.version, mtu=active_mtu()))

            # rdma_cm chooses this path MTU, which IPv6's longer header leaves no room for.
            if way.version == 6:
                write(*pair_of_qps(endpoint, a, b, 6, mtu=e.IBV_MTU_4096, timeout=14, retry_cnt=1),
                      e.IBV_WC_RETRY_EXC_ERR)
                assert any("IPsec" in each["message"] for each in failures(a))
                fix = finding(a, b.address[6], "path-mtu", status=1)["fix"]
                a.sh(fix), b.sh(fix.replace(a.netdev, b.netdev))
                assert active_mtu() == e.IBV_MTU_4096
                write(*pair_of_qps(endpoint, a, b, 6, mtu=e.IBV_MTU_4096))


@pytest.mark.parametrize("change, level, words", [
    ("ip xfrm policy deleteall dir in", "warning", "accepts them in the clear"),
    ("ip xfrm policy add src 192.0.2.1 dst 192.0.2.2 proto udp dir out priority 0\n"
     "ip xfrm policy update src 192.0.2.1 dst 192.0.2.2 proto udp dport 4791 dir out priority 9"
     " tmpl proto esp reqid 4791", "ok", "are not encrypted"),
    ("ip xfrm state deleteall src 192.0.2.1\n"
     "ip xfrm state add src 192.0.2.1 dst 192.0.2.2 proto esp spi 9 reqid 4791"
     f" aead 'rfc4543(gcm(aes))' 0x{40 * '1'} 128", "ok", "are not encrypted"),
], ids=["one-way", "bypassed", "no-cipher"])
@pytest.mark.slow
def test_the_doctor_is_not_taken_in(change, level, words):
    with encrypted(IPSEC[0]) as (a, b):
        sh("chmod a+rw /dev/infiniband/*")
        assert "only root" in finding(a, b.address[4], "encryption", launcher=AS_NOBODY)["cause"]
        a.sh(change)
        found = finding(a, b.address[4], "encryption", status=int(level == "ok"))
        assert found["level"] == level and words in found["cause"]


@pytest.mark.parametrize("way", [*MACSEC, WIREGUARD], ids=str)
def test_a_packet_that_comes_in_the_clear_is_dropped(way, endpoint):
    """Linux takes a packet for any of its addresses from any netdev, and a VXLAN's too."""
    with encrypted(way) as (a, b):
        here, there = a.address[way.version], b.address[way.version]
        netdev, mac = a.nic, b.mac
        a.sh(f"ip link delete {a.netdev}")
        if way == WIREGUARD:
            netdev, mac = "bypass", b.sh(f"cat /sys/class/net/{b.netdev}/address").strip()
            a.sh("ip link add bypass up type vxlan id 4791 dstport 4789 nolearning"
                 " remote 192.0.2.2")
        a.sh(f"""ip address add {here} dev {netdev} {'nodad' * (way.version == 6)}
                 ip route replace {there} dev {netdev}
                 ip neighbour replace {there} lladdr {mac} dev {netdev}""")
        b.sh(f"ip neighbour replace {here} lladdr {a.mac} dev {b.netdev}")
        forger = Host("a", 1)
        forger.netdev, forger.device, forger.address = netdev, "forger", {way.version: here}
        forger.sysfs = a.sysfs.with_name("forger")
        wait_for(lambda: not a.sysfs.exists(), "the first device to go")
        forger.add_device()
        with capture(b, b.nic) as frames:
            near, far = pair_of_qps(endpoint, forger, b, way.version, timeout=14, retry_cnt=1)
            write(near, far, e.IBV_WC_RETRY_EXC_ERR)
        assert any(SECRET in frame for frame in frames)
        assert far.read(32, len(SECRET)) != SECRET and not recoveries(b)
