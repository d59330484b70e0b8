"""The block-merging search. It knows a graph and a price, and nothing of arrays or kernels."""

from __future__ import annotations

import heapq
import math
import random
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from pyfuse_cl.fusion.precedence import Precedence

NEIGHBOURS = 8  # of each kind that a block tries, nearest first: this keeps the search near linear
PRICED_AT_ONCE = 24  # ops; moves on larger blocks wait until the cheaper ones have been made
RESTARTED_BLOCKS = 12  # a graph this small is searched again, with its moves in other orders
RESTARTS = 6


class Block(NamedTuple):
    """Ops that run as one kernel. An op may be in several blocks, but is stored by at most one."""

    members: tuple[int, ...]  # ascending
    outputs: frozenset[int]


class Problem(Protocol):
    def inputs(self, op: int) -> Sequence[int]:
        """The values that an op reads. Those that are no block's members are given."""

    def kept(self, op: int) -> bool:
        """Whether its value must be stored even if no other block reads it."""

    def repeatable(self, op: int) -> bool:
        """Whether it may be computed in more than one block."""

    def price(self, block: Block) -> float | None:
        """The cost of a block, or None if it cannot be one kernel."""


def external_inputs(problem: Problem, block: Block) -> set[int]:
    return {value for op in block.members for value in problem.inputs(op)}.difference(block.members)


def precedence_of(problem: Problem, blocks: Sequence[Block]) -> Precedence:
    """The dependencies between blocks that are in a valid order, by their positions."""
    graph = Precedence()
    producer: dict[int, int] = {}
    for number, block in enumerate(blocks):
        graph.add(number, {producer[v] for v in external_inputs(problem, block) if v in producer})
        producer.update(dict.fromkeys(block.outputs, number))
    return graph


def search(problem: Problem, blocks: Sequence[Block]) -> list[Block]:
    """Merge and inline legal, ordered blocks until nothing saves. The result is in order."""
    prices: dict[Block, float | None] = {}
    found = [_Search(problem, blocks, prices).run()]
    if len(found[0]) > 1 and len(blocks) <= RESTARTED_BLOCKS:
        # The move that saves most may rule out two that save more together.
        found += [_Search(problem, blocks, prices, 1 + n).run() for n in range(RESTARTS)]
        return min(found, key=lambda result: sum(problem.price(block) or 0 for block in result))
    return found[0]


_INLINE = -1
_Move = tuple[int, int]  # two blocks to merge, or a block and _INLINE
_UNPRICED = -(10**6)


class _Search:
    def __init__(
        self,
        problem: Problem,
        blocks: Sequence[Block],
        prices: dict[Block, float | None],
        shuffle: int = 0,
    ) -> None:
        self._problem = problem
        self._shuffle = shuffle
        self._graph = precedence_of(problem, blocks)
        self._blocks: dict[int, Block] = {}
        self._inputs: dict[int, set[int]] = {}
        self._readers: dict[int, set[int]] = {}
        self._producer: dict[int, int] = {}
        self._absorbed: dict[int, int] = {}
        self._prices = prices
        self._heap: list[tuple[int, int, _Move]] = []
        self._queued: dict[_Move, tuple[int, int]] = {}
        for number, block in enumerate(blocks):
            self._place(number, block)

    def run(self) -> list[Block]:
        for move in sorted({move for number in self._blocks for move in self._moves(number)}):
            self._offer(move)
        while self._heap:
            priority, size, move = heapq.heappop(self._heap)
            if self._queued.get(move) != (priority, size):
                continue
            del self._queued[move]
            current = self._current(move)
            if current is None or (current != move and current in self._queued):
                continue
            if self._size(current) > size:
                self._push(current, -priority)
            elif outcome := self._outcome(current):
                rank = self._rank(current, outcome[0])
                if (self._heap and -rank > self._heap[0][0]) or -priority == _UNPRICED:
                    self._push(current, rank)
                else:
                    self._apply(current, outcome[1])
        return [self._blocks[number] for number in self._graph.order()]

    def _rank(self, move: _Move, saving: float) -> int:
        """Savings within a few percent tie. Then small blocks go first, which halves the work."""
        if self._shuffle:
            return random.Random(hash((self._shuffle, *move))).randrange(1000)
        return round(8 * math.log2(saving))

    def _current(self, move: _Move) -> _Move | None:
        """A queued move, in terms of the blocks that have since absorbed its own."""
        first, second = move
        while first in self._absorbed:
            first = self._absorbed[first]
        while second in self._absorbed:
            second = self._absorbed[second]
        if first == second or first not in self._blocks:
            return None
        if second == _INLINE:
            return first, second
        return (min(first, second), max(first, second)) if second in self._blocks else None

    def _size(self, move: _Move) -> int:
        """Ops in the blocks that a move would have to price."""
        first, second = move
        others = self._consumers(first) if second == _INLINE else (second,)
        return sum(len(self._blocks[number].members) for number in (first, *others))

    def _push(self, move: _Move, rank: int) -> None:
        entry = self._queued[move] = (-rank, self._size(move))
        heapq.heappush(self._heap, (*entry, move))

    def _offer(self, move: _Move) -> None:
        if self._size(move) > PRICED_AT_ONCE:
            if move not in self._queued:
                self._push(move, _UNPRICED)
        elif outcome := self._outcome(move):
            self._push(move, self._rank(move, outcome[0]))

    def _consumers(self, number: int) -> set[int]:
        outputs = self._blocks[number].outputs
        return {reader for value in outputs for reader in self._readers.get(value, ())}

    def _moves(self, number: int) -> set[_Move]:
        position = self._graph.position

        def nearest(others: Iterable[int], count: int = NEIGHBOURS) -> list[int]:
            return heapq.nsmallest(
                count, others, key=lambda n: (abs(position[n] - position[number]), n)
            )

        inputs = self._inputs[number]
        producers = nearest({self._producer[value] for value in inputs if value in self._producer})
        siblings = {reader for value in inputs for reader in self._readers[value]} - {number}
        partners = producers + nearest(self._consumers(number)) + nearest(siblings, NEIGHBOURS // 2)
        merges = {(min(number, other), max(number, other)) for other in partners}
        return merges | {(block, _INLINE) for block in (number, *producers)}

    def _price(self, block: Block) -> float | None:
        if block not in self._prices:
            self._prices[block] = self._problem.price(block)
        return self._prices[block]

    def _outcome(self, move: _Move) -> tuple[float, dict[int, Block]] | None:
        """What a move saves, and the blocks that it makes. None unless it is legal and saves."""
        first, second = move
        changed = self._inlined(first) if second == _INLINE else self._merged(first, second)
        if not changed:
            return None
        saving = sum(self._price(self._blocks[n]) or 0 for n in {*move, *changed} - {_INLINE})
        for block in changed.values():
            price = self._price(block)
            if price is None or price >= saving:
                return None
            saving -= price
        return saving, changed

    def _merged(self, first: int, second: int) -> dict[int, Block]:
        if not self._graph.can_join(first, second):
            return {}
        one, other = self._blocks[first], self._blocks[second]
        outputs = frozenset(
            value
            for value in one.outputs | other.outputs
            if self._problem.kept(value) or not self._readers[value] <= {first, second}
        )
        return {first: Block(tuple(sorted({*one.members, *other.members})), outputs)}

    def _inlined(self, number: int) -> dict[int, Block]:
        block, consumers, problem = self._blocks[number], self._consumers(number), self._problem
        if not 2 <= len(consumers) <= 4 * NEIGHBOURS or any(map(problem.kept, block.outputs)):
            return {}
        if not all(map(problem.repeatable, block.members)):
            return {}
        changed = {}
        for consumer in sorted(consumers):
            members, outputs = self._blocks[consumer]
            needed = set(self._inputs[consumer])
            for op in reversed(block.members):
                if op in needed:
                    needed.update(problem.inputs(op))
            needed.intersection_update(block.members)
            changed[consumer] = Block(tuple(sorted(needed.union(members))), outputs)
        return changed

    def _apply(self, move: _Move, changed: dict[int, Block]) -> None:
        first, second = move
        for number in {*move, *changed} - {_INLINE}:
            self._lift(number)
        if second == _INLINE:
            self._graph.dissolve(first)
        else:
            self._graph.join(first, second)
            self._absorbed[second] = first
        for number, block in changed.items():
            self._place(number, block)
        for follow_up in sorted({move for number in changed for move in self._moves(number)}):
            self._offer(follow_up)

    def _place(self, number: int, block: Block) -> None:
        self._blocks[number] = block
        self._inputs[number] = external_inputs(self._problem, block)
        for value in self._inputs[number]:
            self._readers.setdefault(value, set()).add(number)
        self._producer.update(dict.fromkeys(block.outputs, number))

    def _lift(self, number: int) -> None:
        for value in self._blocks.pop(number).outputs:
            del self._producer[value]
        for value in self._inputs.pop(number):
            self._readers[value].discard(number)
