# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Faults on demand."""
import errno
import os
import re
import time

import pytest
import pyverbs.enums as e
from endpoint import QKEY
from network import TOP, wait_for
from pyverbs.cq import CQ
from pyverbs.device import DM, AllocDmAttr
from pyverbs.mr import MR, MW
from pyverbs.pd import PD
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.qp import QP, QPInitAttr
from pyverbs.srq import SRQ, SrqAttr, SrqInitAttr
from pyverbs.xrcd import XRCD, XRCDInitAttr
from tool import AS_NOBODY, run
from why import inject, recording
from wire import ACK, NAK_ACCESS, RNR, Op, Tap

pytestmark = [pytest.mark.costly, pytest.mark.user_mode]


@pytest.fixture
def host(lone_host):
    yield lone_host[0]
    inject(lone_host[0], "--clear")


@pytest.fixture
def datagrams(host, lone_host, endpoint):
    """Sends datagrams with PSNs from 0 under a rule, and returns the frames that came."""
    def send(rule, count=4):
        a = endpoint(host, e.IBV_QPT_UD).start_datagrams()
        ah = a.ah(lone_host[1].address[4])
        inject(host, f"--clear {rule}")
        with Tap(lone_host[1].netdev) as tap, recording(host, "injected"):
            for _ in range(count):
                a.post(e.IBV_WR_SEND, [a.sge(0, 8)], (ah, 2, QKEY))
                a.completion()
            return tap.drain()
    return send


@pytest.mark.parametrize("rule, psns", [
    ("drop nth=2", [0, 2, 3]), ("drop=100% after=1 count=2", [0, 3]),
    ("duplicate nth=3", [0, 1, 2, 2, 3]), ("reorder=30s nth=1", [1, 0, 2, 3]),
])
def test_packets(datagrams, rule, psns):
    assert [frame.psn for frame in datagrams(rule)] == psns


def test_corrupt(datagrams):
    assert [each.has_right_icrc() for each in datagrams("corrupt nth=2")] == [1, 0, 1, 1]


def test_delay(host, scripted):
    a, peer = scripted()
    inject(host, "delay=700ms")
    start = time.monotonic()
    a.post(e.IBV_WR_SEND, [])
    assert peer.expect(Op.SEND_ONLY, 0).has_right_icrc()
    assert time.monotonic() - start >= 0.7


def test_a_seed_gives_the_same_faults_twice(host, datagrams):
    drops = host.counter("injected_drops")
    first, again, other = ([frame.psn for frame in datagrams(f"drop=30% seed={seed}", 60)]
                           for seed in (1, 1, 2))
    assert first == again != other
    assert 30 <= len(first) <= 54
    assert host.counter("injected_drops") - drops == 180 - len(first + again + other)


def test_rc_survives_all_the_faults_of_packets_at_once(host, endpoint):
    a, b = endpoint(host), endpoint(host)
    a.connect(b.address, b.qpn, timeout=15)
    b.connect(a.address, a.qpn)
    inject(host, "drop=4% delay=4% reorder=4% duplicate=4% corrupt=4% by=1ms seed=1")
    for _ in range(5):
        a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, a.size)], b.target())
        a.completion()
    assert a.read() == b.read()
    assert all(rule["fired"] for rule in inject(host, ""))


def test_fail_selects_by_qp_process_and_opcode(host, endpoint):
    def looped():
        a = endpoint(host)
        a.connect(a.address, a.qpn)
        return a

    def request(a, opcode, status=e.IBV_WC_SUCCESS):
        a.post(opcode, [a.sge(0, 8)], a.target(8))
        return a.completion(status)

    chosen, other = looped(), looped()
    inject(host, "fail=general_err pid=1")
    inject(host, f"fail=rem_access_err after=1 qpn={chosen.qpn} pid={os.getpid()} opcode=write")
    for a, opcode in 2 * [(other, e.IBV_WR_RDMA_WRITE), (chosen, e.IBV_WR_RDMA_READ)]:
        request(a, opcode)
    request(chosen, e.IBV_WR_RDMA_WRITE)
    with recording(host, "injected") as records:
        wc = request(chosen, e.IBV_WR_RDMA_WRITE, e.IBV_WC_REM_ACCESS_ERR)
    assert (wc.vendor_err, chosen.state()) == (records[0]["vendor_err"], e.IBV_QPS_ERR)
    assert [(rule["matched"], rule["fired"]) for rule in inject(host, "")] == [(0, 0), (2, 1)]


def test_rnr(host, scripted):
    a, peer = scripted()
    a.post_recv([a.sge(0, 8)])
    inject(host, "rnr count=1")
    for syndrome in RNR | 1, ACK:
        peer.send(Op.SEND_ONLY, 0, bytes(8), ackreq=1)
        assert peer.expect(Op.ACK, 0).body[0] == syndrome
    a.completion()


def events_of(end, count):
    events = [end.context.get_async_event() for _ in range(count)]
    for event in events:
        event.ack()
    return {event.event_type for event in events}


def test_cq_overrun(host, scripted):
    a, peer = scripted()
    a.post_recv([a.sge(0, 8)])
    inject(host, "cq_overrun")
    peer.send(Op.SEND_ONLY, 0, bytes(8))
    wait_for(lambda: a.state() == e.IBV_QPS_ERR, "the QP to fail")
    assert events_of(a, 2) == {e.IBV_EVENT_CQ_ERR, e.IBV_EVENT_QP_FATAL}


@pytest.mark.every_kernel
def test_port_down_loses_both_ways_until_it_is_cleared(host, scripted):
    a, peer = scripted()
    inject(host, "port_down")
    assert a.context.query_port(1).state == e.IBV_PORT_DOWN
    a.post(e.IBV_WR_SEND, [])
    a.post_recv([])
    peer.send(Op.SEND_ONLY, 0, ackreq=1)
    assert peer.is_quiet() and a.is_quiet()

    assert inject(host, "--clear") == []
    assert events_of(a, 2) == {e.IBV_EVENT_PORT_ERR, e.IBV_EVENT_PORT_ACTIVE}
    assert a.context.query_port(1).state == e.IBV_PORT_ACTIVE
    peer.send(Op.SEND_ONLY, 0)
    a.completion()


@pytest.mark.every_kernel
def test_port_down_for_a_time(host, scripted):
    def times_down():
        return int((host.sysfs / "ports/1/counters/link_downed").read_text())

    a, peer = scripted(timeout=18)
    before, start = times_down(), time.monotonic()
    assert inject(host, "port_down=1.5s")[0]["rule"] == "port_down=on for=1500ms"
    a.post(e.IBV_WR_SEND, [])
    assert events_of(a, 1) == {e.IBV_EVENT_PORT_ERR}
    assert events_of(a, 1) == {e.IBV_EVENT_PORT_ACTIVE}
    assert time.monotonic() - start >= 1.5 and times_down() == before + 1
    assert a.context.query_port(1).state == e.IBV_PORT_ACTIVE
    peer.expect(Op.SEND_ONLY, 0)


def test_any_rule_may_last_for_a_time(host, scripted):
    a, peer = scripted()
    inject(host, "fail=general_err for=1ms")
    time.sleep(0.05)
    a.post(e.IBV_WR_SEND, [])
    peer.expect(Op.SEND_ONLY, 0)


def error_of(call):
    with pytest.raises(PyverbsRDMAError) as refusal:
        call()
    return refusal.value.error_code


VERBS = {
    "alloc_pd": lambda a: PD(a.context),
    "open_xrcd": lambda a: XRCD(a.context, XRCDInitAttr(
        e.IBV_XRCD_INIT_ATTR_FD | e.IBV_XRCD_INIT_ATTR_OFLAGS, os.O_CREAT, -1)),
    "reg_mr": lambda a: MR(a.pd, 8, 0),
    "alloc_mw": lambda a: MW(a.pd, e.IBV_MW_TYPE_1),
    "create_ah": lambda a: a.ah(a.address),
    "create_cq": lambda a: CQ(a.context, 1),
    "create_qp": lambda a: QP(a.pd, QPInitAttr(e.IBV_QPT_RC, scq=a.cq, rcq=a.cq)),
    "create_srq": lambda a: SRQ(a.pd, SrqInitAttr(SrqAttr())),
    "alloc_dm": lambda a: DM(a.context, AllocDmAttr(64)),
}


@pytest.mark.parametrize("verb", VERBS)
def test_refuse_fails_only_that_verb_and_only_once(host, endpoint, verb):
    a = endpoint(host)
    inject(host, f"refuse={verb} errno=ENOSPC pid={os.getpid()}")
    for other in VERBS.keys() - {verb}:
        VERBS[other](a).close()
    assert error_of(lambda: VERBS[verb](a)) == errno.ENOSPC
    VERBS[verb](a).close()


def test_a_refused_transition_leaves_the_qp_as_it_was(host, endpoint):
    a, other = endpoint(host), endpoint(host)
    inject(host, f"refuse=to_rtr errno=etimedout qpn={a.qpn}")
    other.connect(a.address, a.qpn)
    a.to_init()
    with recording(host, "injected") as records:
        assert error_of(lambda: a.to_rtr(a.address, a.qpn)) == errno.ETIMEDOUT
    assert records[0]["qpn"] == a.qpn and a.state() == e.IBV_QPS_INIT
    a.to_rtr(a.address, a.qpn)

    inject(host, "--clear refuse=modify_qp")
    assert error_of(lambda: a.modify(qp_state=e.IBV_QPS_ERR)) == errno.ENOMEM


@pytest.mark.parametrize("opcode", [Op.SEND_ONLY, Op.WRITE_ONLY_IMM], ids=["send", "write"])
def test_fail_recv_fails_the_qp_and_tells_the_peer(host, scripted, opcode):
    a, peer = scripted()
    for wr_id in range(3):
        a.post_recv([], wr_id)
    inject(host, "fail_recv=loc_len_err nth=2")
    for psn, syndrome in enumerate([ACK, NAK_ACCESS + 1]):
        peer.send(opcode, psn, bytes(20 * (opcode != Op.SEND_ONLY)), ackreq=1)
        assert peer.expect(Op.ACK, psn).body[0] == syndrome
    for wr_id, status in enumerate([e.IBV_WC_SUCCESS, e.IBV_WC_LOC_LEN_ERR, e.IBV_WC_WR_FLUSH_ERR]):
        assert a.completion(status).wr_id == wr_id


@pytest.mark.parametrize("qp_type", [e.IBV_QPT_UC, e.IBV_QPT_UD], ids=["uc", "ud"])
def test_fail_recv_on_an_unreliable_qp(host, endpoint, qp_type):
    a, target = endpoint(host, qp_type), None
    if qp_type == e.IBV_QPT_UD:
        target = a.start_datagrams().ah(a.address), a.qpn, QKEY
    else:
        a.connect_unreliably(a.address, a.qpn)
    a.post_recv([a.sge(0, 64)])
    inject(host, "fail_recv=loc_prot_err")
    a.post(e.IBV_WR_SEND, [], target, flags=0)
    a.completion(e.IBV_WC_LOC_PROT_ERR)
    assert a.state() == e.IBV_QPS_ERR


def test_peer_selects_packets_by_their_address(lone_host, datagrams, host):
    assert len(datagrams(f"drop nth=2 peer={lone_host[1].address[4]}")) == 3


def test_device_fatal_fails_every_qp(host, scripted):
    a, _ = scripted()
    a.post_recv([])
    inject(host, "device_fatal")
    a.completion(e.IBV_WC_WR_FLUSH_ERR)
    assert events_of(a, 1) == {e.IBV_EVENT_DEVICE_FATAL}
    assert a.state() == e.IBV_QPS_ERR


@pytest.mark.applications
def test_a_bad_rule_is_refused_with_its_cause_and_changes_nothing(host):
    before = inject(host, "drop=5% seed=1")
    for rule, cause in {
        "drop=150%": "0.0001% to 100%", "drop=5": "share", "dorp=5%": "no key dorp",
        "seed=1": "needs a fault", "drop=1% drop=2%": "twice", "fail=success": "rem_access_err",
        "drop=1% corrupt=x": "corrupt cannot be", "rnr qpn=16777216": "1 to 16777215",
        "rnr pid=4000000": "no process", "port_down qpn=3": "whole device",
        "--clear delay=2min": "delay cannot be", "rnr nth=1 count=2": "nth",
        "refuse": "reg_mr", "refuse=reg_mr errno=12": "enomem", "drop errno=eio": "only for refuse",
        "refuse=create_qp qpn=5": "transitions", "partition=host2": "IP address",
        "reject pid=1": "before any QP", "port_down=25h": "1ms to 24h", "drop share=1%": "value",
    }.items():
        assert cause in run(host, "inject", host.device, *rule.split(), status=1), rule
    assert "root" in run(host, "inject", host.device, "drop=1%", status=1, launcher=AS_NOBODY)
    rest = "after=0 count=0 seed=0 for=0 qpn=0 pid=0 opcodes=0"
    for line in ("drop", f"drop share=1000001 {rest} value=0 peer=::",
                 f"drop share=1 {rest} value=0 peer=x", f"refuse share=1 {rest} value=512 peer=::"):
        with pytest.raises(OSError):
            (host.sysfs / "inject").write_text(line)
    assert inject(host, "") == before


@pytest.mark.applications
def test_the_documented_rules_are_taken_and_are_listed_as_they_can_be_given(host):
    page = (TOP / "Documentation/faults.md").read_text()
    rules = re.findall(r"^rovectl inject rove0 ([^#\n]*)", page, re.M)
    assert len(rules) >= 10
    for rule in rules:
        words = re.sub(r"pid=\d+", f"pid={os.getpid()}", rule)
        for listed in inject(host, f"--clear {words}" if "--clear" not in words else words):
            assert inject(host, f"--clear {listed['rule']}")[0]["rule"] == listed["rule"]


@pytest.mark.applications
def test_a_rule_may_be_spelt_in_other_ways(host):
    assert (inject(host, "--clear FAIL=IBV_WC_REM_ACCESS_ERR 'Drop=0.50 %' opcode=Read,send")
            == inject(host, "--clear drop=.5% fail=rem_access_err opcode=send,read"))
