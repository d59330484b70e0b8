"""Shapes and axes. What gives a view in NumPy gives a view here."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl import layout
from pyfuse_cl.api.creation.from_data import asarray
from pyfuse_cl.api.shared.operands import described
from pyfuse_cl.handle import Array, shaping
from pyfuse_cl.handle.access import layout_of
from pyfuse_cl.handle.arguments import (
    Integers,
    as_axes,
    as_axis,
    as_integer,
    as_shape,
    integers,
    is_single,
)
from pyfuse_cl.handle.form import axis_order
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.layout import Shape, is_c_ordered
from pyfuse_cl.traits import declare

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "expand_dims",
    "matrix_transpose",
    "moveaxis",
    "ndim",
    "permute_dims",
    "ravel",
    "reshape",
    "rollaxis",
    "shape",
    "size",
    "squeeze",
    "swapaxes",
    "transpose",
]


@declare(views="always")
def shape(a: ArrayLike) -> Shape:
    """The extent of each axis."""
    return tuple(described(a).shape)


@declare(views="always")
def ndim(a: ArrayLike) -> int:
    """The number of axes."""
    return len(shape(a))


@declare(views="always")
def size(a: ArrayLike, axis: Integers | None = None) -> int:
    """The number of elements, in all or along `axis`."""
    extents = shape(a)
    axes = range(len(extents)) if axis is None else as_axes(axis, len(extents))
    return int(np.prod([extents[chosen] for chosen in axes], dtype=object))


@declare(views="always")
def reshape(
    x: ArrayLike, /, shape: Integers, order: str = "C", *, copy: bool | None = None
) -> Array:
    """The same elements with a new shape: a view wherever the strides allow one."""
    return shaping.reshape(as_array(x), shape, order, copy)


@declare(views="always")
def ravel(a: ArrayLike, order: str = "C") -> Array:
    """The elements in one dimension: a view if they are contiguous in that order."""
    x = as_array(a)
    x = shaping.transpose(x, axis_order(order, x.ndim, layout_of(x)))
    return shaping.reshape(x, -1, copy=None if is_c_ordered(layout_of(x)) else True)


@declare(views="always")
def permute_dims(x: ArrayLike, /, axes: Integers | None = None) -> Array:
    """A view with the axes in this order, or reversed."""
    return shaping.transpose(as_array(x), axes)


transpose = permute_dims


@declare(views="always")
def matrix_transpose(x: ArrayLike, /) -> Array:
    """A view with the last two axes swapped."""
    return shaping.matrix_transpose(as_array(x))


@declare(views="always")
def moveaxis(x: ArrayLike, /, source: Integers, destination: Integers) -> Array:
    """A view with the `source` axes moved to `destination`, and the others in their old order."""
    x = as_array(x)
    sources, destinations = as_axes(source, x.ndim), as_axes(destination, x.ndim)
    if len(sources) != len(destinations):
        raise ValueError("moveaxis: source and destination must have the same number of axes")
    moved = dict(zip(destinations, sources, strict=True))
    others = (axis for axis in range(x.ndim) if axis not in sources)
    return shaping.transpose(x, [moved[a] if a in moved else next(others) for a in range(x.ndim)])


@declare(views="always")
def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Array:
    """A view with two axes exchanged."""
    x = as_array(a)
    axes = list(range(x.ndim))
    first, second = (as_axis(axis, x.ndim) for axis in (axis1, axis2))
    axes[first], axes[second] = second, first
    return shaping.transpose(x, axes)


@declare(views="always")
def rollaxis(a: ArrayLike, axis: int, start: int = 0) -> Array:
    """A view with `axis` moved to just before axis `start`."""
    x = as_array(a)
    axis, start = as_axis(axis, x.ndim), as_integer(start)
    start = start if start == x.ndim else as_axis(start, x.ndim)
    return moveaxis(x, axis, start - (axis < start))


@declare(views="always")
def expand_dims(x: ArrayLike, /, axis: Integers = 0) -> Array:
    """A view with new axes of extent 1 at these positions of the result."""
    x, given = as_array(x), integers(axis)
    ndim = x.ndim + len(given)
    added = as_axes(given, ndim)
    return x[(*[None if position in added else slice(None) for position in range(ndim)], ...)]


@declare(views="always")
def squeeze(x: ArrayLike, /, axis: Integers | None = None) -> Array:
    """A view without these axes of extent 1, or without all of them."""
    x = as_array(x)
    if axis is None or (not x.ndim and is_single(axis) and integers(axis) in ((0,), (-1,))):
        dropped = tuple(position for position, extent in enumerate(x.shape) if extent == 1)
    else:
        dropped = as_axes(axis, x.ndim)
    if any(x.shape[position] != 1 for position in dropped):
        raise ValueError("cannot squeeze out an axis whose size is not 1")
    return x[(*[0 if position in dropped else slice(None) for position in range(x.ndim)], ...)]


def broadcast_shapes(*shapes: Integers) -> Shape:
    """The shape that all of `shapes` stretch to."""
    return layout.broadcast_shapes(*map(as_shape, shapes))


@declare(views="always")
def broadcast_to(x: ArrayLike, /, shape: Integers) -> Array:
    """A read-only view of `x` stretched to `shape`."""
    return shaping.broadcast_to(as_array(x), as_shape(shape))


@declare(views="always")
def broadcast_arrays(*arrays: ArrayLike) -> tuple[Array, ...]:
    """The arrays stretched to one shape. Those that had to stretch are read-only views."""
    converted = as_arrays(*arrays)
    shape = layout.broadcast_shapes(*[x.shape for x in converted])
    return tuple(x if x.shape == shape else shaping.broadcast_to(x, shape) for x in converted)


def _at_least(arrays: tuple[ArrayLike, ...], widenings: list[Any]) -> Any:
    widened = [x[widenings[x.ndim]] if x.ndim < len(widenings) else x for x in map(asarray, arrays)]
    return widened[0] if len(widened) == 1 else tuple(widened)


@declare(views="always")
def atleast_1d(*arrays: ArrayLike) -> Any:
    """Each array with at least one dimension."""
    return _at_least(arrays, [None])


@declare(views="always")
def atleast_2d(*arrays: ArrayLike) -> Any:
    """Each array with at least two dimensions. A vector becomes a row."""
    return _at_least(arrays, [(None, None), None])


@declare(views="always")
def atleast_3d(*arrays: ArrayLike) -> Any:
    """Each array with at least three dimensions. A matrix gains a last axis."""
    return _at_least(arrays, [(None, None, None), (None, ..., None), (..., None)])
