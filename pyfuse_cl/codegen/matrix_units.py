"""Spells NVIDIA's matrix instructions, and lays out the slabs that they read."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pyfuse_cl.codegen.frame import Frame
from pyfuse_cl.codegen.matmul import MatmulHooks
from pyfuse_cl.codegen.spelling import converted, register_type, storage_type
from pyfuse_cl.fusion.fusers.matmul import Factor, MatmulSchedule
from pyfuse_cl.fusion.fusers.matrix_units import held_value
from pyfuse_cl.promotion import FLOAT16

_BANK_BYTES = 128

Coordinate = tuple[str, int, str]
"""A sum of a warp's start, a step, and the lane's own part, which alone bears on a permutation."""


def _mma(form: str, kinds: str, sums: Sequence[str], a: Sequence[str], b: Sequence[str]) -> str:
    """`kinds` are the register constraints of the sums and of the factors."""
    numbers = iter(range(len(sums) + len(a) + len(b)))
    c, *factors = (", ".join(f"%{next(numbers)}" for _ in own) for own in (sums, a, b))
    operands = ", ".join(f"{{{own}}}" for own in (c, *factors, c))
    written = ", ".join(f'"+{kinds[0]}"({name})' for name in sums)
    read = ", ".join(f'"{kinds[1]}"({name})' for name in (*a, *b))
    return f'__asm__ __volatile__("mma.sync.aligned.{form} {operands};"\n: {written}\n: {read});'


def wide_mma(frame: Frame, sums: Sequence[str], a: Sequence[str], b: Sequence[str]) -> str:
    """Adds 16 rows by 8 terms times 8 terms by 8 columns, in float64.

    With `g, t = divmod(lane, 4)`, `a` is rows g and g + 8 of term t, and then of term t + 4. `b` is
    those terms of column g. `sums` is columns 2t and 2t + 1 of row g, and then of row g + 8.
    """
    types = "row.col.f64.f64.f64.f64"
    if frame.target.float64_mma_rows == 16:
        return _mma(f"m16n8k8.{types}", "dd", sums, a, b)
    return "\n".join(
        _mma(f"m8n8k4.{types}", "dd", sums[2 * row : 2 * row + 2], [a[2 * term + row]], [b[term]])
        for term in (0, 1)
        for row in (0, 1)
    )


class UnitHooks(MatmulHooks):
    """A slab keeps the orientation that its factor has in memory. Its lines have no padding, and
    are permuted so that the lines which a warp reads together cover all banks."""

    def __init__(self, frame: Frame, schedule: MatmulSchedule, phase: int) -> None:
        super().__init__(frame, schedule, phase)
        assert schedule.unit is not None
        self.unit, self.halves = schedule.unit, schedule.unit.held == FLOAT16
        self.held, self.summed = storage_type(self.unit.held), register_type(self.unit.summed)
        self.sides = [
            ("left", schedule.left, "first_row"),
            ("right", schedule.right, "first_column"),
        ]
        # A warp has so many lines of 16 rows, and parts of 8 columns.
        self.lines, self.line_parts = schedule.left.patch // 2, schedule.right.patch // 2

    def slabs(self, stem: str, factor: Factor) -> str:
        """Copies into lines that straddle the banks run at half speed."""
        count = self.unit.stages * factor.tile * self.unit.depth * self.unit.held.itemsize // 16
        array = self.frame.local(stem, np.dtype(np.uint32), 4, count, _BANK_BYTES)
        return f"(__local {self.held} *){array}"

    def line_length(self, factor: Factor) -> int:
        return self.unit.depth if factor.deep else factor.tile

    def permutation(self, factor: Factor, line: str) -> str:
        """What each place along a line is combined with, by exclusive or."""
        length, itemsize = self.line_length(factor), self.unit.held.itemsize
        # The bytes of one line that are read at once.
        run = 16 if self.halves or (factor.deep and itemsize == 4) else 32
        runs = min(length * itemsize, _BANK_BYTES) // run
        return f"({line}) / {_BANK_BYTES // run // runs} % {runs} * {run // itemsize}"

    def source(self, factor: Factor, at: str, term: str) -> tuple[str, str]:
        """Statements, and then a pointer into the array that a direct factor is."""
        point = self.factor_point(factor, at, term, 1, False)
        load = held_value(factor.value, self.unit)
        statements, address = point.position(load.index, 1, load.source)
        return f"{point.opening}\n{statements}", f"{self.frame.array(load.source)} + ({address})"

    def write(self, factor: Factor, value: str, pointer: str) -> str:
        width = factor.width if factor.width > 1 else ""
        if self.halves:
            return f"vstore{'a' * bool(width)}_half{width}({value}, 0, {pointer});"
        return f"*(__local {self.type(factor.width)} *)({pointer}) = {value};"

    def spot(self, name: str, factor: Factor, place: Coordinate, term: Coordinate) -> str:
        """A pointer into the slab that is ready."""
        (start, step, own), along = (place, term) if factor.deep else (term, place)
        slab = f"{name} + ready * {factor.tile * self.unit.depth}"
        within = f"({' + '.join(map(str, along))}) ^ {self.permutation(factor, own)}"
        length = self.line_length(factor)
        return f"{slab} + ({start} + {own}) * {length} + {step * length} + ({within})"

    def multiply_line(self, line: int, left: str, right: str) -> str:
        """One step of one of a warp's lines, from these arrays of fragments."""
        a = [f"{left}[{4 * line + n}]" for n in range(4)]
        return "\n".join(
            self._mma(
                [f"sums[{4 * (line * self.line_parts + part) + n}]" for n in range(4)],
                a,
                [f"{right}[{2 * part + n}]" for n in (0, 1)],
            )
            for part in range(self.line_parts)
        )

    def _mma(self, sums: Sequence[str], a: Sequence[str], b: Sequence[str]) -> str:
        if self.halves:
            return _mma("m16n8k16.row.col.f32.f16.f16.f32", "fr", sums, a, b)
        return wide_mma(self.frame, sums, a, b)

    def rounded(self, value: str) -> str:
        return converted(value, self.schedule.product.dtype, 1)
