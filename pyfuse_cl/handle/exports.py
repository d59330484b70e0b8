"""The attributes through which some libraries read a NumPy array's memory.

Each is given only to a library that is known to read and not to write. Any other would take a copy
for the array itself, and lose its writes. NumPy would also put `__array_interface__` before
`__array__`, which alone can refuse `copy=False`.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl.handle.base import settled
from pyfuse_cl.handle.transfer import to_host

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

_lent: dict[int, tuple[weakref.ref[Array], NDArray[Any]]] = {}
"""By `id`, since arrays do not hash."""


def _only_for(module: str, name: str, export: Callable[[Array], Any]) -> property:
    def get(x: Array) -> Any:
        if sys._getframe(1).f_globals.get("__name__") != module:
            raise AttributeError(
                f"an array on a device has no `{name}`: use that of numpy.asarray(x), a copy"
            )
        return export(settled(x))

    return property(get, doc=f"For `{module}` alone.")


def _description(x: Array) -> dict[str, Any]:
    """With strides named, Pillow goes on to call `tobytes`."""
    return {"version": 3, "shape": x.shape, "typestr": x.dtype.str, "strides": x.strides}


def _pointers(x: Array) -> Any:
    """The caller keeps only an address, so the copy lives, and stays put, as long as `x`."""
    host = np.asarray(to_host(x), order="C")
    if (known := _lent.get(id(x))) is not None:
        known[1].reshape(host.shape)[...] = host
        return known[1].ctypes
    _lent[id(x)] = weakref.ref(x, partial(_lent.pop, id(x))), host
    return host.ctypes


array_interface = _only_for("PIL.Image", "__array_interface__", _description)
ctypes = _only_for("safetensors.numpy", "ctypes", _pointers)
data = _only_for("scipy.io.wavfile", "data", lambda x: to_host(x).data)
