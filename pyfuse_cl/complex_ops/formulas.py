"""Complex functions in terms of real ones. Infinities, NaNs and signed zeros follow C99.

Every branch is computed and `where` chooses, so a function is straight-line code that fuses.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pyfuse_cl.complex_ops.reals import Reals, apply

Parts = tuple[Reals, Reals]

LARGEST_MULTIPLIED_POWER = 100  # below this NumPy multiplies, which keeps whole numbers exact


def _real(name: str) -> Callable[..., Reals]:
    return partial(apply, name)


_where, _copysign, _hypot, _atan2 = map(_real, ("where", "copysign", "hypot", "atan2"))
_isnan, _isinf, _isfinite, _signbit = map(_real, ("isnan", "isinf", "isfinite", "signbit"))
_exp, _expm1, _log, _log1p, _sqrt = map(_real, ("exp", "expm1", "log", "log1p", "sqrt"))
_sin, _cos, _tan, _sinh, _cosh = map(_real, ("sin", "cos", "tan", "sinh", "cosh"))
_asinh, _rint, _maximum, _minimum = map(_real, ("asinh", "rint", "maximum", "minimum"))


def _limits(x: Reals) -> tuple[float, float, float]:
    """The spacing at 1, the smallest normal number and the largest number of the dtype of `x`."""
    limits = np.finfo(x.dtype)
    return float(limits.eps), float(limits.smallest_normal), float(limits.max)


def choose(condition: Reals, chosen: tuple[Any, Any], other: tuple[Any, Any]) -> Parts:
    return _where(condition, chosen[0], other[0]), _where(condition, chosen[1], other[1])


def is_nonzero(z: Parts) -> Reals:
    return apply("logical_or", *z)


def multiply(z: Parts, w: Parts) -> Parts:
    return z[0] * w[0] - z[1] * w[1], z[0] * w[1] + z[1] * w[0]


def divide(z: Parts, w: Parts) -> Parts:
    """Smith's method, which squares nothing and so overflows only where the quotient does."""
    (a, b), (c, d) = z, w
    wide = abs(c) >= abs(d)
    large, small = choose(wide, (c, d), (d, c))
    ratio = small / large
    scale = 1 / (large + small * ratio)
    x, y = choose(wide, (a + b * ratio, b - a * ratio), (a * ratio + b, b * ratio - a))
    return choose((c == 0) & (d == 0), (a * math.inf, b * math.inf), (x * scale, y * scale))


def reciprocal(z: Parts) -> Parts:
    wide = abs(z[1]) <= abs(z[0])
    large, small = choose(wide, z, z[::-1])
    ratio = small / large
    divisor = large + small * ratio
    return _where(wide, 1, ratio) / divisor, _where(wide, -ratio, -1) / divisor


def sign(z: Parts) -> Parts:
    is_huge = _maximum(abs(z[0]), abs(z[1])) > _limits(z[0])[2] / 2
    x, y = choose(is_huge, _scaled(z, 0.5), z)
    size = _hypot(x, y)
    endless_x, endless_y = _isinf(x), _isinf(y)
    result = choose(size == 0, (0, 0), (x / size, y / size))
    result = choose(endless_y, (0, _copysign(1, y)), result)
    result = choose(endless_x, (_copysign(1, x), 0), result)
    return choose(endless_x & endless_y, (math.nan, math.nan), result)


def sqrt(z: Parts) -> Parts:
    x, y = z
    _, tiny, huge = _limits(x)
    size = _maximum(abs(x), abs(y))
    is_huge, is_tiny = size > huge / 4, size < 4 * tiny

    def rescaled(v: Reals, down: float, up: float) -> Reals:
        return _where(is_huge, v * down, _where(is_tiny, v * up, v))

    a, b = rescaled(x, 0.25, 2.0**60), rescaled(y, 0.25, 2.0**60)
    larger = rescaled(_sqrt((abs(a) + _hypot(a, b)) * 0.5), 2.0, 2.0**-30)
    smaller = _where(larger == 0, 0, abs(y) / (2 * larger))
    larger = _where(_isinf(x), math.inf, larger)
    real, imaginary = choose(x < 0, (smaller, larger), (larger, smaller))
    return choose(_isinf(y), (math.inf, y), (real, _copysign(imaginary, y)))


def _times_exp(x: Reals, factors: Parts, scale: float = 1.0) -> Parts:
    """`scale * exp(x)` times each factor, even where `exp(x)` alone would overflow."""
    overflows = x > math.log(_limits(x)[2]) - 1
    first = _exp(_where(overflows, x * 0.5, x))
    second = _where(overflows, first * scale, scale)
    return first * factors[0] * second, first * factors[1] * second


def exp(z: Parts) -> Parts:
    x, y = z
    real, imaginary = _times_exp(x, (_cos(y), _sin(y)))
    at_infinity = choose(x < 0, (0, _copysign(0, y)), (x, math.nan))
    real, imaginary = choose(_isinf(x) & ~_isfinite(y), at_infinity, (real, imaginary))
    return real, _where(y == 0, y, imaginary)


def expm1(z: Parts) -> Parts:
    x, y = z
    real, imaginary = exp(z)
    half = _sin(y * 0.5)
    return _where(abs(x) < 1, _expm1(x) * _cos(y) - 2 * half * half, real - 1), imaginary


def _log_size(x: Reals, y: Reals) -> Reals:
    """`log(hypot(x, y))`, for any size."""
    _, tiny, huge = _limits(x)
    large, small = _maximum(abs(x), abs(y)), _minimum(abs(x), abs(y))
    is_huge, is_tiny = large > huge / 4, large < 4 * tiny
    scale = _where(is_huge, 0.25, _where(is_tiny, 2.0**60, 1.0, dtype=x.dtype))
    far = _log(_hypot(x * scale, y * scale)) - _log(scale)
    near = 0.5 * _log1p((large - 1) * (large + 1) + small * small)
    result = _where((large > 0.5) & (large < 2), near, far)
    return _where(_isinf(x) | _isinf(y), math.inf, result)


def log(z: Parts) -> Parts:
    return _log_size(*z), _atan2(z[1], z[0])


def log1p(z: Parts) -> Parts:
    x, y = z
    real, imaginary = log((x + 1, y))
    near = (abs(x) < 0.5) & (abs(y) < 0.5)
    return _where(near, 0.5 * _log1p(x * (2 + x) + y * y), real), imaginary


def _scaled(z: Parts, factor: float) -> Parts:
    return z[0] * factor, z[1] * factor


def _hyperbolic(z: Parts, odd: bool) -> Parts:
    """`sinh` if `odd`, and otherwise `cosh`."""
    x, y = z
    cosine, sine, side = _cos(y), _sin(y), _copysign(1, x)
    if odd:
        near, signed = (_sinh(x) * cosine, _cosh(x) * sine), (side * cosine, sine)
    else:
        near, signed = (_cosh(x) * cosine, _sinh(x) * sine), (cosine, side * sine)
    real, imaginary = choose(abs(x) > 40, _times_exp(abs(x), signed, 0.5), near)
    no_angle = ~_isfinite(y)
    real = _where(_isinf(x) & no_angle, math.inf, real)
    if odd:
        return _where((x == 0) & no_angle, x, real), _where(y == 0, y, imaginary)
    return real, _where(y == 0, y * side, _where((x == 0) & no_angle, 0, imaginary))


def sinh(z: Parts) -> Parts:
    return _hyperbolic(z, True)


def cosh(z: Parts) -> Parts:
    return _hyperbolic(z, False)


def tanh(z: Parts) -> Parts:
    """Kahan's form, from "Branch Cuts for Complex Elementary Functions"."""
    x, y = z
    tangent, stretch = _tan(y), _sinh(x)
    secant_squared = 1 + tangent * tangent
    divisor = 1 + secant_squared * stretch * stretch
    near = secant_squared * _sqrt(1 + stretch * stretch) * stretch / divisor, tangent / divisor
    far = _copysign(1, x), 4 * tangent / secant_squared * _exp(-2 * abs(x))
    real, imaginary = choose(abs(x) > 1 - math.log(_limits(x)[0]) / 2, far, near)
    no_angle = ~_isfinite(y)
    real = _where(x == 0, x, _where(no_angle & ~_isinf(x), math.nan, real))
    return real, _where((y == 0) | (no_angle & _isinf(x)), _copysign(0, y), imaginary)


def _turned(function: Callable[[Parts], Parts]) -> Callable[[Parts], Parts]:
    """`-1j * function(1j * z)` for an odd function, which only swaps the parts."""

    def turned(z: Parts) -> Parts:
        real, imaginary = function((z[1], z[0]))
        return imaginary, real

    return turned


def _arc(z: Parts) -> tuple[Reals, Reals, Reals]:
    """The sine and cosine, both scaled, of the real part of `asin(z)`, and its imaginary part."""
    x, y = z
    (a, b), (c, d) = sqrt((1 - x, -y)), sqrt((1 + x, y))
    far = ~(_maximum(abs(x), abs(y)) < 1 / _limits(x)[0])
    cosine = _where(far, abs(y), a * c - b * d)
    height = _where(far, _log_size(x, y) + math.log(2), _asinh(a * d - b * c))
    return x, _where((x == 0) & _isnan(y), 1, cosine), _copysign(height, y)


def asin(z: Parts) -> Parts:
    sine, cosine, height = _arc(z)
    return _atan2(sine, cosine), height


def acos(z: Parts) -> Parts:
    sine, cosine, height = _arc(z)
    return _atan2(abs(cosine), sine), -height


def acosh(z: Parts) -> Parts:
    angle, height = acos(z)
    return abs(height), _copysign(angle, z[1])


def atanh(z: Parts) -> Parts:
    x, y = abs(z[0]), abs(z[1])
    eps = _limits(x)[0]
    gap = 1 - x
    near = (
        _where(
            (x == 1) & (y < eps),
            0.5 * (math.log(2) - _log(y)),
            0.25 * _log1p(4 * x / (gap * gap + y * y)),
        ),
        0.5 * _atan2(2 * y, gap * (1 + x) - y * y),
    )
    size = _hypot(x * 0.5, y * 0.5)
    endless = _isinf(x) | _isinf(y)
    far = _where(endless, 0, x * 0.25 / size / size), _where(_isnan(y), y, math.pi / 2)
    real, imaginary = choose(endless | (size > 1 / eps), far, near)
    return _copysign(_where(x == 0, x, real), z[0]), _copysign(imaginary, z[1])


def _whole_power(z: Parts, exponent: int) -> Parts:
    result: Parts | None = None
    remaining = abs(exponent)
    while remaining:
        if remaining & 1:
            result = z if result is None else multiply(result, z)
        remaining >>= 1
        z = multiply(z, z) if remaining else z
    assert result is not None
    return result if exponent > 0 else reciprocal(result)


def _whole_powers(z: Parts, exponents: Reals) -> Parts:
    """`_whole_power` for an exponent of each element's own."""
    remaining, count = abs(exponents), LARGEST_MULTIPLIED_POWER.bit_length()
    result, is_begun = z, None
    for _ in range(count):
        half = apply("floor", remaining * 0.5)
        is_odd = half + half != remaining
        if is_begun is not None:
            z = multiply(z, z)
            result = choose(is_odd, choose(is_begun, multiply(result, z), z), result)
        remaining, is_begun = half, is_odd if is_begun is None else is_begun | is_odd
    return choose(exponents < 0, reciprocal(result), result)


def power(z: Parts, w: Parts, known: complex | None) -> Parts:
    """`z ** w`. `known` is the exponent, if that is on the host."""
    if known == 0.5:
        return sqrt(z)
    is_whole = known is not None and not known.imag and known.real.is_integer()
    if known is not None and is_whole and 0 < abs(known.real) < LARGEST_MULTIPLIED_POWER:
        return _whole_power(z, int(known.real))
    result = exp(multiply(w, log(z)))
    if known is None:
        is_small = (w[1] == 0) & (abs(w[0]) < LARGEST_MULTIPLIED_POWER)
        result = choose(is_small & (_rint(w[0]) == w[0]), _whole_powers(z, w[0]), result)
    of_zero = _where(w[0] > 0, abs(z[0]), math.nan)
    result = choose((z[0] == 0) & (z[1] == 0), (of_zero, of_zero), result)
    return choose((w[0] == 0) & (w[1] == 0), (1, 0), result)


FORMULAS: dict[str, Callable[..., Reals | Parts]] = {
    "add": lambda z, w: (z[0] + w[0], z[1] + w[1]),
    "subtract": lambda z, w: (z[0] - w[0], z[1] - w[1]),
    "multiply": multiply,
    "divide": divide,
    "negative": lambda z: (-z[0], -z[1]),
    "positive": lambda z: z,
    "square": lambda z: multiply(z, z),
    "sqrt": sqrt,
    "reciprocal": reciprocal,
    "abs": lambda z: _hypot(*z),
    "sign": sign,
    "round": lambda z: (_rint(z[0]), _rint(z[1])),
    "rint": lambda z: (_rint(z[0]), _rint(z[1])),
    "equal": lambda z, w: (z[0] == w[0]) & (z[1] == w[1]),
    "not_equal": lambda z, w: (z[0] != w[0]) | (z[1] != w[1]),
    "logical_and": lambda z, w: is_nonzero(z) & is_nonzero(w),
    "logical_or": lambda z, w: is_nonzero(z) | is_nonzero(w),
    "logical_xor": lambda z, w: is_nonzero(z) ^ is_nonzero(w),
    "logical_not": lambda z: ~is_nonzero(z),
    "isnan": lambda z: _isnan(z[0]) | _isnan(z[1]),
    "isinf": lambda z: _isinf(z[0]) | _isinf(z[1]),
    "isfinite": lambda z: _isfinite(z[0]) & _isfinite(z[1]),
    "exp": exp,
    "exp2": lambda z: exp(_scaled(z, math.log(2))),
    "expm1": expm1,
    "log": log,
    "log2": lambda z: _scaled(log(z), math.log2(math.e)),
    "log10": lambda z: _scaled(log(z), math.log10(math.e)),
    "log1p": log1p,
    "sin": _turned(sinh),
    "cos": lambda z: cosh((-z[1], z[0])),
    "tan": _turned(tanh),
    "asin": asin,
    "acos": acos,
    "atan": _turned(atanh),
    "sinh": sinh,
    "cosh": cosh,
    "tanh": tanh,
    "asinh": _turned(asin),
    "acosh": acosh,
    "atanh": atanh,
}
