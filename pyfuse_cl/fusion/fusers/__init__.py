"""The kernel families. Each offers schedules for the kernels it can run, and the cheapest wins."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from pyfuse_cl.fusion.expression import Lookup, Term
from pyfuse_cl.fusion.fusers import (
    accumulation,
    attention,
    correlation,
    elementwise,
    filtering,
    fourier,
    marching,
    matmul,
    matrices,
    selecting,
    sorting,
    staged,
    tabled,
    tallies,
    transposing,
)
from pyfuse_cl.fusion.index import Division
from pyfuse_cl.fusion.kernel import Kernel, UnfusableError
from pyfuse_cl.fusion.lowering import lower
from pyfuse_cl.fusion.schedule import Sample, Schedule
from pyfuse_cl.fusion.watchdog import TOLERATED, overrun
from pyfuse_cl.fusion.window import Window
from pyfuse_cl.graph import Kind, Routine
from pyfuse_cl.routines import (
    ACCUMULATE,
    COMPRESS,
    CORRELATE,
    COUNT,
    FILTER,
    FOLD_RUNS,
    FOURIER,
    SELECT,
    SORT,
)
from pyfuse_cl.target import Target


class KernelFamily(NamedTuple):
    schedules: Callable[[Kernel, Target], Iterable[Schedule]]  # each names its template
    samples: Mapping[str, Sample]
    routine: Routine | None = None  # it gets the kernels of this routine, or else those with none
    lower: Callable[[Window, Target], Kernel] | None = None  # or else makes its own, if it can


FAMILIES = [
    KernelFamily(elementwise.schedules, elementwise.SAMPLES),
    KernelFamily(transposing.schedules, transposing.SAMPLES),
    KernelFamily(marching.schedules, marching.SAMPLES, lower=marching.lower),
    KernelFamily(staged.schedules, staged.SAMPLES),
    KernelFamily(matmul.schedules, matmul.SAMPLES),
    KernelFamily(attention.schedules, attention.SAMPLES),
    KernelFamily(sorting.schedules, sorting.SAMPLES, SORT),
    KernelFamily(selecting.schedules, selecting.SAMPLES, SELECT),
    KernelFamily(accumulation.schedules, accumulation.SAMPLES, ACCUMULATE),
    KernelFamily(correlation.schedules, correlation.SAMPLES, CORRELATE),
    KernelFamily(fourier.schedules, fourier.SAMPLES, FOURIER),
    KernelFamily(tallies.compress_schedules, tallies.COMPRESS_SAMPLES, COMPRESS),
    KernelFamily(tallies.count_schedules, tallies.COUNT_SAMPLES, COUNT),
    KernelFamily(tallies.fold_schedules, tallies.FOLD_SAMPLES, FOLD_RUNS),
    *[KernelFamily(fuser, matrices.SAMPLES[own], own) for own, fuser in matrices.FUSERS.items()],
    KernelFamily(filtering.schedules, {}, FILTER, filtering.lower),
    *[KernelFamily(fuser, {}, own) for own, fuser in tabled.FUSERS.items()],
]

MAX_BUFFERS = 64  # each is a stream through memory, and a pointer in a register
MAX_REGION_TESTS = 48
MAX_ARGUMENT_BYTES = 4096


def argument_limit(target: Target) -> int:
    first_group = 8 if target.longest_launch else 0
    return min(target.argument_bytes, MAX_ARGUMENT_BYTES) - first_group


def argument_bytes(schedule: Schedule) -> int:
    """A bound on the bytes of a kernel's arguments."""
    kernel = schedule.kernel
    indices = list(kernel.indices())
    terms = {term for index in indices for term in index.terms}
    arrays = {id(load.index): load.source for load in kernel.loads}
    arrays |= {id(store.address): store.node for store in kernel.stores}
    constants = (
        schedule.constants
        + sum(abs(factor) != 1 for _, factor in terms)
        + len({atom for atom, _ in terms if isinstance(atom, Division | Lookup)})
        + sum(kernel.takes_offset(index, arrays.get(id(index))) for index in indices)
        + len(kernel.having(Term.INSIDE))
        + len({e.source for e in kernel.loads if not e.index.within(kernel.window[e.source].size)})
    )
    buffers = len(kernel.inputs) + len(kernel.outputs) + len(schedule.scratch)
    scalars = sum(max(scalar.dtype.itemsize, 4) for scalar in kernel.having(Term.SCALAR))
    return 8 * buffers + (8 if kernel.wide else 4) * constants + scalars + 16


def _lost_a_product(kernel: Kernel) -> bool:
    """Whether one of several was written out inside another's loop."""
    ops = [node.instruction for node in kernel.window if node.instruction]
    given = sum(own.kind is Kind.REDUCE and len(own.operands) == 2 for own in ops)
    return given > 1 and given > sum(len(fold.arguments) == 2 for fold in kernel.reductions) > 0


def _maps_too_many_arrays(block: Window) -> bool:
    """Known with no lowering, since a map loads all that it is given."""
    arrays = sum(node.keep if node.computed else not node.unwritten for node in block)
    kinds = (node.instruction.kind for node in block if node.instruction)
    return arrays > MAX_BUFFERS and all(kind is Kind.MAP for kind in kinds)


def _ordinary_offers(block: Window, target: Target) -> list[Schedule]:
    kernel = lower(block)
    fusers = [own.schedules for own in FAMILIES if own.routine is kernel.routine and not own.lower]
    offers = [schedule for fuser in fusers for schedule in fuser(kernel, target)]
    if len(kernel.stores) > len(kernel.outputs) or _lost_a_product(kernel):
        # Unrolling shares work, but scatters the accesses and hides a product from its tiles.
        with contextlib.suppress(UnfusableError):
            rolled = lower(block, unroll=False)
            offers += [schedule for fuser in fusers for schedule in fuser(rolled, target)]
    return offers


def fuse_afresh(block: Window, target: Target) -> Schedule | str:
    """The best way to run a block as one kernel, or the reason that there is none."""
    ops = [node for node in block if node.computed]
    if len({node.options.fast_math for node in ops}) > 1:
        return "only some of the ops use fast_math"
    if _maps_too_many_arrays(block):
        return "the kernel would pass the limit on arguments"
    offers: list[Schedule] = []
    for family in FAMILIES:
        if family.lower and (len(ops) > 1 or family.routine):
            with contextlib.suppress(UnfusableError):
                offers += family.schedules(family.lower(block, target), target)
    try:
        offers += _ordinary_offers(block, target)
    except UnfusableError as refusal:
        if not offers:
            return str(refusal)
    if not offers:
        return "no kernel family has loops for this combination"
    offers = [own for own in offers if sum(own.exchanges.values()) <= target.local_bytes]
    if not offers:
        return "the kernel would pass the limit on local memory"
    best = min(offers, key=lambda own: (max(overrun(own, target), TOLERATED), own.seconds))
    if len(ops) > 1:
        kernel = best.kernel
        buffers = len(kernel.inputs) + len(kernel.outputs)
        if buffers > MAX_BUFFERS or argument_bytes(best) > argument_limit(target):
            return "the kernel would pass the limit on arguments"
        if len(kernel.having(Term.INSIDE)) > MAX_REGION_TESTS:
            return "the kernel would choose between too many written regions"
    return best


fuse = lru_cache(maxsize=1024)(fuse_afresh)
"""Not for a block with symbols in it, whose tests must be noted each time."""
