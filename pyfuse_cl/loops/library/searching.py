"""Sorting, searching and counting."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyfuse_cl.loops.functions import instead_of, is_scalar
from pyfuse_cl.loops.library.python import python_sorted, stable_order


@instead_of(np.count_nonzero)
def count_nonzero(a: Any) -> Any:
    return _COUNT(np.not_equal(a, 0).sum())


_COUNT = type(np.count_nonzero(np.ones(1)))
instead_of(np.flatnonzero)(lambda a: np.ravel(a).nonzero()[0])


def _extreme(x: Any, is_greatest: bool) -> Any:
    place, best = 0, x[0]
    for i, item in enumerate(x):
        if item != item:
            return np.intp(i)
        if item > best if is_greatest else item < best:
            place, best = i, item
    return np.intp(place)


def _extremes(a: Any, axis: Any, is_greatest: bool) -> Any:
    x = np.asarray(a)
    if axis is None:
        return _extreme(x.ravel(), is_greatest)
    rows = x.swapaxes(axis, -1)
    if x.ndim == 1:
        return _extreme(rows, is_greatest)
    return np.array([_extreme(row, is_greatest) for row in rows])


instead_of(np.argmax, "argmax")(lambda a, axis=None: _extremes(a, axis, True))
instead_of(np.argmin, "argmin")(lambda a, axis=None: _extremes(a, axis, False))


@instead_of(np.searchsorted, "searchsorted")
def searchsorted(a: Any, v: Any, side: Any = "left") -> Any:
    if not is_scalar(v) or v != v or side not in ("left", "right"):
        raise ValueError
    low, high, wanted = 0, len(a), np.positive(v)
    while low < high:
        middle = low + (high - low) // 2
        if a[middle] < wanted if side == "left" else a[middle] <= wanted:
            low = middle + 1
        else:
            high = middle
    return np.intp(low)


@instead_of(np.sort)
def sort(a: Any) -> Any:
    x = np.asarray(a)
    return x[_sorting(x, x.dtype.kind == "f")]


instead_of(np.argsort, "argsort")(lambda a: _sorting(np.asarray(a), None))


def _sorting(x: Any, has_signed_zeros: Any) -> Any:
    """NumPy's own is not stable, so ties that would show are left to it."""
    if x.ndim > 1 or x.dtype.kind == "c" or np.any(x != x):
        raise ValueError
    n, order = len(x), stable_order(x)
    for k in range(1, n):
        a, b = x[order[k - 1]], x[order[k]]
        if a == b and (
            has_signed_zeros is None
            or (has_signed_zeros and math.copysign(1, a) != math.copysign(1, b))
        ):
            raise ValueError
    return order


@instead_of("sort")
def sort_in_place(items: Any, *, key: Any = None, reverse: Any = False) -> None:
    if isinstance(items, np.ndarray):
        if key is not None or reverse:
            raise TypeError
        items[...] = sort(items)
    else:
        given = list(items)
        items.clear()  # as a key would find it
        found = python_sorted(given, key=key, reverse=reverse)
        if items:
            raise ValueError
        items.extend(found)


@instead_of(np.interp)
def interp(x: Any, xp: Any, fp: Any) -> Any:
    places, values = np.asarray(xp, float), np.asarray(fp)
    if (
        len(places) != len(values)
        or values.dtype.kind == "c"
        or not np.all(places[1:] > places[:-1])
    ):
        raise ValueError
    if is_scalar(x):
        return _between(float(x), places, values)
    return np.array([_between(float(item), places, values) for item in np.asarray(x)])


def _between(x: float, places: Any, values: Any) -> Any:
    j = searchsorted(places, x, "right") - 1
    if j < 0 or j == len(places) - 1 or places[j] == x:
        return np.float64(values[max(j, 0)])
    low, high = np.float64(values[j]), np.float64(values[j + 1])
    found = (high - low) / (places[j + 1] - places[j]) * (x - places[j]) + low
    if found != found:
        raise ValueError
    return found


@instead_of(np.argwhere)
def argwhere(a: Any) -> Any:
    return np.array(np.nonzero(a)).T
