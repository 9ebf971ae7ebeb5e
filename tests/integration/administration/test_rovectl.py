# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""rovectl's up, down and set, and the commands that read."""
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
import pyverbs.enums as e
import storage
from manual import follow
from network import Host, linked, sh, wait_for
from programs import next_port, run_between, running, wait_for_listener
from tool import AS_NOBODY, adopt, ask, changes, only_device, remedy, run

pytestmark = [pytest.mark.applications, pytest.mark.user_mode]
DEVICES = Path("/sys/class/infiniband")


@pytest.fixture
def hosts():
    with linked(Host("a", 1), Host("b", 2)) as pair:
        yield pair


@pytest.mark.qemu
def test_up_is_all_that_rping_needs_and_down_undoes_it(bare):
    a, b = bare
    sh("[ ! -e /sys/module/rove ] || rmmod rove; rmmod rdma_ucm")
    plan = only_device(a, "up", "a0", "--dry-run", launcher=AS_NOBODY)
    assert changes(plan)["device on a0"] == (None, "rove0")
    assert not Path("/sys/module/rove").exists()

    assert run(a, "up", "a0").endswith("rove0 is ready on a0: use GID index 1 (192.0.2.1)\n")
    assert only_device(b, "up", "b0")["device"] == "rove1"
    run_between("rping", True, adopt(a, "rove0"), adopt(b, "rove1"))
    again = only_device(a, "up", "a0")
    assert (again["device"], again["changes"], again["gid"]["index"]) == ("rove0", [], 1)

    assert "another network namespace" in run(a, "down", "rove1", status=1)
    assert changes(only_device(a, "down", "rove0")) == {"device on a0": ("rove0", None)}
    assert run(a, "down", "a0") == "nothing to change\n"
    assert os.listdir(DEVICES) == ["rove1"]


@pytest.mark.every_kernel
@pytest.mark.stock_kernel
@pytest.mark.qemu
def test_modprobe_unloads_the_module_after_up(bare):
    run(bare[0], "up", "a0")
    assert Path("/sys/module/rdma_ucm").exists()
    sh("modprobe -r rove")
    assert not Path("/sys/module/rove").exists()


@pytest.mark.every_kernel
def test_down_names_the_programs_that_it_would_cut_off(hosts):
    a, port = hosts[0], next_port()
    with running(a, ["ibv_rc_pingpong", "-d", a.device, "-g", 1, "-p", port]) as program:
        wait_for_listener(a, program, port)
        refusal = run(a, "down", "a0", status=1)
        assert f"would cut off ibv_rc_pingpong (pid {program.pid})\n" in refusal
        assert a.sysfs.exists()
        follow(a, remedy(refusal))
        assert not a.sysfs.exists()


@pytest.mark.every_kernel
@pytest.mark.stock_kernel
def test_down_minds_the_programs_of_another_pid_namespace(hosts):
    a, port = hosts[0], next_port()
    with running(a, ["ibv_rc_pingpong", "-d", a.device, "-g", 1, "-p", port]) as program:
        wait_for_listener(a, program, port)
        assert "another PID namespace" in run(a, "down", "a0", "--dry-run", status=1,
                                              launcher="unshare --pid --fork --mount-proc")


def test_down_names_the_kernels_clients_too(kernel_log):
    storage.finish_installation()
    with linked(Host("a", 1, in_first_namespace=True),
                Host("b", 2, in_first_namespace=True)) as (a, b), storage.Setup() as setup:
        storage.serve_nvme(setup, b)
        assert "the kernel's nvmet_rdma" in run(b, "down", "b0", status=1)
        _, disk = storage.connect_nvme(setup, b)
        refusal = run(a, "down", "a0", status=1)
        assert "the kernel's nvme_rdma" in refusal
        sh(f"dd if={disk} of=/dev/null count=1 iflag=direct")
        follow(a, remedy(refusal))
        wait_for(lambda: not disk.exists(), "the disk to go")
    assert [line for line in kernel_log() if "nvme" not in line] == []


def test_the_remedies_for_a_wrong_command(bare):
    a = bare[0]
    assert "a0" in follow(a, remedy(run(a, "up", "eth7", status=1)))
    follow(a, remedy(run(a, "set", "a0", "strict=on", status=1)))
    assert "rove0 on a0" in follow(a, remedy(run(a, "show", "rove7", status=1)))
    follow(a, remedy(run(a, "set", "a0", "roce_v1=on", status=1)))
    assert (DEVICES / "rove0/roce_v1").read_text() == "on\n"


def test_up_waits_for_an_address_and_undoes_all_if_interrupted(bare):
    a = bare[0]
    a.sh("ip address flush dev a0")
    for is_interrupted in True, False:
        with subprocess.Popen([*a.prefix, "rovectl", "up", "a0", "--timeout", "200"], text=True,
                              stdout=subprocess.PIPE) as up:
            wait_for((DEVICES / "rove0").exists, "the device", 120)
            if is_interrupted:
                up.send_signal(signal.SIGINT)
                assert up.wait(120) == 1 and not os.listdir(DEVICES)
            else:
                a.sh("ip address add 198.51.100.1/24 dev a0")
                assert "(198.51.100.1)" in up.communicate(timeout=120)[0]


@pytest.mark.qemu
def test_what_up_refuses(bare):
    a = bare[0]
    a.sh("ip link add idle type veth peer name idle2; ip link set idle2 up;"
         " ip link add bus type vcan")
    for words, cause in (
            (["eth7"], "has no netdev eth7"),
            (["bus"], "not an Ethernet, loopback, tun or WireGuard device"),
            (["idle"], "try: ip link set idle up"),
            (["idle2", "--timeout", "0"], "idle2 has no carrier"),
            (["a0", "--dscp", "64"], "a number from 0 to 63"),
            (["a0", "--dscp", "1", "--traffic-class", "4"], "traffic_class is given twice"),
            (["a0", "--pfc", "0,0,0,1,0,0,0,0"], "each once"),
            (["a0", "--name", "a/b"], "without spaces"),
            (["a0", "--lossless", "rp_gd=99"], "cannot set rp_gd to 99")):
        assert cause in run(a, "up", *words, status=1)
        assert not list(DEVICES.glob("*"))
    assert ask(a, "up", "a0", status=1, launcher=AS_NOBODY)["error"].startswith("only root")
    assert "NETDEV is required" in run(a, "up", status=2)

    assert only_device(a, "up", "idle", "--no-wait", "--name", "mine")["gid"] is None
    assert "the name mine is taken" in run(a, "up", "a0", "--name", "mine", status=1)


def test_set_changes_all_or_nothing(hosts):
    a = hosts[0]
    before = only_device(a, "show")
    assert "rp_min_dec_fac" in run(a, "set", "a0", "trust=pcp", "name=other", "rp_min_dec_fac=101",
                                   status=1)
    run(a, "set", "a0", "trust=pcp", "--dry-run")
    assert only_device(a, "show") == before

    done = only_device(a, "set", a.device, "Trust=PCP", "dscp", "0x18", "dscp2prio=24,5")
    assert changes(done)["rove_a traffic_class"] == ("0", "98")
    assert (a.sysfs / "trust").read_text() == "pcp\n"
    assert "trust pcp; traffic class 98 (DSCP 24, priority 5)" in run(a, "show")


def test_congestion_control_is_chosen_by_name(hosts):
    a = hosts[0]
    assert "one of auto, dcqcn, delay" in run(a, "set", "a0", "congestion_control=bbr", status=1)
    run(a, "set", "a0", "congestion-control=Delay", "delay_target_us=500", "repath=no")
    shown = only_device(a, "show")["settings"]
    assert [shown[key] for key in ("congestion_control", "delay_target_us", "repath")] == [
        "delay", 500, "off"]


def test_show_has_every_setting(hosts):
    writable = {path.name for path in hosts[0].sysfs.iterdir()
                if path.is_file() and path.stat().st_mode & 0o200} - {"uevent", "node_desc"}
    assert set(only_device(hosts[0], "show")["settings"]) == writable - {"inject"} | {
        "cm_traffic_class", "cm_roce_mode", "roce_v1"}


def test_reading_needs_no_root(hosts, connect):
    a, b = hosts
    near, far = connect()
    shown = only_device(a, "show", launcher=AS_NOBODY)
    assert {key: shown[key] for key in ("device", "netdev", "active", "mtu", "netdev_mtu")} == {
        "device": "rove_a", "netdev": "a0", "active": True, "mtu": 1024, "netdev_mtu": 1500}
    assert shown["settings"].keys() == only_device(a, "show")["settings"].keys()

    gids = ask(a, "gids", launcher=AS_NOBODY)["gids"]
    assert [(gid["index"], gid["address"], gid["best"]) for gid in gids if gid["usable"]] == [
        (a.gid_index(a.address[4]), a.address[4], True),
        (a.gid_index(a.address[6]), a.address[6], False)]
    assert "0000:0000:0000:0000:0000:ffff:c000:0201  192.0.2.1" in run(a, "gids")

    qps = {qp["type"]: qp for qp in ask(a, "qps", launcher=AS_NOBODY)["qps"]}
    assert [qps["RC"][key] for key in ("qpn", "peer_qpn", "state", "pid")] == [
        near.qpn, far.qpn, "RTS", os.getpid()]
    assert "[ib_core]" in run(a, "qps") and qps["GSI"]["pid"] is None


def test_counters_are_cleared_for_rovectl_alone_and_show_rates(hosts, connect):
    a = hosts[0]
    near, far = connect()

    def write():
        near.post(e.IBV_WR_RDMA_WRITE, [near.sge(0, 5000)], far.target())
        near.completion()

    write()
    assert only_device(a, "counters", launcher=AS_NOBODY)["counters"]["tx_bytes"] > 5000
    assert "only root" in run(a, "counters", "--clear", status=1, launcher=AS_NOBODY)
    assert only_device(a, "counters", "--clear")["counters"]["tx_bytes"] == 0
    assert a.counter("tx_bytes") > 5000

    with subprocess.Popen([*a.prefix, *"rovectl counters --watch --interval 0.2 --json".split()],
                          stdout=subprocess.PIPE, text=True) as watch:
        readings = (json.loads(line)["devices"][0] for line in watch.stdout)
        try:
            assert next(readings)["rates"]["tx_bytes"] == 0
            write()
            moved = wait_for(lambda: (now := next(readings))["counters"]["tx_bytes"] and now, "it")
        finally:
            watch.kill()
    assert 0 < moved["rates"]["tx_bytes"] <= moved["counters"]["tx_bytes"] / 0.2
    assert "Mb/s" in run(a, "counters", "--watch", "--interval", "0.01", "--count", "1")


def test_odd_names_stay_text(bare):
    a = bare[0]
    netdev, name = "q\"\\'$(x)", 'r"\\n'
    subprocess.run([*a.prefix, "ip", "link", "add", netdev, "type", "dummy"], check=True)
    run(a, "up", netdev, "--no-wait", "--name", name)
    shown = only_device(a, "show")
    assert (shown["netdev"], shown["device"]) == (netdev, name)

    fix, = (each["fix"] for each in ask(a, "doctor", status=1)["findings"]
            if each["check"] == "link")
    subprocess.run([*a.prefix, "sh", "-ec", fix], check=True)
    assert only_device(a, "show")["active"]

    run(a, "set", netdev, os.fsdecode(b"name=caf\xe9"))
    assert only_device(a, "show")["device"] == "caf\ufffd"


@pytest.mark.parametrize("control", [b"\xc2\x9b", b"\x9b", b"\x1b", b"\x7f", "\u202e".encode()])
def test_a_process_name_stays_text(hosts, endpoint, control):
    def output(*options):
        return subprocess.check_output([*hosts[0].prefix, "rovectl", "qps", *options])

    comm = Path("/proc/self/comm")
    before = comm.read_bytes().strip()
    endpoint(hosts[0])
    comm.write_bytes("\xe9".encode() + control + b"2J")
    try:
        assert "\xe9?2J".encode() in output()
        assert output("--json").decode("ascii").strip().isprintable()
    finally:
        comm.write_bytes(before)


def test_completion(hosts):
    def complete(*words):
        return hosts[0].sh(f"""bash -c '. /usr/share/bash-completion/completions/rovectl
            COMP_WORDS=(rovectl {" ".join(words)}) COMP_CWORD={len(words)}
            _rovectl rovectl {words[-1]} {words[-2] if words[1:] else "rovectl"}
            echo "${{COMPREPLY[@]}}"'""").split()

    assert complete("do") == ["down", "doctor"]
    assert complete("up", "a") == ["a0"]
    assert complete("up", "a0", "--lo") == ["--lossless"]
    assert complete("set", "rove_a", "rp_min_r") == ["rp_min_rate"]
