"""Prepares a matrix product for its templates."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pyfuse_cl.codegen.loop import extent_of, unravel
from pyfuse_cl.codegen.scope import Lanes, Scope
from pyfuse_cl.codegen.spelling import register_type
from pyfuse_cl.codegen.templating import render
from pyfuse_cl.fusion.fusers.matmul import Factor, MatmulSchedule
from pyfuse_cl.fusion.index import points


@dataclass(frozen=True)
class Matmul:
    schedule: MatmulSchedule
    scope: Scope  # of one matrix of the batch
    rows: str
    columns: str
    terms: str

    def type(self, width: int = 1) -> str:
        return register_type(self.schedule.product.dtype, width)

    def extent(self, factor: Factor) -> str:
        return self.rows if factor is self.schedule.left else self.columns

    def local(self, stem: str, count: int) -> str:
        """An array of vectors of four."""
        return self.scope.frame.local(stem, self.schedule.product.dtype, 4, count)

    def local_words(self, stem: str, count: int) -> str:
        return self.scope.frame.local(stem, np.dtype(np.uint32), 4, count)

    def multiply_add(self, first: str, second: str, total: str, width: int = 1) -> str:
        dtype = self.schedule.product.dtype
        return self.scope.frame.call("fma", (dtype,) * 3, dtype, (first, second, total), width)

    def add(self, first: str, second: str, width: int = 1) -> str:
        dtype = self.schedule.product.dtype
        return self.scope.frame.call("add", (dtype, dtype), dtype, (first, second), width)

    def load(self, factor: Factor, into: str, at: str, term: str, width: int, deep: bool) -> str:
        """The prologue hook: a factor at one place of its output axis and of the sum."""
        along = self.schedule.summed[-1] if deep else factor.variable
        point = self._point(factor, at, term, Lanes(along, width))
        statements = point.compute([factor.value])
        return f"{point.opening}\n{statements}\n{into} = {point.value(factor.value, width)};"

    def load_halves(self, factor: Factor, into: str, at: str, term: str) -> str:
        """The bits of eight neighbouring float16 elements of a factor that is a plain array."""
        point, load = self._point(factor, at, term, None), factor.value.arguments[0]
        lookups = point.compute(load.children)
        statements, address = point.position(load.index, 1, load.source)
        bits = f"*(__global const uint4 *)({point.frame.array(load.source)} + ({address}))"
        return f"{point.opening}\n{lookups}\n{statements}\n{into} = {bits};"

    def _point(self, factor: Factor, at: str, term: str, lanes: Lanes | None) -> Scope:
        summed = unravel(self.scope.frame, term, self.schedule.summed)
        return self.scope.inside({factor.variable: at, **summed}, lanes)

    def store(self, total: str, row: str, column: str, width: int) -> str:
        """The epilogue hook: whatever is stored for these elements of the product."""
        left, right = self.schedule.left.variable, self.schedule.right.variable
        point = self.scope.inside({left: row, right: column}, Lanes(right, width))
        point.bind(self.schedule.product, total)
        return f"{point.opening}\n{point.store(self.schedule.kernel.stores)}"


def body(scope: Scope, schedule: MatmulSchedule) -> str:
    frame = scope.frame
    kernel = Matmul(
        schedule,
        scope.inside(unravel(frame, "matrix", schedule.batch)),
        extent_of(frame, schedule.left.variable),
        extent_of(frame, schedule.right.variable),
        frame.size("terms", points(schedule.summed)),
    )
    family = "tensor" if schedule.tensor_cores else frame.target.kind
    return render(f"matmul_{family}.mako", k=kernel)
