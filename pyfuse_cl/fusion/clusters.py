"""Groups large graphs of elementwise ops by counting, where pricing each merge would take seconds.

A *cluster* is a connected set of ops that read each other element for element, and whose values
reach the same ops of other kinds. Any part of it is a kernel but for the limits on a kernel's size.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Sequence

from pyfuse_cl.fusion.evaluator import MAX_EXPRESSIONS
from pyfuse_cl.fusion.fusers import MAX_BUFFERS, argument_limit
from pyfuse_cl.fusion.window import SCALAR, Window
from pyfuse_cl.graph import Instruction, Kind
from pyfuse_cl.layout import is_c_ordered
from pyfuse_cl.operation import always_unrolled
from pyfuse_cl.target import Target

# With fewer ops than these, pricing is quick enough, and may find a better plan.
LEAST_CLUSTER = 48
LEAST_CLUSTERED = 128  # in all the clusters of a window
FILL = 7 / 8  # of a kernel's limits; the rest is for its sizes, and for what the search adds

Readers = Sequence[Sequence[int]]
"""For each node, the ops that read it."""


def _is_elementwise(own: Instruction) -> bool:
    """A fold of a few terms is written out, so it too needs no loop of its own."""
    if own.kind is Kind.REDUCE and own.fold in ("sum", "prod", "min", "max"):
        return always_unrolled(math.prod([own.shape[axis] for axis in own.axes]), own.size)
    return own.kind is Kind.MAP


def feeds_densely(window: Window, op: int, readers: Sequence[int]) -> bool:
    """Whether an op is elementwise, and is read only element for element, by maps."""
    node = window[op]
    if node.instruction is None or not _is_elementwise(node.instruction):
        return False
    for reader in readers:
        instruction, inputs, size, _, _, options = window[reader]
        assert instruction is not None
        if instruction.kind is not Kind.MAP or size != node.size or options != node.options:
            return False
        for source, operand in zip(inputs, instruction.operands, strict=True):
            if source == op and not (operand.layout and is_c_ordered(operand.layout)):
                return False
    return True


def large_clusters(window: Window, ops: Sequence[int], readers: Readers) -> list[list[int]]:
    """Each has its ops in ascending order.

    An op's *exits* are the first ops at or after it that do not feed densely. Along any path, the
    earliest exit only gets later, and until it does the exits only get fewer. So no path leaves a
    cluster and comes back, even by way of whole clusters.
    """
    exits: dict[int, int] = {}  # as bit sets
    cluster_of: dict[int, list[int]] = {}
    for op in reversed(ops):
        options, own = window[op].options, [op]
        cluster_of[op] = own
        if not (options.fuse and options.reorder and feeds_densely(window, op, readers[op])):
            exits[op] = 1 << op
            continue
        exits[op] = 0
        for reader in readers[op]:
            exits[op] |= exits[reader]
        for reader in readers[op]:
            if exits[reader] == exits[op] and cluster_of[reader] is not own:
                smaller, own = sorted((own, cluster_of[reader]), key=len)
                own += smaller
                cluster_of.update(dict.fromkeys(smaller, own))
    distinct = {id(own): own for own in cluster_of.values()}
    large = [sorted(own) for own in distinct.values() if len(own) >= LEAST_CLUSTER]
    return large if sum(map(len, large)) >= LEAST_CLUSTERED else []


def pieces(
    window: Window, cluster: Sequence[int], readers: Readers, target: Target
) -> Iterator[list[int]]:
    """A cluster in parts that are within a kernel's limits, from the last to run to the first."""
    left = set(cluster)
    while left:
        ops: list[int] = []
        fitting, expressions, scalar_bytes = 1, 0, 0
        for op, buffers in _backwards(window, left, readers):
            ops.append(op)
            instruction, inputs = window[op][:2]
            assert instruction is not None
            expressions += 1
            for source, (dtype, _) in zip(inputs, instruction.operands, strict=True):
                scalar_bytes += max(dtype.itemsize, 4) if source == SCALAR else 0
                expressions += source == SCALAR or window[source].dtype != dtype
            # The count of buffers falls again as ops that compute the inputs join.
            if buffers > 2 * MAX_BUFFERS or expressions + buffers > FILL * MAX_EXPRESSIONS:
                break
            arguments = 8 * buffers + scalar_bytes
            if buffers <= MAX_BUFFERS and arguments <= FILL * argument_limit(target):
                fitting = len(ops)
        left.difference_update(ops[:fitting])
        yield sorted(ops[:fitting])


def _backwards(window: Window, ops: set[int], readers: Readers) -> Iterator[tuple[int, int]]:
    """Each op after its readers, with the buffers that a kernel of all so far would take.

    The next is one that adds the fewest and, of those, whose new inputs will serve the most ops.
    """
    sources = {op: set(window[op].inputs) - {SCALAR} for op in ops}
    waiting = {op: len(ops.intersection(readers[op])) for op in ops}  # readers still to come
    stored = {op for op in ops if window[op].keep or waiting[op] < len(readers[op])}
    inputs: set[int] = set()

    def entry(op: int) -> tuple[int, int, int]:
        fresh = sources[op] - inputs
        added = len(fresh) + (op in stored) - (op in inputs)
        return added, -sum([waiting.get(source, 0) for source in fresh]), -op

    ready = {op for op in ops if not waiting[op]}
    queue = sorted(map(entry, ready))
    buffers = 0
    while queue:
        added, _, negated = heapq.heappop(queue)
        if (op := -negated) not in ready:
            continue
        ready.remove(op)
        buffers += added
        yield op, buffers
        changed = {reader for source in sources[op] - inputs for reader in readers[source]}
        inputs |= sources[op]
        for source in sources[op] & ops:
            waiting[source] -= 1
            if not waiting[source]:
                ready.add(source)
                changed.add(source)
        for other in changed & ready:
            heapq.heappush(queue, entry(other))
