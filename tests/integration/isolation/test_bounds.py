# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What a user or a peer can make the kernel hold or do. No refusal may be logged."""
import contextlib
import ctypes
import errno
import mmap
import os
import re
import resource

import pytest
import pyverbs.enums as e
from endpoint import MTU
from network import Host, linked, run_load, sh, wait_for
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.qp import QP, QPCap, QPInitAttr
from pyverbs.srq import SRQ, SrqAttr, SrqInitAttr
from pyverbs.wr import SGE
from stress import run_stress
from tool import as_user

pytestmark = pytest.mark.soak

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
CQE_SIZE = 64
SYS_MEMFD_SECRET = 447
MADV_PAGEOUT = 21
MAP_NORESERVE = 0x4000
PAGED = e.IBV_ACCESS_ON_DEMAND | e.IBV_ACCESS_REMOTE_READ

# Each of these is 2 MiB and a page.
QUEUES = {
    "cq": lambda end: CQ(end.context, 2 * MIB // CQE_SIZE),
    "qp": lambda end: QP(end.pd, QPInitAttr(e.IBV_QPT_UC, scq=end.cq, rcq=end.cq,
                                            cap=QPCap(max_send_wr=16384))),
    "srq": lambda end: SRQ(end.pd, SrqInitAttr(SrqAttr(max_wr=32768, max_sge=3))),
}


@contextlib.contextmanager
def unprivileged(memlock):
    before = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (memlock, before[1]))
    try:
        with as_user():
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_MEMLOCK, before)


def until_refused(make, code=errno.ENOMEM, at_most=20):
    made = []
    with pytest.raises(PyverbsRDMAError) as refusal:
        while len(made) <= at_most:
            made.append(make())
    assert refusal.value.error_code == code
    return made


def address_of(mapping):
    return ctypes.addressof(ctypes.c_char.from_buffer(mapping))


def kernel_memory(cgroup):
    return int(re.search(r"^kernel (\d+)", (cgroup / "memory.stat").read_text(), re.M)[1])


class TestAUser:
    @pytest.fixture
    def end(self, hosts, endpoint):
        return endpoint(hosts[0])

    @pytest.mark.parametrize("kind", QUEUES)
    @pytest.mark.costly_except("srq")
    def test_queues_count_against_memlock(self, end, kind):
        with unprivileged(8 * MIB):
            queues = until_refused(lambda: QUEUES[kind](end))
            assert len(queues) == 3
            queues.pop().close()
            QUEUES[kind](end)

    def test_queues_and_registrations_share_that_limit(self, end):
        with unprivileged(3 * MIB):
            cq = QUEUES["cq"](end)
            assert until_refused(lambda: MR(end.pd, 2 * MIB, 0)) == []
            cq.close()
            with contextlib.closing(MR(end.pd, 2 * MIB, 0)):
                assert until_refused(lambda: QUEUES["cq"](end)) == []

    def test_a_destroyed_queue_counts_while_its_process_maps_it(self, end):
        def rings():
            with open("/proc/self/maps") as maps:
                return {line for line in maps if "/uverbs" in line}

        before = rings()
        with unprivileged(3 * MIB):
            cq = QUEUES["cq"](end)
            offset = int((rings() - before).pop().split()[2], 16)
            # Python's own mmap() would ask how long the file is.
            libc = ctypes.CDLL(None)
            libc.mmap.restype = ctypes.c_void_p
            size = ctypes.c_size_t(2 * MIB + mmap.PAGESIZE)
            second = libc.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, end.context.cmd_fd,
                               ctypes.c_long(offset))
            cq.close()
            assert until_refused(lambda: QUEUES["cq"](end)) == []
            assert libc.munmap(ctypes.c_void_p(second), size) == 0
            QUEUES["cq"](end)

    @pytest.mark.parametrize("kind", QUEUES)
    @pytest.mark.costly_except("qp")
    def test_queues_are_charged_to_the_cgroup(self, end, cgroup, kind):
        queues = [QUEUES[kind](end) for _ in range(2)]
        assert int((cgroup / "memory.current").read_text()) > len(queues) * 2 * MIB

    def test_a_queue_too_large_for_the_cgroup_kills_nobody(self, end, cgroup):
        (cgroup / "memory.max").write_text(str(16 * MIB))
        assert until_refused(lambda: CQ(end.context, 32 * MIB // CQE_SIZE)) == []
        assert int((cgroup / "memory.current").read_text()) < 8 * MIB, "nothing is left charged"
        assert "oom_kill 0" in (cgroup / "memory.events").read_text()

    def test_the_rdma_cgroup_is_honoured(self, hosts, cgroup):
        (cgroup / "rdma.max").write_text(f"{hosts[0].device} hca_handle=1 hca_object=3")
        with contextlib.closing(Context(name=hosts[0].device)) as context:
            assert len(until_refused(lambda: PD(context), errno.EAGAIN)) == 3
            with pytest.raises(PyverbsRDMAError):
                Context(name=hosts[0].device)

    @pytest.mark.stock_kernel
    def test_as_many_objects_as_the_device_reports_and_no_more(self, hosts, amount):
        sh("sysctl vm.max_map_count=1000000")
        counts = run_stress("limits", *hosts, 0, amount(1024, 1 << 20))
        assert len(counts) == amount(2, 9)


class TestPaging:
    @pytest.fixture
    def ends(self, connect):
        return connect()

    def test_secret_memory_is_an_access_error(self, ends):
        """Its pages have no kernel address, so a copy from one would be an oops."""
        a, b = ends
        fd = ctypes.CDLL(None).syscall(SYS_MEMFD_SECRET, 0)
        if fd < 0:
            pytest.skip("this kernel has memfd_secret() turned off")
        os.ftruncate(fd, mmap.PAGESIZE)
        secret = mmap.mmap(fd, mmap.PAGESIZE)
        os.close(fd)
        secret[0] = 1
        mr = MR(b.pd, mmap.PAGESIZE, PAGED, address_of(secret))
        a.post(e.IBV_WR_RDMA_READ, [a.sge(0, 8)], (mr.rkey, mr.buf))
        a.completion(e.IBV_WC_REM_ACCESS_ERR)

    def test_a_write_makes_its_page_dirty(self, ends):
        """Reclaim drops a clean page of shared memory, although it is mapped writable."""
        a, b = ends
        shared = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_SHARED)
        assert shared[0] == 0
        access = PAGED | e.IBV_ACCESS_LOCAL_WRITE | e.IBV_ACCESS_REMOTE_WRITE
        with contextlib.closing(MR(b.pd, mmap.PAGESIZE, access, address_of(shared))) as mr:
            a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 64)], (mr.rkey, mr.buf))
            a.completion()
        shared.madvise(MADV_PAGEOUT)
        assert shared[:64] == a.read(0, 64)

    @pytest.mark.costly
    def test_addresses_without_pages_cost_no_memory(self, ends, cgroup):
        """A table for these would take 1.1 MiB."""
        a, _ = ends
        hole = mmap.mmap(-1, 512 * MIB, mmap.MAP_PRIVATE)
        mr = MR(a.pd, len(hole), PAGED, address_of(hole))
        a.pd.advise_mr(e._IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, 0,
                       [SGE(mr.buf, len(hole), mr.lkey)])
        wait_for(lambda: kernel_memory(cgroup) < 512 * KIB, "the table to go")


@pytest.mark.costly
class TestAPeer:
    @pytest.fixture(scope="class")
    def lone_host(self):
        with linked(Host("c", 1), Host("d", 2, None, in_first_namespace=True)) as hosts:
            yield hosts

    @pytest.fixture
    def one_cpu(self):
        before = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {0})
        yield
        os.sched_setaffinity(0, before)

    def test_endless_reads_starve_nobody_and_only_so_many_wait(self, scripted, one_cpu):
        from wire import Op, reth

        a, peer = scripted(rd_atomic=2)
        host, zeros = a.host, mmap.mmap(-1, 2 * GIB, mmap.MAP_PRIVATE | MAP_NORESERVE)
        mr = MR(a.pd, len(zeros), PAGED, address_of(zeros))
        accepted, sent = host.counter("rx_read_requests"), host.counter("tx_bytes")
        for number in range(3):
            peer.send(Op.READ, number * 2 * GIB // MTU, reth((mr.rkey, mr.buf), 2 * GIB))
        wait_for(lambda: host.counter("tx_bytes") > sent + 4 * MIB, "the response", 120)
        assert host.counter("rx_read_requests") == accepted + 2

        assert " 0% packet loss" in sh(f"ping -c 3 -i 0.2 -W 30 {a.address}")
        run_load(host, host, size=4096, count=5, depth=2, timeout=20)
        assert a.state() == e.IBV_QPS_RTS, "the READs have ended, so this proved nothing"
        a.qp.close()
