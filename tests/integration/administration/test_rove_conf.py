# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""rovectl apply, and how it reads rove.conf."""
from pathlib import Path

import pytest
from network import sh
from test_settings import NUMBERS
from tool import ask, bare_hosts, changes, only_device, run

pytestmark = pytest.mark.applications
PLAIN = "version = 1\n[a0]\nname = store\nlossless = on\ncnp_dscp = 40\n[spare]\n[later]\n"
SPELLINGS = {
    "CRLF and a BOM": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "letter case": "VERSION=1\n[A0]\nName=store\nLOSSLESS=Yes\nCNP-DSCP=0X28\n[Spare]\n[later]",
    "spaces": "\n [ a0 ]\n\tname\t=\t'store' \n    lossless:on\ncnp dscp\u00a0= \"40\"\n\n"
              "[spare]\n[later]\n",
    "comments": f"# {'long ' * 99}\n; [b0]\n" + PLAIN.replace("\n", " # trust = pcp\n", 3)
                                                     .replace("40\n", "40 ; why\n"),
}
MISTAKES = {
    "version = 2": "1: this rovectl reads version 1",
    "trust = pcp": "1: trust must come after a [NETDEV] line",
    "[a0]\n\nlosless = on": "3: there is no setting losless",
    "[a0]\r\n# note\r\ndscp = 2 6": "3: dscp cannot be '2 6'",
    "[a0]\nlossless": "2: expected [NETDEV] or KEY = VALUE",
    "[a0]\nlossless =": "2: lossless cannot be ''",
    "[a0]\n[spare": "2: expected [NETDEV]",
    "[a0] lossless = on": "1: expected [NETDEV]",
    "[a0]\ntraffic_class = 1\nTraffic-Class = 2": "3: traffic_class is given twice",
    "[a0]\n[A0]": "2: a0 has a section already",
    "[\0a\0": "1: this is UTF-16",
    "[spare]\nname = x\n[a0]\nname = x": "3: the name x is taken",
    "[spare]\n[a0]\nlossless = on\nrp_gd = 99": "4: cannot set rp_gd to 99",
}


@pytest.fixture(scope="module")
def host():
    with bare_hosts() as (a, _):
        a.sh("ip link add spare type dummy; modprobe rove")
        yield a


@pytest.fixture
def conf(tmp_path):
    def write(text):
        (tmp_path / "rove.conf").write_bytes(text.encode())
        return tmp_path / "rove.conf"
    return write


def test_every_spelling_reads_the_same(host, conf):
    plan = ask(host, "apply", conf(PLAIN), "--dry-run")
    assert changes(plan["devices"][0])["store np_cnp_dscp"] == (None, "40")
    for how, text in SPELLINGS.items():
        assert ask(host, "apply", conf(text), "--dry-run") == plan, how


def test_a_mistake_has_its_line_and_changes_nothing(host, conf):
    for text, message in MISTAKES.items():
        assert f"rove.conf:{message}" in run(host, "apply", conf(text), status=1)
        assert not list(Path("/sys/class/infiniband").iterdir())
    assert "cannot read /etc/rove: Is a directory" in run(host, "apply", "/etc/rove", status=1)


def test_apply(host, conf):
    assert run(host, "apply") == "nothing to change\n"
    path = conf(PLAIN)
    assert "later does not exist yet" in run(host, "apply", path)
    assert {each["netdev"]: (each["device"], each["dscp"], each["settings"]["np_cnp_dscp"])
            for each in ask(host, "show")["devices"]} == {
        "a0": ("store", 26, 40), "spare": ("rove0", 0, 48)}
    assert run(host, "apply", path).endswith("nothing to change\n")

    host.sh("ip link add later type dummy; rovectl set a0 dscp=8")
    added = only_device(host, "apply", path, "--netdev", "/sys/devices/virtual/net/later")
    assert changes(added) == {"device on later": (None, "rove1")}
    assert sh("cat /sys/class/infiniband/store/traffic_class") == "34\n"
    host.sh("for netdev in a0 spare later; do rovectl down $netdev; done")


@pytest.mark.parametrize("text, message", [
    ("[a0]\nrp_gd = 99", "2: cannot set rp_gd to 99: it takes 10 to 11"),
    ("[later]\nrp_gd = auto", "2: cannot set rp_gd to auto"),
    ("[spare]\nname = x\n[a0]\nname = x", "3: the name x is taken"),
    ("[a0]\ndscp = 1\nDSCP = 2", "3: dscp is given twice\n"),
    ("[a0]\nnp_cnp_prio = 1\ncnp_priority = 2", "3: np_cnp_prio is given twice, the second time"),
])
def test_a_dry_run_refuses_what_apply_would(host, conf, text, message):
    assert f"rove.conf:{message}" in run(host, "apply", conf(text), "--dry-run", status=1)


def test_a_dry_run_has_the_kernels_ranges(host, conf):
    for column in 1, 2:
        run(host, "apply", "--dry-run", conf("[a0]\n" + "".join(
            f"{name} = {row[column]}\n" for name, row in NUMBERS.items())))
    for name, (_, least, greatest) in NUMBERS.items():
        for value in [greatest + 1] + [least - 1] * (least > 0):
            run(host, "apply", "--dry-run", conf(f"[a0]\n{name} = {value}"), status=1)


def test_apply_arrives_at_the_names_and_takes_lossless_back(host, conf):
    def devices():
        return {each["netdev"]: (each["device"], each["settings"]["traffic_class"],
                                 each["settings"]["cm_traffic_class"])
                for each in ask(host, "show")["devices"]}

    plan = ask(host, "apply", conf("[a0]\n[spare]"), "--dry-run")["devices"]
    assert [each["device"] for each in plan] == ["rove0", "rove1"]
    run(host, "apply", conf("[a0]\nname = x\nlossless = on\n[spare]\nname = y\nlossless = on\n"
                            "dscp = 40"))
    run(host, "apply", conf("[a0]\nname = y\nlossless = off\n[spare]\nname = x\nlossless = off"))
    assert devices() == {"a0": ("y", 0, 0), "spare": ("x", 0, 0)}
    run(host, "apply", conf("[a0]\nname = x\n[spare]"))
    assert (devices()["a0"][0], devices()["spare"][0]) == ("x", "rove0")
    host.sh("for netdev in a0 spare; do rovectl down $netdev; done")
