"""Traces one turn, changing nothing, and makes of it what can repeat that turn."""

from __future__ import annotations

import ast
import inspect
import operator
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np

from pyfuse_cl.handle import Array
from pyfuse_cl.handle.access import cell_of, form_of, offset_of
from pyfuse_cl.handle.base import is_any_array, selection_of
from pyfuse_cl.handle.form import Form
from pyfuse_cl.loops import reader
from pyfuse_cl.loops.iterables import Pattern, Remainder
from pyfuse_cl.loops.values import UnsupportedError
from pyfuse_cl.stream import tape_for
from pyfuse_cl.stream.repetition import Repetition
from pyfuse_cl.stream.trace import LoggedCheck, LoggedOp, Trace
from pyfuse_cl.turns.arrays import Inputs, tracing, width_of
from pyfuse_cl.turns.evaluation import Evaluator, Scope
from pyfuse_cl.turns.host import AHEAD, HostCode, HostValue, fingerprint
from pyfuse_cl.turns.objects import Objects
from pyfuse_cl.turns.operations import Operations
from pyfuse_cl.turns.state import Lessons, StartAgainError, State

MOST_PASSES = 32
MOST_COPIED = 32  # times a turn's points. Each batch works on copies of the arrays that it writes.


@dataclass
class Result:
    """An array that a turn leaves in a variable."""

    origin: int  # among the turn's inputs, or -1 if it is new
    cell: int
    form: Form
    offset: int
    shift: int  # which of the turn's shifts moves it, or -1
    width: int
    whole: Form  # of the array that owns its cell


@dataclass
class Turn:
    pattern: Pattern
    enter: Callable[[list[Any]], Any]  # See `host.py`.
    signature: list[Hashable]  # of its `Inputs`
    filled: list[bool]  # for each array on the host, whether effects change it
    repetition: Repetition
    written: set[int]  # the slots that some turn writes
    moves: list[int]  # for each input, the one that takes its place in the next turn, or -1
    results: list[Result]
    reads: list[int]  # the cells of the numbers that each turn gives the host,
    lasts: list[int]  # and those that only the last one does
    dtypes: list[Any]  # of them all
    tests_late: bool
    numbers: dict[Hashable, Any]  # that it found, by path


def traced(
    loop: ast.For | ast.While,
    frame: FrameType,
    remainder: Remainder,
    earlier: list[Turn],
    is_users_file: Callable[[str], bool],
) -> Turn:
    """A number that was another in an `earlier` trace is taken to vary."""
    lessons = Lessons()
    for _ in range(MOST_PASSES):
        found = reader.first_steps(frame, remainder.leaves)
        try:
            return _Pass(found, lessons, is_users_file).turn(loop, remainder.pattern, earlier)
        except StartAgainError:
            continue
        except UnsupportedError:
            if lessons.fixes_masks or not lessons.has_masks:
                raise
            lessons.fixes_masks = True
    raise UnsupportedError("types that never settle")


class _Pass:
    def __init__(self, found: list[Any], lessons: Lessons, is_users_file: Any) -> None:
        self.code, self.trace, self.tape = HostCode(found), Trace(), tape_for(None)
        self.trace.reads_checks = True
        self.state = State(self.code, Inputs(True), lessons)
        self.operations = Operations(self.state, self.trace, self.tape)
        self.objects = Objects(self.operations)
        self.evaluator = Evaluator(self.objects, is_users_file)

    def _step(self, number: int) -> HostValue:
        return self.objects.holder(operator.getitem, self.code.found, number)

    def _scope(self) -> Scope:
        frame = self.code.found.sample[reader.FRAME]
        code, own = frame.f_code, self._step(reader.LOCALS)
        names = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
        if not code.co_flags & inspect.CO_OPTIMIZED:
            if frame.f_locals is not frame.f_globals:
                raise UnsupportedError("a loop in the body of a class")
            names = set()
        return Scope(code, self._step(reader.GLOBALS), dict.fromkeys(names, own).get, {})

    def _item(self, pattern: Pattern) -> Any:
        kind, *parts = pattern
        if kind in ("zip", "enumerate"):
            return tuple(map(self._item, parts))
        if kind == "product":
            raise UnsupportedError("a loop over a product")
        code, leaves = self.code, self._step(reader.ITERATED)
        start, step = (
            code.apply(operator.getitem, leaves, (parts[0], x)) for x in ("start", "step")
        )
        place = code.apply(operator.add, start, code.apply(operator.mul, step, code.turn))
        if kind == "range":
            return place
        return self.objects.item(self.state.read(leaves, (parts[0], "items")), place)

    def turn(self, loop: ast.For | ast.While, pattern: Pattern, earlier: list[Turn]) -> Turn:
        try:
            with tracing(self.trace), np.errstate(all="ignore"):
                self.evaluator.turn(loop, pattern and self._item(pattern), self._scope())
                self.evaluator.line = self.evaluator.line._replace(number=loop.lineno)
                self._learn(earlier)
                changes, nexts = self.state.changes(), self._nexts()
            return self._finished(pattern, changes, nexts)
        except StartAgainError:
            raise
        except Exception as error:
            construct = error.args[0] if type(error) is UnsupportedError else repr(error)
            raise UnsupportedError(f"{construct}, at {self.evaluator.line}") from None

    def _learn(self, earlier: list[Turn]) -> None:
        stages = self.state.lessons.stages
        changed = [
            path
            for path, number in self.state.numbers.items()
            for turn in earlier
            if path not in stages
            and fingerprint(turn.numbers.get(path, number)) != fingerprint(number)
        ]
        if changed:
            stages |= dict.fromkeys(changed, AHEAD)
            raise StartAgainError

    def _nexts(self) -> list[Array]:
        """What each input will be in the next turn, which must be laid out just as it is."""
        inputs, found = self.state.inputs, {}
        for old, new in self.state.carries():
            if type(old) is HostValue:
                self.code.set_next(old, self.code.typed(new) if type(new) is HostValue else new)
                if old.device is not None:
                    found[id(old.device)] = self.operations.numbers.on_device(new, old.device.dtype)
            else:
                found[id(old)] = new
        nexts = [found.get(id(x), x) for x in inputs.arrays]
        slots: dict[Any, int] = {}
        signature = [
            (slots.setdefault(cell_of(x), len(slots)), form_of(x), offset_of(x), cell_of(x).size)
            for x in nexts
        ]
        if signature != inputs.signature() or any(map(self.objects.subscripts.shift_of, nexts)):
            raise UnsupportedError("arrays whose shapes or aliases change from turn to turn")
        return nexts

    def _result(self, x: Array, shifts: list[HostValue]) -> Result:
        if selection_of(x) is not None:
            raise UnsupportedError("a selection by a mask that outlives the turn")
        shift, cell = self.objects.subscripts.shift_of(x), self.trace.number(cell_of(x).storage)
        place = -1 if shift is None else shifts.index(shift)
        whole = self.operations.wholes.get(cell, form_of(x))
        return Result(self._origin(x), cell, form_of(x), offset_of(x), place, width_of(x), whole)

    def _origin(self, x: Array) -> int:
        return next((n for n, given in enumerate(self.state.inputs.arrays) if given is x), -1)

    def _ops(self, shifts: list[HostValue]) -> list[LoggedOp]:
        """With cells in the place of their stand-ins. Each check becomes a test."""
        moving, ops = self.objects.subscripts.shifts, []
        for op in self.trace.log:
            if isinstance(op, LoggedCheck):
                self.code.require("not {}", self.code.fetch(0, op.flag))
            elif isinstance(op, LoggedOp):
                pairs = [(at, moving[cell]) for at, cell in enumerate(op.cells) if cell in moving]
                op.shifts = tuple([(at, shifts.index(shift)) for at, (_, shift) in pairs])
                op.cells = tuple([moving.get(cell, [cell])[0] for cell in op.cells])
                op.cell = moving.get(op.cell, [op.cell])[0]
                ops.append(op)
        return ops

    def _finished(self, pattern: Pattern, changes: list[Any], nexts: list[Array]) -> Turn:
        trace, state, inputs = self.trace, self.state, self.state.inputs
        shifts = list(
            dict.fromkeys([shift for _, shift in self.objects.subscripts.shifts.values()])
        )
        ops, arrays = self._ops(shifts), dict[int, tuple[int, Result]]()

        def text(x: Array) -> str:
            return f"arrays[{arrays.setdefault(id(x), (len(arrays), self._result(x, shifts)))[0]}]"

        row = (self.operations.numbers.scalars, shifts)
        enter, each, once = self.code.compiled((state.arrays, state.hosts), row, changes, text)
        reads, lasts = (
            [x.device if type(x.device) is int else trace.number(cell_of(x.device)) for x in part]
            for part in (each, once)
        )
        given = [trace.number(cell) for cell in inputs.cells]
        taken = [trace.number(cell) for cell in dict.fromkeys(map(cell_of, nexts))]
        trace.constants |= {trace.number(cell): cell for cell in self.operations.tables}
        if trace.obstacle or not ops or not {*given, *trace.constants}.issuperset(trace.captured):
            raise UnsupportedError(trace.obstacle or "a turn with no work for the device")
        results = [result for _, result in arrays.values()]
        if not trace.constants.keys().isdisjoint([*taken, *[x.cell for x in results]]):
            raise UnsupportedError("a table of the device's that outlives the turn")
        written = {given.index(op.cell) for op in ops if op.writes and op.cell in given}
        for _ in given:  # A cell may come to a slot that is written, some turns later.
            written |= {given.index(taken[slot]) for slot in written if taken[slot] in given}
        if any(
            [inputs.slots[n] in written or nexts[n] is not inputs.arrays[n] for n in state.masks]
        ):
            raise UnsupportedError("the length of a selection by a mask that changes")
        points = sum([op.operation.points for op in ops])
        if sum([inputs.cells[slot].size for slot in written]) > MOST_COPIED * points:
            raise UnsupportedError("a write to a small part of a very large array")
        constants = [trace.constants.get(number) for number in range(len(trace.cells))]
        return Turn(
            pattern,
            enter,
            inputs.signature(),
            [bool(x.roots & state.filled) for x in state.hosts],
            Repetition(self.tape, ops, constants, given, taken, reads),
            written,
            [self._origin(x) for x in nexts],
            results,
            reads,
            lasts,
            [x.device.dtype if is_any_array(x.device) else None for x in (*each, *once)],
            self.objects.tests_late,
            state.numbers,
        )
