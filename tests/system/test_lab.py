# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""scripts/lab, from a folder outside the tree."""
import os
import shutil
import subprocess

import pytest
from rig import image
from scapy.contrib.roce import BTH
from scapy.utils import rdpcap

BUGS = r"""
try() { echo "== $*"; ./test-copy $2 2>&1; echo "status $?"; }
on_client() { ip netns exec host2 rovectl "$@" >/dev/null; }
for bug in none reuse depth status retries overrun; do try default $bug; done
on_client inject rove2 fail=rem_op_err nth=3; try fail status
on_client inject rove2 --clear drop nth=12; try loss none
on_client inject rove2 --clear drop nth=12; try loss retries
on_client up eth0 strict=on; for bug in none reuse depth; do try strict $bug; done
exit 1
"""


@pytest.fixture
def lab(tmp_path):
    folder = tmp_path / "a user's, folder"
    shutil.copytree(image.TOP / "examples", folder)

    def run(*words):
        return subprocess.run([image.TOP / "scripts/lab", *words], cwd=folder, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True,
                              env={**os.environ, "MINE": "it's\n$mine"})
    run.folder = folder
    return run


def test_each_bug_of_the_example_is_found_by_its_tool(lab):
    subprocess.run("cc -Wall -Werror -o copy copy.c -lrdmacm -libverbs".split(), cwd=lab.folder,
                   check=True)
    done = lab("--", "sh", "-c", BUGS)
    runs = dict(part.split("\n", 1) for part in done.stdout.split("== ")[1:])
    assert [name for name, output in runs.items() if "status 0" in output] == [
        "default none", "default reuse", "default depth", "default status", "default retries",
        "loss none", "strict none"], done.stdout + done.stderr
    assert "sent 12 messages" in runs["fail status"] and "only 2 of 12" in runs["fail status"]
    for reason in "key_range", "injected", "retries", "buffer_changed", "queue_full":
        assert f"\n    {reason}: " in done.stderr
    assert done.returncode == 1


def test_hosts_options_files_and_the_exit_status(lab):
    script = """set -e
        printf '%s|' "$ROVE_ADDRESSES" "$MINE" "$PWD"; echo complaint >&2; touch lost
        ip netns exec host3 sh -c 'cat /sys/class/infiniband/*/strict; cat /sys/class/net/eth0/mtu
            tc -n switch qdisc show dev port3' >results/facts
        ip netns exec host3 ib_write_bw -F -n 5 >/dev/null 2>&1 &
        until ip netns exec host3 ss -lt | grep -q LISTEN; do sleep 0.1; done
        ib_write_bw -F -n 5 host3 >/dev/null 2>&1
        exit 42"""
    done = lab(*"--hosts 3 --out results --capture --mtu 4200 --strict".split(),
               *"--delay 1ms --loss 0.001% --rate 1gbit -- sh -c".split(), script)
    assert done.returncode == 42, done.stderr
    assert done.stdout == f"192.0.2.1 192.0.2.2 192.0.2.3|it's\n$mine|{lab.folder}|"
    assert done.stderr.startswith("complaint\nlab: the command has exited with 42")
    assert not (lab.folder / "lost").exists()
    facts = (lab.folder / "results/facts").read_text()
    assert facts.startswith("on\n4200\n") and "delay 1ms loss 0.001" in facts and "1Gbit" in facts

    frames = [frame for frame in rdpcap(str(lab.folder / "results/lab.pcap")) if BTH in frame]
    writes = [frame for frame in frames if frame[BTH].opcode in (6, 7, 8)]
    assert len({frame[BTH].psn for frame in writes}) == 5 * 65536 // 4096
    assert all(frame[BTH].compute_icrc(None) == bytes(frame)[-4:] for frame in frames)


@pytest.mark.parametrize("words, cause", [
    ("--hosts 0 -- true", "from 1 to 64"), ("--loss 5 -- true", "such as 0.5%"),
    ("--delay soon -- true", "such as 5ms"), ("--hosts 2", "no command"),
    ("--out copy.c -- true", "File exists"), ("--kernel 2.6 -- true", "2.6"),
])
def test_bad_options_are_refused_before_any_boot(lab, words, cause):
    done = lab(*words.split())
    assert done.returncode and cause in done.stderr and "Traceback" not in done.stderr
