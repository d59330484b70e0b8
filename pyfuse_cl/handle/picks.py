"""Turns an index that holds arrays into the integer arrays of a gather or a scatter."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pyfuse_cl.handle import admission, elementwise, positions, routines, slicing, storage
from pyfuse_cl.handle.base import Handle, is_array
from pyfuse_cl.handle.form import Role
from pyfuse_cl.handle.gather import IndexArray
from pyfuse_cl.handle.transfer import as_numpy, from_host
from pyfuse_cl.layout import Shape, broadcast_shapes
from pyfuse_cl.stream.context import current

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

ARRAYS: Any = (Handle, np.ndarray)
_ADVANCED = (int, *ARRAYS)
_ARRAY_LIKE = (*ARRAYS, list, tuple, range, bool, np.bool_)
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


def entries_of(x: Array, index: Any, writing: bool) -> tuple[Any, ...]:
    """Each entry of `index` as an int, a slice, None, Ellipsis or an array.

    In a read, as in NumPy, an element counts as an int, and any other 0-d array as an array.
    """
    entries = []
    for entry in index if not is_array(index) and isinstance(index, tuple) else (index,):
        if is_array(entry):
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
            if writing and not is_array(entry) and is_position(entry):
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


def selects_a_view(x: Array, entries: Sequence[Any]) -> bool:
    """Whether the only arrays are elements, and they leave more than an element of `x`."""
    integers = elements = 0
    for entry in entries:
        if is_array(entry) and elementwise.is_integer_element(entry):
            elements += 1
        elif type(entry) is int:
            integers += 1
        elif isinstance(entry, ARRAYS):
            return False
    return elements > 0 and not elements + integers == len(entries) >= x.ndim


def view_at(x: Array, entries: Sequence[int | slice | None]) -> Array:
    return slicing.sliced(storage.copy(x) if x._form.role is Role.SCALAR else x, tuple(entries))


def axes_taken(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    return int(entry.ndim) if is_mask(entry) else 1


def is_position(entry: object) -> bool:
    return isinstance(entry, ARRAYS) and not entry.ndim and entry.dtype.kind != "b"


def is_mask(entry: object) -> bool:
    return isinstance(entry, ARRAYS) and entry.dtype.kind == "b"


def expanded(entries: Sequence[Any], ndim: int) -> list[Any]:
    """`entries` with a full slice for every axis that they leave out."""
    taken, at = 0, len(entries)
    for position, entry in enumerate(entries):
        if entry is not Ellipsis:
            taken += axes_taken(entry)
        elif at < position:
            raise IndexError("an index can only have a single ellipsis ('...')")
        else:
            at = position
    if taken > ndim:
        raise IndexError(
            f"too many indices for array: array is {ndim}-dimensional, but {taken} were indexed"
        )
    return [*entries[:at], *[_ALL] * (ndim - taken), *entries[at + 1 :]]


def picks_of(x: Array, index: Any) -> Picks | None:
    """None if `index` has no arrays."""
    entries = entries_of(x, index, True)
    return picked_by(x, entries) if any(isinstance(e, ARRAYS) for e in entries) else None


def picked_by(x: Array, entries: Sequence[Any]) -> Picks:
    """NumPy's advanced indexing, in which plain integers count as arrays for the result's axes."""
    advanced = [i for i, e in enumerate(entries) if isinstance(e, _ADVANCED)]
    adjacent = advanced[-1] - advanced[0] + 1 == len(advanced)

    basic: list[int | slice | None] = []
    indices: dict[int, IndexArray] = {}  # by axis of the view that `basic` selects
    named_axes: dict[int, int] = {}  # the axis of `x` that an error should name
    axis = position = 0
    shape, masked = x.shape, []
    for entry in expanded(entries, len(shape)):
        if not isinstance(entry, ARRAYS):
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
    view = view_at(x, basic)

    shapes = [index.shape for index in indices.values()]
    try:
        picked = broadcast_shapes(*shapes)
    except ValueError:
        listed = " ".join(map(str, shapes))
        raise IndexError(f"index arrays of shapes {listed} do not broadcast together") from None
    at = min(indices) if adjacent else 0
    return Picks(view, indices, picked, at, named_axes, picked in masked)


def check_mask(mask: IndexArray, shape: Shape) -> None:
    # NumPy lets an empty axis of a mask stand for one of any length.
    if any(own not in (extent, 0) for own, extent in zip(mask.shape, shape, strict=True)):
        raise IndexError(f"a boolean index of shape {mask.shape} does not match axes of {shape}")


def _mask_positions(mask: IndexArray, shape: Shape) -> Sequence[IndexArray]:
    check_mask(mask, shape)
    return routines.shared_positions(mask) if is_array(mask) else np.nonzero(np.atleast_1d(mask))
