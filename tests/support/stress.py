# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs rove-stress, the program of tests/programs/stress/, and reads what it reports."""
import contextlib
import subprocess
from pathlib import Path

from network import BUILD, HAS_TIMEOUTS, wait_for

PATIENCE = 300  # seconds, for an emulated CPU that runs sanitizers
LONGEST_RUN = 4 * 3600


def pinned_pages():
    stats = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    return int(stats["nr_foll_pin_acquired"]) - int(stats["nr_foll_pin_released"])


def await_no_pinned_pages():
    """Each CPU adds its share to those counts only once a second."""
    wait_for(lambda: pinned_pages() == 0, "the pinned pages to go")


class Stress(contextlib.AbstractContextManager):
    def __init__(self, command, first, second, seed, amount, version=4, launcher=""):
        self.hosts, self.figures = (first, second), {}
        words = [*launcher.split(), BUILD / "rove-stress", command, first.spec(version),
                 second.spec(version), str(seed), str(amount)]
        self.process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        stderr=subprocess.STDOUT, text=True)

    def __exit__(self, *failure):
        self.process.kill()
        self.process.__exit__(*failure)

    def _note(self, line):
        name, _, value = line.partition(" ")
        assert value.strip().isdigit(), f"rove-stress says: {line}"
        self.figures[name] = int(value)

    def await_figure(self, name):
        while name not in self.figures:
            self._note(self.process.stdout.readline())

    def await_traffic(self, packets=100):
        """Until the second device has received that many more."""
        self._await_rise(self.hosts[1], "rx_packets", packets)

    def await_completions(self):
        """Until both connections have had some, and so have all their retries again."""
        self.await_figure("depth")
        for host in self.hosts:
            self._await_rise(host, "rx_write_requests", self.figures["depth"] + 1)

    def _await_rise(self, host, counter, rise):
        self.await_figure("connected")
        goal = host.counter(counter) + rise

        def has_flowed():
            assert self.process.poll() is None, f"it has ended: {self.process.stdout.read()}"
            return host.counter(counter) >= goal

        wait_for(has_flowed, "traffic", PATIENCE)

    def result(self, patience=PATIENCE):
        """Waits for its end. It must have found nothing wrong."""
        self.process.stdin.close()
        status = self.process.wait(patience if HAS_TIMEOUTS else None)
        output = self.process.stdout.read()
        assert status == 0, output
        for line in output.splitlines():
            self._note(line)
        return self.figures

    def stop(self):
        self.process.terminate()
        return self.result()


def run_stress(*args, **kwargs):
    with Stress(*args, **kwargs) as stress:
        figures = stress.result(LONGEST_RUN)
    print(figures)
    return figures
