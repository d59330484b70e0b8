"""What a rewritten script calls, to give a library an array of NumPy's own class."""

from __future__ import annotations

import inspect
import sys
from types import BuiltinFunctionType, MethodDescriptorType, ModuleType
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


def _looked_up(owner: Any, attributes: tuple[str, ...]) -> Any:
    """As far as that goes with no property run."""
    for name in attributes:
        look_up = getattr if isinstance(owner, ModuleType) else inspect.getattr_static
        found = look_up(owner, name, None)
        is_computed = hasattr(type(found), "__get__") and not callable(found)
        if found is None or is_computed or type(found) is MethodDescriptorType:
            break
        owner = found
    return owner


def handed(argument: Any, root: Any, attributes: tuple[str, ...]) -> Any:
    """An argument of `root.a.b(...)`. A ufunc dispatches, and so may stay on the device."""
    if type(argument) is not DeviceArray:
        return argument
    callee = _looked_up(root, attributes)
    if isinstance(callee, np.ufunc) or library_of(callee) is None:
        return argument
    return argument.to_numpy()
