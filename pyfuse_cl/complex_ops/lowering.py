"""`record` and `write` for an operation with a complex operand or result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from pyfuse_cl.complex_ops import formulas, reals
from pyfuse_cl.complex_ops.formulas import Parts
from pyfuse_cl.complex_ops.reals import Reals
from pyfuse_cl.graph import Indexed, Kind
from pyfuse_cl.layout import Shape, dense_strides, stretched
from pyfuse_cl.operation import Operation, flat_operation, operation_of, structure_of
from pyfuse_cl.promotion import BOOL, DType, Promotable, cast_scalar, real_dtype
from pyfuse_cl.routines import COMPRESS
from pyfuse_cl.stream import Cell, Tape, recording

_Recorded = tuple[Operation, tuple[Any, ...], Shape]  # with its inputs and their offsets
LEAST_REUSE = 8  # of each factor, to repay laying one out again
_ALIKE = ("copy", "update", "gather", "scatter", "add", "subtract")


def check_function(name: str, operands: Sequence[Promotable]) -> None:
    """Like the next two, it refuses what has no lowering, and passes all that is real."""
    is_defined = name in formulas.FORMULAS or name in ("where", "pow")
    if not is_defined and any(np.dtype(x).kind == "c" for x in operands):
        raise TypeError(f"{name} is not defined for complex numbers")


def check_cast(source: DType, dtype: DType) -> None:
    if source.kind == "c" and dtype.kind not in "cb":
        raise TypeError(
            f"{source} cannot become {dtype} without losing the imaginary part: "
            "take the real part or the absolute value first"
        )


def check_fold(fold: str, source: DType, dtype: DType) -> None:
    if fold not in ("sum", "prod") and "c" in (source.kind, dtype.kind):
        raise TypeError(f"{fold} is not defined for complex numbers, which have no order")
    check_cast(source, dtype)


def record(tape: Tape, operation: Operation, inputs: tuple[Any, ...], offsets: Shape) -> Cell:
    return _Lowering(tape, operation, inputs, offsets).result()


def write(cell: Cell, operation: Operation, inputs: tuple[Any, ...], offsets: Shape) -> None:
    """One write for both parts: an operand may view the cell, and Ctrl-C could part two."""
    recording.write(cell, *_Lowering(cell.tape, operation, inputs, offsets).as_one_op())


class _Lowering:
    def __init__(self, tape: Tape, operation: Operation, inputs: tuple[Any, ...], offsets: Shape):
        self._tape, self._operation, self._structure = tape, operation, operation.structure
        self._real = real_dtype(self._structure.dtype)
        self._operands: list[Any] = []  # each a scalar, `Reals` or `Parts`
        for place, (x, strides) in enumerate(zip(inputs, operation.strides, strict=True)):
            if strides is not None:
                x = _operand(x, self._structure.sources[place], operation, strides, offsets[place])
            if type(x) is tuple and self._structure.dtypes[place] is BOOL:
                x = formulas.is_nonzero(x)
            self._operands.append(x)

    def result(self) -> Cell:
        structure, shape = self._structure, self._operation.shape
        if structure.unwritten:
            return self._allocate(shape, self._real)
        if structure.is_map and structure.op is not None:
            return self._function(structure.op.name)
        if structure.dtype.kind == "c":
            if structure.is_map and type(self._operands[0]) is not tuple:
                return self._joined(self._numbers(0), shape)
            if structure.fold == "prod":
                return self._running_product() if structure.kind is Kind.SCAN else self._product()
            if structure.kind is Kind.REDUCE and (expanded := self._reused_factor()) is not None:
                return self._as_real_product(expanded)
            if structure.fold == "sum" or structure.routine is COMPRESS:
                return self._by_parts()
        return recording.record(self._tape, *self.as_one_op())

    def as_one_op(self) -> _Recorded:
        """An op that treats both parts alike gets a last axis for them."""
        structure, shape, operands = self._structure, self._operation.shape, self._operands
        is_complex = [dtype.kind == "c" for dtype in structure.dtypes]
        if not any(is_complex):
            return self._like(operands, shape)
        if structure.dtype.kind != "c" or structure.name not in _ALIKE:
            raise TypeError(f"{structure.name} is not supported for complex numbers here")
        paired = [
            self._pairs(place) if both else Reals(x.cell, (*x.shape, 1), (*x.strides, 0), x.offset)
            for place, (x, both) in enumerate(zip(operands, is_complex, strict=True))
        ]
        return self._like(paired, (*shape, 2))

    def _like(self, operands: list[Any], shape: Shape) -> _Recorded:
        """The same op on real operands."""
        sources, inputs, offsets = reals.taken_apart(operands)
        operation = _on_reals(self._operation, shape, *sources)
        used = len(operation.strides)
        return operation, inputs[-used:], offsets[-used:]

    def _numbers(self, place: int) -> tuple[Any, Any]:
        """The parts of an operand as they are, which may be scalars."""
        x = self._operands[place]
        if type(x) is tuple:
            return x
        if type(x) is Reals:
            return x, 0
        number = complex(cast_scalar(x, self._structure.dtypes[place]))
        return number.real, number.imag

    def _parts(self, place: int) -> Parts:
        """The parts of an operand, in the precision that the op works in."""
        real = real_dtype(self._structure.dtypes[place])
        first, second = self._numbers(place)
        return self._as(first, real), self._as(second, real)

    def _as(self, x: Any, dtype: DType) -> Reals:
        if type(x) is not Reals:
            return reals.copy(self._tape, x, dtype, ())
        return x if x.dtype is dtype else reals.copy(self._tape, x, dtype, x.shape)

    def _pairs(self, place: int) -> Reals:
        """An operand with its two parts along a new last axis."""
        x = self._operands[place]
        if type(x) is tuple:
            return Reals(x[0].cell, (*x[0].shape, 2), (*x[0].strides, 1), x[0].offset)
        shape, real = x.shape if type(x) is Reals else (), self._structure.dtypes[place]
        return reals.dense(self._joined(self._numbers(place), shape, real_dtype(real)), (*shape, 2))

    def _allocate(self, shape: Shape, real: DType) -> Cell:
        operation = flat_operation(Kind.EMPTY, real, 2 * math.prod(shape))
        return recording.record(self._tape, operation, (), ())

    def _joined(self, parts: Sequence[Any], shape: Shape, real: DType | None = None) -> Cell:
        cell = self._allocate(shape, self._real if real is None else real)
        strides = dense_strides((*shape, 2))[:-1]
        for offset, part in enumerate(parts):
            Reals(cell, shape, strides, offset).assign(part)
        return cell

    def _function(self, name: str) -> Cell:
        operands, shape = self._operands, self._operation.shape
        result: Any
        if not any(dtype.kind == "c" for dtype in self._structure.dtypes):
            return recording.record(self._tape, *self.as_one_op())
        if name == "where":
            result = formulas.choose(self._as(operands[0], BOOL), self._parts(1), self._parts(2))
        elif name == "pow":
            known = None if type(operands[1]) in (tuple, Reals) else complex(operands[1])
            result = formulas.power(self._parts(0), self._parts(1), known)
        else:
            result = formulas.FORMULAS[name](*map(self._parts, range(len(operands))))
        if type(result) is tuple:
            return self._joined(result, shape)
        if result.shape != shape:
            result = reals.copy(self._tape, result, result.dtype, shape)
        cell: Cell = result.cell
        return cell

    def _result_shape(self) -> Shape:
        structure, shape = self._structure, self._operation.shape
        if structure.kind is Kind.REDUCE:
            return tuple([n for axis, n in enumerate(shape) if axis not in structure.axes])
        return shape if structure.kind is Kind.SCAN else (self._operation.size,)

    def _by_parts(self) -> Cell:
        """An op that is linear in each complex operand, of which it has at most two."""
        shape, left = self._operation.shape, self._result_shape()
        *first, last = [x if type(x) is tuple else (x,) for x in self._operands]
        choices = [[a, b] for a in first[0] for b in last] if first else [[b] for b in last]
        cells = [recording.record(self._tape, *self._like(own, shape)) for own in choices]
        terms: list[Any] = [reals.dense(cell, left) for cell in cells]
        if len(terms) == 4:
            terms = [terms[0] - terms[3], terms[1] + terms[2]]
        return self._joined([*terms, 0][:2], left)

    def _reused_factor(self) -> int | None:
        """In a product of two complex matrices, the one that varies along the result's rows."""
        axes, shape = self._structure.axes, self._operation.shape
        if [type(x) for x in self._operands] != [tuple, tuple] or axes[0] < 2:
            return None
        if axes != tuple(range(axes[0], len(shape))):
            return None
        own = [(x[0].shape or (1,) * len(shape))[: axes[0]] for x in self._operands]
        uses = [math.prod(shape[: axes[0]]) // math.prod(extents) for extents in own]
        return int(own[1][-1] > 1) if min(uses) >= LEAST_REUSE else None

    def _as_real_product(self, place: int) -> Cell:
        """One product, of twice the terms and twice the columns: each number `a + bi` of one factor
        becomes the block `[[a, b], [-b, a]]`."""
        first, shape = self._structure.axes[0], self._operation.shape
        last = first - 1  # the axis of the result's rows, which the blocks have innermost
        order = (*range(last), *range(first, len(shape)), last)
        real, imaginary = (part.transposed(order) for part in self._operands[place])
        *outer, columns = real.shape
        *steps, lower, _, _ = dense_strides((*outer, 2, columns, 2))
        cell = self._allocate((2, *real.shape), self._real)
        for offset, part in ((0, real), (1, imaginary), (lower, -imaginary), (lower + 1, real)):
            Reals(cell, real.shape, (*steps, 2), offset).assign(part)
        blocks = Reals(cell, (*outer, columns, 2, 2), (*steps, 2, 1, lower))
        other = self._operands[1 - place][0]
        pairs = Reals(other.cell, (*other.shape, 1, 2), (*other.strides, 0, 1), other.offset)
        rank = len(shape)
        factors = [
            blocks.transposed((*range(last), rank - 1, rank, *range(last, rank - 1), rank + 1)),
            pairs.transposed((*range(first), rank, *range(first, rank), rank + 1)),
        ]
        doubled = (*shape[:first], 2, *shape[first:], 2)
        return reals.contract(factors, self._real, doubled, first + 1)

    def _whole_parts(self) -> Parts:
        shape = self._operation.shape
        first, second = [reals.copy(self._tape, x, self._real, shape) for x in self._numbers(0)]
        return first, second

    def _product(self) -> Cell:
        """Kernels fold only reals, so each pass multiplies one half of an axis by the other."""
        z = self._whole_parts()
        for axis in self._structure.axes:
            left_over = []
            while (count := z[0].shape[axis]) > 1:
                half = count // 2
                if count % 2:
                    left_over.append(_along(z, axis, count - 1, 1))
                z = formulas.multiply(_along(z, axis, 0, half), _along(z, axis, half, half))
            for factor in left_over:
                z = formulas.multiply(z, factor)
        return self._joined(z, z[0].shape)

    def _running_product(self) -> Cell:
        z, (axis,), shape = self._whole_parts(), self._structure.axes, self._operation.shape
        reach = 1
        while (count := shape[axis] - reach) > 0:
            later = _along(z, axis, reach, count)
            products = formulas.multiply(_along(z, axis, 0, count), later)
            for part, product in zip(later, products, strict=True):
                part.assign(product)
            reach *= 2
        return self._joined(z, shape)


def _operand(
    cell: Cell, dtype: Any, operation: Operation, strides: Shape, offset: int
) -> Reals | Parts:
    """Without the axes that it is broadcast along, so that no work on it is repeated."""
    steps = zip(operation.shape, strides, strict=True)
    shape = tuple([extent if stride else 1 for extent, stride in steps])
    if not any(strides):
        shape = strides = ()
    if dtype.kind != "c":
        return Reals(cell, shape, strides, offset)
    strides = tuple([2 * stride for stride in strides])
    return Reals(cell, shape, strides, 2 * offset), Reals(cell, shape, strides, 2 * offset + 1)


def _along(z: Parts, axis: int, start: int, count: int) -> Parts:
    return z[0].along(axis, start, count), z[1].along(axis, start, count)


@lru_cache(maxsize=4096)
def _on_reals(operation: Operation, shape: Shape, *sources: reals.Source) -> Operation:
    own, indexed = operation.structure, operation.indexed
    kind, dtypes = own.kind, tuple(map(real_dtype, own.dtypes))
    if len(shape) > own.rank:
        indexed = tuple([Indexed(extent, 2 * stride) for extent, stride in indexed])
    stored, strides = reals.read_over(shape, sources)
    is_dense = strides[0] == stretched(shape, dense_strides(shape), shape)
    if kind is Kind.UPDATE and is_dense and math.prod(shape) == operation.size:
        kind, stored, dtypes, strides = Kind.MAP, stored[1:], dtypes[1:], strides[1:]
    structure = structure_of(
        kind, real_dtype(own.dtype), stored, dtypes, len(shape), own.op, own.fold, own.axes,
        own.indices, own.routine, own.output,
    )  # fmt: skip
    return operation_of(structure, shape, strides, indexed, operation.size)
