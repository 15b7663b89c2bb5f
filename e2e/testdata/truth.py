"""mpi4py, which loads the MPI library long after the process has started."""

import os
import pickle
import time
from pathlib import Path

from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
following, previous = (rank + 1) % size, (rank - 1) % size
lines: list[str] = []

# mpi4py makes the large-count calls where the library has them.
SUFFIX = "_c" if MPI.Get_version() >= (4, 0) else ""


def called(op: str) -> None:
    lines.append(f"call {op} 0 -")


def moved(role: str, op: str, nbytes: int, peer: int = 0, tag: int = 0) -> None:
    called(op + SUFFIX)
    lines.append(f"{role} {op}{SUFFIX} {peer} {tag} {nbytes} truth.py")


def wait_at_gate() -> None:
    lines.append("gate")
    Path(f"waiting.{rank}").touch()
    while not os.path.exists("go"):
        time.sleep(0.005)


def buffers(reverse: MPI.Intracomm, holey: MPI.Datatype) -> None:
    sent, got = bytearray(4096), bytearray(4096)
    request = reverse.Irecv([got, 50, holey], MPI.ANY_SOURCE, MPI.ANY_TAG)
    moved("receive", "MPI_Irecv", 24 * (2 + previous), previous, 1)
    reverse.Send([sent, 2 + rank, holey], size - 1 - following, 1)
    moved("send", "MPI_Send", 24 * (2 + rank), following, 1)
    request.Wait()
    called("MPI_Wait")

    reverse.Allreduce(MPI.IN_PLACE, [got, 7, MPI.DOUBLE])
    moved("other", "MPI_Allreduce", 56)
    world.Alltoall([sent, 5, MPI.INT], [got, 5, MPI.INT])
    moved("other", "MPI_Alltoall", 20 * size)


def objects() -> None:
    def pickled_size(sender: int) -> int:
        return len(pickle.dumps(list(range(10 + sender)), MPI.pickle.PROTOCOL))

    request = world.isend(list(range(10 + rank)), following, 2)
    moved("send", "MPI_Isend", pickled_size(rank), following, 2)
    world.recv()
    called("MPI_Mprobe")
    moved("receive", "MPI_Mrecv", pickled_size(previous), previous, 2)
    request.Wait()
    called("MPI_Wait")


def main() -> None:
    reverse = world.Split(0, -rank)
    holey = MPI.INT.Create_vector(3, 2, 5).Commit()
    wait_at_gate()
    buffers(reverse, holey)
    objects()
    Path(f"truth.{rank}").write_text("\n".join(lines) + "\n")


main()
