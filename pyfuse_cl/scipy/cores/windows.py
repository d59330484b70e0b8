"""Reductions over a window around each point, with boundary modes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pyfuse_cl as pf
from pyfuse_cl.handle import Array
from pyfuse_cl.promotion import DType
from pyfuse_cl.routines import CONSTANT, FILTER, GRID_CONSTANT, GRID_WRAP, WRAP
from pyfuse_cl.scipy.cores.tables import dense, run

SHORT_ROW = 16  # such as a pixel's colours. Lanes run along the last axis, so it goes first.
LONGEST_SLID = 96  # taps of a box, past which windows are doubled
PADDINGS = ("edge", "wrap", "symmetric", "reflect", "constant", "wrap", "constant")  # by mode


def offsets_of(footprint: NDArray[Any], origins: Sequence[int]) -> NDArray[Any]:
    """A row for each true element, from the centre."""
    return np.argwhere(footprint) - (np.array(footprint.shape) // 2 + origins)


def along(steps: Any, axis: int, ndim: int) -> NDArray[Any]:
    offsets = np.zeros((len(steps), ndim), int)
    offsets[:, axis] = steps
    return offsets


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
    if x.dtype.kind == "c" or dtype.kind == "c" or dtype == np.float16:
        raise TypeError("a filter takes and gives real numbers, and no float16")
    order = list(range(x.ndim))
    if x.shape[-1] < SHORT_ROW <= max(x.shape):
        while x.shape[order[-1]] < SHORT_ROW:
            order.insert(0, order.pop())
        x, offsets = x.transpose(order), offsets[:, order]
    reach = np.abs(offsets).max(axis=0).tolist()
    grid, kept = [1] * max(3 - x.ndim, 0), [0] * max(3 - x.ndim, 0)
    for axis, extent in enumerate(x.shape):
        joins = len(grid) + x.ndim - axis > 3 and axis and not (reach[axis] or reach[axis - 1])
        grid += [extent * grid.pop()] if joins else [extent]
        kept += [] if joins else [axis + 1]
    steps = np.zeros((len(offsets), x.ndim + 1), np.int32)
    steps[:, 1:] = offsets
    mode = {GRID_WRAP: WRAP, GRID_CONSTANT: CONSTANT}.get(mode, mode)
    table = np.empty(len(weights) + 2, weights.dtype)
    table[:-2], table[-2], table[-1] = weights, constant if mode == CONSTANT else 0, factor
    settings = (len(offsets), mode, rank, *[(0, *reach)[axis] for axis in kept])
    operands = (dense(x).reshape(grid), table, steps[:, kept])
    (found,) = run(FILTER, operands, tuple(grid), settings, fold, dtype)
    return found.reshape(x.shape).transpose([order.index(axis) for axis in range(x.ndim)])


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
