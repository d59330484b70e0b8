"""Each distribution fits its law at a fixed seed, on the device, however it is run."""

import dataclasses
import functools

import numpy as np
import pytest
import targets
from precision import fitted, held
from scipy import stats

import pyfuse_cl as pf
from pyfuse_cl.runtime import find_device

COUNT = 100_000
UNLIKELY = 1e-4  # There are some hundred tests of fit.

# Each law's parameters are drawn in one call, as rows, so that they share a kernel.
LAWS = {
    "standard_gamma": (stats.gamma, [0.2, 1, 2.5, 1e5]),
    "gamma": (lambda k, theta: stats.gamma(k, scale=theta), [(0.7, 3), (9, 0.5)]),
    "beta": (stats.beta, [(0.5, 0.5), (0.1, 3), (2, 5), (400, 100)]),
    "chisquare": (stats.chi2, [1, 7.5]),
    "noncentral_chisquare": (stats.ncx2, [(0.5, 2), (4, 60)]),
    "f": (stats.f, [(1, 1), (5, 12)]),
    "noncentral_f": (stats.ncf, [(3, 20, 4)]),
    "standard_t": (stats.t, [1, 4.5, 200]),
    "standard_cauchy": (stats.cauchy, [()]),
    "lognormal": (lambda mean, sigma: stats.lognorm(sigma, scale=np.exp(mean)), [(1, 0.6)]),
    "laplace": (stats.laplace, [(2, 3)]),
    "logistic": (stats.logistic, [(2, 3)]),
    "gumbel": (stats.gumbel_r, [(2, 3)]),
    "rayleigh": (lambda scale: stats.rayleigh(scale=scale), [2]),
    "weibull": (stats.weibull_min, [0.5, 3]),
    "pareto": (stats.lomax, [0.5, 3]),
    "power": (stats.powerlaw, [0.5, 3]),
    "triangular": (
        lambda left, mode, right: stats.triang((mode - left) / (right - left), left, right - left),
        [(-1, 0, 3), (0, 0, 1), (0, 2, 2)],
    ),
    "wald": (lambda mean, scale: stats.invgauss(mean / scale, scale=scale), [(3, 2), (50, 0.1)]),
    "vonmises": (lambda mu, kappa: stats.vonmises(kappa), [(0, 1e-9), (0, 1.5), (0, 1e4)]),
    "poisson": (stats.poisson, [0.01, 1, 9.9, 10, 14, 300, 1e6]),
    "binomial": (
        stats.binom,
        [(1, 0.3), (19, 0.5), (20, 0.5), (40, 0.7), (1000, 0.999), (10**6, 0.3), (10**12, 2e-11)],
    ),
    "negative_binomial": (stats.nbinom, [(0.5, 0.3), (40, 0.6)]),
    "geometric": (stats.geom, [0.9, 0.01]),
    "logseries": (stats.logser, [0.2, 0.95]),
    "zipf": (stats.zipf, [1.7, 4]),
}
SAMPLERS = ("standard_gamma", "poisson", "binomial", "vonmises", "zipf")


def rows_of(name):
    return [row if isinstance(row, tuple) else (row,) for row in LAWS[name][1]]


def draw(name, count):
    columns = [[[value] for value in column] for column in zip(*rows_of(name), strict=True)]
    return getattr(pf.random.default_rng(11), name)(*columns, size=(len(rows_of(name)), count))


def on_the_device(make):
    with pf.profile() as profile:
        sample = np.asarray(make())
    assert profile.host_calls == 0 and profile.launches
    return sample


def fit(sample, law):
    if sample.dtype.kind == "f":
        return stats.kstest(sample.astype(float), law.cdf).pvalue
    ends = np.unique(law.ppf(np.r_[0.001, np.linspace(0.01, 0.99, 50), 0.999]))
    ends = ends[law.sf(ends) > 5 / len(sample)]
    expected = np.diff(law.cdf(ends), prepend=0, append=1) * len(sample)
    counts = np.bincount(np.searchsorted(ends, sample), minlength=len(expected))
    return stats.chisquare(counts, expected).pvalue


def assert_fits(name, floats):
    for row, sample in zip(rows_of(name), on_the_device(lambda: draw(name, COUNT)), strict=True):
        law = LAWS[name][0](*row)
        assert sample.dtype == ("int64" if hasattr(law, "pmf") else floats)
        assert law.support()[0] <= sample.min() and sample.max() <= law.support()[1]
        assert fit(sample, law) > UNLIKELY, row
        assert stats.spearmanr(sample[1:], sample[:-1]).pvalue > UNLIKELY, row


@pytest.mark.parametrize("name", LAWS)
def test_a_distribution_fits_its_law(name):
    assert_fits(name, held(float))


@functools.cache
def gpu_without_float64():
    own = targets.target_of(find_device(None))
    return targets.impose(dataclasses.replace(own, kind="gpu", native_floats=1, float64=False))


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_sampler_fits_in_float32_and_with_no_vectors(name):
    with pf.Stream(gpu_without_float64()):
        assert_fits(name, "float32")


def test_samplers_give_the_same_bits_however_they_are_run():
    def drawn(select):
        samples = [select(draw(name, 67)) for name in SAMPLERS[:3]]
        pf.flush(*samples)
        return [np.asarray(sample).tobytes() for sample in samples]

    whole = drawn(lambda x: np.asarray(x)[:, ::-3].T * pf.ones((), x.dtype))
    assert drawn(lambda x: x[:, ::-3].T.copy()) == whole
    with targets.running(find_device(None), "ready"):
        assert drawn(lambda x: x[:, ::-3].T.copy()) == whole


def test_a_draw_fuses_and_a_jitted_one_moves_on():
    rng = pf.random.default_rng(0)
    # With fewer draws, a large GPU would store them, since their sum alone leaves it idle.
    count = 2**25 if pf.zeros(1).device.kind == "gpu" else 2**21
    with pf.profile() as profile:
        assert abs(float(rng.poisson(30, count).mean()) - 30) < 4 * (30 / count) ** 0.5
    assert profile.peak_bytes < 2**20
    step, twin = pf.jit(lambda: rng.gamma(2, size=5)), pf.random.default_rng(0)
    twin.poisson(30, count)
    assert [step().tolist() for _ in "abc"] == [twin.gamma(2, size=5).tolist() for _ in "abc"]


def test_parameters_at_their_limits():
    rng = pf.random.default_rng(0)
    assert rng.binomial([0, 7, 7, 2**62 + 1], [0.5, 0, 1, 1]).tolist() == [0, 0, 7, 2**62 + 1]
    assert (rng.poisson(0).item(), rng.geometric(1).item(), rng.logseries(0).item()) == (0, 1, 1)
    np.testing.assert_array_equal(rng.standard_gamma([0, np.inf, np.nan]), [0, np.inf, np.nan])
    assert 0.45 < float(rng.beta(1e-5, 1e-5, 4000).mean()) < 0.55


def test_dirichlet_has_beta_margins():
    alpha = np.array([0.3, 0, 2, 5])
    sample = on_the_device(lambda: pf.random.default_rng(1).dirichlet(fitted(alpha), COUNT))
    np.testing.assert_allclose(sample.sum(1), 1, 8 * np.finfo(sample.dtype).eps)
    assert not sample[:, 1].any()
    for own in (0, 2, 3):
        assert fit(sample[:, own], stats.beta(alpha[own], alpha.sum() - alpha[own])) > UNLIKELY


def test_multinomial_has_binomial_margins():
    chances = [0.125, 0, 0.5, 0.25, 0.125]
    sample = on_the_device(lambda: pf.random.default_rng(2).multinomial(60, chances, COUNT))
    assert (sample.sum(1) == 60).all() and not sample[:, 1].any()
    for own in ([0], [2], [3], [4], [0, 4], [2, 4]):
        assert fit(sample[:, own].sum(1), stats.binom(60, np.take(chances, own).sum())) > UNLIKELY


def test_multivariate_normal_fits_in_every_direction_of_a_singular_covariance():
    mixing = np.array([[2, 0, 2, 0], [1, 1 / 1024, 0, 0]]).T
    mean, covariance = np.arange(4.0), mixing @ mixing.T
    rng = pf.random.default_rng(3)
    sample = on_the_device(lambda: rng.multivariate_normal(fitted(mean), fitted(covariance), COUNT))
    assert (sample[:, 3] == 3).all()
    for way in np.array([[1, 0, 0, 0], [0, 1, 0, 0], [1, 0, -1, 0], [1, -900, 2, 0]]):
        assert fit(sample @ way, stats.norm(mean @ way, np.sqrt(way @ covariance @ way))) > UNLIKELY


def test_a_draw_goes_into_out():
    out = pf.zeros((2, 3), "f4")
    assert pf.random.default_rng(0).random(dtype="f4", out=out) is out
    assert out.tolist() == pf.random.default_rng(0).random((2, 3), "f4").tolist()
    with pytest.raises(ValueError, match="shape"):
        pf.random.default_rng(0).standard_normal(4, "f4", out)


@pytest.mark.parametrize(
    "call",
    [
        *["gamma(-1)", "beta(1, 0)", "chisquare([1, 2], 3)", "triangular(0, 2, 1)", "zipf(1)"],
        *["poisson(nan)", "poisson(1e19)", "poisson([1, -1])", "geometric(0)", "logseries(1)"],
        *["binomial(-1, 0.5)", "binomial(3, 1.5)", "multinomial(3, [0.8, 0.8, 0])"],
        *["dirichlet([[1]])", "multivariate_normal([0], [1])"],
        "multivariate_normal([0, 0], [[1, 2], [2, 1]])",
    ],
)
def test_bad_parameters_are_refused(call):
    with pytest.raises(ValueError):
        np.asarray(eval(f"rng.{call}", {"rng": pf.random.default_rng(0), "nan": np.nan}))


@pytest.mark.parametrize(
    "call",
    [
        *["uniform(-1e308, 1e308)", "uniform(0, inf)", "uniform(nan, 1)", "uniform([0, -inf], 1)"],
        *["uniform(1, -inf)", "normal(0, -0.0)", "exponential([1, -0.0])", "gamma(-0.0)"],
        *["negative_binomial(1, 1e-18)", "negative_binomial(5e-324, 5e-324)"],
    ],
)
def test_extreme_parameters_raise_what_numpy_raises(call):
    def drawn(xp):
        names = {"rng": xp.random.default_rng(0), "nan": np.nan, "inf": np.inf}
        return np.asarray(eval(f"rng.{call}", names))

    with pytest.raises((ValueError, OverflowError)) as theirs:
        drawn(np)
    with pytest.raises(theirs.type):
        drawn(pf)


def test_tiny_shapes_give_all_to_one_side_in_proportion():
    info, rng = np.finfo(held(float)), pf.random.default_rng(0)
    keeps = info.bits == 64 or targets.target_of(find_device(None)).subnormals
    least = float(info.smallest_subnormal if keeps else info.tiny)
    for make in (
        lambda: rng.beta(3 * least, least, 4000),
        lambda: rng.dirichlet([3 * least, 0, least], 4000)[:, 0],
    ):
        sample = on_the_device(make)
        assert set(sample) == {0, 1}
        assert stats.binomtest(int(sample.sum()), 4000, 0.75).pvalue > UNLIKELY


def test_extreme_parameters_give_numbers():
    info, rng = np.finfo(held(float)), pf.random.default_rng(0)
    tiny, huge = float(info.tiny) * 4, float(info.max) * 0.9
    assert not on_the_device(lambda: rng.f(tiny, huge, 999)).any()
    assert np.isfinite(on_the_device(lambda: rng.f(huge, 1, 999))).all()
    assert not np.isnan(on_the_device(lambda: rng.noncentral_f(tiny, huge, 1, 999))).any()
    for centre, concentration in ((np.inf, 0), (huge, 1e-7)):
        angles = on_the_device(functools.partial(rng.vonmises, centre, concentration, 999))
        assert fit(angles, stats.uniform(-np.pi, 2 * np.pi)) > UNLIKELY
    assert on_the_device(lambda: rng.poisson(9.21e18, 999)).min() > 9.2e18
    wide = on_the_device(lambda: rng.uniform(-3e38, 3e38, 999))
    assert fit(wide, stats.uniform(-3e38, 6e38)) > UNLIKELY


def test_the_older_uniform_takes_its_bounds_in_either_order():
    sample = on_the_device(lambda: pf.random.RandomState(0).uniform(5, 1, 999))
    assert fit(sample, stats.uniform(1, 4)) > UNLIKELY
