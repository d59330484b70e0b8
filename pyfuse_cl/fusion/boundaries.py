"""Why the steps of a plan are separate, found by trying the merges that the search did not make."""

from __future__ import annotations

from pyfuse_cl.fusion.fusers import argument_bytes, argument_limit
from pyfuse_cl.fusion.partition import WindowProblem
from pyfuse_cl.fusion.plan import Part, Plan
from pyfuse_cl.fusion.search import Block, precedence_of


def boundaries(problem: WindowProblem, plan: Plan) -> list[list[tuple[int, str]]]:
    """For each step, the reason that it is apart from each step it reads, or the one before it."""
    parts = [(number, part) for number, step in enumerate(plan.steps) for part in step.parts]
    graph = precedence_of(problem, [part.block for _, part in parts])
    found: list[dict[int, str]] = [{} for _ in plan.steps]
    for vertex, (number, part) in enumerate(parts):
        for earlier in sorted(graph.before[vertex]):
            other, producer = parts[earlier]
            if graph.can_join(earlier, vertex):
                reason = _merge_refusal(problem, producer, part, [own for _, own in parts])
            else:
                reason = "a cycle: another kernel reads that one, and this one reads the other"
            found[number].setdefault(other, reason)
    for number, step in enumerate(plan.steps[1:], 1):
        if not found[number]:
            together = plan.steps[number - 1].parts + step.parts
            found[number][number - 1] = _sharing_refusal(problem, together)
    return [list(reasons.items()) for reasons in found]


def _merge_refusal(problem: WindowProblem, first: Part, second: Part, parts: list[Part]) -> str:
    outside = {n for part in parts if part is not first and part is not second for n in part.inputs}
    outputs = first.block.outputs | second.block.outputs
    members = tuple(sorted({*first.block.members, *second.block.members}))
    stored = frozenset(node for node in outputs if problem.kept(node) or node in outside)
    merged = problem.schedule(Block(members, stored))
    if isinstance(merged, str):
        return merged
    ratio = merged.seconds / (first.schedule.seconds + second.schedule.seconds)
    return f"cost: as one kernel they would take an estimated {ratio:.2f} times as long"


def _sharing_refusal(problem: WindowProblem, parts: list[Part]) -> str:
    options = [problem.window[part.block.members[-1]].options for part in parts]
    if not all(own.fuse for own in options):
        return "fuse=False"
    if not all(own.reorder for own in options):
        return "reorder=False"
    if len({own.fast_math for own in options}) > 1:
        return "only some of the ops use fast_math"
    if any(
        set(part.reuses.values()) & other.inputs
        for part in parts
        for other in parts
        if other is not part
    ):
        return "one overwrites an array that the other must read first"
    if not all(part.schedule.packable for part in parts):
        return "they are independent, and one has a schedule that needs a launch to itself"
    if sum(argument_bytes(part.schedule) for part in parts) > argument_limit(problem.target):
        return "they are independent, and together would pass the limit on arguments"
    return "cost: they are independent, and too large or too unlike to gain from sharing a launch"
