"""What the templates that add values into bins have as `k`."""

from __future__ import annotations

import math

import numpy as np

from pyfuse_cl.codegen.frame import Frame
from pyfuse_cl.codegen.routines import RoutineHooks
from pyfuse_cl.codegen.spelling import literal, register_type, unsigned_like
from pyfuse_cl.fusion.fusers.accumulation import POINTS_IN_FLIGHT, words_of
from pyfuse_cl.fusion.fusers.routine import RoutineSchedule


class AccumulateHooks(RoutineHooks):
    def __init__(self, frame: Frame, schedule: RoutineSchedule, phase: int) -> None:
        super().__init__(frame, schedule, phase)
        dtype = self._dtype = self.dtype("totals")
        self.has_rows, self.words = schedule.sizes["inner"] > 1, words_of(dtype)
        self.scales = dtype.kind == "f"
        self.in_flight, self.peeks = POINTS_IN_FLIGHT, "settle" in schedule.jobs
        self.nothing = literal(-0.0, dtype)  # which changes no sum, not even one of -0.0
        if self.scales:
            self.bias, self.nan = np.finfo(dtype).maxexp - 1, literal(math.nan, dtype)
            self.not_finite = 2 * self.bias + 1

    def tables(self) -> str:
        return self.scratch(0, self.type("totals"), "tables")

    def word(self, number: int) -> str:
        """A pointer to one of the integers in which `cell` is added up."""
        earlier = f" + (long){self.size('cells')}" * number
        return f"{self.scratch(0, 'ulong', 'sums')}{earlier} + cell"

    def copies(self) -> str:
        """Of the exponents, in so few bytes that the first cache may hold them."""
        return self.scratch(2, "uchar" if self.words == 1 else "ushort", "copies")

    def exponents(self) -> str:
        return self.scratch(1, "uint", "exponents")

    def settled(self) -> str | None:
        """The table of exponents that values are scaled by, if they are."""
        return self.copies() if self.peeks else self.exponents() if self.scales else None

    def add(self, first: str, second: str, width: int = 1) -> str:
        return self.frame.call("add", (self._dtype,) * 2, self._dtype, (first, second), width)

    def exponent_of(self, value: str) -> str:
        """Its exponent's field, and at least 1 for all but -0.0."""
        bits = f"as_{register_type(unsigned_like(self._dtype))}({value})"
        field = f"(uint)({bits} >> {np.finfo(self._dtype).nmant}) & {self.not_finite}u"
        sign = literal(2 ** (8 * self._dtype.itemsize - 1), unsigned_like(self._dtype))
        return f"max({field}, (uint)({bits} != {sign}))"
