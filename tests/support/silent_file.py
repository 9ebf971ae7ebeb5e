# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""A FUSE file that can be opened and mapped, and that never answers a read."""
import contextlib
import ctypes
import errno
import os
import struct
import threading

from network import sh

LOOKUP, GETATTR, OPEN, READ, INIT, INTERRUPT = 1, 3, 14, 15, 26, 36
SIZE = 1 << 26


def _attributes(node):
    mode = 0o40555 if node == 1 else 0o100444
    return struct.pack("=6Q10I", node, SIZE, *4 * [0], 0, 0, 0, mode, 1, *5 * [0])


def _serve(fd):
    while True:
        _, opcode, unique, node = struct.unpack_from("=IIQQ", os.read(fd, 1 << 20))
        answer = {INIT: struct.pack("=4I2HI", 7, 22, 0, 0, 0, 0, 4096),
                  LOOKUP: struct.pack("=4Q2I", 2, 0, 3600, 3600, 0, 0) + _attributes(2),
                  GETATTR: struct.pack("=Q2I", 3600, 0, 0) + _attributes(node),
                  OPEN: bytes(16)}.get(opcode)
        if opcode not in (READ, INTERRUPT):
            error, answer = (0, answer) if answer else (-errno.ENOSYS, b"")
            with contextlib.suppress(OSError):  # the request needed no answer
                os.write(fd, struct.pack("=IiQ", 16 + len(answer), error, unique) + answer)


@contextlib.contextmanager
def silent_file(folder):
    """Gives its path. At the end, every read of it fails."""
    def serve():
        with contextlib.suppress(OSError):  # the connection has been aborted
            _serve(fd)

    sh("modprobe fuse")
    fd = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={fd},rootmode=40000,user_id=0,group_id=0,allow_other"
    assert ctypes.CDLL(None).mount(b"silent", bytes(folder), b"fuse", 0, options.encode()) == 0
    server = threading.Thread(target=serve)
    server.start()
    try:
        yield folder / "file"
    finally:
        sh(f"umount --no-canonicalize --force --lazy {folder}")
        server.join()
        os.close(fd)
