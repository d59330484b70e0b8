"""Integers that stand for a window's offsets and lengths while it is lowered.

A `Symbol` has the value that this window gives it, and knows how that follows from the window's
numbers. The planner computes with symbols as it does with ints, and each test that it makes on one
is noted in `Facts`. Wherever those facts hold again it would do just the same, so the plan holds
too, and its sizes are the symbols' formulas.

A `Symbol` is no subclass of int, so nothing can use its value unnoticed, with three exceptions. A
float made from it is an estimate. `estimate` gives the value for use in one. And a dict takes
symbols with different values for different keys with no test, so it may only serve to share work.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

from pyfuse_cl.formulas import Code, Formulas

_Terms = tuple[tuple[tuple[int, ...], int], ...]
"""A sum, in order, of products of atoms, each with its coefficient."""

_Polynomial = tuple[_Terms, int]
_UNBOUNDED = 2**63 - 1


class Facts:
    """The symbols of one lowering, and what it has found out about them."""

    def __init__(self) -> None:
        self._atoms: dict[tuple[Any, ...], int] = {}
        self._ranges: dict[_Terms, tuple[int, int]] = {}
        self._excluded: dict[tuple[_Terms, int], None] = {}
        self._fixed: list[tuple[Code, int, int]] = []

    def symbols(self, numbers: Sequence[int], kinds: Sequence[int]) -> list[int]:
        """`numbers`, with one symbol for those of each kind. Those of kind 0 stay as they are."""
        first: dict[tuple[int, int], int] = {}
        result: list[int] = []
        for slot, (number, kind) in enumerate(zip(numbers, kinds, strict=True)):
            if not kind:
                self._fixed.append((Code.IS, slot, number))
                result.append(number)
            elif (earlier := first.setdefault((kind, number), slot)) != slot:
                self._fixed.append((Code.REPEATS, slot, earlier))
                result.append(result[earlier])
            else:
                result.append(self.atom(number, Code.NUMBER, slot))
        return result

    def atom(self, value: int, *definition: Any) -> Any:
        number = self._atoms.setdefault(definition, len(self._atoms))
        return Symbol(self, (((number,), 1),), 0, value)

    def bound(self, symbol: Symbol, low: int | None, high: int | None) -> None:
        terms, scale = _reduced(symbol.terms)
        if scale < 0:
            low, high = high, low
        least, most = self._ranges.get(terms, (-_UNBOUNDED, _UNBOUNDED))
        if low is not None:
            least = max(least, -((symbol.constant - low) // scale))
        if high is not None:
            most = min(most, (high - symbol.constant) // scale)
        self._ranges[terms] = least, most

    def exclude_zero(self, symbol: Symbol) -> None:
        terms, scale = _reduced(symbol.terms)
        if symbol.constant % scale == 0:
            self._excluded[terms, -symbol.constant // scale] = None

    def formulas(self, results: Iterable[int]) -> Formulas:
        """What checks these facts for a window's numbers, and then works out `results`."""
        writer = _Writer(list(self._atoms))
        for code, slot, other in self._fixed:
            writer.emit(code, slot, other)
        for terms, (low, high) in self._ranges.items():
            writer.emit(Code.WITHIN, writer.register((terms, 0)), low, high)
        for terms, value in self._excluded:
            low, high = self._ranges.get(terms, (value, value))
            if low <= value <= high:
                writer.emit(Code.DIFFERS, writer.register((terms, 0)), value)
        table = []
        for place, result in enumerate(results):
            table.append(estimate(result))
            terms, constant = _polynomial(result)
            if terms:
                writer.emit(Code.RESULT, writer.register((terms, 0)), place, constant)
        return Formulas(writer.words, table)


class _Writer:
    """Instruction `n` leaves its result in register `n`, and nothing is worked out twice."""

    def __init__(self, atoms: Sequence[tuple[Any, ...]]) -> None:
        self.words: list[int] = []
        self._atoms = atoms
        self._registers: dict[tuple[int, ...], int] = {}
        self._atom_registers: dict[int, int] = {}

    def emit(self, code: Code, first: int, second: int = 0, third: int = 0) -> int:
        words = (int(code), first, second, third)
        if words not in self._registers:
            self._registers[words] = len(self._registers)
            self.words += words
        return self._registers[words]

    def register(self, polynomial: _Polynomial) -> int:
        terms, constant = polynomial
        total = None if terms and not constant else self.emit(Code.CONSTANT, constant)
        for atoms, coefficient in terms:
            product = self._atom(atoms[0])
            for atom in atoms[1:]:
                product = self.emit(Code.TIMES, product, self._atom(atom))
            if total is None and coefficient == 1:
                total = product
            else:
                total = self.emit(Code.CONSTANT, 0) if total is None else total
                total = self.emit(Code.PLUS, total, product, coefficient)
        assert total is not None
        return total

    def _atom(self, atom: int) -> int:
        if atom not in self._atom_registers:
            code, *operands = self._atoms[atom]
            given = operands if code is Code.NUMBER else map(self.register, operands)
            self._atom_registers[atom] = self.emit(code, *given)
        return self._atom_registers[atom]


def _reduced(terms: _Terms) -> tuple[_Terms, int]:
    """Terms with no common factor and a positive start, and what they were divided by."""
    scale = math.gcd(*[coefficient for _, coefficient in terms])
    scale = scale if terms[0][1] > 0 else -scale
    return tuple([(atoms, coefficient // scale) for atoms, coefficient in terms]), scale


def _polynomial(number: Any) -> _Polynomial:
    return (number.terms, number.constant) if type(number) is Symbol else ((), int(number))


def _comparison(strict: bool, sign: int) -> Callable[[Symbol, Any], bool]:
    def compare(self: Symbol, other: Any) -> bool:
        if isinstance(other, float):
            return sign * self.value < sign * other if strict else sign * self.value <= sign * other
        excess = (self - other) * sign + strict
        holds: bool = estimate(excess) <= 0
        if type(excess) is Symbol:
            self.facts.bound(excess, *((None, 0) if holds else (1, None)))
        return holds

    return compare


class Symbol:
    """`constant` plus `terms`, which come to `value` for the window that is being lowered."""

    __slots__ = ("constant", "facts", "terms", "value")

    def __init__(self, facts: Facts, terms: _Terms, constant: int, value: int) -> None:
        self.facts, self.terms, self.constant, self.value = facts, terms, constant, value

    def _sum(self, terms: Iterable[tuple[tuple[int, ...], int]], value: int) -> Any:
        summed: dict[tuple[int, ...], int] = {}
        for atoms, coefficient in terms:
            summed[atoms] = summed.get(atoms, 0) + coefficient
        constant = summed.pop((), 0)
        left = tuple(sorted([term for term in summed.items() if term[1]]))
        return Symbol(self.facts, left, constant, value) if left else constant

    def _all_terms(self) -> _Terms:
        return (*self.terms, ((), self.constant)) if self.constant else self.terms

    def __add__(self, other: Any) -> Any:
        if type(other) is Symbol:
            return self._sum(self._all_terms() + other._all_terms(), self.value + other.value)
        if isinstance(other, float):
            return self.value + other
        return Symbol(self.facts, self.terms, self.constant + other, self.value + other)

    def __mul__(self, other: Any) -> Any:
        if type(other) is Symbol:
            products = (
                (tuple(sorted(atoms + others)), coefficient * factor)
                for atoms, coefficient in self._all_terms()
                for others, factor in other._all_terms()
            )
            return self._sum(products, self.value * other.value)
        if isinstance(other, float):
            return self.value * other
        if not isinstance(other, int):
            return NotImplemented
        if other in (0, 1):
            return self if other else 0
        terms = tuple([(atoms, coefficient * other) for atoms, coefficient in self.terms])
        return Symbol(self.facts, terms, self.constant * other, self.value * other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    def __floordiv__(self, divisor: Any) -> Any:
        if isinstance(divisor, float):
            return self.value // divisor
        if type(divisor) is Symbol:
            return self._over_symbol(divisor)
        if divisor < 0:
            return -self // -divisor
        # What divides exactly stays outside, so that related quotients share their atom.
        whole = [(atoms, c // divisor) for atoms, c in self.terms if c % divisor == 0]
        rest = tuple([term for term in self.terms if term[1] % divisor])
        whole.append(((), self.constant // divisor))
        if rest:
            definition = (Code.OVER, (rest, self.constant % divisor), ((), divisor))
            whole += self.facts.atom(0, *definition).terms
        return self._sum(whole, self.value // divisor)

    def _over_symbol(self, divisor: Symbol) -> Any:
        if (self.terms, self.constant) == (divisor.terms, divisor.constant) and divisor:
            return 1
        value = self.value // divisor.value
        return self.facts.atom(value, Code.OVER, _polynomial(self), _polynomial(divisor))

    def __rfloordiv__(self, dividend: Any) -> Any:
        value = dividend // self.value
        if isinstance(dividend, float) or not dividend:
            return value
        return self.facts.atom(value, Code.OVER, _polynomial(dividend), _polynomial(self))

    def __mod__(self, divisor: Any) -> Any:
        return self - self // divisor * divisor

    def __rmod__(self, dividend: Any) -> Any:
        return dividend - dividend // self * self

    def __divmod__(self, divisor: Any) -> tuple[Any, Any]:
        return self // divisor, self % divisor

    def __rdivmod__(self, dividend: Any) -> tuple[Any, Any]:
        return dividend // self, dividend % self

    def __truediv__(self, other: Any) -> float:
        return self.value / estimate(other)

    def __rtruediv__(self, other: float) -> float:
        return other / self.value

    __lt__ = _comparison(True, 1)
    __le__ = _comparison(False, 1)
    __gt__ = _comparison(True, -1)
    __ge__ = _comparison(False, -1)

    def __bool__(self) -> bool:
        if self.value:
            self.facts.exclude_zero(self)
        else:
            self.facts.bound(self, 0, 0)
        return self.value != 0

    def __eq__(self, other: object) -> bool:
        return (type(other) is Symbol or isinstance(other, int)) and not self - other

    def __hash__(self) -> int:
        return hash(self.value)

    def bit_length(self) -> int:
        length = self.value.bit_length()
        if self > 0:
            self.facts.bound(self, 1 << length - 1, (1 << length) - 1)
        else:
            self.__index__()
        return length

    def __index__(self) -> int:
        self.facts.bound(self, self.value, self.value)
        return self.value

    def __float__(self) -> float:
        return float(self.value)

    def __format__(self, specification: str) -> str:
        return format(self.__index__(), specification)

    def __repr__(self) -> str:
        return repr(self.__index__())


def estimate(number: Any) -> int:
    """The present value of an int or a symbol, for a use that is right whatever it becomes."""
    value: int = number.value if type(number) is Symbol else number
    return value


def least(first: Any, second: Any) -> int:
    """`min`, with no need for the same one to be the lesser next time."""
    for symbol in (first, second):
        if type(symbol) is Symbol and type(first - second) is Symbol:
            value = min(estimate(first), estimate(second))
            terms = map(_polynomial, (first, second))
            return cast(int, symbol.facts.atom(value, Code.LEAST, *terms))
    return cast(int, first if estimate(first) <= estimate(second) else second)


def greatest(first: int, second: int) -> int:
    return -least(-first, -second)


def same(first: Any, second: Any) -> bool:
    """`==`, for a use that is right for equal numbers too if the answer is no."""
    return estimate(first) == estimate(second) and bool(first == second)


def below(first: int, second: int) -> bool:
    """`<`, for a use that is right in either case if the answer is no."""
    return estimate(first) < estimate(second) and first < second


def is_zero(number: int) -> bool:
    """Whether it is zero for every window."""
    return type(number) is int and not number


def common_divisor(numbers: Sequence[int]) -> int:
    """The greatest common divisor, which stays a symbol if it is one of the numbers."""
    divisor = math.gcd(*map(estimate, numbers))
    return next((number for number in numbers if estimate(number) == divisor), divisor)
