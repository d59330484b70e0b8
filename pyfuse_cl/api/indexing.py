"""Reads through an array of indices.

An index out of range raises `IndexError`: at once if the indices are host data, and when the
result is read if they are on the device.
"""

from __future__ import annotations

from numpy.typing import ArrayLike

from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.access import layout_of, tape_of
from pyfuse_cl.handle.arguments import as_axis, left_in_place
from pyfuse_cl.handle.elementwise import binary
from pyfuse_cl.handle.form import result_role
from pyfuse_cl.handle.gather import check_before, check_on_device, gather, gather_at, index_layout
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.layout import Layout, broadcast, broadcast_shapes, iteration_order
from pyfuse_cl.promotion import INT64


def take(
    x: ArrayLike,
    /,
    indices: ArrayLike,
    axis: int | None = None,
    out: Out = None,
    mode: str = "raise",
) -> Array:
    """The slices of `x` at `indices` along `axis`, or of `x` flattened.

    With `mode` "wrap" or "clip", indices out of range are moved into it.
    """
    x = as_array(x, storage.tape_among((x, indices)))
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"take: mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    if axis is None or not x.ndim:
        x = x.reshape(-1)
    axis = 0 if axis is None else as_axis(axis, x.ndim)
    index = left_in_place(indices, INT64)
    if index.dtype.kind not in "biu":
        raise TypeError(f"take: indices must be integers, not {index.dtype}")
    extent = x.shape[axis]
    if mode != "raise" and extent:
        index = storage.cast(as_array(index, tape_of(x)), INT64)
        if mode == "wrap":
            index = index % extent
        else:
            index = binary("minimum", binary("maximum", index, 0), extent - 1)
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
    lines = (*extents[:axis], 1, *extents[axis + 1 :])
    try:
        shape = broadcast_shapes(lines, index.shape)
    except ValueError:
        raise IndexError(f"indices of shape {index.shape} do not match shape {extents}") from None
    if 0 not in shape:
        check_before(index, axis, extents[axis])
    base = broadcast(Layout(offset, lines, strides), shape)
    order = iteration_order(shape, [broadcast(index_layout(index), shape)])
    result = gather_at(x, base, {axis: index}, order=order)
    if result.size and isinstance(index, Array):
        check_on_device(result, index, axis, extents[axis])
    return result
