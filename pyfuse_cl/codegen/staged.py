"""Prepares a staged kernel for its templates: which stages each launch runs, and over what."""

from __future__ import annotations

from collections.abc import Iterator

from pyfuse_cl.codegen.folds import Accumulator, Pass
from pyfuse_cl.codegen.frame import Frame
from pyfuse_cl.codegen.hooks import Hooks
from pyfuse_cl.codegen.loop import Loop
from pyfuse_cl.codegen.memory import Place
from pyfuse_cl.codegen.scope import Scope
from pyfuse_cl.codegen.spelling import register_dtype
from pyfuse_cl.fusion.expression import Expression, Term, reachable
from pyfuse_cl.fusion.fusers.staged import StagedSchedule
from pyfuse_cl.fusion.fusers.teams import SHORT_KERNEL, Teams
from pyfuse_cl.fusion.index import points, uses_of
from pyfuse_cl.fusion.kernel import roots_of
from pyfuse_cl.fusion.schedule import Sweep
from pyfuse_cl.fusion.stages import Stage
from pyfuse_cl.fusion.symbols import estimate
from pyfuse_cl.fusion.tuning import ceiling, power_of_two_above, tuning_for
from pyfuse_cl.promotion import DType

WARP = 32
UNROLLED_EXPRESSIONS = 32


def _warp(frame: Frame, teams: Teams) -> int:
    """The work-items among which a shuffle reaches, or 0 if the kernel is to use none."""
    if frame.target.inline_ptx:
        return WARP
    size = frame.target.subgroup_size
    # A fixed width keeps Intel's compiler from narrowing a long kernel to fit its registers. And
    # one warp must be able to combine the totals of all.
    suits = len(frame.kernel.expressions) <= SHORT_KERNEL and teams.size <= size * size
    return size if suits else 0


class Team:
    """The work-items that share a row, as the templates see them."""

    def __init__(self, frame: Frame, teams: Teams) -> None:
        self.frame, self.group_size, self.across = frame, teams.group_size, teams.across
        self.shared = teams.size > 1
        varying = teams.across and frame.target.kind == "gpu"
        half = power_of_two_above(teams.size) // 2  # the first distance of a tree over the members
        numbers = {"team": teams.size, "seats": teams.rows, "half": half}
        self.size, self.rows, self.half = (
            frame.size(stem, number) if varying else str(number) for stem, number in numbers.items()
        )
        self.warp = warp = _warp(frame, teams)
        shuffles = warp and not teams.across and teams.group_size % warp == 0
        self.warp_members = min(teams.size, warp) if shuffles else 0  # they exchange by shuffles
        self.warps = teams.size // warp if shuffles else 0

    def exchange(self, dtype: DType, width: int, field: int = 0) -> str:
        return self.frame.local(f"exchange{field}", dtype, width, self.group_size)


class StageRun:
    """One stage of one row. `way` names the `<%def>` of stages.mako that runs it."""

    def __init__(self, scope: Scope, schedule: StagedSchedule, stage: Stage, sweep: Sweep) -> None:
        frame, teams = scope.frame, schedule.teams
        self.roots, self.stores, self.scan = stage.roots, stage.stores, stage.scan
        steps = ceiling(ceiling(sweep.items, teams.splits), teams.size)
        # Items in each split
        self.span = frame.size("span", steps * teams.size, stage) if teams.splits > 1 else None
        self.loop = loop = Loop(scope, sweep, stage.roots)
        self.first, self.end = f"{loop.item}_first", f"{loop.item}_end"
        self.run = Pass(loop, stage.reductions, steps)
        self.hoisted = scope.hoist(stage.roots, sweep.variables)
        on_gpu = frame.target.kind == "gpu"
        if stage.scan:
            self.way = "scan_serially" if teams.across else "scan_by_tiles"
        else:
            self.way = "fold_in_registers" if schedule.kept and on_gpu else "fold_in_blocks"

        looped, outer = schedule.rows.looped(stage), uses_of(schedule.rows.outer)
        loads = [e for e in looped if on_gpu and e.term is Term.LOAD and not e.children]
        unroll = tuning_for(frame.target).unroll if len(looped) <= UNROLLED_EXPRESSIONS else 1
        if unroll > 1 and on_gpu and max(sweep.width, scope.width) == 1:
            unroll *= 2  # Narrow loads need twice as many in flight.
        elif unroll > 1 and loads and outer and not any(load.uses & outer for load in loads):
            unroll *= 2  # Every row reads the same, so counting is a large part of the loop.
        if estimate(steps) >= unroll > 1:  # or the copies would take long to compile, and never run
            loop.unroll, loop.early_loads = unroll, loads if stage.stores and loop.flat else ()


class Row:
    """Hooks for one row, or one vector of rows, in one launch."""

    def __init__(self, launch: StagedHooks, scope: Scope, slot: str) -> None:
        self._launch, self._slot, self.scope = launch, slot, scope
        self._frame, self._schedule = scope.frame, launch.schedule
        self.kept = {expression: self._frame.name("kept") for expression in launch.schedule.kept}
        self._filled: set[Expression] = set()

    def stages(self) -> Iterator[StageRun]:
        """Each is made once the one before it is rendered, and so finds its results in scope."""
        return (StageRun(self.scope, self._schedule, *own) for own in self._launch.stages)

    def compute(self, stage: StageRun, point: Scope, slot: str) -> tuple[str, dict[str, str]]:
        """Statements for a stage's values at a point, and those to leave in the kept arrays."""
        kept = self.kept if point.width == stage.loop.width else {}
        for expression in self._filled.intersection(kept):
            point.bind(expression, f"{kept[expression]}[{slot}]")
        statements = point.compute(stage.roots)
        new = [e for e in kept if e in point and e not in self._filled]
        self._filled.update(new)
        return statements, {kept[e]: point.value(e, point.width) for e in new}

    def accumulator(self, fold: Expression) -> Accumulator:
        return Accumulator(self._frame, fold, self.scope.width_of(fold.uses & ~uses_of(fold.loop)))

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


class StagedHooks(Hooks[StagedSchedule]):
    def __init__(self, frame: Frame, schedule: StagedSchedule, phase: int) -> None:
        super().__init__(frame, schedule, phase)
        rows, splits, last = schedule.rows, schedule.teams.splits, phase == len(schedule.phases) - 1
        self.stages = list(zip(rows.stages, schedule.sweeps, strict=True))
        self.stores = rows.stores if last else ()
        self.finished: list[Expression] = []  # reductions whose partial results it completes
        # Work-groups in one split
        self.groups = frame.size("groups", schedule.phases[0] // splits) if splits > 1 else None
        if self.groups and frame.kernel.scans:
            if not last:  # The first launch folds each split, and the second scans them.
                scan = frame.kernel.scans[0]
                self.stages = [(Stage(0, scan.loop, [scan]), schedule.sweeps[0])]
        elif self.groups:
            done = {r for stage in rows.stages if stage.level < phase for r in stage.reductions}
            self.stages = [(stage, sweep) for stage, sweep in self.stages if stage.level == phase]
            roots = [root for stage, _ in self.stages for root in stage.roots]
            needed = reachable(roots + roots_of(self.stores), lambda e: e not in done)
            self.finished = [e for e in needed if e in done]
        self.outer = Loop(self.scope, schedule.outer)
        self.team = Team(frame, schedule.teams)

    def row(self, scope: Scope, column: str) -> Row:
        return Row(self, scope, self.outer.slot(scope, column))
