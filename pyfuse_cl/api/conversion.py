"""NumPy's ways of making an array from another, and of asking what something is."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.creation import DeviceLike, asarray
from pyfuse_cl.handle import Array, admission
from pyfuse_cl.handle.access import cell_of, is_element, offset_of
from pyfuse_cl.handle.arguments import Integers, as_axes
from pyfuse_cl.layout import Shape
from pyfuse_cl.stream.context import current


def array(
    object: object,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    subok: bool = False,
    ndmin: int = 0,
    device: DeviceLike = None,
) -> Array:
    """A new array of these values, with at least `ndmin` dimensions."""
    if subok:
        admission.check_operand(object)
    made = asarray(object, dtype, order, device=device, copy=copy)
    return made[(None,) * (ndmin - made.ndim)] if made.ndim < ndmin else made


def copy(a: ArrayLike, order: str = "K", subok: bool = False) -> Array:
    """The same values in storage of their own."""
    return array(a, order=order, subok=subok)


def asanyarray(a: object, dtype: DTypeLike | None = None, order: str | None = None) -> Array:
    """`asarray`, but it refuses a subclass whose arithmetic the result would not have."""
    return array(a, dtype, copy=None, order=order, subok=True)


def ascontiguousarray(a: object, dtype: DTypeLike | None = None) -> Array:
    """`a` in C order, with at least one dimension."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


def asfortranarray(a: object, dtype: DTypeLike | None = None) -> Array:
    """`a` in Fortran order, with at least one dimension."""
    return array(a, dtype, copy=None, order="F", ndmin=1)


def _described(a: Any) -> Any:
    """Something with the shape and dtype of `a`, made with no transfer."""
    if isinstance(a, Array):
        return a
    if isinstance(a, list | tuple) and {Array, list, tuple} & set(map(type, a)):
        return np.array([np.broadcast_to(x.dtype.type(), x.shape) for x in map(_described, a)])
    return np.asarray(a)


def shape(a: ArrayLike) -> Shape:
    """The extent of each axis."""
    return tuple(_described(a).shape)


def ndim(a: ArrayLike) -> int:
    """The number of axes."""
    return len(shape(a))


def size(a: ArrayLike, axis: Integers | None = None) -> int:
    """The number of elements, in all or along `axis`."""
    extents = shape(a)
    axes = range(len(extents)) if axis is None else as_axes(axis, len(extents))
    return int(np.prod([extents[chosen] for chosen in axes], dtype=object))


def isscalar(element: object) -> bool:
    """Whether this is a number, or a 0-d array that stands where NumPy has a scalar."""
    return is_element(element) if isinstance(element, Array) else np.isscalar(element)


def iscomplexobj(x: object) -> bool:
    """Whether the dtype is complex."""
    return bool(_described(x).dtype.kind == "c")


def isrealobj(x: object) -> bool:
    """Whether the dtype is not complex."""
    return not iscomplexobj(x)


class _Footprint:
    """Lets NumPy reason about where an array lies in its storage. The address is never read."""

    def __init__(self, x: Array) -> None:
        start = offset_of(x) * x.itemsize
        self.__array_interface__ = {
            "version": 3,
            "typestr": x.dtype.str,
            "shape": x.shape,
            "strides": x.strides,
            "data": (4096 + start, True),
        }


def _overlap(test: Any, a: object, b: object) -> bool:
    if not isinstance(a, Array) and not isinstance(b, Array):
        return bool(test(a, b))
    if not isinstance(a, Array) or not isinstance(b, Array):
        return False
    same_storage = cell_of(a).storage is cell_of(b).storage
    if trace := current.get().trace:
        trace.obstacle = "it asks whether arrays overlap"  # That depends on their offsets.
    return same_storage and bool(test(np.asarray(_Footprint(a)), np.asarray(_Footprint(b))))


def shares_memory(a: object, b: object, /) -> bool:
    """Whether a write to one array can change the other."""
    return _overlap(np.shares_memory, a, b)


def may_share_memory(a: object, b: object, /) -> bool:
    """Whether the stretches of storage that the two arrays span overlap."""
    return _overlap(np.may_share_memory, a, b)
