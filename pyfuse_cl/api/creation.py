"""Functions that make arrays. With no `device`, they use that of the current stream."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.manipulation import broadcast_arrays, moveaxis
from pyfuse_cl.handle import Array, reduction, storage, transfer
from pyfuse_cl.handle.access import is_element, layout_of, tape_of
from pyfuse_cl.handle.admission import arrays_in
from pyfuse_cl.handle.arguments import (
    Integers,
    as_axis,
    as_integer,
    as_length,
    as_shape,
    left_in_place,
)
from pyfuse_cl.handle.elementwise import unary, where
from pyfuse_cl.handle.form import Role, axis_order
from pyfuse_cl.layout import Shape
from pyfuse_cl.promotion import (
    BOOL,
    FLOAT64,
    INT64,
    SCALAR_TYPES,
    DType,
    accumulator_dtype,
    available,
    common_dtype,
    supported,
)
from pyfuse_cl.runtime import Device
from pyfuse_cl.stream import Tape, tape_for

DeviceLike = Device | str | None


def _dtype_on(tape: Tape, dtype: DTypeLike | None, default: DTypeLike = FLOAT64) -> DType:
    if dtype is None:
        return available(default, tape.target.float64)
    return supported(dtype, tape.target.float64)


def _tape_beside(device: DeviceLike, *operands: object) -> Tape:
    return storage.tape_among(operands) if device is None else tape_for(device)


def asarray(
    obj: object,
    /,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
) -> Array:
    """`obj` as an array. Host data is copied; an `Array` is only if it must be, or with `copy`."""
    unchanged = dtype is None and order is None and device is None and not copy
    if unchanged and type(obj) is Array and obj.ndim:
        return obj
    tape = _tape_beside(device, *arrays_in(obj)[:1])
    if isinstance(obj, Array):
        result = transfer.converted(obj, tape, dtype, order, copy)
        if is_element(result) and copy is not False:
            return storage.copy(result, role=Role.ARRAY)
        return result
    if copy is False:
        raise ValueError("copy=False, but host data has to be copied to the device")
    return transfer.from_host(tape, obj, dtype, order)


def _filled(value: Any, tape: Tape, dtype: DType, shape: Shape, order: Shape) -> Array:
    # Unlike an assignment, NumPy's fill casts any number that does not fit, but for a Python int.
    if type(value) is not int and dtype.kind in "iu":
        value = left_in_place(value)
        if type(value) is not Array and value.dtype.kind in "biuf":
            value = value.astype(dtype)[()]
    if type(value) in SCALAR_TYPES:
        return storage.fill(tape, value, dtype, shape, order)
    result = storage.allocate(tape, dtype, shape, order)
    result[...] = asarray(value, dtype, device=tape.device)
    return result


def _new(
    shape: Integers, dtype: DTypeLike | None, order: str, device: DeviceLike
) -> tuple[Tape, DType, Shape, Shape]:
    tape, extents = tape_for(device), as_shape(shape)
    return tape, _dtype_on(tape, dtype), extents, axis_order(order, len(extents))


def _like(
    x: ArrayLike, dtype: DTypeLike | None, order: str, shape: Integers | None, device: DeviceLike
) -> tuple[Tape, DType, Shape, Shape]:
    tape = _tape_beside(device, x)
    if isinstance(x, Array):
        layout, own = layout_of(x), x.dtype
    else:
        host, own = transfer.host_array(x, None, tape.target.float64 or dtype is not None)
        layout = transfer.host_layout(host)
    extents = layout.shape if shape is None else as_shape(shape)
    nesting = axis_order(order, len(extents), layout)
    return tape, _dtype_on(tape, own if dtype is None else dtype), extents, nesting


def empty(
    shape: Integers, dtype: DTypeLike | None = None, order: str = "C", *, device: DeviceLike = None
) -> Array:
    """An array with unspecified contents."""
    return storage.allocate(*_new(shape, dtype, order, device))


def empty_like(
    x: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: str = "K",
    *,
    shape: Integers | None = None,
    device: DeviceLike = None,
) -> Array:
    """An unfilled array, by default with the shape, dtype, order and device of `x`."""
    return storage.allocate(*_like(x, dtype, order, shape, device))


def zeros(
    shape: Integers, dtype: DTypeLike | None = None, order: str = "C", *, device: DeviceLike = None
) -> Array:
    """An array of zeros."""
    return _filled(0, *_new(shape, dtype, order, device))


def zeros_like(
    x: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: str = "K",
    *,
    shape: Integers | None = None,
    device: DeviceLike = None,
) -> Array:
    """An array of zeros, by default with the shape, dtype, order and device of `x`."""
    return _filled(0, *_like(x, dtype, order, shape, device))


def ones(
    shape: Integers, dtype: DTypeLike | None = None, order: str = "C", *, device: DeviceLike = None
) -> Array:
    """An array of ones."""
    return _filled(1, *_new(shape, dtype, order, device))


def ones_like(
    x: ArrayLike,
    /,
    dtype: DTypeLike | None = None,
    order: str = "K",
    *,
    shape: Integers | None = None,
    device: DeviceLike = None,
) -> Array:
    """An array of ones, by default with the shape, dtype, order and device of `x`."""
    return _filled(1, *_like(x, dtype, order, shape, device))


def full(
    shape: Integers,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: str = "C",
    *,
    device: DeviceLike = None,
) -> Array:
    """An array of `fill_value`, by default with its dtype."""
    tape = _tape_beside(device, fill_value)
    if dtype is None and isinstance(fill_value, Array):
        dtype = fill_value.dtype
    elif dtype is None:
        _, dtype = transfer.host_array(fill_value, None, tape.target.float64)
    return _filled(fill_value, *_new(shape, dtype, order, tape.device))


def full_like(
    x: ArrayLike,
    /,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: str = "K",
    *,
    shape: Integers | None = None,
    device: DeviceLike = None,
) -> Array:
    """An array of `fill_value`, by default with the shape, dtype, order and device of `x`."""
    return _filled(fill_value, *_like(x, dtype, order, shape, device))


def arange(
    start: Any = 0,
    stop: Any = None,
    step: Any = 1,
    dtype: DTypeLike | None = None,
    *,
    device: DeviceLike = None,
) -> Array:
    """Evenly spaced values from `start` up to `stop`, or from 0 up to the only argument."""
    tape = _tape_beside(device, start, stop, step)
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
    dtype = _dtype_on(tape, dtype, np.result_type(INT64, *given))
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
    tape = _tape_beside(device, start, stop)
    ends = [transfer.as_operand(end, tape) for end in (start, stop)]
    kinds = [end.dtype if type(end) is Array else SCALAR_TYPES[type(end)] for end in ends]
    carried = common_dtype((*kinds, float), tape.target.float64)
    dtype = _dtype_on(tape, dtype, carried)
    first, last = (
        asarray(end, carried, device=tape.device) if type(end) is Array else carried.type(end)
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
    elif isinstance(step, Array):
        underflows = reduction.reduce("sum", step == 0, None, BOOL, False)
        values = where(underflows, values / intervals * delta, values * step)
    else:
        values = values / intervals * delta if step == 0 else values * step
    values = values + first
    if endpoint and num > 1:
        values = where(position == num - 1, last, values)
    if dtype.kind in "iu":
        values = unary("floor", values)
    values = storage.cast(moveaxis(values, 0, axis), dtype)
    return (values, step) if retstep else values


def _diagonal_numbers(tape: Tape, rows: int, columns: int) -> Array:
    return storage.iota(tape, columns) - storage.iota(tape, rows)[:, None]


def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike | None = None,
    order: str = "C",
    *,
    device: DeviceLike = None,
) -> Array:
    """An `N` by `M` matrix with ones on diagonal `k`, which is above the main one if positive."""
    tape, dtype, shape, _ = _new((N, N if M is None else M), dtype, order, device)
    return storage.copy(_diagonal_numbers(tape, *shape) == as_integer(k), dtype, order)


def _diagonal_numbers_of(x: Array) -> Array:
    if not x.ndim:
        raise TypeError("a triangle needs at least one dimension")
    return _diagonal_numbers(tape_of(x), x.shape[-min(x.ndim, 2)], x.shape[-1])


def tril(x: ArrayLike, /, k: int = 0) -> Array:
    """`x` with zeros above diagonal `k` of its last two axes."""
    x = transfer.as_array(x)
    return where(_diagonal_numbers_of(x) <= as_integer(k), x, False)


def triu(x: ArrayLike, /, k: int = 0) -> Array:
    """`x` with zeros below diagonal `k` of its last two axes."""
    x = transfer.as_array(x)
    return where(_diagonal_numbers_of(x) >= as_integer(k), x, False)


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
        for x, axis in zip(transfer.as_arrays(*arrays), axes, strict=True)
    )
    if not sparse:
        grids = broadcast_arrays(*grids)
    return tuple(grid.copy() for grid in grids) if copy else grids
