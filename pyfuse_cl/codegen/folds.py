"""Spells the running state of reductions and scans."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pyfuse_cl.codegen.frame import Frame
from pyfuse_cl.codegen.loop import Loop
from pyfuse_cl.codegen.scope import Scope
from pyfuse_cl.codegen.spelling import (
    converted,
    from_parts,
    lane,
    register_dtype,
    register_type,
    vector_literal,
)
from pyfuse_cl.codegen.templating import render_def
from pyfuse_cl.fusion.evaluator import BOOL, FOLD_OPS
from pyfuse_cl.fusion.expression import Expression, Term
from pyfuse_cl.fusion.schedule import Sweep
from pyfuse_cl.graph import DType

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
        self._identity = identity(expression.fold, self.dtype, expression.term is Term.SCAN)
        self.identity = vector_literal(self._identity, self.dtype, width)
        self.value = frame.name(f"{expression.fold}_")
        self.locates = expression.fold not in FOLD_OPS
        self.rounds = expression.fold == "sum" and self.dtype.kind == "f"
        self.fields: list[tuple[str, DType]] = [(self.value, self.dtype)]
        if self.locates:
            self.fields.append((f"{self.value}_at", frame.index_dtype))

    def declare(self, compensated: bool = False) -> str:
        lines = [f"{self.type} {self.value} = {self.identity};"]
        if self.locates:
            lines.append(
                f"{register_type(self._frame.index_dtype, self.width)} {self.value}_at = 0;"
            )
        if compensated and self.rounds:
            lines.append(f"{self.type} {self.value}_lost = 0;")
        return "\n".join(lines)

    def combined(self, first: str, second: str, width: int | None = None) -> str:
        name, pair = FOLD_OPS[self.expression.fold], (self.dtype, self.dtype)
        return self._frame.call(name, pair, self.dtype, (first, second), width or self.width)

    def merge(self, values: Sequence[str], later: bool = False) -> str:
        """Fold in another state. `later` promises that its position is the greater."""
        lines, names = ["{"], ["other", "other_at"][: len(self.fields)]
        for name, value, (_, dtype) in zip(names, values, self.fields, strict=True):
            lines.append(f"const {register_type(dtype, self.width)} {name} = {value};")
        if self.locates:
            lines += self._keep_better(later)
        elif values[0].isidentifier():
            return f"{self.value} = {self.combined(self.value, values[0])};"
        else:
            lines.append(f"{self.value} = {self.combined(self.value, 'other')};")
        return "\n".join([*lines, "}"])

    def _keep_better(self, later: bool) -> list[str]:
        """As in NumPy, a NaN beats any number, and of equals the first wins."""
        width, own, at = self.width, self.value, self._frame.index_dtype
        mask, lines = register_type(BOOL, width), []

        def test(name: str, op: str, dtype: DType, *args: str) -> str:
            value = self._frame.call(op, (dtype,) * len(args), BOOL, args, width)
            lines.append(f"const {mask} {name} = {value};")
            return name

        def beats(name: str, new: str, old: str) -> str:
            least = self.expression.fold == "argmin"
            if self.dtype.kind != "f":
                return test(name, "less" if least else "greater", self.dtype, new, old)
            no = test(
                f"{name}_not", "greater_equal" if least else "less_equal", self.dtype, new, old
            )
            return test(
                name, "greater", BOOL, test(f"{name}_number", "equal", self.dtype, old, old), no
            )

        better = beats("better", "other", own)
        if not later:
            sooner = test("sooner", "less", at, "other_at", f"{own}_at")
            tie = test("tie", "greater", BOOL, sooner, beats("worse", own, "other"))
            better = test("wins", "logical_or", BOOL, better, tie)
        for (name, dtype), other in zip(self.fields, ("other", "other_at"), strict=True):
            chosen = self._frame.call(
                "where", (BOOL, dtype, dtype), dtype, (better, other, name), width
            )
            lines.append(f"{name} = {chosen};")
        return lines

    def merge_block(self, values: Sequence[str]) -> str:
        """`merge`, for a state declared as compensated: a sum keeps what rounding drops."""
        if not self.rounds:
            return self.merge(values)
        return render_def("folds.mako", "compensated", total=self, term=values[0])

    def add_term(self, point: Scope, later: bool) -> str:
        """Fold in the expression's term at a point where its children are computed."""
        terms = [point.value(argument, self.width) for argument in self.expression.arguments]
        if len(terms) == 2:
            product = self._frame.call(
                "fma", (self.dtype,) * 3, self.dtype, (*terms, self.value), self.width
            )
            return f"{self.value} = {product};"
        if not self.locates:
            return self.merge(terms)
        statements, position = point.position(self.expression.index, self.width)
        return f"{statements}\n{self.merge([terms[0], position], later)}"

    def fold_lanes_into(self, total: Accumulator) -> str:
        lines, wide = [], self
        while wide.width > 1:
            half = Accumulator(self._frame, self.expression, wide.width // 2)
            for (name, dtype), (source, _) in zip(half.fields, wide.fields, strict=True):
                lines.append(f"{register_type(dtype, half.width)} {name} = {source}.lo;")
            lines.append(half.merge([f"{source}.hi" for source, _ in wide.fields]))
            wide = half
        return "\n".join([*lines, total.merge([name for name, _ in wide.fields])])

    def prefix(self, vector: str, width: int) -> str:
        """Turn the lanes of a variable into their running fold."""
        lines, nothing = [], vector_literal(self._identity, self.dtype, 1)
        for step in (1 << power for power in range(width.bit_length() - 1)):
            lanes = [lane(vector, k - step) if k >= step else nothing for k in range(width)]
            shifted = self._frame.name("shifted")
            vector_type = register_type(self.dtype, width)
            lines.append(f"const {vector_type} {shifted} = {from_parts(lanes, self.dtype, width)};")
            lines.append(f"{vector} = {self.combined(shifted, vector, width)};")
        return "\n".join(lines)

    def publish(self, scope: Scope) -> str:
        """Make the finished fold its expression's value."""
        result = self.expression.dtype
        if self.locates:
            value = converted(f"{self.value}_at", result, self.width)
        else:
            value = self._frame.library.cast(self.value, self.dtype, result, self.width)
        if value == self.value:
            return scope.bind(self.expression, value)
        name = self._frame.name("v")
        scope.bind(self.expression, name)
        return f"const {register_type(result, self.width)} {name} = {value};"


class Pass:
    """Reductions that accumulate in one loop: in vector lanes, then by block, then in totals."""

    def __init__(self, loop: Loop, folds: Sequence[Expression], steps: int) -> None:
        """One work-item takes at most `steps` of the loop."""
        frame, scope = loop.scope.frame, loop.scope
        self._loop = loop
        own = sum(variable.uses for variable in loop.sweep.variables)
        self.totals = [Accumulator(frame, f, scope.width_of(f.uses & ~own)) for f in folds]
        self.block = BLOCK if steps > BLOCK and any(t.rounds for t in self.totals) else 0
        self._subtotals = self.totals
        if self.block:
            self._subtotals = [Accumulator(frame, t.expression, t.width) for t in self.totals]
        self._lanes = [Accumulator(frame, f, loop.width) for f in folds if loop.width > 1]
        self.roots = [child for fold in folds for child in fold.children]

    def declare(self) -> str:
        return "\n".join(total.declare(bool(self.block)) for total in self.totals)

    def open_block(self) -> str:
        fresh = self._lanes + (self._subtotals if self.block else [])
        return "\n".join(accumulator.declare() for accumulator in fresh)

    def add_terms(self, point: Scope) -> str:
        targets = self._lanes if self._lanes and point.width > 1 else self._subtotals
        lines = [point.compute(self.roots)]
        return "\n".join(lines + [target.add_term(point, self._loop.flat) for target in targets])

    def close_block(self) -> str:
        lines = [v.fold_lanes_into(s) for v, s in zip(self._lanes, self._subtotals, strict=False)]
        if self.block:
            for total, subtotal in zip(self.totals, self._subtotals, strict=True):
                lines.append(total.merge_block([name for name, _ in subtotal.fields]))
        return "\n".join(lines)


def serial_loop(scope: Scope, reduction: Expression) -> str:
    """A reduction that one work-item runs from start to end, inside an expression."""
    hoisted = scope.hoist(reduction.children, reduction.loop)
    loop = Loop(scope, Sweep(reduction.loop), reduction.children)
    run = Pass(loop, [reduction], loop.sweep.items)
    text = render_def("folds.mako", "serial", sweep=loop, run=run)
    return "\n".join([hoisted, text, run.totals[0].publish(scope)])
