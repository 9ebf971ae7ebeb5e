# SPDX-License-Identifier: GPL-2.0-only OR MIT
import os
import subprocess

import pytest
from rig import image


@pytest.fixture(scope="session")
def kdir():
    return image.cached("kernel", image.NEWEST) / "build"


@pytest.fixture
def make(tmp_path):
    """Runs make with a build folder of this test's own."""
    def run(*arguments):
        return subprocess.run(["make", "-s", f"BUILD={tmp_path}/build", *arguments], cwd=image.TOP,
                              env={**os.environ, "MAKEFLAGS": "-j2", "LC_ALL": "C"}, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return run


@pytest.fixture
def ofed(tmp_path):
    """An OFED tree that so far replaces nothing."""
    tree = tmp_path / "ofed"
    (tree / "include/rdma").mkdir(parents=True)
    (tree / "Module.symvers").touch()
    return tree
