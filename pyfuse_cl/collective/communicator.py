"""The public calls: their arguments, their routes and the shapes of their results."""

from __future__ import annotations

import operator
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, overload

from numpy.typing import ArrayLike

from pyfuse_cl.collective import nests, reducing, routes
from pyfuse_cl.collective.calls import RankCall, Spec
from pyfuse_cl.collective.exchange import (
    Collective,
    Forms,
    Given,
    Receive,
    Results,
    Router,
    Send,
    connect_in_split,
)
from pyfuse_cl.collective.grid import Grid
from pyfuse_cl.collective.progress import Group, Progress
from pyfuse_cl.errors import CollectiveError
from pyfuse_cl.handle import Array, storage, transfer
from pyfuse_cl.handle.access import form_of, tape_of
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.form import Role, dense_form
from pyfuse_cl.promotion import BOOL, supported
from pyfuse_cl.runtime import Device
from pyfuse_cl.stream import Tape, tape_for
from pyfuse_cl.stream.context import forbid_replay
from pyfuse_cl.stream.waiting import gate

_SENDRECV_TAG = -1
_Blocks = TypeVar("_Blocks")


def _spec(x: Array) -> Spec:
    return Spec(x.shape, x.dtype.str)


def _like(spec: Spec, rows: int | None = None) -> Forms:
    """For one result. `rows` takes the place of the length of axis 0."""
    shape = spec.shape if rows is None else (rows, *spec.shape[1:])
    return [[dense_form(supported(spec.dtype, True), shape, None, True, Role.ARRAY)]]


def _need_rows(name: str, x: Array) -> None:
    if not x.ndim and name in ("reduce_scatter", "scatter", "alltoall"):
        raise ValueError(f"{name} splits along axis 0, which a 0-d array does not have")


def _for_all(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """Makes every call even if one fails, or the other ranks' would meet this rank's next."""
    results, errors = [], []
    for item in items:
        try:
            results.append(function(item))
        except CollectiveError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return iter(results)


class Communicator:
    """One rank's view of a group. `world`, `run` and `split` make them.

    Every rank of the group makes the same collective calls in the same order. A result is a new
    array on the device of the input, or on `device` if there is none. In place of an array, a call
    takes dicts, lists and tuples of them, nested, and returns the same containers.
    """

    def __init__(self, progress: Progress, group: Group, device: Device) -> None:
        self._progress = progress
        self._group = group
        self._device = device
        self._splits = 0
        self._sent_to_self: defaultdict[int, deque[Any]] = defaultdict(deque)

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
    def allreduce(self, x: list[Any] | tuple[Any, ...], op: str = "sum") -> list[Any]: ...
    @overload
    def allreduce(self, x: dict[Any, Any], op: str = "sum") -> dict[Any, Any]: ...
    @overload
    def allreduce(self, x: ArrayLike, op: str = "sum") -> Array: ...
    def allreduce(self, x: Any, op: str = "sum") -> Any:
        """The "sum", "mean", "prod", "min" or "max" over the ranks, the same to the bit on each.

        Any list or tuple gives a list. The small arrays of one call travel together.
        """
        if isinstance(x, list | tuple | dict):
            return self._reduce_nest(x if isinstance(x, dict) else list(x), op, None)
        return self._reduce([self._array(x)], op, None)[0]

    def reduce(self, x: Any, op: str = "sum", root: int = 0) -> Any:
        """As `allreduce`, but only `root` gets the result. The others get None."""
        root = self._rank("root", root)
        if nests.is_nest(x):
            return self._reduce_nest(x, op, root)
        results = self._reduce([self._array(x)], op, root)
        return results[0] if results else None

    def reduce_scatter(self, x: Any, op: str = "sum") -> Any:
        """This rank's share of `allreduce`, split along axis 0 as by `numpy.array_split`."""
        fold = reducing.fold_of(op)
        if nests.is_nest(x):
            return self._each(RankCall("reduce_scatter"), x, self.reduce_scatter, op)
        x = self._array(x)
        _need_rows("reduce_scatter", x)
        given = storage.cast(x, reducing.working_dtype(form_of(x), op))
        route = routes.reduce_scatter(_spec(given), fold, self.size)
        call = RankCall("reduce_scatter", (_spec(x),), reducing.options_of((form_of(x),), op))
        share = _like(_spec(given), self._share(len(x)))
        (total,) = self._collective(call, [[given]], lambda _: [route], share, x)
        return reducing.finished(total, x.dtype, op, self.size)

    def bcast(self, x: Any, root: int = 0) -> Any:
        """The array of `root`. The others pass None, or one of the same shape and dtype."""
        root = self._rank("root", root)
        return self._from_root("bcast", x, root, lambda spec: routes.bcast(spec, root), _like)

    def scatter(self, x: Any, root: int = 0) -> Any:
        """This rank's share of the array of `root`, split along axis 0 as by `array_split`."""
        root, size = self._rank("root", root), self.size
        return self._from_root(
            "scatter",
            x,
            root,
            lambda spec: routes.scatter(spec, root, size),
            lambda spec: _like(spec, self._share(spec.shape[0])),
        )

    def allgather(self, x: Any) -> Any:
        """Every rank's array, joined along axis 0, where lengths may differ. 0-d counts as 1."""
        if nests.is_nest(x):
            return self._each(RankCall("allgather"), x, self.allgather)
        return self._gather("allgather", self._array(x), None)[0]

    def gather(self, x: Any, root: int = 0) -> Any:
        """As `allgather`, but only `root` gets the result. The others get None."""
        root = self._rank("root", root)
        if nests.is_nest(x):
            joined = self._each(RankCall("gather", (), (("root", root),)), x, self.gather, root)
            return joined if root == self.rank else None
        results = self._gather("gather", self._array(x), root)
        return results[0] if results else None

    def alltoall(self, x: Any) -> Any:
        """This rank's share along axis 0 of every rank's array, joined in rank order."""
        if nests.is_nest(x):
            return self._each(RankCall("alltoall"), x, self.alltoall)
        x = self._array(x)
        _need_rows("alltoall", x)
        spec = _spec(x)

        def joined(calls: Sequence[RankCall]) -> Forms:
            return _like(spec, sum(self._share(call.arrays[0].shape[0]) for call in calls))

        call = RankCall("alltoall", (spec,))
        return self._collective(call, [[x]], lambda calls: [routes.alltoall(calls)], joined, x)[0]

    def send(self, x: Any, dest: int, tag: int = 0) -> None:
        """Send the values that `x` has now. It never waits for the matching `recv`."""
        self._send(x, self._rank("dest", dest), self._tag(tag))

    def recv(self, source: int, tag: int = 0) -> Any:
        """The oldest array that `source` sent with this tag. Waits only to learn its shape."""
        return self._receive(self._rank("source", source), self._tag(tag), self._device)

    def sendrecv(self, x: Any, dest: int, source: int) -> Any:
        """Send `x` to `dest`, and return what `source` passed to its own `sendrecv`."""
        dest, source = self._rank("dest", dest), self._rank("source", source)
        sent = self._send(x, dest, _SENDRECV_TAG)
        return self._receive(source, _SENDRECV_TAG, sent[0].device if sent else self._device)

    def grid(self, shape: int | Sequence[int], periodic: bool | Sequence[bool] = False) -> Grid:
        """The ranks as a Cartesian grid. Entries of -1 share the ranks that are left, evenly."""
        return Grid(self._collective, self.rank, self.size, shape, periodic)

    def exchange_halos(
        self, x: _Blocks, width: int = 1, axis: int = 0, periodic: bool = False
    ) -> _Blocks:
        """Overwrite `width` cells at each end of `axis` with the neighbours' nearest inner cells.

        Unless `periodic`, the outer ends of the first and last ranks are kept. Returns `x`.
        For more axes than one, see `grid`.
        """
        return self.grid(self.size, periodic).exchange_halos(x, width, axis)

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
        parent, progress = self._group, self._progress
        if color is None:
            connect_in_split(progress, parent, None)
            return None
        choices = enumerate(call.choice for call in calls)
        chosen = sorted((own[1], rank) for rank, own in choices if own and own[0] == color)
        members = [parent.members[rank] for _, rank in chosen]
        group = Group(
            name=(*parent.name, self._splits, color),
            members=members,
            rank=members.index(parent.members[parent.rank]),
            timeout=parent.timeout,
            shares_device=progress.transport.share_device(members),
        )
        connect_in_split(progress, parent, group)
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

    def _flatten(self, nest: Any, name: str) -> tuple[str, list[Array]]:
        """A bad array raises here, and not between two calls that the other ranks go on to."""
        leaves: list[Any] = []
        outline = nests.flatten(nest, leaves)
        arrays = [self._array(leaf) for leaf in leaves]
        for x in arrays:
            _need_rows(name, x)
        return outline, arrays

    def _each(self, call: RankCall, nest: Any, method: Callable[..., Any], *options: Any) -> Any:
        """A call for each array, once all ranks are known to have as many."""
        outline, arrays = self._flatten(nest, call.name)
        self._meet(call._replace(outline=outline))
        return nests.rebuild(nest, _for_all(lambda x: method(x, *options), arrays))

    def _reduce_nest(self, nest: Any, op: str, root: int | None) -> Any:
        outline, arrays = self._flatten(nest, "reduce")
        is_flat = outline == f"[{', '.join(['...'] * len(arrays))}]"
        totals = self._reduce(arrays, op, root, "" if is_flat else outline)
        return nests.rebuild(nest, iter(totals)) if root in (None, self.rank) else None

    def _reduce(
        self, arrays: Sequence[Array], op: str, root: int | None, outline: str = ""
    ) -> list[Array]:
        reducing.fold_of(op)
        if len(tapes := {tape_of(x) for x in arrays}) > 1:
            names = " and ".join(tape.device.name for tape in tapes)
            raise ValueError(f"allreduce: the arrays are on different devices, {names}")
        together = self.size > 1 and not self._group.shares_device
        call, bundles = reducing.plan(tuple([form_of(x) for x in arrays]), op, root, together)
        call = call._replace(outline=outline) if outline else call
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
        x: Any,
        root: int,
        route: Callable[[Spec], routes.Route],
        forms: Callable[[Spec], Forms],
    ) -> Any:
        """`route` and `forms` are given what the root's array is like."""
        call = RankCall(name, (), (("root", root),))

        def one(leaf: Array | None) -> Any:
            return self._from_root(name, leaf, root, route, forms)

        if nests.is_nest(x):
            return self._each(call, x, one)
        if x is not None:
            x = self._array(x)
            _need_rows(name, x)
            call, spec = call._replace(arrays=(_spec(x),)), _spec(x)
            given = [[x]] if root == self.rank else []
            return self._collective(call, given, lambda _: [route(spec)], forms(spec), x)[0]
        if root == self.rank:
            raise ValueError(f"{name} needs an array at its root, rank {root}")
        forbid_replay(f"the shape of the result of `{name}` is up to another rank")
        at_root: list[RankCall] = []

        def as_at_root(calls: Sequence[RankCall]) -> Forms:
            at_root.append(calls[root])
            return forms(calls[root].arrays[0]) if calls[root].arrays else []

        results = self._collective(
            call, [], lambda calls: [route(spec) for spec in calls[root].arrays], as_at_root, None
        )
        if outline := at_root[0].outline:
            return nests.from_outline(outline, _for_all(one, [None] * nests.count(outline)))
        return results[0]

    def _gather(self, name: str, x: Array, root: int | None) -> list[Array]:
        x = x if x.ndim else x.reshape(1)
        spec = _spec(x)

        def joined(calls: Sequence[RankCall]) -> Forms:
            return _like(spec, sum(call.arrays[0].shape[0] for call in calls))

        call = RankCall(name, (spec,), () if root is None else (("root", root),))
        results: Results = joined if root in (None, self.rank) else []
        return self._collective(call, [[x]], lambda calls: [routes.gather(calls, root)], results, x)

    def _send(self, x: Any, destination: int, tag: int) -> list[Array]:
        """A nest goes as its outline, and then its arrays. Returns those."""
        outline, arrays = self._flatten(x, "send") if nests.is_nest(x) else ("", [self._array(x)])
        if destination == self.rank:
            forbid_replay("a rank sends to itself in it")
            copies = [storage.copy(own, order="C", role=Role.ARRAY) for own in arrays]
            self._sent_to_self[tag].append((outline, copies))
            return arrays
        call = RankCall("send", (), (("dest", destination), ("tag", tag)))
        if tag == _SENDRECV_TAG:
            call = RankCall("sendrecv", (), call.options[:1])
        messages = [(call._replace(arrays=(_spec(own),)), own) for own in arrays]
        if outline:
            nothing = storage.allocate(self._tape(None), BOOL, (0,))
            messages.insert(0, (call._replace(outline=outline), nothing))
        for call, own in messages:
            send = Send(self._tape(own), self._progress, self._group, call, [], destination, tag)
            send.record([[own]])
        return arrays

    def _receive(self, source: int, tag: int, device: Device) -> Any:
        call = RankCall("recv", (), (("source", source), ("tag", tag)))
        if tag == _SENDRECV_TAG:
            call = RankCall("sendrecv", (), call.options[:1])
        if source == self.rank:
            forbid_replay("a rank sends to itself in it")
            if not self._sent_to_self[tag]:
                raise CollectiveError(f"{call} cannot finish: rank {source} sent itself nothing")
            outline, copies = self._sent_to_self[tag].popleft()
            moved = (own.to_device(device) for own in copies)
            return nests.from_outline(outline, moved) if outline else next(moved)
        forbid_replay(f"the shape of the result of `{call.name}` is up to another rank")
        sent: list[RankCall] = []

        def as_sent(calls: Sequence[RankCall]) -> Forms:
            sent.extend(calls)
            return _like(calls[0].arrays[0]) if calls[0].arrays else []

        receive = Receive(self._tape(None), self._progress, self._group, call, as_sent, source, tag)
        results = receive.record([])
        if outline := sent[0].outline:
            arrays = _for_all(
                lambda _: self._receive(source, tag, device), range(nests.count(outline))
            )
            return nests.from_outline(outline, arrays)
        return results[0].to_device(device)
