"""Kernels in which each point is independent."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pyfuse_cl.fusion.cost import Work, footprint, launch_seconds, live_registers
from pyfuse_cl.fusion.index import points
from pyfuse_cl.fusion.kernel import Kernel, roots_of
from pyfuse_cl.fusion.schedule import (
    Access,
    Sample,
    Schedule,
    Sweep,
    accesses,
    aligned,
    innermost_choices,
    sweep_along,
)
from pyfuse_cl.fusion.symbols import estimate
from pyfuse_cl.fusion.tuning import ceiling, power_of_two_below, tuning_for
from pyfuse_cl.target import Target

STRIP_ELEMENTS = {"gpu": 32, "cpu": 16}
NEAR_ELEMENTS, FAR = {"gpu": 1, "cpu": 4}, 32  # strides that do, and do not, share lines of a cache
LONG_KERNEL = 32  # expressions; past it, more than four lanes would run a GPU out of registers
WIDENED_KERNEL = 96  # expressions; past it, arithmetic is the limit whatever is in flight
WIDENED_REGISTERS = 96  # the most that a widened kernel may keep live, over all its lanes
HEAVY_WORK = 3  # additions for each byte that is moved
LONG_SWEEP = 8  # times the work-items that keep a GPU busy
CHUNK_WORK = 2**17  # additions that repay handing a chunk to another core


def _stencil(xp: Any, x: Any, positions: Any) -> list[Any]:
    x[1:-1, 1:] = x[2:, 1:] - x[:-2, :-1]
    return [x]


def _scatter(xp: Any, x: Any, positions: Any) -> list[Any]:
    x[0, positions] = -9
    return [x]


SAMPLES: dict[str, Sample] = {
    "elementwise": lambda xp, x, _: [
        xp.where(x > 1, x * 3 - 2, -x) + x[::-1],
        (x * x).astype(xp.uint8) >> 1,
    ],
    "stencil": _stencil,
    "gather": lambda xp, x, positions: [x[:, positions]],
    "scatter": _scatter,
}


@dataclass(frozen=True, kw_only=True)
class ElementwiseSchedule(Schedule):
    sweep: Sweep


def chunk_size(items: int, work: float, target: Target) -> int:
    """How many consecutive items a CPU's work-item takes."""
    chunks = min(target.compute_units * tuning_for(target).split_items, int(work // CHUNK_WORK))
    return ceiling(items, max(chunks, 1))


def narrowed(sweep: Sweep, kernel: Kernel, target: Target) -> Sweep:
    if target.kind != "gpu" or len(kernel.expressions) <= LONG_KERNEL:
        return sweep
    fitting = power_of_two_below(int(1 / max(_crowding(kernel, target), 1 / 4)))
    return replace(sweep, width=min(sweep.width, fitting))


def _crowding(kernel: Kernel, target: Target) -> float:
    """The share of a work-item's registers that one point takes. Past one, it spills."""
    room = tuning_for(target).live_words
    return live_registers(kernel) / room if room and len(kernel.expressions) > LONG_KERNEL else 0


def schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    domain = kernel.stores[0].domain
    if kernel.scans or kernel.reductions or not kernel.has_one_domain:
        return
    roots = roots_of(kernel.stores)
    touched = accesses(kernel, roots, kernel.stores)
    moved = footprint(kernel, roots, kernel.stores)
    group_size = tuning_for(target).pointwise_group_size
    sweeps = [
        _tiled(
            narrowed(sweep_along(inner, domain, touched, target), kernel, target), touched, target
        )
        for inner in (innermost_choices(domain, touched) if domain else ())
    ]
    spilling = max(_crowding(kernel, target), 1) ** 2
    for sweep in sweeps or [Sweep(())]:
        work = Work(target, sweep).of_loop(roots, kernel.stores, 0) * points(domain)
        sweep = _widened(sweep, kernel, touched, work / estimate(moved), target)
        chunk = chunk_size(sweep.items, work + 4 * moved, target) if target.kind == "cpu" else 1
        items = ceiling(sweep.items, chunk)
        yield ElementwiseSchedule(
            kernel=kernel,
            template=f"elementwise_{target.kind}.mako",
            group_size=group_size,
            phases=(ceiling(items, group_size),),
            seconds=launch_seconds(target, moved, work, items) * spilling,
            bytes_moved=moved,
            constants=len(domain) + 3,
            sweep=sweep,
            sizes={"chunk": chunk},
        )


def _widened(
    sweep: Sweep, kernel: Kernel, touched: list[Access], work_per_byte: float, target: Target
) -> Sweep:
    """While some work-items compute, the others must have enough loads in flight for the memory."""
    tuning = tuning_for(target)
    width, long = sweep.width * tuning.heavy_widening, LONG_SWEEP * tuning.busy_items
    if not 1 < sweep.width < width <= tuning.lanes or work_per_byte < HEAVY_WORK:
        return sweep
    if (
        estimate(sweep.items) < long * target.compute_units
        or len(kernel.expressions) > WIDENED_KERNEL
    ):
        return sweep
    inner = sweep.variables[-1]
    fits = all(aligned(index, inner, width) for index, _, _ in touched if index.uses & inner.uses)
    if not fits or live_registers(kernel) * width > WIDENED_REGISTERS:
        return sweep
    return replace(sweep, width=width)


def _tiled(sweep: Sweep, touched: list[Access], target: Target) -> Sweep:
    """Visit the points in tiles if some array has its neighbours across the vectors."""
    *others, inner = sweep.variables
    strip, near = STRIP_ELEMENTS[target.kind], NEAR_ELEMENTS[target.kind]
    for across in others:
        crossing = any(
            0 < abs(estimate(index.stride(across) or 0)) <= near and abs(index.factor(inner)) >= FAR
            for index, _, _ in touched
        )
        if crossing and inner.extent >= 2 * FAR:
            order = (*(v for v in others if v is not across), across, inner)
            return replace(sweep, variables=order, strip=max(strip // sweep.width, 1))
    return sweep
