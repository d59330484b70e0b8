"""What the tests expect of a default device that has no float64. On any other, nothing changes.

Inputs are narrowed before NumPy sees them, so both sides start from the same numbers. Where NumPy
still answers in float64, as for the mean of integers, the device must answer in float32.
"""

import numpy as np
import pytest

from pyfuse_cl.runtime import driver_of, find_device

# Between a few steps in float32 and the same steps in float64.
NARROWED_ULPS = 4


def has_float64():
    return driver_of(find_device(None))[1].float64


def held(dtype):
    """The dtype that stands for `dtype` on the default device."""
    dtype = np.dtype(dtype)
    return dtype if has_float64() else np.dtype({"d": "f", "D": "F"}.get(dtype.char, dtype))


def fitted(host):
    return host.astype(held(host.dtype), copy=False)


def need_dtype(dtype):
    if held(dtype) != dtype:
        pytest.skip("the device has no float64")


def ulps_for(expected, ulps):
    """The error allowed against `expected`, which may be more precise than the device can be."""
    return ulps if held(expected.dtype) == expected.dtype else max(ulps, NARROWED_ULPS)
