"""Does a trace's work again on other arrays, with none of the Python that made it.

The log is recorded again, in order, and flushed. If it has only ops, all for one device, then while
the offsets stay the same later calls only run those plans.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

from pyfuse_cl.errors import DeviceError
from pyfuse_cl.stream.cells import Cell, new_cell, value_in
from pyfuse_cl.stream.checks import not_passed
from pyfuse_cl.stream.context import current
from pyfuse_cl.stream.effects import Run
from pyfuse_cl.stream.execution import is_refusal
from pyfuse_cl.stream.flushing import flush, flush_cells, stored
from pyfuse_cl.stream.invariants import check_data
from pyfuse_cl.stream.recording import add, overwrite, record_effect, require
from pyfuse_cl.stream.retrying import A_FLUSH, submit_each
from pyfuse_cl.stream.shortcut import Shortcut, shortcut_of
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.trace import LoggedCheck, LoggedEffect, LoggedOp, Trace
from pyfuse_cl.stream.values import Check, Value
from pyfuse_cl.thresholds import FEW_ITEMS


class NotReplayableError(Exception):
    """The call did something that its ops alone cannot repeat. The message says what."""


class Replay:
    """The cells from outside are the arguments, then those that it captured, then its constants."""

    def __init__(self, trace: Trace, results: Sequence[Cell]) -> None:
        self._results = [trace.number(cell) for cell in results]
        if trace.obstacle or not trace.tapes:
            raise NotReplayableError(trace.obstacle or "it uses no array")
        # An effect may wait, and so must start with no lock held. A shortcut runs under one.
        has_effects = any([type(own) is LoggedEffect for own in trace.log])
        self._tape = None if has_effects or len(trace.tapes) > 1 else next(iter(trace.tapes))
        self._arguments = arguments = len(trace.arguments)
        self._outside = [*range(arguments), *trace.captured, *trace.constants]
        self.captured: list[weakref.ref[Cell]] = [trace.cells[number] for number in trace.captured]
        outside = {*range(arguments), *trace.captured}
        accounted = outside.union(self._results, trace.constants)
        for number, reference in enumerate(trace.cells):
            # A new array that the function kept, or a captured one that it dropped, is its state.
            alive = reference() is not None
            if alive != (number in accounted) and (alive or number in trace.captured):
                raise NotReplayableError(f"it {'keeps a new' if alive else 'drops an'} array")
        self._cells: list[Any] = [trace.constants.get(number) for number in range(len(trace.cells))]
        self._log: list[Any] = trace.log
        self._written = [trace.number(cell) for cell in trace.written()]
        self._checks = [own for own in trace.log if isinstance(own, LoggedCheck)]
        flags = sorted({own.flag for own in self._checks}) if self._tape else []
        new = [n for n in (*self._results, *flags) if n not in self._outside]
        self._outputs = list(dict.fromkeys([*self._written, *new]))
        suspects = _suspects(trace, self._outside)
        self._suspects = [suspects.get(number, 0) for number in self._outputs]
        self._shortcut: Shortcut | None = None
        self._shifts: list[int] | None = None  # of the latest call
        self._distinct = 0  # cells from outside, when the shortcut was made
        self._reservations = [(weakref.ref(own), count) for own, count, _ in trace.reservations]
        _find_draws(trace)
        for op in trace.log:
            if isinstance(op, LoggedOp):
                op.shifts = tuple([(at, n) for at, n in enumerate(op.cells) if 0 <= n < arguments])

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
        counters: list[Any] = [counter() for counter, _ in self._reservations]
        if None in counters:
            return None
        if self._tape is None:
            store_inputs(arguments)
            return self._flushed(cells, shifts, None, self._reserve(counters))
        outside = [cells[number] for number in self._outside]
        with self._tape.lock:
            inputs = self._inputs(self._tape, outside, cells)
            firsts = self._reserve(counters)
            repeats, self._shifts = shifts == self._shifts, shifts
            if not repeats:
                self._shortcut = None
            if self._shortcut is None or inputs is None:
                return self._flushed(cells, shifts, inputs if repeats else None, firsts)
            self._take_shortcut(cells, inputs, firsts)
        return [cells[number] for number in self._results]

    def _reserve(self, counters: list[Any]) -> list[Any]:
        firsts = []
        for place in range(len(counters)):
            firsts.append(counters[place].reserve(self._reservations[place][1]))
        return firsts

    def _inputs(self, tape: Tape, outside: list[Cell], cells: list[Any]) -> list[Value] | None:
        """The values from outside, stored. None if they are not fit for a shortcut."""
        inputs = []
        for cell in outside:
            if value_in(cell).buffer is None:
                store_inputs(outside)
                break
        for cell in outside:
            value = value_in(cell)
            if value.number is not None and value.buffer is None:
                stored(cell)
            if value.buffer is None or len(value.checks) > FEW_ITEMS:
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
            value = value_in(cell)
            if cell.shared or value.has_several_cells() or tape.is_read(value):
                return None
        return inputs

    def _flushed(
        self,
        cells: list[Any],
        shifts: list[int] | None,
        inputs: list[Value] | None,
        firsts: list[Any],
    ) -> list[Cell]:
        """Records and flushes the log. Given the `inputs`, it notes the plans for the next call."""
        self._record(cells, shifts, firsts)
        results = [cells[number] for number in self._results]
        wanted = [cells[number] for number in self._outputs]
        cells.clear()
        outputs = [value_in(cell) for cell in wanted]
        ran = self.flush_outputs(wanted)
        if inputs is not None:
            self._shortcut = shortcut_of(ran, inputs, outputs, firsts, {})
        return results

    def flush_outputs(self, cells: list[Cell]) -> list[Any]:
        """Work that can have a shortcut need not earn its plans. Returns those that ran."""
        tape = self._tape
        ran: list[Any] = []
        if tape is not None:
            with tape.lock:
                values = [value_in(cell) for cell in cells]
                roots = [value for value in values if value.operation and value.number is None]
                if not tape.arriving:  # or the lock would be given up
                    try:
                        tape.dispatcher.log, tape.dispatcher.is_jitted = ran, True
                        flush(tape, roots, (), A_FLUSH)
                    finally:
                        tape.dispatcher.log, tape.dispatcher.is_jitted = None, False
        flush_cells(cells)
        return ran

    def _take_shortcut(self, cells: list[Any], inputs: list[Value], firsts: list[Any]) -> None:
        """What a call writes in place cannot be taken back, so Ctrl-C waits for all of it."""
        assert self._shortcut is not None and self._tape is not None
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
        if self._tape.is_checked:
            check_data([*inputs, *outputs], self._tape.pending, self._tape.arriving)
        queue.submit()

    def _finish(self, cells: list[Any], inputs: list[Value], outputs: list[Value]) -> None:
        assert self._shortcut is not None and self._tape is not None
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
            checks += [(Check(cells[own.flag].value, own.error),) for own in self._checks]
            for place in range(len(outputs)):
                outputs[place].checks = _chosen(checks, self._suspects[place])

    def _record(self, cells: list[Any], shifts: list[int] | None, firsts: list[Any]) -> None:
        stream = current.get().number
        for entry in self._log:
            if type(entry) is LoggedOp:
                op: LoggedOp = entry
                if self._tape is None:
                    with op.tape.lock:
                        _record_op(op, cells, shifts, firsts, stream)
                else:
                    _record_op(op, cells, shifts, firsts, stream)
            elif type(entry) is LoggedCheck:
                require(cells[entry.cell], cells[entry.flag], entry.error)
            else:
                _record_effect(entry, cells, shifts)


def _record_op(
    op: LoggedOp, cells: list[Any], shifts: list[int] | None, firsts: list[Any], stream: int
) -> None:
    inputs, offsets = op.scalars.copy(), op.offsets
    for place in range(len(inputs)):
        number = op.cells[place]
        if number >= 0:
            inputs[place] = cells[number]
    for place, number in op.draws:
        inputs[place] = firsts[number]
    if shifts is not None:
        for place, number in op.shifts:
            offsets = (*offsets[:place], offsets[place] + shifts[number], *offsets[place + 1 :])
    if op.writes:
        overwrite(cells[op.cell], op.operation, tuple(inputs), offsets, op.options, stream, False)
    else:
        value = add(op.tape, op.operation, tuple(inputs), offsets, op.options, stream, False)
        cells[op.cell] = new_cell(op.tape, value)


def record_ops(
    ops: list[LoggedOp], cells: list[Any], shifts: list[int], firsts: list[Any]
) -> list[tuple[Value, LoggedOp]]:
    """Under their tape's lock. Returns those with shifts, each with its value."""
    stream, shifted = current.get().number, []
    for op in ops:
        _record_op(op, cells, shifts, firsts, stream)
        if op.shifts:
            shifted.append((value_in(cells[op.cell]), op))
    return shifted


def _record_effect(logged: LoggedEffect, cells: list[Any], shifts: list[int] | None) -> None:
    for number in logged.dropped:
        cells[number] = None
    further = dict(enumerate(shifts or ()))
    parts = [
        [Run(cells[number], start + further.get(number, 0), size) for number, start, size in part]
        for part in logged.parts
    ]
    for place, cell in record_effect(logged.effect, parts).items():
        cells[logged.outputs[place]] = cell


def _find_draws(trace: Trace) -> None:
    """Tells each op which of its scalars are the positions that a generator reserved."""
    reservations = {id(first): number for number, (_, _, first) in enumerate(trace.reservations)}
    unused = set(reservations.values())
    for op in trace.log if reservations else ():
        if isinstance(op, LoggedOp):
            numbers = [reservations.get(id(scalar)) for scalar in op.scalars]
            op.draws = tuple([(at, own) for at, own in enumerate(numbers) if own is not None])
            unused.difference_update(numbers)
    if unused:
        raise NotReplayableError("it draws random numbers on the host")


def _suspects(trace: Trace, outside: list[int]) -> dict[int, int]:
    """For each cell, a bit for each outside cell and then each check that its value comes from."""
    bits = {number: 1 << place for place, number in enumerate(outside)}
    bit = 1 << len(outside)
    for own in trace.log:
        if isinstance(own, LoggedCheck):
            bits[own.cell] |= bit
            bit *= 2
        elif isinstance(own, LoggedOp):
            found = 0
            for number in own.cells:
                found |= bits.get(number, 0)
            bits[own.cell] = found
    return bits


def _chosen(checks: list[tuple[Check, ...]], bits: int) -> tuple[Check, ...]:
    found = [check for place, own in enumerate(checks) if bits >> place & 1 for check in own]
    return not_passed(dict.fromkeys(found))


def store_inputs(cells: Sequence[Cell]) -> None:
    """Keeps work from before a call out of its window. What cannot be stored fails alone, later."""
    pending: dict[Tape, list[Value]] = {}
    for cell in cells:
        value = value_in(cell)
        if value.operation is not None and value.number is None:
            pending.setdefault(cell.tape, []).append(value)
    for tape, values in pending.items():
        with tape.lock:
            submit_each(tape, (), values, A_FLUSH)
