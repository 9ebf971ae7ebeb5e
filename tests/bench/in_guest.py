# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Inside a guest: runs loads over a veth pair, with any of the drivers."""
import contextlib
import itertools
import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from loads import Load

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from encryption import IPSEC, encrypt  # noqa: E402
from network import BUILD, IS_PARALLEL, MODULES, Host, linked, sh  # noqa: E402


def bytes_sent(*hosts: Host) -> int:
    return sum(host.sent_on_link()[0] for host in hosts)


def more_addresses(a: Host, b: Host, count: int) -> list[str]:
    """Gives them to b, with routes over the link as for its first."""
    addresses = [f"192.0.2.{100 + number}" for number in range(count)]
    for address in addresses:
        if address not in sh(f"ip address show dev {b.netdev}"):
            sh(f"""ip address add {address}/24 dev {b.netdev}
                   ip neighbour add {address} lladdr {b.mac} dev {a.netdev}
                   ip route add {address} dev {a.netdev} table {100 + a.number}""")
        # A rule outlasts the link of an earlier driver.
        if address not in sh("ip rule"):
            sh(f"ip rule add pref 10 iif lo to {address} table {100 + a.number}")
        if b.driver:
            b.gid_index(address)
    return addresses


def costs(driver: str, a: Host, b: Host, load: Load, work: int, runs: int) -> list[float]:
    """Nanoseconds an operation, in each run."""
    ends = [f"{host.device if host.driver else driver},{host.address[4]}" for host in (a, b)]
    if load.peers > 1:
        ends[1] = "+".join(ends[1].replace(b.address[4], address)
                           for address in more_addresses(a, b, load.peers))
    if load.to_self:
        ends = 2 * ["tcp,127.0.0.1" if driver == "tcp" else ends[0]]
    if driver == "bare":
        ends = ["bare", "bare", f"mtu={load.path_mtu}"]
    before = bytes_sent(a, b)
    result = json.loads(subprocess.check_output([
        str(BUILD / "rove-load"), *ends, f"op={load.op}", f"size={load.size}", f"qps={load.qps}",
        f"depth={load.depth}", f"signal={load.signal}", f"count={load.count(work)}",
        f"runs={runs}", f"type={load.type}", f"threads={load.threads}", f"share={load.share}",
        f"wait={'spin' if load.spins else 'sleep'}",
        f"turns={int(load.threads > 1 and not IS_PARALLEL)}"]))
    crossed = bytes_sent(a, b) - before >= runs * result["operations"] * load.size
    if not (crossed or driver == "bare" or load.to_self):
        sys.exit(f"{driver} bypassed the link")
    return list(result["runs"])


@contextlib.contextmanager
def link(driver: str) -> Iterator[tuple[Host, Host]]:
    """Older kernels' rxe works only in the first namespace, so every driver runs there."""
    roce = driver if driver in MODULES else None
    with linked(Host("a", 1, roce, True), Host("b", 2, roce, True), 9000) as hosts:
        for host in hosts if driver == "siw" else ():
            host.driver, host.device = driver, f"siw_{host.name}"
            sh(f"rdma link add {host.device} type siw netdev {host.netdev}")
        yield hosts
        if driver == "siw":
            sh("rdma link delete siw_a; rdma link delete siw_b")


def adjust(hosts: tuple[Host, Host], mtu: int, offloads: bool, single_frames: bool) -> None:
    state = "on" if offloads else "off"
    sh("".join(f"ip link set {host.netdev} mtu {mtu}\n"
               f"ethtool -K {host.netdev} tso {state} gso {state} tx-udp-segmentation {state}"
               f" gro {'on' if single_frames else 'off'}\n" for host in hosts))
    for host in hosts:
        if host.driver == "rove":
            host.set_segmentation("off" if single_frames else "auto")


@contextlib.contextmanager
def with_ipsec(a: Host, b: Host) -> Iterator[None]:
    """The manual's recipe, with policies that send TCP through the same security associations."""
    sh("modprobe aesni-intel")
    encrypt(IPSEC[0], a, b)
    sh("".join(f"ip xfrm policy add src {source.address[4]} dst {peer.address[4]} proto tcp"
               f" dir {direction} tmpl proto esp reqid 4791\n"
               for source, peer in ((a, b), (b, a)) for direction in ("in", "out")))
    before = bytes_sent(a)
    yield
    # In one namespace, a state counts a packet both on its way out and on its way in.
    counted = sum(map(int, re.findall(r"^\s+(\d+)\(bytes\), ", sh("ip -s xfrm state"), re.M)))
    if counted < bytes_sent(a) - before:
        sys.exit("the load bypassed IPsec")
    sh("ip xfrm policy flush; ip xfrm state flush")


def time_loads(driver: str, hosts: tuple[Host, Host], loads: list[Load], work: int,
               runs: Callable[[Load], int]) -> Iterator[tuple[Load, list[float]]]:
    for setting, group in itertools.groupby(
            loads, lambda load: (load.mtu, load.offloads, load.single_frames)):
        adjust(hosts, *setting)
        for load in group:
            with with_ipsec(*hosts) if load.ipsec else contextlib.nullcontext():
                yield load, costs(driver, *hosts, load, work, runs(load))
