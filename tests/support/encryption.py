# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Encrypts the link between two hosts, by the commands of Documentation/encryption.md."""
import contextlib
import secrets
import socket
import tempfile
from dataclasses import dataclass

from manual import commands, follow
from network import Host, linked, route_over_the_link, sh, wait_for
from tool import adopt, bare_hosts, only_device

ETH_P_ALL = 3
SO_RCVBUFFORCE = 33


@dataclass(frozen=True)
class Way:
    heading: str  # of its recipe
    version: int  # of the addresses that RoCE uses
    netdev: str = ""  # that the recipe makes for them

    def __str__(self):
        return f"{self.heading}-IPv{self.version}"


IPSEC = [Way("IPsec", 4), Way("IPsec", 6)]
MACSEC = [Way("MACsec", 4, "macsec0"), Way("MACsec", 6, "macsec0")]
WIREGUARD = Way("WireGuard", 4, "vxlan0")
WAYS = [*IPSEC, *MACSEC, WIREGUARD]


def _inner_addresses(host):
    return {4: f"198.51.100.{host.number}", 6: f"2001:db8:1::{host.number}"}


def encrypt(way, a, b):
    """Follows the recipe on both hosts, but for the command that makes the device."""
    steps = [step for step in commands("encryption.md", way.heading)
             if not step.startswith("rovectl")]
    size = 20 if way in IPSEC else 16
    keys = {host.name: secrets.token_hex(size) for host in (a, b)}
    with tempfile.TemporaryDirectory() as folder:
        sh(f"mkdir {folder}/{a.name} {folder}/{b.name}")
        if way == WIREGUARD:
            make_key = steps.pop(0)
            keys = {name: follow(None, make_key, cwd=f"{folder}/{name}").strip() for name in keys}
        for host, peer in (a, b), (b, a):
            variables = dict(
                here=host.address[way.version], there=peer.address[way.version],
                key_out=keys[host.name], key_in=keys[peer.name], peer_key=keys[peer.name],
                peer_mac=peer.mac, me=host.number, peer=peer.number,
                address=f"{_inner_addresses(host)[way.version]}/{24 if way.version == 4 else 64}")
            script = [*(f"{name}={value}" for name, value in variables.items()), *steps]
            follow(host, "\n".join(script), cwd=f"{folder}/{host.name}", eth0=host.netdev)
            if a.in_first_namespace and b.in_first_namespace:
                # In one namespace, a single state serves both its sender and its receiver.
                steps = [step for step in steps if "xfrm state" not in step]


@contextlib.contextmanager
def encrypted(way):
    """Two hosts in namespaces of their own. Each has its NIC's name as `nic`."""
    with bare_hosts() as pair:
        encrypt(way, *pair)
        hosts = []
        for bare in pair:
            netdev = way.netdev or bare.netdev
            host = adopt(bare, only_device(bare, "up", netdev, "--timeout", 120)["device"])
            host.nic, host.netdev = bare.netdev, netdev
            if way.netdev:
                host.address = _inner_addresses(host)
            host.gid_index(host.address[way.version])
            wait_for(lambda: not host.sh(f"ip address show dev {netdev} tentative"),
                     "duplicate address detection")
            hosts.append(host)
        yield hosts


@contextlib.contextmanager
def encrypted_in_first_namespace(way):
    """For the kernel's storage clients and servers. Also gives the host whose NIC is b0."""
    a, b = (Host(name, number, in_first_namespace=True) for name, number in (("a", 1), ("b", 2)))
    with contextlib.ExitStack() as undo:
        if way in IPSEC:
            undo.enter_context(linked(a, b))
            if way.version == 6:
                route_over_the_link(a, b, undo, 6)
            undo.callback(sh, "ip xfrm policy flush; ip xfrm state flush")
            encrypt(way, a, b)
            yield a, b, b
            return
        # The recipe's netdev moves to the first namespace, and what lies beneath it stays.
        pair = undo.enter_context(bare_hosts())
        encrypt(way, *pair)
        for host in a, b:
            host.netdev, host.address = f"secret_{host.name}", _inner_addresses(host)
            sh(f"""ip -n {host.name} link set {way.netdev} netns 1 name {host.netdev}
                   ip link set {host.netdev} up
                   ip address add {host.address[4]}/24 dev {host.netdev}
                   ip address add {host.address[6]}/64 dev {host.netdev} nodad""")
            undo.callback(sh, f"ip link delete {host.netdev}")
        for host, peer in (a, b), (b, a):
            mac = sh(f"cat /sys/class/net/{peer.netdev}/address").strip()
            sh("".join(f"ip neighbour replace {address} lladdr {mac} dev {host.netdev}\n"
                       for address in peer.address.values()))
            host.add_device()
        route_over_the_link(a, b, undo, way.version)
        yield a, b, pair[1]


@contextlib.contextmanager
def capture(host, netdev):
    """Gives a list, which after the block has every frame that has crossed the netdev."""
    frames = []
    with host.entered(), socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as tap:
        tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 26)
        tap.bind((netdev, ETH_P_ALL))
        tap = tap.dup()
    with tap:
        yield frames
        with contextlib.suppress(BlockingIOError):
            while True:
                frames.append(tap.recv(1 << 17, socket.MSG_DONTWAIT))
