"""The plan for some arrays, without running it."""

from __future__ import annotations

from dataclasses import dataclass

from pyfuse_cl.codegen.launch import launches
from pyfuse_cl.fusion.boundaries import boundaries
from pyfuse_cl.fusion.partition import WindowProblem
from pyfuse_cl.fusion.plan import Plan, Step
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.pairs import real_cell
from pyfuse_cl.stream import Tape, plans


@dataclass(frozen=True)
class _Kernel:
    device: str
    ops: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]
    launches: int
    bytes_moved: int
    unfused_bytes: int
    in_place: bool
    source: str
    boundaries: tuple[str, ...]


class Explanation:
    """Print it to see each kernel: its ops, bytes and source, and why it is separate."""

    def __init__(self, kernels: list[_Kernel]) -> None:
        self._kernels = kernels

    def __str__(self) -> str:
        if not self._kernels:
            return "Nothing is pending."
        ops = sum(len(kernel.ops) for kernel in self._kernels)
        lines = [f"{_counted(ops, 'op')} in {_counted(len(self._kernels), 'kernel')}"]
        for number, kernel in enumerate(self._kernels, 1):
            lines += ["", *_describe(number, kernel)]
        for number, kernel in enumerate(self._kernels, 1):
            lines += ["", f"// Source of kernel {number}", kernel.source.rstrip()]
        return "\n".join(lines)

    __repr__ = __str__


def explain(*arrays: Array) -> Explanation:
    """What `flush(*arrays)` would run. Nothing is compiled or launched."""
    for x in arrays:
        if type(x) is not Array:
            raise TypeError(f"explain takes arrays as separate arguments, not a {type(x).__name__}")
    kernels: list[_Kernel] = []
    for tape, plan in plans([real_cell(x) for x in arrays] if arrays else None):
        problem = WindowProblem(plan.window, tape.target)
        first = len(kernels) + 1
        for step, reasons in zip(plan.steps, boundaries(problem, plan), strict=True):
            named = tuple(f"kernel {first + other}: {reason}" for other, reason in reasons)
            kernels.append(_kernel(tape, plan, step, problem, named))
    return Explanation(kernels)


def _kernel(
    tape: Tape, plan: Plan, step: Step, problem: WindowProblem, reasons: tuple[str, ...]
) -> _Kernel:
    window = plan.window
    ops = [op for part in step.parts for op in part.block.members]
    rendered = launches([part.schedule for part in step.parts], tape.target)
    alone = (problem.schedule(problem.block([op])) for op in ops)
    copied = [output for part in step.parts for output in part.copies]
    return _Kernel(
        device=tape.device.name,
        ops=tuple(problem.instruction(op).name for op in ops),
        shapes=tuple(dict.fromkeys(problem.instruction(op).shape for op in ops)),
        launches=len(rendered) + len(copied),
        bytes_moved=sum(part.schedule.bytes_moved for part in step.parts)
        + sum(2 * window[output].nbytes for output in copied),
        unfused_bytes=sum(own.bytes_moved for own in alone if not isinstance(own, str)),
        in_place=any(part.reuses for part in step.parts),
        source="\n".join(launch.source.text for launch in rendered),
        boundaries=reasons,
    )


def _describe(number: int, kernel: _Kernel) -> list[str]:
    notes = [_counted(kernel.launches, "launch", "launches")] + ["in place"] * kernel.in_place
    return [
        f"Kernel {number} on {kernel.device} ({', '.join(notes)})",
        f"  ops:    {', '.join(kernel.ops)}",
        f"  shapes: {', '.join(map(str, kernel.shapes))}",
        f"  bytes:  {kernel.bytes_moved:,} (unfused: {kernel.unfused_bytes:,})",
        *(f"  apart from {boundary}" for boundary in kernel.boundaries),
    ]


def _counted(count: int, one: str, several: str = "") -> str:
    return f"{count} {one if count == 1 else several or one + 's'}"
