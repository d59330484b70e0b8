"""What the templates of routines on small matrices have as `k`, for real or complex numbers."""

from __future__ import annotations

import numpy as np

from pyfuse_cl.codegen.frame import Frame
from pyfuse_cl.codegen.routines import RoutineHooks
from pyfuse_cl.codegen.spelling import literal
from pyfuse_cl.fusion.fusers.routine import RoutineSchedule
from pyfuse_cl.routines import JACOBI


class MatrixHooks(RoutineHooks):
    """A complex number is a vector of two. Arguments may be repeated, so they must be plain."""

    def __init__(self, frame: Frame, schedule: RoutineSchedule, phase: int) -> None:
        super().__init__(frame, schedule, phase)
        self.is_complex, self.real = "imag" in self.kernel.operands, self.type("real")
        self.number = self.type("real", 1 + self.is_complex)
        on_gpu, alone = frame.target.kind == "gpu", self.kernel.routine is JACOBI
        self.team = self.group_size if on_gpu and not (self.tile or alone) else 1
        self.interleaves = on_gpu and alone and not self.tile
        self.rows, self.columns = self.size("rows"), self.size("columns")
        limits = np.finfo(self.dtype("real"))
        self.epsilon, self.tiny = (
            literal(x, self.dtype("real")) for x in (limits.eps, limits.tiny)
        )

    def wants(self, name: str) -> bool:
        return name in self.wanted or f"{name}_imag" in self.wanted

    def at(self, place: str) -> str:
        """An element of the workspace."""
        return (
            f"work[(long)({place}) * {self.size('matrices')}]"
            if self.interleaves
            else f"work[{place}]"
        )

    def of(self, real: str) -> str:
        return f"({self.number})({real}, 0)" if self.is_complex else f"({self.real})({real})"

    def real_part(self, z: str) -> str:
        return f"({z}).x" if self.is_complex else f"({z})"

    def conjugate(self, z: str) -> str:
        return f"(({z}) * ({self.number})(1, -1))" if self.is_complex else f"({z})"

    def times(self, first: str, second: str) -> str:
        if not self.is_complex:
            return f"({first}) * ({second})"
        return f"(({first}).x * ({second}) + ({first}).y * ({second}).yx * ({self.number})(-1, 1))"

    def largest_part(self, z: str) -> str:
        return f"fmax(fabs(({z}).x), fabs(({z}).y))" if self.is_complex else f"fabs({z})"

    def squared(self, z: str) -> str:
        return f"(({z}).x * ({z}).x + ({z}).y * ({z}).y)" if self.is_complex else f"({z}) * ({z})"

    def size_of(self, z: str) -> str:
        return f"hypot(({z}).x, ({z}).y)" if self.is_complex else f"fabs({z})"

    def over(self, first: str, second: str) -> str:
        if not self.is_complex:
            return f"({first}) / ({second})"
        size = self.largest_part(second)
        unit = f"({second}) / {size}"
        return f"{self.times(first, self.conjugate(unit))} / {self.squared(unit)} / {size}"
