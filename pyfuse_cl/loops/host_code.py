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
    letters, fields = "".join([dtype.char for dtype in dtypes]), _Ufunc.from_address(id(ufunc))
    signature = f"{letters[: ufunc.nin]}->{letters[ufunc.nin :]}"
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


_GET_FUNCTIONS, _FIRST_SORT, _SORT_KINDS = 365, 33, 3  # places in NumPy 2's C interface


@cache
def sorter(dtype: np.dtype[Any], is_stable: bool, is_indirect: bool) -> HostFunction:
    """From the dtype's `PyArray_ArrFuncs`. It is tried, since NumPy may sort with another."""
    pointer, words = ctypes.c_void_p, ctypes.POINTER(ctypes.c_size_t)
    if not np.__version__.startswith("2.") or dtype.kind == "c":
        raise UnsupportedError(f"sorting {dtype}")
    unwrap = ctypes.PYFUNCTYPE(words, ctypes.py_object, pointer)
    capsule = vars(np)["_core"]._multiarray_umath._ARRAY_API
    interface = unwrap(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    functions = ctypes.PYFUNCTYPE(words, ctypes.py_object)(interface[_GET_FUNCTIONS])(dtype)
    address = functions[_FIRST_SORT + _SORT_KINDS * is_indirect + 2 * is_stable]
    for n in (7, 100, 999):
        x, places = np.arange(n) ** 2 % 11 // 3, np.arange(n)
        x = np.copysign(x, places % 3 - 1).astype(dtype) if dtype.kind == "f" else x.astype(dtype)
        expected = (np.argsort if is_indirect else np.sort)(x, kind="stable" if is_stable else None)
        given = [y.ctypes.data for y in (x, places)[: 1 + is_indirect]]
        if address:
            ctypes.PYFUNCTYPE(ctypes.c_int, *[pointer] * (len(given) + 2))(address)(*given, n, None)
        if (places if is_indirect else x).tobytes() != expected.tobytes():
            raise UnsupportedError(f"sorting {dtype}")
    return HostFunction(f"sort {dtype} {is_stable} {is_indirect}", address)
