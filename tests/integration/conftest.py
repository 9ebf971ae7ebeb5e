# SPDX-License-Identifier: GPL-2.0-only OR MIT
import contextlib
import os

import pytest
from endpoint import Endpoint
from network import Host, linked, sh
from tool import bare_hosts

KERN_WARNING = 4


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="run the long form of each test")
    parser.addoption("--seed", type=int, default=1, help="for the tests that draw random numbers")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        kept = item.get_closest_marker("costly_except")
        if kept and item.callspec.id not in kept.args:
            item.add_marker("costly")
    items.sort(key=lambda item: item.path.name == "test_leaks.py")


@pytest.fixture(scope="session")
def amount(pytestconfig):
    """Chooses between a test's short form and its long one."""
    return lambda short, long: long if pytestconfig.getoption("soak") else short


@pytest.fixture(scope="session")
def seed(pytestconfig):
    return pytestconfig.getoption("seed")


@pytest.fixture
def cgroup(tmp_path):
    """A new cgroup, which this process is in for the length of the test."""
    group = tmp_path / "test"
    sh(f"mount -t cgroup2 none {tmp_path}; cd {tmp_path}\n"
       "echo +memory +rdma >cgroup.subtree_control; mkdir test")
    (group / "cgroup.procs").write_text("0")
    yield group
    (tmp_path / "cgroup.procs").write_text("0")
    # Linux leaves a device pointing at a removed cgroup that still had a limit for it.
    for line in (group / "rdma.max").read_text().splitlines():
        (group / "rdma.max").write_text(f"{line.split()[0]} hca_handle=max hca_object=max")
    sh(f"rmdir {group}; umount {tmp_path}")


@pytest.fixture(scope="session")
def kmsg():
    fd = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    os.lseek(fd, 0, os.SEEK_END)
    yield fd
    os.close(fd)


@pytest.fixture(autouse=True)
def kernel_log(kmsg):
    """Fails a test that makes the kernel complain, unless it reads the complaints itself."""
    def complaints():
        # A message with no newline can be read only once another has followed it.
        with open("/dev/kmsg", "w") as log:
            log.write("<7>tests: reading the log\n")
        lines = []
        with contextlib.suppress(BlockingIOError):
            while record := os.read(kmsg, 8192).decode():
                if int(record.split(",")[0]) % 8 <= KERN_WARNING:
                    lines.append(record.split(";", 1)[1].splitlines()[0])
        # Of any module from outside the tree, of the debug kernel's options, of a slow emulator.
        expected = ("taint", "CONFIG_NVME_MULTIPATH", "hrtimer: interrupt took", "clocksource",
                    "min_delta_ns", "RT throttling")
        return [line for line in lines if not any(text in line for text in expected)]

    yield complaints
    assert complaints() == []


@pytest.fixture
def trace(tmp_path):
    """Turns rove's tracepoints on. Gives a function that reads what they have recorded."""
    enable = tmp_path / "events/rove/enable"
    sh(f"mount -t tracefs none {tmp_path}; echo >{tmp_path}/trace")
    enable.write_text("1")
    yield (tmp_path / "trace").read_text
    enable.write_text("0")
    sh(f"umount {tmp_path}")


@pytest.fixture
def bare():
    """Two linked hosts that have no device yet."""
    with bare_hosts() as pair:
        yield pair


@pytest.fixture(scope="module")
def hosts():
    """Two rove devices in namespaces of their own, for all of one file."""
    with linked(Host("a", 1), Host("b", 2)) as pair:
        yield pair


@pytest.fixture
def endpoint():
    """Makes endpoints, and closes them afterwards."""
    with contextlib.ExitStack() as stack:
        yield lambda *args, **kwargs: stack.enter_context(
            contextlib.closing(Endpoint(*args, **kwargs)))


@pytest.fixture
def settings():
    """Changes a device's settings until the end of the test."""
    with contextlib.ExitStack() as undo:
        def change(host, **values):
            for name, value in values.items():
                undo.callback((host.sysfs / name).write_text, (host.sysfs / name).read_text())
                (host.sysfs / name).write_text(str(value))
        yield change


@pytest.fixture
def connect(hosts, endpoint):
    """Makes a connected pair of RC endpoints with the same QP attributes."""
    def make(size=65536, depth=16, version=4, **attributes):
        a, b = (endpoint(host, size=size, depth=depth, version=version) for host in hosts)
        a.connect(b.address, b.qpn, **attributes)
        b.connect(a.address, a.qpn, **attributes)
        return a, b
    return make


@pytest.fixture(scope="module")
def lone_host():
    """One rove device, and a bare netdev at the far end of its link."""
    with linked(Host("a", 1), Host("b", 2, None, in_first_namespace=True)) as (a, b):
        a.split_trains()
        yield a, b


@pytest.fixture
def scripted(lone_host, endpoint):
    """Makes an RC endpoint whose peer is played by the test."""
    from wire import Peer  # scapy takes seconds to import

    with contextlib.ExitStack() as stack:
        def make(size=65536, version=4, timeout=0, **attributes):
            a = endpoint(lone_host[0], size=size, version=version)
            a.connect(lone_host[1].address[version], Peer.QPN, timeout=timeout, **attributes)
            return a, stack.enter_context(Peer(lone_host[1], a))
        yield make
