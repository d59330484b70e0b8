"""Arranges a kernel as rows, each of which is worked through in stages.

The outer variables pick a row. A stage is one loop over a row, in which reductions accumulate and
outputs are stored. A reduction that varies along a stage's loop is a serial loop inside it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from pyfuse_cl.fusion.expression import Expression, Term, reachable
from pyfuse_cl.fusion.index import Variable, uses_of
from pyfuse_cl.fusion.kernel import Kernel, Store, roots_of


@dataclass(eq=False)
class Stage:
    level: int  # how many rounds of reductions must finish before it starts
    variables: tuple[Variable, ...]
    reductions: list[Expression] = field(default_factory=list)
    stores: list[Store] = field(default_factory=list)
    scan: Expression | None = None  # advances with the loop

    @property
    def roots(self) -> list[Expression]:
        folded = [child for reduction in self.reductions for child in reduction.children]
        return folded + roots_of(self.stores)


@dataclass(frozen=True)
class Rows:
    outer: tuple[Variable, ...]
    stages: tuple[Stage, ...]
    stores: tuple[Store, ...]  # once a row, after the stages

    @property
    def reductions(self) -> list[Expression]:
        return [reduction for stage in self.stages for reduction in stage.reductions]

    def looped(self, stage: Stage) -> list[Expression]:
        """What a stage computes at each step, but for the insides of nested reductions."""
        own = uses_of(stage.variables)
        found = reachable(stage.roots, lambda e: e.term is not Term.REDUCE and e.uses & own != 0)
        return [expression for expression in found if expression.uses & own]


def arrangements(kernel: Kernel) -> Iterator[Rows]:
    """Each sensible choice of outer variables. A row's reductions must not vary within it."""
    common = -1
    for store in kernel.stores:
        common &= uses_of(store.domain)
    if kernel.scans:
        yield from _scan_rows(kernel, common)
        return
    for reduction in kernel.reductions:
        common &= ~uses_of(reduction.loop)
    for outer in dict.fromkeys([common, *(common & r.uses for r in kernel.reductions)]):
        yield _rows(kernel, outer)


def _scan_rows(kernel: Kernel, common: int) -> Iterator[Rows]:
    scan = kernel.scans[0]
    along = uses_of(scan.loop)
    alone = len(kernel.scans) == 1 and not kernel.reductions
    if alone and kernel.has_one_domain and common & along:
        outer = tuple(v for v in kernel.stores[0].domain if not v.uses & along)
        yield Rows(outer, (Stage(0, scan.loop, [], kernel.stores, scan),), ())


def _rows(kernel: Kernel, outer: int) -> Rows:
    stages: dict[tuple[int, int], Stage] = {}
    levels: dict[Expression, int] = {}
    for expression in kernel.expressions:
        level = max((levels[child] for child in expression.children), default=0)
        if expression.term is Term.REDUCE and not expression.uses & ~outer:
            key = (level, uses_of(expression.loop))
            stages.setdefault(key, Stage(level, expression.loop)).reductions.append(expression)
            level += 1
        levels[expression] = level

    # Stores over one loop go together, in the earliest pass that can serve them all.
    loops: dict[int, list[Store]] = {}
    for store in kernel.stores:
        loops.setdefault(uses_of(store.domain) & ~outer, []).append(store)
    once = loops.pop(0, [])
    for loop, stores in loops.items():
        level = max(levels[root] for root in roots_of(stores))
        level = min((at for at, own in stages if own == loop and at >= level), default=level)
        variables = tuple(v for v in stores[0].domain if v.uses & loop)
        stages.setdefault((level, loop), Stage(level, variables)).stores += stores
    return Rows(
        tuple(v for v in kernel.stores[0].domain if v.uses & outer),
        tuple(sorted(stages.values(), key=lambda stage: stage.level)),
        tuple(once),
    )
