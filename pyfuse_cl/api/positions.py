"""Functions that find positions, or that select and write by them.

Where the size of a result depends on values, the call waits for the device to count them.
"""

from __future__ import annotations

from numpy.typing import ArrayLike

from pyfuse_cl.api.indexing import take
from pyfuse_cl.api.manipulation import stack
from pyfuse_cl.handle import Array, elementwise, pairs, routines, shaping, storage
from pyfuse_cl.handle.access import has_float64, tape_of
from pyfuse_cl.handle.arguments import as_axis, left_in_place
from pyfuse_cl.handle.form import Role, result_role
from pyfuse_cl.handle.gather import gather
from pyfuse_cl.handle.reduction import reduce, scan
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.promotion import BOOL, INT32, INT64, common_dtype


def _truths(x: ArrayLike) -> Array:
    return storage.cast(as_array(x), BOOL)


def nonzero(x: ArrayLike, /) -> tuple[Array, ...]:
    """The indices of the elements that are not zero, in C order, as an array for each axis."""
    mask = _truths(x)
    if not mask.ndim:
        raise ValueError("nonzero needs at least one dimension: use flatnonzero for a 0-d array")
    return tuple(routines.positions(mask))


def flatnonzero(x: ArrayLike, /) -> Array:
    """The positions in C order of the elements that are not zero."""
    return routines.flat_positions(_truths(x))


def argwhere(x: ArrayLike, /) -> Array:
    """The indices of the elements that are not zero, as a row for each element."""
    mask = _truths(x)
    return stack(routines.positions(mask), axis=1)[:, : mask.ndim]


def _precedes(a: Array, b: Array) -> Array:
    """Whether `a` sorts strictly before `b`."""
    if a.dtype.kind != "c":
        return (a < b) | ((b != b) & (a == a)) if a.dtype.kind == "f" else a < b
    keys = []
    for real, imaginary in (pairs.parts(a), pairs.parts(b)):
        keys.append((real != real, imaginary != imaginary, real, imaginary))
    (*leading, last) = zip(*keys, strict=True)
    before = _precedes(*last)
    for own, other in reversed(leading):
        before = _precedes(own, other) | (~_precedes(other, own) & before)
    return before


def searchsorted(
    x1: ArrayLike, x2: ArrayLike, /, side: str = "left", sorter: ArrayLike | None = None
) -> Array:
    """Where each element of `x2` would go in the sorted `x1`: before its equals, or after them."""
    table, wanted = as_arrays(x1, x2)
    if side not in ("left", "right"):
        raise ValueError(f"searchsorted: side must be 'left' or 'right', not {side!r}")
    if table.ndim != 1:
        raise ValueError(f"searchsorted: the sorted array has {table.ndim} dimensions, not 1")
    if sorter is not None:
        if (sorter := left_in_place(sorter)).shape != table.shape:
            raise ValueError("searchsorted: `sorter` must have the shape of the sorted array")
        table = take(table, sorter)
    dtype = common_dtype((table.dtype, wanted.dtype), has_float64(table))
    wanted, tape = storage.cast(wanted, dtype), tape_of(table)
    # The answer lies in [low, low + span], and the spans are the same for every element.
    span = table.size
    low = storage.fill(tape, 0, INT32 if span < 2**31 else INT64, wanted.shape)
    while span:
        step = (span + 1) // 2
        probe = storage.cast(gather(table, {0: low + (step - 1)}, 0, trusted=True), dtype)
        passed = _precedes(probe, wanted) if side == "left" else ~_precedes(wanted, probe)
        span //= 2
        low = elementwise.where(passed, low + step, low)
    return storage.copy(low, INT64, "C", result_role(low.shape))


def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> Array:
    """The bin of each element, for edges that rise or fall. With `right`, bins end inclusively."""
    values, edges = as_arrays(x, bins)
    if values.dtype.kind == "c" or edges.dtype.kind == "c":
        raise TypeError("digitize: complex numbers have no bins")
    if edges.ndim != 1:
        raise ValueError("digitize: the edges must have one dimension")
    side = "left" if right else "right"
    if not reduce("sum", _precedes(edges[1:], edges[:-1]), None, BOOL, False):
        return searchsorted(edges, values, side)
    if reduce("sum", _precedes(edges[:-1], edges[1:]), None, BOOL, False):
        raise ValueError("digitize: the edges must only rise, or only fall")
    return edges.size - searchsorted(edges[::-1], values, side)


def repeat(x: ArrayLike, /, repeats: ArrayLike, axis: int | None = None) -> Array:
    """Each slice along `axis`, or each element, as many times as `repeats` says for it."""
    x = as_array(x, storage.tape_among((x, repeats)))
    if axis is None or not x.ndim:
        x = x.reshape(-1)
    axis = 0 if axis is None else as_axis(axis, x.ndim)
    counts = left_in_place(repeats)
    if counts.dtype.kind not in "biu" and counts.size:
        raise TypeError(f"repeat: the counts must be integers, not {counts.dtype}")
    if counts.ndim > 1 or counts.size not in (1, x.shape[axis]):
        raise ValueError(f"repeat: {counts.shape} counts do not fit an axis of {x.shape[axis]}")
    negative = ValueError("repeat: a count is negative")
    if counts.size == 1:
        times = int(counts.item())
        if times < 0:
            raise negative
        head, tail = x.shape[: axis + 1], x.shape[axis + 1 :]
        wide = shaping.broadcast_to(x[(slice(None),) * len(head) + (None,)], (*head, times, *tail))
        copied = storage.copy(wide, order="C", role=Role.ARRAY)
        return copied.reshape(*head[:-1], head[-1] * times, *tail)
    counts = storage.cast(as_array(counts, tape_of(x)), INT64)
    if reduce("sum", counts < 0, None, BOOL, False):
        raise negative
    ends = scan("sum", counts, 0, INT64)
    total = int(ends[-1]) if ends.size else 0
    sources = searchsorted(ends, storage.iota(tape_of(x), total), "right")
    return gather(x, {axis: sources}, axis, trusted=True)


def put_along_axis(x: Array, indices: ArrayLike, values: ArrayLike, axis: int | None) -> None:
    """Writes `values` into each line of `x` along `axis`, at the matching line of `indices`."""
    if not isinstance(x, Array):
        raise TypeError(f"put_along_axis writes into an Array, not {type(x).__name__}")
    index = left_in_place(indices)
    if index.dtype.kind not in "iu":
        raise IndexError("put_along_axis: indices must be integers")
    if axis is None:
        flat = x.copy().reshape(-1)
        put_along_axis(flat, index, values, 0)
        x[...] = flat.reshape(x.shape)
        return
    axis = as_axis(axis, x.ndim)
    if index.ndim != x.ndim:
        raise ValueError("put_along_axis: the array and the indices differ in dimensions")
    key = [
        storage.iota(tape_of(x), extent).reshape(extent, *[1] * (x.ndim - other - 1))
        for other, extent in enumerate(x.shape)
    ]
    x[(*key[:axis], index, *key[axis + 1 :])] = values
