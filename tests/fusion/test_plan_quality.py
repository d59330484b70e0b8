"""What the planner finds with the real cost model. Nothing here is compiled or run."""

import functools
import graphlib
import math
import random

import numpy as np
import pytest
import targets

import pyfuse_cl as pf
from pyfuse_cl.fusion.fusers.matmul import MatmulSchedule
from pyfuse_cl.fusion.partition import WindowProblem, partition
from pyfuse_cl.fusion.plan import assemble, parts_of
from pyfuse_cl.fusion.search import Block, external_inputs
from pyfuse_cl.fusion.tuning import tuning_for

GRAPHS = 60
OPS = 6


@pytest.fixture(params=[targets.CPU, targets.TARGETS["nvidia"]], ids=["cpu", "gpu"])
def target(request):
    with pf.Stream(targets.pretend(request.param)):
        yield request.param


def stored(*shape):
    return pf.asarray(np.zeros(shape, "float32"))


def random_outputs(chance, inputs):
    arrays = list(inputs)
    steps = [
        lambda x, y: x + y,
        lambda x, y: x * y,
        lambda x, y: pf.exp(x),
        lambda x, y: x - y.T,
        lambda x, y: x + y[::-1],
        lambda x, y: pf.sum(x, axis=chance.randint(0, 1), keepdims=True),
        lambda x, y: pf.max(x, axis=chance.randint(0, 1), keepdims=True),
        lambda x, y: pf.cumulative_sum(x, axis=1),
        lambda x, y: x @ y if x.shape[1] == y.shape[0] else x / y,
    ]
    unread = {}
    for _ in range(OPS):
        x, y = chance.choice(arrays[-2:]), chance.choice(arrays)
        arrays.append(chance.choice(steps)(x, y))
        unread.pop(id(x), None)
        unread[id(arrays[-1])] = arrays[-1]
    return list(unread.values())


def plan_cost(problem, blocks):
    """The blocks' prices, less the launches that they come to share."""
    plan = assemble(problem, parts_of(problem, blocks))
    shared = len(blocks) - len(plan.steps)
    return sum(map(problem.price, blocks)) - shared * tuning_for(problem.target).launch_seconds


def least_cost(problem):
    """Of every plan that any sequence of merges and inlinings reaches."""
    price = functools.cache(problem.price)
    inputs = functools.cache(functools.partial(external_inputs, problem))

    def plan(memberships):
        read = set().union(*(inputs(Block(members, frozenset())) for members, _ in memberships))
        return frozenset(
            Block(members, frozenset(op for op in outputs if op in read or problem.kept(op)))
            for members, outputs in memberships
        )

    def joined(*members):
        return tuple(sorted(set().union(*members)))

    def needed(producer, consumer):
        found = set(inputs(consumer))
        for op in reversed(producer.members):
            found.update(problem.inputs(op) if op in found else ())
        return found.intersection(producer.members)

    def neighbours(blocks):
        for first in blocks:
            for second in blocks:
                if first.members < second.members:
                    both = joined(first.members, second.members), first.outputs | second.outputs
                    yield plan([*blocks - {first, second}, both])
            repeatable = all(map(problem.repeatable, first.members))
            if repeatable and not any(map(problem.kept, first.outputs)):
                others = blocks - {first}
                yield plan([(joined(b.members, needed(first, b)), b.outputs) for b in others])

    def ordered(blocks):
        before = {b: [a for a in blocks if a.outputs & inputs(b)] for b in sorted(blocks)}
        try:
            return list(graphlib.TopologicalSorter(before).static_order())
        except graphlib.CycleError:
            return None

    start = plan([((op,), {op}) for op in problem.ops])
    seen, stack, least = {start}, [start], math.inf
    launch = tuning_for(problem.target).launch_seconds
    while stack:
        blocks = stack.pop()
        prices = list(map(price, blocks))
        if None not in prices and sum(prices) - launch * (len(blocks) - 1) < least:
            least = min(least, plan_cost(problem, ordered(blocks)))
        fresh = set(filter(ordered, set(neighbours(blocks)) - seen))
        seen |= fresh
        stack += fresh
    return least


def excess(seed, target):
    chance = random.Random(seed)
    side = chance.choice([64, 512, 2048])
    outputs = random_outputs(chance, [stored(side, side), stored(side, side)])
    problem = WindowProblem(targets.plan_of(*outputs).window, target)
    return plan_cost(problem, partition(problem)) / least_cost(problem)


def test_nineteen_plans_in_twenty_are_within_a_tenth_of_the_best(target):
    ratios = [excess(seed, target) for seed in range(GRAPHS)]
    assert min(ratios) >= 1 - 1e-9, "the exhaustive search missed a plan"
    assert sum(ratio <= 1.1 for ratio in ratios) >= 0.95 * GRAPHS, sorted(ratios)[-8:]


@pytest.mark.parametrize("left", [(2, 1024, 1024), (3, 4, 1024, 1024), (1024, 1024)])
def test_a_short_batch_of_products_is_still_tiled(target, left):
    plan = targets.plan_of(stored(*left) @ stored(4 if len(left) == 4 else 2, 1024, 1024))
    assert [type(schedule) for schedule in targets.schedules_of(plan)] == [MatmulSchedule]


def test_a_dear_value_is_stored_rather_than_recomputed_for_each_column(target):
    plan = targets.plan_of(pf.sin(pf.exp(pf.tanh(stored(1024, 1024)))) @ stored(1024, 1024))
    assert len(plan.steps) == 2


def test_a_small_write_moves_only_its_region(target):
    x = stored(2048, 2048)
    x[3, 5:9] += 1
    (step,) = targets.plan_of(x).steps
    (part,) = step.parts
    assert part.reuses and not part.copies
    assert part.schedule.bytes_moved <= 64


def test_a_reduction_is_not_joined_to_writes_that_it_would_turn_into_copies(target):
    steps, paths = stored(50_000, 400), stored(50_000, 400)
    paths[:, 5] = paths[:, 4] + steps[:, 4]
    total = steps[:, 5].sum()
    plan = targets.plan_of(paths, total)
    assert not any(part.copies for step in plan.steps for part in step.parts)
