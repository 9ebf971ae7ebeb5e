# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A rack of hosts at a real speed, for a guest whose CPU is infinitely fast (scripts/rig/uml.py).

It is crowd.Network, with every link shaped to one rate and a round trip of 20 us. Flows go from
the hosts to z, whose port is the bottleneck.
"""
import time
from dataclasses import dataclass

import crowd

ROUND_TRIP_US = 20
PORTS = {
    "drop1000": "bfifo limit 1000000",
    "drop12000": "bfifo limit 12000000",
    # A switch marks by the queue as it is. This avpkt and burst make RED's average follow it.
    "ecn": "red limit 4000000 min 100000 max 400000 avpkt 100000 burst 1 probability 0.2 ecn"
           " bandwidth 10gbit",
}
# The peer's CPU is taken away for up to 2 ms at a time.
STALLS = "slot 50us 2ms"


@dataclass
class Row:
    result: crowd.Result
    dropped: float  # the share of the port's frames, from the start to the end of the run


class Rack(crowd.Network):
    """Flows have a host each. One more host times a small WRITE beside them."""

    def __init__(self, hosts, gbps, mtu):
        super().__init__(hosts + 1, mtu)
        self.gbps = gbps
        self.link = f"tbf rate {gbps}gbit burst 20k limit 16m"
        for host in self.hosts:
            self.shape(host.name, host.netdev, self.link)
            with host.entered():
                for name in "tcp_ecn", "tcp_no_metrics_save":
                    with open(f"/proc/sys/net/ipv4/{name}", "w") as setting:
                        setting.write("1")
        for host in self.senders:
            self.delay(host, ROUND_TRIP_US)

    def delay(self, host, round_trip_us, more=""):
        self.shape("r1", f"to_{host.name}", f"netem delay {round_trip_us}us limit 100000 {more}")

    def set(self, name, value):
        for host in self.hosts:
            (host.sysfs / name).write_text(value)

    def row(self, port, hosts=0, qps=1, tcp=0, **options):
        """So many `hosts` have `qps` QPs each, and `tcp` others have a TCP flow."""
        self.shape("r1", "to_z", self.link, PORTS[port])
        load = dict(size=65536, depth=32, warm=20, ms=50) | options
        dropped = []
        result = crowd.run(self.z, self.senders[:hosts + tcp], qps=hosts * qps, tcp=tcp,
                           meanwhile=(load["ms"] / 1000, lambda: dropped.append(self.dropped())),
                           small=(self.senders[-1], 100) if hosts else None, **load)
        time.sleep(2)  # for what is still queued, and for every window to start afresh
        return Row(result, dropped[0])

    def burst(self, port, hosts, size, op):
        """Gives the median time for one message from every host, over what the port needs."""
        row = self.row(port, hosts, op=op, size=size, depth=1, bursts=8, warm=0, ms=5000)
        assert not row.result.qps.failed
        return row.result.burst / (hosts * size * 8e-9 / self.gbps)

    def used(self, flows):
        return flows.mbps() / 1000 / self.gbps
