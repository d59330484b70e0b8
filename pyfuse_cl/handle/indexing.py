"""Indexing with arrays: turns an index into the integer arrays of a gather or a scatter."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from pyfuse_cl.handle import (
    admission,
    elementwise,
    positions,
    routines,
    scatter,
    slicing,
    storage,
    traced_views,
)
from pyfuse_cl.handle.array import Array
from pyfuse_cl.handle.form import CACHE_SIZE, Form, Role
from pyfuse_cl.handle.gather import IndexArray, gather, index_layout
from pyfuse_cl.handle.transfer import as_array, as_numpy, from_host
from pyfuse_cl.layout import (
    Layout,
    Shape,
    broadcast,
    broadcast_shapes,
    iteration_order,
    storage_order,
)
from pyfuse_cl.stream.context import current

_ARRAYS = (Array, np.ndarray)
_ADVANCED = (int, *_ARRAYS)
_ARRAY_LIKE = (*_ARRAYS, list, tuple, range, bool, np.bool_)
_ALL = slice(None)
_INVALID = (
    "only integers, slices (`:`), ellipsis (`...`), newaxis (`None`) "
    "and integer or boolean arrays are valid indices"
)


class Picks(NamedTuple):
    """What an index with arrays selects."""

    view: Array  # what its slices select
    indices: dict[int, IndexArray]  # by axis of the view
    shape: Shape  # that they broadcast to
    at: int  # where that shape stands among the other axes
    named_axes: dict[int, int]  # for each index that needs a check, the axis to name in an error
    distinct: bool  # no element can be picked twice


def entries_to_read(x: Array, index: Any) -> tuple[Any, ...]:
    """As in NumPy, an element counts as an int, and any other 0-d array as an array."""
    return _entries_of(x, index, False)


def entries_to_write(x: Array, index: Any) -> tuple[Any, ...]:
    return _entries_of(x, index, True)


def _selects_a_view(x: Array, entries: Sequence[Any]) -> bool:
    """Whether the only arrays are elements, and they leave more than an element of `x`."""
    integers = elements = 0
    for entry in entries:
        if type(entry) is Array and elementwise.is_integer_element(entry):
            elements += 1
        elif type(entry) is int:
            integers += 1
        elif isinstance(entry, _ARRAYS):
            return False
    return elements > 0 and not elements + integers == len(entries) >= x.ndim


def read(x: Array, entries: Sequence[Any]) -> Array:
    """What `entries_to_read` select, if there is an array among them."""
    if not _selects_a_view(x, entries):
        return read_with_arrays(x, entries)
    if (trace := current.get().trace) is not None:
        return traced_views.traced_view(trace, x, entries)
    return _view(x, [int(entry) if type(entry) is Array else entry for entry in entries])


def write_with_arrays(x: Array, entries: Sequence[Any], value: object) -> None:
    if not _fill_under_mask(x, entries, value):
        scatter.assign(_picks(x, entries), value)


def _fill_under_mask(x: Array, entries: Sequence[Any], value: object) -> bool:
    """Records one value under one mask as a `where`, which fuses and never waits for a count."""
    arrays = [entry for entry in entries if isinstance(entry, _ARRAYS) and not _is_position(entry)]
    if len(arrays) != 1 or not _is_mask(mask := arrays[0]) or not mask.size:
        return False
    if value.ndim if isinstance(value, _ARRAYS) else not np.isscalar(value):
        return False
    entries = _expanded(entries, x.ndim)
    at = next(position for position, entry in enumerate(entries) if entry is mask)
    axis = sum(map(_axes_taken, entries[:at]))
    _check_mask(mask, x.shape[axis : axis + mask.ndim])
    whole = [*entries[:at], *[slice(None)] * mask.ndim, *entries[at + 1 :]]
    is_view = not any(map(_is_position, whole))
    old = _view(x, whole) if is_view else read_with_arrays(x, whole)
    trailing = [None for entry in entries[at + 1 :] if entry is None or type(entry) is slice]
    tape = x._cell.tape
    new = storage.cast(value, x.dtype) if type(value) is Array else from_host(tape, value, x.dtype)
    merged = elementwise.where(as_array(mask, tape)[(..., *trailing)], new, old)
    if is_view:
        old[...] = merged
    else:
        scatter.assign(_picks(x, whole), merged)
    return True


def picks_of(x: Array, index: Any) -> Picks | None:
    """None if `index` has no arrays."""
    entries = entries_to_write(x, index)
    return _picks(x, entries) if any(isinstance(e, _ARRAYS) for e in entries) else None


def _view(x: Array, entries: Sequence[int | slice | None]) -> Array:
    return slicing.sliced(storage.copy(x) if x._form.role is Role.SCALAR else x, tuple(entries))


def _entries_of(x: Array, index: Any, writing: bool) -> tuple[Any, ...]:
    """Each entry of `index` as an int, a slice, None, Ellipsis or an array."""
    entries = []
    for entry in index if type(index) is not Array and isinstance(index, tuple) else (index,):
        if type(entry) is Array:
            form = entry._form
            if form.dtype.kind not in "iu":
                _check_kind(entry)
            elif form.role is Role.SCALAR or (writing and not form.shape):
                number = positions.on_host(entry, x)
                entry = entry if number is None else number
        elif entry is None or entry is Ellipsis or isinstance(entry, slice):
            pass
        elif isinstance(entry, _ARRAY_LIKE):
            _check_kind(entry := _index_array(x, entry))
            if writing and type(entry) is not Array and _is_position(entry):
                entry = int(entry)
        elif hasattr(entry, "__index__"):
            entry = int(operator.index(entry))
        else:
            raise IndexError(_INVALID)
        entries.append(entry)
    return tuple(entries)


def _index_array(x: Array, given: Any) -> IndexArray:
    """A list of elements is read, which is quicker than joining them, unless it cannot be."""
    if current.get().trace is not None and admission.inspect(given):
        return from_host(x._cell.tape, given)
    host = as_numpy(given)
    return host if host.size or isinstance(given, np.ndarray) else host.astype(np.intp)


def _check_kind(entry: IndexArray) -> None:
    if entry.dtype.kind not in "biu":
        raise IndexError("arrays used as indices must be of integer (or boolean) type")


def _axes_taken(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    return int(entry.ndim) if _is_mask(entry) else 1


def _is_position(entry: object) -> bool:
    return isinstance(entry, _ARRAYS) and not entry.ndim and entry.dtype.kind != "b"


def _is_mask(entry: object) -> bool:
    return isinstance(entry, _ARRAYS) and entry.dtype.kind == "b"


def _expanded(entries: Sequence[Any], ndim: int) -> list[Any]:
    """`entries` with a full slice for every axis that they leave out."""
    taken, at = 0, len(entries)
    for position, entry in enumerate(entries):
        if entry is not Ellipsis:
            taken += _axes_taken(entry)
        elif at < position:
            raise IndexError("an index can only have a single ellipsis ('...')")
        else:
            at = position
    if taken > ndim:
        raise IndexError(
            f"too many indices for array: array is {ndim}-dimensional, but {taken} were indexed"
        )
    return [*entries[:at], *[_ALL] * (ndim - taken), *entries[at + 1 :]]


def _picks(x: Array, entries: Sequence[Any]) -> Picks:
    """NumPy's advanced indexing, in which plain integers count as arrays for the result's axes."""
    advanced = [i for i, e in enumerate(entries) if isinstance(e, _ADVANCED)]
    adjacent = advanced[-1] - advanced[0] + 1 == len(advanced)

    basic: list[int | slice | None] = []
    indices: dict[int, IndexArray] = {}  # by axis of the view that `basic` selects
    named_axes: dict[int, int] = {}  # the axis of `x` that an error should name
    axis = position = 0
    shape, masked = x.shape, []
    for entry in _expanded(entries, len(shape)):
        if not isinstance(entry, _ARRAYS):
            basic.append(entry)
            axis += entry is not None
            position += type(entry) is not int
        elif entry.dtype.kind == "b":
            chosen = _mask_positions(entry, shape[axis : axis + entry.ndim])
            indices.update(enumerate(chosen, position))
            masked.append(chosen[0].shape)
            basic += [_ALL if entry.ndim else None] * len(chosen)
            axis, position = axis + entry.ndim, position + len(chosen)
        else:
            indices[position], named_axes[position] = entry, axis
            basic.append(_ALL)
            axis, position = axis + 1, position + 1
    view = _view(x, basic)

    shapes = [index.shape for index in indices.values()]
    try:
        picked = broadcast_shapes(*shapes)
    except ValueError:
        listed = " ".join(map(str, shapes))
        raise IndexError(f"index arrays of shapes {listed} do not broadcast together") from None
    at = min(indices) if adjacent else 0
    return Picks(view, indices, picked, at, named_axes, picked in masked)


def read_with_arrays(x: Array, entries: Sequence[Any]) -> Array:
    mask = entries[0]
    if len(entries) == 1 and isinstance(mask, Array) and _is_mask(mask) and mask.shape == x.shape:
        return routines.compress(mask, x, routines.true_count(mask))
    view, indices, picked, at, named_axes, _ = _picks(x, entries)
    layouts = map(index_layout, indices.values())
    order = _result_order(view._form, tuple(indices), picked, at, *layouts)
    is_element = not order and not any(entry is Ellipsis for entry in entries)
    role = Role.SCALAR if is_element else Role.ARRAY
    trusted = not named_axes
    return gather(view, indices, at, order, role=role, named_axes=named_axes, trusted=trusted)


@lru_cache(maxsize=CACHE_SIZE)
def _result_order(view: Form, axes: Shape, picked: Shape, at: int, *layouts: Layout) -> Shape:
    """NumPy nests the picked axes outermost, wherever they stand in the result."""
    kept = [axis for axis in range(len(view.shape)) if axis not in axes]
    if any(view.shape[axis] != 1 for axis in kept):
        outer = tuple(range(len(picked)))
    else:
        outer = iteration_order(picked, [broadcast(layout, picked) for layout in layouts])
    inner = [kept.index(axis) for axis in storage_order(view.layout) if axis in kept]
    return (*[at + i for i in outer], *[i if i < at else i + len(picked) for i in inner])


def _check_mask(mask: IndexArray, shape: Shape) -> None:
    # NumPy lets an empty axis of a mask stand for one of any length.
    if any(own not in (extent, 0) for own, extent in zip(mask.shape, shape, strict=True)):
        raise IndexError(f"a boolean index of shape {mask.shape} does not match axes of {shape}")


def _mask_positions(mask: IndexArray, shape: Shape) -> Sequence[IndexArray]:
    _check_mask(mask, shape)
    return (
        routines.shared_positions(mask)
        if isinstance(mask, Array)
        else np.nonzero(np.atleast_1d(mask))
    )
