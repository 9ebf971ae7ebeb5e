# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Programs of tests/programs/bugs/ under "strict". tests/system/test_lab_strict.py runs all."""
import re

import pytest
from bugs import Corpus
from network import BUILD, execute, run_load

pytestmark = pytest.mark.user_mode

# One for each part of the sanitizer.
SAMPLE = ["source_freed", "read_timed_out", "shared_receive_cleared", "datagram_receive_cleared",
          "cache_misses_munmap", "window_on_remapped_memory", "forks_protects_and_pages_out",
          "flag_on_another_qp", "last_byte_polled_with_relaxed_ordering",
          "write_behind_unfenced_read", "forwards_an_unfenced_read", "atomic_against_the_cpu",
          "no_poll_after_arming"]


@pytest.fixture
def corpus(hosts, settings, seed):
    def make(binary="rove-bugs", launcher=(), seed=seed):
        for host in hosts:
            settings(host, strict="on", strict_seed=seed)
        # The two ends spin, and emulated CPUs take turns far more slowly than processes.
        return Corpus(BUILD / binary, [["taskset", "1", *host.prefix, *launcher] for host in hosts])
    return make


@pytest.mark.parametrize("name", [pytest.param(name, marks=pytest.mark.every_kernel)
                                  if "munmap" in name or "forks" in name else name
                                  for name in SAMPLE])
@pytest.mark.costly_except("window_on_remapped_memory", "atomic_against_the_cpu",
                           "shared_receive_cleared")
def test_program(corpus, name):
    programs = corpus()
    programs.check(name, *programs.programs()[name])


@pytest.mark.slow
def test_every_program(corpus):
    programs = corpus()
    for name, (kind, reason) in programs.programs().items():
        print(name, programs.check(name, kind, reason))


@pytest.mark.stock_kernel
def test_a_finding_leads_to_the_line_of_the_post(corpus):
    place, *_ = corpus().run("inline_flag_lost").of("posted_at")
    offsets = re.findall(r"rove-bugs\+(0x\w+)", place["message"])
    assert "inline_flag_lost" in execute("addr2line", "-fe", f"{BUILD}/rove-bugs", *offsets).split()


@pytest.mark.stock_kernel
def test_the_seed_takes_the_same_freedoms_again(corpus):
    def freedoms(seed):
        outcome = corpus(seed=seed).run("within_a_relaxed_packet")
        return [(record["message"].split(",")[0], record["count"])
                for reason in ("long_hold", "relaxed_write") for record in outcome.of(reason)[:1]]

    first = freedoms(3)
    assert len(first) == 2 and freedoms(3) == first != freedoms(4)


@pytest.mark.stock_kernel
class TestAddressSanitizer:
    @pytest.fixture
    def sanitized(self, corpus):
        return corpus("rove-bugs-asan", ["env", "ASAN_OPTIONS=detect_leaks=0"])

    @pytest.mark.parametrize("name, access", [("read_used_before_completion", "READ"),
                                              ("inline_flag_lost", "WRITE")])
    def test_the_access_itself_is_reported(self, sanitized, name, access):
        errors = sanitized.run(name).errors
        assert "use-after-poison" in errors
        assert re.search(rf"{access} of size .*\n(.*#.*\n)*.* in {name} ", errors), errors

    def test_so_is_the_free_of_a_pending_buffer(self, sanitized):
        outcome = sanitized.run("source_freed")
        assert "has been freed before its completion" in outcome.of("buffer_freed")[0]["message"]
        assert outcome.of("buffer_freed")[0] in outcome.findings
        assert " in free_after_sending " in outcome.errors

    @pytest.mark.parametrize("name", ["source_read_while_pending",
                                      "reads_of_many_qps_into_one_buffer"])
    def test_lawful_accesses_are_not(self, sanitized, name):
        sanitized.check_passes(name)


@pytest.mark.slow
def test_valgrind_takes_received_data_as_initialized(corpus):
    valgrind = ["valgrind", "-q", "--error-exitcode=1"]
    corpus(launcher=valgrind).check_passes("data_arrives_in_fresh_memory")


@pytest.mark.counted
@pytest.mark.parametrize("ordering", ["strong", "relaxed"])
def test_a_stream_is_at_most_three_times_slower(hosts, settings, ordering):
    def cost():
        return run_load(*hosts, op="write", size=65536, depth=32, count=500,
                        ordering=ordering)["ns_per_operation"]

    plain = cost()
    for host in hosts:
        settings(host, strict="on")
    strict = cost()
    print(f"{plain} ns, and {strict} ns under strict")
    assert strict <= 3 * plain
