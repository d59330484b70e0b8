"""Makes plans and interpreters, keeps them on disk, and counts what they cost against an allowance.

The disk only spares work: an entry is found by all that went into making it, and is charged for as
if it had been made anew. So a process does the same with a full cache as with an empty one.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from pyfuse_cl import events
from pyfuse_cl.codegen.blueprint import Blueprint, blueprint_of
from pyfuse_cl.codegen.interpreter import Case, group_size, in_order, interpreter_source
from pyfuse_cl.codegen.launch import Source
from pyfuse_cl.codegen.templating import template_folder
from pyfuse_cl.fusion import planner
from pyfuse_cl.fusion.plan import Plan
from pyfuse_cl.fusion.planner import Partition
from pyfuse_cl.fusion.symbols import Facts
from pyfuse_cl.fusion.window import Window
from pyfuse_cl.runtime import CompiledKernel, DiskCache, Queue
from pyfuse_cl.stream.execution import Executable, check_group_size
from pyfuse_cl.stream.interpreter_cases import InterpreterCases
from pyfuse_cl.stream.windows import Description

FALLBACKS = ("as planned", "with smaller work-groups", "with a kernel for each op")
SMALL_GROUP = 64
SMALLEST_GROUP = 16
MOST_REMEMBERED = 4096  # patterns, and names of kernels
REPEATS = 4  # that count as often
OVERDUE_LAUNCHES = 1000
RUNS_OF_A_GOOD_PLAN = 64

# In seconds, by a model of what planning and compiling take:
ALLOWANCE = 1.5  # that a program starts with, and can earn its way back to
RESERVE = 1.0  # of that, for windows that have come before or will never get another chance
OVERDRAFT = 1.0  # for windows that have come often
PATTERN_ALLOWANCE = 0.8
EARNED_BY_AN_OP = 5e-6  # less than it would take as a launch of its own
_SEARCH_OF_AN_OP = 6e-3
_LOWERING_OF_AN_OP = 1e-3
_ALL_OF_AN_OP = 0.03
_A_BUILD = 0.08
_A_KERNEL = 0.02
_A_CHARACTER = 2e-5


@cache
def _code_digest() -> str:
    """The version of a stored plan: any change to the code that makes plans starts anew."""
    package = Path(__file__).resolve().parent.parent
    globs = ("*.py", "fusion/**/*.py", "codegen/*.py", "stream/planning.py", "stream/windows.py")
    files = [path for glob in globs for path in sorted(package.glob(glob))]
    files += sorted(template_folder().rglob("*.mako"))
    return hashlib.sha256(b"\0".join([path.read_bytes() for path in files])).hexdigest()


class WindowPattern:
    """The windows of one structure, whatever their sizes."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.plans = 0
        self.runs = 0  # of those plans
        self.spent = 0.0
        self.kinds: list[int] = []  # for each number: 0, or the same as for those that change alike
        self.any_size: Partition | None = None  # blocks that are the best at every size

    def is_steady(self) -> bool:
        """Whether another plan is likely to pay. The second is the first with symbols."""
        well_used = self.runs >= RUNS_OF_A_GOOD_PLAN * self.plans
        return self.plans < 2 or self.spent < PATTERN_ALLOWANCE * (1 + well_used)

    def note_changes(self, bindings: Sequence[Sequence[int]]) -> None:
        known = self.kinds or [0] * len(bindings[0])
        kinds: dict[tuple[int, ...], int] = {}
        self.kinds = [
            kinds.setdefault((kind, *seen), len(kinds) + 1) if kind or len(set(seen)) > 1 else 0
            for kind, *seen in zip(known, *bindings, strict=True)
        ]


class Planning:
    def __init__(self, queue: Queue, disk: DiskCache) -> None:
        self._queue, self._disk = queue, disk
        target = queue.target
        small = replace(target, max_group_size=min(target.max_group_size // 2, SMALL_GROUP) or 1)
        small = replace(small, inline_ptx=False, subgroup_size=0, tuned=())
        smallest = replace(small, max_group_size=min(small.max_group_size, SMALLEST_GROUP))
        self._targets = (target, small, smallest)
        self._patterns: dict[str, WindowPattern] = {}
        self._kernels: dict[str, None] = {}
        self._cases = InterpreterCases()
        self._allowance = ALLOWANCE
        self._debt = 0.0
        self.ops = 0  # run since the allowance was last brought up to date

    def affords(self, times: int, ordered: bool) -> bool:
        """Whether to plan a window that has come so many times."""
        self._earn()
        least = -OVERDRAFT if times >= REPEATS else 0 if times > 1 or ordered else RESERVE
        return self._allowance > least

    def is_overdue(self, lost: float) -> bool:
        """Whether a window that has taken so many launches' time with no plan gets one anyhow.

        The bar is four times as high for each second of debt that such plans have left.
        """
        return lost > OVERDUE_LAUNCHES * 4 ** min(self._debt, 16)

    def affords_beside_a_loop(self, ops: int) -> bool:
        """Whether a new window can be planned and leave enough for the loop."""
        self._earn()
        return self._allowance - ops * _ALL_OF_AN_OP > RESERVE

    def _earn(self) -> None:
        earned, self.ops = self.ops * EARNED_BY_AN_OP, 0
        self._allowance = min(self._allowance + earned, ALLOWANCE)
        self._debt = max(self._debt - earned, 0)

    def borrow(self, seconds: float) -> None:
        self._debt += seconds

    def refill(self) -> None:
        """For checks and measurements, which are of kernels."""
        self._allowance = ALLOWANCE

    def pattern(self, window: Description) -> WindowPattern:
        text = hashlib.sha256(repr(window.structure()).encode()).hexdigest()
        pattern = self._patterns.setdefault(text, WindowPattern(text))
        _trim(self._patterns)
        return pattern

    def blueprint(
        self,
        window: Description,
        pattern: WindowPattern,
        earlier: list[Executable],
        fallback: int,
    ) -> Blueprint:
        """A plan for a window that none of the `earlier` ones with its key fits."""
        with events.activity("plan"):
            if earlier:
                pattern.note_changes([*(own.numbers for own in earlier), window.numbers])
            hint = None if fallback else earlier[-1].partition if earlier else pattern.any_size
            blocks = None if hint is None else hint.text
            key = self._key("plan", fallback, pattern.text, window.numbers, pattern.kinds, blocks)
            if stored := self._disk.get(key):
                blueprint = Blueprint.from_bytes(stored)
            else:
                blueprint = self._blueprint(window, pattern.kinds, hint, fallback)
                self._disk.put(key, blueprint.to_bytes())
        each = _SEARCH_OF_AN_OP if blueprint.searched else _LOWERING_OF_AN_OP
        self._charge(pattern, each * (window.end - window.start))
        return blueprint

    def price(self, blueprint: Blueprint) -> float:
        """Of compiling those of its kernels that this process has not used yet."""
        new = [text for name, text, _ in blueprint.sources if name not in self._kernels]
        return _A_BUILD * bool(new) + sum(_A_KERNEL + _A_CHARACTER * len(text) for text in new)

    def is_slow_to_compile(self, blueprint: Blueprint) -> bool:
        return self.price(blueprint) > PATTERN_ALLOWANCE

    def executable(
        self, blueprint: Blueprint, window: Description, pattern: WindowPattern, fallback: int
    ) -> Executable:
        executable = Executable(blueprint, window.numbers, self._queue, fallback)
        self._charge(pattern, self.price(blueprint))
        self._kernels.update(dict.fromkeys(name for name, _, _ in blueprint.sources))
        _trim(self._kernels)
        pattern.plans += 1
        operations = [value.operation for value in window.values if window.computes(value)]
        if len(blueprint.partition.blocks) == 1 and all(own and own.plain for own in operations):
            pattern.any_size = None if fallback else blueprint.partition
        return executable

    def _charge(self, pattern: WindowPattern, seconds: float) -> None:
        self._earn()
        self._allowance = max(self._allowance - seconds, -2 * OVERDRAFT)
        pattern.spent += seconds

    def preview(self, window: Description, fitting: Executable | None) -> Plan:
        """The plan that a window has, or would get. It is not kept, and not charged for."""
        nodes, target = window.window(window.numbers), self._targets[0]
        partition = (
            fitting.partition if fitting and not fitting.fallback else self._search(nodes, 0)
        )
        plan = planner.plan(nodes, target, partition) or planner.plan(
            nodes, target, self._search(nodes, 0)
        )
        assert plan is not None
        return plan

    def interpreter(self, cases: Collection[Case]) -> tuple[CompiledKernel, dict[Case, int]]:
        """An interpreter that has at least these cases, and the number of each."""
        with events.activity("plan"):
            grown = self._cases.grown(cases)
            source = self.interpreter_source(grown)
            (kernel,) = self._queue.build([source], False)
        check_group_size(kernel, group_size(self._targets[0]), "the interpreter", self._queue)
        self._cases.adopt(grown)
        return kernel, {case: number for number, case in enumerate(in_order(grown))}

    def interpreter_source(self, cases: Collection[Case]) -> Source:
        listed = in_order(cases)
        key = self._key("interpreter", 0, [case.text for case in listed])
        if stored := self._disk.get(key):
            return Source(*stored.decode().split("\n", 1))
        source = interpreter_source(listed, self._targets[0])
        self._disk.put(key, "\n".join(source).encode())
        return source

    def _key(self, suffix: str, fallback: int, *parts: Any) -> str:
        text = repr((_code_digest(), self._targets[fallback], fallback, *parts))
        return f"{hashlib.sha256(text.encode()).hexdigest()}.{suffix}"

    def _search(self, nodes: Window, fallback: int) -> Partition:
        events.count("searches")
        with events.activity("search"):
            return planner.search(nodes, self._targets[fallback])

    def _blueprint(
        self, window: Description, kinds: Sequence[int], hint: Partition | None, fallback: int
    ) -> Blueprint:
        target = self._targets[fallback]

        def nodes_for(numbers: Sequence[int]) -> Window:
            nodes = window.window(numbers)
            if fallback < len(FALLBACKS) - 1:
                return nodes
            return tuple(n._replace(options=n.options._replace(fuse=False)) for n in nodes)

        nodes = nodes_for(window.numbers)
        reused = hint is not None and planner.serves(hint, nodes, target)
        partition = hint if hint is not None and reused else self._search(nodes, fallback)
        if any(kinds):
            facts = Facts()
            plan = planner.plan(
                nodes_for(facts.symbols(window.numbers, kinds)), target, partition, True
            )
            if plan is not None:
                return blueprint_of(plan, partition, target, facts, not reused)
        plan = planner.plan(nodes, target, partition)
        assert plan is not None
        return blueprint_of(plan, partition, target, None, not reused)


def _trim(remembered: dict[str, Any]) -> None:
    while len(remembered) > MOST_REMEMBERED:
        del remembered[next(iter(remembered))]
