"""What the families of routines share: phases, between a load hook and a store hook."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyfuse_cl.fusion.cost import Work, footprint, launch_seconds, operation_cost
from pyfuse_cl.fusion.expression import Term, reachable
from pyfuse_cl.fusion.index import points
from pyfuse_cl.fusion.kernel import Kernel, UnfusableError, roots_of
from pyfuse_cl.fusion.schedule import Schedule, Sweep
from pyfuse_cl.fusion.tuning import ceiling, tuning_for
from pyfuse_cl.graph import LEAST_SETTING, Instruction
from pyfuse_cl.target import Target

GROUPS_PER_UNIT = {"gpu": 16, "cpu": 2}
LEAST_CPU_CHUNK = 2**14
LONGEST_EPILOGUE = 24  # additions; a hook is repeated in unrolled loops that are short of registers


@dataclass(frozen=True, kw_only=True)
class RoutineSchedule(Schedule):
    tile: int  # elements that a work-group holds at a time
    lanes: int  # neighbours in a row that one call of the load hook can give


def instruction_of(kernel: Kernel) -> Instruction:
    assert kernel.instruction is not None
    return kernel.instruction


def settings_of(instruction: Instruction) -> dict[str, int]:
    """By name, with the extents as `n0`, `n1`..., and those past the named as `along0`..."""
    assert instruction.routine is not None
    numbers, names = instruction.indexed, instruction.routine.settings
    names += tuple(f"along{axis}" for axis in range(len(numbers) - len(names)))
    settings = {name: n - LEAST_SETTING for name, (n, _) in zip(names, numbers, strict=True)}
    return settings | {f"n{axis}": n for axis, n in enumerate(instruction.shape)}


def chunk_of(length: int, rows: int, tile: int, target: Target) -> int:
    """The part of a row that gives each compute unit a few work-groups, in whole tiles."""
    chunks = ceiling(target.compute_units * GROUPS_PER_UNIT[target.kind], rows)
    tile = tile if target.kind == "gpu" else LEAST_CPU_CHUNK
    return ceiling(ceiling(length, chunks), tile) * tile


def lanes_along(length: int, kernel: Kernel, target: Target, *names: str) -> int:
    """The vectors that these operands can be loaded in, from the start of each row this long."""
    lanes = tuning_for(target).lanes
    domains = [kernel.operands[name].domain for name in names]
    if target.kind == "gpu" or not all(domains):
        return 1
    extents = [domain[-1].extent for domain in domains]
    return lanes if all(n % length == 0 or n % lanes == 0 for n in extents) else 1


def routine_schedule(
    kernel: Kernel,
    target: Target,
    template: str,
    phases: Sequence[tuple[str, int]],
    sizes: Mapping[str, int],
    *,
    scratch: Sequence[int] = (),
    tile: int = 0,
    lanes: int = 1,
    group_size: int = 0,
    reads: int = 1,
    writes: float = 1,
    carried: int = 0,
    arithmetic: int = 0,
) -> RoutineSchedule:
    """A priced schedule. Each of the `phases` is a `<%def>` of the template, and its work-groups.

    The hooks run `reads` times for each element of an operand, and `writes` times for each of an
    output. `carried` counts the other bytes that the phases move, and `arithmetic` their own
    additions, where those can outweigh the bytes.
    """
    instruction, launches = instruction_of(kernel), len(phases)
    items = math.prod(instruction.shape)
    work = 0.0
    for domain in dict.fromkeys(operand.domain for operand in kernel.operands.values()):
        values = [own.value for own in kernel.operands.values() if own.domain == domain]
        work += Work(target, Sweep(domain, lanes)).of_loop(values, (), 0) * points(domain) * reads
    results = sum(kernel.window[result.source].nbytes for result in kernel.results.values())
    moved = reads * footprint(kernel, roots_of(kernel.operands.values()), ()) + carried
    seconds = launch_seconds(target, (moved + results) / launches, work / launches, items)
    stored = footprint(kernel, roots_of(kernel.stores), kernel.stores)
    # An epilogue has no vectors, and its accesses follow the routine's order and not memory's.
    extra = launch_seconds(
        target, 2 * (stored - results), writes * _epilogue(kernel, target), items
    )
    extra += launch_seconds(target, 0, arithmetic, items) - tuning_for(target).launch_seconds
    return RoutineSchedule(
        kernel=kernel,
        template=template,
        group_size=group_size or tuning_for(target).group_size,
        phases=tuple(groups for _, groups in phases),
        jobs=tuple(job for job, _ in phases),
        seconds=launches * seconds + max(extra - tuning_for(target).launch_seconds, 0),
        bytes_moved=moved + stored,
        constants=12 + len(kernel.variables),
        sizes={"points": items, **sizes},
        scratch=tuple(max(nbytes, 1) for nbytes in scratch),
        overwrites=False,
        packable=False,
        tile=tile,
        lanes=lanes,
    )


def _epilogue(kernel: Kernel, target: Target) -> float:
    """The additions that come after the routine's results."""
    results = set(kernel.results.values())
    after = [e for e in reachable(roots_of(kernel.stores)) if e not in results]
    gathers = any(e.term is Term.LOAD and e.children for e in after)  # they would stall its loops
    if gathers or sum(map(operation_cost, after)) > LONGEST_EPILOGUE:
        raise UnfusableError(f"too much work would follow the {instruction_of(kernel).name}")
    return sum(
        Work(target, Sweep(store.domain), results).of_position(store.roots) * points(store.domain)
        for store in kernel.stores
        if store.value not in results
    )
