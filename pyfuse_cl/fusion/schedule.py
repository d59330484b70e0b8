"""What every kernel family decides: how loops become work-items, and what that costs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyfuse_cl.fusion.expression import Expression, Term, reachable
from pyfuse_cl.fusion.index import Index, Variable, points
from pyfuse_cl.fusion.kernel import Kernel, Store
from pyfuse_cl.fusion.symbols import estimate
from pyfuse_cl.fusion.tuning import ceiling, tuning_for
from pyfuse_cl.target import Target

ACCESS_BYTES = 16
"""What one work-item of a GPU should move at a time."""


@dataclass(frozen=True)
class Sweep:
    """Nested loops counted as one run of items.

    An item is `width` points along the last variable, or the fewer that are left at a row's end.
    """

    variables: tuple[Variable, ...]
    width: int = 1
    interleaved: bool = False  # lanes lie a row's vectors apart, so unaligned accesses coalesce
    exact: bool = False  # `width` divides the row, so the kernel needs no code for a remainder
    strip: int = 0  # if set, items run down strips this many wide: a tile for a transposed read

    @property
    def extent(self) -> int:
        return self.variables[-1].extent if self.variables else 1

    @property
    def vectors(self) -> int:
        return self.extent // self.width

    @property
    def row_items(self) -> int:
        return ceiling(self.extent, self.width)

    @property
    def rows(self) -> int:
        return points(self.variables[:-1])

    @property
    def items(self) -> int:
        strip = self.strip or 1
        return self.rows * ceiling(self.row_items, strip) * strip


@dataclass(frozen=True, kw_only=True)
class Schedule:
    kernel: Kernel
    template: str  # its file in templates/
    group_size: int
    phases: tuple[int, ...]  # work-groups in each launch
    seconds: float  # estimated, for all of them
    bytes_moved: int
    constants: int  # a bound on the sizes that the loops take as arguments
    jobs: tuple[str, ...] = ()  # the template's `<%def>` for each launch, if not its whole text
    sizes: Mapping[str, int] = field(default_factory=dict)  # arguments that it may ask for by name
    scratch: tuple[int, ...] = ()  # bytes of each buffer that carries results between launches
    exchanges: Mapping[Hashable, int] = field(default_factory=dict)  # bytes of local memory, by use
    in_flight: int = 1  # independent sums of a work-item, each of which hides latency as one would
    overwrites: bool = True  # each point's loads come before its stores, in one work-item
    packable: bool = True  # it can share a launch with independent kernels

    def may_overwrite(self, source: int) -> bool:
        return self.overwrites or source not in self.kernel.inputs


Sample = Callable[[Any, Any, Any], list[Any]]
"""A program that `doctor` checks a device with. It takes NumPy or this library, a matrix of small
whole float32 numbers, and a vector of positions along its rows."""

Access = tuple[Index, int, int]
"""An address, the bytes of an element, and the elements in the array."""


def accesses(kernel: Kernel, roots: Iterable[Expression], stores: Iterable[Store]) -> list[Access]:
    loads = [(e.index, e.source) for e in reachable(roots) if e.term is Term.LOAD]
    return [
        (index, kernel.window[node].dtype.itemsize, kernel.window[node].size)
        for index, node in loads + [(store.address, store.node) for store in stores]
    ]


def aligned(index: Index, variable: Variable, width: int) -> bool:
    """Whether the vector at each multiple of `width` along `variable` starts on a boundary."""
    rest = index.folded()
    return (
        index.stride(variable) == 1
        and rest.offset % width == 0
        and all(factor % width == 0 for atom, factor in rest.terms if atom is not variable)
    )


def store_runs(stores: Iterable[Store]) -> list[list[Store]]:
    """The stores, with those that fill one aligned vector at each point, such as a complex number's
    two parts, together."""
    by_node: dict[int, list[Store]] = {}
    for store in stores:
        by_node.setdefault(store.node, []).append(store)
    runs: list[list[Store]] = []
    for own in by_node.values():
        own.sort(key=lambda store: store.address.folded().offset)
        first, count = own[0].address.folded(), len(own)
        whole = (
            count in (2, 4)
            and not own[0].collides
            and all(store.address.folded() == first.shifted(k) for k, store in enumerate(own))
            and all(n % count == 0 for n in (first.offset, *(f for _, f in first.terms)))
        )
        runs += [own] if whole else [[store] for store in own]
    return runs


def innermost_choices(variables: Sequence[Variable], touched: Sequence[Access]) -> list[Variable]:
    """The variables that are worth trying as the one that vectors run along."""
    dense = [
        v for v in variables[:-1] if any(index.stride(v) in (1, -1) for index, _, _ in touched)
    ]
    longest = max(variables, key=lambda v: estimate(v.extent))
    return list(dict.fromkeys([variables[-1], *dense[-2:], longest]))


def dividing_width(extent: int, most: int) -> int:
    """The widest vector that leaves nothing over, up to `most`, which is a power of two."""
    while extent % most:
        most //= 2
    return most


def sweep_along(
    inner: Variable, variables: Sequence[Variable], touched: Sequence[Access], target: Target
) -> Sweep:
    """The widest vectors that suit these accesses, with `inner` as the last variable."""

    def reach(variable: Variable) -> int:
        return sum(abs(estimate(index.factor(variable))) for index, _, _ in touched)

    order = (*sorted((v for v in variables if v is not inner), key=reach, reverse=True), inner)
    lanes = tuning_for(target).lanes
    if target.kind == "cpu":
        return Sweep(order, lanes)
    varying = [(index, size) for index, size, _ in touched if index.uses & inner.uses]
    width = min(lanes, ACCESS_BYTES // max((size for _, size in varying), default=4))
    if len(order) > 1 and inner.extent < 2 * width:  # or most points would be left over
        width = dividing_width(inner.extent, width)
    fitting = sum(aligned(index, inner, width) for index, _ in varying)
    return Sweep(order, width, interleaved=2 * fitting < len(varying))
