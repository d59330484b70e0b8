"""Fourier transforms of lines that fit on the chip. `handle/fourier.py` makes all others of these.

Each stage does its butterflies in place, from the longest span down, so the results end in the
order of their reversed digits.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pyfuse_cl.fusion.cost import Work, footprint, launch_seconds
from pyfuse_cl.fusion.fusers.routine import RoutineSchedule, instruction_of
from pyfuse_cl.fusion.index import points
from pyfuse_cl.fusion.kernel import Kernel, Store, UnfusableError, roots_of
from pyfuse_cl.fusion.schedule import Sample, Schedule, Sweep, store_runs
from pyfuse_cl.fusion.symbols import greatest
from pyfuse_cl.fusion.tuning import ceiling, power_of_two_above, power_of_two_below, tuning_for
from pyfuse_cl.layout import Shape
from pyfuse_cl.target import Target

PRIMES = (2, 3, 5, 7, 11, 13)
LONGEST_CPU_LINE = 4096  # a vector of them fills half a megabyte
MOST_LOCAL_BYTES = 36 * 1024
SECTOR_BYTES = 32  # the least that is worth reading from a GPU's memory
MOST_HOOK_EXPRESSIONS = 160  # a GPU has a copy of each hook for each point of a butterfly
LEAST_CPU_POINTS = 2**14  # of a work-item


def _sample(xp: Any, x: Any, positions: Any) -> list[Any]:
    return [xp.rint(xp.fft.irfft2(xp.fft.rfft2(x[:24, :60]))).astype(x.dtype)]


SAMPLES: dict[str, Sample] = {"fourier": _sample}


@dataclass(frozen=True, kw_only=True)
class FourierSchedule(RoutineSchedule):
    """Its `tile` is the lines that a work-group, or a vector, holds."""

    radices: Shape
    halvings: int
    loads_across: bool  # neighbours in memory are points of different lines
    stores_across: bool
    load_lanes: int
    store_lanes: int


def radices(length: int, itemsize: int, target: Target) -> Shape:
    roomy = target.kind == "gpu" and itemsize == 4 and target.vendor != "intel"
    return _radices(length, 4 if roomy else 3)


@lru_cache(maxsize=1024)
def _radices(length: int, most_bits: int) -> Shape:
    """The factors of two are shared evenly among the fewest stages."""
    bits = (length & -length).bit_length() - 1
    stages = ceiling(bits, most_bits)
    found, rest = [2 ** ((bits + stage) // stages) for stage in range(stages)], length >> bits
    for prime in PRIMES[1:]:
        while rest % prime == 0:
            found.append(prime)
            rest //= prime
    return tuple(sorted(found, reverse=True))


def halvings_for(points: int, length: int, halvings: int) -> int:
    """How many of a transform's halvings come before it has added up this many of its points.

    They keep step with the sums. Any later, and those could overflow; any sooner, and small numbers
    would lose digits.
    """
    return math.ceil(halvings * math.log(points, length) - 1e-9)


def padded(position: int) -> int:
    """Where a GPU keeps a point, so that no power of two in a stride stays on one bank."""
    return position + (position >> 4) + (position >> 8)


def room(itemsize: int, target: Target) -> int:
    """Complex numbers that a work-group can hold."""
    return min(target.local_bytes, MOST_LOCAL_BYTES) // (2 * itemsize)


def longest_line(itemsize: int, across: bool, target: Target) -> int:
    if target.kind == "cpu":
        return LONGEST_CPU_LINE
    lines = SECTOR_BYTES // itemsize if across else 1
    return (room(itemsize, target) // lines - 1) * 256 // padded(256)


def vector_lines(itemsize: int, target: Target) -> int:
    """How many lines a CPU transforms at once, one in each lane."""
    return (64 if target.native_floats >= 16 else 32) // itemsize


def _lanes(stores: list[Store], run: int, width: int) -> int:
    """Vectors can follow a run of positions only if it stays within the innermost loop."""
    return width if all(own.domain and own.domain[-1].extent % run == 0 for own in stores) else 1


def schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    instruction, cpu = instruction_of(kernel), target.kind == "cpu"
    if len(kernel.expressions) > MOST_HOOK_EXPRESSIONS:
        raise UnfusableError("too much work would surround the transform")
    (outer, given, inner, length), itemsize = instruction.shape, instruction.dtype.itemsize
    length, (count, apart, halvings) = int(length), (extent for extent, _ in instruction.indexed)
    lines, factors = outer * inner, radices(length, itemsize, target)
    loads_across, stores_across = inner > 1, apart > 1
    parts = [own for name, own in kernel.operands.items() if name in ("real", "imag")]
    if cpu:
        tile, group_size = vector_lines(itemsize, target), 1
        shared = ceiling(ceiling(lines, tile), 2 * target.compute_units)
        chunk = tile * greatest(shared, ceiling(LEAST_CPU_POINTS, tile * length))
        load_lanes = _lanes(parts, inner if loads_across else given, tile)
        store_lanes = _lanes(kernel.stores, apart if stores_across else count, tile)
    else:
        most, each = tuning_for(target).group_size, length // factors[0]
        least = SECTOR_BYTES // itemsize if loads_across or stores_across else 1
        fitting = room(itemsize, target) // (padded(length) | 1)
        chunk = tile = power_of_two_below(min(max(least, most // each), fitting))
        group_size, load_lanes, store_lanes = min(most, power_of_two_above(tile * each)), 1, 1
    groups = ceiling(lines, chunk)

    # A hook runs in vectors of its own, whose cost is that of the usual ones.
    usual = tuning_for(target).lanes if cpu else 1
    loading = Work(target, Sweep(parts[0].domain, usual if load_lanes > 1 else 1))
    work = loading.of_loop(roots_of(parts), (), 0) * points(parts[0].domain)
    tables = [kernel.operands[name].value for name in ("cosines", "sines")]
    reading = Work(target, Sweep(kernel.operands["sines"].domain)).of_loop(tables, (), 0)
    work += reading * length * (groups if cpu else lines)
    for run in store_runs(kernel.stores):
        sweep = Sweep(run[0].domain, usual if store_lanes > 1 else 1)
        work += Work(target, sweep).of_loop(roots_of(run), run, 0) * points(run[0].domain)
    work += lines * length * math.log2(length) * itemsize
    moved = footprint(kernel, roots_of([*kernel.operands.values(), *kernel.stores]), kernel.stores)
    sizes = {"lines": lines, "given": given, "inner": inner, "count": count, "apart": apart}
    yield FourierSchedule(
        kernel=kernel,
        template=f"fourier_{target.kind}.mako",
        group_size=group_size,
        phases=(groups,),
        seconds=launch_seconds(target, moved, work, groups * group_size * (1 if cpu else 4)),
        bytes_moved=moved,
        constants=8 + len(kernel.variables),
        sizes=sizes | {"chunk": chunk},
        overwrites=False,
        packable=False,
        tile=tile,
        lanes=1,
        radices=factors,
        halvings=int(halvings),
        loads_across=loads_across,
        stores_across=stores_across,
        load_lanes=load_lanes,
        store_lanes=store_lanes,
    )
