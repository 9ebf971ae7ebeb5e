# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Counters, as "rdma statistic" and the standard files of a port show them."""
import json
import socket

import pytest
import pyverbs.enums as e
from network import Host, ip, run_load, sh, wait_for
from pyverbs.cq import CQ, CompChannel
from pyverbs.qp import QP, QPAttr, QPInitAttr
from pyverbs.wr import RecvWR

pytestmark = pytest.mark.every_kernel

# BTH, RETH, 100 bytes and ICRC; and BTH, AETH and ICRC.
WRITE_LEN, ACK_LEN = 132, 20
ECN_CE = 3


def write(a, b):
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 100)], b.target())
    a.completion()


def totals(host):
    files = "port_xmit_packets", "port_xmit_data", "port_rcv_packets", "port_rcv_data"
    return [*(int((host.sysfs / "ports/1/counters" / name).read_text()) for name in files),
            host.counter("tx_packets")]


def test_a_qp_is_counted_apart_and_in_its_ports_totals(connect):
    (a, b), other = connect(timeout=0), connect(timeout=0)
    link = f"link {a.host.device}/1"
    before = totals(a.host)
    write(a, b)
    sh(f"rdma statistic qp bind {link} lqpn {a.qpn}")
    write(a, b), write(a, b), write(*other)

    [counter] = json.loads(sh(f"rdma -j statistic qp show {link}"))
    assert [counter[name] for name in ("tx_packets", "tx_bytes", "rx_packets", "rx_bytes")] == [
        2, 2 * WRITE_LEN, 2, 2 * ACK_LEN]
    expected = [old + new for old, new in zip(before, (4, WRITE_LEN, 4, ACK_LEN, 4))]
    assert totals(a.host) == expected
    sh(f"rdma statistic qp unbind {link} cntn {counter['cntn']}")
    assert totals(a.host) == expected


def test_auto_mode_counts_errors_and_lets_go_with_the_qp(hosts, connect):
    link = f"link {hosts[0].device}/1"
    sh(f"rdma statistic qp set {link} auto type on")
    a, b = connect()
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 8)], (b.mr.rkey ^ 1, b.mr.buf))
    a.completion(e.IBV_WC_REM_ACCESS_ERR)
    [counter] = json.loads(sh(f"rdma -j statistic qp show {link}"))
    assert (counter["req_cqe_error"], counter["req_remote_access_errors"]) == (1, 1)
    assert b.host.counter("resp_remote_access_errors") == 1

    a.close()
    assert sh(f"rdma statistic qp show {link}") == ""
    assert a.host.counter("req_remote_access_errors") == 1
    sh(f"rdma statistic qp set {link} auto off")


def standard(host, name):
    return int((host.sysfs / "ports/1/counters" / name).read_text())


def test_link_downed_counts_each_lost_carrier_however_short(hosts):
    a, b = hosts
    assert standard(a, "link_downed") == 0
    with b.entered():
        ip(*3 * ["link set b0 down", "link set b0 up"])
    assert standard(a, "link_downed") == 3


def test_port_xmit_wait_rises_behind_a_slow_queue(hosts):
    a, b = hosts
    before = standard(a, "port_xmit_wait")
    a.sh("tc qdisc add dev a0 root tbf rate 20mbit burst 100kb limit 10mb")
    try:
        run_load(a, b, op="write", size=1 << 20, count=2)
    finally:
        a.sh("tc qdisc delete dev a0 root")
    assert standard(a, "port_xmit_wait") > before


def test_the_links_errors_are_the_netdevs(hosts):
    """VXLAN counts a frame error for a congestion mark on a packet that is not ECN-capable."""
    a, tunnel = hosts[0], Host("tunnel", 3)
    a.sh("ip link add tunnel0 up type vxlan id 1 dstport 4789\n"
         f"rdma link add {tunnel.device} type rove netdev tunnel0")
    with a.entered(), socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, ECN_CE)
        sender.sendto(bytes.fromhex("08000000 00000100 020000000003 020000000004 0800 45")
                      + bytes(45), ("127.0.0.1", 4789))
    wait_for(lambda: standard(tunnel, "symbol_error") == 1, "the error")
    assert standard(tunnel, "port_rcv_errors") == 1


def test_every_standard_counter_can_be_read(hosts):
    files = list((hosts[0].sysfs / "ports/1/counters").iterdir())
    assert len(files) >= 16 and all(path.read_text().strip().isdigit() for path in files)
    assert (hosts[0].sysfs / "board_id").read_text() == "rove\n"


def driver_attributes(kind, host, **wanted):
    """Some versions of iproute2 put drv_ before each name."""
    entries = json.loads(sh(f"rdma -j -dd resource show {kind}"))
    [entry] = [each for each in entries if each["ifname"] == host.device
               and wanted.items() <= each.items()]
    return {name.removeprefix("drv_"): value for name, value in entry.items()}


def test_a_cq_says_what_it_holds_and_whether_it_is_armed(hosts, endpoint):
    def state():
        cq = driver_attributes("cq", a.host, cqn=cqn)
        return tuple(cq[name] for name in ("held", "armed", "channel", "events", "lost"))

    def complete():
        held = state()[0]
        qp.post_recv(RecvWR(0, 1, [a.sge(0, 1)]))
        wait_for(lambda: state()[0] > held, "the flush")

    a = endpoint(hosts[0])
    cq = CQ(a.context, 4, None, CompChannel(a.context))
    qp = QP(a.pd, QPInitAttr(e.IBV_QPT_RC, scq=a.cq, rcq=cq))
    numbers = driver_attributes("qp", a.host, lqpn=qp.qp_num)
    assert driver_attributes("cq", a.host, cqn=numbers["send_cqn"])["channel"] == 0
    cqn = numbers["recv_cqn"]
    qp.to_init(QPAttr())
    qp.modify(QPAttr(e.IBV_QPS_ERR), e.IBV_QP_STATE)
    assert state() == (0, "no", 1, 0, 0)
    cq.req_notify(True)
    assert state()[1] == "solicited"
    cq.req_notify()
    assert state()[1] == "next"
    complete()
    assert state() == (1, "no", 1, 1, 0)
    cq.poll()
    assert state()[0] == 0
