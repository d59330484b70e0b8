"""Medians, quantiles and partitions of long rows, which select and do not sort."""

import numpy as np
import pytest
import targets
from numpy_checks import assert_matches, assert_same_results
from precision import held
from test_sorting import awkward

import pyfuse_cl as pf

SHAPES = [(2049,), (5, 4099), (150_001,)]


@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", "i1", "u2", "i4", "i8", "u8", "?"])
@pytest.mark.sampled(4)
def test_partitions_read_as_sorted_throughout(device, dtype):
    for shape, rank in zip(SHAPES, (0, -1, 70_000), strict=True):
        host = awkward(shape, held(np.dtype(dtype)))
        order, x = np.argsort(host, stable=True), pf.asarray(host)
        assert_matches(
            (pf.argpartition(x, rank), order),
            (pf.partition(x, rank), np.take_along_axis(host, order, -1)),
        )


def test_slices_of_a_partition_are_sorted_views_of_it(device):
    def run(xp, x):
        parted = xp.sort(x, 0) if xp is np else xp.partition(x, -10, 0)
        order = xp.argsort(x, 0, stable=True) if xp is np else xp.argpartition(x, 20, 0)
        top, first = parted[-10:], order[19::-2, 1]
        seen = [top.copy(), first.copy(), parted[-10].copy(), order[20, ...].copy()]
        top[0:3], first[:] = 7, -1
        return [*seen, parted[100].copy(), parted, order]

    assert_same_results(run, awkward((3000, 2), "f4"))


def test_a_jitted_function_returns_its_partition_sorted():
    host, parted = awkward(3000, "i4"), pf.jit(lambda x: pf.partition(x, 5))
    for _ in range(4):
        assert_matches((parted(pf.asarray(host)), np.sort(host)))


@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", "u1", "i8"])
@pytest.mark.sampled(3)
def test_medians_and_quantiles_of_long_rows_are_numpys(device, dtype):
    def run(xp, x):
        ends = xp.quantile(x, [0, 0.3, 1], axis=-1, method="higher")
        return [xp.median(x, -1), xp.median(x[..., 1:], -1), ends]

    rng = np.random.default_rng(0)
    for shape in SHAPES:
        assert_same_results(run, (abs(rng.standard_normal(shape)) * 50).astype(dtype))


def test_selection_spreads_nan_or_skips_it(device):
    def run(xp, x):
        return [xp.median(x, 0), xp.nanmedian(x, 0), xp.nanquantile(x, 0.25, 0, method="lower")]

    host = np.random.default_rng(0).standard_normal((3000, 6), "f4")
    host[7, 1], host[::2, 2], host[:, 3], host[1:, 4], host[1500:, 5] = *[np.nan] * 4, np.inf
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        assert_same_results(run, host)


@pytest.mark.parametrize("call", [pf.median, lambda x: pf.partition(x, 5)[5]])
def test_nothing_is_sorted_and_a_new_length_compiles_nothing(device, call):
    x = pf.asarray(np.random.default_rng(0).random(9000, "f4"))
    used = {s.template for s in targets.schedules_of(targets.plan_of(call(x)))}
    assert "select.mako" in used
    assert not any("sort" in name for name in used)
    np.asarray(call(x[:8000]))
    with pf.profile() as profile:
        np.asarray(call(x[:7008]))
    assert profile.compiles == 0
