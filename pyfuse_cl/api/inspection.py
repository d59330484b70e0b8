"""What the standard lets a library ask of this namespace."""

from __future__ import annotations

from typing import Any, final

import numpy as np

from pyfuse_cl.api.shared.operands import DeviceLike
from pyfuse_cl.handle.form import MAX_DIMENSIONS
from pyfuse_cl.handle.standard import API_VERSION
from pyfuse_cl.promotion import (
    COMPLEX64,
    COMPLEX128,
    DTYPES,
    FLOAT16,
    FLOAT64,
    INT64,
    DType,
    available,
)
from pyfuse_cl.runtime import Device, devices, driver_of
from pyfuse_cl.stream import tape_for

__all__ = ["__array_api_version__", "__array_namespace_info__"]

__array_api_version__ = API_VERSION
_STANDARD_DTYPES = (*[dtype for dtype in DTYPES if dtype is not FLOAT16], COMPLEX64, COMPLEX128)


def _has_float64(device: DeviceLike) -> bool:
    target = driver_of(device)[1] if isinstance(device, Device) else tape_for(device).target
    return target.float64


@final
class Info:
    """The devices and dtypes on offer. With no `device`, answers are for the current stream's."""

    def capabilities(self) -> dict[str, Any]:
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": MAX_DIMENSIONS,
        }

    def default_device(self) -> Device:
        return tape_for(None).device

    def devices(self) -> tuple[Device, ...]:
        return tuple(devices())

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType]:
        float64 = _has_float64(device)
        return {
            "real floating": available(FLOAT64, float64),
            "complex floating": available(COMPLEX128, float64),
            "integral": INT64,
            "indexing": INT64,
        }

    def dtypes(self, *, device: DeviceLike = None, kind: Any = None) -> dict[str, DType]:
        """The standard's dtypes that `device` has, by name. `kind` is as for `isdtype`."""
        float64 = _has_float64(device)
        return {
            dtype.name: dtype
            for dtype in _STANDARD_DTYPES
            if available(dtype, float64) is dtype and (kind is None or np.isdtype(dtype, kind))
        }


def __array_namespace_info__() -> Info:
    """An object that lists the devices, dtypes and capabilities."""
    return Info()
