"""Basic indexing: integers, slices, `None` and `...`, which give a view or one element."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pyfuse_cl.handle.base import wrap
from pyfuse_cl.handle.form import SCALAR, Form, Recipe, recall, remember, view_form
from pyfuse_cl.handle.storage import copy_recipe, result_of
from pyfuse_cl.stream.known import element
from pyfuse_cl.stream.recording import known_cell

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

_SCALAR = SCALAR
_LARGEST_KEY = 2**60


def element_of(view: Array) -> Array:
    """What NumPy gives as a scalar: a copy, which later writes leave alone."""
    form, cell = view._form, view._cell
    recipe: Recipe | None = recall(form, _SCALAR)
    if recipe is None:
        remember(form, _SCALAR, recipe := copy_recipe(form, form.dtype, "K", _SCALAR))
    structure = recipe.operation.structure
    if cell.held is not None and structure.is_scalar_map:
        known = known_cell(cell.tape, structure, element(cell.held, view._offset))
        if known is not None:
            view._cell, view._form, view._offset = known, recipe.form, 0
            return view
    return result_of(cell.tape, recipe, (cell,), (view._offset,))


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
            f"too many indices for array: array is {ndim}-dimensional, "
            f"but {ndim - spare} were indexed"
        )
    # The key numbers the forms that a view of this one can have. It is 0 where they are too many.
    axis, key, radix = 0, 1, form.longest + 4
    for entry in entries:
        extent = digit = 0
        if entry is Ellipsis:
            axis += spare
            digit = 1
        elif type(entry) is int:
            extent, stride = form.shape[axis], form.strides[axis]
            try:
                start = entry
            except OverflowError:  # Compiled, `start` has 64 bits.
                start = extent
            if not -extent <= start < extent:
                raise IndexError(
                    f"index {entry} is out of bounds for axis {axis} with size {extent}"
                )
            offset += (start + extent if start < 0 else start) * stride
            axis += 1
            digit = 2
        elif entry is not None:
            stride = form.strides[axis]
            first, end, step = entry.indices(form.shape[axis])
            start, extent = first, end
            extent = max(extent - start, 0) if step == 1 else len(range(first, end, step))
            if extent:
                offset += start * stride
            axis += 1
            digit = 3 + extent if step == 1 else radix
        key = key * radix + digit if key and digit < radix and key < _LARGEST_KEY // radix else 0
    found: Form | None = recall(form, key)
    if found is None:
        found = _sliced_form(form, entries, spare)
        if key:
            remember(form, key, found)
    return wrap(x._cell, found, offset)


def _sliced_form(form: Form, entries: tuple[Any, ...], spare: int) -> Form:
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
        else:
            if type(entry) is slice:
                first, end, step = entry.indices(form.shape[axis])
                extent = max(end - first, 0) if step == 1 else len(range(first, end, step))
                shape.append(extent)
                strides.append(form.strides[axis] if extent < 2 else step * form.strides[axis])
            axis += 1
    if axis < len(form.shape):
        shape.extend(form.shape[axis:])
        strides.extend(form.strides[axis:])
    return view_form(form, tuple(shape), tuple(strides))
