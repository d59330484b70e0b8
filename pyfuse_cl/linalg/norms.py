"""Norms. They run on the device, but for the matrix norms that need singular values."""

from __future__ import annotations

import math

from numpy.typing import ArrayLike

from pyfuse_cl.api.manipulation.shapes import expand_dims, moveaxis, squeeze
from pyfuse_cl.api.mathematical import extrema, sums
from pyfuse_cl.api.shared.operands import as_inexact
from pyfuse_cl.handle import Array, pairs, storage
from pyfuse_cl.handle.arguments import Integers, as_axes
from pyfuse_cl.handle.elementwise import unary
from pyfuse_cl.handle.form import result_role
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.layout import Shape
from pyfuse_cl.linalg.factorisations import svdvals

__all__ = ["matrix_norm", "norm", "vector_norm"]


def _extreme(sizes: Array, largest: bool, axes: Shape, keepdims: bool) -> Array:
    if not largest:
        return extrema.min(sizes, axes, keepdims=keepdims)
    return extrema.max(sizes, axes, keepdims=keepdims, initial=None if sizes.size else 0)


def _vector_norm(x: Array, order: float | str, axes: Shape, keepdims: bool) -> Array:
    def total(terms: Array) -> Array:
        return sums.sum(terms, axes, keepdims=keepdims)

    if isinstance(order, str):
        raise ValueError(f"Invalid norm order {order!r} for vectors")
    if order == 2:
        squares = unary("square", pairs.real(x))
        if x.dtype.kind == "c":
            squares = squares + unary("square", pairs.imag(x))
        return unary("sqrt", total(squares))
    sizes = abs(x)
    if math.isinf(order):
        return _extreme(sizes, order > 0, axes, keepdims)
    if order == 0:
        return storage.cast(total(x != 0), sizes.dtype)
    return total(sizes) if order == 1 else total(sizes ** float(order)) ** (1 / float(order))


def _matrix_norm(x: Array, order: float | str, axes: Shape, keepdims: bool) -> Array:
    if order in ("fro", "f"):
        return _vector_norm(x, 2, axes, keepdims)
    if order in (2, -2, "nuc"):
        values = svdvals(moveaxis(x, axes, (-2, -1)))
        if order == "nuc":
            result = sums.sum(values, -1)
        else:
            result = _extreme(values, order == 2, (-1,), False)
        return expand_dims(result, axes) if keepdims else result
    if isinstance(order, str) or abs(order) not in (1, math.inf):
        raise ValueError(f"Invalid norm order {order!r} for matrices")
    summed, compared = axes if abs(order) == 1 else axes[::-1]
    result = _extreme(sums.sum(abs(x), summed, keepdims=True), order > 0, (compared,), True)
    if keepdims:
        return result
    result = squeeze(result, axes)
    return storage.copy(result, role=result_role(result.shape))


def vector_norm(
    x: ArrayLike, /, *, axis: Integers | None = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """The norm of order `ord` of the elements along `axis`, or of all."""
    x = as_inexact(as_array(x))
    axes = tuple(range(x.ndim)) if axis is None else as_axes(axis, x.ndim)
    return _vector_norm(x, 2 if ord is None else ord, axes, keepdims)


def matrix_norm(
    x: ArrayLike, /, *, keepdims: bool = False, ord: float | str | None = "fro"
) -> Array:
    """The norm of the matrices in the last two axes: "fro", "nuc", or plus or minus 1, 2, inf."""
    return norm(x, ord, (-2, -1), keepdims)


def norm(
    x: ArrayLike,
    /,
    ord: float | str | None = None,
    axis: Integers | None = None,
    keepdims: bool = False,
) -> Array:
    """A vector norm along one axis, or a matrix norm along two. By default, that of all of `x`."""
    x = as_inexact(as_array(x))
    axes = tuple(range(x.ndim)) if axis is None else as_axes(axis, x.ndim)
    if len(axes) == 1 or (axis is None and ord is None):
        return _vector_norm(x, 2 if ord is None else ord, axes, keepdims)
    if len(axes) != 2:
        raise ValueError(f"a norm is over one axis or two, not {len(axes)}")
    return _matrix_norm(x, "fro" if ord is None else ord, axes, keepdims)
