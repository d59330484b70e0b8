"""Makes the index maps of one kernel, and pushes them through layouts."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from pyfuse_cl.fusion.expression import Expression, Lookup
from pyfuse_cl.fusion.index import Assumed, Atom, Division, Index, Unrolled, Variable
from pyfuse_cl.fusion.kernel import UnfusableError
from pyfuse_cl.fusion.symbols import greatest, is_zero, same
from pyfuse_cl.layout import Layout, Shape

AtomType = TypeVar("AtomType", bound=Atom)
MOST_NESTED_DIVISIONS = 128  # written out as a tree, which each reshape of a transpose doubles


class Refactor(Exception):
    """Counting to `extent` with two variables, the inner to `inner`, would avoid a division."""

    def __init__(self, extent: int, inner: int) -> None:
        self.extent, self.inner = extent, inner


def _runs(shape: Shape, strides: Shape) -> tuple[tuple[int, int], ...]:
    """(extent, stride) from the innermost axis out, with axes that continue each other joined."""
    runs: list[tuple[int, int]] = []
    for extent, stride in zip(reversed(shape), reversed(strides), strict=True):
        if extent == 1:
            continue
        if runs and stride == runs[-1][0] * runs[-1][1]:
            runs[-1] = (runs[-1][0] * extent, runs[-1][1])
        else:
            runs.append((extent, stride))
    return tuple(runs)


class Indexer:
    """Equal requests give the same atom, which is what lets expressions be shared."""

    def __init__(self, inner_extents: Mapping[int, int], may_refactor: bool) -> None:
        self._inner_extents = inner_extents
        self._may_refactor = may_refactor
        self._atoms: dict[tuple[Any, ...], Any] = {}
        self._addresses: dict[tuple[Shape, Shape, Index], Index] = {}
        self.variables: list[Variable] = []

    def _atom(self, kind: Callable[..., AtomType], *fields: Any) -> AtomType:
        key = (kind, *fields)
        if key not in self._atoms:
            self._atoms[key] = kind(len(self._atoms), *fields)
        atom: AtomType = self._atoms[key]
        return atom

    def _variable(self, extent: int, taken: int) -> Variable:
        """Loops of one extent share a counter where they can, so that they can share a pass."""
        alike = [variable for variable in self.variables if same(variable.extent, extent)]
        for variable in alike:
            if not variable.uses & taken:
                return variable
        variable = self._atom(Variable, 0, extent - 1, 1 << len(self.variables))
        variable.names.append((extent, len(alike)))
        self.variables.append(variable)
        return variable

    def sweep(self, shape: Iterable[int], taken: int = 0) -> tuple[tuple[Variable, ...], Index]:
        """Variables outside `taken` that visit `shape`, and the position in C order."""
        variables: list[Variable] = []
        position = Index()
        extents = [extent for extent in shape if extent > 1]
        while extents:
            extent = extents.pop(0)
            if inner := self._inner_extents.get(extent):
                extents[:0] = [extent // inner, inner]
                continue
            variables.append(self._variable(extent, taken))
            taken |= variables[-1].uses
            position = Index.of(variables[-1]).plus(position, extent)
        return tuple(variables), position

    def unroll(self, position: Index, variables: Iterable[Variable]) -> list[Index]:
        """`position` at every value of these variables, in C order."""
        positions = [position]
        for variable in variables:
            factor = position.factor(variable)
            values = [self._atom(Unrolled, value, value, 0) for value in range(variable.extent)]
            positions = [
                old.plus(Index.of(variable), -factor).plus(
                    Index.of(value), factor * bool(value.low)
                )
                for old, value in itertools.product(positions, values)
            ]
        return positions

    def assume(self, index: Index, extent: int) -> Index:
        """`index`, for a result that matters only where it lies in `[0, extent)`."""
        if extent == 1:
            return Index()
        if index.within(extent):
            return index
        index = index.unassumed()
        return Index.of(self._atom(Assumed, 0, extent - 1, index.uses, index))

    def lookup(self, source: Expression, extent: int) -> Index:
        return Index.of(self._atom(Lookup, 0, extent - 1, source.uses, source))

    def divide(self, index: Index, divisor: int) -> tuple[Index, Index]:
        """Floor quotient and remainder."""
        quotient, rest = index.split(divisor)
        if rest.within(divisor):
            return quotient, rest
        # Keep the innermost terms out of the division, so that they stay vector accesses.
        for step in sorted({abs(factor) for _, factor in rest.terms}, reverse=True):
            if step > 1 and divisor % step == 0:
                steps, inner = rest.split(step)
                if inner.within(step):
                    carry, steps = self.divide(steps, divisor // step)
                    return quotient.plus(carry), inner.plus(steps, step)
        if self._may_refactor and len(rest.terms) == 1 and not rest.offset:
            atom, factor = rest.terms[0]
            if isinstance(atom, Variable) and factor == 1 and atom.extent % divisor == 0:
                raise Refactor(atom.extent, divisor)
        plain = rest.unassumed()
        most = greatest(plain.bounds()[1], 0) // divisor
        nested = 1 + sum(atom.nested for atom, _ in plain.terms if isinstance(atom, Division))
        if nested > MOST_NESTED_DIVISIONS:
            raise UnfusableError("the indices would take too many divisions")
        carry = Index.of(self._atom(Division, 0, most, plain.uses, plain, divisor, False, nested))
        remainder = self._atom(Division, 0, divisor - 1, plain.uses, plain, divisor, True, nested)
        carry = self.assume(carry, rest.bounds()[1] // divisor + 1)
        return quotient.plus(carry), Index.of(remainder)

    def address(self, layout: Layout, position: Index) -> Index:
        """Where the element at this C-order position of `layout` is stored."""
        key = (layout.shape, layout.strides, position)
        address = self._addresses.get(key)
        if address is None:
            address = self._addresses[key] = self._along(_runs(*key[:2]), position)
        return address if is_zero(layout.offset) else address.shifted(layout.offset)

    def _along(self, runs: tuple[tuple[int, int], ...], position: Index) -> Index:
        if len(runs) == 1 and runs[0][1] == 1:
            return position
        address = Index()
        for extent, stride in runs[:-1]:
            position, coordinate = self.divide(position, extent)
            address = address.plus(coordinate, stride)
        return address.plus(position, runs[-1][1]) if runs else address

    def locate(
        self, region: Layout, address: Index
    ) -> tuple[list[tuple[Index, int]], Index] | None:
        """The inverse of `address`: tests `0 <= index < extent`, and the position if all pass.

        None if the region's axes interleave, which no slice or reshape brings about.
        """
        runs = _runs(region.shape, region.strides)
        weights = [math.prod(extent for extent, _ in runs[:axis]) for axis in range(len(runs))]
        start = region.offset + sum((extent - 1) * min(stride, 0) for extent, stride in runs)
        span = sum((extent - 1) * abs(stride) for extent, stride in runs)
        tests: list[tuple[Index, int]] = []
        position = Index()
        axes = sorted(zip(runs, weights, strict=True), key=lambda axis: -abs(axis[0][1]))
        for (extent, stride), weight in axes:
            step = abs(stride)
            span -= (extent - 1) * step
            if span >= step:
                return None
            first, start = divmod(start, step)
            if start + span >= step:  # the inner axes would carry: count from the region's corner
                address, first, start = address.shifted(step - start), first + 1, 0
            coordinate, address = self.divide(address, step)
            coordinate = coordinate.shifted(-first)
            tests.append((coordinate, extent))
            position = position.plus(self.assume(coordinate, extent), weight * stride // step)
            if stride < 0:
                position = position.shifted(weight * (extent - 1))
        tests.append((address.shifted(-start), 1))
        return tests, position
