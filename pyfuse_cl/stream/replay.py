"""Runs a trace's launches again on other arrays, with no recording and no plan lookup."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfuse_cl.errors import DeviceError
from pyfuse_cl.graph import Kind
from pyfuse_cl.stream.checks import inherit_checks
from pyfuse_cl.stream.counters import Counter
from pyfuse_cl.stream.reading import stored
from pyfuse_cl.stream.selection import select
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.trace import Trace
from pyfuse_cl.stream.values import Cell, Check, Value


class NotReplayableError(Exception):
    """The call did something that launches alone cannot repeat."""


class Replay:
    """A trace's outside cells are numbered: first its arguments, then those that it captured."""

    def __init__(self, trace: Trace, results: Sequence[Cell]) -> None:
        if not trace.replayable or len(trace.tapes) != 1:
            raise NotReplayableError
        (self._tape,) = trace.tapes
        outside: list[Cell] = list(trace.arguments)
        origins: dict[Value, int] = {}
        for value, source in trace.sources.items():
            if not isinstance(source, int):
                captured = source()
                if captured is None:  # The function dropped it, and so will use another next time.
                    raise NotReplayableError
                source = len(outside)
                outside.append(captured)
            origins[value] = source
        self.captured = [weakref.ref(cell) for cell in outside[len(trace.arguments) :]]
        places = {cell.storage: number for number, cell in enumerate(outside)}
        writes = {origins[old]: outside[origins[old]].value for old in trace.overwritten}
        fresh = [cell.value for cell in results if cell.storage not in places]
        flags = [flag for _, flag, _ in trace.checks]
        wanted = {*fresh, *writes.values(), *flags}
        escaped = (v.live and v not in wanted for v in (*trace.ops, *trace.uploads))
        if any(escaped) or not all(value in trace.ops for value in wanted):
            raise NotReplayableError

        twins, holders = _twins(trace, self._tape)
        pending = [twins[v] for v, op in trace.ops.items() if op[0].kind is not Kind.EMPTY]
        with self._tape.lock:
            selection = select(pending, [twins[v] for v in wanted], (), self._tape.target)
            self._executable = self._tape.executables.get(selection)
        self._constants = self._executable.pack(selection.scalars)
        self._scalars = selection.scalars
        self._reservations = _reservations(trace, selection.scalars)
        self._window = selection.window()
        node = {twin: number for number, twin in enumerate(selection.values)}
        self._inputs = [(node[twins[v]], at) for v, at in origins.items() if twins[v] in node]
        self._uploads = [(node[twins[v]], holders[v]) for v in trace.uploads if twins[v] in node]
        # A wanted value that nothing was written to is in no window, and gets a slot after it.
        slots = {v: node.setdefault(twins[v], len(node)) for v in wanted}
        self._slots = len(node)
        self._temporary = Value(0, np.dtype(bool))  # stands for each value that nobody will see
        empty = {v: op[0] for v, op in trace.ops.items() if op[0].kind is Kind.EMPTY}
        self._outputs = [(slot, v.size, v.dtype, empty.get(v)) for v, slot in slots.items()]
        self._writes = [(slots[value], at) for at, value in writes.items()]
        self._results = [
            (True, places[cell.storage]) if cell.storage in places else (False, slots[cell.value])
            for cell in results
        ]
        self._checks = [
            (node[twins[suspect]], slots[flag], check.error)
            for suspect, flag, check in trace.checks
            if twins[suspect] in node
        ]

    def __call__(self, outside: Sequence[Cell]) -> list[Cell] | None:
        """The results' cells. None, with nothing changed, if these cells do not fit the plan."""
        tape = self._tape
        for _, at in self._inputs:
            if outside[at].value.buffer is None:
                return self(outside) if self._prepare(outside) else None
        with tape.lock:
            counters = [counter() for counter, _, _ in self._reservations]
            if None in counters or (self._writes and not self._may_overwrite(outside)):
                return None
            values = [self._temporary] * self._slots
            suspect = bool(self._checks)
            for slot, at in self._inputs:
                value = values[slot] = outside[at].value
                if value.buffer is None:  # Another thread has just written to it.
                    return None
                if value.checks:
                    suspect = True
            for slot, cell in self._uploads:
                values[slot] = cell.value
            for slot, size, dtype, unwritten in self._outputs:
                values[slot] = Value(size, dtype, unwritten)
            if suspect:
                self._attach_checks(values)
            self._run(values, self._renewed(counters) if counters else self._constants, outside)
        return [outside[at] if old else Cell(tape, values[at]) for old, at in self._results]

    def _prepare(self, outside: Sequence[Cell]) -> bool:
        """Store the inputs. If one cannot be, ordinary recording knows whom to blame."""
        with self._tape.lock:
            cells = [outside[at] for _, at in self._inputs]
            for cell in cells:
                if cell.value in self._tape.arriving:
                    self._tape.wait_for(self._tape.arriving[cell.value][0])
            self._tape.flush_each([c.value for c in cells if c.value.instruction], ())
            if any(c.value.buffer is None and c.value.instruction is None for c in cells):
                return False
            for cell in cells:
                stored(cell)
        return True

    def _may_overwrite(self, outside: Sequence[Cell]) -> bool:
        if len(set(outside)) < len(outside) or any(outside[at].shared for _, at in self._writes):
            return False
        tape = self._tape
        old = {outside[at].value for _, at in self._writes}
        if any(not old.isdisjoint(value.inputs) for value in tape.pending):
            tape.flush_each((), [value for value in tape.pending if value.live])
            return all(old.isdisjoint(value.inputs) for value in tape.pending)
        return True

    def _attach_checks(self, values: list[Value]) -> None:
        """Pass checks down the window, through stand-ins for the values that are never made."""
        carriers: list[Value] = []
        for node, value in zip(self._window, values, strict=False):
            carrier = Value(0, node.dtype, None, tuple(carriers[x] for x in node.inputs if x >= 0))
            carrier.checks = value.checks
            carriers.append(carrier)
        for suspect, flag, error in self._checks:
            carriers[suspect].checks += (Check(Cell(self._tape, values[flag]), error),)
        inherit_checks(carriers, self._tape.queue)
        for slot, *_ in self._outputs:
            if slot < len(carriers) and all(slot != flag for _, flag, _ in self._checks):
                values[slot].checks = carriers[slot].checks

    def _renewed(self, counters: Sequence[Counter | None]) -> list[bytes]:
        for counter, (_, count, slots) in zip(counters, self._reservations, strict=True):
            assert counter is not None
            first = counter.reserve(count)
            for slot in slots:
                self._scalars[slot] = first
        return self._executable.pack(self._scalars)

    def _run(self, values: list[Value], constants: list[bytes], outside: Sequence[Cell]) -> None:
        try:
            self._executable.run(values, constants)
        except BaseException as cause:
            # Part of the call has run, and what it wrote in place cannot be taken back.
            for _, at in self._writes:
                error = DeviceError("a jitted call failed while it was updating this array")
                error.__cause__ = cause
                outside[at].assign(failed := Value(outside[at].size, outside[at].dtype))
                failed.fail(error)
            raise
        for slot, at in self._writes:
            outside[at].assign(values[slot])
        self._tape.queue.submit()


def _reservations(
    trace: Trace, scalars: Sequence[Any]
) -> list[tuple[weakref.ref[Counter], int, list[int]]]:
    """Each counter that the call advanced, by how much, and the scalars that took its position."""
    recorded = {id(x) for _, inputs, _ in trace.ops.values() for x in inputs}
    if any(id(first) not in recorded for _, _, first in trace.reservations):
        raise NotReplayableError
    return [
        (weakref.ref(counter), count, [n for n, scalar in enumerate(scalars) if scalar is first])
        for counter, count, first in trace.reservations
    ]


def _twins(trace: Trace, tape: Tape) -> tuple[dict[Value, Value], dict[Value, Cell]]:
    """A copy of the traced graph to plan with, and the cells that keep its inputs from reuse."""
    twins = {value: Value(value.size, value.dtype) for value in (*trace.sources, *trace.uploads)}
    holders = {v: Cell(tape, twin) for v, twin in twins.items() if v not in trace.overwritten}
    for value, host in trace.uploads.items():
        twins[value].buffer = tape.queue.upload(host)
    for value, (instruction, inputs, options) in trace.ops.items():
        own = tuple(twins[x] if type(x) is Value else x for x in inputs)
        twins[value] = Value(value.size, value.dtype, instruction, own, options)
    return twins, holders
