"""The search and its cycle guard, on graphs with made-up prices."""

import itertools
import random
from dataclasses import dataclass

import pytest

from pyfuse_cl.fusion.precedence import Precedence
from pyfuse_cl.fusion.search import Block, external_inputs, search


@dataclass
class Fake:
    """A launch costs 1, and so does each value read or written. A capital letter fuses with none.

    Otherwise ops fuse if they have the same letter or "*". Negative inputs are given.
    """

    letters: str
    reads: list
    keep: set
    work: float = 0.01
    once: tuple = ()
    prices: int = 0

    def inputs(self, op):
        return self.reads[op]

    def kept(self, op):
        return op in self.keep

    def repeatable(self, op):
        return op not in self.once

    def price(self, block):
        self.prices += 1
        letters = {self.letters[op] for op in block.members}
        if len(block.members) > 1 and (len(letters - {"*"}) > 1 or max(map(str.isupper, letters))):
            return None
        moved = len(external_inputs(self, block)) + len(block.outputs)
        return 1 + moved + self.work * len(block.members)

    def solve(self):
        blocks = search(self, [Block((op,), frozenset([op])) for op in range(len(self.letters))])
        stored = set()
        for block in blocks:
            missing = {value for value in external_inputs(self, block) if value >= 0} - stored
            assert not missing, "a block runs before its input is stored"
            assert not stored & block.outputs
            stored |= block.outputs
        assert self.keep <= stored
        return blocks

    def members(self):
        return sorted(block.members for block in self.solve())


def random_problem(seed):
    chance = random.Random(seed)
    count = chance.randint(4, 30)
    reads = [chance.sample(range(max(op - 6, -2), op), 2) for op in range(count)]
    unread = set(range(count)).difference(*reads)
    letters = "".join(chance.choices("aaab*X", k=count))
    return Fake(letters, reads, unread | {chance.randrange(count)})


def test_a_chain_is_one_block_that_stores_only_what_is_kept():
    problem = Fake("aaaa", [[-1], [0], [1], [2]], {1, 3})
    assert problem.solve() == [Block((0, 1, 2, 3), frozenset([1, 3]))]


def test_an_unrelated_op_in_the_middle_does_not_cut_a_chain():
    assert Fake("abab", [[-1], [-2], [0], [1]], {2, 3}).members() == [(0, 2), (1, 3)]


def test_readers_of_one_input_share_a_pass():
    assert Fake("aa", [[-1], [-1]], {0, 1}).members() == [(0, 1)]


def test_a_merge_around_an_unfusable_op_is_refused():
    assert Fake("aXa", [[-1], [0], [0, 1]], {2}).members() == [(0,), (1,), (2,)]


def test_of_two_merges_that_together_make_a_cycle_only_one_is_made():
    assert len(Fake("abba", [[-1], [-2], [0, 1], [0, 1]], {0, 1, 2, 3}).solve()) == 3


def test_a_value_is_recomputed_only_if_that_is_cheap_and_allowed():
    graph = ("*ab", [[], [0], [0]], {1, 2})
    assert Fake(*graph).members() == [(0, 1), (0, 2)]
    assert len([m for m in Fake(*graph, work=50).members() if 0 in m]) == 1
    assert len([m for m in Fake(*graph, once=(0,)).members() if 0 in m]) == 1


def test_every_result_can_run_in_its_order_and_costs_no_more_than_no_fusion():
    for problem in map(random_problem, range(300)):
        alone = [Block((op,), frozenset([op])) for op in range(len(problem.letters))]
        assert sum(map(problem.price, problem.solve())) <= sum(map(problem.price, alone))


def test_the_same_check_fails_once_the_cycle_guard_is_removed(monkeypatch):
    monkeypatch.setattr(Precedence, "can_join", lambda self, first, second: True)
    with pytest.raises(AssertionError, match="before its input is stored"):
        Fake("aXa", [[-1], [0], [0, 1]], {2}).solve()


def test_pricing_grows_in_step_with_the_graph():
    def prices(count):
        reads = [[op - 1, op - 3] for op in range(count)]
        problem = Fake(("a" * 9 + "X") * (count // 10), reads, {count - 1})
        problem.solve()
        return problem.prices

    assert prices(2000) <= 12 * prices(200)


def descendants(graph, start):
    found, stack = set(), [start]
    while stack:
        fresh = graph.after[stack.pop()] - found
        found |= fresh
        stack += fresh
    return found


def test_the_guard_agrees_with_a_full_traversal_as_the_graph_changes():
    for seed in range(100):
        chance, graph = random.Random(seed), Precedence()
        for vertex in range(12):
            graph.add(vertex, [other for other in range(vertex) if chance.random() < 0.15])
        while len(graph.position) > 2:
            below = {vertex: descendants(graph, vertex) for vertex in graph.position}
            for a, b in itertools.combinations(graph.order(), 2):
                assert a not in below[b], "the order is not topological"
                assert graph.can_join(b, a) == all(b not in below[c] for c in below[a])
                assert graph.independent(a, b) == (b not in below[a])
            a, b, c = chance.sample(graph.order(), 3)
            if chance.random() < 0.4:
                assert graph.require([a, b], c) == below[c].isdisjoint([a, b])
            elif graph.can_join(a, b):
                graph.join(a, b)
                assert descendants(graph, a) == (below[a] | below[b]) - {a, b}
            else:
                graph.dissolve(c)
                assert all(descendants(graph, v) == below[v] - {c} for v in graph.position)


def test_a_large_block_is_not_priced_again_for_each_small_one_that_feeds_it():
    # Each link of a chain feeds two blocks of another, which grow as the search goes on.
    class Counting(Fake):
        def price(self, block):
            self.priced_ops += len(block.members)
            return super().price(block)

    def priced_ops(count):
        reads = [[op - 2] if op % 2 == 0 else [op - 1, op - 2] for op in range(count)]
        problem = Counting("a" * count, reads, {count - 1})
        problem.priced_ops = 0
        problem.solve()
        return problem.priced_ops

    assert priced_ops(1000) <= 20 * priced_ops(100)
