# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Things are taken away under traffic.

rove-stress fails if a byte is wrong, if a request completes twice or never, or if it hangs. A
reference that is left on a netdev stops its deletion, and so the test.
"""
import contextlib
import os
import time
from pathlib import Path

import pytest
from network import Host, joined, linked, sh, wait_for
from stress import Stress, await_no_pinned_pages, pinned_pages, run_stress

pytestmark = pytest.mark.soak

# ACK timeouts, whose retries outlast 17 seconds and 2 seconds.
PATIENT, HASTY = 19, 16


def delay(host):
    """A bare veth would finish each request inside its doorbell, and leave nothing under way."""
    sh(f"tc -n {host.name} qdisc add dev {host.netdev} root netem delay 1ms")


@pytest.fixture(autouse=True)
def no_page_stays_pinned():
    yield
    await_no_pinned_pages()


@pytest.fixture
def rounds(amount, seed):
    """A seed for each."""
    return range(seed, seed + amount(1, 100))


class TestWhileTheDevicesStay:
    @pytest.fixture(scope="class")
    def pair(self):
        with linked(Host("a", 1), Host("b", 2)) as hosts:
            for host in hosts:
                delay(host)
            yield hosts

    @staticmethod
    def traffic(pair, seed, timeout):
        """Once the link has recovered from the last outage, which flushed its neighbours."""
        a, b = pair
        sh(f"ip -n a neighbour replace {b.address[4]} lladdr {b.mac} dev {a.netdev}")
        a.gid_index(a.address[4])
        wait_for(lambda: all("ACTIVE" in (host.sysfs / "ports/1/state").read_text()
                             for host in pair), "the ports")
        return Stress("traffic", a, b, seed, timeout)

    def test_kill_9(self, pair, rounds):
        for seed in rounds:
            with self.traffic(pair, seed, PATIENT) as stress:
                stress.await_traffic()
                assert pinned_pages() > 0
                stress.process.kill()
                assert stress.process.wait(60) == -9
        assert "rove-stress" not in sh("rdma resource show qp; rdma resource show mr")

    @pytest.mark.parametrize("victim", ["qp", "cq", "srq", "mr"])
    def test_destroying_an_object_spares_other_connections(self, pair, seed, amount, victim):
        count = amount(2, 100)
        figures = run_stress(f"destroy-{victim}", *pair, seed, count)
        assert (figures["destroyed"], figures["failed"]) == (count, 0)
        assert figures["operations"] > 0

    @pytest.mark.parametrize("changes", [
        ["link set a0 down", "link set a0 up"],
        ["link set a0 mtu 1300", "link set a0 mtu 9000", "link set a0 mtu 1500"],
        ["address delete 192.0.2.1/24 dev a0", "address add 192.0.2.1/24 dev a0"],
    ], ids=["link", "mtu", "address"])
    @pytest.mark.costly
    def test_a_connection_survives_a_short_outage(self, pair, rounds, changes):
        with self.traffic(pair, rounds[0], PATIENT) as stress:
            stress.await_traffic()
            for _ in rounds:
                sh("\nsleep 0.05\n".join(f"ip -n a {change}" for change in changes))
                stress.await_completions()
            assert stress.stop()["failed"] == 0

    @pytest.mark.costly
    @pytest.mark.parametrize("change, repair", [
        ("link set a0 down", "link set a0 up"),
        ("link set a0 mtu 600", "link set a0 mtu 1500"),
        ("address delete 192.0.2.1/24 dev a0", "address add 192.0.2.1/24 dev a0"),
    ], ids=["link", "mtu", "address"])
    def test_a_long_outage_ends_in_errors(self, pair, rounds, change, repair):
        for seed in rounds:
            with self.traffic(pair, seed, HASTY) as stress:
                stress.await_traffic()
                sh(f"ip -n a {change}")
                try:
                    assert stress.result()["failed"] == 1
                finally:
                    sh(f"ip -n a {repair}")

    @pytest.mark.costly
    @pytest.mark.skipif(os.cpu_count() < 2, reason="the debug kernel has two only in make soak")
    def test_a_connection_survives_the_loss_of_its_cpu(self, pair, rounds, kernel_log):
        online = Path("/sys/devices/system/cpu/cpu1/online")
        with self.traffic(pair, rounds[0], PATIENT) as stress:
            for _ in rounds:
                sh(f"taskset -p 2 {stress.process.pid}")
                stress.await_traffic()
                online.write_text("0")
                try:
                    stress.await_traffic()
                finally:
                    online.write_text("1")
            assert stress.stop()["failed"] == 0
        assert [line for line in kernel_log() if "no longer affine" not in line] == []


@pytest.mark.costly
class TestRemoval:
    """test_link.py has these for one CPU. What survives is used again, as devices are slow."""

    @pytest.fixture(scope="class")
    def b(self):
        with linked(Host("b", 2), Host("idle", 3, None), switch=True) as (b, _):
            delay(b)
            yield b

    @pytest.mark.parametrize("removal, spares_netdev", [
        ("rdma link delete rove_a", True), ("ip -n a link delete a0", False),
        ("ip netns delete a", False), ("rmmod rove", True),
    ], ids=["link", "netdev", "namespace", "module"])
    def test_it_ends_in_errors(self, b, rounds, removal, spares_netdev):
        a, longest = Host("a", 1), 0
        with contextlib.ExitStack() as plugged:
            for seed in rounds:
                if not b.sysfs.exists():
                    b.add_device()
                if spares_netdev and seed != rounds[0]:
                    a.add_device()
                else:
                    plugged.close()
                    delay(plugged.enter_context(joined(a, b)))
                longest = max(longest, self.remove_under_traffic(a, b, seed, removal))
        print(f"the longest removal took {longest:.1f} s")

    @staticmethod
    def remove_under_traffic(a, b, seed, removal):
        with Stress("traffic", a, b, seed, HASTY) as stress:
            stress.await_traffic()
            start = time.monotonic()
            sh(removal)
            wait_for(lambda: not a.sysfs.exists(), "the device to go", 60)
            seconds = time.monotonic() - start
            assert stress.result()["failed"] == 1
        return seconds
