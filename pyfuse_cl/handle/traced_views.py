"""Views at positions that are held in arrays, inside a jitted function."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pyfuse_cl.handle import assignment, indexing, storage
from pyfuse_cl.handle.base import wrap
from pyfuse_cl.handle.form import READ_ONLY, Form, strided_form
from pyfuse_cl.stream.trace import Trace
from pyfuse_cl.stream.values import Cell

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array


def traced_view(trace: Trace, x: Array, entries: Sequence[Any]) -> Array:
    """What NumPy gives as a view, at positions that cannot be read.

    A view's offset has to be known on the host. So this is a copy, and until the trace ends each
    write to it or to `x` is followed by one that makes the two agree again.
    """
    row = indexing.read_with_arrays(x, entries)
    form = row._form
    if x._form.role is READ_ONLY:
        row._form = strided_form(form.dtype, form.shape, form.strides, form.float64, READ_ONLY)
    trace.after_write.append(_Link(trace, storage.view_as(x, x._form), entries, row._cell, form))
    return row


class _Link:
    def __init__(self, trace: Trace, base: Array, entries: Sequence[Any], cell: Cell, form: Form):
        self._listeners, self._base, self._entries = trace.after_write, base, entries
        self._cell = weakref.ref(cell)
        self._form, self._busy = form, False

    def __call__(self, written: Cell) -> None:
        cell = self._cell()
        if cell is None and self in self._listeners:
            self._listeners.remove(self)
        if cell is None or self._busy:
            return
        row = wrap(cell, self._form)
        self._busy = True
        try:
            if written is cell:
                indexing.write_with_arrays(self._base, self._entries, row)
            elif written.storage is self._base._cell.storage:
                assignment.assign(row, indexing.read_with_arrays(self._base, self._entries))
        finally:
            self._busy = False
