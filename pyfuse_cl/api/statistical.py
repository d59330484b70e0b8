"""Sums, products, extremes and moments, over any axes."""

from __future__ import annotations

import builtins

from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.manipulation import concat
from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.elementwise import unary
from pyfuse_cl.handle.reduction import Axes, folded_count, reduce, scan
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.layout import storage_order
from pyfuse_cl.promotion import DType, accumulator_dtype, mean_dtype, sum_dtype, supported


def _summed_as(x: Array, dtype: DTypeLike | None) -> tuple[Array, DType, DType]:
    """The operand of a sum or a product, the dtype that carries it, and that of its result."""
    result = sum_dtype(x._form.dtype) if dtype is None else supported(dtype, x._form.float64)
    carried = accumulator_dtype(result)
    return (x if carried is result else storage.cast(x, result)), carried, result


def _total(fold: str, x: ArrayLike, axis: Axes, dtype: DTypeLike | None, keepdims: bool) -> Array:
    operand, carried, result = _summed_as(as_array(x), dtype)
    total = reduce(fold, operand, axis, carried, keepdims)
    return total if carried is result else storage.copy(total, result)


def sum(
    x: ArrayLike, /, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Array:
    """The sum. Bools and integers are widened to 64 bits unless `dtype` says otherwise."""
    return _total("sum", x, axis, dtype, keepdims)


def prod(
    x: ArrayLike, /, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Array:
    """The product. Bools and integers are widened to 64 bits unless `dtype` says otherwise."""
    return _total("prod", x, axis, dtype, keepdims)


def max(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The largest element, or NaN if there is one."""
    x = as_array(x)
    return reduce("max", x, axis, x._form.dtype, keepdims)


def min(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The smallest element, or NaN if there is one."""
    x = as_array(x)
    return reduce("min", x, axis, x._form.dtype, keepdims)


def _moment_dtype(x: Array, dtype: DTypeLike | None) -> DType:
    form = x._form
    return mean_dtype(form.dtype, form.float64) if dtype is None else supported(dtype, form.float64)


def _average(x: Array, axis: Axes, dtype: DType, keepdims: bool, correction: float = 0) -> Array:
    total = reduce("sum", x, axis, dtype, keepdims)
    count = builtins.max(folded_count(x, axis) - correction, 0)
    return storage.cast(total / count, dtype)


def mean(
    x: ArrayLike, /, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Array:
    """The arithmetic mean, which is NaN for no elements."""
    x = as_array(x)
    result = _moment_dtype(x, dtype)
    return storage.cast(_average(x, axis, accumulator_dtype(result), keepdims), result)


def _variance(
    x: Array, axis: Axes, dtype: DType, keepdims: bool, ddof: float, correction: float | None
) -> Array:
    if correction is not None and ddof != 0:
        raise ValueError("ddof and correction are two names for one thing: give only one")
    carried = accumulator_dtype(dtype)
    # Two passes: the mean of squares less the squared mean cancels when the spread is small.
    squares = unary("square", x - _average(x, axis, carried, True))
    lost = float(ddof if correction is None else correction)
    return _average(squares, axis, carried, keepdims, lost)


def var(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
) -> Array:
    """The variance. `ddof`, or `correction`, is taken from the number of elements."""
    x = as_array(x)
    result = _moment_dtype(x, dtype)
    return storage.cast(_variance(x, axis, result, keepdims, ddof, correction), result)


def std(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    correction: float | None = None,
) -> Array:
    """The standard deviation. `ddof`, or `correction`, is taken from the number of elements."""
    x = as_array(x)
    result = _moment_dtype(x, dtype)
    variance = _variance(x, axis, result, keepdims, ddof, correction)
    return storage.cast(unary("sqrt", variance), result)


def _running(
    fold: str, x: Array, axis: int | None, dtype: DTypeLike | None, include_initial: bool
) -> Array:
    x = x if x.ndim else x[None]
    if axis is None and x.ndim > 1:
        raise ValueError(f"cumulative_{fold} needs an axis for an array of {x.ndim} dimensions")
    axis = normalize_axis_index(0 if axis is None else axis, x.ndim)
    operand, carried, result = _summed_as(x, dtype)
    running = storage.cast(scan(fold, operand, axis, carried), result)
    if not include_initial:
        return running
    shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    order = storage_order(running._form.layout)
    return concat([storage.fill(x._cell.tape, fold == "prod", result, shape, order), running], axis)


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """The running sum along `axis`, which starts with a 0 if `include_initial`."""
    return _running("sum", as_array(x), axis, dtype, include_initial)


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """The running product along `axis`, which starts with a 1 if `include_initial`."""
    return _running("prod", as_array(x), axis, dtype, include_initial)
