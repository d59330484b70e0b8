"""Views share storage, writes show through them, and laziness cannot be seen."""

import itertools

import numpy as np
import pytest
from numpy_checks import assert_matches, assert_recorded_alike, assert_same_results, numbers

import pyfuse_cl as pf

SIZES = pytest.mark.parametrize("size", [10, 1_000_000])


def ramp(size):
    return np.arange(size, dtype="float32")


def test_every_index_gives_numpys_shape_and_strides_or_error():
    entries = [0, -1, 3, None, ..., slice(None), slice(None, None, -2), slice(1, 1)]
    entries += [np.int8(1), [0, 1], [[1], [0]], [True, False], True]
    host = numbers((4, 2, 3)).transpose(1, 0, 2)
    for count in range(4):
        for index in itertools.product(entries, repeat=count):
            assert_recorded_alike(lambda xp, x, index=index: x[index], host)


def test_making_views_launches_nothing():
    x = pf.asarray(numbers((4, 6)))
    with pf.profile() as p:
        views = [x[1:, ::-2], x.T, x.reshape(2, -1), pf.flip(x), pf.broadcast_to(x, (3, 4, 6))]
        pf.flush(*views)
    assert p.launches == 0


def test_writes_show_through_every_kind_of_view(device):
    def program(xp, x):
        views = [x[1:, ::-2], x.T, x.mT[2], x.reshape(3, -1), xp.flip(x, 0), x[None, ..., 1]]
        views += [xp.squeeze(x[:1]), xp.moveaxis(x, 0, 1), xp.expand_dims(x, 1), *xp.unstack(x)]
        copied = x.T.reshape(-1)
        for number, view in enumerate(views):
            view += number
        return [x, copied, views[0]]

    assert_same_results(program, numbers((3, 8)))


def test_assignment_broadcasts_and_casts(device):
    def program(xp, x, y):
        x[0] = 2.9
        x[1:3] = y[None, None, :]
        x[3, ::2] = [1, 2, 3]
        x[:, -1] = np.arange(4.0)
        x[xp.asarray(2), 0] = x[0, 0]
        x[2:2] = 5
        z = xp.zeros_like(x)
        z.T[::-1] = x.T
        z[::-1] *= x[0]
        return [x, z]

    assert_same_results(program, numbers((4, 5), "int32"), numbers(5) * 1.5)


@SIZES
def test_overlapping_writes_read_the_old_values(device, size):
    def program(xp, a, b, c, d):
        a[:] = a[::-1]
        b[1:] += b[:-1]
        c[:-1] = c[1:]
        d += d[::-1]
        return [a, b, c, d]

    assert_same_results(program, *[ramp(size)] * 4)


@pytest.mark.parametrize("side", [5, 1000])
def test_a_matrix_can_be_updated_from_its_own_transpose_and_row(device, side):
    def program(xp, x):
        x += x.T
        x -= x[1]
        return [x]

    assert_same_results(program, numbers((side, side)))


@SIZES
def test_a_write_does_not_overtake_a_pending_reader(device, size):
    def program(xp, x, p):
        y = x * 2
        x[0] = 9
        old = p.copy()
        p[1:-1] = old[:-2] + old[2:]
        if xp is pf:
            pf.flush(x, p)
        return [y, old, x, p]

    assert_same_results(program, ramp(size), ramp(size))


@SIZES
def test_an_element_is_a_snapshot(device, size):
    def program(xp, a):
        a[1], a[-2] = a[-2], a[1]
        return [a]

    assert_same_results(program, ramp(size))


def test_in_place_operators_rebind_scalars_and_change_0d_arrays():
    def program(xp, x):
        element = kept_element = x[1]
        total = kept_total = xp.sum(x)
        cell = kept_cell = x[2, ...]
        element += 1
        total += 0.5
        cell += 1
        widened = kept_total[None]
        widened += 1
        return [element, kept_element, total, kept_total, kept_cell, widened, x]

    assert_same_results(program, np.arange(4))


def test_a_broadcast_view_is_read_only():
    stretched = pf.broadcast_to(pf.zeros(3), (2, 3))
    with pytest.raises(ValueError, match="read-only"):
        stretched[0][1:] = 1
    with pytest.raises(ValueError, match="read-only"):
        stretched += 1


@pytest.mark.parametrize(
    "mistake",
    [
        lambda xp, x: x.__setitem__(0, x),
        lambda xp, x: x.__setitem__(2, 0),
        lambda xp, x: x.__setitem__(0, "text"),
        lambda xp, x: x[0, 0, 0],
        lambda xp, x: x["a"],
        lambda xp, x: (x[1], x[1.0]),
        lambda xp, x: (x[1:], x[1.0:]),
        lambda xp, x: x[::0],
        lambda xp, x: x[x],
        lambda xp, x: x.reshape(4),
        lambda xp, x: x.reshape(-1, -1),
        lambda xp, x: xp.reshape(x.T, 6, copy=False),
        lambda xp, x: xp.permute_dims(x, (0, 0)),
        lambda xp, x: xp.permute_dims(x, (0, 2)),
        lambda xp, x: xp.squeeze(x, 0),
        lambda xp, x: xp.broadcast_to(x, (3,)),
        lambda xp, x: x[0].mT,
    ],
)
def test_mistakes_raise_numpys_kind_of_error(mistake):
    assert_recorded_alike(mistake, numbers((2, 3)))


def test_empty_arrays_launch_nothing():
    with pf.profile() as p:
        x = pf.asarray(np.zeros((0, 3), "float32"))
        x += 1
        x[:, 1] = 2
        y = pf.exp(x) * pf.asarray(numbers(3))
        assert_matches((y.T, np.zeros((3, 0), "float32")), (pf.sum(y, 1), np.zeros(0, "float32")))
    assert p.launches == 0
