# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The kernel's storage clients and servers, with fio to check what they store."""
import json
import random
import re
import signal
from pathlib import Path

import pytest
import storage
from network import Host, linked, sh, wait_for
from programs import output_of, running, sending, wait_while_running
from stress import Stress
from tool import AS_NOBODY
from why import failures, inject

pytestmark = pytest.mark.applications

MIB = 1 << 20
FIO = ["fio", "--output-format=json", "--thread", "--ioengine=libaio", "--direct=1",
       "--iodepth=8", "--rw=randwrite", "--verify=crc32c", "--verify_fatal=1",
       "--verify_state_save=0"]
FIO_INTERRUPTED = 128
# Block sizes, and how much to write in each.
AMOUNTS = {"512": MIB // 16, "4k": MIB // 2, "64k": 2 * MIB, "1m": 4 * MIB, "512-1m": 4 * MIB}


@pytest.fixture(scope="module")
def pair():
    """These clients and servers work only in the first namespace."""
    storage.finish_installation()
    with linked(Host("a", 1, in_first_namespace=True),
                Host("b", 2, in_first_namespace=True)) as hosts:
        yield hosts


@pytest.fixture
def setup():
    with storage.Setup() as steps:
        yield steps


def jobs_in(output):
    return json.loads(output[output.index("{"):])["jobs"]


def write_and_verify(pair, path):
    words, offset = [*FIO, f"--filename={path}"], 0
    for sizes, amount in AMOUNTS.items():
        words += [f"--name={sizes}", f"--bsrange={sizes if '-' in sizes else f'{sizes}-{sizes}'}",
                  f"--offset={offset}", f"--size={amount}", "--stonewall"]
        offset += amount

    with sending(*pair, at_least=offset), running(pair[0], words) as fio:
        jobs = jobs_in(output_of(fio))
    assert {job["jobname"]: (job["error"], job["read"]["io_bytes"]) for job in jobs} == {
        sizes: (0, amount) for sizes, amount in AMOUNTS.items()}


class TestNvme:
    @pytest.fixture(autouse=True)
    def target(self, pair, setup):
        storage.serve_nvme(setup, pair[1])

    def test_the_journal_has_none_of_its_addresses(self, pair, setup, kernel_log):
        """A kernel client's wr_id is a pointer."""
        def given_up():
            return [each["message"] for each in failures(pair[0]) if each["reason"] == "retries"]

        # NVMe would otherwise give the link up before rove does.
        _, disk = storage.connect_nvme(setup, pair[1], "--keep-alive-tmo=120")
        inject(pair[0], "drop")
        with running(pair[0], ["dd", f"if={disk}", "of=/dev/null", "count=1", "iflag=direct"]):
            try:
                wait_for(given_up, "the link to be given up", 120)
            finally:
                inject(pair[0], "--clear")
        assert not re.search(r"\d{20}|ffff[0-9a-f]{12}", Path("/proc/driver/rove").read_text())
        setup.close()
        assert all("nvme" in line for line in kernel_log())

    @pytest.mark.slow
    def test_it_connects_while_a_user_has_every_pd(self, pair, setup):
        sh("chmod a+rw /dev/infiniband/*")
        with Stress("hoard", *pair, 0, 0, launcher=AS_NOBODY) as user:
            user.await_figure("pds")
            assert user.figures["pds"] == 1 << 20
            storage.connect_nvme(setup, pair[1])

    @pytest.mark.every_kernel
    def test_reads_back_what_it_wrote(self, pair, setup):
        """Without fio, which needs System V IPC."""
        _, disk = storage.connect_nvme(setup, pair[1])
        data = setup.folder() / "data"
        data.write_bytes(random.randbytes(MIB))
        with sending(*pair, at_least=MIB):
            sh(f"dd if={data} of={disk} bs=256k oflag=direct\n"
               f"dd if={disk} bs=64k count=16 iflag=direct | cmp - {data}")

    @pytest.mark.stock_kernel
    def test_stores_blocks_of_every_size(self, pair, setup):
        _, disk = storage.connect_nvme(setup, pair[1])
        write_and_verify(pair, disk)

    @pytest.mark.stock_kernel
    def test_survives_resets_under_load(self, pair, setup, kernel_log):
        client, server = pair
        controller, disk = storage.connect_nvme(setup, server)
        resets = 2
        words = [*FIO, "--name=load", f"--filename={disk}", "--bs=64k", "--verify_backlog=32",
                 "--time_based", "--runtime=1h"]

        def wait_for_verified_blocks():
            goal = server.counter("tx_bytes") + 3 * MIB
            wait_while_running(fio, lambda: server.counter("tx_bytes") > goal, "fio's reads")

        with sending(*pair), running(client, words) as fio:
            for _ in range(resets):
                wait_for_verified_blocks()
                sh(f"nvme reset {controller}")
            wait_for_verified_blocks()
            fio.send_signal(signal.SIGINT)
            job, = jobs_in(output_of(fio, FIO_INTERRUPTED))
        assert job["error"] == 0
        # What else NVMe says depends on what was under way, and on its rate limit.
        log = kernel_log()
        assert log.count(f"nvme {controller.name}: resetting controller") == resets
        assert [line for line in log if "nvme" not in line] == []

    @pytest.mark.stock_kernel
    @pytest.mark.soak
    def test_discovery_without_a_pause_is_never_refused(self, pair, amount):
        """A QP number that came round again too soon would look like a stale connection."""
        count = amount(20, 200)
        with sending(*pair):
            output = sh(f"nvme discover {storage.nvme_address(pair[1])}\n" * count)
        assert output.count(storage.NQN) == count


def test_nfs(pair, setup):
    client, server = pair
    storage.serve_nfs(setup, server, client)
    folder = storage.mount_nfs(setup, server)
    assert {"vers=4.2", "proto=rdma"} <= set(sh(f"findmnt -no OPTIONS {folder}").split(","))
    write_and_verify(pair, folder / "file")


def test_iser(pair, setup, kernel_log):
    storage.serve_iser(setup, pair[1])
    disk = storage.connect_iser(setup, *pair)
    assert sh("iscsiadm -m session").startswith("iser:")
    write_and_verify(pair, disk)
    # The disk driver asks for a page that LIO lacks, over any transport.
    assert [line for line in kernel_log() if "MODE SENSE: unimplemented" not in line] == []
