"""Powers, roots and logarithms."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.shared.operands import as_operand_of
from pyfuse_cl.api.ufunc.several_outputs import Pair, call_for_two
from pyfuse_cl.api.ufunc.wrappers import as_binary_ufunc, binary_ufunc, unary_ufunc
from pyfuse_cl.handle import Array, elementwise, storage
from pyfuse_cl.handle.access import has_float64
from pyfuse_cl.handle.outputs import Out
from pyfuse_cl.handle.transfer import as_arrays
from pyfuse_cl.handle.typed_ops import typed
from pyfuse_cl.promotion import FLOAT64, INT32, accumulator_dtype, common_dtype, refuse_complex

__all__ = [
    "cbrt",
    "exp",
    "exp2",
    "expm1",
    "float_power",
    "frexp",
    "ldexp",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logaddexp2",
    "pow",
    "power",
    "sqrt",
    "square",
]

exp = unary_ufunc("exp", "`e ** x`.")
exp2 = unary_ufunc("exp2", "`2 ** x`.")
expm1 = unary_ufunc("expm1", "`exp(x) - 1`, accurate near zero.")
log = unary_ufunc("log", "The natural logarithm.")
log10 = unary_ufunc("log10", "The logarithm to base 10.")
log1p = unary_ufunc("log1p", "`log(1 + x)`, accurate near zero.")
log2 = unary_ufunc("log2", "The logarithm to base 2.")
logaddexp = binary_ufunc("logaddexp", "`log(exp(x1) + exp(x2))`, with no overflow on the way.")
logaddexp2 = binary_ufunc("logaddexp2", "`log2(2**x1 + 2**x2)`, with no overflow on the way.")
ldexp = binary_ufunc("ldexp", "`x1 * 2 ** x2`.")
square = unary_ufunc("square", "`x * x`.")
sqrt = unary_ufunc("sqrt", "The square root.")
cbrt = unary_ufunc("cbrt", "The cube root.")


@as_binary_ufunc
def pow(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 ** x2`."""
    return elementwise.power(x1, x2)


power = pow


@as_binary_ufunc
def float_power(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 ** x2` in the widest float."""
    base, exponent = as_arrays(x1, x2)
    dtype = common_dtype((base.dtype, exponent.dtype, FLOAT64), has_float64(base))
    return elementwise.binary("pow", storage.cast(base, dtype), exponent)


def frexp(x: ArrayLike, out1: Out = None, out2: Out = None, /, **options: Any) -> Pair:
    """A fraction of a size from 1/2 up to 1, and the power of two that scales it to `x`."""
    return call_for_two(np.frexp, _frexp, (x,), (out1, out2), options)


def _frexp(given: ArrayLike) -> Pair:
    x = as_operand_of(np.rint, given)
    refuse_complex("frexp", x.dtype)
    wide = storage.cast(x, accumulator_dtype(x.dtype))
    limits, size = np.finfo(wide.dtype), abs(wide)
    is_subnormal = size < float(limits.smallest_normal)
    lifted = elementwise.where(is_subnormal, size * 2.0**limits.nmant, size)
    field = storage.cast(
        typed("bitcast", np.dtype(f"i{wide.itemsize}"), lifted) >> limits.nmant, INT32
    )
    exponent = elementwise.where(is_subnormal, field - limits.nmant, field) + limits.minexp
    exponent = exponent * ((size > 0) & (size < np.inf))
    return elementwise.binary("ldexp", x, -exponent), exponent
