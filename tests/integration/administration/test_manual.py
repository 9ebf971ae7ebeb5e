# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Reads the commands of the walkthrough and of operating.md from those pages, and runs them."""
import re
import urllib.request
from pathlib import Path

import pytest
from boot import PATIENCE, systemd
from manual import blocks, commands, follow, sections
from network import TOP, execute, sh, wait_for
from programs import LISTEN_FIRST, RPINGS_EXIT_RACE, running
from tool import ask, bare_hosts, own_conf

pytestmark = pytest.mark.applications
# The other sections of operating.md that have commands, and what runs them.
ELSEWHERE = {
    "Installing": "tests/system/test_installation.py, but for dnf",
    "Upgrading": "tests/system/test_installation.py",
    "Lossless networks": "test_lossless.py",
    "Switches": "test_lossless.py",
    "Coming from NVIDIA's tools": "test_lossless.py",
    "Containers": "test_container_recipes.py",
}
HERE = "Operating rove", "Setting up", "rove.conf", "Secure Boot", "Monitoring", "Troubleshooting"


@pytest.fixture
def hosts():
    """As the pages have them: each has an eth0 with the usual addresses, and no device."""
    with own_conf(), bare_hosts() as pair:
        for host in pair:
            host.sh(f"ip link set {host.netdev} down; ip link set {host.netdev} name eth0"
                    " addrgenmode eui64; ip link set eth0 up")
            host.netdev = "eth0"
        yield pair


def test_no_section_of_operating_md_is_left_out():
    assert {heading for heading in sections("operating.md")
            if commands("operating.md", heading)} == {*ELSEWHERE, *HERE}


def test_the_walkthrough(tmp_path):
    """Its lines go, prompts and all, into the shell of "make shell".

    Only two things are added: each client waits for its server, and rping may meet its exit race.
    """
    page = "".join(sections("walkthrough.md").values())
    lines = re.findall(r"^(?:a|b|both)\$ (?:[^\n]*<<'EOF'\n.*?^EOF$|[^\n]*)", page, re.M | re.S)
    script = ""
    for before, line in zip(["", *lines], lines):
        if line.endswith("&") or before.endswith("&"):  # a server, or its client
            script += " ".join(LISTEN_FIRST) + " "
        if "rping -c" in line:
            line += f" 2>{tmp_path}/errors || grep '{RPINGS_EXIT_RACE}' {tmp_path}/errors"
        script += f"{line}\n" if line.endswith(("&", "EOF")) else f"{line} </dev/null; wait\n"
    install, = commands("walkthrough.md", "1. Install")
    assert sh(f"dpkg-query -W {install.split('install')[1]}")
    with own_conf():
        try:
            output = execute(str(TOP / "scripts/rig/demo"), "--shell",
                             stdin=f"set -e; ulimit -l unlimited\n{script}a$ rovectl apply\n")
        finally:
            sh("ip netns delete a; ip netns delete b; rmmod rove; rm -rf /run/rove")

    def checks(text):
        return re.findall(r"^(ok|warning|fault) +(?:rove0 +)?(\S+)", text, re.M)

    assert checks(output) == checks(page)
    for proof in ("rove1 is ready on eth0", "rdma-ping-1", " 65536      500 ", "tx_trains",
                  "deleted"):
        assert proof in output
    assert output.rindex("device on eth0: rove0") > output.index("deleted")


@pytest.mark.slow
def test_setting_up(hosts):
    a = hosts[0]
    up, persist, down, force = (follow(a, each) for each in commands("operating.md", "Setting up"))
    assert "is ready" in up and "[eth0]" in persist and "deleted" in down and "nothing" in force

    a.sh("ip link add ens1 type dummy; ip link add ens2 type dummy")
    Path("/etc/rove/rove.conf").write_text(*blocks("operating.md", "rove.conf", "ini"))
    dry_run, apply, by_iproute2 = commands("operating.md", "rove.conf")
    follow(a, by_iproute2)
    assert "would change device on eth0: rove9 -> storage" in follow(a, dry_run)
    follow(a, apply)
    assert {each["device"]: (each["dscp"], *map(each["settings"].get, ["rp_max_rate", "strict"]))
            for each in ask(a, "show")["devices"]} == {
        "storage": (26, 0, "off"), "rove_ens1": (0, 10000, "off"), "rove_ens2": (0, 10000, "on")}


@pytest.mark.slow
def test_monitoring_and_troubleshooting(hosts):
    a, b = hosts
    for host in hosts:
        follow(host, "rovectl up eth0")
    for command in commands("operating.md", "Monitoring"):
        if command == "rovectl exporter":
            with running(a, command.split()):
                wait_for(lambda: ":263F " in a.sh("cat /proc/net/tcp"), "port 9791")
        elif not command.startswith("systemctl"):
            assert "rove0" in follow(a, command)
    doctor, why = commands("operating.md", "Troubleshooting")
    assert "answers on UDP" in follow(a, doctor, PEER=b.address[4])
    assert "No failure" in follow(a, why)


@pytest.mark.slow
def test_the_exporters_unit():
    def metrics():
        try:
            return urllib.request.urlopen("http://127.0.0.1:9791/metrics").read().decode()
        except OSError:
            return ""

    enable, = (each for each in commands("operating.md", "Monitoring") if "systemctl" in each)
    with systemd() as beside:
        follow(None, f"{beside} {enable}")
        assert "rove_build_info" in wait_for(metrics, "the exporter", PATIENCE / 10)
        sh(f"{beside} systemctl disable rove-exporter")


@pytest.mark.slow
def test_the_manual_pages():
    for command in commands("operating.md", "Operating rove"):
        assert "SEE ALSO" in follow(None, command)


@pytest.mark.slow
def test_signing_the_module(tmp_path):
    """A guest has no firmware to enrol a key in."""
    module = Path(sh("modinfo -n rove").strip())
    headers = next(path for path in (module.parents[1] / "kernel").resolve().parents
                   if (path / "build").exists()) / "build"
    unsigned = module.resolve()
    sh(f"ln -s {headers} {module.parents[1]}/build; cp --remove-destination {unsigned} {module}")
    try:
        for command in commands("operating.md", "Secure Boot"):
            if not re.match("sudo (mokutil|reboot)|make install", command):
                follow(None, command, cwd=tmp_path)
        assert sh("modinfo -F signer rove") == "rove\n"
    finally:
        sh(f"rm {module.parents[1]}/build; ln -sf {unsigned} {module}")
