"""A seeded slice of the fuzzer: random programs on random targets."""

import random

import numpy as np
import pytest

import pyfuse_cl as pf
from pyfuse_cl.fusion.precedence import Precedence
from scripts import fuzz


@pytest.mark.parametrize("seed", range(20, 28))
@pytest.mark.sampled(4)
def test_a_random_program_on_a_random_target_matches_numpy(seed):
    fuzz.check(seed)


def test_the_fuzzer_catches_a_removed_cycle_guard(monkeypatch):
    monkeypatch.setattr(Precedence, "can_join", lambda self, first, second: True)
    with pytest.raises(AssertionError, match="failed when"):
        for seed in range(23, 60):
            fuzz.check(seed)


@pytest.mark.parametrize("seed", range(1, 3))
def test_one_program_at_many_offsets_never_meets_a_plan_that_does_not_fit(device, seed):
    chance = random.Random(seed)
    steps = chance.choices([1, 1, 1, 2, -1], k=4)
    names = chance.choices("xxy", k=4)
    host = np.arange(400, dtype="int32")

    def run(xp, starts):
        arrays = {"x": xp.asarray(host.copy()), "y": xp.asarray(-host)}
        a, b, c, d = (
            arrays[name][start::step][:40]
            for name, start, step in zip(names, starts, steps, strict=True)
        )
        a += b * 3
        c[...] = (d + a) - xp.max(b)
        return [*arrays.values(), c + d]

    gaps = chance.choices([0, 0, 1, 40, 90], k=4)
    for turn in range(8):
        gaps[turn % 4] = chance.choice([0, 1, 40, 90]) if turn % 3 == 2 else gaps[turn % 4]
        first = chance.randrange(40, 200, 4)
        starts = [first + gap for gap in gaps]
        results = run(pf, starts)
        pf.flush(*results)
        for got, wanted in zip(results, run(np, starts), strict=True):
            np.testing.assert_array_equal(np.asarray(got), wanted, str(starts))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.sampled(3)
def test_random_loops_match_numpy_on_every_way_of_running(seed):
    fuzz.check_loops(seed)
