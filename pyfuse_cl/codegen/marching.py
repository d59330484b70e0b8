"""Prepares stencil steps for the template that marches through them."""

from __future__ import annotations

from pyfuse_cl.codegen.frame import Frame
from pyfuse_cl.codegen.hooks import Hooks
from pyfuse_cl.codegen.memory import Place
from pyfuse_cl.codegen.spelling import register_type
from pyfuse_cl.fusion.expression import Term, reachable
from pyfuse_cl.fusion.fusers.marching import MarchingSchedule, apart
from pyfuse_cl.fusion.grid_steps import GridStep
from pyfuse_cl.fusion.symbols import is_zero, same
from pyfuse_cl.layout import Shape


class MarchingHooks(Hooks[MarchingSchedule]):
    """A cell is `row` along the first axis, and `place1` and `place2` along the others."""

    def __init__(self, frame: Frame, schedule: MarchingSchedule, phase: int) -> None:
        super().__init__(frame, schedule, phase)
        self.steps, self._grid = schedule.kernel.steps, schedule.kernel.grid
        self.extents = [frame.size("n", n, axis) for axis, n in enumerate(self._grid)]
        self.numbers = {step.node: number for number, step in enumerate(self.steps)}
        self._pitch = schedule.group_size + 2 * schedule.padding

    def type(self, step: GridStep) -> str:
        return register_type(self.kernel.window[step.node].dtype)

    def register(self, node: int, age: int) -> str:
        return f"held{self.numbers[node]}_{age}"

    def ring_cells(self, node: int) -> int:
        return self.schedule.tracks[node].ring * self._pitch

    def ring(self, node: int) -> str:
        dtype = self.kernel.window[node].dtype
        return self.frame.local(f"ring{self.numbers[node]}", dtype, 1, self.ring_cells(node))

    def in_ring(self, node: int, age: int, items: int = 0) -> str:
        line = f"((turn - {age}) & {self.schedule.tracks[node].ring - 1}) * {self._pitch}"
        return f"{self.ring(node)}[{line} + item + {self.schedule.padding + items}]"

    def read(self, step: GridStep, node: int, shift: Shape) -> str:
        tracks = self.schedule.tracks
        age = tracks[node].lead - tracks[step.node].lead - shift[0]
        if any(shift[1:]):
            return self.in_ring(node, age, apart(shift, self.schedule.patch))
        return self.register(node, age)

    def _counters(self, step: GridStep, row: str) -> list[str]:
        """The cell's place in the step's box. Boxes that are alike share their arguments."""
        names = (row, "place1", "place2")
        return [
            name if is_zero(span.start) else f"{name} - {self._number('start', span.start)}"
            for name, span in zip(names, step.box, strict=False)
        ]

    def _number(self, stem: str, value: int) -> str:
        return self.frame.size(stem, value, ("box", value))

    def inside(self, step: GridStep, row: str) -> str:
        """Whether the cell is in the step's box."""
        tests = [
            f"((u{self.index})({counter}) < (u{self.index}){self._number('span', span.extent)})"
            for counter, span, n in zip(
                self._counters(step, row), step.box, self._grid, strict=True
            )
            if not same(span.extent, n)
        ]
        return " & ".join(tests[::-1]) or "1"

    def needs_branch(self, step: GridStep) -> bool:
        """Whether it reads memory, which it must not outside its box."""
        loads = (e for e in reachable([step.value]) if e.term is Term.LOAD)
        return any(load not in step.reads for load in loads)

    def compute(self, step: GridStep, row: str) -> tuple[str, str]:
        """Statements, and then the value in the step's box."""
        counters = zip(step.box, self._counters(step, row), strict=True)
        point = self.scope.inside({span.variable: own for span, own in counters if span.variable})
        lines = [point.opening]
        for load, shift in step.reads.items():
            lines.append(point.define(load, self.read(step, load.source, shift)))
        lines.append(point.compute([step.value]))
        return "\n".join(lines), point.value(step.value, 1)

    def place(self, step: GridStep, address: str) -> Place:
        return Place(self.frame.array(step.node), self.kernel.window[step.node].dtype, (address,))
