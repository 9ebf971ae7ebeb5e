# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Reads "rovectl why" as a user would."""
import contextlib
import json
from collections import Counter

from network import sh, wait_for

STRICT_REASONS = {"buffer_changed", "truncated", "cq_overrun", "post_refused"}


def failures(host=None, launcher=""):
    return json.loads(sh(f"{launcher} rovectl why --json {host.device if host else ''}"))


@contextlib.contextmanager
def recording(host, reason):
    """The block must make this device record the reason. Gives a list that then has its records."""
    def matching():
        return [each for each in failures(host) if each["reason"] == reason]

    def news():
        return [each for each in matching() if each["count"] > before[each["time_ns"]]]

    before = Counter({each["time_ns"]: each["count"] for each in matching()})
    found = []
    yield found
    found += wait_for(news, f"the reason {reason}", 15)


@contextlib.contextmanager
def strictly(*hosts):
    """Runs the block under the "strict" setting, which must find no bug."""
    def reports():
        return [each for each in failures() if each["reason"] in STRICT_REASONS]

    before = reports()
    for host in hosts:
        (host.sysfs / "strict").write_text("on")
    try:
        yield
    finally:
        for host in hosts:
            (host.sysfs / "strict").write_text("off")
    assert reports() == before


def inject(host, rule):
    return json.loads(sh(f"rovectl inject {host.device} {rule} --json"))["rules"]
