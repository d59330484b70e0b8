"""Takes arrays from other libraries through DLPack."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyfuse_cl.api.creation import DeviceLike, asarray
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.standard import DLPACK_HOST


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> Array:
    """Another library's array, copied through the host. An `Array` is treated as by `asarray`."""
    if isinstance(x, Array):
        return asarray(x, device=device, copy=copy)
    is_on_host = int(x.__dlpack_device__()[0]) == DLPACK_HOST[0]
    if copy is False:
        raise ValueError("copy=False, but another library's array has to be copied to the device")
    return asarray(
        np.from_dlpack(x) if is_on_host else np.from_dlpack(x, device="cpu"), device=device
    )
