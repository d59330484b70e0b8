"""Reductions that skip NaN. One over nothing but NaN gives NaN, with no warning."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api import calculus, searching, statistical, utility
from pyfuse_cl.handle import Array, elementwise
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.reduction import Axes
from pyfuse_cl.handle.transfer import as_array


def _replaced(a: ArrayLike, value: float) -> Array:
    x = as_array(a)
    return elementwise.where(x == x, x, value) if x.dtype.kind in "fc" else x


def _counted(x: Array, where: ArrayLike) -> Any:
    """`where`, narrowed to the elements that are numbers."""
    if x.dtype.kind not in "fc":
        return where
    return x == x if where is True else statistical.masked(x == x, where, False)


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
    return statistical.sum(_replaced(a, 0), axis, dtype, out, keepdims, initial, where)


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
    return statistical.prod(_replaced(a, 1), axis, dtype, out, keepdims, initial, where)


def nancumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Out = None
) -> Array:
    """The running sum, with NaN as zero."""
    return calculus.cumsum(_replaced(a, 0), axis, dtype, out)


def nancumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: Out = None
) -> Array:
    """The running product, with NaN as one."""
    return calculus.cumprod(_replaced(a, 1), axis, dtype, out)


def _extreme(
    find: Callable[..., Array],
    loser: float,
    x: Array,
    axis: Axes,
    keepdims: bool,
    initial: Any,
    where: ArrayLike,
) -> Array:
    if x.dtype.kind != "f":
        return find(x, axis, None, keepdims, initial, where)
    found = find(
        _replaced(x, loser), axis, None, keepdims, None if initial is None else loser, where
    )
    any_number = utility.any(_counted(x, where), axis, None, keepdims)
    found = elementwise.where(any_number, found, math.nan)[()]
    if initial is None:
        return found
    return elementwise.binary(
        "fmax" if loser < 0 else "fmin", found, statistical.as_element(initial, x)
    )


def nanmax(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """The largest element that is not NaN."""
    found = _extreme(statistical.max, -math.inf, as_array(a), axis, keepdims, initial, where)
    return deliver("nanmax", found, out, "unsafe")


def nanmin(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """The smallest element that is not NaN."""
    found = _extreme(statistical.min, math.inf, as_array(a), axis, keepdims, initial, where)
    return deliver("nanmin", found, out, "unsafe")


def _position(
    find: Callable[..., Array], loser: float, x: Array, axis: int | None, keepdims: bool
) -> Array:
    found = find(_replaced(x, loser), axis, keepdims=keepdims)
    if x.dtype.kind == "f" and found.size:
        error = ValueError("All-NaN slice encountered")
        elementwise.fail_where(found, utility.all(x != x, axis), error)
    return found


def nanargmax(
    a: ArrayLike, axis: int | None = None, out: Out = None, *, keepdims: bool = False
) -> Array:
    """The index of the largest element that is not NaN."""
    return deliver(
        "nanargmax", _position(searching.argmax, -math.inf, as_array(a), axis, keepdims), out
    )


def nanargmin(
    a: ArrayLike, axis: int | None = None, out: Out = None, *, keepdims: bool = False
) -> Array:
    """The index of the smallest element that is not NaN."""
    return deliver(
        "nanargmin", _position(searching.argmin, math.inf, as_array(a), axis, keepdims), out
    )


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
    x = as_array(a)
    return statistical.mean(x, axis, dtype, out, keepdims, where=_counted(x, where))


def nanvar(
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
    """The variance of the elements that are not NaN."""
    x = as_array(a)
    counted = _counted(x, where)
    variance = statistical.var(
        x, axis, dtype, None, ddof, keepdims, where=counted, mean=mean, correction=correction
    )
    if (lost := correction or ddof) and x.dtype.kind in "fc":
        enough = searching.count_nonzero(counted, axis, keepdims=keepdims) > lost
        variance = elementwise.where(enough, variance, math.nan)[()]
    return deliver("nanvar", variance, out, "unsafe")


def nanstd(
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
    """The standard deviation of the elements that are not NaN."""
    variance = nanvar(
        a, axis, dtype, None, ddof, keepdims, where=where, mean=mean, correction=correction
    )
    return deliver("nanstd", elementwise.unary("sqrt", variance), out, "unsafe")
