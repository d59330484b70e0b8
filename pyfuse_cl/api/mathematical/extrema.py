"""The largest and the smallest element."""

from __future__ import annotations

import math
from typing import Any

from numpy.typing import ArrayLike

from pyfuse_cl.api.shared.masks import as_element, masked, nan_replaced, where_not_nan
from pyfuse_cl.handle import Array, elementwise
from pyfuse_cl.handle.elementwise import binary
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.reduction import Axes, folded_count, reduce
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.promotion import BOOL

__all__ = ["amax", "amin", "max", "min", "nanmax", "nanmin"]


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


amax = max
amin = min


def _nan_extreme(
    fold: str, x: Array, axis: Axes, keepdims: bool, initial: Any, where: ArrayLike
) -> Array:
    if x.dtype.kind != "f":
        return _extreme(fold, x, axis, None, keepdims, initial, where)
    loser = -math.inf if fold == "max" else math.inf
    start = None if initial is None else loser
    found = _extreme(fold, nan_replaced(x, loser), axis, None, keepdims, start, where)
    any_number = reduce("sum", where_not_nan(x, where), axis, BOOL, keepdims)
    found = elementwise.where(any_number, found, math.nan)[()]
    return found if initial is None else binary(f"f{fold}", found, as_element(initial, x))


def nanmax(
    a: ArrayLike,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: ArrayLike = True,
) -> Array:
    """The largest element that is not NaN."""
    found = _nan_extreme("max", as_array(a), axis, keepdims, initial, where)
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
    found = _nan_extreme("min", as_array(a), axis, keepdims, initial, where)
    return deliver("nanmin", found, out, "unsafe")
