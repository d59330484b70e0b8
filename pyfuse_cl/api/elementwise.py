"""Elementwise functions. Operands broadcast and promote as in NumPy."""

import builtins
import math
import sys

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.ufunc import as_binary_ufunc, as_unary_ufunc, binary_ufunc, unary_ufunc
from pyfuse_cl.handle import Array, pairs, storage
from pyfuse_cl.handle.access import has_float64
from pyfuse_cl.handle.arguments import as_integer
from pyfuse_cl.handle.elementwise import binary, power, unary
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.transfer import as_array, as_operand
from pyfuse_cl.promotion import BOOL, INTEGER_RANGES, SCALAR_TYPES, common_dtype

abs = unary_ufunc("abs", "The absolute value.")
acos = unary_ufunc("acos", "The inverse cosine, in radians.")
acosh = unary_ufunc("acosh", "The inverse hyperbolic cosine.")
add = binary_ufunc("add", "`x1 + x2`.")
asin = unary_ufunc("asin", "The inverse sine, in radians.")
asinh = unary_ufunc("asinh", "The inverse hyperbolic sine.")
atan = unary_ufunc("atan", "The inverse tangent, in radians.")
atan2 = binary_ufunc("atan2", "The angle of the point with y = `x1` and x = `x2`, in radians.")
atanh = unary_ufunc("atanh", "The inverse hyperbolic tangent.")
bitwise_and = binary_ufunc("bitwise_and", "`x1 & x2`.")
bitwise_invert = unary_ufunc("bitwise_invert", "`~x`.")
bitwise_left_shift = binary_ufunc("bitwise_left_shift", "`x1 << x2`.")
bitwise_or = binary_ufunc("bitwise_or", "`x1 | x2`.")
bitwise_right_shift = binary_ufunc("bitwise_right_shift", "`x1 >> x2`.")
bitwise_xor = binary_ufunc("bitwise_xor", "`x1 ^ x2`.")
ceil = unary_ufunc("ceil", "The nearest whole number at or above `x`.")
copysign = binary_ufunc("copysign", "The magnitude of `x1` with the sign of `x2`.")
cos = unary_ufunc("cos", "The cosine of an angle in radians.")
cosh = unary_ufunc("cosh", "The hyperbolic cosine.")
divide = binary_ufunc("divide", "`x1 / x2`.")
equal = binary_ufunc("equal", "`x1 == x2`.")
exp = unary_ufunc("exp", "`e ** x`.")
expm1 = unary_ufunc("expm1", "`exp(x) - 1`, accurate near zero.")
floor = unary_ufunc("floor", "The nearest whole number at or below `x`.")
floor_divide = binary_ufunc("floor_divide", "`x1 // x2`.")
greater = binary_ufunc("greater", "`x1 > x2`.")
greater_equal = binary_ufunc("greater_equal", "`x1 >= x2`.")
hypot = binary_ufunc("hypot", "`sqrt(x1**2 + x2**2)`, with no overflow on the way.")
isfinite = unary_ufunc("isfinite", "Whether `x` is neither infinite nor NaN.")
isinf = unary_ufunc("isinf", "Whether `x` is infinite.")
isnan = unary_ufunc("isnan", "Whether `x` is NaN.")
less = binary_ufunc("less", "`x1 < x2`.")
less_equal = binary_ufunc("less_equal", "`x1 <= x2`.")
log = unary_ufunc("log", "The natural logarithm.")
log10 = unary_ufunc("log10", "The logarithm to base 10.")
log1p = unary_ufunc("log1p", "`log(1 + x)`, accurate near zero.")
log2 = unary_ufunc("log2", "The logarithm to base 2.")
logaddexp = binary_ufunc("logaddexp", "`log(exp(x1) + exp(x2))`, with no overflow on the way.")
logical_and = binary_ufunc("logical_and", "Whether both are nonzero.")
logical_not = unary_ufunc("logical_not", "Whether `x` is zero.")
logical_or = binary_ufunc("logical_or", "Whether either is nonzero.")
logical_xor = binary_ufunc("logical_xor", "Whether exactly one is nonzero.")
maximum = binary_ufunc("maximum", "The larger of the two, or NaN if either is.")
minimum = binary_ufunc("minimum", "The smaller of the two, or NaN if either is.")
multiply = binary_ufunc("multiply", "`x1 * x2`.")
negative = unary_ufunc("negative", "`-x`.")
nextafter = binary_ufunc("nextafter", "The next float after `x1` in the direction of `x2`.")
not_equal = binary_ufunc("not_equal", "`x1 != x2`.")
positive = unary_ufunc("positive", "`+x`.")
reciprocal = unary_ufunc("reciprocal", "`1 / x`, in the dtype of `x`.")
remainder = binary_ufunc("remainder", "`x1 % x2`, which has the sign of `x2`.")
sign = unary_ufunc("sign", "-1, 0 or 1 by the sign of `x`, and NaN for NaN.")
signbit = unary_ufunc("signbit", "Whether the sign bit is set, as it is in `-0.0`.")
sin = unary_ufunc("sin", "The sine of an angle in radians.")
sinh = unary_ufunc("sinh", "The hyperbolic sine.")
sqrt = unary_ufunc("sqrt", "The square root.")
square = unary_ufunc("square", "`x * x`.")
subtract = binary_ufunc("subtract", "`x1 - x2`.")
tan = unary_ufunc("tan", "The tangent of an angle in radians.")
tanh = unary_ufunc("tanh", "The hyperbolic tangent.")
trunc = unary_ufunc("trunc", "The nearest whole number towards zero.")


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
    kinds = [b.dtype if type(b) is Array else SCALAR_TYPES[type(b)] for b in bounds.values()]
    x = storage.cast(x, common_dtype((x.dtype, *kinds), has_float64(x)))
    for name, bound in bounds.items():
        x = binary(name, x, bound)
    return deliver("clip", x, out)


@as_unary_ufunc
def conj(x: ArrayLike, /) -> Array:
    """The complex conjugate, which for real values is a copy."""
    x = as_array(x)
    if x.dtype.kind == "c":
        return pairs.conjugate(x)
    return unary("positive", storage.cast(x, np.dtype("int8")) if x.dtype is BOOL else x)


def imag(x: ArrayLike, /) -> Array:
    """A view of the imaginary part, which for real values is read-only zeros."""
    return pairs.imag(as_array(x))


@as_binary_ufunc
def pow(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 ** x2`."""
    return power(x1, x2)


def real(x: ArrayLike, /) -> Array:
    """A view of the real part, which for real values is the array itself."""
    return pairs.real(as_array(x))


def round(x: ArrayLike, /, decimals: int = 0, out: Out = None) -> Array:
    """The nearest value with this many decimals. Halves go to the even neighbour."""
    return deliver("round", _rounded(as_array(x), as_integer(decimals)), out)


def _rounded(x: Array, decimals: int) -> Array:
    if x.dtype.kind in "iu" and decimals >= 0:
        return unary("positive", x)
    if not decimals:
        return unary("rint", x)
    if x.dtype.kind == "c":
        return pairs.from_parts(round(real(x), decimals), round(imag(x), decimals))
    if x.dtype is BOOL:
        raise TypeError("bools cannot be rounded to a number of decimals")
    # NumPy multiplies the tens one at a time, and so many of them are infinite.
    scale = math.prod([10.0] * builtins.min(builtins.abs(decimals), sys.float_info.max_10_exp + 1))
    if decimals > 0:
        return unary("rint", x * scale) / scale
    return storage.cast(unary("rint", x / scale) * scale, x.dtype)
