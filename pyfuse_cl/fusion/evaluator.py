"""Builds the expression for one element of a node, by pushing its index through the producers."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterable, Sequence
from typing import Any

from pyfuse_cl.fusion.expression import Expression, Term, lookups
from pyfuse_cl.fusion.index import Index, Variable, uses_of
from pyfuse_cl.fusion.indexer import Indexer
from pyfuse_cl.fusion.kernel import UnfusableError
from pyfuse_cl.fusion.window import SCALAR, Window
from pyfuse_cl.graph import Instruction, Kind
from pyfuse_cl.layout import Layout
from pyfuse_cl.operation import always_unrolled, rounds_by_order
from pyfuse_cl.ops import FOLDS, OPS, Op
from pyfuse_cl.promotion import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, DType

MAX_EXPRESSIONS = 768  # beyond this, compiling costs more than the saved pass is likely to repay
UNROLLED_INSIDE_A_LOOP = 32
_ZERO = Index()

Evaluation = Generator[tuple[int, Index], Expression, Expression]
"""Yields each (node, address) that it needs and is sent its expression: a call with no stack."""


def order_matters(instruction: Instruction) -> bool:
    """Whether two schedules of this fold could round differently."""
    return rounds_by_order(instruction, instruction.shape, instruction.size)


def _as_product(term: list[Expression]) -> list[Expression]:
    """The factors of a term of a sum, so that it can take one `fma`, or a tiled kernel."""
    value = term[0]
    if len(term) == 1 and value.op is OPS["multiply"] and value.dtype != FLOAT16:
        return list(value.arguments)
    if len(term) == 1 and value.op is OPS["square"] and value.dtype.kind == "f":
        return term if value.dtype == FLOAT16 else [*value.arguments] * 2
    return term


def _sub_layout(layout: Layout, axes: Sequence[int], offset: int) -> Layout:
    shape = tuple(layout.shape[axis] for axis in axes)
    return Layout(offset, shape, tuple(layout.strides[axis] for axis in axes))


class Evaluator:
    def __init__(self, window: Window, indexer: Indexer, unrolls_products: bool) -> None:
        self._window = window
        self._unrolls_products = unrolls_products
        self.indexer = indexer
        self._shared: dict[tuple[Any, ...], Expression] = {}
        self._depth = 0  # of reduction loops around the expression being built
        self._visits = 0
        self._rank = 0  # the node being built or, beneath a reduction, that reduction
        self.elements: dict[int, dict[Index, Expression]] = {n: {} for n in range(len(window))}

    def make(
        self,
        term: Term,
        dtype: DType,
        arguments: tuple[Expression, ...] = (),
        *,
        op: Op | None = None,
        index: Index = _ZERO,
        source: int = -1,
        number: int = 0,
        fold: str = "",
        loop: tuple[Variable, ...] = (),
    ) -> Expression:
        key = (term, dtype, arguments, op, index, source, number, fold, loop)
        expression = self._shared.get(key)
        if expression is None:
            if len(self._shared) >= MAX_EXPRESSIONS:
                raise UnfusableError("the kernel would be too long")
            children = (*arguments, *lookups(index)) if index.terms else arguments
            uses = index.uses
            for argument in arguments:
                uses |= argument.uses
            if loop:
                uses = uses | uses_of(loop) if term is Term.SCAN else uses & ~uses_of(loop)
            # Program order keeps few values live; the order of discovery might keep every one.
            rank = self._rank
            for child in children:
                if child.serial >= (rank + 1) * MAX_EXPRESSIONS:
                    rank = child.serial // MAX_EXPRESSIONS
            serial = rank * MAX_EXPRESSIONS + len(self._shared)
            expression = Expression(serial, term, dtype, uses, arguments, children, *key[3:])
            self._shared[key] = expression
        return expression

    def apply(self, name: str, dtype: DType, *arguments: Expression) -> Expression:
        return self.make(Term.APPLY, dtype, arguments, op=OPS[name])

    def constant(self, number: int, dtype: DType) -> Expression:
        return self.make(Term.CONSTANT, dtype, number=number)

    def cast(self, value: Expression, dtype: DType) -> Expression:
        return value if value.dtype == dtype else self.make(Term.CAST, dtype, (value,))

    def conjunction(self, conditions: Iterable[Expression]) -> Expression | None:
        result = None
        for condition in conditions:
            result = self.apply("logical_and", BOOL, result, condition) if result else condition
        return result

    def element(self, node: int, address: Index) -> Expression:
        def fetch() -> Evaluation:
            return (yield node, address)

        return self._run(fetch())

    def operand(self, node: int, number: int, position: Index) -> Expression:
        """An operand of a node's instruction, at a position in the instruction's shape."""
        return self._run(self._operand(node, number, position))

    def _run(self, evaluation: Evaluation) -> Expression:
        stack: list[tuple[Evaluation, dict[Index, Expression], Index, int, bool]]
        stack = [(evaluation, {}, _ZERO, len(self._window), False)]
        answer: Any = None
        while stack:
            evaluation, known, own, self._rank, folding = stack[-1]
            try:
                node, address = evaluation.send(answer)
            except StopIteration as finished:
                stack.pop()
                answer = known[own] = finished.value
                continue
            answer = self.elements[node].get(address)
            if answer is None:
                self._visits += 1
                if self._visits > 8 * MAX_EXPRESSIONS:
                    raise UnfusableError("the kernel would be too long")
                instruction = self._window[node].instruction
                folds = folding or (instruction is not None and instruction.kind is Kind.REDUCE)
                rank = self._rank if folding or instruction is None else node
                evaluation = self._element(node, address)
                stack.append((evaluation, self.elements[node], address, rank, folds))
        result: Expression = answer
        return result

    def _operand(self, node: int, number: int, position: Index) -> Evaluation:
        instruction, inputs = self._window[node][:2]
        assert instruction is not None
        dtype, layout = instruction.operands[number]
        if layout is None or inputs[number] == SCALAR:
            return self.make(Term.SCALAR, dtype, source=node, number=number)
        address = self.indexer.address(layout, position)
        known = self.elements[inputs[number]].get(address)
        return self.cast(known or (yield inputs[number], address), dtype)

    def _element(self, node: int, address: Index) -> Evaluation:
        instruction, _, _, dtype, _, _ = self._window[node]
        if instruction is None:
            return self.make(Term.LOAD, dtype, index=address.unassumed(), source=node)
        match instruction.kind:
            case Kind.MAP:
                arguments = []
                for number in range(len(instruction.operands)):
                    arguments.append((yield from self._operand(node, number, address)))
                if instruction.op is None:
                    return self.cast(arguments[0], dtype)
                if self._window[node].options.fast_math and dtype in (FLOAT32, FLOAT64):
                    fused = self._contracted(instruction.op, dtype, arguments)
                    if fused is not None:
                        return fused
                return self.make(Term.APPLY, dtype, tuple(arguments), op=instruction.op)
            case Kind.IOTA:
                return self.cast(self.make(Term.POSITION, INT64, index=address.unassumed()), dtype)
            case Kind.EMPTY:
                return self.constant(0, dtype)
            case Kind.REDUCE:
                return self.cast((yield from self._reduce(node, instruction, address)), dtype)
            case Kind.SCAN:
                return self.cast((yield from self._scan(node, instruction, address)), dtype)
            case Kind.UPDATE:
                return (yield from self._update(node, instruction, address))
            case Kind.GATHER:
                return (yield from self._gather(node, instruction, address))
            case Kind.ROUTINE if instruction.output and instruction.output.epilogue:
                return self.make(Term.RESULT, dtype, index=address.unassumed(), source=node)
        raise UnfusableError(f"a {instruction.name} must finish before it is read")

    def _contracted(self, op: Op, dtype: DType, terms: list[Expression]) -> Expression | None:
        """A product and a sum with one rounding. A driver's own contraction stays off, because the
        library's functions rely on each of theirs."""
        if op not in (OPS["add"], OPS["subtract"]):
            return None
        for place, term in enumerate(terms):
            if term.op in (OPS["multiply"], OPS["square"]):
                first, last, other = term.arguments[0], term.arguments[-1], terms[1 - place]
                if op is OPS["subtract"] and place:
                    first = self.apply("negative", dtype, first)
                elif op is OPS["subtract"]:
                    other = self.apply("negative", dtype, other)
                return self.apply("fma", dtype, first, last, other)
        return None

    def _reduce(self, node: int, instruction: Instruction, address: Index) -> Evaluation:
        indexer, axes, fold = self.indexer, instruction.axes, str(instruction.fold)
        kept = [axis for axis in range(len(instruction.shape)) if axis not in axes]
        extents = [instruction.shape[axis] for axis in axes]
        loop, position = indexer.sweep(extents, taken=address.uses)
        if not loop and fold not in FOLDS:
            return self.constant(0, INT64)
        terms = math.prod(extents)
        nested = self._depth > 0 and terms <= UNROLLED_INSIDE_A_LOOP and address.uses != 0
        nested = nested and (self._unrolls_products or len(instruction.operands) == 1)
        unroll = fold in FOLDS and (always_unrolled(terms, instruction.size) or nested)
        self._depth += not unroll
        factors: list[list[Expression]] = []
        for point in indexer.unroll(position, loop) if unroll else [position]:
            factors.append([])
            operands = zip(self._window[node].inputs, instruction.operands, strict=True)
            for source, (dtype, layout) in operands:
                assert layout is not None
                row = indexer.address(_sub_layout(layout, kept, layout.offset), address)
                along = indexer.address(_sub_layout(layout, axes, 0), point)
                factors[-1].append(self.cast((yield source, row.plus(along)), dtype))
        self._depth -= not unroll
        if fold == "sum" and not always_unrolled(terms, instruction.size):
            factors = [_as_product(term) for term in factors]
        if unroll:
            return self._chain(fold, factors)
        arguments = tuple(factors[0])
        if fold in FOLDS:
            return self.make(Term.REDUCE, arguments[0].dtype, arguments, fold=fold, loop=loop)
        return self.make(Term.REDUCE, INT64, arguments, index=position, fold=fold, loop=loop)

    def _chain(self, fold: str, factors: list[list[Expression]]) -> Expression:
        """A reduction written out. A sum starts from zero, as its loop would."""
        dtype = factors[0][0].dtype
        first = _as_product(factors[0])
        is_square = len(factors[0]) == 1 and first[1:] == first[:1]  # and so is never -0.0
        total = factors.pop(0)[0] if fold != "sum" or is_square else self.constant(0, dtype)
        for term in factors:
            if len(term) == 2:
                total = self.apply("fma", dtype, *term, total)
            else:
                total = self.make(Term.APPLY, dtype, (total, term[0]), op=FOLDS[fold])
        return total

    def _scan(self, node: int, instruction: Instruction, address: Index) -> Evaluation:
        (axis,) = instruction.axes
        extent = instruction.shape[axis]
        value = yield from self._operand(node, 0, address)
        if extent == 1:
            return value
        rows, _ = self.indexer.divide(address, math.prod(instruction.shape[axis + 1 :]))
        _, along = self.indexer.divide(rows, extent)
        variable = along.terms[0][0] if along.terms else None
        if (
            not isinstance(variable, Variable)
            or along != Index.of(variable)
            or variable.extent != extent
            or address.stride(variable) != math.prod(instruction.shape[axis + 1 :])
        ):
            raise UnfusableError("a scan must be read whole and in order")
        fold = str(instruction.fold)
        return self.make(Term.SCAN, value.dtype, (value,), fold=fold, loop=(variable,))

    def _update(self, node: int, instruction: Instruction, address: Index) -> Evaluation:
        assert instruction.region is not None
        base = self._window[node].inputs[0]
        located = self.indexer.locate(instruction.region, address)
        if located is None:
            raise UnfusableError("the written region has no simple outline")
        tests, position = located
        for index, extent in tests:
            low, high = index.bounds()
            if high < 0 or low >= extent:
                return (yield base, address)
        new = self.cast((yield from self._operand(node, 1, position)), instruction.dtype)
        inside = self.conjunction(
            self.make(Term.INSIDE, BOOL, index=index.unassumed(), number=extent)
            for index, extent in tests
            if not index.within(extent)
        )
        if inside is None or self._window[base].unwritten:
            return new
        return self.apply("where", instruction.dtype, inside, new, (yield base, address))

    def _gather(self, node: int, instruction: Instruction, position: Index) -> Evaluation:
        layout = instruction.operands[0].layout
        assert layout is not None
        address = self.indexer.address(layout, position)
        for number, (extent, stride) in enumerate(instruction.indexed, 1):
            chosen = self.cast((yield from self._operand(node, number, position)), INT64)
            address = address.plus(self.indexer.lookup(chosen, extent), stride)
        return self.cast((yield self._window[node].inputs[0], address), instruction.dtype)
