"""Sorting. Every sort is stable and puts NaN last, so `kind` and `stable` change nothing."""

from __future__ import annotations

from collections.abc import Iterable

from numpy.typing import ArrayLike

from pyfuse_cl.handle import Array, routines, storage
from pyfuse_cl.handle.access import layout_of, tape_of
from pyfuse_cl.handle.arguments import Integers, as_axis, integers
from pyfuse_cl.handle.partitions import sorted_when_seen
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.layout import Shape, is_dense, storage_order
from pyfuse_cl.promotion import INT64
from pyfuse_cl.traits import declare

__all__ = ["argpartition", "argsort", "lexsort", "partition", "sort"]

_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable", "introselect")


def _line(x: ArrayLike, axis: int | None, kind: str | None, order: None) -> tuple[Array, int]:
    if kind not in _KINDS:
        raise ValueError(f"unknown kind of sort {kind!r}")
    if order is not None:
        raise ValueError("`order` names the fields of a structured array, and these have none")
    x = as_array(x)
    if axis is None:
        return x.reshape(-1), 0
    return x, as_axis(axis, x.ndim)


def _nested(x: Array, order: Shape) -> Array:
    """`x` with its axes stored in `order`, as NumPy's result would be."""
    if is_dense(layout_of(x), order):
        return x
    result = storage.allocate(tape_of(x), x.dtype, x.shape, order)
    result[...] = x
    return result


@declare(cost=16)
def sort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """A sorted copy, along `axis` or flattened. Complex numbers go by real part, then imaginary."""
    x, axis = _line(x, axis, kind, order)
    return _nested(routines.sort(x, axis, bool(descending)), storage_order(layout_of(x)))


@declare(cost=16)
def argsort(
    x: ArrayLike,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Array:
    """The indices that sort `x`. Equal elements keep their order, also when `descending`."""
    x = as_array(x)
    x, axis = _line(x if x.ndim else x[None], axis, kind, order)
    return _nested(routines.argsort(x, axis, bool(descending)), tuple(range(x.ndim)))


def lexsort(keys: Array | Iterable[ArrayLike], /, axis: int = -1) -> Array:
    """The indices that sort by the last key, with ties broken by the keys before it."""
    arrays = as_arrays(*keys)
    if not arrays:
        raise TypeError("lexsort needs at least one key")
    if any(key.shape != arrays[0].shape for key in arrays):
        raise ValueError("lexsort: all keys must have the same shape")
    if not arrays[0].ndim:
        return argsort(arrays[0])[0]
    axis = as_axis(axis, arrays[0].ndim)
    order = routines.lexsort([(key, False) for key in arrays], axis)
    return _nested(order, tuple(range(order.ndim)))


def _only_rank(x: Array, kth: Integers, axis: int) -> int | None:
    """The rank to select, or None where the lines are to be sorted at once."""
    ranks, length = integers(kth), x.shape[axis]
    for rank in ranks:
        if x.size and not -length <= rank < length:
            raise ValueError(f"kth(={rank}) is out of bounds for an axis of {length}")
    if len(ranks) != 1 or not routines.suits_selection(x, axis):
        return None
    return ranks[0] % length


def _split(outputs: Iterable[str], x: Array, axis: int, rank: int) -> list[Array]:
    ranks = storage.fill(tape_of(x), rank, INT64, ())
    return [routines.select(output, x, ranks, axis) for output in outputs]


def partition(
    x: ArrayLike,
    /,
    kth: Integers,
    axis: int | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> Array:
    """A copy with each `kth` element in its sorted place. It is sorted throughout."""
    x, axis = _line(x, axis, kind, order)
    if (rank := _only_rank(x, kth, axis)) is None:
        return sort(x, axis)
    (split,) = _split(["partition"], x, axis, rank)
    return sorted_when_seen(_nested(split, storage_order(layout_of(x))), None, axis, rank)


def argpartition(
    x: ArrayLike,
    /,
    kth: Integers,
    axis: int | None = -1,
    kind: str = "introselect",
    order: None = None,
) -> Array:
    """The indices that partition `x`. They sort it throughout."""
    x, axis = _line(x, axis, kind, order)
    if (rank := _only_rank(x, kth, axis)) is None:
        return argsort(x, axis)
    keys, split = _split(["partition", "argpartition"], x, axis, rank)
    return sorted_when_seen(_nested(split, tuple(range(x.ndim))), keys, axis, rank)
