"""All that the drop-in takes from the insides of CPython, NumPy and Numba, and its self-checks.

If a check fails, NumPy runs everything.
"""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from pyfuse_cl.alarms import ERROR_STATE
from pyfuse_cl.originals import original_code

references = sys.getrefcount
current_frame, frames_by_thread = sys._getframe, sys._current_frames

DISPATCHER: Any = type(np.sum)
"""The class of the functions that look for `__array_function__`."""


def implementation(dispatcher: Any) -> Any:
    """The same function, without that search."""
    return getattr(dispatcher, "_implementation", dispatcher)


def result_class(function: Any, name: str) -> Any:
    """The named tuple that one of NumPy's functions returns."""
    return getattr(function, "__globals__", {}).get(name)


def _views_hold_their_owner() -> bool:
    owner: Any = np.empty(4)
    before = references(owner)
    views = [owner.view()[1:], np.ndarray(1, float, owner.ravel("K")), memoryview(owner)]
    during = references(owner)
    del views
    return during == before + 3 and references(owner) == before


def _error_state_is_seen() -> bool:
    before = ERROR_STATE.get()
    with np.errstate(all="call"):
        during = ERROR_STATE.get()
    return during is not before and ERROR_STATE.get() is before


def _dispatch_is_skipped() -> bool:
    return implementation(np.sum) is not np.sum and type(np.dot) is DISPATCHER


def _frames_are_seen() -> bool:
    return current_frame().f_globals is globals()


CHECKS = {
    "reference counts": _views_hold_their_owner,
    "NumPy's error state": _error_state_is_seen,
    "NumPy's dispatch": _dispatch_is_skipped,
    "frames": _frames_are_seen,
}


def _holds(check: Callable[[], bool]) -> bool:
    try:
        return check()
    except (AttributeError, ImportError, LookupError, TypeError, ValueError):
        return False


def failed_check() -> str | None:
    return next((name for name, check in CHECKS.items() if not _holds(check)), None)


def restore_code(function: Any) -> None:
    """Undoes the rewriting of a function, for good."""
    function = function.__func__ if type(function) is MethodType else function
    if type(function) is FunctionType:
        function.__code__ = original_code(function.__code__, function.__globals__)


@functools.cache
def adapt_numba(to_numpy: Callable[[Any], Any]) -> bool:
    """Shows Numba each function as it was written, and NumPy's arrays among the values that it
    captures. It has no public hook for either. Returns whether that works."""

    def adapt() -> bool:
        identity = importlib.import_module("numba.core.bytecode").FunctionIdentity
        reader = importlib.import_module("numba.core.interpreter").Interpreter
        identify, seen = identity.from_function.__func__, [None]

        def from_function(kind: type, function: Any) -> Any:
            restore_code(function)
            seen[0] = function.__name__
            return identify(kind, function)

        def handing(look_up: Any) -> Any:
            return lambda interpreter, key: to_numpy(look_up(interpreter, key))

        identity.from_function = classmethod(from_function)
        for name in ("get_global_value", "get_closure_value"):
            setattr(reader, name, handing(getattr(reader, name)))
        importlib.import_module("numba.core.compiler").run_frontend(implementation)
        return seen == [implementation.__name__]

    return _holds(adapt)
