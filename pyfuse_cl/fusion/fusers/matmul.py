"""Kernels around one contraction whose factors are each reused along an output axis."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pyfuse_cl.fusion.cost import Work, footprint, launch_seconds
from pyfuse_cl.fusion.expression import Expression, Term
from pyfuse_cl.fusion.fusers import matrix_units
from pyfuse_cl.fusion.fusers.matrix_units import TileShape, Unit
from pyfuse_cl.fusion.index import Variable, points, uses_of
from pyfuse_cl.fusion.kernel import Kernel, roots_of
from pyfuse_cl.fusion.schedule import Sample, Schedule, Sweep, accesses, aligned
from pyfuse_cl.fusion.symbols import estimate, greatest
from pyfuse_cl.fusion.tuning import ceiling, power_of_two_below, tuning_for
from pyfuse_cl.fusion.watchdog import overrun
from pyfuse_cl.promotion import FLOAT16
from pyfuse_cl.target import Target

LONGEST_BLOCK = 8192  # terms that are added up before a fresh partial sum starts
SHORTEST_SPAN = 256  # terms that a work-group is given, if the sum is divided among several
GROUPS_PER_UNIT = {"gpu": 4, "cpu": 1}  # that keep it busy
CPU_TILE_ROWS = 96
# A tile for which both factors are packed. With its slabs, it takes about 350 KiB of stack.
CPU_PACKED_ROWS, CPU_PACKED_BYTES, CPU_PACKED_DEPTH = 132, 1024, 96
CPU_GATHERED = 1024  # elements of a split product that one work-item finishes
FEW_ROWS = {"gpu": 32, "cpu": 16}  # with no more, reading the other factor is the limit
CPU_STREAMED_BYTES, CPU_STREAMED_DEPTH = 4096, 8  # of each row of that factor, and its rows
GATHERING_SLICES = 16  # work-items of a GPU that share an element, if it has twice as many parts
COPY_BYTES = 16
REGISTER_COPY_WORK = 12  # for each element that reaches a matrix unit's slab through a register


def _sample(xp: Any, x: Any, positions: Any) -> list[Any]:
    halves = x[:131, :24].astype(xp.float16)  # Few terms, so that float16 holds each sum.
    return [x @ x[:131].T + 1, halves @ halves.T]


SAMPLES: dict[str, Sample] = {"matmul": _sample}


@dataclass(frozen=True)
class Factor:
    """One side of the product, and how a GPU copies it into a tile."""

    value: Expression
    variable: Variable  # the output axis that it varies along
    tile: int  # points of that axis in a work-group
    patch: int  # and in a work-item's registers
    deep: bool  # it is contiguous along the summed axis
    width: int
    direct: bool = False  # for matrix units, it is copied from an array through no register


@dataclass(frozen=True, kw_only=True)
class MatmulSchedule(Schedule):
    product: Expression
    left: Factor
    right: Factor
    batch: tuple[Variable, ...]
    summed: tuple[Variable, ...]
    depth: int  # terms in a tile
    lanes: int
    blocked: bool
    streams: bool  # a CPU packs neither factor
    packs_left: bool  # it packs both
    is_split: bool  # several work-groups share a tile's sum, and a second launch adds their parts
    slices: int  # work-items that share each element in that launch
    unit: Unit | None  # if it runs on matrix units


_Sides = list[tuple[Expression, Variable]]


def schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    if len(kernel.reductions) != 1 or kernel.scans or not kernel.has_one_domain:
        return
    product = kernel.reductions[0]
    factors = product.arguments
    domain = kernel.stores[0].domain
    if product.fold != "sum" or len(factors) != 2 or uses_of(domain) & uses_of(product.loop):
        return
    private = [
        [v for v in domain if v.uses & own.uses and not v.uses & other.uses]
        for own, other in (factors, factors[::-1])
    ]
    if not all(private) or product.dtype == FLOAT16:
        return
    address = kernel.stores[0].address
    sides = [(f, max(vs, key=lambda v: v.extent)) for f, vs in zip(factors, private, strict=True)]
    sides.sort(key=lambda side: -abs(address.factor(side[1])))  # vectors run along the right side
    extents = sides[0][1].extent, sides[1][1].extent
    right_is_deep = _is_deep(kernel, *sides[1], _order_of_terms(kernel, target)[-1])
    for shape in _tile_shapes(product, extents, right_is_deep, target):
        yield from _divisions(kernel, sides, shape, target, None)
    if unit := matrix_units.unit_for(product, target):
        for shape in matrix_units.shapes(
            unit, extents, _is_long(product, points(product.loop), unit)
        ):
            yield from _divisions(kernel, sides, shape, target, unit)


def _divisions(
    kernel: Kernel, sides: _Sides, shape: TileShape, target: Target, unit: Unit | None
) -> Iterator[MatmulSchedule]:
    """With each tile's sum whole, and divided among work-groups where that may pay."""
    schedule = _priced(kernel, sides, shape, target, unit)
    yield schedule
    wanted = target.compute_units * GROUPS_PER_UNIT[target.kind]
    spans = 8 if schedule.packs_left else 2  # Narrow tiles share out shorter sums better.
    if 2 * schedule.phases[0] <= wanted and points(schedule.summed) >= spans * SHORTEST_SPAN:
        yield _priced(kernel, sides, shape, target, unit, wanted // schedule.phases[0])
    if (excess := overrun(schedule, target)) > 1:  # Shorter sums make briefer work-groups.
        divided = _priced(kernel, sides, shape, target, unit, math.ceil(excess))
        if sum(divided.scratch) <= target.max_buffer_bytes // 4:
            yield divided


def _is_long(product: Expression, terms: int, unit: Unit | None) -> bool:
    """Whether one running sum of so many terms would drift."""
    widened = unit is not None and unit.summed != product.dtype
    return product.dtype.kind == "f" and not widened and terms > LONGEST_BLOCK


def _tile_shapes(
    product: Expression, extents: tuple[int, int], right_is_deep: bool, target: Target
) -> Iterator[TileShape]:
    tuning = tuning_for(target)
    if target.kind == "cpu":
        yield from _cpu_shapes(product, extents, right_is_deep, target)
        return
    if not matrix_units.wide_unit(product.dtype, target):  # Their slabs stream faster.
        yield from _narrow_shapes(product, extents, target)
    long = _is_long(product, points(product.loop), None)
    for side in (16, 8, 4):
        if side * side <= target.max_group_size and (side >= 8 or target.max_group_size < 64):
            for patch in (4,) if long or tuning.matmul_patch < 8 else (8, 4):
                tile_bytes = 4 * tuning.matmul_depth * (side * patch + 4) * product.dtype.itemsize
                if tile_bytes <= target.local_bytes:
                    yield (side * patch, patch), (side * patch, patch)
                    if side * patch == 128:  # Half tiles may share out more evenly.
                        yield (128, patch), (64, patch)


def _cpu_shapes(
    product: Expression, extents: tuple[int, int], right_is_deep: bool, target: Target
) -> Iterator[TileShape]:
    # A patch takes most of the vector registers: 32 with AVX-512, and otherwise 16.
    many, itemsize = target.native_floats >= 16, max(product.dtype.itemsize, 4)
    columns = tuning_for(target).lanes * (2 if many and itemsize == 4 else 1)
    rows = 8 if many else 3 if itemsize == 8 else 6
    streamed = CPU_STREAMED_BYTES // itemsize
    if extents[0] <= FEW_ROWS["cpu"] and extents[1] >= streamed and not right_is_deep:
        yield (ceiling(FEW_ROWS["cpu"], rows) * rows, rows), (streamed, columns)
        return
    yield (CPU_TILE_ROWS, rows), (columns, columns)
    if product.dtype.kind == "f" and extents[0] > 2 * FEW_ROWS["cpu"] and extents[1] > columns:
        if many:
            rows, columns = 6, 2 * columns
        height = CPU_PACKED_ROWS // (2 if points(product.loop) > LONGEST_BLOCK else 1)
        yield (height, rows), (CPU_PACKED_BYTES // itemsize, columns)


def _narrow_shapes(
    product: Expression, extents: tuple[int, int], target: Target
) -> Iterator[TileShape]:
    """For a side so short that a square tile would be mostly empty."""
    for short in (0, 1):
        if extents[short] <= FEW_ROWS["gpu"] < extents[1 - short] // 4:
            narrow = 8 if extents[short] <= 8 else 16 if extents[short] <= 16 else 32
            items = power_of_two_below(min(target.max_group_size, 256)) // (narrow // 4)
            broad = min(4 * items, 1024 // max(product.dtype.itemsize, 4))
            slabs = 2 * tuning_for(target).matmul_depth * (narrow + broad + 8)
            if broad > narrow and slabs * product.dtype.itemsize <= target.local_bytes:
                yield ((broad, 4), (narrow, 4)) if short else ((narrow, 4), (broad, 4))


def _order_of_terms(kernel: Kernel, target: Target) -> tuple[Variable, ...]:
    """A GPU sums last along the axis in which most of the factors' elements are neighbours."""
    product = kernel.reductions[0]
    if target.kind == "cpu" or len(product.loop) == 1:
        return product.loop
    touched = accesses(kernel, product.arguments, ())

    def dense(variable: Variable) -> int:
        return sum(estimate(size) for index, _, size in touched if index.stride(variable) == 1)

    return tuple(sorted(product.loop, key=dense))


def _is_deep(kernel: Kernel, value: Expression, variable: Variable, summed: Variable) -> bool:
    touched = [index for index, _, _ in accesses(kernel, [value], ())]
    strides = [[index.stride(v) for index in touched] for v in (summed, variable)]
    deep, across = (sum(stride == 1 for stride in own) for own in strides)
    if not deep and not across:  # The shorter steps still share cache lines.
        across, deep = (sum(abs(estimate(stride or 0)) for stride in own) for own in strides)
    return deep > across


def _factor(
    kernel: Kernel,
    value: Expression,
    variable: Variable,
    shape: tuple[int, int],
    summed: Variable,
    unit: Unit | None,
) -> Factor:
    deep = _is_deep(kernel, value, variable, summed)
    along = summed if deep else variable
    if unit is None:
        return Factor(value, variable, *shape, deep, 4 if along.extent % 4 == 0 else 1)
    held, width = matrix_units.held_value(value, unit), COPY_BYTES // unit.held.itemsize
    plain = held.term is Term.LOAD and held.index.within(kernel.window[held.source].size)
    plain = plain and not held.children
    if along.extent % width or (plain and not aligned(held.index, along, width)):
        width = 1
    return Factor(value, variable, *shape, deep, width, plain and width * unit.held.itemsize >= 4)


def _mean_tile(factor: Factor) -> int:
    """Tiles that pack both factors share an axis evenly, in whole patches."""
    extent = estimate(factor.variable.extent)
    return ceiling(extent, factor.patch) * factor.patch // ceiling(extent, factor.tile)


def _priced(
    kernel: Kernel,
    sides: _Sides,
    shape: TileShape,
    target: Target,
    unit: Unit | None,
    splits: int = 1,
) -> MatmulSchedule:
    tuning, cpu = tuning_for(target), target.kind == "cpu"
    product, domain = kernel.reductions[0], kernel.stores[0].domain
    summed = _order_of_terms(kernel, target)
    left, right = (
        _factor(kernel, value, variable, own, summed[-1], unit)
        for (value, variable), own in zip(sides, shape, strict=True)
    )
    batch = tuple(v for v in domain if v not in (left.variable, right.variable))
    groups = points(batch)
    for factor in (left, right):
        groups *= ceiling(factor.variable.extent, factor.tile)
    group_size = 1 if cpu else left.tile // left.patch * (right.tile // right.patch)
    lanes = tuning.lanes if cpu else 4

    # Work for each term of a tile: the products, their reads of the tile, and filling the tile.
    broad = cpu and right.tile > right.patch
    packs_left = broad and left.tile > 2 * FEW_ROWS["cpu"]
    rows, columns = left.tile, right.tile
    if packs_left:
        rows, columns = _mean_tile(left), _mean_tile(right)
    elif cpu:
        rows = ceiling(min(left.tile, left.variable.extent), left.patch) * left.patch
    weight = unit.work if unit else product.dtype.itemsize / 4
    term = rows * columns * (1 + 1 / left.patch + 1 / right.patch) * weight
    for factor, count in ((left, rows), (right, columns)):
        along = Sweep((summed[-1] if factor.deep else factor.variable,), lanes)
        if cpu and not (packs_left and factor is left):
            # The left is read an element at a time, and the right a row of the tile.
            along = Sweep(product.loop) if factor is left else Sweep((right.variable,), lanes)
        term += count * Work(target, along).of_loop([factor.value], (), 0)
        term += count * REGISTER_COPY_WORK * bool(unit and not factor.direct)
    depth = CPU_PACKED_DEPTH if packs_left else CPU_STREAMED_DEPTH if broad else tuning.matmul_depth
    depth, terms = unit.depth if unit else depth, points(product.loop)
    work = term * groups * (terms if cpu else ceiling(terms, depth) * depth)
    roots = roots_of(kernel.stores)
    epilogue = Work(target, Sweep((right.variable,), lanes), known=(product,))
    work += epilogue.of_loop(roots, kernel.stores, 0) * points(domain)
    if (packs_left or not cpu) and groups > target.compute_units:
        # Some units take one group more than the rest.
        work *= ceiling(groups, target.compute_units) * target.compute_units / groups
    moved = footprint(kernel, roots, kernel.stores)
    phases: tuple[int, ...] = (groups,)
    span, parts, slices, gathering = terms, 0, 1, 0.0
    if splits > 1:
        span = greatest(ceiling(terms, splits * SHORTEST_SPAN), 1) * SHORTEST_SPAN
        splits, cells = ceiling(terms, span), points(domain)
        groups, parts = groups * splits, splits * cells * product.dtype.itemsize
        if not cpu and estimate(splits) >= 2 * GATHERING_SLICES and group_size >= 64:
            slices = GATHERING_SLICES
        phases = (groups, ceiling(cells, CPU_GATHERED if cpu else group_size // slices))
        gathering = launch_seconds(target, 2 * parts, splits * cells, phases[1] * group_size * 8)
    # Each work-item has a whole patch of independent sums in flight, so fewer keep a unit busy.
    in_flight = 1 if cpu else max(left.patch // 2, 2)
    items = groups * group_size * in_flight
    return MatmulSchedule(
        kernel=kernel,
        template=unit.template if unit else f"matmul_{target.kind}.mako",
        group_size=group_size,
        phases=phases,
        jobs=("body", "gather") if parts else (),
        sizes={"span": span, "splits": splits, "cells": points(domain)},
        scratch=(parts,) if parts else (),
        seconds=launch_seconds(target, moved, work, items) + gathering,
        bytes_moved=moved + 2 * parts,
        constants=len(kernel.variables) + 7,
        in_flight=in_flight,
        packable=False,
        product=product,
        left=left,
        right=right,
        batch=batch,
        summed=summed,
        depth=depth,
        streams=broad and not packs_left,
        packs_left=packs_left,
        lanes=lanes,
        blocked=_is_long(product, span, unit),
        is_split=bool(parts),
        slices=slices,
        unit=unit,
    )
