"""NumPy's functions that rearrange one array, beyond those of the standard."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api import statistical
from pyfuse_cl.api.creation import asarray, zeros
from pyfuse_cl.api.manipulation import flip, moveaxis, stack, tile
from pyfuse_cl.handle import Array, shaping, storage
from pyfuse_cl.handle.access import has_float64, layout_of, tape_of
from pyfuse_cl.handle.arguments import (
    Integers,
    as_axes,
    as_axis,
    as_integer,
    as_shape,
    check_turns,
    integers,
)
from pyfuse_cl.handle.elementwise import where
from pyfuse_cl.handle.form import Role, axis_order, laid_out_form
from pyfuse_cl.handle.outputs import Out
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.layout import Layout, is_c_ordered


def ravel(a: ArrayLike, order: str = "C") -> Array:
    """The elements in one dimension: a view if they are contiguous in that order."""
    x = as_array(a)
    x = shaping.transpose(x, axis_order(order, x.ndim, layout_of(x)))
    return shaping.reshape(x, -1, copy=None if is_c_ordered(layout_of(x)) else True)


def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Array:
    """A view with two axes exchanged."""
    x = as_array(a)
    axes = list(range(x.ndim))
    first, second = (as_axis(axis, x.ndim) for axis in (axis1, axis2))
    axes[first], axes[second] = second, first
    return shaping.transpose(x, axes)


def rollaxis(a: ArrayLike, axis: int, start: int = 0) -> Array:
    """A view with `axis` moved to just before axis `start`."""
    x = as_array(a)
    axis, start = as_axis(axis, x.ndim), as_integer(start)
    start = start if start == x.ndim else as_axis(start, x.ndim)
    return moveaxis(x, axis, start - (axis < start))


def _at_least(arrays: tuple[ArrayLike, ...], widenings: list[Any]) -> Any:
    widened = [x[widenings[x.ndim]] if x.ndim < len(widenings) else x for x in map(asarray, arrays)]
    return widened[0] if len(widened) == 1 else tuple(widened)


def atleast_1d(*arrays: ArrayLike) -> Any:
    """Each array with at least one dimension."""
    return _at_least(arrays, [None])


def atleast_2d(*arrays: ArrayLike) -> Any:
    """Each array with at least two dimensions. A vector becomes a row."""
    return _at_least(arrays, [(None, None), None])


def atleast_3d(*arrays: ArrayLike) -> Any:
    """Each array with at least three dimensions. A matrix gains a last axis."""
    return _at_least(arrays, [(None, None, None), (None, ..., None), (..., None)])


def fliplr(m: ArrayLike) -> Array:
    """A view with the columns reversed."""
    return flip(m, 1)


def flipud(m: ArrayLike) -> Array:
    """A view with the rows reversed."""
    return flip(m, 0)


def rot90(m: ArrayLike, k: int = 1, axes: Integers = (0, 1)) -> Array:
    """A view turned `k` quarter turns, from the first of `axes` towards the second."""
    x = as_array(m)
    first, second = as_axes(axes, x.ndim)
    for _ in range(as_integer(k) % 4):
        x = swapaxes(flip(x, second), first, second)
    return x[...]


def resize(a: ArrayLike, new_shape: Integers) -> Array:
    """A new array of this shape, filled by repeating the elements of `a`."""
    x, shape = ravel(a), as_shape(new_shape)
    if not x.size:
        return zeros(shape, x.dtype, device=x.device)
    count = math.prod(shape)
    return tile(x, -(-count // x.size))[:count].reshape(shape)


def read_only_view(x: Array, layout: Layout) -> Array:
    return storage.view_as(
        x, laid_out_form(x.dtype, layout, has_float64(x), Role.READ_ONLY), layout.offset
    )


def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """A read-only view of the diagonal of two axes, which becomes the last axis."""
    x, offset = as_array(a), as_integer(offset)
    x = moveaxis(x, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    start, (*shape, rows, columns), (*strides, down, across) = layout_of(x)
    return read_only_view(x, Layout(start, (*shape, min(rows, columns)), (*strides, down + across)))


def trace(
    a: ArrayLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike | None = None,
    out: Out = None,
) -> Array:
    """The sum along a diagonal."""
    return statistical.sum(diagonal(a, offset, axis1, axis2), -1, dtype, out)


def diag(v: ArrayLike, k: int = 0) -> Array:
    """Diagonal `k` of a matrix, or the matrix that has a vector as diagonal `k`."""
    x, k = as_array(v), as_integer(k)
    if x.ndim == 2:
        return diagonal(x, k)
    if x.ndim != 1:
        raise ValueError(f"diag takes an array of 1 or 2 dimensions, not {x.ndim}")
    count = x.size + abs(k)
    matrix = zeros((count, count), x.dtype, device=x.device)
    position = storage.iota(tape_of(x), x.size)
    square = matrix[max(-k, 0) :, max(k, 0) :][: x.size, : x.size]
    square[...] = where(position[:, None] == position, x, False)
    return matrix


def diagflat(v: ArrayLike, k: int = 0) -> Array:
    """The matrix that has the flattened `v` as diagonal `k`."""
    return diag(ravel(v), k)


def sliding_window_view(
    x: ArrayLike, window_shape: Integers, axis: Integers | None = None
) -> Array:
    """A read-only view of every window of this shape. The window's axes come last."""
    x, widths = as_array(x), as_shape(window_shape)
    given = range(x.ndim) if axis is None else integers(axis)
    axes = as_axes(given, x.ndim, repeats=True)
    if len(axes) != len(widths):
        raise ValueError(f"a window of shape {widths} does not match {len(axes)} axes")
    start, extents, strides = layout_of(x)
    positions = list(extents)
    for slid, width in zip(axes, widths, strict=True):
        if width > positions[slid]:
            raise ValueError(f"a window of shape {widths} is larger than an array of {extents}")
        positions[slid] -= width - 1
    steps = (*strides, *[strides[slid] for slid in axes])
    return read_only_view(x, Layout(start, (*positions, *widths), steps))


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: ArrayLike, *args: Any, **kwargs: Any
) -> Array:
    """Calls `func1d` on each line along `axis`, whose place the axes of its result take."""
    x = as_array(arr)
    axis = as_axis(axis, x.ndim)
    *outer, length = (lines := moveaxis(x, axis, -1)).shape
    check_turns("apply_along_axis", math.prod(outer))
    results = [func1d(line, *args, **kwargs) for line in lines.reshape(math.prod(outer), length)]
    joined = stack(as_arrays(x, *results)[1:])
    joined = joined.reshape((*outer, *joined.shape[1:]))
    own = range(len(outer), joined.ndim)
    return moveaxis(joined, own, range(axis, axis + len(own)))
