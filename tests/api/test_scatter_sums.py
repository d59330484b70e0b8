"""`add.at` and weighted counts with no sort: in tables on a CPU, and in fixed point on a GPU."""

import dataclasses
import math

import numpy as np
import pytest
import targets
from numpy_checks import assert_matches, assert_same_results, numbers
from precision import need_dtype

import pyfuse_cl as pf


def added(xp, x, index, values):
    xp.add.at(x, index, values)
    return [x]


def templates_of(*arrays):
    return {schedule.template for schedule in targets.schedules_of(targets.plan_of(*arrays))}


@pytest.fixture(params=["narrow", "wide"])
def gpu(request):
    target = dataclasses.replace(targets.SMALL_GPU, wide_atomics=request.param == "wide")
    with pf.Stream(targets.imposed(target)):
        yield


def test_nothing_is_sorted(device):
    x, index = pf.zeros(50, "f4"), pf.asarray(numbers(5000, "i8", 0, 50))
    pf.add.at(x, index, pf.asarray(numbers(5000)))
    used = templates_of(x)
    assert any("accumulate" in name for name in used)
    assert not any("sort" in name for name in used)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "u4", "i8", "c8"])
@pytest.mark.parametrize("bins", [1, 37, 9001])
def test_each_dtype_adds_into_few_bins_and_many(device, dtype, bins):
    index, values = numbers(70_001, "i8", -bins, bins), numbers(70_001, dtype, 0, 9, seed=1)
    values = values * (1 - 2j) if dtype == "c8" else values
    assert_same_results(added, numbers(bins, dtype, 0, 9), index, values)


@pytest.mark.parametrize("row", [(3,), (16,), (5, 7)])
def test_rows_and_views_are_added_into(device, row):
    def run(xp, x, index, values):
        xp.subtract.at(x[::2], index, values)
        xp.add.at(x.T, (..., index), 2)
        xp.add.at(x, (index, index % 3), values[:, 0])
        return [x]

    assert_same_results(run, numbers((40, *row)), numbers(3001, "i4", 0, 20), numbers((3001, *row)))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("bins", [8, 5000])
def test_infinities_nan_and_zeros_are_numpys(device, dtype, bins):
    need_dtype(dtype)
    big, inf, nan = np.finfo(dtype).max, math.inf, math.nan
    given = [
        [inf, 1],
        [-inf, big],
        [inf, -inf],
        [nan, 1],
        [-0.0, -0.0],
        [0.0, -0.0],
        [big] * 2,
    ]
    index, values = np.repeat(np.arange(7), 2), np.array(given, dtype).reshape(-1)
    arrays = np.full(bins, -0.0, dtype), np.tile(index, 100), np.tile(values, 100)
    (actual,) = added(pf, *map(pf.asarray, arrays))
    with np.errstate(all="ignore"):
        (expected,) = added(np, *arrays)
    assert_matches((actual, expected))
    assert np.signbit(np.asarray(actual))[4:].tolist() == np.signbit(expected)[4:].tolist()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("bins", [60, 6000])
def test_fixed_point_sums_are_exact_to_an_ulp_in_any_order(gpu, dtype, bins):
    need_dtype(dtype)
    rng, reach = np.random.default_rng(0), np.finfo(dtype).maxexp - 40
    index, scales = rng.integers(0, bins, 20_000), 2.0 ** rng.integers(-reach, reach, bins)
    values = (rng.standard_normal(20_000) * scales[index]).astype(dtype)
    exact = np.array([math.fsum(values[index == at]) for at in range(bins)])
    found = [
        np.asarray(added(pf, pf.zeros(bins, dtype), index[order], values[order])[0])
        for order in (slice(None), rng.permutation(20_000))
    ]
    assert found[0].tobytes() == found[1].tobytes()
    eps = np.finfo(dtype).eps
    assert (abs(found[0] - exact) <= eps * (abs(exact) + scales / 1000)).all()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_bin_with_one_value_holds_it_exactly(gpu, dtype):
    need_dtype(dtype)
    values = np.random.default_rng(0).integers(0, 256, 4000 * np.dtype(dtype).itemsize, "u1")
    values = values.view(dtype)
    if not targets.target_of(pf.zeros(1).device).subnormals:
        values = values[~(abs(values) < np.finfo(dtype).tiny)]
    assert_same_results(added, np.zeros_like(values), np.arange(len(values)), values)


def test_an_index_out_of_range_fails_the_totals(device):
    index = numbers(5000, "i8", 0, 50)
    index[4000] = 50
    (x,) = added(pf, pf.zeros(50, "f4"), pf.asarray(index), 1)
    with pytest.raises(IndexError, match="index 50 is out of bounds"):
        np.asarray(x)


def test_weighted_histograms_add_up(device):
    def run(xp, x, weights):
        return [xp.histogram(x, 7, (-3, 3), weights=weights)[0], xp.bincount(abs(x), weights)]

    need_dtype("f8")
    assert_same_results(run, numbers(40_000, "i4"), numbers(40_000, seed=1))


def test_bincount_of_a_remainder_waits_for_nothing_if_minlength_covers_it():
    host = np.arange(-3000, 3000) * 7
    x = pf.asarray(host)
    with pf.profile() as profile:
        pf.flush(counts := pf.bincount(x % 50, minlength=50))
    assert profile.bytes_to_host == 0
    np.testing.assert_array_equal(np.asarray(counts), np.bincount(host % 50), strict=True)
    assert pf.bincount(x % 49, minlength=3).shape == np.bincount(host % 49, minlength=3).shape
    with pytest.raises(ValueError, match="negative"):
        pf.bincount(x % -50, minlength=50)


def test_bounds_that_bincount_has_read_hold_only_for_what_it_read():
    x, table = pf.asarray(np.arange(6000)) + 0, pf.arange(100)
    assert pf.bincount(x[:100]).shape == (100,)
    with pytest.raises(IndexError):
        np.asarray(table[x])
    x %= 100
    assert pf.bincount(x).shape == (100,)
    x[7] = 100
    assert pf.bincount(x, minlength=100).shape == (101,)
