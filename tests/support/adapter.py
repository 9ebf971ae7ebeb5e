# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A rove device that tests/programs/modules/adapter.c streams WRITEs to, in counted time."""
import contextlib
import os
import time
from dataclasses import dataclass
from pathlib import Path

from endpoint import MTU, Endpoint
from network import Host, configure, sh

PARAMETERS = Path("/sys/module/rove_adapter/parameters")
MORE_THAN_ANY_CPU_TAKES = 10000


@dataclass
class Stream:
    mbps: float  # that rove has acknowledged
    lost: float  # the share of frames that found the receive ring full
    cnps: int


def _set(**values):
    for name, value in values.items():
        (PARAMETERS / name).write_text(str(value))


def _counts():
    return [time.monotonic(), *(int((PARAMETERS / name).read_text())
                                for name in ("sent", "dropped", "acked_psn"))]


@contextlib.contextmanager
def receiver():
    a, b = Host("a", 1, None), Host("b", 2, in_first_namespace=True)
    sh(f"insmod {os.environ['ROVE_MODULE_DIR']}/rove_adapter.ko")
    try:
        configure(b, a)
        b.add_device()
        with contextlib.closing(Endpoint(b)) as end:
            end.connect(a.address[4], 1000)
            _set(qpn=end.qpn, rkey=end.mr.rkey, address=end.mr.buf)
            yield end
    finally:
        sh("rmmod rove_adapter rove")


def stream(end, mbps, seconds, warm=0.0, ecn=False, pfc=False):
    cnps = end.host.counter("np_cnp_sent")
    _set(ecn=int(ecn), pfc=int(pfc), mbps=round(mbps))
    time.sleep(warm)
    before = _counts()
    time.sleep(seconds)
    took, sent, dropped, acked = (now - then for now, then in zip(_counts(), before))
    _set(mbps=0)
    return Stream(acked * MTU * 8e-6 / took, dropped / sent, end.host.counter("np_cnp_sent") - cnps)


def capacity(end):
    """In Mb/s, what the CPU takes from an adapter that is never out of frames, and loses none."""
    return stream(end, MORE_THAN_ANY_CPU_TAKES, 0.03, pfc=True).mbps
