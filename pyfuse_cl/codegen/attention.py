"""Prepares a product with a running softmax for its templates. Vectors run down the rows."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from pyfuse_cl.codegen.frame import Frame
from pyfuse_cl.codegen.hooks import Hooks
from pyfuse_cl.codegen.loop import extent_of, unravel
from pyfuse_cl.codegen.matrix_units import wide_mma
from pyfuse_cl.codegen.scope import Lanes, Scope
from pyfuse_cl.codegen.spelling import register_type, vector_literal
from pyfuse_cl.fusion.expression import Expression
from pyfuse_cl.fusion.fusers.attention import AttentionSchedule
from pyfuse_cl.fusion.index import Variable, points
from pyfuse_cl.promotion import FLOAT64


class AttentionHooks(Hooks[AttentionSchedule]):
    def __init__(self, frame: Frame, schedule: AttentionSchedule, phase: int) -> None:
        super().__init__(frame, schedule, phase)
        self.scope = self.scope.inside(unravel(frame, "matrix", schedule.batch))
        self._softmax, self.lanes = schedule.softmax, schedule.lanes
        self._dtype, (self._along,) = self._softmax.product.dtype, self._softmax.product.loop
        self._summed = schedule.inner.loop if schedule.inner else ()
        self.rows, self.columns, self.length = (
            extent_of(frame, variable) for variable in (schedule.row, schedule.column, self._along)
        )
        self.terms = frame.size("terms", points(self._summed))
        self.real, self.vector = (register_type(self._dtype, width) for width in (1, self.lanes))
        self.lowest = vector_literal(-math.inf, self._dtype, self.lanes)
        self.nan = vector_literal(math.nan, self._dtype, 1)

    def call(self, name: str, *arguments: str, width: int = 0) -> str:
        dtypes = (self._dtype,) * len(arguments)
        return self.frame.call(name, dtypes, self._dtype, arguments, width or self.lanes)

    def local(self, stem: str, count: int) -> str:
        """An array of this many numbers, as vectors of four."""
        return self.frame.local(stem, self._dtype, 4, count // 4)

    def wide_pairs(self, stem: str, count: int) -> str:
        """An array of this many float64 numbers, as vectors of two."""
        return self.frame.local(stem, FLOAT64, 2, count // 2)

    def mma(self, sums: Sequence[str], a: Sequence[str], b: Sequence[str]) -> str:
        return wide_mma(self.frame, sums, a, b)

    def from_lane(self, value: str, lane: str) -> str:
        return self.frame.shuffled(value, self._dtype, lane)

    def _point(self, values: Mapping[Variable, str]) -> Scope:
        row = self.schedule.row
        return self.scope.inside(values, Lanes(row, self.lanes) if row in values else None)

    def _load(self, point: Scope, value: Expression | None, into: str) -> str:
        assert value is not None
        statements = point.compute([value])
        return f"{{\n{point.opening}\n{statements}\n{into} = {point.value(value, point.width)};\n}}"

    def query(self, into: str, row: str, term: str) -> str:
        values = {self.schedule.row: row, **unravel(self.frame, term, self._summed)}
        return self._load(self._point(values), self.schedule.query, into)

    @property
    def key_width(self) -> int:
        """Terms that a GPU can load together."""
        return 1 if self._summed[-1].extent % 2 else 2

    @property
    def value_width(self) -> int:
        return 1 if self.schedule.column.extent % 2 else 2

    def key(self, into: str, at: str, term: str, width: int = 1) -> str:
        values = {self._along: at, **unravel(self.frame, term, self._summed)}
        point = self.scope.inside(values, Lanes(self._summed[-1], width))
        return self._load(point, self.schedule.key, into)

    def value(self, into: str, at: str, column: str, width: int = 1) -> str:
        values = {self._along: at, self.schedule.column: column}
        point = self.scope.inside(values, Lanes(self.schedule.column, width))
        return self._load(point, self._softmax.value, into)

    def score(self, into: str, row: str, at: str, product: str) -> str:
        point = self._point({self.schedule.row: row, self._along: at})
        if self.schedule.inner is not None:
            point.bind(self.schedule.inner, product)
        return self._load(point, self._softmax.score, into)

    def store(self, row: str, column: str, product: str, greatest: str, total: str) -> str:
        """The epilogue hook, for one element."""
        point = self.scope.inside({self.schedule.row: row, self.schedule.column: column})
        if self._softmax.divides:
            product = self.call("divide", product, total, width=1)
        defined = point.define(self._softmax.product, product)
        point.bind(self._softmax.greatest, greatest)
        if self._softmax.total is not None:
            point.bind(self._softmax.total, total)
        return f"{point.opening}\n{defined}\n{point.store(self.kernel.stores)}"
