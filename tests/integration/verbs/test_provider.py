# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The provider with other releases of libibverbs and of the module, and the ABI in 32 bits."""
import os
from pathlib import Path

import pytest
from network import BUILD, LINUX, gid_of, sh

pytestmark = pytest.mark.stock_kernel

# Between them these call every operation that the provider has.
CASES = "Extended.*:Shared.*:Windows.*:Datagrams.*:Paging.Prefetch*:Events.AnArmed*"
CASES += ":Kinds.*DeviceMemory:DmaBuf.*Udmabuf"
RELEASES = Path(os.environ["ROVE_RDMA_CORE"])


def with_library(folder, command):
    """A Debian release's own loader goes with its C library. Children use neither."""
    provider, = Path("/usr/lib").glob("*/libibverbs/librove-rdmav34.so")
    loader = next(folder.glob("ld-linux*"), "/lib64/ld-linux-x86-64.so.2")
    return f"RDMAV_DRIVERS={provider.parent}/librove {loader} --library-path {folder} {command}"


def run_cases(hosts, folder, has_flush):
    has_flush = has_flush and LINUX > (6, 1)
    cases = CASES + (":DISABLED_Flush.*" if has_flush else "")
    output = sh(f"DEVICE_A={hosts[0].spec()} DEVICE_B={hosts[1].spec()} LD_DEBUG=libs "
                + with_library(folder, f"{BUILD}/verbs-tests --gtest_also_run_disabled_tests "
                                       f"--gtest_filter={cases}"))
    assert f"calling init: {folder}/libibverbs.so.1" in output
    assert "[  PASSED  ]" in output and ("DISABLED_Flush" in output) == has_flush


def as_release_99(folder, library):
    (folder / "libibverbs.so.1.20.99.0").write_bytes(library)
    (folder / "libibverbs.so.1").symlink_to("libibverbs.so.1.20.99.0")
    return folder


@pytest.fixture
def oldest():
    return (RELEASES / "bookworm/lib/libibverbs.so.1").read_bytes()


@pytest.mark.parametrize("release", [
    "bookworm", "sid", *(f"conda-{number}" for number in (53, 57, 61, 63, 64, 65))])
def test_release(hosts, release):
    if release.startswith("conda") and not (RELEASES / release).exists():
        pytest.skip("micromamba is needed to fetch this release")
    run_cases(hosts, RELEASES / release / "lib", has_flush=release != "bookworm")


def test_a_library_that_only_claims_a_later_release_is_used_as_what_it_is(hosts, tmp_path, oldest):
    run_cases(hosts, as_release_99(tmp_path, oldest), has_flush=False)


def test_a_later_private_abi_is_refused_with_the_remedy(hosts, tmp_path, oldest):
    later = oldest.replace(b"rdmav34", b"rdmav70").replace(b"_driver_34", b"_driver_70")
    output = sh(with_library(as_release_99(tmp_path, later), "/usr/bin/ibv_devices"))
    assert "has a private ABI that" in output
    assert "Upgrade rove, or go back to rdma-core 65" in output
    assert hosts[0].device not in output


def test_a_module_of_another_abi_is_refused_with_the_remedy(hosts, tmp_path):
    (tmp_path / "version").write_text("100\n")
    output = hosts[0].sh(f"""for file in /sys/class/infiniband_verbs/*/abi_version; do
            mount --bind {tmp_path}/version $file
        done
        ! ibv_devinfo -d {hosts[0].device}""")
    line, = (line for line in output.splitlines() if line.startswith("rove: "))
    assert "has ABI version 100" in line and "Install both from one release" in line


def test_ibv_devinfo_shows_the_version(hosts):
    version = sh("cat /sys/module/rove/version")
    assert (hosts[0].sysfs / "fw_ver").read_text() == version
    assert f"fw_ver: {version.strip()} " in " ".join(sh("ibv_devinfo -d rove_a").split())


def test_a_32_bit_program(hosts):
    a = hosts[0]
    node, = (path.name for path in Path("/sys/class/infiniband_verbs").glob("uverbs*")
             if (path / "ibdev").read_text().strip() == a.device)
    assert sh(f"{BUILD}/rove-narrow /dev/infiniband/{node} {a.gid_index(a.address[4])} "
              f"{gid_of(a.address[4])}") == "32 bits: narrow\n"
