# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""On-demand paging from a slow disk. paging_test.cpp has the rest of it."""
import contextlib
import ctypes
import mmap

import pytest
import pyverbs.enums as e
from endpoint import ALL_ACCESS
from network import LIBC, sh
from pyverbs.mr import MR
from pyverbs.wr import SGE

PAGE, MAP_FIXED = mmap.PAGESIZE, 0x10
PAGED = ALL_ACCESS | e.IBV_ACCESS_ON_DEMAND
READ, WRITE, SEND = e.IBV_WR_RDMA_READ, e.IBV_WR_RDMA_WRITE, e.IBV_WR_SEND


@contextlib.contextmanager
def slow_disk(seconds):
    """Gives the address of 16 pages, each of which takes so long to come in."""
    sh(f"modprobe null_blk irqmode=2 completion_nsec={int(seconds * 1e9)}")
    try:
        with (open("/dev/nullb0", "r+b") as disk,
              mmap.mmap(disk.fileno(), 16 * PAGE, mmap.MAP_PRIVATE) as pages):
            pages.madvise(mmap.MADV_RANDOM)
            yield ctypes.addressof(ctypes.c_char.from_buffer(pages))
    finally:
        sh("rmmod null_blk")


@pytest.fixture
def slow_page():
    with slow_disk(2) as address:
        yield address


def prepare(a, b, opcode, side, address, length=8):
    """Makes a request whose buffer on that side is at this address, for complete().

    A fault holds the mmap lock, so nothing should be created or registered after a post.
    """
    end = (a, b)[side]
    end.kept = MR(end.pd, length, PAGED, address=address)
    slow = SGE(address, length, end.kept.lkey)
    if opcode == SEND:
        b.post_recv([slow if side else b.sge(0, length)])
    target = (end.kept.rkey, address) if side else b.target()
    return a, a.request(opcode, [a.sge(0, length) if side else slow], target)


def complete(*requests):
    for a, request in requests:
        a.qp.post_send(request)
    for a, _ in requests:
        a.completion()


@pytest.mark.stock_kernel
@pytest.mark.parametrize("side", [0, 1], ids=["local", "remote"])
def test_a_slow_page_outlasts_every_ack_timeout(connect, side):
    opcodes = READ, WRITE, SEND, e.IBV_WR_ATOMIC_FETCH_AND_ADD
    with slow_disk(2.5) as pages:
        requests = [prepare(*connect(timeout=14), opcode, side, pages + i * PAGE)
                    for i, opcode in enumerate(opcodes)]
        # These find their first page in memory, and wait in the middle of the message.
        for opcode, address in zip(opcodes, (pages + 6 * PAGE, pages + 8 * PAGE)):
            LIBC.mmap(ctypes.c_void_p(address), PAGE, mmap.PROT_READ | mmap.PROT_WRITE,
                      mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_FIXED, -1, 0)
            requests.append(prepare(*connect(timeout=14), opcode, side, address, 2 * PAGE))
        complete(*requests)


@pytest.mark.stock_kernel
@pytest.mark.parametrize("opcode", [READ, WRITE], ids=["read", "write"])
def test_six_rnr_retries_outlast_a_disks_seek(connect, opcode):
    with slow_disk(0.1) as page:
        complete(prepare(*connect(rnr_retry=6), opcode, 1, page))


@pytest.mark.stock_kernel
@pytest.mark.parametrize("opcode, side", [(e.IBV_WR_RDMA_WRITE, 0), (e.IBV_WR_RDMA_READ, 1)],
                         ids=["local", "remote"])
def test_a_page_fault_holds_up_no_earlier_request(slow_page, connect, opcode, side):
    a, b = ends = connect(timeout=22)
    slow = MR(ends[side].pd, 8, e.IBV_ACCESS_REMOTE_READ | e.IBV_ACCESS_ON_DEMAND,
              address=slow_page)
    for _ in range(3):  # until the window lets all of it go at once
        a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 30000)], b.target())
        a.completion()
    second = (a.request(opcode, [a.sge(0, 8)], (slow.rkey, slow_page), wr_id=2) if side else
              a.request(opcode, [a.sge(0, 8, slow)], b.target(), wr_id=2))
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 12000)], b.target(), wr_id=1, next_wr=second)
    assert a.completion().wr_id == 1 and a.is_quiet()
    assert a.completion().wr_id == 2
