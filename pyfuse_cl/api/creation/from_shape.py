"""Arrays of a given shape, filled with one value or with none."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.creation.from_data import asarray
from pyfuse_cl.api.shared.operands import DeviceLike, dtype_on, tape_beside
from pyfuse_cl.handle import Array, storage, transfer
from pyfuse_cl.handle.access import layout_of
from pyfuse_cl.handle.arguments import Integers, as_integer, as_shape, left_in_place
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.form import axis_order
from pyfuse_cl.layout import Shape
from pyfuse_cl.promotion import SCALAR_TYPES, DType
from pyfuse_cl.stream import Tape, tape_for

__all__ = [
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "identity",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]


def _filled(value: Any, tape: Tape, dtype: DType, shape: Shape, order: Shape) -> Array:
    # Unlike an assignment, NumPy's fill casts any number that does not fit, but for a Python int.
    if type(value) is not int and dtype.kind in "iu":
        value = left_in_place(value)
        if not is_array(value) and value.dtype.kind in "biuf":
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
    return tape, dtype_on(tape, dtype), extents, axis_order(order, len(extents))


def _like(
    x: ArrayLike, dtype: DTypeLike | None, order: str, shape: Integers | None, device: DeviceLike
) -> tuple[Tape, DType, Shape, Shape]:
    tape = tape_beside(device, x)
    if is_array(x):
        layout, own = layout_of(x), x.dtype
    else:
        host, own = transfer.host_array(x, None, tape.float64 or dtype is not None)
        layout = transfer.host_layout(host)
    extents = layout.shape if shape is None else as_shape(shape)
    nesting = axis_order(order, len(extents), layout)
    return tape, dtype_on(tape, own if dtype is None else dtype), extents, nesting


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
    tape = tape_beside(device, fill_value)
    if dtype is None and is_array(fill_value):
        dtype = fill_value.dtype
    elif dtype is None:
        _, dtype = transfer.host_array(fill_value, None, tape.float64)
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


def diagonal_numbers(tape: Tape, rows: int, columns: int) -> Array:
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
    return storage.copy(diagonal_numbers(tape, *shape) == as_integer(k), dtype, order)


def identity(n: int, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Array:
    """The `n` by `n` identity matrix."""
    return eye(n, dtype=dtype, device=device)
