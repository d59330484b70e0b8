"""Slides taps along a signal, a tile at a time, so that one load serves many sums."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pyfuse_cl.fusion.fusers.routine import instruction_of, routine_schedule
from pyfuse_cl.fusion.kernel import Kernel
from pyfuse_cl.fusion.schedule import Sample, Schedule
from pyfuse_cl.fusion.tuning import ceiling, tuning_for
from pyfuse_cl.target import Target

LEAST_TERMS, FEWEST_TAPS = 2**20, 16  # with fewer, a plain reduction does as well
SUMS_PER_ITEM = 9  # odd, so that neighbouring work-items read different banks of local memory
TAPS_AT_ONCE = 28 * SUMS_PER_ITEM
CPU_TILE = 1024


def _sample(xp: Any, x: Any, positions: Any) -> list[Any]:
    return [xp.convolve(xp.resize(x, 2**14), x[0, :64])]


SAMPLES: dict[str, Sample] = {"correlate": _sample}


def schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    instruction, tuning = instruction_of(kernel), tuning_for(target)
    (length, taps), count = instruction.shape, instruction.size
    group_size = min(tuning.group_size, 128)
    tile = CPU_TILE if target.kind == "cpu" else group_size * SUMS_PER_ITEM
    sizes = {"length": length, "taps": taps, "count": count}
    sizes["before"] = instruction.indexed[1].extent - 1
    phases = [("slide", ceiling(count, tile))]
    yield routine_schedule(
        kernel,
        target,
        "correlate.mako",
        phases,
        sizes,
        tile=tile,
        group_size=group_size,
        reads=2,
        arithmetic=count * taps,
    )
