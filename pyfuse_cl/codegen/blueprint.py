"""A plan as plain data: its kernels' source, its launches, and the formulas for their sizes."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

from pyfuse_cl.codegen.launch import launches
from pyfuse_cl.fusion.plan import Plan, PlanStep
from pyfuse_cl.fusion.planner import Partition
from pyfuse_cl.fusion.search import Block
from pyfuse_cl.fusion.symbols import Facts
from pyfuse_cl.fusion.watchdog import groups_at_once
from pyfuse_cl.fusion.window import SCALAR, Window
from pyfuse_cl.target import Target

LABEL_OPS = 6


class KernelCall(NamedTuple):
    kernel: int  # among the blueprint's sources
    buffers: Sequence[int]  # nodes, and after them the step's scratch buffers
    first: int  # of its entries in the table: work-groups, bytes moved, and then its sizes
    end: int
    size_format: str
    scalar_format: str
    scalars: Sequence[int]  # among the window's, in order of use
    dtypes: Sequence[str]
    group_size: int
    groups_at_once: int  # if not 0, more work-groups take several launches
    label: str


class BlueprintStep(NamedTuple):
    calls: Sequence[KernelCall]
    allocations: Sequence[int]
    scratch: Sequence[int]  # where in the table each one's bytes are
    reuses: Sequence[tuple[int, int]]  # a node, and the one whose buffer it takes
    copies: Sequence[tuple[int, int]]  # a node, and the one that it starts as a copy of
    cleared: Sequence[int]
    outputs: Sequence[int]
    released: Sequence[int]
    harmless: int = -1  # so many of its calls overwrite no input, counted as a slice's end is


class Blueprint(NamedTuple):
    steps: Sequence[BlueprintStep]
    partition: Partition
    sources: Sequence[tuple[str, str, bool]]  # a name, its text, and whether it has `fast_math`
    words: Sequence[int]  # of `Formulas`. With none, it holds only for the numbers it was made for
    table: Sequence[int]
    seconds: float  # estimated, on the device
    numbers: list[int]  # of the program that it was made for

    def to_bytes(self) -> bytes:
        return json.dumps(self, default=sorted, separators=(",", ":")).encode()

    @staticmethod
    def from_bytes(content: bytes) -> Blueprint:
        steps, (blocks, in_place), *rest = json.loads(content)
        return Blueprint(
            [BlueprintStep([KernelCall(*call) for call in calls], *own) for calls, *own in steps],
            Partition([Block(tuple(ops), frozenset(stored)) for ops, stored in blocks], in_place),
            *rest,
        )


def label(window: Window, step: PlanStep) -> str:
    """The distinct ops of a step, in order."""
    instructions = (window[op].instruction for part in step.parts for op in part.block.members)
    names = list(dict.fromkeys(instruction.name for instruction in instructions if instruction))
    return "+".join(names if len(names) <= LABEL_OPS else [*names[: LABEL_OPS - 1], "..."])


def blueprint_of(
    plan: Plan, partition: Partition, target: Target, facts: Facts | None, numbers: list[int]
) -> Blueprint:
    """`facts` are those of the symbols in the plan's window, if it has any."""
    window = plan.window
    uses = (
        (n, k) for n, node in enumerate(window) for k, x in enumerate(node.inputs) if x == SCALAR
    )
    scalar_slots = {use: slot for slot, use in enumerate(uses)}
    sources: dict[tuple[str, str, bool], int] = {}
    table: list[int] = []
    steps = []
    for step in plan.steps:
        parts, calls = step.parts, []
        schedules = [part.schedule for part in parts]
        rendered = launches(schedules, target)
        moved = sum(part.schedule.bytes_moved for part in parts) // len(rendered)
        for launch in rendered:
            first = len(table)
            table += (launch.groups, moved, *launch.sizes)
            source = (*launch.source, parts[0].schedule.kernel.fast_math)
            call = KernelCall(
                kernel=sources.setdefault(source, len(sources)),
                buffers=[
                    len(window) + slot.number if slot.scratch else parts[part].nodes[slot.number]
                    for part, slot in launch.buffers
                ],
                first=first,
                end=len(table),
                size_format=launch.size_format,
                scalar_format=launch.scalar_format,
                scalars=[scalar_slots[parts[p].nodes[n], k] for p, n, k, _ in launch.scalars],
                dtypes=[scalar.dtype.name for scalar in launch.scalars],
                group_size=launch.group_size,
                groups_at_once=groups_at_once(schedules, launch.groups, target),
                label=label(window, step),
            )
            calls.append(call)
        outputs = [output for part in parts for output in sorted(part.block.outputs)]
        reuses = {output: source for part in parts for output, source in part.reuses.items()}
        first = len(table)
        table += parts[0].schedule.scratch
        steps.append(
            BlueprintStep(
                calls=calls,
                allocations=[output for output in outputs if output not in reuses],
                scratch=list(range(first, len(table))),
                reuses=list(reuses.items()),
                copies=[pair for part in parts for pair in part.copies.items()],
                cleared=[node for part in parts for node in part.cleared],
                outputs=outputs,
                released=step.released,
            )
        )
    words: list[int] = []
    if facts is not None:
        formulas = facts.formulas(table)
        words, table = formulas.words, formulas.table
    seconds = sum(part.schedule.seconds for step in plan.steps for part in step.parts)
    return Blueprint(steps, partition, list(sources), words, table, seconds, numbers)
