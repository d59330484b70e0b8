"""Describes NumPy's functions, ufuncs and methods as calls: what each writes, and its work."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pyfuse_cl.handle import Array, namespace
from pyfuse_cl.handle.fallback import outputs_of
from pyfuse_cl.handle.ufuncs import counterpart
from pyfuse_cl.hybrid.calls import PRODUCTS, Call, Nature
from pyfuse_cl.hybrid.policy import user_frame, words
from pyfuse_cl.hybrid.stores import Proxy, described, size_of

TERMS_OF_AN_ELEMENT = 64  # that BLAS multiplies and adds while a ufunc does one element
OPERANDS_OF_AN_ELEMENT = 16  # or that it reads

_VIEWERS = words("""
    array_split asanyarray asarray ascontiguousarray asfortranarray atleast_1d atleast_2d atleast_3d
    broadcast_arrays broadcast_to can_cast diagonal dsplit expand_dims flip fliplr flipud hsplit
    imag iscomplexobj isrealobj matrix_transpose may_share_memory moveaxis ndim ravel real reshape
    result_type rollaxis rot90 shape shares_memory size sliding_window_view split squeeze swapaxes
    transpose unstack vsplit
""")
_SOMETIMES_VIEWERS = words("astype conj conjugate diag diff einsum histogram meshgrid")
_LEFT_TO_NUMPY = words("""
    apply_along_axis array2string dump dumps piecewise polyfit roots save savetxt savez
    savez_compressed tobytes tofile tolist view
""")
"""Those that call back, or read everything anyhow."""
_READERS = words("array2string dump dumps polyfit roots tobytes tofile tolist")
_IN_PLACE_METHODS = frozenset({"fill", "partition", "put", "sort"})
_EACH_WITH_EACH = frozenset({"kron", "meshgrid", "outer"})


def shape_of(x: Any) -> tuple[int, ...]:
    if isinstance(x, Proxy):
        # A selection by a mask has no length yet.
        return described(x).shape if size_of(x) < 2**56 else (size_of(x),)
    return x.shape if isinstance(x, np.ndarray) else ()


def broadcast_work(operands: Any) -> int:
    """The size of the result, if they broadcast."""
    shapes = [shape for x in operands if (shape := shape_of(x))]
    if len(shapes) < 2 or (len(shapes) == 2 and shapes[0] == shapes[1]):
        return -1
    work = 1
    for axis in range(1, max(map(len, shapes)) + 1):
        work *= max([shape[-axis] for shape in shapes if len(shape) >= axis])
    return work


def product_work(left: Any, right: Any) -> int:
    first, second = shape_of(left), shape_of(right)
    if not first or not second or not first[-1]:
        return -1
    sizes = math.prod(first), math.prod(second)
    stacks = min(math.prod(first[:-2]), math.prod(second[:-2])) or 1
    terms = sizes[0] * sizes[1] // first[-1] // stacks
    return max(
        terms // TERMS_OF_AN_ELEMENT, terms // first[-1], max(sizes) // OPERANDS_OF_AN_ELEMENT
    )


def _work(name: str, arguments: tuple[Any, ...]) -> int:
    if name in PRODUCTS and len(arguments) > 1:
        return product_work(arguments[0], arguments[1])
    if name in _EACH_WITH_EACH:
        return math.prod([math.prod(shape_of(x)) for x in arguments])
    return broadcast_work(arguments) if name in ("where", "isclose", "clip") else -1


def _nature(name: str, ours: Any, options: dict[str, Any]) -> Nature:
    if name in _VIEWERS:
        return Nature.VIEWS
    if name in _READERS or name.startswith("save"):
        return Nature.READS
    may_write = options.get("copy", True) is not True or "overwrite_input" in options
    return (
        Nature.ANYTHING if ours is None or may_write or name in _SOMETIMES_VIEWERS else Nature.READS
    )


def call_of(theirs: Any, ours: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Call:
    name = theirs.__name__
    ours = None if name in _LEFT_TO_NUMPY else ours
    if name == "empty_like":  # Scripts come to rely on NumPy's large ones being fresh pages.
        ours = namespace.package.zeros_like
    outputs = tuple([x for x in outputs_of(theirs, arguments, options) if x is not None])
    if name == "nan_to_num" and not (arguments[1] if arguments[1:] else options.get("copy", True)):
        outputs = arguments[:1]
    nature, work = _nature(name, ours, options), _work(name, arguments)
    return Call(name, theirs, ours, arguments, options, nature, outputs, work)


def function(dispatcher: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """A library that calls NumPy gets NumPy's arrays, which it may hand to compiled code."""
    theirs = getattr(dispatcher, "_implementation", dispatcher)
    if user_frame() is not None:
        return call_of(theirs, counterpart(dispatcher), arguments, options).run()
    plain, named = Call("", theirs, None, arguments, options).mapped(np.asarray)
    return theirs(*plain, **named)


def ufunc(model: np.ufunc, how: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    theirs, ours, name = model, counterpart(model), model.__name__
    outputs = (
        inputs[:1] if how == "at" else tuple([x for x in options.get("out", ()) if x is not None])
    )
    if how == "__call__":
        work = product_work(*inputs) if name == "matmul" else broadcast_work(inputs)
    else:
        theirs, ours, name = getattr(model, how), getattr(ours, how, None), f"{name}.{how}"
        work = _work(how, inputs)
    return Call(name, theirs, ours, inputs, options, Nature.READS, outputs, work).run()


def method(name: str) -> Callable[..., Any]:
    theirs, ours = getattr(np.ndarray, name), getattr(Array, name, None)

    def own(self: Any, /, *arguments: Any, **options: Any) -> Any:
        call = call_of(theirs, ours, (self, *arguments), options)
        if name in _IN_PLACE_METHODS:
            call.outputs = (self,)
        return call.run()

    own.__name__, own.__qualname__, own.__doc__ = name, theirs.__qualname__, theirs.__doc__
    return own
