"""Records joins and rolls, which are writes of each piece into a new array."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyfuse_cl.handle.assignment import assign
from pyfuse_cl.handle.base import wrap
from pyfuse_cl.handle.form import Form, view_form
from pyfuse_cl.handle.storage import allocate
from pyfuse_cl.layout import Shape, joined_order, nesting_of
from pyfuse_cl.promotion import DType

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array


def _resized(shape: Shape, axis: int, extent: int) -> Shape:
    extents = list(shape)
    extents[axis] = extent
    return tuple(extents)


def _part(x: Array, axis: int, start: int, shape: Shape) -> Array:
    form = x._form
    offset = x._offset + start * form.strides[axis] if shape[axis] else x._offset
    return wrap(x._cell, view_form(form, shape, form.strides), offset)


def join(result: Array, pieces: list[Array], axis: int) -> Array:
    """Fills `result` with `pieces`, one after another along `axis`."""
    start = 0
    for piece in pieces:
        extent = piece._form.shape[axis]
        assign(_part(result, axis, start, _resized(result._form.shape, axis, extent)), piece)
        start += extent
    return result


def _runs_in_c_order(form: Form) -> bool:
    outer = -1
    for axis in range(len(form.shape)):
        if form.shape[axis] != 1:
            stride = abs(form.strides[axis])
            if 0 <= outer < stride:
                return False
            outer = stride
    return True


def concatenated(pieces: list[Array], axis: int, dtype: DType) -> Array:
    """`axis` is one of the first piece's."""
    first = pieces[0]
    shape, total, plain = first._form.shape, 0, True
    for piece in pieces:
        own = piece._form.shape
        if len(own) != len(shape) or own != _resized(shape, axis, own[axis]):
            raise ValueError(f"cannot join shapes {shape} and {own} on axis {axis}")
        total += own[axis]
        plain = plain and _runs_in_c_order(piece._form)
    shape, order = _resized(shape, axis, total), None
    if not plain:
        order = joined_order(shape, [piece._form.layout for piece in pieces])
    return join(allocate(first._cell.tape, dtype, shape, order), pieces, axis)


def rolled(x: Array, axis: int, distance: int) -> Array:
    """A new array, nested like `x`. The distance is more than 0, and less than the extent."""
    form = x._form
    cut = form.shape[axis] - distance
    tail = _part(x, axis, cut, _resized(form.shape, axis, distance))
    head = _part(x, axis, 0, _resized(form.shape, axis, cut))
    result = allocate(x._cell.tape, form.dtype, form.shape, nesting_of(form.shape, form.strides))
    return join(result, [tail, head], axis)
