# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Reads the recipes of containers.md from that page, and runs them with Podman and CNI plugins."""
import contextlib
import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from manual import blocks, commands, follow
from network import Host, add_namespace, configure, linked, sh, wait_for
from programs import running, wait_for_listener
from tool import adopt, ask, own_conf, run

pytestmark = [pytest.mark.applications, pytest.mark.slow]
PAGE = "containers.md"
# The guest's own files, since it can pull no image.
IMAGE = "--rootfs /run/image"
HOST = Host("a", 1, None, in_first_namespace=True)


@pytest.fixture(scope="module", autouse=True)
def podman():
    sh("""mount -t cgroup2 none /sys/fs/cgroup; mkdir -p /run/image; mount --bind / /run/image
          printf '[engine]\ncgroup_manager="cgroupfs"\nevents_logger="none"\n[network]\n
              network_backend="netavark"\n' >/etc/containers/containers.conf
          printf '[storage]\ndriver="vfs"\ngraphroot="/run/graph"\nrunroot="/run/storage"\n' \\
              >/etc/containers/storage.conf""")
    yield
    sh("umount -l /run/image /sys/fs/cgroup")


@pytest.fixture(autouse=True)
def quiet(kernel_log):
    """Podman makes the kernel log warnings of its own."""
    yield
    assert [line for line in kernel_log() if "rove" in line] == []


def give_names(peer):
    """The host has the eth0 of the recipes, and is to have the first device."""
    sh("ip link set a0 down; ip link set a0 name eth0 up")
    run(peer, "up", "b0", "--name", "peer")
    return adopt(peer, "peer")


@pytest.fixture
def peer():
    with own_conf(), linked(HOST, Host("b", 2, None)) as (_, b):
        try:
            yield give_names(b)
        finally:
            sh("rmmod rove; rm -rf /run/rove; ip link delete eth0")


@contextlib.contextmanager
def serving_rping(peer):
    """The block must reach it."""
    with running(peer, ["rping", "-s", "-C", 2]) as server:
        wait_for_listener(peer, server, 7174, cm=True)
        yield
    assert peer.counter("tx_packets") > 0
    assert peer.counter("rx_icrc_encapsulated") == 0


def test_the_hosts_network(peer):
    recipe = commands(PAGE, "The host's network")
    with serving_rping(peer):
        *_, output = (follow(HOST, each, IMAGE=IMAGE) for each in recipe)
    assert "rdma-ping-1" in output
    shortest, = commands("operating.md", "Containers")
    assert "PORT_ACTIVE" in follow(HOST, shortest, IMAGE=IMAGE)


def test_a_macvlan(peer):
    *_, last = recipe = commands(PAGE, "A macvlan")
    with serving_rping(peer):
        *_, output = (follow(HOST, each, IMAGE=IMAGE) for each in recipe)
    assert "rdma-ping-1" in output
    assert any("192.0.2.1" in line and " best " in line for line in output.splitlines())
    report = follow(HOST, last.split("IMAGE")[0] + f"{IMAGE} rovectl doctor 192.0.2.2")
    assert "serves this network namespace" in report and "answers on UDP port 4791" in report


def test_the_doctor_recognises_the_nat_of_the_default_bridge(peer):
    def nat(report):
        finding, = (each for each in report["findings"] if each["check"] == "nat")
        assert "segmentation" not in str(report)
        return finding

    run(HOST, "up", "eth0")
    name = follow(HOST, f"docker run -d --device=/dev/infiniband {IMAGE} sleep 1000").split()[-1]
    try:
        inside = nat(json.loads(follow(HOST, f"docker exec {name} rovectl doctor --json 192.0.2.2"
                                             " 2>/dev/null", status=1)))
        # The host's root gives it a device of its own, which does not help.
        sh(f"ip netns attach bridged $(podman inspect -f '{{{{.State.Pid}}}}' {name})")
        container = Host("bridged", 9)
        run(container, "up", "eth0")
        proof, = (each for each in ask(container, "doctor", "192.0.2.2", status=1)["findings"]
                  if (each["check"], each["level"]) == ("nat", "fault"))
        assert "into ones from 192.0.2.1 to 192.0.2.2" in proof["cause"]
        assert nat(ask(HOST, "doctor"))["fix"] == proof["fix"] == inside["fix"]
        at_peer = run(peer, "doctor")
        assert "by NAT" in at_peer and "segmentation" not in at_peer
    finally:
        sh(f"ip netns delete bridged || true; podman rm -f -t 0 {name}")
    assert "answers on UDP port 4791" in follow(HOST, inside["fix"],
                                                IMAGE=f"{IMAGE} rovectl doctor 192.0.2.2")


class TestKubernetes:
    """The test does the parts of the kubelet, of Multus and of the device plugin."""

    @pytest.fixture
    def peer(self):
        b = Host("b", 2, None)
        sh("modprobe e1000e")
        with own_conf(), contextlib.ExitStack() as undo:
            undo.callback(sh, "rmmod rove ib_umad e1000e; rm -rf /run/rove")
            near, far = (path.name for path in Path("/sys/bus/pci/drivers/e1000e").glob("*/net/*"))
            for name in b.name, "pod":
                add_namespace(name, undo)
            sh(f"ip link set {near} name a0; ip link set {far} name b0 netns b")
            configure(HOST, b)
            configure(b, HOST)
            b.sh("ip neighbour flush all nud all")
            yield give_names(b)

    @staticmethod
    def files_of_the_plugin():
        config, = blocks(PAGE, "The shared device plugin", "json")
        resource, = json.loads(config)["configList"]
        nic = Path("/sys/class/net", *resource["selectors"]["ifNames"], "device")
        assert os.listdir(nic / "infiniband") == ["rove0"]
        names = ["rdma_cm", *(path.name for path in nic.glob("infiniband_*/*"))]
        assert any(name.startswith("umad") for name in names)
        return f"rdma/{resource['resourceName']}", [f"/dev/infiniband/{name}" for name in names]

    @staticmethod
    def cni(action, network):
        config = network["spec"]["config"]
        subprocess.run([f"/usr/lib/cni/{json.loads(config)['type']}"], input=config, text=True,
                       check=True, env={"CNI_COMMAND": action, "CNI_CONTAINERID": "pod",
                                        "CNI_NETNS": "/run/netns/pod", "CNI_IFNAME": "net1",
                                        "CNI_PATH": "/usr/lib/cni", "PATH": os.environ["PATH"]})

    @pytest.mark.parametrize("heading", ["The shared device plugin", "A NIC moved into a pod"])
    def test_a_pod(self, peer, heading):
        import yaml  # only guests with the applications have it

        def objects(title):
            return list(yaml.safe_load_all(*blocks(PAGE, title, "yaml")))

        for command in commands(PAGE, "The shared device plugin"):
            follow(HOST, command)
        resource, files = self.files_of_the_plugin()
        network, pod = objects(heading)[0], objects("The shared device plugin")[1]
        container, = pod["spec"]["containers"]
        assert list(pod["metadata"]["annotations"].values()) == [network["metadata"]["name"]]
        assert list(container["resources"]["limits"]) == [resource]

        self.cni("ADD", network)
        adopt(HOST, "rove0").gid_index("192.0.2.128")
        wait_for(lambda: "LOWER_UP" in sh("ip -n pod link show net1"), "the link")
        assert "deleted" not in run(HOST, "apply")
        with serving_rping(peer):
            assert "rdma-ping-1" in follow(None, shlex.join([
                "podman", "run", "--rm", "--network=ns:/run/netns/pod", "--ulimit=memlock=0",
                f"--cap-add={','.join(container['securityContext']['capabilities']['add'])}",
                *(f"--device={file}" for file in files), *IMAGE.split(), *container["command"]]))
        self.cni("DEL", network)
        assert [each["device"] for each in ask(HOST, "show")["devices"]] == ["rove0"]


def test_exclusive_mode():
    def set_mode(mode):
        """A namespace that has been deleted goes lazily."""
        wait_for(lambda: not subprocess.run(["rdma", "system", "set", "netns", mode]).returncode,
                 f"{mode} mode")

    sh("ip link add eth0 up type dummy; ip address add 192.0.2.1/24 dev eth0; modprobe ib_core")
    set_mode("exclusive")
    try:
        for command in commands(PAGE, "Namespaces"):
            follow(HOST, command)
        assert "rove0" in sh("ip netns exec blue rdma dev") and "rove0" not in sh("rdma dev")
    finally:
        sh("rmmod rove; ip netns delete blue; ip link delete eth0")
        set_mode("shared")
