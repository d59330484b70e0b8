"""Turns 64 random bits for each element into the standard variates that the others come of."""

from __future__ import annotations

import math

import numpy as np

from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.elementwise import binary, unary, where
from pyfuse_cl.handle.typed_ops import typed
from pyfuse_cl.promotion import FLOAT32, INT64, DType

_UINT32: DType = np.dtype("uint32")
_BOOST_KEY = np.uint64(0xBB67AE85)  # Any but that of the samplers' own trials.
_DWARFING = 2.0**-80


def fraction(bits: Array, dtype: DType) -> Array:
    """As many of the top bits as the dtype holds exactly, as a number below 1."""
    digits = np.finfo(dtype).nmant + 1
    top = storage.cast(bits >> (64 - digits), np.dtype(f"i{dtype.itemsize}"))
    return storage.cast(top, dtype) * 2.0**-digits


def exponential(bits: Array, dtype: DType) -> Array:
    # Near 0 a float is finer than `fraction`, and that is where the tail comes from.
    if dtype is FLOAT32:
        bits = storage.cast(bits, _UINT32)
    return abs(unary("log", (storage.cast(bits, dtype) + 0.5) * 2.0 ** (-8 * bits.itemsize)))


def normal(bits: Array, dtype: DType) -> Array:
    if dtype is FLOAT32:
        # Box and Muller: the low word gives the radius, and the high word the angle.
        radius = unary("sqrt", 2 * exponential(bits, dtype))
        return radius * unary("cos", (fraction(bits, dtype) + 2.0**-25) * math.pi)
    return unary("erfinv", fraction(bits, dtype) * 2 - 1 + 2.0**-53) * math.sqrt(2)


def signed_fraction(bits: Array, dtype: DType) -> Array:
    """Uniform strictly between -1 and 1, and never 0."""
    return fraction(bits, dtype) * 2 - 1 + float(np.finfo(dtype).epsneg)


def _gamma_factors(bits: Array, shape: Array) -> tuple[Array, Array]:
    """A gamma variate of a shape of at least 1, and the logarithm of what scales it to `shape`."""
    is_small = shape < 1
    raised = typed("gamma", shape.dtype, where(is_small, shape + 1, shape), bits)
    wait = exponential(binary("philox", bits, _BOOST_KEY), shape.dtype)
    return raised, where(is_small, where(shape == 0, -math.inf, -wait / shape), 0)


def gamma(bits: Array, shape: Array) -> Array:
    raised, shrinking = _gamma_factors(bits, shape)
    return raised * unary("exp", shrinking)


def log_gamma(bits: Array, shape: Array) -> Array:
    """The logarithm of `gamma`, for ratios: with a small shape, both sides would underflow."""
    raised, shrinking = _gamma_factors(bits, shape)
    return unary("log", raised) + shrinking


def log_share(bits: Array, shape: Array, greatest: Array) -> Array:
    """`log_gamma`, of one of several that are only compared, given the greatest of their shapes.

    Once all are tiny, one variate dwarfs the rest, with a chance in proportion to its shape. So the
    shapes can be scaled up together, before every logarithm is infinite.
    """
    share = where(greatest == 0, 1, shape / greatest)
    return log_gamma(bits, where(greatest < _DWARFING, share * _DWARFING, shape))


def poisson(bits: Array, mean: Array) -> Array:
    """As floats."""
    return typed("poisson", mean.dtype, mean, bits)


def binomial(bits: Array, attempts: Array, chance: Array) -> Array:
    """Of int64 attempts. The rarer outcome is drawn, so a count near `attempts` is exact too."""
    rarer = binary("minimum", chance, 1 - chance)
    drawn = typed("binomial", chance.dtype, storage.cast(attempts, chance.dtype), rarer, bits)
    count = storage.cast(drawn, INT64)
    return where(chance > 0.5, attempts - count, count)


def counted(whole: Array) -> Array:
    """Whole floats as int64, whose greatest value stands for any beyond it."""
    return where(whole < 2.0**63, storage.cast(whole, INT64), 2**63 - 1)
