"""New offsets, lengths, strides, scalars and index values reuse a plan and its kernels."""

import numpy as np
import pytest
import targets
from numpy.testing import assert_array_equal

import pyfuse_cl as pf
from pyfuse_cl.planning import Planner


@pytest.fixture
def planned(device, monkeypatch):
    """The windows that a plan is made for."""
    windows, make = [], Planner.blueprint
    monkeypatch.setattr(Planner, "blueprint", lambda *own: windows.append(own[1]) or make(*own))
    with targets.running(device, "planned"):
        yield windows


def numbers(*shape):
    return np.random.default_rng(0).integers(-9, 9, shape).astype(np.float32)


@pytest.mark.parametrize("width", [64, 37])
def test_reading_each_row_plans_only_the_first_few(device, planned, width):
    host = numbers(60, width)
    x = pf.asarray(host)
    for i in range(1, 60):
        assert float(pf.sum(x[i] * 2 - x[i - 1])) == (host[i] * 2 - host[i - 1]).sum()
    assert len(planned) <= 6


def test_a_recurrence_down_the_rows_stays_in_place(device, planned):
    host = numbers(50, 4000)
    x = pf.asarray(host)
    with pf.profile() as p:
        for i in range(1, 50):
            x[i] += x[i - 1]
            pf.flush(x)
    assert_array_equal(np.asarray(x), host.cumsum(axis=0))
    assert len(planned) <= 3
    assert (p.launches, p.peak_bytes) == (49, 0)


def test_minibatches_of_a_product(device, planned):
    host, weights = numbers(640, 48), numbers(48, 40)
    x, w = pf.asarray(host), pf.asarray(weights)
    for start in range(0, 640, 32):
        batch = slice(start, start + 32)
        assert_array_equal(np.asarray(x[batch] @ w), host[batch] @ weights)
    assert len(planned) <= 2


def affine(xp, a, i):
    return a[0, i : 1100 + 3 * i] * (i + 0.5) + 1


def centred(xp, a, i):
    block = a[:, i : 600 + 5 * i]
    return block - block.max(axis=1, keepdims=True)


def strided(xp, a, i):
    return a[1, :: 3 + i][:20] + a[2, i : i + 20]


def picked(xp, a, i):
    return a[3, xp.asarray(np.arange(30 + i) * 7 % (100 + i))] * 2


def triangle(xp, a, i):
    return a[:, : 300 + i] @ a[0, : 300 + i]


@pytest.mark.parametrize("call", [affine, centred, strided, picked, triangle])
def test_new_lengths_and_strides_soon_need_no_more_plans(planned, call):
    host = numbers(16, 2000)
    x = pf.asarray(host)
    for turns in (range(16), range(16, 70)):
        planned.clear()
        with pf.profile() as profile:
            for i in turns:
                assert_array_equal(np.asarray(call(pf, x, i)), call(np, host, i))
    assert (profile.searches, profile.compiles) == (0, 0)
    assert len(planned) <= 1
    assert profile.launches >= len(turns)


def test_jit_traces_once_for_every_offset(planned):
    host, calls = numbers(700, 8), []

    @pf.jit
    def step(batch, total):
        calls.append(batch.shape)
        total += batch[1:].sum(axis=0)
        return batch[::2], batch * 2

    x, total = pf.asarray(host), pf.zeros(8, "float32")
    for i in range(0, 600, 7):
        view, doubled = step(x[i : i + 64], total)
        assert_array_equal(np.asarray(view), host[i : i + 64 : 2])
        assert_array_equal(np.asarray(doubled), host[i : i + 64] * 2)
    assert_array_equal(
        np.asarray(total), sum(host[i + 1 : i + 64].sum(0) for i in range(0, 600, 7))
    )
    assert len(calls) == 1
    assert len(planned) <= 5  # the zeros, and two each for the step and the read of its view


def test_jit_follows_arguments_that_come_to_overlap(planned):
    def shift(to, source):
        to[...] = source + 1

    host = numbers(200)
    x, jitted = pf.asarray(host), pf.jit(shift)
    for i in range(0, 140, 3):
        jitted(x[i : i + 40], x[70:110])
        shift(host[i : i + 40], host[70:110])
    assert_array_equal(np.asarray(x), host)


def test_jit_with_a_growing_argument_soon_stops_planning(planned):
    host = numbers(400, 32)
    x, step = pf.asarray(host), pf.jit(lambda cache, query: (cache @ query).max())
    for length in range(270, 400):
        assert float(step(x[:length], x[0])) == (host[:length] @ host[0]).max()
    assert len(planned) <= 6


def shift_overlapping(xp, a, i):
    a[i + 1 : i + 9] = a[i : i + 8] + 1
    return a


def read_after_write(xp, a, i):
    a[i : i + 4] = i
    return a[i + 2 : i + 10] * 2


def pad_a_window(xp, a, i):
    return xp.concat([a[i : i + 8], a[i + 3 : i + 9]]) + 1


def one_view_stays(xp, a, i):
    return a[i : i + 8] - a[4:12]


def write_beside_a_total(xp, a, i):
    a[i] = xp.max(a) - 1
    return a


@pytest.mark.parametrize(
    "step",
    [shift_overlapping, read_after_write, pad_a_window, one_view_stays, write_beside_a_total],
)
def test_views_that_move_never_meet_a_plan_that_does_not_fit(planned, step):
    host = numbers(42)
    x = pf.asarray(host)
    for i in [*range(4, 33, 4), *range(32, -1, -4)]:
        assert_array_equal(np.asarray(step(pf, x, i)), step(np, host, i))
    assert_array_equal(np.asarray(x), host)
