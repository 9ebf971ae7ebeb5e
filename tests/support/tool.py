# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs rovectl in a host's namespace."""
import contextlib
import json
import os
import shlex
import subprocess
from pathlib import Path

from network import Host, linked, sh

AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"
NOBODY = 65534
CONF = Path("/etc/rove/rove.conf")


@contextlib.contextmanager
def as_user(uid=NOBODY):
    """This process has that user's rights, and no capability, in the block."""
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)


def run(host, *words, status=0, before="", launcher=""):
    """`before` is a script; what it mounts lasts only as long as the command."""
    script = f"{before}\nexec {launcher} rovectl {shlex.join(map(str, words))}"
    done = subprocess.run([*host.prefix, "sh", "-ec", script], capture_output=True, text=True,
                          errors="replace", timeout=300)
    assert done.returncode == status, f"{script}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr if status and "--json" not in words else done.stdout


def ask(host, *words, **options):
    return json.loads(run(host, *words, "--json", **options))


def only_device(host, *words, **options):
    device, = ask(host, *words, **options)["devices"]
    return device


def row_of(end):
    """What "rovectl qps" says of this endpoint's QP."""
    return next(qp for qp in ask(end.host, "qps")["qps"] if qp["qpn"] == end.qpn)


def changes(outcome):
    return {change["what"]: (change["from"], change["to"]) for change in outcome["changes"]}


@contextlib.contextmanager
def bare_hosts(**options):
    """Two linked hosts that have no device yet."""
    with linked(Host("a", 1, None), Host("b", 2, None), **options) as pair:
        try:
            yield pair
        finally:
            sh("[ ! -e /sys/module/rove ] || rmmod rove; rm -rf /run/rove")


@contextlib.contextmanager
def own_conf():
    """The block may change /etc/rove/rove.conf."""
    shipped = CONF.read_bytes()
    try:
        yield CONF
    finally:
        CONF.write_bytes(shipped)


def remedy(output):
    """The command that a failed rovectl has suggested."""
    return output.split("  try: ")[1].splitlines()[0]


def adopt(host, name):
    """The same host, as the tests' other helpers want it, once rovectl has made its device."""
    twin = Host(host.name, host.number, in_first_namespace=host.in_first_namespace)
    twin.device, twin.sysfs = name, host.sysfs.parent / name
    (twin.sysfs / "ports/1/hw_counters/lifespan").write_text("0")
    return twin
