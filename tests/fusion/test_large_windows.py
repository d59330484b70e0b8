"""Large windows take few lowerings to plan. Nothing here is timed."""

import copy
import dataclasses
import random

import numpy as np
import pytest
import targets

import pyfuse_cl as pf
from benchmarks.planning import GRAPHS, elementwise_window
from pyfuse_cl.fusion import clusters, fusers, planner
from pyfuse_cl.fusion.partition import WindowProblem
from pyfuse_cl.fusion.search import external_inputs
from pyfuse_cl.fusion.window import Node
from pyfuse_cl.graph import Operand
from pyfuse_cl.layout import flipped

EACH_KIND = pytest.mark.parametrize(
    "target", [targets.CPU, targets.TARGETS["nvidia"]], ids=["cpu", "gpu"]
)
MOST_KERNELS = {"chain": 2, "narrow graph": 2, "wide graph": 2}


def searched(window, target):
    """The blocks, which must be in a valid order, and how many were lowered to find them."""
    fusers.fuse.cache_clear()
    blocks = planner.search(window, target).blocks
    problem = WindowProblem(window, target)
    stored = {position for position, node in enumerate(window) if not node.computed}
    for block in blocks:
        assert external_inputs(problem, block) <= stored
        stored |= block.outputs
    assert {position for position, node in enumerate(window) if node.keep} <= stored
    return blocks, fusers.fuse.cache_info().misses


@EACH_KIND
@pytest.mark.parametrize("name", GRAPHS)
def test_a_thousand_elementwise_ops_take_a_few_lowerings_for_each_kernel(name, target):
    blocks, lowerings = searched(elementwise_window(1000, *GRAPHS[name]), target)
    assert len(blocks) <= MOST_KERNELS[name]
    assert lowerings <= 4 * len(blocks)


@pytest.mark.parametrize("seed", range(20))
def test_clusters_make_no_cycle_with_the_ops_between_them(seed, monkeypatch):
    monkeypatch.setattr(clusters, "LEAST_CLUSTER", 2)
    monkeypatch.setattr(clusters, "LEAST_CLUSTERED", 2)
    monkeypatch.setattr(clusters, "MAX_BUFFERS", 6)
    nodes = list(elementwise_window(30, 2 + seed, 2))
    for position in random.Random(seed).sample(range(8, len(nodes)), 4):
        own = nodes[position].instruction
        backwards = Operand(own.dtype, flipped(own.operands[0].layout, [0]))
        changed = dataclasses.replace(own, operands=(backwards, own.operands[1]))
        nodes[position] = nodes[position]._replace(instruction=changed)
    searched(tuple(nodes), targets.CPU)


@EACH_KIND
def test_more_turns_of_a_loop_take_no_more_lowerings(target):
    def lowerings(turns):
        with pf.Stream(targets.pretend(target)):
            u = pf.asarray(np.zeros((64, 64), "float32"))
            u[1:-1] = u[2:] - u[:-2]
            given, difference, write = targets.plan_of(u).window
        nodes = [given]
        for _ in range(turns):
            last = len(nodes) - 1
            for node, inputs in ((difference, (last, last)), (write, (last, last + 1))):
                nodes.append(
                    Node(copy.copy(node.instruction), inputs, node.size, node.dtype, False)
                )
        return searched((*nodes[:-1], nodes[-1]._replace(keep=True)), target)[1]

    assert lowerings(120) <= lowerings(30) + 8


def test_a_graph_in_several_pieces_gives_numpys_values(device):
    def program(values):
        chance = random.Random(0)
        for _ in range(200):
            first, second = values[-1], chance.choice(values[-150:])
            values.append(first ^ second if chance.random() < 0.5 else first + second)
        return values[-1::-40]

    hosts = list(np.random.default_rng(0).integers(0, 2**30, (3, 5003), "int32"))
    results = program([pf.asarray(host) for host in hosts])
    pf.flush(*results)
    np.testing.assert_array_equal([np.asarray(x) for x in results], program(hosts))
