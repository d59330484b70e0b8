"""Sorting. Every sort is stable and puts NaN last, so `kind` and `stable` change nothing."""

from __future__ import annotations

from collections.abc import Iterable

from numpy.typing import ArrayLike

from pyfuse_cl.handle import Array, routines, storage
from pyfuse_cl.handle.access import layout_of, tape_of
from pyfuse_cl.handle.arguments import Integers, as_axis, integers
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.layout import Shape, is_dense, storage_order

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


def _check_ranks(x: Array, kth: Integers, axis: int) -> None:
    for rank in integers(kth):
        if x.size and not -x.shape[axis] <= rank < x.shape[axis]:
            raise ValueError(f"kth(={rank}) is out of bounds for an axis of {x.shape[axis]}")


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
    _check_ranks(x, kth, axis)
    return sort(x, axis)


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
    _check_ranks(x, kth, axis)
    return argsort(x, axis)
