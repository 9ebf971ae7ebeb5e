# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""rovectl up --lossless, on NICs with DCB and without. iproute2's dcb is the witness."""
import json
import os
from pathlib import Path

import pytest
from manual import commands, follow
from network import sh
from tool import AS_NOBODY, bare_hosts, changes, only_device, remedy, run

pytestmark = pytest.mark.applications
REFUSED = Path("/sys/module/rove_dcb_nic/parameters/refused_priorities")
UNTOUCHED = ([5], 32, [[26, 1]])


@pytest.fixture
def host():
    sh(f"insmod {os.environ['ROVE_MODULE_DIR']}/rove_dcb_nic.ko")
    try:
        with bare_hosts() as (a, _):
            a.sh("""ip link add nic up type dcbnic; ip address add 198.51.100.1/24 dev nic
                    dcb pfc set dev nic prio-pfc 5:on; dcb app add dev nic dscp-prio 26:1""")
            yield a
    finally:
        sh("rmmod rove_dcb_nic")


def dcb(host, nic="nic"):
    pfc, app = (json.loads(host.sh(f"dcb -j {what} show dev {nic}")) for what in ("pfc", "-N app"))
    return ([priority for priority, is_on in enumerate(pfc["prio_pfc"]) if is_on], pfc["delay"],
            sorted(entry[:2] for entry in app.get("dscp_prio", [])))


def files(*names):
    return [Path("/sys/class/infiniband/rove0", name).read_text().strip() for name in names]


def test_the_template(host):
    plan = changes(only_device(host, "up", "nic", "--lossless", "--dry-run"))
    assert plan["nic PFC"] == ("5", "3,5") and plan["rove0 cm_traffic_class"] == (None, "106")
    assert dcb(host) == UNTOUCHED

    run(host, "up", "nic", "trust=pcp", "dcqcn=off", "cnp_dscp=1", "cnp_priority=1",
        "dscp2prio=26,0")
    run(host, "up", "nic", "--lossless")
    assert files("trust", "traffic_class", "rp_enable", "np_enable", "np_cnp_dscp",
                 "np_cnp_prio", "congestion_control") == [
        "dscp", "106", "255", "255", "48", "6", "dcqcn"]
    assert files("dscp2prio")[0].split()[26] == "3"
    assert dcb(host) == ([3, 5], 32, [[26, 3], [48, 6]])
    configfs = "mount -t configfs configfs /sys/kernel/config"
    assert host.sh(f"{configfs}; cat /sys/kernel/config/rdma_cm/rove0/ports/1/default_roce_tos"
                   ) == "106\n"
    shown = only_device(host, "show", before=configfs, launcher=AS_NOBODY)
    assert (shown["pfc"], shown["settings"]["cm_traffic_class"]) == ({"nic": [3, 5]}, 106)
    assert only_device(host, "up", "nic", "--lossless")["changes"] == []

    run(host, "down", "nic")
    assert dcb(host) == UNTOUCHED
    assert "rove0" not in host.sh(f"{configfs}; ls /sys/kernel/config/rdma_cm")


def test_flags_override_each_value(host):
    run(host, *"up nic --lossless --dscp 40 --priority 4 --cm-traffic-class 8 --dcqcn off"
               " --cnp-dscp 56 --cnp-priority 7 --pfc 4,2".split())
    assert files("traffic_class", "rp_enable", "np_cnp_dscp", "np_cnp_prio") == [
        "162", "0", "56", "7"]
    assert dcb(host) == ([2, 4], 32, [[26, 1], [40, 4], [56, 7]])
    assert "(DSCP 40, priority 4); for rdma_cm 8" in run(host, "show")
    run(host, "set", "nic", "pfc=none")
    assert dcb(host)[0] == []
    run(host, "down", "nic")
    assert dcb(host) == UNTOUCHED


def test_without_dcb_it_says_so_and_carries_on(host):
    assert only_device(host, "up", "a0", "--lossless")["notes"] == [
        "a0 has no DCB, so it goes without PFC"]
    assert files("traffic_class") == ["106"]
    run(host, "down", "a0")


def test_a_refusal_by_the_nic_leaves_things_as_they_were(host):
    REFUSED.write_text(str(1 << 3))
    assert "cannot set nic PFC to 3,5" in run(host, "up", "nic", "--lossless", status=1)
    assert not list(Path("/sys/class/infiniband").iterdir())

    run(host, "up", "nic", "dscp=8", "dscp2prio=26,0")
    before = only_device(host, "show")
    run(host, "up", "nic", "--lossless", status=1)
    assert only_device(host, "show") == before

    REFUSED.write_text(str(1 << 6))
    host.sh("ip address flush dev nic; ip link set nic down")
    assert "nic is down" in run(host, "up", "nic", "--lossless", status=1)
    assert dcb(host) == UNTOUCHED
    note, = only_device(host, "up", "nic", "--lossless", "--no-wait")["notes"]
    assert "DSCP 48" in note
    run(host, "down", "nic")


def test_vlans_on_a_bond_share_its_nics(host):
    def tags(vlan):
        link, = json.loads(host.sh(f"ip -j -d link show {vlan}"))
        return {pair["from"]: pair["to"]
                for pair in link["linkinfo"]["info_data"].get("egress_qos", []) if pair["to"]}

    host.sh("""ip link add nic2 type dcbnic; ip link add both type bond; ip link set nic down
               ip link set nic master both; ip link set nic2 master both
               for id in 7 8; do ip link add link both name v$id type vlan id $id; done""")
    for vlan in "v7", "v8":
        assert only_device(host, "up", vlan, "--lossless", "--no-wait")["netdev"] == vlan
    assert (dcb(host)[0], dcb(host, "nic2")[0], tags("v7")) == ([3, 5], [3], {3: 3, 6: 6})

    run(host, "down", "v7")
    assert (dcb(host)[0], tags("v7")) == ([3, 5], {})
    run(host, "down", "v8")
    assert (dcb(host), dcb(host, "nic2")) == (UNTOUCHED, ([], 32, []))


def test_what_lossless_no_longer_needs_is_given_back(host):
    run(host, "up", "nic", "--lossless")
    run(host, "set", "nic", "lossless=on", "dscp=32")
    assert dcb(host) == ([4, 5], 32, [[26, 1], [32, 4], [48, 6]])
    run(host, "set", "nic", "lossless=off")
    assert (dcb(host), files("traffic_class", "congestion_control")) == (UNTOUCHED, ["0", "auto"])
    run(host, "set", "nic", "congestion_control=dcqcn")
    run(host, "set", "nic", "lossless=off")
    assert files("congestion_control") == ["dcqcn"], "lossless had not chosen it"


def test_the_modes_of_intels_drivers(host):
    mode, cee, firmware = REFUSED.with_name("dcbx"), "5\n", "10\n"
    mode.write_text(cee)
    run(host, "up", "nic", "--lossless")
    assert dcb(host)[0] == [3, 5]
    run(host, "down", "nic")
    assert (dcb(host), mode.read_text()) == (UNTOUCHED, cee)

    mode.write_text(firmware)
    assert "disable-fw-lldp on" in run(host, "up", "nic", "--lossless", status=1)

    mode.write_text("9")
    REFUSED.with_name("refuses_in_bond").write_text("1")
    host.sh("ip link add both type bond; ip link set nic down; ip link set nic master both")
    follow(host, remedy(run(host, "up", "both", "--lossless", status=1)), PRIORITY=3)
    assert 3 in dcb(host)[0] and "master both" in host.sh("ip link show nic")


def test_it_is_all_that_the_page_on_adapters_advises(host):
    follow(host, next(each for each in commands("adapters.md", "What to set")
                      if "--lossless" in each), NETDEV="nic")
    assert files("congestion_control", "rp_enable", "np_enable", "traffic_class") == [
        "dcqcn", "255", "255", "106"]
    assert 3 in dcb(host)[0]


def test_apply_gives_the_nic_its_settings_back(host, tmp_path):
    conf = tmp_path / "rove.conf"
    for before, between, after in (("lossless = on", "true", "[nic]"), ("pfc = 1", "true", "[nic]"),
                                   ("lossless = on", "rmmod rove", "")):
        conf.write_text(f"[nic]\n{before}")
        run(host, "apply", conf)
        assert dcb(host) != UNTOUCHED
        sh(between)
        conf.write_text(after)
        run(host, "apply", conf)
        assert dcb(host) == UNTOUCHED


@pytest.mark.slow
def test_the_commands_for_lossless_networks_in_the_manual(host):
    host.sh("ip link set nic down; ip link set nic name eth0 up; ip link add port type dcbnic")
    for heading in "Lossless networks", "Switches":
        for command in commands("operating.md", heading):
            follow(host, command, PORT="port")
    assert (dcb(host, "eth0")[0], dcb(host, "port")) == ([3, 5], ([3], 32, [[26, 3], [48, 6]]))
    run(host, "down", "eth0")

    run(host, "up", "eth0", "trust=pcp", "dcqcn=off", "cnp_dscp=1", "dscp2prio=26,0")
    *others, watch = commands("operating.md", "Coming from NVIDIA's tools")
    for command in others:
        follow(host, command)
    assert "Mb/s" in follow(host, f"{watch} --count 1")
    shown = only_device(host, "show")
    assert (shown["dscp"], shown["priority"], shown["pfc"]) == (26, 3, {"eth0": [3]})
    assert [shown["settings"][key] for key in ("trust", "cm_traffic_class", "rp_enable",
                                               "np_cnp_dscp")] == ["dscp", 106, 255, 48]
