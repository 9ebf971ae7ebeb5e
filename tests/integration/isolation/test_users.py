# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What an ordinary user, or root in a container, can learn of the others or take from them."""
import contextlib
import ctypes
import errno
import json
import mmap
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
import pyverbs.enums as e
from endpoint import ALL_ACCESS, QKEY, Endpoint
from network import BUILD, sh, wait_for
from pyverbs.cq import CQ
from pyverbs.device import DM, AllocDmAttr, Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.qp import QP, QPAttr, QPInitAttr
from pyverbs.wr import SGE
from pyverbs.xrcd import XRCD, XRCDInitAttr
from silent_file import SIZE, silent_file
from tool import AS_NOBODY, as_user
from why import recording

pytestmark = pytest.mark.user_mode
NO_CAPABILITIES = "setpriv --bounding-set=-all --inh-caps=-all"
CONTAINER = "unshare --pid --fork --mount-proc"


@pytest.fixture(autouse=True)
def open_to_all(hosts):
    sh("chmod a+rw /dev/infiniband/*")


def refusal(action):
    with pytest.raises(PyverbsRDMAError) as caught:
        action()
    return caught.value.error_code


def records(text):
    return re.findall(r" pid=(\d+) .* reason=(\w+):", text)


@pytest.mark.stock_kernel
class TestTheJournal:
    @pytest.fixture(autouse=True)
    def failures_of_the_host(self, hosts, connect, endpoint):
        """One is of a process, and one of a packet that is nobody's."""
        a, b = connect()
        a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 8)], b.target(b.size))
        a.completion(e.IBV_WC_REM_ACCESS_ERR)
        lone = endpoint(hosts[0], e.IBV_QPT_UD).start_datagrams()
        with recording(hosts[1], "no_qp"):
            lone.post(e.IBV_WR_SEND, [], (lone.ah(b.address), 5, QKEY))

    @pytest.mark.parametrize("launcher", [
        f"{CONTAINER} --net {NO_CAPABILITIES}", f"{CONTAINER} --net", NO_CAPABILITIES,
        f"{AS_NOBODY} unshare --map-root-user",
    ], ids=["container", "privileged_container", "host", "user_namespace"])
    def test_uid_0_alone_reads_none_of_the_hosts_records(self, launcher):
        assert {"key_range", "no_qp"} <= {name for _, name in records(sh("cat /proc/driver/rove"))}
        assert sh(f"{launcher} cat /proc/driver/rove") == ""

    def test_a_container_reads_its_own_with_its_own_pids(self, hosts):
        spec = hosts[0].spec()
        text = hosts[0].sh(f"DEVICE_A={spec} DEVICE_B={spec} {CONTAINER} {NO_CAPABILITIES} sh -c "
                           f"'{BUILD}/verbs-tests --gtest_filter=Rings.AnUnknownOpcode"
                           " && cat /proc/driver/rove'")
        assert records(text) == [("2", "bad_wqe")]

    def test_the_administrator_of_a_namespace_reads_its_devices_stray_packets(self, hosts):
        a, b = (host.sh(f"{CONTAINER} cat /proc/driver/rove") for host in hosts)
        assert "no_qp" not in a and ("0", "no_qp") in records(b) and "key_range" not in b


@pytest.mark.every_kernel
class TestAnotherNamespace:
    def test_its_gid_needs_cap_net_admin(self, hosts, endpoint):
        a, b = hosts
        connected, datagrams = endpoint(a), endpoint(a, e.IBV_QPT_UD).start_datagrams()
        connected.to_init()
        actions = [lambda: connected.to_rtr(b.address[4], 5), lambda: datagrams.ah(b.address[4])]
        with recording(a, "gid_index") as found, as_user():
            assert [refusal(action) for action in actions] == 2 * [errno.EPERM]
        assert "of another network namespace" in found[0]["message"]
        with a.entered(), as_user():
            for action in actions:
                action()

    def test_its_datagrams_do_not_reach_a_process_outside_it(self, hosts, endpoint):
        sender = endpoint(hosts[1], e.IBV_QPT_UD).start_datagrams()
        with as_user():
            outside = endpoint(hosts[0], e.IBV_QPT_UD).start_datagrams()
        with hosts[0].entered(), as_user():
            inside = endpoint(hosts[0], e.IBV_QPT_UD).start_datagrams()
        for end in outside, inside:
            end.post_recv([end.sge(0, 100)])
            sender.post(e.IBV_WR_SEND, [], (sender.ah(end.address), end.qpn, QKEY))
        inside.completion()
        assert outside.is_quiet()


@pytest.mark.costly
@pytest.mark.parametrize("command", ["echo on >strict", "echo 1,1 >dscp2prio", "echo clear >inject",
                                     "cat inject"])
def test_uid_0_alone_changes_no_setting(hosts, command):
    done = subprocess.run([*NO_CAPABILITIES.split(), "bash", "-c", command], cwd=hosts[0].sysfs,
                          capture_output=True, text=True)
    assert "Operation not permitted" in done.stderr


def test_a_qp_number_tells_nothing_of_the_next_and_does_not_come_again(hosts, endpoint):
    end, numbers = endpoint(hosts[0]), []
    for _ in range(200):
        with contextlib.closing(QP(end.pd, QPInitAttr(scq=end.cq, rcq=end.cq))) as qp:
            numbers.append(qp.qp_num)
    steps = {(after - before) % (1 << 24) for before, after in zip(numbers, numbers[1:])}
    assert len(set(numbers)) == 200
    assert len(steps) >= 190 and len({number >> 20 for number in numbers}) >= 12


@pytest.mark.costly
def test_rdma_resource_shows_nobody_else_the_psns(hosts, connect):
    def psns(launcher):
        qp, = json.loads(sh(f"{launcher} rdma -j resource show qp link {hosts[0].device}/1"
                            f" lqpn {a.qpn}"))
        return qp["rq-psn"], qp["sq-psn"]

    a, _ = connect(psn=1234)
    assert (psns(""), psns(AS_NOBODY)) == ((1234, 1234), (0, 0))


def test_another_users_key_is_like_any_wrong_key(hosts, endpoint):
    def reason_for(lkey):
        a = endpoint(hosts[0], e.IBV_QPT_UD).start_datagrams()
        a.post(e.IBV_WR_SEND, [SGE(a.mr.buf, 8, lkey)], (a.ah(a.address), a.qpn, QKEY))
        return a.completion(e.IBV_WC_LOC_PROT_ERR).vendor_err

    with as_user():
        other = endpoint(hosts[0])
    with contextlib.closing(MR(other.pd, 8, 0)) as mr:
        gone = mr.lkey
    unknown = reason_for(other.mr.lkey ^ 0x10000)
    assert (reason_for(other.mr.lkey), reason_for(gone)) == (unknown, unknown)
    assert reason_for(endpoint(hosts[0]).mr.lkey) != unknown, "one's own key has a better reason"


@pytest.mark.parametrize("make", [PD, lambda context: XRCD(context, XRCDInitAttr(
    e.IBV_XRCD_INIT_ATTR_FD | e.IBV_XRCD_INIT_ATTR_OFLAGS, os.O_CREAT, -1))], ids=["pd", "xrcd"])
@pytest.mark.costly
@pytest.mark.qemu
def test_domains_are_charged_to_the_cgroup(hosts, cgroup, make):
    def charged():
        return int(re.search(r"^slab (\d+)", (cgroup / "memory.stat").read_text(), re.M)[1])

    with contextlib.closing(Context(name=hosts[0].device)) as context:
        before = charged()
        domains = [make(context) for _ in range(3000)]
        wait_for(lambda: charged() - before >= 200 * len(domains), "the charge", 10)


def test_one_user_cannot_take_the_others_device_memory(hosts, endpoint):
    with as_user():
        greedy = endpoint(hosts[0])
    everything = AllocDmAttr(greedy.context.query_device_ex().max_dm_size)
    held = DM(greedy.context, everything)
    assert refusal(lambda: DM(greedy.context, AllocDmAttr(4))) == errno.ENOMEM
    DM(endpoint(hosts[0]).context, everything).close()
    held.close()


def start_faults(host, path, count):
    """Each QP sends from a page of its own of the file, and so waits for that page."""
    end = Endpoint(host, e.IBV_QPT_UD)
    with open(path, "rb") as file:
        pages = mmap.mmap(file.fileno(), SIZE, mmap.MAP_PRIVATE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(pages))
    mr, ah = MR(end.pd, SIZE, e.IBV_ACCESS_ON_DEMAND, start), end.ah(end.address)
    cq, attr = CQ(end.context, count), QPAttr()
    attr.qkey = QKEY
    qps = [QP(end.pd, QPInitAttr(e.IBV_QPT_UD, scq=cq, rcq=cq), attr) for _ in range(count)]
    requests = [end.request(e.IBV_WR_SEND, [SGE(start + number * mmap.PAGESIZE, 8, mr.lkey)],
                            (ah, 5, QKEY)) for number in range(count)]
    # From the first fault on, this process cannot change its mappings.
    for qp, request in zip(qps, requests):
        qp.post_send(request)
    signal.pause()


@pytest.mark.stock_kernel
@pytest.mark.qemu
def test_page_faults_that_never_end_hold_up_only_their_own_user(hosts, connect, tmp_path):
    count, faults = 600, hosts[0].counter("page_faults")
    a, b = connect()
    paged = MR(a.pd, 4096, ALL_ACCESS | e.IBV_ACCESS_ON_DEMAND)
    with contextlib.ExitStack() as after, silent_file(tmp_path) as path:
        file = after.enter_context(open(path, "rb"))
        if not (child := os.fork()):
            try:
                with hosts[0].entered(), as_user():
                    start_faults(hosts[0], os.dup(file.fileno()), count)
            finally:
                os._exit(1)
        after.callback(os.waitpid, child, 0)
        after.callback(os.kill, child, signal.SIGKILL)
        wait_for(lambda: hosts[0].counter("page_faults") >= faults + count, "the faults", 120)

        b.post(e.IBV_WR_RDMA_WRITE, [b.sge(0, 8)], (paged.rkey, paged.buf))
        b.completion()
        names = [path.read_text() for path in Path("/proc").glob("[0-9]*/comm")]
        assert sum("+events_unbound" in name for name in names) < 20
