"""Picks elements by index, by condition, or by their place in the array.

An index out of range raises `IndexError`: at once if the indices are host data, and when the
result is read if they are on the device.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from numpy.typing import ArrayLike

from pyfuse_cl.api.creation.from_data import asarray
from pyfuse_cl.api.indexing.strided import strided_view
from pyfuse_cl.api.manipulation.joining import stack
from pyfuse_cl.api.manipulation.shapes import broadcast_arrays, moveaxis, ravel
from pyfuse_cl.api.shared.masks import fail_if_any
from pyfuse_cl.api.shared.operands import promotables, with_extent
from pyfuse_cl.handle import Array, elementwise, storage, transfer
from pyfuse_cl.handle.access import layout_of, tape_of
from pyfuse_cl.handle.arguments import (
    Integers,
    as_axes,
    as_axis,
    as_integer,
    as_mode,
    as_shape,
    integers,
    left_in_place,
)
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.elementwise import binary
from pyfuse_cl.handle.form import result_role
from pyfuse_cl.handle.gather import check_before, check_on_device, gather, gather_at, index_layout
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.layout import Layout, broadcast, broadcast_shapes, iteration_order
from pyfuse_cl.promotion import BOOL, INT64, common_dtype
from pyfuse_cl.stream import Tape
from pyfuse_cl.traits import declare

__all__ = ["choose", "compress", "diagonal", "extract", "select", "take", "take_along_axis"]


IndexMode = str | bytes | int | None


def as_index_mode(given: IndexMode) -> str:
    """What becomes of an index that is out of range."""
    named = given.decode() if isinstance(given, bytes) else given
    return "raise" if named is None else as_mode(named, ("clip", "wrap", "raise"))


def in_range(name: str, index: Array, extent: int, mode: IndexMode) -> Array:
    """`index` as int64, moved into an axis of `extent` unless `mode` is "raise"."""
    if index.dtype.kind not in "biu" and index.size:
        raise TypeError(f"{name}: indices must be integers, not {index.dtype}")
    mode, index = as_index_mode(mode), storage.cast(index, INT64)
    if mode == "clip":
        return binary("minimum", binary("maximum", index, 0), extent - 1)
    return index % extent if mode == "wrap" else index


@declare(extent="indices", cost=2)
def take(
    x: ArrayLike,
    /,
    indices: ArrayLike,
    axis: int | None = None,
    out: Out = None,
    mode: IndexMode = "raise",
) -> Array:
    """The slices of `x` at `indices` along `axis`, or of `x` flattened.

    With `mode` "wrap" or "clip", indices out of range are moved into it.
    """
    x = as_array(x, storage.tape_among((x, indices)))
    mode = as_index_mode(mode)
    if axis is None or not x.ndim:
        x = x.reshape(-1)
    axis = 0 if axis is None else as_axis(axis, x.ndim)
    index = left_in_place(indices, INT64)
    if index.dtype.kind not in "biu":
        raise TypeError(f"take: indices must be integers, not {index.dtype}")
    extent = x.shape[axis]
    if mode != "raise" and extent:
        index = in_range("take", as_array(index, tape_of(x)), extent, mode)
    elif index.dtype.kind == "b":
        index = index.astype(INT64)
    role = result_role(x.shape[1:] + index.shape)
    return deliver("take", gather(x, {axis: index}, axis, role=role, trusted=mode != "raise"), out)


def take_along_axis(x: ArrayLike, /, indices: ArrayLike, axis: int | None = -1) -> Array:
    """For each line of `x` along `axis`, its elements at the matching line of `indices`."""
    x = as_array(x, storage.tape_among((x, indices)))
    index = left_in_place(indices)
    if axis is None:
        x, axis = x.reshape(-1), 0
    axis = as_axis(axis, x.ndim)
    if index.dtype.kind not in "iu":
        raise IndexError("take_along_axis: indices must be integers")
    if index.ndim != x.ndim:
        raise ValueError("take_along_axis: the array and the indices differ in dimensions")
    offset, extents, strides = layout_of(x)
    lines = with_extent(extents, axis, 1)
    try:
        shape = broadcast_shapes(lines, index.shape)
    except ValueError:
        raise IndexError(f"indices of shape {index.shape} do not match shape {extents}") from None
    if 0 not in shape:
        check_before(index, axis, extents[axis])
    base = broadcast(Layout(offset, lines, strides), shape)
    order = iteration_order(shape, [broadcast(index_layout(index), shape)])
    result = gather_at(x, base, {axis: index}, order=order)
    if result.size and is_array(index):
        check_on_device(result, index, axis, extents[axis])
    return result


def _promoted(given: Iterable[Any], tape: Tape) -> list[Array]:
    """Arrays of one dtype, in whose precision Python's numbers have no say."""
    operands = [transfer.as_operand(x, tape) for x in given]
    dtype = common_dtype(promotables(operands), tape.float64)
    return [asarray(x, dtype, device=tape.device) for x in operands]


def choose(a: ArrayLike, choices: Any, out: Out = None, mode: IndexMode = "raise") -> Array:
    """At each position, the element of the choice that `a` numbers."""
    index, *options = broadcast_arrays(a, *_promoted(choices, storage.tape_among((a, *choices))))
    index = in_range("choose", index, len(options), mode)
    inside = index.clip(0, len(options) - 1)
    fail_if_any(inside, inside != index, ValueError("choose: there is no such choice"))
    return deliver("choose", take_along_axis(stack(options), inside[None], 0)[0], out)


def select(condlist: Sequence[ArrayLike], choicelist: Sequence[Any], default: Any = 0) -> Array:
    """At each position, the choice of the first condition that is true there."""
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError("select needs at least one condition, and a choice for each")
    tape = storage.tape_among((*condlist, *choicelist, default))
    *choices, result = _promoted((*choicelist, default), tape)
    for given, choice in zip(reversed(condlist), reversed(choices), strict=True):
        condition = as_array(given, tape)
        if condition.dtype is not BOOL:
            raise TypeError(f"select: a condition must hold bools, not {condition.dtype}")
        result = elementwise.where(condition, choice, result)
    return result


def compress(condition: ArrayLike, a: ArrayLike, axis: int | None = None, out: Out = None) -> Array:
    """The slices along `axis`, or the elements of `a` flattened, where `condition` is true."""
    wanted, x = as_arrays(condition, a)
    if wanted.ndim != 1:
        raise ValueError("compress: the condition must have one dimension")
    return take(x, wanted.nonzero()[0], axis, out)


def extract(condition: ArrayLike, arr: ArrayLike) -> Array:
    """The elements where `condition` is true, in C order."""
    wanted, x = as_arrays(condition, arr)
    return compress(ravel(wanted), x)


@declare(views="always")
def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """A read-only view of the diagonal of two axes, which becomes the last axis."""
    x, offset = as_array(a), as_integer(offset)
    x = moveaxis(x, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    start, (*shape, rows, columns), (*strides, down, across) = layout_of(x)
    layout = Layout(start, (*shape, min(rows, columns)), (*strides, down + across))
    return strided_view(x, layout)


@declare(views="always")
def sliding_window_view(
    x: ArrayLike,
    window_shape: Integers,
    axis: Integers | None = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> Array:
    """A view of every window of this shape, whose axes come last. Read-only if they overlap."""
    x, widths = as_array(x), as_shape(window_shape)
    given = range(x.ndim) if axis is None else integers(axis)
    axes = as_axes(given, x.ndim, repeats=True)
    if len(axes) != len(widths):
        raise ValueError(f"a window of shape {widths} does not match {len(axes)} axes")
    start, extents, strides = layout_of(x)
    positions = list(extents)
    for slid, width in zip(axes, widths, strict=True):
        if width > positions[slid]:
            raise ValueError(f"a window of shape {widths} is larger than an array of {extents}")
        positions[slid] -= width - 1
    steps = (*strides, *[strides[slid] for slid in axes])
    return strided_view(x, Layout(start, (*positions, *widths), steps), writeable)
