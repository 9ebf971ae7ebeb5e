# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""RoCEv1, beside RoCEv2 on the same devices."""
import contextlib
import socket
import struct

import pytest
import pyverbs.enums as e
from endpoint import MTU, QKEY
from network import Host, gid_of, linked, run_load, sh, wait_for
from programs import case_name, run_between, running
from tool import ask, run
from wire import ETH_P_ALL, icrc

pytestmark = pytest.mark.costly
ETHERTYPE = b"\x89\x15"
GRH, BTH = 14, 54


@pytest.fixture(scope="module")
def hosts():
    with linked(Host("a", 1, roce=1), Host("b", 2, in_first_namespace=True, roce=1)) as pair:
        yield pair


@contextlib.contextmanager
def capturing(netdev):
    """Gives a function that waits for the next RoCEv1 frame to arrive."""
    def next_frame():
        while True:
            raw, (_, _, direction, _, _) = tap.recvfrom(2000)
            if direction != socket.PACKET_OUTGOING and raw[12:14] == ETHERTYPE:
                return raw

    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as tap:
        tap.settimeout(20)
        tap.bind((netdev, ETH_P_ALL))
        next_frame.send = tap.send
        yield next_frame


def has_right_icrc(frame):
    return icrc(frame[GRH:], is_v1=True) == frame[-4:]


@pytest.mark.every_kernel
def test_frames_have_a_grh_and_the_right_icrc(hosts, connect):
    a, b = connect(traffic_class=0x68, flow_label=0x12345)
    with capturing("b0") as next_frame:
        a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 3 * MTU + 1)], b.target())
        a.completion()
        frames = [next_frame() for _ in range(4)]
    assert b.read(0, 3 * MTU + 1) == a.read(0, 3 * MTU + 1)
    for frame in frames:
        assert frame[:BTH] == (bytes.fromhex("020000000002 020000000001 8915 66812345")
                               + struct.pack("!HBB", len(frame) - BTH, 0x1b, 64)
                               + gid_of(a.address).packed + gid_of(b.address).packed)
        assert has_right_icrc(frame)


def test_an_adapters_frames_are_accepted_and_ours_are_the_same(hosts, endpoint):
    from wire import captured

    write, ack = captured("mlx-rocev1-write-ack.pcap")
    host, address = hosts[0], "15.0.0.2"
    host.sh(f"ip address add {address}/32 dev a0")
    a, b = (endpoint(host, address=address) for _ in range(2))
    counts = [host.counter(name) for name in ("rx_no_qp", "rx_icrc_encapsulated")]
    with capturing("b0") as far:
        for frame in write, ack:
            far.send(bytes.fromhex(host.mac.replace(":", "")) + frame[6:])
    wait_for(lambda: host.counter("rx_no_qp") == counts[0] + 2, "the two frames")
    assert host.counter("rx_icrc_encapsulated") == counts[1]

    # They are between two QPs of one adapter, and so are these.
    psn = int.from_bytes(write[BTH + 9:BTH + 12], "big")
    for end, peer in (a, b), (b, a):
        end.connect(address, peer.qpn, psn, traffic_class=2)
    script = ("import socket; s = socket.socket(socket.AF_PACKET, socket.SOCK_RAW);"
              "s.bind(('a0', 0x8915)); print(flush=True);"
              "[print(s.recv(200).hex(), flush=True) for _ in range(2)]")
    with running(host, ["python3", "-c", script]) as tap:
        tap.stdout.readline()
        a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 5)], b.target())
        ours = [bytes.fromhex(tap.stdout.readline()) for _ in range(2)]
    for mine, theirs in zip(ours, (write, ack)):
        assert len(mine) == len(theirs) and has_right_icrc(mine) and has_right_icrc(theirs)
        assert mine[12:BTH + 5] == theirs[12:BTH + 5], "up to the QP number"
        assert mine[BTH + 8] == theirs[BTH + 8]
    host.sh(f"ip address delete {address}/32 dev a0")


@pytest.mark.parametrize("load", [dict(op="write"), dict(op="read"), dict(op="add", size=8),
                                  dict(op="send", type="uc"), dict(op="send", type="ud", size=999)],
                         ids=lambda load: load.get("type", load["op"]))
def test_every_kind_of_traffic_is_checked(hosts, load):
    for ends in hosts, (hosts[0], hosts[0]):
        run_load(*ends, **{"size": 5001, "count": 20, "depth": 4, "check": "all", **load})


def test_a_datagram_brings_its_grh(hosts, endpoint):
    a, b = (endpoint(host, e.IBV_QPT_UD).start_datagrams() for host in hosts)
    b.post_recv([b.sge(0, 48)])
    a.post(e.IBV_WR_SEND, [a.sge(0, 8)], (a.ah(b.address), b.qpn, QKEY))
    assert b.completion().byte_len == 48
    assert b.read(4, 36) == (struct.pack("!HBB", 12 + 8 + 8 + 4, 0x1b, 64)
                             + gid_of(a.address).packed + gid_of(b.address).packed)


@pytest.mark.stock_kernel
def test_on_a_vlan_the_service_level_is_the_pcp(hosts, endpoint):
    for host in hosts:
        host.sh(f"ip link add link {host.netdev} name v7 up type vlan id 7\n"
                f"ip address add 198.51.100.{host.number}/24 dev v7")
    a, b = (endpoint(host, address=f"198.51.100.{host.number}") for host in hosts)
    for end, peer in (a, b), (b, a):
        end.connect(peer.address, peer.qpn, service_level=5)
    hosts[1].sh("nft 'table netdev t { chain c { type filter hook ingress device b0 priority 0;"
                " vlan id 7 vlan pcp 5 counter; }; }'")
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 8)], b.target())
    a.completion()
    assert "packets 0" not in hosts[1].sh("nft list table netdev t; nft delete table netdev t")
    for host in hosts:
        host.sh("ip link delete v7")


@pytest.mark.stock_kernel
@pytest.mark.parametrize("case", [("ibv_rc_pingpong", False), ("ibv_ud_pingpong", False),
                                  ("ib_read_bw", False), ("rping", True)], ids=case_name)
@pytest.mark.parametrize("version", [1, 2])
def test_stock_programs_run_over_either_version(hosts, monkeypatch, case, version):
    for host in hosts:
        monkeypatch.setattr(host, "roce", version)
        run(host, "set", host.device, f"cm_roce_mode={version}")
    sh("nft 'table inet t { chain c { type filter hook input priority 0;"
       " udp dport 4791 counter; }; }'")
    run_between(*case, *hosts)
    assert ("packets 0" in sh("nft list table inet t; nft delete table inet t")) == (version == 1)


@pytest.mark.applications
def test_rovectl_makes_such_a_device_and_lists_its_gids_as_an_adapter_would(hosts):
    a = hosts[0]
    a.sh("ip link add name d0 up type dummy; ip address add 203.0.113.1/24 dev d0")
    assert ask(a, "up", "d0", "roce_v1=on", "cm_roce_mode=v1")["devices"][0]["gid"]["index"] % 2
    gids = ask(a, "gids", "d0")["gids"]
    assert [gid["version"] for gid in gids[:4]] == [1, 2, 1, 2]
    assert [gid["address"] for gid in gids[:4:2]] == [gid["address"] for gid in gids[1:4:2]]
    assert "when a device is made" in a.sh("! rovectl set d0 roce_v1=off 2>&1")
    a.sh("rovectl down d0; ! rovectl up d0 cm_roce_mode=1; ip link delete d0")
