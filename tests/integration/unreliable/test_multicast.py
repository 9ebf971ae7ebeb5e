# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Multicast on the netdevs above a device's own. verbs/datagrams_test.cpp has the rest of it."""
import contextlib
import os
import socket
import struct

import pytest
import pyverbs.enums as e
from endpoint import QKEY
from network import Host, add_namespace, gid_of, linked
from programs import output_of, running, wait_while_running
from tool import as_user

pytestmark = [pytest.mark.costly, pytest.mark.user_mode]

GROUP = "239.1.2.3"
MULTICAST_QPN = 0xffffff
CMD_ATTACH_MCAST, CMD_DETACH_MCAST = 30, 31
QP_HANDLE = 3  # an endpoint makes its PD, CQ and MR first


@pytest.fixture
def hosts():
    with linked(Host("a", 1), Host("b", 2)) as pair:
        yield pair


def stack(host, kind, inside=None):
    """Adds the netdev "upper", in this host or another. Returns its address."""
    address, inside = f"198.51.100.{host.number}", inside or host
    host.sh(f"ip link add name upper type bridge; ip link set {host.netdev} master upper"
            if kind == "bridge" else
            f"ip link add link {host.netdev} name upper netns {inside.name} type {kind}")
    inside.sh(f"ip link set upper up; ip address add {address}/24 dev upper")
    host.gid_index(address)
    return address


@pytest.mark.stock_kernel
def test_mckey_on_a_vlan(hosts):
    a, b = hosts
    sender, receiver = (["mckey", "-m", GROUP, "-b", stack(host, "vlan id 7"), "-C", 5]
                        for host in hosts)
    with running(b, ["stdbuf", "-oL", *receiver]) as receiving:
        wait_while_running(receiving, lambda: "receiving" in receiving.stdout.readline(), "a join")
        with running(a, [*sender, "-s"]) as sending:
            output_of(sending)
        assert "return status 0" in output_of(receiving, patience=20)


def command(end, number):
    """pyverbs has no ibv_attach_mcast(), so this writes the command itself."""
    os.write(end.context.cmd_fd,
             struct.pack("=IHH16sIHH", number, 8, 0, gid_of(GROUP).packed, QP_HANDLE, 0, 0))


@contextlib.contextmanager
def member(end, address):
    """Attaches the QP, and joins the group on the netdev of this address, as rdma_cm would."""
    with socket.socket(type=socket.SOCK_DGRAM) as joiner:
        joiner.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP,
                          socket.inet_aton(GROUP) + socket.inet_aton(address))
        command(end, CMD_ATTACH_MCAST)
        for _ in range(3):
            end.post_recv([end.sge(0, 100)])
        try:
            yield end
        finally:
            command(end, CMD_DETACH_MCAST)


def each_gets_one_copy(sender, *members, ah=None):
    ah = ah or sender.ah(GROUP)
    sender.post(e.IBV_WR_SEND, [sender.sge(0, 8)], (ah, MULTICAST_QPN, QKEY))
    for end in members:
        end.completion()
        assert end.read(40, 8) == sender.read(0, 8) and end.is_quiet()


@pytest.mark.parametrize("kind", ["vlan id 7", "macvlan mode bridge", "bridge"])
@pytest.mark.qemu
def test_a_group_on_an_upper_netdev(hosts, endpoint, kind):
    a, b = (endpoint(host, e.IBV_QPT_UD, address=stack(host, kind)).start_datagrams()
            for host in hosts)
    with hosts[1].entered(), member(b, b.address):
        each_gets_one_copy(a, b)
    assert [int((host.sysfs / f"ports/1/counters/{kind}_{way}_packets").read_text())
            for host, way in zip(hosts, ("xmit", "rcv"))
            for kind in ("multicast", "unicast")] == [1, 0, 1, 0]


def test_devices_on_a_nic_and_on_its_vlan_both_get_it(hosts, endpoint):
    a, b = (endpoint(host, e.IBV_QPT_UD, address=stack(host, "vlan id 7")).start_datagrams()
            for host in hosts)
    upper = Host("upper", 2)
    hosts[1].sh(f"rdma link add {upper.device} type rove netdev upper")
    c = endpoint(upper, e.IBV_QPT_UD, address=b.address).start_datagrams()
    with hosts[1].entered(), member(b, b.address), member(c, c.address):
        each_gets_one_copy(a, b, c)


@pytest.mark.qemu
def test_a_packet_that_reaches_two_namespaces_reaches_each_qp_once(hosts, endpoint):
    pod = Host("pod", 3)
    a, b = (endpoint(host, e.IBV_QPT_UD).start_datagrams() for host in hosts)
    with contextlib.ExitStack() as undo:
        add_namespace(pod.name, undo)
        address = stack(hosts[1], "macvlan mode bridge", pod)
        c = endpoint(hosts[1], e.IBV_QPT_UD, address=address).start_datagrams()
        for host, end in (hosts[1], b), (pod, c):
            with host.entered():
                undo.enter_context(member(end, end.address))
        each_gets_one_copy(a, b, c)


@pytest.mark.parametrize("kind", ["vlan id 7", "macvlan mode bridge"])
@pytest.mark.qemu
def test_an_ordinary_user_in_a_container(hosts, endpoint, kind):
    pod = Host("pod", 3)
    a = endpoint(hosts[0], e.IBV_QPT_UD, address=stack(hosts[0], kind)).start_datagrams()
    with contextlib.ExitStack() as undo:
        add_namespace(pod.name, undo)
        address, ah = stack(hosts[1], kind, pod), a.ah(GROUP)
        with hosts[1].entered():
            hosts_groups = undo.enter_context(open("/proc/thread-self/net/igmp"))
        with pod.entered(), as_user():
            b = endpoint(hosts[1], e.IBV_QPT_UD, address=address).start_datagrams()
            with member(b, address):
                each_gets_one_copy(a, b, ah=ah)
                assert socket.inet_aton(GROUP)[::-1].hex().upper() not in hosts_groups.read()
