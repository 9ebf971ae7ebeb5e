# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""scripts/lab as a gate and as an edit-and-run loop."""
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from rig import image, machine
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
BACK_ENDS = pytest.mark.parametrize("kernel", [image.USER_MODE, image.NEWEST])


def test_each_bug_of_the_example_is_found_by_its_tool(lab):
    lab.compile("copy")
    done = lab("", "set +e" + BUGS, status=1)
    runs = dict(part.split("\n", 1) for part in done.stdout.split("== ")[1:])
    assert [name for name, output in runs.items() if "status 0" in output] == [
        "default none", "default reuse", "default depth", "default status", "default retries",
        "loss none", "strict none"], done.stdout + done.stderr
    assert "sent 12 messages" in runs["fail status"] and "only 2 of 12" in runs["fail status"]
    for reason in "key_range", "injected", "retries", "buffer_changed", "queue_full":
        assert f"\n    {reason}: " in done.stderr


@BACK_ENDS
def test_hosts_options_files_and_the_exit_status(lab, kernel):
    script = """
        printf '%s|' "$ROVE_ADDRESSES" "$MINE" "$PWD"; touch lost
        echo first >&2; echo second >/dev/stderr
        ssh host3 'hostname; cat /sys/class/infiniband/*/strict /sys/class/net/eth0/mtu
            tc -n switch qdisc show dev port3' >results/facts
        ip netns exec host3 ib_write_bw -F -n 5 >/dev/null 2>&1 &
        until ip netns exec host3 ss -lt | grep -q LISTEN; do sleep 0.1; done
        ib_write_bw -F -n 5 host3 >/dev/null 2>&1
        sleep 1000 &
        exit 42"""
    done = lab(f"--kernel {kernel} --hosts 3 --out results --capture --mtu 4200 --strict"
               " --delay 1ms --loss 0.001% --rate 1gbit", script, status=42, MINE="it's\n$mine")
    assert done.stdout == f"192.0.2.1 192.0.2.2 192.0.2.3|it's\n$mine|{lab.folder}|"
    which = "User-Mode Linux" if kernel == image.USER_MODE else f"kernel {kernel} on QEMU"
    assert re.search(f"^lab: {which}.*\nfirst\nsecond\nlab: the command has exited with 42",
                     done.stderr, re.MULTILINE), done.stderr
    assert not (lab.folder / "lost").exists()
    facts = (lab.folder / "results/facts").read_text()
    assert facts.startswith("host3\non\n4200\n")
    assert "delay 1ms loss 0.001" in facts and "1Gbit" in facts

    frames = [frame for frame in rdpcap(str(lab.folder / "results/lab.pcap")) if BTH in frame]
    writes = [frame for frame in frames if frame[BTH].opcode in (6, 7, 8)]
    assert len({frame[BTH].psn for frame in writes}) == 5 * 65536 // 4096
    assert all(frame[BTH].compute_icrc(None) == bytes(frame)[-4:] for frame in frames)


def test_a_finding_of_strict_fails_a_command_that_passes(lab):
    lab.compile("copy")
    assert "why" not in lab("--strict -- ./test-copy").stderr
    assert "\n    buffer_changed: " in lab("--strict", "./test-copy reuse || true", 66).stderr


@BACK_ENDS
def test_a_timeout_is_no_failure_of_the_guest(lab, kernel):
    done = lab(f"--kernel {kernel} --timeout 1 -- sleep infinity", status=124)
    assert done.stderr.endswith('timed out. "rovectl why" says:\nNo failure is on record.\n')


@pytest.mark.parametrize("mode, record, waits", [
    ("send", "\n    rnr_wait: ", [r"rove2 QP \d+: the send queue .* the peer to post a receive",
                                  r"rove1 QP \d+: a message .* waits for a receive"]),
    ("unarmed", "No failure", [r"rove2 CQ .* and is not armed, while thread \d+ sleeps"])])
def test_a_timeout_says_what_each_queue_is_waiting_for(lab, mode, record, waits):
    lab.compile("stream")
    done = lab(f"--timeout 10 -- ./test-stream {mode}", status=124)
    why, qps = done.stderr.split("lab: the command has timed out")[1].split('"rovectl qps" says')
    assert record in why
    assert all(re.search(wait, qps) for wait in waits), qps


def test_a_guest_that_crashes_is_told_from_a_command_that_fails(lab):
    done = lab(f"--kernel {image.USER_MODE}", "busybox poweroff -f; sleep 1000", status=125)
    assert "lab: the guest has failed" in done.stderr
    assert "command has exited with 127" in lab("-- no-such-command", status=127).stderr


def test_no_guest_outlives_a_lab_that_is_killed(lab):
    with subprocess.Popen(lab.words("", "echo ready; sleep 1000"), cwd=lab.folder,
                          stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        guest, = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert not Path("/proc", guest).exists()


class Terminal:
    def __init__(self, lab, options):
        self.ours, theirs = os.openpty()
        self.process = subprocess.Popen(
            lab.words(f"{options} -- bash --norc", None), cwd=lab.folder, stdin=theirs,
            stdout=theirs, stderr=theirs, env={**os.environ, "TERM": "dumb",
                                               "PROMPT_COMMAND": "PS1='ready> '"})
        os.close(theirs)
        self.read_to_prompt()

    def read_to_prompt(self):
        text = b""
        while not text.endswith(b"ready> "):
            text += os.read(self.ours, 4096)
        return text.decode()

    def enter(self, line):
        os.write(self.ours, f"{line}\n".encode())
        return self.read_to_prompt()


def test_an_open_shell_runs_what_the_host_has_rebuilt(lab):
    def build(name, number):
        lab.compile(name, source=f"int main(void) {{ return {number}; }}")

    def status_of(name):
        time.sleep(2 if machine.may_have_kvm() else 0)  # QEMU's guest looks each second
        return int(re.search(r"status (\d+)", shell.enter(f"./{name}; echo status $?"))[1])

    build("program", 11)
    shell = Terminal(lab, "")
    assert (status_of("program"), status_of("new")) == (11, 127)
    build("program", 12)
    build("new", 13)
    assert (status_of("program"), status_of("new")) == (12, 13)
    (lab.folder / "program").write_bytes((lab.folder / "new").read_bytes())
    (lab.folder / "new").unlink()
    assert (status_of("program"), status_of("new")) == (13, 127)
    os.write(shell.ours, b"exit 7\n")
    assert shell.process.wait() == 7


def test_programs_have_the_instructions_of_this_cpu(lab):
    """Two at once, so that their vector registers must also survive being switched."""
    lab.compile("sums", "-O3", "-march=native", "-mprefer-vector-width=512", source=r"""
        #include <stdio.h>
        #include <stdlib.h>
        int main(int argc, char **argv) {
            unsigned sums[64] = {0}, step = atoi(argv[1]), total = 0;
            for (unsigned round = 0; round < 5000000; round++)
                for (unsigned i = 0; i < 64; i++)
                    sums[i] = sums[i] * step + (round >> i % 8);
            for (unsigned i = 0; i < 64; i++)
                total += sums[i];
            printf("%u\n", total);
        }""")
    script = "./sums 3 >&1 | { ./sums 5; cat; }"
    here = subprocess.check_output(script, shell=True, cwd=lab.folder, text=True)
    assert lab("", script).stdout == here


def test_gdb_strace_and_address_sanitizer(lab):
    lab.compile("copy", "-g", "-fsanitize=address")
    lab.compile("overflow", "-g", "-fsanitize=address", source="""
        #include <stdlib.h>
        int main(int argc, char **argv) { char *bytes = calloc(1, 1); return bytes[argc]; }""")
    done = lab("", """
        ASAN_OPTIONS=detect_leaks=0 ./test-copy
        ./overflow || true
        strace -f -e trace=openat ibv_devinfo
        gdb -q -batch -ex 'break make_endpoint' -ex run -ex next -ex stepi -ex backtrace \
            --args ./copy server host1""")
    assert "received 12 messages" in done.stdout
    assert re.search(r"AddressSanitizer: heap-buffer-overflow.*overflow\.c:3", done.stderr, re.S)
    assert re.search(r'openat\(.*"/dev/infiniband/uverbs\d+".* = \d', done.stderr)
    assert re.search(r'#0 .*make_endpoint \(address=\S+ "host1".*#\d .* main ', done.stdout, re.S)


@pytest.mark.parametrize("words, status, cause", [
    ("--hosts 0 -- true", 2, "from 1 to 64"), ("--loss 5 -- true", 2, "such as 0.5%"),
    ("--delay soon -- true", 2, "such as 5ms"), ("--hosts 2", 2, "no command"),
    ("--storage --hosts 1 -- true", 2, "two hosts"),
    ("--virtual-time --kernel 6.1 -- true", 2, "User-Mode Linux"),
    ("--out copy.c -- true", 125, "File exists"), ("--kernel 2.6 -- true", 125, "2.6"),
])
def test_bad_options_are_refused_before_any_boot(lab, words, status, cause):
    done = lab(words, status=status)
    assert cause in done.stderr and "Traceback" not in done.stderr
