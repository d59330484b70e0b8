"""Settles the device and the dtype of operands, for functions of several chapters."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.access import has_float64
from pyfuse_cl.handle.form import Role
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.promotion import FLOAT64, DType, available, common_dtype, loop_dtypes, supported
from pyfuse_cl.runtime import Device
from pyfuse_cl.stream import Tape, tape_for

DeviceLike = Device | str | None


def dtype_on(tape: Tape, dtype: DTypeLike | None, default: DTypeLike = FLOAT64) -> DType:
    if dtype is None:
        return available(default, tape.target.float64)
    return supported(dtype, tape.target.float64)


def tape_beside(device: DeviceLike, *operands: object) -> Tape:
    return storage.tape_among(operands) if device is None else tape_for(device)


def as_inexact(x: Array) -> Array:
    return storage.cast(x, common_dtype((x.dtype, float), has_float64(x)))


def as_float(x: ArrayLike, model: np.ufunc) -> Array:
    x = as_array(x)
    return storage.cast(x, loop_dtypes(model, (x.dtype,), has_float64(x))[0])


def scalar_if_0d(x: Array) -> Array:
    return x if x.ndim else storage.copy(x, role=Role.SCALAR)
