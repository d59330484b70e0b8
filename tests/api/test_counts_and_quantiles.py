"""Distinct values, histograms, order statistics and interpolation."""

import warnings

import numpy as np
import pytest
import targets
from numpy_checks import assert_matches, assert_same_results, numbers
from precision import fitted, need_dtype

import pyfuse_cl as pf
from pyfuse_cl.api.statistics.quantiles import _METHODS


def test_bincount_counts_few_bins_and_many(device):
    for size, bins in [(1, 1), (100_001, 3), (100_001, 4000), (50_000, 300_000)]:
        host = numbers(size, "i4", 0, bins)
        assert_matches((pf.bincount(pf.asarray(host), minlength=5), np.bincount(host, minlength=5)))
    assert_matches((pf.bincount([], minlength=2), np.zeros(2, int)))


def test_a_few_weights_are_added_in_numpys_order(device):
    need_dtype("float64")
    host, weights = numbers(2048, "i8", 0, 100), np.random.default_rng(0).random(2048)
    assert_matches((pf.bincount(host, weights), np.bincount(host, weights)))


def test_histograms_put_values_on_an_edge_where_numpy_does():
    host = np.append(np.linspace(-1, 2, 3001, dtype="f4"), numbers(5000) / 10)

    def results(xp, x):
        found = [*xp.histogram(x, 30), *xp.histogram(xp.where(x > 1.5, np.nan, x), 7, (0, 0.7))]
        found += xp.histogram(x, [-0.5, 0, 0, 0.1, 2], weights=xp.floor(x * 4))
        return [*found, *xp.histogram((x * 50).astype("i1"), density=True), *xp.histogram(x[:0])]

    assert_same_results(results, host)


def test_unique_finds_values_positions_and_counts():
    host = numbers((50, 100), low=-300, high=300)
    host[::7, 3] = np.nan

    def results(xp, x):
        found = [*xp.unique_all(x), *xp.unique(x, return_counts=True), xp.unique(x[:0])]
        rows = xp.unique(x[:3, 4:] > 0, True, True, True, axis=1)
        return [y.copy() for y in [*found, *rows]]

    assert_same_results(results, host)


def test_medians_spread_nan_or_skip_it():
    host = np.random.default_rng(0).random((6, 41, 10), np.float32)
    host[0, 3, 4] = host[1] = np.nan

    def results(xp, x):
        found = [xp.median(x, 1), xp.nanmedian(x, (1, 2), keepdims=True), xp.median(x[2:])]
        found += [xp.nanpercentile(x, [10, 55.5], -1), xp.quantile(x, 0.3, -1), xp.median(x[:0])]
        return [y.copy() for y in found]

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        assert_same_results(results, host)


def test_every_method_of_quantile_matches_numpy():
    host, levels = numbers((3, 20), "i4", -99, 99), np.linspace(0, 1, 41)
    x = pf.asarray(host)
    assert_matches(
        *[
            (pf.quantile(x, levels, 1, method=m), np.quantile(host, levels, 1, method=m).copy())
            for m in _METHODS
        ]
    )


def test_a_level_out_of_range_on_the_device_fails_the_result():
    with pytest.raises(ValueError, match="between 0 and 100"):
        float(pf.percentile(numbers(9), pf.asarray(101.0)))


@pytest.mark.parametrize("options", [{"right": 7}, {"period": 0.7}], ids=["ends", "period"])
def test_interp_matches_numpy_bit_for_bit(options):
    if "period" in options:
        need_dtype("float64")  # Steep pieces magnify the rounding of `x % period`.
    rng = np.random.default_rng(0)
    xp, fp = np.sort(rng.random(20)), rng.random(20)
    x = np.concatenate([rng.uniform(-0.5, 1.5, 3000), xp, [np.nan]])
    assert_same_results(lambda m, *arrays: [m.interp(*arrays, **options)], x, xp, fp)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("i1", -128, 128),
        ("i8", -(2**63), 9000 - 2**63),
        ("u8", 2**64 - 50, 2**64),
        ("i4", 0, 2**30),
    ],
)
@pytest.mark.sampled(2)
def test_many_integers_are_made_unique_by_counting(device, dtype, low, high):
    host = np.random.default_rng(0).integers(low, high, (300, 300), dtype)
    assert_same_results(lambda xp, x: [xp.unique(x), *xp.unique(x, return_counts=True)], host)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("length", "taps"), [(70_001, 16), (5000, 255), (1100, 1099)])
def test_long_convolutions_are_tiled(device, dtype, length, taps):
    def run(xp, x, k):
        modes = ("full", "same", "valid")
        return [*(xp.convolve(x * 2, k, mode) + 1 for mode in modes), xp.correlate(k, x, "full")]

    x, k = numbers(length, dtype), numbers(taps, dtype, seed=1)
    plan = targets.plan_of(pf.convolve(pf.asarray(fitted(x)), pf.asarray(fitted(k))))
    assert [schedule.template for schedule in targets.schedules_of(plan)] == ["correlate.mako"]
    assert_same_results(run, x, k)
    x[length // 2] = np.inf
    assert_same_results(run, x, k)
    x[length // 2], k[3] = 1, np.inf
    assert_same_results(run, x, k)


def test_a_repeated_histogram_sends_no_edges_and_each_has_its_own():
    host = np.linspace(-1, 1, 5000, dtype="float32")
    x = pf.asarray(host)
    pf.histogram(x, 256, (-1, 1))[1][:] = 7
    with pf.profile() as profile:
        pf.flush(*(found := pf.histogram(x, 256, (-1, 1))))
    assert profile.bytes_to_device == 0
    for got, wanted in zip(found, np.histogram(host, 256, (-1, 1)), strict=True):
        np.testing.assert_array_equal(np.asarray(got), wanted)
