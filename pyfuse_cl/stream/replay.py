"""Does a trace's work again on other arrays, with none of the Python that made it.

The ops are recorded and flushed. While the offsets stay the same, later calls only run those plans.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

from pyfuse_cl.errors import DeviceError
from pyfuse_cl.stream.checks import MOST_UNREAD_CHECKS, not_passed
from pyfuse_cl.stream.execution import is_refusal
from pyfuse_cl.stream.reading import flush_cells, stored
from pyfuse_cl.stream.recording import add, overwrite, require
from pyfuse_cl.stream.shortcut import Shortcut, shortcut_of
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.trace import Logged, LoggedCheck, Trace
from pyfuse_cl.stream.values import Cell, Check, Value, new_cell, value_in


class NotReplayableError(Exception):
    """The call did something that its ops alone cannot repeat. The message says what."""


class _Op:
    __slots__ = ("cell", "cells", "offsets", "operation", "options", "scalars", "shifts", "writes")

    def __init__(self, logged: Logged, arguments: int) -> None:
        self.cell, self.writes, self.operation, self.cells, scalars, self.offsets, self.options = (
            logged
        )
        self.scalars = list(scalars)
        self.shifts = any([0 <= cell < arguments for cell in logged.cells])  # it reads an argument


class Replay:
    """The cells from outside are the arguments, then those that it captured, then its constants."""

    __slots__ = (
        "_arguments",
        "_cells",
        "_checks",
        "_distinct",
        "_log",
        "_outputs",
        "_outside",
        "_reservations",
        "_results",
        "_shifts",
        "_shortcut",
        "_suspects",
        "_tape",
        "_written",
        "captured",
    )

    def __init__(self, trace: Trace, results: Sequence[Cell]) -> None:
        self._results = [trace.number(cell) for cell in results]
        if trace.obstacle or len(trace.tapes) != 1:
            raise NotReplayableError(trace.obstacle or f"it uses {len(trace.tapes)} devices")
        (self._tape,) = trace.tapes
        self._arguments = arguments = len(trace.arguments)
        self._outside = [*range(arguments), *trace.captured, *trace.constants]
        self.captured: list[weakref.ref[Cell]] = [trace.cells[number] for number in trace.captured]
        outside = {*range(arguments), *trace.captured}
        flags = {own.flag for own in trace.log if isinstance(own, LoggedCheck)}
        accounted = outside.union(self._results, trace.constants, flags)
        for number, reference in enumerate(trace.cells):
            # A new array that the function kept, or a captured one that it dropped, is its state.
            alive = reference() is not None
            if alive != (number in accounted) and (alive or number in trace.captured):
                raise NotReplayableError(f"it {'keeps a new' if alive else 'drops an'} array")
        self._cells: list[Any] = [trace.constants.get(number) for number in range(len(trace.cells))]
        self._log: list[Any] = [
            _Op(own, arguments) if isinstance(own, Logged) else own for own in trace.log
        ]
        self._written = [trace.number(cell) for cell in trace.written()]
        self._checks = [own for own in trace.log if isinstance(own, LoggedCheck)]
        new = [n for n in (*self._results, *sorted(flags)) if n not in self._outside]
        self._outputs = list(dict.fromkeys([*self._written, *new]))
        suspects = _suspects(trace, self._outside)
        self._suspects = [suspects.get(number, 0) for number in self._outputs]
        self._shortcut: Shortcut | None = None
        self._shifts: list[int] | None = None  # of the latest call
        self._distinct = 0  # cells from outside, when the shortcut was made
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
                raise NotReplayableError("it draws random numbers on the host")
            self._reservations.append((weakref.ref(counter), count, uses))

    def run(self, arguments: list[Cell], shifts: list[int] | None) -> list[Cell] | None:
        """The results' cells. None, with nothing changed, if something that it used is gone.

        `shifts` say how much further into its cell each argument starts than it did in the trace.
        """
        cells = self._cells.copy()
        cells[: len(arguments)] = arguments
        for place in range(len(self.captured)):
            if (cell := self.captured[place]()) is None:
                return None
            cells[self._outside[len(arguments) + place]] = cell
        counters: list[Any] = [counter() for counter, _, _ in self._reservations]
        if None in counters:
            return None
        outside = [cells[number] for number in self._outside]
        with self._tape.lock:
            inputs = self._inputs(outside, cells)
            firsts = []
            for place in range(len(counters)):
                firsts.append(counters[place].reserve(self._reservations[place][1]))
            repeats, self._shifts = shifts == self._shifts, shifts
            if not repeats:
                self._shortcut = None
            if self._shortcut is None or inputs is None:
                return self._flushed(cells, inputs if repeats else None, firsts)
            self._take_shortcut(cells, inputs, firsts)
        return [cells[number] for number in self._results]

    def _inputs(self, outside: list[Cell], cells: list[Any]) -> list[Value] | None:
        """The values from outside, stored. None if they are not fit for a shortcut."""
        tape, inputs = self._tape, []
        for cell in outside:
            if value_in(cell).buffer is None:
                store_inputs(tape, outside)
                break
        for cell in outside:
            value = value_in(cell)
            if value.number is not None and value.buffer is None:
                stored(cell)
            if value.buffer is None or len(value.checks) > MOST_UNREAD_CHECKS:
                return None
            inputs.append(value)
        if self._shortcut is None:
            self._distinct = len(set(outside))
            if not set(outside[self._arguments :]).isdisjoint(outside[: self._arguments]):
                return None
        elif self._written and self.captured and len(set(outside)) != self._distinct:
            return None
        for number in self._written:
            cell = cells[number]
            if cell.shared or tape.is_read(value_in(cell)):
                return None
        return inputs

    def _flushed(
        self, cells: list[Any], inputs: list[Value] | None, firsts: list[Any]
    ) -> list[Cell]:
        """Records and flushes the ops. Given the `inputs`, it notes the plans for the next call."""
        tape = self._tape
        for place in range(len(firsts)):
            for scalars, position in self._reservations[place][2]:
                scalars[position] = firsts[place]
        self._record(tape, cells, self._shifts)
        results = [cells[number] for number in self._results]
        wanted = [cells[number] for number in self._outputs]
        cells.clear()
        outputs = [value_in(cell) for cell in wanted]
        ran = flush_planned(tape, wanted)
        if inputs is not None:
            self._shortcut = shortcut_of(ran, inputs, outputs, firsts)
        return results

    def _take_shortcut(self, cells: list[Any], inputs: list[Value], firsts: list[Any]) -> None:
        """What a call writes in place cannot be taken back, so Ctrl-C waits for all of it."""
        assert self._shortcut is not None
        outputs, queue = self._shortcut.begin(firsts), self._tape.queue
        before = queue.commands.launches
        try:
            self._finish(cells, inputs, outputs)
        except BaseException as error:
            cause = error
            if not is_refusal(error):
                try:
                    self._finish(cells, inputs, outputs)
                except Exception as failure:
                    cause = failure
                else:
                    raise
            self._shortcut = None
            for number in self._written:
                if queue.commands.launches > before or value_in(cells[number]).buffer is None:
                    lost = DeviceError("a jitted call failed while it was updating this array")
                    lost.__cause__ = cause
                    value_in(cells[number]).fail(lost)
            raise
        queue.submit()

    def _finish(self, cells: list[Any], inputs: list[Value], outputs: list[Value]) -> None:
        assert self._shortcut is not None
        self._shortcut.advance(inputs + outputs)
        for place in range(len(outputs)):
            number, value = self._outputs[place], outputs[place]
            if value.buffer is None:
                raise DeviceError("a launch was refused, just after an interruption")
            if place < len(self._written):
                cells[number].assign(value)
            else:
                cells[number] = new_cell(self._tape, value)
        suspect = bool(self._checks)
        for value in inputs:
            suspect = suspect or bool(value.checks)
        if suspect:
            checks = [value.checks for value in inputs]
            checks += [(Check(cells[own.flag], own.error),) for own in self._checks]
            for place in range(len(outputs)):
                outputs[place].checks = _chosen(checks, self._suspects[place])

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
                overwrite(cells[op.cell], op.operation, tuple(inputs), offsets, op.options, False)
            else:
                value = add(tape, op.operation, tuple(inputs), offsets, op.options, False)
                cells[op.cell] = new_cell(tape, value)


def _suspects(trace: Trace, outside: list[int]) -> dict[int, int]:
    """For each cell, a bit for each outside cell and then each check that its value comes from."""
    bits = {number: 1 << place for place, number in enumerate(outside)}
    bit = 1 << len(outside)
    for own in trace.log:
        if isinstance(own, LoggedCheck):
            bits[own.cell] |= bit
            bit *= 2
        else:
            found = 0
            for number in own.cells:
                found |= bits.get(number, 0)
            bits[own.cell] = found
    return bits


def _chosen(checks: list[tuple[Check, ...]], bits: int) -> tuple[Check, ...]:
    found = [check for place, own in enumerate(checks) if bits >> place & 1 for check in own]
    return not_passed(dict.fromkeys(found))


def flush_planned(tape: Tape, cells: list[Cell]) -> list[Any]:
    """Flushes work that is said to repeat, so its plans need not be earned. Returns what ran."""
    dispatcher = tape.dispatcher
    with tape.lock:
        ran: list[Any] = []
        roots = [value_in(cell) for cell in cells if cell.tape is tape]
        if not tape.arriving:  # or the lock would be given up
            try:
                dispatcher.log = ran
                tape.flush([value for value in roots if value.operation and value.number is None])
            finally:
                dispatcher.log = None
    flush_cells(cells)
    return ran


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
