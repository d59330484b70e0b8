"""Distinct elements, in sorted order, membership, and sets of them. Counting them waits."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.manipulation.joining import concat
from pyfuse_cl.api.manipulation.shapes import moveaxis
from pyfuse_cl.api.searching import searchsorted
from pyfuse_cl.api.statistics.histograms import extremes
from pyfuse_cl.handle import Array, elementwise, routines, storage
from pyfuse_cl.handle.access import has_float64, tape_of
from pyfuse_cl.handle.arguments import as_axis
from pyfuse_cl.handle.form import Role
from pyfuse_cl.handle.gather import gather
from pyfuse_cl.handle.reduction import reduce, scan
from pyfuse_cl.handle.scatter import run_heads, write_distinct
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.promotion import BOOL, INT64, common_dtype
from pyfuse_cl.traits import declare

__all__ = [
    "intersect1d",
    "isin",
    "setdiff1d",
    "setxor1d",
    "union1d",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]

MOST_COMPARED = 32  # candidates; with more, a binary search is less work
FEWEST_TALLIED = 2**16  # elements; with fewer, a sort costs less than one more wait


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def _at(x: Array, positions: Array) -> Array:
    return gather(x, {0: positions}, 0, trusted=True)


def _heads(ranked: Array, equal_nan: bool) -> Array:
    """Whether each element, or each row, of a sorted array differs from the one before it."""
    if ranked.ndim == 2:
        heads = storage.fill(tape_of(ranked), True, BOOL, ranked.shape[:1])
        heads[1:] = reduce("sum", ranked[1:] != ranked[:-1], 1, BOOL, False)
        return heads
    heads = run_heads(ranked)
    if equal_nan and ranked.dtype.kind in "fc":
        heads[1:] &= ranked[:-1] == ranked[:-1]
    return heads


def _tally(x: Array) -> tuple[Array, Array] | None:
    """The distinct integers and their counts with no sort, if they are many and lie close."""
    if x.dtype.kind not in "iu" or x.size < FEWEST_TALLIED:
        return None
    low, high = extremes(x)
    if (bins := int(high) - int(low) + 1) > x.size:
        return None
    counts = routines.count(storage.cast(x - low, np.dtype(f"u{x.itemsize}")), bins)
    present = routines.flat_positions(counts > 0)
    return storage.cast(present, x.dtype) + low, _at(counts, present)


@declare(cost=16)
def unique(
    x: ArrayLike,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct elements, or slices along `axis`, in order.

    If asked, a tuple adds where each first occurs, which of them each element is, and their counts.
    """
    x = as_array(x)
    tape, order = tape_of(x), None
    along = None if axis is None else as_axis(axis, x.ndim)
    if along is None or x.ndim == 1:
        wants_order = return_index or return_inverse
        if not wants_order and (tally := _tally(x)) is not None:
            return tally if return_counts else tally[0]
        items = x.reshape(-1)
        order = routines.argsort(items, 0) if wants_order else None
    else:
        slices = moveaxis(x, along, 0)
        items = slices.reshape(len(slices), math.prod(slices.shape[1:]))
        columns = [(column, False) for column in items.T[::-1]]
        order = routines.lexsort(columns, 0) if columns else storage.iota(tape, len(items))
    ranked = routines.sort(items, 0) if order is None else _at(items, order)
    heads = _heads(ranked, equal_nan)
    starts = routines.flat_positions(heads)
    results = [_at(ranked, starts)]
    if along is not None and x.ndim > 1:
        results[0] = moveaxis(results[0].reshape(len(starts), *slices.shape[1:]), 0, along)
    if return_index and order is not None:
        results.append(_at(order, starts))
    if return_inverse and order is not None:
        inverse = storage.allocate(tape, INT64, order.shape)
        write_distinct(inverse, order, scan("sum", heads, 0, INT64) - 1)
        results.append(inverse.reshape(x.shape) if along is None else inverse)
    if return_counts:
        ends = storage.fill(tape, len(items), INT64, starts.shape)
        ends[:-1] = starts[1:]
        results.append(ends - starts)
    return tuple(results) if len(results) > 1 else results[0]


def unique_all(x: ArrayLike, /) -> UniqueAllResult:
    """The distinct elements, their first positions, which each element is, and their counts."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    """The distinct elements, and how often each occurs."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    """The distinct elements, and which of them each element is."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


def unique_values(x: ArrayLike, /) -> Array:
    """The distinct elements, in order. No NaN equals another."""
    values: Array = unique(x, equal_nan=False)
    return values


def isin(
    x1: ArrayLike,
    x2: ArrayLike,
    /,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Array:
    """Whether each element of `x1` equals some element of `x2`."""
    if kind not in (None, "sort", "table"):
        raise ValueError(f"isin: kind must be None, 'sort' or 'table', not {kind!r}")
    elements, candidates = as_arrays(x1, x2)
    candidates = candidates.reshape(-1)
    if candidates.size <= MOST_COMPARED:
        found = reduce("sum", elements[..., None] == candidates, -1, BOOL, False)
    else:
        searched = elements
        if elements.dtype.kind in "iu" and candidates.dtype.kind in "iu":
            searched = storage.cast(elements, candidates.dtype)  # a wrapped value fails the `==`
        else:
            dtypes = (elements.dtype, candidates.dtype)
            candidates = storage.cast(candidates, common_dtype(dtypes, has_float64(elements)))
        table = routines.sort(candidates, 0)
        nearest = elementwise.binary("minimum", searchsorted(table, searched), table.size - 1)
        found = _at(table, nearest) == elements
    return storage.copy(~found if invert else found, order="C", role=Role.ARRAY)


def _distinct(x: Array, assume_unique: bool) -> Array:
    return x.reshape(-1) if assume_unique else unique(x)


def _kept(x: Array, mask: Array) -> Array:
    return routines.compress(mask, x, routines.true_count(mask))


def union1d(ar1: ArrayLike, ar2: ArrayLike) -> Array:
    """The distinct elements that are in either array, in order."""
    return _distinct(concat((ar1, ar2), None), False)


def intersect1d(
    ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The distinct elements that are in both arrays, in order, and if asked where each first is."""
    sides = as_arrays(ar1, ar2)
    if not return_indices:
        ranked = routines.sort(concat([_distinct(x, assume_unique) for x in sides]), 0)
        return _kept(ranked[:-1], ranked[1:] == ranked[:-1])
    (left, in_left), (right, in_right) = (
        (x.reshape(-1), storage.iota(tape_of(x), x.size)) if assume_unique else unique(x, True)
        for x in sides
    )
    both, places = concat((left, right)), concat((in_left, in_right))
    order = routines.argsort(both, 0)  # It is stable, so in each pair the left one comes first.
    ranked, places = _at(both, order), _at(places, order)
    is_pair = ranked[1:] == ranked[:-1]
    return tuple(_kept(x, is_pair) for x in (ranked[:-1], places[:-1], places[1:]))


def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    """The distinct elements of `ar1` that are not in `ar2`. `assume_unique` keeps their order."""
    left, right = as_arrays(ar1, ar2)
    left = _distinct(left, assume_unique)
    return _kept(left, isin(left, right, invert=True))


def setxor1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    """The distinct elements that are in just one of the arrays, in order."""
    ranked = routines.sort(concat([_distinct(x, assume_unique) for x in as_arrays(ar1, ar2)]), 0)
    is_alone = run_heads(ranked)
    is_alone[:-1] &= is_alone[1:]
    return _kept(ranked, is_alone)
