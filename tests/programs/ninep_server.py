# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Serves one file, "data", from memory to one 9P2000.L client over RDMA. Debian has no such server.

usage: ninep_server.py ADDRESS
"""
import errno
import struct
import sys

import pyverbs.cm_enums as cm
import pyverbs.enums as e
from pyverbs.cmid import CMID, AddrInfo
from pyverbs.qp import QPCap, QPInitAttr

MESSAGE_SIZE = 65536
ERROR, OPEN, GETATTR, VERSION, ATTACH = 6, 12, 24, 100, 104
WALK, READ, WRITE, CLUNK = 110, 116, 118, 120
FOLDER, FILE = struct.pack("<BIQ", 0x80, 0, 1), struct.pack("<BIQ", 0, 0, 2)

data = bytearray()
fids = {}


def answer(kind, body):
    """Returns None for a request that it does not know."""
    fid, = struct.unpack_from("<I", body)
    if kind == VERSION:
        return struct.pack("<I", min(fid, MESSAGE_SIZE)) + body[4:]
    if kind == ATTACH:
        return fids.setdefault(fid, FOLDER)
    if kind == WALK:
        new_fid, names = struct.unpack_from("<IH", body, 4)
        fids[new_fid] = FILE if names else fids[fid]
        return struct.pack("<H", names) + FILE * names
    if kind == GETATTR:
        mode = 0o40755 if fids[fid] == FOLDER else 0o100644
        return (struct.pack("<Q", 0x7ff) + fids[fid]
                + struct.pack("<III4Q", mode, 0, 0, 1, 0, len(data), 4096) + bytes(88))
    if kind in (READ, WRITE):
        offset, count = struct.unpack_from("<QI", body, 4)
        if kind == WRITE:
            data[offset:offset + count] = body[16:]
            return struct.pack("<I", count)
        part = data[offset:offset + count]
        return struct.pack("<I", len(part)) + part
    return {OPEN: FILE + bytes(4), CLUNK: b""}.get(kind)


def main(address):
    place = AddrInfo(src=address, src_service="5640", port_space=cm.RDMA_PS_TCP,
                     flags=cm.RAI_PASSIVE)
    listener = CMID(creator=place, qp_init_attr=QPInitAttr(cap=QPCap(4, 4), sq_sig_all=1))
    listener.listen()
    client = listener.get_request()
    request, reply = client.reg_msgs(MESSAGE_SIZE), client.reg_msgs(MESSAGE_SIZE)
    client.post_recv(request)
    client.accept()
    while (wc := client.get_recv_comp()).status == e.IBV_WC_SUCCESS:
        message = request.read(wc.byte_len, 0)
        kind, tag = struct.unpack_from("<BH", message, 4)
        body = answer(kind, message[7:])
        if body is None:
            kind, body = ERROR, struct.pack("<I", errno.EOPNOTSUPP)
        reply.write(struct.pack("<IBH", 7 + len(body), kind + 1, tag) + body, 7 + len(body))
        client.post_recv(request)
        client.post_send(reply, 0, 7 + len(body))
        client.get_send_comp()


if __name__ == "__main__":
    main(sys.argv[1])
