"""Basic indexing: integers, slices, `None` and `...`, which give a view or one element."""

from __future__ import annotations

from typing import Any

from pyfuse_cl.handle import indexing
from pyfuse_cl.handle.array import Array, wrap
from pyfuse_cl.handle.assignment import assign
from pyfuse_cl.handle.form import SCALAR, view_form
from pyfuse_cl.handle.storage import copy


def get_item(x: Array, index: Any) -> Array:
    entries = index if type(index) is tuple else (index,)
    if not _is_basic(entries):
        entries = indexing.entries_of(index)
        if not _is_basic(entries):
            return indexing.read_with_arrays(x, entries)
    if x._form.role is SCALAR:
        x = copy(x)  # a write through the view must not reach the scalar
    view = sliced(x, entries)
    if view._form.shape or Ellipsis in entries:
        return view
    return copy(view, None, "K", SCALAR)


def set_item(x: Array, index: Any, value: Any) -> None:
    entries = index if type(index) is tuple else (index,)
    if not _is_basic(entries):
        entries = indexing.entries_to_write(index)
        if not _is_basic(entries):
            indexing.write_with_arrays(x, entries, value)
            return
    assign(sliced(x, entries), value)


def _is_basic(entries: tuple[Any, ...]) -> bool:
    for entry in entries:
        if not (type(entry) is int or type(entry) is slice or entry is None or entry is Ellipsis):
            return False
    return True


def sliced(x: Array, entries: tuple[Any, ...]) -> Array:
    """The view that basic entries select."""
    form, offset = x._form, x._offset
    ndim = spare = len(form.shape)
    ellipses = 0
    for entry in entries:
        if entry is Ellipsis:
            ellipses += 1
        elif entry is not None:
            spare -= 1
    if ellipses > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if spare < 0:
        raise IndexError(
            f"too many indices for array: array is {ndim}-dimensional, but {ndim - spare} were indexed"
        )
    shape: list[int] = []
    strides: list[int] = []
    axis = 0
    for entry in entries:
        if entry is None:
            shape.append(1)
            strides.append(0)
        elif entry is Ellipsis:
            shape.extend(form.shape[axis : axis + spare])
            strides.extend(form.strides[axis : axis + spare])
            axis += spare
        elif type(entry) is int:
            extent, stride = form.shape[axis], form.strides[axis]
            try:
                start = entry
            except OverflowError:  # Compiled, `start` has 64 bits.
                start = extent
            if not -extent <= start < extent:
                raise IndexError(f"index {entry} is out of bounds for axis {axis} with size {extent}")
            offset += (start + extent if start < 0 else start) * stride
            axis += 1
        else:
            stride = form.strides[axis]
            first, end, step = entry.indices(form.shape[axis])
            start, extent = first, end
            extent = max(extent - start, 0) if step == 1 else len(range(first, end, step))
            if extent:
                offset += start * stride
            shape.append(extent)
            strides.append(form.strides[axis] if step == 1 or extent < 2 else step * stride)
            axis += 1
    if axis < ndim:
        shape.extend(form.shape[axis:])
        strides.extend(form.strides[axis:])
    return wrap(x._cell, view_form(form, tuple(shape), tuple(strides)), offset)
