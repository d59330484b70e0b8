"""Functions that find and count elements.

Where the size of a result depends on values, the call waits for the device to count them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import overload

from numpy.typing import ArrayLike

from pyfuse_cl.api.indexing.reading import take
from pyfuse_cl.api.manipulation.joining import stack
from pyfuse_cl.api.shared.masks import fail_if_any, masked, nan_replaced, reduced
from pyfuse_cl.handle import Array, elementwise, pairs, routines, storage
from pyfuse_cl.handle.access import has_float64, tape_of
from pyfuse_cl.handle.arguments import as_integer, left_in_place
from pyfuse_cl.handle.form import result_role
from pyfuse_cl.handle.gather import gather
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.reduction import Axes, reduce
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.layout import Shape
from pyfuse_cl.promotion import BOOL, INT32, INT64, common_dtype
from pyfuse_cl.traits import declare

__all__ = [
    "argmax",
    "argmin",
    "argwhere",
    "count_nonzero",
    "flatnonzero",
    "nanargmax",
    "nanargmin",
    "nonzero",
    "searchsorted",
    "where",
]


def _position(fold: str, x: Array, axis: int | None, keepdims: bool) -> Array:
    return reduce(fold, x, None if axis is None else as_integer(axis), x.dtype, keepdims)


def argmax(
    x: ArrayLike, /, axis: int | None = None, out: Out = None, *, keepdims: bool = False
) -> Array:
    """The index of the first largest element, or of the first NaN. With no axis, in C order."""
    return deliver("argmax", _position("argmax", as_array(x), axis, keepdims), out)


def argmin(
    x: ArrayLike, /, axis: int | None = None, out: Out = None, *, keepdims: bool = False
) -> Array:
    """The index of the first smallest element, or of the first NaN. With no axis, in C order."""
    return deliver("argmin", _position("argmin", as_array(x), axis, keepdims), out)


def _nan_position(fold: str, x: Array, axis: int | None, keepdims: bool) -> Array:
    loser = -math.inf if fold == "argmax" else math.inf
    found = _position(fold, nan_replaced(x, loser), axis, keepdims)
    if x.dtype.kind == "f":
        fail_if_any(found, (x != x).all(axis), ValueError("All-NaN slice encountered"))
    return found


def nanargmax(
    a: ArrayLike, axis: int | None = None, out: Out = None, *, keepdims: bool = False
) -> Array:
    """The index of the largest element that is not NaN."""
    return deliver("nanargmax", _nan_position("argmax", as_array(a), axis, keepdims), out)


def nanargmin(
    a: ArrayLike, axis: int | None = None, out: Out = None, *, keepdims: bool = False
) -> Array:
    """The index of the smallest element that is not NaN."""
    return deliver("nanargmin", _nan_position("argmin", as_array(a), axis, keepdims), out)


def _truths(x: ArrayLike) -> Array:
    return storage.cast(as_array(x), BOOL)


def count_nonzero(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """How many elements are not zero."""
    x, axis, where = reduced(x, axis, keepdims, True)
    return reduce("sum", masked(_truths(x), where, False), axis, INT64, keepdims)


def nonzero(x: ArrayLike, /) -> tuple[Array, ...]:
    """The indices of the elements that are not zero, in C order, as an array for each axis."""
    mask = _truths(x)
    if not mask.ndim:
        raise ValueError("nonzero needs at least one dimension: use flatnonzero for a 0-d array")
    return tuple(routines.positions(mask))


def flatnonzero(x: ArrayLike, /) -> Array:
    """The positions in C order of the elements that are not zero."""
    return routines.flat_positions(_truths(x))


def argwhere(x: ArrayLike, /) -> Array:
    """The indices of the elements that are not zero, as a row for each element."""
    mask = _truths(x)
    return stack(routines.positions(mask), axis=1)[:, : mask.ndim]


@overload
def where(condition: ArrayLike, /) -> tuple[Array, ...]: ...
@overload
def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /) -> Array: ...
@declare(extent="broadcast", cost=2)
def where(
    condition: ArrayLike, x1: ArrayLike | None = None, x2: ArrayLike | None = None, /
) -> Array | tuple[Array, ...]:
    """`x1` where `condition` is true, and `x2` elsewhere. With neither, it is `nonzero`."""
    if x1 is None and x2 is None:
        return nonzero(condition)
    if x1 is None or x2 is None:
        raise ValueError("where takes both of the choices, or neither")
    return elementwise.where(condition, x1, x2)


def precedes(a: Array, b: Array) -> Array:
    """Whether `a` sorts strictly before `b`."""
    if a.dtype.kind != "c":
        return (a < b) | ((b != b) & (a == a)) if a.dtype.kind == "f" else a < b
    keys = []
    for real, imaginary in (pairs.parts(a), pairs.parts(b)):
        keys.append((real != real, imaginary != imaginary, real, imaginary))
    (*leading, last) = zip(*keys, strict=True)
    before = precedes(*last)
    for own, other in reversed(leading):
        before = precedes(own, other) | (~precedes(other, own) & before)
    return before


@declare(extent="indices", cost=16)
def searchsorted(
    x1: ArrayLike, x2: ArrayLike, /, side: str = "left", sorter: ArrayLike | None = None
) -> Array:
    """Where each element of `x2` would go in the sorted `x1`: before its equals, or after them."""
    table, wanted = as_arrays(x1, x2)
    if side not in ("left", "right"):
        raise ValueError(f"searchsorted: side must be 'left' or 'right', not {side!r}")
    if table.ndim != 1:
        raise ValueError(f"searchsorted: the sorted array has {table.ndim} dimensions, not 1")
    if sorter is not None:
        if (sorter := left_in_place(sorter)).shape != table.shape:
            raise ValueError("searchsorted: `sorter` must have the shape of the sorted array")
        table = take(table, sorter)
    dtype = common_dtype((table.dtype, wanted.dtype), has_float64(table))
    sought = storage.cast(wanted, dtype)

    def is_passed(probe: Array) -> Array:
        probe = storage.cast(probe, dtype)
        return precedes(probe, sought) if side == "left" else ~precedes(sought, probe)

    found = count_passed(table, sought.shape, is_passed)
    return storage.copy(found, INT64, "C", result_role(found.shape))


def count_passed(table: Array, shape: Shape, is_passed: Callable[[Array], Array]) -> Array:
    """A binary search, at each point of `shape`, for how many leading elements pass a test."""
    # The answer lies in [low, low + span], and the spans are the same for every element.
    span = table.size
    low = storage.fill(tape_of(table), 0, INT32 if span < 2**31 else INT64, shape)
    while span:
        step = (span + 1) // 2
        probe = gather(table, {0: low + (step - 1)}, 0, trusted=True)
        span //= 2
        low = elementwise.where(is_passed(probe), low + step, low)
    return low
