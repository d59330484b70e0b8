"""Index maps: sums of integer atoms times constants, with ranges that let divisions cancel."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(eq=False, slots=True)
class Atom:
    """An integer in `[low, high]` that depends on the loop variables in the bit set `uses`."""

    serial: int
    low: int
    high: int
    uses: int


@dataclass(eq=False, slots=True)
class Variable(Atom):
    """A loop counter. `names` says which requests for a counter it stands for."""

    names: list[tuple[int, int]] = field(default_factory=list)

    @property
    def extent(self) -> int:
        return self.high + 1


@dataclass(eq=False, slots=True)
class Unrolled(Atom):
    """One value of an unrolled loop. Unlike an offset, it is written into the source."""


@dataclass(eq=False, slots=True)
class Assumed(Atom):
    """`index`, on the understanding that a result is discarded wherever it leaves the range."""

    index: Index


@dataclass(eq=False, slots=True)
class Division(Atom):
    """The quotient or the remainder of `max(index, 0)` by `divisor`."""

    index: Index
    divisor: int
    remainder: bool
    nested: int  # divisions in it, itself included


Terms = tuple[tuple[Atom, int], ...]


def _serial(term: tuple[Atom, int]) -> int:
    return term[0].serial


class Index(NamedTuple):
    """`offset + sum(atom * factor)`. Terms are ordered, so equal sums compare equal."""

    terms: Terms = ()
    offset: int = 0

    @staticmethod
    def of(atom: Atom) -> Index:
        return Index(((atom, 1),))

    def plus(self, other: Index, factor: int = 1) -> Index:
        """`self + other * factor`."""
        offset = self.offset + other.offset * factor
        if not factor or not other.terms:
            return Index(self.terms, offset)
        if not self.terms:
            return Index(tuple([(atom, own * factor) for atom, own in other.terms]), offset)
        factors = dict(self.terms)
        for atom, own in other.terms:
            factors[atom] = factors.get(atom, 0) + own * factor
        terms = sorted([term for term in factors.items() if term[1]], key=_serial)
        return Index(tuple(terms), offset)

    def shifted(self, amount: int) -> Index:
        return Index(self.terms, self.offset + amount)

    def factor(self, atom: Atom) -> int:
        for own, factor in self.terms:
            if own is atom:
                return factor
        return 0

    def stride(self, variable: Variable) -> int | None:
        """The step for each step of `variable`, or None if it is not constant."""
        stride = 0
        for atom, factor in self.terms:
            if atom is variable:
                stride = factor
            elif atom.uses & variable.uses:
                return None
        return stride

    @property
    def uses(self) -> int:
        uses = 0
        for atom, _ in self.terms:
            uses |= atom.uses
        return uses

    def bounds(self) -> tuple[int, int]:
        low = high = self.offset
        for atom, factor in self.terms:
            low += factor * (atom.low if factor > 0 else atom.high)
            high += factor * (atom.high if factor > 0 else atom.low)
        return low, high

    def within(self, extent: int) -> bool:
        low, high = self.bounds()
        return low >= 0 and high < extent

    def unassumed(self) -> Index:
        """The same integer, with the bounds that hold unconditionally."""
        result = self
        for atom, factor in self.terms:
            if isinstance(atom, Assumed):
                result = result.plus(Index.of(atom), -factor).plus(atom.index, factor)
        return result

    def folded(self) -> Index:
        """The same integer, with unrolled values moved into the offset."""
        result = self
        for atom, factor in self.terms:
            if isinstance(atom, Unrolled):
                terms = tuple([term for term in result.terms if term[0] is not atom])
                result = Index(terms, result.offset + atom.low * factor)
        return result

    def split(self, divisor: int) -> tuple[Index, Index]:
        """`(q, r)` with `q * divisor + r == self`, and the least `r` in `[0, divisor)`."""
        whole, rest, low = [], [], self.offset
        for atom, factor in self.terms:
            if factor % divisor:
                rest.append((atom, factor))
                low += factor * (atom.low if factor > 0 else atom.high)
            else:
                whole.append((atom, factor // divisor))
        carry = low // divisor
        return Index(tuple(whole), carry), Index(tuple(rest), self.offset - carry * divisor)


def uses_of(variables: Iterable[Variable]) -> int:
    uses = 0
    for variable in variables:
        uses |= variable.uses
    return uses


def points(variables: Iterable[Variable]) -> int:
    count = 1
    for variable in variables:
        count *= variable.high + 1
    return count
