# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Runs rdma-core's own tests on one device, and writes what became of each as JSON.

usage: rdma_core_runner.py REPORT DEVICE GID_INDEX ADDRESS MAC
"""
import gzip
import importlib
import json
import multiprocessing
import sys
import tempfile
import unittest
from pathlib import Path

SUITE = Path(sys.prefix, "share/doc/rdma-core/tests")
FOR_OTHER_HARDWARE = ("test_mlx5", "test_efa", "test_cuda")


class Outcomes(unittest.TextTestResult):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.passed = []

    def addSuccess(self, test):
        super().addSuccess(test)
        self.passed.append(test.id())


def unpack(folder):
    """Debian compresses the larger files, as it does all documentation."""
    folder.mkdir()
    for path in SUITE.glob("*.py*"):
        if not path.name.startswith(FOR_OTHER_HARDWARE):
            data = path.read_bytes()
            (folder / path.name.removesuffix(".gz")).write_bytes(
                gzip.decompress(data) if path.suffix == ".gz" else data)


def supply_address(address, mac):
    """The suite looks for a device's netdev only under a PCI parent."""
    case = importlib.import_module("tests.base").RDMATestCase
    set_up = case.setUp

    def set_up_with_address(self):
        set_up(self)
        self.ip_addr, self.mac_addr = address, mac

    case.setUp = set_up_with_address


def main(report, device, gid_index, address, mac):
    multiprocessing.set_start_method("fork")
    with tempfile.TemporaryDirectory() as top:
        unpack(Path(top) / "tests")
        sys.path[:0] = [top, f"{top}/tests"]
        sys.argv[1:] = ["--dev", device, "--gid", gid_index]
        importlib.import_module("args_parser").parser.parse_args()
        suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module("tests"))
        supply_address(address, mac)
        outcomes = unittest.TextTestRunner(verbosity=2, resultclass=Outcomes).run(suite)

    Path(report).write_text(json.dumps({
        "passed": outcomes.passed,
        "skipped": {test.id(): reason for test, reason in outcomes.skipped},
        "failed": {test.id(): trace for test, trace in outcomes.failures + outcomes.errors},
    }))


if __name__ == "__main__":
    main(*sys.argv[1:])
