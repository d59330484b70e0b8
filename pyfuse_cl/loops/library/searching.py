"""Sorting, searching and counting."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyfuse_cl.loops.compiled_routines import sort_rows
from pyfuse_cl.loops.functions import instead_of, is_scalar
from pyfuse_cl.loops.library.python import bisection, python_sorted


@instead_of(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None) -> Any:
    counts = np.not_equal(a, 0).sum(axis)
    return _COUNT(counts) if axis is None else counts


_COUNT = type(np.count_nonzero(np.ones(1)))
instead_of(np.flatnonzero)(lambda a: np.ravel(a).nonzero()[0])


def _extreme(x: Any, is_greatest: bool) -> Any:
    place, best = 0, x.max() if is_greatest else x.min()
    for item in x:
        if item == best or item != item:
            break
        place += 1
    return np.intp(place)


def _extremes(a: Any, axis: Any, is_greatest: bool) -> Any:
    x = np.asarray(a)
    if axis is None:
        return _extreme(x.ravel(), is_greatest)
    rows = x.swapaxes(axis, -1)
    if x.ndim == 1:
        return _extreme(rows, is_greatest)
    if x.ndim == 3 and (axis == 0 or axis == -3):
        rows = rows.swapaxes(0, 1)
    if x.ndim > 3:
        raise ValueError
    out = np.empty(rows.shape[:-1], np.intp)
    for place in np.ndindex(out.shape):
        out[place] = _extreme(rows[place], is_greatest)
    return out


instead_of(np.argmax, "argmax")(lambda a, axis=None: _extremes(a, axis, True))
instead_of(np.argmin, "argmin")(lambda a, axis=None: _extremes(a, axis, False))


def _place(x: Any, wanted: Any, side: Any) -> Any:
    if wanted != wanted or side not in ("left", "right") or (len(x) and x[-1] != x[-1]):
        raise ValueError
    return np.intp(bisection(x, wanted, side == "left"))


@instead_of(np.searchsorted, "searchsorted")
def searchsorted(a: Any, v: Any, side: Any = "left") -> Any:
    x = np.asarray(a)
    if x.ndim != 1 or x.dtype.kind == "c":
        raise ValueError
    if is_scalar(v):
        return _place(x, np.positive(v), side)
    if not np.all(x[1:] >= x[:-1]):  # Each search would start from the one before.
        raise ValueError
    out = np.empty(np.shape(v), np.intp)
    for place, wanted in np.ndenumerate(v):
        out[place] = _place(x, wanted, side)
    return out


@instead_of(np.digitize)
def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    edges = np.asarray(bins)
    if not np.all(edges[1:] >= edges[:-1]):
        raise ValueError
    return searchsorted(edges, x, "left" if right else "right")


@instead_of(np.isin)
def isin(element: Any, test_elements: Any) -> Any:
    x = np.asarray(element)
    if x.ndim != 1:
        raise ValueError
    return (x[:, None] == np.ravel(test_elements)).any(axis=1)


@instead_of(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    places = np.asarray(x)
    if places.dtype.kind != "i" or places.ndim != 1 or places.min() < 0 or minlength < 0:
        raise ValueError
    terms = np.ones(len(places), np.intp) if weights is None else np.asarray(weights, float)
    out = np.zeros(max(int(places.max()) + 1, minlength.__index__()), terms.dtype)
    if terms.shape != places.shape:
        raise ValueError
    np.add.at(out, places, terms)
    return out


@instead_of(np.histogram)
def histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None) -> Any:
    x = np.ravel(a)
    if is_scalar(bins):
        low, high = (x.min(), x.max()) if range is None else range
        edges = np.linspace(low, high, bins.__index__() + 1)
    else:
        edges = np.asarray(bins)
    if x.itemsize != 8 or len(edges) < 2 or not np.all(edges[1:] > edges[:-1]):
        raise ValueError
    counts = np.zeros(len(edges) - 1, np.intp)
    for item in x:
        if edges[0] <= item <= edges[-1]:
            counts[min(bisection(edges, item, False), len(counts)) - 1] += 1
    return counts / np.diff(edges).astype(float) / counts.sum() if density else counts, edges


def _is_stable(kind: Any) -> bool:
    if kind is not None and kind not in ("stable", "mergesort", "quicksort"):
        raise ValueError
    return kind is not None and kind != "quicksort"


@instead_of(np.sort)
def sort(a: Any, axis: Any = -1, kind: Any = None) -> Any:
    x = np.asarray(a)
    rows = sort_rows(x.swapaxes(axis, -1), _is_stable(kind), False)
    if x.ndim == 1:
        return rows
    out = np.empty_like(x)
    out.swapaxes(axis, -1)[...] = rows
    return out


@instead_of(np.argsort, "argsort")
def argsort(a: Any, axis: Any = -1, kind: Any = None) -> Any:
    rows = sort_rows(np.asarray(a).swapaxes(axis, -1), _is_stable(kind), True)
    return rows.swapaxes(axis, -1).copy()


@instead_of(np.unique)
def unique(ar: Any, *, return_counts: Any = False) -> Any:
    x = sort(np.ravel(ar))
    if x.dtype.kind == "f" and np.any((x != x) | ((x == 0) & np.signbit(x))):
        raise ValueError
    is_edge = np.ones(len(x) + 1, bool)
    is_edge[1:-1] = x[1:] != x[:-1]
    starts = np.flatnonzero(is_edge)
    return (x[starts[:-1]], np.diff(starts)) if return_counts else x[starts[:-1]]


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
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    places, values = np.asarray(xp, float), np.asarray(fp)
    is_rising = np.all(places[1:] > places[:-1])
    if len(places) != len(values) or values.dtype.kind == "c" or not is_rising:
        raise ValueError
    wanted = np.array([x], float) if is_scalar(x) else np.asarray(x, float)
    out = np.empty(wanted.shape)
    for place, item in np.ndenumerate(wanted):
        if left is not None and item < places[0]:
            out[place] = left
        elif right is not None and item > places[-1]:
            out[place] = right
        else:
            out[place] = _between(float(item), places, values)
    return out[0] if is_scalar(x) else out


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
