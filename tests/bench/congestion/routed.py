# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The parts of the benchmark that have TCP beside rove. Each returns whether no QP failed."""
import functools

import crowd
from crowd import LINKS, Network
from network import Host, linked

say = functools.partial(print, flush=True)

CROWDS = [("ecn", 64), ("ecn", 256), ("ecn", 1024), ("ecn64", 64), ("drop300", 8), ("drop64", 32),
          ("drop64", 256)]
SOME_CROWDS = [("ecn", 256), ("ecn64", 64), ("drop300", 16), ("drop64", 32), ("drop64", 256)]
# What a port counts besides a frame's payload: Ethernet, IPv4, and UDP, BTH and ICRC or TCP.
ROCE_OVERHEAD, TCP_OVERHEAD = 58, 66


def crowd_row(net, port, flows, mbps=200, op="write", with_tcp=True):
    def figures(found, payload, overhead):
        used = found.mbps() * (1 + overhead / payload) / mbps
        return f"{used:6.1%} {found.jain():5.2f} {net.dropped():7.2%}"

    net.congest(port, mbps)
    ours = net.run(qps=flows, op=op, small=(net.senders[0], 10000))
    row = (f"{port:8} {flows:5} {mbps:5} {op.upper():5} "
           f"{figures(ours.qps, 1024 if net.mtu == 1500 else 4096, ROCE_OVERHEAD)}"
           f" {ours.small_write * 1000:9.1f} {ours.qps.failed:6}")
    if with_tcp:
        net.congest(port, mbps)
        theirs = net.run(tcp=flows, cc="dctcp" if "ecn" in port else "cubic")
        row += f" |      {figures(theirs.tcp, net.mtu + 14 - TCP_OVERHEAD, TCP_OVERHEAD)}"
    say(row)
    return not ours.qps.failed


def crowd_table(title, rows, **network):
    say(f"\n{title}\nport       QPs  Mb/s         used  Jain dropped 64 B, ms  failed"
        " | TCP:   used  Jain dropped")
    with Network(**network) as net:
        return all([crowd_row(net, *row) for row in rows])


def crowds():
    return crowd_table("Crowds from one host", CROWDS)


def crowds_reading():
    return crowd_table("Crowds that read", [(*row, 200, "read", False) for row in CROWDS])


def crowds_jumbo():
    return crowd_table("Crowds at MTU 4200", SOME_CROWDS, mtu=4200)


def crowds_by_speed():
    return crowd_table("Crowds on other ports", [
        (*row, mbps) for mbps in (50, 400) for row in SOME_CROWDS[::2]])


def crowds_spread():
    return crowd_table("Crowds from 16 hosts", [
        *SOME_CROWDS, ("ecn", 1024), ("drop64", 256, 200, "read", False), ("drop64", 256, 50),
        ("drop64", 256, 400)], senders=16)


def waiting_row(name, result, messages=0):
    cost = f"{result.seconds * 1e6 / messages:.1f}" if messages else ""
    say(f"{name:28} {cost:>13} {result.longest_nap * 1000:16.1f} {result.qps.failed:7}"
        f" {result.seconds:8.2f}")
    return not result.qps.failed


def waiting():
    """With a dead peer, it is failing in time that is right."""
    say(f"\n{'1,000 QPs that wait':28} us a message  10 ms nap took  failed  seconds")
    load = dict(qps=1000, size=4096, depth=1, ms=60000, warm=0)
    good = True
    for driver in "rxe", "rove":
        with linked(Host("a", 1, driver, True), Host("b", 2, driver, True), 9000) as (a, b):
            good &= waiting_row(f"for a receive, {driver}",
                                crowd.run(b, [a], op="send", count=10, **load), 10000)
            if driver == "rove":
                good &= waiting_row("for a page", crowd.run(b, [a], paged=1, count=10, **load),
                                    10000)
    with Network() as net:
        (net.senders[0].sysfs / "congestion_control").write_text("dcqcn")
        net.congest("ecn64", 20)
        good &= waiting_row("for DCQCN's rate", net.run(**{**load, "ms": 2000}))
        (net.senders[0].sysfs / "congestion_control").write_text("auto")
        good &= waiting_row("for a slow port", net.run(**{**load, "ms": 2000}))
        net.shape("r1", "to_z", "netem loss 100%")
        return good & (not waiting_row("for a dead peer", net.run(**load)))


def dead_qps():
    say("\n500 dead QPs with a WRITE each; a live one's WRITE of 64 KiB, in ms: median  longest")
    with linked(Host("a", 1), Host("b", 2)) as (a, b):
        for timeout in 14, 20:
            result = crowd.run(b, [a], qps=500, size=65536, depth=1, timeout=timeout, die=1,
                               small=(a, 200), small_size=65536, ms=1500, warm=0)
            say(f"{f'timeout {timeout}':68} {result.small_write * 1000:6.2f}"
                f" {result.slowest_small_write * 1000:8.2f}")
    return True


def long_path():
    say("\nOne flow on 1 Gb/s, in Mb/s     WRITE   READ  cubic    BBR")
    failed = 0
    with Network(mtu=9000) as net:
        for host in net.hosts:
            host.sh("sysctl -q net.ipv4.tcp_rmem='4096 131072 67108864'"
                    " net.ipv4.tcp_wmem='4096 131072 67108864' net.ipv4.tcp_no_metrics_save=1")
        for loss in 0, 0.1:
            for ms in 10, 50:
                # The limit leaves a buffer of one round trip, beside the frames that are under way.
                for port in "to_z", "to_h1_":
                    net.shape("r1", port, f"netem delay {ms / 2}ms rate 1gbit loss {loss}%"
                                          f" limit {45 * ms}")
                # What is left of slow start would decide a run of fewer round trips.
                length = dict(ms=250 * ms, warm=50 * ms)
                ours = [net.run(qps=1, op=op, size=1 << 18, depth=64, **length).qps
                        for op in ("write", "read")]
                theirs = [net.run(tcp=1, cc=cc, **length).tcp for cc in ("cubic", "bbr")]
                say(f"{f'{ms} ms, {loss}% loss':30}"
                    + "".join(f"{each.mbps():7.0f}" for each in ours + theirs))
                failed += sum(each.failed for each in ours)
    return not failed


def dead_link():
    say("\nOne of two links drops all      longest stall, ms  failed | TCP: stall, ms")
    failed = 0
    with Network(forked=True) as net:
        net.congest("drop300", 100)

        def run(routers, **load):
            for router in net.routers:
                net.shape(router, LINKS[0], "pfifo")
            return net.run(**load, ms=1500, warm=200, meanwhile=(0.3, lambda: [
                net.shape(router, LINKS[0], "netem loss 100%") for router in routers]))

        for name, routers in ("there", ["r1"]), ("back", ["r2"]), ("both ways", ["r1", "r2"]):
            theirs = run(routers, tcp=16).tcp
            for op in "write", "read":
                ours = run(routers, qps=16, op=op).qps
                say(f"{f'16 QPs, {op.upper()}, {name}':31} {ours.longest_stall * 1000:17.0f}"
                    f" {ours.failed:7} | {theirs.longest_stall * 1000:14.0f}")
                failed += ours.failed
    return not failed


def sprayed():
    say("\nSprayed over 2 x 100 Mb/s       WRITE   READ  cubic")
    failed = 0
    with Network(forked=True) as net:
        net.spray()
        for skew in 0.2, 1, 3:
            for router in net.routers:
                for link, delay in zip(LINKS, (0, skew)):
                    net.shape(router, link, f"netem delay {delay}ms rate 100mbit")
            ours = [net.run(qps=1, op=op, size=65536, depth=16).qps for op in ("write", "read")]
            say(f"{f'a skew of {skew} ms':30}"
                + "".join(f"{each.mbps():7.0f}" for each in (*ours, net.run(tcp=1).tcp)))
            failed += sum(each.failed for each in ours)
    return not failed


def rival():
    say("\nOne QP and one TCP flow on 50 Mb/s, rove:TCP     cubic         BBR")
    failed = 0
    with Network() as net:
        net.senders[0].sh("sysctl -q net.ipv4.tcp_no_metrics_save=1")
        for port, ms in ("drop300", 0), ("drop64", 10), ("ecn", 10):
            net.shape("r1", "to_h1_", f"netem delay {ms}ms")
            row = f"{f'{port}, {ms} ms':42}"
            for cc in "cubic", "bbr":
                net.congest(port, 50)
                both = net.run(qps=1, size=32768, depth=16, tcp=1, cc=cc, ms=5000)
                row += f"{both.qps.mbps():7.1f}:{both.tcp.mbps():4.1f}"
                failed += both.qps.failed
            say(row)
    return not failed


PARTS = (waiting, dead_qps, crowds, crowds_reading, crowds_jumbo, crowds_by_speed, crowds_spread,
         long_path, dead_link, sprayed, rival)
