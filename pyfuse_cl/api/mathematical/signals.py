"""Convolution, interpolation and window functions."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

from numpy.typing import ArrayLike

from pyfuse_cl.api.creation.from_shape import ones
from pyfuse_cl.api.creation.ranges import arange
from pyfuse_cl.api.indexing.reading import sliding_window_view
from pyfuse_cl.api.manipulation.joining import concat
from pyfuse_cl.api.manipulation.padding import pad
from pyfuse_cl.api.manipulation.shapes import atleast_1d
from pyfuse_cl.api.searching import count_passed
from pyfuse_cl.fusion.fusers.correlation import FEWEST_TAPS, LEAST_TERMS
from pyfuse_cl.handle import Array, fourier, pairs, reduction, routines, storage
from pyfuse_cl.handle.access import has_float64, tape_of
from pyfuse_cl.handle.arguments import as_mode, as_number
from pyfuse_cl.handle.elementwise import binary, unary, where
from pyfuse_cl.handle.form import Role, result_role
from pyfuse_cl.handle.gather import gather
from pyfuse_cl.handle.transfer import as_arrays
from pyfuse_cl.promotion import FLOAT64, accumulator_dtype, available, common_dtype
from pyfuse_cl.routines import CORRELATE
from pyfuse_cl.stream.context import current
from pyfuse_cl.traits import declare

__all__ = ["blackman", "convolve", "correlate", "hamming", "hanning", "interp"]

FEWEST_TRANSFORMED = 2048  # taps, from which three transforms cost less than sliding them


def _vectors(name: str, a: ArrayLike, v: ArrayLike) -> list[Array]:
    vectors = [atleast_1d(x) for x in as_arrays(a, v)]
    if any(x.ndim != 1 or not x.size for x in vectors):
        raise ValueError(f"{name} takes two arrays of one dimension that are not empty")
    return vectors


def _slid(signal: Array, taps: Array, mode: str | int) -> Array:
    """The dot product of `taps` with each stretch of `signal`, which is at least as long."""
    width = taps.size
    overhangs = {
        "valid": (0, 0),
        "same": (width // 2, (width - 1) // 2),
        "full": (width - 1, width - 1),
    }
    before, after = overhangs[as_mode(mode, tuple(overhangs))]
    dtype = common_dtype((signal.dtype, taps.dtype), has_float64(taps))
    carried = accumulator_dtype(dtype)
    if dtype.kind == "f" and width >= FEWEST_TRANSFORMED and current.get().options.fast_math:
        whole = _by_transform(storage.cast(signal, carried), storage.cast(taps[::-1], carried))
        kept = whole[width - 1 - before : signal.size + after]
        return storage.copy(kept, dtype)
    if dtype.kind == "f" and width >= FEWEST_TAPS and signal.size * width >= LEAST_TERMS:
        operands = storage.cast(signal, carried)[:, None], storage.cast(taps, carried)[None]
        extents = (before + signal.size + after - width + 1, before + 1)
        return storage.cast(routines.emit(CORRELATE, "correlate", operands, extents=extents), dtype)
    if not before:
        return reduction.matmul(sliding_window_view(signal, width), taps)
    windows = sliding_window_view(pad(signal, (before, after)), width)
    # Padding alone would turn an infinite tap that hangs over an end into NaN.
    position = storage.iota(tape_of(taps), before + signal.size + after)
    inside = sliding_window_view((position >= before) & (position < before + signal.size), width)
    terms = where(inside, windows * storage.cast(taps, carried), False)
    return storage.copy(reduction.reduce("sum", terms, 1, carried, False), dtype, role=Role.ARRAY)


def _by_transform(signal: Array, taps: Array) -> Array:
    """The full convolution, and zeros after it. Each error is relative to the largest result."""
    length = fourier.smooth_length(signal.size + taps.size - 1)
    first, second = (fourier.transform((x, None), 0, length, length) for x in (signal, taps))
    real, imag = fourier.times(first, second)
    return fourier.transform((real, -imag), 0, length, length)[0] / length


@declare(cost=16)
def convolve(a: ArrayLike, v: ArrayLike, mode: str | int = "full") -> Array:
    """The convolution of two vectors. `mode` is "full", "same" or "valid"."""
    signal, taps = _vectors("convolve", a, v)
    if taps.size > signal.size:
        signal, taps = taps, signal
    return _slid(signal, taps[::-1], mode)


@declare(cost=16)
def correlate(a: ArrayLike, v: ArrayLike, mode: str | int = "valid") -> Array:
    """The sums of `a[n + k] * conj(v[n])`, for the shifts `k` that `mode` selects."""
    signal, taps = _vectors("correlate", a, v)
    taps = pairs.conjugate(taps)
    if taps.size > signal.size:
        return _slid(taps, signal, mode)[::-1].copy()
    return _slid(signal, taps, mode)


@declare(extent="first", cost=16)
def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: Any = None,
    right: Any = None,
    period: float | None = None,
) -> Array:
    """The piecewise linear function through the points `(xp, fp)`, at `x`. `xp` must rise."""
    x, xp, fp = as_arrays(x, xp, fp)
    if xp.ndim != 1 or fp.shape != xp.shape or not xp.size:
        raise ValueError("interp: xp and fp must be of one dimension and one length, above 0")
    if fp.dtype.kind == "c":
        ends = [(None, None) if end is None else (end.real, end.imag) for end in (left, right)]
        sides = zip(pairs.parts(fp), *ends, strict=True)
        return pairs.from_parts(*[interp(x, xp, y, low, high, period) for y, low, high in sides])
    dtype = available(FLOAT64, has_float64(x))
    x, xp, fp = (storage.cast(array, dtype) for array in (x, xp, fp))
    if period is not None:
        if not period:
            raise ValueError("interp: the period must not be 0")
        turn, left, right = abs(as_number(period)), None, None
        order = routines.argsort(xp % turn, 0)
        x, xp, fp = x % turn, (xp % turn)[order], fp[order]
        xp, fp = concat([xp[-1:] - turn, xp, xp[:1] + turn]), concat([fp[-1:], fp, fp[:1]])
    passed = count_passed(xp, x.shape, lambda probe: probe <= x)
    after = where(x == xp[-1], xp.size, binary("maximum", passed, 1))
    indices = (after - 1, binary("minimum", after, xp.size - 1))
    (x0, x1), (y0, y1) = ([gather(t, {0: i}, 0, trusted=True) for i in indices] for t in (xp, fp))
    slope = (y1 - y0) / (x1 - x0)
    y = slope * (x - x0) + y0
    # An infinite value at one end makes NaN from that end, and perhaps not from the other.
    y = where(y == y, y, slope * (x - x1) + y1)
    y = where((x == x0) | ((y != y) & (y0 == y1)), y0, y)
    y = where(x < xp[0], fp[0] if left is None else left, y)
    y = where(x > xp[-1], fp[-1] if right is None else right, y)
    y = where(x == x, y, x if xp.size > 1 else fp[0])  # one point makes a constant, even at NaN
    return storage.copy(y, dtype, "C", result_role(x.shape))


def _cosine_window(points: float, *weights: float) -> Array:
    length = as_number(points)
    if length <= 1:
        return ones(int(length == 1))
    phase = arange(1 - length, length, 2) * math.pi / (length - 1)
    terms = [weight * unary("cos", n * phase) for n, weight in enumerate(weights[1:], 1)]
    return functools.reduce(operator.add, terms[1:], weights[0] + terms[0])


def hanning(M: int) -> Array:
    """The Hann window of `M` points."""
    return _cosine_window(M, 0.5, 0.5)


def hamming(M: int) -> Array:
    """The Hamming window of `M` points."""
    return _cosine_window(M, 0.54, 0.46)


def blackman(M: int) -> Array:
    """The Blackman window of `M` points."""
    return _cosine_window(M, 0.42, 0.5, 0.08)
