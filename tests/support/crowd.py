# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Routed networks inside a guest, and what rove-crowd's flows achieve on them.

    h1 --.                                  h1 --.    .-- link0 --.
    h2 --+-- r1 -- z       or, if forked,   h2 --+-- r1           r2 -- z
    ...--'                                  ...--'    '-- link1 --'

A router orphans the skbs that it forwards, so no limit on a host's own queue can see its port's.
"""
import contextlib
import json
import os
import subprocess
import time
from dataclasses import dataclass

from network import BUILD, Host, execute, sh

PORTS = {
    "ecn": "red limit 300000 min 20000 max 100000 avpkt 1100 burst 45 probability 0.1 ecn",
    "ecn64": "red limit 64000 min 8000 max 32000 avpkt 1100 burst 15 probability 0.1 ecn",
    "drop300": "bfifo limit 300000",
    "drop64": "bfifo limit 64000",
}
LINKS = "link0", "link1"


@dataclass
class Flows:
    delivered: list[int]  # bytes of each, after the warm-up
    seconds: float  # that those took
    longest_stall: float  # of any, in seconds
    failed: int

    def mbps(self):
        return sum(self.delivered) * 8e-6 / self.seconds

    def jain(self):
        squares = sum(each ** 2 for each in self.delivered)
        return sum(self.delivered) ** 2 / (len(self.delivered) * squares) if squares else 0


@dataclass
class Result:
    qps: Flows
    tcp: Flows
    seconds: float
    longest_nap: float  # of a thread that sleeps for 10 ms at a time
    small_write: float  # the median
    slow_small_write: float  # the 99th percentile
    slowest_small_write: float
    burst: float  # the median


def run(receiver, senders, meanwhile=None, small=None, ms=2000, warm=500, **options):
    """`meanwhile` is a delay in seconds, and a function to call then. `small` is a host, and the
    microseconds between its small WRITEs.
    """
    words = [f"{host.spec()},{host.name}" for host in (receiver, *senders)]
    if small:
        words += [f"{small[0].spec()},{small[0].name}", f"small={small[1]}"]
    words += [f"{name}={value}" for name, value in dict(options, ms=ms, warm=warm).items()]
    with subprocess.Popen([BUILD / "rove-crowd", *words], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"started\n"
        if meanwhile:
            time.sleep(meanwhile[0])
            meanwhile[1]()
        found = json.loads(process.stdout.read())

    def flows(tallies):
        delivered, stalls, failed = zip(*tallies or [(0, 0, 0)])
        return Flows(list(delivered), (ms - warm) / 1000, max(stalls) / 1e6, sum(failed))
    return Result(flows(found["qps"]), flows(found["tcp"]),
                  *(found[f"{name}_us"] / 1e6 for name in (
                      "took", "longest_nap", "small_write", "slow_small_write",
                      "slowest_small_write", "burst")))


def _batch(program, namespace, lines):
    execute(program, "-n", namespace, "-batch", "-", stdin="".join(f"{line}\n" for line in lines))


class Network(contextlib.closing):
    """Segmentation offloads are off, so every qdisc sees single frames."""

    def __init__(self, senders=1, mtu=1500, forked=False):
        super().__init__(self)
        self.mtu = mtu
        self.routers = ["r1", "r2"] if forked else ["r1"]
        self.senders = [Host(f"h{number}_", number) for number in range(1, senders + 1)]
        self.z = Host("z", 100)
        self.hosts = [*self.senders, self.z]
        self.shaped = set()
        for router in self.routers:
            sh(f"ip netns add {router}; ip netns exec {router} sysctl -q net.ipv4.ip_forward=1"
               + " net.ipv4.fib_multipath_hash_policy=1" * forked)
        for host in self.hosts:
            self._attach(host, self.routers[-1 if host is self.z else 0])
        if forked:
            self._fork()
        time.sleep(1.1)  # linkwatch may take a second to let a new link send

    def _attach(self, host, router):
        host.address = {4: f"10.0.{host.number}.2"}
        gateway, mac, port = f"10.0.{host.number}.1", "02:00:00:00:01:00", f"to_{host.name}"
        execute("ip", "netns", "add", host.name)
        _batch("ip", router, [
            f"link add {port} address {mac} mtu {self.mtu} type veth"
            f" peer name {host.netdev} address {host.mac} mtu {self.mtu} netns {host.name}",
            f"link set {port} addrgenmode none", f"link set {port} up",
            f"address add {gateway}/24 dev {port}",
            f"neighbour add {host.address[4]} lladdr {host.mac} dev {port}"])
        _batch("ip", host.name, [
            f"link set {host.netdev} addrgenmode none", f"link set {host.netdev} up",
            f"address add {host.address[4]}/24 dev {host.netdev}",
            f"neighbour add {gateway} lladdr {mac} dev {host.netdev}",
            f"route add default via {gateway}"])
        host.split_trains()
        host.add_device()

    def _fork(self):
        """Both routers choose a link by a hash of the UDP or TCP ports."""
        _batch("ip", "r1", [f"link add {link} mtu {self.mtu} type veth"
                            f" peer name {link} mtu {self.mtu} netns r2" for link in LINKS])
        for own, other in (1, 2), (2, 1):
            lines = []
            for number, link in enumerate(LINKS):
                lines += [f"link set {link} addrgenmode none",
                          f"link set {link} up address 02:00:00:00:02:0{own}",
                          f"address add 10.1.{number}.{own}/24 dev {link}",
                          f"neighbour add 10.1.{number}.{other} dev {link}"
                          f" lladdr 02:00:00:00:02:0{other}"]
            _batch("ip", f"r{own}", [*lines, f"route add default nexthop via 10.1.0.{other}"
                                             f" nexthop via 10.1.1.{other}"])

    def spray(self):
        """From now on they use the links in turn, frame by frame."""
        for own, other in (1, 2), (2, 1):
            sh(f"ip netns exec r{own} nft 'add table ip t;"
               " add chain ip t c { type filter hook prerouting priority 0; };"
               " add rule ip t c iifname \"to_*\" meta mark set numgen inc mod 2 offset 1'")
            for mark in 1, 2:
                _batch("ip", f"r{own}", [f"route add default via 10.1.{mark - 1}.{other}"
                                         f" table {mark}", f"rule add fwmark {mark} table {mark}"])

    def shape(self, router, port, qdisc, child=None):
        lines = [f"qdisc delete dev {port} root"] if (router, port) in self.shaped else []
        lines += [f"qdisc add dev {port} root handle 1: {qdisc}"]
        lines += [f"qdisc add dev {port} parent 1: handle 2: {child}"] if child else []
        _batch("tc", router, lines)
        self.shaped.add((router, port))

    def congest(self, kind, mbps):
        """Makes z's port the bottleneck, as one of PORTS."""
        child = PORTS[kind] + (f" bandwidth {mbps}mbit" if "ecn" in kind else "")
        self.shape(self.routers[-1], "to_z",
                   f"tbf rate {mbps}mbit burst {max(4096, 2 * self.mtu)} limit 1m", child)

    def dropped(self):
        """The share of the frames that z's port has dropped, since congest()."""
        stats = json.loads(sh(f"tc -n {self.routers[-1]} -s -j qdisc show dev to_z parent 1:"))[-1]
        return stats["drops"] / (stats["packets"] + stats["drops"])

    def total(self, counter):
        return sum(host.counter(counter) for host in self.hosts)

    def run(self, **options):
        return run(self.z, self.senders, **options)

    def close(self):
        sh("rmmod rove\n" + "".join(f"ip netns delete {name}\n" for name in
                                    [*self.routers, *(host.name for host in self.hosts)]))
        # User-Mode Linux has no modprobe to load it for the next device.
        if module := os.environ.get("ROVE_KO"):
            execute("insmod", module)
