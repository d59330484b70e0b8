"""Means, spreads, running sums and differences."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyfuse_cl.loops.functions import instead_of, is_scalar
from pyfuse_cl.loops.library.searching import sort


@instead_of(np.mean, "mean")
def mean(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    x = np.asarray(a)
    total = x.sum(axis, dtype=x.dtype if x.dtype.kind in "fc" else np.float64, keepdims=keepdims)
    return (total / np.int64(x.size // np.size(total))).astype(total.dtype)


@instead_of(np.average)
def average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return mean(a, axis)
    x, given = np.asarray(a), np.asarray(weights)
    is_along = x.ndim == 2 and given.ndim == 1 and axis is not None
    if (
        given.shape != x.shape and not (is_along and len(given) == x.shape[axis])
    ) or x.itemsize < 8:
        raise ValueError
    shares = given if not is_along else given[:, None] if axis in (0, -2) else given[None]
    total = shares.sum(axis, dtype=float)
    if np.any(total == 0) or x.dtype.kind == "c":
        raise ValueError
    return (x.astype(float) * shares).sum(axis) / total


instead_of(np.ptp)(lambda a, axis=None: np.subtract(np.max(a, axis), np.min(a, axis)))


def _without_nans(a: Any) -> Any:
    x = np.array(a)
    if x.dtype != np.dtype(float):
        raise TypeError
    x[x != x] = 0
    return x


instead_of(np.nansum)(lambda a, axis=None: _without_nans(a).sum(axis))


def _extreme_number(a: Any, axis: Any, sign: float) -> Any:
    x = np.asarray(a)
    if x.dtype.kind != "f" or np.any((x != x).all(axis)) or np.any((x == 0) & np.signbit(x)):
        raise ValueError
    numbers = np.where(x != x, -sign * math.inf, x)
    return numbers.max(axis) if sign > 0 else numbers.min(axis)


instead_of(np.nanmax)(lambda a, axis=None: _extreme_number(a, axis, 1.0))
instead_of(np.nanmin)(lambda a, axis=None: _extreme_number(a, axis, -1.0))


@instead_of(np.nanmean)
def nanmean(a: Any, axis: Any = None) -> Any:
    counts = np.equal(a, a).sum(axis)
    if np.any(counts == 0):
        raise ValueError
    return _without_nans(a).sum(axis) / counts


@instead_of(np.cov)
def cov(m: Any, y: Any = None, rowvar: Any = True) -> Any:
    given = np.array(m, float) if y is None else np.vstack((np.array(m, float), np.array(y, float)))
    rows = given if rowvar else given.T
    if rows.ndim != 2 or min(rows.shape) < 2 or (y is not None and not rowvar):
        raise ValueError
    rows -= rows.mean(axis=1)[:, None]
    return np.dot(rows, rows.T) * (1 / (rows.shape[1] - 1))


@instead_of(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: Any = True) -> Any:
    moments = cov(x, y, rowvar)
    spreads = np.sqrt(np.diagonal(moments))
    return np.clip(moments / spreads[:, None] / spreads, -1, 1)


@instead_of(np.var, "var")
def var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    x = np.asarray(a)
    gap = x - mean(x, axis, keepdims=True)
    total = (gap * gap).sum(axis, keepdims=keepdims)
    freedom = x.size // np.size(total) - ddof
    if freedom <= 0 or x.dtype.kind == "c":
        raise ValueError
    return (total / np.float64(freedom)).astype(total.dtype)


@instead_of(np.std, "std")
def std(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


def _sorted_along(a: Any, axis: Any) -> Any:
    """With that axis first."""
    x = np.ravel(a) if axis is None else np.asarray(a).swapaxes(0, axis)
    if x.ndim > 2 or not len(x) or np.any(x != x) or np.any((x == 0) & np.signbit(x * 1.0)):
        raise ValueError
    return sort(x, 0)


@instead_of(np.median)
def median(a: Any, axis: Any = None) -> Any:
    x = _sorted_along(a, axis)
    middle = len(x) // 2
    return mean(x[middle - 1 + len(x) % 2 : middle + 1], 0)


def _quantile(x: Any, share: float) -> Any:
    place = (len(x) - 1) * share
    if not 0 <= share <= 1 or x.itemsize != 8 or not np.all(np.isfinite(x)):
        raise ValueError
    below = int(place)
    low, high, part = x[below], x[min(below + 1, len(x) - 1)], place - below
    return high - (high - low) * (1 - part) if part >= 0.5 else low + (high - low) * part


def _quantiles(a: Any, q: Any, axis: Any) -> Any:
    x = _sorted_along(a, axis)
    if np.asarray(q).dtype != np.dtype(float):
        raise TypeError
    return _quantile(x, float(q)) if is_scalar(q) else np.array([_quantile(x, float(p)) for p in q])


instead_of(np.quantile)(lambda a, q, axis=None: _quantiles(a, q, axis))
instead_of(np.percentile)(lambda a, q, axis=None: _quantiles(a, np.divide(q, 100), axis))


def _running(ufunc: Any, x: Any, axis: Any) -> Any:
    is_widened = ufunc is np.add or ufunc is np.multiply
    out = np.array(x, x[:0].sum().dtype if is_widened else x.dtype)
    if x.dtype.kind == "c" and ufunc is not np.add:
        raise TypeError
    if ufunc(out[:0], out[:0]).dtype != out.dtype:
        raise TypeError
    rows = out.swapaxes(0, axis)
    for i in range(1, len(rows)):
        rows[i] = ufunc(rows[i - 1], rows[i])
    return out


def _cumulative(ufunc: Any, a: Any, axis: Any) -> Any:
    return _running(ufunc, np.ravel(a), 0) if axis is None else _running(ufunc, np.asarray(a), axis)


instead_of(np.cumsum, "cumsum")(lambda a, axis=None: _cumulative(np.add, a, axis))
instead_of(np.cumprod, "cumprod")(lambda a, axis=None: _cumulative(np.multiply, a, axis))


@instead_of("accumulate")
def accumulate(ufunc: Any, array: Any, axis: Any = 0) -> Any:
    if not (ufunc is np.add or ufunc is np.multiply or ufunc is np.maximum or ufunc is np.minimum):
        raise TypeError
    return _running(ufunc, np.asarray(array), axis)


@instead_of(np.diff)
def diff(a: Any, n: Any = 1, axis: Any = -1) -> Any:
    x = np.asarray(a).swapaxes(0, axis)
    if n < 1:
        raise ValueError
    for _ in range(n):
        x = x[1:] != x[:-1] if x.dtype.kind == "b" else x[1:] - x[:-1]
    return x.swapaxes(0, axis)


def _slope(f: Any, spacing: Any, axis: int) -> Any:
    out = np.empty_like(f)
    x, slopes = f.swapaxes(0, axis), out.swapaxes(0, axis)
    if not is_scalar(spacing) or f.dtype.kind not in "fc":
        raise TypeError
    slopes[1:-1] = (x[2:] - x[:-2]) / (2.0 * spacing)
    slopes[0], slopes[-1] = (x[1] - x[0]) / spacing, (x[-1] - x[-2]) / spacing
    return out


@instead_of(np.gradient)
def gradient(f: Any, *spacings: Any, axis: Any = None) -> Any:
    x, steps = np.asarray(f), spacings if spacings else (1.0,)
    if (axis is not None or x.ndim == 1) and len(steps) == 1:
        return _slope(x, steps[0], 0 if axis is None else axis)
    if x.ndim != 2 or len(steps) > 2 or axis is not None:
        raise ValueError
    return _slope(x, steps[0], 0), _slope(x, steps[-1], 1)


@instead_of(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0) -> Any:
    heights, widths = np.asarray(y), dx if x is None else diff(x)
    return (widths * (heights[..., 1:] + heights[..., :-1]) / 2.0).sum(-1)
