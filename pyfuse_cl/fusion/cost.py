"""Estimates of a kernel's time. They only have to rank plans and schedules."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence

from pyfuse_cl.fusion.expression import Expression, Term, reachable
from pyfuse_cl.fusion.index import Division, Index, Variable, points, uses_of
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
    widest = max(e.dtype.itemsize for e in (expression, *expression.arguments))
    return (expression.op.cost if expression.op else 1) * (2 if widest == 8 else 1)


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

    def _varies(self, uses: int) -> bool:
        return self._inner is not None and uses & self._inner.uses != 0

    def _share(self, uses: int) -> float:
        """What an operation costs each point: a scalar one is shared by a vector's lanes."""
        width = self._sweep.width
        if not self._cpu:
            return 1 if self._varies(uses) else 1 / width
        # The points that are left at the end of a row run one at a time.
        extent = estimate(self._sweep.extent)
        left = extent % width if width > 1 else extent
        return 1 + left / extent * (self._lanes / 2 - 1)

    def _store(self, run: list[Store]) -> float:
        address, itemsize = run[0].address, run[0].value.dtype.itemsize
        stride = address.stride(self._inner) if self._inner else 0
        if self._cpu or stride is None or abs(stride) <= len(run):
            return self._access(address, itemsize) * (len(run) if self._cpu else 1)
        # A GPU's first cache gathers scattered reads, but passes each piece of a write on.
        return SCATTERED_BYTE_COST * min(itemsize * abs(stride), 32)

    def _access(self, index: Index, itemsize: int) -> float:
        divisions = [atom for atom, _ in index.terms if isinstance(atom, Division)]
        cost = sum(DIVISION_COST * self._share(atom.uses) for atom in divisions)
        if self._inner is None or not self._varies(index.uses):
            return cost + self._share(0) * (1 if self._cpu else 4)
        stride = index.stride(self._inner)
        if self._cpu:
            if stride is None or estimate(stride) not in (1, -1, 2):
                return 4 * cost + 24
            return 4 * cost + itemsize / 2 * abs(estimate(stride)) * self._share(index.uses)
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
    for load in reachable(roots, lambda e: e not in known):
        if load.term is Term.LOAD:
            touched[load.source] = touched.get(load.source, 0) + _reach(load.uses, variables)
    for store in stores:
        touched[store.node] = touched.get(store.node, 0) + points(store.domain)
    nodes = kernel.window
    return sum(least(n, nodes[at].size) * nodes[at].dtype.itemsize for at, n in touched.items())


def _reach(uses: int, variables: Sequence[Variable]) -> int:
    return points(variable for variable in variables if variable.uses & uses)


def launch_seconds(target: Target, bytes_moved: float, work: float, items: int) -> float:
    """One launch of `items` work-items. Memory and arithmetic overlap, though not perfectly."""
    tuning = tuning_for(target)
    units = min(target.compute_units, items / tuning.busy_items)
    moving = bytes_moved / tuning.bytes_per_second / units
    computing = work / tuning.additions_per_second / units
    return tuning.launch_seconds + max(moving, computing) + min(moving, computing) / 4
