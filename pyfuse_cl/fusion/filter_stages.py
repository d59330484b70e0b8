"""Lowers a block of filters and elementwise ops to stages, which a work-group runs on one tile.

What a filter reads is *held* in local memory, with a margin, unless it is in memory already. Each
held array is a stage, and the last stage makes the stores.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from pyfuse_cl.fusion.evaluator import Evaluator
from pyfuse_cl.fusion.expression import Expression, Term, reachable
from pyfuse_cl.fusion.index import Variable
from pyfuse_cl.fusion.indexer import Indexer
from pyfuse_cl.fusion.kernel import Kernel, Store, UnfusableError, roots_of
from pyfuse_cl.fusion.lowering import require_in_memory
from pyfuse_cl.fusion.window import Window
from pyfuse_cl.graph import Instruction, Kind
from pyfuse_cl.layout import Shape
from pyfuse_cl.routines import FILTER

_KINDS = (Kind.MAP, Kind.UPDATE, Kind.IOTA, Kind.EMPTY)


@dataclass(frozen=True, eq=False)
class TileStage:
    held: int | None  # the node that it leaves in local memory, or None for the last
    stores: list[Store]
    filtered: list[Expression]  # its loads of filters' results, which it works out first
    reads: list[Expression]  # its loads of held arrays, each at its own point


@dataclass(eq=False)
class FilterKernel(Kernel):
    grid: Shape = ()
    axes: tuple[Variable | None, ...] = ()
    filters: dict[int, Instruction] = field(default_factory=dict)
    stages: list[TileStage] = field(default_factory=list)

    @cached_property
    def inputs(self) -> list[int]:
        sources = {load.source for load in self.loads}
        sources.update(source for node in self.filters for source in self.window[node].inputs)
        return sorted(source for source in sources if self.window[source].instruction is None)


def lower_stages(window: Window) -> FilterKernel:
    ops = {node: own for node, (own, *_) in enumerate(window) if own is not None}
    filters = {node: own for node, own in ops.items() if own.routine is FILTER}
    if not filters or any(own.kind not in _KINDS and n not in filters for n, own in ops.items()):
        raise UnfusableError("the ops are not filters with elementwise work")
    first, *others = filters.values()
    kept = [node for node in ops if window[node].keep and window[node].computed]
    if any(own.shape != first.shape for own in others):
        raise UnfusableError("the filters are on different grids")
    if any(window[node].size != first.size for node in kept):
        raise UnfusableError("a stored array is not on the filters' grid")
    held = set()
    for node, own in filters.items():
        require_in_memory(window, node, 1)
        require_in_memory(window, node, 2)
        if (image := window[node].inputs[0]) in ops:
            if window[image].size != own.size:
                raise UnfusableError("a filter reads a part of an array that is not in memory")
            held.add(image)

    indexer = Indexer({}, False)
    domain, position = indexer.sweep(first.shape)
    variables = iter(domain)
    axes = tuple(next(variables) if extent > 1 else None for extent in first.shape)
    kernel = FilterKernel(window, grid=first.shape, axes=axes, filters=filters)

    def stage(own: int | None, nodes: list[int]) -> TileStage:
        given = filters.keys() | held - {own}
        cut = [x._replace(instruction=None) if n in given else x for n, x in enumerate(window)]
        evaluator = Evaluator(tuple(cut), indexer, False)
        stores = [Store(n, domain, position, evaluator.element(n, position)) for n in nodes]
        loads = [e for e in reachable(roots_of(stores)) if e.term is Term.LOAD]
        loads = [load for load in loads if load.source in given]
        if any(load.index != position for load in loads):
            raise UnfusableError("an op reads a filter's tile at another point than its own")
        reads = [load for load in loads if load.source in held - {own}]
        return TileStage(own, stores, [load for load in loads if load not in reads], reads)

    kernel.stages = [*[stage(node, [node]) for node in sorted(held)], stage(None, kept)]
    kernel.operands = {str(own.held): own.stores[0] for own in kernel.stages[:-1]}
    kernel.stores = kernel.stages[-1].stores
    return kernel
