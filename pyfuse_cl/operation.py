"""An op as it is recorded: a structure, which plans are made for, and the numbers that bind it.

A `Structure` has no extent, stride or offset in it. An `Operation` adds the extents and strides.
The offsets, which change most often, are kept beside the operation by whoever records it.
"""

from __future__ import annotations

import itertools
import math
import zlib
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from pyfuse_cl.graph import Indexed, Instruction, Kind, Operand, Output, Routine
from pyfuse_cl.layout import Layout, Shape, dense
from pyfuse_cl.ops import Op
from pyfuse_cl.promotion import FLOAT64, DType

if TYPE_CHECKING:
    from cython import cclass, no_gc
else:
    from pyfuse_cl.native import cclass, no_gc

ALWAYS_UNROLLED = 4
SMALL_POINTS = 2048  # up to here, the best plan hardly depends on the sizes
_HASH_MASK = 2**56 - 1

Strides = tuple[Shape | None, ...]
"""For each operand, its step along each axis of an op's shape. A scalar has None."""


class Structure:
    """Made by `structure_of`, so that there is one object for each."""

    __slots__ = (
        "axes",
        "dtype",
        "dtypes",
        "fold",
        "folder",
        "indices",
        "is_complex",
        "is_float_fold",
        "is_map",
        "is_scalar_map",
        "itemsize",
        "kind",
        "name",
        "op",
        "output",
        "rank",
        "routine",
        "sources",
        "text",
        "token",
        "unwritten",
        "uses_float64",
        "writes",
    )

    def __init__(
        self,
        kind: Kind,
        dtype: DType,
        sources: tuple[DType | None, ...],
        dtypes: tuple[DType, ...],
        rank: int,
        op: Op | None,
        fold: str | None,
        axes: Shape,
        indices: int,
        routine: Routine | None,
        output: Output | None,
    ) -> None:
        # Such an op is lowered to real ones before it reaches a tape.
        used = [own for own in (dtype, *dtypes, *sources) if own is not None]
        self.is_complex, self.uses_float64 = "c" in [own.kind for own in used], FLOAT64 in used
        self.kind, self.dtype, self.op, self.fold, self.axes = kind, dtype, op, fold, axes
        self.sources = sources  # the dtype that each operand is stored as; a scalar has None
        self.dtypes = dtypes  # and the one that it is cast to
        self.rank, self.indices = rank, indices
        self.is_map = kind is Kind.MAP
        self.is_scalar_map = self.is_map and not rank and not self.is_complex
        self.routine, self.output = routine, output
        self.is_float_fold = fold in ("sum", "prod") and dtype.kind == "f"
        self.unwritten = kind is Kind.EMPTY
        # If so, operand 0's strides are the region's.
        self.writes = kind is Kind.UPDATE or (routine is not None and routine.in_place)
        self.name = op.name if op else _name(self)
        self.itemsize = dtype.itemsize
        self.folder: Any = None  # how the host works it out for numbers that it holds
        what = (routine.name, output.name) if routine and output else kind.value
        # These two are the same in every process.
        self.text = repr((what, dtype, sources, dtypes, rank, op and op.text, fold, axes, indices))
        self.token = zlib.crc32(self.text.encode())

    def instruction(self, numbers: Iterator[int], base_size: int) -> Instruction:
        """The planner's op for an operation's `numbers` and then its offsets."""

        def take(count: int) -> Shape:
            return tuple(itertools.islice(numbers, count))

        shape = take(self.rank)
        strides = [None if source is None else take(self.rank) for source in self.sources]
        indexed = tuple([Indexed(*take(2)) for _ in range(self.indices)])
        layouts = [
            None if own is None else Layout(offset, shape, own)
            for own, offset in zip(strides, take(len(strides)), strict=True)
        ]
        region = None
        if self.writes:
            region, layouts[0] = layouts[0], dense((base_size,))
        operands = tuple(map(Operand, self.dtypes, layouts))
        size = base_size if self.writes else _result_size(self, shape, indexed)
        return Instruction(
            self.kind, self.dtype, shape, operands, self.op, self.fold, self.axes, region, indexed,
            size, self.name, self.routine, self.output,
        )  # fmt: skip


structure_of = lru_cache(maxsize=16384)(Structure)


def _name(structure: Structure) -> str:
    kind, fold, sources = structure.kind, structure.fold, structure.sources
    if structure.output is not None:
        return structure.output.name
    if kind is Kind.MAP:
        return "fill" if sources[0] is None else "copy"
    if kind is Kind.REDUCE:
        return "dot" if len(sources) == 2 else str(fold)
    return f"cumulative_{fold}" if kind is Kind.SCAN else str(kind.value)


def _result_size(structure: Structure, shape: Shape, indexed: tuple[Indexed, ...]) -> int:
    if structure.output is not None:
        return math.prod(structure.output.shape(shape, tuple([extent for extent, _ in indexed])))
    if structure.kind is Kind.REDUCE:
        size = 1
        for axis in range(len(shape)):
            if axis not in structure.axes:
                size *= shape[axis]
        return size
    return 1 if structure.kind is Kind.CHECK else math.prod(shape)


def rounds_by_order(structure: Structure | Instruction, shape: Shape, size: int) -> bool:
    """Whether two ways to run this fold could round differently."""
    if structure.fold not in ("sum", "prod") or structure.dtype.kind != "f":
        return False
    terms = 1
    for axis in structure.axes:
        terms *= shape[axis]
    return not (structure.kind is Kind.REDUCE and always_unrolled(terms, size))


def always_unrolled(terms: int, size: int) -> bool:
    """Whether a reduction with `size` results is always written out, term after term."""
    return terms == 1 or (terms <= ALWAYS_UNROLLED and size > 1)


@no_gc
@cclass
class Operation:
    """A structure with its extents and strides. Made by `operation_of`."""

    __slots__ = (
        "_twins",
        "dear",
        "indexed",
        "nbytes",
        "numbers",
        "ordered",
        "outline",
        "plain",
        "points",
        "shape",
        "size",
        "strides",
        "structure",
        "translation",
    )

    structure: Structure
    shape: Shape
    strides: Strides
    indexed: tuple[Indexed, ...]
    numbers: Shape  # the last three, end to end
    size: int  # elements in the result
    nbytes: int
    points: int
    outline: int  # a hash of its sizes' magnitudes, of which strides are 0 or 1, and of `ordered`
    plain: bool  # it is elementwise, and reads each array in order
    ordered: bool  # its rounding depends on the order of its terms
    dear: bool  # it must not be computed twice
    translation: Any  # for an interpreter
    _twins: dict[int, Operation] | None

    def with_scalar(self, operand: int) -> Operation:
        """The same, with a scalar in the place of an array that has one value throughout."""
        if self._twins is None:
            self._twins = {}
        twin = self._twins.get(operand)
        if twin is None:
            own = self.structure
            sources = (*own.sources[:operand], None, *own.sources[operand + 1 :])
            structure = structure_of(
                own.kind, own.dtype, sources, own.dtypes, own.rank, own.op, own.fold, own.axes, 0,
                own.routine, own.output,
            )  # fmt: skip
            strides = (*self.strides[:operand], None, *self.strides[operand + 1 :])
            twin = self._twins[operand] = operation_of(
                structure, self.shape, strides, (), self.size
            )
        return twin


def _magnitude(number: int) -> int:
    """One more for each factor of four."""
    magnitude = 0
    while number > 1:
        number = (number + 3) >> 2
        magnitude += 1
    return magnitude


def operation_of(
    structure: Structure,
    shape: Shape,
    strides: Strides,
    indexed: tuple[Indexed, ...] = (),
    base_size: int = 0,
) -> Operation:
    """`base_size` counts the elements of the storage that it writes into, if it does."""
    points = 1
    for extent in shape:
        points *= extent
    small = points <= SMALL_POINTS
    outline = 0 if small else _magnitude(points)
    for extent in shape:
        outline = (outline * 67 + (extent > 1 if small else _magnitude(extent))) & _HASH_MASK
    numbers, plain = shape, structure.is_map
    for own in strides:
        if own is None:
            continue
        numbers += own
        expected = points
        for axis in range(len(shape)):
            extent, stride = shape[axis], own[axis]
            outline = (outline * 3 + (stride if 0 <= stride <= 1 else 2)) & _HASH_MASK
            if extent > 1:
                expected //= extent
                plain = plain and stride == expected
    for pair in indexed:
        numbers += tuple(pair)

    made: Operation = Operation.__new__(Operation)
    made.structure, made.shape, made.strides, made.indexed = structure, shape, strides, indexed
    made.numbers, made.points, made.plain = numbers, points, plain
    made.ordered = made.dear = False
    made.translation = made._twins = None
    if structure.writes:
        made.size = base_size
        outline += _magnitude(max(base_size, SMALL_POINTS))
    elif structure.is_map:
        made.size = points
    else:
        made.size = _result_size(structure, shape, indexed)
        if structure.is_float_fold:
            made.ordered = rounds_by_order(structure, shape, made.size)
        made.dear = made.ordered or structure.routine is not None
    made.outline = 2 * outline + made.ordered
    made.nbytes = made.size * structure.itemsize
    return made


@lru_cache(maxsize=256)
def flat_operation(kind: Kind, dtype: DType, size: int, source: DType | None = None) -> Operation:
    """One over `size` elements: a fill or a copy, if it is a map, or else with no operand."""
    sources, dtypes = ((source,), (dtype,)) if kind is Kind.MAP else ((), ())
    shape = () if sources and size == 1 else (size,)
    structure = structure_of(
        kind, dtype, sources, dtypes, len(shape), None, None, (), 0, None, None
    )
    strides = None if source is None else (1,) * len(shape)
    return operation_of(structure, shape, (strides,) * len(sources))
