"""Functions that rearrange and join arrays. Those that give views in NumPy give views here."""

from __future__ import annotations

import operator
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl import layout
from pyfuse_cl.handle import Array, shaping, storage
from pyfuse_cl.handle.access import has_float64
from pyfuse_cl.handle.arguments import (
    Integers,
    as_axes,
    as_axis,
    as_shape,
    integers,
    is_single,
)
from pyfuse_cl.handle.form import Role
from pyfuse_cl.handle.joining import concatenated, rolled
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.layout import Shape
from pyfuse_cl.promotion import common_dtype, supported


def broadcast_shapes(*shapes: Integers) -> Shape:
    """The shape that all of `shapes` stretch to."""
    return layout.broadcast_shapes(*map(as_shape, shapes))


def broadcast_to(x: ArrayLike, /, shape: Integers) -> Array:
    """A read-only view of `x` stretched to `shape`."""
    return shaping.broadcast_to(as_array(x), as_shape(shape))


def broadcast_arrays(*arrays: ArrayLike) -> tuple[Array, ...]:
    """The arrays stretched to one shape. Those that had to stretch are read-only views."""
    converted = as_arrays(*arrays)
    shape = layout.broadcast_shapes(*[x.shape for x in converted])
    return tuple(x if x.shape == shape else shaping.broadcast_to(x, shape) for x in converted)


def reshape(
    x: ArrayLike, /, shape: Integers, order: str = "C", *, copy: bool | None = None
) -> Array:
    """The same elements with a new shape: a view wherever the strides allow one."""
    return shaping.reshape(as_array(x), shape, order, copy)


def permute_dims(x: ArrayLike, /, axes: Integers | None = None) -> Array:
    """A view with the axes in this order, or reversed."""
    return shaping.transpose(as_array(x), axes)


def moveaxis(x: ArrayLike, /, source: Integers, destination: Integers) -> Array:
    """A view with the `source` axes moved to `destination`, and the others in their old order."""
    x = as_array(x)
    sources, destinations = as_axes(source, x.ndim), as_axes(destination, x.ndim)
    if len(sources) != len(destinations):
        raise ValueError("moveaxis: source and destination must have the same number of axes")
    moved = dict(zip(destinations, sources, strict=True))
    others = (axis for axis in range(x.ndim) if axis not in sources)
    return shaping.transpose(x, [moved[a] if a in moved else next(others) for a in range(x.ndim)])


def expand_dims(x: ArrayLike, /, axis: Integers = 0) -> Array:
    """A view with new axes of extent 1 at these positions of the result."""
    x, given = as_array(x), integers(axis)
    ndim = x.ndim + len(given)
    added = as_axes(given, ndim)
    return x[(*[None if position in added else slice(None) for position in range(ndim)], ...)]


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


def flip(x: ArrayLike, /, axis: Integers | None = None) -> Array:
    """A view with these axes, or all, running backwards."""
    x = as_array(x)
    axes = range(x.ndim) if axis is None else as_axes(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if a in axes else 1) for a in range(x.ndim))]


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The slices of `x` along `axis`."""
    x = as_array(x)
    if not x.ndim:
        raise ValueError("cannot unstack a 0-d array")
    return tuple(moveaxis(x, axis, 0))


def concat(
    arrays: Iterable[ArrayLike],
    /,
    axis: int | None = 0,
    out: Out = None,
    *,
    dtype: DTypeLike | None = None,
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
            if not np.can_cast(own, dtype, "same_kind"):
                raise TypeError(f"Cannot cast {own} to {dtype} with casting rule 'same_kind'")
    return deliver("concat", concatenated(pieces, axis, dtype), out)


def stack(
    arrays: Iterable[ArrayLike],
    /,
    axis: int = 0,
    out: Out = None,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Arrays of one shape, joined along a new axis."""
    pieces = as_arrays(*arrays)
    if len({piece.shape for piece in pieces}) != 1:
        raise ValueError("stack needs at least one array, and all must have the same shape")
    axis = as_axis(axis, pieces[0].ndim + 1)
    widen = (slice(None),) * axis + (None,)
    return concat([piece[widen] for piece in pieces], axis, out, dtype=dtype)


def roll(x: ArrayLike, /, shift: Integers, axis: Integers | None = None) -> Array:
    """`x` shifted along `axis`, with what leaves one end entering the other."""
    x = as_array(x)
    if axis is None:
        return roll(x, shift, 0) if x.ndim == 1 else roll(x.reshape(-1), shift, 0).reshape(x.shape)
    totals = [0] * x.ndim
    if type(shift) is int and type(axis) is int:
        totals[as_axis(axis, x.ndim)] = shift
    else:
        axes = as_axes(axis, x.ndim, repeats=True)
        for distance, moved in np.broadcast(np.array(integers(shift), object), axes):
            totals[moved] += distance
    result = x
    for moved, extent in enumerate(x.shape):
        if extent and totals[moved] % extent:
            result = rolled(result, moved, totals[moved] % extent)
    return storage.copy(x) if result is x else result


def tile(x: ArrayLike, /, reps: Integers) -> Array:
    """`x` repeated whole, `reps[i]` times along each axis."""
    x, counts = as_array(x), as_shape(reps)
    ndim = max(x.ndim, len(counts))
    counts = (1,) * (ndim - len(counts)) + counts
    x = x[(None,) * (ndim - x.ndim) + (...,)]
    if all(count == 1 for count in counts):
        return storage.copy(x, role=Role.ARRAY)
    interleaved = tuple(n for pair in zip(counts, x.shape, strict=True) for n in pair)
    repeated = shaping.broadcast_to(x[(None, slice(None)) * ndim], interleaved).copy()
    return repeated.reshape(tuple(map(operator.mul, counts, x.shape)))
