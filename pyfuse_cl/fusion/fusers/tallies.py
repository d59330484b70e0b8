"""Routines that count: compressing by a mask, counting values, and folding runs of equal keys."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from pyfuse_cl.fusion.fusers.routine import RoutineSchedule, chunk_of, estimate, routine_of
from pyfuse_cl.fusion.kernel import Kernel
from pyfuse_cl.fusion.schedule import Schedule
from pyfuse_cl.fusion.tuning import ceiling, power_of_two_above, power_of_two_below, tuning_for
from pyfuse_cl.graph import Instruction, Kind
from pyfuse_cl.target import Target

POINTS_PER_ITEM = 16
MOST_LOCAL_BINS = {"gpu": 8192, "cpu": 65536}
LEAST_BLOCK = 1024  # a shorter run is always folded in order, and so rounds as NumPy's loop does
_EXTREMES = ("minimum", "maximum", "fmin", "fmax")
_ASSOCIATIVE = ("add", "multiply", "bitwise_and", "bitwise_or", "bitwise_xor", *_EXTREMES)


@dataclass(frozen=True, kw_only=True)
class TallySchedule(RoutineSchedule):
    local_bins: int = 0  # counters that a work-group keeps to itself, if the bins fit in them
    block: int = 0  # a long run is folded in pieces of this length first


def schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    instruction = routine_of(kernel)
    points, group_size = math.prod(instruction.shape), tuning_for(target).group_size
    chunk = chunk_of(points, 1, group_size * POINTS_PER_ITEM, target)
    local_bins = block = 0
    scratch: tuple[int, ...] = ()
    phases: tuple[int, ...]
    if instruction.kind is Kind.COMPRESS:
        phases = (ceiling(points, chunk),) * 2
        scratch = (8 * phases[0],)
    elif instruction.kind is Kind.COUNT:
        room = min(power_of_two_below(target.local_bytes // 6), MOST_LOCAL_BINS[target.kind])
        if instruction.size <= room:
            # Handing in a group's counts must cost less than making them.
            local_bins, chunk = room, max(chunk, 8 * power_of_two_above(instruction.size))
        chunk = min(chunk, 2**30)
        phases = (ceiling(points, chunk),)
    elif instruction.kind is Kind.FOLD_RUNS:
        chunk = chunk if target.kind == "cpu" else group_size
        phases = (ceiling(points, chunk),)
        if block := _block(instruction):
            pieces = points // instruction.shape[0] * (instruction.shape[0] // block)
            phases = (ceiling(pieces, group_size), *phases)
            scratch = (8 * pieces,)
    else:
        return
    seconds, moved = estimate(kernel, target, len(phases), len(phases))
    yield TallySchedule(
        kernel=kernel,
        group_size=group_size,
        phases=phases,
        seconds=seconds,
        bytes_moved=moved,
        scratch=scratch,
        instruction=instruction,
        chunk=chunk,
        local_bins=local_bins,
        block=block,
    )


def _block(instruction: Instruction) -> int:
    """It depends on the length alone, so every device rounds alike."""
    assert instruction.op is not None
    length = instruction.shape[0]
    alike = all(operand.dtype == instruction.dtype for operand in instruction.operands[1:])
    if instruction.op.name not in _ASSOCIATIVE or not alike or length <= LEAST_BLOCK:
        return 0
    return max(LEAST_BLOCK, 1 << (length.bit_length() - 1) // 2)
