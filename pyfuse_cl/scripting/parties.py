"""Whether a function or an object is a library's, and so must be given NumPy's own arrays.

What is not known to be safe counts as a library's. To hand an array over costs only time.
"""

from __future__ import annotations

import builtins
import functools
import sys
import types
from typing import Any

from pyfuse_cl.hybrid.users import is_users_file

_DUCK_TYPED = {
    "__main__", "abc", "asyncio", "bisect", "builtins", "cmath", "collections", "concurrent",
    "contextlib", "copy", "dataclasses", "decimal", "enum", "fractions", "functools", "gc", "heapq",
    "inspect", "itertools", "logging", "math", "numbers", "operator", "pyfuse_cl", "queue",
    "random", "sys", "threading", "time", "timeit", "types", "typing", "warnings", "weakref",
}  # fmt: skip
_PYTHONS_CLASSES = {
    kind for kind in (*vars(builtins).values(), *vars(types).values()) if isinstance(kind, type)
} - {bytes, bytearray, memoryview}  # which take buffers
_DESCRIPTORS = (types.MethodDescriptorType, types.WrapperDescriptorType, types.MethodWrapperType)


def package_of(module: object) -> str:
    """`_operator` is `operator`."""
    top = str(module).partition(".")[0]
    return top[1:] if top[1:] in _DUCK_TYPED and top[0] == "_" else top


@functools.lru_cache(maxsize=4096)
def is_library_module(name: object) -> bool:
    path = getattr(sys.modules.get(str(name)), "__file__", None) or ""
    return package_of(name) not in _DUCK_TYPED and not (
        path.endswith(".py") and is_users_file(path)
    )


def is_library_class(kind: type) -> bool:
    """Or one that inherits from a library's."""
    return kind not in _PYTHONS_CLASSES and any(map(is_defined_by_library, kind.__mro__ or ()))


def is_defined_by_library(kind: type) -> bool:
    if kind.__module__ == "builtins":  # as a compiled library's says too, if it names no module
        return kind not in _PYTHONS_CLASSES
    return is_library_module(kind.__module__)


def is_library_function(function: Any) -> bool:
    """Of any kind of callable."""
    kind = type(function)
    if kind is types.FunctionType:
        module = function.__globals__.get("__name__")
        return module in sys.modules and is_library_module(module)
    if kind is types.MethodType:
        return is_library_function(function.__func__)
    if kind is functools.partial:
        return is_library_function(function.func)
    if kind is types.BuiltinFunctionType:
        owner = function.__self__
        if isinstance(owner, types.ModuleType):
            return is_library_module(owner.__name__)
        if owner is None or type(owner).__name__ == "PyCapsule":
            return True
        return is_library_class(owner if isinstance(owner, type) else type(owner))
    if kind in _DESCRIPTORS:
        return is_library_class(function.__objclass__)
    if issubclass(kind, type):
        makers = (kind.__call__, function.__new__, function.__init__)
        is_foreign = is_library_class(function) or is_library_class(kind)
        return is_foreign and any(map(is_library_function, makers))
    if type(call := getattr(kind, "__call__", None)) is types.FunctionType:  # noqa: B004
        return is_library_function(call)
    if kind.__module__.startswith("_cython"):
        return is_library_module(function.__module__)
    return kind.__module__ == "builtins" or is_library_class(kind)


def home_of(function: Any) -> str:
    """The module of a callable, or of its class."""
    owner = getattr(function, "__self__", None)
    module = getattr(function, "__module__", None)
    return str(module or type(function if owner is None else owner).__module__)


def name_of(function: Any) -> str:
    """As a user would write it."""
    function = function.func if type(function) is functools.partial else function
    name = getattr(function, "__qualname__", None) or type(function).__qualname__
    return public_name(home_of(function), str(name)).removeprefix("builtins.")


def public_name(module: str, name: str) -> str:
    """With the shortest path by which it can be imported."""
    parts, first = module.split("."), name.partition(".")[0]
    paths = [".".join(parts[:end]) for end in range(1, len(parts) + 1)]
    defined = vars(sys.modules[module]).get(first) if module in sys.modules else None
    homes = [p for p in paths if p in sys.modules and vars(sys.modules[p]).get(first, p) is defined]
    return f"{(homes or paths)[0]}.{name}"
