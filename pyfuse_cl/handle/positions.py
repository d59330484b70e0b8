"""A 0-d integer array in an index: when the host's number stands for it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyfuse_cl.stream.context import current
from pyfuse_cl.stream.known import element, fold, is_foldable
from pyfuse_cl.stream.reading import FOLDED_DEPTH
from pyfuse_cl.stream.values import Value

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

MOST_UNREAD_PICKS = 8


def on_host(position: Array, x: Array) -> int | None:
    """The number to index `x` with, or None if the position is to stay on the device."""
    cell = position._cell
    if cell.tape is not x._cell.tape:
        return int(position)
    if current.get().trace is not None:
        return None  # A replay may be given another.
    number: int | None = element(cell.value, position._offset)
    if number is not None:
        return number
    with cell.tape.lock:
        value = cell.value
        if value.operation is None or not is_foldable(value):
            return None
        number = fold(value.operation.structure, value.inputs, value.offsets, FOLDED_DEPTH)
        reads = number is None and _is_walking(value)
    return int(position) if reads else number


def _is_walking(value: Value) -> bool:
    """Whether a loop is taking positions from one array. One read then serves a block of turns."""
    for _ in range(FOLDED_DEPTH):
        if is_foldable(value):
            value = next((source for source in value.inputs if type(source) is Value), value)
    if value.size == 1 or value.dtype.kind not in "iu":
        return False
    value.picked = (value.picked or 0) + 1
    return bool(value.picked > MOST_UNREAD_PICKS)
