"""Estimates of a kernel's time. They only have to rank plans and schedules."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from functools import cache

from pyfuse_cl.fusion.expression import Expression, Term, reachable
from pyfuse_cl.fusion.index import Division, Index, points, uses_of
from pyfuse_cl.fusion.kernel import Kernel, Store, UnfusableError, roots_of
from pyfuse_cl.fusion.schedule import Sweep, aligned, store_runs
from pyfuse_cl.fusion.symbols import estimate, least
from pyfuse_cl.fusion.tuning import tuning_for
from pyfuse_cl.target import Target

MAX_NESTING = 3
DIVISION_COST = 12
SCATTERED_BYTE_COST = 11


def operation_cost(expression: Expression) -> float:
    """In float32 additions, without the cost of its children."""
    if expression.term in (Term.SCALAR, Term.CONSTANT):
        return 0
    cost = expression.op.cost if expression.op else 1
    for own in (expression, *expression.arguments):
        if own.dtype.itemsize == 8:
            return 2 * cost
    return cost


def live_registers(kernel: Kernel) -> int:
    """The most 32-bit words that one point holds at once, if it computes in the source's order."""
    held = set(roots_of(kernel.stores))
    most = words = sum(map(_words, held))
    for expression in reversed(kernel.expressions):
        fresh = set(expression.children) - held
        words += sum(map(_words, fresh)) - _words(expression)
        held |= fresh
        most = max(most, words)
    return most


def _words(expression: Expression) -> int:
    return 0 if not expression.uses else 2 if expression.dtype.itemsize == 8 else 1


class Work:
    """Counts the additions that a loop is worth, given how its vectors lie."""

    def __init__(self, target: Target, sweep: Sweep, known: Container[Expression] = ()) -> None:
        self._known = known
        self._cpu = target.kind == "cpu"
        self._lanes = tuning_for(target).lanes
        self._sweep = sweep
        self._inner = sweep.variables[-1] if sweep.variables else None
        self._along = self._inner.uses if self._inner else 0
        # What an operation costs each point. On a GPU, a scalar one is shared by a vector's lanes.
        self._vector_share, self._scalar_share = 1.0, 1 / sweep.width
        if self._cpu:  # The points that are left at the end of a row run one at a time.
            extent = estimate(sweep.extent)
            left = extent % sweep.width if sweep.width > 1 else extent
            self._vector_share = self._scalar_share = 1 + left / extent * (self._lanes / 2 - 1)

    def of_loop(
        self, roots: Sequence[Expression], stores: Iterable[Store], outside: int, depth: int = 0
    ) -> float:
        """For one point of a loop. What varies only with `outside` is computed before it."""
        if depth > MAX_NESTING:
            raise UnfusableError("reductions would be nested too deeply")
        total = sum(self._store(run) for run in store_runs(stores))
        inside = reachable(roots, lambda e: e.term is not Term.REDUCE and e.uses & ~outside != 0)
        for expression in inside:
            if not expression.uses & ~outside or expression in self._known:
                continue
            if expression.term is Term.REDUCE:
                total += self._of_reduction(expression, outside, depth)
            elif expression.term is Term.LOAD:
                total += self._access(expression.index, expression.dtype.itemsize)
            else:
                total += operation_cost(expression) * self._share(expression.uses)
        return total

    def of_position(self, roots: Sequence[Expression]) -> float:
        """For one point that is known only by its position in C order."""
        divisions = len(self._sweep.variables[1:])
        return self.of_loop(roots, (), 0) + DIVISION_COST * divisions * self._share(0)

    def _of_reduction(self, reduction: Expression, outside: int, depth: int) -> float:
        """For one serial evaluation, and what is lifted out of its loop."""
        own = uses_of(reduction.loop)
        body = reachable(reduction.children, lambda e: e.uses & own != 0)
        term = self.of_loop(reduction.children, (), ~own, depth + 1) + self._share(reduction.uses)
        lifted = [e for e in body if not e.uses & own]
        return term * points(reduction.loop) + self.of_loop(lifted, (), outside, depth + 1)

    def _share(self, uses: int) -> float:
        return self._vector_share if uses & self._along else self._scalar_share

    def _store(self, run: list[Store]) -> float:
        address, itemsize = run[0].address, run[0].value.dtype.itemsize
        stride = address.stride(self._inner) if self._inner else 0
        if self._cpu or stride is None or abs(stride) <= len(run):
            return self._access(address, itemsize) * (len(run) if self._cpu else 1)
        # A GPU's first cache gathers scattered reads, but passes each piece of a write on.
        return SCATTERED_BYTE_COST * min(itemsize * abs(stride), 32)

    def _access(self, index: Index, itemsize: int) -> float:
        cost, uses = 0.0, 0
        for atom, _ in index.terms:
            uses |= atom.uses
            if isinstance(atom, Division):
                cost += DIVISION_COST * self._share(atom.uses)
        if self._inner is None or not uses & self._along:
            return cost + self._share(0) * (1 if self._cpu else 4)
        stride = index.stride(self._inner)
        if self._cpu:
            if stride is None or estimate(stride) not in (1, -1, 2):
                return 4 * cost + 24
            return 4 * cost + itemsize / 2 * abs(estimate(stride)) * self._vector_share
        apart = itemsize * abs(stride) if stride else 32
        if not (self._sweep.interleaved or aligned(index, self._inner, self._sweep.width)):
            apart *= self._sweep.width
        return cost + min(max(apart, 4), 24 if self._sweep.strip else 96)


def footprint(
    kernel: Kernel,
    roots: Iterable[Expression],
    stores: Iterable[Store],
    known: Container[Expression] = (),
) -> int:
    """Bytes that a pass moves, if what it reads twice comes from a cache the second time."""
    touched: dict[int, int] = {}
    variables = kernel.variables
    reach = cache(lambda uses: points([own for own in variables if own.uses & uses]))
    for load in reachable(roots, (lambda e: e not in known) if known else None):
        if load.term is Term.LOAD:
            touched[load.source] = touched.get(load.source, 0) + reach(load.uses)
    for store in stores:
        touched[store.node] = touched.get(store.node, 0) + points(store.domain)
    nodes = kernel.window
    return sum(least(n, nodes[at].size) * nodes[at].dtype.itemsize for at, n in touched.items())


def launch_seconds(target: Target, bytes_moved: float, work: float, items: int) -> float:
    """One launch of `items` work-items. Memory and arithmetic overlap, though not perfectly."""
    tuning = tuning_for(target)
    units = min(target.compute_units, items / tuning.busy_items)
    moving = bytes_moved / tuning.bytes_per_second / units
    computing = work / tuning.additions_per_second / units
    return tuning.launch_seconds + max(moving, computing) + min(moving, computing) / 4
