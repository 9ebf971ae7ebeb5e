# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Whole builds with the variables that other hosts need."""
import subprocess

from rig import image


def test_an_ofed_tree_has_the_last_word_on_headers_and_symbols(make, kdir, ofed, tmp_path):
    (ofed / "include/rdma/ib_verbs.h").write_text(
        '#pragma once\n#include_next <rdma/ib_verbs.h>\nasm(".ident \\"from OFED\\"");\n')
    (ofed / "Module.symvers").write_text(
        "0x12345678\tib_register_device\tofed/ofed_core\tEXPORT_SYMBOL\t\n")
    done = make("module", f"KDIR={kdir}", f"OFED={ofed}")
    assert done.returncode == 0, done.stdout

    module, = tmp_path.glob("build/module/*/rove.ko")
    assert b"from OFED" in module.read_bytes()
    assert b"ofed_core" in image.run("modinfo", "-F", "depends", module)


def test_rovectl_without_the_exporter(make, tmp_path):
    done = make("install-tool", "EXPORTER=no", f"DESTDIR={tmp_path}")
    assert done.returncode == 0, done.stdout
    tool = tmp_path / "usr/bin/rovectl"
    assert b"prometheus" not in image.run("ldd", tool)
    assert sorted(unit.name for unit in tmp_path.glob("usr/lib/systemd/system/*")) == [
        "rove.service", "rove@.service"]

    refusal = subprocess.run([tool, "exporter"], capture_output=True, text=True)
    assert refusal.returncode == 1 and "built without the exporter" in refusal.stderr
