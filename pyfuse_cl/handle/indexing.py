"""Turns an index into a view, or into the integer arrays of a gather."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from pyfuse_cl.handle import elementwise, routines, scatter, storage
from pyfuse_cl.handle.array import Array
from pyfuse_cl.handle.assignment import assign
from pyfuse_cl.handle.form import CACHE_SIZE, Form, Role, view_form
from pyfuse_cl.handle.gather import IndexArray, check_bounds, gather, index_layout
from pyfuse_cl.handle.transfer import as_array, from_host
from pyfuse_cl.layout import (
    Layout,
    Shape,
    broadcast,
    broadcast_shapes,
    iteration_order,
    storage_order,
)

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


def get_item(x: Array, index: Any) -> Array:
    found = _basic(x._form, index)
    if found is None:
        return _read_with_arrays(x, _entries(index))
    form, is_element = found
    if is_element:
        return storage.copy(storage.wrap(x._cell, form), role=Role.SCALAR)
    return storage.view_as(x, form)


def set_item(x: Array, index: Any, value: object) -> None:
    found = _basic(x._form, index)
    if found is None:
        entries = [int(e) if _is_integer_array(e) and not e.ndim else e for e in _entries(index)]
        found = _basic(x._form, tuple(entries))
    if found is not None:
        assign(x._cell, found[0], value)
    elif not _fill_under_mask(x, entries, value):
        scatter.assign(_picks(x, entries), value)


def _fill_under_mask(x: Array, entries: list[Any], value: object) -> bool:
    """Records one value under one mask as a `where`, which fuses and never waits for a count."""
    arrays = [entry for entry in entries if isinstance(entry, Array | np.ndarray)]
    is_one_value = not value.ndim if isinstance(value, Array | np.ndarray) else np.isscalar(value)
    if len(arrays) > 1 or not _is_mask(mask := arrays[0]) or not (is_one_value and mask.size):
        return False
    entries = _expanded(entries, x.ndim)
    at = next(position for position, entry in enumerate(entries) if entry is mask)
    axis = sum(map(_axes_taken, entries[:at]))
    _check_mask(mask, x.shape[axis : axis + mask.ndim])
    whole = [*entries[:at], *[slice(None)] * mask.ndim, *entries[at + 1 :]]
    view = storage.view(x, _sliced(x._form.layout, whole))
    trailing = [None for entry in entries[at + 1 :] if not isinstance(entry, int)]
    tape = x._cell.tape
    new = storage.cast(value, x.dtype) if type(value) is Array else from_host(tape, value, x.dtype)
    view[...] = elementwise.where(as_array(mask, tape)[(..., *trailing)], new, view)
    return True


def picks_of(x: Array, index: Any) -> Picks | None:
    """None if `index` has no arrays."""
    return None if _basic(x._form, index) else _picks(x, _entries(index))


def _basic(base: Form, index: Any) -> tuple[Form, bool] | None:
    """The view that `index` selects and whether it is one element, or None if it has arrays."""
    # Slices cannot be hashed before Python 3.12, so the cache is given their parts.
    parts: list[Any] = []
    for entry in index if type(index) is tuple else (index,):
        kind = type(entry)
        if kind is slice:
            parts += (slice, entry.start, entry.stop, entry.step)
        elif kind is int or entry is None or entry is Ellipsis:
            parts.append(entry)
        else:
            break
    else:
        try:
            return _select_parts(base, *parts)
        except TypeError:
            pass  # a bound that cannot be hashed, or a bad one, which is reported below
    entries = _entries(index)
    if any(isinstance(entry, Array | np.ndarray) for entry in entries):
        return None
    return _select(base, entries)


@lru_cache(maxsize=CACHE_SIZE, typed=True)
def _select_parts(base: Form, *parts: Any) -> tuple[Form, bool]:
    if any(type(part) is Array for part in parts):
        raise TypeError  # as a key, a 0-d array would be kept alive and compared on its device
    rest: Iterator[Any] = iter(parts)
    entries = [slice(next(rest), next(rest), next(rest)) if p is slice else p for p in rest]
    return _select(base, entries)


def _select(base: Form, entries: Sequence[Any]) -> tuple[Form, bool]:
    layout = _sliced(base.layout, _expanded(entries, len(base.shape)))
    return view_form(base, layout), not layout.shape and Ellipsis not in entries


def _entries(index: Any) -> list[Any]:
    """Each entry of `index` as an int, a slice, None, Ellipsis or an array."""
    entries = []
    for entry in index if isinstance(index, tuple) else (index,):
        if entry is None or entry is Ellipsis or isinstance(entry, slice):
            pass
        elif isinstance(entry, Array | np.ndarray | list | tuple | range | bool | np.bool_):
            if not isinstance(entry, Array | np.ndarray):
                entry = np.asarray(entry)
                entry = entry if entry.size else entry.astype(np.intp)
            if entry.dtype.kind not in "biu":
                raise IndexError("arrays used as indices must be of integer (or boolean) type")
            if _is_integer_scalar(entry):
                entry = operator.index(entry)
        elif hasattr(entry, "__index__"):
            entry = operator.index(entry)
        else:
            raise IndexError(_INVALID)
        entries.append(entry)
    return entries


def _is_integer_scalar(entry: IndexArray) -> bool:
    # NumPy's `x[argmax(y)]` is a view, and a view's offset has to be known on the host.
    return isinstance(entry, Array) and entry._form.role is Role.SCALAR and entry.dtype.kind != "b"


def _axes_taken(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    return int(entry.ndim) if _is_mask(entry) else 1


def _is_integer_array(entry: object) -> bool:
    return isinstance(entry, Array | np.ndarray) and entry.dtype.kind != "b"


def _is_mask(entry: object) -> bool:
    return isinstance(entry, Array | np.ndarray) and entry.dtype.kind == "b"


def _expanded(entries: Sequence[Any], ndim: int) -> list[Any]:
    """`entries` with a full slice for every axis that they leave out."""
    taken = sum(map(_axes_taken, entries))
    ellipses = [position for position, entry in enumerate(entries) if entry is Ellipsis]
    if len(ellipses) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if taken > ndim:
        raise IndexError(
            f"too many indices for array: array is {ndim}-dimensional, but {taken} were indexed"
        )
    at = ellipses[0] if ellipses else len(entries)
    return [*entries[:at], *[slice(None)] * (ndim - taken), *entries[at + 1 :]]


def _sliced(layout: Layout, entries: Sequence[int | slice | None]) -> Layout:
    offset = layout.offset
    shape, strides = [], []
    axis = 0
    for entry in entries:
        if entry is None:
            shape.append(1)
            strides.append(0)
            continue
        extent, stride = layout.shape[axis], layout.strides[axis]
        if isinstance(entry, slice):
            chosen = range(*entry.indices(extent))
            offset += chosen.start * stride if chosen else 0
            shape.append(len(chosen))
            strides.append(chosen.step * stride if len(chosen) > 1 else stride)
        else:
            check_bounds(entry, axis, extent)
            offset += entry % extent * stride
        axis += 1
    return Layout(offset, tuple(shape), tuple(strides))


def _picks(x: Array, entries: list[Any]) -> Picks:
    """NumPy's advanced indexing, in which plain integers count as arrays too."""
    advanced = [i for i, e in enumerate(entries) if isinstance(e, int | Array | np.ndarray)]
    adjacent = advanced[-1] - advanced[0] + 1 == len(advanced)

    basic: list[int | slice | None] = []
    indices: dict[int, IndexArray] = {}  # by axis of the view that `basic` selects
    named_axes: dict[int, int] = {}  # the axis of `x` that an error should name
    axis = 0
    for entry in _expanded(entries, x.ndim):
        position = len(basic)
        if _is_mask(entry):
            chosen = _mask_positions(entry, x.shape[axis : axis + entry.ndim])
            indices.update(enumerate(chosen, position))
            basic += [slice(None) if entry.ndim else None] * len(chosen)
        elif isinstance(entry, int | Array | np.ndarray):
            if isinstance(entry, int):
                check_bounds(entry, axis, x.shape[axis])
            indices[position] = np.asarray(entry) if isinstance(entry, int) else entry
            named_axes[position] = axis
            basic.append(slice(None))
        else:
            basic.append(entry)
        axis += _axes_taken(entry)
    source = _sliced(x._form.layout, basic)

    try:
        picked = broadcast_shapes(*[index.shape for index in indices.values()])
    except ValueError:
        shapes = " ".join(str(index.shape) for index in indices.values())
        raise IndexError(f"index arrays of shapes {shapes} do not broadcast together") from None
    at = min(indices) if adjacent else 0
    masked = [index.shape for axis, index in indices.items() if axis not in named_axes]
    return Picks(storage.view(x, source), indices, picked, at, named_axes, picked in masked)


def _read_with_arrays(x: Array, entries: list[Any]) -> Array:
    mask = entries[0]
    if len(entries) == 1 and isinstance(mask, Array) and _is_mask(mask) and mask.shape == x.shape:
        return routines.compress(mask, x, routines.true_count(mask))
    view, indices, picked, at, named_axes, _ = _picks(x, entries)
    source = view._form.layout
    kept = [axis for axis in range(view.ndim) if axis not in indices]

    # NumPy nests the picked axes outermost, wherever they stand in the result.
    if any(source.shape[axis] != 1 for axis in kept):
        outer = tuple(range(len(picked)))
    else:
        layouts = [broadcast(index_layout(index), picked) for index in indices.values()]
        outer = iteration_order(picked, layouts)
    inner = [kept.index(axis) for axis in storage_order(source) if axis in kept]
    order = (*[at + i for i in outer], *[i if i < at else i + len(picked) for i in inner])
    is_element = not picked and not kept and not any(entry is Ellipsis for entry in entries)
    role = Role.SCALAR if is_element else Role.ARRAY
    trusted = not named_axes
    return gather(view, indices, at, order, role=role, named_axes=named_axes, trusted=trusted)


def _check_mask(mask: IndexArray, shape: Shape) -> None:
    # NumPy lets an empty axis of a mask stand for one of any length.
    if any(own not in (extent, 0) for own, extent in zip(mask.shape, shape, strict=True)):
        raise IndexError(f"a boolean index of shape {mask.shape} does not match axes of {shape}")


def _mask_positions(mask: IndexArray, shape: Shape) -> Sequence[IndexArray]:
    _check_mask(mask, shape)
    return routines.positions(mask) if isinstance(mask, Array) else np.nonzero(np.atleast_1d(mask))
