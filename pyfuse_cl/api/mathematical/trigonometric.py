"""Trigonometric and hyperbolic functions, and angles."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.shared.operands import as_operand_of, scalar_if_0d
from pyfuse_cl.api.ufunc.wrappers import as_unary_ufunc, binary_ufunc, unary_ufunc
from pyfuse_cl.handle import Array, pairs, storage
from pyfuse_cl.handle.elementwise import binary, unary, where
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.promotion import accumulator_dtype

__all__ = [
    "acos",
    "acosh",
    "angle",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cos",
    "cosh",
    "deg2rad",
    "degrees",
    "hypot",
    "rad2deg",
    "radians",
    "sin",
    "sinc",
    "sinh",
    "tan",
    "tanh",
]

sin = unary_ufunc("sin", "The sine of an angle in radians.")
cos = unary_ufunc("cos", "The cosine of an angle in radians.")
tan = unary_ufunc("tan", "The tangent of an angle in radians.")
asin = unary_ufunc("asin", "The inverse sine, in radians.")
acos = unary_ufunc("acos", "The inverse cosine, in radians.")
atan = unary_ufunc("atan", "The inverse tangent, in radians.")
atan2 = binary_ufunc("atan2", "The angle of the point with y = `x1` and x = `x2`, in radians.")
hypot = binary_ufunc("hypot", "`sqrt(x1**2 + x2**2)`, with no overflow on the way.")
sinh = unary_ufunc("sinh", "The hyperbolic sine.")
cosh = unary_ufunc("cosh", "The hyperbolic cosine.")
tanh = unary_ufunc("tanh", "The hyperbolic tangent.")
asinh = unary_ufunc("asinh", "The inverse hyperbolic sine.")
acosh = unary_ufunc("acosh", "The inverse hyperbolic cosine.")
atanh = unary_ufunc("atanh", "The inverse hyperbolic tangent.")
arcsin = asin
arccos = acos
arctan = atan
arctan2 = atan2
arcsinh = asinh
arccosh = acosh
arctanh = atanh


def _rescaled(x: ArrayLike, model: np.ufunc) -> Array:
    x = as_operand_of(model, x)
    factor = model(accumulator_dtype(x.dtype).type(1))
    return storage.cast(x * factor, x.dtype)


@as_unary_ufunc
def deg2rad(x: ArrayLike, /) -> Array:
    """Degrees in radians."""
    return _rescaled(x, np.deg2rad)


@as_unary_ufunc
def rad2deg(x: ArrayLike, /) -> Array:
    """Radians in degrees."""
    return _rescaled(x, np.rad2deg)


radians = deg2rad
degrees = rad2deg


def sinc(x: ArrayLike, /) -> Array:
    """`sin(pi * x) / (pi * x)`, and 1 at zero."""
    turned = math.pi * as_array(x)
    return scalar_if_0d(where(turned == 0, 1, unary("sin", turned) / turned))


def angle(z: ArrayLike, deg: bool = False) -> Array:
    """The angle from the positive real axis, in radians or degrees."""
    z = as_array(z)
    radians = binary("atan2", pairs.imag(z) if z.dtype.kind == "c" else 0, pairs.real(z))
    return radians * (180 / math.pi) if deg else radians
