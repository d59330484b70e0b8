"""Views at positions that are held in arrays, inside a jitted function."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

from pyfuse_cl.handle import assignment, indexing, pairs, storage
from pyfuse_cl.handle.array import Array
from pyfuse_cl.handle.form import READ_ONLY, Form, strided_form
from pyfuse_cl.stream.cells import Cell
from pyfuse_cl.stream.trace import Trace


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
        self._reals = weakref.ref(pairs.real_cell(storage.wrap(cell, form)))
        self._form, self._busy = form, False

    def __call__(self, written: Cell) -> None:
        reals = self._reals()
        if reals is None and self in self._listeners:
            self._listeners.remove(self)
        if reals is None or self._busy:
            return
        row = storage.wrap(pairs.ComplexCell(reals) if self._form.is_complex else reals, self._form)
        self._busy = True
        try:
            if written is reals:
                indexing.write_with_arrays(self._base, self._entries, row)
            elif written.storage is pairs.real_cell(self._base).storage:
                assignment.assign(row, indexing.read_with_arrays(self._base, self._entries))
        finally:
            self._busy = False
