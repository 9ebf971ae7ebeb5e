# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The loads that every benchmark of speed runs."""
from dataclasses import dataclass

KIB, MIB = 1 << 10, 1 << 20
OPERATIONS = ("write", "read", "send")
PATH_MTUS = (256, 512, 1024, 2048, 4096)
HEADERS = 128  # a netdev needs this much more than its path MTU


def size_name(size: int) -> str:
    for unit, name in (MIB, "MiB"), (KIB, "KiB"):
        if size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"


@dataclass(frozen=True)
class Load:
    op: str
    size: int
    mtu: int = 9000  # the netdev's
    qps: int = 1
    depth: int = 32  # requests outstanding on each QP
    signal: int = 1
    offloads: bool = True
    single_frames: bool = False  # sent as an adapter sends them, and received through GRO
    type: str = "rc"
    to_self: bool = False  # both QPs are on one device, or TCP takes lo
    threads: int = 1  # each on a CPU of its own, with these QPs
    peers: int = 1  # addresses of the responder, which the threads take in turn
    share: str = "nothing"  # or "cq" or "srq", between the threads
    spins: bool = False
    ipsec: bool = False  # ESP in transport mode, with AES-GCM

    def __str__(self) -> str:
        return ", ".join(filter(None, [
            f"{size_name(self.size)} {self.op.upper()}",
            "" if self.type == "rc" else self.type.upper(),
            "to the same device" if self.to_self else "",
            f"{self.qps} QPs" if self.qps > 1 else "",
            f"to {self.peers} peers" if self.peers > 1 else "",
            f"one {self.share.upper()}" if self.share != "nothing" else "",
            "spinning" if self.spins else "",
            "one at a time" if self.depth == 1 else "",
            f"every {self.signal}th signalled" if self.signal > 1 else "",
            f"MTU {self.mtu}" if self.mtu != 9000 else "",
            "" if self.offloads else "offloads off",
            "single frames" if self.single_frames else "",
            "over IPsec" if self.ipsec else ""]))

    @property
    def path_mtu(self) -> int:
        return max(mtu for mtu in PATH_MTUS if mtu + HEADERS <= self.mtu)

    @property
    def packets(self) -> int:
        return -(-self.size // self.path_mtu)

    def count(self, work: int) -> int:
        """Messages on each QP for about `work` packets in all; never less than two queues full."""
        return max(work // self.packets // self.qps, 2 * self.depth)


HEADLINE = {
    "write": Load("write", 64 * KIB),
    "read": Load("read", 64 * KIB),
    "send": Load("send", 64 * KIB),
    "small-write": Load("write", 64, depth=128, signal=16),
    "small-send": Load("send", 64, depth=1),
    "many-qps": Load("write", 4 * KIB, qps=256, depth=4),
    "mtu-1500": Load("write", 64 * KIB, mtu=1500),
    "no-offloads": Load("write", 64 * KIB, mtu=1500, offloads=False),
}

# These are only for rove-load.
MORE = {
    "single-frames": Load("write", 64 * KIB, mtu=1500, offloads=False, single_frames=True),
    "uc": Load("send", 64 * KIB, type="uc"),
    "small-uc": Load("send", 64, depth=128, signal=16, type="uc"),
    "ud": Load("send", 4 * KIB, depth=128, signal=16, type="ud"),
    "small-ud": Load("send", 64, depth=128, signal=16, type="ud"),
    "to-self": Load("write", 64 * KIB, to_self=True),
}
NAMED = {**HEADLINE, **MORE}
TABLE = list(NAMED.values())

# Only for rove and TCP: rxe's routes meet no policy that names a port.
OVER_IPSEC = {
    "ipsec": Load("write", 64 * KIB, ipsec=True),
    "ipsec-4300": Load("write", 64 * KIB, mtu=4300, ipsec=True),
    "ipsec-1500": Load("write", 64 * KIB, mtu=1500, ipsec=True),
}

WALL = [HEADLINE["write"], HEADLINE["read"], Load("write", 64, depth=1), HEADLINE["small-send"]]


def streaming(op: str, size: int, mtu: int = 9000) -> Load:
    """32 outstanding, or as many as make 2 MiB."""
    return Load(op, size, mtu, depth=max(2, min(32, 2 * MIB // size)))


PLOTTED_SIZES = [4 ** power for power in range(11)]
BANDWIDTH = [streaming("write", size) for size in PLOTTED_SIZES]
LATENCY = [Load("send", size, depth=1) for size in PLOTTED_SIZES]

# The search for cliffs: each of size, path MTU and QPs in turn, on each side of its boundaries.
SWEEP = list(dict.fromkeys(load for op in OPERATIONS for load in (
    *(streaming(op, size) for size in (1, 61, 257, 1023, 4096, 4097, 8191, 16 * KIB, 65537,
                                       MIB + 3, 16 * MIB)),
    *(streaming(op, size, mtu + HEADERS) for mtu in PATH_MTUS[:-1]
      for size in (mtu + 1, 16 * KIB, 256 * KIB + 1)),
    *(Load(op, size, qps=qps, depth=4) for qps, size in (
        (2, 64), (16, 64), (16, 64 * KIB), (256, 4 * KIB), (4096, 64))))))
