"""Routines that count: compressing by a mask, counting values, and folding runs of equal keys."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from pyfuse_cl.fusion.fusers.routine import chunk_of, instruction_of, lanes_along, routine_schedule
from pyfuse_cl.fusion.kernel import Kernel
from pyfuse_cl.fusion.schedule import Sample, Schedule
from pyfuse_cl.fusion.tuning import ceiling, power_of_two_above, power_of_two_below, tuning_for
from pyfuse_cl.graph import Instruction
from pyfuse_cl.target import Target


def _raised_at(xp: Any, x: Any, positions: Any) -> list[Any]:
    xp.maximum.at(x[0], positions, x[1, : len(positions)])
    return [x]


COMPRESS_SAMPLES: dict[str, Sample] = {"compress": lambda xp, x, _: [x[x > 2]]}
COUNT_SAMPLES: dict[str, Sample] = {"count": lambda xp, _, positions: [xp.bincount(positions)]}
FOLD_SAMPLES: dict[str, Sample] = {"fold_runs": _raised_at}

POINTS_PER_ITEM = 16
MOST_LOCAL_BINS = {"gpu": 8192, "cpu": 65536}
LEAST_BLOCK = 1024  # a shorter run is always folded in order, and so rounds as NumPy's loop does
_EXTREMES = ("minimum", "maximum", "fmin", "fmax")
_ASSOCIATIVE = ("add", "multiply", "bitwise_and", "bitwise_or", "bitwise_xor", *_EXTREMES)


def _divided(kernel: Kernel, target: Target) -> tuple[int, int, int]:
    """How many points there are: in all, in a work-group's tile, and in its chunk."""
    points = math.prod(instruction_of(kernel).shape)
    tile = tuning_for(target).group_size * POINTS_PER_ITEM
    return points, tile, chunk_of(points, 1, tile, target)


def compress_schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    (points, tile, chunk), results = _divided(kernel, target), instruction_of(kernel).size
    groups = ceiling(points, chunk)
    yield routine_schedule(
        kernel,
        target,
        f"compress_{target.kind}.mako",
        [("prepare", groups), ("finish", groups)],
        {"chunk": chunk, "results": results},
        scratch=[8 * groups],
        tile=tile,
        reads=2,
        writes=points / results if target.kind == "cpu" else 1,
    )


def count_schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    """The tile is the counters that a work-group keeps to itself, if the bins fit in them."""
    (points, _, chunk), bins = _divided(kernel, target), instruction_of(kernel).size
    room = min(power_of_two_below(target.local_bytes // 6), MOST_LOCAL_BINS[target.kind])
    tile = room if bins <= room else 0
    if tile:  # Handing in a group's counts must cost less than making them.
        chunk = max(chunk, 8 * power_of_two_above(bins))
    chunk = min(chunk, 2**30)
    phases, sizes = [("finish", ceiling(points, chunk))], {"chunk": chunk, "results": bins}
    lanes = lanes_along(points, kernel, target, "bins")
    yield routine_schedule(kernel, target, "count.mako", phases, sizes, tile=tile, lanes=lanes)


def fold_schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    instruction, group_size = instruction_of(kernel), tuning_for(target).group_size
    (points, _, chunk), length = _divided(kernel, target), instruction.shape[0]
    chunk, block = chunk if target.kind == "cpu" else group_size, _block(instruction)
    sizes = {"chunk": chunk, "length": length, "inner": points // length, "block": block}
    phases, scratch = [("finish", ceiling(points, chunk))], []
    if block:
        pieces = points // length * (length // block)
        phases, scratch = [("prepare", ceiling(pieces, group_size)), *phases], [8 * pieces]
    yield routine_schedule(
        kernel, target, "fold_runs.mako", phases, sizes, scratch=scratch, reads=len(phases)
    )


def _block(instruction: Instruction) -> int:
    """A long run is first folded in pieces this long. No device changes that, or the rounding."""
    assert instruction.op is not None
    length = instruction.shape[0]
    alike = all(operand.dtype == instruction.dtype for operand in instruction.operands[1:])
    if instruction.op.name not in _ASSOCIATIVE or not alike or length <= LEAST_BLOCK:
        return 0
    return max(LEAST_BLOCK, 1 << (length.bit_length() - 1) // 2)
