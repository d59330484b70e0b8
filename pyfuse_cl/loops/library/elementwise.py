"""NumPy's elementwise functions that are not ufuncs."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyfuse_cl.loops.functions import instead_of, is_scalar

_ROOT_TWO_PI = float(np.sqrt(2 * np.pi))
_LOG_ROOT_TWO_PI = float(np.log(_ROOT_TWO_PI))
_clip = vars(np)["_core"].umath.clip


@instead_of(np.clip)
def clip(a: Any, a_min: Any, a_max: Any, out: Any = None) -> Any:
    x = np.positive(a)
    if a_min is not None and a_max is not None and (x + a_min + a_max).dtype.kind == "f":
        return _clip(x, a_min, a_max, out=out)
    x = x if a_min is None else np.maximum(x, a_min)
    return np.positive(x, out=out) if a_max is None else np.minimum(x, a_max, out=out)


instead_of("clip")(lambda a, min=None, max=None, out=None: clip(a, min, max, out))


@instead_of(np.round, np.around, "round")
def rounded(a: Any, decimals: Any = 0) -> Any:
    x = np.positive(a)
    if x.dtype.kind in "iu" and decimals.__index__() >= 0 and is_scalar(a):
        return x
    if not 0 <= decimals <= 22 or x.dtype.kind != "f":
        raise ValueError
    scale = 10.0 ** decimals.__index__()
    return np.rint(x * scale) / scale


@instead_of(np.angle)
def angle(z: Any) -> Any:
    return np.arctan2(np.imag(z), np.real(z))


@instead_of(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    y = (b if is_scalar(b) else np.asarray(b)) * 1.0
    return (np.abs(np.subtract(a, y)) <= atol + rtol * np.abs(y)) & np.isfinite(y) | np.equal(a, b)


@instead_of(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> bool:
    return bool(np.all(isclose(a, b, rtol, atol)))


@instead_of(np.array_equal)
def array_equal(a: Any, b: Any) -> bool:
    return np.shape(a) == np.shape(b) and bool(np.all(np.equal(a, b)))


@instead_of(np.nan_to_num)
def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    given = np.positive(x)
    if given.dtype != np.dtype(float) or not math.isfinite(nan):
        raise TypeError
    most = np.finfo(float).max
    high, low = most if posinf is None else posinf, -most if neginf is None else neginf
    bounded = np.where(given == math.inf, high, np.where(given == -math.inf, low, given))
    return np.positive(np.where(given != given, nan, bounded))


@instead_of(np.sinc)
def sinc(x: Any) -> Any:
    angle = math.pi * np.positive(x)
    if angle.dtype != np.dtype(float):
        raise TypeError
    safe = np.where(angle == 0, 1e-20, angle)
    return np.sin(safe) / safe


@instead_of(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    """By Horner's rule."""
    at, terms = np.asarray(x), np.asarray(p)
    total = np.zeros_like(at) * at + terms[0]
    for term in terms[1:]:
        total = total * at + term
    return total


def _standardised(x: Any, loc: Any, scale: Any) -> Any:
    found = np.subtract(np.asarray(x), np.asarray(loc)) / np.asarray(scale)
    if min(np.asarray(x).itemsize, np.asarray(scale).itemsize) < 8 or found.dtype.kind == "c":
        raise TypeError
    if not (np.all(np.greater(scale, 0)) and np.all(np.isfinite(found))):
        raise ValueError
    return found.copy()


@instead_of("norm_gen.pdf")
def normal_density(_: Any, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    """Of `scipy.stats.norm`."""
    z = _standardised(x, loc, scale)
    return (np.exp(-(z * z) / 2.0) / _ROOT_TWO_PI / np.asarray(scale)).copy()


@instead_of("norm_gen.logpdf")
def normal_log_density(_: Any, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    z = _standardised(x, loc, scale)
    return (-(z * z) / 2.0 - _LOG_ROOT_TWO_PI - np.log(np.array(scale))).copy()


@instead_of("at")
def at(ufunc: Any, a: Any, indices: Any, b: Any, /) -> None:
    places = np.array(indices)
    values = np.full(places.shape[-1], b)
    if places.dtype.kind != "i" or places.ndim != a.ndim or np.ndim(b) > 1:
        raise TypeError
    is_same = ufunc(np.ones(1, a.dtype), np.ones(1, values.dtype)).dtype == a.dtype
    if not is_same or isinstance(indices, tuple) != (a.ndim > 1):
        raise TypeError
    for k, value in enumerate(values):
        place = places[k] if a.ndim == 1 else tuple(places[:, k])
        a[place] = ufunc(a[place], value)
