"""Runs NumPy's own function on host copies of the arrays, and loses none of its writes."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl import events
from pyfuse_cl.caller import warn
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.transfer import on_the_host, to_host

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

_WRITERS = {
    "at": "a",
    "copyto": "dst",
    "fill_diagonal": "a",
    "place": "arr",
    "put": "a",
    "put_along_axis": "arr",
    "putmask": "a",
}
"""The functions that write to their first parameter, with its name."""

_PLACES_OF_OUT = {"concatenate": 2, "dot": 2}
"""For what NumPy compiles, and gives no signature."""


def run_on_copies(
    function: Callable[..., Any], arguments: Any, options: dict[str, Any], warning: str = ""
) -> Any:
    """Outputs are written back, and other copies are read-only. Only a call that works counts."""
    call = HostCall(function, arguments, options)
    return call.finish(call.run(), warning)


class HostCall:
    """A call whose failure leaves no trace, so that it can be tried."""

    def __init__(self, function: Callable[..., Any], arguments: Any, options: dict[str, Any]):
        self._function, self._arguments, self._options = function, arguments, options
        self._outputs = [x for x in outputs_of(function, arguments, options) if is_array(x)]
        self._writable: dict[int, NDArray[Any]] = {}

    def run(self) -> Any:
        self._writable = {id(x): to_host(x) for x in self._outputs}
        options = {name: on_the_host(value, self._copy) for name, value in self._options.items()}
        return self._function(*on_the_host(self._arguments, self._copy), **options)

    def finish(self, result: Any, warning: str) -> Any:
        events.count("host_calls")
        if warning:
            warn(warning)
        originals = {id(self._writable[id(x)]): x for x in self._outputs}
        for x in self._outputs:
            x[...] = self._writable[id(x)]
        if type(result) is tuple:
            return tuple(originals.get(id(part), part) for part in result)
        return originals.get(id(result), result)

    def _copy(self, x: Array) -> NDArray[Any]:
        if id(x) in self._writable:
            return self._writable[id(x)]
        host = to_host(x)
        host.flags.writeable = False
        return host


def outputs_of(function: Callable[..., Any], arguments: Any, options: dict[str, Any]) -> Any:
    name = getattr(function, "__name__", "")
    if name in _WRITERS:
        return arguments[:1] or (options.get(_WRITERS[name]),)
    out = options.get("out")
    if out is None and len(arguments) > 1 and not isinstance(function, np.ufunc):
        # Before NumPy 2.6, the methods `all` and `any` take it one place later than is declared.
        candidates = arguments[_place_of_out(function) :][:2]
        out = next((x for x in candidates if hasattr(x, "__array_ufunc__")), None)
    return out if isinstance(out, tuple) else (out,)


@functools.lru_cache(maxsize=1024)
def _place_of_out(function: Callable[..., Any]) -> int:
    name = getattr(function, "__name__", "")
    if name in _PLACES_OF_OUT:
        return _PLACES_OF_OUT[name]
    if function is getattr(np.ndarray, name, None):  # It is as the function of its name.
        function = getattr(np, name, function)
    with contextlib.suppress(TypeError, ValueError):  # It has no signature.
        for place, own in enumerate(inspect.signature(function).parameters.values()):
            if own.name == "out" and own.kind <= own.POSITIONAL_OR_KEYWORD:
                return place
    return sys.maxsize
