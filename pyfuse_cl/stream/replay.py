"""Records a trace's ops again on other arrays, with none of the Python that made them."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

from pyfuse_cl.stream.reading import flush_cells
from pyfuse_cl.stream.recording import add, overwrite, require
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.trace import Logged, LoggedCheck, Trace
from pyfuse_cl.stream.values import Cell, new_cell, value_in


class NotReplayableError(Exception):
    """The call did something that its ops alone cannot repeat."""


class _Op:
    __slots__ = ("cell", "cells", "offsets", "operation", "options", "scalars", "shifts", "writes")

    def __init__(self, logged: Logged, arguments: int) -> None:
        self.cell, self.writes, self.operation, self.cells, scalars, self.offsets, self.options = (
            logged
        )
        self.scalars = list(scalars)
        self.shifts = any([0 <= cell < arguments for cell in logged.cells])  # it reads an argument


class Replay:
    __slots__ = (
        "_cells",
        "_log",
        "_reservations",
        "_results",
        "_tape",
        "_written",
        "captured",
        "captured_numbers",
    )

    def __init__(self, trace: Trace, results: Sequence[Cell]) -> None:
        self._results = [trace.number(cell) for cell in results]
        if not trace.replayable or len(trace.tapes) != 1:
            raise NotReplayableError
        (self._tape,) = trace.tapes
        arguments = len(trace.arguments)
        self.captured_numbers = list(trace.captured)
        self.captured: list[weakref.ref[Cell]] = [trace.cells[number] for number in trace.captured]
        outside = {*range(arguments), *trace.captured}
        flags = {own.flag for own in trace.log if isinstance(own, LoggedCheck)}
        accounted = outside.union(self._results, trace.constants, flags)
        for number, reference in enumerate(trace.cells):
            # A new array that the function kept, or a captured one that it dropped, is its state.
            alive = reference() is not None
            if alive != (number in accounted) and (alive or number in trace.captured):
                raise NotReplayableError
        self._cells: list[Any] = [trace.constants.get(number) for number in range(len(trace.cells))]
        self._log: list[Any] = [
            _Op(own, arguments) if isinstance(own, Logged) else own for own in trace.log
        ]
        self._written = [trace.number(cell) for cell in trace.written()]
        self._reservations = []
        for counter, count, first in trace.reservations:
            uses = [
                (own.scalars, place)
                for own in self._log
                if type(own) is _Op
                for place in range(len(own.scalars))
                if own.scalars[place] is first
            ]
            if not uses:
                raise NotReplayableError
            self._reservations.append((weakref.ref(counter), count, uses))

    def run(self, arguments: list[Cell], shifts: list[int] | None) -> list[Cell] | None:
        """The results' cells. None, with nothing changed, if something that it used is gone.

        `shifts` say how much further into its cell each argument starts than it did in the trace.
        """
        cells = self._cells.copy()
        cells[: len(arguments)] = outside = arguments
        if self.captured:
            captured: list[Any] = [reference() for reference in self.captured]
            if None in captured:
                return None
            for place in range(len(captured)):
                cells[self.captured_numbers[place]] = captured[place]
            outside = arguments + captured
        counters: list[Any] = [counter() for counter, _, _ in self._reservations]
        if None in counters:
            return None
        tape = self._tape
        with tape.lock:
            store_inputs(tape, outside)
            for place in range(len(counters)):
                _, count, uses = self._reservations[place]
                first = counters[place].reserve(count)
                for scalars, position in uses:
                    scalars[position] = first
            self._record(tape, cells, shifts)
            results = [cells[number] for number in self._results]
            wanted = results + [cells[number] for number in self._written]
            cells.clear()
            flush_cells(wanted)
        return results

    def _record(self, tape: Tape, cells: list[Any], shifts: list[int] | None) -> None:
        for entry in self._log:
            if type(entry) is not _Op:
                require(cells[entry.cell], cells[entry.flag], entry.error)
                continue
            op: _Op = entry
            inputs, offsets = op.scalars.copy(), op.offsets
            for place in range(len(inputs)):
                number = op.cells[place]
                if number >= 0:
                    inputs[place] = cells[number]
            if shifts is not None and op.shifts:
                offsets = _shifted(op, shifts)
            if op.writes:
                overwrite(cells[op.cell], op.operation, tuple(inputs), offsets, op.options)
            else:
                value = add(tape, op.operation, tuple(inputs), offsets, op.options, True)
                cells[op.cell] = new_cell(tape, value)


def _shifted(op: _Op, shifts: list[int]) -> tuple[int, ...]:
    offsets = list(op.offsets)
    for place in range(len(offsets)):
        number = op.cells[place]
        if 0 <= number < len(shifts):
            offsets[place] += shifts[number]
    return tuple(offsets)


def store_inputs(tape: Tape, cells: Sequence[Cell]) -> None:
    """Keeps work from before a call out of its window. What cannot be stored fails alone, later."""
    pending = []
    for cell in cells:
        value = value_in(cell)
        if value.operation is not None and value.number is None and cell.tape is tape:
            pending.append(value)
    if pending:
        tape.flush_each((), pending)
