"""The public calls: their arguments, their routes and the shapes of their results."""

from __future__ import annotations

import operator
import weakref
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any, overload

from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from pyfuse_cl.collective import reducing, routes
from pyfuse_cl.collective.calls import RankCall, Spec
from pyfuse_cl.collective.exchange import Exchange, Parts, Router
from pyfuse_cl.collective.progress import Group, Progress
from pyfuse_cl.errors import CollectiveError
from pyfuse_cl.handle import Array, storage, transfer
from pyfuse_cl.handle.access import form_of, tape_of
from pyfuse_cl.handle.form import Role
from pyfuse_cl.handle.shaping import along
from pyfuse_cl.runtime import Device
from pyfuse_cl.stream import tape_for
from pyfuse_cl.stream.arrivals import gate
from pyfuse_cl.stream.context import current

_SENDRECV_TAG = -1


def _spec(x: Array) -> Spec:
    return Spec(x.shape, x.dtype.str)


def _beside(result: Array, x: Array) -> Array:
    return result if tape_of(result) is tape_of(x) else result.to_device(x.device)


def _with_rows(spec: Spec, rows: int) -> Spec:
    return Spec((rows, *spec.shape[1:]), spec.dtype)


def _need_rows(name: str, x: Array) -> None:
    if not x.ndim:
        raise ValueError(f"{name} splits along axis 0, which a 0-d array does not have")


def _forbid_replay() -> None:
    """A jitted function's replay repeats launches only, and would leave out the communication."""
    if trace := current.get().trace:
        trace.obstacle = "it calls a collective"


class Communicator:
    """One rank's view of a group. `world`, `run` and `split` make them.

    Every rank of the group makes the same collective calls in the same order. A result is a new
    array on the device of the input, or on `device` if there is none.
    """

    def __init__(self, progress: Progress, group: Group, device: Device) -> None:
        self._progress = progress
        self._group = group
        self._device = device
        self._splits = 0
        self._sent_to_self: defaultdict[int, deque[Array]] = defaultdict(deque)

    @property
    def rank(self) -> int:
        return self._group.rank

    @property
    def size(self) -> int:
        return len(self._group.members)

    @property
    def device(self) -> Device:
        """Where this rank's new arrays go."""
        return self._device

    @property
    def timeout(self) -> float:
        """The seconds for which this rank waits for another. It can be set."""
        return self._group.timeout

    @timeout.setter
    def timeout(self, seconds: float) -> None:
        if not seconds > 0:
            raise ValueError(f"timeout must be a positive number of seconds, not {seconds!r}")
        self._group.timeout = float(seconds)

    def __repr__(self) -> str:
        return f"<Communicator: rank {self.rank} of {self.size} on {self._device.name}>"

    @overload
    def allreduce(self, x: list[Any] | tuple[Any, ...], op: str = "sum") -> list[Array]: ...
    @overload
    def allreduce(self, x: ArrayLike, op: str = "sum") -> Array: ...
    def allreduce(self, x: Any, op: str = "sum") -> Array | list[Array]:
        """The "sum", "mean", "prod", "min" or "max" over the ranks, the same to the bit on each.

        A list or tuple of arrays gives a list, and the small ones travel together.
        """
        if isinstance(x, list | tuple):
            return self._reduce([self._array(item) for item in x], op, None)
        return self._reduce([self._array(x)], op, None)[0]

    def reduce(self, x: ArrayLike, op: str = "sum", root: int = 0) -> Array | None:
        """As `allreduce`, but only `root` gets the result. The others get None."""
        results = self._reduce([self._array(x)], op, self._rank("root", root))
        return results[0] if results else None

    def reduce_scatter(self, x: ArrayLike, op: str = "sum") -> Array:
        """This rank's share of `allreduce`, split along axis 0 as by `numpy.array_split`."""
        x = self._array(x)
        _need_rows("reduce_scatter", x)
        fold = reducing.fold_of(op)
        given = storage.cast(x, reducing.working_dtype(form_of(x), op))
        route = routes.reduce_scatter(_spec(given), fold, self.size)
        call = RankCall("reduce_scatter", (_spec(x),), reducing.options_of((form_of(x),), op))
        exchange = self._start(call, [[given]], lambda _: [route])
        spec = _with_rows(_spec(given), len(routes.share(len(x), self.size, self.rank)))
        return reducing.finished(self._result(exchange, spec, x), x.dtype, op, self.size)

    def bcast(self, x: ArrayLike | None, root: int = 0) -> Array:
        """The array of `root`. The others pass None, or one of the same shape and dtype."""
        root = self._rank("root", root)
        x = None if x is None else self._array(x)
        exchange, spec = self._from_root(
            "bcast", x, root, lambda calls: [routes.bcast(calls[root].arrays[0], root)]
        )
        return self._result(exchange, spec, x)

    def scatter(self, x: ArrayLike | None, root: int = 0) -> Array:
        """This rank's share of the array of `root`, split along axis 0 as by `array_split`."""
        root, size = self._rank("root", root), self.size
        x = None if x is None else self._array(x)
        if x is not None:
            _need_rows("scatter", x)
        exchange, spec = self._from_root(
            "scatter", x, root, lambda calls: [routes.scatter(calls[root].arrays[0], root, size)]
        )
        rows = len(routes.share(spec.shape[0], size, self.rank))
        return self._result(exchange, _with_rows(spec, rows), x)

    def allgather(self, x: ArrayLike) -> Array:
        """Every rank's array, joined along axis 0, where lengths may differ. 0-d counts as 1."""
        result = self._gather("allgather", self._array(x), None)
        assert result is not None
        return result

    def gather(self, x: ArrayLike, root: int = 0) -> Array | None:
        """As `allgather`, but only `root` gets the result. The others get None."""
        return self._gather("gather", self._array(x), self._rank("root", root))

    def alltoall(self, x: ArrayLike) -> Array:
        """This rank's share along axis 0 of every rank's array, joined in rank order."""
        x = self._array(x)
        _need_rows("alltoall", x)
        call = RankCall("alltoall", (_spec(x),))
        exchange = self._start(call, [[x]], lambda calls: [routes.alltoall(calls)])
        lengths = (call.arrays[0].shape[0] for call in exchange.calls())
        rows = sum(len(routes.share(length, self.size, self.rank)) for length in lengths)
        return self._result(exchange, _with_rows(_spec(x), rows), x)

    def send(self, x: ArrayLike, dest: int, tag: int = 0) -> None:
        """Send the values that `x` has now. It never waits for the matching `recv`."""
        self._send(self._array(x), self._rank("dest", dest), self._tag(tag))

    def recv(self, source: int, tag: int = 0) -> Array:
        """The oldest array that `source` sent with this tag. Waits only to learn its shape."""
        return self._receive(self._rank("source", source), self._tag(tag))

    def sendrecv(self, x: ArrayLike, dest: int, source: int) -> Array:
        """Send `x` to `dest`, and return what `source` passed to its own `sendrecv`."""
        x, dest, source = self._array(x), self._rank("dest", dest), self._rank("source", source)
        self._send(x, dest, _SENDRECV_TAG)
        return self._receive(source, _SENDRECV_TAG).to_device(x.device)

    def exchange_halos(
        self, x: Array, width: int = 1, axis: int = 0, periodic: bool = False
    ) -> Array:
        """Overwrite `width` cells at each end of `axis` with the neighbours' nearest inner cells.

        Unless `periodic`, the outer ends of the first and last ranks are kept. Returns `x`.
        """
        if not isinstance(x, Array):
            raise TypeError(f"exchange_halos writes into an Array, not a {type(x).__name__}")
        if form_of(x).role is Role.READ_ONLY:
            raise ValueError("exchange_halos cannot write into a read-only array")
        width, axis = operator.index(width), normalize_axis_index(axis, x.ndim)
        if width < 1 or x.shape[axis] < 3 * width:
            raise ValueError(
                f"exchange_halos needs a positive width, and room for two halos and as many inner "
                f"cells: width is {width}, and axis {axis} has length {x.shape[axis]}"
            )
        size, periodic = self.size, bool(periodic)
        low, high = along(x, axis, width, 2 * width), along(x, axis, -2 * width, -width)
        spec = _spec(low)
        shifts = [routes.shift(spec, step, size, periodic) for step in (-1, 1)]
        options = (("width", width), ("axis", axis), ("periodic", periodic))
        call = RankCall("exchange_halos", (_spec(x),), options)
        exchange = self._start(call, [[low], [high]], lambda _: shifts)
        before = (slice(None),) * axis
        if periodic or self.rank < size - 1:
            x[*before, -width:] = self._result(exchange, spec, x, part=0)
        if periodic or self.rank > 0:
            x[*before, :width] = self._result(exchange, spec, x, part=1)
        return x

    def barrier(self) -> None:
        """Wait until every rank has called it. It does not wait for any device."""
        self._start(RankCall("barrier"), [], lambda _: []).calls()

    def split(self, color: int | None, key: int = 0) -> Communicator | None:
        """The ranks with the same `color`, ordered by `key` and then by rank. None gives None."""
        color = None if color is None else operator.index(color)
        call = RankCall("split", choice=(color, operator.index(key)))
        calls = gate(lambda: self._start(call, [], lambda _: []).calls(), every_thread=True)
        self._splits += 1
        if color is None:
            return None
        choices = enumerate(call.choice for call in calls)
        chosen = sorted((own[1], rank) for rank, own in choices if own and own[0] == color)
        parent, progress = self._group, self._progress
        members = [parent.members[rank] for _, rank in chosen]
        group = Group(
            name=(*parent.name, self._splits, color),
            members=members,
            rank=members.index(parent.members[parent.rank]),
            timeout=parent.timeout,
            shares_device=progress.transport.share_device(members),
        )
        child = Communicator(progress, group, self._device)
        # MPI has room for a few thousand communicators only.
        weakref.finalize(child, progress.release, group).atexit = False
        return child

    def _array(self, x: object) -> Array:
        return x if isinstance(x, Array) else transfer.from_host(tape_for(self._device), x)

    def _rank(self, role: str, rank: int) -> int:
        rank = operator.index(rank)
        if not 0 <= rank < self.size:
            raise ValueError(f"{role}={rank}, but the ranks are 0 to {self.size - 1}")
        return rank

    @staticmethod
    def _tag(tag: int) -> int:
        if operator.index(tag) < 0:
            raise ValueError(f"tag must not be negative, and is {tag}")
        return operator.index(tag)

    def _exchange(self, beside: Array | None) -> Exchange:
        if self.size > 1:
            _forbid_replay()
        if beside is None or (self._group.shares_device and self.size > 1):
            return Exchange(self._progress, self._group, tape_for(self._device))
        return Exchange(self._progress, self._group, tape_of(beside))

    def _start(
        self, call: RankCall, parts: Parts, router: Router, beside: Array | None = None
    ) -> Exchange:
        if self.size > 1 and not self._group.is_set_up:
            self._exchange(None).set_up(call)
        exchange = self._exchange(parts[0][0] if parts else beside)
        exchange.start(call, parts, router)
        return exchange

    def _result(self, exchange: Exchange, spec: Spec, x: Array | None, part: int = 0) -> Array:
        result = exchange.result(part, spec)
        return result if x is None else _beside(result, x)

    def _reduce(self, arrays: Sequence[Array], op: str, root: int | None) -> list[Array]:
        reducing.fold_of(op)
        if len(tapes := {tape_of(x) for x in arrays}) > 1:
            names = " and ".join(tape.device.name for tape in tapes)
            raise ValueError(f"allreduce: the arrays are on different devices, {names}")
        together = self.size > 1 and not self._group.shares_device
        call, bundles = reducing.plan(tuple([form_of(x) for x in arrays]), op, root, together)
        parts = [
            [storage.cast(arrays[at], bundle.dtype) for at in bundle.positions]
            for bundle in bundles
        ]
        exchange = self._start(call, parts, lambda _: [bundle.route for bundle in bundles])
        if root not in (None, self.rank):
            return []
        results = list(arrays)
        for part, bundle in enumerate(bundles):
            for at, total in zip(
                bundle.positions, exchange.results(part, bundle.results), strict=True
            ):
                x = arrays[at]
                results[at] = reducing.finished(_beside(total, x), x.dtype, op, self.size)
        return results

    def _from_root(
        self, name: str, x: Array | None, root: int, router: Router
    ) -> tuple[Exchange, Spec]:
        if x is None and root == self.rank:
            raise ValueError(f"{name} needs an array at its root, rank {root}")
        call = RankCall(name, () if x is None else (_spec(x),), (("root", root),))
        parts = [[x]] if x is not None and root == self.rank else []
        exchange = self._start(call, parts, router, beside=x)
        return exchange, (exchange.calls()[root] if x is None else call).arrays[0]

    def _gather(self, name: str, x: Array, root: int | None) -> Array | None:
        x = x if x.ndim else x.reshape(1)
        call = RankCall(name, (_spec(x),), () if root is None else (("root", root),))
        exchange = self._start(call, [[x]], lambda calls: [routes.gather(calls, root)])
        if root not in (None, self.rank):
            return None
        rows = sum(call.arrays[0].shape[0] for call in exchange.calls())
        return self._result(exchange, _with_rows(_spec(x), rows), x)

    def _send(self, x: Array, destination: int, tag: int) -> None:
        if destination == self.rank:
            _forbid_replay()
            self._sent_to_self[tag].append(storage.copy(x, order="C", role=Role.ARRAY))
            return
        call = RankCall("send", (_spec(x),), (("dest", destination), ("tag", tag)))
        if tag == _SENDRECV_TAG:
            call = RankCall("sendrecv", call.arrays, call.options[:1])
        self._exchange(x).send(x, call, destination, tag)

    def _receive(self, source: int, tag: int) -> Array:
        call = RankCall("recv", (), (("source", source), ("tag", tag)))
        if tag == _SENDRECV_TAG:
            call = RankCall("sendrecv", (), call.options[:1])
        if source == self.rank:
            _forbid_replay()
            if not self._sent_to_self[tag]:
                raise CollectiveError(f"{call} cannot finish: rank {source} sent itself nothing")
            return self._sent_to_self[tag].popleft().to_device(self._device)
        exchange = self._exchange(None)
        exchange.receive(call, source, tag)
        return self._result(exchange, exchange.calls()[0].arrays[0], None)
