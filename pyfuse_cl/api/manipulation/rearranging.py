"""Flipping and rolling, tiling, and adding or removing elements."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.creation.from_data import asarray
from pyfuse_cl.api.creation.from_shape import zeros
from pyfuse_cl.api.indexing.reading import take
from pyfuse_cl.api.manipulation.joining import concat
from pyfuse_cl.api.manipulation.shapes import broadcast_to, moveaxis, ravel, swapaxes
from pyfuse_cl.api.searching import searchsorted
from pyfuse_cl.api.shared.operands import with_extent, with_ndim
from pyfuse_cl.handle import Array, shaping, storage
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.handle.arguments import (
    Integers,
    as_axes,
    as_axis,
    as_integer,
    as_positions,
    as_shape,
    integers,
    left_in_place,
)
from pyfuse_cl.handle.form import Role
from pyfuse_cl.handle.gather import gather
from pyfuse_cl.handle.joining import rolled
from pyfuse_cl.handle.reduction import scan
from pyfuse_cl.handle.shaping import along
from pyfuse_cl.handle.transfer import as_array, as_numpy
from pyfuse_cl.promotion import INT64
from pyfuse_cl.traits import declare

__all__ = [
    "delete",
    "flip",
    "fliplr",
    "flipud",
    "insert",
    "repeat",
    "resize",
    "roll",
    "rot90",
    "tile",
]


@declare(views="always")
def flip(x: ArrayLike, /, axis: Integers | None = None) -> Array:
    """A view with these axes, or all, running backwards."""
    x = as_array(x)
    axes = range(x.ndim) if axis is None else as_axes(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if a in axes else 1) for a in range(x.ndim))]


@declare(views="always")
def fliplr(m: ArrayLike) -> Array:
    """A view with the columns reversed."""
    return flip(m, 1)


@declare(views="always")
def flipud(m: ArrayLike) -> Array:
    """A view with the rows reversed."""
    return flip(m, 0)


@declare(views="always")
def rot90(m: ArrayLike, k: int = 1, axes: Integers = (0, 1)) -> Array:
    """A view turned `k` quarter turns, from the first of `axes` towards the second."""
    x = as_array(m)
    first, second = as_axes(axes, x.ndim)
    for _ in range(as_integer(k) % 4):
        x = swapaxes(flip(x, second), first, second)
    return x[...]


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


@declare(extent="copies")
def tile(x: ArrayLike, /, reps: Integers) -> Array:
    """`x` repeated whole, `reps[i]` times along each axis."""
    x, counts = as_array(x), as_shape(reps)
    ndim = max(x.ndim, len(counts))
    counts = (1,) * (ndim - len(counts)) + counts
    x = with_ndim(x, ndim)
    if all(count == 1 for count in counts):
        return storage.copy(x, role=Role.ARRAY)
    interleaved = tuple(n for pair in zip(counts, x.shape, strict=True) for n in pair)
    repeated = shaping.broadcast_to(x[(None, slice(None)) * ndim], interleaved).copy()
    return repeated.reshape(tuple(map(operator.mul, counts, x.shape)))


@declare(extent="copies")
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
    if (counts < 0).any():
        raise negative
    ends = scan("sum", counts, 0, INT64)
    total = int(ends[-1]) if ends.size else 0
    sources = searchsorted(ends, storage.iota(tape_of(x), total), "right")
    return gather(x, {axis: sources}, axis, trusted=True)


def resize(a: ArrayLike, new_shape: Integers) -> Array:
    """A new array of this shape, filled by repeating the elements of `a`."""
    x, shape = ravel(a), as_shape(new_shape)
    if not x.size:
        return zeros(shape, x.dtype, device=x.device)
    count = math.prod(shape)
    return tile(x, -(-count // x.size))[:count].reshape(shape)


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
    new = with_ndim(asarray(values, x.dtype, device=x.device), x.ndim)
    positions = as_positions(obj, extent)
    if positions.ndim > 1:
        raise ValueError(f"insert takes positions in one dimension, not {positions.ndim}")
    if not positions.ndim:
        new = moveaxis(new, 0, axis)
    count = new.shape[axis] if positions.size == 1 else positions.size
    new = broadcast_to(new, with_extent(x.shape, axis, count))
    if positions.size == 1 and -extent <= (at := positions.item()) <= extent:
        return concat([along(x, axis, None, at), new, along(x, axis, at, None)], axis)
    order = np.insert(np.arange(extent), positions, extent + np.arange(count))
    return take(concat([x, new], axis), order, axis)
