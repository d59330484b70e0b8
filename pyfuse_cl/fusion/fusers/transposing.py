"""Elementwise kernels of a GPU that read some array across the direction in which they write.

A work-group reads a tile of each such array along its rows, and turns it in local memory.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pyfuse_cl.fusion.cost import Work, footprint, launch_seconds
from pyfuse_cl.fusion.expression import Expression
from pyfuse_cl.fusion.index import Variable, points
from pyfuse_cl.fusion.kernel import Kernel, roots_of
from pyfuse_cl.fusion.schedule import Sample, Schedule, Sweep
from pyfuse_cl.fusion.symbols import estimate
from pyfuse_cl.fusion.tuning import ceiling, power_of_two_above, power_of_two_below, tuning_for
from pyfuse_cl.target import Target

POINTS_PER_ITEM = 8
LEAST_POINTS = 2**14  # with fewer, the first cache serves as well
SHORTEST_SIDE = 8
NEAR_BYTES = 16  # between elements that still share their sectors of memory
LONGEST_KERNEL = 96  # expressions; past it, arithmetic is the limit
TURNING_WORK = 6  # for each element, through local memory


def _sample(xp: Any, x: Any, positions: Any) -> list[Any]:
    return [x.T + xp.ones(x.shape[::-1], x.dtype).cumsum(axis=1)]


SAMPLES: dict[str, Sample] = {"transposing": _sample}


@dataclass(frozen=True, kw_only=True)
class TransposingSchedule(Schedule):
    turned: tuple[Expression, ...]  # loads that run along `down`
    down: Variable
    along: Variable  # as the stores do
    batch: tuple[Variable, ...]
    height: int  # of a tile
    width: int


def _is_near(load: Expression, variable: Variable) -> bool:
    stride = load.index.stride(variable)
    return stride is not None and abs(estimate(stride)) * load.dtype.itemsize <= NEAR_BYTES


def schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    domain = kernel.stores[0].domain
    if target.kind != "gpu" or kernel.scans or kernel.reductions or not kernel.has_one_domain:
        return
    if len(domain) < 2 or len(kernel.expressions) > LONGEST_KERNEL:
        return
    if estimate(points(domain)) < LEAST_POINTS or any(store.collides for store in kernel.stores):
        return
    along = min(domain, key=lambda v: abs(estimate(kernel.stores[0].address.factor(v))))
    apart = [load for load in kernel.loads if not load.children and not _is_near(load, along)]
    for down in domain:
        turned = tuple(load for load in apart if load.uses & down.uses and _is_near(load, down))
        if turned and min(estimate(down.extent), estimate(along.extent)) >= SHORTEST_SIDE:
            yield from _priced(kernel, turned, down, along, target)


def _priced(
    kernel: Kernel, turned: tuple[Expression, ...], down: Variable, along: Variable, target: Target
) -> Iterator[Schedule]:
    domain, group_size = kernel.stores[0].domain, tuning_for(target).group_size
    held = sum(max(load.dtype.itemsize, 4) for load in turned)
    cells = min(group_size * POINTS_PER_ITEM * 4 // held, target.local_bytes * 3 // 4 // held)
    cells = power_of_two_below(cells)
    if cells < max(group_size, SHORTEST_SIDE**2) or group_size < 32:
        return
    tall, broad = (power_of_two_above(estimate(v.extent)) for v in (down, along))
    square = 1 << (cells.bit_length() - 1) // 2
    height = min(tall, max(square, cells // broad), group_size)
    width = min(cells // height, group_size)
    batch = tuple(v for v in domain if v not in (down, along))
    groups = points(batch) * ceiling(down.extent, height) * ceiling(along.extent, width)
    roots = roots_of(kernel.stores)
    each = Work(target, Sweep((along,)), turned).of_loop(roots, kernel.stores, 0)
    each += Work(target, Sweep((down,))).of_loop(turned, (), 0) + TURNING_WORK * len(turned)
    moved, in_flight = footprint(kernel, roots, kernel.stores), height * width // group_size
    work, items = each * groups * height * width, groups * group_size * in_flight
    yield TransposingSchedule(
        kernel=kernel,
        template="transposing.mako",
        group_size=group_size,
        phases=(groups,),
        seconds=launch_seconds(target, moved, work, items),
        bytes_moved=moved,
        constants=len(domain) + 3,
        in_flight=in_flight,
        packable=False,
        turned=turned,
        down=down,
        along=along,
        batch=batch,
        height=height,
        width=width,
    )
