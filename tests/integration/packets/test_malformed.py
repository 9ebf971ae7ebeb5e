# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Packets that rove must drop and count, and frames of real adapters that it must accept."""
import random

import pytest
import pyverbs.enums as e
from endpoint import MTU
from network import wait_for
from pyverbs.mr import MR
from scapy.layers.inet import IP, UDP, IPOption_NOP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from wire import ETHERNET, PORT, Op, Tap, aeth, captured, icrc, reth

pytestmark = pytest.mark.user_mode


def write_body(peer):
    return reth(peer.end.target(), 4) + b"evil"


def datagram(peer, payload):
    return bytes(Ether(src=peer.host.mac, dst=peer.end.host.mac)
                 / IP(src=peer.host.address[4], dst=peer.end.address)
                 / UDP(sport=69, dport=PORT, chksum=0) / payload)


def write_with(**changes):
    return lambda peer: peer.build(Op.WRITE_ONLY, 0, write_body(peer), ackreq=1, **changes)


DROPS = {
    "empty": (lambda peer: datagram(peer, b""), "rx_malformed"),
    "short_bth": (lambda peer: datagram(peer, bytes(12)), "rx_malformed"),
    "odd_length": (lambda peer: datagram(peer, bytes(17)), "rx_malformed"),
    "short_reth": (lambda peer: peer.build(Op.WRITE_ONLY, 0, bytes(12)), "rx_malformed"),
    "pad_without_payload": (lambda peer: peer.build(Op.SEND_ONLY, 0, padcount=3), "rx_malformed"),
    "read_with_payload": (lambda peer: peer.build(Op.READ, 0, write_body(peer)), "rx_malformed"),
    "reserved_opcode": (lambda peer: peer.build(0x1f, 0), "rx_malformed"),
    "version": (write_with(version=1), "rx_malformed"),
    "ip_options": (write_with(ip={"options": [IPOption_NOP()] * 4}), "rx_malformed"),
    "icrc": (write_with(icrc=1), "rx_icrc_encapsulated"),
    "pkey": (write_with(pkey=0x8001), "rx_bad_pkey"),
    "unknown_qp": (write_with(dqpn=0), "rx_no_qp"),
    "rc_to_qp1": (write_with(dqpn=1), "rx_no_qp"),
    "not_the_peer": (write_with(ip={"src": "192.0.2.99"}), "rx_no_qp"),
    "uc_to_rc": (lambda peer: peer.build(0x20 | Op.WRITE_ONLY, 0, write_body(peer)), "rx_no_qp"),
    "short_mad": (lambda peer: peer.build(0x64, 0, b"\x80\x01" + bytes(30), dqpn=1),
                  "rx_malformed"),
}


@pytest.mark.parametrize("case", DROPS)
def test_dropped_counted_and_harmless(scripted, case):
    a, peer = scripted()
    build, counter = DROPS[case]
    memory, count = a.read(), a.host.counter(counter)
    peer.socket.send(build(peer))
    assert peer.is_quiet()
    assert (a.host.counter(counter), a.read()) == (count + 1, memory)

    peer.socket.send(write_with()(peer))
    peer.expect(Op.ACK, 0)


@pytest.mark.costly
@pytest.mark.parametrize("opcode, psn, body", [
    (Op.ACK, 7, aeth()), (Op.READ_ONLY, -1, aeth()), (Op.WRITE_MIDDLE, 0, bytes(MTU))],
    ids=["unasked", "stale", "refused"])
def test_a_packet_of_no_use_is_counted(scripted, opcode, psn, body):
    a, peer = scripted()
    before = a.host.counter("rx_discarded")
    peer.send(opcode, psn, body)
    peer.drain()
    assert a.host.counter("rx_discarded") == before + 1


def test_mutated_headers_with_a_valid_icrc_stay_inside_the_key(scripted):
    generator = random.Random(1)
    a, peer = scripted()
    guarded = a.read(4096)
    window = MR(a.pd, 4096, e.IBV_ACCESS_LOCAL_WRITE | e.IBV_ACCESS_REMOTE_WRITE, a.mr.buf)
    valid = peer.build(Op.WRITE_ONLY, 0, reth((window.rkey, window.buf + 4000), 96) + bytes(96))
    received = a.host.counter("rx_packets")

    for _ in range(300):
        frame = bytearray(valid)
        frame[42 + generator.choice([0, 1, 11, 18, 19, 26, 27])] = generator.randrange(256)
        peer.socket.send(frame[:-4] + icrc(frame[ETHERNET:]))
        a.modify(qp_state=e.IBV_QPS_RESET)
        a.connect(peer.host.address[4], peer.QPN)
    assert a.host.counter("rx_packets") > received + 150
    assert a.read(4096) == guarded


@pytest.mark.parametrize("step", [0, 1], ids=["same_ip_id", "counting_ip_id"])
def test_gro_merges_of_a_foreign_sender(scripted, step):
    a, peer = scripted()
    peer.host.split_trains()
    a.host.sh(f"ethtool -K {a.host.netdev} gro on\n"
              f"echo 50000000 >/sys/class/net/{a.host.netdev}/gro_flush_timeout")
    data, trains = random.randbytes(8 * MTU), a.host.counter("rx_trains")
    opcodes = [Op.SEND_FIRST] + 6 * [Op.SEND_MIDDLE] + [Op.SEND_LAST]
    frames = [peer.build(opcode, i, data[i * MTU:][:MTU], ip={"id": (0xfffe + step * i) & 0xffff},
                         udp={"chksum": None}) for i, opcode in enumerate(opcodes)]
    a.post_recv([a.sge(0, len(data))])
    for frame in frames:
        peer.socket.send(frame)

    try:
        assert a.read(0, a.completion().byte_len) == data
        assert a.host.counter("rx_trains") > trains
    finally:
        a.host.sh(f"ethtool -K {a.host.netdev} gro off")


@pytest.mark.parametrize("name, frames", [
    ("cx4lx-cnp.pcap", 1), ("cx4-vs-rxe-write-ack.pcap", 4), ("synthetic-ipv6-uc-send.pcap", 1),
])
@pytest.mark.costly
def test_frames_of_real_adapters_are_accepted(lone_host, name, frames):
    a, b = lone_host
    accepted = a.counter("rx_packets")

    with Tap(b.netdev) as tap:
        for raw in captured(name):
            frame = Ether(raw)
            address = frame[IP if IP in frame else IPv6].dst
            prefix = f"{address}/32" if IP in frame else f"{address}/128 nodad"
            a.sh(f"ip address add {prefix} dev {a.netdev}")
            a.gid_index(address)
            tap.socket.send(bytes.fromhex(a.mac.replace(":", "")) + raw[6:])
            accepted += 1
            wait_for(lambda: a.counter("rx_packets") == accepted, f"{frame.summary()} to count", 5)
            a.sh(f"ip address delete {prefix.split()[0]} dev {a.netdev}")
            frames -= 1
    assert frames == 0
