"""The real operands that a complex op is taken apart into, with operators that record ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from pyfuse_cl.graph import Kind
from pyfuse_cl.layout import Shape, broadcast_shapes, dense_strides, stretched
from pyfuse_cl.operation import Operation, Strides, operation_of, structure_of
from pyfuse_cl.ops import OPS
from pyfuse_cl.promotion import BOOL, DType, loop_dtypes
from pyfuse_cl.stream import Cell, Tape
from pyfuse_cl.stream.recording import record, write

Source = tuple[DType, Shape, Shape] | None
"""An operand's dtype, shape and strides, or None for a scalar."""


def _operator(name: str, reflected: bool = False) -> Callable[..., Reals]:
    if reflected:
        return lambda self, other: apply(name, other, self)
    return lambda *operands: apply(name, *operands)


class Reals:
    """Numbers in a cell. An axis of extent 1 broadcasts, as do all if there is none."""

    __slots__ = ("cell", "dtype", "offset", "shape", "strides")

    def __init__(self, cell: Cell, shape: Shape, strides: Shape, offset: int = 0) -> None:
        self.cell, self.dtype, self.offset = cell, cell.dtype, offset
        self.shape, self.strides = shape, strides

    def along(self, axis: int, start: int, count: int) -> Reals:
        """The view of a slice of one axis."""
        shape = (*self.shape[:axis], count, *self.shape[axis + 1 :])
        return Reals(self.cell, shape, self.strides, self.offset + start * self.strides[axis])

    def transposed(self, order: Shape) -> Reals:
        shape, strides = ([own[axis] for axis in order] for own in (self.shape, self.strides))
        return Reals(self.cell, tuple(shape), tuple(strides), self.offset)

    def assign(self, value: Reals | float) -> None:
        sources, inputs, offsets = taken_apart((self, value))
        write(self.cell, _update(self.cell.size, *sources), inputs, offsets)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __neg__, __abs__ = _operator("negative"), _operator("abs")
    __and__, __or__ = _operator("bitwise_and"), _operator("bitwise_or")
    __xor__, __invert__ = _operator("bitwise_xor"), _operator("bitwise_invert")
    __lt__, __gt__, __ge__ = _operator("less"), _operator("greater"), _operator("greater_equal")
    __eq__: Callable[..., Reals] = _operator("equal")  # type: ignore[assignment]
    __ne__: Callable[..., Reals] = _operator("not_equal")  # type: ignore[assignment]


def dense(cell: Cell, shape: Shape) -> Reals:
    return Reals(cell, shape, dense_strides(shape))


def apply(name: str, *operands: Any, dtype: DType | None = None) -> Reals:
    """An op of the table. It works in `dtype`, or else in that of its last `Reals`."""
    sources, inputs, offsets = taken_apart(operands)
    tape = next(cell.tape for cell in inputs if isinstance(cell, Cell))
    operation, strides = _map(name, dtype, None, *sources)
    return Reals(record(tape, operation, inputs, offsets), operation.shape, strides)


def copy(tape: Tape, source: Reals | float, dtype: DType, shape: Shape) -> Reals:
    sources, inputs, offsets = taken_apart((source,))
    operation, strides = _map(None, dtype, shape, *sources)
    return Reals(record(tape, operation, inputs, offsets), shape, strides)


def contract(factors: Sequence[Reals], dtype: DType, shape: Shape, kept: int) -> Cell:
    """The product of two factors over `shape`, summed along all but the first `kept` axes."""
    sources, inputs, offsets = taken_apart(factors)
    return record(factors[0].cell.tape, _contraction(dtype, shape, kept, *sources), inputs, offsets)


@lru_cache(maxsize=4096)
def _contraction(dtype: DType, shape: Shape, kept: int, *sources: Source) -> Operation:
    (stored, strides), axes = read_over(shape, sources), tuple(range(kept, len(shape)))
    structure = structure_of(
        Kind.REDUCE, dtype, stored, (dtype,) * 2, len(shape), None, "sum", axes, 0, None, None
    )
    return operation_of(structure, shape, strides, (), 0)


def taken_apart(operands: Sequence[Any]) -> tuple[list[Source], tuple[Any, ...], Shape]:
    """What an operation is made from, and the inputs and offsets that it is recorded with."""
    sources: list[Source] = []
    inputs, offsets = [], []
    for x in operands:
        is_scalar = type(x) is not Reals
        sources.append(None if is_scalar else (x.dtype, x.shape, x.strides))
        inputs.append(x if is_scalar else x.cell)
        offsets.append(0 if is_scalar else x.offset)
    return sources, tuple(inputs), tuple(offsets)


@lru_cache(maxsize=4096)
def _map(
    name: str | None, dtype: DType | None, shape: Shape | None, *sources: Source
) -> tuple[Operation, Shape]:
    arrays = [source for source in sources if source is not None]
    if shape is None:
        shape = broadcast_shapes(*[own for _, own, _ in arrays])
    if dtype is None:
        dtype = arrays[-1][0]
    op = None if name is None else OPS[name]
    dtypes = (BOOL, dtype, dtype) if name == "where" else (dtype,) * len(sources)
    if op is not None and op.ufunc is not None:
        loop = loop_dtypes(op.ufunc, dtypes, True)
        dtypes, dtype = loop[:-1], loop[-1]
    stored, strides = read_over(shape, sources)
    structure = structure_of(
        Kind.MAP, dtype, stored, dtypes, len(shape), op, None, (), 0, None, None
    )
    return operation_of(structure, shape, strides, (), 0), dense_strides(shape)


@lru_cache(maxsize=4096)
def _update(size: int, region: tuple[DType, Shape, Shape], source: Source) -> Operation:
    dtype, shape, _ = region
    stored, strides = read_over(shape, (region, source))
    structure = structure_of(
        Kind.UPDATE, dtype, stored, (dtype,) * 2, len(shape), None, None, (), 0, None, None
    )
    return operation_of(structure, shape, strides, (), size)


def read_over(shape: Shape, sources: Sequence[Source]) -> tuple[tuple[DType | None, ...], Strides]:
    """Each operand's dtype, and its strides once it is broadcast to `shape`."""
    strides = [source and stretched(source[1], source[2], shape) for source in sources]
    return tuple([source and source[0] for source in sources]), tuple(strides)
