"""Makes each covered function from SciPy's own, for `Array`s."""

from __future__ import annotations

import contextvars
import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

import pyfuse_cl as pf
from pyfuse_cl import events
from pyfuse_cl.caller import warn
from pyfuse_cl.handle import storage
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.transfer import as_array, on_the_host
from pyfuse_cl.scipy import cores
from pyfuse_cl.scipy.coverage import COVERED, OUTPUTS, SOLVERS, parameters_of
from pyfuse_cl.scipy.namespace import ARRAYS, Placement, placement

_Function = Callable[..., Any]


def scipys(module: str) -> Any:
    try:
        return importlib.import_module(f"scipy.{module}")
    except ModuleNotFoundError as error:
        message = 'pyfuse_cl.scipy needs SciPy: pip install "pyfuse_cl[scipy]"'
        raise ModuleNotFoundError(message, name="scipy") from error


def _calling(
    function: _Function, names: tuple[str, ...], convert: _Function, arguments: Any, options: Any
) -> Any:
    """Calls it with each argument converted, by its name. Outputs are written back at the end."""
    written: list[tuple[Any, Any]] = []

    def converted(name: str, x: Any) -> Any:
        new = convert(name, x)
        if name in OUTPUTS and new is not x:
            written.append((x, new))
        return new

    placed = [*map(converted, names, arguments), *arguments[len(names) :]]
    found = function(*placed, **{name: converted(name, x) for name, x in options.items()})
    for output, copy in written:
        output[...] = copy
    return next((output for output, copy in written if copy is found), found)


@functools.cache
def on_device(module: str, name: str) -> _Function:
    """It raises for what the device lacks, and has written nothing by then."""
    theirs, operands = getattr(scipys(module), name), COVERED[module][name]
    cores.load(module)
    ours, names = ARRAYS.ours(theirs), parameters_of(theirs)

    def call(*arguments: Any, **options: Any) -> Any:
        tape = storage.tape_among((*arguments, *options.values()))
        placement.set(Placement(tape.device))

        def convert(parameter: str, x: Any) -> Any:
            if parameter in OUTPUTS and (is_array(x) or isinstance(x, np.ndarray)):
                return as_array(x, tape).copy("K")
            if parameter not in operands or x is None or isinstance(x, str):
                return x if module in SOLVERS else on_the_host(x)
            if parameter == "xi" and type(x) is tuple:  # whose members need only broadcast
                return x
            x = as_array(x, tape)
            if not (x.size and x.ndim) or x.dtype == np.float16:
                raise NotImplementedError("an array is empty, has no axes or is of float16")
            return x

        same: dict[int, Any] = {}  # SciPy saves work where two operands are one object.

        def once(parameter: str, x: Any) -> Any:
            if parameter in operands and id(x) not in same:
                same[id(x)] = convert(parameter, x)
            return same[id(x)] if parameter in operands else convert(parameter, x)

        try:
            return _calling(ours, names, once, arguments, options)
        except AttributeError as error:
            if module in SOLVERS:
                raise
            raise NotImplementedError(
                f"SciPy's code needs more than an Array has: {error}"
            ) from None

    return lambda *arguments, **options: contextvars.copy_context().run(call, *arguments, **options)


def if_finite(function: _Function, *arguments: Any, **options: Any) -> Any:
    """It waits for the device, and refuses arrays with NaN or infinity."""
    for x in filter(is_array, (*arguments, *options.values())):
        if x.dtype.kind in "fc" and not pf.isfinite(x).all():
            raise NotImplementedError("an array is not finite")
    return function(*arguments, **options)


def _public(module: str, name: str) -> _Function:
    theirs = getattr(scipys(module), name)

    def function(*arguments: Any, **options: Any) -> Any:
        try:
            return on_device(module, name)(*arguments, **options)
        except (NotImplementedError, TypeError, ValueError, LookupError) as refusal:
            if module in SOLVERS and not isinstance(refusal, NotImplementedError):
                raise  # The user's own functions have run.
            reason = str(refusal)
        tape = storage.tape_among((*arguments, *options.values()))
        names = parameters_of(theirs)
        found = _calling(theirs, names, lambda _, x: on_the_host(x), arguments, options)
        events.count("host_calls")
        warn(f"{name} runs in SciPy, on copies: {reason}")
        given = {id(x) for x in (*arguments, *options.values())}

        def sent(x: Any) -> Any:
            fits = type(x) is np.ndarray and x.dtype.char in "?bBhHiIlLqQefdFD" and x.dtype.isnative
            return as_array(x, tape) if fits and id(x) not in given else x

        return tuple(map(sent, found)) if type(found) is tuple else sent(found)

    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = f"pyfuse_cl.scipy.{module}", theirs.__doc__
    vars(function)["__signature__"] = inspect.signature(theirs)
    return function


def expose(scope: dict[str, Any]) -> None:
    """Fills a public module. A name that it does not cover is SciPy's own."""
    module = scope["__name__"].removeprefix("pyfuse_cl.scipy.")
    theirs, covered = scipys(module), COVERED.get(module, {})

    def missing(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        found = _public(module, name) if name in covered else getattr(theirs, name)
        return scope.setdefault(name, found)

    scope["__all__"] = sorted({*scope.get("__all__", ()), *covered})
    scope["__getattr__"] = missing
