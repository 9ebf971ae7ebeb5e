# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Makes what a guest boots from: a kernel, an initramfs and rove's staged files."""
import fcntl
import lzma
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / "build"
OLDEST, NEWEST = "6.1", "7.3"
USER_MODE = "lab"  # the one kernel that is a program, and needs no QEMU
KERNEL_HELP = ("a name that scripts/cache/kernel knows, such as 6.1, 7.3, 7.3-rt, 7.3-arm64 or"
               f" debug; {USER_MODE} is User-Mode Linux")
ROOT_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay")
SOURCES = ("Kbuild", "Makefile", "include", "kernel", "providers", "tools",
           "scripts/rig/initramfs-init")


@dataclass(frozen=True)
class Image:
    name: str
    vmlinuz: Path
    initramfs: Path  # which User-Mode Linux has no use for
    staged: Path  # the guest copies this over its root
    module_dir: Path  # where the modules were built
    programs: Path  # where the test programs are built
    arm64_root: Path | None  # whose /usr the guest has in place of this machine's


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


def cached(script: str, *arguments: str) -> Path:
    """The folder that a script of scripts/cache/ has filled."""
    return Path(run(TOP / "scripts/cache" / script, *arguments).decode().strip())


def link_cached(script: str) -> None:
    """Puts that folder where a guest finds it: in the build's, under the script's name."""
    BUILD.mkdir(exist_ok=True)
    (BUILD / script).unlink(missing_ok=True)
    (BUILD / script).symlink_to(cached(script))


def _cross_variables(root: Path | None) -> list[str]:
    if not root:
        return []
    prefix = cached("toolchain", "trixie", "arm64") / "usr/bin/aarch64-linux-gnu"
    return ["BUILD=build/arm64", f"CC={prefix}-gcc --sysroot={root}",
            f"CXX={prefix}-g++ --sysroot={root}",
            "PROVIDER_DIR=/usr/lib/aarch64-linux-gnu/libibverbs"]


def make_test_programs(image: Image) -> None:
    names = ["listen-first.so", "verbs-tests", "rove-bugs", "rove-crowd", "rove-load",
             "rove-stress"]
    names += [] if image.arm64_root else ["rove-bugs-asan", "rove-narrow"]
    make(*_cross_variables(image.arm64_root),
         *(str((image.programs / name).relative_to(TOP)) for name in names))


def module_files(kernel: Path, release: str, names: tuple[str, ...]) -> list[Path]:
    """With those that they need, in the order of loading."""
    plan = run("modprobe", "-C", "/dev/null", "-d", kernel, "-S", release, "--show-depends", "-a",
               *names).decode()
    return list(dict.fromkeys(
        Path(line.split()[1]) for line in plan.splitlines() if line.startswith("insmod")))


def _write_initramfs(kernel: Path, release: str, archive: Path, userland: Path) -> None:
    root = archive.with_suffix("")
    shutil.rmtree(root, ignore_errors=True)
    (root / "modules").mkdir(parents=True)
    shutil.copy(userland / "bin/busybox", root)
    shutil.copy(TOP / "scripts/rig/initramfs-init", root / "init")

    for order, path in enumerate(module_files(kernel, release, ROOT_MODULES)):
        data = path.read_bytes()
        (root / f"modules/{order:02}.ko").write_bytes(
            lzma.decompress(data) if path.suffix == ".xz" else data)

    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    archive.write_bytes(run("cpio", "-o", "-H", "newc", "--quiet", cwd=root, stdin=names.encode()))


def _index_modules(kernel: Path, release: str, staged: Path) -> None:
    """Runs depmod here, where it takes seconds and not minutes, and only when it would differ."""
    modules = staged / "lib/modules" / release
    facts = bytes(kernel) + b"".join(run("modinfo", "-F", field, modules / "updates/rove.ko")
                                     for field in ("alias", "depends"))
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


def existing(name: str) -> Image:
    """Where build() puts its parts. Several guests may use an image, but not while it is built."""
    kernel = cached("kernel", name)
    arm64_root = cached("arm64-root") if "arm64" in name else None
    release = next((kernel / "lib/modules").iterdir()).name
    folder = BUILD / "guest" / release
    return Image(name, kernel / "vmlinuz", folder / "initramfs.cpio", folder / "staged",
                 BUILD / "module" / release, BUILD / "arm64" if arm64_root else BUILD, arm64_root)


def build(name: str) -> Image:
    image = existing(name)
    kernel, release = image.vmlinuz.parent, image.module_dir.name

    say(f"building rove for {release}")
    # The kernel's headers choose the module's compiler, so it is built apart from the programs.
    kind = ["ARCH=um"] if name == USER_MODE else ["ROVE_KUNIT=y", "ROVE_TEST_MODULES=y"]
    make("install-module", f"KDIR={kernel}/build", f"DESTDIR={image.staged}", *kind, "W=1",
         "KCFLAGS=-Werror -g0", "CONFIG_DEBUG_INFO_BTF_MODULES=")
    make("install-provider", "install-tool", f"DESTDIR={image.staged}",
         *_cross_variables(image.arm64_root))
    _index_modules(kernel, release, image.staged)
    if name == USER_MODE:
        image.initramfs.touch()  # current() goes by its time
    else:
        _write_initramfs(kernel, release, image.initramfs, image.arm64_root or Path("/"))
    return image


def current(name: str) -> Image:
    """As build(), but at no cost while no source has changed, and safe beside other callers."""
    image = existing(name)
    image.initramfs.parent.mkdir(parents=True, exist_ok=True)
    sources = [file for source in SOURCES for file in [TOP / source, *(TOP / source).rglob("*")]]
    with (image.initramfs.parent / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        built = image.initramfs.stat().st_mtime if image.initramfs.exists() else 0
        if any(file.stat().st_mtime >= built for file in [*sources, image.vmlinuz]):
            build(name)
    return image


def fuzzers() -> list[Path]:
    make("fuzzers")
    return [BUILD / "fuzz" / source.stem for source in sorted(TOP.glob("tests/unit/fuzz/*.c*"))]


def applications() -> Path:
    return cached("applications")
