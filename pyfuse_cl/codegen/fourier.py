"""What the templates of Fourier transforms have as `k`."""

from __future__ import annotations

import math
from typing import NamedTuple

from pyfuse_cl.codegen.butterflies import Butterfly, Point
from pyfuse_cl.codegen.frame import Frame
from pyfuse_cl.codegen.routines import RoutineHooks
from pyfuse_cl.fusion.fusers.fourier import FourierSchedule, halvings_for, padded


class Stage(NamedTuple):
    radix: int
    stride: int  # between the points of a butterfly
    done: int  # the product of the radices before it


class FourierHooks(RoutineHooks):
    def __init__(self, frame: Frame, schedule: FourierSchedule, phase: int) -> None:
        super().__init__(frame, schedule, phase)
        radices = schedule.radices
        self.length = math.prod(radices)
        self.stages = [
            Stage(radix, math.prod(radices[number + 1 :]), math.prod(radices[:number]))
            for number, radix in enumerate(radices)
        ]
        self.halvings = schedule.halvings
        self.width = schedule.tile if frame.target.kind == "cpu" else 1
        self.real, self.vector = self.type("real"), self.type("real", self.width)
        self.is_hermitian = self.instruction.fold == "hermitian"
        self.pitch = padded(self.length) | 1

    def loads(self, position: str, real: str, imag: str, width: int = 1) -> str:
        """Both parts of a point, which may share work."""
        operands = self.kernel.operands
        point = self.point(operands["real"], position, width)
        into = {real: operands["real"].value}
        into |= {imag: operands["imag"].value} if "imag" in operands else {}
        lines = ["{", point.opening, point.compute(into.values())]
        for name in (real, imag):
            lines.append(f"{name} = {point.value(into[name], width) if name in into else 0};")
        return "\n".join([*lines, "}"])

    def stores(self, position: str, real: str, imag: str, width: int = 1) -> str:
        return self.epilogue(position, {"fft_real": real, "fft_imag": imag}, width)

    def place_of(self, frequency: str, stages: list[Stage]) -> str:
        """Where in a line these first stages leave what leads to a frequency."""
        digits = [f"(uint)({frequency}) / {s.done} % {s.radix} * {s.stride}" for s in stages]
        return " + ".join(digits) or "0"

    def butterfly(self, stage: Stage) -> tuple[str, list[Point]]:
        """Statements from `re0`, `im0`... and the turns `cos1`, `sin1`..., and their results."""
        writer = Butterfly(self.frame, self.dtype("real"), self.width)
        before, after = (
            halvings_for(points, self.length, self.halvings)
            for points in (stage.done, stage.done * stage.radix)
        )
        given = [Point(f"re{t}", f"im{t}") for t in range(stage.radix)]
        found = writer.transform([writer.halved(point, after - before) for point in given])
        for t in range(1, stage.radix if stage.stride > 1 else 0):
            found[t] = writer.times(found[t], Point(f"cos{t}", f"sin{t}"))
        return "\n".join(writer.lines), found
