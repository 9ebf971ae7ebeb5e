# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Debian's verbs programs, between two rove devices and between rove and rxe."""
import pytest
from network import Host, linked
from programs import (ITERATIONS, WITH_CM, WITHOUT_CM, case_name, next_port, run_between, run_pair,
                      sending)

pytestmark = pytest.mark.parallel

ONE_OF_EACH_KIND = [case for case in WITHOUT_CM + WITH_CM if case_name(case) in (
    "ibv_ud_pingpong", "rping-cm", "ib_atomic_bw", "ib_read_bw-cm", "ib_send_lat")]


class TestRoveWithRove:
    @pytest.mark.every_kernel
    @pytest.mark.costly
    @pytest.mark.parametrize("case", WITHOUT_CM + WITH_CM, ids=case_name)
    def test_program(self, own_namespaces, case):
        run_between(*case, *own_namespaces)

    @pytest.mark.stock_kernel
    @pytest.mark.parametrize("command, expected", [
        ("ibv_uc_pingpong -c", f"{ITERATIONS} iters in"),
        ("ibv_srq_pingpong -c -q 4", f"{ITERATIONS} iters in"),
        ("ibv_xsrq_pingpong", "success"),
        ("ibv_rc_pingpong -c -o", f"{ITERATIONS} iters in"),
        ("ibv_rc_pingpong -c -t", "Average receive completion clock cycles"),
    ], ids=["uc", "srq", "xsrq", "on_demand_paging", "timestamps"])
    def test_pingpong(self, own_namespaces, command, expected):
        client, server = own_namespaces
        port = next_port()

        def words(host):
            return [*command.split(), "-d", host.device, "-g", host.gid_index(host.address[4]),
                    "-p", port, "-n", ITERATIONS]

        with sending(client, server):
            output = run_pair(client, words(client) + [server.address[4]], server, words(server),
                              port)
        assert expected in output
        assert "invalid data" not in output

    @pytest.fixture(scope="class")
    def own_namespaces(self):
        with linked(Host("a", 1), Host("b", 2)) as hosts:
            yield hosts


@pytest.mark.stock_kernel
class TestInTheFirstNamespace:
    @pytest.fixture(scope="class")
    def pair(self):
        with linked(Host("a", 1, "rove", True), Host("b", 2, "rove", True)) as hosts:
            yield hosts

    @pytest.mark.parametrize("case", ONE_OF_EACH_KIND, ids=case_name)
    def test_program(self, pair, case):
        run_between(*case, *pair)


@pytest.mark.stock_kernel
@pytest.mark.parametrize("role", ["client", "server"])
class TestRoveWithRxe:
    @pytest.fixture(scope="class")
    def link(self):
        with linked(Host("a", 1), Host("b", 2, "rxe", in_first_namespace=True)) as hosts:
            yield hosts

    @pytest.fixture
    def pair(self, link, role):
        return link if role == "client" else link[::-1]

    # rdma_cm connects every perftest in the same way, so one of them stands for the rest.
    @pytest.mark.parametrize("case", [
        *WITHOUT_CM, ("ib_read_bw", True),
        pytest.param(("rping", True), marks=pytest.mark.every_kernel)], ids=case_name)
    def test_ipv4(self, pair, case):
        run_between(*case, *pair)

    # The latency tests add no kind of packet. This perftest resolves only IPv4 for rdma_cm.
    @pytest.mark.parametrize("case", [
        *(case for case in WITHOUT_CM if "_lat" not in case[0]), ("rping", True)], ids=case_name)
    def test_ipv6(self, pair, case):
        run_between(*case, *pair, version=6)
