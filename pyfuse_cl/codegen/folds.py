"""The running state of reductions and scans. folds.mako has the statements that advance it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pyfuse_cl.codegen.frame import Frame
from pyfuse_cl.codegen.loop import Loop
from pyfuse_cl.codegen.scope import Scope
from pyfuse_cl.codegen.spelling import converted, register_dtype, register_type, vector_literal
from pyfuse_cl.codegen.templating import render
from pyfuse_cl.fusion.expression import Expression, Term
from pyfuse_cl.fusion.index import uses_of
from pyfuse_cl.fusion.schedule import Sweep
from pyfuse_cl.ops import FOLDS, SCANS
from pyfuse_cl.promotion import BOOL, DType

BLOCK = 128
"""Terms that one float accumulates before a compensated total takes them over."""


def identity(fold: str, dtype: DType, scans: bool = False) -> float:
    if fold == "sum":  # NumPy's sum starts from zero, and its scan from the first element
        return -0.0 if scans else 0
    if fold == "prod":
        return 1
    least = fold.endswith("min")
    if dtype.kind == "f":
        return math.inf if least else -math.inf
    if dtype.kind == "b":
        return least
    return int(np.iinfo(dtype).max if least else np.iinfo(dtype).min)


class Accumulator:
    """Variables that hold a fold so far: its value and, for argmin and argmax, its position."""

    def __init__(self, frame: Frame, expression: Expression, width: int) -> None:
        self._frame, self.expression, self.width = frame, expression, width
        self.dtype = register_dtype(expression.arguments[0].dtype)
        self.type = register_type(self.dtype, width)
        self.position_type = register_type(frame.index_dtype, width)
        self.truth_type = register_type(BOOL, width)
        start = identity(expression.fold, self.dtype, expression.term is Term.SCAN)
        self.identity = vector_literal(start, self.dtype, width)
        self.value = frame.name(f"{expression.fold}_")
        self.locates = expression.fold not in FOLDS
        self.rounds = expression.fold == "sum" and self.dtype.kind == "f"
        self.fields: list[tuple[str, DType]] = [(self.value, self.dtype)]
        if self.locates:
            self.fields.append((f"{self.value}_at", frame.index_dtype))
        self.names = [name for name, _ in self.fields]

    def combined(self, first: str, second: str, width: int | None = None) -> str:
        op = (SCANS if self.expression.term is Term.SCAN else FOLDS)[self.expression.fold]
        pair, terms = (self.dtype, self.dtype), (first, second)
        return self._frame.library.call(op, pair, self.dtype, terms, width or self.width)

    def plus_product(self, factors: Sequence[str]) -> str:
        terms = (*factors, self.value)
        return self._frame.call("fma", (self.dtype,) * 3, self.dtype, terms, self.width)

    def test(self, op: str, dtype: DType, first: str, second: str) -> str:
        return self._frame.call(op, (dtype, dtype), BOOL, (first, second), self.width)

    def chosen(self, dtype: DType, *arguments: str) -> str:
        return self._frame.call("where", (BOOL, dtype, dtype), dtype, arguments, self.width)

    def halves(self) -> Iterator[tuple[Accumulator, Accumulator]]:
        """Down to one lane, each state and a new one of half its width."""
        wide = self
        while wide.width > 1:
            half = Accumulator(self._frame, self.expression, wide.width // 2)
            yield wide, half
            wide = half

    def publish(self, scope: Scope) -> str:
        """Make the finished fold its expression's value."""
        result = self.expression.dtype
        if self.locates:
            return scope.define(self.expression, converted(self.names[1], result, self.width))
        value = self._frame.library.cast(self.value, self.dtype, result, self.width)
        return scope.define(self.expression, value)


class Pass:
    """Reductions that accumulate in one loop: in vector lanes, then by block, then in totals."""

    def __init__(self, loop: Loop, folds: Sequence[Expression], steps: int) -> None:
        """One work-item takes at most `steps` of the loop."""
        frame, scope, own = loop.scope.frame, loop.scope, uses_of(loop.sweep.variables)
        self.loop = loop
        self.totals = [Accumulator(frame, f, scope.width_of(f.uses & ~own)) for f in folds]
        self.block = BLOCK if steps > BLOCK and any(t.rounds for t in self.totals) else 0
        self.blocks = [Accumulator(frame, t.expression, t.width) for t in self.totals if self.block]
        self.lanes = [Accumulator(frame, f, loop.width) for f in folds if loop.width > 1]
        self.scalars = self.blocks or self.totals  # which take the lanes, and single points
        self.roots = [child for fold in folds for child in fold.children]

    def takers(self, point: Scope) -> list[Accumulator]:
        """Those that the terms at a point go into."""
        return self.lanes if self.lanes and point.width > 1 else self.scalars


def serial_loop(scope: Scope, reduction: Expression) -> str:
    """A reduction that one work-item runs from start to end, inside an expression."""
    hoisted = scope.hoist(reduction.children, reduction.loop)
    loop = Loop(scope, Sweep(reduction.loop), reduction.children)
    run = Pass(loop, [reduction], loop.sweep.items)
    text = render("folds.mako", "serial", run=run)
    return "\n".join([hoisted, text, run.totals[0].publish(scope)])
