"""Joining arrays, and splitting them into views."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.manipulation.shapes import atleast_1d, atleast_2d, atleast_3d, moveaxis
from pyfuse_cl.api.shared.operands import with_ndim
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.access import has_float64
from pyfuse_cl.handle.arguments import Integers, as_axis, as_number, integers, is_single
from pyfuse_cl.handle.joining import concatenated
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.shaping import along
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.promotion import common_dtype, supported
from pyfuse_cl.traits import declare

__all__ = [
    "append",
    "array_split",
    "block",
    "column_stack",
    "concat",
    "concatenate",
    "dsplit",
    "dstack",
    "hsplit",
    "hstack",
    "split",
    "stack",
    "unstack",
    "vsplit",
    "vstack",
]

MOST_EMPTY_PARTS = 2**22


def concat(
    arrays: Iterable[ArrayLike],
    /,
    axis: int | None = 0,
    out: Out = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Any = "same_kind",
) -> Array:
    """The arrays joined along `axis`, or flattened and joined if it is None."""
    pieces = as_arrays(*arrays)
    if not pieces:
        raise ValueError("need at least one array to concatenate")
    if axis is None:
        pieces, axis = [piece.reshape(-1) for piece in pieces], 0
    first = pieces[0]
    if not first.ndim:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = as_axis(axis, first.ndim)
    dtypes, float64 = tuple({piece.dtype for piece in pieces}), has_float64(first)
    if dtype is None:
        dtype = dtypes[0] if len(dtypes) == 1 else common_dtype(dtypes, float64)
    else:
        dtype = supported(dtype, float64)
    for own in dtypes:
        if (own is not dtype or casting != "same_kind") and not np.can_cast(own, dtype, casting):
            raise TypeError(f"Cannot cast {own} to {dtype} with casting rule {casting!r}")
    return deliver("concat", concatenated(pieces, axis, dtype), out, casting)


concatenate = concat


def stack(
    arrays: Iterable[ArrayLike],
    /,
    axis: int = 0,
    out: Out = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Any = "same_kind",
) -> Array:
    """Arrays of one shape, joined along a new axis."""
    pieces = as_arrays(*arrays)
    if len({piece.shape for piece in pieces}) != 1:
        raise ValueError("stack needs at least one array, and all must have the same shape")
    axis = as_axis(axis, pieces[0].ndim + 1)
    widen = (slice(None),) * axis + (None,)
    return concat([piece[widen] for piece in pieces], axis, out, dtype=dtype, casting=casting)


def hstack(
    tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None, casting: Any = "same_kind"
) -> Array:
    """The arrays side by side: vectors end to end, and others along axis 1."""
    pieces = [atleast_1d(x) for x in as_arrays(*tup)]
    return concat(pieces, 0 if pieces and pieces[0].ndim == 1 else 1, dtype=dtype, casting=casting)


def vstack(
    tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None, casting: Any = "same_kind"
) -> Array:
    """The arrays joined along axis 0, with vectors as rows."""
    return concat(map(atleast_2d, as_arrays(*tup)), 0, dtype=dtype, casting=casting)


def dstack(tup: Iterable[ArrayLike]) -> Array:
    """The arrays joined along axis 2."""
    return concat(map(atleast_3d, as_arrays(*tup)), 2)


def column_stack(tup: Iterable[ArrayLike]) -> Array:
    """The arrays joined along axis 1, with vectors as columns."""
    return concat([x.reshape(x.size, 1) if x.ndim < 2 else x for x in as_arrays(*tup)], 1)


def block(arrays: Any) -> Array:
    """One array from nested lists of blocks. The innermost lists join along the last axis."""

    def leaves(nest: Any, depth: int) -> list[tuple[Any, int]]:
        if isinstance(nest, tuple):
            raise TypeError("block takes nested lists, not tuples")
        if not isinstance(nest, list):
            return [(nest, depth)]
        if not nest:
            raise ValueError("block: a list is empty")
        return [leaf for inner in nest for leaf in leaves(inner, depth + 1)]

    given, depths = zip(*leaves(arrays, 0), strict=True)
    if len(set(depths)) > 1:
        raise ValueError("block: the lists are nested to different depths")
    pieces = as_arrays(*given)
    ndim = max(depths[0], *[x.ndim for x in pieces])
    widened = (with_ndim(x, ndim) for x in pieces)

    def joined(nest: Any, axis: int) -> Array:
        return concat([joined(inner, axis + 1) for inner in nest], axis) if axis else next(widened)

    return joined(arrays, -depths[0]) if depths[0] else pieces[0].copy()


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Array:
    """A new array with `values` at the end of `axis`, or of `arr` flattened."""
    return concat((arr, values), axis)


@declare(views="always")
def array_split(ary: ArrayLike, indices_or_sections: Integers, axis: int = 0) -> list[Array]:
    """Views cut at these positions, or into this many parts, the longer ones first."""
    x = as_array(ary)
    axis = as_axis(axis, x.ndim)
    given: Any = indices_or_sections
    if is_single(given):
        count = int(given)
        if count <= 0:
            raise ValueError("the number of sections must be larger than 0")
        if count - x.shape[axis] > MOST_EMPTY_PARTS:
            raise MemoryError(
                f"array_split: {count:,} parts are too many for {x.shape[axis]:,} slices"
            )
        length, longer = divmod(x.shape[axis], count)
        cuts = [part * length + min(part, longer) for part in range(1, count)]
    else:
        cuts = list(integers(given))
    return [along(x, axis, *ends) for ends in itertools.pairwise([0, *cuts, x.shape[axis]])]


@declare(views="always")
def split(ary: ArrayLike, indices_or_sections: Integers, axis: int = 0) -> list[Array]:
    """Views cut at these positions, or into this many equal parts."""
    x = as_array(ary)
    count = as_number(indices_or_sections) if is_single(indices_or_sections) else None
    if count and x.shape[as_axis(axis, x.ndim)] % count:
        raise ValueError("array split does not result in an equal division")
    return array_split(x, indices_or_sections if count is None else count, axis)


@declare(views="always")
def hsplit(ary: ArrayLike, indices_or_sections: Integers) -> list[Array]:
    """`split` along axis 1, or along a vector."""
    x = as_array(ary)
    return split(x, indices_or_sections, int(x.ndim > 1))


@declare(views="always")
def vsplit(ary: ArrayLike, indices_or_sections: Integers) -> list[Array]:
    """`split` along axis 0 of an array of two or more dimensions."""
    x = as_array(ary)
    if x.ndim < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return split(x, indices_or_sections, 0)


@declare(views="always")
def dsplit(ary: ArrayLike, indices_or_sections: Integers) -> list[Array]:
    """`split` along axis 2."""
    return split(ary, indices_or_sections, 2)


@declare(views="always")
def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The slices of `x` along `axis`."""
    x = as_array(x)
    if not x.ndim:
        raise ValueError("cannot unstack a 0-d array")
    return tuple(moveaxis(x, axis, 0))
