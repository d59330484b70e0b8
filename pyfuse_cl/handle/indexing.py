"""Reads and writes through an index that holds arrays."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.handle import elementwise, scatter, storage
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.form import CACHE_SIZE, Form, Role
from pyfuse_cl.handle.gather import gather, index_layout
from pyfuse_cl.handle.picks import (
    ARRAYS,
    axes_taken,
    check_mask,
    expanded,
    is_mask,
    is_position,
    picked_by,
    view_at,
)
from pyfuse_cl.handle.transfer import as_array, from_host
from pyfuse_cl.layout import Layout, Shape, broadcast, iteration_order, storage_order

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array


def write_with_arrays(x: Array, entries: Sequence[Any], value: object) -> None:
    if not _fill_under_mask(x, entries, value):
        scatter.assign(picked_by(x, entries), value)


def _fill_under_mask(x: Array, entries: Sequence[Any], value: object) -> bool:
    """Records one value under one mask as a `where`, which fuses and never waits for a count."""
    arrays = [entry for entry in entries if isinstance(entry, ARRAYS) and not is_position(entry)]
    if len(arrays) != 1 or not is_mask(mask := arrays[0]) or not mask.size:
        return False
    if value.ndim if isinstance(value, ARRAYS) else not np.isscalar(value):
        return False
    entries = expanded(entries, x.ndim)
    at = next(position for position, entry in enumerate(entries) if entry is mask)
    axis = sum(map(axes_taken, entries[:at]))
    check_mask(mask, x.shape[axis : axis + mask.ndim])
    whole = [*entries[:at], *[slice(None)] * mask.ndim, *entries[at + 1 :]]
    is_view = not any(map(is_position, whole))
    old = view_at(x, whole) if is_view else read_with_arrays(x, whole)
    trailing = [None for entry in entries[at + 1 :] if entry is None or type(entry) is slice]
    tape = x._cell.tape
    new = storage.cast(value, x.dtype) if is_array(value) else from_host(tape, value, x.dtype)
    merged = elementwise.where(as_array(mask, tape)[(..., *trailing)], new, old)
    if is_view:
        old[...] = merged
    else:
        scatter.assign(picked_by(x, whole), merged)
    return True


def read_with_arrays(x: Array, entries: Sequence[Any]) -> Array:
    view, indices, picked, at, named_axes, _ = picked_by(x, entries)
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
