"""Shows Numba the real NumPy, as it compiles a user's function that names ours."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from pyfuse_cl.hybrid.aliases import OURS
from pyfuse_cl.hybrid.arrays import DeviceArray
from pyfuse_cl.scripting.handing import handed


@functools.cache
def _originals() -> dict[int, Any]:
    """By the identity of each of our modules and their members, NumPy's own."""
    found: dict[int, Any] = {}
    for name in (OURS, f"{OURS}.fft", f"{OURS}.random"):
        ours: ModuleType = sys.modules[name]
        theirs = found[id(ours)] = importlib.import_module(name.removeprefix("pyfuse_cl."))
        shared = vars(ours).keys() & set(theirs.__all__)
        found |= {id(vars(ours)[member]): getattr(theirs, member) for member in shared}
    return found


def _translating(look_up: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def own(interpreter: Any, key: Any) -> Any:
        value = look_up(interpreter, key)
        if type(value) is DeviceArray:
            return value.to_numpy()
        return _originals().get(id(value), value)

    return own


@functools.cache
def adapt() -> None:
    """Numba has no public hook on the values that a function captures."""
    reader = importlib.import_module("numba.core.interpreter").Interpreter
    for name in ("get_global_value", "get_closure_value"):
        setattr(reader, name, _translating(getattr(reader, name)))

    def unchanged(argument, root, attributes):  # type: ignore[no-untyped-def]  # as the lambda
        return lambda argument, root, attributes: argument

    importlib.import_module("numba.extending").overload(handed)(unchanged)
