"""Kernels that reduce or scan rows, with whatever comes before and after.

Vectors run either along each row or across neighbouring rows. On a GPU a team of work-items shares
a row. Where rows are too few to fill the device each is split between work-groups, and each level
of reductions then takes a launch, which leaves partial results for the next one to finish.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from pyfuse_cl.fusion.cost import Work, footprint, launch_seconds, operation_cost
from pyfuse_cl.fusion.expression import Expression, Term, reachable
from pyfuse_cl.fusion.fusers.elementwise import chunk_size, narrowed
from pyfuse_cl.fusion.fusers.teams import Teams, teams_across, teams_along
from pyfuse_cl.fusion.index import points, uses_of
from pyfuse_cl.fusion.kernel import Kernel, roots_of
from pyfuse_cl.fusion.schedule import (
    Sample,
    Schedule,
    Sweep,
    accesses,
    dividing_width,
    innermost_choices,
    sweep_along,
)
from pyfuse_cl.fusion.stages import Rows, Stage, arrangements
from pyfuse_cl.fusion.tuning import ceiling, power_of_two_above, tuning_for
from pyfuse_cl.fusion.watchdog import overrun
from pyfuse_cl.promotion import FLOAT16, FLOAT32, INT32, INT64
from pyfuse_cl.target import Target

KEPT_BYTES_PER_ITEM = 256  # of a GPU's registers
KEPT_VECTORS_ON_CPU = 512
WORTH_KEEPING_ON_CPU = 8  # additions; anything cheaper is as quick to redo from the cache
COLUMN_WALK = 3  # times slower on a CPU, which fetches no line ahead and uses only part of each
COMBINE_WORK = 12  # additions, for each round of combining a team's results

SAMPLES: dict[str, Sample] = {
    "reduction": lambda xp, x, _: [x.sum(), x.sum(0), x.argmax(1), x - x.sum(1, keepdims=True)],
    "scan": lambda xp, x, _: [xp.cumsum(x.reshape(-1)), xp.cumsum(x, axis=0)],
}


@dataclass(frozen=True, kw_only=True)
class StagedSchedule(Schedule):
    rows: Rows
    outer: Sweep
    sweeps: tuple[Sweep, ...]  # one for each stage
    teams: Teams
    kept: tuple[Expression, ...]  # held on chip by the stage that computes them, for later ones
    slots: int  # vectors of each that a work-item holds


def schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    if kernel.has_one_domain and not (kernel.reductions or kernel.scans):
        return
    offers = list(_in_waves(kernel, target, 1))
    yield from offers
    quickest = min(offers, key=lambda schedule: schedule.seconds, default=None)
    if quickest is not None and overrun(quickest, target) > 1:
        yield from _in_waves(kernel, target, math.ceil(quickest.seconds / target.longest_launch))


def _in_waves(kernel: Kernel, target: Target, waves: int) -> Iterator[Schedule]:
    for rows in arrangements(kernel):
        if rows.stages:
            yield from _along_rows(kernel, rows, target, waves)
        if rows.outer:
            yield from _across_rows(kernel, rows, target, waves)


def _along_rows(kernel: Kernel, rows: Rows, target: Target, waves: int) -> Iterator[Schedule]:
    sweeps = tuple(_stage_sweep(kernel, rows, stage, target) for stage in rows.stages)
    outer = Sweep(rows.outer)
    longest = max(sweep.items for sweep in sweeps)
    shape = (outer.items, longest, len(rows.stages), len(kernel.expressions))
    for teams in teams_along(*shape, bool(kernel.scans), target, waves):
        yield _priced(kernel, rows, outer, sweeps, teams, target)


def _stage_sweep(kernel: Kernel, rows: Rows, stage: Stage, target: Target) -> Sweep:
    touched = accesses(kernel, rows.looped(stage), stage.stores)
    options = [
        narrowed(sweep_along(inner, stage.variables, touched, target), kernel, target)
        for inner in innermost_choices(stage.variables, touched)
    ]
    if stage.scan:  # neighbouring lanes must hold neighbouring elements
        return replace(options[0], interleaved=False)
    if len(options) == 1:
        return options[0]
    outside = uses_of(rows.outer)
    return min(options, key=lambda s: Work(target, s).of_loop(stage.roots, stage.stores, outside))


def _across_rows(kernel: Kernel, rows: Rows, target: Target, waves: int) -> Iterator[Schedule]:
    roots = roots_of(kernel.stores)
    looped = [expression for stage in rows.stages for expression in rows.looped(stage)]
    stored = [store for stage in rows.stages for store in stage.stores]
    touched = accesses(kernel, looped or roots, stored)
    sweeps = tuple(Sweep(stage.variables) for stage in rows.stages)
    longest = max((sweep.items for sweep in sweeps), default=1)
    for inner in innermost_choices(rows.outer, touched):
        outer = sweep_along(inner, rows.outer, touched, target)
        if target.kind == "gpu":
            # A team's barriers cannot sit inside a branch between whole and partial vectors.
            width = dividing_width(inner.extent, min(outer.width, 4))
            outer = replace(outer, width=width, exact=True)
        for teams in teams_across(outer.items, longest, bool(kernel.scans), target, waves):
            yield _priced(kernel, rows, outer, sweeps, teams, target)


def _priced(
    kernel: Kernel,
    rows: Rows,
    outer: Sweep,
    sweeps: tuple[Sweep, ...],
    teams: Teams,
    target: Target,
) -> StagedSchedule:
    kept, slots = _kept(rows, sweeps, teams, target)
    row_count, outside = points(rows.outer), uses_of(rows.outer)
    folds = rows.reductions or kernel.scans
    known = {*rows.reductions}
    per_stage = [
        Work(target, outer if teams.across else sweep).of_loop(stage.roots, stage.stores, outside)
        + len(stage.reductions)
        + 4 * (stage.scan is not None)
        for stage, sweep in zip(rows.stages, sweeps, strict=True)
    ]
    work = 0.0
    for stage, sweep, cost in zip(rows.stages, sweeps, per_stage, strict=True):
        idle = ceiling(sweep.items, teams.size) * teams.size / sweep.items
        work += cost * points(stage.variables) * row_count * idle
    work += _row_work(kernel, rows, teams, target) * row_count * teams.size * teams.splits

    roots = roots_of(kernel.stores)
    moved = footprint(kernel, roots, kernel.stores)
    passes = [footprint(kernel, stage.roots, stage.stores, known) for stage in rows.stages]
    tuning = tuning_for(target)
    cached = max(passes, default=0) / outer.items * teams.rows <= tuning.cache_bytes
    if teams.splits > 1 or not (cached or kept):
        moved = max(moved, sum(passes))
    if teams.splits > 1 and kernel.scans:
        moved += footprint(kernel, kernel.scans, ())

    chunk, walked = 1, False  # `chunk` counts the outer items of a work-item
    if target.kind == "cpu":
        long = max((sweep.items for sweep in sweeps), default=1) >= 1024 and not kernel.scans
        walked = teams.across and long and outer.items > 1 and teams.splits == 1
        chunk = chunk_size(outer.items * teams.splits, work + 4 * moved, target)
    groups = ceiling(outer.items, teams.rows * chunk)
    items = ceiling(outer.items, chunk) * teams.size * teams.splits
    seconds = launch_seconds(target, moved * (COLUMN_WALK if walked else 1), work, items)
    phases = [groups * teams.splits]
    scratch: list[int] = []
    if teams.splits > 1:
        phases *= 2 if kernel.scans else rows.stages[-1].level + 1
        if any(stage.reductions for stage in rows.stages if stage.level == rows.stages[-1].level):
            phases.append(groups)
        for fold in folds:
            size = max(fold.children[0].dtype.itemsize, 4)
            sizes = (size, 8) if fold.fold.startswith("arg") else (size,)
            scratch += [teams.splits * row_count * size for size in sizes]
        finishing = sum(scratch) / groups * sum(phases[1:]) / 4  # mostly served by a cache
        seconds += (len(phases) - 1) * launch_seconds(target, finishing / len(phases), 0, items)
    return StagedSchedule(
        kernel=kernel,
        template=f"staged_{target.kind}.mako",
        group_size=teams.group_size,
        phases=tuple(phases),
        seconds=seconds,
        bytes_moved=moved,
        constants=len(kernel.variables) + 4 * len(rows.stages) + 8,
        scratch=tuple(scratch),
        exchanges=_exchanges(kernel, folds, outer, teams),
        # The idle members of a scan's team read elements that others write.
        overwrites=kernel.has_one_domain and not (kernel.scans and teams.size > 1),
        packable=teams.splits == 1 and not kernel.scans,
        rows=rows,
        outer=outer,
        sweeps=sweeps,
        teams=teams,
        sizes={"chunk": chunk, "splits": teams.splits},
        kept=kept,
        slots=slots,
    )


def _exchanges(
    kernel: Kernel, folds: Sequence[Expression], outer: Sweep, teams: Teams
) -> dict[Hashable, int]:
    """The local arrays through which teams combine their totals. Folds of one type share one."""
    arrays: dict[Hashable, int] = {}
    if teams.size > 1:
        lanes = uses_of(outer.variables[-1:])
        for fold in folds:
            width = outer.width if fold.uses & ~uses_of(fold.loop) & lanes else 1
            fields = [FLOAT32 if fold.arguments[0].dtype == FLOAT16 else fold.arguments[0].dtype]
            fields += [INT64 if kernel.wide else INT32] * fold.fold.startswith("arg")
            for number, dtype in enumerate(fields):
                arrays[number, dtype, width] = teams.group_size * width * dtype.itemsize
    return arrays


def _row_work(kernel: Kernel, rows: Rows, teams: Teams, target: Target) -> float:
    """What each member of a team does once for its row."""
    inside = ~uses_of(rows.outer)
    once = [e for e in kernel.expressions if not e.uses & inside and e.term is not Term.REDUCE]
    work = sum(map(operation_cost, once)) + 4 * len(rows.stores)
    work += COMBINE_WORK * len(rows.reductions) * teams.size.bit_length()
    scalar = target.kind == "cpu" and not teams.across
    return work * (tuning_for(target).lanes / 2 if scalar else 1)


def _kept(
    rows: Rows, sweeps: tuple[Sweep, ...], teams: Teams, target: Target
) -> tuple[tuple[Expression, ...], int]:
    """What later stages would otherwise load or compute again, if a row of it fits on chip."""
    if teams.across or teams.splits > 1 or len(sweeps) < 2 or len(set(sweeps)) > 1:
        return (), 0
    if len(sweeps[0].variables) > 1 or sweeps[0].vectors < max(teams.size // 2, 1):
        return (), 0
    own = uses_of(sweeps[0].variables)
    earlier: set[Expression] = set()
    kept: dict[Expression, None] = {}
    for stage in rows.stages:
        needed = reachable(
            stage.roots,
            lambda e: e not in earlier and e.term is not Term.REDUCE and e.uses & own != 0,
        )
        kept.update((expression, None) for expression in needed if expression in earlier)
        earlier.update(expression for expression in needed if expression.uses & own)
    if target.kind == "cpu":
        dear = [e for e in kept if _cost_within(e, own) >= WORTH_KEEPING_ON_CPU]
        fits = dear and len(dear) <= 2 and sweeps[0].vectors <= KEPT_VECTORS_ON_CPU
        return (tuple(dear), KEPT_VECTORS_ON_CPU) if fits else ((), 0)
    slots = power_of_two_above(ceiling(sweeps[0].vectors, teams.size))
    size = slots * sweeps[0].width * sum(max(e.dtype.itemsize, 4) for e in kept)
    return (tuple(kept), slots) if 0 < size <= KEPT_BYTES_PER_ITEM else ((), 0)


def _cost_within(expression: Expression, loop: int) -> float:
    below = reachable([expression], lambda e: e.uses & loop != 0)
    return sum(operation_cost(e) for e in below if e.uses & loop)
