# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The lab as a cluster, for programs that know nothing of it."""
import json
import re
import shlex

import pytest
from rig import image

MIB = 1 << 20
UCX = "--mca pml ucx --mca osc ucx --mca pml_ucx_tls any --mca pml_ucx_devices any"
# The bytes that the switch has sent to each host, and the frames that it has lost on the way.
PORTS = "tc -n switch -s qdisc show"


@pytest.fixture(scope="module")
def installed():
    """A script that makes the applications look installed."""
    folder = shlex.quote(str(image.applications()))
    return f"""ln -s {folder} /run/applications
               mount --mkdir --bind /lib/modules /run/modules
               mount -t overlay -o lowerdir=/run/applications/usr:/usr applications /usr
               mount --bind /run/modules /lib/modules
               cp -rn /run/applications/etc /
               mkdir -p /var/lib/nfs
               touch /etc/exports
               cat /proc/sys/kernel/random/uuid >/etc/nvme/hostid
               echo nqn.2014-08.org.nvmexpress:uuid:$(</etc/nvme/hostid) >/etc/nvme/hostnqn\n"""


def ports_in(text):
    return {int(port): (int(sent), int(dropped)) for port, sent, dropped in re.findall(
        r"netem .* dev port(\d+) .*\n Sent (\d+) bytes .*dropped (\d+)", text)}


def recipe(title):
    """The blocks of commands in that section of the manual."""
    manual = (image.TOP / "Documentation/recipes.md").read_text()
    section = manual.split(f"\n## {title}\n")[1].split("\n## ")[0]
    return [re.sub(r"^apt install .*\n", "", block, flags=re.MULTILINE)
            for block in re.findall(r"```sh\n(.*?)```", section, re.DOTALL)]


def on(host, script):
    return f"ip netns exec {host} bash -ec {shlex.quote(script)}\n"


def test_each_host_has_its_own_name_and_device(lab):
    done = lab("--hosts 3", """
        tell() { echo $(hostname; cat /etc/hostname; ls /sys/class/infiniband); }
        export -f tell
        tell
        ip netns exec host1 bash -c tell
        ssh -o BatchMode=yes -x root@host2 -n tell
        ssh host1 ssh 192.0.2.3 tell
        ssh host1 ssh lab tell
        ssh host4 true || echo $?
        for host in lab host{1..3}; do ssh $host cat /proc/sys/kernel/random/boot_id; done |
            sort -u | wc -l""")
    assert done.stdout.splitlines() == ["lab lab rove0", "host1 host1 rove1", "host2 host2 rove2",
                                        "host3 host3 rove3", "lab lab rove0", "255", "4"]


def test_mpirun_reaches_the_hosts_and_their_ranks_cross_the_link(lab, installed):
    done = lab("--hosts 3 --delay 1us", installed + f"""
        mpirun --host host1,host2,host3 hostname | sort | xargs
        UCX_FENCE_MODE=weak mpirun --host host1,host2,host3 {UCX} \\
            /usr/bin/python3 -m mpi4py {shlex.quote(str(image.TOP))}/tests/programs/mpi_ranks.py
        for n in 1 2 3; do ssh host$n cat '/sys/class/infiniband/*/ports/1/hw_counters/rx_bytes'
        done | xargs echo received
        {PORTS}""")
    assert done.stdout.startswith("host1 host2 host3\n")
    assert done.stdout.count("has checked its payloads") == 3
    received = re.search("^received (.*)", done.stdout, re.MULTILINE)[1].split()
    assert all(int(count) > MIB for count in received)
    assert all(ports_in(done.stdout)[host][0] > MIB for host in (1, 2, 3))


def check_storage(lab, installed, script, options=""):
    """After the script, $target is a file or a disk on the client."""
    done = lab(f"--storage --loss 1% {options}", installed + """
        head -c 2M /dev/urandom >/tmp/data
        truncate -s 16M /tmp/disk
        ln -s "$(losetup --find --show /tmp/disk)" /dev/sdX
        await() { for _ in {1..300}; do [ -e $1 ] && return; sleep 0.1; done; false; }
        """ + script + f"""
        dd if=/tmp/data of=$target bs=256k oflag=direct
        dd if=$target bs=256k count=8 iflag=direct | cmp - /tmp/data
        {PORTS}""")
    for host in 1, 2:
        sent, dropped = ports_in(done.stdout)[host]
        assert sent > 2 * MIB and dropped


def test_the_recipe_for_nvme_crosses_the_link(lab, installed):
    server, client = recipe("NVMe over Fabrics")
    check_storage(lab, installed, on("host2", server)
                  + on("host1", re.sub("nvme disconnect.*", "", client))
                  + "await /dev/nvme0n1; target=/dev/nvme0n1")


def test_the_recipe_for_srp_crosses_the_link(lab, installed):
    name, server, client = recipe("SRP")
    name = f"$({name.replace('rove0', 'rove1').strip()})"
    guid = "$(cut -c3- /sys/module/ib_srpt/parameters/srpt_service_guid)"
    check_storage(lab, installed,
                  on("host2", server.replace("CLIENT", name).replace("rove0", "rove2"))
                  + on("host1", client.replace("GUID", guid).replace("rove0", "rove1"))
                  + "await /dev/sda; target=/dev/sda")


def test_the_recipe_for_nfs_crosses_the_link(lab, installed):
    server, client = recipe("NFS")
    lab_only, = recipe("In the lab")
    check_storage(lab, installed, on("host2", lab_only + server + "chmod 777 /srv/export")
                  + on("host1", client) + "target=/mnt/file")


def test_the_recipe_for_smb_direct_crosses_the_link(lab, installed):
    server, client = recipe("SMB Direct")
    server = server.replace('"$USER"', "root -p secret")
    check_storage(lab, installed, on("host2", "mkdir -p /srv/share /etc/ksmbd\n" + server)
                  + "until rdma resource show cm_id | grep -q :445; do sleep 0.1; done\n"
                  + on("host1", client.replace("$USER", "root,password=secret"))
                  + "target=/mnt/file", f"--kernel {image.USER_MODE}")


def test_the_suite_of_rdma_core_passes_but_for_huge_pages(lab, installed):
    runner = shlex.quote(str(image.TOP / "tests/programs/rdma_core_runner.py"))
    lab(f"--kernel {image.USER_MODE} --out results", installed + f"""
        cd /sys/class/infiniband/rove0/ports/1
        gid=$(grep -l :c000:02fe gids/* | sed 's/.*\\///' | head -n 1)
        cd -
        /usr/bin/python3 {runner} results/report rove0 $gid 192.0.2.254 02:00:00:00:00:fe""")
    outcomes = json.loads((lab.folder / "results/report").read_text())
    assert outcomes["failed"] == {} and len(outcomes["passed"]) >= 140
    assert [reason for reason in outcomes["skipped"].values() if not re.search(
        "Huge pages|QP type 8|Raw Packet QP|/dev/dri/|Extended CQ", reason)] == []


def test_libibverbs_from_conda_finds_the_device(lab):
    releases = sorted(image.cached("libibverbs-releases").glob("conda-*/prefix/bin/ibv_devices"))
    if not releases:
        pytest.skip("there is no micromamba")
    done = lab("", "".join(f"ssh host2 {shlex.quote(str(path))}\n" for path in releases))
    assert done.stdout.count("rove2") == len(releases)


def test_programs_that_spin_share_one_cpu(lab):
    """The first spins on its CQ, and the second on memory."""
    done = lab("--cpus 1", """
        for test in ib_send_lat ib_write_lat; do
            ssh host1 $test -F -n 200 >/dev/null &
            until ssh host1 ss -lt | grep -q LISTEN; do sleep 0.1; done
            $test -F -n 200 host1
            wait $!
        done""")
    assert len(re.findall(r"^ 2 +200 ", done.stdout, re.MULTILINE)) == 2
