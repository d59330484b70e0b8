"""A lifted loop draws the numbers that Python would, and leaves each generator as it would."""

import pytest
from lifting import lifted

SETUP = """
g, log = {generator}, []
b, m, k = np.linspace(0.2, 3, 9), np.arange(12.0).reshape(4, 3), np.arange(1, 10)
p, cov = b / b.sum(), np.cov(np.random.rand(3, 9))
def up(x): return x + 1
def down(x): return x - 1
for i in range(1, {turns}):
    x, n = i % 40 / 8 + 0.1, i % 9 + 1
    log.append(({expressions},))
"""
NUMPYS = [
    "g.uniform(-b, b), g.uniform(0, [1, 2], (n, 2)), g.normal(np.array(x)), g.normal(m, b[:3])",
    "g.lognormal(b), g.exponential(b, (2, 9)), g.poisson(b * x), g.standard_cauchy(2)",
    "g.gamma(x, 2), g.standard_gamma(b), g.gamma(1), g.chisquare(n), g.standard_t(x, 2)",
    "g.beta(x, 0.5), g.beta(k, n), g.weibull(x), g.pareto(x), g.rayleigh(x), g.geometric(1 / n)",
    "g.laplace(1, x), g.gumbel(size=2), g.logistic(b), g.triangular(0, x, 6)",
    "g.binomial(i * 7, x / 6), g.binomial(k, p), g.binomial(n - 1, 0.3), g.binomial(3.0, i % 2)",
    "g.multinomial(i, p), g.multinomial(1, [0.5, 0, 0.5]), g.dirichlet(b * x)",
    "g.multivariate_normal(b[:3], cov * x), g.multivariate_normal([0, 1], [[2, 1], [1, 2]], n)",
    "g.choice(9, n, replace=False), g.choice(b, n, False, p), g.choice(range(2, 11), (2, n), p=p)",
    "g.choice(['up', 'down']) == 'up', g.choice(('a', 'b'), p=[0.1, 0.9]), g.choice([up, down])(i)",
    "g.shuffle(m), g.permutation(m)",
]
CASES = [
    *[(name, x) for name in ("np.random", "np.random.default_rng(1)") for x in NUMPYS],
    ("np.random", "g.randint(k), g.randint(-n, 9, 3, np.int32), g.randint(5, dtype=int)"),
    ("np.random", "g.uniform(2, x)"),
    ("np.random.default_rng(1)", "g.integers(k, 9, endpoint=True), g.integers(2**40), g.choice(m)"),
    ("np.random.default_rng(1)", "g.integers(0, n, 3, np.int32), g.vonmises(0, x)"),
    ("random", "g.sample(range(i + 9), n), g.sample(['a', 'bc', 2], 2), g.randrange(0, 50, n)"),
    ("random", "g.choices(b, k=n), g.choices((1, 2.5, 3), [n, 0.5, 1]), g.choices(k, p, k=2)"),
    ("random", "g.gammavariate(x, 2), g.betavariate(x, n), g.getrandbits(n), g.paretovariate(x)"),
    ("random", "g.weibullvariate(x, n), g.vonmisesvariate(0, x)"),
]


@pytest.mark.parametrize(("generator", "expressions"), CASES)
def test_draws_match(generator, expressions):
    source = SETUP.format(generator=generator, expressions=expressions, turns=400)
    found = lifted(source, hot=1e-12)
    assert not found.state["(raised)"] and found.is_wholly_lifted
