# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""RoCEv2 frames as seen from outside, by scapy and zlib, which share no code with rove."""
import contextlib
import enum
import os
import socket
import struct
import zlib
from pathlib import Path

import pytest
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader

PORT = 4791
ETHERNET = 14
SO_RCVBUFFORCE = 33
ETH_P_ALL = 3
CE, CNP = 3, 0x81
# They are other people's data, so they are not part of the project.
CAPTURES = os.environ.get("ROVE_CAPTURES")

Op = enum.IntEnum("Op", """SEND_FIRST SEND_MIDDLE SEND_LAST SEND_LAST_IMM SEND_ONLY SEND_ONLY_IMM
    WRITE_FIRST WRITE_MIDDLE WRITE_LAST WRITE_LAST_IMM WRITE_ONLY WRITE_ONLY_IMM READ READ_FIRST
    READ_MIDDLE READ_LAST READ_ONLY ACK ATOMIC_ACK COMPARE_SWAP FETCH_ADD""", start=0)
SEND_ONLY_INV, FLUSH, ATOMIC_WRITE, XRC = 0x17, 0x1c, 0x1d, 0xa0
ACK, RNR = 0x1f, 0x20
NAK_SEQUENCE, NAK_INVALID, NAK_ACCESS, NAK_OPERATION, NAK_INVALID_XRC = range(0x60, 0x65)


def captured(name):
    """The frames of a real adapter."""
    if not CAPTURES or not Path(CAPTURES, name).exists():
        pytest.skip(f"$ROVE_CAPTURES does not name a folder with {name}")
    return [raw for raw, _ in RawPcapReader(str(Path(CAPTURES, name)))]


def reth(target, length):
    return struct.pack("!QII", target[1], target[0], length)


def aeth(syndrome=ACK, msn=0):
    return struct.pack("!I", syndrome << 24 | msn)


def atomic_eth(target, swap_add, compare=0):
    return struct.pack("!QIQQ", target[1], target[0], swap_add, compare)


def word(value):
    return struct.pack("!I", value)


def icrc(packet, is_v1=False):
    """Of an IP or RoCEv1 packet that has its ICRC field; scapy itself does this only for IPv4."""
    masked = bytearray(packet[:-4])
    if masked[0] >> 4 == 4:
        variant = 1, 8, 10, 11, 26, 27, 32
    else:
        variant = (1, 2, 3, 7, 44) if is_v1 else (1, 2, 3, 7, 46, 47, 52)
        masked[0] |= 0x0f
    for offset in variant:
        masked[offset] = 0xff
    return struct.pack("<I", zlib.crc32(b"\xff" * 8 + masked))


class Frame:
    def __init__(self, raw):
        self.raw = raw
        self.is_ipv4 = raw[ETHERNET] >> 4 == 4
        udp = raw[ETHERNET + (20 if self.is_ipv4 else 40):]
        start = int.from_bytes(raw[ETHERNET:ETHERNET + 2], "big")
        self.traffic_class, self.transport = (start if self.is_ipv4 else start >> 4) & 0xff, udp[8:]
        self.source_port, _, length, self.checksum = struct.unpack_from("!4H", udp)
        self.opcode, flags, self.pkey, qpn, word = struct.unpack_from("!BBHII", udp, 8)
        self.qpn = qpn & 0xffffff
        self.solicited, self.pad = bool(flags & 0x80), flags >> 4 & 3
        self.ack_request, self.psn = bool(word >> 31), word & 0xffffff
        self.body = udp[20:length - 4 - self.pad]
        self.padding = udp[length - 4 - self.pad:length - 4]

    def has_right_icrc(self):
        if self.is_ipv4 and Ether(self.raw)[BTH].compute_icrc(None) != self.raw[-4:]:
            return False
        return icrc(self.raw[ETHERNET:]) == self.raw[-4:]

    def __repr__(self):
        return f"<opcode {self.opcode:#x}, PSN {self.psn}, {self.body[:16].hex()}>"


class Tap(contextlib.closing):
    """The RoCE frames that arrive on a netdev of the first namespace."""

    def __init__(self, netdev):
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        self.socket.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 24)
        self.socket.bind((netdev, ETH_P_ALL))
        super().__init__(self.socket)

    def __enter__(self):
        return self

    def next(self, timeout=20):
        self.socket.settimeout(timeout)
        with contextlib.suppress(TimeoutError):
            while True:
                raw, (_, protocol, direction, _, _) = self.socket.recvfrom(70000)
                next_header = {0x0800: raw[23], 0x86dd: raw[20]}.get(protocol)
                if direction != socket.PACKET_OUTGOING and next_header == socket.IPPROTO_UDP:
                    return Frame(raw)
        return None

    def drain(self):
        return list(iter(lambda: self.next(timeout=0.1), None))


class Peer(Tap):
    """The far end of a QP, played by the test."""
    QPN = 0x4711

    def __init__(self, host, end):
        super().__init__(host.netdev)
        self.host, self.end = host, end

    def build(self, opcode, psn, body=b"", ip=None, udp=None, traffic_class=0, **bth):
        if ":" in self.end.address:
            network = IPv6(src=self.host.address[6], dst=self.end.address, tc=traffic_class)
        else:
            network = IP(**{"src": self.host.address[4], "dst": self.end.address, "flags": "DF",
                            "tos": traffic_class, **(ip or {})})
        pad = -len(body) % 4
        fields = dict(opcode=int(opcode), psn=psn & 0xffffff, dqpn=self.end.qpn, padcount=pad)
        frame = (Ether(src=self.host.mac, dst=self.end.host.mac) / network
                 / UDP(**{"sport": 69, "dport": PORT, "chksum": 0, **(udp or {})})
                 / BTH(**{**fields, "icrc": 0, **bth}) / (body + bytes(pad)))
        if "icrc" not in bth:
            frame[BTH].icrc = int.from_bytes(icrc(bytes(frame)[ETHERNET:]), "big")
        return bytes(frame)

    def send(self, *args, **kwargs):
        self.socket.send(self.build(*args, **kwargs))

    def expect(self, opcode, psn, body=None):
        frame = self.next()
        assert frame, "no frame came"
        assert (frame.opcode, frame.psn, frame.qpn) == (opcode, psn, self.QPN)
        assert body is None or frame.body == body
        return frame

    def is_quiet(self):
        return self.drain() == []
