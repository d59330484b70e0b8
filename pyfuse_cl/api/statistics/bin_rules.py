"""Rules that choose the width of a histogram's bins from its data, which is not empty."""

from __future__ import annotations

import math
from collections.abc import Callable

from pyfuse_cl.api.searching import searchsorted
from pyfuse_cl.api.shared.operands import as_inexact
from pyfuse_cl.api.statistics.quantiles import percentile
from pyfuse_cl.caller import warn
from pyfuse_cl.handle import Array, routines, storage
from pyfuse_cl.handle.access import has_float64, tape_of
from pyfuse_cl.handle.elementwise import where
from pyfuse_cl.promotion import FLOAT64, available

Limits = tuple[float, float]


def _span(x: Array) -> float:
    least, greatest = x.min(), x.max()
    return (greatest - least).item() if x.dtype.kind == "f" else greatest.item() - least.item()  # type: ignore[no-any-return]


def _by_count(count: Callable[[int], float]) -> Callable[[Array, Limits], float]:
    """For a rule that asks only how many elements there are."""
    return lambda x, limits: _span(x) / count(x.size)


_square_root = _by_count(math.sqrt)
_sturges = _by_count(lambda size: math.log2(size) + 1)


def _scott(x: Array, limits: Limits) -> float:
    return math.pow(24 * math.sqrt(math.pi) / x.size, 1 / 3) * float(x.std())


def _freedman_diaconis(x: Array, limits: Limits) -> float:
    upper, lower = percentile(x, [75, 25]).tolist()
    return 2 * float(upper - lower) * math.pow(x.size, -1 / 3)


def _automatic(x: Array, limits: Limits) -> float:
    robust = max(_freedman_diaconis(x, limits), _square_root(x, limits) / 2)
    return min(robust, _sturges(x, limits))


def _doane(x: Array, limits: Limits) -> float:
    size, deviation = x.size, x.std()
    if size <= 2 or not deviation > 0:
        return 0
    skew = float((((as_inexact(x) - x.mean()) / deviation) ** 3).mean())
    error = math.sqrt(6 * (size - 2) / ((size + 1) * (size + 3)))
    return _span(x) / (1 + math.log2(size) + math.log2(1 + abs(skew) / error))


def _stone(x: Array, limits: Limits) -> float:
    """The count with the least cross-validated risk. Each row of edges tries one count."""
    size, span, tape = x.size, _span(x), tape_of(x)
    if size < 2 or not span:
        return 0
    most, widest = max(100, math.isqrt(size)), available(FLOAT64, has_float64(x))
    places = storage.cast(storage.iota(tape, most + 1), widest)
    counts, (low, high) = places[1:], limits
    edges = where(
        places < counts[:, None], places * ((high - low) / counts[:, None]) + low, math.inf
    )
    below = searchsorted(routines.sort(x, 0), edges)
    shares = (below[:, 1:] - below[:, :-1]) / size
    best = int(((2 - (size + 1) * (shares * shares).sum(1)) / (span / counts)).argmin()) + 1
    if best == most:
        warn(f"histogram: the rule 'stone' tries at most {most} bins, and more may be better")
    return span / best


RULES: dict[str, Callable[[Array, Limits], float]] = {
    "auto": _automatic,
    "doane": _doane,
    "fd": _freedman_diaconis,
    "rice": _by_count(lambda size: 2 * size ** (1 / 3)),
    "scott": _scott,
    "sqrt": _square_root,
    "stone": _stone,
    "sturges": _sturges,
}
