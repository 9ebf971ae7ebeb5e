# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""An MPI job whose ranks form a ring, and each of which checks every byte that it gets."""
import random
from array import array

from mpi4py import MPI

# From inline, through copied and zero-copy eager, to rendezvous.
SIZES = (0, 1, 61, 4093, 65536, 1 << 20)


def payload(rank, size):
    return random.Random(f"{rank} {size}").randbytes(size)


def main():
    world = MPI.COMM_WORLD
    after, before = (world.rank + 1) % world.size, (world.rank - 1) % world.size

    for size in SIZES:
        received = bytearray(size)
        world.Sendrecv(payload(world.rank, size), after, recvbuf=received, source=before)
        assert received == payload(before, size), f"{size} bytes arrived wrong"

    count = 10000
    sums = array("q", bytes(8 * count))
    world.Allreduce(array("q", (i * (world.rank + 1) for i in range(count))), sums)
    assert sums == array("q", (i * sum(range(world.size + 1)) for i in range(count)))

    memory = bytearray(SIZES[-1])
    window = MPI.Win.Create(memory, comm=world)
    window.Fence()
    origin = payload(world.rank, len(memory))  # MPI may read it until the next fence
    window.Put(origin, after)
    window.Fence()
    assert memory == payload(before, len(memory))
    fetched = bytearray(len(memory))
    window.Lock(after, MPI.LOCK_SHARED)
    window.Get(fetched, after)
    window.Unlock(after)
    assert fetched == payload(world.rank, len(memory))
    window.Free()

    total = array("q", [0])
    window = MPI.Win.Create(total, comm=world)
    window.Fence()
    share = array("q", [world.rank + 1])
    window.Accumulate(share, 0)
    window.Fence()
    assert total[0] == (0 if world.rank else sum(range(world.size + 1)))
    window.Free()
    print(f"rank {world.rank} has checked its payloads")


if __name__ == "__main__":
    main()
