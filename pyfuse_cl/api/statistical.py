"""Sums, products, extremes and moments, over any axes."""

from __future__ import annotations

import builtins
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.manipulation import concat
from pyfuse_cl.handle import Array, elementwise, pairs, shaping, storage
from pyfuse_cl.handle.access import form_of, has_float64, layout_of, tape_of
from pyfuse_cl.handle.arguments import as_axis
from pyfuse_cl.handle.elementwise import binary, unary
from pyfuse_cl.handle.outputs import Out, deliver, only_output
from pyfuse_cl.handle.reduction import Axes, folded_count, reduce, scan
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.layout import storage_order
from pyfuse_cl.promotion import (
    BOOL,
    INT64,
    DType,
    accumulator_dtype,
    common_dtype,
    mean_dtype,
    real_dtype,
    sum_dtype,
    supported,
)
from pyfuse_cl.stream import Tape


def as_mask(where: ArrayLike, tape: Tape) -> Array:
    """The `where` of a ufunc or a reduction."""
    mask = as_array(where, tape)
    if mask.dtype is not BOOL:
        raise TypeError(f"`where` must hold bools, not {mask.dtype}")
    return mask


def masked(x: Array, where: ArrayLike, otherwise: Any) -> Array:
    """`x` with the elements that a reduction is to skip replaced."""
    if where is True:
        return x
    mask = shaping.broadcast_to(as_mask(where, tape_of(x)), x.shape)
    return elementwise.where(mask, x, as_element(otherwise, x))


def as_element(value: Any, like: Array) -> Array:
    """One number as a 0-d array with the dtype and device of `like`."""
    held = storage.allocate(tape_of(like), like.dtype, ())
    held[...] = value
    return held


def _summed_as(x: Array, dtype: DTypeLike | None) -> tuple[Array, DType, DType]:
    """The operand of a sum or a product, the dtype that carries it, and that of its result."""
    result = sum_dtype(x.dtype) if dtype is None else supported(dtype, has_float64(x))
    carried = accumulator_dtype(result)
    return (x if carried is result else storage.cast(x, result)), carried, result


def _dtype_for(fold: str, x: Array, out: Out) -> DType | None:
    """With no `dtype` given, a wider `out` widens the terms, and not only their total."""
    out = only_output(fold, out)
    return None if out is None else common_dtype((x.dtype, out.dtype), has_float64(x))


def _total(
    fold: str,
    x: Array,
    axis: Axes,
    dtype: DTypeLike | None,
    out: Out,
    keepdims: bool,
    initial: Any,
    where: ArrayLike,
) -> Array:
    if dtype is None and out is not None:
        dtype = _dtype_for(fold, x, out)
    operand, carried, result = _summed_as(masked(x, where, fold == "prod"), dtype)
    total = reduce(fold, operand, axis, carried, keepdims)
    if initial is not None:
        total = binary("add" if fold == "sum" else "multiply", total, as_element(initial, total))
    return deliver(fold, total if carried is result else storage.copy(total, result), out, "unsafe")


def sum(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """The sum. Bools and integers are widened to 64 bits unless `dtype` says otherwise."""
    return _total("sum", as_array(x), axis, dtype, out, keepdims, initial, where)


def prod(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """The product. Bools and integers are widened to 64 bits unless `dtype` says otherwise."""
    return _total("prod", as_array(x), axis, dtype, out, keepdims, initial, where)


def _extreme(
    fold: str, x: Array, axis: Axes, out: Out, keepdims: bool, initial: Any, where: ArrayLike
) -> Array:
    dtype = x.dtype
    if initial is None:
        if where is not True:
            raise ValueError(f"{fold} has no identity, so `where` needs an `initial` value")
        return deliver(fold, reduce(fold, x, axis, dtype, keepdims), out, "unsafe")
    if folded_count(x, axis):
        found = reduce(fold, masked(x, where, initial), axis, dtype, keepdims)
        found = binary(f"{fold}imum", found, as_element(initial, x))
    else:
        zeros = reduce("sum", x, axis, dtype, keepdims)
        found = binary("add", zeros, as_element(initial, x))
    return deliver(fold, found, out, "unsafe")


def max(
    x: ArrayLike,
    /,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """The largest element, or NaN if there is one."""
    return _extreme("max", as_array(x), axis, out, keepdims, initial, where)


def min(
    x: ArrayLike,
    /,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """The smallest element, or NaN if there is one."""
    return _extreme("min", as_array(x), axis, out, keepdims, initial, where)


def _moment_dtype(name: str, x: Array, dtype: DTypeLike | None, out: Out) -> DType:
    form = form_of(x)
    if dtype is not None:
        return supported(dtype, form.float64)
    own = mean_dtype(form.dtype, form.float64)
    if out is None or (out := only_output(name, out)) is None or out.dtype.kind != own.kind:
        return own
    return common_dtype((own, out.dtype), form.float64)


def _average(
    x: Array, axis: Axes, dtype: DType, keepdims: bool, where: ArrayLike, correction: float = 0
) -> Array:
    total = reduce("sum", masked(x, where, 0), axis, dtype, keepdims)
    if where is True:
        return storage.cast(total / builtins.max(folded_count(x, axis) - correction, 0), dtype)
    mask = shaping.broadcast_to(as_mask(where, tape_of(x)), x.shape)
    counts = binary("maximum", reduce("sum", mask, axis, INT64, keepdims) - correction, 0)
    return storage.cast(
        total / (storage.cast(counts, dtype) if dtype.kind in "fc" else counts), dtype
    )


def mean(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Array:
    """The arithmetic mean, which is NaN for no elements."""
    x = as_array(x)
    result = _moment_dtype("mean", x, dtype, out)
    average = _average(x, axis, accumulator_dtype(result), keepdims, where)
    return deliver("mean", storage.cast(average, result), out, "unsafe")


def _variance(
    x: Array,
    axis: Axes,
    dtype: DType,
    keepdims: bool,
    ddof: float,
    correction: float | None,
    where: ArrayLike,
    centre: ArrayLike | None,
) -> Array:
    if correction is not None and ddof != 0:
        raise ValueError("ddof and correction are two names for one thing: give only one")
    carried = accumulator_dtype(dtype)
    # Two passes: the mean of squares less the squared mean cancels when the spread is small.
    centre = _average(x, axis, carried, True, where) if centre is None else centre
    deviations = x - centre
    squares = unary("square", pairs.real(deviations))
    if deviations.dtype.kind == "c":
        squares = squares + unary("square", pairs.imag(deviations))
    lost = float(ddof if correction is None else correction)
    return _average(squares, axis, real_dtype(carried), keepdims, where, lost)


def var(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
    correction: float | None = None,
) -> Array:
    """The variance. `ddof`, or `correction`, is taken from the number of elements."""
    x = as_array(x)
    result = _moment_dtype("var", x, dtype, out)
    variance = _variance(x, axis, result, keepdims, ddof, correction, where, mean)
    result = real_dtype(result) if dtype is None else result
    return deliver("var", storage.cast(variance, result), out, "unsafe")


def std(
    x: ArrayLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
    correction: float | None = None,
) -> Array:
    """The standard deviation. `ddof`, or `correction`, is taken from the number of elements."""
    x = as_array(x)
    result = _moment_dtype("std", x, dtype, out)
    variance = _variance(x, axis, result, keepdims, ddof, correction, where, mean)
    result = real_dtype(result) if dtype is None else result
    return deliver("std", storage.cast(unary("sqrt", variance), result), out, "unsafe")


def _running(
    fold: str, x: Array, axis: int | None, dtype: DTypeLike | None, out: Out, include_initial: bool
) -> Array:
    x = x if x.ndim else x[None]
    if axis is None and x.ndim > 1:
        raise ValueError(f"cumulative_{fold} needs an axis for an array of {x.ndim} dimensions")
    axis = as_axis(0 if axis is None else axis, x.ndim)
    if dtype is None and out is not None:
        dtype = _dtype_for(fold, x, out)
    operand, carried, result = _summed_as(x, dtype)
    running = storage.cast(scan(fold, operand, axis, carried), result)
    if not include_initial:
        return running
    shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    order = storage_order(layout_of(running))
    return concat([storage.fill(tape_of(x), fold == "prod", result, shape, order), running], axis)


def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    include_initial: bool = False,
) -> Array:
    """The running sum along `axis`, which starts with a 0 if `include_initial`."""
    running = _running("sum", as_array(x), axis, dtype, out, include_initial)
    return deliver("cumulative_sum", running, out, "unsafe")


def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    include_initial: bool = False,
) -> Array:
    """The running product along `axis`, which starts with a 1 if `include_initial`."""
    running = _running("prod", as_array(x), axis, dtype, out, include_initial)
    return deliver("cumulative_prod", running, out, "unsafe")
