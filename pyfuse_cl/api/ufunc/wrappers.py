"""Makes elementwise functions that behave as NumPy's ufuncs do.

They are plain functions with the methods attached: calling an instance of a class would add a
twentieth to the time that recording an op takes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike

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
    outer: Callable[..., Array]

    def __call__(
        self, x1: ArrayLike, x2: ArrayLike, /, out: Out = None, **options: Any
    ) -> Array: ...


def _dressed(function: Callable[..., Array], methods: Methods, summary: str | None) -> Any:
    model = methods.model
    function.__name__ = function.__qualname__ = methods.name
    function.__module__, function.__doc__ = "pyfuse_cl", summary
    vars(function).update(nin=model.nin, nout=model.nout, identity=model.identity, at=methods.at)
    if model.nin == 2:
        vars(function).update(
            reduce=methods.reduce, accumulate=methods.accumulate, outer=methods.outer
        )
    return function


def unary_ufunc(name: str, summary: str) -> UnaryUfunc:
    """The function for a row of the op table."""
    methods = Methods(name, getattr(np, name), lambda x: unary(name, x))

    def function(x: ArrayLike, /, out: Out = None, **options: Any) -> Array:
        if out is None and not options:
            return unary(name, x)
        return methods.call((x,), out, **options)

    return cast(UnaryUfunc, _dressed(function, methods, summary))


def binary_ufunc(name: str, summary: str) -> BinaryUfunc:
    """The function for a row of the op table."""
    methods = Methods(name, getattr(np, name), lambda x1, x2: binary(name, x1, x2))

    def function(x1: ArrayLike, x2: ArrayLike, /, out: Out = None, **options: Any) -> Array:
        if out is None and not options:
            return binary(name, x1, x2)
        return methods.call((x1, x2), out, **options)

    return cast(BinaryUfunc, _dressed(function, methods, summary))


def as_unary_ufunc(plain: Callable[[Any], Array]) -> UnaryUfunc:
    """Decorates a function that has the name of one of NumPy's ufuncs."""
    methods = Methods(plain.__name__, getattr(np, plain.__name__), plain)

    def function(x: ArrayLike, /, out: Out = None, **options: Any) -> Array:
        return methods.call((x,), out, **options) if options or out is not None else plain(x)

    return cast(UnaryUfunc, _dressed(function, methods, plain.__doc__))


def as_binary_ufunc(plain: Callable[[Any, Any], Array]) -> BinaryUfunc:
    """Decorates a function that has the name of one of NumPy's ufuncs."""
    methods = Methods(plain.__name__, getattr(np, plain.__name__), plain)

    def function(x1: ArrayLike, x2: ArrayLike, /, out: Out = None, **options: Any) -> Array:
        if out is None and not options:
            return plain(x1, x2)
        return methods.call((x1, x2), out, **options)

    return cast(BinaryUfunc, _dressed(function, methods, plain.__doc__))
