"""Truth values: of whole arrays, of what an element is, and of comparisons."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.shared.masks import masked, reduced
from pyfuse_cl.api.shared.operands import as_inexact, described
from pyfuse_cl.api.ufunc.wrappers import binary_ufunc, unary_ufunc
from pyfuse_cl.handle import Array, pairs, storage
from pyfuse_cl.handle.access import is_element
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.elementwise import binary, unary
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.reduction import Axes, reduce
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.promotion import BOOL
from pyfuse_cl.traits import declare

__all__ = [
    "all",
    "allclose",
    "any",
    "array_equal",
    "array_equiv",
    "equal",
    "greater",
    "greater_equal",
    "isclose",
    "iscomplex",
    "iscomplexobj",
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "isreal",
    "isrealobj",
    "isscalar",
    "less",
    "less_equal",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "not_equal",
]

logical_and = binary_ufunc("logical_and", "Whether both are nonzero.")
logical_or = binary_ufunc("logical_or", "Whether either is nonzero.")
logical_xor = binary_ufunc("logical_xor", "Whether exactly one is nonzero.")
logical_not = unary_ufunc("logical_not", "Whether `x` is zero.")

equal = binary_ufunc("equal", "`x1 == x2`.")
not_equal = binary_ufunc("not_equal", "`x1 != x2`.")
greater = binary_ufunc("greater", "`x1 > x2`.")
greater_equal = binary_ufunc("greater_equal", "`x1 >= x2`.")
less = binary_ufunc("less", "`x1 < x2`.")
less_equal = binary_ufunc("less_equal", "`x1 <= x2`.")

isfinite = unary_ufunc("isfinite", "Whether `x` is neither infinite nor NaN.")
isinf = unary_ufunc("isinf", "Whether `x` is infinite.")
isnan = unary_ufunc("isnan", "Whether `x` is NaN.")


def isposinf(x: ArrayLike, out: Out = None) -> Array:
    """Whether `x` is infinite and positive."""
    return deliver("isposinf", binary("greater_equal", x, math.inf), out)


def isneginf(x: ArrayLike, out: Out = None) -> Array:
    """Whether `x` is infinite and negative."""
    return deliver("isneginf", binary("less_equal", x, -math.inf), out)


def isreal(x: ArrayLike) -> Array:
    """Whether the imaginary part is zero."""
    return pairs.imag(as_array(x)) == 0


def iscomplex(x: ArrayLike) -> Array:
    """Whether the imaginary part is not zero."""
    return pairs.imag(as_array(x)) != 0


@declare(views="always")
def iscomplexobj(x: object) -> bool:
    """Whether the dtype is complex."""
    return bool(described(x).dtype.kind == "c")


@declare(views="always")
def isrealobj(x: object) -> bool:
    """Whether the dtype is not complex."""
    return not iscomplexobj(x)


def isscalar(element: object) -> bool:
    """Whether this is a number, or a 0-d array that stands where NumPy has a scalar."""
    return is_element(element) if is_array(element) else np.isscalar(element)


def all(
    x: ArrayLike,
    /,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Array:
    """Whether every element is nonzero, which is so if there are none."""
    x, axis, where = reduced(x, axis, keepdims, where)
    return deliver("all", reduce("prod", masked(x, where, 1), axis, BOOL, keepdims), out)


def any(
    x: ArrayLike,
    /,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Array:
    """Whether some element is nonzero."""
    x, axis, where = reduced(x, axis, keepdims, where)
    return deliver("any", reduce("sum", masked(x, where, 0), axis, BOOL, keepdims), out)


@declare(extent="broadcast", cost=2)
def isclose(
    a: ArrayLike, b: ArrayLike, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> Array:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`, or the two are the same infinity."""
    tape = storage.tape_among((a, b))
    left: Any = a if type(a) in (int, float) else as_array(a, tape)
    if type(b) in (int, float):
        right: Any = float(b)  # type: ignore[arg-type]
        left, finite = as_array(left, tape), math.isfinite(right)
    else:
        right = as_inexact(as_array(b, tape))
        finite = unary("isfinite", right)  # type: ignore[assignment]
    close: Array = (abs(left - right) <= atol + rtol * abs(right)) & finite | (left == right)
    return close | ((left != left) & (right != right)) if equal_nan else close


def allclose(
    a: ArrayLike, b: ArrayLike, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere. This waits for the result."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    """Whether the shapes and all elements are equal. This waits for the result."""
    left, right = as_arrays(a1, a2)
    if left.shape != right.shape:
        return False
    equal = left == right
    return bool((equal | ((left != left) & (right != right)) if equal_nan else equal).all())


def array_equiv(a1: ArrayLike, a2: ArrayLike) -> bool:
    """Whether the two broadcast together and are equal. This waits for the result."""
    left, right = as_arrays(a1, a2)
    try:
        np.broadcast_shapes(left.shape, right.shape)
    except ValueError:
        return False
    return bool((left == right).all())
