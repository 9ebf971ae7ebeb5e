# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Programs that adapters accept."""
import ctypes
import mmap

import pytest
import pyverbs.enums as e
from endpoint import ALL_ACCESS, QKEY
from network import sh
from pyverbs.mr import MR

pytestmark = pytest.mark.costly
GRH = 40


@pytest.mark.parametrize("reads, flags", [(1, 0), (2, 0), (4, e.IBV_SEND_FENCE)],
                         ids=["one", "two", "fenced"])
def test_reads_need_no_more_resources_than_were_posted(hosts, endpoint, reads, flags):
    a, b = (endpoint(host, size=reads << 16) for host in hosts)
    a.connect(b.address, b.qpn, rd_atomic=16)
    b.connect(a.address, a.qpn, rd_atomic=1 if flags else reads)
    for _ in range(3):
        for offset in range(0, a.size, 65536):
            a.post(e.IBV_WR_RDMA_READ, [a.sge(offset, 65536)], b.target(offset),
                   flags=e.IBV_SEND_SIGNALED | flags)
        for _ in range(reads):
            a.completion()
    assert a.read() == b.read()


@pytest.mark.parametrize("given, name, kept", [
    (dict(retry_cnt=13), "retry_cnt", 5), (dict(rnr_retry=255), "rnr_retry", 7),
    (dict(timeout=32 + 18), "timeout", 18), (dict(rnr_timer=33), "min_rnr_timer", 1)])
def test_a_value_keeps_the_bits_that_its_field_has(connect, given, name, kept):
    a, b = connect(**given)
    assert getattr(a.query(), name) == kept
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 8)], b.target())
    a.completion()


def test_a_path_mtu_above_the_netdevs_passes_what_fits(hosts, connect):
    a, b = connect(mtu=e.IBV_MTU_4096, timeout=14)
    for opcode in e.IBV_WR_RDMA_WRITE, e.IBV_WR_RDMA_READ:
        a.post(opcode, [a.sge(0, 1400)], b.target())
        a.completion()
    drops = hosts[0].counter("tx_local_drops")
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 4096)], b.target())
    a.completion(e.IBV_WC_RETRY_EXC_ERR)
    assert hosts[0].counter("tx_local_drops") > drops


def test_a_datagram_that_is_too_long_leaves_the_receive_for_the_next(hosts, endpoint):
    a, b = (endpoint(host, e.IBV_QPT_UD).start_datagrams() for host in hosts)
    dropped = hosts[1].counter("resp_local_length_error")
    b.post_recv([b.sge(0, GRH + 100)])
    for length in 101, 10:
        a.post(e.IBV_WR_SEND, [a.sge(0, length)], (a.ah(b.address), b.qpn, QKEY))
        a.completion()
    assert b.completion().byte_len == GRH + 10
    assert hosts[1].counter("resp_local_length_error") == dropped + 1


@pytest.mark.parametrize("key, offset", [(1, 0), (0, 65535)], ids=["key", "range"])
def test_a_refused_write_with_immediate_fails_its_receive(connect, key, offset):
    a, b = connect()
    for wr_id in 1, 2:
        b.post_recv([], wr_id)
    rkey, address = b.target(offset)
    a.post(e.IBV_WR_RDMA_WRITE_WITH_IMM, [a.sge(0, 8)], (rkey ^ key, address))
    a.completion(e.IBV_WC_REM_ACCESS_ERR)
    assert [b.completion(status).wr_id
            for status in (e.IBV_WC_LOC_ACCESS_ERR, e.IBV_WC_WR_FLUSH_ERR)] == [1, 2]


@pytest.mark.parametrize("offset, access", [(100, 0), (0, 0), (100, e.IBV_ACCESS_ON_DEMAND)])
def test_an_empty_mr_grants_nothing(connect, offset, access):
    a, b = connect()
    empty = MR(b.pd, 0, ALL_ACCESS | access, address=b.mr.buf + offset)
    for length, status in (0, e.IBV_WC_SUCCESS), (1, e.IBV_WC_REM_ACCESS_ERR):
        a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, length)], (empty.rkey, b.mr.buf + offset))
        a.completion(status)


def test_ibv_devinfo_shows_the_version(hosts):
    version = sh("cat /sys/module/rove/version")
    assert (hosts[0].sysfs / "fw_ver").read_text() == version
    assert f"fw_ver: {version.strip()} " in " ".join(sh("ibv_devinfo -d rove_a").split())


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
