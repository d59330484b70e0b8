"""Adds values into bins with no sort, and with the same bits on every run.

A CPU adds in order, into a table for each chunk. A GPU adds integers, whose order cannot matter:
floats are first scaled by the greatest exponent that their bin is given.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pyfuse_cl.fusion.fusers.routine import (
    LEAST_CPU_CHUNK,
    chunk_of,
    instruction_of,
    lanes_along,
    routine_schedule,
)
from pyfuse_cl.fusion.kernel import Kernel
from pyfuse_cl.fusion.schedule import Sample, Schedule
from pyfuse_cl.fusion.symbols import estimate, greatest, least
from pyfuse_cl.fusion.tuning import ceiling, power_of_two_below, tuning_for
from pyfuse_cl.promotion import FLOAT64, DType
from pyfuse_cl.target import Target

MOST_POINTS = 2**32  # which leaves each of them 30 bits of a 64-bit sum
MOST_LOCAL_WORDS = 8192
POINTS_IN_FLIGHT = 4  # of a GPU's work-item
CROWDED = 16  # points for each total; with more, few of them raise its exponent
TABLES_PER_UNIT = 3  # in local memory
LEAST_SHARED_ROW = 8  # values; a shorter row costs less than the branch that would skip it


def _sample(xp: Any, x: Any, positions: Any) -> list[Any]:
    slots = xp.tile(positions, x.size // len(positions))
    return [xp.bincount(slots, x.reshape(-1)[: len(slots)]).astype(x.dtype)]


SAMPLES: dict[str, Sample] = {"accumulate": _sample}


def words_of(dtype: DType) -> int:
    """The 64-bit integers in which a GPU adds up each total."""
    return 2 if dtype == FLOAT64 else 1


def schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    """With no float64, float32 stands in for it, and must not drift as a long sum in order does."""
    in_order = target.kind == "cpu" and target.float64
    yield (_in_order if in_order else _in_fixed_point)(kernel, target)


def _in_order(kernel: Kernel, target: Target) -> Schedule:
    instruction = instruction_of(kernel)
    (length, inner), bins, cells = (
        instruction.shape,
        instruction.indexed[0].extent,
        instruction.size,
    )
    # Clearing and merging a table must cost less than filling it.
    shortest = greatest(4 * bins, ceiling(LEAST_CPU_CHUNK, inner))
    tables = greatest(least(target.compute_units, length // shortest), 1)
    shares = target.compute_units // tables if inner >= LEAST_SHARED_ROW else 1
    chunk, stretch = 16 * ceiling(length, 16 * tables), chunk_of(cells, 1, 1, target)
    tables = ceiling(length, chunk)
    sizes = {"length": length, "inner": inner, "bins": bins, "cells": cells, "chunk": chunk}
    sizes |= {"tables": tables, "shares": shares, "stretch": stretch}
    if inner == 1:
        job, lanes = "add_values", lanes_along(length, kernel, target, "slots", "values")
    else:
        job, lanes = "add_rows", lanes_along(inner, kernel, target, "values")
    phases = [(job, tables * shares), ("finish", ceiling(cells, stretch))]
    scratch = tables * cells * instruction.dtype.itemsize
    return routine_schedule(
        kernel,
        target,
        "accumulate_cpu.mako",
        phases,
        sizes,
        scratch=[scratch],
        lanes=lanes,
        carried=2 * scratch,
    )


def _in_fixed_point(kernel: Kernel, target: Target) -> Schedule:
    """The tile is the 32-bit words of a work-group's own totals, if they fit."""
    instruction, group_size = instruction_of(kernel), tuning_for(target).group_size
    (length, inner), bins, cells = (
        instruction.shape,
        instruction.indexed[0].extent,
        instruction.size,
    )
    points, words = length * inner, words_of(instruction.dtype)
    room = min(power_of_two_below(target.local_bytes // 6), MOST_LOCAL_WORDS)
    tile = room if 2 * cells <= room else 0
    chunk = chunk_of(points, 1, POINTS_IN_FLIGHT * group_size, target)
    if tile:  # Handing in a group's totals must cost less than making them.
        group_size = tuning_for(target).split_group_size
        chunk = greatest(ceiling(points, TABLES_PER_UNIT * target.compute_units), 4 * cells)
    # Only NVIDIA says what a read sees of a word that other work-items are writing.
    peeks = target.inline_ptx and not tile and estimate(points) >= CROWDED * estimate(cells)
    sizes = {"length": length, "inner": inner, "bins": bins, "cells": cells, "chunk": chunk}
    groups, by_cell = ceiling(points, chunk), ceiling(cells, group_size)
    scales = [("measure", groups)] * (instruction.dtype.kind == "f")
    settling = [("settle", by_cell)] * bool(peeks and scales)
    return routine_schedule(
        kernel,
        target,
        "accumulate_gpu.mako",
        [("clear", by_cell), *scales, *settling, ("add", groups), ("finish", by_cell)],
        sizes,
        group_size=group_size,
        scratch=[8 * words * cells, 4 * cells * len(scales), *[words * cells] * len(settling)],
        tile=tile,
        reads=len(scales) + (words if tile else 1),
        carried=3 * (8 * words + 4) * cells,
    )
