"""NumPy's `pad`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.creation.ranges import linspace
from pyfuse_cl.api.manipulation.rearranging import flip
from pyfuse_cl.api.manipulation.shapes import moveaxis
from pyfuse_cl.api.mathematical import extrema
from pyfuse_cl.api.shared.operands import with_extent
from pyfuse_cl.api.statistics.averages import mean
from pyfuse_cl.api.statistics.quantiles import median
from pyfuse_cl.handle import Array, shaping, storage
from pyfuse_cl.handle.access import layout_of, tape_of
from pyfuse_cl.handle.admission import arrays_in
from pyfuse_cl.handle.arguments import as_axis, as_length, check_fits, check_turns
from pyfuse_cl.handle.elementwise import binary
from pyfuse_cl.handle.form import Role, axis_order
from pyfuse_cl.handle.gather import gather
from pyfuse_cl.handle.joining import join
from pyfuse_cl.handle.shaping import along
from pyfuse_cl.handle.transfer import as_array, as_numpy
from pyfuse_cl.layout import Shape

__all__ = ["pad"]

_STATISTICS: dict[str, Callable[..., Array]] = {
    "maximum": extrema.max,
    "mean": mean,
    "median": median,
    "minimum": extrema.min,
}
_KEYWORDS = {
    "constant": "constant_values",
    "edge": None,
    "empty": None,
    "linear_ramp": "end_values",
    "reflect": "reflect_type",
    "symmetric": "reflect_type",
    "wrap": None,
} | dict.fromkeys(_STATISTICS, "stat_length")
"""The modes, and the one keyword that each may take."""


def pad(
    x: ArrayLike, /, pad_width: Any, mode: str | Callable[..., Any] = "constant", **options: Any
) -> Array:
    """`x` with a border: one width, one `(before, after)` pair, or a pair for each axis.

    The modes, with their keywords:

    - "constant" (`constant_values`) and "linear_ramp" (`end_values`), both to zero by default
    - "maximum", "mean", "median" and "minimum" (`stat_length`), of the whole axis by default
    - "reflect" and "symmetric" (`reflect_type`), where "odd" also turns the values over
    - "edge", "wrap" and "empty"
    - a function of `(line, widths, axis, options)`, which fills in the ends of a padded line
    """
    x = as_array(x)
    if callable(mode):
        return _filled_by(mode, x, _widths(pad_width, x.ndim), options)
    if mode not in _KEYWORDS:
        raise ValueError(f"pad: mode {mode!r} is not among {', '.join(sorted(_KEYWORDS))}")
    for name, value in options.items():
        is_unset = value is None and name in ("constant_values", "reflect_type")
        if name != _KEYWORDS[mode] and not is_unset:
            raise ValueError(f"pad: {name} has no meaning for mode {mode!r}")
    constant_values, reflect_type = options.get("constant_values"), options.get("reflect_type")
    if reflect_type not in (None, "even", "odd"):
        raise ValueError(f"pad: reflect_type must be 'even' or 'odd', not {reflect_type!r}")
    widths = _widths(pad_width, x.ndim)
    order = axis_order("A", x.ndim, layout_of(x))
    shape = tuple(n + sum(pair) for n, pair in zip(x.shape, widths, strict=True))
    check_fits("pad", tape_of(x), shape, x.dtype)
    if mode in ("constant", "empty"):
        result = _border(x, shape, order, widths, mode, constant_values)
        inner = [slice(before, before + n) for n, (before, _) in zip(x.shape, widths, strict=True)]
        result[(*inner, ...)] = x
        return result
    for axis, extent in enumerate(x.shape):
        if not extent and shape[axis]:
            raise ValueError(f"pad: mode {mode!r} cannot extend axis {axis}, which is empty")
    if mode == "linear_ramp" or mode in _STATISTICS:
        return _with_computed_borders(x, widths, mode, options.get(str(_KEYWORDS[mode])), order)
    if shape == x.shape:
        return storage.copy(x, order="A", role=Role.ARRAY)
    for axis, (before, after) in enumerate(widths):
        if reflect_type == "odd" and x.shape[axis] > 1:
            x = _turned_over(x, axis, before, after, int(mode == "reflect"), order)
        elif before or after:
            x = _extended(x, axis, before, after, mode, order)
    return x


def _widths(given: Any, ndim: int) -> list[list[int]]:
    if isinstance(given, dict):
        pairs = [[0, 0]] * ndim
        for axis, width in given.items():
            pairs[as_axis(axis, ndim)] = _widths(width, 1)[0]
        return pairs
    widths = as_numpy(given)
    if widths.dtype.kind not in "iu":
        raise TypeError("pad: widths must be integers")
    if (widths < 0).any():
        raise ValueError("pad: widths must not be negative")
    return [[int(before), int(after)] for before, after in np.broadcast_to(widths, (ndim, 2))]


def _filled_by(
    function: Callable[..., Any], x: Array, widths: list[list[int]], options: dict[str, Any]
) -> Array:
    result = pad(x, widths) if x.ndim else x.copy()
    for axis, (before, after) in enumerate(widths):
        lines = moveaxis(result, axis, -1)
        check_turns("pad", math.prod(lines.shape[:-1]))
        for place in np.ndindex(lines.shape[:-1]):
            function(lines[(*place, ...)], (before, after), axis, options)
    return result


def _with_computed_borders(
    x: Array, widths: list[list[int]], mode: str, given: Any, order: Shape
) -> Array:
    """Each axis in turn, so the corners come of the borders of the earlier axes."""
    tape, is_ramp = tape_of(x), mode == "linear_ramp"
    if not x.size or not x.ndim:
        shape = tuple(n + sum(pair) for n, pair in zip(x.shape, widths, strict=True))
        return storage.allocate(tape, x.dtype, shape, order) if x.ndim else x[...].copy()
    settings = as_numpy(0 if given is None and is_ramp else given)
    # As in NumPy, a value for each axis has no say in the precision, and one for all has.
    pairs: Any = np.broadcast_to(settings, (x.ndim, 2))
    pairs = pairs.tolist() if settings.size > 2 or settings.shape == (2, 1) else pairs
    for axis, (sides, own) in enumerate(zip(widths, pairs, strict=True)):
        head, tail = (
            _ramp(inward, axis, width, setting)
            if is_ramp
            else _level(inward, axis, width, setting, mode)
            for inward, width, setting in zip((x, flip(x, axis)), sides, own, strict=True)
        )
        shape = with_extent(x.shape, axis, x.shape[axis] + sum(sides))
        x = join(storage.allocate(tape, x.dtype, shape, order), [head, x, flip(tail, axis)], axis)
    return x


def _ramp(x: Array, axis: int, width: int, end: Any) -> Array:
    """What leads from `end` to the start of `x`."""
    edge = x[(slice(None),) * axis + (0, ...)]
    ramp: Array = linspace(end, edge, width, endpoint=False, dtype=x.dtype, axis=axis)
    return ramp


def _level(x: Array, axis: int, width: int, length: Any, mode: str) -> Array:
    """A statistic of the first `length` elements of `x`, `width` times."""
    length = None if length is None else as_length(round(length), "pad: stat_length")
    level = _STATISTICS[mode](along(x, axis, None, length), axis, keepdims=True)
    level = level.round() if x.dtype.kind in "iu" else level
    return shaping.broadcast_to(storage.cast(level, x.dtype), with_extent(x.shape, axis, width))


def _border(
    x: Array, shape: Shape, order: Shape, widths: list[list[int]], mode: str, given: Any
) -> Array:
    """An array of `shape` in which all but the middle has its final value."""
    tape = tape_of(x)
    if arrays_in(given):
        values: Any = shaping.broadcast_to(as_array(given, tape), (x.ndim, 2))
    else:
        values = as_numpy(0 if given is None else given)
        if mode == "constant" and values.size == 1:
            return storage.fill(tape, values.reshape(())[()], x.dtype, shape, order)
        values = np.broadcast_to(values, (x.ndim, 2))
    result = storage.allocate(tape, x.dtype, shape, order)
    if mode == "constant":
        for axis, (before, after) in enumerate(widths):
            along(result, axis, None, before)[...] = values[axis, 0]
            along(result, axis, shape[axis] - after, None)[...] = values[axis, 1]
    return result


def _turned_over(x: Array, axis: int, before: int, after: int, skipped: int, order: Shape) -> Array:
    """The odd reflection. Each round reflects all the whole periods that there are so far."""
    period = x.shape[axis] - skipped

    def beyond_start(y: Array, length: int) -> Array:
        image = 2 * along(y, axis, None, 1) - along(y, axis, skipped, skipped + length)
        return flip(image, axis)

    while before or after:
        reach = (x.shape[axis] - skipped) // period * period
        ahead, behind = min(before, reach), min(after, reach)
        pieces = [beyond_start(x, ahead), x, flip(beyond_start(flip(x, axis), behind), axis)]
        shape = with_extent(x.shape, axis, ahead + x.shape[axis] + behind)
        x = join(storage.allocate(tape_of(x), x.dtype, shape, order), pieces, axis)
        before, after = before - ahead, after - behind
    return x


def _extended(x: Array, axis: int, before: int, after: int, mode: str, order: Shape) -> Array:
    extent = x.shape[axis]
    total = before + extent + after
    skipped = int(mode == "reflect")  # the edge element is not repeated
    if mode == "edge" or extent == 1:
        head = shaping.broadcast_to(along(x, axis, None, 1), with_extent(x.shape, axis, before))
        tail = shaping.broadcast_to(along(x, axis, -1, None), with_extent(x.shape, axis, after))
    elif max(before, after) > extent - skipped:
        # A border that repeats the array would take a piece for each repeat.
        period = extent if mode == "wrap" else 2 * (extent - skipped)
        position = (storage.iota(tape_of(x), total) - before) % period
        if mode != "wrap":
            position = binary("minimum", position, period - 1 + skipped - position)
        return gather(x, {axis: position}, axis, order, trusted=True)
    elif mode == "wrap":
        head, tail = along(x, axis, extent - before, None), along(x, axis, None, after)
    else:
        head = flip(along(x, axis, skipped, skipped + before), axis)
        tail = along(flip(x, axis), axis, skipped, skipped + after)
    result = storage.allocate(tape_of(x), x.dtype, with_extent(x.shape, axis, total), order)
    return join(result, [head, x, tail], axis)
