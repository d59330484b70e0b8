"""`x[index]` and `x[index] = value`: chooses between slicing and indexing with arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pyfuse_cl.handle import indexing, picks, selection, traced_views
from pyfuse_cl.handle.assignment import assign
from pyfuse_cl.handle.base import is_array, settled
from pyfuse_cl.handle.form import SCALAR
from pyfuse_cl.handle.slicing import element_of, sliced
from pyfuse_cl.handle.storage import copy
from pyfuse_cl.stream.context import current

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

_SCALAR = SCALAR


def get_item(x: Array, index: Any) -> Array:
    entries = index if type(index) is tuple else (index,)
    if x._selection is not None and not x._selection.shows(entries):
        settled(x)
    if not _is_basic(entries):
        entries = picks.entries_of(x, index, False)
        if not _is_basic(entries):
            return _read(x, entries)
    if x._form.role is _SCALAR:
        x = copy(x)  # a write through the view must not reach the scalar
    view = sliced(x, entries)
    if view._form.shape or not _is_element(entries):
        return view
    return element_of(view)


def _read(x: Array, entries: tuple[Any, ...]) -> Array:
    """What entries select, if there is an array among them."""
    if (selected := selection.read(x, entries)) is not None:
        return selected
    if not picks.selects_a_view(x, entries):
        return indexing.read_with_arrays(x, entries)
    if (trace := current.get().trace) is not None:
        return traced_views.traced_view(trace, x, entries)
    return picks.view_at(x, [int(entry) if is_array(entry) else entry for entry in entries])


def set_item(x: Array, index: Any, value: Any) -> None:
    x, entries = settled(x), index if type(index) is tuple else (index,)
    if not _is_basic(entries):
        entries = picks.entries_of(x, index, True)
        if not _is_basic(entries):
            if not selection.write(x, entries, value):
                indexing.write_with_arrays(x, entries, value)
            return
    assign(sliced(x, entries), value)


def _is_basic(entries: tuple[Any, ...]) -> bool:
    for entry in entries:
        if not (type(entry) is int or type(entry) is slice or entry is None or entry is Ellipsis):
            return False
    return True


def _is_element(entries: tuple[Any, ...]) -> bool:
    for entry in entries:
        if entry is Ellipsis:
            return False
    return True
