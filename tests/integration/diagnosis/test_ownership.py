# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What "strict" reports about buffers and MRs, and what it lets pass."""
import ctypes
import mmap

import pytest
import pyverbs.enums as e
from endpoint import ALL_ACCESS
from pyverbs.mr import MR
from pyverbs.wr import SGE
from why import recording, strictly

READ, WRITE, SEND = e.IBV_WR_RDMA_READ, e.IBV_WR_RDMA_WRITE, e.IBV_WR_SEND
MADV_DONTNEED = 4


@pytest.fixture
def pair(hosts, settings, connect):
    for host in hosts:
        settings(host, strict="on")
    return connect()


def post_behind_a_send(a, *request, **options):
    """The request waits until the peer has posted a receive."""
    a.post(SEND, [], flags=0)
    a.post(*request, **options)


def let_through(a, b):
    b.post_recv([])
    a.completion()
    b.completion()


@pytest.mark.parametrize("opcode", [WRITE, READ, e.IBV_WR_ATOMIC_FETCH_AND_ADD])
def test_a_write_to_a_pending_buffer_is_reported_with_the_post(pair, opcode):
    a, b = pair
    with recording(a.host, "buffer_changed") as found, recording(a.host, "posted_at") as place:
        post_behind_a_send(a, opcode, [a.sge(0, 8)], b.target(), wr_id=7)
        a.write(3, bytes([a.read(3, 1)[0] ^ 1]))
        let_through(a, b)
    assert f"request 7, {a.mr.buf:#x} + 8, has changed" in found[0]["message"]
    assert "request 7 was posted at " in place[0]["message"] and "qp.cpython" in place[0]["message"]


def test_so_is_one_to_a_receive(pair):
    a, b = pair
    with recording(b.host, "buffer_changed") as found:
        b.post_recv([b.sge(0, 8), b.sge(9000, 5000)], wr_id=9)
        b.write(13000, bytes([b.read(13000, 1)[0] ^ 1]))
        a.post(SEND, [a.sge(0, 8)])
        b.completion()
    assert "receive 9" in found[0]["message"]


def test_the_adapters_own_writes_are_not_the_programs(hosts, connect):
    with strictly(*hosts):
        a, b = connect()
        for _ in range(3):
            b.post_recv([b.sge(0, 64)])
        for offset in range(3):
            a.post(READ, [a.sge(100, 64)], b.target(1000 * offset + 100), flags=0)
            a.post(SEND, [a.sge(100, 64)], flags=e.IBV_SEND_FENCE | e.IBV_SEND_SIGNALED)
        for _ in range(3):
            a.completion()
            b.completion()
    assert b.read(0, 64) == b.read(2100, 64)


class Region:
    """Two pages, with an MR of their own."""

    def __init__(self, end, flags=mmap.MAP_PRIVATE):
        self.memory = mmap.mmap(-1, 2 * mmap.PAGESIZE, flags=flags | mmap.MAP_ANONYMOUS)
        self.second = ctypes.addressof(ctypes.c_char.from_buffer(self.memory)) + mmap.PAGESIZE
        self.mr = MR(end.pd, len(self.memory), ALL_ACCESS, self.second - mmap.PAGESIZE)

    def discard_second_page(self):
        self.memory.madvise(MADV_DONTNEED, mmap.PAGESIZE, mmap.PAGESIZE)


def test_a_request_that_uses_a_page_which_has_gone_is_reported(pair):
    a, b = pair
    region = Region(a)
    region.discard_second_page()
    with recording(a.host, "stale_mr") as found:
        a.post(WRITE, [SGE(region.second - 4, 8, region.mr.lkey)], b.target())
        a.completion()
    assert f"a request has used MR {region.mr.lkey:#x} at {region.second:#x}" in found[0]["message"]


@pytest.mark.parametrize("opcode", [WRITE, READ])
def test_so_is_a_peer(pair, opcode):
    a, b = pair
    region = Region(b)
    region.discard_second_page()
    region.memory[mmap.PAGESIZE] = 1
    with recording(b.host, "stale_mr") as found:
        a.post(opcode, [a.sge(0, 8)], (region.mr.rkey, region.second))
        a.completion()
    assert "the peer has used MR" in found[0]["message"]


def test_pages_that_stay_or_come_back_are_not_stale(hosts, connect):
    with strictly(*hosts):
        a, b = connect()
        private, shared = Region(b), Region(b, mmap.MAP_SHARED)
        for region, address in (private, private.second - 8), (shared, shared.second):
            region.discard_second_page()
            a.post(WRITE, [a.sge(0, 8)], (region.mr.rkey, address))
            a.completion()
            region.mr.close()
    assert shared.memory[mmap.PAGESIZE:][:8] == a.read(0, 8)
