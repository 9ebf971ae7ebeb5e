# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Hosts whose netdevs are not veths."""
import contextlib
import os
from pathlib import Path

from network import add_namespace, configure, sh

HABITS = Path("/sys/module/rove_wire_nic/parameters")
RIGHT_IDS, FIXED_IDS, PARTLY_FIXED_IDS = 1, 2, 3


def set_habits(**values):
    for name, value in values.items():
        (HABITS / name).write_text(str(value))


def get_habit(name):
    return (HABITS / name).read_text()


@contextlib.contextmanager
def on_netdevs(a, b):
    """Takes the netdevs of these hosts from the first namespace."""
    with contextlib.ExitStack() as undo:
        for host in a, b:
            add_namespace(host.name, undo)
            sh(f"ip link set {host.netdev} netns {host.name}")
        undo.callback(sh, "rmmod rove")
        for host, peer in (a, b), (b, a):
            configure(host, peer)
            host.add_device()
        yield a, b


@contextlib.contextmanager
def wired(a, b, queues=1, mtu=1500):
    sh(f"insmod {os.environ['ROVE_MODULE_DIR']}/rove_wire_nic.ko")
    try:
        for host in a, b:
            sh(f"ip link add {host.netdev} numtxqueues {queues} mtu {mtu} type wirenic")
        with on_netdevs(a, b):
            yield a, b
    finally:
        sh("rmmod rove_wire_nic")


def moderate(receiver, sender, microseconds):
    """Has a veth receive as a NIC does: through NAPI, with an interrupt at most this often."""
    sender.split_trains()
    folder = f"/sys/class/net/{receiver.netdev}"
    receiver.sh(f"""ethtool -K {receiver.netdev} gro on
                    echo {microseconds * 1000} >{folder}/gro_flush_timeout
                    echo {2 * bool(microseconds)} >{folder}/napi_defer_hard_irqs""")
