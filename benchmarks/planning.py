"""The processor time that planning takes: for 1,000 elementwise ops, and for arrays of 20 axes."""

import argparse
import json
import random
import sys
import time
from pathlib import Path

import numpy as np

import pyfuse_cl as pf
from pyfuse_cl.codegen.blueprint import blueprint_of
from pyfuse_cl.fusion import fusers, planner
from pyfuse_cl.fusion.window import SCALAR, Node
from pyfuse_cl.graph import Instruction, Kind, Operand
from pyfuse_cl.layout import dense
from pyfuse_cl.ops import OPS
from pyfuse_cl.promotion import FLOAT32
from pyfuse_cl.target import Target

TARGETS = {"cpu": Target("cpu", native_floats=8), "gpu": Target("gpu", argument_bytes=4096)}
LAYOUT, SIZE = dense((1024, 1024)), 1024 * 1024
GIVEN = 4
# How far back an op may read, and how many values are kept beside those that nothing reads.
GRAPHS = {"chain": (1, 0), "narrow graph": (12, 8), "wide graph": (200, 20)}
AXES, GATES = 20, 6
REPEATS = 3


def elementwise_window(ops, reach, kept):
    """A seeded random graph of binary ops."""
    chance = random.Random(0)
    nodes = [Node(None, (), SIZE, FLOAT32, True)] * GIVEN
    unread = []
    for position in range(GIVEN, GIVEN + ops):
        recent = range(max(position - reach, 0), position)
        first = (
            unread[0] if len(unread) > 3 else chance.choice([position - 1, chance.choice(recent)])
        )
        second = chance.choice([SCALAR, chance.randrange(GIVEN), *chance.choices(recent, k=3)])
        op = OPS[chance.choice(["add", "subtract", "multiply", "maximum"])]
        operands = (
            Operand(FLOAT32, LAYOUT),
            Operand(FLOAT32, None if second == SCALAR else LAYOUT),
        )
        instruction = Instruction(
            Kind.MAP, FLOAT32, LAYOUT.shape, operands, op, None, (), None, (), SIZE, op.name, None,
            None,
        )  # fmt: skip
        nodes.append(Node(instruction, (first, second), SIZE, FLOAT32, False))
        unread = [*(own for own in unread if own not in (first, second)), position]
    for position in (*unread, *chance.sample(range(GIVEN, len(nodes)), kept)):
        nodes[position] = nodes[position]._replace(keep=True)
    return tuple(nodes)


def rendered(window, target):
    partition = planner.search(window, target)
    return blueprint_of(planner.plan(window, target, partition), partition, target, None, True)


def gates_on_many_axes(xp, state, gate, count):
    """Each turns the first axis of the half of `state` in which one other axis is 0."""
    axes = list(range(state.ndim))
    for control in range(1, count + 1):
        part = (slice(None),) * control + (slice(0, 1),)
        state[part] = xp.einsum(gate, [state.ndim, 0], state[part], axes, [state.ndim, *axes[1:]])
    return state


def gates_on_merged_axes(xp, state, gate, count):
    for control in range(1, count + 1):
        part = state.reshape(2, 2 ** (control - 1), 2, -1)[:, :, 0]
        part[...] = xp.einsum("ij,jab->iab", gate, part)
    return state


def least_seconds(function, *arguments):
    """The least of a few, so without the compiling of templates, which only the first one has."""
    times = []
    for _ in range(REPEATS):
        fusers.fuse.cache_clear()
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def explained(gates):
    state, gate = pf.ones((2,) * AXES, "complex64"), pf.asarray(np.eye(2, dtype="complex64"))
    return str(pf.explain(gates(pf, state, gate, GATES)))


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.planning", description=__doc__)
    parser.add_argument("--json", type=Path, help="write the results here")
    options = parser.parse_args(arguments)
    results = {}
    for name, shape in GRAPHS.items():
        window = elementwise_window(1000, *shape)
        for kind, target in TARGETS.items():
            seconds, steps = least_seconds(rendered, window, target), rendered(window, target).steps
            results[f"{name}, {kind}"] = {"seconds": seconds, "kernels": len(steps)}
            print(f"{name:13}{kind}  {seconds:.2f} s  {len(steps)} kernels", flush=True)
    many = least_seconds(explained, gates_on_many_axes)
    merged = least_seconds(explained, gates_on_merged_axes)
    results["many axes"] = {"seconds": many, "merged_seconds": merged}
    print(f"{GATES} gates on {AXES} axes  {many:.2f} s  {many / merged:.2f}x that on merged axes")
    if options.json:
        options.json.write_text(json.dumps({"results": results}, indent=1) + "\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
