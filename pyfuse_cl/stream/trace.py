"""The program that one call of a function records, logged beside the ordinary lazy work."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from pyfuse_cl.graph import Options
from pyfuse_cl.operation import Operation
from pyfuse_cl.stream.cells import Cell
from pyfuse_cl.stream.effects import Effect, Parts
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Value


class Argument(Cell):
    """Another name for a cell, given to a function that is being traced."""

    __slots__ = ("_storage",)

    def __init__(self, cell: Cell) -> None:
        self._storage = cell.storage
        self.tape, self.size, self.dtype = cell.tape, cell.size, cell.dtype
        self.held, self.shared = None, False

    @property
    def storage(self) -> Cell:
        return self._storage

    @property
    def value(self) -> Value:
        return self._storage.value


class LoggedOp:
    """As in the rest of the log, numbers stand in the place of its cells."""

    tape: Tape
    cell: int
    writes: bool  # to a cell that exists, where others make theirs
    operation: Operation
    cells: tuple[int, ...]  # for each input, or -1 for a scalar
    scalars: list[Any]  # for each input too
    draws: tuple[tuple[int, int], ...]  # the scalars that a replay renews, and their reservations
    offsets: tuple[int, ...]
    shifts: tuple[tuple[int, int], ...]  # the offsets that a replay moves, and by which shifts
    options: Options


class LoggedEffect(NamedTuple):
    effect: Effect
    parts: list[list[tuple[int, int, int]]]  # of runs
    outputs: dict[int, int]
    dropped: list[int]  # since the effect before: its flush did not have to store these


class LoggedCheck(NamedTuple):
    cell: int
    flag: int
    error: Exception


class Trace:
    """Cells are numbered as they are met, and the arguments come first."""

    def __init__(self) -> None:
        self.tapes: set[Tape] = set()
        self.log: list[LoggedOp | LoggedCheck | LoggedEffect] = []
        self.cells: list[weakref.ref[Cell]] = []
        self.arguments: list[Argument] = []
        self.captured: list[int] = []  # the cells that existed before the call, but for arguments
        self.constants: dict[int, Cell] = {}  # copies of host data
        self.reservations: list[tuple[Any, int, Any]] = []  # a counter, how many, and the first
        self.after_write: list[Callable[[Cell], None]] = []  # told of each, once it is logged
        self.unsettled: list[weakref.ref[Any]] = []  # arrays that must be settled before it ends
        self.obstacle = ""  # to a replay
        self.reads_checks = False  # Its owner does, before anything shows, so no call need wait.
        # By `id`. A weak dictionary runs Python as its keys die, and would swallow a Ctrl-C there.
        self._numbers: dict[int, int] = {}
        self._undropped: list[int] = []

    def argument(self, cell: Cell) -> Argument:
        """What the function gets in place of a cell, so that a captured use of it stands out."""
        self.arguments.append(stand_in := Argument(cell))
        self._add(stand_in)
        return stand_in

    def keep(self, cell: Cell) -> None:
        self.constants[self._add(cell)] = cell

    def number(self, cell: Cell) -> int:
        number = self._numbers.get(id(cell))
        if number is None or self.cells[number]() is not cell:
            self.captured.append(number := self._add(cell))
        return number

    def note(
        self,
        cell: Cell,
        writes: bool,
        operation: Operation,
        inputs: tuple[Any, ...],
        offsets: tuple[int, ...],
        options: Options,
    ) -> None:
        op = LoggedOp()
        op.cells = tuple([self.number(x) if isinstance(x, Cell) else -1 for x in inputs])
        op.scalars = [None if isinstance(x, Cell) else x for x in inputs]
        op.draws = op.shifts = ()
        op.tape, op.cell = cell.tape, self.number(cell) if writes else self._add(cell)
        op.writes, op.operation, op.offsets, op.options = writes, operation, offsets, options
        self.log.append(op)
        for listener in self.after_write.copy() if writes else ():
            listener(cell)

    def note_check(self, cell: Cell, flag: Cell, error: Exception) -> None:
        self.log.append(LoggedCheck(self.number(cell), self.number(flag), error))

    def note_effect(self, effect: Effect, parts: Parts, outputs: dict[int, Cell]) -> None:
        runs = [[(self.number(cell), start, size) for cell, start, size in own] for own in parts]
        dropped = [number for number in self._undropped if self.cells[number]() is None]
        self._undropped = sorted(set(self._undropped).difference(dropped))
        made = {place: self._add(cell) for place, cell in outputs.items()}
        self.tapes.add(effect.tape)
        self.log.append(LoggedEffect(effect, runs, made, dropped))

    def written(self) -> list[Cell]:
        """The cells from outside that the call wrote to, if they still exist."""
        numbers = {own.cell for own in self.log if isinstance(own, LoggedOp) and own.writes}
        outside = numbers.intersection([*range(len(self.arguments)), *self.captured])
        return [cell for number in sorted(outside) if (cell := self.cells[number]()) is not None]

    def _add(self, cell: Cell) -> int:
        self.tapes.add(cell.tape)
        self._numbers[id(cell)] = len(self.cells)
        self._undropped.append(len(self.cells))
        self.cells.append(weakref.ref(cell))
        return len(self.cells) - 1
