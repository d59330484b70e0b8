"""Describes NumPy's functions, ufuncs and methods as calls, by the traits of our own."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from pyfuse_cl.handle import Array, namespace
from pyfuse_cl.handle.fallback import outputs_of
from pyfuse_cl.handle.ufuncs import counterpart
from pyfuse_cl.hybrid.calls import MAY_VIEW, READS, ArrayCall
from pyfuse_cl.hybrid.internals import implementation
from pyfuse_cl.hybrid.users import user_frame
from pyfuse_cl.hybrid.work import ELEMENTWISE, OPERATIONS, size_of_call
from pyfuse_cl.traits import Traits, traits_of

_Options = dict[str, Any]
_EXTENTS: dict[str, Any] = {"at": "indices", "outer": "outer"}  # of a ufunc's methods


def call_of(
    theirs: Any, ours: Any, traits: Traits, arguments: tuple[Any, ...], options: _Options
) -> ArrayCall:
    name = theirs.__name__
    if name == "empty_like":  # Scripts come to rely on NumPy's large ones being fresh pages.
        ours = namespace.package.zeros_like
    if theirs is np.ndarray.clip and len(arguments) == 2 and "min" not in options:
        named = {"min": arguments[1], **options}  # Only the function refuses one bound.
        return call_of(theirs, ours, traits, arguments[:1], named)
    outputs = tuple([x for x in outputs_of(theirs, arguments, options) if x is not None])
    if name == "nan_to_num" and not (arguments[1] if arguments[1:] else options.get("copy", True)):
        outputs = arguments[:1]
    may_write = options.get("copy", True) is not True or "overwrite_input" in options
    if may_write and traits.views == "never":
        traits = traits._replace(views="sometimes")
    size = size_of_call(traits, arguments)
    return ArrayCall(name, theirs, ours, arguments, options, traits, outputs, size)


def function_call(dispatcher: Any, arguments: tuple[Any, ...], options: _Options) -> ArrayCall:
    ours = counterpart(dispatcher)
    traits = MAY_VIEW if ours is None else traits_of(ours)
    return call_of(implementation(dispatcher), ours, traits, arguments, options)


def function(dispatcher: Any, arguments: tuple[Any, ...], options: _Options) -> Any:
    """A library that calls NumPy gets NumPy's arrays, which it may hand to compiled code."""
    call = function_call(dispatcher, arguments, options)
    if user_frame() is not None:
        return call.run()
    plain, named = call.mapped(np.asarray)
    return call.theirs(*plain, **named)


def ufunc_call(model: np.ufunc, how: str, inputs: tuple[Any, ...], options: _Options) -> ArrayCall:
    """The arguments are as `__array_ufunc__` gets them."""
    theirs, ours, name = model, counterpart(model), model.__name__
    traits = OPERATIONS.get(model, ELEMENTWISE)
    outputs = (
        inputs[:1] if how == "at" else tuple([x for x in options.get("out", ()) if x is not None])
    )
    if how != "__call__":
        theirs, ours, name = getattr(model, how), getattr(ours, how, None), f"{name}.{how}"
        traits = traits._replace(extent=_EXTENTS.get(how, "largest"))
    size = size_of_call(traits, inputs)
    return ArrayCall(name, theirs, ours, inputs, options, traits, outputs, size)


_METHODS: dict[str, tuple[Traits, bool]] = {}


def declare_method(name: str, traits: Traits = READS, in_place: bool = False) -> Callable[..., Any]:
    """For one that is not as the function of its name is."""
    _METHODS[name] = traits, in_place
    return method(name)


@cache
def _method_parts(name: str) -> tuple[Any, Any, Traits, bool]:
    ours = getattr(Array, name, None)
    usual = MAY_VIEW if ours is None else traits_of(getattr(namespace.package, name, None))
    return getattr(np.ndarray, name), ours, *_METHODS.get(name, (usual, False))


def method_call(name: str, arguments: tuple[Any, ...], options: _Options) -> ArrayCall:
    theirs, ours, traits, in_place = _method_parts(name)
    call = call_of(theirs, ours, traits, arguments, options)
    if in_place:
        call.outputs = arguments[:1]
    return call


def method(name: str) -> Callable[..., Any]:
    def run(*arguments: Any, **options: Any) -> Any:
        return method_call(name, arguments, options).run()

    theirs = getattr(np.ndarray, name)
    run.__name__, run.__qualname__, run.__doc__ = name, theirs.__qualname__, theirs.__doc__
    return run
