"""Stable sorts. Short rows are sorted on chip; long ones take a radix pass for each byte."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pyfuse_cl.fusion.fusers.routine import RoutineSchedule, chunk_of, estimate, routine_of
from pyfuse_cl.fusion.kernel import Kernel
from pyfuse_cl.fusion.schedule import Schedule
from pyfuse_cl.fusion.tuning import ceiling, power_of_two_above, power_of_two_below, tuning_for
from pyfuse_cl.graph import Kind
from pyfuse_cl.target import Target

RADIX = 256
TEAM = 32  # work-items that rank their keys together: one for each bit of a mask
LONGEST_SHORT_ROW = 2048
MOST_KEYS_PER_ITEM = 16
MOST_SUMMED_CHUNKS = 32  # past this, a GPU scans a row's counts once, in a launch of their own

COUNTS, TOTALS, KEYS, POSITIONS = 0, 1, 2, 4
"""Scratch buffers. Keys and positions have two each, which passes read and write in turn."""


class Phase(NamedTuple):
    job: Literal["rows", "count", "scan", "move"]
    digit: int = 0


@dataclass(frozen=True, kw_only=True)
class SortSchedule(RoutineSchedule):
    jobs: tuple[Phase, ...]
    tile: int  # keys that a work-group holds at a time


def schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    instruction = routine_of(kernel)
    if instruction.kind not in (Kind.SORT, Kind.ARGSORT):
        return
    key_bytes = max(instruction.operands[0].dtype.itemsize, 4)
    tile = min(LONGEST_SHORT_ROW, power_of_two_below(target.local_bytes // (key_bytes + 4)))
    yield (_short if instruction.shape[-1] <= tile else _radix)(kernel, target, tile)


def _short(kernel: Kernel, target: Target, tile: int) -> SortSchedule:
    """`chunk` counts whole rows here."""
    instruction = routine_of(kernel)
    rows, length = math.prod(instruction.shape[:-1]), instruction.shape[-1]
    if target.kind == "gpu":
        chunk = tile // power_of_two_above(length)
    else:
        chunk = ceiling(chunk_of(rows * length, 1, 1, target), length)
    seconds, moved = estimate(kernel, target, 2, 1)
    return SortSchedule(
        kernel=kernel,
        group_size=tuning_for(target).group_size,
        phases=(ceiling(rows, chunk),),
        seconds=seconds,
        bytes_moved=moved,
        instruction=instruction,
        chunk=chunk,
        jobs=(Phase("rows"),),
        tile=tile,
    )


def _radix(kernel: Kernel, target: Target, _: int) -> SortSchedule:
    instruction = routine_of(kernel)
    rows, length = math.prod(instruction.shape[:-1]), instruction.shape[-1]
    digits = instruction.operands[0].dtype.itemsize
    index_bytes = 8 if kernel.wide else 4
    position_bytes = index_bytes if instruction.kind is Kind.ARGSORT else 0
    group_size = min(tuning_for(target).group_size, RADIX)
    tables = RADIX * (ceiling(group_size, TEAM) * (4 if target.inline_ptx else 8) + 4 * index_bytes)
    staged = max(digits, 4) + position_bytes
    fitting = power_of_two_below((target.local_bytes - tables) // staged // group_size)
    # A key, its position and its rank all wait in registers.
    tile = group_size * min(fitting, MOST_KEYS_PER_ITEM // (1 if staged == 4 else 2))
    chunk = chunk_of(length, rows, tile, target)
    chunks = ceiling(length, chunk)

    groups = {"count": rows * chunks, "scan": rows * RADIX, "move": rows * chunks}
    scans = target.kind == "gpu" and chunks > MOST_SUMMED_CHUNKS
    each = [Phase("count"), *[Phase("scan")] * scans, Phase("move")]
    jobs = tuple(Phase(job, digit) for digit in range(digits) for job, _ in each)
    size = instruction.size
    turns = (digits > 1, digits > 2)
    scratch = [rows * chunks * RADIX * index_bytes, rows * RADIX * index_bytes * scans]
    scratch += [size * width * used for width in (digits, position_bytes) for used in turns]
    carried = (digits - 1) * size * (3 * digits + 2 * position_bytes)
    seconds, moved = estimate(kernel, target, 2, len(jobs), carried)
    return SortSchedule(
        kernel=kernel,
        group_size=group_size,
        phases=tuple(groups[job] for job, _ in jobs),
        seconds=seconds,
        bytes_moved=moved,
        scratch=tuple(max(nbytes, 1) for nbytes in scratch),
        instruction=instruction,
        chunk=chunk,
        jobs=jobs,
        tile=tile,
    )
