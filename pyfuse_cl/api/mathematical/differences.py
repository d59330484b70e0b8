"""Differences, derivatives and integrals along an axis."""

from __future__ import annotations

import math
from typing import Any

from numpy.typing import ArrayLike

from pyfuse_cl.api import logic
from pyfuse_cl.api.creation.from_shape import empty_like
from pyfuse_cl.api.manipulation.joining import concat
from pyfuse_cl.api.manipulation.shapes import moveaxis
from pyfuse_cl.api.mathematical import sums
from pyfuse_cl.api.mathematical.sums import cumsum
from pyfuse_cl.api.shared.operands import as_inexact, with_extent
from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.access import has_float64, tape_of
from pyfuse_cl.handle.arguments import Integers, as_axes, as_axis, as_length, as_number
from pyfuse_cl.handle.elementwise import binary, where
from pyfuse_cl.handle.shaping import along, broadcast_to
from pyfuse_cl.handle.transfer import as_array, as_operand
from pyfuse_cl.promotion import BOOL, common_dtype
from pyfuse_cl.traits import declare

__all__ = ["diff", "ediff1d", "gradient", "trapezoid", "unwrap"]


@declare(views="sometimes")
def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Array:
    """Each element less the one before it, `n` times over, after joining the two ends on."""
    tape = storage.tape_among((x, prepend, append))
    x, n = as_array(x, tape), as_length(n, "diff: the order")
    if not n:
        return x
    if not x.ndim:
        raise ValueError("diff needs an array of at least one dimension")
    axis = as_axis(axis, x.ndim)
    edge = with_extent(x.shape, axis, 1)
    pieces = [as_array(piece, tape) for piece in (prepend, x, append) if piece is not None]
    if len(pieces) > 1:
        x = concat([piece if piece.ndim else broadcast_to(piece, edge) for piece in pieces], axis)
    name = "not_equal" if x.dtype is BOOL else "subtract"
    for _ in range(min(n, x.shape[axis] + 1)):
        x = binary(name, along(x, axis, 1, None), along(x, axis, None, -1))
    return x


def ediff1d(
    ary: ArrayLike, to_end: ArrayLike | None = None, to_begin: ArrayLike | None = None
) -> Array:
    """The steps between the flattened elements, with the two ends joined on afterwards."""
    tape = storage.tape_among((ary, to_end, to_begin))
    x = as_array(ary, tape).reshape(-1)
    pieces = [
        as_array(piece, tape) for piece in (to_begin, x[1:] - x[:-1], to_end) if piece is not None
    ]
    return concat(pieces, None, dtype=x.dtype) if len(pieces) > 1 else pieces[0]


def gradient(f: ArrayLike, *varargs: Any, axis: Integers | None = None, edge_order: int = 1) -> Any:
    """The derivative along each axis, by central differences, and one-sided ones at the ends.

    Each of `varargs` is the spacing of an axis or its coordinates. One spacing serves for all.
    """
    x = as_inexact(as_array(f))
    axes = tuple(range(x.ndim)) if axis is None else as_axes(axis, x.ndim)
    spacings = [as_operand(spacing, tape_of(x)) for spacing in varargs or (1.0,)]
    if len(spacings) == 1 and not getattr(spacings[0], "ndim", 0):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(f"gradient: {len(spacings)} spacings were given for {len(axes)} axes")
    if edge_order not in (1, 2):
        raise ValueError("gradient: edge_order must be 1 or 2")
    slopes = []
    for chosen, spacing in zip(axes, spacings, strict=True):
        if x.shape[chosen] <= edge_order:
            raise ValueError(f"gradient needs at least {edge_order + 1} elements along each axis")
        slopes.append(empty_like(x))
        fill = _uneven_slope if getattr(spacing, "ndim", 0) else _even_slope
        fill(moveaxis(slopes[-1], chosen, -1), moveaxis(x, chosen, -1), spacing, edge_order)
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _even_slope(slope: Array, y: Array, step: Any, edge_order: int) -> None:
    slope[..., 1:-1] = (y[..., 2:] - y[..., :-2]) / (2.0 * step)
    if edge_order == 1:
        slope[..., 0] = (y[..., 1] - y[..., 0]) / step
        slope[..., -1] = (y[..., -1] - y[..., -2]) / step
    else:
        near, middle, far = 1.5 / step, 2.0 / step, 0.5 / step
        slope[..., 0] = middle * y[..., 1] - near * y[..., 0] - far * y[..., 2]
        slope[..., -1] = far * y[..., -3] - middle * y[..., -2] + near * y[..., -1]


def _uneven_slope(slope: Array, y: Array, coordinates: Array, edge_order: int) -> None:
    """The slopes of the parabola through each three points, as weighted sums of their values."""
    if coordinates.shape != y.shape[-1:]:
        raise ValueError(
            f"gradient: coordinates of shape {coordinates.shape} do not fit their axis"
        )
    steps = diff(as_inexact(coordinates))
    left, right = steps[:-1], steps[1:]
    span = left + right
    before, here, after = y[..., :-2], y[..., 1:-1], y[..., 2:]
    weighted = (
        (right - left) / (left * right) * here
        - right / (left * span) * before
        + left / (right * span) * after
    )
    # With even steps a point takes no part in its own slope, even if it is NaN or infinite.
    is_even = logic.all(steps == steps[0])
    slope[..., 1:-1] = where(is_even, (after - before) / (2.0 * steps[0]), weighted)
    slope[..., 0] = _first_slope(y, steps, edge_order)
    slope[..., -1] = 0.0 - _first_slope(y[..., ::-1], steps[::-1], edge_order)


def _first_slope(y: Array, steps: Array, edge_order: int) -> Array:
    if edge_order == 1:
        return (y[..., 1] - y[..., 0]) / steps[0]
    near, far = steps[0], steps[1]
    span = near + far
    return (
        span / (near * far) * y[..., 1]
        - (near + span) / (near * span) * y[..., 0]
        - near / (far * span) * y[..., 2]
    )


def trapezoid(y: ArrayLike, x: ArrayLike | None = None, dx: Any = 1.0, axis: int = -1) -> Array:
    """The integral along `axis` by the trapezoid rule, over points `x` or steps of `dx`."""
    y = as_array(y, storage.tape_among((y, x, dx)))
    chosen = as_axis(axis, y.ndim)
    if x is not None:
        x = as_array(x, tape_of(y))
        later_axes = [None] * (y.ndim - 1 - chosen)
        dx = diff(x)[(..., *later_axes)] if x.ndim == 1 else diff(x, axis=axis)
    heights = along(y, chosen, 1, None) + along(y, chosen, None, -1)
    return sums.sum(heights * dx / 2.0, axis)


def unwrap(
    p: ArrayLike, discont: float | None = None, axis: int = -1, *, period: float = 2 * math.pi
) -> Array:
    """`p` with whole periods added, so that no step is larger than `discont` or half a period."""
    x = as_array(p)
    steps = diff(x, axis=axis)
    own = period.dtype if hasattr(period, "dtype") else int if isinstance(period, int) else float
    dtype = common_dtype((steps.dtype, own), has_float64(x))
    steps, period, whole = storage.cast(steps, dtype), as_number(period), dtype.kind in "iu"
    half = period // 2 if whole else period / 2
    wrapped = (steps + half) % period - half
    if not (whole and period % 2):
        wrapped = where((wrapped == -half) & (steps > 0), half, wrapped)
    small = abs(steps) < (period / 2 if discont is None else discont)
    result = storage.copy(x, dtype)
    later = along(result, as_axis(axis, x.ndim), 1, None)
    later[...] = later + cumsum(where(small, 0, wrapped - steps), axis)
    return result
