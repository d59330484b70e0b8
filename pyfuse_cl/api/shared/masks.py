"""Masks of the elements that a reduction leaves out, and of those that are an error."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from pyfuse_cl.handle import Array, elementwise, selection, shaping, storage
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.handle.reduction import Axes
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.promotion import BOOL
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


def reduced(x: ArrayLike, axis: Axes, keepdims: bool, where: Any) -> tuple[Array, Axes, Any]:
    """A reduction's operand, axes and `where`. That of `x[mask]` skips what the mask leaves out."""
    found = selection.reducible(x, axis) if where is True and not keepdims else None
    return (as_array(x), axis, where) if found is None else found


def as_element(value: Any, like: Array) -> Array:
    """One number as a 0-d array with the dtype and device of `like`."""
    held = storage.allocate(tape_of(like), like.dtype, ())
    held[...] = value
    return held


def nan_replaced(a: ArrayLike, value: float) -> Array:
    """`a` with `value` for each NaN."""
    x = as_array(a)
    return elementwise.where(x == x, x, value) if x.dtype.kind in "fc" else x


def where_not_nan(x: Array, where: ArrayLike) -> Any:
    """`where`, narrowed to the elements that are numbers."""
    if x.dtype.kind not in "fc":
        return where
    return x == x if where is True else masked(x == x, where, False)


def fail_if_any(result: Array, wrong: Array, error: Exception) -> None:
    """Makes reading `result` raise `error` if `wrong`, which may be empty, is true anywhere."""
    if wrong.size:
        elementwise.fail_where(result, wrong, error)
