# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The one provider under later releases of libibverbs, whose private interfaces differ."""
import os
import platform
from pathlib import Path

import pytest
from network import BUILD, sh

# Between them these call every operation that the provider has.
CASES = "Extended.*:Shared.*:Windows.*:Datagrams.*:Paging.Prefetch*:Events.AnArmed*"


@pytest.mark.stock_kernel
@pytest.mark.parametrize("release", [56, 61, 63, 65])
def test_release(hosts, release):
    library = Path(os.environ["ROVE_RDMA_CORE"]) / str(release) / "lib"
    if not library.exists():
        pytest.skip("micromamba is needed to fetch this release")
    provider, = Path("/usr/lib").glob("*/libibverbs/librove-rdmav34.so")
    has_flush = not platform.release().startswith("6.1.")
    cases = CASES + (":DISABLED_Flush.*" if has_flush else "")

    run = (f"LD_LIBRARY_PATH={library} RDMAV_DRIVERS={provider.parent}/librove "
           f"DEVICE_A={hosts[0].spec()} DEVICE_B={hosts[1].spec()}")
    assert str(library) in sh(f"{run} ldd {BUILD}/verbs-tests | grep libibverbs")
    output = sh(f"{run} {BUILD}/verbs-tests --gtest_also_run_disabled_tests --gtest_filter={cases}")
    assert "[  PASSED  ]" in output and ("DISABLED_Flush" in output) == has_flush


def test_an_unknown_release_is_refused_by_name(hosts, tmp_path):
    real, = Path("/usr/lib").glob("*/libibverbs.so.1.*")
    output = sh(f"cd {tmp_path}; cp {real} libibverbs.so.1.14.99.0\n"
                "ln -s libibverbs.so.1.14.99.0 libibverbs.so.1; LD_LIBRARY_PATH=$PWD ibv_devices")
    assert "rdma-core 44 to 65" in output and "libibverbs.so.1.14.99.0" in output
    assert hosts[0].device not in output
