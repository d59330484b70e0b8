"""Sums and products, whole or running."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.manipulation.joining import concat
from pyfuse_cl.api.manipulation.shapes import ravel
from pyfuse_cl.api.shared.masks import as_element, masked, nan_replaced, reduced
from pyfuse_cl.api.shared.operands import with_extent
from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.access import has_float64, layout_of, tape_of
from pyfuse_cl.handle.arguments import as_axis
from pyfuse_cl.handle.elementwise import binary
from pyfuse_cl.handle.outputs import Out, deliver, only_output
from pyfuse_cl.handle.reduction import Axes, reduce, scan
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.layout import storage_order
from pyfuse_cl.promotion import DType, accumulator_dtype, common_dtype, sum_dtype, supported
from pyfuse_cl.traits import declare

__all__ = [
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "nancumprod",
    "nancumsum",
    "nanprod",
    "nansum",
    "prod",
    "sum",
]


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
    x, axis, where = reduced(x, axis, keepdims, where)
    return _total("sum", x, axis, dtype, out, keepdims, initial, where)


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


def nansum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """The sum, with NaN as zero."""
    return sum(nan_replaced(a, 0), axis, dtype, out, keepdims, initial, where)


def nanprod(
    a: ArrayLike,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """The product, with NaN as one."""
    return prod(nan_replaced(a, 1), axis, dtype, out, keepdims, initial, where)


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
    shape = with_extent(x.shape, axis, 1)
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


@declare(cost=4)
def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Out = None
) -> Array:
    """The running sum along `axis`, or of `a` flattened."""
    return cumulative_sum(ravel(a) if axis is None else a, axis=axis, dtype=dtype, out=out)


def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Out = None
) -> Array:
    """The running product along `axis`, or of `a` flattened."""
    return cumulative_prod(ravel(a) if axis is None else a, axis=axis, dtype=dtype, out=out)


def nancumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Out = None
) -> Array:
    """The running sum, with NaN as zero."""
    return cumsum(nan_replaced(a, 0), axis, dtype, out)


def nancumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Out = None
) -> Array:
    """The running product, with NaN as one."""
    return cumprod(nan_replaced(a, 1), axis, dtype, out)
