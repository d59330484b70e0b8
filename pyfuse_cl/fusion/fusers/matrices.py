"""Routines on each matrix of a stack, with a work-item or a work-group for each.

`linalg/` cuts larger matrices into blocks.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from pyfuse_cl.fusion.fusers.routine import instruction_of, routine_schedule
from pyfuse_cl.fusion.kernel import Kernel
from pyfuse_cl.fusion.schedule import Sample, Schedule
from pyfuse_cl.fusion.symbols import greatest
from pyfuse_cl.fusion.tuning import ceiling, power_of_two_below, tuning_for
from pyfuse_cl.graph import Routine
from pyfuse_cl.routines import CHOLESKY, ELIMINATE, HOUSEHOLDER, JACOBI, SUBSTITUTE
from pyfuse_cl.target import Target

LONGEST_SIDE = 32  # of a triangle that is substituted into, and so of a block
LONGEST_JACOBI_SIDE = 16  # past which LAPACK's methods take far fewer steps
JACOBI_WORK = 32  # additions for each element of the workspace and each column: 8 sweeps of 4
PRIVATE_ROOM = {"gpu": 72, "cpu": 2 * LONGEST_SIDE**2}  # elements that a work-item keeps to itself
TALL = 512  # rows, which give the largest team enough to do
MANY_SIDES = 16  # for which a GPU's work-group keeps one triangle
LEAST_CPU_ELEMENTS = 2**12  # of a work-item's matrices


def _dominant(xp: Any, x: Any) -> Any:
    """Its factors are exact."""
    lower = xp.tril(x[:12, :3].reshape(4, 3, 3), -1) + 32 * xp.eye(3, dtype=x.dtype)
    return lower @ lower.swapaxes(1, 2)


def _rounded(name: str, *others: int) -> dict[str, Sample]:
    def sample(xp: Any, x: Any, positions: Any) -> list[Any]:
        diagonal = _dominant(xp, x) if name == "cholesky" else xp.eye(3, dtype=x.dtype)[None] * 4
        found = getattr(xp.linalg, name)(diagonal, *[diagonal * other for other in others])
        return [xp.rint(found[-1] if isinstance(found, tuple) else found)]

    return {name: sample}


SAMPLES = {
    ELIMINATE: _rounded("det"),
    CHOLESKY: _rounded("cholesky"),
    HOUSEHOLDER: _rounded("qr"),
    JACOBI: _rounded("eigvalsh"),
    SUBSTITUTE: _rounded("solve", 3),
}


def _workspace(kernel: Kernel) -> int:
    """The elements that one matrix is worked on in."""
    instruction = instruction_of(kernel)
    _, rows, columns = instruction.shape
    if kernel.routine is HOUSEHOLDER:
        wants_q = bool(kernel.results.keys() & {"qr_q", "qr_q_imag"})
        return rows * columns + columns + wants_q * rows * instruction.indexed[0].extent
    if kernel.routine is JACOBI:
        return 2 * rows * columns
    return rows * columns + (rows if kernel.routine is ELIMINATE else 0)


def _shared_out(count: int, elements: int, target: Target) -> tuple[int, int]:
    """The group size, and how many of `count` jobs for one work-item each a group takes."""
    if target.kind == "gpu":
        return (min(tuning_for(target).group_size, 64),) * 2
    shared = ceiling(count, 2 * target.compute_units)
    return 1, greatest(shared, ceiling(LEAST_CPU_ELEMENTS, elements))


def schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    """The tile is the private workspace. With none, a GPU has a team for each matrix."""
    instruction, room = instruction_of(kernel), _workspace(kernel)
    (count, rows, columns), most = instruction.shape, PRIVATE_ROOM[target.kind]
    tile = most if room <= most else 0
    group_size, chunk = _shared_out(count, room, target)
    if target.kind == "gpu" and not tile and kernel.routine is not JACOBI:
        group_size, chunk = tuning_for(target).group_size if rows > 64 else group_size, 1
        if rows >= TALL and target.inline_ptx:  # Its compiler fits a kernel to any group.
            group_size = power_of_two_below(target.max_group_size)
    scratch = 0 if tile else count * room * instruction.operands[0].dtype.itemsize
    scratch *= len(instruction.operands)
    sizes = {"matrices": count, "rows": rows, "columns": columns, "room": room, "chunk": chunk}
    if instruction.indexed:
        sizes["kept"] = instruction.indexed[0].extent
    assert kernel.routine is not None
    yield routine_schedule(
        kernel,
        target,
        f"{kernel.routine.name}.mako",
        [("factorise", ceiling(count, chunk))],
        sizes,
        scratch=[scratch] if scratch else [],
        tile=tile,
        group_size=group_size,
        carried=count * room * columns,
        arithmetic=count * room * columns * JACOBI_WORK * (kernel.routine is JACOBI),
    )


def substitute_schedules(kernel: Kernel, target: Target) -> Iterator[Schedule]:
    count, rows, _, sides = instruction_of(kernel).shape
    group_size, chunk = _shared_out(count * sides, rows * rows, target)
    sizes = {"matrices": count * sides, "rows": rows, "columns": sides, "chunk": chunk}
    phases = [("substitute", ceiling(count * sides, chunk))]
    if target.kind == "gpu" and rows > 8 and (count == 1 or sides >= MANY_SIDES):
        phases = [("substitute_together", count * ceiling(sides, group_size))]
    yield routine_schedule(
        kernel, target, "substitute.mako", phases, sizes, tile=LONGEST_SIDE, group_size=group_size
    )


FUSERS: dict[Routine, Callable[[Kernel, Target], Iterator[Schedule]]] = {
    routine: substitute_schedules if routine is SUBSTITUTE else schedules for routine in SAMPLES
}
