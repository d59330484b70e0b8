"""A loop whose views move along their arrays reuses one plan, with new offsets."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyfuse_cl as pf
from pyfuse_cl.fusion.planner import Planner


@pytest.fixture
def planned(monkeypatch):
    """The windows that reach the planner."""
    windows, plan = [], Planner.plan
    monkeypatch.setattr(Planner, "plan", lambda self, w: windows.append(w) or plan(self, w))
    return windows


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
def test_sliding_never_changes_a_result(device, step):
    host = numbers(42)
    x = pf.asarray(host)
    for i in [*range(4, 33, 4), *range(32, -1, -4)]:
        assert_array_equal(np.asarray(step(pf, x, i)), step(np, host, i))
    assert_array_equal(np.asarray(x), host)
