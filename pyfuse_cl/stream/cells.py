"""A cell is mutable storage: it points to one value at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyfuse_cl.graph import DType
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Value

if TYPE_CHECKING:
    from cython import cclass, no_gc
else:
    from pyfuse_cl.native import cclass, no_gc


@no_gc
@cclass
class Cell:
    """Flat storage, shared by an array and its views. Made by `new_cell`."""

    __slots__ = ("__weakref__", "claim", "dtype", "held", "shared", "size", "tape")

    tape: Tape
    held: Value | None  # None in a subclass that stands for another cell
    claim: object
    size: int
    dtype: DType
    shared: bool  # whether code outside this package holds its buffer too

    @property
    def value(self) -> Value:
        assert self.held is not None
        return self.held

    @property
    def storage(self) -> Cell:
        """The cell that this one stands for, which is nearly always itself."""
        return self

    def assign(self, value: Value) -> None:
        claim = value.claim = object()
        self.held, self.claim = value, claim  # which ends the old value's


def new_cell(tape: Tape, value: Value) -> Cell:
    cell: Cell = Cell.__new__(Cell)
    cell.tape, cell.held, cell.size, cell.dtype = tape, value, value.size, value.dtype
    cell.shared = False
    if value.number is None:
        cell.claim = value.claim = object()
    return cell


def another_cell(tape: Tape, value: Value) -> Cell:
    """For a value that is claimed already. Nothing may write to this cell."""
    cell: Cell = Cell.__new__(Cell)
    cell.tape, cell.held, cell.size, cell.dtype = tape, value, value.size, value.dtype
    cell.shared, cell.claim = False, value.claim
    return cell


def value_in(cell: Cell) -> Value:
    value = cell.held
    return cell.value if value is None else value
