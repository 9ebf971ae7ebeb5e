# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Sets up the kernel's storage servers and clients over RDMA, and takes them down again."""
import contextlib
import tempfile
import time
from pathlib import Path

from network import sh, wait_for
from programs import running, wait_while_running

CONFIGFS = Path("/sys/kernel/config")
NQN = "nqn.2024-01.org.example:disk"
HOST_ID = "00000000-0000-4000-8000-000000000001"
IQN = "iqn.2024-01.org.example:disk"
DISK_SIZE = 32 << 20


class Setup(contextlib.ExitStack):
    """Steps that are undone in reverse."""

    def do(self, script, undo):
        output = sh(script)
        self.callback(sh, undo)
        return output

    def mount(self, kind, path):
        self.do(f"mkdir -p {path}; mount -t {kind} {kind} {path}", f"umount {path}")

    def folder(self):
        return Path(self.enter_context(tempfile.TemporaryDirectory()))

    def disk(self):
        image = self.folder() / "disk"
        device = sh(f"modprobe loop; truncate -s {DISK_SIZE} {image}\n"
                    f"losetup --find --show {image}").strip()
        self.callback(sh, f"losetup -d {device}")
        return device

    def configure(self, item, **attributes):
        """Makes an item of configfs, and writes its attributes in the order given."""
        item.mkdir()
        self.callback(item.rmdir)
        for name, value in attributes.items():
            (item / name).write_text(str(value))
        return item

    def link(self, name, target):
        name.symlink_to(target)
        self.callback(name.unlink)


def _block_device(pattern):
    def find():
        return next((Path("/dev") / path.name for path in Path("/sys/block").glob(pattern)
                     if (Path("/dev") / path.name).exists()), None)
    return wait_for(find, "the disk")


def finish_installation():
    """Writes what the packages' own scripts would have."""
    sh(f"""mkdir -p /etc/target /run/lock
           : >/etc/exports
           echo {HOST_ID} >/etc/nvme/hostid
           echo nqn.2014-08.org.nvmexpress:uuid:{HOST_ID} >/etc/nvme/hostnqn
           echo InitiatorName=iqn.2024-01.org.example:client >/etc/iscsi/initiatorname.iscsi""")


def nvme_address(server, transport="rdma", version=4):
    return f"-t {transport} -a {server.address[version]} -s 4420"


def serve_nvme(setup, server, transport="rdma", version=4, disk=None):
    sh(f"modprobe -a nvmet-{transport} nvme-{transport}")
    setup.mount("configfs", CONFIGFS)
    subsystem = setup.configure(CONFIGFS / "nvmet/subsystems" / NQN, attr_allow_any_host=1)
    setup.configure(subsystem / "namespaces/1", device_path=disk or setup.disk(), enable=1)
    port = setup.configure(CONFIGFS / "nvmet/ports/1", addr_trtype=transport,
                           addr_adrfam=f"ipv{version}", addr_traddr=server.address[version],
                           addr_trsvcid=4420)
    setup.link(port / "subsystems" / NQN, subsystem)


def connect_nvme(setup, server, options="", transport="rdma", version=4):
    """Returns the controller and its disk."""
    setup.do(f"nvme connect {nvme_address(server, transport, version)} -n {NQN} {options}",
             f"nvme disconnect -n {NQN}")
    disk = _block_device("nvme*n1")
    controller, = Path("/sys/class/nvme").iterdir()
    return Path("/dev") / controller.name, disk


def serve_nfs(setup, server, client, threads=2):
    # nfsd takes a client that has come in the first second after a boot for an expired one.
    time.sleep(max(0, 1 - time.clock_gettime(time.CLOCK_BOOTTIME)))
    sh("modprobe -a nfsd rpcrdma")
    setup.mount("nfsd", "/proc/fs/nfsd")
    setup.mount("tmpfs", "/var/lib/nfs")
    sh("touch /var/lib/nfs/etab /var/lib/nfs/rmtab")
    setup.mount("rpc_pipefs", "/var/lib/nfs/rpc_pipefs")
    export = setup.folder() / "export"
    setup.mount("tmpfs", export)

    # nfsdcld tells the server that it had no clients, which spares it a grace period.
    for daemon, proof in (("nfsdcld -F", "inotify"), ("rpc.mountd -F -N 3", "nfsd.export")):
        process = setup.enter_context(running(server, daemon.split()))
        # ls fails if a file is closed while it looks.
        open_files = f"ls -l /proc/{process.pid}/fd || true"
        wait_while_running(process, lambda: proof in sh(open_files), daemon)
    setup.do(f"exportfs -o rw,fsid=0,no_root_squash {client.address[4]}:{export}", "exportfs -ua")
    setup.do(f"rpc.nfsd -N 3 --rdma=20049 {threads}", "rpc.nfsd 0; exportfs -f")


def mount_nfs(setup, server, transport="rdma"):
    folder, port = setup.folder(), 20049 if transport == "rdma" else 2049
    setup.do(f"mount -t nfs -o vers=4.2,proto={transport},port={port} {server.address[4]}:/"
             f" {folder}", f"umount {folder}")
    return folder


def serve_iser(setup, server):
    sh("modprobe -a target_core_iblock iscsi_target_mod ib_isert")
    setup.mount("configfs", CONFIGFS)
    adapter = setup.configure(CONFIGFS / "target/core/iblock_0")
    disk = setup.configure(adapter / "disk", control=f"udev_path={setup.disk()}", enable=1)
    fabric = setup.configure(CONFIGFS / "target/iscsi")
    group = setup.configure(setup.configure(fabric / IQN) / "tpgt_1", **{
        "attrib/authentication": 0, "attrib/generate_node_acls": 1,
        "attrib/demo_mode_write_protect": 0})
    setup.link(setup.configure(group / "lun/lun_0") / "disk", disk)
    setup.configure(group / f"np/{server.address[4]}:3260", iser=1)
    setup.do(f"echo 1 >{group}/enable", f"echo 0 >{group}/enable")


def connect_iser(setup, client, server):
    sh("modprobe -a ib_iser sd_mod")
    daemon = setup.enter_context(running(client, ["iscsid", "--foreground"]))
    wait_while_running(daemon, lambda: "@ISCSIADM" in Path("/proc/net/unix").read_text(), "iscsid")

    node = f"iscsiadm -m node -T {IQN} -p {server.address[4]} -I iser"
    setup.do(f"{node} -o new", f"{node} -o delete")
    setup.do(f"{node} --login", f"{node} --logout")
    return _block_device("sd?")


def serve_srp(setup, client, server):
    sh("modprobe -a target_core_iblock ib_srpt")
    setup.mount("configfs", CONFIGFS)
    adapter = setup.configure(CONFIGFS / "target/core/iblock_0")
    disk = setup.configure(adapter / "disk", control=f"udev_path={setup.disk()}", enable=1)
    fabric = setup.configure(CONFIGFS / "target/srpt", **{"discovery_auth/rdma_cm_port": 5555})
    ours, theirs = ((host.sysfs / "ports/1/gids/0").read_text().strip().replace(":", "")
                    for host in (server, client))
    group = setup.configure(setup.configure(fabric / f"0x{ours}") / "tpgt_1", enable=1)
    unit = setup.configure(group / "lun/lun_0")
    setup.link(unit / "disk", disk)
    allowed = setup.configure(group / f"acls/0x{theirs[16:]:0>32}")
    setup.link(setup.configure(allowed / "lun_0") / "disk", unit)


def connect_srp(setup, client, server):
    sh("modprobe -a ib_srp sd_mod")
    guid = Path("/sys/module/ib_srpt/parameters/srpt_service_guid").read_text().strip()[2:]
    setup.do(f"printf id_ext={guid},ioc_guid={guid},dest={server.address[4]}:5555"
             f" >/sys/class/infiniband_srp/srp-{client.device}-1/add_target", "modprobe -r ib_srp")
    return _block_device("sd?")
