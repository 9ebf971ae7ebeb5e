# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Unreliable datagrams."""
import socket

import pytest
import pyverbs.enums as e
from endpoint import MTU, QKEY
from network import gid_of
from pyverbs.addr import AH
from pyverbs.pd import PD

pytestmark = pytest.mark.every_kernel

GRH = 40


@pytest.fixture
def pair(hosts, endpoint):
    return lambda version=4: [endpoint(host, e.IBV_QPT_UD, version=version).start_datagrams()
                              for host in hosts]


def send(a, b, length, qkey=QKEY, status=e.IBV_WC_SUCCESS):
    a.post(e.IBV_WR_SEND, [a.sge(1, length)], (a.ah(b.address), b.qpn, qkey))
    a.completion(status)


@pytest.mark.parametrize("version", [4, 6])
def test_a_datagram_arrives_behind_its_ip_header(pair, version):
    a, b = pair(version)
    ah = a.ah(b.address, traffic_class=0x68)
    for size in 0, 1, 33, MTU - 1, MTU:
        b.post_recv([b.sge(0, 30), b.sge(30, 10 + size)])
        a.post(e.IBV_WR_SEND_WITH_IMM, [a.sge(1, size)], (ah, b.qpn, QKEY), imm=size)
        assert a.completion().opcode == e.IBV_WC_SEND
        wc = b.completion()
        assert (wc.byte_len, wc.src_qp, wc.imm_data) == (GRH + size, a.qpn, size)
        assert wc.wc_flags == e.IBV_WC_GRH | e.IBV_WC_WITH_IMM
        assert b.read(GRH, size) == a.read(1, size)

    grh = b.read(0, GRH)
    if version == 4:
        assert grh[:22] == bytes(20) + b"\x45\x68"
        assert grh[32:] == socket.inet_aton(a.address) + socket.inet_aton(b.address)
        assert int.from_bytes(grh[20:], "big") % 0xffff == 0, "the header checksum"
    else:
        assert grh[:2] == b"\x66\x80"
        assert grh[8:] == gid_of(a.address).packed + gid_of(b.address).packed


@pytest.mark.parametrize("version", [4, 6])
def test_a_reply_can_be_addressed_from_the_completion(pair, version):
    a, b = pair(version)
    a.post_recv([a.sge(1000, GRH + 8)])
    b.post_recv([b.sge(0, GRH + 8)])
    send(a, b, 8)
    wc = b.completion()
    ah = AH(b.pd, wc=wc, port_num=1, grh=b.mr.buf)
    b.post(e.IBV_WR_SEND, [b.sge(GRH, 8)], (ah, wc.src_qp, QKEY))
    assert a.completion().src_qp == b.qpn


def test_qkeys(hosts, pair):
    a, b = pair()
    violations = hosts[1].counter("rx_bad_qkey")
    b.post_recv([b.sge(0, 100)])
    send(a, b, 8, qkey=QKEY + 1)
    assert b.is_quiet()
    assert hosts[1].counter("rx_bad_qkey") == violations + 1
    assert b.context.query_port(1).qkey_viol_cntr == violations + 1

    send(a, b, 8, qkey=0x80000000)
    b.completion()


def test_a_receiver_outlives_datagrams_that_it_has_no_room_for(hosts, pair):
    a, b = pair()
    drops = hosts[1].counter("out_of_buffer")
    send(a, b, 8)
    assert hosts[1].counter("out_of_buffer") == drops + 1

    before, too_long = b.read(), hosts[1].counter("resp_local_length_error")
    b.post_recv([b.sge(0, GRH + 7)])
    send(a, b, 8)
    assert b.is_quiet() and (b.state(), b.read()) == (e.IBV_QPS_RTS, before)
    assert hosts[1].counter("resp_local_length_error") == too_long + 1
    send(a, b, 7)
    assert b.completion().byte_len == GRH + 7, "the receive was left for the next"


def test_a_send_error_stops_only_the_send_queue(pair):
    a, b = pair()
    send(a, b, MTU + 1, status=e.IBV_WC_LOC_LEN_ERR)
    assert a.state() == e.IBV_QPS_SQE
    send(a, b, 8, status=e.IBV_WC_WR_FLUSH_ERR)

    a.post_recv([a.sge(0, 100)])
    send(b, a, 8)
    a.completion()

    a.modify(qp_state=e.IBV_QPS_RTS)
    b.post_recv([b.sge(0, 100)])
    send(a, b, 8)
    b.completion()


def test_an_address_handle_of_another_pd(pair):
    a, b = pair()
    ah = AH(PD(a.context), attr=a.vector(b.address))
    a.post(e.IBV_WR_SEND, [], (ah, b.qpn, QKEY))
    a.completion(e.IBV_WC_LOC_QP_OP_ERR)


def test_loopback(hosts, endpoint):
    a = endpoint(hosts[0], e.IBV_QPT_UD).start_datagrams()
    a.post_recv([a.sge(1000, 100)])
    send(a, a, 8)
    assert a.completion().src_qp == a.qpn
