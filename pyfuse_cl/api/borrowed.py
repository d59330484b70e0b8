"""NumPy's own types and settings, which hold no array data and so need no counterpart."""

from typing import Any

import numpy as np
from numpy import (
    False_,
    True_,
    bool_,
    byte,
    cdouble,
    complexfloating,
    csingle,
    double,
    dtype,
    dtypes,
    errstate,
    exceptions,
    floating,
    generic,
    get_printoptions,
    geterr,
    half,
    index_exp,
    inexact,
    int_,
    intc,
    integer,
    intp,
    issubdtype,
    iterable,
    long,
    longlong,
    ndindex,
    number,
    printoptions,
    promote_types,
    s_,
    set_printoptions,
    seterr,
    short,
    signedinteger,
    single,
    ubyte,
    uint,
    uintc,
    uintp,
    ulong,
    ulonglong,
    unsignedinteger,
    ushort,
)

__all__ = [
    "False_",
    "True_",
    "bool_",
    "byte",
    "cdouble",
    "complexfloating",
    "csingle",
    "double",
    "dtype",
    "dtypes",
    "errstate",
    "exceptions",
    "floating",
    "generic",
    "get_printoptions",
    "geterr",
    "half",
    "index_exp",
    "inexact",
    "int_",
    "intc",
    "integer",
    "intp",
    "issubdtype",
    "iterable",
    "long",
    "longlong",
    "ndindex",
    "number",
    "printoptions",
    "promote_types",
    "s_",
    "set_printoptions",
    "seterr",
    "short",
    "signedinteger",
    "single",
    "ubyte",
    "uint",
    "uintc",
    "uintp",
    "ulong",
    "ulonglong",
    "unsignedinteger",
    "ushort",
]

_IMPORTED_ON_USE = ("testing", "typing")


def missing_name(name: str) -> Any:
    """The package's `__getattr__`: tells a name that only NumPy has from a misspelt one."""
    if name in _IMPORTED_ON_USE:
        return getattr(np, name)
    message = f"module 'pyfuse_cl' has no attribute {name!r}"
    if name in np.__all__ and not name.startswith("_"):
        message += (
            f": NumPy's {name} is not implemented. To run it on the host, "
            f"use numpy.{name} with numpy.asarray of each array"
        )
    raise AttributeError(message)
