"""The routines behind SciPy's functions that have one template for every kind of device.

Their work-groups take chunks of independent items, and read their tables straight from memory.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from pyfuse_cl import routines
from pyfuse_cl.fusion.fusers.routine import instruction_of, routine_schedule, settings_of
from pyfuse_cl.fusion.kernel import Kernel
from pyfuse_cl.fusion.schedule import Schedule
from pyfuse_cl.fusion.symbols import greatest, least
from pyfuse_cl.fusion.tuning import ceiling, tuning_for
from pyfuse_cl.graph import Routine
from pyfuse_cl.target import Target

CPU_CHUNK = 4096  # points
CPU_LINES, GPU_LINES = 8, 32  # that a work-group follows at once in a recurrence
RECURRENCE_BLOCK = 32  # samples of each that are loaded before the first is needed
LONGEST_ROW = 1024  # of a sparse matrix that is summed in order. A block has under twice as many.
RUN = 8  # resampled points of a row that a GPU's work-item takes
STRIDES = (256, 16, 1)  # An envelope is found at so many points apart, between those known.

_Fuser = Callable[[Kernel, Target], Iterator[Schedule]]


def _chunk(target: Target) -> int:
    return CPU_CHUNK if target.kind == "cpu" else tuning_for(target).group_size


def _schedule(
    kernel: Kernel, target: Target, phases: Any, sizes: dict[str, int], **options: Any
) -> Iterator[Schedule]:
    instruction = instruction_of(kernel)
    assert instruction.routine is not None
    sizes = settings_of(instruction) | sizes
    template = f"{instruction.routine.name}.mako"
    found = routine_schedule(kernel, target, template, phases, sizes, **options)
    yield replace(found, constants=found.constants + len(sizes))


def _recurrence(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    own = settings_of(instruction_of(kernel))
    lines, chunks = own["n0"] * own["n2"], ceiling(own["n1"], own["chunk"])
    slots = CPU_LINES if target.kind == "cpu" else min(tuning_for(target).group_size, GPU_LINES)
    groups = ceiling(lines * chunks, slots)
    steps = least(own["chunk"] + own["warm_up"], own["n1"])
    return _schedule(
        kernel,
        target,
        [("clear", ceiling(lines, slots)), ("run", groups), ("spoil", groups)],
        {"lines": lines, "chunks": chunks, "steps": steps, "slots": slots},
        scratch=[4 * lines],
        tile=RECURRENCE_BLOCK,
        lanes=slots if target.kind == "cpu" else 1,
        group_size=min(tuning_for(target).group_size, 8 * slots),
        arithmetic=lines * chunks * steps * (8 * own["states"] + 40),
    )


def _resample(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    instruction = instruction_of(kernel)
    *rows, wide = instruction.shape
    run = CPU_CHUNK if target.kind == "cpu" else RUN
    runs, axes = ceiling(wide, run), len(instruction.indexed) - len(routines.RESAMPLE.settings)
    chunk = greatest(CPU_CHUNK // wide, 1) if target.kind == "cpu" else _chunk(target)
    items, taps = math.prod(rows) * runs, (int(str(instruction.fold)[0]) + 1) ** axes
    sizes = {"chunk": chunk, "runs": runs, "items": items}
    work = instruction.size * (20 * taps + 60 * axes) * tuning_for(target).lanes // 8
    phases = [("finish", ceiling(items, chunk))]
    return _schedule(kernel, target, phases, sizes, tile=run, arithmetic=work)


def _polyphase(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    instruction, chunk = instruction_of(kernel), _chunk(target)
    work = 16 * instruction.size * settings_of(instruction)["width"]
    phases = [("finish", ceiling(instruction.size, chunk))]
    return _schedule(kernel, target, phases, {"chunk": chunk}, arithmetic=work)


def _sparse_product(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    instruction = instruction_of(kernel)
    own, itemsize = settings_of(instruction), instruction.dtype.itemsize
    phases = [("prepare", own["piece_count"])] if own["piece_count"] else []
    return _schedule(
        kernel,
        target,
        [*phases, ("finish", own["block_count"])],
        {},
        scratch=[(own["piece_count"] + 1) * own["n1"] * itemsize],
        carried=own["entry_count"] * (4 + itemsize * own["n1"]),
    )


def _components(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    points, chunk = instruction_of(kernel).size, 4 * _chunk(target)
    if target.kind == "cpu":
        chunk = ceiling(chunk, wide := instruction_of(kernel).shape[-1]) * wide
    phases = [(job, ceiling(points, chunk)) for job in ("start", "join", "finish")]
    sizes = {"chunk": chunk}
    return _schedule(kernel, target, phases, sizes, scratch=[4 * points], carried=16 * points)


def _envelope(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    (outer, length, inner), chunk = instruction_of(kernel).shape, _chunk(target)
    if target.kind == "cpu":
        chunk = ceiling(outer * inner, 4 * target.compute_units)
        groups, work = ceiling(outer * inner, chunk), 200 * outer * length * inner
        sweep, scratch = [("sweep", groups)], [4 * groups * length]
        return _schedule(kernel, target, sweep, {"chunk": chunk}, scratch=scratch, arithmetic=work)
    counts = [outer * ceiling(length, stride) * inner for stride in STRIDES]
    phases = [("search", ceiling(count, chunk)) for count in counts]
    scratch, work = [4 * count for count in counts[:-1]], 200 * counts[-1]
    return _schedule(kernel, target, phases, {"chunk": chunk}, scratch=scratch, arithmetic=work)


def _band_solve(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    instruction = instruction_of(kernel)
    own, group_size = settings_of(instruction), min(tuning_for(target).group_size, 32)
    chunk = 64 if target.kind == "cpu" else group_size
    return _schedule(
        kernel,
        target,
        [("finish", ceiling(own["n1"], chunk))],
        {"chunk": chunk},
        scratch=[instruction.size * instruction.dtype.itemsize],
        group_size=group_size,
        arithmetic=32 * instruction.size * (2 * own["below"] + own["above"] + 2),
    )


FUSERS: dict[Routine, _Fuser] = {
    routines.RECURRENCE: _recurrence,
    routines.RESAMPLE: _resample,
    routines.POLYPHASE: _polyphase,
    routines.SPARSE_PRODUCT: _sparse_product,
    routines.COMPONENTS: _components,
    routines.ENVELOPE: _envelope,
    routines.BAND_SOLVE: _band_solve,
}
