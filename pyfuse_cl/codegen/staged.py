"""Prepares a staged kernel for its templates: which stages each launch runs, and over what."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pyfuse_cl.codegen.folds import Accumulator, Pass
from pyfuse_cl.codegen.frame import Frame
from pyfuse_cl.codegen.loop import Loop
from pyfuse_cl.codegen.memory import Place
from pyfuse_cl.codegen.scope import Scope
from pyfuse_cl.codegen.spelling import register_dtype, register_type
from pyfuse_cl.codegen.templating import render
from pyfuse_cl.fusion.expression import Expression, Term, reachable
from pyfuse_cl.fusion.fusers.staged import StagedSchedule
from pyfuse_cl.fusion.index import points, uses_of
from pyfuse_cl.fusion.kernel import Store
from pyfuse_cl.fusion.schedule import Sweep
from pyfuse_cl.fusion.stages import Stage
from pyfuse_cl.fusion.symbols import estimate
from pyfuse_cl.fusion.tuning import ceiling, power_of_two_above, tuning_for
from pyfuse_cl.graph import DType

WARP = 32
UNROLLED_EXPRESSIONS = 32


@dataclass(frozen=True)
class Team:
    """The work-items that share a row, as the templates see them."""

    frame: Frame
    group_size: int
    across: bool
    shared: bool  # there is more than one
    size: str
    rows: str  # outer items in the work-group
    half: str  # the first distance of a tree over the members
    warp_members: int  # if not 0, this many exchange values by shuffles
    warps: int

    def exchange(self, dtype: DType, width: int, field: int = 0) -> str:
        return self.frame.local(f"exchange{field}", dtype, width, self.group_size)

    def shuffled(self, value: str, dtype: DType, source: str) -> str:
        """A scalar as the work-item `source` of the same warp holds it."""
        self.frame.shuffles = True
        own = register_type(dtype)
        if dtype.itemsize == 8:
            return f"as_{own}(shuffle_64(as_uint2({value}), {source}))"
        if dtype.itemsize == 4:
            return f"as_{own}(shuffle_32(as_uint({value}), {source}))"
        return f"({own})shuffle_32({value}, {source})"


@dataclass(frozen=True)
class StageRun:
    """One stage of one row."""

    loop: Loop
    run: Pass
    roots: Sequence[Expression]
    stores: Sequence[Store]
    scan: Expression | None
    span: str | None  # items in each split
    unroll: int
    loads: Sequence[Expression]  # issued for all the unrolled steps before any of them stores


class Row:
    """Hooks for one row, or one vector of rows, in one launch."""

    def __init__(self, phase: StagedPhase, scope: Scope, slot: str) -> None:
        self._phase, self._slot, self.scope = phase, slot, scope
        self._frame, self._schedule = scope.frame, phase.schedule
        self._kept = {expression: self._frame.name("kept") for expression in phase.schedule.kept}
        self._filled: set[Expression] = set()

    def declare_kept(self) -> str:
        width, slots = self._schedule.sweeps[0].width if self._kept else 1, self._schedule.slots
        arrays = self._kept.items()
        return "\n".join(f"{register_type(e.dtype, width)} {name}[{slots}];" for e, name in arrays)

    def stage(self, stage: Stage, sweep: Sweep) -> StageRun:
        teams, frame = self._schedule.teams, self._frame
        steps = ceiling(ceiling(sweep.items, teams.splits), teams.size)
        span = frame.size("span", steps * teams.size, stage) if teams.splits > 1 else None
        loop = Loop(self.scope, sweep, stage.roots)
        looped = self._schedule.rows.looped(stage)
        unroll = tuning_for(frame.target).unroll if len(looped) <= UNROLLED_EXPRESSIONS else 1
        loads = [e for e in looped if e.term is Term.LOAD and not e.children]
        outer = uses_of(self._schedule.rows.outer)
        if frame.target.kind == "cpu":
            loads = []
        elif unroll > 1 and max(sweep.width, self.scope.width) == 1:
            unroll *= 2  # Narrow loads need twice as many in flight.
        elif unroll > 1 and loads and outer and not any(load.uses & outer for load in loads):
            unroll *= 2  # Every row reads the same, so counting is a large part of the loop.
        if estimate(steps) < unroll:
            unroll = 1  # The copies would never run, and take most of the time to compile.
        run = Pass(loop, stage.reductions, steps)
        early = loads if stage.stores else []
        return StageRun(loop, run, stage.roots, stage.stores, stage.scan, span, unroll, early)

    def compute(self, stage: StageRun, point: Scope, slot: str) -> str:
        """A stage's values at a point, taken from and left in the kept arrays."""
        if point.width != stage.loop.width:
            return point.compute(stage.roots)
        for expression in self._filled:
            point.bind(expression, f"{self._kept[expression]}[{slot}]")
        lines = [point.compute(stage.roots)]
        for expression, name in self._kept.items():
            if expression in point and expression not in self._filled:
                lines.append(f"{name}[{slot}] = {point.value(expression, point.width)};")
                self._filled.add(expression)
        return "\n".join(lines)

    def accumulator(self, fold: Expression) -> Accumulator:
        own = sum(variable.uses for variable in fold.loop)
        return Accumulator(self._frame, fold, self.scope.width_of(fold.uses & ~own))

    def partials(self, total: Accumulator, split: str) -> list[Place]:
        """Where one split leaves each field of its result for the next launch."""
        frame, rows = self._frame, self._schedule.rows
        folds = rows.reductions or frame.kernel.scans
        earlier = folds[: folds.index(total.expression)]
        first = sum(2 if fold.fold.startswith("arg") else 1 for fold in earlier)
        address = f"{split} * {frame.size('pitch', points(rows.outer))} + {self._slot}"
        addresses = tuple(f"{address} + {k}" if k else address for k in range(total.width))
        on_gpu = frame.target.kind == "gpu"
        return [
            Place(
                frame.scratch(first + field, dtype), register_dtype(dtype), addresses, True, on_gpu
            )
            for field, (_, dtype) in enumerate(total.fields)
        ]


@dataclass(frozen=True)
class StagedPhase:
    """One launch of a staged kernel."""

    schedule: StagedSchedule
    outer: Loop
    team: Team
    groups: str | None  # work-groups in one split, if rows are split
    finished: Sequence[Expression]  # reductions whose partial results this launch completes
    stages: Sequence[tuple[Stage, Sweep]]
    stores: Sequence[Store]

    @property
    def splits(self) -> str:
        return self.outer.scope.frame.size("splits", self.schedule.teams.splits)

    @property
    def chunk(self) -> str:
        return self.outer.scope.frame.size("chunk", self.schedule.chunk)

    def row(self, scope: Scope, column: str) -> Row:
        return Row(self, scope, self.outer.slot(scope, column))


def _team(frame: Frame, schedule: StagedSchedule) -> Team:
    teams = schedule.teams
    numbers = {"team": teams.size, "seats": teams.rows, "half": power_of_two_above(teams.size) // 2}
    varying = teams.across and frame.target.kind == "gpu"
    size, rows, half = (frame.size(s, n) if varying else str(n) for s, n in numbers.items())
    shuffles = frame.target.inline_ptx and not teams.across and teams.group_size % WARP == 0
    members = min(teams.size, WARP) if shuffles else 0
    shared = teams.size > 1
    return Team(
        frame, teams.group_size, teams.across, shared, size, rows, half, members, teams.size // WARP
    )


def body(scope: Scope, schedule: StagedSchedule, phase: int) -> str:
    frame, rows, teams = scope.frame, schedule.rows, schedule.teams
    stages = list(zip(rows.stages, schedule.sweeps, strict=True))
    last = phase == len(schedule.phases) - 1
    stores = rows.stores if last else ()
    finished: list[Expression] = []
    groups = None
    if teams.splits > 1:
        groups = frame.size("groups", schedule.phases[0] // teams.splits)
        if frame.kernel.scans:  # the first launch folds each split, and the second scans them
            scan = frame.kernel.scans[0]
            stages = stages if last else [(Stage(0, scan.loop, [scan]), schedule.sweeps[0])]
        else:
            done = {r for stage in rows.stages if stage.level < phase for r in stage.reductions}
            stages = [(stage, sweep) for stage, sweep in stages if stage.level == phase]
            roots = [root for stage, _ in stages for root in stage.roots]
            roots += [root for store in stores for root in store.roots]
            finished = [e for e in reachable(roots, lambda e: e not in done) if e in done]
    outer = Loop(scope, schedule.outer)
    kernel = StagedPhase(schedule, outer, _team(frame, schedule), groups, finished, stages, stores)
    return render(f"staged_{frame.target.kind}.mako", k=kernel)
