# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""What RC delivers when all goes well."""
import struct

import pytest
import pyverbs.enums as e
from endpoint import MTU
from network import run_load, wait_for
from pyverbs.wr import SGE

pytestmark = pytest.mark.every_kernel

SIZES = [0, 1, 3, 33, MTU - 1, MTU, MTU + 1, 4093, 70001]
IMM = 0xa1b2c3d4
OPCODES = {
    "send": (e.IBV_WR_SEND, e.IBV_WC_SEND, e.IBV_WC_RECV),
    "send_imm": (e.IBV_WR_SEND_WITH_IMM, e.IBV_WC_SEND, e.IBV_WC_RECV),
    "write": (e.IBV_WR_RDMA_WRITE, e.IBV_WC_RDMA_WRITE, None),
    "write_imm": (e.IBV_WR_RDMA_WRITE_WITH_IMM, e.IBV_WC_RDMA_WRITE, e.IBV_WC_RECV_RDMA_WITH_IMM),
    "read": (e.IBV_WR_RDMA_READ, e.IBV_WC_RDMA_READ, None),
}


def spliced(whole, offset, part):
    return whole[:offset] + part + whole[offset + len(part):]


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("name", OPCODES)
@pytest.mark.costly_except("send_imm-4", "write-4", "write_imm-6", "read-4")
def test_unaligned_sizes_arrive_and_spare_their_neighbours(connect, name, version):
    opcode, sent_as, received_as = OPCODES[name]
    a, b = connect(size=80000, version=version)

    for size in SIZES:
        here, there = 4001 + size % 7, 4090 - size % 5
        local, remote = a.read(), b.read()
        if received_as:
            b.post_recv([b.sge(there, size + 9)], wr_id=size + 1)
        a.post(opcode, [a.sge(here, size)], b.target(there), wr_id=size, imm=IMM)

        wc = a.completion()
        assert (wc.wr_id, wc.opcode) == (size, sent_as)
        if name == "read":
            assert wc.byte_len == size
            local = spliced(local, here, remote[there:there + size])
        else:
            remote = spliced(remote, there, local[here:here + size])
        if received_as:
            wc = b.completion()
            assert (wc.wr_id, wc.opcode, wc.byte_len) == (size + 1, received_as, size)
            assert wc.wc_flags == (e.IBV_WC_WITH_IMM if "imm" in name else 0)
            assert "imm" not in name or wc.imm_data == IMM
        assert a.read() == local and b.read() == remote
    assert a.is_quiet() and b.is_quiet()


def test_empty_write_with_immediate_needs_no_key(connect):
    a, b = connect()
    b.post_recv([])
    a.post(e.IBV_WR_RDMA_WRITE_WITH_IMM, [], (0, 0), imm=7)
    a.completion()
    wc = b.completion()
    assert (wc.byte_len, wc.imm_data) == (0, 7)


def test_scatter_lists_of_the_greatest_length(connect):
    a, b = connect()
    lengths = [0 if i % 9 == 4 else 1 + 37 * i for i in range(32)]
    gathered = b"".join(a.read(2000 * i, length) for i, length in enumerate(lengths))
    b.post_recv([b.sge(2000 * i, 600) for i in range(32)])
    a.post(e.IBV_WR_SEND, [a.sge(2000 * i, length) for i, length in enumerate(lengths)])
    a.completion()
    assert b.completion().byte_len == len(gathered)
    assert b"".join(b.read(2000 * i, 600) for i in range(32)).startswith(gathered)

    a.post(e.IBV_WR_RDMA_READ, [a.sge(2000 * i, n) for i, n in enumerate(lengths)], b.target(5))
    a.completion()
    assert b"".join(a.read(2000 * i, n) for i, n in enumerate(lengths)) == b.read(5, len(gathered))


@pytest.mark.parametrize("lengths", [[16, 16, 16], [512], [1, 0, 300]])
def test_inline_data_is_copied_at_once_and_needs_no_key(connect, lengths):
    a, b = connect(mtu=e.IBV_MTU_256)
    data = b"".join(a.read(1000 * i, length) for i, length in enumerate(lengths))
    a.post(e.IBV_WR_SEND, [SGE(a.mr.buf + 1000 * i, n, 0) for i, n in enumerate(lengths)],
           flags=e.IBV_SEND_INLINE | e.IBV_SEND_SIGNALED)
    a.write(0, bytes(4000))
    b.post_recv([b.sge(0, 512)])
    a.completion()
    assert b.read(0, b.completion().byte_len) == data


@pytest.mark.parametrize("opcode, operands, after", [
    (e.IBV_WR_ATOMIC_FETCH_AND_ADD, (2**64 - 1, 0), 0x0102030405060707),
    (e.IBV_WR_ATOMIC_CMP_AND_SWP, (0x0102030405060708, 99), 99),
    (e.IBV_WR_ATOMIC_CMP_AND_SWP, (0x0807060504030201, 99), 0x0102030405060708),
], ids=["add", "swap", "no_swap"])
def test_atomics(connect, opcode, operands, after):
    a, b = connect()
    b.write(16, struct.pack("=Q", 0x0102030405060708))
    a.post(opcode, [a.sge(3, 8)], b.target(16), operands=operands)
    wc = a.completion()
    adds = opcode == e.IBV_WR_ATOMIC_FETCH_AND_ADD
    assert (wc.opcode, wc.byte_len) == (e.IBV_WC_FETCH_ADD if adds else e.IBV_WC_COMP_SWAP, 8)
    assert struct.unpack("=2Q", a.read(3, 8) + b.read(16, 8)) == (0x0102030405060708, after)


def test_a_fenced_write_sends_what_the_read_before_it_fetched(connect):
    a, b = connect()
    write = a.request(e.IBV_WR_RDMA_WRITE, [a.sge(0, 20000)], b.target(30000),
                      flags=e.IBV_SEND_FENCE | e.IBV_SEND_SIGNALED, wr_id=2)
    a.post(e.IBV_WR_RDMA_READ, [a.sge(0, 20000)], b.target(0), flags=0, next_wr=write)
    assert a.completion().wr_id == 2
    assert b.read(30000, 20000) == b.read(0, 20000)


def test_a_send_waits_for_a_receive(hosts, connect):
    a, b = connect(rnr_timer=14)
    naks = hosts[0].counter("rnr_nak_retry_err")
    a.post(e.IBV_WR_SEND, [a.sge(0, 5000)])
    wait_for(lambda: hosts[0].counter("rnr_nak_retry_err") > naks + 8, "more than seven RNR NAKs")
    b.post_recv([b.sge(0, 5000)])
    a.completion()
    assert b.read(0, b.completion().byte_len) == a.read(0, 5000)


def test_write_with_immediate_waits_for_a_receive(connect):
    a, b = connect(rnr_timer=14)
    a.post(e.IBV_WR_RDMA_WRITE_WITH_IMM, [a.sge(0, 5000)], b.target(0))
    assert a.is_quiet()
    b.post_recv([])
    a.completion()
    assert b.read(0, b.completion().byte_len) == a.read(0, 5000)


def test_the_greatest_number_of_reads_at_once(connect):
    a, b = connect(depth=256, rd_atomic=128)
    requests = [None]
    for i in reversed(range(256)):
        requests.append(a.request(e.IBV_WR_RDMA_READ, [a.sge(256 * i, 256)], b.target(256 * i),
                                  wr_id=i, next_wr=requests[-1]))
    a.qp.post_send(requests[-1])
    assert [a.completion().wr_id for _ in range(256)] == list(range(256))
    assert a.read() == b.read()


@pytest.mark.parametrize("op", ["write", "read", "send", "add"])
@pytest.mark.costly_except("read")
def test_psns_wrap(hosts, op):
    size = {} if op == "add" else {"size": 5000}
    assert run_load(*hosts, op=op, psn=0xffffef, count=40, check="all", **size)["operations"] == 40


@pytest.mark.parametrize("op", ["write", "read", "send"])
@pytest.mark.costly_except("send")
def test_long_messages_go_on_in_the_background(hosts, op):
    timeouts = hosts[0].counter("local_ack_timeout_err")
    run_load(*hosts, op=op, size=5_000_001, depth=2, count=2, timeout=20)
    assert hosts[0].counter("local_ack_timeout_err") == timeouts


@pytest.mark.parametrize("opcode", [e.IBV_WR_RDMA_WRITE, e.IBV_WR_RDMA_READ, e.IBV_WR_SEND])
def test_any_layout_arrives_whole_across_the_psn_wrap(hosts, connect, opcode):
    a, b = connect(psn=0xffffff - 70)
    errors = [host.counter("rx_icrc_encapsulated") for host in hosts]
    for offset in 0, 1, 4095, 1021:
        sges = [a.sge(offset, 20000), a.sge(30000, 5), a.sge(31000 + offset, 15000)]
        if opcode == e.IBV_WR_SEND:
            b.post_recv([b.sge(offset + 7, 9000), b.sge(offset + 9007, 40000)])
        a.post(opcode, sges, b.target(offset + 7))
        a.completion()
        assert b.read(offset + 7, 35005) == b"".join(
            a.read(sge.addr - a.mr.buf, sge.length) for sge in sges)
        a.write(0, a.read(3, 50000))
    assert [host.counter("rx_icrc_encapsulated") for host in hosts] == errors


@pytest.mark.costly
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


@pytest.mark.costly
def test_a_path_mtu_above_the_netdevs_passes_what_fits(hosts, connect):
    a, b = connect(mtu=e.IBV_MTU_4096, timeout=14)
    for opcode in e.IBV_WR_RDMA_WRITE, e.IBV_WR_RDMA_READ:
        a.post(opcode, [a.sge(0, 1400)], b.target())
        a.completion()
    drops = hosts[0].counter("tx_local_drops")
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 4096)], b.target())
    a.completion(e.IBV_WC_RETRY_EXC_ERR)
    assert hosts[0].counter("tx_local_drops") > drops


@pytest.mark.costly
def test_a_stream_into_a_shallow_receive_queue_draws_no_storm(hosts, connect):
    a, b = connect(depth=32, rnr_timer=1)
    before = hosts[1].counter("out_of_sequence"), hosts[0].counter("packet_seq_err")
    refusals = hosts[1].counter("out_of_buffer")
    for number in range(32):
        a.post(e.IBV_WR_SEND, [a.sge(number, 64)], wr_id=number)
    for number in range(32):
        b.post_recv([b.sge(0, 64)])
        b.completion()
        assert (a.completion().wr_id, b.read(0, 64)) == (number, a.read(number, 64))
    assert hosts[1].counter("out_of_buffer") > refusals
    # However long each wait is, the packets behind the refused one are sent once for it.
    assert hosts[1].counter("out_of_sequence") - before[0] <= 32 * 32
    assert hosts[0].counter("packet_seq_err") == before[1]
