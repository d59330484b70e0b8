"""Why the steps of a plan are separate, found by trying the merges that the search did not make."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pyfuse_cl.fusion.fusers import argument_bytes, argument_limit
from pyfuse_cl.fusion.partition import WindowProblem
from pyfuse_cl.fusion.plan import MOST_CHAINS, Part, Plan, is_small
from pyfuse_cl.fusion.search import Block, precedence_of

Cause = Literal["option", "cycle", "limit", "cost", "search"]
_Reason = tuple[Cause, str]


class Boundary(NamedTuple):
    other: int  # an earlier step
    reads: bool  # whether this step reads what that one stores
    cause: Cause
    detail: str


def boundaries(problem: WindowProblem, plan: Plan) -> list[list[Boundary]]:
    """For each step, why it is apart from each step that it reads, and from the one before it."""
    parts = [part for step in plan.steps for part in step.parts]
    step_of = [number for number, step in enumerate(plan.steps) for _ in step.parts]
    graph = precedence_of(problem, [part.block for part in parts])
    readers = Counter(node for part in parts for node in part.inputs)
    found: list[dict[int, Boundary]] = [{} for _ in plan.steps]
    for vertex, part in enumerate(parts):
        own = found[step_of[vertex]]
        for earlier in sorted(graph.before[vertex]):
            other = step_of[earlier]
            if other in own:
                continue
            reason = _options_refusal(problem, [parts[earlier], part])
            if reason is None and not graph.can_join(earlier, vertex):
                reason = "cycle", "a third kernel must run after that one and before this one"
            reason = reason or _merge_refusal(problem, parts[earlier], part, readers)
            own[other] = Boundary(other, True, *reason)
    for number in range(1, len(plan.steps)):
        if number - 1 not in found[number]:
            before, after = plan.steps[number - 1].parts, plan.steps[number].parts
            reason = _options_refusal(problem, before + after)
            if reason is None and len(before + after) == 2 and before[0].inputs & after[0].inputs:
                reason = _merge_refusal(problem, before[0], after[0], readers)
            reason = reason or _sharing_refusal(problem, before, after)
            found[number][number - 1] = Boundary(number - 1, False, *reason)
    return [sorted(own.values()) for own in found]


def _options_refusal(problem: WindowProblem, parts: Sequence[Part]) -> _Reason | None:
    options = {problem.window[op].options for part in parts for op in part.block.members}
    if not all(own.fuse for own in options):
        return "option", "fuse=False"
    if not all(own.reorder for own in options):
        return "option", "reorder=False"
    if len({own.fast_math for own in options}) > 1:
        return "option", "only one of them has fast_math=True"
    return None


def _merge_refusal(
    problem: WindowProblem, first: Part, second: Part, readers: Counter[int]
) -> _Reason:
    stored = frozenset(
        node
        for node in first.block.outputs | second.block.outputs
        if problem.kept(node) or readers[node] > (node in first.inputs) + (node in second.inputs)
    )
    block = Block(tuple(sorted({*first.block.members, *second.block.members})), stored)
    merged = problem.schedule(block)
    if isinstance(merged, str):
        return "limit", merged
    together, *apart = (problem.price(own) or 0.0 for own in (block, first.block, second.block))
    ratio = together / sum(apart)
    if ratio >= 1:
        decimals = (ratio < 10) + (ratio < 2)
        return "cost", f"one kernel would take an estimated {ratio:,.{decimals}f} times as long"
    return "search", (
        f"one kernel would take an estimated {ratio:.2f} times as long, but the search did not "
        "try this pair, or its result was reused from other sizes"
    )


def _sharing_refusal(
    problem: WindowProblem, before: Sequence[Part], after: Sequence[Part]
) -> _Reason:
    """Why independent steps do not share a launch."""
    parts = [*before, *after]
    schedules = [part.schedule for part in parts]
    overwritten = {source for part in after for source in part.reuses.values()}
    if any(overwritten & part.inputs for part in before):
        return "limit", "this one overwrites an array that the other must read first"
    if not all(schedule.packable for schedule in schedules):
        return "limit", "one has a schedule that needs a launch to itself"
    if not all(is_small(schedule, problem.target) for schedule in schedules):
        return "cost", "one runs too long to gain from sharing a launch"
    if len({schedule.group_size for schedule in schedules}) > 1:
        return "limit", "their work-groups differ in size"
    if sum(map(argument_bytes, schedules)) > argument_limit(problem.target):
        return "limit", "one launch would pass the limit on arguments"
    chains = {tuple(problem.instruction(op).name for op in part.block.members) for part in parts}
    if len(chains) > MOST_CHAINS:
        return "limit", f"one launch holds at most {MOST_CHAINS} different chains"
    return "search", "they could share a launch, but were not paired"
