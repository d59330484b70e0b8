"""Does the ops of a loop's turn again and again, with none of the Python that made them.

Turns go in *groups*, so that a plan can fuse across them. A group is recorded from the log and
flushed, until each of its windows has a plan. After that only those plans run.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pyfuse_cl.stream.cells import Cell, new_cell
from pyfuse_cl.stream.flushing import flush, stored
from pyfuse_cl.stream.invariants import check_data
from pyfuse_cl.stream.replay import record_ops
from pyfuse_cl.stream.retrying import A_FLUSH
from pyfuse_cl.stream.shortcut import Shortcut, shortcut_of
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.trace import LoggedOp
from pyfuse_cl.stream.values import Value
from pyfuse_cl.thresholds import FAR_MORE, LOOP_TURNS, WINDOW_OPS

Row = tuple[list[Any], list[int]]
"""What differs from turn to turn: NumPy's scalars, and shifts of offsets."""


class _Group(NamedTuple):
    shortcut: Shortcut
    written: list[int]  # of the cells that it is given. Their values are its first outputs.
    results: list[int]  # among the given cells, and then the new ones


class Repetition:
    """Cells go by their numbers in the log. Those of `inputs` come from before a turn, and `nexts`
    take their places in the next one. `reads` are for the host. Hold the tape's lock."""

    def __init__(
        self,
        tape: Tape,
        ops: list[LoggedOp],
        constants: list[Cell | None],
        inputs: list[int],
        nexts: list[int],
        reads: list[int],
    ) -> None:
        self.tape, self.ops, self._constants = tape, ops, constants
        self._inputs, self._results = inputs, [*nexts, *reads]
        self.points = sum([op.operation.points for op in ops])
        self._turns = min(max(WINDOW_OPS // FAR_MORE // len(ops), 1), 2 * FAR_MORE)
        self._kept = [cell for cell in constants if cell is not None]
        self._groups: dict[int, list[_Group]] = {}  # by their turns, the latest first

    def record(self, cells: Sequence[Cell], row: Row) -> list[Any]:
        """One turn, which is left pending. Returns all its cells."""
        table = self._table(cells)
        record_ops(self.ops, table, row[1], row[0])
        return table

    def _table(self, cells: Sequence[Cell]) -> list[Any]:
        table = self._constants.copy()
        for number, cell in zip(self._inputs, cells, strict=True):
            table[number] = cell
        return table

    def run(self, cells: list[Cell], rows: list[Row]) -> tuple[list[Cell], list[Cell]]:
        """Returns the next turn's cells, and the reads of each turn in order.

        Nothing else may have the value of a cell that is written, and after an error it is lost.
        """
        for cell in (*cells, *self._kept):
            stored(cell)
        reads: list[Cell] = []
        start, count = 0, len(cells)
        while start < len(rows):
            turns = self._turns if len(rows) - start >= self._turns else 1
            found = self._run_group(cells, rows[start : start + turns])
            cells, start = found[:count], start + turns
            reads += found[count:]
        return cells, reads

    def _run_group(self, cells: list[Cell], rows: list[Row]) -> list[Cell]:
        tape, inputs = self.tape, [cell.value for cell in (*cells, *self._kept)]
        shifts = [shift for row in rows for shift in row[1]]
        for group in self._groups.get(len(rows), ()):
            if group.shortcut.fits(shifts):
                break
        else:
            return self._flushed(cells, rows, inputs)
        outputs = group.shortcut.begin([scalar for row in rows for scalar in row[0]])
        try:
            group.shortcut.advance(inputs + outputs)
        except BaseException:
            self._groups.clear()
            raise
        for place, value in zip(group.written, outputs, strict=False):
            cells[place].assign(value)
        cells = cells + [new_cell(tape, value) for value in outputs[len(group.written) :]]
        if tape.is_checked:
            check_data([*inputs, *outputs], tape.pending, tape.arriving)
        tape.queue.submit()
        tape.ops += len(rows) * len(self.ops)
        tape.points += len(rows) * self.points
        return [cells[place] for place in group.results]

    def _recorded(self, cells: list[Cell], rows: list[Row]) -> tuple[list[Cell], list[Any], Any]:
        """Returns the results, and the scalars and the shifted values as a shortcut needs them."""
        firsts: list[Any] = []
        reads: list[Cell] = []
        shifted: dict[Value, list[tuple[int, int, int]]] = {}
        for turn, (scalars, shifts) in enumerate(rows):
            table = self._table(cells)
            scalars = [np.array(scalar)[()] for scalar in scalars]  # Each is known by its identity.
            for value, op in record_ops(self.ops, table, shifts, scalars):
                shifted[value] = [(at, turn * len(shifts) + n, shifts[n]) for at, n in op.shifts]
            results = [table[number] for number in self._results]
            cells = results[: len(cells)]
            reads += results[len(cells) :]
            firsts += scalars
        return cells + reads, firsts, shifted

    def _flushed(self, cells: list[Cell], rows: list[Row], inputs: list[Value]) -> list[Cell]:
        results, firsts, shifted = self._recorded(cells, rows)
        written = [place for place, cell in enumerate(cells) if cell.value is not inputs[place]]
        places = {cell: place for place, cell in enumerate(dict.fromkeys([*cells, *results]))}
        wanted = [*[cells[place] for place in written], *list(places)[len(cells) :]]
        outputs, dispatcher = [cell.value for cell in wanted], self.tape.dispatcher
        ran: list[Any] = []
        try:
            dispatcher.log = ran
            flush(self.tape, outputs, (), A_FLUSH)
        finally:
            dispatcher.log = None
        shortcut = None if None in ran else shortcut_of(ran, inputs, outputs, firsts, shifted)
        if shortcut is not None:
            group = _Group(shortcut, written, [places[cell] for cell in results])
            self._groups[len(rows)] = [group, *self._groups.get(len(rows), ())][:LOOP_TURNS]
        for cell in wanted:
            stored(cell)
        return results
