"""What sorts and tallies share: a fixed algorithm, which reads its operands through hooks."""

from __future__ import annotations

import math
from dataclasses import dataclass

from pyfuse_cl.fusion.cost import Work, footprint, launch_seconds
from pyfuse_cl.fusion.kernel import Kernel, UnfusableError
from pyfuse_cl.fusion.schedule import Schedule, Sweep
from pyfuse_cl.fusion.tuning import ceiling
from pyfuse_cl.graph import Instruction
from pyfuse_cl.target import Target

GROUPS_PER_UNIT = {"gpu": 16, "cpu": 2}
LEAST_CPU_CHUNK = 2**14


@dataclass(frozen=True, kw_only=True)
class RoutineSchedule(Schedule):
    """The kernel has one store for each operand, whose value is that operand at a point."""

    instruction: Instruction
    chunk: int  # consecutive points that a work-group takes
    overwrites: bool = False
    packable: bool = False
    constants: int = 12


def routine_of(kernel: Kernel) -> Instruction:
    """The kernel's routine. Elementwise producers may come before it, and nothing else."""
    instruction = kernel.routine
    assert instruction is not None
    if len(kernel.outputs) > 1 or kernel.reductions or kernel.scans:
        raise UnfusableError(f"a {instruction.name} takes in only elementwise ops, and stores none")
    return instruction


def chunk_of(length: int, rows: int, tile: int, target: Target) -> int:
    """The part of a row that gives each compute unit a few work-groups, in whole tiles."""
    chunks = ceiling(target.compute_units * GROUPS_PER_UNIT[target.kind], rows)
    tile = tile if target.kind == "gpu" else LEAST_CPU_CHUNK
    return ceiling(ceiling(length, chunks), tile) * tile


def estimate(
    kernel: Kernel, target: Target, reads: int, launches: int, carried: int = 0
) -> tuple[float, int]:
    """Seconds and bytes, if operands are computed `reads` times and `carried` bytes move too."""
    roots = [store.value for store in kernel.stores]
    points = math.prod(routine_of(kernel).shape)
    work = Work(target, Sweep(kernel.stores[0].domain)).of_loop(roots, (), 0) * points * reads
    moved = reads * footprint(kernel, roots, ()) + kernel.window[kernel.outputs[0]].nbytes + carried
    return launches * launch_seconds(target, moved / launches, work / launches, points), moved
