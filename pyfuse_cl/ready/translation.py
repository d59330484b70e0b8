"""What the ready-made kernels make of one operation. It holds for every device."""

from __future__ import annotations

import math
from functools import cache, lru_cache
from typing import Any

from pyfuse_cl.codegen.interpreter import ADDRESS, Case, casting, folding, moving, part_with, parts
from pyfuse_cl.graph import Kind
from pyfuse_cl.layout import Shape, dense_strides
from pyfuse_cl.operation import ALWAYS_UNROLLED, Operation, Structure
from pyfuse_cl.ops import OPS
from pyfuse_cl.promotion import BOOL, FLOAT16, INT64
from pyfuse_cl.routines import FOURIER, SCATTER
from pyfuse_cl.thresholds import TINY_POINTS

# The ways to run. Those up to FOLD share segments, and the first three leave a temporary.
MAP, IOTA, GATHER, UPDATE, SCATTERING, FOLD, SCAN, LOCATE, PRODUCT, TRANSFORM, ROUTINE = range(11)
_WAYS = {Kind.MAP: MAP, Kind.IOTA: IOTA, Kind.GATHER: GATHER, Kind.UPDATE: UPDATE, Kind.SCAN: SCAN}

Loops = tuple[int, ...]
"""An operand's extents and strides, from the innermost out. A dense one has `(points, 1)`."""

_numbers: dict[Case, int] = {}
_ONE = 1  # Compiled, a literal would be shifted in 32 bits.


def number_of(case: Case) -> int:
    """Quicker to look up than the case."""
    return _numbers.setdefault(case, len(_numbers))


class Part:
    """One interpreter. A set of parts is an integer with their bits."""

    def __init__(self, name: str, cases: tuple[Case, ...]) -> None:
        self.name, self.cases = name, cases
        self.codes = {number_of(case): code for code, case in enumerate(cases)}


@cache
def all_parts() -> list[Part]:
    return [Part(name, cases) for name, cases in parts().items()]


@cache
def _parts_with(cases: frozenset[Case]) -> int:
    """What no fixed part has, such as a user's own op, gets a small part of its own."""
    found, numbers = all_parts(), {number_of(case) for case in cases}
    if bits := sum(_ONE << n for n in range(len(parts())) if numbers <= found[n].codes.keys()):
        return bits
    texts = {repr((*case[:3], case.op and case.op.text, case.fold)): case for case in cases}
    found.append(Part(" ".join(sorted(texts)), part_with(texts[text] for text in sorted(texts))))
    return _ONE << len(found) - 1


class Spelling:
    """The cases of a structure, by number."""

    def __init__(self, structure: Structure) -> None:
        self._cases: set[Case] = set()
        dtypes, result, fold = structure.dtypes, structure.dtype, structure.fold
        self.way, self.cost = _way(structure), 0 if structure.op is None else structure.op.cost
        stored = [x if y is None else y for x, y in zip(dtypes, structure.sources, strict=True)]
        self.loads = tuple([self._add(moving("load", dtype)) for dtype in stored])
        self.casts = tuple(map(self._cast, stored, dtypes))
        self.stores = tuple([self._add(moving("store", dtype)) for dtype in dtypes])
        self.store, self.main = self._add(moving("store", result)), -1
        self.further: tuple[int, ...] = ()
        if self.way in (IOTA, GATHER, SCATTERING, LOCATE):
            self._add(ADDRESS)
        if self.way == MAP and structure.op is not None:
            self.main = self._add(Case("map", result, dtypes, structure.op))
        elif self.way == MAP:
            self.main = self._add(casting(dtypes[0], result))
        elif self.way == GATHER:
            self.main = self._add(moving("gather", stored[0]))
        elif self.way == SCATTERING:
            plain = moving("scatter", result)
            self.main = self._add(Case("scatter", result, fold=fold) if fold else plain)
        elif self.way in (FOLD, SCAN):
            fold = "max" if structure.kind is Kind.CHECK else str(fold)
            kind = "scan" if self.way == SCAN else "fold"
            self.main = self._add(folding(kind, fold, result, len(dtypes)))
            self.further = self._folding(fold, result, kind)
        elif self.way == LOCATE:
            self.further = self._folding(str(fold)[3:], dtypes[0]) + self._folding("min", INT64)
            tests = [Case("map", BOOL, dtypes * 2, OPS[name]) for name in ("equal", "not_equal")]
            tests.append(Case("map", BOOL, (BOOL, BOOL), OPS["logical_or"]))
            tests.append(Case("map", INT64, (BOOL, INT64, INT64), OPS["where"]))
            self.further += tuple([self._add(case) for case in tests])
        # The last step to the result's dtype, where the main case does not take it.
        self.last = -1
        if self.way in (IOTA, GATHER, UPDATE, SCATTERING):
            self.last = self._cast(dtypes[structure.writes] if dtypes else INT64, result)
        is_odd = self.way in (FOLD, SCAN, LOCATE) and dtypes[0] == FLOAT16
        is_odd = is_odd or (self.way in (FOLD, SCAN) and dtypes[0] != result)
        self.parts = 0 if is_odd else _parts_with(frozenset(self._cases))

    def _add(self, case: Case) -> int:
        self._cases.add(case)
        return number_of(case)

    def _cast(self, source: Any, result: Any) -> int:
        return -1 if source == result else self._add(casting(source, result))

    def _folding(self, fold: str, dtype: Any, kind: str = "fold") -> tuple[int, ...]:
        """What loads and folds partial results."""
        return self._add(moving("load", dtype)), self._add(folding(kind, fold, dtype))


def _way(structure: Structure) -> int:
    if structure.routine is not None:
        return {SCATTER: SCATTERING, FOURIER: TRANSFORM}.get(structure.routine, ROUTINE)
    return LOCATE if structure.fold in ("argmin", "argmax") else _WAYS.get(structure.kind, FOLD)


_spelling_of = lru_cache(maxsize=4096)(Spelling)


class Translation:
    spelling: Spelling
    way: int
    loops: tuple[Any, ...]  # for each operand, or None for a scalar
    rows: int  # A fold's points are in rows, each of `terms` times `inner`.
    terms: int
    inner: int
    product: list[int]  # of a matrix product: its rows, columns, terms and batch, as `_merged`


def translation_of(operation: Operation) -> Translation:
    made: Translation | None = operation.translation
    if made is None:
        made = Translation.__new__(Translation)
        made.spelling = _spelling_of(operation.structure)
        made.way, shape, strides = made.spelling.way, operation.shape, operation.strides
        if made.way == FOLD or made.way == SCAN or made.way == LOCATE:
            order = _arrange(made, operation)
            shape = tuple([shape[axis] for axis in order])
            strides = tuple([own and tuple([own[axis] for axis in order]) for own in strides])
        made.loops = tuple([None if own is None else loops_of(shape, own) for own in strides])
        operation.translation = made
    return made


def loops_of(shape: Shape, strides: Shape) -> Loops:
    loops: list[int] = []
    extent, stride = 1, 1
    for axis in range(len(shape) - 1, -1, -1):
        own, step = shape[axis], strides[axis]
        if extent == 1:
            extent, stride = own, step if own > 1 else 1
        elif own == 1 or step == extent * stride:
            extent *= own
        else:
            loops += (extent, stride)
            extent, stride = own, step
    loops += (extent, stride)
    return tuple(loops)


def _arrange(made: Translation, operation: Operation) -> list[int]:
    """An order of the axes that has the folded ones together, and keeps that of the results."""
    structure, shape = operation.structure, operation.shape
    axes = range(len(shape)) if structure.kind is Kind.CHECK else structure.axes
    folded = [axis for axis in axes if shape[axis] > 1]
    kept = [axis for axis in range(len(shape)) if shape[axis] > 1 and axis not in axes]
    arrays = [own for own in operation.strides if own is not None]
    last = folded[-1] if folded else -1
    inner = [axis for axis in kept if axis > last]
    if made.way == FOLD and kept and not inner:
        walks_columns = any([own[kept[-1]] == 1 < own[last] for own in arrays])
        inner = kept[-1:] if walks_columns else []
        # With few terms, and no producer to fuse with, it is quicker to add whole arrays.
        is_short = math.prod([shape[axis] for axis in folded]) <= ALWAYS_UNROLLED
        if is_short and (operation.points, 1) not in [loops_of(shape, own) for own in arrays]:
            inner = kept
    rows = kept[: len(kept) - len(inner)]
    made.rows, made.terms, made.inner = [
        math.prod([shape[axis] for axis in own]) for own in (rows, folded, inner)
    ]
    is_large = operation.points > TINY_POINTS and operation.ordered and len(arrays) == 2
    if is_large and structure.sources == structure.dtypes:
        _find_product(made, operation, kept, folded)
    return rows + folded + inner


def _find_product(
    made: Translation, operation: Operation, kept: list[int], folded: list[int]
) -> None:
    steps = iter(dense_strides(tuple([operation.shape[axis] for axis in kept])))
    outer = _merged(operation, kept, steps)
    terms = _merged(operation, folded, iter([0] * len(folded)))
    left = [loop for loop in outer if loop[1] and not loop[2]]
    right = [loop for loop in outer if loop[2] and not loop[1]]
    if left and right and len(terms) == 1 and len(outer) <= 3:
        rows, columns = max(left), max(right)
        batch = [loop for loop in outer if loop is not rows and loop is not columns]
        if min(rows[0], columns[0]) >= 8:  # A thinner one would leave most of a tile empty.
            made.way = PRODUCT
            made.product = [*rows, *columns, *terms[0], *(batch[0] if batch else (1, 0, 0, 0))]


def _merged(operation: Operation, axes: list[int], steps: Any) -> list[list[int]]:
    """Loops over these axes: an extent, and the strides of both factors and of the result."""
    first, second = operation.strides
    assert first is not None and second is not None
    loops: list[list[int]] = []
    for axis in axes:
        extent, strides = operation.shape[axis], [first[axis], second[axis], next(steps)]
        if loops and loops[-1][1:] == [extent * stride for stride in strides]:
            extent *= loops.pop()[0]
        loops.append([extent, *strides])
    return loops


def is_apart(first: Loops, first_offset: int, second: Loops, second_offset: int) -> bool:
    """Whether two operands share no element, as their ranges or their remainders show."""
    for place in range(-1, len(first), 2):
        modulus = 0 if place < 0 else abs(first[place])
        low, high = _reach(first, modulus, -1), _reach(first, modulus, 1)
        start = second_offset + _reach(second, modulus, -1) - first_offset - low
        width = _reach(second, modulus, 1) - _reach(second, modulus, -1)
        if not modulus:
            if start > high - low or start + width < 0:
                return True
        elif high - low < start % modulus < modulus - width:
            return True
    return False


def _reach(loops: Loops, modulus: int, sign: int) -> int:
    """How far the loops go in one direction, but for those that step by multiples of `modulus`."""
    reach = 0
    for place in range(0, len(loops), 2):
        extent, stride = loops[place], loops[place + 1]
        if stride * sign > 0 and (not modulus or stride % modulus):
            reach += stride * (extent - 1)
    return reach
