"""NumPy's functions that join arrays and split them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.creation import asarray
from pyfuse_cl.api.indexing import take
from pyfuse_cl.api.manipulation import broadcast_to, concat, moveaxis
from pyfuse_cl.api.rearranging import atleast_1d, atleast_2d, atleast_3d, ravel
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.arguments import (
    Integers,
    as_axis,
    as_number,
    as_positions,
    integers,
    is_single,
)
from pyfuse_cl.handle.shaping import along
from pyfuse_cl.handle.transfer import as_array, as_arrays, as_numpy

MOST_EMPTY_PARTS = 2**22


def hstack(tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None) -> Array:
    """The arrays side by side: vectors end to end, and others along axis 1."""
    pieces = [atleast_1d(x) for x in as_arrays(*tup)]
    return concat(pieces, 0 if pieces and pieces[0].ndim == 1 else 1, dtype=dtype)


def vstack(tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None) -> Array:
    """The arrays joined along axis 0, with vectors as rows."""
    return concat(map(atleast_2d, as_arrays(*tup)), 0, dtype=dtype)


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
    widened = (x[(*[None] * (ndim - x.ndim), ...)] for x in pieces)

    def joined(nest: Any, axis: int) -> Array:
        return concat([joined(inner, axis + 1) for inner in nest], axis) if axis else next(widened)

    return joined(arrays, -depths[0]) if depths[0] else pieces[0].copy()


def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Array:
    """A new array with `values` at the end of `axis`, or of `arr` flattened."""
    return concat((arr, values), axis)


def _with_axis(arr: ArrayLike, axis: int | None) -> tuple[Array, int]:
    x = as_array(arr)
    return (ravel(x), 0) if axis is None else (x, as_axis(axis, x.ndim))


def delete(arr: ArrayLike, obj: Any, axis: int | None = None) -> Array:
    """A new array without the slices at `obj`: positions, a slice or a mask."""
    x, axis = _with_axis(arr, axis)
    extent = x.shape[axis]
    if isinstance(obj, int | np.integer) and type(obj) is not bool and -extent <= obj < extent:
        at = int(obj) % extent
        return concat([along(x, axis, None, at), along(x, axis, at + 1, None)], axis)
    positions = obj if isinstance(obj, slice) else as_numpy(obj)
    if isinstance(positions, np.ndarray) and positions.dtype.kind != "b":
        positions = as_positions(positions, extent)
    return take(x, np.delete(np.arange(extent), positions), axis)


def insert(arr: ArrayLike, obj: Any, values: ArrayLike, axis: int | None = None) -> Array:
    """A new array with `values` put before `obj`: positions, a slice or a mask."""
    x, axis = _with_axis(arr, axis)
    extent = x.shape[axis]
    new = asarray(values, x.dtype, device=x.device)
    new = new[(*[None] * (x.ndim - new.ndim), ...)]
    positions = as_positions(obj, extent)
    if positions.ndim > 1:
        raise ValueError(f"insert takes positions in one dimension, not {positions.ndim}")
    if not positions.ndim:
        new = moveaxis(new, 0, axis)
    count = new.shape[axis] if positions.size == 1 else positions.size
    new = broadcast_to(new, (*x.shape[:axis], count, *x.shape[axis + 1 :]))
    if positions.size == 1 and -extent <= (at := positions.item()) <= extent:
        return concat([along(x, axis, None, at), new, along(x, axis, at, None)], axis)
    order = np.insert(np.arange(extent), positions, extent + np.arange(count))
    return take(concat([x, new], axis), order, axis)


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


def split(ary: ArrayLike, indices_or_sections: Integers, axis: int = 0) -> list[Array]:
    """Views cut at these positions, or into this many equal parts."""
    x = as_array(ary)
    count = as_number(indices_or_sections) if is_single(indices_or_sections) else None
    if count and x.shape[as_axis(axis, x.ndim)] % count:
        raise ValueError("array split does not result in an equal division")
    return array_split(x, indices_or_sections if count is None else count, axis)


def hsplit(ary: ArrayLike, indices_or_sections: Integers) -> list[Array]:
    """`split` along axis 1, or along a vector."""
    x = as_array(ary)
    return split(x, indices_or_sections, int(x.ndim > 1))


def vsplit(ary: ArrayLike, indices_or_sections: Integers) -> list[Array]:
    """`split` along axis 0 of an array of two or more dimensions."""
    x = as_array(ary)
    if x.ndim < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return split(x, indices_or_sections, 0)


def dsplit(ary: ArrayLike, indices_or_sections: Integers) -> list[Array]:
    """`split` along axis 2."""
    return split(ary, indices_or_sections, 2)
