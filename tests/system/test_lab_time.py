# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The lab's virtual time. The machine's speed and load have no part in its figures."""
import re

import pytest
from scapy.contrib.roce import BTH
from scapy.utils import rdpcap

HOUR = 3600
WAITS = r"""
#include <infiniband/verbs.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

static volatile int flag;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void *raise_flag(void *unused) {
    usleep(1000);
    flag = 1;
    return NULL;
}

#define TIME(name, code) start = now(); code; printf("%s %f\n", name, now() - start)

int main(void) {
    struct ibv_cq *cq = ibv_create_cq(ibv_open_device(*ibv_get_device_list(NULL)), 1, 0, 0, 0);
    unsigned long long first;
    struct ibv_wc wc;
    pthread_t thread;
    double start;

    TIME("sleep", sleep(3600));
    TIME("cq", while (!ibv_poll_cq(cq, 1, &wc) && now() < start + 3600));
    TIME("poll", while (!poll(NULL, 0, 0) && now() < start + 3600));
    TIME("counter", for (first = __rdtsc(); __rdtsc() - first < 3600e9;));
    TIME("memory", pthread_create(&thread, NULL, raise_flag, NULL); while (!flag));
}
"""


def rates_in(text):
    return [float(rate) for rate in re.findall(r"^(\S+) Gb/s$", text, re.MULTILINE)]


def test_a_stream_is_true_to_the_rate_whether_it_sleeps_or_spins(lab):
    lab.compile("stream")
    rates = rates_in(lab("--virtual-time --rate 100gbit",
                         "./test-stream sleep 500; ./test-stream spin 500").stdout)
    assert len(rates) == 2 and all(90 <= rate <= 100 for rate in rates), rates


def test_so_is_each_of_32_streams_among_64_hosts(lab):
    lab.compile("stream")
    rates = rates_in(lab("--virtual-time --rate 100gbit --hosts 64", """
        for n in {1..32}; do ip netns exec host$n ./stream server host$n & done
        sleep 1
        for n in {1..32}; do ip netns exec host$((n + 32)) ./stream client host$n spin 100 & done
        wait""").stdout)
    assert len(rates) == 32 and all(90 <= rate <= 100 for rate in rates), rates


def test_so_is_a_program_that_reads_the_counter_of_the_cpu(lab):
    done = lab("--virtual-time --rate 100gbit", """
        ssh host1 ib_write_bw -n 500 >/dev/null &
        sleep 1
        ib_write_bw -n 500 --report_gbits host1""")
    assert 90 <= float(re.search(r"^ 65536 +500 +\S+ +(\S+)", done.stdout, re.M)[1]) <= 100


def test_every_kind_of_wait_lets_time_pass(lab):
    """--timeout is in real time: were the four hours real, the status would be 124."""
    lab.compile("waits", source=WAITS)
    taken = dict(map(str.split, lab("--virtual-time -- ./waits").stdout.splitlines()))
    assert 0.001 <= float(taken.pop("memory")) <= 0.0011
    assert list(taken) == ["sleep", "cq", "poll", "counter"]
    assert all(HOUR <= float(seconds) <= HOUR + 1.1 for seconds in taken.values()), taken


def test_the_timeout_is_in_real_time(lab):
    assert "timed out. " in lab("--virtual-time --timeout 1 -- sleep infinity", status=124).stderr


@pytest.mark.parametrize("mode", ["sleep", "spin"])
def test_one_seed_loses_the_same_packets(lab, mode):
    def frames(seed):
        """Each one that reaches the switch. Losses show as PSNs that come again."""
        lab(f"--virtual-time --rate 100gbit --loss 1% --capture --seed {seed}"
            f" -- ./test-stream {mode} 20")
        return [(frame["IP"].src, frame[BTH].opcode, frame[BTH].psn)
                for frame in rdpcap(str(lab.folder / "lab.pcap")) if BTH in frame]

    def sent_again(run):
        psns = [psn for source, _, psn in run if source == "192.0.2.2"]
        return [place for place, psn in enumerate(psns) if psns.index(psn) != place]

    lab.compile("stream")
    first = frames(1)
    assert sent_again(first)
    assert frames(1) == first
    assert sent_again(frames(2)) != sent_again(first)
