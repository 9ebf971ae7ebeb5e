# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Counters, as "rdma statistic" and the standard files of a port show them."""
import json

import pytest
import pyverbs.enums as e
from network import sh

pytestmark = pytest.mark.every_kernel

# BTH, RETH, 100 bytes and ICRC; and BTH, AETH and ICRC.
WRITE_LEN, ACK_LEN = 132, 20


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


def test_every_standard_counter_can_be_read(hosts):
    files = list((hosts[0].sysfs / "ports/1/counters").iterdir())
    assert len(files) >= 16 and all(path.read_text().strip().isdigit() for path in files)
    assert (hosts[0].sysfs / "board_id").read_text() == "rove\n"
