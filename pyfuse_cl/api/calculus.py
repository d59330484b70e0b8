"""Derivatives, integrals and running totals along an axis."""

from __future__ import annotations

import math
from typing import Any

from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api import statistical
from pyfuse_cl.api.creation import empty_like
from pyfuse_cl.api.differences import diff
from pyfuse_cl.api.manipulation import moveaxis
from pyfuse_cl.api.rearranging import ravel
from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.elementwise import where
from pyfuse_cl.handle.outputs import Out
from pyfuse_cl.handle.shaping import Integers, along, as_axes
from pyfuse_cl.handle.transfer import as_array, as_operand
from pyfuse_cl.promotion import common_dtype


def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Out = None
) -> Array:
    """The running sum along `axis`, or of `a` flattened."""
    return statistical.cumulative_sum(
        ravel(a) if axis is None else a, axis=axis, dtype=dtype, out=out
    )


def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Out = None
) -> Array:
    """The running product along `axis`, or of `a` flattened."""
    return statistical.cumulative_prod(
        ravel(a) if axis is None else a, axis=axis, dtype=dtype, out=out
    )


def _as_inexact(x: Array) -> Array:
    return storage.cast(x, common_dtype((x.dtype, float), x._form.float64))


def gradient(f: ArrayLike, *varargs: Any, axis: Integers | None = None, edge_order: int = 1) -> Any:
    """The derivative along each axis, by central differences, and one-sided ones at the ends.

    Each of `varargs` is the spacing of an axis or its coordinates. One spacing serves for all.
    """
    x = _as_inexact(as_array(f))
    axes = tuple(range(x.ndim)) if axis is None else as_axes(axis, x.ndim)
    spacings = [as_operand(spacing, x._cell.tape) for spacing in varargs or (1.0,)]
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
    """The slopes of the parabola through each three points, from their divided differences."""
    if coordinates.shape != y.shape[-1:]:
        raise ValueError(
            f"gradient: coordinates of shape {coordinates.shape} do not fit their axis"
        )
    steps = diff(_as_inexact(coordinates))
    secants = diff(y) / steps
    bends = diff(secants) / (steps[:-1] + steps[1:])
    slope[..., 1:-1] = secants[..., :-1] + bends * steps[:-1]
    first, last = secants[..., 0], secants[..., -1]
    slope[..., 0] = first if edge_order == 1 else first - bends[..., 0] * steps[0]
    slope[..., -1] = last if edge_order == 1 else last + bends[..., -1] * steps[-1]


def trapezoid(y: ArrayLike, x: ArrayLike | None = None, dx: Any = 1.0, axis: int = -1) -> Array:
    """The integral along `axis` by the trapezoid rule, over points `x` or steps of `dx`."""
    y = as_array(y, storage.tape_of((y, x)))
    heights = moveaxis(y, axis, -1)
    if x is not None:
        x = as_array(x, y._cell.tape)
        dx = diff(x if x.ndim == 1 else moveaxis(x, axis, -1))
    return statistical.sum(dx * (heights[..., 1:] + heights[..., :-1]) / 2.0, -1)


def unwrap(
    p: ArrayLike, discont: float | None = None, axis: int = -1, *, period: float = 2 * math.pi
) -> Array:
    """`p` with whole periods added, so that no step is larger than `discont` or half a period."""
    x = as_array(p)
    steps = diff(x, axis=axis)
    whole = x.dtype.kind in "iu" and isinstance(period, int)
    half = period // 2 if whole else period / 2
    wrapped = (steps + half) % period - half
    if not (whole and period % 2):
        wrapped = where((wrapped == -half) & (steps > 0), half, wrapped)
    small = abs(steps) < (period / 2 if discont is None else discont)
    result = storage.copy(x, wrapped.dtype)
    later = along(result, normalize_axis_index(axis, x.ndim), 1, None)
    later += cumsum(where(small, 0, wrapped - steps), axis)
    return result
