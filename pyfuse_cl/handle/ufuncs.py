"""Answers NumPy's functions and ufuncs with the public function of the same name.

Ufuncs are also how `ndarray + Array` and `float32(2) * Array` arrive. A call with no answer here
runs in NumPy on copies, with a warning.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any

import numpy as np

from pyfuse_cl import events
from pyfuse_cl.caller import warn
from pyfuse_cl.handle import elementwise, standard
from pyfuse_cl.handle.array import Array
from pyfuse_cl.handle.transfer import to_host

_NAMESPACES = {
    "numpy": "",
    "numpy.fft": "fft",
    "numpy.lib.stride_tricks": "lib.stride_tricks",
    "numpy.linalg": "linalg",
    "scipy.special": "special",
}
_UFUNC_OPTIONS = frozenset({"out", "where", "dtype", "casting", "order", "subok"})


@lru_cache(maxsize=1024)
def _counterpart(function: Callable[..., Any]) -> Any:
    name = function.__name__
    for theirs, path in _NAMESPACES.items():
        if getattr(sys.modules.get(theirs), name, None) is function:
            ours: Any = standard.namespace(None)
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
    ours, name = _counterpart(ufunc), ufunc.__name__
    if method != "__call__":
        ours, name = getattr(ours, method, None), f"{name}.{method}"
    elif not options.keys() <= _UFUNC_OPTIONS:
        ours = None
    if ours is None and method == "at":
        raise TypeError(f"numpy's {name} is not implemented for arrays on a device")
    return _answer(name, ours, theirs, inputs, options)


def dispatch_function(
    function: Callable[..., Any],
    types: Collection[type],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    if not all(kind is Array or kind is np.ndarray or kind is np.memmap for kind in types):
        return NotImplemented
    return _answer(function.__name__, _counterpart(function), function, arguments, options)


def _answer(
    name: str,
    ours: Callable[..., Any] | None,
    theirs: Callable[..., Any],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    if ours is not None:
        try:
            return ours(*arguments, **options)
        except TypeError:
            if _accepts(ours, arguments, options):
                raise
    lacking = "is not implemented" if ours is None else "is not implemented with these arguments"
    message = f"numpy's {name} {lacking} on the device, so it runs on the host, on copies"
    warn(message)
    return run_on_copies(theirs, arguments, options)


def _accepts(function: Callable[..., Any], arguments: Any, options: dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **options)
    except TypeError:
        return False
    return True


def run_on_copies(function: Callable[..., Any], arguments: Any, options: dict[str, Any]) -> Any:
    """Calls NumPy. `out` is written back, and other copies are read-only: no write is lost."""
    events.count("host_calls")
    out = options.get("out")
    outputs = [x for x in (out if isinstance(out, tuple) else (out,)) if isinstance(x, Array)]
    writable = {id(x): to_host(x) for x in outputs}

    def copied(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(copied, value))
        if not isinstance(value, Array):
            return value
        if id(value) in writable:
            return writable[id(value)]
        host = to_host(value)
        host.flags.writeable = False
        return host

    result = function(*map(copied, arguments), **{k: copied(v) for k, v in options.items()})
    originals = {id(writable[id(x)]): x for x in outputs}
    for x in outputs:
        x[...] = writable[id(x)]
    if type(result) is tuple:
        return tuple(originals.get(id(part), part) for part in result)
    return originals.get(id(result), result)
