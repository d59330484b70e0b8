"""Elementwise functions. Operands broadcast and promote as in NumPy."""

import builtins
import math
import operator

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.elementwise import binary, power, unary
from pyfuse_cl.handle.form import Role, axis_order
from pyfuse_cl.handle.transfer import as_array, as_operand
from pyfuse_cl.promotion import BOOL, INTEGER_RANGES, SCALAR_TYPES, common_dtype


def abs(x: ArrayLike, /) -> Array:
    """The absolute value."""
    return unary("abs", x)


def acos(x: ArrayLike, /) -> Array:
    """The inverse cosine, in radians."""
    return unary("acos", x)


def acosh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic cosine."""
    return unary("acosh", x)


def add(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 + x2`."""
    return binary("add", x1, x2)


def asin(x: ArrayLike, /) -> Array:
    """The inverse sine, in radians."""
    return unary("asin", x)


def asinh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic sine."""
    return unary("asinh", x)


def atan(x: ArrayLike, /) -> Array:
    """The inverse tangent, in radians."""
    return unary("atan", x)


def atan2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The angle of the point with y = `x1` and x = `x2`, in radians."""
    return binary("atan2", x1, x2)


def atanh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic tangent."""
    return unary("atanh", x)


def bitwise_and(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 & x2`."""
    return binary("bitwise_and", x1, x2)


def bitwise_invert(x: ArrayLike, /) -> Array:
    """`~x`."""
    return unary("bitwise_invert", x)


def bitwise_left_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 << x2`."""
    return binary("bitwise_left_shift", x1, x2)


def bitwise_or(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 | x2`."""
    return binary("bitwise_or", x1, x2)


def bitwise_right_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 >> x2`."""
    return binary("bitwise_right_shift", x1, x2)


def bitwise_xor(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 ^ x2`."""
    return binary("bitwise_xor", x1, x2)


def ceil(x: ArrayLike, /) -> Array:
    """The nearest whole number at or above `x`."""
    return unary("ceil", x)


def clip(
    x: ArrayLike,
    /,
    a_min: ArrayLike | None = None,
    a_max: ArrayLike | None = None,
    *,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
) -> Array:
    """`x` kept within the bounds, which go by either pair of names. The upper one wins."""
    if (a_min is not None and min is not None) or (a_max is not None and max is not None):
        raise ValueError("clip: a bound was given under both of its names")
    tape = storage.tape_of((x, a_min, a_max, min, max))
    x = as_array(x, tape)
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    if x.dtype in INTEGER_RANGES:
        lowest, highest = INTEGER_RANGES[x.dtype]
        low = None if type(low) is int and low <= lowest else low
        high = None if type(high) is int and high >= highest else high
    named = (("maximum", low), ("minimum", high))
    bounds = {name: as_operand(bound, tape) for name, bound in named if bound is not None}
    if not bounds:
        return unary("positive", x)
    kinds = [b.dtype if type(b) is Array else SCALAR_TYPES[type(b)] for b in bounds.values()]
    x = storage.cast(x, common_dtype((x.dtype, *kinds), x._form.float64))
    for name, bound in bounds.items():
        x = binary(name, x, bound)
    return x


def conj(x: ArrayLike, /) -> Array:
    """The complex conjugate, which for real values is a copy."""
    x = as_array(x)
    return unary("positive", storage.cast(x, np.dtype("int8")) if x.dtype is BOOL else x)


def copysign(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The magnitude of `x1` with the sign of `x2`."""
    return binary("copysign", x1, x2)


def cos(x: ArrayLike, /) -> Array:
    """The cosine of an angle in radians."""
    return unary("cos", x)


def cosh(x: ArrayLike, /) -> Array:
    """The hyperbolic cosine."""
    return unary("cosh", x)


def divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 / x2`."""
    return binary("divide", x1, x2)


def equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 == x2`."""
    return binary("equal", x1, x2)


def exp(x: ArrayLike, /) -> Array:
    """`e ** x`."""
    return unary("exp", x)


def expm1(x: ArrayLike, /) -> Array:
    """`exp(x) - 1`, accurate near zero."""
    return unary("expm1", x)


def floor(x: ArrayLike, /) -> Array:
    """The nearest whole number at or below `x`."""
    return unary("floor", x)


def floor_divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 // x2`."""
    return binary("floor_divide", x1, x2)


def greater(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 > x2`."""
    return binary("greater", x1, x2)


def greater_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 >= x2`."""
    return binary("greater_equal", x1, x2)


def hypot(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`sqrt(x1**2 + x2**2)`, with no overflow on the way."""
    return binary("hypot", x1, x2)


def imag(x: ArrayLike, /) -> Array:
    """The imaginary part, which for real values is read-only zeros."""
    x = as_array(x)
    order = axis_order("A", x.ndim, x._form.layout)
    return storage.fill(x._cell.tape, 0, x.dtype, x.shape, order, Role.READ_ONLY)


def isfinite(x: ArrayLike, /) -> Array:
    """Whether `x` is neither infinite nor NaN."""
    return unary("isfinite", x)


def isinf(x: ArrayLike, /) -> Array:
    """Whether `x` is infinite."""
    return unary("isinf", x)


def isnan(x: ArrayLike, /) -> Array:
    """Whether `x` is NaN."""
    return unary("isnan", x)


def less(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 < x2`."""
    return binary("less", x1, x2)


def less_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 <= x2`."""
    return binary("less_equal", x1, x2)


def log(x: ArrayLike, /) -> Array:
    """The natural logarithm."""
    return unary("log", x)


def log10(x: ArrayLike, /) -> Array:
    """The logarithm to base 10."""
    return unary("log10", x)


def log1p(x: ArrayLike, /) -> Array:
    """`log(1 + x)`, accurate near zero."""
    return unary("log1p", x)


def log2(x: ArrayLike, /) -> Array:
    """The logarithm to base 2."""
    return unary("log2", x)


def logaddexp(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`log(exp(x1) + exp(x2))`, with no overflow on the way."""
    return binary("logaddexp", x1, x2)


def logical_and(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Whether both are nonzero."""
    return binary("logical_and", x1, x2)


def logical_not(x: ArrayLike, /) -> Array:
    """Whether `x` is zero."""
    return unary("logical_not", x)


def logical_or(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Whether either is nonzero."""
    return binary("logical_or", x1, x2)


def logical_xor(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Whether exactly one is nonzero."""
    return binary("logical_xor", x1, x2)


def maximum(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The larger of the two, or NaN if either is."""
    return binary("maximum", x1, x2)


def minimum(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The smaller of the two, or NaN if either is."""
    return binary("minimum", x1, x2)


def multiply(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 * x2`."""
    return binary("multiply", x1, x2)


def negative(x: ArrayLike, /) -> Array:
    """`-x`."""
    return unary("negative", x)


def nextafter(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The next float after `x1` in the direction of `x2`."""
    return binary("nextafter", x1, x2)


def not_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 != x2`."""
    return binary("not_equal", x1, x2)


def positive(x: ArrayLike, /) -> Array:
    """`+x`."""
    return unary("positive", x)


def pow(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 ** x2`."""
    return power(x1, x2)


def real(x: ArrayLike, /) -> Array:
    """The real part, which for real values is the array itself."""
    return as_array(x)


def reciprocal(x: ArrayLike, /) -> Array:
    """`1 / x`, in the dtype of `x`."""
    return unary("reciprocal", x)


def remainder(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 % x2`, which has the sign of `x2`."""
    return binary("remainder", x1, x2)


def round(x: ArrayLike, /, decimals: int = 0) -> Array:
    """The nearest value with this many decimals. Halves go to the even neighbour."""
    x, decimals = as_array(x), operator.index(decimals)
    if x.dtype.kind in "iu" and decimals >= 0:
        return unary("positive", x)
    if not decimals:
        return unary("rint", x)
    if x.dtype is BOOL:
        raise TypeError("bools cannot be rounded to a number of decimals")
    scale = math.prod([10.0] * builtins.abs(decimals))
    if decimals > 0:
        return unary("rint", x * scale) / scale
    return storage.cast(unary("rint", x / scale) * scale, x.dtype)


def sign(x: ArrayLike, /) -> Array:
    """-1, 0 or 1 by the sign of `x`, and NaN for NaN."""
    return unary("sign", x)


def signbit(x: ArrayLike, /) -> Array:
    """Whether the sign bit is set, as it is in `-0.0`."""
    return unary("signbit", x)


def sin(x: ArrayLike, /) -> Array:
    """The sine of an angle in radians."""
    return unary("sin", x)


def sinh(x: ArrayLike, /) -> Array:
    """The hyperbolic sine."""
    return unary("sinh", x)


def sqrt(x: ArrayLike, /) -> Array:
    """The square root."""
    return unary("sqrt", x)


def square(x: ArrayLike, /) -> Array:
    """`x * x`."""
    return unary("square", x)


def subtract(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 - x2`."""
    return binary("subtract", x1, x2)


def tan(x: ArrayLike, /) -> Array:
    """The tangent of an angle in radians."""
    return unary("tan", x)


def tanh(x: ArrayLike, /) -> Array:
    """The hyperbolic tangent."""
    return unary("tanh", x)


def trunc(x: ArrayLike, /) -> Array:
    """The nearest whole number towards zero."""
    return unary("trunc", x)
