"""Random numbers: known answers, statistics at fixed seeds, and what a draw costs."""

import numpy as np
import pytest
from precision import fitted, held
from scipy import stats

import pyfuse_cl as pf
from pyfuse_cl.handle.elementwise import binary

COUNT = 200_000
UNLIKELY = 1e-3


def philox(counters, key):
    low, high = counters & 0xFFFFFFFF, counters >> 32
    for turn in range(10):
        product = low * np.uint64(0xD256D193)
        low, high = product >> 32 ^ (key + turn * 0x9E3779B9) % 2**32 ^ high, product & 0xFFFFFFFF
    return high << 32 | low


def test_philox_gives_the_published_answers(device):
    counters = np.array([0, 2**64 - 1, 0x85A308D3_243F6A88] * 7, np.uint64)
    keys = np.array([0, 2**32 - 1, 0x13198A2E] * 7, np.uint64)
    answers = [0x6CD10DF2_FF1DAE59, 0xAB4FD7AD_2C3F628B, 0xF62A4C12_DD7CE038] * 7
    assert binary("philox", pf.asarray(counters), pf.asarray(keys)).tolist() == answers


def test_values_depend_on_the_seed_and_position_alone(device):
    key, start = np.random.SeedSequence(7).generate_state(2, np.uint64)
    bits = np.finfo(held(float)).nmant + 1
    expected = (philox(start + np.arange(3000, dtype=np.uint64), int(key)) >> 64 - bits) / 2**bits
    rng = pf.random.default_rng(7)
    first, second = rng.random(1000), rng.random((40, 50))
    np.testing.assert_array_equal(second.T[::3].copy(), expected[1000:].reshape(40, 50).T[::3])
    np.testing.assert_array_equal(first, expected[:1000])
    with pf.Stream(device, fuse=False):
        np.testing.assert_array_equal(pf.random.default_rng(7).random(3000), expected)


def runs_test(sample):
    """The p-value of the number of runs above and below the median."""
    above = sample > np.median(sample)
    both, count = 2.0 * above.sum() * (~above).sum(), len(above)
    mean = both / count + 1
    spread = np.sqrt((mean - 1) * (mean - 2) / (count - 1))
    return 2 * stats.norm.sf(abs(1 + np.sum(above[1:] != above[:-1]) - mean) / spread)


@pytest.mark.parametrize(
    ("method", "options", "law"),
    [
        ("random", {"dtype": "f4"}, stats.uniform()),
        ("uniform", {"low": -2, "high": 5}, stats.uniform(-2, 7)),
        ("standard_normal", {"dtype": "f4"}, stats.norm()),
        ("normal", {"loc": 3, "scale": 2}, stats.norm(3, 2)),
        ("standard_exponential", {"dtype": "f4"}, stats.expon()),
        ("exponential", {"scale": 4}, stats.expon(scale=4)),
    ],
)
def test_floats_follow_their_law_and_are_independent(method, options, law):
    sample = np.asarray(getattr(pf.random.default_rng(1), method)(size=COUNT, **options))
    assert sample.dtype == held(options.get("dtype", float))
    levels = law.cdf(sample.astype(float))
    pairs = np.histogram2d(levels[::2], levels[1::2], 20, [(0, 1)] * 2)[0]
    in_tail = int(np.sum(levels > 0.999))
    assert stats.kstest(levels, "uniform").pvalue > UNLIKELY
    assert stats.chisquare(pairs.ravel()).pvalue > UNLIKELY
    assert stats.binomtest(in_tail, COUNT, 0.001).pvalue > UNLIKELY
    assert runs_test(sample) > UNLIKELY


def test_integers_cover_their_range_evenly():
    rng = pf.random.default_rng(2)
    small = np.asarray(rng.integers(-3, 3, COUNT, "i1", endpoint=True))
    assert stats.chisquare(np.bincount(small + 3, minlength=7)).pvalue > UNLIKELY
    # Scaling only 64 bits to this range would give one residue twice as often as the others.
    large = np.asarray(rng.integers(3 * 2**62, size=COUNT, dtype="u8"))
    assert stats.chisquare(np.bincount((large % 3).astype(int))).pvalue > UNLIKELY
    whole = np.asarray(rng.integers(-(2**63), 2**63, COUNT))
    assert stats.kstest(whole / 2.0**64 + 0.5, "uniform").pvalue > UNLIKELY
    each = np.asarray(rng.integers([-5, 10], [-3, 13], (1000, 2)))
    assert [set(column) for column in each.T] == [{-5, -4}, {10, 11, 12}]


def test_permutations_are_uniform():
    rng = pf.random.default_rng(3)
    orders = [tuple(rng.permutation(3).tolist()) for _ in range(300)]
    assert stats.chisquare([orders.count(order) for order in set(orders)]).pvalue > UNLIKELY
    assert len(set(orders)) == 6
    x = pf.arange(10_000).reshape(5000, 2)
    rng.shuffle(x)
    rows = np.asarray(x)
    np.testing.assert_array_equal(np.sort(rows, 0), np.arange(10_000).reshape(5000, 2))
    assert (rows[:, 1] == rows[:, 0] + 1).all()
    assert runs_test(rows[:, 0]) > UNLIKELY


def test_choice_follows_its_probabilities():
    rng, p = pf.random.default_rng(4), np.array([0.1, 0, 0.6, 0.3])
    counts = np.bincount(np.asarray(rng.choice(4, COUNT, p=fitted(p))))
    assert counts[1] == 0
    assert stats.chisquare(counts[p > 0], p[p > 0] * COUNT).pvalue > UNLIKELY
    assert sorted(rng.choice([5, 6, 7, 8], 3, replace=False, p=fitted(p)).tolist()) == [5, 7, 8]
    assert len(set(rng.choice(50, 50, replace=False).tolist())) == 50
    assert rng.choice(np.ones((2, 3), int), (4, 5), axis=1).shape == (2, 4, 5)


def test_ranks_and_children_get_independent_streams():
    streams = [pf.random.default_rng([5, rank]) for rank in range(2)]
    streams += streams[0].spawn(2)
    correlations = np.corrcoef([np.asarray(rng.random(COUNT)) for rng in streams])
    assert np.abs(correlations - np.eye(4)).max() < 4 / COUNT**0.5


def test_a_monte_carlo_estimate_stores_no_points_and_a_loop_plans_once():
    rng = pf.random.default_rng(6)

    def estimate(count):
        x, y = rng.random(count, "f4"), rng.random(count, "f4")
        return 4 * int(pf.count_nonzero(x * x + y * y < 1)) / count

    with pf.profile() as profile:
        assert abs(estimate(2**30) - np.pi) < 4 * 1.65 / 2**15
    assert profile.peak_bytes < 2**20
    first = estimate(2**20)
    with pf.profile() as profile:
        assert len({first, estimate(2**20), estimate(2**20)}) == 3
    assert (profile.searches, profile.compiles) == (0, 0)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.integers(3, 3),
        lambda rng: rng.integers(0, 257, dtype="u1"),
        lambda rng: rng.normal(0, -1),
        lambda rng: rng.normal(0, [1, -1]),
        lambda rng: rng.normal([0, 0], 1, 3),
        lambda rng: rng.random(-1),
        lambda rng: rng.choice(3, 4, replace=False),
        lambda rng: rng.choice(0),
        lambda rng: rng.choice(2, p=[0.5, 0.6]),
    ],
)
def test_bad_parameters_are_refused(draw):
    with pytest.raises(ValueError):
        np.asarray(draw(pf.random.default_rng(0)))
