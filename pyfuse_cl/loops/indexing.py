"""Subscripts of arrays, and other views."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyfuse_cl.loops import arrays, scalars
from pyfuse_cl.loops.arrays import Grid, Index, Order, Shape
from pyfuse_cl.loops.flow import Flow
from pyfuse_cl.loops.values import (
    NONE,
    Atom,
    Known,
    Number,
    Slice,
    Strided,
    UnsupportedError,
    Value,
    constant,
)

WHOLE = Slice((), (NONE, NONE, NONE))
_NOT_ONE = "an empty slice, where one item was expected"
OUTSIDE = "an index out of range"


class _Picked(NamedTuple):
    """What an index with arrays selects."""

    view: Strided
    shape: Shape
    order: Order
    address: Callable[[Index], Atom]


def position(flow: Flow, index: Atom, extent: Atom) -> Atom:
    """An index, wrapped and checked."""
    if isinstance(index, int):
        size = index if index >= 0 else -1 - index
        flow.stop_if(size >= extent if isinstance(extent, int) else f"{size} >= {extent}", OUTSIDE)
        return index if index >= 0 else flow.add(extent, index)
    if flow.least.get(index, -1) >= 0:
        flow.stop_if(f"{index} >= {extent}", OUTSIDE)
        return index
    return flow.once(
        (index, extent), lambda name: f"POSITION({name}, {index}, {extent}, {flow.stop(OUTSIDE)})"
    )


def sliced(flow: Flow, part: Slice, extent: Atom) -> tuple[Atom, Atom, Atom]:
    """The start, the count and the step."""
    start, stop, step = [None if x == NONE else scalars.as_index(flow, x).atom for x in part.parts]
    step = 1 if step is None else step
    if all(not isinstance(x, str) for x in (start, stop, step, extent)) and step:
        fixed: list[Any] = [start, stop, step]
        found = range(int(extent))[slice(*fixed)]
        return max(found.start, 0), len(found), step
    if step == 1 and isinstance(stop, str) and flow.successors.get(start) == stop:
        flow.stop_if(f"(ulong){start} >= {extent}", _NOT_ONE)
        return start or 0, 1, 1
    flow.stop_if(
        step == 0 or (isinstance(step, str) and f"{step} <= 0"), "a step that is not positive"
    )
    is_reversed = isinstance(step, int) and step < 0
    least, most = (-1, flow.add(extent, -1)) if is_reversed else (0, extent)

    def bound(x: Atom | None, default: Atom) -> Atom:
        if x is None:
            return default
        if isinstance(x, int):
            return flow.clamp(x if x >= 0 else flow.add(extent, x), least, most)
        return flow.clamp(flow.let(f"{x} < 0 ? {x} + {extent} : {x}"), least, most)

    first, last = (
        bound(start, most if is_reversed else least),
        bound(stop, least if is_reversed else most),
    )
    return first, count_between(flow, first, last, step), step


def _is_of_one(part: Slice) -> bool:
    """As `:1`, `2:3` and `-1:` are."""
    start, stop, step = [0 if x == NONE else getattr(x, "constant", None) for x in part.parts]
    return (
        start is not None
        and stop == start + 1
        and step == 0
        and bool(stop or part.parts[1] == NONE)
    )


def count_between(flow: Flow, start: Atom, stop: Atom, step: Atom) -> Atom:
    """The length of a range."""
    if isinstance(start, int) and isinstance(stop, int) and isinstance(step, int):
        return len(range(start, stop, step))
    if step in (1, -1):
        return flow.clamp(flow.subtract(*(stop, start)[:: int(step)]), 0)
    return flow.let(f"range_length({start}, {stop}, {step})")


def _expanded(flow: Flow, x: Strided, entries: Sequence[Any]) -> list[Any]:
    """With an entry for each axis, and positions for each mask."""

    def axes_of(entry: Any) -> int:
        is_mask = isinstance(entry, Grid) and entry.dtype.kind == "b"
        return len(entry.shape) if is_mask else int(not isinstance(entry, Known))

    spare = len(x.shape) - sum(map(axes_of, entries))
    ellipses = [entry for entry in entries if isinstance(entry, Known) and entry != NONE]
    if spare < 0 or len(ellipses) > 1 or any(entry.item is not ... for entry in ellipses):
        raise UnsupportedError("that kind of index")
    found: list[Any] = []
    for entry in entries:
        if isinstance(entry, Known) and entry != NONE:
            found, spare = found + [WHOLE] * spare, 0
        elif isinstance(entry, Grid) and not entry.shape:
            raise UnsupportedError("an index with no axes")
        elif isinstance(entry, Grid) and entry.dtype.kind == "b":
            first = sum([item != NONE for item in found])
            for n, other in zip(entry.shape, x.shape[first:], strict=False):
                flow.require_equal(n, other, arrays.MISMATCH)
            found += nonzero(flow, entry)
        elif isinstance(entry, Number) and entry.dtype.kind == "b":
            raise UnsupportedError("a bool as an index")
        else:
            found.append(entry)
    return found + [WHOLE] * spare


def nonzero(flow: Flow, x: Grid) -> list[Strided]:
    x = arrays.in_memory(flow, arrays.taken(flow, x), np.dtype(bool))
    axes, count = range(len(x.shape)), flow.now(0)
    with arrays.indices(flow, x.shape, axes) as index:
        flow.write(f"{count} += {arrays.element_of(flow, x, index).atom};")
    found, place = arrays.empty(flow, np.dtype(np.intp), (flow.now(count), len(axes))), flow.now(0)
    with arrays.indices(flow, x.shape, axes) as index:
        is_set = arrays.element_of(flow, x, index).atom
        with flow.scope(f"if ({is_set})"):
            for i in index:
                flow.write(f"AT(long, {found.address} + {place}) = {i}; {place} += 8;")
    return [_basic(flow, found, [WHOLE, constant(axis)]) for axis in axes]


def _basic(flow: Flow, x: Strided, entries: Sequence[Any]) -> Strided:
    """An entry that is an array takes its whole axis."""
    address, owned, axis = x.address, set(x.owned), 0
    kept: list[tuple[Atom, Atom, int | None, float]] = []  # extent, stride, source's axis, rank
    dense = []  # for each axis: whether it is whole, or else a run
    for entry in entries:
        if entry == NONE:
            kept.append((1, 0, None, kept[-1][3] if kept else -1))
            continue
        extent, stride, source = x.shape[axis], x.strides[axis], (*x.axes, *[None] * 64)[axis]
        if isinstance(entry, Slice) and entry != WHOLE:
            start, count, step = sliced(flow, entry, extent)
            if isinstance(count, str) and _is_of_one(entry):  # so that it can be broadcast
                count = flow.require_equal(count, 1, _NOT_ONE)
            kept.append((count, flow.multiply(stride, step), None, x.order.index(axis)))
            dense.append("run" if step == 1 else "gaps")
        elif isinstance(entry, Slice | Grid):
            start = 0
            kept.append((extent, stride, source, x.order.index(axis)))
            dense.append("whole")
        else:
            index = scalars.as_index(flow, entry)
            start = position(flow, index.atom, extent)
            if index.counter and source is not None:
                owned.add((source, *index.counter))
            dense.append("one")
        address, axis = flow.add(address, flow.multiply(start, stride)), axis + 1
    if not kept:
        return Strided(
            (address, x.base, 0), x.dtype, (), True, x.homes, x.source, (), frozenset(owned)
        )
    pattern = [dense[axis] for axis in x.order]
    while pattern and pattern[0] == "one":
        del pattern[0]
    is_dense = x.is_dense and "gaps" not in pattern and set(pattern[1:]) <= {"whole"}
    shape, strides, axes, ranks = zip(*kept, strict=True)
    order = sorted(range(len(kept)), key=ranks.__getitem__)
    return arrays.view(
        flow,
        x,
        address,
        shape,
        strides,
        order,
        axes=axes,
        owned=frozenset(owned),
        is_dense=is_dense,
    )


def _picked(flow: Flow, x: Strided, entries: Sequence[Any]) -> _Picked:
    view, kept = (
        _basic(flow, x, entries),
        [entry for entry in entries if not isinstance(entry, Number)],
    )
    picks = {axis: entry for axis, entry in enumerate(kept) if isinstance(entry, Grid)}
    if any(
        p.dtype.kind not in "iu" or p.dtype == np.uint64 or p.order != tuple(sorted(p.order))
        for p in picks.values()
    ):
        raise UnsupportedError("that kind of index")
    inner = arrays.broadcast(flow, [pick.shape for pick in picks.values()])
    places = [n for n, entry in enumerate(entries) if isinstance(entry, Number | Grid)]
    first = min(picks) if places[-1] - places[0] + 1 == len(places) else 0
    rest = [axis for axis in range(len(kept)) if axis not in picks]
    moved = {axis: n + len(inner) * (n >= first) for n, axis in enumerate(rest)}
    shape = [view.shape[axis] for axis in rest]
    shape[first:first] = inner
    order = [
        *range(first, first + len(inner)),
        *[moved[axis] for axis in view.order if axis in moved],
    ]
    if rest:  # NumPy checks the positions even where it picks nothing.
        flow.stop_if(
            f"{flow.multiply(*[view.shape[axis] for axis in rest])} == 0", "an empty selection"
        )

    def address(index: Index) -> Atom:
        full = {axis: index[place] for axis, place in moved.items()}
        for axis, pick in picks.items():
            chosen = arrays.element_of(flow, pick, index[first : first + len(inner)])
            full[axis] = position(flow, scalars.cast(flow, chosen, int).atom, view.shape[axis])
        return arrays.address_of(flow, view, [full[axis] for axis in range(len(kept))])

    return _Picked(view, tuple(shape), arrays.plain_order(tuple(shape), order), address)


def _is_element(x: Strided, entries: Sequence[Any]) -> bool:
    return len(entries) == len(x.shape) and all(isinstance(entry, Number) for entry in entries)


def _whole_view(flow: Flow, x: Strided, entries: Sequence[Any]) -> Strided:
    found = _basic(flow, x, entries)
    if not found.shape:
        raise UnsupportedError("an array with no axes")
    return found


def get(flow: Flow, x: Strided, entries: Sequence[Any]) -> Value:
    full = _expanded(flow, x, entries)
    if _is_element(x, entries):
        return arrays.element_of(flow, _basic(flow, x, full), [])
    if not any(isinstance(entry, Grid) for entry in full):
        return _whole_view(flow, x, full)
    picked = _picked(flow, x, [arrays.taken(flow, entry) for entry in full])
    flow.accesses.append(picked.view)
    found = arrays.empty(flow, x.dtype, picked.shape, picked.order)
    return arrays.fill(
        flow, found, lambda i: scalars.load(flow, picked.address(i), x.dtype.type), False
    )


def put(flow: Flow, x: Strided, entries: Sequence[Any], value: Any) -> None:
    value, full = arrays.taken(flow, value), _expanded(flow, x, entries)
    if _is_element(x, entries):
        if not isinstance(value, Number):
            raise UnsupportedError("an array assigned to an element")
        target, value = _basic(flow, x, full), scalars.converted(flow, value, x.dtype.type)
        arrays.before_writing(flow, target)
        scalars.store(flow, target.address, value)
    elif not any(isinstance(entry, Grid) for entry in full):
        arrays.assign(flow, _whole_view(flow, x, full), value)
    else:
        if (
            len(entries) == 1
            and len(full) == len(x.shape)
            and len(getattr(value, "shape", ())) > 1
            and entries[0].dtype.kind == "b"
        ):
            raise UnsupportedError(arrays.MISMATCH)
        safe = [arrays.apart(flow, x, arrays.taken(flow, entry), False) for entry in full]
        picked, value = _picked(flow, x, safe), arrays.assignable(flow, value, x.dtype)
        arrays.fitted(flow, picked.shape, value)
        value = arrays.apart(flow, x, value, False)
        with arrays.indices(flow, picked.shape, picked.order) as index:
            address = picked.address(index)
            arrays.before_writing(flow, picked.view, address)
            scalars.store(
                flow,
                address,
                scalars.cast(flow, arrays.element_of(flow, value, index), x.dtype.type),
            )


def transposed(flow: Flow, x: Strided, axes: Sequence[int]) -> Strided:
    if sorted(axes) != list(range(len(x.shape))):
        raise UnsupportedError("axes that do not match")
    shape, strides, sources = [
        tuple([of[axis] for axis in axes])
        for of in (x.shape, x.strides, (*x.axes, *[None] * len(axes)))
    ]
    order = [list(axes).index(axis) for axis in x.order]
    return arrays.view(flow, x, x.address, shape, strides, order, axes=sources, is_dense=x.is_dense)  # type: ignore[arg-type]


def is_c_contiguous(flow: Flow, x: Strided) -> str | bool:
    axes = tuple(range(len(x.shape)))
    if x.is_dense and x.order == axes:
        return True
    dense = arrays.dense_strides(flow, x.dtype, x.shape, axes)
    tests = [f"({n} == 1 || {a} == {b})" for n, a, b in zip(x.shape, x.strides, dense, strict=True)]
    return f"({flow.multiply(*x.shape)} == 0 || ({' && '.join(tests)}))"


def reshaped(flow: Flow, x: Strided, shape: Sequence[Atom]) -> Strided:
    """A view of an array that is contiguous in C's order."""
    size, shape = flow.multiply(*x.shape), list(shape)
    if -1 in shape:
        place = shape.index(-1)
        rest = flow.multiply(*shape[:place], *shape[place + 1 :])
        flow.stop_if(rest <= 0 if isinstance(rest, int) else f"{rest} <= 0", arrays.MISMATCH)
        is_known = isinstance(size, int) and isinstance(rest, int)
        shape[place] = (
            int(size) // int(rest)
            if is_known
            else size
            if rest == 1
            else flow.let(f"{size} / {rest}")
        )
    for n in shape:
        flow.stop_if(n < 0 if isinstance(n, int) else f"(ulong){n} > INT_MAX", arrays.MISMATCH)
    flow.require_equal(flow.multiply(*shape), size, arrays.MISMATCH)
    axes = tuple(range(len(shape)))
    if not axes:
        raise UnsupportedError("an array with no axes")
    strides = arrays.dense_strides(flow, x.dtype, tuple(shape), axes)
    return arrays.view(flow, x, x.address, tuple(shape), strides, axes, is_dense=True)


def part_of(flow: Flow, x: Strided, which: int) -> Strided:
    """The real or the imaginary parts."""
    dtype = np.dtype(scalars.real_kind(x.dtype.type))
    address = flow.add(x.address, which * dtype.itemsize)
    atoms = address, x.base, flow.identity(False), *x.atoms[3:]
    return Strided(atoms, dtype, x.order, False, x.homes, x.source, x.axes, x.owned)
