"""Products of vectors, matrices and tensors. None of them copies an operand."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.handle import Array, reduction, shaping
from pyfuse_cl.handle.arguments import Integers, as_axes, as_integer, is_single
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.transfer import as_array, as_arrays


def matmul(x1: ArrayLike, x2: ArrayLike, /, out: Out = None) -> Array:
    """`x1 @ x2`. Axes before the last two broadcast."""
    return deliver("matmul", reduction.matmul(*as_arrays(x1, x2)), out)


def matrix_transpose(x: ArrayLike, /) -> Array:
    """A view with the last two axes swapped."""
    return shaping.matrix_transpose(as_array(x))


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


def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """The dot products of the vectors along `axis`. The other axes broadcast."""
    left, right = as_arrays(x1, x2)
    return reduction.vecdot(left, right, as_integer(axis))
