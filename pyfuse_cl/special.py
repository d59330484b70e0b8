"""Special functions, named as in SciPy. Each fuses with its neighbours."""

import functools
import math
from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from pyfuse_cl.api.shared.operands import promotables
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.elementwise import binary, unary, where
from pyfuse_cl.handle.form import Role
from pyfuse_cl.handle.reduction import Axes, folded_count, reduce
from pyfuse_cl.handle.shaping import broadcast_to
from pyfuse_cl.handle.storage import cast, copy, tape_among
from pyfuse_cl.handle.transfer import as_array, as_operand
from pyfuse_cl.layout import broadcast_shapes
from pyfuse_cl.promotion import (
    FLOAT64,
    DType,
    accumulator_dtype,
    available,
    common_dtype,
    refuse_complex,
)

__all__ = [
    "erf",
    "erfc",
    "erfinv",
    "expit",
    "gammaln",
    "log_softmax",
    "logit",
    "logsumexp",
    "ndtr",
    "softmax",
    "xlogy",
]
__dir__ = __all__.copy

_exp, _log, _log1p = (functools.partial(unary, name) for name in ("exp", "log", "log1p"))


def _floats(*given: ArrayLike) -> tuple[list[Array], DType]:
    """The operands in the dtype to compute in, and the dtype of the result."""
    tape = tape_among(given)
    operands = [as_operand(x, tape) for x in given]
    dtype = common_dtype(promotables(operands), tape.float64)
    refuse_complex("pyfuse_cl.special", dtype)
    # NumPy would take small integers to float16; SciPy keeps their precision.
    dtype = dtype if dtype.kind == "f" else available(FLOAT64, tape.float64)
    return [cast(as_array(x, tape), accumulator_dtype(dtype)) for x in operands], dtype


def _computed(formula: Callable[..., Array], *given: ArrayLike) -> Array:
    operands, dtype = _floats(*given)
    result = formula(*operands)
    return cast(result, dtype) if result.ndim else copy(result, dtype, role=Role.SCALAR)


def _builtin(name: str, x: ArrayLike) -> Array:
    if is_array(x) and x.dtype.kind == "f":
        return unary(name, x)
    return _computed(functools.partial(unary, name), x)


def erf(x: ArrayLike, /) -> Array:
    """The error function."""
    return _builtin("erf", x)


def erfc(x: ArrayLike, /) -> Array:
    """`1 - erf(x)`, accurate also where that is tiny."""
    return _builtin("erfc", x)


def erfinv(x: ArrayLike, /) -> Array:
    """The inverse of the error function."""
    return _builtin("erfinv", x)


def gammaln(x: ArrayLike, /) -> Array:
    """The logarithm of the magnitude of the gamma function."""
    return _builtin("gammaln", x)


def expit(x: ArrayLike, /) -> Array:
    """The logistic function, `1 / (1 + exp(-x))`."""
    return _computed(lambda x: 1 / (1 + _exp(-x)), x)


def _logit(p: Array) -> Array:
    # The odds round to 1 near the middle, but their distance from 1 does not round to 0.
    nearer = binary("minimum", p, 1 - p)
    size = where(nearer < 0.25, -_log(nearer / (1 - nearer)), _log1p((1 - 2 * nearer) / nearer))
    return where(p < 0.5, -size, size)


def logit(x: ArrayLike, /) -> Array:
    """The inverse of `expit`, `log(x / (1 - x))`."""
    return _computed(_logit, x)


def ndtr(x: ArrayLike, /) -> Array:
    """The probability that a standard normal variable is below `x`."""
    return _computed(lambda x: 0.5 * unary("erfc", x * -math.sqrt(0.5)), x)


def xlogy(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x * log(y)`, which is 0 where `x` is 0 and `y` is not NaN."""
    return _computed(lambda x, y: where((x == 0) & (y == y), 0, x * _log(y)), x, y)


def _sum(x: Array, axis: Axes, keepdims: bool = True) -> Array:
    return reduce("sum", x, axis, x.dtype, keepdims)


def _largest(x: Array, axis: Axes, keepdims: bool = True) -> Array:
    return reduce("max", x, axis, x.dtype, keepdims)


def _finite(x: Array) -> Array:
    return where(unary("isfinite", x), x, 0)


def softmax(x: ArrayLike, /, axis: Axes = None) -> Array:
    """`exp(x) / sum(exp(x))` over `axis`, or over all of `x`. It never overflows."""
    (x,), dtype = _floats(x)
    powers = _exp(x - _largest(x, axis))
    return cast(powers / _sum(powers, axis), dtype)


def log_softmax(x: ArrayLike, /, axis: Axes = None) -> Array:
    """The logarithm of `softmax`, accurate also where that underflows."""
    (x,), dtype = _floats(x)
    shifted = x - _finite(_largest(x, axis))
    return cast(shifted - _log(_sum(_exp(shifted), axis)), dtype)


def logsumexp(
    a: ArrayLike,
    axis: Axes = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Any:
    """`log(sum(b * exp(a)))`, with no overflow. `return_sign` gives a magnitude, and a sign."""
    (x, *weights), dtype = _floats(a, *([] if b is None else [b]))
    if weights:
        x = broadcast_to(x, broadcast_shapes(x.shape, weights[0].shape))
        x = where(weights[0] == 0, -math.inf, x)
    shift = _finite(_largest(x, axis)) if folded_count(x, axis) else _sum(x, axis)
    powers = _exp(x - shift)
    total = _sum(powers * weights[0] if weights else powers, axis, keepdims)
    result = cast(_log(abs(total) if return_sign else total) + shift.reshape(total.shape), dtype)
    return (result, cast(unary("sign", total), dtype)) if return_sign else result
