# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""An MPI job of two ranks. usage: mpi_loops.py ping-pong|allreduce BYTES COUNT

Prints the nanoseconds that one round trip or one reduction takes.
"""
import sys
from array import array

from mpi4py import MPI


def main(kind: str, size: int, count: int) -> None:
    world = MPI.COMM_WORLD
    mine, result = (array("d", [world.rank + 1]) * (size // 8) for _ in range(2))

    def ping_pong() -> None:
        if world.rank:
            world.Recv(result, 0)
        world.Send(mine, 1 - world.rank)
        if not world.rank:
            world.Recv(result, 1)

    step = ping_pong if kind == "ping-pong" else lambda: world.Allreduce(mine, result)
    # The first pass connects the ranks and registers their buffers.
    for _ in range(2):
        start = MPI.Wtime()
        for _ in range(count):
            step()
        seconds = MPI.Wtime() - start
    assert set(result) == {2 - world.rank if kind == "ping-pong" else 3}
    if not world.rank:
        print(f"ns {seconds * 1e9 / count}")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
