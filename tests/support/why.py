# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Reads "rovectl why" as a user would."""
import contextlib
import json
import re
import shlex

from network import execute, sh, wait_for


def failures(host=None, launcher="", options=""):
    words = [*([host.device] if host else []), *options.split()]
    return json.loads(execute(*shlex.split(launcher), "rovectl", "why", "--json", *words))


@contextlib.contextmanager
def recording(host, reason):
    """The block must make this device record the reason. Gives a list that then has its records."""
    def lines():
        with open("/proc/driver/rove") as journal:
            return {line for line in journal if f" reason={reason}: " in line}

    def news():
        times = {int(re.search(r"time_ns=(\d+)", line)[1]) for line in lines() - before}
        return times and [each for each in failures(host) if each["time_ns"] in times]

    before, found = lines(), []
    yield found
    found += wait_for(news, f"the reason {reason}", 15)


@contextlib.contextmanager
def strictly(*hosts, known=()):
    """Runs the block under "strict", which must find each of the @known bugs, and no other."""
    def reports():
        return [each for each in failures() if each["finding"]]

    before = reports()
    for host in hosts:
        (host.sysfs / "strict").write_text("on")
    try:
        yield
    finally:
        for host in hosts:
            (host.sysfs / "strict").write_text("off")
    news = [each["message"] for each in reports() if each not in before]
    unknown = [text for text in news if not any(bug in text for bug in known)]
    assert not unknown, "\n".join(unknown)
    assert [bug for bug in known if not any(bug in text for text in news)] == []


def inject(host, rule):
    return json.loads(sh(f"rovectl inject {host.device} {rule} --json"))["rules"]
