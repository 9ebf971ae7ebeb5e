# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""An MPI job for two ranks, each of which checks every byte that it gets."""
import random
from array import array

from mpi4py import MPI

# From inline, through copied and zero-copy eager, to rendezvous.
SIZES = (0, 1, 61, 4093, 65536, 1 << 20)


def payload(rank, size):
    return random.Random(f"{rank} {size}").randbytes(size)


def main():
    world = MPI.COMM_WORLD
    assert world.size == 2
    peer = 1 - world.rank

    for size in SIZES:
        received = bytearray(size)
        world.Sendrecv(payload(world.rank, size), peer, recvbuf=received, source=peer)
        assert received == payload(peer, size), f"{size} bytes arrived wrong"

    count = 10000
    sums = array("q", bytes(8 * count))
    world.Allreduce(array("q", (i * (world.rank + 1) for i in range(count))), sums)
    assert sums == array("q", range(0, 3 * count, 3))

    memory = bytearray(SIZES[-1])
    window = MPI.Win.Create(memory, comm=world)
    window.Fence()
    window.Put(payload(world.rank, len(memory)), peer)
    window.Fence()
    assert memory == payload(peer, len(memory))
    window.Free()
    print(f"rank {world.rank} has checked its payloads")


if __name__ == "__main__":
    main()
