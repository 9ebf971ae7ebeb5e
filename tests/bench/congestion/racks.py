# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The parts of the benchmark that run at real speeds, beside TCP. A QP that fails ends them."""
from rack import ROUND_TRIP_US, STALLS, Rack, Row
from routed import say

OPS = "write", "read"


def period(rack: Rack, warm: int, ms: int) -> dict[str, int]:
    """The times are for 25 Gb/s. Any other port is given the time for as many bytes."""
    scale = 25 / rack.gbps
    return dict(warm=round(warm * scale), ms=round(ms * scale))


def figures(rack: Rack, row: Row, kind: str) -> str:
    flows = getattr(row.result, kind)
    assert not flows.failed
    return f"{rack.used(flows):6.1%} {flows.jain():5.2f} {row.dropped:7.2%}"


def crowd(rack: Rack, port: str, hosts: int, op: str = "write", qps: int = 1,
          cc: str = "") -> None:
    times = period(rack, 20, 50)
    ours = rack.row(port, hosts, qps, op=op, **times)
    theirs = cc and f" | {cc:5} " + figures(rack, rack.row(port, tcp=hosts, cc=cc, **times), "tcp")
    say(f"{f'{port}, {hosts} hosts, {qps} QP each, {op.upper()}':44} {figures(rack, ours, 'qps')}"
        f" {ours.result.slow_small_write * 1e6:9.0f}{theirs}")


def crowds(rack: Rack) -> None:
    for port, cc in ("drop1000", "cubic"), ("ecn", "dctcp"):
        for hosts in 2, 8, 32, 64:
            crowd(rack, port, hosts, cc=cc)
        crowd(rack, port, 32, "read")
        crowd(rack, port, 8, qps=8)


def bursts(rack: Rack) -> None:
    for port in "drop1000", "ecn":
        for op in OPS:
            say(f"{f'{port}, 256 KiB from 32 hosts at once, {op.upper()}':52}"
                f" {rack.burst(port, 32, 1 << 18, op):5.2f} times what the port needs")


def rivals(rack: Rack) -> None:
    for port, cc, hosts in (("drop1000", "cubic", 1), ("drop1000", "bbr", 1),
                            ("drop12000", "cubic", 1), ("ecn", "dctcp", 4), ("ecn", "cubic", 1)):
        both = rack.row(port, hosts, tcp=hosts, cc=cc, depth=64, **period(rack, 30, 90)).result
        assert not both.qps.failed
        say(f"{f'{port}, {hosts} beside {hosts} of {cc}':44} {rack.used(both.qps):6.1%}"
            f" | {cc:5} {rack.used(both.tcp):6.1%}")


def alone(rack: Rack) -> None:
    for name, delay, more, warm in (("a round trip of 400 us", 400, "", max(200 // rack.gbps, 20)),
                                    ("ACKs in bursts", ROUND_TRIP_US, STALLS, 100)):
        rack.delay(rack.senders[0], delay, more)
        load = dict(size=1 << 18, depth=64, warm=warm, ms=warm * 3 // 2)
        ours, theirs = (rack.row("drop12000", **flow, **load).result
                        for flow in (dict(hosts=1), dict(tcp=1)))
        assert not ours.qps.failed
        say(f"{f'one flow, {name}':44} {rack.used(ours.qps):6.1%}"
            f" | cubic {rack.used(theirs.tcp):6.1%}")
    rack.delay(rack.senders[0], ROUND_TRIP_US)


def dcqcn(rack: Rack) -> None:
    say("with congestion_control = dcqcn:")
    rack.set("congestion_control", "dcqcn")
    for hosts in 2, 8, 32, 64:
        crowd(rack, "ecn", hosts)
    crowd(rack, "ecn", 32, "read")
    rack.set("congestion_control", "auto")


def measure(gbps: int, mtu: int) -> bool:
    say(f"\n{f'{gbps} Gb/s, MTU {mtu}':44}   used  Jain dropped  64 B, us")
    with Rack(64, gbps, mtu) as rack:
        for rows in crowds, bursts, rivals, alone, dcqcn:
            rows(rack)
    return True


PARTS = {"rack_25g": lambda: measure(25, 4200), "rack_100g": lambda: measure(100, 4200),
         "rack_10g": lambda: measure(10, 1500), "rack_1g": lambda: measure(1, 1500)}
