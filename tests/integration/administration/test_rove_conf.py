# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""How rovectl reads rove.conf, and how "up --persist" writes it."""
import re

import pytest
from test_settings import NUMBERS
from tool import ask, bare_hosts, changes, only_device, own_conf, run

pytestmark = [pytest.mark.applications, pytest.mark.user_mode]
PLAIN = ("version = 1\n[a0]\nname = store\nlossless = on\ncnp_dscp = 40\n[spare]\n[later]\n"
         "[sp[a-c]*]\nrp_max_rate = 2500\n")
SPELLINGS = {
    "CRLF and a BOM": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "mixed line ends, and none at the end": PLAIN.replace("\n", "\r\n", 4).rstrip(),
    "trailing spaces and blank lines": PLAIN.replace("\n", "  \n \t\n") + "\n\n",
    "quotes": re.sub(r"= (.*)", r'= "\1"', PLAIN),
    "CR": PLAIN.replace("\n", "\r"),
    "letter case": "VERSION=1\n[A0]\nName=store\nLOSSLESS=Yes\nCNP-DSCP=0X28\n[Spare]\n[later]\n"
                   "[SP[A-C]*]\nRP_Max_Rate=2.5G",
    "spaces": "\n [ a0 ]\n\tname\t=\t'store' \n    lossless:on\ncnp dscp\u00a0= \"40\"\n\n"
              "[spare]\n[later]\n[ \"sp[a-c]*\" ]\nrp_max_rate = 2500 Mb/s\n",
    "comments": f"# {'long ' * 99}\n; [b0]\n" + PLAIN.replace("\n", " # trust = pcp\n", 3)
                                                     .replace("40\n", "40 ; why\n")
                                                     .replace("*]", "*]# [eth*]"),
}
MISTAKES = {
    "version = 2": "1: this rovectl reads version 1",
    "trust = pcp": "1: trust must come after a [NETDEV] line",
    "[a0]\n\nlosless = on": "3: there is no setting losless; did you mean lossless?",
    "[a0]\r\n# note\r\ndscp = 2 6": "3: dscp cannot be '2 6'",
    "[a*]\ntrust = pcp.": "2: trust cannot be pcp.: it takes one of",
    "[a*]\ntrust = \uff50\uff43\uff50": "2: trust cannot be",
    "[a[0-9]\n[a*": "2: expected [NETDEV]",
    "[a0]\nlossless": "2: expected [NETDEV] or KEY = VALUE",
    "[a0]\nlossless =": "2: lossless cannot be ''",
    "[a0]\n[spare": "2: expected [NETDEV]",
    "[a0] lossless = on": "1: expected [NETDEV]",
    "[a0]\ntraffic_class = 1\nTraffic-Class = 2": "3: traffic_class is given twice",
    "[a0]\n[A0]": "2: a0 has a section already",
    "[\0a\0": "1: this is UTF-16",
    "[spare]\nname = x\n[a0]\nname = x": "3: the name x is taken",
    "[spare]\n[a0]\nlossless = on\nrp_gd = 99": "4: cannot set rp_gd to 99: it takes 10 to 11",
    "[later]\nrp_gd = auto": "2: cannot set rp_gd to auto",
    "[a0]\ndscp = 1\nDSCP = 2": "3: dscp is given twice\n",
    "[a0]\nnp_cnp_prio = 1\ncnp_priority = 2": "3: np_cnp_prio is given twice, the second time",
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
    assert changes(plan["devices"][1])["rove_spare rp_max_rate"] == (None, "2500")
    for how, text in SPELLINGS.items():
        assert ask(host, "apply", conf(text), "--dry-run") == plan, how


def test_a_mistake_has_its_line(host, conf):
    for text, message in MISTAKES.items():
        assert f"rove.conf:{message}" in run(host, "apply", conf(text), "--dry-run", status=1)
    assert "cannot read /etc/rove: Is a directory" in run(host, "apply", "/etc/rove", status=1)


def test_a_heading_that_is_no_netdev_has_its_likely_cause(host, conf):
    causes = {
        "sapre": "slip for spare?", "spar": "slip for spare?", "sapr*": "slip for spare?",
        "Global": "under [*]", "rove0": "looks like an RDMA device", "192.0.2.1": "mean [a0]?",
        "a0, spare": "one netdev, or a glob", "spare.*": "slip for spare?",
        "\u201ca*\u201d": "not ASCII"}
    text = "".join(f"[{heading}]\n" for heading in [*causes, "a1", "eth*"])
    *slips, early, glob = (each["notes"][0]
                           for each in ask(host, "apply", conf(text), "--dry-run")["devices"])
    for line, (note, cause) in enumerate(zip(slips, causes.values(), strict=True), 1):
        assert f"rove.conf:{line}: " in note and cause in note
    assert (early, glob) == ("a1 does not exist yet", "'eth*' matches no netdev yet")


def test_rates_and_times_may_have_units(host, conf):
    text = ("[a0]\nrp_max_rate = 10G\nrp_min_rate = 100 Mbit/s\nrp_ai_rate = 0.25Gbps\n"
            "delay_target_us = 1.5 ms\nrp_time_reset = 55\xb5s\nrp_dce_tcp_rtt = 1s\n")
    assert {what.split()[1]: to for what, (_, to) in changes(
        only_device(host, "apply", conf(text), "--dry-run")).items() if "rove0 " in what} == {
        "rp_max_rate": "10000", "rp_min_rate": "100", "rp_ai_rate": "250",
        "delay_target_us": "1500", "rp_time_reset": "55", "rp_dce_tcp_rtt": "1000000"}

    unclear = ["10GB/s", "10,000", "1.000G", "0.5M", "2ms", "G", "1001G", "9" * 20 + "G"]
    text = "[a0]\n" + "".join(f"rp_max_rate = {value}\n" for value in unclear)
    assert run(host, "apply", conf(text), "--dry-run", status=1).count(
        "0 to 1000000 Mb/s") == len(unclear)


def test_a_dry_run_has_the_kernels_ranges(host, conf):
    for column in 1, 2:
        run(host, "apply", "--dry-run", conf("[a0]\n" + "".join(
            f"{name} = {row[column]}\n" for name, row in NUMBERS.items())))
    wrong = [f"{name} = {value}\n" for name, (_, least, greatest) in NUMBERS.items()
             for value in (least - 1, greatest + 1)]
    errors = ask(host, "apply", "--dry-run", conf("[a0]\n" + "".join(wrong)), status=1)["errors"]
    assert [": it takes " in each["error"] for each in errors] == [True] * len(wrong)


class TestPersist:
    @pytest.fixture(autouse=True)
    def conf(self, host):
        with own_conf() as path:
            yield path
        run(host, "apply")

    def test_the_rest_of_the_file_stays_as_it_was_typed(self, host, conf):
        typed = ("\ufeff; ours\r\n[A0]  # first\r\n  Traffic-Class : 8\t# why\r\n  STRICT=Yes\r\n"
                 "\r\n# about the next\r\n[later]\r\nlosless = on")
        conf.write_bytes(typed.encode())
        conf.chmod(0o640)
        run(host, "up", "a0", "--persist", "--dscp", "24", "strict=on", "rp_max_rate=10G", "-n")
        assert conf.read_bytes().decode() == typed
        run(host, "up", "a0", "--persist", "--dscp", "24", "strict=on", "rp_max_rate=10G")
        typed = typed.replace("Traffic-Class : 8", "dscp = 24").replace(
            "Yes\r\n", "Yes\r\nrp_max_rate = 10G\r\n")
        assert (conf.read_bytes().decode(), conf.stat().st_mode & 0o777) == (typed, 0o640)
        conf.chmod(0o644)

        assert "rove.conf:9: " in run(host, "up", "spare", "--persist", "--no-wait", status=1)
        typed = typed.replace("losless", "lossless")
        conf.write_bytes(typed.encode())
        assert only_device(host, "up", "spare", "--persist", "--no-wait")["device"] == "rove2"
        assert conf.read_bytes().decode() == typed + "\r\n\r\n[spare]\r\n"
        assert run(host, "apply", "--dry-run").endswith("nothing to change\n")

    def test_a_device_keeps_its_name_and_a_failure_writes_nothing(self, host, conf):
        conf.unlink()
        run(host, "up", "spare", "--persist", status=1)
        assert "no way to spell" in run(host, "up", "a0", "--persist", "--name", "#1", status=1)
        assert not conf.exists()
        run(host, "up", "a0", "--name", "mine", "strict=on")
        note, = only_device(host, "up", "a0", "--persist")["notes"]
        assert "settings that the file does not give" in note
        assert conf.read_text() == "version = 1\n\n[a0]\nname = mine\n"
        assert changes(only_device(host, "apply")) == {"mine strict": ("on", "off")}
