"""Chooses which pending values a flush computes, and which of them it stores."""

from __future__ import annotations

from collections.abc import Collection

from pyfuse_cl import thresholds
from pyfuse_cl.stream.values import FOREVER, Value
from pyfuse_cl.target import Target
from pyfuse_cl.thresholds import FAR_MORE

# A value's marks
_ROOT = 1
_OPTIONAL = 2
_BLOCKED = 4
_USED = 8  # read by what runs
_HELD = 16  # read by what remains
_REMAINS = 32
_KEPT = 64
_SEEN = 128
_TAINTED = 256
_EXPANDING = 512


class Selector:
    """Leaves its findings in the values, under a new stamp each time. Use it under the tape's lock.

    `select` gives each value that runs its `index`, and those and their inputs their `last_use`.
    """

    def __init__(self, target: Target) -> None:
        self._target = target
        self._large = min(target.memory_bytes // 32, target.max_buffer_bytes)
        self._stamp = 0
        self._left = 0
        self._measured = False
        self.suspect = False  # something that runs, or that it reads, has a check or an error

    def _marks(self, value: Value) -> int:
        return value.marks if value.stamp == self._stamp else 0

    def _mark(self, value: Value, marks: int) -> None:
        if value.stamp == self._stamp:
            value.marks |= marks
        else:
            value.stamp, value.marks = self._stamp, marks

    def _mark_inputs(self, value: Value, marks: int) -> None:
        for source in value.inputs:
            if type(source) is Value:
                self._mark(source, marks)

    def select(
        self,
        pending: list[Value],
        roots: Collection[Value],
        optional: Collection[Value],
        blocked: Collection[Value],
        low_memory: bool,
    ) -> list[Value]:
        """The work that stores `roots`, and those of `optional` that are worth their memory.

        Whatever it computes that is needed later is stored too, on the same condition. The
        `blocked` values, of which no root is one, cannot run yet. `low_memory` stores the least.
        """
        joined: list[Value] = []
        while True:
            self._stamp += 1
            for value in roots:
                self._mark(value, _ROOT)
            for value in optional:
                self._mark(value, _OPTIONAL)
            for value in joined:
                self._mark(value, _OPTIONAL)
            for value in blocked:
                self._mark(value, _BLOCKED)
            chosen = self._walk(pending, low_memory)
            if not (self._left and self._add_companions(pending, chosen, joined)):
                if self._number(chosen) and not self._measured:
                    self._find_expanding(pending, low_memory)
                return chosen

    def _walk(self, pending: list[Value], low_memory: bool) -> list[Value]:
        chosen: list[Value] = []
        deferred_from = thresholds.RECOMPUTED_BYTES
        self._left, self._measured = 0, False
        for value in reversed(pending):
            if value.operation is None:
                continue
            marks = self._marks(value)
            run = marks & _USED != 0
            value.stays = False
            if marks & _ROOT:
                run = True
                self._mark(value, _KEPT)
            elif marks & _HELD or value.is_live():
                store = run or marks & (_OPTIONAL | _BLOCKED) == _OPTIONAL
                if store and value.nbytes >= deferred_from:
                    if not self._measured:
                        self._find_expanding(pending, low_memory)
                    if value.marks & _EXPANDING:
                        store, value.stays = False, run
                        value.deferrals += not run
                if store:
                    run = True
                    self._mark(value, _KEPT)
                else:
                    self._left += 1
                    self._mark(value, _REMAINS)
                    self._mark_inputs(value, _HELD)
            if run:
                chosen.append(value)
                self._mark_inputs(value, _USED)
        chosen.reverse()
        return chosen

    def _find_expanding(self, pending: list[Value], low_memory: bool) -> None:
        """Marks values that are better computed again than stored, such as all-pairs differences.

        Each is passed over only so many times, or a loop that builds on one would never be cut.
        Nor is one that many writes made: they could not work in place across a cut.
        """
        self._measured = True
        largest = self._target.max_buffer_bytes
        found: dict[Value, tuple[int, int]] = {}  # the largest array behind each, and its age
        for value in pending:
            operation = value.operation
            if operation is None:
                continue
            behind, age = 0, FAR_MORE * value.deferrals
            for operand in value.inputs:
                if type(operand) is Value:
                    source: Value = operand
                    theirs, older = found.get(source) or (source.size, 0)
                    behind, age = max(behind, theirs), max(age, older)
            behind, age = value.size if operation.dear else behind, age + operation.structure.writes
            found[value] = behind, age
            patience = FAR_MORE * (16 if value.nbytes > self._large else 2)
            cheaper = (value.size - 1) // FAR_MORE >= behind and age < patience
            if cheaper or (low_memory and not operation.dear) or value.nbytes > largest:
                self._mark(value, _EXPANDING)

    def _add_companions(
        self, pending: list[Value], chosen: list[Value], joined: list[Value]
    ) -> bool:
        """What must run with the chosen values: their checks, and readers of what they overwrite.

        A reader that stayed pending would turn a small write into a copy of the whole array.
        """
        count, any_tainted = len(joined), False
        for value in chosen:
            for check in value.checks:
                if check.flag is not None:
                    self._join(check.flag, joined)
            if value.overwrites:
                for operand in value.inputs:
                    if type(operand) is Value:
                        source: Value = operand
                        if source.marks & _HELD and not source.is_live():
                            source.marks |= _TAINTED
                            any_tainted = True
        if any_tainted:
            for value in pending:
                if self._marks(value) & _REMAINS and self._reads_tainted(value):
                    value.marks |= _TAINTED
                    if value.is_live():
                        self._join(value, joined)
        return len(joined) > count

    def _reads_tainted(self, value: Value) -> bool:
        for source in value.inputs:
            if type(source) is Value and self._marks(source) & _TAINTED:
                return True
        return False

    def _join(self, value: Value, joined: list[Value]) -> None:
        if self._marks(value) & (_REMAINS | _OPTIONAL | _BLOCKED) == _REMAINS:
            value.marks |= _OPTIONAL
            joined.append(value)

    def _number(self, chosen: list[Value]) -> bool:
        """Returns whether any of them is large."""
        self.suspect = any_large = False
        for index in range(len(chosen)):
            value = chosen[index]
            for operand in value.inputs:
                if type(operand) is not Value:
                    continue
                source: Value = operand
                if not source.marks & _SEEN:
                    source.marks |= _SEEN
                    source.index = -1
                    source.last_use = FOREVER if source.marks & _HELD or source.is_live() else 0
                    if source.checks or source.error is not None:
                        self.suspect = True
                if source.last_use != FOREVER:
                    source.last_use = index
            value.marks |= _SEEN
            value.index = index
            value.last_use = FOREVER if value.marks & _KEPT else index
            if value.checks:
                self.suspect = True
            any_large = any_large or value.nbytes > self._large
        return any_large

    def must_not_store(self, value: Value) -> bool:
        """Whether a value that runs is far too large to be handed from one plan to the next."""
        return self.is_large(value) and value.last_use != FOREVER and value.marks & _EXPANDING != 0

    def is_large(self, value: Value) -> bool:
        return value.nbytes > self._large

    def remaining(self, pending: list[Value], chosen: list[Value], end: int) -> list[Value]:
        """What is pending once the chosen values before `end` have run."""
        left: list[Value] = []
        if self._left or end < len(chosen):
            for value in pending:
                marks = self._marks(value)
                if value.operation is None:
                    continue
                if marks & _SEEN and value.index >= end:
                    left.append(value)
                elif marks & _REMAINS:
                    left.append(value)
                    value.deferrals += value.stays
        return left
