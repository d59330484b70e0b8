"""Reductions over a window around each point, with boundary modes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl import api as pf
from pyfuse_cl.handle import Array
from pyfuse_cl.layout import Shape, dense_strides
from pyfuse_cl.promotion import DType
from pyfuse_cl.routines import CONSTANT, FILTER, GRID_CONSTANT, GRID_WRAP, WRAP
from pyfuse_cl.scipy.cores.tables import dense, run

SHORT_ROW = 16  # such as a pixel's colours. Lanes run along the last axis, so it goes first.
LONGEST_SLID = 96  # taps of a box, past which windows are doubled
PADDINGS = ("edge", "wrap", "symmetric", "reflect", "constant", "wrap", "constant")  # by mode


def offsets_of(footprint: NDArray[Any], origins: Sequence[int]) -> NDArray[Any]:
    """A row for each true element, from the centre."""
    offsets: NDArray[Any] = np.argwhere(footprint) - np.array(footprint.shape) // 2 - origins
    return offsets


def along(steps: Any, axis: int, ndim: int) -> NDArray[Any]:
    offsets = np.zeros((len(steps), ndim), int)
    offsets[:, axis] = steps
    return offsets


class _Grid(NamedTuple):
    order: Shape  # in which the image's axes are nested
    shape: Shape  # with axes joined that the window does not span, or added up to three
    reach: Shape
    steps: NDArray[Any]


@functools.lru_cache(maxsize=256)
def _grid(shape: Shape, taps: bytes) -> _Grid:
    order, ndim = list(range(len(shape))), len(shape)
    while shape[order[-1]] < SHORT_ROW <= max(shape):
        order.insert(0, order.pop())
    offsets = np.frombuffer(taps, np.int64).reshape(-1, ndim)[:, order]
    offsets = np.pad(offsets, ((0, 0), (max(3 - ndim, 0), 0)))
    extents, reach = (
        [1, 1, *[shape[axis] for axis in order]][-len(offsets.T) :],
        abs(offsets).max(0),
    )
    grid, kept = extents[:1], [0]
    for axis in range(1, len(extents)):
        joins = len(grid) + len(extents) - axis > 3 and not (reach[axis] or reach[axis - 1])
        grid.append(extents[axis] * (grid.pop() if joins else 1))
        kept += [axis] * (not joins)
    offsets = offsets[:, kept]
    flat, in_tile = offsets @ dense_strides(tuple(grid)), offsets[:, -2] * 2**16 + offsets[:, -1]
    steps = np.concatenate([flat, in_tile, offsets.ravel()]).astype(np.int32)
    return _Grid(tuple(order), tuple(grid), tuple(reach[kept].tolist()), steps)


def reduced(
    x: Array,
    fold: str,
    offsets: NDArray[Any],
    weights: NDArray[Any],
    mode: int,
    constant: Any,
    dtype: DType,
    *,
    factor: float = 1,
    rank: int = 0,
) -> Array:
    """As `FILTER` says, for any number of axes. It computes in the dtype of the weights."""
    if x.dtype.kind == "c" or dtype.kind == "c" or dtype.char == "e":
        raise TypeError("a filter takes and gives real numbers, and no float16")
    order, shape, reach, steps = _grid(x.shape, offsets.astype(np.int64, copy=False).tobytes())
    mode = {GRID_WRAP: WRAP, GRID_CONSTANT: CONSTANT}.get(mode, mode)
    table = np.empty(len(weights) + 2, weights.dtype)
    table[:-2], table[-2], table[-1] = weights, constant if mode == CONSTANT else 0, factor
    x = x.transpose(order) if order[0] else x
    settings = (len(offsets), mode, rank, *reach)
    (found,) = run(FILTER, (dense(x).reshape(shape), table, steps), shape, settings, fold, dtype)
    found = found.reshape(x.shape)
    return found.transpose([order.index(axis) for axis in range(x.ndim)]) if order[0] else found


def padded(x: Array, widths: Any, mode: int, constant: Any) -> Array:
    options = {"constant_values": constant} if PADDINGS[mode] == "constant" else {}
    return pf.pad(x, widths, PADDINGS[mode], **options)


def doubled(x: Array, combine: Any, size: int, axis: int, before: int, mode: int, c: Any) -> Array:
    """A long box along one axis, from boxes whose sizes are powers of two."""
    widths = [(before, size - 1 - before) if own == axis else (0, 0) for own in range(x.ndim)]
    boxes, length = padded(x, widths, mode, c).swapaxes(0, axis), x.shape[axis]
    parts, start = [], 0
    for width in (1 << bit for bit in range(size.bit_length())):
        if width > 1:
            boxes = combine(boxes[: -width // 2], boxes[width // 2 :])
        if size & width:
            parts.append(boxes[start : start + length])
            start += width
    total = parts.pop()
    for part in parts:
        total = combine(total, part)
    return total.swapaxes(0, axis)
