"""A log of what one call of a function records, kept beside the ordinary lazy work."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from pyfuse_cl.graph import Instruction, Options
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Argument, Cell, Check, Value

if TYPE_CHECKING:
    from pyfuse_cl.stream.counters import Counter


class Trace:
    def __init__(self) -> None:
        self.tapes: set[Tape] = set()
        self.ops: dict[Value, tuple[Instruction, tuple[Any, ...], Options]] = {}
        self.uploads: dict[Value, NDArray[Any]] = {}
        self.arguments: dict[Cell, int] = {}
        # Where each value from outside was found: an argument's number, or a captured cell.
        self.sources: dict[Value, int | weakref.ref[Cell]] = {}
        self.overwritten: set[Value] = set()
        self.checks: list[tuple[Value, Value, Check]] = []  # the suspect, its flag, and the check
        self.reservations: list[tuple[Counter, int, Any]] = []  # how many, and the first
        self.replayable = True

    def argument(self, cell: Cell) -> Argument:
        """What the function gets in place of a cell, so that a captured use of it stands out."""
        stand_in = Argument(cell)
        self.arguments[stand_in] = len(self.arguments)
        self.touch(stand_in)
        return stand_in

    def touch(self, cell: Cell) -> None:
        self.tapes.add(cell.tape)
        value = cell.value
        number = self.arguments.get(cell)
        if number is None and any(cell.storage is own.storage for own in self.arguments):
            self.replayable = False  # The next call's argument need not be the captured array.
        if value not in self.ops and value not in self.uploads:
            self.sources.setdefault(value, weakref.ref(cell.storage) if number is None else number)

    def note(self, tape: Tape, value: Value, inputs: tuple[Any, ...]) -> None:
        assert value.instruction is not None
        self.tapes.add(tape)
        for operand in inputs:
            if isinstance(operand, Cell):
                self.touch(operand)
        self.ops[value] = (value.instruction, value.inputs, value.options)

    def note_write(self, cell: Cell) -> None:
        self.touch(cell)
        if cell.value in self.sources:
            self.overwritten.add(cell.value)
