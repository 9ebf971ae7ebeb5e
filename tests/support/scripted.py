# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Requests to a responder that a test plays, and its answers to a READ."""
import pyverbs.enums as e
from endpoint import MTU
from wire import Op, aeth

TARGET = (0x1122, 0x33440000)  # an rkey and an address, which only the test sees


def at(offset):
    return TARGET[0], TARGET[1] + offset


def post_write(a, length, **kwargs):
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, length)], TARGET, **kwargs)


def post_read(a, length, **kwargs):
    a.post(e.IBV_WR_RDMA_READ, [a.sge(0, length)], TARGET, **kwargs)


def respond(peer, *psns, last):
    for psn in psns:
        opcode, header = (Op.READ_LAST, aeth()) if psn == last else (Op.READ_MIDDLE, b"")
        peer.send(opcode, psn, header + bytes([psn]) * MTU)
