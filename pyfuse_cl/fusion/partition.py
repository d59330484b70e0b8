"""Divides a window into blocks: poses it to the search, and applies the streams' options."""

from __future__ import annotations

import graphlib
import heapq
import math
from collections.abc import Sequence

from pyfuse_cl.fusion.clusters import feeds_densely, large_clusters, pieces
from pyfuse_cl.fusion.cost import launch_seconds
from pyfuse_cl.fusion.evaluator import order_matters
from pyfuse_cl.fusion.fusers import fuse
from pyfuse_cl.fusion.schedule import Schedule
from pyfuse_cl.fusion.search import Block, external_inputs, search
from pyfuse_cl.fusion.window import SCALAR, Window, excerpt
from pyfuse_cl.graph import Instruction
from pyfuse_cl.target import Target

LONGEST_CHAIN = 256  # ops that are joined without pricing


class WindowProblem:
    """A window as the search sees it."""

    def __init__(self, window: Window, target: Target) -> None:
        self.window, self.target = window, target
        self._inputs = [tuple({source for source in n.inputs if source != SCALAR}) for n in window]
        self.ops = [position for position, node in enumerate(window) if node.computed]
        self.readers: list[list[int]] = [[] for _ in window]
        for op in self.ops:
            for source in self._inputs[op]:
                self.readers[source].append(op)

    def inputs(self, op: int) -> Sequence[int]:
        return self._inputs[op]

    def instruction(self, op: int) -> Instruction:
        instruction = self.window[op].instruction
        assert instruction is not None
        return instruction

    def kept(self, op: int) -> bool:
        return self.window[op].keep

    def repeatable(self, op: int) -> bool:
        return not (self.instruction(op).routine or order_matters(self.instruction(op)))

    def block(self, members: Sequence[int]) -> Block:
        """These ops, storing whatever is needed outside them."""
        inside = set(members)
        outputs = [op for op in members if self.kept(op) or not inside.issuperset(self.readers[op])]
        return Block(tuple(members), frozenset(outputs))

    def schedule(self, block: Block) -> Schedule | str:
        """The block's kernel, or the reason that it cannot be one."""
        if len(block.members) > 1:
            for op in block.members:
                options = self.window[op].options
                if not (options.fuse and options.reorder):
                    return "fuse=False" if not options.fuse else "reorder=False"
        return fuse(excerpt(self.window, *block)[0], self.target)

    def price(self, block: Block) -> float | None:
        schedule = self.schedule(block)
        if isinstance(schedule, str):
            return None
        # Storing what no buffer can hold is allowed, so that the search can work its way out of it.
        limit = self.target.max_buffer_bytes
        return (schedule.seconds + self._copying_seconds(schedule)) * (
            4 if any(self.window[v].nbytes > limit for v in block.outputs) else 1
        )

    def _copying_seconds(self, schedule: Schedule) -> float:
        """A kernel that cannot overwrite what it reads must write its part into a whole copy."""
        kernel = schedule.kernel
        copied = [kernel.window[x] for x in kernel.bases.values() if not schedule.may_overwrite(x)]
        sizes = [base.nbytes for base in copied if not base.keep]
        return sum(launch_seconds(self.target, 2 * nbytes, 0, nbytes) for nbytes in sizes)


def partition(problem: WindowProblem) -> list[Block]:
    """Blocks that compute the window's kept values, in an order in which they can run."""
    window, readers = problem.window, problem.readers
    clusters = large_clusters(window, problem.ops, readers)
    clustered = {op for cluster in clusters for op in cluster}
    groups = [chain for chain in _chains(problem) if chain[0] not in clustered]
    for cluster in clusters:
        groups += pieces(window, cluster, readers, problem.target)
    seeds = _in_order(problem, [problem.block(members) for members in groups])
    return search(problem, [piece for seed in seeds for piece in _legal_pieces(problem, seed)])


def _in_order(problem: WindowProblem, blocks: Sequence[Block]) -> list[Block]:
    """In the order of their last ops, but each after those that it reads."""
    by_last = {block.members[-1]: block for block in blocks}
    producer = {value: last for last, block in by_last.items() for value in block.outputs}
    sorter = graphlib.TopologicalSorter[int]()
    for last, block in by_last.items():
        sorter.add(last, *(producer[v] for v in external_inputs(problem, block) if v in producer))
    sorter.prepare()
    ready: list[int] = []
    ordered = []
    while sorter.is_active():
        for last in sorter.get_ready():
            heapq.heappush(ready, last)
        last = heapq.heappop(ready)
        sorter.done(last)
        ordered.append(by_last[last])
    return ordered


def _chains(problem: WindowProblem) -> list[list[int]]:
    """The merges that need no pricing, in the order of their last ops.

    An elementwise op whose value is only read, element for element, by one chain of elementwise ops
    joins that chain: it saves a pass and a launch, and can make no cycle. Under `reorder=False` the
    chains are instead the runs of neighbours in program order.
    """
    window, readers = problem.window, problem.readers
    chain_of: dict[int, list[int]] = {}
    chains: list[list[int]] = []
    following = None
    for op in reversed(problem.ops):
        options = window[op].options
        chain: list[int] | None = None
        if options.fuse and not options.reorder:
            if following is not None and _neighbours(problem, op, following):
                chain = chain_of[following]
        elif options.fuse and not window[op].keep and feeds_densely(window, op, readers[op]):
            first, *others = (chain_of[reader] for reader in readers[op])
            chain = first if all(other is first for other in others) else None
        if chain is None or len(chain) >= LONGEST_CHAIN:
            chains.append(chain := [])
        chain.append(op)
        chain_of[op] = chain
        following = op
    return [chain[::-1] for chain in reversed(chains)]


def _neighbours(problem: WindowProblem, op: int, following: int) -> bool:
    own, other = problem.window[op].options, problem.window[following].options
    spaces = (math.prod(problem.instruction(position).shape) for position in (op, following))
    return own._replace(after_break=False) == other and len(set(spaces)) == 1


def _legal_pieces(problem: WindowProblem, seed: Block) -> list[Block]:
    """The seed, halved until each piece is within the target's limits."""
    pieces: list[Block] = []
    stack = [seed]
    while stack:
        block = stack.pop()
        members = block.members
        if len(members) == 1 or not isinstance(
            fuse(excerpt(problem.window, *block)[0], problem.target), str
        ):
            pieces.append(block)
        else:
            half = len(members) // 2
            stack += [problem.block(members[half:]), problem.block(members[:half])]
    return pieces
