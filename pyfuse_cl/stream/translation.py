"""An operation as steps of the interpreter, with an estimate of their time."""

from __future__ import annotations

import math
from functools import lru_cache

from pyfuse_cl.codegen.interpreter import LANES, MOST_LOOPS, Case, group_size
from pyfuse_cl.fusion.tuning import tuning_for
from pyfuse_cl.graph import DType, Kind
from pyfuse_cl.layout import Shape, dense_strides
from pyfuse_cl.operation import Operation, Structure, always_unrolled
from pyfuse_cl.routines import SCATTER
from pyfuse_cl.target import Target

MOST_POINTS = 2**22
SERIAL_TERMS = 128  # that one total takes, as in a kernel
_FEW_TERMS = 32
GPU_TERM_SECONDS = 3e-8

# Where an operand of a step is, if it is not the op's input with that number
RESULT = -1
TEMPORARY = -2
NOTHING = -3

_Loop = tuple[int, int, int, int, int]
"""An extent, and the strides of the result and of three operands."""

_KINDS = {Kind.MAP: "map", Kind.UPDATE: "map", Kind.REDUCE: "reduce", Kind.CHECK: "reduce"}
_KINDS |= {Kind.IOTA: "iota", Kind.GATHER: "gather"}


class CodeStep:
    case: Case
    words: Shape  # as codegen/interpreter.py lays them out, with offsets that are to be added to
    places: Shape  # of the result and the three operands
    groups: int
    code: int  # the number of its case, in the interpreter of this generation
    generation: int


class Translation:
    def __init__(self, translator: Translator) -> None:
        self.translator = translator
        self.steps: list[CodeStep] = []
        self.seconds = 0.0  # infinite if the op cannot be interpreted
        self.words = 0  # at most
        self.temporary = 0  # elements of the result's dtype that its steps hand on
        self.through_copy: Translation | None = None
        self.generation = 0  # of an interpreter that has all its cases


@lru_cache(maxsize=1024)
def _case_of(structure: Structure) -> Case | None:
    kind = "scatter" if structure.routine is SCATTER else _KINDS.get(structure.kind)
    first = int(structure.writes)
    dtypes = structure.dtypes[first:]
    if kind is None or len(dtypes) > 3:
        return None
    given = zip(structure.sources[first:], dtypes, strict=True)
    sources = tuple([dtype if source is None else source for source, dtype in given])
    fold = "max" if structure.kind is Kind.CHECK else structure.fold
    return Case(kind, structure.op, fold, sources, dtypes, structure.dtype)


@lru_cache(maxsize=256)
def plain_case(kind: str, fold: str | None, dtype: DType) -> Case:
    """A copy or a fold of one operand, with no cast."""
    return Case(kind, None, fold, (dtype,), (dtype,), dtype)


def _joined(loops: list[_Loop]) -> list[_Loop]:
    """Without loops of one turn, and with those that continue each other made one."""
    joined: list[_Loop] = []
    for loop in loops:
        extent = loop[0]
        if extent == 1:
            continue
        if joined:
            outer = joined[-1]
            if outer[1:] == (
                extent * loop[1],
                extent * loop[2],
                extent * loop[3],
                extent * loop[4],
            ):
                joined[-1] = (outer[0] * extent, *loop[1:])
                continue
        joined.append(loop)
    return joined


def _loops(shape: Shape, result: Shape, operands: tuple[Shape | None, ...]) -> list[_Loop]:
    still = (0,) * len(shape)
    a, b, c = [still if own is None else own for own in (*operands, None, None, None)[:3]]
    return [(shape[axis], result[axis], a[axis], b[axis], c[axis]) for axis in range(len(shape))]


def _into(loops: list[_Loop], step: int) -> list[_Loop]:
    """The loops with a result that is dense, but for a last stride of `step`."""
    placed: list[_Loop] = []
    for loop in reversed(loops):
        placed.append((loop[0], step, *loop[2:]))
        step *= loop[0]
    placed.reverse()
    return placed


def _points(loops: list[_Loop]) -> int:
    points = 1
    for loop in loops:
        points *= loop[0]
    return points


def _is_in_order(loop: _Loop) -> bool:
    return 0 <= loop[2] <= 1 and 0 <= loop[3] <= 1 and 0 <= loop[4] <= 1


class Translator:
    """For one target."""

    def __init__(self, target: Target) -> None:
        self._on_cpu = target.kind == "cpu"
        self._group_size, self._units = group_size(target), target.compute_units
        self._launch_seconds = tuning_for(target).launch_seconds
        self._most_points = min(
            MOST_POINTS, target.memory_bytes // 2048, target.max_buffer_bytes // 256
        )

    def translation(self, operation: Operation) -> Translation:
        made: Translation | None = operation.translation
        if made is None or made.translator is not self:
            made = Translation(self)
            self._translate(operation, made)
            operation.translation = made
        return made

    def through_copy(self, operation: Operation) -> Translation:
        """An update that first copies its source, which the region may overlap."""
        direct = self.translation(operation)
        if direct.through_copy is None:
            made, case = Translation(self), direct.steps[0].case
            shape, region = operation.shape, operation.strides[0]
            assert region is not None
            between, made.temporary = dense_strides(shape), operation.points
            self._add(made, case, _loops(shape, between, operation.strides[1:]), (TEMPORARY, 1))
            self._add(made, case, _loops(shape, region, (between,)), (RESULT, TEMPORARY))
            direct.through_copy = made
        return direct.through_copy

    def _translate(self, operation: Operation, made: Translation) -> None:
        structure, shape, strides = operation.structure, operation.shape, operation.strides
        case = _case_of(structure)
        if case is None or operation.points > self._most_points:
            made.seconds = math.inf
            return
        if case.kind == "reduce":
            self._reduce(operation, case, made)
            return
        result = strides[0] if structure.writes else dense_strides(shape)
        assert result is not None
        first = int(structure.writes)
        operands = (result,) if case.kind == "iota" else strides[first:]
        extras: Shape = ()
        for pair in operation.indexed:
            extras += tuple(pair)
        places = (RESULT, *range(first, len(strides)))
        self._add(made, case, _loops(shape, result, operands), places, (), extras)

    def _reduce(self, operation: Operation, case: Case, made: Translation) -> None:
        """Each step folds one loop. A long one is dealt out to totals, which the next folds."""
        structure = operation.structure
        loops = _loops(operation.shape, (0,) * structure.rank, operation.strides)
        axes = tuple(range(structure.rank)) if structure.kind is Kind.CHECK else structure.axes
        kept = _joined([loops[axis] for axis in range(len(loops)) if axis not in axes])
        folded = _joined([loops[axis] for axis in axes]) or [(1, 0, 0, 0, 0)]
        outputs = operation.size
        in_order = structure.fold in ("argmin", "argmax") or always_unrolled(
            _points(folded), outputs
        )
        if in_order and len(folded) > 1:
            made.seconds = math.inf
            return
        places: Shape = tuple(range(len(operation.strides)))
        start = 0  # of the operand, if that is among the temporaries
        while True:
            along = max(folded)
            folded.remove(along)
            terms, _, a, b, _ = along
            inward = _is_in_order(along)  # the partial results of one output lie side by side
            pieces = 1 if in_order else self._pieces(terms, outputs * _points(folded), inward)
            if pieces == 1 and not folded:
                self._add(
                    made, case, _into(kept, 1), (RESULT, *places), (0, start, 0), (terms, a, b)
                )
                return
            each, left = divmod(terms, pieces)
            width, others = pieces + left, _points(folded)
            for loop in folded:
                inward = inward or _is_in_order(loop)
            if inward:
                outer, apart = _into(kept + folded, width), 1
            else:
                outer, apart = _into(folded + kept, 1), outputs * others
            places, first = (TEMPORARY, *places), made.temporary
            dealt = [*outer, (pieces, apart, a, b, 0)]
            self._add(made, case, dealt, places, (first, start, 0), (each, a * pieces, b * pieces))
            if left:
                done = each * pieces
                offsets = (first + pieces * apart, start + done * a, done * b)
                self._add(made, case, [*outer, (left, apart, a, b, 0)], places, offsets, (1, 0, 0))
            made.temporary += outputs * others * width
            kept = [(outputs, 0, others * width if inward else 1, 0, 0)]
            folded = [(others * width, 0, 1 if inward else outputs, 0, 0)]
            case, places, start = plain_case("reduce", case.fold, case.dtype), (TEMPORARY,), first

    def _pieces(self, terms: int, outputs: int, inward: bool) -> int:
        """How many totals share the terms of each output."""
        least = (terms + SERIAL_TERMS - 1) // SERIAL_TERMS
        if terms <= _FEW_TERMS:
            return 1
        if self._on_cpu:
            return LANES * ((least + LANES - 1) // LANES) if inward else least
        return max(least, min(self._group_size // outputs, terms // 16))

    def _add(
        self,
        made: Translation,
        case: Case,
        loops: list[_Loop],
        places: Shape,
        offsets: Shape = (),
        extras: Shape = (),
    ) -> None:
        loops = _joined(loops) or [(1, 0, 0, 0, 0)]
        if len(loops) > MOST_LOOPS:
            made.seconds = math.inf
            return
        points, vectors = _points(loops), False
        step: CodeStep = CodeStep.__new__(CodeStep)
        step.case, step.generation, step.groups = case, 0, 1
        terms = extras[0] if case.kind == "reduce" else 1
        cost = 1 if case.op is None else case.op.cost * (2 if case.dtype.itemsize == 8 else 1)
        if self._on_cpu:
            vectors = self._choose_innermost(loops) and case.kind in ("map", "reduce")
            extent = loops[-1][0]
            if case.is_dear:
                row = (extent + 15) // 16 * 16 * (1.5e-9 + cost * 6e-11)
            else:
                single = extent % LANES if vectors else extent
                row = (extent - single) * (3e-10 + cost * 5e-11) + single * (1.2e-9 + cost * 2e-10)
            made.seconds += 3e-8 + points // extent * (8e-9 + row * terms)
        else:
            rounds = (points + self._group_size - 1) // self._group_size
            each = 2e-7 + 6e-8 * len(loops) + 4e-9 * cost + GPU_TERM_SECONDS * terms
            if rounds > 1 and rounds * each > 3 * self._launch_seconds:
                step.groups = min(rounds, 2 * self._units)
                made.seconds += 2 * self._launch_seconds + rounds * each / min(rounds, self._units)
            else:
                made.seconds += 1e-7 + rounds * each
        words = [0, 0, points, len(loops), vectors, 0, *(*offsets, 0, 0, 0, 0)[:4]]
        words += (*extras, 0, 0, 0, 0)[:4]
        for loop in reversed(loops):
            words += loop
        if len(words) % 2:
            words.append(0)  # Scalars follow, and may need 8 bytes' alignment.
        step.words, step.places = tuple(words), (*places, NOTHING, NOTHING, NOTHING)[:4]
        made.words += len(words) + 6
        made.steps.append(step)

    def _choose_innermost(self, loops: list[_Loop]) -> bool:
        """Moves a loop that suits a CPU to the end. Returns whether it can be run as vectors."""
        best, vectors = len(loops) - 1, False
        for place in range(len(loops)):
            loop = loops[place]
            if loop[0] >= LANES and loop[1] == 1 and _is_in_order(loop):
                best, vectors = place, True
            elif not vectors and loops[best][0] < min(loop[0], LANES):
                best = place
        loops.append(loops.pop(best))
        return vectors
