# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""On-demand paging from a slow disk. paging_test.cpp has the rest of it."""
import ctypes
import mmap

import pytest
import pyverbs.enums as e
from network import sh
from pyverbs.mr import MR


@pytest.fixture
def slow_page():
    """The address of a page that takes two seconds to come in."""
    sh("modprobe null_blk irqmode=2 completion_nsec=2000000000")
    with open("/dev/nullb0", "r+b") as disk, mmap.mmap(disk.fileno(), mmap.PAGESIZE) as page:
        yield ctypes.addressof(ctypes.c_char.from_buffer(page))
    sh("rmmod null_blk")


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
