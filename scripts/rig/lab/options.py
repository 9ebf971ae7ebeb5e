# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The lab's command line."""
import argparse
import re
from collections.abc import Callable
from pathlib import Path

from .. import image

# The guest mounts its own over these.
HIDDEN = ("/dev", "/proc", "/run", "/sys")


def number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.strip().isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"'{text}' is not a number from {least} to {most}")
        return int(text)
    return parse


def quantity(units: dict[str, float], most: float, example: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        found = re.fullmatch(r"(\d*\.?\d+) *(.*)", text.strip().lower())
        if not found or found[2] not in units or float(found[1]) * units[found[2]] > most:
            raise argparse.ArgumentTypeError(f"'{text}' is not {example}")
        return float(found[1]) * units[found[2]]
    return parse


def parse(description: str) -> argparse.Namespace:
    rates = {prefix + unit: 1000.0 ** power for power, prefix in enumerate("kmg", 1)
             for unit in ("bit", "bit/s", "b/s")}
    parser = argparse.ArgumentParser(description=description,
                                     usage="%(prog)s [OPTION]... -- COMMAND",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--hosts", metavar="N", type=number(1, 64), default=2, help="default: 2")
    add("--storage", action="store_true",
        help="put host1 and host2 in the first network namespace, as NVMe-oF and SRP need")
    add("--out", metavar="DIR", type=Path, help="a folder that the guest can write, by that name")
    add("--capture", action="store_true", help="leave all frames in DIR/lab.pcap, or ./lab.pcap")
    add("--mtu", metavar="BYTES", type=number(1280, 65535), default=1500, help="default: 1500")
    add("--loss", metavar="SHARE", type=quantity({"%": 1}, 100, "a share such as 0.5%"),
        help="of the frames to each host, such as 0.5%%")
    add("--delay", metavar="TIME", help="one way, such as 5ms",
        type=quantity({"us": 1, "ms": 1e3, "s": 1e6}, 60e6, "a time up to 60s, such as 5ms"))
    add("--rate", type=quantity(rates, 1e12, "a rate such as 100mbit"),
        help="to each host, such as 100mbit")
    add("--strict", action="store_true", help="expose the bugs that an adapter would")
    add("--virtual-time", action="store_true",
        help="let time pass only while programs wait, and then skip it")
    add("--seed", metavar="N", type=number(0, (1 << 31) - 1), default=0,
        help="for --strict, and under --virtual-time for --loss and all other random numbers")
    add("--timeout", metavar="SECONDS", type=number(1, 1 << 20),
        help="of real time; default: 3600, or none on a terminal")
    add("--memory", metavar="MIB", type=number(512, 1 << 20), default=2048, help="default: 2048")
    add("--cpus", metavar="N", type=number(1, 255), default=2,
        help="default: 2. User-Mode Linux always has one")
    add("--kernel", help=f"{image.KERNEL_HELP}. Default: {image.NEWEST} if KVM works, or else"
                         f" {image.USER_MODE}")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    args = parser.parse_args()

    args.command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not args.command:
        parser.error("there is no command")
    if args.out and args.out.resolve() == Path("/"):
        parser.error("--out cannot be the root folder")
    if args.storage and args.hosts < 2:
        parser.error("--storage needs two hosts")
    if args.virtual_time and args.kernel not in (None, image.USER_MODE):
        parser.error(f"--virtual-time needs User-Mode Linux, which is --kernel {image.USER_MODE}")
    if any(Path.cwd().is_relative_to(folder) for folder in HIDDEN):
        parser.error(f"the guest has its own {', '.join(HIDDEN)}, so start in another folder")
    return args
