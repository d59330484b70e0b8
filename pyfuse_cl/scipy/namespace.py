"""What borrowed code has for NumPy, when it runs over `Array`s.

Each array stays where it is, so that weights and shapes are worked out on the host. New zeros and
empty arrays are the results, and go to the device.
"""

from __future__ import annotations

import contextvars
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pyfuse_cl import api as pf
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.transfer import on_the_host
from pyfuse_cl.promotion import available
from pyfuse_cl.scipy.borrowing import Borrower
from pyfuse_cl.stream import tape_for


class Placement(NamedTuple):
    device: Any
    length: int | None = None  # of a solver's vectors. Its other arrays stay on the host.


placement = contextvars.ContextVar[Placement]("placement")


def is_either_array(x: object) -> bool:
    return is_array(x) or isinstance(x, np.ndarray)


class _EitherArray(type):
    def __instancecheck__(cls, x: object) -> bool:
        return is_either_array(x)


class _Gathering:
    """A solver's small matrix. What the device has put in it is read at once, when it is needed."""

    def __init__(self, host: Any) -> None:
        self._host = host
        self._awaited: list[tuple[Any, Any]] = []

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        awaited, self._awaited = self._awaited, []
        values = np.asarray(pf.stack([x for _, x in awaited])) if awaited else ()
        for (index, _), value in zip(awaited, values, strict=True):
            self._host[index] = value
        return np.array(self._host, dtype, copy=copy)

    def __setitem__(self, index: Any, value: Any) -> None:
        if is_array(value) and not value.ndim:
            self._awaited.append((index, value))
        else:
            np.asarray(self)[index] = value

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]


def _zeros(shape: Any, dtype: Any = float, order: Any = "C", device: Any = None) -> Any:
    shape = shape if type(shape) is tuple else tuple(np.ravel(shape).tolist())
    device, length = placement.get()
    if length is not None and shape[-1:] != (length,):
        host = np.zeros(shape, dtype, order)
        return _Gathering(host) if host.ndim > 1 else host
    if not np.dtype(dtype).isnative:
        raise NotImplementedError("the device has one byte order")
    return pf.zeros(
        shape, available(np.dtype(dtype), tape_for(device).float64), order, device=device
    )


def _converter(name: str) -> Callable[..., Any]:
    def convert(x: Any, *arguments: Any, device: Any = None, **options: Any) -> Any:
        if is_array(x):
            if not (arguments or options) and name in ("asanyarray", "asarray"):
                return x
            options.pop("subok", None)
            return getattr(pf, name.replace("any", ""))(x, *arguments, **options)
        return getattr(np, name)(on_the_host(x), *arguments, **options)

    return convert


class _Namespace:
    __name__ = "numpy"
    ndarray = _EitherArray("ndarray", (), {})

    def __init__(self) -> None:
        vars(self).update(zeros=_zeros, empty=_zeros)
        converters = ("array", "asanyarray", "asarray", "ascontiguousarray")
        vars(self).update({name: _converter(name) for name in converters})

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    def may_share_memory(self, *arrays: Any) -> bool:
        """A result is a new value, so no write can disturb what is read."""
        return False

    def astype(self, x: Any, dtype: Any, copy: bool = True) -> Any:
        return x.astype(dtype, copy=copy)


ARRAYS = Borrower(_Namespace(), is_array)
replaces = ARRAYS.replaces


def borrowed(module: str, name: str) -> Callable[..., Any]:
    """SciPy's own code, even if it has been replaced."""
    return ARRAYS.function(getattr(sys.modules[f"scipy.{module}"], name))


@replaces("_lib._array_api")
def array_namespace(*arrays: Any, **options: Any) -> Any:
    return ARRAYS.namespace


@replaces("_lib._array_api")
def xp_copy(x: Any, xp: Any = None) -> Any:
    return x.copy("K")


@replaces("_lib._array_api")
def xp_size(x: Any) -> Any:
    return x.size


@replaces("_lib._array_api")
def xp_device(x: Any) -> None:
    return None


def _pad(x: Any, *arguments: Any, xp: Any = None, **options: Any) -> Any:
    return pf.pad(x, *arguments, **options)


class _Element(NamedTuple):
    array: Any
    index: Any = ...

    def __getitem__(self, index: Any) -> Any:
        return _Element(self.array, index)

    def set(self, values: Any, **options: Any) -> Any:
        self.array[self.index] = values
        return self.array

    def __getattr__(self, name: str) -> Any:
        """Such as `add` and `multiply`."""
        combine = getattr(pf, name)
        return lambda other, **options: self.set(combine(self.array[self.index], other))


for _home in ("_external", "_lib"):  # from SciPy 1.18, and before it
    replaces(f"{_home}.array_api_extra", "at")(_Element)
    replaces(f"{_home}.array_api_extra", "pad")(_pad)
