"""Products of vectors, matrices and tensors."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.indexing.reading import diagonal
from pyfuse_cl.api.manipulation.joining import stack
from pyfuse_cl.api.manipulation.shapes import moveaxis, ravel
from pyfuse_cl.api.mathematical import sums
from pyfuse_cl.api.shared.operands import with_ndim
from pyfuse_cl.api.ufunc.core_axes import call_on_cores
from pyfuse_cl.handle import Array, pairs, reduction
from pyfuse_cl.handle.arguments import Integers, as_axes, as_integer, is_single
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.transfer import as_arrays
from pyfuse_cl.traits import declare

__all__ = [
    "cross",
    "dot",
    "inner",
    "kron",
    "matmul",
    "matvec",
    "outer",
    "tensordot",
    "trace",
    "vdot",
    "vecdot",
    "vecmat",
]


@declare(extent="product")
def matmul(x1: ArrayLike, x2: ArrayLike, /, out: Out = None, **options: Any) -> Array:
    """`x1 @ x2`. Axes before the last two broadcast."""
    left, right = as_arrays(x1, x2)
    if not options:
        return deliver("matmul", reduction.matmul(left, right), out)
    first, second = min(left.ndim, 2), min(right.ndim, 2)
    ranks = first, second, max(first + second - 2, 0)
    return call_on_cores(np.matmul, reduction.matmul, (left, right), ranks, out, **options)


def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: Any = 2) -> Array:
    """Sums products over the last `axes` of `x1` and the first of `x2`, or over two given lists."""
    left, right = as_arrays(x1, x2)
    left_axes: Integers
    right_axes: Integers
    if is_single(axes):
        count = as_integer(axes)
        if count > min(left.ndim, right.ndim):
            raise np.exceptions.AxisError(f"tensordot: the arrays do not both have {count} axes")
        left_axes, right_axes = range(-count, 0), range(count)
    else:
        left_axes, right_axes = axes
    summed = as_axes(left_axes, left.ndim), as_axes(right_axes, right.ndim)
    return reduction.tensordot(left, right, *summed)


def vecdot(
    x1: ArrayLike, x2: ArrayLike, /, out: Out = None, *, axis: int | None = None, **options: Any
) -> Array:
    """The dot products of the vectors along `axis`, by default the last. The others broadcast."""
    left, right = as_arrays(x1, x2)
    if not options:
        return deliver(
            "vecdot", reduction.vecdot(left, right, -1 if axis is None else as_integer(axis)), out
        )
    if axis is not None:
        if "axes" in options:
            raise TypeError("vecdot takes `axis` or `axes`, not both")
        options["axes"] = [axis] * (3 if options.get("keepdims") else 2)
    return call_on_cores(np.vecdot, vecdot, (left, right), (1, 1, 0), out, **options)


@declare(extent="product")
def dot(a: ArrayLike, b: ArrayLike, out: Out = None) -> Array:
    """Sums products over the last axis of `a` and the second to last, or only, axis of `b`."""
    left, right = as_arrays(a, b)
    if not left.ndim or not right.ndim:
        product = left * right
    elif right.ndim <= 2:
        product = reduction.matmul(left, right)
    else:
        product = tensordot(left, right, (-1, -2))
    return deliver("dot", product, out, "no")


def vdot(a: ArrayLike, b: ArrayLike, /) -> Array:
    """The dot product of the flattened arrays, with `a` conjugated."""
    return vecdot(*map(ravel, as_arrays(a, b)))


def inner(a: ArrayLike, b: ArrayLike, /) -> Array:
    """Sums products over the last axis of each."""
    left, right = as_arrays(a, b)
    return dot(left, right.mT if left.ndim and right.ndim > 1 else right)


def matvec(x1: ArrayLike, x2: ArrayLike, /, out: Out = None, **options: Any) -> Array:
    """Each matrix of `x1` times each vector of `x2`. The leading axes broadcast."""
    matrices, vectors = as_arrays(x1, x2)
    if matrices.ndim < 2:
        raise ValueError(f"matvec needs matrices, not an array of shape {matrices.shape}")
    if options:
        return call_on_cores(np.matvec, matvec, (matrices, vectors), (2, 1, 1), out, **options)
    return deliver("matvec", (matrices @ vectors[..., None])[..., 0], out)


def vecmat(x1: ArrayLike, x2: ArrayLike, /, out: Out = None, **options: Any) -> Array:
    """Each vector of `x1`, conjugated, times each matrix of `x2`. The leading axes broadcast."""
    vectors, matrices = as_arrays(x1, x2)
    if options:
        return call_on_cores(np.vecmat, vecmat, (vectors, matrices), (1, 2, 1), out, **options)
    return matvec(matrices.mT, pairs.conjugate(vectors), out)


@declare(extent="outer")
def outer(a: ArrayLike, b: ArrayLike, out: Out = None) -> Array:
    """The product of every element of `a` with every element of `b`, as a matrix."""
    left, right = as_arrays(a, b)
    return deliver("outer", left.reshape(left.size, 1) * right.reshape(right.size), out)


@declare(extent="outer")
def kron(a: ArrayLike, b: ArrayLike) -> Array:
    """The Kronecker product: a block for each element of `a`, which scales `b`."""
    left, right = as_arrays(a, b)
    ndim = max(left.ndim, right.ndim)
    left, right = with_ndim(left, ndim), with_ndim(right, ndim)
    product = left[(slice(None), None) * ndim] * right[(None, slice(None)) * ndim]
    return product.reshape([m * n for m, n in zip(left.shape, right.shape, strict=True)])


def cross(
    a: ArrayLike,
    b: ArrayLike,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Array:
    """The cross products of vectors of three elements. The other axes broadcast."""
    if axis is not None:
        axisa = axisb = axisc = axis
    left, right = as_arrays(a, b)
    u, v = moveaxis(left, axisa, 0), moveaxis(right, axisb, 0)
    if len(u) != 3 or len(v) != 3:
        raise ValueError(f"cross takes vectors of 3 elements, not {len(u)} and {len(v)}")
    components = [u[i] * v[j] - u[j] * v[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return moveaxis(stack(components, -1), -1, axisc)


def trace(
    a: ArrayLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike | None = None,
    out: Out = None,
) -> Array:
    """The sum along a diagonal."""
    return sums.sum(diagonal(a, offset, axis1, axis2), -1, dtype, out)
