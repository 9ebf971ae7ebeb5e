# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""QEMU's live migration over RDMA, as Documentation/recipes.md has it."""
import random
import socket

import pytest
from manual import blocks
from programs import running, sending, wait_for_listener, wait_while_running

pytestmark = [pytest.mark.applications, pytest.mark.user_mode]
PAGE = "recipes.md", "Live migration of a QEMU guest"
ADDRESS, SIZE = 4 << 20, 8 << 20


def ask(path, command):
    """Types a command in a QEMU's monitor, and gives what that prints."""
    with socket.socket(socket.AF_UNIX) as monitor:
        monitor.settimeout(60)
        monitor.connect(str(path))
        monitor.sendall(f"{command}\n".encode())
        text = b""
        while text.count(b"(qemu) ") < 2:
            piece = monitor.recv(4096)
            assert piece, text
            text += piece
    return text.decode()


def test_a_guests_memory_arrives_whole(hosts, tmp_path):
    def qemu(host):
        return ["qemu-system-x86_64", "-nodefaults", "-display", "none", "-S", "-m", "32",
                "-monitor", f"unix:{tmp_path / host.name},server=on,wait=off"]

    client, server = hosts
    data = random.randbytes(SIZE)
    (tmp_path / "sent").write_bytes(data)
    incoming, = blocks(*PAGE, "sh")
    migrate, status, success = blocks(*PAGE, "console")[0].replace("(qemu) ", "").splitlines()
    with (running(server, qemu(server) + incoming.split()) as destination,
          running(client, [*qemu(client), "-device",
                           f"loader,file={tmp_path}/sent,addr={ADDRESS},force-raw=on"]) as source,
          sending(client, at_least=SIZE)):
        wait_for_listener(server, destination, 4444, cm=True)
        wait_while_running(source, (tmp_path / client.name).exists, "the monitor")
        ask(tmp_path / client.name, migrate)
        assert success in ask(tmp_path / client.name, status)
        ask(tmp_path / server.name, f'pmemsave {ADDRESS} {SIZE} "{tmp_path}/received"')
    assert (tmp_path / "received").read_bytes() == data
