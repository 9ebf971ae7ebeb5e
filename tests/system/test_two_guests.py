# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Two guests, joined by virtio-net, run this side by side. The MAC says which is the server."""
import hashlib
import random
import socket
import time
from pathlib import Path

import pytest
from network import Host, sh, wait_for
from programs import output_of, running, sending, wait_for_listener
from storage import Setup, connect_nvme, finish_installation, serve_nvme
from tool import adopt, ask, only_device, run

PATIENCE = 900
CLIENT, SERVER = (Host("eth", number, None, in_first_namespace=True) for number in (1, 2))
DEVICES = Path("/sys/class/infiniband")
NIC = Path("/sys/class/net/eth0")


class Guest:
    def __init__(self):
        sh("modprobe virtio_net")
        self.is_server = (NIC / "address").read_text().strip() == SERVER.mac
        self.host = SERVER if self.is_server else CLIENT
        sh(f"ip link set eth0 up; ip address add {self.host.address[4]}/24 dev eth0")
        self.line = self._accept() if self.is_server else wait_for(self._call, "it", PATIENCE)
        self.line.settimeout(PATIENCE)
        self.line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _accept(self):
        with socket.create_server((SERVER.address[4], 7000)) as listener:
            listener.settimeout(PATIENCE)
            return listener.accept()[0]

    def _call(self):
        try:
            return socket.create_connection((SERVER.address[4], 7000), 10)
        except OSError:
            return None

    def meet(self, step):
        """Returns once the other guest has come as far."""
        self.line.sendall(step.encode().ljust(64))
        assert self.line.recv(64, socket.MSG_WAITALL).strip().decode() == step


@pytest.fixture(scope="module")
def guest():
    guest = Guest()
    yield guest
    guest.line.close()


def test_one_up_gives_a_device_on_the_pci_nic_that_udev_does_not_rename(guest):
    sh("/usr/lib/systemd/systemd-udevd --daemon >/dev/null 2>&1;"
       f" udevadm control --ping --timeout {PATIENCE}")
    assert only_device(guest.host, "up", "eth0", "--timeout", PATIENCE)["device"] == "rove0"
    sh(f"udevadm settle --timeout {PATIENCE}")
    device, = DEVICES.iterdir()
    assert device.name == "rove0"
    assert (device / "device").resolve() == (NIC / "device").resolve().parent
    assert (device / "device/subsystem").resolve().name == "pci"
    assert ask(guest.host, "doctor", (CLIENT if guest.is_server else SERVER).address[4])["healthy"]


def test_rping(guest):
    words = ["rping", "-a", SERVER.address[4], "-p", 7174, "-C", 5, "-S", 20000, "-V"]
    with sending(adopt(guest.host, "rove0"), at_least=100000):
        if guest.is_server:
            with running(SERVER, words + ["-s"]) as server:
                wait_for_listener(SERVER, server, 7174, cm=True)
                guest.meet("listening")
                output_of(server, patience=PATIENCE)
        else:
            guest.meet("listening")
            with running(CLIENT, words + ["-c"]) as client:
                output_of(client, patience=PATIENCE)


def test_nvme_over_fabrics(guest):
    data = random.Random(1).randbytes(2 << 20)
    finish_installation()
    with sending(adopt(guest.host, "rove0"), at_least=len(data)), Setup() as setup:
        if guest.is_server:
            serve_nvme(setup, SERVER)
            guest.meet("serving")
            guest.meet("written")
            stored = sh("dd if=/dev/loop0 bs=1M count=2 iflag=direct status=none | sha256sum")
        else:
            sh("modprobe nvme-rdma")
            guest.meet("serving")
            with Setup() as session:
                disk = connect_nvme(session, SERVER)[1]
                source = session.folder() / "data"
                source.write_bytes(data)
                stored = sh(f"dd if={source} of={disk} bs=1M oflag=direct conv=fsync status=none\n"
                            f"dd if={disk} bs=1M count=2 iflag=direct status=none | sha256sum")
            guest.meet("written")
    assert stored.split()[0] == hashlib.sha256(data).hexdigest()


def test_the_nic_can_be_unplugged_from_under_its_device(guest):
    guest.meet("done")
    time.sleep(2)  # for that to leave; the peer may not be there to acknowledge it
    ((NIC / "device").resolve().parent / "remove").write_text("1")
    assert not list(DEVICES.iterdir())
    assert "no rove device" in run(guest.host, "show")
