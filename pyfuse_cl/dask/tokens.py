"""Names for the contents of arrays, by which Dask tells tasks apart. No data is read."""

from __future__ import annotations

import uuid
from weakref import WeakKeyDictionary

from pyfuse_cl.handle import Array
from pyfuse_cl.handle.access import cell_of, is_element, offset_of
from pyfuse_cl.stream import Cell
from pyfuse_cl.stream.values import Value

# A write gives a cell a new value. The old one is held, since its `id` could be used again.
_names: WeakKeyDictionary[Cell, tuple[Value, str]] = WeakKeyDictionary()


def token_of(x: Array) -> object:
    """Equal only for arrays that are sure to be equal, though not for all of those."""
    kind = "pyfuse_cl", x.dtype.str, x.shape, is_element(x)
    if not x.size:
        return kind
    cell = cell_of(x).storage
    with cell.tape.lock:
        value = cell.value
        if cell.shared or value.exposed:  # Other code may write to it unseen.
            return uuid.uuid4().hex
        if cell not in _names or _names[cell][0] is not value:
            _names[cell] = value, uuid.uuid4().hex
        return kind, _names[cell][1], offset_of(x), x.strides
