"""Order statistics. A few ranks of a long row are selected, and any others come of a sort."""

from __future__ import annotations

import math
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.manipulation.shapes import expand_dims, moveaxis
from pyfuse_cl.api.mathematical import arithmetic, extrema
from pyfuse_cl.api.shared.naming import named
from pyfuse_cl.handle import Array, routines, storage
from pyfuse_cl.handle.access import has_float64, tape_of
from pyfuse_cl.handle.admission import arrays_in
from pyfuse_cl.handle.arguments import as_axes
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.elementwise import binary, fail_where, where
from pyfuse_cl.handle.form import result_role
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.reduction import Axes, reduce, scan
from pyfuse_cl.handle.shaping import broadcast_to
from pyfuse_cl.handle.transfer import as_array, from_host
from pyfuse_cl.layout import Shape
from pyfuse_cl.promotion import (
    FLOAT64,
    INT64,
    DType,
    accumulator_dtype,
    available,
    common_dtype,
    mean_dtype,
)
from pyfuse_cl.traits import declare

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "ptp", "quantile"]

# Hyndman and Fan's continuous estimates, by their two plotting parameters.
_PLOTTING = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
_ROUNDINGS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}
_DISCRETE = (*_ROUNDINGS, "inverted_cdf", "closest_observation")
# With levels that are integers, NumPy works these out in integers.
_WHOLE_RANKS = ("averaged_inverted_cdf", "interpolated_inverted_cdf", "weibull")
MOST_SELECTED = 4  # ranks; each takes about a quarter of a sort's passes through memory
_METHODS = ("linear", "midpoint", "averaged_inverted_cdf", *_DISCRETE, *_PLOTTING)


def ptp(a: ArrayLike, axis: Axes = None, out: Out = None, keepdims: bool = False) -> Array:
    """The largest element less the smallest."""
    x = as_array(a)
    ends = extrema.max(x, axis, None, keepdims), extrema.min(x, axis, None, keepdims)
    return arithmetic.subtract(*ends, out)


class _Ranked:
    """The elements that go into each result, along a last axis, for finding `levels` ranks."""

    def __init__(self, x: Array, axis: Axes, skips_nan: bool, levels: int = 1) -> None:
        self.axes = as_axes(range(x.ndim) if axis is None else axis, x.ndim)
        self._shape = x.shape
        x = self._with_axes_last(x)
        self.kept: Shape = x.shape[: x.ndim - len(self.axes)]
        rows = x.reshape(*self.kept, math.prod(x.shape[len(self.kept) :]))
        tape, length = tape_of(x), rows.shape[-1]
        if not length:
            dtype = mean_dtype(x.dtype, has_float64(x))
            rows, length = storage.fill(tape, math.nan, dtype, (*self.kept, 1)), 1
        self._unsorted, self._skips_nan = rows, skips_nan
        self._selects = levels <= MOST_SELECTED and routines.suits_selection(rows, -1)
        self._rows = rows if self._selects else routines.sort(rows, rows.ndim - 1)
        self._spreads_nan = rows.dtype.kind in "fc" and not skips_nan
        self.dtype = rows.dtype
        self.known_count = None if skips_nan and rows.dtype.kind in "fc" else length
        if self.known_count is None:
            self.count = reduce("sum", self._rows == self._rows, -1, INT64, True)
        else:
            self.count = storage.fill(tape, length, INT64, (*self.kept, 1))

    def _with_axes_last(self, x: Array) -> Array:
        return moveaxis(x, self.axes, range(x.ndim - len(self.axes), x.ndim))

    def weighted_ranks(self, name: str, weights: Array, fractions: Array) -> Array:
        """The first rank by which each fraction of the weight, and some weight, has come."""
        rows, along = self._unsorted, tuple(self._shape[axis] for axis in self.axes)
        if weights.shape == self._shape:
            weights = self._with_axes_last(weights)
        elif weights.shape != along:
            raise ValueError(f"{name}: {weights.shape} weights do not fit {self._shape} elements")
        if not math.prod(along):
            raise ValueError(f"{name}: there are no elements to weigh")
        widest, last = available(FLOAT64, has_float64(rows)), rows.ndim - 1
        weights = broadcast_to(storage.cast(weights, widest), (*self.kept, *along)).reshape(
            rows.shape
        )
        counted = where(rows == rows, weights, 0) if self._skips_nan else weights
        ordered = routines.along_lines(counted, routines.argsort(rows, last), last)
        running = scan("sum", ordered, last, widest)
        total = running[..., -1:]
        shares = storage.cast(running / total, fractions.dtype)[..., None, :]
        is_early = (shares < fractions[:, None]) | (running == 0)[..., None, :]
        ranks = reduce("sum", is_early, -1, INT64, False)
        if ranks.size:
            is_unusable = ~((total > 0) & (total < math.inf)) & (self.count > 0)
            message = f"{name}: a weight is negative, or their sum is not positive and finite"
            fail_where(ranks, (weights < 0) | is_unusable, ValueError(message))
        return ranks

    def at(self, ranks: Array) -> tuple[Array, Array]:
        """The elements of these ranks and of the next ones, which are moved into the row."""
        rows, ranks = self._rows, storage.cast(ranks, INT64)
        own, after = (
            binary("maximum", binary("minimum", rank, self.count - 1), 0)
            for rank in (ranks, ranks + 1)
        )
        if self._selects:
            low, high = _selected(rows[..., None, :], own[..., None], after[..., None])
        else:
            low, high = (routines.along_lines(rows, rank, rows.ndim - 1) for rank in (own, after))
        if not self._spreads_nan:
            return low, high
        # NaN sorts last, and is the greatest too.
        last = reduce("max", rows, -1, self.dtype, True) if self._selects else rows[..., -1:]
        return where(last != last, last, low), where(last != last, last, high)

    def finished(self, result: Array, leading: Shape, keepdims: bool) -> Array:
        """`result`, with its last axis moved to the front as `leading`."""
        result = moveaxis(result, -1, 0).reshape((*leading, *self.kept))
        if keepdims:
            result = expand_dims(result, tuple(axis + len(leading) for axis in self.axes))
        return storage.copy(result, order="C", role=result_role(result.shape))


def _selected(rows: Array, own: Array, after: Array) -> tuple[Array, Array]:
    """The element of the next rank takes one pass: it ties, or is the least of the greater."""
    dtype = rows.dtype
    low = routines.select("select", rows, own, rows.ndim - 1)
    ceiling = {"f": math.inf, "b": True}.get(dtype.kind) or np.iinfo(dtype).max
    least = reduce("min", where(rows > low, rows, ceiling), -1, dtype, True)
    ties = reduce("sum", rows <= low, -1, INT64, True) > after
    return low[..., 0], where(ties | (after == own), low, least)[..., 0]


def _median(x: Array, axis: Axes, out: Out, keepdims: bool, skips_nan: bool) -> Array:
    ranked = _Ranked(x, axis, skips_nan)
    dtype = mean_dtype(ranked.dtype, has_float64(x))
    low, high = (
        storage.cast(own, accumulator_dtype(dtype)) for own in ranked.at((ranked.count - 1) // 2)
    )
    middle = storage.cast(where(ranked.count % 2, low, (low + high) / 2), dtype)
    return deliver("median", ranked.finished(middle, (), keepdims), out, "unsafe")


def _position(method: str, count: Any, q: Any) -> Any:
    """The fractional rank of quantile `q`, rounded as NumPy's is, on the device or the host."""
    if method in _PLOTTING:
        alpha, beta = _PLOTTING[method]
        return count * q + (alpha + q * (1 - alpha - beta)) - 1
    if method == "inverted_cdf":
        return np.ceil(count * q - 1)
    if method == "closest_observation":
        position = count * q - 1 - 0.5
        below = np.floor(position)
        return below + ((position != below) | (below % 2 != 1))
    if method == "averaged_inverted_cdf":
        return count * q - 1
    position = (count - 1) * q
    if method == "midpoint":
        return (np.floor(position) + np.ceil(position)) / 2
    return position if method == "linear" else _ROUNDINGS[method](position)


def _bracket(method: str, count: Any, q: Any) -> tuple[Any, Any]:
    """The rank below quantile `q`, and the share that the next rank has in it."""
    position = _position(method, count, q)
    below = np.floor(position)
    if method == "averaged_inverted_cdf":
        return below, 1 - (position == below) * 0.5
    return below, position - below


def _quantile(
    name: str,
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes,
    out: Out,
    method: str,
    keepdims: bool,
    weights: ArrayLike | None,
) -> Array:
    x = as_array(a, storage.tape_among((a, q)))
    q = as_array(q, tape_of(x)) if arrays_in(q) else q
    # Levels are not data: a NumPy array of float64 is welcome on a device without it.
    held = available(q.dtype, has_float64(x)) if isinstance(q, np.ndarray | np.generic) else None
    levels = q if is_array(q) else from_host(tape_of(x), q, held)
    whole = 100 if "percentile" in name else 1
    if method == "linear" and whole == 1 and levels.dtype.kind in "biu":
        method = "lower"  # The levels 0 and 1 fall on elements, which keep their dtype.
    if x.dtype.kind == "c" or (x.dtype.kind == "b" and method not in _DISCRETE):
        raise TypeError(f"{name} needs real numbers, not {x.dtype}")
    if method not in _METHODS:
        raise ValueError(f"{name}: the method must be one of {_METHODS}, not {method!r}")
    if weights is not None and method != "inverted_cdf":
        raise ValueError(f"{name}: only the method 'inverted_cdf' takes weights, not {method!r}")
    outside = ValueError(f"{name}: q must lie between 0 and {whole}")
    if not is_array(q) and not np.all((np.asarray(q) >= 0) & (np.asarray(q) <= whole)):
        raise outside
    widest = available(FLOAT64, has_float64(x))
    # Ranks are rounded as the levels are: in float32, 0.1 of 10 is 1, and not a little more.
    precision = levels.dtype if levels.dtype.kind == "f" else widest
    fractions = storage.cast(levels, precision).reshape(-1) / whole
    ranked = _Ranked(x, axis, name.startswith("nan"), levels.size)
    if weights is not None:
        below = ranked.weighted_ranks(name, as_array(weights, tape_of(x)), fractions)
    elif has_float64(x) or ranked.known_count is None or is_array(q):
        below, share = _bracket(method, storage.cast(ranked.count, precision), fractions)
    else:  # In float32, a rank would often land on a neighbouring element.
        below, share = _bracket(method, ranked.known_count, np.ravel(q) / whole)
        below = from_host(tape_of(x), below.reshape(*[1] * len(ranked.kept), -1), INT64)
        share = from_host(tape_of(x), share, widest)
    if method in _DISCRETE:
        result, _ = ranked.at(below)
    else:
        is_whole = whole == 1 and method in _WHOLE_RANKS and levels.dtype.kind in "iu"
        own = float if type(q) in (int, float) else levels.dtype if is_whole else precision
        dtype = common_dtype((ranked.dtype, own), has_float64(x))
        result = _between(*ranked.at(below), share, dtype)
    result = ranked.finished(result, levels.shape, keepdims)
    if is_array(q) and result.size:
        fail_where(result, ~((fractions >= 0) & (fractions <= 1)), outside)
    return deliver(name, result, out, "unsafe")


def _between(low: Array, high: Array, share: Array, dtype: DType) -> Array:
    """Measured from the nearer end, so that it is monotonic and exact at both."""
    if low.dtype.kind != "f":
        low, high = storage.cast(low, dtype), storage.cast(high, dtype)
    gap = high - low
    from_low = low + gap * storage.cast(share, dtype)
    return where(share >= 0.5, high - gap * storage.cast(1 - share, dtype), from_low)


@declare(cost=16)
def median(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """The middle element, or the mean of the middle two. NaN if there is one."""
    return _median(as_array(a), axis, out, keepdims, False)


def nanmedian(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """The median of the elements that are not NaN."""
    return _median(as_array(a), axis, out, keepdims, True)


class _Quantile(Protocol):
    def __call__(
        self,
        a: ArrayLike,
        q: ArrayLike,
        axis: Axes = None,
        out: Out = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        weights: ArrayLike | None = None,
    ) -> Array: ...


def _variant(name: str, summary: str) -> _Quantile:
    @declare(cost=16)
    def function(
        a: ArrayLike,
        q: ArrayLike,
        axis: Axes = None,
        out: Out = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        weights: ArrayLike | None = None,
    ) -> Array:
        return _quantile(name, a, q, axis, out, method, keepdims, weights)

    return cast(_Quantile, named(function, name, summary))


_BELOW = "The value below which {} of the elements lie. NaN if there is one."
quantile = _variant("quantile", _BELOW.format("the fraction `q`"))
percentile = _variant("percentile", _BELOW.format("`q` percent"))
nanquantile = _variant("nanquantile", "The quantile of the elements that are not NaN.")
nanpercentile = _variant("nanpercentile", "The percentile of the elements that are not NaN.")
