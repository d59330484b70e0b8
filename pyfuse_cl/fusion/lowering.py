"""Turns a block of ops into one kernel: chooses the loops, and a store for each output."""

from __future__ import annotations

import math
from collections.abc import Set

from pyfuse_cl.fusion.evaluator import BOOL, INT64, Evaluator, order_matters
from pyfuse_cl.fusion.expression import Expression, Term
from pyfuse_cl.fusion.index import Index, Variable, points, uses_of
from pyfuse_cl.fusion.indexer import Indexer, Refactor
from pyfuse_cl.fusion.kernel import Kernel, Store, UnfusableError
from pyfuse_cl.fusion.window import Window
from pyfuse_cl.graph import ROUTINES, Instruction, Kind
from pyfuse_cl.layout import Shape
from pyfuse_cl.operation import ALWAYS_UNROLLED

MAX_REFACTORS = 4
MAX_UNROLLED_EXPRESSIONS = 256
Names = Set[tuple[int, int]]


def lower(window: Window, unroll: bool = True) -> Kernel:
    """The kernel that stores the kept nodes of `window`. Raises `UnfusableError`."""
    read = {source for node in window for source in node.inputs}
    updates = {
        position
        for position, node in enumerate(window)
        if node.instruction and node.instruction.kind is Kind.UPDATE and position not in read
    }
    bases = [window[position].inputs[0] for position in updates]
    partial = {
        position
        for position, base in zip(updates, bases, strict=True)
        if window[base].unwritten
        or not (window[base].computed or window[base].keep or bases.count(base) > 1)
    }
    kernel = _lower(window, partial, unroll)
    clashing = {output for output in partial if kernel.clashes(output, kernel.bases[output])}
    return _lower(window, partial - clashing, unroll) if clashing else kernel


def _lower(window: Window, partial: Set[int], unroll: bool) -> Kernel:
    """Updates in `partial` write just their region; others write the whole array afresh."""
    inner_extents: dict[int, int] = {}
    kernel = _attempt(window, partial, inner_extents, frozenset())
    short = _short_loops(kernel) if unroll else []
    if short and len(kernel.expressions) * points(short) <= MAX_UNROLLED_EXPRESSIONS:
        names = {name for variable in short for name in variable.names}
        try:
            return _attempt(window, partial, inner_extents, names)
        except UnfusableError:
            pass  # the loops that were to be unrolled work as they are
    return kernel


def _short_loops(kernel: Kernel) -> list[Variable]:
    """Output axes such as x, y, z. Unrolled, they share work and leave a long loop innermost."""
    if kernel.scans or len(kernel.variables) < 2 or _is_matrix_product(kernel):
        return []
    shared_work = kernel.reductions or kernel.having(Term.INSIDE)
    short = {
        variable: None
        for store in kernel.stores
        for variable in store.domain
        if variable.extent <= ALWAYS_UNROLLED and (shared_work or variable is store.domain[-1])
    }
    return list(short)[-2:] if len(short) < len(kernel.variables) else []


def _is_matrix_product(kernel: Kernel) -> bool:
    """Unrolling a short batch axis would make several products, which no tiled kernel takes."""
    if len(kernel.reductions) != 1 or len(kernel.reductions[0].arguments) != 2:
        return False
    left, right = (factor.uses for factor in kernel.reductions[0].arguments)
    long = uses_of(v for v in kernel.stores[0].domain if v.extent > ALWAYS_UNROLLED)
    return bool(long & left & ~right and long & right & ~left)


def _attempt(
    window: Window, partial: Set[int], inner_extents: dict[int, int], unrolled: Names
) -> Kernel:
    while True:
        may_refactor = not unrolled and len(inner_extents) < MAX_REFACTORS
        try:
            return _Lowering(window, Indexer(inner_extents, may_refactor), unrolled).run(partial)
        except Refactor as request:
            inner_extents[request.extent] = request.inner


class _Lowering:
    def __init__(self, window: Window, indexer: Indexer, unrolled: Names) -> None:
        self._window = window
        self._indexer = indexer
        self._unrolled = unrolled
        self._evaluator = Evaluator(window, indexer)
        self._sweeps: dict[int, tuple[tuple[Variable, ...], Index]] = {}
        self._kernel = Kernel(window, [], {}, [])

    def run(self, partial: Set[int]) -> Kernel:
        # Consumers go first, so that a producer can be stored where they already compute it.
        for output, node in reversed(list(enumerate(self._window))):
            if node.computed and node.keep:
                assert node.instruction is not None
                self._store(output, node.instruction, output in partial)
        self._kernel.stores.reverse()
        self._check_folds()
        self._kernel.join_variables()
        return self._kernel

    def _store(self, output: int, instruction: Instruction, partial: bool) -> None:
        evaluator, kind = self._evaluator, instruction.kind
        if kind in ROUTINES:
            self._routine_stores(output, instruction)
            return
        if partial or kind is Kind.SCATTER:
            base = self._kernel.bases[output] = self._window[output].inputs[0]
            if self._window[base].computed:
                raise UnfusableError("a scatter needs its destination in memory")
        elif kind is Kind.CHECK:
            self._kernel.cleared.append(output)
        whole = not partial and kind not in (Kind.SCATTER, Kind.CHECK)
        variables, position = (whole and self._computed_sweep(output)) or self._sweep(
            _result_shape(instruction) if whole else instruction.shape
        )
        short = [variable for variable in variables if variable.names[0] in self._unrolled]
        domain = tuple(variable for variable in variables if variable not in short)
        for point in self._indexer.unroll(position, short):
            if whole:
                store = Store(output, domain, point, evaluator.element(output, point))
            elif kind is Kind.CHECK:
                found = evaluator.operand(output, 0, point)
                store = Store(output, domain, Index(), found, evaluator.cast(found, BOOL))
            else:
                store = self._region_store(output, instruction, domain, point)
            store.collides = kind in (Kind.SCATTER, Kind.CHECK)
            self._kernel.stores.append(store)

    def _routine_stores(self, output: int, instruction: Instruction) -> None:
        """A store for each operand, last first as `run` expects. The template decides where."""
        if instruction.kind is Kind.COUNT:
            self._kernel.cleared.append(output)
        domain, point = self._sweep(instruction.shape)
        for number in reversed(range(len(instruction.operands))):
            value = self._evaluator.operand(output, number, point)
            self._kernel.stores.append(Store(output, domain, point, value, collides=True))

    def _region_store(
        self, output: int, instruction: Instruction, domain: tuple[Variable, ...], point: Index
    ) -> Store:
        assert instruction.region is not None
        evaluator = self._evaluator
        address = self._indexer.address(instruction.region, point)
        valid: list[Expression] = []
        for number, (extent, stride) in enumerate(instruction.indexed, 2):
            chosen = evaluator.cast(evaluator.operand(output, number, point), INT64)
            address = address.plus(self._indexer.lookup(chosen, extent), stride)
            for test, bound in (("greater_equal", -extent), ("less", extent)):
                limit = evaluator.make(Term.POSITION, INT64, index=Index((), bound))
                valid.append(evaluator.apply(test, BOOL, chosen, limit))
        value = evaluator.cast(evaluator.operand(output, 1, point), instruction.dtype)
        condition = evaluator.conjunction(valid)
        return Store(output, domain, address.unassumed(), value, condition, instruction.fold)

    def _sweep(self, shape: Shape) -> tuple[tuple[Variable, ...], Index]:
        """Outputs of one size share their loops, whatever their shapes."""
        size = math.prod(shape)
        if size not in self._sweeps:
            self._sweeps[size] = self._indexer.sweep(shape)
        return self._sweeps[size]

    def _computed_sweep(self, output: int) -> tuple[tuple[Variable, ...], Index] | None:
        """Loops in which a consumer computes each element of `output` exactly once."""
        for address in self._evaluator.elements[output]:
            variables: list[Variable] = []
            covered = 1
            for atom, factor in sorted(address.terms, key=lambda term: term[1]):
                if not isinstance(atom, Variable) or factor != covered:
                    break
                variables.insert(0, atom)
                covered *= atom.extent
            else:
                if covered == self._window[output].size and not address.offset:
                    return tuple(variables), address
        return None

    def _check_folds(self) -> None:
        """A value has the same bits wherever it is used, so it must not be folded in two ways."""
        for position, node in enumerate(self._window):
            copies = self._evaluator.elements[position].values()
            if len(copies) > 1 and node.instruction and order_matters(node.instruction):
                folds = [c.arguments[0] if c.term is Term.CAST else c for c in copies]
                if len({(fold.uses, fold.loop) if fold.loop else None for fold in folds}) > 1:
                    raise UnfusableError("a sum would be rounded in two different ways")


def _result_shape(instruction: Instruction) -> Shape:
    if instruction.kind is Kind.UPDATE:
        return (instruction.size,)
    if instruction.kind is Kind.REDUCE:
        return tuple(n for axis, n in enumerate(instruction.shape) if axis not in instruction.axes)
    return instruction.shape
