"""Sorts, on each schedule: short rows on chip, and long ones by radix."""

import numpy as np
import pytest
from numpy_checks import assert_matches, assert_recorded_alike, assert_same_results
from precision import held

import pyfuse_cl as pf


def awkward(shape, dtype, seed=0):
    """Every bit pattern, with many ties, both zeros and NaN of both signs."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    pool = rng.integers(0, 256, 500 * dtype.itemsize, np.uint8).view(dtype)
    if dtype.kind == "f":
        pool[:60] = np.tile([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan], 10)
    else:
        pool[:20] = np.tile(np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype), 10)
    return rng.choice(pool, shape)


def stable_order(x, descending):
    if not descending:
        return np.argsort(x, stable=True)
    return np.argsort(-x if x.dtype.kind == "f" else ~x, stable=True)


def check_sort(host, descending=False):
    expected = np.take_along_axis(host, stable_order(host, descending), -1)
    actual = np.asarray(pf.sort(pf.asarray(host), descending=descending))
    bits = f"u{host.itemsize}"
    numbers = expected == expected  # a float16 NaN does not keep its payload in a register
    np.testing.assert_array_equal(actual, expected, strict=True)
    np.testing.assert_array_equal(actual.view(bits)[numbers], expected.view(bits)[numbers])


def check_argsort(host, descending=False):
    actual = pf.argsort(pf.asarray(host), descending=descending)
    assert_matches((actual, stable_order(host, descending)))


@pytest.mark.parametrize("check", [check_sort, check_argsort])
def test_rows_of_every_length_sort_stably(device, check):
    shapes = [(1,), (700, 2), (300, 7), (99, 48), (41, 49), (5, 1000), (3, 2048), (2049,)]
    for shape in [*shapes, (40, 2500), (3, 20_001), (150_001,)]:
        for descending in (False, True):
            check(awkward(shape, "f4"), descending)


@pytest.mark.parametrize(
    ("dtype", "check"),
    [("?", check_argsort), ("i1", check_sort), ("f2", check_sort), ("i8", check_argsort)],
)
def test_each_width_of_key_sorts_in_both_directions(device, dtype, check):
    for shape in [(9, 300), (2, 9001)]:
        for descending in (False, True):
            check(awkward(shape, dtype), descending)


def test_the_other_dtypes_sort():
    for dtype in ["u1", "i2", "u2", "i4", "u4", "u8", held("f8")]:
        check_sort(awkward((9, 300), dtype), descending=True)


def test_any_axis_of_any_view_sorts():
    def results(xp, x):
        return [xp.sort(x, 0), xp.argsort(x.T[::-2], 1, stable=True), xp.sort(x, None)]

    assert_same_results(results, awkward((11, 6, 5), "i4"))


def test_complex_numbers_sort_by_real_part_then_imaginary():
    parts = np.random.default_rng(0).choice(np.float32([-1, 0, 2, np.nan]), (300, 2))
    host = parts.view(np.complex64)[:, 0]
    assert_matches((pf.argsort(pf.asarray(host)), np.argsort(host, stable=True)))
    np.testing.assert_array_equal(np.asarray(pf.sort(host)).view("f4"), np.sort(host).view("f4"))


def test_lexsort_and_partition_agree_with_numpy():
    keys = awkward((2, 300), "i4") % 5
    assert_matches(
        (pf.lexsort(pf.asarray(keys)), np.lexsort(keys)),
        (pf.partition(keys, 40)[:, 40].copy(), np.partition(keys, 40)[:, 40].copy()),
        (pf.argpartition(keys, [3, -1]), np.argsort(keys, stable=True)),
    )


def test_a_producer_fuses_into_the_sort_and_new_lengths_compile_nothing():
    def run(length):
        host = awkward(length, "i4")
        x = pf.asarray(host)
        with pf.profile() as profile:
            assert_matches((pf.sort(x ^ 5), np.sort(host ^ 5)))
        return profile

    assert list(run(5000).kernels) == ["bitwise_xor+sort"]
    assert run(7001).compiles == 0


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (2, 3)])
def test_shapes_and_errors_are_numpys(shape):
    for axis in (None, 0, -1, 2):
        if shape or axis != 2:
            assert_recorded_alike(
                lambda xp, x, a=axis: xp.argsort(x, a), np.zeros(shape, order="F")
            )
        assert_recorded_alike(lambda xp, x, a=axis: xp.sort(x, a), np.zeros(shape, order="F"))
    assert_recorded_alike(lambda xp, x: xp.partition(x, 9), np.zeros(3))
    assert_recorded_alike(lambda xp, x: xp.sort(x, kind="bogo"), np.zeros(3))
