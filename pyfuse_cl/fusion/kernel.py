"""A fused kernel before it has a schedule: stores of expressions over loop variables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from pyfuse_cl.fusion.expression import Expression, Term, lookups, reachable
from pyfuse_cl.fusion.index import Division, Index, Unrolled, Variable, points, uses_of
from pyfuse_cl.fusion.symbols import below, common_divisor, estimate, greatest, is_zero, same
from pyfuse_cl.fusion.window import Window
from pyfuse_cl.graph import Instruction, Routine


class UnfusableError(Exception):
    """These ops cannot be one kernel. The message says why."""


@dataclass(eq=False, slots=True)
class Store:
    """At each point of `domain` where `condition` holds, write `value` to `node[address]`."""

    node: int
    domain: tuple[Variable, ...]
    address: Index
    value: Expression
    condition: Expression | None = None
    fold: str | None = None  # combine with the old element, atomically
    collides: bool = False  # several points may write one element

    @property
    def roots(self) -> list[Expression]:
        return [self.value, *lookups(self.address), *([self.condition] if self.condition else [])]


def roots_of(stores: Iterable[Store]) -> list[Expression]:
    return [root for store in stores for root in store.roots]


@dataclass(eq=False)
class Kernel:
    window: Window
    stores: list[Store] = field(default_factory=list)
    # For each output that is written only in part, the node that it starts as:
    bases: dict[int, int] = field(default_factory=dict)
    cleared: list[int] = field(default_factory=list)  # outputs that start as zeros
    instruction: Instruction | None = None  # of the routine whose template runs it
    operands: dict[str, Store] = field(default_factory=dict)  # as that routine's load hook has them

    @property
    def routine(self) -> Routine | None:
        return self.instruction.routine if self.instruction else None

    @property
    def _all_stores(self) -> list[Store]:
        return [*self.operands.values(), *self.stores]

    @cached_property
    def expressions(self) -> list[Expression]:
        return reachable(roots_of(self._all_stores))

    def having(self, term: Term) -> list[Expression]:
        return [expression for expression in self.expressions if expression.term is term]

    @cached_property
    def loads(self) -> list[Expression]:
        return self.having(Term.LOAD)

    @cached_property
    def reductions(self) -> list[Expression]:
        return self.having(Term.REDUCE)

    @cached_property
    def scans(self) -> list[Expression]:
        return self.having(Term.SCAN)

    @cached_property
    def results(self) -> dict[str, Expression]:
        """The outputs that its routine must compute, by name."""
        return {self.window[e.source].output.name: e for e in self.having(Term.RESULT)}

    @cached_property
    def outputs(self) -> list[int]:
        return sorted({store.node for store in self.stores})

    @cached_property
    def inputs(self) -> list[int]:
        return sorted({load.source for load in self.loads})

    @property
    def has_one_domain(self) -> bool:
        return len({uses_of(store.domain) for store in self.stores}) == 1

    @property
    def fast_math(self) -> bool:
        return self.window[-1].options.fast_math

    @property
    def variables(self) -> list[Variable]:
        return sorted({v for loop in self._loops() for v in loop}, key=lambda v: v.serial)

    def _loops(self) -> list[tuple[Variable, ...]]:
        folds = self.reductions + self.scans
        return [store.domain for store in self._all_stores] + [fold.loop for fold in folds]

    def _divisions(self) -> list[Division]:
        found: dict[Division, None] = {}
        stack = [e.index for e in self.expressions] + [store.address for store in self._all_stores]
        while stack:
            for atom, _ in stack.pop().terms:
                if isinstance(atom, Division) and atom not in found:
                    found[atom] = None
                    stack.append(atom.index)
        return list(found)

    def indices(self) -> Iterator[Index]:
        yield from (
            e.index for e in self.expressions if e.index.terms or not is_zero(e.index.offset)
        )
        yield from (store.address for store in self._all_stores)
        yield from (division.index for division in self._divisions())

    @cached_property
    def wide(self) -> bool:
        """Whether indices need 64 bits. The margin covers a loop's last step past its end."""
        sums = (
            greatest(index.offset, -index.offset)
            + sum(abs(factor) * atom.high for atom, factor in index.terms)
            for index in self.indices()
        )
        sizes = (self.window[node].size for node in self.inputs + self.outputs)
        extents = (expression.number for expression in self.having(Term.INSIDE))
        numbers = (*sums, *sizes, *extents, *map(points, self._loops()))
        return any(number >= 2**31 - 2**24 for number in numbers)

    def takes_offset(self, index: Index, node: int | None) -> bool:
        """A part of an array has an offset even if that is zero, since the next may start later."""
        if not is_zero(index.offset):
            return True
        return node is not None and estimate(index.bounds()[1]) + 1 < estimate(
            self.window[node].size
        )

    @cached_property
    def unrolled_extents(self) -> set[int]:
        """Small strides that unrolling has already specialised the kernel on."""
        atoms = (atom for index in self.indices() for atom, _ in index.terms)
        most = max((atom.low for atom in atoms if isinstance(atom, Unrolled)), default=0)
        return {most + 1}

    def join_variables(self) -> None:
        """Turn each pair of loops that only ever count together into one loop."""
        while pair := self._joinable():
            outer, inner = pair
            holders: list[Expression | Division] = [*self.expressions, *self._divisions()]
            for holder in holders:
                if holder.index.terms:
                    holder.index = _without(holder.index, outer)
            for store in self._all_stores:
                store.address = _without(store.address, outer)
                store.domain = tuple(v for v in store.domain if v is not outer)
            for reduction in self.reductions:
                reduction.loop = tuple(v for v in reduction.loop if v is not outer)
            inner.high = outer.extent * inner.extent - 1
            inner.uses |= outer.uses
            inner.names += outer.names

    def _joinable(self) -> tuple[Variable, Variable] | None:
        variables = self.variables
        if len(variables) < 2:
            return None
        loops = {uses_of(loop) for loop in self._loops()}
        sums = [dict(terms) for terms in {index.terms for index in self.indices()}]
        for inner in reversed(variables):
            for outer in variables:
                both = inner.uses | outer.uses
                if (
                    outer is not inner
                    and all(loop & both in (0, both) for loop in loops)
                    and all(same(s.get(outer, 0), s.get(inner, 0) * inner.extent) for s in sums)
                ):
                    return outer, inner
        return None

    def clashes(self, output: int, source: int) -> bool:
        """Whether one point might read an element of `source` that another writes to `output`.

        That is what matters if the two share a buffer.
        """
        stores = [store for store in self.stores if store.node == output]
        loads = [load for load in self.loads if load.source == source]
        if loads and any(store.collides for store in stores):
            return True
        folds = (child for fold in self.reductions for child in fold.children)
        folded = set(reachable(folds)) if loads else set()
        written = [store.address.folded() for store in stores]
        for load in loads:
            address = load.index.folded()
            own = load not in folded and address in set(written)
            if not own and not all(disjoint(address, other) for other in written):
                return True
        return False


def _without(index: Index, variable: Variable) -> Index:
    return Index(tuple(term for term in index.terms if term[0] is not variable), index.offset)


def disjoint(first: Index, second: Index) -> bool:
    """True only if no value of one index is ever a value of the other."""
    (low, high), (other_low, other_high) = first.bounds(), second.bounds()
    if _apart(low, high, other_low, other_high):
        return True
    # Modulo a stride, the larger strides vanish and what is left may still be two separate ranges.
    factors = sorted({abs(factor) for _, factor in first.terms + second.terms}, reverse=True)
    for count in range(1, len(factors) + 1):
        modulus = common_divisor(factors[:count])
        low, high = first.split(modulus)[1].bounds()
        other_low, other_high = second.split(modulus)[1].bounds()
        within = estimate(high) < estimate(modulus) and estimate(other_high) < estimate(modulus)
        if within and _apart(low, high, other_low, other_high) and high < modulus > other_high:
            return True
    return False


def _apart(low: int, high: int, other_low: int, other_high: int) -> bool:
    return below(high, other_low) or below(other_high, low)
