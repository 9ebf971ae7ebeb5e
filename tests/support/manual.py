# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Reads the commands of the manual's pages, and runs them as they are written."""
import os
import re
import subprocess
from pathlib import Path

from network import TOP
from programs import RPINGS_EXIT_RACE

PROGRAMS = ("sudo", "rovectl", "rdma", "dcb", "ip", "rmmod", "modprobe", "systemctl", "make", "man",
            "rping", "ib_write_bw", "docker", "nft", "ethtool")
STAND_INS = Path("/run/stand-ins")
FENCE = r"^```(\w*)\n(.*?)^```$"


def sections(page):
    """The text under each heading, up to the next of any level."""
    found, heading, is_fenced = {}, None, False
    for line in (TOP / "Documentation" / page).read_text().splitlines(keepends=True):
        is_fenced ^= line.startswith("```")
        if line.startswith("#") and not is_fenced:
            heading = line.strip("# \n")
        else:
            found[heading] = found.get(heading, "") + line
    return found


def blocks(page, heading, language):
    return [text for kind, text in re.findall(FENCE, sections(page)[heading], re.M | re.S)
            if kind == language]


def commands(page, heading):
    """In order: each line of a script, each after a prompt, and each that stands in the text."""
    found = []
    for kind, block, quoted in re.findall(f"{FENCE}|`([^`]+)`", sections(page)[heading],
                                          re.M | re.S):
        if kind == "sh":
            found += re.findall(r"^(?:[^\n]*<<'EOF'\n.*?^EOF$|(?:[^\n]*\\\n)*[^\n]+)", block,
                                re.M | re.S)
        elif kind == "console":
            found += re.findall(r"^\w*\$ (.*)", block, re.M)
        elif " " in quoted and quoted.split()[0] in PROGRAMS:
            found.append(quoted)
    return found


def environment():
    """A guest's user is root already, and its Docker is Podman."""
    if not STAND_INS.exists():
        STAND_INS.mkdir()
        for name, script in ("sudo", 'exec "$@"'), ("docker", 'exec podman "$@"'):
            (STAND_INS / name).write_text(f"#!/bin/sh\n{script}\n")
            (STAND_INS / name).chmod(0o755)
    return {**os.environ, "PATH": f"{STAND_INS}:{os.environ['PATH']}"}


def fill_in(command, **placeholders):
    for word, value in placeholders.items():
        command = re.sub(rf"\b{word}\b", str(value), command)
    return command


def follow(host, command, status=0, cwd=None, timeout=300, **placeholders):
    """Runs a command of the manual, or a remedy, with only its words in capitals filled in."""
    command = fill_in(command, **placeholders)
    done = subprocess.run([*(host.prefix if host else []), "bash", "-ec", command], text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, cwd=cwd,
                          stderr=subprocess.STDOUT, env=environment(), timeout=timeout)
    assert done.returncode == status or ("rping" in command and RPINGS_EXIT_RACE in done.stdout), (
        f"{command}\nexited with {done.returncode}:\n{done.stdout}")
    return done.stdout
