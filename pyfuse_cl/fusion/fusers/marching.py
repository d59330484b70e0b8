"""Several stencil steps in one kernel, on a GPU.

A work-group takes a patch of the grid's rows or planes, with a margin, and marches along the first
axis. Each step works a few rows ahead of those that read it. A work-item keeps its own column's
recent values in registers, and passes them to its neighbours through a ring in local memory.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from pyfuse_cl.fusion.cost import Work, footprint, launch_seconds
from pyfuse_cl.fusion.grid_steps import GridKernel, GridStep, lower_steps
from pyfuse_cl.fusion.kernel import Kernel, UnfusableError
from pyfuse_cl.fusion.schedule import Sample, Schedule, Sweep
from pyfuse_cl.fusion.symbols import estimate, greatest
from pyfuse_cl.fusion.tuning import ceiling, power_of_two_above, tuning_for
from pyfuse_cl.fusion.window import Window
from pyfuse_cl.layout import Shape
from pyfuse_cl.target import Target

LEAST_CELLS = 2**20  # a smaller grid stays in a cache, and would not repay the planning
PATCHES = {2: ((256,), (64,)), 3: ((32, 32), (16, 32), (16, 16), (8, 8))}
MOST_EXPRESSIONS = 400
MOST_WORDS = 48  # that a work-item carries from row to row, in a group of up to 512
ROWS_AHEAD = 4  # of each array in memory, which are on their way
SECTOR = 8  # cells; patches that start at multiples of it write whole sectors of memory
STEP_WORK = 8  # for each cell of a step, to find whether it is in the box
ROW_LATENCY = 4e-7  # seconds that a work-group takes for each row, however little it computes


def _sample(xp: Any, x: Any, positions: Any) -> list[Any]:
    grid = xp.tile(x, (4, 1))
    for _ in range(3):
        grid[1:-1, 1:-1] = grid[2:, 1:-1] - grid[:-2, 1:-1] + grid[1:-1, 2:]
        grid[:, 0] = grid[:, -2]
    return [grid]


SAMPLES: dict[str, Sample] = {"marching": _sample}


@dataclass
class Track:
    """How one step's values are kept until they are read."""

    lead: int = 0  # the rows by which it is ahead of the last step
    history: int = 0  # earlier rows in registers
    ring: int = 0  # rows in local memory
    # How far beyond the stored cells it must be right, before and after them along each axis:
    before: list[int] = field(default_factory=lambda: [0] * 3)
    after: list[int] = field(default_factory=lambda: [0] * 3)


@dataclass(frozen=True, kw_only=True)
class MarchingSchedule(Schedule):
    kernel: GridKernel
    tracks: dict[int, Track]
    patch: Shape  # work-items along each axis but the first
    margins: Shape  # those before the stored ones
    cores: Shape  # the stored ones
    warm_up: int  # rows
    ahead: int
    padding: int  # cells at each end of a ring's rows, which only the margin reads


def lower(window: Window, target: Target) -> Kernel:
    if target.kind != "gpu" or target.loop_limit:
        raise UnfusableError("only a GPU marches")
    return lower_steps(window, LEAST_CELLS)


def sources(step: GridStep) -> list[tuple[int, Shape]]:
    """Each held array that a step reads, with how far away."""
    found = [(load.source, shift) for load, shift in step.reads.items()]
    return found if step.base is None else [*found, (step.base, (0,) * len(step.box))]


def _tracks(kernel: GridKernel) -> dict[int, Track]:
    """Each step runs as late as it can. Neighbours see a value one row after it is computed."""
    tracks = {node: Track() for node in kernel.outputs}
    for step in reversed(kernel.steps):
        own = tracks.setdefault(step.node, Track())
        for node, shift in sources(step):
            lead = own.lead + shift[0] + any(shift[1:])
            track = tracks.setdefault(node, Track(lead))
            track.lead = max(track.lead, lead)
            for axis, cells in enumerate(shift):
                track.before[axis] = max(track.before[axis], own.before[axis] - cells)
                track.after[axis] = max(track.after[axis], own.after[axis] + cells)
    for step in kernel.steps:
        for node, shift in sources(step):
            track = tracks[node]
            age = track.lead - tracks[step.node].lead - shift[0]
            if any(shift[1:]):
                track.ring = max(track.ring, power_of_two_above(age + 1))
            else:
                track.history = max(track.history, age)
    return tracks


def schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    assert isinstance(kernel, GridKernel)
    if len(kernel.expressions) > MOST_EXPRESSIONS:
        return
    tracks = _tracks(kernel)
    patches = [own for own in PATCHES[len(kernel.grid)] if math.prod(own) <= target.max_group_size]
    for patch in patches[:3]:
        yield from _priced(kernel, tracks, patch, target)


def _priced(
    kernel: GridKernel, tracks: dict[int, Track], patch: Shape, target: Target
) -> Iterator[Schedule]:
    tuning, (rows, *plane), group_size = tuning_for(target), kernel.grid, math.prod(patch)
    axes = range(1, len(kernel.grid))
    margins = [max(own.before[axis] for own in tracks.values()) for axis in axes]
    beyond = [max(own.after[axis] for own in tracks.values()) for axis in axes]
    cores = [n - low - high for n, low, high in zip(patch, margins, beyond, strict=True)]
    if cores[-1] > 8 * SECTOR:
        cores[-1] -= cores[-1] % SECTOR
    warm_up = max(own.lead + own.before[0] for own in tracks.values())
    sizes = {node: max(kernel.window[node].dtype.itemsize, 4) for node in tracks}
    words = sum(own.history * sizes[node] // 4 for node, own in tracks.items())
    words += sum(ROWS_AHEAD * sizes[step.node] // 4 for step in kernel.steps if step.fetches)
    room = min(MOST_WORDS, tuning.live_words // 2 or MOST_WORDS) // ceiling(group_size, 512)
    reach = max(abs(own.lead) for own in tracks.values())
    if any(3 * core < n for core, n in zip(cores, patch, strict=True)) or words > room:
        return
    if rows <= reach + ROWS_AHEAD:
        return
    shifts = [shift for step in kernel.steps for shift in step.reads.values()]
    padding = max((abs(apart(shift, patch)) for shift in shifts), default=0)
    rings: dict[Hashable, int] = {
        node: own.ring * (group_size + 2 * padding) * sizes[node]
        for node, own in tracks.items()
        if own.ring
    }

    # Longer marches waste fewer rows on warming up, and more of them keep the device busy.
    patches = math.prod(ceiling(n, core) for n, core in zip(plane, cores, strict=True))
    resident = target.compute_units * ceiling(tuning.busy_items, group_size)
    waves = 1 if 2 * estimate(patches) < resident // 4 else 4
    march = greatest(ceiling(rows, greatest(waves * resident // patches, 1)), max(warm_up, 4))
    groups = patches * ceiling(rows, march)

    each = float(words)
    for step in kernel.steps:
        spans = tuple(span.variable for span in step.box if span.variable)
        share = math.prod(estimate(span.extent) for span in step.box) / math.prod(kernel.grid)
        work = Work(target, Sweep(spans), step.reads).of_loop([step.value], (), 0)
        work += sum(sizes[node] for node, shift in sources(step) if any(shift[1:]))
        each += STEP_WORK + work * max(share, 0.5) + sizes[step.node] * bool(tracks[step.node].ring)
    marched = estimate(march) + warm_up
    fetched = sum(sizes[step.node] for step in kernel.steps if step.fetches)
    moved = sum(kernel.window[node].nbytes for node in kernel.outputs)
    held = {load for load in kernel.loads if kernel.window[load.source].computed}
    moved += footprint(kernel, [load for load in kernel.loads if load not in held], ())
    cells = estimate(groups) * group_size * marched
    again = fetched * (cells - math.prod(map(estimate, kernel.grid))) / 4  # Most is from a cache.
    seconds = launch_seconds(target, moved + again, each * cells, groups * group_size)
    latency = ROW_LATENCY * marched * ceiling(estimate(groups), resident)
    yield MarchingSchedule(
        kernel=kernel,
        template="marching.mako",
        group_size=group_size,
        phases=(groups,),
        seconds=max(seconds, tuning.launch_seconds + latency),
        bytes_moved=moved,
        constants=4 + len(kernel.grid) * (2 + 2 * len(kernel.steps)),
        sizes={"march": march},
        exchanges=rings,
        overwrites=False,
        packable=False,
        tracks=tracks,
        patch=patch,
        margins=tuple(margins),
        cores=tuple(cores),
        warm_up=warm_up,
        ahead=ROWS_AHEAD,
        padding=padding,
    )


def apart(shift: Shape, patch: Shape) -> int:
    """How many work-items away a neighbour is."""
    return shift[-1] + (shift[1] * patch[1] if len(patch) == 2 else 0)
