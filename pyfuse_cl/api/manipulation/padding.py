"""NumPy's `pad`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.manipulation.rearranging import flip
from pyfuse_cl.api.shared.operands import with_extent
from pyfuse_cl.handle import Array, shaping, storage
from pyfuse_cl.handle.access import layout_of, tape_of
from pyfuse_cl.handle.admission import arrays_in
from pyfuse_cl.handle.arguments import as_axis, check_fits
from pyfuse_cl.handle.elementwise import binary
from pyfuse_cl.handle.form import Role, axis_order
from pyfuse_cl.handle.gather import gather
from pyfuse_cl.handle.joining import join
from pyfuse_cl.handle.shaping import along
from pyfuse_cl.handle.transfer import as_array, as_numpy
from pyfuse_cl.layout import Shape

__all__ = ["pad"]

_MODES = ("constant", "edge", "empty", "reflect", "symmetric", "wrap")


def pad(
    x: ArrayLike,
    /,
    pad_width: Any,
    mode: str = "constant",
    *,
    constant_values: Any = None,
    reflect_type: str | None = None,
) -> Array:
    """`x` with a border: one width, one `(before, after)` pair, or a pair for each axis.

    `mode` is "constant" (zero by default), "edge", "reflect", "symmetric", "wrap" or "empty".
    With `reflect_type="odd"`, a reflection also turns the values over, about the one at the edge.
    """
    x = as_array(x)
    if mode not in _MODES:
        raise ValueError(f"pad: mode {mode!r} is not supported; the modes are {', '.join(_MODES)}")
    if constant_values is not None and mode != "constant":
        raise ValueError(f"pad: constant_values has no meaning for mode {mode!r}")
    if reflect_type is not None and mode not in ("reflect", "symmetric"):
        raise ValueError(f"pad: reflect_type has no meaning for mode {mode!r}")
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
