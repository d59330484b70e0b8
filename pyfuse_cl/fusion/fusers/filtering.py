"""Filters on tiles of the last two axes. Several share a kernel, with the work between them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from pyfuse_cl.fusion.cost import Work, footprint, launch_seconds
from pyfuse_cl.fusion.filter_stages import FilterKernel, TileStage, lower_stages
from pyfuse_cl.fusion.fusers.routine import settings_of
from pyfuse_cl.fusion.kernel import Kernel, UnfusableError, roots_of
from pyfuse_cl.fusion.schedule import Schedule, Sweep
from pyfuse_cl.fusion.symbols import estimate, greatest, least
from pyfuse_cl.fusion.tuning import ceiling, tuning_for
from pyfuse_cl.fusion.window import Window
from pyfuse_cl.target import Target

TILES = {  # rows and columns. The last is for kernels that hold nothing.
    "gpu": ((32, 128), (40, 96), (32, 96), (32, 64), (16, 64), (8, 64), (16, 128)),
    "cpu": ((64, 256), (32, 256), (32, 128), (16, 128), (16, 64), (16, 1024)),
}
HELD_BYTES = {"gpu": 44 * 1024, "cpu": 192 * 1024}  # in local memory, or on a CPU's stack
MOST_FILTERS = 8  # each has two loops, which take long to compile
TAP_WORK = {"gpu": 6, "cpu": 3}
RANK_WORK = 4  # times that of a sum


@dataclass(frozen=True)
class Tile:
    """Where a stage's points are. Its margins lie on both sides."""

    above: int = 0
    beside: int = 0
    pitch: int = 0
    start: int = 0  # in bytes


@dataclass(frozen=True, kw_only=True)
class FilterSchedule(Schedule):
    kernel: FilterKernel
    tiles: dict[int | None, Tile]
    room: int  # bytes, for all of them
    width: int  # points that a work-item takes at a time


def lower(window: Window, target: Target) -> Kernel:
    kernel = lower_stages(window)
    if sum(len(stage.filtered) for stage in kernel.stages) > MOST_FILTERS:
        raise UnfusableError("the kernel would be too long")
    return kernel


def _sources(kernel: FilterKernel, stage: TileStage) -> Iterator[tuple[int, list[int]]]:
    """Each held array that a stage reads, and how far away along each axis."""
    axes = range(len(kernel.grid))
    for load in stage.reads:
        yield load.source, [0 for _ in axes]
    for load in stage.filtered:
        image, settings = kernel.window[load.source].inputs[0], kernel.filters[load.source]
        if kernel.window[image].instruction is not None:
            yield image, [settings_of(settings)[f"along{axis}"] for axis in axes]


def _margins(kernel: FilterKernel) -> dict[int | None, Tile]:
    tiles: dict[int | None, Tile] = {None: Tile()}
    for stage in reversed(kernel.stages):
        own = tiles[stage.held]
        for node, (*outer, above, beside) in _sources(kernel, stage):
            if any(outer) or beside >= 2**15:
                raise UnfusableError("a filter would read far beyond its tile")
            old = tiles.get(node, Tile())
            tiles[node] = Tile(
                greatest(old.above, own.above + above), greatest(old.beside, own.beside + beside)
            )
    return tiles


def _placed(
    kernel: FilterKernel, margins: dict[int | None, Tile], rows: int, columns: int, width: int
) -> tuple[dict[int | None, Tile], int]:
    """The tiles, and their bytes. Each takes over the slot of one that is no longer read."""
    last = {x: n for n, stage in enumerate(kernel.stages) for x, _ in _sources(kernel, stage)}
    busy_until: list[int] = []
    slots: list[int] = []
    found = {}
    for number, stage in enumerate(kernel.stages):
        if (node := stage.held) is None:
            break
        own, slot = margins[node], [x < number for x in (*busy_until, -1)].index(True)
        pitch = ceiling(columns + 2 * own.beside, width) * width
        # A row's last lanes may read past its end, for points that are never stored.
        cells = (rows + 2 * own.above) * pitch + width
        nbytes = ceiling(cells * kernel.window[node].dtype.itemsize, 64) * 64
        busy_until[slot : slot + 1] = [last[node]]
        slots[slot : slot + 1] = [greatest(nbytes, (*slots, 0)[slot])]
        found[node] = own, pitch, slot
    tiles: dict[int | None, Tile] = {
        node: Tile(own.above, own.beside, pitch, sum(slots[:slot]))
        for node, (own, pitch, slot) in found.items()
    }
    return {None: Tile(), **tiles}, sum(slots)


def _work(kernel: FilterKernel, stage: TileStage, target: Target, width: int) -> float:
    """For each of its points."""
    sweep = Sweep(stage.stores[0].domain, width, interleaved=True)
    work = Work(target, sweep, stage.filtered).of_loop(roots_of(stage.stores), (), 0)
    for load in stage.filtered:
        own = kernel.filters[load.source]
        each = {"pairs": 2, "rank": RANK_WORK}.get(str(own.fold), 1) * TAP_WORK[target.kind]
        work += estimate(settings_of(own)["taps"]) * each
    return work


def schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    assert isinstance(kernel, FilterKernel)
    tuning, margins, (*planes, high, wide) = tuning_for(target), _margins(kernel), kernel.grid
    ranks = any(own.fold == "rank" for own in kernel.filters.values())
    width = tuning.lanes if target.kind == "cpu" else 1 if ranks else 4
    holds = len(kernel.stages) > 1
    room = HELD_BYTES[target.kind] * holds
    room = min(room, target.local_bytes // 16 * 15) if target.kind == "gpu" else room
    for most_rows, columns in TILES[target.kind][:-1] if holds else TILES[target.kind][-1:]:
        rows = least(high, most_rows)
        columns = least(wide, most_rows // rows * columns)
        tiles, nbytes = _placed(kernel, margins, rows, columns, width)
        if nbytes <= room:
            break
    else:
        return
    groups = math.prod(planes) * ceiling(high, rows) * ceiling(wide, columns)
    work = estimate(groups) * sum(
        _work(kernel, stage, target, width)
        * estimate(rows + 2 * tiles[stage.held].above)
        * estimate(columns + 2 * tiles[stage.held].beside)
        for stage in kernel.stages
    )
    images = {kernel.window[node].inputs[0] for node in kernel.filters} & set(kernel.inputs)
    loads = [e for e in kernel.loads if e.source in kernel.inputs and e.source not in images]
    moved = footprint(kernel, loads, kernel.stores)
    moved += sum(math.prod(kernel.grid) * kernel.window[node].dtype.itemsize for node in images)
    yield FilterSchedule(
        kernel=kernel,
        template="filter.mako",
        group_size=tuning.group_size,
        phases=(groups,),
        seconds=launch_seconds(target, moved, work, groups * tuning.group_size),
        bytes_moved=moved,
        constants=2
        + len(kernel.grid)
        + 4 * len(tiles)
        + (4 + len(kernel.grid)) * len(kernel.filters),
        sizes={"rows": rows, "columns": columns}
        | {f"n{axis}": extent for axis, extent in enumerate(kernel.grid)},
        exchanges={"tiles": room * (target.kind == "gpu")},
        room=room,
        overwrites=False,
        packable=False,
        tiles=tiles,
        width=width,
    )
