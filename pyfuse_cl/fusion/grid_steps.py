"""Lowers a block to steps on one grid, each of which reads earlier ones a few cells away.

A step is one store, over the whole grid or over a box in it, such as an edge. Its array is *held*:
later steps load it, where ordinary lowering would compute each element again. Cells are counted in
C order and round the end, so the far edge that `roll` reads is as near as any neighbour.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from pyfuse_cl.fusion.evaluator import Evaluator
from pyfuse_cl.fusion.expression import Expression, Term, reachable
from pyfuse_cl.fusion.index import Index, Variable
from pyfuse_cl.fusion.indexer import Indexer
from pyfuse_cl.fusion.kernel import Kernel, Store, UnfusableError
from pyfuse_cl.fusion.symbols import estimate, same
from pyfuse_cl.fusion.window import SCALAR, Node, Window
from pyfuse_cl.graph import Kind
from pyfuse_cl.layout import Layout, Shape, dense_strides, is_c_ordered

FARTHEST = 4  # cells along an axis
_KINDS = (Kind.MAP, Kind.UPDATE, Kind.IOTA, Kind.EMPTY)


class Span(NamedTuple):
    """Of a box, along one axis of the grid."""

    start: int
    extent: int
    variable: Variable | None  # counts from the start, if there is more than one cell


@dataclass(frozen=True, eq=False)
class GridStep:
    node: int
    box: tuple[Span, ...]
    value: Expression
    reads: dict[Expression, Shape]  # its loads of held arrays, and how far away each is
    base: int | None = None  # the held array that it equals outside the box
    fetches: bool = False  # it only brings in an array that is in memory


@dataclass(eq=False)
class GridKernel(Kernel):
    grid: Shape = ()
    steps: list[GridStep] = field(default_factory=list)

    @cached_property
    def outputs(self) -> list[int]:
        return [s.node for s in self.steps if self.window[s.node].keep and not s.fetches]

    @cached_property
    def inputs(self) -> list[int]:
        sources = {load.source for load in self.loads}
        return sorted(source for source in sources if not self.window[source].computed)


def lower_steps(window: Window, least_cells: int) -> GridKernel:
    """Raises `UnfusableError`, and quickly for most blocks that are no such steps."""
    size = window[-1].size
    kinds = (node.instruction.kind for node in window if node.instruction)
    if estimate(size) < least_cells or any(kind not in _KINDS for kind in kinds):
        raise UnfusableError("the ops are not steps on a large grid")
    on_grid = [same(node.size, size) for node in window]
    if not any(_looks_aside(node, on_grid) for node in window):
        raise UnfusableError("no op reads or writes a cell of the grid but its own")
    held = _held(window, on_grid)
    if len(held) < 2 or not all(on_grid[node] for node in held):
        raise UnfusableError("the ops are not several steps on one grid")
    kernel = GridKernel(window, grid=_grid(window, on_grid))
    indexer = Indexer({}, False)
    lowered = {node: _store(kernel, indexer, node, held) for node in sorted(held)}
    # An array in memory is held too, if a step starts as a copy of it or reads it near each cell.
    bases = {node: _base(window, node) for node in held}
    shifts = {
        (node, load): _shift(kernel.grid, load.index.plus(store.address, -1))
        for node, (store, _) in lowered.items()
        for load in reachable(store.roots)
        if load.term is Term.LOAD and on_grid[load.source]
    }
    if any(shift is None and load.source in held for (_, load), shift in shifts.items()):
        raise UnfusableError("a step reads another from too far away")
    fetched = {load.source for (_, load), shift in shifts.items() if shift is not None}
    fetched = (fetched | {base for base in bases.values() if base is not None}) - held
    for node in sorted(fetched):
        store, box = _store(kernel, indexer, node, held)
        kernel.stores.append(store)
        kernel.steps.append(GridStep(node, box, store.value, {}, fetches=True))
    for node, (store, box) in lowered.items():
        reads = {
            load: shift
            for (reader, load), shift in shifts.items()
            if reader == node and shift is not None
        }
        kernel.stores.append(store)
        kernel.steps.append(GridStep(node, box, store.value, reads, bases[node]))
    return kernel


def _looks_aside(node: Node, on_grid: Sequence[bool]) -> bool:
    if node.instruction is None:
        return False
    return node.instruction.kind is Kind.UPDATE or any(
        layout and on_grid[source] and not is_c_ordered(layout)
        for source, (_, layout) in zip(node.inputs, node.instruction.operands, strict=True)
    )


def _held(window: Window, on_grid: Sequence[bool]) -> set[int]:
    """The values that are kept, written in part, read askew, or read by more than one step."""
    steps: list[set[int]] = [set() for _ in window]  # that compute each node
    held = {position for position, node in enumerate(window) if node.computed and node.keep}
    for position, node in reversed(list(enumerate(window))):
        if not (node.computed and node.instruction):
            continue
        writes = node.instruction.kind is Kind.UPDATE
        if on_grid[position] and (writes or len(steps[position]) > 1):
            held.add(position)
        for number, source in enumerate(node.inputs):
            if source != SCALAR and window[source].computed:
                steps[source] |= {position} if position in held else steps[position]
                layout = node.instruction.operands[number].layout
                plain = layout is not None and is_c_ordered(layout) and on_grid[position]
                if on_grid[source] and (not plain or writes):
                    held.add(source)
    return held


def _base(window: Window, node: int) -> int | None:
    instruction, inputs = window[node][:2]
    is_update = instruction is not None and instruction.kind is Kind.UPDATE
    return inputs[0] if is_update and not window[inputs[0]].unwritten else None


def _grid(window: Window, on_grid: Sequence[bool]) -> Shape:
    """The shape that has every stride with which a part of the grid is read or written."""
    layouts: list[Layout | None] = []
    for position, (instruction, inputs, *_) in enumerate(window):
        if instruction is not None:
            layouts.append(instruction.region if on_grid[position] else None)
            pairs = zip(inputs, instruction.operands, strict=True)
            layouts += [own.layout for source, own in pairs if source != SCALAR and on_grid[source]]
    strides = {
        stride
        for layout in filter(None, layouts)
        for extent, stride in zip(layout.shape, layout.strides, strict=True)
        if extent > 1 and stride > 0
    }
    chain = sorted({*strides, 1, window[-1].size}, reverse=True)
    if len(chain) not in (3, 4) or any(outer % inner for outer, inner in pairwise(chain)):
        raise UnfusableError("the steps are on no grid of two or three axes")
    return tuple(outer // inner for outer, inner in pairwise(chain))


def _store(
    kernel: GridKernel, indexer: Indexer, node: int, held: set[int]
) -> tuple[Store, tuple[Span, ...]]:
    window = tuple(
        own._replace(instruction=None) if position in held and position != node else own
        for position, own in enumerate(kernel.window)
    )
    evaluator, instruction = Evaluator(window, indexer, False), window[node].instruction
    region = instruction.region if instruction else None
    starts, extents = (
        _box(kernel.grid, region) if region else ((0,) * len(kernel.grid), kernel.grid)
    )
    variables, position = indexer.sweep(extents)
    counters = iter(variables)
    box = tuple(
        Span(start, extent, next(counters) if extent > 1 else None)
        for start, extent in zip(starts, extents, strict=True)
    )
    if region is None:
        return Store(node, variables, position, evaluator.element(node, position)), box
    value = evaluator.cast(evaluator.operand(node, 1, position), window[node].dtype)
    address = indexer.address(Layout(region.offset, extents, dense_strides(kernel.grid)), position)
    return Store(node, variables, address, value), box


def _box(grid: Shape, region: Layout) -> tuple[Shape, Shape]:
    """The starts and extents of a region that visits a box in C order."""
    strides, extents = dense_strides(grid), [1] * len(grid)
    axis = len(grid) - 1
    for extent, stride in zip(region.shape[::-1], region.strides[::-1], strict=True):
        while extent > 1:
            while axis >= 0 and strides[axis] != stride:
                axis -= 1
            if axis < 0 or (extent > grid[axis] and extent % grid[axis]):
                raise UnfusableError("a written region is no box")
            extents[axis] = min(extent, grid[axis])
            extent, stride, axis = extent // extents[axis], stride * extents[axis], axis - 1
    starts = [region.offset // stride % n for stride, n in zip(strides, grid, strict=True)]
    if any(start + own > n for start, own, n in zip(starts, extents, grid, strict=True)):
        raise UnfusableError("a written region is no box")
    return tuple(starts), tuple(extents)


def _shift(grid: Shape, distance: Index) -> Shape | None:
    """A distance in memory as a few cells along each axis, if it is the same at every cell."""
    if distance.terms:
        return None
    left = estimate(distance.offset)
    shift: list[int] = []
    for extent in map(estimate, reversed(grid)):
        shift.insert(0, (left + extent // 2) % extent - extent // 2)
        left = (left - shift[0]) // extent
    cells = sum(own * stride for own, stride in zip(shift, dense_strides(grid), strict=True))
    near = max(map(abs, shift)) <= FARTHEST
    return tuple(shift) if near and distance.offset == cells + left * math.prod(grid) else None
