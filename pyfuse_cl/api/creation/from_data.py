"""Arrays made from other arrays, and from host data."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.shared.operands import DeviceLike, tape_beside
from pyfuse_cl.handle import Array, admission, storage, transfer
from pyfuse_cl.handle.access import is_element
from pyfuse_cl.handle.admission import arrays_in
from pyfuse_cl.handle.arguments import as_length
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.form import Role
from pyfuse_cl.handle.standard import DLPACK_HOST
from pyfuse_cl.traits import declare

__all__ = [
    "array",
    "asanyarray",
    "asarray",
    "ascontiguousarray",
    "asfortranarray",
    "copy",
    "from_dlpack",
    "ndarray",
]

ndarray = Array


@declare(views="always")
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
    if unchanged and is_array(obj) and obj.ndim:
        return obj
    tape = tape_beside(device, *arrays_in(obj)[:1])
    if is_array(obj):
        result = transfer.converted(obj, tape, dtype, order, copy)
        if is_element(result) and copy is not False:
            return storage.copy(result, role=Role.ARRAY)
        return result
    if copy is False:
        raise ValueError("copy=False, but host data has to be copied to the device")
    return transfer.from_host(tape, obj, dtype, order)


def array(
    object: object,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    subok: bool = False,
    ndmin: int = 0,
    ndmax: int | None = None,
    device: DeviceLike = None,
) -> Array:
    """A new array of these values, with at least `ndmin` dimensions, from at most `ndmax`."""
    if subok:
        admission.check_operand(object)
    made = asarray(object, dtype, order, device=device, copy=copy)
    if ndmax is not None and made.ndim > as_length(ndmax, "array: ndmax"):
        raise ValueError(f"array: the data has {made.ndim} dimensions, but ndmax is {ndmax}")
    return made[(None,) * (ndmin - made.ndim)] if made.ndim < ndmin else made


def copy(a: ArrayLike, order: str = "K", subok: bool = False) -> Array:
    """The same values in storage of their own."""
    return array(a, order=order, subok=subok)


@declare(views="always")
def asanyarray(
    a: object,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
) -> Array:
    """`asarray`, but it refuses a subclass whose arithmetic the result would not have."""
    return array(a, dtype, copy=copy, order=order, subok=True, device=device)


@declare(views="always")
def ascontiguousarray(a: object, dtype: DTypeLike | None = None) -> Array:
    """`a` in C order, with at least one dimension."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


@declare(views="always")
def asfortranarray(a: object, dtype: DTypeLike | None = None) -> Array:
    """`a` in Fortran order, with at least one dimension."""
    return array(a, dtype, copy=None, order="F", ndmin=1)


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> Array:
    """Another library's array, copied through the host. An `Array` is treated as by `asarray`."""
    if is_array(x):
        return asarray(x, device=device, copy=copy)
    is_on_host = int(x.__dlpack_device__()[0]) == DLPACK_HOST[0]
    if copy is False:
        raise ValueError("copy=False, but another library's array has to be copied to the device")
    return asarray(
        np.from_dlpack(x) if is_on_host else np.from_dlpack(x, device="cpu"), device=device
    )
