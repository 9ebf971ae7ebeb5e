# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A verb ends an access, or frees what a request needs, while another CPU is serving the QP."""
import pytest
from network import Host, linked
from stress import run_stress

pytestmark = [pytest.mark.parallel, pytest.mark.costly]


@pytest.fixture(params=["one_device", "two_devices"])
def ends(request, hosts):
    return hosts[0], hosts[request.param == "two_devices"]


@pytest.mark.parametrize("race", ["reset", "endings"])
def test_no_cpu_goes_on_with_an_access_that_a_verb_has_ended(ends, seed, race):
    assert run_stress(f"race-{race}", *ends, seed, 4)["rounds"] >= 4


@pytest.mark.parametrize("thing", ["window", "mr", "qp"])
def test_freeing_it_does_not_overtake_a_request(hosts, seed, thing):
    assert run_stress(f"race-{thing}", *hosts, seed, 4)["rounds"] >= 4


@pytest.mark.soak
def test_all_of_those_races_at_once(ends, seed, amount):
    assert run_stress("race-all", *ends, seed, amount(2, 300))["rounds"] >= 4


# Last, as its hosts unload the module.
def test_freeing_its_ah_does_not_overtake_a_rocev1_datagram(seed):
    with linked(Host("c", 1, roce=1), Host("d", 2, roce=1)) as pair:
        assert run_stress("race-ah", *pair, seed, 4)["rounds"] >= 4
