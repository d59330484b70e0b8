"""The kernel that runs a list of small ops, whatever their shapes, with no kernel made for them.

Its code is 32-bit words. Each step of it computes one result at every point of a loop nest:

    CASE, LENGTH       which `Case` it is, and its number of words
    POINTS, RANK       of the nest
    VECTORS            on a CPU, whether the innermost strides allow vectors
    SLOTS              a byte each for the buffers of the result and of operands a, b and c
    OFFSETS            into those four buffers, in elements
    EXTRAS             for a reduction, its terms and the steps of a and b between them; for a
                       gather or a scatter, the extent and stride of the axes that b and c index
    LOOPS              from the innermost out, an extent and the four strides

A scalar is an operand in buffer 0, which is the code itself.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pyfuse_cl.codegen.folds import identity
from pyfuse_cl.codegen.functions import Library
from pyfuse_cl.codegen.launch import NAME, Source, named
from pyfuse_cl.codegen.memory import Place
from pyfuse_cl.codegen.spelling import register_dtype, register_type, storage_type, vector_literal
from pyfuse_cl.codegen.templating import render
from pyfuse_cl.fusion.evaluator import FOLD_OPS
from pyfuse_cl.fusion.tuning import power_of_two_below, tuning_for
from pyfuse_cl.ops import OPS, Op
from pyfuse_cl.promotion import DType
from pyfuse_cl.target import Target

CASE, LENGTH, POINTS, RANK, VECTORS, SLOTS, OFFSETS, EXTRAS, LOOPS = 0, 1, 2, 3, 4, 5, 6, 10, 14
MOST_LOOPS = 6
LONGEST_STEP = LOOPS + 5 * MOST_LOOPS + 6
BUFFERS = 16  # the code, the temporaries, and the arrays of one launch
LANES = 8
DEAR_COST = 10  # from here, a CPU has only the vector form of an op, which takes long to compile
_PAGE_WORDS = 2048


class Case(NamedTuple):
    """One thing that an interpreter can do."""

    kind: str  # "map", "iota", "reduce", "gather" or "scatter"
    op: Op | None
    fold: str | None
    sources: tuple[DType, ...]  # as the operands are stored
    dtypes: tuple[DType, ...]  # as they are used
    dtype: DType

    @property
    def is_dear(self) -> bool:
        return self.op is not None and self.op.cost >= DEAR_COST

    @property
    def text(self) -> str:
        """The same in every process."""
        return repr((self.kind, self.op and self.op.text, *self[2:]))


def group_size(target: Target) -> int:
    if target.kind == "cpu":
        return 1
    return min(power_of_two_below(target.max_group_size), 1024 if target.inline_ptx else 256)


@dataclass(frozen=True)
class _CaseHooks:
    """Spells one case. The template has a pointer and an offset for the result and each operand."""

    case: Case
    library: Library

    @property
    def names(self) -> str:
        return "abc"[: len(self.case.sources)]

    def type(self, operand: int | None = None, width: int = 1) -> str:
        return register_type(
            self.case.dtype if operand is None else self.case.dtypes[operand], width
        )

    def read(self, operand: int, address: str, width: int = 1) -> str:
        source, dtype = self.case.sources[operand], self.case.dtypes[operand]
        pointer = f"((__global const {storage_type(source)} *){'abc'[operand]}_base)"
        element = Place(pointer, source, (address,) * width, consecutive=True).read()
        return self.library.cast(f"({element})", source, dtype, width)

    def write(self, address: str, value: str, width: int = 1) -> str:
        pointer = f"((__global {storage_type(self.case.dtype)} *)out_base)"
        fold = self.case.fold if self.case.kind == "scatter" else None
        place = Place(pointer, self.case.dtype, (address,) * width, consecutive=True)
        return place.write(value, fold=fold)

    def mapped(self, width: int = 1) -> str:
        """The result, of variables named for the operands."""
        case = self.case
        if case.op is None:
            return self.library.cast("a", case.dtypes[0], case.dtype, width)
        return self.library.call(case.op, case.dtypes, case.dtype, self.names, width)

    def identity(self, width: int = 1) -> str:
        dtype = register_dtype(self.case.dtypes[0])
        return vector_literal(identity(str(self.case.fold), dtype), dtype, width)

    def folded(self, width: int = 1) -> str:
        """`total`, with one more term."""
        dtype = register_dtype(self.case.dtypes[0])
        if len(self.names) == 2:
            return self.library.call(OPS["fma"], (dtype,) * 3, dtype, ("a", "b", "total"), width)
        op = OPS[FOLD_OPS[str(self.case.fold)]]
        return self.library.call(op, (dtype, dtype), dtype, ("total", "a"), width)


def in_order(cases: Iterable[Case]) -> list[Case]:
    """The cases by their numbers in an interpreter that has just these."""
    return sorted(cases, key=lambda case: case.text)


def interpreter_source(cases: Sequence[Case], target: Target) -> Source:
    library = Library(target, False)
    file = f"interpreter_{target.kind}.mako"
    lanes = {"lanes": LANES, "dear_lanes": tuning_for(target).lanes}
    bodies = [render(file, case.kind, k=_CaseHooks(case, library), **lanes) for case in cases]
    words = {"CASE": CASE, "LENGTH": LENGTH, "POINTS": POINTS, "RANK": RANK, "VECTORS": VECTORS}
    words |= {"SLOTS": SLOTS, "OFFSETS": OFFSETS, "EXTRAS": EXTRAS, "LOOPS": LOOPS}
    text = render(
        file,
        kernel=NAME,
        helpers=library.source(),
        bodies=bodies,
        words=words,
        buffers=BUFFERS,
        group_size=group_size(target),
        most_loops=MOST_LOOPS,
        longest_step=LONGEST_STEP,
        page=min(_PAGE_WORDS, target.local_bytes // 8),
    )
    return named(text, "interpreter")
