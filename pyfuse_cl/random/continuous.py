"""Distributions of real numbers, beyond the uniform, the normal and the exponential."""

from __future__ import annotations

import math

from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.handle import Array
from pyfuse_cl.handle.elementwise import binary, unary, where
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.typed_ops import typed
from pyfuse_cl.random import variates
from pyfuse_cl.random.draws import NOT_NEGATIVE, POSITIVE, Draw, Size, Source, size_for


def _noncentral_shape(draw: Draw, freedom: Array, shift: Array) -> Array:
    """That of the gamma variate which is half a noncentral chi-square."""
    return freedom / 2 + where(shift < math.inf, variates.poisson(draw.bits(), shift / 2), shift)


def _variance_ratio(draw: Draw, shape: Array, above: Array, below: Array) -> Array:
    """In logarithms, since a factor may underflow where another overflows."""
    top, bottom = (variates.log_gamma(draw.bits(), own) for own in (shape, below / 2))
    return unary("exp", (top - unary("log", above)) - (bottom - unary("log", below)))


class Continuous(Source):
    def standard_gamma(
        self, shape: ArrayLike, size: Size = None, dtype: DTypeLike = float, out: Out = None
    ) -> Array:
        """Gamma floats with a scale of 1."""
        draw = Draw(self, "standard_gamma", size_for(out, size), shape, dtype=dtype)
        result = draw.finished(draw.gamma(draw.parameter("shape", NOT_NEGATIVE)))
        return deliver("standard_gamma", result, out, "no")

    def gamma(self, shape: ArrayLike, scale: ArrayLike = 1.0, size: Size = None) -> Array:
        """Gamma floats, whose mean is `shape * scale`."""
        draw = Draw(self, "gamma", size, shape, scale)
        k, theta = draw.parameter("shape", NOT_NEGATIVE), draw.parameter("scale", NOT_NEGATIVE)
        return draw.finished(draw.gamma(k) * theta)

    def beta(self, a: ArrayLike, b: ArrayLike, size: Size = None) -> Array:
        """Beta floats, between 0 and 1, whose mean is `a / (a + b)`."""
        draw = Draw(self, "beta", size, a, b)
        shapes = draw.parameter("a", POSITIVE), draw.parameter("b", POSITIVE)
        greatest = binary("maximum", *shapes)
        own, other = (variates.log_share(draw.bits(), shape, greatest) for shape in shapes)
        odds = unary("exp", -abs(own - other))
        lesser = odds / (1 + odds)
        return draw.finished(where(own < other, lesser, 1 - lesser))

    def chisquare(self, df: ArrayLike, size: Size = None) -> Array:
        """Sums of the squares of `df` standard normal floats."""
        draw = Draw(self, "chisquare", size, df)
        return draw.finished(2 * draw.gamma(draw.parameter("df", POSITIVE) / 2))

    def noncentral_chisquare(self, df: ArrayLike, nonc: ArrayLike, size: Size = None) -> Array:
        """`chisquare` of normal floats whose means have squares that add up to `nonc`."""
        draw = Draw(self, "noncentral_chisquare", size, df, nonc)
        freedom, shift = draw.parameter("df", POSITIVE), draw.parameter("nonc", NOT_NEGATIVE)
        return draw.finished(2 * draw.gamma(_noncentral_shape(draw, freedom, shift)))

    def f(self, dfnum: ArrayLike, dfden: ArrayLike, size: Size = None) -> Array:
        """Ratios of two `chisquare` floats, each divided by its degrees of freedom."""
        draw = Draw(self, "f", size, dfnum, dfden)
        above, below = draw.parameter("dfnum", POSITIVE), draw.parameter("dfden", POSITIVE)
        return draw.finished(_variance_ratio(draw, above / 2, above, below))

    def noncentral_f(
        self, dfnum: ArrayLike, dfden: ArrayLike, nonc: ArrayLike, size: Size = None
    ) -> Array:
        """`f`, with `noncentral_chisquare` as the numerator."""
        draw = Draw(self, "noncentral_f", size, dfnum, dfden, nonc)
        above, below = draw.parameter("dfnum", POSITIVE), draw.parameter("dfden", POSITIVE)
        shape = _noncentral_shape(draw, above, draw.parameter("nonc", NOT_NEGATIVE))
        return draw.finished(_variance_ratio(draw, shape, above, below))

    def standard_t(self, df: ArrayLike, size: Size = None) -> Array:
        """Student's t, with `df` degrees of freedom."""
        draw = Draw(self, "standard_t", size, df)
        half = draw.parameter("df", POSITIVE) / 2
        return draw.finished(draw.normal() * unary("sqrt", half / draw.gamma(half)))

    def standard_cauchy(self, size: Size = None) -> Array:
        """Cauchy floats, whose quartiles are -1 and 1."""
        return unary("tan", Draw(self, "standard_cauchy", size).signed_fraction() * (math.pi / 2))

    def lognormal(self, mean: ArrayLike = 0.0, sigma: ArrayLike = 1.0, size: Size = None) -> Array:
        """Floats whose logarithms are normal, with this mean and standard deviation."""
        draw = Draw(self, "lognormal", size, mean, sigma)
        centre, spread = draw.parameter("mean"), draw.parameter("sigma", NOT_NEGATIVE)
        return draw.finished(unary("exp", draw.normal() * spread + centre))

    def _located(
        self, name: str, loc: ArrayLike, scale: ArrayLike, size: Size
    ) -> tuple[Draw, Array, Array]:
        draw = Draw(self, name, size, loc, scale)
        return draw, draw.parameter("loc"), draw.parameter("scale", NOT_NEGATIVE)

    def laplace(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Array:
        """Floats at an exponential distance on either side of `loc`."""
        draw, centre, spread = self._located("laplace", loc, scale, size)
        signed = draw.signed_fraction()
        distance = unary("log1p", -abs(signed))
        return draw.finished(binary("copysign", distance, signed) * spread + centre)

    def logistic(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Array:
        """Floats whose distribution function is `expit((x - loc) / scale)`."""
        draw, centre, spread = self._located("logistic", loc, scale, size)
        return draw.finished(2 * unary("atanh", draw.signed_fraction()) * spread + centre)

    def gumbel(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Array:
        """Floats distributed as the greatest of many, with the mode `loc`."""
        draw, centre, spread = self._located("gumbel", loc, scale, size)
        # An exponential variate may round to 0, whose logarithm is infinite.
        wait = -unary("log1p", -abs(draw.signed_fraction()))
        return draw.finished(centre - unary("log", wait) * spread)

    def rayleigh(self, scale: ArrayLike = 1.0, size: Size = None) -> Array:
        """The lengths of normal vectors in a plane."""
        draw = Draw(self, "rayleigh", size, scale)
        spread = draw.parameter("scale", NOT_NEGATIVE)
        return draw.finished(unary("sqrt", 2 * draw.exponential()) * spread)

    def weibull(self, a: ArrayLike, size: Size = None) -> Array:
        """Exponential floats to the power `1 / a`."""
        draw = Draw(self, "weibull", size, a)
        shape = draw.parameter("a", NOT_NEGATIVE)
        return draw.finished(where(shape == 0, 0, draw.exponential() ** (1 / shape)))

    def pareto(self, a: ArrayLike, size: Size = None) -> Array:
        """Pareto floats of the second kind, which start at 0."""
        draw = Draw(self, "pareto", size, a)
        shape = draw.parameter("a", POSITIVE)
        return draw.finished(unary("expm1", draw.exponential() / shape))

    def power(self, a: ArrayLike, size: Size = None) -> Array:
        """Floats between 0 and 1, whose distribution function is `x ** a`."""
        draw = Draw(self, "power", size, a)
        shape = draw.parameter("a", POSITIVE)
        return draw.finished(unary("exp", -draw.exponential() / shape))

    def triangular(
        self, left: ArrayLike, mode: ArrayLike, right: ArrayLike, size: Size = None
    ) -> Array:
        """Floats whose density rises in a line from `left` to `mode`, and falls to `right`."""
        draw = Draw(self, "triangular", size, left, mode, right)
        low, peak, high = draw.given
        draw.refuse(low > peak, "left is above mode")
        draw.refuse(peak > high, "mode is above right")
        draw.refuse(low == high, "left equals right")
        start, top, end = map(draw.parameter, ("left", "mode", "right"))
        width, share = end - start, draw.fraction()
        rising = start + unary("sqrt", share * width * (top - start))
        falling = end - unary("sqrt", (1 - share) * width * (end - top))
        return draw.finished(where(share * width < top - start, rising, falling))

    def wald(self, mean: ArrayLike, scale: ArrayLike, size: Size = None) -> Array:
        """Inverse Gaussian floats."""
        draw = Draw(self, "wald", size, mean, scale)
        centre, shape = draw.parameter("mean", POSITIVE), draw.parameter("scale", POSITIVE)
        # Michael, Schucany and Haas's two roots are the mean times and over this ratio.
        half = draw.normal() ** 2 * (centre / (2 * shape))
        ratio = 1 + half + unary("sqrt", half) * unary("sqrt", half + 2)
        is_greater = draw.fraction() * (1 + ratio) < 1
        return draw.finished(where(is_greater, centre * ratio, centre / ratio))

    def vonmises(self, mu: ArrayLike, kappa: ArrayLike, size: Size = None) -> Array:
        """Angles between -pi and pi, which gather about `mu` as `kappa` grows."""
        draw = Draw(self, "vonmises", size, mu, kappa)
        centre, concentration = draw.parameter("mu"), draw.parameter("kappa", NOT_NEGATIVE)
        away = typed("von_mises", draw.dtype, binary("minimum", concentration, 1e30), draw.bits())
        # A far centre would round the angle away. As in NumPy, a flat distribution has none.
        centre = where(concentration < 1e-8, 0, binary("fmod", centre, 2 * math.pi))
        angle = centre + binary("copysign", away, draw.signed_fraction())
        wrapped = (angle + math.pi) % (2 * math.pi) - math.pi
        return draw.finished(where(abs(angle) <= math.pi, angle, wrapped))
