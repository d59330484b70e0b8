"""Makes each covered function from SciPy's own, for `Array`s."""

from __future__ import annotations

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from pyfuse_cl import api as pf
from pyfuse_cl import events
from pyfuse_cl.caller import warn
from pyfuse_cl.handle import storage
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.transfer import as_array, on_the_host
from pyfuse_cl.promotion import supported
from pyfuse_cl.scipy import cores
from pyfuse_cl.scipy.coverage import COVERED, OUTPUTS, SOLVERS, parameters_of
from pyfuse_cl.scipy.namespace import ARRAYS, Placement, is_either_array, placement
from pyfuse_cl.stream import Tape

_Function = Callable[..., Any]


def scipys(module: str) -> Any:
    try:
        return importlib.import_module(f"scipy.{module}")
    except ModuleNotFoundError as error:
        message = 'pyfuse_cl.scipy needs SciPy: pip install "pyfuse_cl[scipy]"'
        raise ModuleNotFoundError(message, name="scipy") from error


def _calling(theirs: _Function, function: _Function, convert: _Function, *call: Any) -> Any:
    """Calls a function with each argument converted, by the name that it has in SciPy's.

    What is given twice stays one object, as SciPy may ask. Outputs are written back at the end.
    """
    (arguments, options), names = call, parameters_of(theirs)
    given = [*zip(names, arguments, strict=False), *options.items()]
    outputs = {id(x): x for name, x in given if name in OUTPUTS and is_either_array(x)}
    for output in filter(is_array, outputs.values()):
        others = [x for _, x in given if is_array(x) and x is not output]
        if function is not theirs and any(pf.may_share_memory(x, output) for x in others):
            raise NotImplementedError("the output overlaps another array")
    made = {key: convert(OUTPUTS[0], x) for key, x in outputs.items()}

    def converted(name: str, x: Any) -> Any:
        if not is_either_array(x):
            return convert(name, x)
        if id(x) not in made:
            made[id(x)] = convert(name, x)
        return made[id(x)]

    placed = [*map(converted, names, arguments), *arguments[len(names) :]]
    found = function(*placed, **{name: converted(name, x) for name, x in options.items()})
    for key, output in outputs.items():
        output[...] = made[key]
    return next((output for key, output in outputs.items() if made[key] is found), found)


def _placed(module: str, name: str, tape: Tape, parameter: str, x: Any) -> Any:
    if parameter in OUTPUTS and is_either_array(x):
        return as_array(x, tape).copy("K")
    if parameter in OUTPUTS and x is not None:
        supported(x, tape.float64)
    if parameter not in COVERED[module][name] or x is None or isinstance(x, str):
        return x if module in SOLVERS else on_the_host(x)
    if parameter == "xi" and type(x) is tuple:  # whose members need only broadcast
        return x
    x = as_array(x, tape)
    if not (x.size and x.ndim) or x.dtype.char == "e":
        raise NotImplementedError("an array is empty, has no axes or is of float16")
    return x


@functools.cache
def on_device(module: str, name: str) -> _Function:
    """It raises for what the device lacks, and has written nothing by then."""
    theirs = getattr(scipys(module), name)
    cores.load(module)
    ours = ARRAYS.ours(theirs)

    def call(*arguments: Any, **options: Any) -> Any:
        tape = storage.tape_among((*arguments, *options.values()))
        outer = placement.set(Placement(tape.device))
        try:
            convert = functools.partial(_placed, module, name, tape)
            return _calling(theirs, ours, convert, arguments, options)
        except AttributeError as error:
            if module in SOLVERS:
                raise
            raise NotImplementedError(f"SciPy's code needs what is not here: {error}") from None
        finally:
            placement.reset(outer)

    return call


def if_finite(function: _Function, *arguments: Any, **options: Any) -> Any:
    """It waits for the device, and refuses arrays with NaN or infinity."""
    for x in (*arguments, *options.values()):
        is_nan = isinstance(x, float | np.floating) and np.isnan(x)
        if is_nan or (is_array(x) and x.dtype.kind in "fc" and not pf.isfinite(x).all()):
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
        found = _calling(theirs, theirs, lambda _, x: on_the_host(x), arguments, options)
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
