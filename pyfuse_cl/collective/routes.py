"""Which elements go from which rank to which. Every transport follows the same routes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pyfuse_cl.collective.calls import RankCall, Spec
from pyfuse_cl.promotion import DType, real_dtype

NOTHING = range(0)
FOLDS = {"sum": "add", "prod": "multiply", "min": "minimum", "max": "maximum"}


class Route(NamedTuple):
    """How one flat run of real numbers travels.

    `span(source, destination)` is the part of the source's run that the destination gets. The
    parts are joined in rank order or, with a `fold`, combined element by element.
    """

    dtype: DType
    span: Callable[[int, int], range]
    fold: str | None = None


def real_count(spec: Spec, first_axis: int = 0) -> int:
    """The real numbers in an array, or in one of its rows."""
    nbytes = math.prod(spec.shape[first_axis:]) * np.dtype(spec.dtype).itemsize
    return nbytes // _reals(spec).itemsize


def share(length: int, size: int, rank: int) -> range:
    """A rank's part of `length` things, as `numpy.array_split` deals them."""
    each, extra = divmod(length, size)
    return range(rank * each + min(rank, extra), (rank + 1) * each + min(rank + 1, extra))


def _rows_for(spec: Spec, size: int, rank: int) -> range:
    rows, row = share(spec.shape[0], size, rank), real_count(spec, 1)
    return range(rows.start * row, rows.stop * row)


def _reals(spec: Spec) -> DType:
    return real_dtype(np.dtype(spec.dtype))


def reduce(dtype: DType, count: int, fold: str, root: int | None) -> Route:
    """To `root`, or to every rank."""
    return Route(dtype, lambda _, to: range(count if root in (None, to) else 0), fold)


def reduce_scatter(spec: Spec, fold: str, size: int) -> Route:
    return Route(_reals(spec), lambda _, to: _rows_for(spec, size, to), fold)


def bcast(spec: Spec, root: int) -> Route:
    whole = range(real_count(spec))
    return Route(_reals(spec), lambda source, _: whole if source == root else NOTHING)


def scatter(spec: Spec, root: int, size: int) -> Route:
    def span(source: int, to: int) -> range:
        return _rows_for(spec, size, to) if source == root else NOTHING

    return Route(_reals(spec), span)


def gather(calls: Sequence[RankCall], root: int | None) -> Route:
    """To `root`, or to every rank."""

    def span(source: int, to: int) -> range:
        return range(real_count(calls[source].arrays[0])) if root in (None, to) else NOTHING

    return Route(_reals(calls[0].arrays[0]), span)


def alltoall(calls: Sequence[RankCall]) -> Route:
    def span(source: int, to: int) -> range:
        return _rows_for(calls[source].arrays[0], len(calls), to)

    return Route(_reals(calls[0].arrays[0]), span)
