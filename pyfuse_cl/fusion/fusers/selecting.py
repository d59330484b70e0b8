"""Finds the element of one rank in each row, a digit at a time, and splits the row by it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from pyfuse_cl.fusion.fusers.routine import chunk_of, instruction_of, lanes_along, routine_schedule
from pyfuse_cl.fusion.kernel import Kernel
from pyfuse_cl.fusion.schedule import Sample, Schedule
from pyfuse_cl.fusion.symbols import greatest, least
from pyfuse_cl.fusion.tuning import ceiling, tuning_for
from pyfuse_cl.promotion import FLOAT16, DType
from pyfuse_cl.target import Target

SHORTEST_ROW = {"gpu": 2048, "cpu": 256}  # up to this, a sort on the chip is as quick
LEAST_ROW_FOR_LONG_DIGITS = 4096
KEYS_PER_ITEM = 8

COUNTS, FOUND, SHARES = 0, 1, 2
"""Scratch buffers, if a row has several chunks: its counts of each digit, what is known of its key
so far, and each chunk's counts of smaller and equal keys."""


def _sample(xp: Any, x: Any, positions: Any) -> list[Any]:
    return [xp.median(x), xp.sort(xp.partition(x.reshape(-1), 100)[:100])]


SAMPLES: dict[str, Sample] = {"select": _sample}


def key_bits(dtype: DType) -> int:
    """A float16 is keyed as the float32 that it is held in."""
    return 32 if dtype == FLOAT16 else 8 * dtype.itemsize


def schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    """The tile is the counters of one digit."""
    instruction, group_size = instruction_of(kernel), tuning_for(target).group_size
    rows, length = math.prod(instruction.shape[:-1]), instruction.shape[-1]
    bits = key_bits(instruction.operands[0].dtype)
    digit_bits = 11 if bits > 16 and length >= LEAST_ROW_FOR_LONG_DIGITS else 8
    tile, passes = 2**digit_bits, ceiling(bits, digit_bits)
    splits = bool(kernel.results.keys() - {"select"})
    # Handing in a chunk's counts must cost less than making them.
    chunk = greatest(chunk_of(length, rows, group_size * KEYS_PER_ITEM, target), 16 * tile)
    chunk = least(chunk, 2**30)
    chunks = ceiling(length, chunk)
    sizes = {"length": length, "chunk": chunk, "chunks": chunks}
    if chunks == 1:
        phases, scratch = [("rows", rows)], []
    else:
        phases = [("begin", rows), *[("count", rows * chunks), ("choose", rows)] * passes]
        phases += [("survey", rows * chunks), ("split", rows * chunks)] * splits
        scratch = [8 * rows * tile, 32 * rows, 16 * rows * chunks * splits]
    yield routine_schedule(
        kernel,
        target,
        "select.mako",
        phases,
        sizes,
        scratch=scratch,
        tile=tile,
        lanes=lanes_along(length, kernel, target, "keys"),
        reads=passes + splits * min(chunks, 2),
    )
