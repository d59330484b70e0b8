"""Turns a block of ops into one kernel: chooses the loops, and a store for each output."""

from __future__ import annotations

import math
from collections.abc import Set
from itertools import combinations
from operator import attrgetter

from pyfuse_cl.fusion.evaluator import Evaluator, order_matters
from pyfuse_cl.fusion.expression import Term, reachable
from pyfuse_cl.fusion.index import Index, Variable, points, uses_of
from pyfuse_cl.fusion.indexer import Indexer, Refactor
from pyfuse_cl.fusion.kernel import Kernel, Store, UnfusableError
from pyfuse_cl.fusion.scatter import scattered_store
from pyfuse_cl.fusion.window import SCALAR, Window
from pyfuse_cl.graph import Instruction, Kind, ShapeRule, table
from pyfuse_cl.layout import Layout, Shape, dense_strides
from pyfuse_cl.operation import ALWAYS_UNROLLED
from pyfuse_cl.promotion import BOOL
from pyfuse_cl.routines import SCATTER

MAX_REFACTORS = 7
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
    kernel = _attempt(window, partial, inner_extents, frozenset(), unroll)
    short = _short_loops(kernel) if unroll else []
    if short and len(kernel.expressions) * points(short) <= MAX_UNROLLED_EXPRESSIONS:
        names = {name for variable in short for name in variable.names}
        try:
            return _hooked(_attempt(window, partial, inner_extents, names, unroll))
        except UnfusableError:
            pass  # the loops that were to be unrolled work as they are
    return _hooked(kernel)


def _hooked(kernel: Kernel) -> Kernel:
    own, routine = kernel.instruction, kernel.routine
    if own and routine and not (_fits_freely if routine.free_stores else _fits_hooks)(kernel):
        raise UnfusableError(f"a {own.name} fuses only with ops on single elements, in order")
    return kernel


def _short_loops(kernel: Kernel) -> list[Variable]:
    """Output axes such as x, y, z. Unrolled, they share work and leave a long loop innermost."""
    if kernel.routine:
        last = {store.domain[-1]: None for store in kernel.stores if store.domain}
        pairs = [variable for variable in last if variable.extent == 2]
        return pairs if kernel.routine.free_stores and not _fits_freely(kernel) else []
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
    window: Window, partial: Set[int], inner_extents: dict[int, int], unrolled: Names, unroll: bool
) -> Kernel:
    while True:
        may_refactor = not unrolled and len(inner_extents) < MAX_REFACTORS
        try:
            indexer = Indexer(inner_extents, may_refactor)
            return _Lowering(window, indexer, unrolled, unroll).run(partial)
        except Refactor as request:
            inner_extents[request.extent] = request.inner


class _Lowering:
    def __init__(self, window: Window, indexer: Indexer, unrolled: Names, unroll: bool) -> None:
        self._window = window
        self._indexer = indexer
        self._unrolled = unrolled
        self._evaluator = Evaluator(window, indexer, unroll)
        self._sweeps: dict[int, tuple[tuple[Variable, ...], Index]] = {}
        self._taken = 0  # variables that no new sweep may use
        self._kernel = Kernel(window)

    def run(self, partial: Set[int]) -> Kernel:
        self._load_operands()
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
        evaluator, routine = self._evaluator, instruction.routine
        is_check = instruction.kind is Kind.CHECK
        if partial or (routine and routine.in_place):
            base = self._kernel.bases[output] = self._window[output].inputs[0]
            if self._window[base].computed:
                raise UnfusableError(f"a {instruction.name} needs its destination in memory")
        elif is_check or (instruction.output and instruction.output.cleared):
            self._kernel.cleared.append(output)
        collides = is_check or routine is SCATTER
        whole = not (partial or collides)
        variables, position = (whole and self._computed_sweep(output)) or self._sweep(
            _result_shape(instruction) if whole else instruction.shape
        )
        short = [variable for variable in variables if variable.names[0] in self._unrolled]
        domain = tuple(variable for variable in variables if variable not in short)
        for point in self._indexer.unroll(position, short):
            if is_check:
                found = evaluator.operand(output, 0, point)
                store = Store(output, domain, Index(), found, evaluator.cast(found, BOOL))
            elif routine is SCATTER:
                store = scattered_store(evaluator, output, instruction, domain, point)
            elif routine:
                result = evaluator.make(Term.RESULT, instruction.dtype, index=point, source=output)
                store = Store(output, domain, point, result)
            elif partial and instruction.region:
                address = self._indexer.address(instruction.region, point).unassumed()
                value = evaluator.cast(evaluator.operand(output, 1, point), instruction.dtype)
                store = Store(output, domain, address, value)
            else:
                store = Store(output, domain, point, evaluator.element(output, point))
            store.collides = collides
            self._kernel.stores.append(store)

    def _load_operands(self) -> None:
        """The prologue, if the block has outputs of a routine with a template."""
        outputs = [
            (position, own)
            for position, (own, *_) in enumerate(self._window)
            if own and own.routine and own.routine is not SCATTER
        ]
        if not outputs:
            return
        node, instruction = outputs[0]
        if not all(_are_siblings(self._window, *pair) for pair in combinations(outputs, 2)):
            raise UnfusableError(f"a {instruction.name} shares its kernel with no other routine")
        routine, self._kernel.instruction = instruction.routine, instruction
        assert routine is not None
        strides = dense_strides(instruction.shape)
        for number in reversed(range(routine.in_place, len(instruction.operands))):
            name = list(routine.operands)[number]
            shape = instruction.shape_by(routine.operands[name])
            domain, point = self._sweep(shape)
            position = self._indexer.address(Layout(0, shape, strides), point)
            value = self._evaluator.operand(node, number, position)
            if routine.operands[name] is table:
                require_in_memory(self._window, node, number)
            self._kernel.operands[name] = Store(node, domain, point, value)
        # The epilogue has loops of its own, so that neither keeps the other's from being joined.
        self._sweeps, self._taken = {}, uses_of(self._indexer.variables)

    def _sweep(self, shape: Shape) -> tuple[tuple[Variable, ...], Index]:
        """Outputs of one size share their loops, whatever their shapes."""
        size = math.prod(shape)
        if size not in self._sweeps:
            self._sweeps[size] = self._indexer.sweep(shape, self._taken)
        return self._sweeps[size]

    def _computed_sweep(self, output: int) -> tuple[tuple[Variable, ...], Index] | None:
        """Loops in which a consumer computes each element of `output` exactly once."""
        for address in self._evaluator.elements[output]:
            if (variables := _dense_loops(address, self._window[output].size)) is not None:
                return variables, address
        return None

    def _check_folds(self) -> None:
        """A value has the same bits wherever it is used, so it must not be folded in two ways."""
        for position, node in enumerate(self._window):
            copies = self._evaluator.elements[position].values()
            if len(copies) > 1 and node.instruction and order_matters(node.instruction):
                folds = [c.arguments[0] if c.term is Term.CAST else c for c in copies]
                if len({(fold.uses, fold.loop) if fold.loop else None for fold in folds}) > 1:
                    raise UnfusableError("a sum would be rounded in two different ways")


def require_in_memory(window: Window, node: int, number: int) -> None:
    if window[window[node].inputs[number]].computed:
        raise UnfusableError("a routine's tables must be in memory")


def _are_siblings(window: Window, *pair: tuple[int, Instruction]) -> bool:
    """Whether two nodes are different outputs of one use of a routine. Scalars might differ."""
    (node, first), (other, second) = pair
    inputs = window[node].inputs
    use = attrgetter("routine", "op", "fold", "axes", "shape", "operands", "indexed")
    alike = SCALAR not in inputs and inputs == window[other].inputs and use(first) == use(second)
    return alike and first.output != second.output


def _fits_hooks(kernel: Kernel) -> bool:
    """Whether each store follows from just the elements that one call of the store hook has."""
    window = kernel.window
    addresses: dict[ShapeRule, Index] = {}
    for store in kernel.stores:
        results = [e for e in reachable(store.roots) if e.term is Term.RESULT]
        rules = {window[result.source].output.shape for result in results}
        in_part = (
            store.node in kernel.bases and window[store.node].instruction != kernel.instruction
        )
        if len(rules) != 1 or store.collides or in_part:
            return False
        address = addresses.setdefault(rules.pop(), store.address)
        for result in results:
            if window[result.source].size != window[store.node].size:
                return False
            if not result.index == store.address == address:
                return False
    return not (kernel.reductions or kernel.scans)


def _fits_freely(kernel: Kernel) -> bool:
    """Whether each store's loops visit every result once. They are put in the results' order."""
    for store in kernel.stores:
        results = [e for e in reachable(store.roots) if e.term is Term.RESULT]
        if store.collides or len({result.index for result in results}) != 1:
            return False
        variables = _dense_loops(results[0].index, kernel.window[results[0].source].size)
        if variables is None or uses_of(variables) != uses_of(store.domain):
            return False
        store.domain = variables
    return not (kernel.reductions or kernel.scans)


def _dense_loops(address: Index, size: int) -> tuple[Variable, ...] | None:
    """The loops, outermost first, in which `address` counts from 0 up to `size`."""
    variables: list[Variable] = []
    covered = 1
    for atom, factor in sorted(address.terms, key=lambda term: term[1]):
        if not isinstance(atom, Variable) or factor != covered:
            return None
        variables.insert(0, atom)
        covered *= atom.extent
    return tuple(variables) if covered == size and not address.offset else None


def _result_shape(instruction: Instruction) -> Shape:
    if instruction.region:
        return (instruction.size,)
    if instruction.output:
        return instruction.shape_by(instruction.output.shape)
    if instruction.kind is Kind.REDUCE:
        return tuple(n for axis, n in enumerate(instruction.shape) if axis not in instruction.axes)
    return instruction.shape
