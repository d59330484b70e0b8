"""Counting values into bins. Weighted sums have the same bits on every run."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyfuse_cl import events
from pyfuse_cl.api.creation.ranges import linspace
from pyfuse_cl.api.searching import precedes, searchsorted
from pyfuse_cl.api.statistics.bin_rules import RULES
from pyfuse_cl.handle import Array, elementwise, routines, scatter, storage
from pyfuse_cl.handle.access import has_float64, tape_of
from pyfuse_cl.handle.arguments import as_integer, as_length, as_number, check_fits, is_single
from pyfuse_cl.handle.gather import as_table, gather, known_span, note_span
from pyfuse_cl.handle.reduction import reduce
from pyfuse_cl.handle.transfer import as_array, as_arrays, on_the_host, to_host
from pyfuse_cl.promotion import BOOL, FLOAT32, FLOAT64, INT32, INT64, DType, available, common_dtype
from pyfuse_cl.traits import declare

__all__ = ["bincount", "digitize", "histogram", "histogram_bin_edges"]

_KEPT_EDGES = 1025


def extremes(x: Array) -> tuple[Any, Any]:
    """The least and the greatest element, from one pass and one transfer."""
    both = storage.allocate(tape_of(x), x.dtype, (2,))
    both[0] = reduce("min", x, None, x.dtype, False)
    both[1] = reduce("max", x, None, x.dtype, False)
    low, high = to_host(both)
    return low, high


def weighted(bins: Array, weights: Array, count: int, dtype: DType) -> Array:
    """`bins` are known to be in range."""
    totals = storage.fill(tape_of(bins), 0, dtype, (count,))
    scatter.add_inside(totals, bins, storage.cast(weights, dtype))
    return totals


@declare(cost=4)
def bincount(x: ArrayLike, /, weights: ArrayLike | None = None, minlength: int = 0) -> Array:
    """How often each integer from 0 up occurs, or the sum of the `weights` of its occurrences."""
    is_empty_list = isinstance(x, list | tuple) and not x
    x = as_array(np.empty(0, INT64) if is_empty_list else x, storage.tape_among((x, weights)))
    if x.dtype.kind not in "biu":
        raise TypeError(f"bincount counts integers, not {x.dtype}")
    if x.ndim != 1:
        raise ValueError(f"bincount takes an array of one dimension, not {x.ndim}")
    minlength = as_length(minlength, "bincount: minlength")
    span = known_span(x) if x.size else (0, -1, True)
    if span is not None and span[0] >= 0 and span[1] < minlength:
        low, high = span[:2]
    else:
        low, high = extremes(x)
        note_span(x, int(low), int(high))
    if low < 0:
        raise ValueError("bincount: an element is negative")
    bins = max(int(high) + 1, minlength)
    check_fits("bincount", tape_of(x), (bins,), INT64)
    if weights is None:
        return routines.count(x, bins)
    weights = as_array(weights, tape_of(x))
    if weights.shape != x.shape:
        raise ValueError(f"bincount: {weights.shape} weights do not fit {x.shape} elements")
    if not x.size:
        return routines.count(x, bins)
    return weighted(x, weights, bins, available(FLOAT64, has_float64(x)))


def limits_of(x: Array, given: Any) -> tuple[Any, Any]:
    """The range that was given, or else that of the elements, on the host."""
    if given is None:
        given = extremes(x) if x.size else (0, 1)
    low, high = on_the_host(given)
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise ValueError(f"histogram: the range [{low}, {high}] must be finite, and must not fall")
    return low, high


def given_edges(bins: ArrayLike, x: Array) -> Array:
    edges = as_array(bins, tape_of(x))
    if edges.ndim != 1 or (edges[:-1] > edges[1:]).any():
        raise ValueError("histogram: the edges must have one dimension, and must not fall")
    return edges


def spaced_edges(x: Array, low: Any, high: Any, bins: int, dtype: DType | None = None) -> Array:
    """Even edges, on the device of `x`."""
    check_fits("histogram", tape_of(x), (bins,), INT64)
    edges: Array = linspace(low, high, bins + 1, dtype=dtype, device=x.device)
    return edges


def _edges_by_rule(x: Array, rule: str, limits: Any) -> Array:
    if rule not in RULES:
        raise ValueError(f"histogram: the rule must be one of {', '.join(RULES)}, not {rule!r}")
    low, high = limits_of(x, limits)
    low, high = (low, high) if low != high else (low - 0.5, high + 0.5)
    x = x.reshape(-1) if limits is None else x[(x >= low) & (x <= high)]
    width = RULES[rule](x, (float(low), float(high))) if x.size else 0
    if width and x.dtype.kind != "f":
        width = max(width, 1)
    dtype = np.result_type(low, high, x.dtype)
    span = (
        high - low
        if dtype.kind == "f" and isinstance(low, np.floating)
        else as_number(high) - as_number(low)
    )
    bins = math.ceil(float(span) / width) if width else 1
    edges = spaced_edges(
        x, low, high, bins, available(dtype if dtype.kind == "f" else FLOAT64, has_float64(x))
    )
    if (edges[:-1] >= edges[1:]).any():
        raise ValueError(f"histogram: the range is too narrow for {bins} bins of {edges.dtype}")
    return edges


def _numpys_edges(dtype: DType, bins: int, low: Any, high: Any, spelling: str) -> NDArray[Any]:
    """The `spelling` of the range tells 0 from 0.0 and -0.0, for the cache."""
    return np.histogram_bin_edges(np.empty(0, dtype), bins, (low, high))


_kept_edges = lru_cache(maxsize=32)(_numpys_edges)


def _even_edges(x: Array, bins: int, limits: tuple[float, float] | None) -> Array:
    if bins < 1:
        raise ValueError("histogram: `bins` must be positive")
    check_fits("histogram", tape_of(x), (bins,), INT64)
    low, high = limits_of(x, limits)
    # An edge that differed from NumPy's in its last bit would move an element to another bin.
    events.count("host_calls")
    kept = bins < _KEPT_EDGES and type(low) in (int, float) and type(high) in (int, float)
    edges = (_kept_edges if kept else _numpys_edges)(x.dtype, bins, low, high, repr((low, high)))
    dtype = available(edges.dtype, has_float64(x))
    return as_table(tape_of(x), edges, dtype, _KEPT_EDGES).copy()


def histogram_bin_edges(
    a: ArrayLike,
    bins: ArrayLike = 10,
    range: tuple[float, float] | None = None,
    weights: ArrayLike | None = None,
) -> Array:
    """The edges that `histogram` would use. `bins` is a count, edges, or a rule such as "auto"."""
    x = as_array(a, storage.tape_among((a, bins, weights)))
    if x.dtype.kind == "c":
        raise TypeError("histogram: complex numbers have no bins")
    if weights is not None and np.shape(weights) != x.shape:
        raise ValueError(f"histogram: {np.shape(weights)} weights do not fit {x.shape} elements")
    numbers = x.astype("u1") if x.dtype is BOOL else x
    if isinstance(bins, str):
        if weights is not None:
            raise TypeError(f"histogram: the rule {bins!r} takes no weights")
        return _edges_by_rule(numbers, bins, range)
    count: Any = bins
    return (
        _even_edges(numbers, as_integer(count), range) if is_single(bins) else given_edges(bins, x)
    )


def _even_bins(x: Array, edges: Array) -> Array:
    """A guess from the spacing, corrected by the edges on either side of it."""
    dtype = common_dtype((edges.dtype, FLOAT32), has_float64(x))
    x, edges, last = storage.cast(x, dtype), storage.cast(edges, dtype), edges.size - 2
    guess = (x - edges[0]) / (edges[-1] - edges[0]) * (last + 1)
    guess = elementwise.binary("fmin", elementwise.binary("fmax", guess, 0), last)
    bins = storage.cast(guess, INT32 if last < 2**24 else INT64)
    below = x < gather(edges, {0: bins}, 0, trusted=True)
    above = x >= gather(edges, {0: bins + 1}, 0, trusted=True)
    return bins - below + above


@declare(views="sometimes", cost=8)
def histogram(
    a: ArrayLike,
    bins: ArrayLike = 10,
    range: tuple[float, float] | None = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """The count in each bin, and the edges. Only the last bin includes its right edge."""
    x = as_array(a, storage.tape_among((a, bins, weights)))
    edges = histogram_bin_edges(x, bins, range, weights)
    count = max(edges.size - 1, 0)
    is_even = is_single(bins) or isinstance(bins, str)
    found = _even_bins(x, edges) if is_even else searchsorted(edges, x, "right") - 1
    if count:
        inside = (x >= edges[0]) & (x <= edges[-1])
        found = elementwise.where(inside, elementwise.binary("minimum", found, count - 1), count)
    if weights is None:
        totals = routines.count(found, count)
    else:
        weights = as_array(weights, tape_of(x))
        widest = {"f": FLOAT64, "c": np.dtype("complex128")}.get(weights.dtype.kind, INT64)
        carried = available(widest, has_float64(x))
        totals = weighted(found, weights, count + 1, carried)[:count].astype(weights.dtype)
    if density:
        widths = storage.cast(edges[1:] - edges[:-1], available(FLOAT64, has_float64(x)))
        totals = totals / widths / totals.sum()
    return totals, edges


@declare(extent="first", cost=16)
def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> Array:
    """The bin of each element, for edges that rise or fall. With `right`, bins end inclusively.

    This waits for the device to learn which way the edges run.
    """
    values, edges = as_arrays(x, bins)
    if values.dtype.kind == "c" or edges.dtype.kind == "c":
        raise TypeError("digitize: complex numbers have no bins")
    if edges.ndim != 1:
        raise ValueError("digitize: the edges must have one dimension")
    side = "left" if right else "right"
    if not precedes(edges[1:], edges[:-1]).any():
        return searchsorted(edges, values, side)
    if precedes(edges[:-1], edges[1:]).any():
        raise ValueError("digitize: the edges must only rise, or only fall")
    return edges.size - searchsorted(edges[::-1], values, side)
