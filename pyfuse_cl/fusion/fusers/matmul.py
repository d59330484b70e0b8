"""Kernels around one contraction whose factors are each reused along an output axis."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pyfuse_cl.fusion.cost import Work, footprint, launch_seconds
from pyfuse_cl.fusion.expression import Expression, Term
from pyfuse_cl.fusion.index import Variable, points, uses_of
from pyfuse_cl.fusion.kernel import Kernel, roots_of
from pyfuse_cl.fusion.schedule import Sample, Schedule, Sweep, accesses, aligned
from pyfuse_cl.fusion.tuning import ceiling, tuning_for
from pyfuse_cl.promotion import FLOAT16, FLOAT32
from pyfuse_cl.target import Target

LONGEST_BLOCK = 8192  # terms that are added up before a fresh partial sum starts
CPU_TILE_ROWS = 96
TENSOR_TILE, TENSOR_DEPTH, TENSOR_SPEED_UP = 128, 32, 6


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
    for shape in _tile_shapes(product, target):
        schedule = _priced(kernel, sides, shape, target)
        yield schedule
        if shape[0][0] == shape[1][0] == TENSOR_TILE and _suits_tensor_cores(schedule, target):
            launch = tuning_for(target).launch_seconds
            floor = launch_seconds(target, schedule.bytes_moved, 0, 2**31)
            seconds = floor + (schedule.seconds - launch) / TENSOR_SPEED_UP
            yield replace(
                schedule, seconds=seconds, depth=TENSOR_DEPTH, template="matmul_tensor.mako"
            )


def _suits_tensor_cores(schedule: MatmulSchedule, target: Target) -> bool:
    """Whether both factors are float16 arrays that can be copied 16 bytes at a time."""

    def suits(factor: Factor) -> bool:
        along = schedule.summed[-1] if factor.deep else factor.variable
        load = factor.value.arguments[0] if factor.value.term is Term.CAST else factor.value
        return (
            load.term is Term.LOAD
            and load.dtype == FLOAT16
            and factor.value.dtype == FLOAT32
            and load.index.within(schedule.kernel.window[load.source].size)
            and along.extent % 8 == 0
            and aligned(load.index, along, 8)
        )

    fits = suits(schedule.left) and suits(schedule.right)
    even = schedule.right.variable.extent % 2 == 0
    return target.tensor_cores and target.inline_ptx and fits and even


_TileShape = tuple[tuple[int, int], tuple[int, int]]
"""(tile, patch) for the left factor and for the right."""


def _tile_shapes(product: Expression, target: Target) -> Iterator[_TileShape]:
    tuning = tuning_for(target)
    wide = product.dtype.itemsize == 8
    if target.kind == "cpu":
        # A patch takes most of the vector registers: 32 with AVX-512, and otherwise 16.
        columns = tuning.lanes * (2 if target.native_floats >= 16 and not wide else 1)
        rows = 8 if target.native_floats >= 16 else 3 if wide else 6
        yield (CPU_TILE_ROWS, rows), (columns, columns)
        return
    long = points(product.loop) > LONGEST_BLOCK and product.dtype.kind == "f"
    for side in (16, 8, 4):
        if side * side <= target.max_group_size and (side >= 8 or target.max_group_size < 64):
            for patch in (4,) if long else (8, 4):
                tile_bytes = 4 * tuning.matmul_depth * (side * patch + 4) * product.dtype.itemsize
                if tile_bytes <= target.local_bytes:
                    yield (side * patch, patch), (side * patch, patch)
                    if side * patch == 128:  # Half tiles may share out more evenly.
                        yield (128, patch), (64, patch)


def _factor(
    kernel: Kernel, value: Expression, variable: Variable, shape: tuple[int, int], summed: Variable
) -> Factor:
    touched = [index for index, _, _ in accesses(kernel, [value], ())]
    deep = sum(i.stride(summed) == 1 for i in touched) > sum(
        i.stride(variable) == 1 for i in touched
    )
    even = (summed if deep else variable).extent % 4 == 0
    return Factor(value, variable, *shape, deep, 4 if even else 1)


def _priced(
    kernel: Kernel, sides: list[tuple[Expression, Variable]], shape: _TileShape, target: Target
) -> MatmulSchedule:
    tuning, cpu = tuning_for(target), target.kind == "cpu"
    product, domain = kernel.reductions[0], kernel.stores[0].domain
    left, right = (
        _factor(kernel, value, variable, own, product.loop[-1])
        for (value, variable), own in zip(sides, shape, strict=True)
    )
    batch = tuple(v for v in domain if v not in (left.variable, right.variable))
    groups = points(batch)
    for factor in (left, right):
        groups *= ceiling(factor.variable.extent, factor.tile)
    group_size = 1 if cpu else left.tile // left.patch * (right.tile // right.patch)
    lanes = tuning.lanes if cpu else 4

    # Work for each term of a tile: the products, their reads of the tile, and filling the tile.
    rows = (
        ceiling(min(left.tile, left.variable.extent), left.patch) * left.patch if cpu else left.tile
    )
    term = rows * right.tile * (1 + 1 / left.patch + 1 / right.patch) * product.dtype.itemsize / 4
    for factor, count in ((left, rows), (right, right.tile)):
        along = Sweep((product.loop[-1] if factor.deep else factor.variable,), lanes)
        if cpu:  # the left is read an element at a time, and the right a row of the tile
            along = Sweep(product.loop) if factor is left else Sweep((right.variable,), lanes)
        term += count * Work(target, along).of_loop([factor.value], (), 0)
    terms = points(product.loop)
    work = (
        term
        * groups
        * (terms if cpu else ceiling(terms, tuning.matmul_depth) * tuning.matmul_depth)
    )
    roots = roots_of(kernel.stores)
    epilogue = Work(target, Sweep((right.variable,), lanes), known=(product,))
    work += epilogue.of_loop(roots, kernel.stores, 0) * points(domain)
    if not cpu and groups > target.compute_units:  # Some units take one group more than the rest.
        work *= ceiling(groups, target.compute_units) * target.compute_units / groups
    moved = footprint(kernel, roots, kernel.stores)
    # Each work-item has a whole patch of independent sums in flight, so fewer keep a unit busy.
    items = groups * group_size * (1 if cpu else left.patch // 2)
    return MatmulSchedule(
        kernel=kernel,
        template=f"matmul_{target.kind}.mako",
        group_size=group_size,
        phases=(groups,),
        seconds=launch_seconds(target, moved, work, items),
        bytes_moved=moved,
        constants=len(kernel.variables) + 4,
        packable=False,
        product=product,
        left=left,
        right=right,
        batch=batch,
        summed=product.loop,
        depth=tuning.matmul_depth,
        lanes=lanes,
        blocked=terms > LONGEST_BLOCK and product.dtype.kind == "f",
    )
