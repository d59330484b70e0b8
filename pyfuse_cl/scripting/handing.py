"""What a rewritten script calls, to give a library an array of NumPy's own class."""

from __future__ import annotations

import sys
from types import BuiltinFunctionType, ModuleType
from typing import Any

import numpy as np

from pyfuse_cl.hybrid.arrays import DeviceArray
from pyfuse_cl.hybrid.policy import is_installed

_UNDERSTANDING = sys.stdlib_module_names | {"__main__", "numpy", "pyfuse_cl"}


def may_be_a_library(module: str) -> bool:
    return module.partition(".")[0] not in _UNDERSTANDING


def library_of(value: Any) -> str | None:
    """The installed module that defines a value or its class. It is empty if it has no name."""
    if isinstance(value, BuiltinFunctionType) and value.__module__ is None:
        return "" if value.__self__ is None else library_of(value.__self__)
    own = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    for module in (type(value).__module__, own):
        if isinstance(module, str) and may_be_a_library(module):
            path = getattr(sys.modules.get(module), "__file__", None)
            if path is None or is_installed(path):
                return module
    return None


def handed(argument: Any, callee: Any, *attributes: str) -> Any:
    """An argument of `callee.a.b(...)`. A ufunc dispatches, and so may stay on the device."""
    if type(argument) is not DeviceArray:
        return argument
    for name in attributes:
        callee = getattr(callee, name, None)
    if isinstance(callee, np.ufunc) or library_of(callee) is None:
        return argument
    return argument.to_numpy()
