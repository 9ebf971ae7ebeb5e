# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The habits of real NICs, acted out by tests/programs/modules/wire_nic.c."""
import pytest
import pyverbs.enums as e
from endpoint import QKEY
from network import Host, run_load
from nics import FIXED_IDS, PARTLY_FIXED_IDS, RIGHT_IDS, get_habit, set_habits, wired
from programs import next_port, run_pair

pytestmark = pytest.mark.stock_kernel
BULK = dict(size=30000, count=30, depth=4, check="all", timeout=20)


@pytest.fixture(scope="module")
def pair():
    with wired(Host("a", 1), Host("b", 2), queues=4) as both:
        yield both


@pytest.fixture
def hosts(pair):
    yield pair
    set_habits(ip_ids=0, free_delay_us=0)


def rise(host, counter):
    before = host.counter(counter)
    return lambda: host.counter(counter) - before


def transfer(a, b, opcode, length):
    a.post(opcode, [a.sge(0, length)], b.target())
    a.completion()
    assert a.read(0, length) == b.read(0, length)


@pytest.mark.parametrize("op", ["write", "read"])
def test_right_ids_keep_their_trains(hosts, op):
    set_habits(ip_ids=RIGHT_IDS, free_delay_us=50)
    counts = [rise(host, name) for host in hosts
              for name in ("train_fallbacks", "rx_icrc_encapsulated")]
    run_load(*hosts, op=op, **BULK)
    assert not any(count() for count in counts)


def transfer_until_fallback(a, b, opcode, sender):
    """After each of up to eight losses, the window is paced for up to 2,048 packets. On a slow
    CPU its trains are then too short for the NIC to spoil, so this needs counted time."""
    fallbacks = rise(sender, "train_fallbacks")
    for _ in range(8 * 2048 // 58):
        transfer(a, b, opcode, 60000)
        if fallbacks():
            return
    pytest.fail("the sender still uses trains")


@pytest.mark.counted
@pytest.mark.parametrize("ids", [FIXED_IDS, PARTLY_FIXED_IDS], ids=["fixed", "partly_fixed"])
@pytest.mark.parametrize("first", [1500, 60000], ids=["after_a_pair", "after_it_has_worked"])
@pytest.mark.parametrize("opcode, sender", [(e.IBV_WR_RDMA_WRITE, 0), (e.IBV_WR_RDMA_READ, 1)],
                         ids=["write", "read"])
def test_wrong_ids_end_in_single_frames(hosts, connect, ids, first, opcode, sender):
    a, b = connect()
    set_habits(ip_ids=RIGHT_IDS)
    transfer(a, b, opcode, first)
    set_habits(ip_ids=ids)
    errors = rise(hosts[1 - sender], "rx_icrc_encapsulated")
    transfer_until_fallback(a, b, opcode, hosts[sender])
    before = errors()
    transfer(a, b, opcode, 60000)
    assert errors() == before > 0


@pytest.mark.counted
def test_a_new_qp_does_not_try_trains_that_another_has_found_to_fail(hosts, connect):
    old, new = connect(), connect()
    set_habits(ip_ids=FIXED_IDS)
    transfer_until_fallback(*old, e.IBV_WR_RDMA_WRITE, hosts[0])
    trains, errors = rise(hosts[0], "tx_trains"), rise(hosts[1], "rx_icrc_encapsulated")
    transfer(*new, e.IBV_WR_RDMA_WRITE, 60000)
    assert not trains() and not errors()


def test_a_wrong_qp_number_is_not_blamed_on_trains(hosts, endpoint):
    a, fallbacks = endpoint(hosts[0]), rise(hosts[0], "train_fallbacks")
    a.connect(hosts[1].address[4], 5, timeout=10)
    a.post(e.IBV_WR_RDMA_WRITE, [a.sge(0, 30000)], a.target())
    a.completion(e.IBV_WC_RETRY_EXC_ERR)
    assert not fallbacks()


def test_nor_are_page_faults(hosts):
    a, b = hosts
    fallbacks, port = [rise(host, "train_fallbacks") for host in hosts], next_port()
    faults = rise(a, "page_faults")

    def words(host):
        return ["ib_read_bw", "--odp", "-n", 64, "-F", "-d", host.device, "-p", port,
                "-x", host.gid_index(host.address[4])]
    run_pair(a, words(a) + [b.address[4]], b, words(b), port)
    assert faults() and not any(count() for count in fallbacks)


def test_qps_of_one_thread_use_every_queue_and_each_keeps_to_one(hosts):
    a, b = hosts
    for queue in range(4):
        a.sh(f"echo {1 << queue % 2} >/sys/class/net/a0/queues/tx-{queue}/xps_cpus")
    b.sh("echo 3 >/sys/class/net/b0/queues/tx-0/xps_cpus")

    def used(qps):
        set_habits(queue_skbs="0,0,0,0")
        run_load(a, b, size=3000, count=20, qps=qps, timeout=20)
        return [int(count) for count in get_habit("queue_skbs").split(",")[:4]]
    assert sum(map(bool, used(1)[1:])) <= 1, "the first has the ACKs"
    assert min(used(48)) >= 20


def test_a_completion_vector_chooses_the_cpu_whose_queue_is_used(hosts, endpoint):
    for queue, cpus in enumerate([1, 2, 0, 0]):
        hosts[0].sh(f"echo {cpus} >/sys/class/net/a0/queues/tx-{queue}/xps_cpus")
    set_habits(queue_skbs="0,0,0,0")
    for _ in range(4):
        a = endpoint(hosts[0], e.IBV_QPT_UD, comp_vector=1).start_datagrams()
        a.post(e.IBV_WR_SEND, [a.sge(0, 8)], (a.ah(hosts[1].address[4]), 1000, QKEY))
        a.completion()
    assert get_habit("queue_skbs").startswith("0,4,0,0")


@pytest.mark.parametrize("op", ["write", "read"])
def test_completions_wake_a_sender_that_has_filled_the_ring(hosts, op):
    """Every ACK has come long before, and nothing polls."""
    set_habits(free_delay_us=100000)
    timeouts = rise(hosts[0], "local_ack_timeout_err")
    run_load(*hosts, op=op, size=65536, count=20, check="all", timeout=22)
    assert not timeouts()
