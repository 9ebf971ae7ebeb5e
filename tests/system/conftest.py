# SPDX-License-Identifier: GPL-2.0-only OR MIT
import os
import shutil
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


class Lab:
    """Runs scripts/lab from a folder outside the tree, which has the examples."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(image.TOP / "examples", folder)

    def compile(self, name, *flags, source=None):
        if source:
            (self.folder / f"{name}.c").write_text(source)
        subprocess.run(["cc", "-Wall", "-Werror", *flags, "-o", name, f"{name}.c", "-lrdmacm",
                        "-libverbs"], cwd=self.folder, check=True)

    def words(self, options, script):
        return [image.TOP / "scripts/lab", "--timeout", "600", *options.split(),
                *(["--", "bash", "-ec", script] if script else [])]

    def __call__(self, options, script=None, status=0, **environment):
        done = subprocess.run(self.words(options, script), cwd=self.folder, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True,
                              env={**os.environ, **environment})
        assert done.returncode == status, done.stdout + done.stderr
        return done


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path / "a user's, folder")
