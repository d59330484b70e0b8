"""How a call in the user's code is made, by what its callee is.

A route gets the callee and the arguments, and returns a `Prepared` call. The user's own frame then
makes it, so that a library which looks at its caller, or warns it, finds the user's.
"""

from __future__ import annotations
import __future__

import datetime
import functools
import itertools
import operator
import os
import sys
import threading
import time
import timeit
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pyfuse_cl import events
from pyfuse_cl.deferring import deferred
from pyfuse_cl.hybrid import internals
from pyfuse_cl.hybrid.makers import MAKERS
from pyfuse_cl.hybrid.policy import DECLINED, finish_work, is_large, is_proxy, the_policy
from pyfuse_cl.hybrid.users import calling_frame
from pyfuse_cl.hybrid.work import (
    COPIES,
    ELEMENTWISE,
    EXTENTS,
    OPERATIONS,
    is_negligible,
    size_of_call,
)
from pyfuse_cl.scripting import parties
from pyfuse_cl.scripting.handing import ATOMS, Handover, with_neighbours
from pyfuse_cl.scripting.rewriting import compiled
from pyfuse_cl.scripting.scipy_calls import Attempt, attempt_for

if TYPE_CHECKING:
    from pyfuse_cl.hybrid import functions
    from pyfuse_cl.hybrid.calls import ArrayCall
else:
    functions = deferred("pyfuse_cl.hybrid.functions")

_Arguments = tuple[Any, ...]
_Options = dict[str, Any]
_policy = the_policy()

_TAKE_ADDRESSES = ("_cffi", "_ctypes", "cffi", "ctypes", "numpy.ctypeslib")


class Prepared:
    """`call` runs no Python between its caller and the callee."""

    __slots__ = ("call", "matters")

    def __init__(self, call: Callable[[], Any], matters: bool) -> None:
        self.call = call
        self.matters = matters  # With large arrays about, the line must stay watched.


Route = Callable[[Any, _Arguments, _Options], Prepared]


def _prepared(
    callee: Any, arguments: Any, options: _Options, after: Any = None, matters: bool = False
) -> Prepared:
    results = itertools.starmap(
        functools.partial(callee, **options) if options else callee, (arguments,)
    )
    return Prepared((results if after is None else map(after, results)).__next__, matters)


def to_library(callee: Any, arguments: _Arguments, options: _Options) -> Prepared:
    if type(callee) is functools.partial:
        arguments, options = (*callee.args, *arguments), {**callee.keywords, **options}
        callee = callee.func
    given, home = (*arguments, *options.values()), parties.home_of(callee)
    handover = Handover(home.startswith(_TAKE_ADDRESSES))
    if parties.package_of(home) == "numba":
        for argument in given:
            internals.restore_code(argument)
    if _policy.is_known:
        if callee is as_strided:
            given = tuple(map(with_neighbours, given))
        # By SciPy's custom, `args` only passes through to the user's own function.
        passes_on = "args" in options and any(map(_is_users_function, given))
        arguments = handover.give(arguments)
        options = {
            k: x if passes_on and k == "args" else handover.give(x) for k, x in options.items()
        }
    after: Any = handover.take
    if events.meters:
        after = events.meters[0].calling(callee, after)
    return _prepared(callee, arguments, options, after, bool(handover.given))


def _to_scipy(attempt: Attempt, callee: Any, arguments: _Arguments, options: _Options) -> Prepared:
    found = attempt(arguments, options, _call)
    if found is DECLINED:
        return to_library(callee, arguments, options)
    return Prepared([found].pop, True)


def _to_partial(callee: Any, arguments: _Arguments, options: _Options) -> Prepared:
    route: Any = route_for(callee.func)
    prepared: Prepared = route(callee.func, (*callee.args, *arguments), callee.keywords | options)
    return prepared


def _is_for_library(route: Route | None) -> bool:
    return route is to_library or route is _to_partial or type(route) is functools.partial


def _call(callee: Any, *arguments: Any) -> Any:
    """As the user's code would."""
    route = route_for(callee)
    return callee(*arguments) if route is None else route(callee, arguments, {}).call()


def _is_users_function(x: Any) -> bool:
    return type(x) in (types.FunctionType, types.MethodType) and not parties.is_library_function(x)


def as_decorator(decorator: Any) -> Any:
    """Numba is given a function as it was written, since its cache goes by the bytecode."""
    if parties.package_of(parties.home_of(decorator)) != "numba":
        return decorator
    return lambda function: to_library(decorator, (function,), {}).call()


def _to_operator(callee: Any, arguments: _Arguments, options: _Options) -> Prepared:
    """`operator.add`, `partial` and their like are a library's if one of their arguments is."""
    for x in arguments:
        kind = type(x)
        if kind in ATOMS or kind is np.ndarray:
            continue
        if _is_for_library(route_for(x)) if callable(x) else parties.is_library_class(kind):
            return to_library(callee, arguments, options)
    return _prepared(callee, arguments, options)


def _to_higher_order(callee: Any, arguments: _Arguments, options: _Options) -> Prepared:
    """`map`, `submit` and their like call a library for the user, with arrays yet to be seen."""

    def routed(x: Any) -> Any:
        route = route_for(x) if _policy.is_known and callable(x) else None
        if route is None or not (_is_for_library(route) or route in (_to_method, _to_type)):
            return x
        return lambda *given, **named: route(x, given, named).call()

    new = [*map(routed, arguments)], {name: routed(x) for name, x in options.items()}
    matters = any(
        map(operator.is_not, (*new[0], *new[1].values()), (*arguments, *options.values()))
    )
    return _prepared(callee, *new, None, matters)


def _is_small(arguments: _Arguments, options: _Options, extent: Any = None) -> bool:
    """Whether it is plain that no array is large, and that together they make no large one."""
    size = 1
    if extent is COPIES and size_of_call(extent, arguments) >= _policy.break_even:
        return False
    for x in (*arguments, *options.values()) if options else arguments:
        kind = type(x)
        if kind is np.ndarray:
            size *= x.size
        elif kind not in ATOMS and not (kind is tuple and ATOMS.issuperset(map(type, x))):
            return False
    return size < _policy.break_even


def _placed(call: ArrayCall, callee: Any, arguments: _Arguments, options: _Options) -> Prepared:
    if call.foreign:  # which may have its own answer to NumPy's function
        return to_library(callee, arguments, options)
    if call.proxies or is_large(call.size):
        return Prepared(call.run, False)
    return _prepared(callee, arguments, options, None if call.outputs else _taking_up(arguments))


def _taking_up(arguments: _Arguments) -> Callable[[Any], Any]:
    handover = Handover()
    for x in arguments:
        if type(x) is np.ndarray:
            handover.give(x)
    return handover.take


def _to_function(callee: Any, arguments: _Arguments, options: _Options) -> Prepared:
    extent = EXTENTS.get(callee.__name__)
    if _is_small(arguments, options, extent) or is_negligible(extent, arguments, options.values()):
        return _prepared(callee, arguments, options, _taking_up(arguments))
    return _placed(functions.function_call(callee, arguments, options), callee, arguments, options)


def _to_method(callee: Any, arguments: _Arguments, options: _Options) -> Prepared:
    """Of a plain array, or of NumPy's class."""
    given = (callee.__self__, *arguments) if hasattr(callee, "__self__") else arguments
    name = callee.__name__
    if given and is_proxy(given[0]):
        return _prepared(getattr(given[0], name), given[1:], options, None, True)
    if _is_small(given, options, EXTENTS.get(name)) or name == "resize":  # which counts references
        return _prepared(
            callee, arguments, options, _taking_up(given) if name == "repeat" else None
        )
    if name.startswith("_") or not given or type(given[0]) is not np.ndarray:
        return to_library(callee, arguments, options)
    if is_negligible(EXTENTS.get(name), given, options.values()):
        return _prepared(callee, arguments, options, _taking_up(given))
    return _placed(functions.method_call(name, given, options), callee, arguments, options)


def to_ufunc(callee: Any, arguments: _Arguments, options: _Options) -> Prepared:
    """Or one of its methods. With a proxy among its operands, NumPy's dispatch brings it to us."""
    if _is_small(arguments, options):
        return _prepared(callee, arguments, options)
    is_call = type(callee) is np.ufunc
    model, how = (callee, "__call__") if is_call else (callee.__self__, callee.__name__)
    rows = arguments[0] if how in ("reduce", "accumulate") and arguments else None
    if type(rows) in (list, tuple) and rows and all(map(is_proxy, rows)):
        arguments = (MAKERS[np.array](rows), *arguments[1:])
    kinds = set(map(type, arguments)) - ATOMS
    if any(kind is not np.ndarray and parties.is_library_class(kind) for kind in kinds):
        return to_library(callee, arguments, options)
    if any(map(is_proxy, (*arguments, *options.values()))):
        return _prepared(callee, arguments, options)
    if options or len(arguments) != model.nin or how not in ("__call__", "outer"):
        return to_library(callee, arguments, options)
    if is_negligible(EXTENTS.get(how) or OPERATIONS.get(model, ELEMENTWISE), arguments):
        return _prepared(callee, arguments, options, _taking_up(arguments))
    return _placed(functions.ufunc_call(model, how, arguments, options), callee, arguments, options)


def _to_maker(callee: Any, arguments: _Arguments, options: _Options) -> Prepared:
    given = (*arguments, *options.values())
    kinds = set(map(type, given)) - ATOMS - {np.ndarray}
    if any(parties.is_library_class(kind) and not issubclass(kind, np.dtype) for kind in kinds):
        return to_library(callee, arguments, options)
    if arguments and type(arguments[0]) is np.ndarray:  # which may come back as it is
        return _prepared(callee, arguments, options, _taking_up(arguments))
    return _prepared(MAKERS[callee], arguments, options)


def _to_ndarray(callee: Any, arguments: _Arguments, options: _Options) -> Prepared:
    """With only a shape and a dtype, the class itself is `empty`."""
    is_empty = 0 < len(arguments) < 3 and options.keys() <= {"dtype"}
    return (_to_maker if is_empty else to_library)(
        np.empty if is_empty else callee, arguments, options
    )


def _to_type(callee: Any, arguments: _Arguments, options: _Options) -> Prepared:
    is_ours = len(arguments) == 1 and is_proxy(arguments[0])
    return _prepared(callee, (np.empty(0),) if is_ours else arguments, options, None, is_ours)


def _to_fold(callee: Any, arguments: _Arguments, options: _Options) -> Prepared:
    """Python's own `sum`, `any`, `all`, `max` or `min`, which would take each element in turn."""
    x = arguments[0] if len(arguments) == 1 and not options else None
    if x is None or not is_proxy(x) or not is_large(len(x)) or x.dtype.char not in "?lfdD":
        return (_to_higher_order if callee in (max, min) else _prepared)(callee, arguments, options)
    return _prepared(_folded, (callee, x), {}, None, True)


def _folded(fold: Any, x: Any) -> Any:
    if fold is sum:  # In float32, the order of the terms shows in the result.
        return np.add.accumulate(x.to_numpy())[-1] + 0 if x.dtype == np.float32 else x.sum(0)
    if x.ndim > 1 or x.dtype.kind == "c":
        return fold(x)
    found = getattr(x, fold.__name__)()
    if fold in (any, all):
        return bool(found)
    return found if found == found != 0 else fold(x)  # Among NaN or zeros, the order decides.


def _to_clock(callee: Any, arguments: _Arguments, options: _Options) -> Prepared:
    finish_work()
    return _prepared(callee, arguments, options, None, True)


def _after_work(clock: Callable[[], Any]) -> Callable[[], Any]:
    def read() -> Any:
        finish_work()
        return clock()

    return read


def _to_timeit(callee: Any, arguments: _Arguments, options: _Options) -> Prepared:
    if len(arguments) < 3:
        options = {**options, "timer": _after_work(options.get("timer", timeit.default_timer))}
    return _prepared(callee, arguments, options, None, True)


def _to_exec(callee: Any, arguments: _Arguments, options: _Options) -> Prepared:
    """A whole script that is run this way is the user's code too. A snippet is not worth it."""
    if arguments and type(arguments[0]) is str and "numpy" in arguments[0]:
        frame = calling_frame()
        flags = frame.f_code.co_flags & __future__.annotations.compiler_flag if frame else 0
        arguments = (compiled(arguments[0], "<string>", flags), *arguments[1:])
    return _prepared(callee, arguments, options)


_CLOCKS = (
    *[getattr(time, name + unit) for unit in ("", "_ns") for name in ("monotonic", "perf_counter")],
    *[getattr(time, name + unit) for unit in ("", "_ns") for name in ("process_time", "time")],
    *[datetime.datetime.now, datetime.datetime.today, datetime.datetime.utcnow, os.times],
)
_KNOWN: dict[Any, Route] = {
    **dict.fromkeys(MAKERS, _to_maker),
    **dict.fromkeys(_CLOCKS, _to_clock),
    **dict.fromkeys((timeit.timeit, timeit.repeat, timeit.Timer), _to_timeit),
    **dict.fromkeys([getattr(operator, name) for name in operator.__all__], _to_operator),
    **dict.fromkeys((divmod, functools.partial, pow, setattr), _to_operator),
    **dict.fromkeys((filter, map, sorted, functools.reduce, itertools.starmap), _to_higher_order),
    **dict.fromkeys((threading.Thread, itertools.accumulate), _to_higher_order),
    exec: _to_exec,
    **dict.fromkeys((all, any, max, min, sum), _to_fold),
    type: _to_type,
    np.ndarray: _to_ndarray,
}
_NAMED = (types.BuiltinFunctionType, types.FunctionType, type)


def route_for(callee: Any) -> Route | None:
    """None if it can be called as it is."""
    kind = type(callee)
    if kind is np.ufunc:
        return to_ufunc
    if kind is internals.DISPATCHER:
        return _to_maker if callee in MAKERS else _to_function
    if kind in _NAMED and callee in _KNOWN:
        return _KNOWN[callee]
    if kind is types.BuiltinFunctionType:
        if type(callee.__self__) is np.ndarray:
            return _to_method
        if type(callee.__self__) is np.ufunc:
            return to_ufunc
    elif kind is types.MethodDescriptorType and callee.__objclass__ is np.ndarray:
        return _to_method
    if not callable(callee):
        return None
    if parties.is_library_function(callee):
        if kind is functools.partial:
            inner = route_for(callee.func)
            if type(inner) is functools.partial:  # the route of one of SciPy's functions
                return _to_partial
            return to_library if inner is to_library else None
        attempt = attempt_for(callee) if parties.home_of(callee).startswith("scipy.") else None
        return to_library if attempt is None else functools.partial(_to_scipy, attempt)
    pool = getattr(sys.modules.get("concurrent.futures.thread"), "ThreadPoolExecutor", ())
    is_pools = kind is types.MethodType and isinstance(callee.__self__, pool)
    return _to_higher_order if is_pools else None
