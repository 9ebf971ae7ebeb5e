# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Makes what a guest boots from: a kernel, an initramfs and rove's staged files."""
import lzma
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / "build"
KERNELS = ("6.1", "6.12", "debug")
ROOT_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay")
GUEST_PROGRAMS = ("build/verbs-tests", "build/rove-load", "build/rove-stress", "build/rove-narrow")


@dataclass(frozen=True)
class Image:
    name: str
    vmlinuz: Path
    initramfs: Path
    staged: Path  # the guest copies this over its root
    module_dir: Path  # where the modules were built


def say(message: str) -> None:
    print(f"==> {message}", file=sys.stderr, flush=True)


def run(*command: str | Path, cwd: Path = TOP, stdin: bytes | None = None) -> bytes:
    """Ends the program if the command fails; that has said why on standard error."""
    environment = {k: v for k, v in os.environ.items() if k not in ("MAKEFLAGS", "MAKELEVEL")}
    environment["PATH"] += ":/usr/sbin:/sbin"
    done = subprocess.run(command, cwd=cwd, input=stdin, env=environment, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(f"{done.stdout.decode()}failed: {' '.join(map(str, command))}")
    return done.stdout


def make(*arguments: str) -> None:
    run("make", "-s", f"-j{os.cpu_count()}", *arguments)


def module_files(kernel: Path, release: str, names: tuple[str, ...]) -> list[Path]:
    """With those that they need, in the order of loading."""
    plan = run("modprobe", "-C", "/dev/null", "-d", kernel, "-S", release, "--show-depends", "-a",
               *names).decode()
    return list(dict.fromkeys(
        Path(line.split()[1]) for line in plan.splitlines() if line.startswith("insmod")))


def _write_initramfs(kernel: Path, release: str, folder: Path) -> Path:
    root = folder / "initramfs"
    shutil.rmtree(root, ignore_errors=True)
    (root / "modules").mkdir(parents=True)
    shutil.copy("/bin/busybox", root)
    shutil.copy(TOP / "scripts/rig/initramfs-init", root / "init")

    for order, path in enumerate(module_files(kernel, release, ROOT_MODULES)):
        data = path.read_bytes()
        (root / f"modules/{order:02}.ko").write_bytes(
            lzma.decompress(data) if path.suffix == ".xz" else data)

    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    archive = folder / "initramfs.cpio"
    archive.write_bytes(run("cpio", "-o", "-H", "newc", "--quiet", cwd=root, stdin=names.encode()))
    return archive


def _index_modules(kernel: Path, release: str, staged: Path) -> None:
    """Runs depmod here, where it takes seconds and not minutes, and only when it would differ."""
    modules = staged / "lib/modules" / release
    facts = run("modinfo", "-F", "depends", modules / "updates/rove.ko") + bytes(kernel)
    stamp = staged.parent / "indexed"
    if stamp.exists() and stamp.read_bytes() == facts:
        return

    stock = kernel / "lib/modules" / release
    for path in [stock / "kernel", stock / "modules.order", *stock.glob("modules.builtin"),
                 *stock.glob("modules.builtin.modinfo")]:
        (modules / path.name).unlink(missing_ok=True)
        (modules / path.name).symlink_to(path)
    run("depmod", "-b", staged, release)
    stamp.write_bytes(facts)


def build(name: str) -> Image:
    kernel = Path(run(TOP / "scripts/kernel", name).decode().strip())
    release = next((kernel / "lib/modules").iterdir()).name
    folder = BUILD / "guest" / release
    staged = folder / "staged"

    say(f"building rove for {release}")
    make("install", f"KDIR={kernel}/build", f"DESTDIR={staged}", "ROVE_KUNIT=y",
         "ROVE_TEST_NIC=y", "W=1", "KCFLAGS=-Werror")
    _index_modules(kernel, release, staged)
    return Image(name, kernel / "vmlinuz", _write_initramfs(kernel, release, folder), staged,
                 BUILD / "module" / release)


def fuzzers() -> list[Path]:
    make("fuzzers")
    return [BUILD / "fuzz" / source.stem for source in sorted(TOP.glob("tests/fuzz/*.c"))]


def applications() -> Path:
    return Path(run(TOP / "scripts/applications").decode().strip())
