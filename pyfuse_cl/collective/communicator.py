"""The public calls: their arguments, their routes and the shapes of their results."""

from __future__ import annotations

import operator
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import Any, overload

from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from pyfuse_cl.collective import reducing, routes
from pyfuse_cl.collective.calls import RankCall, Spec
from pyfuse_cl.collective.exchange import Collective, Forms, Given, Receive, Results, Router, Send
from pyfuse_cl.collective.progress import Group, Progress
from pyfuse_cl.errors import CollectiveError
from pyfuse_cl.handle import Array, storage, transfer
from pyfuse_cl.handle.access import form_of, tape_of
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.form import Role, dense_form
from pyfuse_cl.handle.shaping import along
from pyfuse_cl.promotion import supported
from pyfuse_cl.runtime import Device
from pyfuse_cl.stream import Tape, tape_for
from pyfuse_cl.stream.context import forbid_replay
from pyfuse_cl.stream.waiting import gate

_SENDRECV_TAG = -1


def _spec(x: Array) -> Spec:
    return Spec(x.shape, x.dtype.str)


def _like(spec: Spec, rows: int | None = None) -> Forms:
    """For one result. `rows` takes the place of the length of axis 0."""
    shape = spec.shape if rows is None else (rows, *spec.shape[1:])
    return [[dense_form(supported(spec.dtype, True), shape, None, True, Role.ARRAY)]]


def _need_rows(name: str, x: Array) -> None:
    if not x.ndim:
        raise ValueError(f"{name} splits along axis 0, which a 0-d array does not have")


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
        forbid_replay("it sets a communicator's timeout")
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
        share = _like(_spec(given), self._share(len(x)))
        (total,) = self._collective(call, [[given]], lambda _: [route], share, x)
        return reducing.finished(total, x.dtype, op, self.size)

    def bcast(self, x: ArrayLike | None, root: int = 0) -> Array:
        """The array of `root`. The others pass None, or one of the same shape and dtype."""
        root = self._rank("root", root)
        x = None if x is None else self._array(x)
        return self._from_root("bcast", x, root, lambda spec: routes.bcast(spec, root), _like)

    def scatter(self, x: ArrayLike | None, root: int = 0) -> Array:
        """This rank's share of the array of `root`, split along axis 0 as by `array_split`."""
        root, size = self._rank("root", root), self.size
        x = None if x is None else self._array(x)
        if x is not None:
            _need_rows("scatter", x)
        return self._from_root(
            "scatter",
            x,
            root,
            lambda spec: routes.scatter(spec, root, size),
            lambda spec: _like(spec, self._share(spec.shape[0])),
        )

    def allgather(self, x: ArrayLike) -> Array:
        """Every rank's array, joined along axis 0, where lengths may differ. 0-d counts as 1."""
        return self._gather("allgather", self._array(x), None)[0]

    def gather(self, x: ArrayLike, root: int = 0) -> Array | None:
        """As `allgather`, but only `root` gets the result. The others get None."""
        results = self._gather("gather", self._array(x), self._rank("root", root))
        return results[0] if results else None

    def alltoall(self, x: ArrayLike) -> Array:
        """This rank's share along axis 0 of every rank's array, joined in rank order."""
        x = self._array(x)
        _need_rows("alltoall", x)
        spec = _spec(x)

        def joined(calls: Sequence[RankCall]) -> Forms:
            return _like(spec, sum(self._share(call.arrays[0].shape[0]) for call in calls))

        call = RankCall("alltoall", (spec,))
        return self._collective(call, [[x]], lambda calls: [routes.alltoall(calls)], joined, x)[0]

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
        if not is_array(x):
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
        has_next, has_previous = periodic or self.rank < size - 1, periodic or self.rank > 0
        forms = [_like(spec)[0] if wanted else [] for wanted in (has_next, has_previous)]
        halos = self._collective(call, [[low], [high]], lambda _: shifts, forms, x)
        before = (slice(None),) * axis
        if has_next:
            x[*before, -width:] = halos[0]
        if has_previous:
            x[*before, :width] = halos[-1]
        return x

    def barrier(self) -> None:
        """Wait until every rank has called it. It does not wait for any device."""
        self._meet(RankCall("barrier"))

    def split(self, color: int | None, key: int = 0) -> Communicator | None:
        """The ranks with the same `color`, ordered by `key` and then by rank. None gives None."""
        color = None if color is None else operator.index(color)
        call = RankCall("split", choice=(color, operator.index(key)))
        forbid_replay("it splits a communicator")
        calls = gate(lambda: self._meet(call), every_thread=True)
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
        return x if is_array(x) else transfer.from_host(tape_for(self._device), x)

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

    def _share(self, rows: int) -> int:
        return len(routes.share(rows, self.size, self.rank))

    def _tape(self, beside: Array | None) -> Tape:
        """Where a call's results arrive."""
        if beside is None or (self._group.shares_device and self.size > 1):
            return tape_for(self._device)
        return tape_of(beside)

    def _collective(
        self, call: RankCall, given: Given, router: Router, results: Results, beside: Array | None
    ) -> list[Array]:
        """The results, on the device of `beside`."""
        tape = self._tape(beside)
        arrays = Collective(tape, self._progress, self._group, call, results, router).record(given)
        if beside is None or tape is tape_of(beside):
            return arrays
        return [result.to_device(beside.device) for result in arrays]

    def _meet(self, call: RankCall) -> list[RankCall]:
        """Waits for every rank's call, and moves no data."""
        made: list[RankCall] = []

        def note(calls: Sequence[RankCall]) -> Forms:
            made[:] = calls
            return []

        self._collective(call, [], lambda _: [], note, None)
        return made

    def _reduce(self, arrays: Sequence[Array], op: str, root: int | None) -> list[Array]:
        reducing.fold_of(op)
        if len(tapes := {tape_of(x) for x in arrays}) > 1:
            names = " and ".join(tape.device.name for tape in tapes)
            raise ValueError(f"allreduce: the arrays are on different devices, {names}")
        together = self.size > 1 and not self._group.shares_device
        call, bundles = reducing.plan(tuple([form_of(x) for x in arrays]), op, root, together)
        given = [[storage.cast(arrays[at], own.dtype) for at in own.positions] for own in bundles]
        forms = [own.results for own in bundles] if root in (None, self.rank) else []
        beside = arrays[0] if arrays else None
        totals = self._collective(call, given, lambda _: [b.route for b in bundles], forms, beside)
        by_position = dict(zip([at for b in bundles for at in b.positions], totals, strict=False))
        return [
            reducing.finished(by_position[at], arrays[at].dtype, op, self.size)
            for at in range(len(totals))
        ]

    def _from_root(
        self,
        name: str,
        x: Array | None,
        root: int,
        route: Callable[[Spec], routes.Route],
        forms: Callable[[Spec], Forms],
    ) -> Array:
        """`route` and `forms` are given what the root's array is like."""
        if x is None and root == self.rank:
            raise ValueError(f"{name} needs an array at its root, rank {root}")
        call = RankCall(name, () if x is None else (_spec(x),), (("root", root),))
        given = [[x]] if x is not None and root == self.rank else []
        results = (lambda calls: forms(calls[root].arrays[0])) if x is None else forms(_spec(x))
        return self._collective(call, given, lambda c: [route(c[root].arrays[0])], results, x)[0]

    def _gather(self, name: str, x: Array, root: int | None) -> list[Array]:
        x = x if x.ndim else x.reshape(1)
        spec = _spec(x)

        def joined(calls: Sequence[RankCall]) -> Forms:
            return _like(spec, sum(call.arrays[0].shape[0] for call in calls))

        call = RankCall(name, (spec,), () if root is None else (("root", root),))
        results: Results = joined if root in (None, self.rank) else []
        return self._collective(call, [[x]], lambda calls: [routes.gather(calls, root)], results, x)

    def _send(self, x: Array, destination: int, tag: int) -> None:
        if destination == self.rank:
            forbid_replay("a rank sends to itself in it")
            self._sent_to_self[tag].append(storage.copy(x, order="C", role=Role.ARRAY))
            return
        call = RankCall("send", (_spec(x),), (("dest", destination), ("tag", tag)))
        if tag == _SENDRECV_TAG:
            call = RankCall("sendrecv", call.arrays, call.options[:1])
        Send(self._tape(x), self._progress, self._group, call, [], destination, tag).record([[x]])

    def _receive(self, source: int, tag: int) -> Array:
        call = RankCall("recv", (), (("source", source), ("tag", tag)))
        if tag == _SENDRECV_TAG:
            call = RankCall("sendrecv", (), call.options[:1])
        if source == self.rank:
            forbid_replay("a rank sends to itself in it")
            if not self._sent_to_self[tag]:
                raise CollectiveError(f"{call} cannot finish: rank {source} sent itself nothing")
            return self._sent_to_self[tag].popleft().to_device(self._device)

        def as_sent(calls: Sequence[RankCall]) -> Forms:
            return _like(calls[0].arrays[0])

        receive = Receive(self._tape(None), self._progress, self._group, call, as_sent, source, tag)
        return receive.record([])[0]
