"""NumPy's functions that take no array, so that NumPy's dispatch cannot bring them here."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pyfuse_cl.handle import namespace
from pyfuse_cl.hybrid import functions
from pyfuse_cl.hybrid.calls import Call, Nature
from pyfuse_cl.hybrid.policy import is_large, the_policy
from pyfuse_cl.hybrid.results import Watched, from_host
from pyfuse_cl.hybrid.stores import Proxy, lock

_policy = the_policy()
_REALS = (int, float)


def adopting(theirs: Callable[..., Any], module: str = "pyfuse_cl.numpy") -> Any:
    """NumPy makes the array, which then may move."""

    @functools.wraps(theirs)
    def own(*arguments: Any, **options: Any) -> Any:
        return from_host(theirs(*arguments, **options))

    own.__module__ = module
    return own


def converting(theirs: Callable[..., Any]) -> Any:
    """`array`, `asarray` and their like."""
    name = theirs.__name__

    @functools.wraps(theirs)
    def own(*arguments: Any, **options: Any) -> Any:
        first = given = arguments[0] if arguments else None
        while type(first) in (list, tuple) and first:
            first = first[0]
        if isinstance(first, Proxy):
            ours = getattr(namespace.package, name)
            call = functions.call_of(theirs, ours, arguments, options)
            if first is not given:
                call.nature = Nature.READS
            return call.run()
        if type(given) is Watched:
            found = theirs(plain := given.view(np.ndarray), *arguments[1:], **options)
            return given if found is plain else from_host(found)
        return from_host(theirs(*arguments, **options))

    own.__module__ = "pyfuse_cl.numpy"
    return own


def _of_shape(shape: Any = (), *rest: Any, **options: Any) -> Any:
    if type(shape) in (tuple, list) and all([isinstance(n, int | np.integer) for n in shape]):
        return math.prod(map(int, shape))
    return int(shape) if isinstance(shape, int | np.integer) else 0


def _of_range(*bounds: Any, **options: Any) -> Any:
    if not 0 < len(bounds) < 4 or not all([type(x) in _REALS for x in bounds]):
        return 0
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    return step and math.isfinite(count := (stop - start) / step) and int(count)


def _of_steps(start: Any = 0, stop: Any = 0, num: Any = 50, *rest: Any, **options: Any) -> Any:
    return num if type(num) is int and type(start) in _REALS and type(stop) in _REALS else 0


def _of_square(N: Any = 0, M: Any = None, *rest: Any, **options: Any) -> Any:
    return _of_shape((N, M if type(M) is int else N))


SIZES = dict.fromkeys(("empty", "full", "ones", "zeros"), _of_shape) | {
    "arange": _of_range,
    "eye": _of_square,
    "identity": _of_square,
    "linspace": _of_steps,
}


def making(theirs: Callable[..., Any]) -> Any:
    """A large one is made on the device, where it may never need to be stored."""
    name, size_of = theirs.__name__, SIZES[theirs.__name__]

    @functools.wraps(theirs)
    def own(*arguments: Any, **options: Any) -> Any:
        size = size_of(*arguments, **options)
        if size < _policy.break_even or not is_large(size):
            return from_host(theirs(*arguments, **options))
        ours = getattr(namespace.package, name.replace("empty", "zeros"))  # See `call_of`.
        made = Call(name, theirs, ours, arguments, options, work=size).run()
        if name in ("empty", "zeros") and isinstance(made, Proxy) and not made._store.on_host:
            with lock:  # Untouched pages cost nothing, so it starts on both sides.
                store = made._store
                store.base, store.on_host = np.zeros(size, made.dtype), True  # type: ignore[attr-defined]
                store.debt = 2**40
        return made

    own.__module__ = "pyfuse_cl.numpy"
    return own


class Subscriptable:
    """`mgrid`, `r_` and their like."""

    def __init__(self, theirs: Any) -> None:
        self._theirs, self.__doc__ = theirs, theirs.__doc__

    def __getitem__(self, index: Any) -> Any:
        own = type(self._theirs).__getitem__
        return Call("[...]", functools.partial(own, self._theirs), None, (index,), {}).run()


def drawing(theirs: Callable[..., Any]) -> Any:
    """A random function or method. It may shuffle an array that it is given, or fill one."""

    @functools.wraps(theirs)
    def own(*arguments: Any, **options: Any) -> Any:
        for x in (*arguments, *options.values()) if options else arguments:
            if isinstance(x, Proxy):
                return Call(
                    theirs.__name__, theirs, None, arguments, options, Nature.ANYTHING
                ).run()
        return from_host(theirs(*arguments, **options))

    return own


def comparing(theirs: Callable[..., Any]) -> Any:
    """An assertion that tells arrays from scalars by their class."""

    @functools.wraps(theirs)
    def own(*arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        plain, named = Call("", theirs, None, arguments, options).mapped(np.array)
        return theirs(*plain, **named)

    return own
