"""Functions that make arrays of indices, or convert them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.creation.ranges import arange, meshgrid, ogrid, slice_samples
from pyfuse_cl.api.data_types import result_type
from pyfuse_cl.api.indexing.reading import as_index_mode, in_range
from pyfuse_cl.api.manipulation.joining import column_stack, concat, hstack
from pyfuse_cl.api.manipulation.shapes import broadcast_to
from pyfuse_cl.api.shared.masks import fail_if_any
from pyfuse_cl.handle import Array, routines, storage
from pyfuse_cl.handle.access import has_float64
from pyfuse_cl.handle.arguments import Integers, as_integer, as_shape, check_fits
from pyfuse_cl.handle.form import axis_order
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.layout import Shape
from pyfuse_cl.promotion import INT64, INTEGER_RANGES, available
from pyfuse_cl.stream import tape_for

__all__ = [
    "c_",
    "diag_indices",
    "diag_indices_from",
    "ix_",
    "r_",
    "ravel_multi_index",
    "tril_indices",
    "tril_indices_from",
    "triu_indices",
    "triu_indices_from",
    "unravel_index",
]


class _Joiner:
    """Indexed with arrays, numbers and slices, joins them."""

    def __init__(self, as_columns: bool) -> None:
        self._as_columns = as_columns

    def __getitem__(self, key: Any) -> Array:
        entries = key if isinstance(key, tuple) else (key,)
        if any(isinstance(entry, str) for entry in entries):
            raise ValueError("r_ and c_ take no string directives: use `concatenate`")
        device = storage.tape_among(entries).device
        given = [
            slice_samples(entry, device) if isinstance(entry, slice) else entry for entry in entries
        ]
        pieces = as_arrays(*given)
        weak = (int, float, complex)
        dtype = result_type(
            *[g if type(g) in weak else x for g, x in zip(given, pieces, strict=True)]
        )
        dtype = available(dtype, has_float64(pieces[0]))
        np.array([x for x in entries if type(x) is int], dtype)  # raises if one is out of range
        pieces = [storage.cast(x, dtype) for x in pieces]
        if self._as_columns:
            return concat([column_stack([x]) if x.ndim < 2 else x for x in pieces], -1)
        return hstack(pieces) if all(x.ndim < 2 for x in pieces) else concat(pieces)


r_ = _Joiner(as_columns=False)
c_ = _Joiner(as_columns=True)


def ix_(*args: ArrayLike) -> tuple[Array, ...]:
    """Index vectors, shaped to select their cross product."""
    vectors = as_arrays(*args)
    if any(x.ndim != 1 for x in vectors):
        raise ValueError("ix_ takes arrays of one dimension")
    vectors = [
        x if x.size or isinstance(given, Array | np.ndarray) else storage.cast(x, INT64)
        for x, given in zip(vectors, args, strict=True)
    ]
    vectors = [x.nonzero()[0] if x.dtype.kind == "b" else x for x in vectors]
    return meshgrid(*vectors, copy=False, sparse=True, indexing="ij")


def diag_indices(n: int, ndim: int = 2) -> tuple[Array, ...]:
    """The indices of the main diagonal."""
    return (arange(n),) * as_integer(ndim)


def diag_indices_from(arr: Array) -> tuple[Array, ...]:
    """The indices of the main diagonal of an array whose extents are equal."""
    if arr.ndim < 2 or len(set(arr.shape)) > 1:
        raise ValueError(f"an array of shape {arr.shape} has no main diagonal")
    return diag_indices(len(arr), arr.ndim)


def _count_below(rows: int, columns: int, k: int) -> int:
    """How many elements of a matrix lie on and below diagonal `k`."""
    a, b, c, d = (max(side, 0) for side in (rows + k, k, rows + k - columns, k - columns))
    return (a * (a + 1) - b * (b + 1) - c * (c + 1) + d * (d + 1)) // 2


def _triangle_indices(name: str, n: int, k: int, m: int | None) -> tuple[Array, ...]:
    rows, columns = (max(as_integer(extent), 0) for extent in (n, n if m is None else m))
    k, tape = as_integer(k), tape_for(None)
    # Only the rectangle around the triangle is searched, and at least half of that is inside it.
    if name == "tril_indices":
        count = _count_below(rows, columns, k)
        down, across = range(max(-k, 0), rows), range(min(columns, rows + k))
    else:
        count = _count_below(columns, rows, -k)
        down, across = range(min(rows, columns - k)), range(max(k, 0), columns)
    if not count:
        return storage.iota(tape, 0), storage.iota(tape, 0)
    check_fits(name, tape, (count,), INT64)
    i, j = ogrid[down.start : down.stop, across.start : across.stop]
    k = min(max(k, -rows), columns)
    inside = j - i <= k if name == "tril_indices" else j - i >= k
    return tuple(routines.compress(inside, broadcast_to(x, inside.shape), count) for x in (i, j))


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    """The indices on and below diagonal `k` of an `n` by `m` matrix."""
    return _triangle_indices("tril_indices", n, k, m)


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    """The indices on and above diagonal `k` of an `n` by `m` matrix."""
    return _triangle_indices("triu_indices", n, k, m)


def tril_indices_from(arr: Array, k: int = 0) -> tuple[Array, ...]:
    """The indices on and below diagonal `k` of a matrix."""
    rows, columns = arr.shape
    return tril_indices(rows, k, columns)


def triu_indices_from(arr: Array, k: int = 0) -> tuple[Array, ...]:
    """The indices on and above diagonal `k` of a matrix."""
    rows, columns = arr.shape
    return triu_indices(rows, k, columns)


def _as_indices(name: str, x: Array) -> Array:
    if x.dtype.kind not in "biu":
        raise TypeError(f"{name} takes integers, not {x.dtype}")
    return storage.copy(x, INT64)


def _inside(index: Array, extent: int, message: str) -> Array:
    fail_if_any(index, (index < 0) | (index >= extent), ValueError(message))
    return index


def _indexable(shape: Integers) -> Shape:
    extents = as_shape(shape)
    if math.prod(extents) > INTEGER_RANGES[INT64][1]:
        raise ValueError(f"an array of shape {extents} has more elements than int64 can number")
    return extents


def unravel_index(indices: ArrayLike, shape: Integers, order: str = "C") -> tuple[Array, ...]:
    """The coordinates of positions in a flattened array of this shape."""
    extents = _indexable(shape)
    flat, count = _as_indices("unravel_index", as_array(indices)), math.prod(extents)
    if not extents and (flat.ndim or flat):
        raise ValueError("a 0-d array has only the single index 0")
    flat = _inside(flat, count, f"an index is out of bounds for an array of size {count}")
    found = {}
    for axis in reversed(axis_order(order, len(extents))):
        flat, found[axis] = divmod(flat, extents[axis])
    return tuple(found[axis] for axis in range(len(extents)))


def ravel_multi_index(
    multi_index: Any, dims: Integers, mode: Any = "raise", order: str = "C"
) -> Array:
    """The positions of coordinates in a flattened array. `mode` is "raise", "wrap" or "clip"."""
    extents, coordinates = _indexable(dims), as_arrays(*multi_index)
    modes = [*map(as_index_mode, mode if isinstance(mode, list | tuple) else [mode] * len(extents))]
    if not len(coordinates) == len(modes) == len(extents):
        raise ValueError(f"ravel_multi_index needs one index and mode for each axis of {extents}")
    flat: Any = 0
    for axis in axis_order(order, len(extents)):
        index, extent = _as_indices("ravel_multi_index", coordinates[axis]), extents[axis]
        if index.size and 0 in extents:
            raise ValueError(f"an array of shape {extents} has no positions")
        if modes[axis] == "raise":
            index = _inside(index, extent, f"a coordinate is out of bounds for shape {extents}")
        flat = flat * extent + in_range("ravel_multi_index", index, extent, modes[axis])
    return as_array(flat)
