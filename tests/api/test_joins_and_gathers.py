"""Joining, padding and reading through integer arrays match NumPy."""

import numpy as np
import pytest
from numpy_checks import assert_recorded_alike, assert_same_results, numbers

import pyfuse_cl as pf


def test_joins(device):
    def results(xp, x, y):
        joined = [xp.concat([x, y, x[:0]]), xp.concat([x.T, x.T], 1), xp.concat([x, y[0]], None)]
        rolled = [xp.roll(x, 3), xp.roll(x.T, (1, -20), (0, 1)), xp.roll(x, 0, 0)]
        return [*joined, *rolled, xp.stack([x, y], -1), xp.tile(x, (2, 1, 3)), xp.tile(x[0, 0], 2)]

    assert_same_results(results, numbers((5, 17)), numbers((5, 17), "int32", seed=1))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_padding_narrower_and_wider_than_the_array(mode):
    def results(xp, x):
        return [
            xp.pad(x, 2, mode),
            xp.pad(x.T, ((0, 1), (9, 4)), mode),
            xp.pad(x[:1], (1, 0), mode),
        ]

    assert_same_results(results, numbers((3, 7)))


def test_later_axes_own_the_corners_of_a_constant_border():
    assert_same_results(
        lambda xp, x: [xp.pad(x, 1, constant_values=((1, 2), (3, 4)))], numbers((2, 3))
    )


def test_integer_array_reads(device):
    def results(xp, x, i):
        indexed = [x[i], x[:, i[0]], x[i, :, i], x[1, :, [0, -1]], x[..., None, i], x[[]]]
        taken = [xp.take(x, i, 2), xp.take(x, [100, -3]), xp.take(x, i * 9, 1, mode="wrap")]
        best = xp.take_along_axis(x, xp.argmax(x, 1, keepdims=True), 1)
        return [*indexed, *taken, best, x[np.arange(4) % 2 == 0], xp.take(x, i, 0, mode="clip")]

    assert_same_results(results, numbers((4, 5, 6), high=99), numbers((3, 2), "int8", -4, 4))


def test_a_gather_is_a_copy_but_a_computed_scalar_index_gives_a_view():
    def program(xp, x):
        copied, row = x[[1]], x[xp.argmax(x[:, 0])]
        row += 10
        return [copied, x]

    assert_same_results(program, np.arange(6).reshape(2, 3))


@pytest.mark.parametrize("wrong", [4, -5])
def test_a_bad_index_on_the_device_fails_only_what_depends_on_it(device, wrong):
    x = pf.asarray(numbers(4))
    failed, fine = x[pf.asarray([0, wrong])] + 1, x + 1
    with pytest.raises(IndexError, match="axis 0 with size 4"):
        np.asarray(failed)
    np.testing.assert_array_equal(np.asarray(fine), numbers(4) + 1)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda xp, x: x[[0, 2]],
        lambda xp, x: x[:, np.array([-4])],
        lambda xp, x: x[[0, 1], [0, 1, 2]],
        lambda xp, x: x[:0][xp.asarray([0])],
        lambda xp, x: xp.take(x, [6]),
        lambda xp, x: xp.take(x, x),
        lambda xp, x: xp.take_along_axis(x, np.array([0]), 1),
        lambda xp, x: xp.take_along_axis(x, np.array([[3]]), 1),
        lambda xp, x: xp.concat([]),
        lambda xp, x: xp.concat([x, x.T]),
        lambda xp, x: xp.concat([x, x], 2),
        lambda xp, x: xp.concat([x, x], dtype="int32"),
        lambda xp, x: xp.stack([x, x[0]]),
        lambda xp, x: xp.roll(x, 1, 2),
        lambda xp, x: xp.pad(x, -1),
        lambda xp, x: xp.pad(x, 1.5),
        lambda xp, x: xp.pad(x, 1, "no such mode"),
        lambda xp, x: xp.pad(x[:0], 1, "edge"),
    ],
)
def test_mistakes_raise_numpys_kind_of_error(mistake):
    assert_recorded_alike(mistake, numbers((2, 3)))


def test_indices_that_have_passed_their_check_are_not_checked_again():
    host = np.arange(70_000) % 900
    index, table = pf.asarray(host) + 0, pf.arange(900) * 2
    assert np.asarray(table[index]).tolist() == (host * 2).tolist()
    with pf.profile() as profile:
        assert np.asarray(table[index]).tolist() == (host * 2).tolist()
    assert profile.bytes_to_host == host.nbytes  # and no flag
    with pytest.raises(IndexError):
        np.asarray(table[:899][index])
    index[5] = 900
    for _ in range(2):
        assert np.asarray(table[index[6:]]).size == len(host) - 6
        with pytest.raises(IndexError, match="900"):
            np.asarray(table[index])


def test_a_jitted_gather_checks_new_indices_though_the_first_had_passed():
    index, table = pf.arange(70_000) % 900 + 0, pf.arange(900) * 2
    np.asarray(table[index])
    take = pf.jit(lambda at: table[at])
    for _ in range(3):
        assert np.asarray(take(index))[-1] == 69_999 % 900 * 2
    with pytest.raises(IndexError):
        np.asarray(take(index + 1))
