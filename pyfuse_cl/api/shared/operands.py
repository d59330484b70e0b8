"""Settles the device, the dtype and the shape of operands."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.access import has_float64
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.form import Role
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.layout import Shape
from pyfuse_cl.promotion import (
    FLOAT64,
    SCALAR_TYPES,
    DType,
    Promotable,
    available,
    loop_dtypes,
    mean_dtype,
    supported,
)
from pyfuse_cl.runtime import Device
from pyfuse_cl.stream import Tape, tape_for

DeviceLike = Device | str | None


def tape_beside(device: DeviceLike, *operands: object) -> Tape:
    """That of `device`, or else of the operands."""
    return storage.tape_among(operands) if device is None else tape_for(device)


def dtype_on(tape: Tape, dtype: DTypeLike | None, default: DTypeLike = FLOAT64) -> DType:
    """The `dtype` that was asked for, or else the nearest to `default` that the device has."""
    if dtype is None:
        return available(default, tape.float64)
    return supported(dtype, tape.float64)


def promotables(operands: Iterable[Any]) -> tuple[Promotable, ...]:
    """How each array or scalar takes part in promotion."""
    return tuple([x.dtype if is_array(x) else SCALAR_TYPES[type(x)] for x in operands])


def as_inexact(x: Array) -> Array:
    """Bools and integers become the default float."""
    return storage.cast(x, mean_dtype(x.dtype, has_float64(x)))


def as_operand_of(model: np.ufunc, x: ArrayLike) -> Array:
    """`x` in the dtype that NumPy's ufunc would compute in."""
    x = as_array(x)
    return storage.cast(x, loop_dtypes(model, (x.dtype,), has_float64(x))[0])


def described(a: Any) -> Any:
    """Something with the shape and dtype of `a`, made with no transfer."""
    if is_array(a):
        return a
    if isinstance(a, list | tuple) and {Array, list, tuple} & set(map(type, a)):
        return np.array([np.broadcast_to(x.dtype.type(), x.shape) for x in map(described, a)])
    return np.asarray(a)


def with_ndim(x: Array, ndim: int) -> Array:
    """A view with new leading axes, if `x` has fewer than `ndim`."""
    return x[(None,) * (ndim - x.ndim) + (...,)]


def with_extent(shape: Shape, axis: int, extent: int) -> Shape:
    return (*shape[:axis], extent, *shape[axis + 1 :])


def scalar_if_0d(x: Array) -> Array:
    return x if x.ndim else storage.copy(x, role=Role.SCALAR)
