# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs the programs of tests/programs/bugs/, and judges them with the journal of "rovectl why".

In the lab: python3 bugs.py ROVE_BUGS [NAME]...
That runs them between host1 and host2, prints what became of each, and fails if any is wrong.
"""
import re
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

JOURNAL = Path("/proc/driver/rove")
PATIENCE = 300  # seconds
ROUNDS = 60
SYMPTOMS = "the data is wrong|a count has been lost|it hangs|ibv_post_send.. has failed"


@dataclass
class Outcome:
    failed: bool
    output: str
    errors: str
    records: list[dict]

    def of(self, reason):
        return [record for record in self.records if record["reason"] == reason]

    @property
    def findings(self):
        return [record for record in self.records if record["finding"] == "1"]

    def __str__(self):
        reasons = sorted({record["reason"] for record in self.records})
        return " | ".join(filter(None, [self.output, *self.errors.splitlines(), " ".join(reasons)]))


def take_records(pids):
    """Clears them from the journal, where they would push out those of later programs."""
    records = []
    for line in JOURNAL.read_text().splitlines():
        fields, message = re.fullmatch(r"(.*? reason=\w+): (.*)", line).groups()
        record = dict(word.split("=", 1) for word in fields.split()) | {"message": message}
        if int(record["pid"]) in pids:
            records.append(record)
            JOURNAL.write_text(record["number"])
    return records


@dataclass
class Corpus:
    binary: Path
    launchers: tuple[list, list]  # for the client and the server; each must end in an exec

    def programs(self):
        """Maps each name to its kind and its reason."""
        lines = subprocess.run([self.binary], stdout=subprocess.PIPE, text=True, check=True).stdout
        return {name: (kind, reason.strip("-"))
                for kind, name, reason in map(str.split, lines.splitlines())}

    def run(self, name, mended=False):
        ends = []
        for launcher, role, link in zip(self.launchers, ("client", "server"), socket.socketpair()):
            with link:
                ends.append(subprocess.Popen(
                    [*launcher, self.binary, name, role, *["mended"] * mended], stdin=link,
                    stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        try:
            texts = [end.communicate(timeout=PATIENCE) for end in ends]
        finally:
            for end in ends:
                end.kill()
        output, errors = map("".join, zip(*texts))
        return Outcome(any(end.returncode for end in ends), output, errors,
                       take_records([end.pid for end in ends]))

    def check_passes(self, name):
        outcome = self.run(name, mended=True)
        assert not outcome.failed and not outcome.findings, f"accused: {outcome}"
        return outcome

    def check_bug(self, name, reason):
        outcome = self.run(name)
        is_caught = outcome.findings or re.search(SYMPTOMS, outcome.errors)
        assert is_caught and (not reason or outcome.of(reason)), f"missed: {outcome}"
        self.check_passes(name)
        return outcome

    def check_litmus(self, name, reason):
        outcome = self.check_passes(name)
        assert len(outcome.output) == ROUNDS, outcome
        assert set(outcome.output) == ({"o", "X"} if reason else {"o"}), f"wrong orders: {outcome}"
        assert not reason or outcome.of(reason), f"unexplained: {outcome}"
        return outcome

    def check(self, name, kind, reason):
        if kind == "lawful":
            return self.check_passes(name)
        return (self.check_bug if kind == "bug" else self.check_litmus)(name, reason)


def main(binary, *names):
    corpus = Corpus(binary, (["ip", "netns", "exec", "host1"], ["ip", "netns", "exec", "host2"]))
    status = 0
    for name, (kind, reason) in corpus.programs().items():
        try:
            if name in names or kind in names or not names:
                print(f"right {kind} {name}: {corpus.check(name, kind, reason)}", flush=True)
        except AssertionError as error:
            print(f"WRONG {kind} {name}: {error}", flush=True)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
