"""Answers NumPy's functions and ufuncs with the public function of the same name.

Ufuncs are also how `ndarray + Array` and `float32(2) * Array` arrive. A call with no answer here,
or one that is refused here and not by NumPy, runs in NumPy on copies, with a warning.
"""

from __future__ import annotations

import inspect
import sys
import traceback
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any

import numpy as np

from pyfuse_cl.handle import elementwise, namespace
from pyfuse_cl.handle.admission import arrays_in
from pyfuse_cl.handle.base import Handle
from pyfuse_cl.handle.fallback import HostCall, run_on_copies

_NAMESPACES = {
    "numpy": "",
    "numpy.fft": "fft",
    "numpy.lib.stride_tricks": "lib.stride_tricks",
    "numpy.linalg": "linalg",
    "scipy.special": "scipy.special",
}
_UFUNC_OPTIONS = frozenset(
    {"out", "where", "dtype", "signature", "casting", "order", "subok", "axes", "axis", "keepdims"}
)
_REFUSALS = (TypeError, ValueError, OverflowError, NotImplementedError)
_CONSEQUENCE = "so it runs on the host, on copies"


@lru_cache(maxsize=1024)
def counterpart(function: Callable[..., Any]) -> Any:
    name = function.__name__
    for theirs, path in _NAMESPACES.items():
        if getattr(sys.modules.get(theirs), name, None) is function:
            ours: Any = namespace.package
            for part in filter(None, path.split(".")):
                ours = getattr(ours, part)
            if name in ours.__all__ and getattr(ours, name) is not function:
                return getattr(ours, name)
    return None


def dispatch(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    outputs = inputs[:1] if method == "at" else options.get("out", ())
    if any(
        hasattr(x, "__array_ufunc__") and elementwise.is_foreign(x) for x in (*inputs, *outputs)
    ):
        return NotImplemented
    theirs = getattr(ufunc, method)
    if any(isinstance(output, np.ndarray) for output in outputs):
        # With an output on the host, as in `ndarray += Array`, the host is what was asked for.
        return run_on_copies(theirs, inputs, options)
    ours, name = counterpart(ufunc), ufunc.__name__
    if method != "__call__":
        ours, name = getattr(ours, method, None), f"{name}.{method}"
    elif not options.keys() <= _UFUNC_OPTIONS:
        ours = None
    return _answer(name, ours, theirs, inputs, options)


def dispatch_function(
    function: Callable[..., Any],
    types: Collection[type],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    if not all(map(_is_answered, types)):
        return NotImplemented
    # Without its dispatcher, it cannot come back here for an array that was not found and copied.
    theirs = getattr(function, "__wrapped__", function)
    return _answer(function.__name__, counterpart(function), theirs, arguments, options)


def _is_answered(kind: Any) -> bool:
    """Not a masked array, whose mask most of NumPy's functions would drop on the host too."""
    if kind is np.ndarray or issubclass(kind, Handle):
        return True
    inherits = kind.__array_function__ is np.ndarray.__array_function__
    return inherits and not issubclass(kind, np.ma.MaskedArray)


def _answer(
    name: str,
    ours: Callable[..., Any] | None,
    theirs: Callable[..., Any],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    if ours is None:
        warning = f"numpy's {name} is not implemented on the device, {_CONSEQUENCE}"
        return run_on_copies(theirs, arguments, options, warning)
    try:
        return ours(*arguments, **options)
    except _REFUSALS as refusal:
        if _is_final(refusal, (*arguments, *options.values())):
            raise
        # Only NumPy knows whether this is a mistake, or an option or a dtype that we lack.
        call = HostCall(theirs, arguments, options)
        try:
            result = call.run()
        except Exception as error:
            raise (refusal if _accepts(ours, arguments, options) else error) from None
        lack = f"numpy's {name} is not implemented with these arguments on the device"
        warning = f"{lack}, {_CONSEQUENCE} ({refusal})"
    return call.finish(result, warning)


def _is_final(refusal: Exception, given: tuple[Any, ...]) -> bool:
    """Whether a second try would repeat the work of the first, or hide arrays that lie apart."""
    if isinstance(refusal, np.linalg.LinAlgError):
        return True
    callbacks = {getattr(argument, "__code__", None) for argument in given}
    if any(frame.f_code in callbacks for frame, _ in traceback.walk_tb(refusal.__traceback__)):
        return True
    return len({x._cell.tape for x in arrays_in(given)}) > 1


def _accepts(function: Callable[..., Any], arguments: Any, options: dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **options)
    except TypeError:
        return False
    return True
