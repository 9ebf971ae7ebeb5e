# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""After rovectl apply, the host is as it would be after a boot."""
from pathlib import Path

import pytest
from boot import PATIENCE, systemd
from manual import follow
from network import Host, sh, wait_for
from pyverbs.device import Context
from test_settings import NUMBERS
from tool import AS_NOBODY, ask, bare_hosts, only_device, own_conf, remedy, run

pytestmark = [pytest.mark.applications, pytest.mark.user_mode]
DEVICES = Path("/sys/class/infiniband")


@pytest.fixture
def conf():
    with own_conf() as path:
        yield path


@pytest.fixture
def host(conf):
    with bare_hosts() as (a, _):
        a.sh("ip link add eth0 type dummy; ip link add eth1 type dummy")
        yield a


@pytest.fixture
def apply(host, conf):
    def write_and_apply(text, *words, **options):
        conf.write_text(text)
        return run(host, "apply", *words, **options)
    return write_and_apply


def names():
    return {(path / "netdev").read_text().strip(): path.name for path in DEVICES.glob("*")}


def setting(device, name):
    return (DEVICES / device / name).read_text().strip()


@pytest.mark.parametrize("left, strict", [("[a0]\n[eth0]", ["off", "off"]),
                                          ("[a0]\nstrict = on", ["on"])], ids=["line", "section"])
def test_what_is_deleted_from_the_file_is_undone(apply, left, strict):
    apply("[a0]\nstrict = on\n[eth0]")
    apply(left)
    assert [setting(name, "strict") for name in names().values()] == strict


def test_a_setting_that_the_file_does_not_give_goes_back_to_its_default(host, apply):
    run(host, "up", "a0")
    new = only_device(host, "show")
    others = "".join(f"{name} = {least if default != least else greatest}\n"
                     for name, (default, least, greatest) in NUMBERS.items())
    apply(f"[a0]\nname = x\nstrict = on\nrepath = off\nbusy_poll = off\ntrust = pcp\n{others}"
          "segmentation = off\ncongestion_control = delay\ndscp2prio = 9,7\ncm_traffic_class = 8\n"
          "nak_whole_messages = on")
    changed = only_device(host, "show")["settings"]
    assert {key for key, value in new["settings"].items() if changed[key] == value} == {
        "roce_v1", "cm_roce_mode"}
    run(host, "inject", "x", "drop=1%")

    assert "strict: on -> off" in apply("[a0]", "--dry-run", launcher=AS_NOBODY)
    assert "injected faults" in apply("[a0]", "--dry-run"), "which only root can read"
    assert only_device(host, "show")["settings"] == changed
    apply("[a0]")
    assert only_device(host, "show") == new and setting("rove0", "inject") == ""
    assert apply("[a0]", "--dry-run") == "nothing to change\n"


def test_a_device_is_replaced_to_change_its_versions_of_roce(apply):
    apply("[a0]\nroce_v1 = on\ncm_roce_mode = 1")
    assert "needs a device with roce_v1" in apply("[a0]\ncm_roce_mode = 1", status=1)
    with Context(name="rove0"):
        assert "would cut off" in apply("[a0]", status=1)
    assert setting("rove0", "roce_v1") == "on"
    apply("[a0]")
    assert setting("rove0", "roce_v1") == "off"


def test_a_device_without_a_section_is_deleted_unless_it_is_in_use(host, apply):
    apply("[a0]\n[eth0]\n[eth1]")
    assert apply("[a0]", "--keep") == "nothing to change\n"
    assert "would change device on eth0: rove1 deleted" in apply("[a0]", "--dry-run")
    context = Context(name="rove2")
    refusal = apply("[a0]", status=1)
    assert "deleting rove2 would cut off" in refusal
    assert names() == {"a0": "rove0", "eth1": "rove2"}
    follow(host, remedy(refusal))
    assert names() == {"a0": "rove0"}
    del context


@pytest.mark.parametrize("mistake", ["[eth1]\nlosless = on", "[eth1\nstrict = on",
                                     "eth1]\nstrict = on", "[eth1]\nname = x", "[bus]"])
@pytest.mark.qemu
def test_a_mistake_in_one_section_harms_no_other(host, apply, mistake):
    host.sh("ip link add bus type vcan")
    assert "rove.conf:" in apply(f"[a0]\nname = x\n{mistake}\n[eth0]\nname = y", status=1)
    assert names() == {"a0": "x", "eth0": "y"} and setting("x", "strict") == "off"


def test_a_mistake_takes_nothing_from_a_device_that_works(apply):
    apply("[a0]\n[eth*]\nstrict = on")
    before = names()
    apply("[a0\n[eth*]\nstrict = no!\n[eth0]", status=1)
    assert "keeps its device" in apply("[a0]\n[eht*]")
    assert names() == before and setting("rove_eth0", "strict") == "on"


def test_the_doctor_names_the_line_and_the_drift(host, conf):
    def findings(status):
        return [each for each in ask(host, "doctor", status=status)["findings"]
                if each["check"] in ("config", "module") and each["level"] != "ok"]

    conf.write_text("[a0]\n[eth1]\nlosless = on\n")
    mistake, absent, module = findings(1)
    assert "rove.conf:3: " in mistake["cause"] and "a0 has a section" in absent["cause"]
    assert module["fix"] == "rovectl apply"
    follow(host, "editor() { sed -i '/eth1/,$d' $1; }\n" + mistake["fix"])
    assert findings(0) == []

    run(host, "set", "a0", "strict=on")
    conf.write_text("[a0]\n[eht0]\n")
    drift, slip = findings(0)
    assert "rove0 strict" in drift["cause"] and "rove.conf:2: " in slip["cause"]
    follow(host, drift["fix"])
    assert setting("rove0", "strict") == "off"


@pytest.mark.qemu
def test_a_section_adds_to_its_globs(host, apply):
    host.sh("ip link add bus type vcan")
    apply("[eth1]\ndscp = 8\n[*]\nstrict = on\ndscp = 1\n[eth?]\ndscp = 2\n")
    assert {netdev: (name, setting(name, "strict"), int(setting(name, "traffic_class")) >> 2)
            for netdev, name in names().items()} == {
        "a0": ("rove_a0", "on", 1), "eth0": ("rove_eth0", "on", 2), "eth1": ("rove_eth1", "on", 8)}


def test_names_do_not_depend_on_the_order_in_which_netdevs_appear(host, apply):
    for order in ("two one v2 v1", "v1 v2 one two"):
        for netdev in order.split():
            host.sh(f"ip link add {netdev} type dummy")
            apply("[one]\n[absent]\nname = rove1\n[two]\n[v?]",
                  "--netdev", f"/sys/devices/virtual/net/{netdev}")
        assert [names().get(netdev) for netdev in ("one", "two", "v1", "v2")] == [
            "rove0", "rove2", "rove_v1", "rove_v2"]
        host.sh(f"for netdev in {order}; do ip link delete $netdev; done")


def test_names_are_exchanged_and_one_that_is_taken_is_done_without(host, apply):
    apply("[a0]\nname = x\n[eth0]\nname = y")
    apply("[a0]\nname = y\n[eth0]\nname = x")
    assert names() == {"a0": "y", "eth0": "x"}
    run(Host("b", 2), "up", "b0")
    assert "would be called rove0, which is taken" in apply("[eth1]\n[eth0]\n[a0]\nname = x")
    assert names() == {"b0": "rove0", "a0": "x", "eth0": "rove1", "eth1": "rove2"}
    assert run(host, "apply").endswith("nothing to change\n")


@pytest.mark.slow
class TestAtBoot:
    """udev, systemd and rove's own units, in the first namespace."""

    @pytest.fixture(autouse=True)
    def runs(self, conf, tmp_path):
        """The command line of each rovectl that has been started."""
        log, real = tmp_path / "runs", Path("/usr/bin/rovectl.real")
        tool = real.with_suffix("")
        log.touch()
        tool.rename(real)
        tool.write_text(f'#!/bin/sh\necho "$*" >>{log}\nexec {real} "$@"\n')
        tool.chmod(0o755)
        yield lambda: log.read_text().splitlines()
        real.rename(tool)
        sh("ip link delete group 7 || true; rmmod rove || true; rm -rf /run/rove")

    @staticmethod
    def settle(beside):
        sh(f"{beside} udevadm settle")
        wait_for(lambda: "rove" not in sh(f"{beside} systemctl list-jobs"), "the units", PATIENCE)

    def test_a_typo_costs_only_its_own_device(self, conf):
        conf.write_text("[early0]\n[early1]\nlosless = on\n[LATE-*]\nlossless = on\n")
        sh("for n in 0 1; do ip link add early$n group 7 type dummy; done")
        with systemd() as beside:
            self.settle(beside)
            assert names() == {"early0": "rove0"}
            sh("ip link add late-0 group 7 type dummy; ip link add other group 7 type dummy")
            self.settle(beside)
            sh("ip link set other name late-1")
            wait_for(lambda: len(names()) == 3, "the rules", PATIENCE)
            self.settle(beside)
            assert {setting(f"rove_late-{n}", "traffic_class") for n in (0, 1)} == {"106"}

    def test_nothing_runs_for_a_netdev_without_a_section(self, runs):
        with systemd() as beside:
            for prepare in "true", "rovectl up v0 --persist --no-wait":
                sh(f"{beside} {prepare}")
                self.settle(beside)
                before = runs()
                sh("for n in $(seq 5); do n=$$$n; ip link add a$n group 7 type veth peer name b$n;"
                   " done; ip link add v0 group 7 type dummy || true")
                self.settle(beside)
                assert runs() == before
            sh("ip link delete v0; ip link add v0 group 7 type dummy")
            wait_for(lambda: "v0" in names(), "the rule", PATIENCE)
