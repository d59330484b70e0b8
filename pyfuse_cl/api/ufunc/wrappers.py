"""Makes elementwise functions that behave as NumPy's ufuncs do.

They are plain functions with the methods attached: calling an instance of a class would add a
twentieth to the time that recording an op takes.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.shared.naming import named
from pyfuse_cl.api.ufunc.methods import Methods
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.elementwise import binary, unary
from pyfuse_cl.handle.outputs import Out


class _Ufunc(Protocol):
    __name__: str
    nin: int
    nout: int
    identity: Any
    at: Callable[..., None]


class UnaryUfunc(_Ufunc, Protocol):
    def __call__(self, x: ArrayLike, /, out: Out = None, **options: Any) -> Array: ...


class BinaryUfunc(_Ufunc, Protocol):
    reduce: Callable[..., Array]
    accumulate: Callable[..., Array]
    reduceat: Callable[..., Array]
    outer: Callable[..., Array]

    def __call__(
        self, x1: ArrayLike, x2: ArrayLike, /, out: Out = None, **options: Any
    ) -> Array: ...


def _dressed(function: Callable[..., Array], methods: Methods, summary: str | None) -> Any:
    model = methods.model
    vars(function).update(nin=model.nin, nout=model.nout, identity=model.identity, at=methods.at)
    for name in ("reduce", "accumulate", "reduceat", "outer") if model.nin == 2 else ():
        setattr(function, name, getattr(methods, name))
    return named(function, methods.name, summary)


def unary_ufunc(name: str, summary: str | None, plain: Any = None) -> UnaryUfunc:
    """The function for a row of the op table, or else for `plain`."""
    methods = Methods(name, getattr(np, name), plain or partial(unary, name))

    def function(x: ArrayLike, /, out: Out = None, **options: Any) -> Array:
        if out is None and not options:
            return unary(name, x) if plain is None else methods.plain(x)
        return methods.call((x,), out, **options)

    return cast(UnaryUfunc, _dressed(function, methods, summary))


def binary_ufunc(name: str, summary: str | None, plain: Any = None) -> BinaryUfunc:
    """The function for a row of the op table, or else for `plain`."""
    methods = Methods(name, getattr(np, name), plain or partial(binary, name))

    def function(x1: ArrayLike, x2: ArrayLike, /, out: Out = None, **options: Any) -> Array:
        if out is None and not options:
            return binary(name, x1, x2) if plain is None else methods.plain(x1, x2)
        return methods.call((x1, x2), out, **options)

    return cast(BinaryUfunc, _dressed(function, methods, summary))


def as_unary_ufunc(plain: Callable[[Any], Array]) -> UnaryUfunc:
    """Decorates a function that has the name of one of NumPy's ufuncs, as does the next."""
    return unary_ufunc(plain.__name__, plain.__doc__, plain)


def as_binary_ufunc(plain: Callable[[Any, Any], Array]) -> BinaryUfunc:
    return binary_ufunc(plain.__name__, plain.__doc__, plain)
