"""Distributions of counts, which are int64."""

from __future__ import annotations

from numpy.typing import ArrayLike

from pyfuse_cl.handle import Array
from pyfuse_cl.handle.elementwise import binary, unary, where
from pyfuse_cl.handle.typed_ops import typed
from pyfuse_cl.random import variates
from pyfuse_cl.random.draws import CHANCE, NOT_NEGATIVE, Draw, Rule, Size, Source

_GREATEST_MEAN = 2.0**63 - 10 * 2.0**31.5  # Its counts fit int64, by ten standard deviations.
_MEAN = Rule("must lie between 0 and 9.22e18", lambda x: (x < 0) | (x > _GREATEST_MEAN) | (x != x))
_SOME_CHANCE = Rule("must be above 0, and at most 1", lambda x: CHANCE.is_broken(x) | (x == 0))
_UNCERTAIN = Rule("must be at least 0, and below 1", lambda x: CHANCE.is_broken(x) | (x == 1))


def _above(bound: int) -> Rule:
    return Rule(f"must be above {bound}", lambda x: (x <= bound) | (x != x))


class Discrete(Source):
    def poisson(self, lam: ArrayLike = 1.0, size: Size = None) -> Array:
        """Counts of independent events, of which `lam` are expected."""
        draw = Draw(self, "poisson", size, lam)
        mean = draw.parameter("lam", _MEAN)
        return draw.finished(variates.counted(variates.poisson(draw.bits(), mean)))

    def binomial(self, n: ArrayLike, p: ArrayLike, size: Size = None) -> Array:
        """The successes in `n` attempts, each with the chance `p`."""
        draw = Draw(self, "binomial", size, n, p)
        attempts = draw.parameter("n", NOT_NEGATIVE, whole=True)
        chance = draw.parameter("p", CHANCE)
        return draw.finished(variates.binomial(draw.bits(), attempts, chance))

    def negative_binomial(self, n: ArrayLike, p: ArrayLike, size: Size = None) -> Array:
        """The failures before the `n`th success."""
        draw = Draw(self, "negative_binomial", size, n, p)
        successes, chance = draw.parameter("n", _above(0)), draw.parameter("p", _SOME_CHANCE)
        many, likely = draw.checked
        reach = (1 - likely) / likely * (many + 10 * many**0.5)
        draw.refuse(reach > _GREATEST_MEAN, "n is too great, or p too small")
        mean = where(chance == 1, 0, draw.gamma(successes) * ((1 - chance) / chance))
        mean = binary("minimum", mean, 2 * _GREATEST_MEAN)
        return draw.finished(variates.counted(variates.poisson(draw.bits(), mean)))

    def geometric(self, p: ArrayLike, size: Size = None) -> Array:
        """The attempts up to and including the first success."""
        draw = Draw(self, "geometric", size, p)
        rate = -unary("log1p", -draw.parameter("p", _SOME_CHANCE))
        return draw.finished(variates.counted(unary("floor", draw.exponential() / rate) + 1))

    def logseries(self, p: ArrayLike, size: Size = None) -> Array:
        """Counts `k` from 1 up, with chances in proportion to `p ** k / k`."""
        draw = Draw(self, "logseries", size, p)
        decay = unary("log1p", -draw.parameter("p", _UNCERTAIN))
        # Kemp's mixture: a geometric count whose chance is `1 - p` to a uniform power.
        rate = abs(unary("log", abs(unary("expm1", draw.fraction() * decay))))
        return draw.finished(variates.counted(unary("floor", draw.exponential() / rate) + 1))

    def zipf(self, a: ArrayLike, size: Size = None) -> Array:
        """Counts `k` from 1 up, with chances in proportion to `k ** -a`."""
        draw = Draw(self, "zipf", size, a)
        excess = draw.parameter("a", _above(1)) - 1
        return draw.finished(variates.counted(typed("zipf", draw.dtype, excess, draw.bits())))
