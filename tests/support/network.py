# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Two hosts with an RDMA device each, and the link between them, all inside one guest."""
import contextlib
import ctypes
import ipaddress
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

MODULES = {"rove": "rove", "rxe": "rdma_rxe"}
LINUX = tuple(map(int, os.uname().release.split(".")[:2]))
CLOCK_MONOTONIC_COARSE = 6
CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None)
# A counted clock leaps ahead whenever the guest waits for a file, so there the host keeps watch.
HAS_TIMEOUTS = os.environ.get("ROVE_CLOCK") != "counted"
IS_PARALLEL = os.environ.get("ROVE_CLOCK") == "parallel"

if not Path("/run/job/command").exists() and "--collect-only" not in sys.argv:
    raise SystemExit('this loads modules, so it runs only in a guest: use "make test"')
TOP = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["ROVE_PROGRAMS"])


def execute(*words, stdin=None, timeout=300):
    """Starts no shell, as every process costs an emulated guest tens of milliseconds."""
    done = subprocess.run(words, input=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, timeout=timeout if HAS_TIMEOUTS else None)
    assert done.returncode == 0, (
        f"{' '.join(words)}\n{stdin or ''}exited with {done.returncode}:\n{done.stdout}")
    return done.stdout


def sh(script, timeout=300):
    return execute("sh", "-ec", script, timeout=timeout)


def ip(*commands):
    return execute("ip", "-batch", "-", stdin="".join(f"{command}\n" for command in commands))


def _set_namespace(file):
    if LIBC.setns(file.fileno(), CLONE_NEWNET):
        raise OSError(f"cannot enter {file.name}")


def wait_for(condition, what, timeout=30):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline or not HAS_TIMEOUTS, f"timed out waiting for {what}"
        time.sleep(0.01)
    return result


def wait_for_next_jiffy():
    start = time.clock_gettime_ns(CLOCK_MONOTONIC_COARSE)
    while time.clock_gettime_ns(CLOCK_MONOTONIC_COARSE) == start:
        time.sleep(0.001)


def gid_of(address):
    return ipaddress.IPv6Address(address if ":" in address else f"::ffff:{address}")


@dataclass
class Host:
    name: str
    number: int
    driver: str | None = "rove"
    in_first_namespace: bool = False
    roce: int = 2  # the version whose GIDs it uses

    def __post_init__(self):
        self.netdev = f"{self.name}0"
        self.device = f"{self.driver}_{self.name}"
        self.mac = f"02:00:00:00:00:{self.number:02x}"
        self.address = {4: f"192.0.2.{self.number}", 6: f"2001:db8::{self.number}"}
        self.prefix = [] if self.in_first_namespace else ["ip", "netns", "exec", self.name]
        self.sysfs = Path("/sys/class/infiniband") / self.device

    def sh(self, script):
        return execute(*self.prefix, "sh", "-ec", script)

    @contextlib.contextmanager
    def entered(self):
        """This thread, and what it starts, is in the host's namespace. /sys stays as it is."""
        own = "/proc/thread-self/ns/net"
        with (open(own) as before,
              open(own if self.in_first_namespace else f"/run/netns/{self.name}") as namespace):
            _set_namespace(namespace)
            try:
                yield
            finally:
                _set_namespace(before)

    def spec(self, version=4):
        return f"{self.device},{self.address[version]}{',v1' * (self.roce == 1)}"

    def gid_index(self, address):
        """Waits for it: ib_core updates the table from a workqueue."""
        def find():
            for index in range(16):
                text = (self.sysfs / f"ports/1/gids/{index}").read_text().strip()
                kind = self.sysfs / f"ports/1/gid_attrs/types/{index}"
                if (ipaddress.IPv6Address(text) == gid_of(address)
                        and (self.driver != "rove" or f"v{self.roce}" in kind.read_text())):
                    return index + 1
            return 0
        return wait_for(find, f"a GID for {address}") - 1

    def counter(self, name):
        # Even with a lifespan of 0, ib_core repeats its last answer until then.
        wait_for_next_jiffy()
        return int((self.sysfs / "ports/1/hw_counters" / name).read_text())

    def sent_on_link(self):
        """The bytes and the frames that its netdev has sent."""
        with self.entered():
            lines = Path("/proc/thread-self/net/dev").read_text().replace(":", " ").splitlines()
        counts = next(line.split() for line in lines if line.split()[0] == self.netdev)
        return int(counts[9]), int(counts[10])

    def set_segmentation(self, value):
        (self.sysfs / "segmentation").write_text(value)

    def split_trains(self):
        """A veth would otherwise pass a train whole."""
        with self.entered():
            execute(*f"ethtool -K {self.netdev} tso off gso off tx-udp-segmentation off".split())

    def add_device(self):
        kind = self.driver + "_v1" * (self.roce == 1)
        with self.entered():
            execute("rdma", "link", "add", self.device, "type", kind, "netdev", self.netdev)
        (self.sysfs / "ports/1/hw_counters/lifespan").write_text("0")
        for address in self.address.values():
            self.gid_index(address)


def configure(host, peer):
    """With fixed neighbours and no link-local address, little but the test's frames crosses."""
    with host.entered():
        ip(f"link set {host.netdev} address {host.mac} addrgenmode none",
           f"link set {host.netdev} up", "link set lo up",
           f"address add {host.address[4]}/24 dev {host.netdev}",
           f"address add {host.address[6]}/64 dev {host.netdev} nodad",
           *(f"neighbour add {peer.address[version]} lladdr {peer.mac} dev {host.netdev}"
             for version in (4, 6)))


def route_over_the_link(a, b, undo, version=4):
    """With both ends in one namespace, TCP and rdma_cm would otherwise take the loopback."""
    rules = ["pref 100 table local"]
    for host, peer in (a, b), (b, a):
        table, there = 100 + host.number, peer.address[version]
        ip(f"route add {there} dev {host.netdev} src {host.address[version]} table {table}")
        # rdma_cm checks an IPv6 request by a look-up that has no input netdev, not even lo.
        rules += ([f"pref 10 iif lo to {there} table {table}"] if version == 4 else
                  [f"pref 5 iif {host.netdev} table local", f"pref 10 to {there} table {table}"])
    command = f"ip -{version} rule"
    sh("".join(f"{command} add {rule}\n" for rule in rules) + f"{command} del pref 0")
    undo.callback(sh, f"{command} add pref 0 table local\n"
                  + "".join(f"{command} del {rule}\n" for rule in rules))


def _if_exists(path, *words):
    """The test may have removed it already."""
    if Path(path).exists():
        execute(*words)


def add_namespace(name, undo):
    execute("ip", "netns", "add", name)
    undo.callback(_if_exists, f"/run/netns/{name}", "ip", "netns", "delete", name)


def _add_veth(host, other_end, mtu, undo):
    place = "" if host.in_first_namespace else f"netns {host.name}"
    ip(f"link add {host.netdev} {place} mtu {mtu} type veth peer name {other_end} mtu {mtu}")
    if host.in_first_namespace:
        undo.callback(_if_exists, f"/sys/class/net/{host.netdev}",
                      "ip", "link", "delete", host.netdev)


def _add_switch(a, b, mtu, undo):
    add_namespace("switch", undo)
    sh("ip -n switch link add name fabric up type bridge mcast_snooping 0")
    for host in a, b:
        _add_veth(host, f"to_{host.name} netns switch", mtu, undo)
        sh(f"ip -n switch link set to_{host.name} addrgenmode none master fabric up")


@contextlib.contextmanager
def linked(a, b, mtu=1500, switch=False):
    """Joins two hosts, directly or by a bridge in the namespace "switch".

    Leaving removes the drivers, so every use also checks that they unload under live devices.
    """
    with contextlib.ExitStack() as undo:
        for host in a, b:
            if not host.in_first_namespace:
                add_namespace(host.name, undo)
        if switch:
            _add_switch(a, b, mtu, undo)
        else:
            place = "" if b.in_first_namespace else f"netns {b.name}"
            _add_veth(a, f"{b.netdev} {place}", mtu, undo)
            if b.in_first_namespace and not a.in_first_namespace:
                undo.callback(sh, f"ip link delete {b.netdev}")
        configure(a, b)
        configure(b, a)
        if a.in_first_namespace and b.in_first_namespace:
            route_over_the_link(a, b, undo)

        for driver in {a.driver, b.driver} - {None}:
            undo.callback(_if_exists, f"/sys/module/{MODULES[driver]}", "rmmod", MODULES[driver])
        for host in a, b:
            if host.driver:
                host.add_device()
            if switch:
                host.split_trains()
        yield a, b


@contextlib.contextmanager
def joined(host, peer):
    """Adds a host to the switch of linked(), where it can talk to one of the others."""
    with contextlib.ExitStack() as undo:
        add_namespace(host.name, undo)
        _add_veth(host, f"to_{host.name} netns switch", 1500, undo)
        # A namespace goes lazily, and the name may be wanted again.
        undo.callback(sh, f"ip -n switch link delete to_{host.name} || true")
        sh(f"ip -n switch link set to_{host.name} addrgenmode none master fabric up")
        configure(host, peer)
        peer.sh(f"ip neighbour replace {host.address[4]} lladdr {host.mac} dev {peer.netdev}")
        host.add_device()
        host.split_trains()
        yield host


@contextlib.contextmanager
def routed(a, b, mtu):
    """Joins two hosts by a router in the namespace "switch", which each takes for its peer."""
    with linked(a, b, mtu, switch=True):
        commands = ["link delete fabric", "link set lo up", "address add 192.0.2.254/32 dev lo",
                    "address add 2001:db8::fe/128 dev lo"]
        for host, peer in (a, b), (b, a):
            port = f"dev to_{host.name}"
            commands.append(f"link set {port} address {peer.mac}")
            for address in host.address.values():
                commands += [f"route add {address} {port}",
                             f"neighbour add {address} lladdr {host.mac} {port}"]
        sh("\n".join(["ip -n switch -batch - <<END", *commands, "END"]))
        sh("echo 1 | ip netns exec switch tee /proc/sys/net/ipv4/ip_forward"
           " /proc/sys/net/ipv6/conf/all/forwarding")
        yield a, b


def run_load(requester, responder, version=4, **options):
    """Runs the load generator, which fails on any wrong byte."""
    arguments = [f"{name}={value}" for name, value in options.items()]
    return json.loads(execute(f"{BUILD}/rove-load", requester.spec(version),
                              responder.spec(version), *arguments))


def recoveries(*hosts):
    """How often these devices have met a loss."""
    names = "packet_seq_err", "implied_nak_seq_err", "local_ack_timeout_err", "duplicate_request"
    return sum(host.counter(name) for host in hosts for name in names + ("out_of_sequence",))


def add_second_nic(a, address):
    """Its frames, and those of a0, all reach b."""
    twin = Host("a", 3)
    twin.netdev, twin.device, twin.address = "a1", "rove_a1", {4: address}
    twin.sysfs = a.sysfs.with_name(twin.device)
    sh(f"""ip link add a1 netns a type veth peer name to_a1 netns switch
           ip -n switch link set to_a1 master fabric up
           ip -n a address add {address}/24 dev a1; ip -n a link set a1 up""")
    twin.add_device()
    return twin
