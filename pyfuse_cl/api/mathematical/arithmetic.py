"""Arithmetic, signs, bounds, and the parts of complex numbers, element by element."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.logic import isneginf, isposinf
from pyfuse_cl.api.shared.operands import promotables, scalar_if_0d
from pyfuse_cl.api.ufunc.several_outputs import Pair, call_for_two
from pyfuse_cl.api.ufunc.wrappers import as_binary_ufunc, as_unary_ufunc, binary_ufunc, unary_ufunc
from pyfuse_cl.handle import Array, pairs, storage
from pyfuse_cl.handle.access import has_float64, is_element, tape_of
from pyfuse_cl.handle.elementwise import binary, unary, where
from pyfuse_cl.handle.form import Role
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.transfer import as_array, as_operand
from pyfuse_cl.promotion import BOOL, INTEGER_RANGES, common_dtype
from pyfuse_cl.traits import declare

__all__ = [
    "abs",
    "absolute",
    "add",
    "clip",
    "conj",
    "conjugate",
    "copysign",
    "divide",
    "divmod",
    "fabs",
    "floor_divide",
    "fmax",
    "fmin",
    "fmod",
    "gcd",
    "heaviside",
    "imag",
    "lcm",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "nan_to_num",
    "negative",
    "nextafter",
    "positive",
    "real",
    "reciprocal",
    "remainder",
    "sign",
    "signbit",
    "subtract",
    "true_divide",
]

add = binary_ufunc("add", "`x1 + x2`.")
subtract = binary_ufunc("subtract", "`x1 - x2`.")
multiply = binary_ufunc("multiply", "`x1 * x2`.")
divide = binary_ufunc("divide", "`x1 / x2`.")
true_divide = divide
floor_divide = binary_ufunc("floor_divide", "`x1 // x2`.")
remainder = binary_ufunc("remainder", "`x1 % x2`, which has the sign of `x2`.")
mod = remainder
fmod = binary_ufunc("fmod", "The remainder that has the sign of `x1`.")
gcd = binary_ufunc("gcd", "The greatest common divisor.")
positive = unary_ufunc("positive", "`+x`.")
negative = unary_ufunc("negative", "`-x`.")
reciprocal = unary_ufunc("reciprocal", "`1 / x`, in the dtype of `x`.")

abs = unary_ufunc("abs", "The absolute value.")
absolute = abs
fabs = unary_ufunc("fabs", "The absolute value, as a float.")
sign = unary_ufunc("sign", "-1, 0 or 1 by the sign of `x`, and NaN for NaN.")
signbit = unary_ufunc("signbit", "Whether the sign bit is set, as it is in `-0.0`.")
copysign = binary_ufunc("copysign", "The magnitude of `x1` with the sign of `x2`.")
nextafter = binary_ufunc("nextafter", "The next float after `x1` in the direction of `x2`.")
heaviside = binary_ufunc("heaviside", "0 where `x1` is negative, `x2` at zero, and 1 above.")

maximum = binary_ufunc("maximum", "The larger of the two, or NaN if either is.")
minimum = binary_ufunc("minimum", "The smaller of the two, or NaN if either is.")
fmax = binary_ufunc("fmax", "The larger of the two, ignoring a NaN.")
fmin = binary_ufunc("fmin", "The smaller of the two, ignoring a NaN.")


def divmod(
    x1: ArrayLike, x2: ArrayLike, out1: Out = None, out2: Out = None, /, **options: Any
) -> Pair:
    """`x1 // x2` and `x1 % x2`."""
    return call_for_two(np.divmod, _divmod, (x1, x2), (out1, out2), options)


def _divmod(x1: ArrayLike, x2: ArrayLike) -> Pair:
    return binary("floor_divide", x1, x2), binary("remainder", x1, x2)


@as_binary_ufunc
def lcm(x1: Any, x2: Any, /) -> Array:
    """The lowest common multiple."""
    multiple = unary("abs", binary("floor_divide", x1, binary("gcd", x1, x2))) * x2
    # The sign comes from `x2`, since a product that overflows stays negative in NumPy.
    return scalar_if_0d(where(binary("less", x2, 0), -multiple, multiple))


@declare(extent="broadcast", cost=2)
def clip(
    x: ArrayLike,
    /,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
    out: Out = None,
    *,
    a_min: ArrayLike | None = None,
    a_max: ArrayLike | None = None,
) -> Array:
    """`x` kept within the bounds, which go by either pair of names. The upper one wins."""
    if (a_min is not None and min is not None) or (a_max is not None and max is not None):
        raise ValueError("clip: a bound was given under both of its names")
    tape = storage.tape_among((x, a_min, a_max, min, max))
    x = as_array(x, tape)
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    if x.dtype in INTEGER_RANGES:
        lowest, highest = INTEGER_RANGES[x.dtype]
        low = None if type(low) is int and low <= lowest else low
        high = None if type(high) is int and high >= highest else high
    named = (("maximum", low), ("minimum", high))
    bounds = {name: as_operand(bound, tape) for name, bound in named if bound is not None}
    if not bounds:
        return deliver("clip", unary("positive", x), out)
    x = storage.cast(x, common_dtype(promotables((x, *bounds.values())), has_float64(x)))
    for name, bound in bounds.items():
        x = binary(name, x, bound)
    return deliver("clip", x, out)


def nan_to_num(
    x: ArrayLike, copy: bool | None = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Array:
    """`x` with NaN replaced by `nan`, and infinities by default by the extremes of the dtype."""
    x = as_array(x)
    result = storage.copy(x, role=Role.ARRAY) if copy or is_element(x) else x
    if x.dtype.kind in "fc":
        for part in pairs.parts(result) if x.dtype.kind == "c" else [result]:
            limits = np.finfo(part.dtype)
            replacements = (
                (unary("isnan", part), nan),
                (isposinf(part), limits.max if posinf is None else posinf),
                (isneginf(part), limits.min if neginf is None else neginf),
            )
            for found, value in replacements:
                new = storage.cast(as_array(value, tape_of(x)), part.dtype)
                part[...] = where(found, new, part)
    return scalar_if_0d(result)


@declare(views="always")
def real(x: ArrayLike, /) -> Array:
    """A view of the real part, which for real values is the array itself."""
    return pairs.real(as_array(x))


@declare(views="always")
def imag(x: ArrayLike, /) -> Array:
    """A view of the imaginary part, which for real values is read-only zeros."""
    return pairs.imag(as_array(x))


@as_unary_ufunc
def conj(x: ArrayLike, /) -> Array:
    """The complex conjugate, which for real values is a copy."""
    x = as_array(x)
    if x.dtype.kind == "c":
        return pairs.conjugate(x)
    return unary("positive", storage.cast(x, np.dtype("int8")) if x.dtype is BOOL else x)


conjugate = conj
