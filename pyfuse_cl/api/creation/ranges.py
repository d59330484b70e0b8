"""Spaced values, and grids of coordinates."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.creation.from_data import asarray
from pyfuse_cl.api.data_types import result_type
from pyfuse_cl.api.manipulation.joining import stack
from pyfuse_cl.api.manipulation.shapes import broadcast_arrays, moveaxis
from pyfuse_cl.api.shared.operands import DeviceLike, dtype_on, promotables, tape_beside
from pyfuse_cl.handle import Array, storage, transfer
from pyfuse_cl.handle.access import has_float64
from pyfuse_cl.handle.arguments import Integers, as_axis, as_length, as_number, as_shape
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.elementwise import binary, fail_where, unary, where
from pyfuse_cl.handle.transfer import as_arrays
from pyfuse_cl.promotion import (
    BOOL,
    FLOAT64,
    INT64,
    DType,
    accumulator_dtype,
    available,
    common_dtype,
    real_dtype,
    supported,
)
from pyfuse_cl.stream import Tape, tape_for
from pyfuse_cl.traits import declare

__all__ = [
    "arange",
    "fromfunction",
    "geomspace",
    "indices",
    "linspace",
    "logspace",
    "meshgrid",
    "mgrid",
    "ogrid",
]


def arange(
    start: Any = 0,
    stop: Any = None,
    step: Any = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """Evenly spaced values from `start` up to `stop`, or from 0 up to the only argument."""
    tape = tape_beside(device, start, stop, step)
    if stop is None:
        start, stop = 0, start
    whole = type(start) is type(stop) is type(step) is int
    if whole and dtype is None and step and max(abs(start), abs(stop), abs(step)) < 2**52:
        count = len(range(start, stop, step))
        values = storage.iota(tape, count)
        return values if (start, step) == (0, 1) else values * step + start
    given = [transfer.as_numpy(x) for x in (start, stop, 1 if step is None else step)]
    if any(x.ndim for x in given):
        raise TypeError("arange takes scalars")
    # NumPy does this arithmetic in the types that it was given.
    start, stop, step = (
        host[()] if isinstance(x, np.generic | np.ndarray | Array) else host.item()
        for x, host in zip((start, stop, step), given, strict=True)
    )
    dtype = dtype_on(tape, dtype, np.result_type(INT64, *given))
    count = _arange_length(start, stop, step)
    if dtype is BOOL and count > 2:
        raise TypeError("arange of bools has at most two elements")
    if count < 2:
        return storage.fill(tape, start if count else 0, dtype, (count,))

    # NumPy rounds the first two elements to the dtype, and steps by their difference.
    carried = INT64 if dtype is BOOL else accumulator_dtype(dtype)
    ends = np.empty(2, dtype)
    ends[0], ends[1] = start, start + step
    with np.errstate(all="ignore"):
        first, delta = ends.astype(carried)[0], np.diff(ends.astype(carried))[0]
        follows = (first + np.arange(2, dtype=carried) * delta).astype(dtype)
    position = storage.iota(tape, count)
    values = storage.cast(position, carried)
    if first != 0 or delta != 1:
        values = first + values * delta
    values = storage.cast(values, dtype)
    if follows.tobytes() != ends.tobytes():
        values = where(position < 2, where(position == 0, ends[0], ends[1]), values)
    return values


def _arange_length(start: Any, stop: Any, step: Any) -> int:
    if step == 0:
        raise ZeroDivisionError("arange: the step is zero")
    span = stop - start
    steps = float(span / step)
    if not math.isfinite(steps):
        raise ValueError("arange: cannot compute the length")
    if span != 0 and steps == 0:  # the quotient underflowed
        return int(math.copysign(1, steps) > 0)
    return max(math.ceil(steps), 0)


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike | None = None,
    axis: int = 0,
    *,
    device: DeviceLike = None,
) -> Any:
    """`num` evenly spaced values from `start` to `stop`, and with `retstep` their spacing too."""
    num = as_length(num, "the number of samples")
    tape = tape_beside(device, start, stop)
    ends = [transfer.as_operand(end, tape) for end in (start, stop)]
    carried = common_dtype((*promotables(ends), float), tape.float64)
    dtype = dtype_on(tape, dtype, carried)
    first, last = (
        asarray(end, carried, device=tape.device) if is_array(end) else carried.type(end)
        for end in ends
    )
    intervals = num - 1 if endpoint else num
    with np.errstate(all="ignore"):
        delta = last - first
        step = delta / intervals if intervals > 0 else math.nan
    as_axis(axis, delta.ndim + 1)
    position = storage.iota(tape, num).reshape((num,) + (1,) * delta.ndim)
    values = storage.cast(position, carried)
    # Where the step underflows, NumPy divides first.
    if intervals <= 0:
        values = values * delta
    elif is_array(step):
        values = where((step == 0).any(), values / intervals * delta, values * step)
    else:
        values = values / intervals * delta if step == 0 else values * step
    values = values + first
    if endpoint and num > 1:
        values = where(position == num - 1, last, values)
    if dtype.kind in "iu":
        values = unary("floor", values)
    values = storage.cast(moveaxis(values, 0, axis), dtype)
    return (values, step) if retstep else values


def _as_dtype(x: Array, dtype: DTypeLike | None) -> Array:
    return x if dtype is None else storage.cast(x, supported(dtype, has_float64(x)))


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Array:
    """`base` to the power of evenly spaced values."""
    if np.ndim(base):
        raise ValueError("logspace takes one number as its base")
    return _as_dtype(binary("pow", base, linspace(start, stop, num, endpoint, axis=axis)), dtype)


def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Array:
    """Values from `start` to `stop` with a constant ratio."""
    first, last = as_arrays(start, stop)
    float64 = has_float64(first)
    asked = FLOAT64 if dtype is None else supported(dtype, float64)
    wide = common_dtype((first.dtype, last.dtype, FLOAT64, asked), float64)
    first, last = storage.cast(first, wide), storage.cast(last, wide)
    sign = unary("sign", first)
    ends = first / sign, last / sign
    values = logspace(unary("log10", ends[0]), unary("log10", ends[1]), num, endpoint)
    values[:1] = ends[0]
    if endpoint and len(values) > 1:
        values[-1] = ends[1]
    values = values * sign
    if values.size:
        error = ValueError("a geometric sequence cannot include zero")
        fail_where(values, (first == 0) | (last == 0), error)
    return _as_dtype(moveaxis(values, 0, axis), dtype)


@declare(views="sometimes", extent="outer")
def meshgrid(
    *arrays: ArrayLike, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Array, ...]:
    """The coordinates of a grid. With "xy" indexing the first two axes change places."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    grids = tuple(
        x.reshape([-1 if other == axis else 1 for other in range(len(axes))])
        for x, axis in zip(as_arrays(*arrays), axes, strict=True)
    )
    if not sparse:
        grids = broadcast_arrays(*grids)
    return tuple(grid.copy() for grid in grids) if copy else grids


def slice_samples(span: slice, device: DeviceLike = None) -> Array:
    """The values of a slice, whose step is a number of points if it is imaginary."""
    start = 0 if span.start is None else span.start
    if isinstance(span.step, complex | np.complexfloating):
        points: Array = linspace(start, span.stop, int(abs(complex(span.step))), device=device)
        return points
    return arange(start, span.stop, span.step, device=device)


def _bounds(span: slice) -> tuple[Any, Any, Any]:
    return 0 if span.start is None else span.start, span.stop, 1 if span.step is None else span.step


def _coordinates(span: slice, tape: Tape, dtype: DType) -> Array:
    """As `slice_samples`, but rounded as NumPy rounds the axes of a grid."""
    start, stop, step = map(as_number, _bounds(span))
    if isinstance(step, complex):
        count = int(abs(step))
        step = (stop - start) / max(count - 1, 1)
    else:
        count = max(math.ceil((stop - start) / step), 0)
    values: Array = storage.cast(storage.iota(tape, count), dtype) * step + start
    return values


class _Grid:
    """Indexed with slices, gives the coordinates of a grid."""

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, key: slice | Sequence[slice]) -> Any:
        if isinstance(key, slice) and not isinstance(as_number(key.step), complex):
            return slice_samples(key)
        spans, tape = [key] if isinstance(key, slice) else key, tape_for(None)
        numbers = [number for span in spans for number in _bounds(span)]
        dtype = available(real_dtype(result_type(0, *numbers)), tape.float64)
        axes = [_coordinates(span, tape, dtype) for span in spans]
        if isinstance(key, slice):
            return axes[0]
        grids = meshgrid(*axes, copy=False, sparse=self._sparse, indexing="ij")
        return grids if self._sparse else stack(grids)


mgrid = _Grid(sparse=False)
ogrid = _Grid(sparse=True)


def indices(dimensions: Integers, dtype: DTypeLike = int, sparse: bool = False) -> Any:
    """The coordinates of every element of an array of this shape, stacked by axis."""
    axes = [arange(extent, dtype=dtype) for extent in as_shape(dimensions)]
    grids = meshgrid(*axes, copy=False, sparse=sparse, indexing="ij")
    if sparse:
        return grids
    return stack(grids) if grids else arange(0, dtype=dtype)


def fromfunction(
    function: Callable[..., Any], shape: Integers, *, dtype: DTypeLike = float, **kwargs: Any
) -> Any:
    """`function` of the coordinates of an array of this shape."""
    return function(*meshgrid(*indices(shape, dtype, sparse=True), indexing="ij"), **kwargs)
