"""Gathers the launches of one step, and says where its arrays are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from pyfuse_cl.codegen import interpreter
from pyfuse_cl.codegen.blueprint import Blueprint, KernelCall
from pyfuse_cl.codegen.launch import Source
from pyfuse_cl.fusion.cost import launch_seconds
from pyfuse_cl.fusion.tuning import tuning_for
from pyfuse_cl.ready.code import NeedsPlanError, Round
from pyfuse_cl.target import Target

LABEL = "interpreted"
CODE, UNUSED = -1, -2  # slots whose buffers the runner adds
SCRATCH = 1  # in an interpreter's table of buffers


class Launches:
    """What the steps of one program share."""

    def __init__(self, target: Target, nodes: int, constants: int) -> None:
        self.target, self.nodes = target, nodes
        self.sources: dict[tuple[str, str, bool], int] = {}
        self.table: list[int] = []
        self.first_word = 4 * ((constants + 1) // 2)
        self.code: list[int] = []
        self.seconds = self.loss = 0.0  # The second is what a plan might save of the first.
        self._tuning = tuning_for(target)
        self._most_groups = target.compute_units * (4 if target.kind == "cpu" else 32)

    def begin_step(self, is_tiny: bool) -> None:
        self.calls: list[KernelCall] = []
        self.buffers = [CODE, UNUSED]
        self.scratch: list[int] = []  # where in the table each one's bytes are
        self._is_tiny = is_tiny
        self._rounds: dict[int, Round] = {}
        self._own = -1  # of the scratch buffers, the interpreter's
        groups = 0 if self.target.kind == "gpu" else 1 if is_tiny else self._most_groups
        self._top = groups * interpreter.CPU_SCRATCH_BYTES

    def round(self, number: int) -> Round:
        """Rounds run in the order of their numbers. A tiny step has only one."""
        number = 0 if self._is_tiny else number
        found: Round | None = self._rounds.get(number)
        if found is None:
            found = self._rounds[number] = Round()
        return found

    def has_rounds(self) -> bool:
        return bool(self._rounds)

    def take(self, count: int, itemsize: int) -> int:
        """Where in the buffer SCRATCH so many elements can lie, until the step ends."""
        start = self._top
        self._top += (count * itemsize + 63) & -64
        if self._top >= 2**31:
            raise NeedsPlanError
        return start // itemsize

    def new_scratch(self, nbytes: int) -> int:
        self.scratch.append(len(self.table))
        self.table.append(nbytes)
        return self.nodes + len(self.scratch) - 1

    def scratch_slot(self) -> int:
        if self._own < 0:
            self._own, self.buffers[SCRATCH] = len(self.table), self.new_scratch(0)
        return self.buffers[SCRATCH]

    def end_step(self) -> None:
        if self._top:
            self.scratch_slot()
            self.table[self._own] = self._top
        self.buffers += [UNUSED] * (interpreter.BUFFERS - len(self.buffers))

    def interpret(self, source: Source) -> None:
        """Launches the rounds so far. Neighbours that need one work-group share a launch."""
        rounds = [self._rounds.pop(number) for number in sorted(self._rounds)]
        first, seconds, nbytes = self.first_word + len(self.code), 0.0, 0
        size, launch = interpreter.group_size(self.target), self._tuning.launch_seconds
        for number, own in enumerate(rounds):
            shift = self.first_word + len(self.code)
            for start, end in zip(own.starts, [*own.starts[1:], len(own.words)], strict=True):
                own.words[start] = shift + end
            self.code += own.words
            groups = 1 if self._is_tiny else min(own.groups, self._most_groups)
            items = groups * size * (1 if size == 1 else interpreter.POINTS_PER_ITEM)
            work, nbytes = own.interpreting + own.computing, nbytes + own.nbytes
            seconds += launch_seconds(self.target, own.nbytes, work, items) - launch
            self.loss += launch_seconds(self.target, 0, own.interpreting, items) - launch
            if groups == 1 and number + 1 < len(rounds) and rounds[number + 1].groups == 1:
                continue
            if 0 < self.target.longest_launch < seconds and not self._is_tiny:
                groups = own.groups if size > 1 else groups  # so that each is brief
            end = self.first_word + len(self.code)
            self.call(
                source, self.buffers, groups, size, (first, end, groups), LABEL, nbytes, seconds
            )
            first, seconds, nbytes = end, 0.0, 0

    def call(
        self,
        source: Source,
        buffers: Sequence[int],
        groups: int,
        group_size: int,
        sizes: Sequence[int],
        label: str,
        nbytes: int,
        seconds: float,
    ) -> None:
        first, limit = len(self.table), self.target.longest_launch
        self.table += (groups, nbytes, *sizes)
        at_once = math.ceil(groups * limit / seconds) if 0 < limit < seconds else 0
        layout = f"={len(sizes)}i{len(sizes) % 2 * 4}x"
        self._add(
            (*source, False),
            KernelCall(
                0, buffers, first, len(self.table), layout, "", (), (), group_size, at_once, label
            ),
        )
        self.seconds += seconds + self._tuning.launch_seconds
        self.loss += self._tuning.launch_seconds

    def include(self, plan: Blueprint, table: list[int], slots: list[int]) -> list[int]:
        """The one step of a plan whose nodes are in these slots. Returns those to be cleared."""
        (step,) = plan.steps
        slots = slots + [self.new_scratch(table[place]) for place in step.scratch]
        for call in step.calls:
            first = len(self.table)
            self.table += table[call.first : call.end]
            changes: Any = {"buffers": [slots[slot] for slot in call.buffers], "first": first}
            self._add(plan.sources[call.kernel], call._replace(end=len(self.table), **changes))
        self.seconds += plan.seconds  # It adds no loss, which must not depend on what is stored.
        return [slots[slot] for slot in step.cleared]

    def _add(self, source: Any, call: KernelCall) -> None:
        kernel = self.sources.setdefault(tuple(source), len(self.sources))
        self.calls.append(KernelCall(kernel, *call[1:]))
