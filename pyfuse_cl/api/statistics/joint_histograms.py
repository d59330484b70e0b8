"""Counting points into a grid of bins."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.manipulation.shapes import atleast_2d
from pyfuse_cl.api.searching import searchsorted
from pyfuse_cl.api.statistics.histograms import given_edges, limits_of, spaced_edges, weighted
from pyfuse_cl.handle import Array, routines, storage
from pyfuse_cl.handle.access import has_float64, tape_of
from pyfuse_cl.handle.admission import arrays_in
from pyfuse_cl.handle.arguments import as_integer, check_fits, is_single
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.elementwise import binary, where
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.promotion import FLOAT64, INT64, available

__all__ = ["histogram2d", "histogramdd"]


def _edges(x: Array, bins: Any, limits: Any) -> Array:
    if not is_single(bins):
        return given_edges(bins, x)
    if (count := as_integer(bins)) < 1:
        raise ValueError("histogramdd: a number of bins must be positive")
    low, high = limits_of(x, limits)
    return spaced_edges(x, *((low, high) if low != high else (low - 0.5, high + 0.5)), count)


def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Array, list[Array]]:
    """The count of points in each cell, as floats, and the edges along each axis.

    `sample` is an array with a row for each point, or a sequence with an array for each axis.
    """
    points = as_array(sample, storage.tape_among(arrays_in((sample, bins, weights))))
    has_rows = (is_array(sample) or isinstance(sample, np.ndarray)) and points.ndim == 2
    columns = points.T if has_rows else atleast_2d(points)
    if columns.ndim != 2 or not len(columns):
        raise ValueError(f"histogramdd: a sample of shape {points.shape} is not a list of points")
    if columns.dtype.kind == "c":
        raise TypeError("histogramdd: complex numbers have no bins")
    tape, (ndim, size) = tape_of(columns), columns.shape
    each = [bins] * ndim if is_single(bins) else list(bins)
    ranges = [None] * ndim if range is None else list(range)
    if len(each) != ndim or len(ranges) != ndim:
        raise ValueError(f"histogramdd: `bins` and `range` need an entry for each of {ndim} axes")
    edges = list(map(_edges, columns, each, ranges))
    if not all(own.size for own in edges):
        raise ValueError("histogramdd: an axis has no edges")
    shape = tuple(own.size - 1 for own in edges)
    check_fits("histogramdd", tape, shape, INT64)
    cells, found, inside = math.prod(shape), storage.fill(tape, 0, INT64, (size,)), True
    for x, own, extent in zip(columns, edges, shape, strict=True):
        found = found * extent + binary("minimum", searchsorted(own, x, "right"), extent) - 1
        inside = (x >= own[0]) & (x <= own[-1]) & inside  # type: ignore[assignment]
    found, widest = (
        where(inside & bool(cells), found, cells),
        available(FLOAT64, has_float64(found)),
    )
    if weights is None:
        totals = storage.cast(routines.count(found, cells), widest)
    else:
        weights = as_array(weights, tape)
        if weights.shape != (size,):
            raise ValueError(f"histogramdd: {weights.shape} weights do not fit {size} points")
        totals = weighted(found, weights, cells + 1, widest)[:cells]
    totals = totals.reshape(shape)
    if density:
        whole = totals.sum()
        for axis, own in enumerate(edges):
            totals = totals / (own[1:] - own[:-1]).reshape(shape[axis], *[1] * (ndim - 1 - axis))
        totals = totals / whole
    return totals, edges


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Array, Array, Array]:
    """`histogramdd` of the points `(x, y)`. One array of more than two edges serves both axes."""
    if np.ndim(x) != 1 or np.shape(x) != np.shape(y):
        raise ValueError("histogram2d: x and y must be vectors of one length")
    if not is_single(bins) and len(bins) not in (1, 2):
        bins = [bins, bins]
    totals, (down, across) = histogramdd([x, y], bins, range, density, weights)
    return totals, down, across
