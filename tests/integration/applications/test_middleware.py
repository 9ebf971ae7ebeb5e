# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""UCX, Open MPI and libfabric, told only which device and transport to use."""
import contextlib

import pytest
from network import TOP, Host, linked, sh
from programs import next_port, output_of, run_pair, running, sending
from why import strictly

pytestmark = [pytest.mark.applications, pytest.mark.user_mode]
# Without one, a ucx_perftest that was built with MPI takes itself for a rank of an MPI job.
ON_A_TERMINAL = ["sh", "-c", 'exec "$0" "$@" </dev/console']
FABRICS = [("verbs", "msg", 65536), ("verbs", "dgram", 512), ("verbs;ofi_rxm", "rdm", 64),
           ("verbs;ofi_rxm", "rdm", 1 << 18)]


def ucx_settings(host):
    return ["env", "UCX_TLS=rc", "UCX_FENCE_MODE=weak", f"UCX_NET_DEVICES={host.device}:1"]


class TestAcrossNamespaces:
    @pytest.fixture(scope="class")
    def pair(self):
        with linked(Host("a", 1), Host("b", 2)) as hosts:
            # Any real host has one, and libfabric's datagrams use its GID.
            for host in hosts:
                host.sh(f"ip address add fe80::ff:fe00:{host.number}/64 dev {host.netdev} nodad")
            yield hosts

    @pytest.mark.parametrize("test, size", [("tag_lat", 8), ("tag_bw", 1 << 18),
                                            ("ucp_put_bw", 1 << 16), ("ucp_get", 1 << 16)])
    def test_ucx_perftest(self, pair, test, size):
        client, server = pair
        port, count = next_port(), 20

        def words(host):
            return [*ucx_settings(host), f"UCX_IB_GID_INDEX={host.gid_index(host.address[4])}",
                    *ON_A_TERMINAL, "ucx_perftest", "-p", port]

        options = [server.address[4], "-t", test, "-s", size, "-n", count, "-w", 2]
        with sending(*pair), sending(server if test == "ucp_get" else client,
                                     at_least=size * count):
            output = run_pair(client, words(client) + options, server, words(server), port)
        assert "Final:" in output
        assert "ERROR" not in output

    # ucp_put_bw has a real finding, which Documentation/strict.md describes.
    @pytest.mark.parametrize("test, size", [
        ("tag_lat", 8), ("tag_bw", 1 << 18),
        pytest.param("ucp_get", 1 << 16, marks=pytest.mark.slow),
        pytest.param("ucp_am_bw", 4096, marks=pytest.mark.slow)])
    def test_ucx_raises_no_report_under_strict(self, pair, test, size):
        with strictly(*pair):
            self.test_ucx_perftest(pair, test, size)

    @pytest.mark.parametrize("provider, endpoint_type, size", FABRICS)
    def test_fi_pingpong(self, pair, provider, endpoint_type, size):
        client, server = pair
        port, count = next_port(), 5

        def words(host):
            domain = host.device + ("-dgram" if endpoint_type == "dgram" else "")
            return ["fi_pingpong", "-p", provider, "-e", endpoint_type, "-d", domain,
                    "-S", size, "-I", count, "-c"]

        with sending(*pair, at_least=size * count):
            output = run_pair(client, words(client) + ["-P", port, server.address[4]],
                              server, words(server) + ["-B", port], port)
        assert output.count(f"={count} ") == 2, "every message is acknowledged"

    @pytest.mark.slow
    @pytest.mark.parametrize("provider, endpoint_type, size", FABRICS)
    def test_libfabric_raises_no_report_under_strict(self, pair, provider, endpoint_type, size):
        with strictly(*pair):
            self.test_fi_pingpong(pair, provider, endpoint_type, size)

    def test_fi_info_leaves_the_kernel_log_unchanged(self, pair):
        """It finds a device's limits by exceeding them."""
        before = sh("dmesg")
        assert f"domain: {pair[0].device}\n" in pair[0].sh("fi_info -p verbs")
        news = sh("dmesg").removeprefix(before).splitlines()
        assert [line for line in news if "hrtimer: interrupt took" not in line] == []


@pytest.mark.parametrize("ranks, strict", [
    pytest.param(2, False, id="2"), pytest.param(4, False, id="4", marks=pytest.mark.recipes),
    pytest.param(2, True, id="under_strict", marks=pytest.mark.slow)])
def test_open_mpi(ranks, strict):
    words = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none",
             *"--mca pml ucx --mca osc ucx --mca pml_ucx_tls any --mca pml_ucx_devices any".split()]
    program = ["python3", "-m", "mpi4py", TOP / "tests/programs/mpi_ranks.py"]

    # The ranks reach mpirun through the loopback, so they share its namespace.
    with linked(Host("a", 1, in_first_namespace=True),
                Host("b", 2, in_first_namespace=True)) as (a, b):
        # Not "A : B", on which the mpirun of Debian 13 crashes.
        first, second = (" ".join(ucx_settings(host)) for host in (a, b))
        by_rank = (f'[ $((OMPI_COMM_WORLD_RANK % 2)) = 0 ] && exec {first} "$@"\n'
                   f'exec {second} "$@"')
        words += ["-n", ranks, "sh", "-c", by_rank, "sh", *program]
        with (strictly(a, b) if strict else contextlib.nullcontext(),
              sending(a, b, at_least=1 << 20), running(a, words) as job):
            output = output_of(job, patience=300)
    assert output.count("has checked its payloads") == ranks
    assert "ERROR" not in output
