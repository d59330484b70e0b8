"""Where the compiled functions are that Python and NumPy would call.

A kernel on the CPU calls the same ones, and so gets the same bits.
"""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pyfuse_cl.loops.values import UnsupportedError


class HostFunction(NamedTuple):
    """The key of a word that holds an address in this process."""

    name: str
    address: int


class _Ufunc(ctypes.Structure):
    """The start of `PyUFuncObject`, which is part of NumPy's C interface."""

    _fields_ = (
        ("head", ctypes.c_byte * object.__basicsize__),
        ("nin", ctypes.c_int),
        ("nout", ctypes.c_int),
        ("nargs", ctypes.c_int),
        ("identity", ctypes.c_int),
        ("functions", ctypes.POINTER(ctypes.c_size_t)),
        ("data", ctypes.POINTER(ctypes.c_size_t)),
        ("ntypes", ctypes.c_int),
    )


def address_of(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@cache
def exported(name: str, library: str | None = None) -> HostFunction | None:
    """By default, from the C library."""
    try:
        return HostFunction(name, address_of(getattr(ctypes.CDLL(library), name)))
    except (AttributeError, OSError, TypeError):
        return None


@cache
def inner_loop(ufunc: Any, dtypes: tuple[np.dtype[Any], ...]) -> tuple[HostFunction, HostFunction]:
    """A ufunc's function for these operands and result, and its last argument."""
    *operands, result = [dtype.char for dtype in dtypes]
    signature, fields = f"{''.join(operands)}->{result}", _Ufunc.from_address(id(ufunc))
    is_as_expected = (fields.nin, fields.nargs, fields.ntypes) == (
        ufunc.nin,
        ufunc.nargs,
        ufunc.ntypes,
    )
    if is_as_expected and signature in ufunc.types:
        place = ufunc.types.index(signature)
        if address := fields.functions[place]:
            name = f"{ufunc.__name__} {signature}"
            return HostFunction(name, address), HostFunction(
                name, fields.data[place] if fields.data else 0
            )
    raise UnsupportedError(f"`{ufunc.__name__}` of {dtypes[0]}")
