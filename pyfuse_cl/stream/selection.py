"""Chooses which pending values a flush computes, and which of them it stores."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from pyfuse_cl.fusion.evaluator import order_matters
from pyfuse_cl.fusion.window import SCALAR, Node, Window
from pyfuse_cl.graph import ROUTINES
from pyfuse_cl.stream.values import Value
from pyfuse_cl.target import Target

DEFERRED_FROM_BYTES = 2**20
EXPANSION = 8  # times the size of anything that it is computed from


@dataclass(slots=True)
class Selection:
    """Work in relative form. Selections with equal keys run the same launches."""

    key: tuple[Hashable, ...]
    values: list[Value]  # one for each node of the window
    scalars: list[Any]  # in order of use
    kept: set[Value]  # in memory afterwards
    remaining: list[Value]  # pending afterwards
    deferred: list[Value]
    suspect: bool  # some value has a check or an error

    def with_stand_ins(self) -> list[Value]:
        """The values, but for those that stay pending: a plan may store and then release one."""
        deferred = set(self.deferred)
        return [Value(v.size, v.dtype) if v in deferred else v for v in self.values]

    def window(self) -> Window:
        number = {value: position for position, value in enumerate(self.values)}
        return tuple(
            Node(
                value.instruction,
                tuple(number[x] if type(x) is Value else SCALAR for x in value.inputs),
                value.size,
                value.dtype,
                value in self.kept,
                *([value.options] if value.inputs or value.instruction else []),
            )
            for value in self.values
        )


def is_large(value: Value, target: Target) -> bool:
    return value.nbytes > min(target.memory_bytes // 32, target.max_buffer_bytes)


def select(
    pending: Sequence[Value],
    roots: Collection[Value],
    optional: Collection[Value],
    target: Target,
    blocked: Collection[Value] = (),
    frugal: bool = False,
) -> Selection:
    """The work that stores `roots`, and those of `optional` that are worth their memory.

    Whatever it computes that is needed later is stored too, on the same condition. The `blocked`
    values, of which no root is one, cannot run yet. `frugal` leaves pending all that it can.
    """
    roots, optional = set(roots), set(optional)
    if blocked:
        optional.difference_update(blocked)
    while True:
        chosen, kept, held, remaining, deferred = _walk(pending, roots, optional, target, frugal)
        joining = _companions(chosen, held, remaining) - optional if remaining else None
        if joining and blocked:
            joining.difference_update(blocked)
        if not joining:
            return _relative(chosen, kept, held, remaining, deferred)
        optional |= joining


def _walk(
    pending: Sequence[Value], roots: set[Value], optional: set[Value], target: Target, frugal: bool
) -> tuple[list[Value], set[Value], set[Value], list[Value], list[Value]]:
    chosen: list[Value] = []
    remaining: list[Value] = []
    deferred: list[Value] = []
    used: set[Any] = set()  # read by what is chosen
    held: set[Any] = set()  # read by what remains
    kept: set[Value] = set()
    expanding: set[Value] | None = None
    for value in reversed(pending):
        owner = value.owner
        later = (owner is not None and owner() is not None) or value in held
        run = value in used
        if value in roots:
            run = True
            kept.add(value)
        elif later:
            store = run or value in optional
            if store and value.size * value.dtype.itemsize >= DEFERRED_FROM_BYTES:
                if expanding is None:
                    expanding = _expanding(pending, target, frugal)
                if value in expanding:
                    store = False
                    deferred.append(value)
            if store:
                run = True
                kept.add(value)
            else:
                remaining.append(value)
                held.update(value.inputs)
        if run:
            chosen.append(value)
            used.update(value.inputs)
    chosen.reverse()
    remaining.reverse()
    return chosen, kept, held, remaining, deferred


def _expanding(pending: Sequence[Value], target: Target, frugal: bool) -> set[Value]:
    """Values that are better computed again than stored, such as a named all-pairs difference.

    Each is passed over only so many times, or a loop that builds on one would never be cut short.
    """
    sources: dict[Value, int] = {}
    ages: dict[Value, int] = {}
    expanding: set[Value] = set()
    for value in pending:
        assert value.instruction is not None
        inputs = [x for x in value.inputs if type(x) is Value]
        sizes = [sources.get(x, x.size) for x in inputs]
        dear = order_matters(value.instruction) or value.instruction.kind in ROUTINES
        sources[value] = value.size if dear else max(sizes, default=0)
        ages[value] = max([value.deferrals, *(ages.get(x, 0) for x in inputs)])
        patience = 16 if is_large(value, target) else 2
        cheaper = value.size > EXPANSION * sources[value] and ages[value] < patience
        if cheaper or (frugal and not dear) or value.nbytes > target.max_buffer_bytes:
            expanding.add(value)
    return expanding


def _companions(chosen: list[Value], held: set[Value], remaining: list[Value]) -> set[Value]:
    """What must run with the chosen values: their checks, and readers of what they overwrite.

    A reader that stayed pending would turn a small write into a copy of the whole array.
    """
    joining: set[Value] = set()
    tainted: set[Any] = set()
    for value in chosen:
        if value.checks:
            joining.update(check.flag.value for check in value.checks if check.flag)
        if value.overwrites:
            tainted.update(x for x in value.inputs if x in held and type(x) is Value and not x.live)
    if tainted:
        for value in remaining:
            if not tainted.isdisjoint(value.inputs):
                tainted.add(value)
                if value.live:
                    joining.add(value)
    return joining


def _relative(
    chosen: list[Value],
    kept: set[Value],
    held: set[Value],
    remaining: list[Value],
    deferred: list[Value],
) -> Selection:
    number: dict[Value, int] = {}
    key: list[Hashable] = []
    scalars: list[Any] = []
    suspect = False
    add = key.append
    for value in chosen:
        for source in value.inputs:
            if type(source) is not Value:
                scalars.append(source)
                continue
            position = number.get(source)
            if position is None:
                number[source] = len(number)
                owner = source.owner
                keep = (owner is not None and owner() is not None) or source in held
                if keep:
                    kept.add(source)
                if source.checks or source.error is not None:
                    suspect = True
                add((source.size, source.dtype, keep, source.instruction))
            else:
                add(position)
        number[value] = len(number)
        if value.checks:
            suspect = True
        key += (value.instruction, value.options, value in kept)
    return Selection(tuple(key), list(number), scalars, kept, remaining, deferred, suspect)
