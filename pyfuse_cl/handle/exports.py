"""The attributes that depend on which library asks for them.

Those that give a NumPy array's memory go only to a library that is known to read and not to write.
Any other would take a copy for the array itself, and lose its writes. NumPy would also put
`__array_interface__` before `__array__`, which alone can refuse `copy=False`.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl import native
from pyfuse_cl.handle.base import settled
from pyfuse_cl.handle.transfer import to_host

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

_Method = TypeVar("_Method")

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


class _HiddenFromXarray:
    def __init__(self, method: Any) -> None:
        self._method = method

    def __get__(self, x: Array | None, kind: type | None = None) -> Any:
        asker = str(sys._getframe(1).f_globals.get("__name__"))
        # That one module asks only after a protocol has told it that the method is there.
        if asker.startswith("xarray.") and asker != "xarray.namedarray._array_api":
            raise AttributeError(self._method.__name__)
        return self._method.__get__(x, kind)


def hidden_from_xarray(method: _Method) -> _Method:
    """xarray would hand dates and strings to the array's namespace, which refuses them. Without
    one it calls NumPy's functions, which come here too, and turn to the host for such dtypes."""
    return cast(_Method, _HiddenFromXarray(method))


def is_being_wrapped_by_xarray() -> bool:
    """For a method of `Array`, which has no frame if it is compiled."""
    frame = sys._getframe(0 if native.IN_USE else 1).f_back
    if frame is None or frame.f_code.co_name != "as_compatible_data":
        return False
    return frame.f_globals.get("__name__") == "xarray.core.variable"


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
