"""An op with many axes is recorded with as few as will do."""

import random

import numpy as np
import pytest
import targets

import pyfuse_cl as pf
from benchmarks.planning import gates_on_many_axes, gates_on_merged_axes


def shapes_of(x):
    return [node.instruction.shape for node in targets.plan_of(x).window if node.computed]


def test_dense_axes_become_one_and_folded_ones_another():
    x = pf.asarray(np.zeros((2,) * 12, "float32"))
    assert shapes_of(x * 2) == [(4096,)]
    assert shapes_of(x[:, :, :1] * 2) == [(4, 512)]
    assert shapes_of(x.sum((3, 4, 5))) == [(8, 8, 64)]
    assert shapes_of(x.cumsum(2)) == [(4, 2, 512)]


def test_few_axes_stay_as_they_are():
    assert shapes_of(pf.asarray(np.zeros((2, 1, 3, 4), "float32")) * 2) == [(2, 1, 3, 4)]


@pytest.mark.parametrize("gates", [gates_on_many_axes, gates_on_merged_axes])
def test_gates_on_many_axes_have_few_loops_and_numpys_values(device, gates):
    host = np.arange(2**12).reshape((2,) * 12).astype("complex64")
    gate = np.array([[1, 1j], [2j, -1]], "complex64")
    state = gates(pf, pf.asarray(host), pf.asarray(gate), 3)
    assert max(map(len, shapes_of(state))) <= 4
    np.testing.assert_array_equal(np.asarray(state), gates_on_many_axes(np, host, gate, 3))


def results_of(xp, host, chance):
    def view(x):
        cuts = [slice(None)] * 4 + [slice(None, None, -1), slice(0, 1)]
        return x[tuple(chance.choice(cuts) for _ in x.shape)]

    x = xp.asarray(host.copy())
    y = view(x).swapaxes(*chance.sample(range(x.ndim), 2))
    axis, axes = chance.randrange(x.ndim), tuple(chance.sample(range(x.ndim), 3))
    last = xp.asarray(np.array([-1, 0]))
    results = [y + y.max(axes, keepdims=True), y.sum(axes), y.argmax(axis), y.argmin()]
    results += [y.cumsum(axis), y.take(last, axis), y[(slice(0, 1),) * x.ndim] * 2]
    view(x)[...] += 1
    x[(slice(None),) * axis + (last[:1],)] = -1
    return [*results, x]


@pytest.mark.parametrize("seed", range(6))
def test_every_kind_of_op_gives_numpys_values(seed):
    rng = np.random.default_rng(seed)
    host = rng.integers(0, 100, rng.choice([1, 2, 2, 3], 5 + seed), "int32")
    both = [results_of(xp, host, random.Random(seed)) for xp in (pf, np)]
    pf.flush(*both[0])
    for got, wanted in zip(*both, strict=True):
        np.testing.assert_array_equal(np.asarray(got), wanted, strict=True)
