# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Builds parts of the last release from git's history, to be tested with this tree's others."""
import dataclasses
import shutil

from . import image

COMMIT = "82b719d"


def laid_over(current: image.Image, *targets: str) -> image.Image:
    """The same image, but with what the release's make targets install in place of this tree's."""
    folder = image.BUILD / f"release-{COMMIT}" / "-".join(targets)
    tree, staged = folder / "tree", folder / "staged"
    if not tree.exists():
        archive = image.run("git", "archive", COMMIT)
        tree.mkdir(parents=True)
        image.run("tar", "-x", cwd=tree, stdin=archive)

    shutil.rmtree(staged, ignore_errors=True)
    shutil.copytree(current.staged, staged, symlinks=True)
    image.make("-C", str(tree), *targets, f"KDIR={current.vmlinuz.parent}/build",
               f"DESTDIR={staged}", "CONFIG_DEBUG_INFO_BTF_MODULES=")
    return dataclasses.replace(current, staged=staged)
