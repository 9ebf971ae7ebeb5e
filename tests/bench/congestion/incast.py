# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Flows from some hosts to one, through one slow port of a switch."""
import contextlib
import json
import statistics
from dataclasses import dataclass

from network import BUILD, Host, joined, linked, sh

# What the port counts for each 1024 bytes of payload: Ethernet, IPv4, UDP, BTH and ICRC.
FRAME_SHARE = 1082 / 1024
RED = "red limit 300000 min 20000 max 100000 avpkt 1100 burst 45 probability 0.1 ecn"
DROP_TAIL = "bfifo limit 300000"
# ECT(0), for the drivers and settings that do not set it themselves.
ECN_CAPABLE = 106


@dataclass
class Run:
    port_mbps: int
    times: list[float]  # in seconds
    queue: list[int]
    flows: list[list[int]]  # bytes so far
    dropped: float
    marked: float

    def share(self, flows, begin, end):
        """Of the port, that these flows delivered between two samples."""
        delivered = sum(self.flows[flow][end] - self.flows[flow][begin] for flow in flows)
        seconds = self.times[end] - self.times[begin]
        return delivered * FRAME_SHARE * 8 / seconds / (self.port_mbps * 1e6)

    def use(self):
        return self.share(range(len(self.flows)), 0, -1)

    def jain(self):
        totals = [flow[-1] for flow in self.flows]
        return sum(totals) ** 2 / (len(totals) * sum(total ** 2 for total in totals))

    def mean_queue(self):
        return statistics.mean(self.queue)

    def time_to_reach(self, flow, share, since, span):
        """Until the end of the first span of samples, from `since` on, in which it has that."""
        for end in range(since + span, len(self.times)):
            if self.share([flow], end - span, end) >= share:
                return self.times[end] - self.times[since]
        return float("inf")


@contextlib.contextmanager
def fabric(driver="rove", senders=1):
    """rxe works only in the first namespace."""
    first = driver == "rxe"
    with contextlib.ExitStack() as stack:
        a, z = stack.enter_context(
            linked(Host("a", 1, driver, first), Host("z", 100, driver, first), switch=True))
        others = [stack.enter_context(joined(Host(f"a{n}_", n), z)) for n in range(2, senders + 1)]
        yield [a, *others], z


def run(hosts, op, port_mbps, spans, queue=RED, traffic_class=0):
    """spans has each flow's start and stop, in milliseconds. The senders take them in turn."""
    senders, z = hosts
    bandwidth = f"bandwidth {port_mbps}mbit" if queue == RED else ""
    sh(f"""tc -n switch -batch - <<EOF
        qdisc add dev to_z root handle 1: tbf rate {port_mbps}mbit burst 4k limit 1m
        qdisc add dev to_z parent 1: handle 2: {queue} {bandwidth}\nEOF""")
    try:
        flows = " ".join(f"{senders[n % len(senders)].spec()} {z.spec()} {start} {stop}"
                         for n, (start, stop) in enumerate(spans))
        lines = sh(f"{BUILD}/rove-flows switch {op} {traffic_class} {flows}").splitlines()
        stats = json.loads(sh("tc -n switch -s -j qdisc show dev to_z parent 1:"))[-1]
    finally:
        sh("tc -n switch qdisc delete dev to_z root")

    times, queued, *delivered = zip(*(map(int, line.split()) for line in lines))
    frames = stats["packets"] + stats["drops"]
    return Run(port_mbps, [time / 1e6 for time in times], list(queued), list(map(list, delivered)),
               stats["drops"] / frames, stats.get("marked", 0) / frames)
