"""A softmax between two products runs as one kernel, and its scores are never stored."""

import contextlib

import numpy as np
import pytest
import targets
from precision import need_dtype

import pyfuse_cl as pf
from benchmarks.common_calls import attention
from pyfuse_cl.fusion.fusers.attention import AttentionSchedule


@pytest.fixture(params=["CPU", "SMALL_GPU"])
def device(request):
    with pf.Stream(chosen := targets.imposed(getattr(targets, request.param))):
        yield chosen


def normal(*shapes, dtype="f4"):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape).astype(dtype) for shape in shapes]


@contextlib.contextmanager
def forced(device):
    prices = targets.repriced(device, lambda s: 1 if type(s) is AttentionSchedule else 1.4)
    with targets.without_fallbacks(), prices:
        yield


def check(device, program, *hosts):
    """Against float64, with no more error than NumPy's own rounding would allow."""
    with forced(device):
        result = program(pf, *map(pf.asarray, hosts))
        schedules = targets.schedules_of(targets.plan_of(result))
        assert [type(schedule) for schedule in schedules] == [AttentionSchedule]
        actual = np.asarray(result)
    with np.errstate(all="ignore"):
        exact = program(np, *[x.astype(np.longdouble) if x.dtype.kind == "f" else x for x in hosts])
    allowed = 30 * np.finfo(actual.dtype).eps
    np.testing.assert_allclose(actual, exact, allowed, allowed)


def softmax(xp, x):
    e = xp.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


@pytest.mark.parametrize(
    "shapes",
    [
        [(2, 64, 64), (2, 128, 64), (2, 128, 64)],
        [(37, 33), (101, 33), (101, 7)],
        [(5, 6, 17, 40), (5, 1, 70, 40), (5, 1, 70, 19)],
        [(150, 8), (67, 8), (67, 50)],
    ],
)
def test_heads_of_any_shape(device, shapes):
    check(device, attention, *normal(*shapes))


def test_float64(device):
    need_dtype("f8")
    check(device, attention, *normal((40, 12), (90, 12), (90, 21), dtype="f8"))


def test_work_before_between_and_after_fuses(device):
    def program(xp, q, k, v, bias, mask):
        scores = xp.where(mask, (q * 0.5) @ k.T + bias, -np.inf)
        return xp.tanh(softmax(xp, scores) @ (v + 1)) + q[:, :9]

    mask = np.tri(70, dtype=bool)[:, ::-1].copy()  # Most rows start with no finite score.
    check(device, program, *normal((70, 40), (70, 40), (70, 9), (70,)), mask)


def test_the_division_may_come_last_and_the_scores_from_memory(device):
    def program(xp, scores, v):
        e = xp.exp(scores - scores.max(axis=1, keepdims=True))
        return e @ v / e.sum(axis=1, keepdims=True)

    check(device, program, *normal((33, 200), (200, 12)))


def test_rows_with_nan_or_no_finite_score_are_nan(device):
    scores, v = normal((20, 150), (150, 12))
    scores[1], scores[2, 140], scores[3, 5], scores[4, :149] = -np.inf, np.nan, np.inf, -np.inf
    scores[5] = np.arange(150) * 300.0
    check(device, lambda xp, scores, v: softmax(xp, scores) @ v, scores, v)


@pytest.mark.parametrize("target", [targets.TARGETS["nvidia"], targets.CPU], ids=["gpu", "cpu"])
def test_the_planner_chooses_it_for_long_sequences(target):
    device = targets.pretend(target)
    q, k, v = (pf.asarray(np.empty((32, 2048, 64), "f4"), device=device) for _ in range(3))
    schedules = targets.schedules_of(targets.plan_of(attention(pf, q, k, v)))
    assert [type(schedule) for schedule in schedules] == [AttentionSchedule]


def test_no_memory_is_taken_for_the_scores():
    q, k, v = map(pf.asarray, normal(*[(32, 1024, 32)] * 3))
    with pf.profile() as profile:
        pf.flush(attention(pf, q, k, v))
    assert (profile.launches, profile.peak_bytes <= 4 * q.nbytes) == (1, True)
