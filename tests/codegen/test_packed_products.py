"""Random products on the CPU's tiles that pack both factors, which random programs seldom reach."""

import dataclasses
import random

import numpy as np
import pytest
import targets

import pyfuse_cl as pf

VIEWS = ("{}", "{}", "{}[..., ::-1]", "({} * 2 - 1)", "xp.roll({}, 3, -1)")
FORMS = (
    ("ik", "kj", "ij"),
    ("ki", "kj", "ij"),
    ("ik", "jk", "ji"),
    ("bik", "bkj", "bij"),
    ("ibk", "bkj", "ij"),
    ("kib", "jbk", "ij"),
    ("bik", "kj", "bij"),
)


def operand(chance, axes, extents, dtype):
    shape = [extents[axis] for axis in axes]
    step = chance.choice([1, 1, 2])
    shape[-1] *= step
    values = np.random.default_rng(chance.randrange(2**32)).integers(-3, 4, shape)
    return values.astype(dtype), chance.choice(VIEWS).format(f"x[..., ::{step}]")


@pytest.mark.sampled(15)
@pytest.mark.parametrize("seed", range(120))
def test_a_random_product_is_exact_at_several_sizes(seed):
    chance = random.Random(seed)
    device = targets.imposed(dataclasses.replace(targets.CPU, native_floats=chance.choice([8, 16])))
    dtype = chance.choice("fd" if targets.target_of(device).float64 else "f")
    left, right, result = FORMS[seed % len(FORMS)]
    layouts = chance.random()

    def price(schedule):
        return 1 if getattr(schedule, "packs_left", False) else 50

    with targets.repriced(device, price), targets.without_fallbacks(), pf.Stream(device):
        for _ in range(3):  # The later sizes may reuse the plan.
            extents = {axis: chance.randrange(40, 300) for axis in "ij"}
            extents |= {"k": chance.randrange(5, 210), "b": chance.randrange(2, 6)}
            same = random.Random(layouts)
            operands = [operand(same, axes, extents, dtype) for axes in (left, right)]

            def product(xp, operands=operands):
                factors = [eval(view, {"xp": xp, "x": xp.asarray(x)}) for x, view in operands]
                return xp.einsum(f"{left},{right}->{result}", *factors) + 1

            found = product(pf)
            schedules = targets.schedules_of(targets.plan_of(found))
            assert any(getattr(own, "packs_left", False) for own in schedules)
            np.testing.assert_array_equal(np.asarray(found), product(np), strict=True)
