# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The recipes for SRP, SMB Direct, 9p, RDS, SMC-R and Valkey, as recipes.md has them."""
import random
import re
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
import storage
from manual import commands, follow
from network import BUILD, TOP, Host, linked, sh, wait_for
from programs import running, sending, wait_for_listener

pytestmark = [pytest.mark.applications, pytest.mark.recipes]

MIB = 1 << 20
DATA = random.Random(1).randbytes(MIB)
AF_RDS, AF_SMC, NETLINK_GENERIC = 21, 43, 16
SMC_ADD_UEID = 10


@pytest.fixture(scope="module")
def pair():
    with linked(Host("a", 1, in_first_namespace=True),
                Host("b", 2, in_first_namespace=True)) as hosts:
        yield hosts


@pytest.fixture
def setup(kernel_log):
    """These clients log their connections as warnings. The rig still looks for faults."""
    with storage.Setup() as steps:
        yield steps
    assert [line for line in kernel_log() if "rove:" in line] == []


def write_and_read_back(pair, setup, path):
    source = setup.folder() / "source"
    source.write_bytes(DATA)
    with sending(*pair, at_least=MIB):
        sh(f"dd if={source} of={path} bs=256k conv=notrunc,fsync\n"
           f"echo 3 >/proc/sys/vm/drop_caches; head -c {MIB} {path} | cmp - {source}")


def test_srp(pair, setup):
    storage.serve_srp(setup, *pair)
    write_and_read_back(pair, setup, storage.connect_srp(setup, *pair))


def test_smb_direct(pair, setup):
    server, modules = pair[1], BUILD / "smb-direct/smb"
    share, folder = setup.folder(), setup.folder()
    sh(f"""modprobe -a cifs ksmbd rdma_cm; rmmod cifs ksmbd; mkdir -p /etc/ksmbd /run/lock
           printf '[global]\\n[share]\\npath = {share}\\nread only = no\\n' >/etc/ksmbd/ksmbd.conf
           ksmbd.adduser -a root -p secret""")
    setup.do(f"insmod {modules}/client/cifs.ko; insmod {modules}/server/ksmbd.ko; ksmbd.mountd",
             "ksmbd.control -s")
    wait_for(lambda: ":445" in sh("rdma resource show cm_id"), "ksmbd")
    setup.do(f"mount -t cifs -o rdma,vers=3.1.1,username=root,password=secret"
             f" //{server.address[4]}/share {folder}", f"umount {folder}")
    write_and_read_back(pair, setup, folder / "data")
    assert (share / "data").read_bytes() == DATA


def test_9p(pair, setup):
    server, folder = pair[1], setup.folder()
    serving = setup.enter_context(running(
        server, ["python3", TOP / "tests/programs/ninep_server.py", server.address[4]]))
    wait_for_listener(server, serving, 5640, cm=True)
    setup.do(f"modprobe 9pnet_rdma; mount -t 9p -o trans=rdma,port=5640,msize=65536"
             f" {server.address[4]} {folder}", f"umount {folder}")
    source = setup.folder() / "source"
    source.write_bytes(DATA)
    with sending(*pair, at_least=MIB):
        sh(f"dd if={source} of={folder}/data bs=32k conv=notrunc,nocreat\n"
           f"cmp {folder}/data {source}")


def test_valkey(pair, setup, monkeypatch):
    monkeypatch.setenv("PATH", f"{BUILD}/valkey", prepend=":")
    serve, store, fetch = commands("recipes.md", "Valkey")
    serving = setup.enter_context(running(pair[1], ["sh", "-c", serve]))
    wait_for_listener(pair[1], serving, 6379, cm=True)
    with sending(*pair):
        assert follow(pair[0], f"{store}\n{fetch}") == "OK\nhello\n"


def test_rds(pair, setup):
    setup.do("modprobe rds_rdma", "modprobe -r rds_rdma")
    ends = [setup.enter_context(socket.socket(AF_RDS, socket.SOCK_SEQPACKET)) for _ in pair]
    for end, host in zip(ends, pair):
        end.settimeout(60)
        end.bind((host.address[4], 4000))
    with sending(*pair, at_least=MIB):
        for start in range(0, MIB, 32768):
            for sender, receiver, host in (*ends, pair[1]), (*ends[::-1], pair[0]):
                sender.sendto(DATA[start:start + 32768], (host.address[4], 4000))
                assert receiver.recv(65536) == DATA[start:start + 32768]


def add_ueid(name):
    """What "smcr ueid add" does. Debian 12 has no smc-tools."""
    family = int(re.search(r"ID: (\w+)", sh("genl ctrl get name SMC_GEN_NETLINK"))[1], 16)
    body = struct.pack("=BBxxHH32s4x", SMC_ADD_UEID, 1, 37, 1, name.ljust(32).encode())
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_GENERIC) as link:
        link.send(struct.pack("=IHHII", 16 + len(body), family, 5, 0, 0) + body)
        assert struct.unpack_from("=i", link.recv(4096), 16) == (0,)


def test_smc_r(pair, setup):
    setup.do("modprobe smc", "modprobe -r smc || true")
    add_ueid("EXAMPLE")
    # Python knows no addresses for AF_SMC, which are those of AF_INET.
    listener, client = (setup.enter_context(socket.socket(
        socket.AF_INET, socket.SOCK_STREAM, 0, socket.socket(AF_SMC).detach())) for _ in pair)
    listener.bind((pair[1].address[4], 4001))
    listener.listen()
    client.bind((pair[0].address[4], 0))
    with sending(*pair, at_least=MIB), ThreadPoolExecutor() as pool:
        client.connect(listener.getsockname())
        server = setup.enter_context(socket.socket(socket.AF_INET, socket.SOCK_STREAM, 0,
                                                   listener._accept()[0]))
        for sender, receiver in (client, server), (server, client):
            pool.submit(sender.sendall, DATA)
            assert receiver.makefile("rb").read(MIB) == DATA
