# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Debian's verbs programs, between two rove devices and between rove and rxe."""
import pytest
from network import Host, linked
from programs import WITH_CM, WITHOUT_CM, case_name, run_between

ONE_OF_EACH_KIND = "ibv_ud_pingpong", "rping-cm", "ib_atomic_bw", "ib_read_bw-cm", "ib_send_lat"


class TestRoveWithRove:
    @pytest.fixture(scope="class", params=[
        "own_namespaces", pytest.param("first_namespace", marks=pytest.mark.stock_kernel)])
    def pair(self, request):
        first = request.param == "first_namespace"
        with linked(Host("a", 1, "rove", first), Host("b", 2, "rove", first)) as hosts:
            yield hosts

    @pytest.mark.parametrize("case", [
        pytest.param(case, marks=() if case_name(case) in ONE_OF_EACH_KIND else pytest.mark.costly)
        for case in WITHOUT_CM + WITH_CM], ids=case_name)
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

    @pytest.mark.parametrize("case", WITHOUT_CM + WITH_CM, ids=case_name)
    def test_ipv4(self, pair, case):
        run_between(*case, *pair)

    # This perftest resolves only IPv4 addresses for rdma_cm.
    @pytest.mark.parametrize("case", WITHOUT_CM + [("rping", True)], ids=case_name)
    def test_ipv6(self, pair, case):
        run_between(*case, *pair, version=6)
