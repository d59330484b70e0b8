"""The transport between processes. The only module that imports mpi4py, which starts MPI."""

from __future__ import annotations

import functools
import hashlib
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from pyfuse_cl.collective.calls import RankCall
from pyfuse_cl.collective.routes import FOLDS
from pyfuse_cl.collective.transport import Notice, Received
from pyfuse_cl.errors import CollectiveError
from pyfuse_cl.promotion import DType
from pyfuse_cl.runtime import Bytes, find_device, queue_of

MOST_MESSAGE_BYTES = 2**30  # before MPI 4, counts and offsets are 32-bit
# Open MPI sets a group up by ordinary messages, which must not be taken for ours.
_NOTICE_TAG, _DATA_TAG, _SET_UP_TAG = 0, 1, 2
_SPIN_SECONDS = 0.0001  # Yielding in place of sleeping costs whole time slices on a busy machine.


def _pieces(data: Bytes) -> list[Bytes]:
    step = MOST_MESSAGE_BYTES
    return [data[start : start + step] for start in range(0, data.size, step)]


def start() -> None:
    """For scripts that tell mpi4py not to do so on import."""
    if not MPI.Is_initialized():
        MPI.Init_thread(MPI.THREAD_MULTIPLE)


def abort() -> None:
    """End every process of the job."""
    time.sleep(0.1)  # The launcher drops output that it has not yet passed on.
    if MPI.Is_initialized() and not MPI.Is_finalized():
        MPI.COMM_WORLD.Abort(1)


def everybody() -> MPI.Intracomm:
    return MPI.COMM_WORLD


def check_adoptable(parent: object) -> None:
    if not isinstance(parent, MPI.Comm):
        raise TypeError(f"from_mpi4py takes an mpi4py communicator, not a {type(parent).__name__}")
    if not MPI.Is_initialized() or MPI.Is_finalized():
        raise CollectiveError("from_mpi4py: MPI has not been started, or has ended")
    if parent == MPI.COMM_NULL or parent.Is_inter():
        raise ValueError("from_mpi4py takes an intracommunicator that this process belongs to")
    if parent.Get_size() > 1 and MPI.Query_thread() < MPI.THREAD_MULTIPLE:
        raise CollectiveError(
            "collectives run on a thread of their own, beside the script's MPI calls: "
            "start MPI with MPI_THREAD_MULTIPLE"
        )


@functools.cache
def attribute_key(on_free: Callable[[Any], None]) -> int:
    """For a value kept on a communicator. `on_free` is given it when that is freed."""
    return MPI.Comm.Create_keyval(delete_fn=lambda _, __, value: on_free(value))


def before_finalize(action: Callable[[], None]) -> Callable[[], None]:
    """Run `action` if the script ends MPI itself. Returns a function that runs it instead."""
    key = MPI.Comm.Create_keyval(delete_fn=lambda *_: action())
    MPI.COMM_SELF.Set_attr(key, True)
    return lambda: None if MPI.Is_finalized() else MPI.COMM_SELF.Delete_attr(key)


class MpiTransport:
    """Works on a duplicate of `parent`, so that a script's own MPI calls never meet ours."""

    must_linger = True
    connects_late = True

    def __init__(self, parent: MPI.Intracomm, limit: float, caller: str) -> None:
        self._underway: list[tuple[list[MPI.Request], object]] = []  # each with its memory
        self.rank, self.size = parent.Get_rank(), parent.Get_size()
        if self.size > 1 and MPI.Query_thread() < MPI.THREAD_SERIALIZED:
            raise CollectiveError(
                "collectives run on a thread of their own, which this MPI does not allow: "
                "start it with MPI_THREAD_MULTIPLE"
            )
        # MS-MPI has no `Idup`, so the part that can be given up is a barrier.
        request, began = parent.Ibarrier(), time.monotonic()
        while not request.Test():
            if (waited := time.monotonic() - began) > limit:
                raise CollectiveError(
                    f"rank {self.rank} waited {limit:g} s for every rank to call {caller}()"
                )
            self.pause(waited)
        self._world = parent.Dup()
        node = self._world.Split_type(MPI.COMM_TYPE_SHARED, MPI.COMM_WORLD.Get_rank())
        self.rank_on_node = node.Get_rank()
        node.Free()
        self._status = MPI.Status()

    def post(self, destination: int, notice: Notice, payload: Any = None) -> None:
        text = pickle.dumps((notice, None if payload is None else payload.host.size))
        requests = [self._world.Isend(text, destination, _NOTICE_TAG)]
        if payload is not None:
            requests += [
                self._world.Isend(p, destination, _DATA_TAG) for p in _pieces(payload.host)
            ]
        self._underway.append((requests, (text, payload)))

    def collect(self) -> Iterator[Received]:
        if self._underway:
            self._underway = [item for item in self._underway if not MPI.Request.Testall(item[0])]
        status = self._status
        while message := self._world.Improbe(MPI.ANY_SOURCE, _NOTICE_TAG, status):
            source, text = status.Get_source(), bytearray(status.Get_count())
            message.Recv(text)
            notice, nbytes = pickle.loads(text)
            if nbytes is None:
                yield Received(source, notice)
                continue
            staging = queue_of(find_device(None)).staging.take(nbytes)
            requests = [self._world.Irecv(p, source, _DATA_TAG) for p in _pieces(staging.host)]
            self._underway.append((requests, staging))
            yield Received(
                source, notice, staging, functools.partial(MPI.Request.Testall, requests)
            )

    def pause(self, waited: float) -> None:
        if waited > _SPIN_SECONDS:
            time.sleep(min(waited / 32, 0.0001 if self._underway else 0.002))

    def poll_seconds(self) -> float:
        return 0.0002 if self._underway else 0.02

    def is_quiet(self) -> bool:
        return not self._underway

    def share_device(self, members: Sequence[int]) -> bool:
        return False

    def connect(self, members: Sequence[int]) -> MpiLink:
        whole = self._world.Get_group()
        group = whole.Incl(list(members))
        try:
            return MpiLink(self._world.Create_group(group, _SET_UP_TAG))
        except NotImplementedError:  # as in MS-MPI. The first group to be set up has every rank.
            self.connects_late = False
            return MpiLink(self._world.Dup())
        finally:
            group.Free()
            whole.Free()

    def close(self) -> None:
        self._world.Free()


@functools.cache
def _operation(fold: str, dtype: DType) -> MPI.Op:
    """MPI's own only where it is known to equal NumPy's.

    Its minimum and maximum may skip a NaN, it has no arithmetic on bools, and vectorised sums of
    small integers may saturate. An op that is not marked commutative runs in rank order, so zeros
    of either sign come out the same on every rank.
    """
    if fold in ("sum", "prod") and dtype.itemsize >= 4:
        return MPI.SUM if fold == "sum" else MPI.PROD
    function = getattr(np, FOLDS[fold])

    def combine(earlier: Any, later: Any, _: MPI.Datatype) -> None:
        total = np.frombuffer(later, dtype)
        with np.errstate(all="ignore"):
            function(np.frombuffer(earlier, dtype), total, out=total)

    return MPI.Op.Create(combine, commute=False)


@functools.lru_cache(maxsize=256)
def _digests(call: RankCall) -> NDArray[np.int64]:
    """A digest and its complement, whose maxima over the ranks show whether all are the same."""
    digest = np.frombuffer(hashlib.blake2b(repr(call).encode(), digest_size=16).digest(), np.int64)
    return np.concatenate([digest, ~digest])


class MpiLink:
    """One group's MPI communicator.

    Only `propose` can be given up. The other calls block, which is faster, and are made only once
    every rank is known to have come.
    """

    def __init__(self, communicator: MPI.Intracomm) -> None:
        self._communicator = communicator
        self._rank, self._size = communicator.Get_rank(), communicator.Get_size()
        self._maxima = np.empty(4, np.int64)
        self._request = MPI.REQUEST_NULL

    def propose(self, call: RankCall) -> Callable[[], bool]:
        """Returns a test of whether every rank has proposed a call."""
        self._maxima[:] = _digests(call)
        self._request = self._communicator.Iallreduce(MPI.IN_PLACE, self._maxima, MPI.MAX)
        return self._request.Test

    def proposals(self, call: RankCall) -> list[RankCall]:
        first, second, *complements = self._maxima.tolist()
        if complements == [~first, ~second]:
            return [call] * self._size
        return self._communicator.allgather(call)

    def reduce(self, data: Bytes, dtype: DType, fold: str, root: int | None) -> None:
        """In place, at `root` or everywhere."""
        operation, values = _operation(fold, dtype), data.view(dtype)
        if root is None:
            self._communicator.Allreduce(MPI.IN_PLACE, values, operation)
        elif root == self._rank:
            self._communicator.Reduce(MPI.IN_PLACE, values, operation, root)
        else:
            self._communicator.Reduce(values, None, operation, root)

    def reduce_scatter(
        self, data: Bytes, result: Bytes, dtype: DType, fold: str, counts: list[int]
    ) -> None:
        operation = _operation(fold, dtype)
        self._communicator.Reduce_scatter(data.view(dtype), result.view(dtype), counts, operation)

    def bcast(self, data: Bytes, root: int) -> None:
        self._communicator.Bcast(data, root)

    def allgather(self, data: Bytes, result: Bytes, counts: list[int]) -> None:
        self._communicator.Allgatherv(data, (result, counts))

    def exchange(self, outgoing: Sequence[Bytes], incoming: Sequence[Bytes]) -> None:
        """Both are by rank."""
        requests = []
        for begin, parts in (
            (self._communicator.Irecv, incoming),
            (self._communicator.Isend, outgoing),
        ):
            for rank, part in enumerate(parts):
                requests += [begin(piece, rank, _DATA_TAG) for piece in _pieces(part)]
        MPI.Request.Waitall(requests)

    def split(self, members: Sequence[int], rank: int) -> MpiLink | None:
        """Every rank calls it, with its new group and its rank there. A lone rank needs no link."""
        part = self._communicator.Split(members[0] if len(members) > 1 else MPI.UNDEFINED, rank)
        return MpiLink(MPI.Intracomm(part)) if part else None

    def free(self) -> None:
        if not self._request:
            self._communicator.Free()
