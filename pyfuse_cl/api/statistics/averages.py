"""Means and variances. Over no elements, or over skipped ones only, each is NaN with no warning."""

from __future__ import annotations

import math
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api import searching
from pyfuse_cl.api.manipulation.shapes import broadcast_to, moveaxis
from pyfuse_cl.api.mathematical import sums
from pyfuse_cl.api.shared.masks import as_mask, fail_if_any, masked, reduced, where_not_nan
from pyfuse_cl.api.shared.naming import named
from pyfuse_cl.handle import Array, elementwise, pairs, shaping, storage
from pyfuse_cl.handle.access import form_of, has_float64, tape_of
from pyfuse_cl.handle.arguments import as_axes
from pyfuse_cl.handle.elementwise import binary, unary
from pyfuse_cl.handle.form import SCALAR
from pyfuse_cl.handle.outputs import Out, deliver, only_output
from pyfuse_cl.handle.reduction import Axes, folded_count, reduce
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.promotion import (
    FLOAT64,
    INT64,
    DType,
    accumulator_dtype,
    common_dtype,
    mean_dtype,
    real_dtype,
    supported,
)
from pyfuse_cl.traits import declare

__all__ = ["average", "mean", "nanmean", "nanstd", "nanvar", "std", "var"]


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
        return storage.cast(total / max(folded_count(x, axis) - correction, 0), dtype)
    mask = shaping.broadcast_to(as_mask(where, tape_of(x)), x.shape)
    counts = binary("maximum", reduce("sum", mask, axis, INT64, keepdims) - correction, 0)
    counts = storage.cast(counts, dtype) if dtype.kind in "fc" else counts
    return storage.cast(total / counts, dtype)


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
    x, axis, where = reduced(x, axis, keepdims, where)
    result = _moment_dtype("mean", x, dtype, out)
    average = _average(x, axis, accumulator_dtype(result), keepdims, where)
    return deliver("mean", storage.cast(average, result), out, "unsafe")


def _variance(
    x: Array, axis: Axes, dtype: DType, keepdims: bool, lost: float, where: Any, centre: Any
) -> Array:
    carried = accumulator_dtype(dtype)
    # Two passes: the mean of squares less the squared mean cancels when the spread is small.
    centre = _average(x, axis, carried, True, where) if centre is None else centre
    deviations = x - centre
    squares = unary("square", pairs.real(deviations))
    if deviations.dtype.kind == "c":
        squares = squares + unary("square", pairs.imag(deviations))
    return _average(squares, axis, real_dtype(carried), keepdims, where, lost)


def _moment_operand(name: str, a: ArrayLike, dtype: DTypeLike | None, out: Out) -> Array:
    """`a`, once it is known that the result can hold any NaN that comes of it."""
    x, out = as_array(a), only_output(name, out)
    for wanted in (dtype, getattr(out, "dtype", None)):
        if x.dtype.kind in "fc" and wanted is not None and np.dtype(wanted).kind not in "fc":
            raise TypeError(f"{name} of {x.dtype} may be NaN, which {np.dtype(wanted)} cannot hold")
    return x


def nanmean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Array:
    """The mean of the elements that are not NaN."""
    x = _moment_operand("nanmean", a, dtype, out)
    return mean(x, axis, dtype, out, keepdims, where=where_not_nan(x, where))


class _Spread(Protocol):
    def __call__(
        self,
        a: ArrayLike,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        out: Out = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: ArrayLike = True,
        mean: ArrayLike | None = None,
        correction: float | None = None,
    ) -> Array: ...


def _spread(name: str, summary: str) -> _Spread:
    skips_nan, is_root = name.startswith("nan"), name.endswith("std")

    @declare(cost=4)
    def function(
        a: ArrayLike,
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
        if mean is None:
            a, axis, where = reduced(a, axis, keepdims, where)
        x = _moment_operand(name, a, dtype, out) if skips_nan else as_array(a)
        own = _moment_dtype(name, x, dtype, None if skips_nan else out)
        if correction is not None and ddof != 0:
            raise ValueError("ddof and correction are two names for one thing: give only one")
        lost = float(ddof if correction is None else correction)
        where = where_not_nan(x, where) if skips_nan else where
        found = _variance(x, axis, own, keepdims, lost, where, mean)
        result = real_dtype(own) if dtype is None else own
        if not skips_nan:
            found = storage.cast(unary("sqrt", found) if is_root else found, result)
            return deliver(name, found, out, "unsafe")
        found = storage.cast(found, result)
        if lost and x.dtype.kind in "fc":
            enough = searching.count_nonzero(where, axis, keepdims=keepdims) > lost
            found = elementwise.where(enough, found, math.nan)[()]
        return deliver(name, unary("sqrt", found) if is_root else found, out, "unsafe")

    return cast(_Spread, named(function, name, summary))


_LESS = "`ddof`, or `correction`, is taken from the number of elements."
var = _spread("var", f"The variance. {_LESS}")
std = _spread("std", f"The standard deviation. {_LESS}")
nanvar = _spread("nanvar", "The variance of the elements that are not NaN.")
nanstd = _spread("nanstd", "The standard deviation of the elements that are not NaN.")


def average(
    a: ArrayLike,
    axis: Axes = None,
    weights: ArrayLike | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """The weighted mean, and with `returned` the sum of the weights too."""
    x = as_array(a, storage.tape_among((a, weights)))
    if weights is None:
        result = mean(x, axis, keepdims=keepdims)
        scale = storage.fill(tape_of(x), folded_count(x, axis), result.dtype, (), role=SCALAR)
    else:
        weights = _aligned(as_array(weights, tape_of(x)), x, axis)
        widening = (FLOAT64,) if x.dtype.kind in "biu" else ()
        dtype = common_dtype((x.dtype, weights.dtype, *widening), has_float64(x))
        scale = sums.sum(weights, axis, dtype, keepdims=keepdims)
        fail_if_any(scale, scale == 0, ZeroDivisionError("the weights sum to zero"))
        result = sums.sum(storage.cast(x, dtype) * weights, axis, keepdims=keepdims) / scale
    if not returned:
        return result
    return result, broadcast_to(scale, result.shape).copy() if result.shape else scale


def _aligned(weights: Array, x: Array, axis: Axes) -> Array:
    if weights.shape == x.shape:
        return weights
    if axis is None:
        raise TypeError("average needs an axis when the array and the weights differ in shape")
    axes = as_axes(axis, x.ndim)
    if weights.shape != tuple(x.shape[a] for a in axes):
        raise ValueError(f"weights of shape {weights.shape} do not fit axes {axes} of {x.shape}")
    return moveaxis(weights[(..., *[None] * (x.ndim - len(axes)))], range(len(axes)), axes)
