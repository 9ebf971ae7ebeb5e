# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Provokes every reason that "rovectl why" has. Both QPs of a pair are on the one device."""
import contextlib
import re
import struct
from pathlib import Path
from types import SimpleNamespace

import pytest
import pyverbs.enums as e
from endpoint import ALL_ACCESS, MTU, QKEY
from network import BUILD, TOP, Host, sh
from pyverbs.addr import AH, AHAttr
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.pyverbs_error import PyverbsRDMAError
from pyverbs.qp import QPAttr
from pyverbs.wr import SGE
from why import inject, recording
from wire import NAK_ACCESS, NAK_INVALID, Op, aeth, reth

pytestmark = [pytest.mark.costly, pytest.mark.user_mode]
WRITE, SEND = e.IBV_WR_RDMA_WRITE, e.IBV_WR_SEND
# No record has these: a success, a completion's status, and two steps on the way to others.
NEVER_RECORDED = {"ok", "flushed", "page_fault", "recv_unusable"}
# test_ownership.py and the lab's corpus of bugs have these.
OF_STRICT = {"buffer_freed", "stale_mr", "posted_at", "long_hold", "qp_order", "early_source",
             "late_read", "relaxed_write", "split_atomic"}


@pytest.fixture
def kit(lone_host, endpoint, scripted, settings):
    host, far = lone_host

    def pair(**attributes):
        a, b = endpoint(host), endpoint(host)
        a.connect(b.address, b.qpn, **attributes)
        b.connect(a.address, a.qpn, **attributes)
        return a, b

    with contextlib.ExitStack() as undo:
        yield SimpleNamespace(host=host, far=far, pair=pair, scripted=scripted, undo=undo,
                              new=lambda *args: endpoint(host, *args), settings=settings)


def refused(call, *args, **kwargs):
    with pytest.raises(PyverbsRDMAError):
        call(*args, **kwargs)


def google_test(case):
    return lambda kit: sh(f"DEVICE_A={kit.host.spec()} DEVICE_B={kit.host.spec()} "
                          f"{BUILD}/verbs-tests --gtest_filter={case}")


def write_to(make_target):
    def provoke(kit):
        a, b = kit.pair()
        a.post(WRITE, [a.sge(0, 8)], make_target(b))
    return provoke


def mr_of(end, pd=None, access=ALL_ACCESS, gone=False):
    end.kept = MR(pd or end.pd, 64, access)
    target = end.kept.rkey, end.kept.buf
    if gone:
        end.kept.close()
    return target


def posts(opcode, sge, **attributes):
    def provoke(kit):
        a, b = kit.pair(**attributes)
        b.post_recv([b.sge(0, 8)])
        for _ in range(2):
            a.post(opcode, [sge(a)], b.target() if opcode != SEND else None)
    return provoke


def packet(opcode, body=b"", psn=0, prepare=None, **changes):
    def provoke(kit):
        a, peer = kit.scripted()
        if prepare:
            prepare(a)
        peer.send(opcode, psn, body(a) if callable(body) else body, **changes)
    return provoke


def answer(opcode, body):
    def provoke(kit):
        a, peer = kit.scripted()
        a.post(e.IBV_WR_RDMA_READ, [a.sge(0, 8)], (1, 1))
        peer.expect(Op.READ, 0)
        peer.send(opcode, 0, body)
    return provoke


def too_many_reads(kit):
    a, peer = kit.scripted(rd_atomic=0)
    peer.send(Op.READ, 0, reth(a.target(), 8))


def datagram(qkey=QKEY, length=8, ah=lambda a: a.ah(a.address)):
    def provoke(kit):
        a = kit.new(e.IBV_QPT_UD).start_datagrams()
        a.kept = ah(a)
        a.post(SEND, [a.sge(0, length)], (a.kept, a.qpn, qkey))
    return provoke


def unanswered(kit):
    a, _ = kit.scripted(timeout=8, retry_cnt=0)
    a.post(WRITE, [], (1, 1))


def no_route(kit):
    a = kit.new()
    kit.host.sh("ip address add 192.0.2.78/32 dev a0")
    a.gid_index = kit.host.gid_index("192.0.2.78")
    a.connect("192.0.2.2", 2)
    kit.host.sh("ip address delete 192.0.2.78/32 dev a0")
    a.post(WRITE, [], (1, 1))


def netdev_mtu(kit):
    a = kit.new()
    kit.host.sh("ip link set a0 mtu 4200")
    a.connect("192.0.2.2", 2, mtu=e.IBV_MTU_4096)
    kit.host.sh("ip link set a0 mtu 1500")
    a.post(WRITE, [a.sge(0, 4096)], (1, 1))


def host_drop(kit):
    a, _ = kit.scripted()
    kit.host.sh("nft 'table inet t { chain c { type filter hook output priority 0; drop; }; }'")
    kit.undo.callback(kit.host.sh, "nft delete table inet t")
    a.post(WRITE, [], (1, 1))


def no_gid(kit):
    kit.host.sh("ip route add local 192.0.2.77 dev a0")
    kit.undo.callback(kit.host.sh, "ip route delete local 192.0.2.77 dev a0")
    packet(Op.SEND_ONLY, ip={"dst": "192.0.2.77"})(kit)


def modify(from_init=False, **values):
    def provoke(kit):
        a = kit.new()
        if from_init:
            a.to_init()
        refused(a.modify, **values)
    return provoke


def cur_state(kit):
    a, _ = kit.pair()
    refused(a.qp.modify, QPAttr(e.IBV_QPS_RTS, e.IBV_QPS_SQD), e.IBV_QP_STATE | e.IBV_QP_CUR_STATE)


def to_rtr(address=None, gid_index=None):
    def provoke(kit):
        a = kit.new()
        a.to_init()
        a.gid_index = gid_index or a.gid_index
        refused(a.to_rtr, address or a.address, 2)
    return provoke


def queue_full(kit):
    a, _ = kit.pair()
    refused(lambda: [a.post_recv([]) for _ in range(17)])


def injected(kit):
    inject(kit.host, "drop=on nth=1")
    kit.undo.callback(inject, kit.host, "--clear")
    write_to(lambda b: b.target())(kit)


def truncated(kit):
    kit.settings(kit.host, strict="on")
    kit.pair(retry_cnt=8)


def buffer_changed(kit):
    kit.settings(kit.host, strict="on")
    a, b = kit.pair()
    a.post(SEND, [a.sge(0, 8)])
    a.write(0, bytes(8))
    b.post_recv([b.sge(0, 8)])


def reset_to_init(a):
    a.modify(qp_state=e.IBV_QPS_RESET)
    a.to_init()


def receives(a):
    a.post_recv([a.sge(0, 64)])


# How to provoke each, and a pattern for its sentence.
REASONS = {
    "unknown_rkey": (write_to(lambda b: (0x7fff00, b.mr.buf)), "WRITE from 192.0.2.1 .* 0x7fff00"),
    "unknown_lkey": (posts(WRITE, lambda a: SGE(a.mr.buf, 8, 0x7fff00)), "lkey 0x7fff00"),
    "key_deregistered": (write_to(lambda b: mr_of(b, gone=True)), "has been deregistered"),
    "key_stale": (google_test("Windows.Rebinding*"), "bound again"),
    "key_wrong_pd": (write_to(lambda b: mr_of(b, PD(b.context))), "of another PD"),
    "key_wrong_qp": (google_test("Windows.TypeTwoServes*"), r"bound to QP \d"),
    "key_access": (write_to(lambda b: mr_of(b, access=0)), "lacks IBV_ACCESS_REMOTE_WRITE"),
    "key_range": (write_to(lambda b: b.target(-3)), r"3 bytes before its MR, 0x\w+ \+ 65536"),
    "key_misaligned": (google_test("Windows.AnAtomicMust*"), "not aligned"),
    "no_page": (google_test("Paging.AnUnmappedPage*"), "unmapped"),
    "bad_ring": (google_test("Rings.AnImpossibleTail"), "send ring"),
    "bad_wqe": (google_test("Rings.AnUnknownOpcode"), "opcode 255"),
    "wqe_length": (datagram(length=MTU + 1), "1025 bytes exceeds the port's MTU, 1024"),
    "no_ah": (datagram(ah=lambda a: AH(PD(a.context), attr=a.vector(a.address))), "another PD"),
    "key_change": (google_test("Windows.AnMrMustAllowBinding"), "cannot be bound"),
    "cq_overrun": (google_test("SetUpEvents.AnOverrun*"), r"CQ of \d+ entries full"),
    "retries": (unanswered, "QP 18193 at 192.0.2.2 has not acknowledged"),
    "rnr_retries": (posts(SEND, lambda a: a.sge(0, 8), rnr_retry=2), "after 2 retries"),
    "rnr_wait": (posts(SEND, lambda a: a.sge(0, 8)), r"waiting for \d+ ms"),
    "no_recv_wqe": (datagram(), "no receive"),
    "bad_response": (answer(Op.READ_ONLY, aeth() + bytes(12)), "12 bytes"),
    "nak_invalid": (answer(Op.ACK, aeth(NAK_INVALID)), "has refused request 0, of 8 bytes"),
    "nak_access": (answer(Op.ACK, aeth(NAK_ACCESS)), "has refused"),
    "nak_operation": (answer(Op.ACK, aeth(NAK_ACCESS + 1)), "has refused"),
    "nak_invalid_xrc": (google_test("Shared.Xrc*"), "has refused"),
    "opcode_sequence": (packet(Op.SEND_LAST, bytes(4)), "without the start"),
    "bad_request": (packet(Op.WRITE_ONLY, lambda a: reth(a.target(), 8) + bytes(4)), "8 bytes"),
    "path_mtu": (packet(Op.SEND_FIRST, bytes(512)), "512 bytes.* 1024"),
    "qp_access": (posts(WRITE, lambda a: a.sge(0, 8), access=0), "IBV_ACCESS_REMOTE_WRITE"),
    "too_many_reads": (too_many_reads, "max_dest_rd_atomic, 0"),
    "no_xrc_srq": (google_test("Shared.Xrc*"), r"SRQ \d"),
    "recv_too_short": (posts(SEND, lambda a: a.sge(0, 9)), "has 9 bytes, and receive 0 takes 8"),
    "invalidate": (packet(0x17, struct.pack("!I", 0x7fff00), prepare=receives), "key 0x7fff00"),
    "imm_access": (packet(Op.WRITE_ONLY_IMM, reth((1, 1), 4) + bytes(8), prepare=receives),
                   "receive 0 has failed"),
    "malformed": (packet(0x1f), "from 192.0.2.2"),
    "bad_icrc": (packet(Op.SEND_ONLY, icrc=1), "wrong ICRC"),
    "no_gid": (no_gid, "for 192.0.2.77"),
    "bad_pkey": (packet(Op.SEND_ONLY, pkey=0x8001), "0x8001"),
    "bad_qkey": (datagram(qkey=7), "Q_Key 0x7, and not 0x1234"),
    "no_qp": (packet(Op.SEND_ONLY, dqpn=999999), "QP 999999: .* does not exist"),
    "qp_not_ready": (packet(Op.SEND_ONLY, prepare=reset_to_init), "still in INIT"),
    "qp_failed": (packet(Op.SEND_ONLY, prepare=lambda a: a.modify(qp_state=e.IBV_QPS_ERR)), "ERR"),
    "qp_type": (packet(0x20 | Op.SEND_ONLY), "for UC, and it is RC"),
    "wrong_peer": (packet(Op.SEND_ONLY, ip={"src": "192.0.2.99"}), "192.0.2.99 .* 192.0.2.2"),
    "wrong_psn": (packet(Op.SEND_ONLY, psn=5000), "PSN 5000, and rq_psn is 0"),
    "no_route": (no_route, "no route from 192.0.2.78 to 192.0.2.2"),
    "netdev_mtu": (netdev_mtu, "MTU of a0, 1500"),
    "host_drop": (host_drop, "firewall"),
    "transition": (modify(qp_state=e.IBV_QPS_RTS), "cannot go from RESET to RTS"),
    "cur_state": (cur_state, "cur_qp_state 4, but it is in RTS"),
    "attr_missing": (modify(qp_state=e.IBV_QPS_INIT, port_num=1),
                     "lacks IBV_QP_ACCESS_FLAGS, IBV_QP_PKEY_INDEX$"),
    "attr_not_allowed": (modify(True, qp_state=e.IBV_QPS_INIT, sq_psn=1), "have IBV_QP_SQ_PSN$"),
    "attr_range": (modify(True, pkey_index=1), "pkey_index 1, which must be from 0 to 0"),
    "gid_family": (to_rtr("2001:db8::2"), "other IP version"),
    "no_grh": (lambda kit: refused(AH, kit.new().pd, attr=AHAttr(dlid=1)), "is_global 0"),
    "gid_index": (to_rtr(gid_index=9), "sgid_index 9, which is empty"),
    "unreachable": (to_rtr("192.0.2.200"), "no way to 192.0.2.200"),
    "verb_refused": (lambda kit: refused(MR, kit.new().pd, 64, e.IBV_ACCESS_REMOTE_WRITE),
                     "need IBV_ACCESS_LOCAL_WRITE"),
    "post_refused": (lambda kit: refused(kit.new().post, SEND, []), "before RTS"),
    "queue_full": (queue_full, "receive queue is full, with 16"),
    "injected": (injected, "rule 1 has dropped a packet"),
    "buffer_changed": (buffer_changed, r"0x\w+ \+ 8, has changed"),
    "truncated": (truncated, "retry_cnt 8, which acts as 0"),
}


def test_the_table_has_every_reason():
    source = TOP / "kernel/diag/reason.c"
    names = set(re.findall(r'= \{ "(\w+)"', source.read_text()))
    assert names == set(REASONS) | NEVER_RECORDED | OF_STRICT


@pytest.mark.parametrize("reason", [pytest.param(reason, marks=pytest.mark.qemu)
                                    if reason == "host_drop" else reason for reason in REASONS])
def test_reason(kit, reason):
    provoke, sentence = REASONS[reason]
    with recording(kit.host, reason) as records:
        provoke(kit)
    assert any(re.search(sentence, record["message"]) for record in records), records


@pytest.mark.stock_kernel
@pytest.mark.qemu
def test_a_global_rkey_is_refused_with_the_remedy(kernel_log):
    host = Host("first", 3, in_first_namespace=True)
    with contextlib.ExitStack() as undo:
        undo.callback(sh, "ip link delete first0; rmmod nvme-rdma")
        sh("modprobe nvme-rdma register_always=N; ip link add first0 up type dummy\n"
           f"ip address add {host.address[4]}/24 dev first0\n"
           f"rdma link add {host.device} type rove netdev first0")
        host.gid_index(host.address[4])
        with recording(host, "verb_refused") as records, pytest.raises(OSError):
            Path("/dev/nvme-fabrics").write_text(
                f"transport=rdma,traddr={host.address[4]},trsvcid=4420,nqn=nqn.2024-01.org.example")
    assert re.search("global rkey.* register_always=Y.* BeeGFS$", records[0]["message"])
    assert any("unsafe global rkey" in line for line in kernel_log())
