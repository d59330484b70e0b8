"""Functions on dtypes. Each takes arrays in the place of their dtypes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.shared.operands import DeviceLike
from pyfuse_cl.handle import Array, transfer
from pyfuse_cl.handle.access import has_float64, tape_of
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.promotion import DType, available
from pyfuse_cl.stream import tape_for
from pyfuse_cl.traits import declare

__all__ = ["astype", "can_cast", "finfo", "iinfo", "isdtype", "result_type"]


def _dtype_of(x: Any) -> Any:
    return x.dtype if isinstance(x, Array | np.ndarray) else x


@declare(views="sometimes")
def astype(
    x: ArrayLike, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike = None
) -> Array:
    """`x` cast to `dtype`. With `copy=False`, `x` itself if that is no change."""
    if not is_array(x):
        return transfer.from_host(tape_for(device), x, dtype)
    tape = tape_of(x) if device is None else tape_for(device)
    return transfer.converted(x, tape, dtype, "K", copy or None)


@declare(views="always")
def can_cast(from_: Array | DTypeLike, to: DTypeLike, /, casting: Any = "safe") -> bool:
    """Whether NumPy's rule `casting` allows this cast."""
    return np.can_cast(_dtype_of(from_), to, casting)


def finfo(dtype: Array | DTypeLike, /) -> np.finfo[Any]:
    """The limits of a floating-point dtype."""
    return np.finfo(_dtype_of(dtype))


def iinfo(dtype: Array | DTypeLike, /) -> np.iinfo[Any]:
    """The limits of an integer dtype."""
    return np.iinfo(_dtype_of(dtype))


def isdtype(dtype: DType | type, kind: Any) -> bool:
    """Whether `dtype` is of `kind`: a dtype, a name such as "integral", or a tuple of those."""
    return np.isdtype(dtype, kind)


@declare(views="always")
def result_type(*arrays_and_dtypes: Array | DTypeLike | complex) -> DType:
    """The dtype that these promote to, on the device of any arrays among them."""
    promoted = np.result_type(*map(_dtype_of, arrays_and_dtypes))
    arrays = [x for x in arrays_and_dtypes if is_array(x)]
    return available(promoted, has_float64(arrays[0])) if arrays else promoted
