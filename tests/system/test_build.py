# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A probe that cannot get a true answer stops the build, and says why."""


def test_a_broken_compiler(make, kdir):
    done = make("module", f"KDIR={kdir}", "KCFLAGS=-fno-such-option")
    assert done.returncode and "-fno-such-option" in done.stdout
    assert "rove: cannot probe this kernel" in done.stdout and "too old" not in done.stdout


def test_a_missing_header(make, kdir, ofed):
    (ofed / "include/rdma/ib_verbs.h").write_text("#include <linux/mislaid.h>\n")
    done = make("module", f"KDIR={kdir}", f"OFED={ofed}")
    assert done.returncode and "linux/mislaid.h: No such file" in done.stdout
    assert "rove: cannot probe this kernel" in done.stdout and "too old" not in done.stdout


def test_a_kernel_that_is_too_old(make, kdir, ofed):
    (ofed / "include/rdma/ib_verbs.h").write_text("struct ib_device_attr { int max_qp; };\n")
    done = make("module", f"KDIR={kdir}", f"OFED={ofed}")
    assert done.returncode and "error:" not in done.stdout
    assert [line for line in done.stdout.splitlines() if line.startswith("rove:")] == [
        "rove: this kernel is too old; rove needs Linux 6.1, or a vendor's backport of it"]


def test_a_folder_that_is_no_ofed_tree(make, kdir, tmp_path):
    done = make("module", f"KDIR={kdir}", f"OFED={tmp_path}")
    assert done.returncode and "a folder with include/ and Module.symvers" in done.stdout
