"""Reads and writes through masks and integer arrays, and what is built on them."""

import numpy as np
import pytest
from numpy_checks import assert_matches, assert_recorded_alike, assert_same_results, numbers

import pyfuse_cl as pf
from pyfuse_cl.handle.scatter import apply_at


def test_masks_select_at_every_density_and_size(device):
    rng = np.random.default_rng(0)
    for size, density in [(2, 1), (1000, 0), (1000, 0.5), (70_001, 0.001), (200_003, 0.9)]:
        host, mask = rng.random(size, np.float32), rng.random(size) < density
        chosen = pf.asarray(mask)
        assert_matches(
            (pf.asarray(host)[chosen], host[mask]), (pf.flatnonzero(chosen), np.flatnonzero(mask))
        )


def test_masks_mix_with_other_indices():
    def results(xp, x):
        rows, plane = x[:, 0, 0] > 0, x[0] > 0
        found = [x[rows], x[:, plane], x.T[x.T > 1], x[rows, 1:, 2], x[0, 0, 0][x[0, 0, 0] < 9]]
        found += [*xp.nonzero(x), *xp.where(plane), xp.argwhere(x), xp.argwhere(x[0, 0, 0] + 9)]
        return [y.copy() for y in found]

    assert_same_results(results, numbers((30, 4, 50), "f2"))


def test_one_value_under_a_mask_fuses_and_never_waits():
    host = numbers((40, 300))
    x = pf.asarray(host)
    with pf.profile() as profile:
        x[x < 0] = 0
        x *= 2
        pf.flush(x)
    assert (profile.launches, profile.bytes_to_host) == (1, 0)
    assert_matches((x, np.maximum(host, 0) * 2))


def test_writes_through_masks_match_numpy():
    def results(xp, x):
        a, b, c, d = (x.copy() for _ in range(4))
        a[x > 0] += 10
        b[x[:, 0, 0] > 0] = x[0]
        c[1:, x[0, :, 0] > 0, None, 2] = 7.5
        d[:, np.arange(4) % 2 == 0] = x[3, 2, 1]
        return [a, b, c, d]

    assert_same_results(results, numbers((30, 4, 50), "i4"))


def test_the_last_write_to_a_repeated_index_wins(device):
    def results(xp, x, index, values):
        x[index] = values
        return [x]

    index = numbers(200_000, "i8", -500, 500)
    assert_same_results(results, numbers(700), index, np.arange(200_000, dtype="f4"))


def test_index_arrays_write_as_numpys_do():
    def results(xp, x, i, j):
        a, b, c, d, e = (x.copy() for _ in range(5))
        a[i, :, j] = x[1, :, 1] + i[:, None]
        b[::-1, [0, 2, 0]] = x[:, :3] * 2
        c[i[:, None], 1, j] = 9
        d[[0, 1, 2]] = d[1:4]
        xp.put_along_axis(e, xp.argmax(x, 1, keepdims=True), -9, 1)
        z = x[0] * 1j
        z[j % 4] = x[1, 0] + 2j
        j[j % 20] = i
        return [a, b, c, d, e, z, j]

    i, j = numbers(20, "i2", -6, 6), numbers(20, "i8", 0, 5, seed=1)
    assert_same_results(results, numbers((6, 4, 5)), i, j)


def test_a_small_scatter_works_in_place():
    x, index = pf.asarray(np.zeros(2**20, "i8")), pf.asarray([5, 9])
    with pf.profile() as profile:
        x[index] = 1.0
        pf.flush(x)
    assert profile.peak_bytes < x.nbytes // 8
    assert_matches((pf.flatnonzero(x), np.array([5, 9])))


def test_an_index_out_of_range_fails_the_array_and_no_other(device):
    for wrong in (10, -11, 2**40):
        x, index = pf.asarray(np.zeros(10, "f4")), pf.asarray([1, wrong])
        before, totals = x + 1, x.copy()
        x[index] = pf.asarray(np.ones(2, "f4"))
        apply_at("add", totals, index, np.float32(1))
        for failed in (x, totals):
            with pytest.raises(IndexError, match="out of bounds"):
                np.asarray(failed)
        assert_matches((before, np.ones(10, "f4")))
    with pytest.raises(IndexError, match="index 10 is out of bounds"):
        before[[1, 10]] = 3
    with pytest.raises(ValueError, match="broadcast"):
        before[[1, 2]] = [1, 2, 3]
    with pytest.raises(IndexError, match="boolean index"):
        before[before[1:] > 0] = 3
    with pytest.raises(ValueError, match="read-only"):
        pf.broadcast_to(before, (2, 10))[[0]] = 1
    assert_matches((before, np.ones(10, "f4")))


def check_at(name, host, key, *values):
    x, expected = pf.asarray(host), host.copy()
    getattr(np, name).at(expected, key, *values)
    apply_at(name, x, key, *values)
    assert_matches((x, expected))


def test_repeated_indices_each_take_effect_in_order(device):
    rng = np.random.default_rng(0)
    rows = rng.random((2000, 3), np.float32)
    check_at("add", rows[:50], rng.integers(-50, 50, 2000), rows)
    skewed = np.minimum(rng.geometric(0.5, 30_000), 9)
    check_at("add", numbers((10, 3)), skewed, numbers((30_000, 3)))


def test_any_op_applies_at_indices():
    index = numbers(40, "i8", 0, 5)
    check_at("subtract", numbers((5, 5)), (index, index[::-1]), 0.1)
    check_at("maximum", numbers((3, 5), "i1"), (slice(None), index), numbers(40, "i1", 0, 99))
    check_at("negative", numbers(5), index)
    check_at("add", numbers(5), slice(1, 3), 2)
    check_at("add", numbers(5, "c8"), index, np.complex64(1 + 2j))


def test_searches_place_ties_nan_and_the_ends():
    table = np.sort(np.append(numbers(99), np.float32([np.nan, np.inf])))
    wanted = np.append(numbers(3000, low=-12, high=12) / 2, np.float32([np.nan, np.inf]))

    def results(xp, table, wanted):
        found = [xp.searchsorted(table, wanted, side) for side in ("left", "right")]
        found += [xp.searchsorted(table[:0], wanted), xp.searchsorted(table[:2], 0.5)]
        return [*found, xp.digitize(wanted, [3, 1, 1, -2]), xp.digitize(wanted, [0, 1], True)]

    assert_same_results(results, table, wanted)
    for length in range(1, 9):
        probes = np.arange(-1, length + 1)
        expected = np.searchsorted(np.arange(length), probes)
        assert_matches((pf.searchsorted(np.arange(length), probes), expected))


def test_repeat_and_membership_match_numpy():
    def results(xp, x, counts):
        found = [xp.repeat(x, 2), xp.repeat(x, 3, 0), xp.repeat(x, counts, 1), xp.repeat(x, 0, 1)]
        found += [xp.isin(x, [1, 2.5]), xp.isin(x, counts * 3, invert=True), xp.isin(x, [])]
        return [y.copy() for y in found]

    assert_same_results(results, numbers((7, 300), "i2"), numbers(300, "u1", 0, 4))


@pytest.mark.parametrize(
    "call",
    [
        lambda xp, x: xp.repeat(x, -1),
        lambda xp, x: xp.repeat(x, [1, 2]),
        lambda xp, x: xp.repeat(x, [1, -2, 1]),
        lambda xp, x: xp.searchsorted(x, 1, "middle"),
        lambda xp, x: xp.searchsorted(x[None], 1),
        lambda xp, x: xp.digitize(x, [0, 2, 1]),
        lambda xp, x: xp.where(x, 1),
        lambda xp, x: xp.argwhere(x[:0].reshape(0, 2)).copy(),
        lambda xp, x: xp.bincount(x),
        lambda xp, x: xp.bincount(x.astype(int) - 1),
        lambda xp, x: xp.histogram(x, 0),
        lambda xp, x: xp.histogram(x, [2, 1]),
        lambda xp, x: xp.histogram(x + np.inf),
        lambda xp, x: xp.quantile(x, 1.5),
        lambda xp, x: xp.interp(x, x, x[1:]),
    ],
)
def test_bad_arguments_raise_what_numpy_raises(call):
    assert_recorded_alike(call, np.zeros(3))


@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 4)])
def test_an_empty_mask_selects_nothing_from_axes_of_any_length(shape):
    host, mask = np.arange(12).reshape(3, 4), np.zeros(shape, bool)
    x = pf.asarray(host)
    x[pf.asarray(mask)] = 7
    assert x[pf.asarray(mask)].shape == host[mask].shape
    assert x.tolist() == host.tolist()
