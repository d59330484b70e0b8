"""Rounding to whole numbers, and to decimals."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.shared.operands import as_operand_of
from pyfuse_cl.api.ufunc.several_outputs import Pair, call_for_two
from pyfuse_cl.api.ufunc.wrappers import unary_ufunc
from pyfuse_cl.handle import Array, pairs, storage
from pyfuse_cl.handle.arguments import as_integer
from pyfuse_cl.handle.elementwise import binary, unary, where
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.promotion import BOOL

__all__ = ["around", "ceil", "fix", "floor", "modf", "rint", "round", "trunc"]

ceil = unary_ufunc("ceil", "The nearest whole number at or above `x`.")
floor = unary_ufunc("floor", "The nearest whole number at or below `x`.")
rint = unary_ufunc("rint", "The nearest whole number, as a float. Halves go to the even one.")
trunc = unary_ufunc("trunc", "The nearest whole number towards zero.")
fix = trunc


def round(x: ArrayLike, /, decimals: int = 0, out: Out = None) -> Array:
    """The nearest value with this many decimals. Halves go to the even neighbour."""
    return deliver("round", _rounded(as_array(x), as_integer(decimals)), out)


around = round


def _rounded(x: Array, decimals: int) -> Array:
    if x.dtype.kind in "iu" and decimals >= 0:
        return unary("positive", x)
    if not decimals:
        return unary("rint", x)
    if x.dtype.kind == "c":
        return pairs.from_parts(round(x.real, decimals), round(x.imag, decimals))
    if x.dtype is BOOL:
        raise TypeError("bools cannot be rounded to a number of decimals")
    # NumPy multiplies the tens one at a time, and so many of them are infinite.
    scale = math.prod([10.0] * min(abs(decimals), sys.float_info.max_10_exp + 1))
    if decimals > 0:
        return unary("rint", x * scale) / scale
    return storage.cast(unary("rint", x / scale) * scale, x.dtype)


def modf(x: ArrayLike, out1: Out = None, out2: Out = None, /, **options: Any) -> Pair:
    """The fractional and the whole part, each with the sign of `x`."""
    return call_for_two(np.modf, _modf, (x,), (out1, out2), options)


def _modf(x: ArrayLike) -> Pair:
    x = as_operand_of(np.rint, x)
    whole = unary("trunc", x)
    return binary("copysign", where(unary("isinf", x), 0, x - whole), x), whole
