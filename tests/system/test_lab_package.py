# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The package rove-lab, for a user with no privilege in a bare root of this machine's release."""
import platform
import shutil
import subprocess

from rig import image

PROGRAMS = "rdmacm-utils,perftest,openmpi-bin,python3-mpi4py"
CHECKS = r"""
set -ex
cd /home/examples
[ "$(id -u)" != 0 ] && [ -z "$(command -v cc gcc make qemu-system-x86_64)" ]
rove-lab -- bash -ec '
    listening() { until ssh host1 $1 | grep -q LISTEN; do sleep 0.1; done; }
    ssh host1 rping -s -C 3 &
    listening "rdma resource show cm_id"
    # Until rdma-core 59, rping could fail like this at the end of a good run.
    ssh host2 rping -c -a 192.0.2.1 -C 3 -Vv 2>errors ||
        grep -x "rdma_get_cm_event: Bad file descriptor" errors
    wait
    ssh host1 ib_write_bw -F >/dev/null &
    listening "ss -lt"
    ssh host2 ib_write_bw -F host1'
UCX_TLS=rc UCX_FENCE_MODE=weak rove-lab --hosts 3 -- mpirun --host host1,host2,host3 \
    --mca pml ucx --mca osc ucx --mca pml_ucx_tls any --mca pml_ucx_devices any \
    python3 -m mpi4py mpi_ranks.py
rove-lab --strict -- ./test-copy
rove-lab --strict -- ./test-copy reuse || echo "reuse fails with $?"
rove-lab --virtual-time --rate 100gbit -- ./test-stream spin
rove-lab --kernel 6.1 -- true || echo "another kernel fails with $?"
"""


def test_the_package_needs_no_compiler_checkout_or_privilege(lab, tmp_path):
    subprocess.run([image.TOP / "scripts/deps", "bare-root", "lint"], check=True)
    image.make("lab-deb")
    package, = (image.BUILD / "lab-deb").glob("rove-lab_*.deb")
    subprocess.run(["lintian", "--fail-on", "warning,error", "--suppress-tags",
                    "bogus-mail-host,bogus-mail-host-in-debian-changelog,root-in-contact", package],
                   check=True)

    lab.compile("copy")
    lab.compile("stream")
    shutil.copy(image.TOP / "tests/programs/mpi_ranks.py", lab.folder)
    (lab.folder / "checks").write_text(CHECKS)
    (tmp_path / "home").mkdir()
    lab.folder.rename(tmp_path / "home/examples")
    done = subprocess.run([
        "mmdebstrap", "--variant=apt", f"--include={PROGRAMS}",
        f"--essential-hook=copy-in {package} /tmp",
        "--customize-hook=chroot $1 apt-get install -qy --no-install-recommends"
        f" /tmp/{package.name}",
        f"--customize-hook=sync-in {tmp_path}/home /home",
        "--customize-hook=chroot --userspec=65534:65534 $1 env -i PATH=/usr/bin:/bin HOME=/tmp"
        " sh /home/examples/checks",
        platform.freedesktop_os_release()["VERSION_CODENAME"], "/dev/null"],
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout[-8000:]
    for proof in ("ping data: rdma-ping-2", "\n 65536      5000 ", "rank 2 has checked",
                  "received 12 messages", "\nreuse fails with 1", " Gb/s\n",
                  "\nanother kernel fails with 125"):
        assert proof in done.stdout
