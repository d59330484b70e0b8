"""Random programs give NumPy's results whether they are fused, unfused or unreordered."""

import re

import pytest
import random_programs

import pyfuse_cl as pf
from pyfuse_cl.runtime import find_device, queue_of


def check(device, seed, **options):
    # An unfused run compiles a kernel for each op, so only some seeds get one.
    modes = ["fused", "unreordered", *["unfused"] * (seed % 3 == 0)]
    target = queue_of(device).target
    options |= {"exact_division": target.exact_division, "float64": target.float64}
    random_programs.check(seed, modes=modes, **options)


@pytest.mark.parametrize("seed", range(4))
def test_programs_of_views_and_writes_match_numpy(device, seed):
    check(device, seed, elementwise_only=True)


@pytest.mark.parametrize("seed", range(100, 106))
@pytest.mark.sampled(3)
def test_programs_of_all_ops_match_numpy(device, seed):
    check(device, seed)


@pytest.mark.parametrize("family", ["complex", "float16"])
def test_programs_of_the_other_families_match_numpy(family):
    target = queue_of(find_device(None)).target
    features = {"exact_division": target.exact_division, "float64": target.float64}
    lines = random_programs.generate(1, 14, family=family, **features)
    assert family in "".join(lines)
    random_programs.check_lines(1, lines)


def test_a_seed_fixes_the_program():
    assert random_programs.generate(5) == random_programs.generate(5)
    assert random_programs.generate(5) != random_programs.generate(6)


def test_the_generator_reaches_every_kind_of_op():
    text = "\n".join(line for seed in range(80) for line in random_programs.generate(seed, 40))
    functions = {"sum", "prod", "mean", "var", "std", "min", "max", "argmin", "argmax", "any"}
    functions |= {"all", "count_nonzero", "tensordot", "vecdot", "cumulative_sum", "concat"}
    functions |= {"cumulative_prod", "stack", "roll", "flip", "pad", "tile", "take", "where"}
    functions |= {"sort", "argsort", "searchsorted", "unique", "nonzero", "bincount"}
    assert functions <= set(re.findall(r"xp\.(\w+)", text))
    for construct in (" @ ", "del ", " += ", "] = source(", "flush(", ".reshape("):
        assert construct in text


def test_a_wrong_result_is_reported_with_a_script_that_repeats_it(monkeypatch):
    lines = ["x = xp.asarray(data((3,), 'int32', 0, 1, 5))", "read(0, xp.negative(x))"]
    monkeypatch.setattr(random_programs, "generate", lambda *arguments: lines)
    monkeypatch.setattr(pf, "negative", pf.positive)
    with pytest.raises(AssertionError, match="seed 7 failed when fused") as failure:
        random_programs.check(7)
    with pytest.raises(AssertionError, match="read 0"):
        exec(str(failure.value).split("\n\n", 1)[1], {})
