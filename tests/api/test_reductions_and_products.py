"""Reductions, scans and matrix products match NumPy's."""

import itertools

import dry_runs
import numpy as np
import pytest
import targets
from numpy_checks import DTYPES, assert_recorded_alike, assert_same_results, numbers

import pyfuse_cl as pf

EXACT = ["sum", "prod", "min", "max", "argmin", "argmax", "any", "all", "count_nonzero"]
MOMENTS = ["mean", "var", "std"]


@pytest.mark.parametrize("name", EXACT + MOMENTS)
def test_reductions_give_numpys_dtype_shape_and_strides_or_error(name):
    for dtype, axis, keepdims in itertools.product(
        DTYPES, [None, 0, -1, 3, 1.5, (), (0, 2), (1, 1)], [False, True]
    ):
        assert_recorded_alike(
            lambda xp, x, a=axis, k=keepdims: getattr(xp, name)(x, a, keepdims=k),
            np.ones((2, 3, 4), dtype).transpose(1, 2, 0),
        )


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_each_reduction_computes_what_its_name_says(device, axis):
    def results(xp, x):
        return [getattr(xp, name)(x, axis) for name in EXACT]

    assert_same_results(results, numbers((300, 7), "int16").T)


def test_moments(device):
    def results(xp, x):
        spread = [xp.var(x, 1), xp.std(x, 1, ddof=1), xp.var(x, 1, correction=0.5)]
        return [xp.mean(x, 1), *spread, xp.mean(x > 0, 1), xp.std(x.astype("int8"), 1)]

    assert_same_results(results, numbers((5, 33)), ulps=8)


def test_variance_survives_a_large_mean(device):
    host = (np.random.default_rng(0).standard_normal(100_000) + 10_000).astype("float32")
    assert abs(float(pf.var(pf.asarray(host))) - host.var(dtype="float64")) < 1e-3


def test_float16_is_summed_in_float32():
    x = pf.ones(5000, "float16")
    assert (float(pf.sum(x)), float(pf.mean(x * 100)), float(x @ x)) == (5000, 100, 5000)


def test_a_given_dtype_casts_before_it_sums():
    def results(xp, x):
        return [xp.sum(x, dtype="int32"), xp.sum(x * 30 > 0, None, "int8"), xp.mean(x, 0, float)]

    assert_same_results(results, np.full(200, 1.75, "float32"))


def test_empty_axes_give_identities_or_an_error():
    def results(xp, x):
        folded = [getattr(xp, name)(x, 0) for name in ("sum", "prod", "any", "all")]
        return [*folded, xp.max(x, 1), x.T @ x, xp.cumulative_sum(x, axis=0, include_initial=True)]

    assert_same_results(results, np.zeros((0, 3)))
    assert np.isnan(float(pf.mean(pf.zeros(0))))
    for function in (pf.max, pf.argmin):
        with pytest.raises(ValueError, match="zero-size"):
            function(pf.zeros((0, 3)), 0)


def test_a_0d_array_reduces_to_itself():
    assert_same_results(lambda xp, x: [xp.sum(x), xp.max(x, ()), xp.argmax(x)], np.array(3, "int8"))


def test_scans(device):
    def results(xp, x):
        sums = [xp.cumulative_sum(x, axis=axis) for axis in (0, -1)]
        return [*sums, xp.cumulative_prod(x[0], dtype="int32", include_initial=True)]

    assert_same_results(results, numbers((300, 7), "int8", 1, 4).T)
    with pytest.raises(ValueError, match="needs an axis"):
        pf.cumulative_sum(pf.ones((2, 2)))


@pytest.mark.parametrize(
    "product",
    [
        lambda xp, x, y: x @ y,
        lambda xp, x, y: xp.vecdot(x, y),
        lambda xp, x, y: xp.vecdot(x, y, axis=0),
        lambda xp, x, y: xp.tensordot(x, y),
        lambda xp, x, y: xp.tensordot(x, y, 0),
        lambda xp, x, y: xp.tensordot(x, y, ([0], [-1])),
    ],
)
def test_products_give_numpys_dtype_and_shape_or_error(product):
    shapes = [(), (3,), (1,), (2, 3), (3, 2), (4, 3, 2), (5, 1, 2, 3)]
    for left, right in itertools.product(shapes, shapes):
        assert_recorded_alike(product, np.ones(left, "int8"), np.ones(right, "uint8"))


def test_products(device):
    def results(xp, x, y):
        matrices = [x @ y, y.T @ x[0, 0], xp.matmul(x[1].T, x), (x[0] > 3) @ (y > 3)]
        return [*matrices, xp.vecdot(x, y[:, 0]), xp.tensordot(x, y.T, ([2, 1], [1, 0]))]

    assert_same_results(results, numbers((2, 17, 35)), numbers((35, 17), seed=1))


@pytest.mark.parametrize("dtype", "fe")
def test_a_product_never_stores_the_overlapping_windows_that_it_reads(dtype):
    device = dry_runs.dry_device(targets.TARGETS["nvidia"])
    with dry_runs.watching(device):
        signal, bank = pf.asarray(np.zeros(2**20, dtype)), pf.asarray(np.zeros((4096, 1024), dtype))
        windows = pf.lib.stride_tricks.sliding_window_view(signal[::2], 4096)
        schedules = targets.schedules_of(targets.plan_of(windows @ bank))
    assert [s.template.startswith("matmul") for s in schedules] == [True]
