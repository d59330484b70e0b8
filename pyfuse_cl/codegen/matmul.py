"""Prepares a matrix product for its templates."""

from __future__ import annotations

from pyfuse_cl.codegen.frame import Frame
from pyfuse_cl.codegen.hooks import Hooks
from pyfuse_cl.codegen.loop import extent_of, unravel
from pyfuse_cl.codegen.memory import Place
from pyfuse_cl.codegen.scope import Lanes, Scope
from pyfuse_cl.codegen.spelling import register_type
from pyfuse_cl.fusion.fusers.matmul import CPU_GATHERED, Factor, MatmulSchedule
from pyfuse_cl.fusion.index import points


class MatmulHooks(Hooks[MatmulSchedule]):
    def __init__(self, frame: Frame, schedule: MatmulSchedule, phase: int) -> None:
        super().__init__(frame, schedule, phase)
        self.scope = self.scope.inside(unravel(frame, "matrix", schedule.batch))
        self.rows = extent_of(frame, schedule.left.variable)
        self.columns = extent_of(frame, schedule.right.variable)
        self.terms = frame.size("terms", points(schedule.summed))
        self.first_term, self.end_term = (
            ("first_term", "end_term") if schedule.is_split else ("0", self.terms)
        )
        on_cpu = frame.target.kind == "cpu"
        self.gathered = CPU_GATHERED if on_cpu else schedule.group_size // schedule.slices

    def parts(self) -> str:
        """Each split's sums, as a stack of matrices in C order."""
        return self.frame.scratch(0, self.schedule.product.dtype)

    def type(self, width: int = 1) -> str:
        return register_type(self.schedule.product.dtype, width)

    def extent(self, factor: Factor) -> str:
        return self.rows if factor is self.schedule.left else self.columns

    def local(self, stem: str, count: int, width: int = 4) -> str:
        """An array of vectors."""
        return self.frame.local(stem, self.schedule.product.dtype, width, count)

    def multiply_add(self, first: str, second: str, total: str, width: int = 1) -> str:
        dtype = self.schedule.product.dtype
        return self.frame.call("fma", (dtype,) * 3, dtype, (first, second, total), width)

    def add(self, first: str, second: str, width: int = 1) -> str:
        dtype = self.schedule.product.dtype
        return self.frame.call("add", (dtype, dtype), dtype, (first, second), width)

    def factor_point(self, factor: Factor, at: str, term: str, width: int, deep: bool) -> Scope:
        """One place of a factor's output axis and of the sum."""
        summed = unravel(self.frame, term, self.schedule.summed)
        along = self.schedule.summed[-1] if deep else factor.variable
        return self.scope.inside({factor.variable: at, **summed}, Lanes(along, width))

    def store(self, total: str, row: str, column: str, width: int) -> str:
        """The epilogue hook: whatever is stored for these elements of the product."""
        if self.schedule.is_split and self.phase == 0:
            cell = f"(matrix * {self.rows} + {row}) * {self.columns} + {column}"
            address = f"(long)split * {self.size('cells')} + {cell}"
            return Place(self.parts(), self.schedule.product.dtype, (address,) * width, True).write(
                total
            )
        left, right = self.schedule.left.variable, self.schedule.right.variable
        point = self.scope.inside({left: row, right: column}, Lanes(right, width))
        point.bind(self.schedule.product, total)
        return f"{point.opening}\n{point.store(self.kernel.stores)}"
