# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""An MPI job for an even number of ranks, each of which checks every byte that it gets."""
import random
from array import array

from mpi4py import MPI

# From inline, through copied and zero-copy eager, to rendezvous.
SIZES = (0, 1, 61, 4093, 65536, 1 << 20)


def payload(rank, size):
    return random.Random(f"{rank} {size}").randbytes(size)


def main():
    world = MPI.COMM_WORLD
    peer = world.rank ^ 1

    for size in SIZES:
        received = bytearray(size)
        world.Sendrecv(payload(world.rank, size), peer, recvbuf=received, source=peer)
        assert received == payload(peer, size), f"{size} bytes arrived wrong"

    count = 10000
    sums = array("q", bytes(8 * count))
    world.Allreduce(array("q", (i * (world.rank + 1) for i in range(count))), sums)
    assert sums == array("q", (i * sum(range(world.size + 1)) for i in range(count)))

    memory = bytearray(SIZES[-1])
    window = MPI.Win.Create(memory, comm=world)
    window.Fence()
    window.Put(payload(world.rank, len(memory)), peer)
    window.Fence()
    assert memory == payload(peer, len(memory))
    fetched, target = bytearray(len(memory)), (world.rank + 1) % world.size
    window.Lock(target, MPI.LOCK_SHARED)
    window.Get(fetched, target)
    window.Unlock(target)
    assert fetched == payload(target ^ 1, len(memory))
    window.Free()

    total = array("q", [0])
    window = MPI.Win.Create(total, comm=world)
    window.Fence()
    window.Accumulate(array("q", [world.rank + 1]), 0)
    window.Fence()
    assert total[0] == (0 if world.rank else sum(range(world.size + 1)))
    window.Free()
    print(f"rank {world.rank} has checked its payloads")


if __name__ == "__main__":
    main()
