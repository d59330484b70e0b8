"""Stable sorts. Short rows are sorted on chip; long ones take a radix pass for each byte."""

from __future__ import annotations

import math
from collections.abc import Iterator

from pyfuse_cl.fusion.fusers.routine import chunk_of, instruction_of, routine_schedule
from pyfuse_cl.fusion.kernel import Kernel
from pyfuse_cl.fusion.schedule import Sample, Schedule
from pyfuse_cl.fusion.tuning import ceiling, power_of_two_above, power_of_two_below, tuning_for
from pyfuse_cl.target import Target

SAMPLES: dict[str, Sample] = {
    "sort": lambda xp, x, _: [xp.sort(x.reshape(-1)), xp.sort(x[:, :100], axis=1)]
}

RADIX = 256
TEAM = 32  # work-items that rank their keys together: one for each bit of a mask
LONGEST_SHORT_ROW = 2048
MOST_KEYS_PER_ITEM = 16
MOST_SUMMED_CHUNKS = 32  # past this, a GPU scans a row's counts once, in a launch of their own

COUNTS, TOTALS, KEYS, POSITIONS = 0, 1, 2, 4
"""Scratch buffers. Keys and positions have two each, which passes read and write in turn."""


def schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    instruction, template = instruction_of(kernel), f"sort_{target.kind}.mako"
    rows, length = math.prod(instruction.shape[:-1]), instruction.shape[-1]
    digits = instruction.operands[0].dtype.itemsize
    sizes = {"length": length, "rows": rows, "flip": -(instruction.fold == "descending")}
    tile = min(LONGEST_SHORT_ROW, power_of_two_below(target.local_bytes // (max(digits, 4) + 4)))
    if length <= tile:  # A chunk is then some whole rows.
        if target.kind == "gpu":
            chunk = tile // power_of_two_above(length)
        else:
            chunk = ceiling(chunk_of(rows * length, 1, 1, target), length)
        sizes |= {"chunk": chunk, "levels": (length - 1).bit_length()}
        phases = [("rows", ceiling(rows, chunk))]
        yield routine_schedule(kernel, target, template, phases, sizes, tile=tile, reads=2)
        return

    index_bytes = 8 if kernel.wide else 4
    position_bytes = index_bytes if "argsort" in kernel.results else 0
    group_size = min(tuning_for(target).group_size, RADIX)
    tables = RADIX * (ceiling(group_size, TEAM) * (4 if target.inline_ptx else 8) + 4 * index_bytes)
    staged = max(digits, 4) + position_bytes
    fitting = power_of_two_below((target.local_bytes - tables) // staged // group_size)
    # A key, its position and its rank all wait in registers.
    tile = group_size * min(fitting, MOST_KEYS_PER_ITEM // (1 if staged == 4 else 2))
    chunk = chunk_of(length, rows, tile, target)
    chunks = ceiling(length, chunk)

    scans = target.kind == "gpu" and chunks > MOST_SUMMED_CHUNKS
    each = [("count", rows * chunks), *[("scan", rows * RADIX)] * scans, ("move", rows * chunks)]
    size, turns = instruction.size, (digits > 1, digits > 2)
    scratch = [rows * chunks * RADIX * index_bytes, rows * RADIX * index_bytes * scans]
    scratch += [size * width * used for width in (digits, position_bytes) for used in turns]
    yield routine_schedule(
        kernel,
        target,
        template,
        each * digits,
        sizes | {"chunk": chunk, "chunks": chunks},
        scratch=scratch,
        tile=tile,
        group_size=group_size,
        reads=2,
        carried=(digits - 1) * size * (3 * digits + 2 * position_bytes),
    )
