"""Random numbers, named as in NumPy. They are not NumPy's numbers for the same seed.

Each is a function of the seed and of its position in the sequence. So a draw fuses like any other
elementwise op, and no plan or device changes which bits an element gets.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.searching import searchsorted
from pyfuse_cl.handle import Array, routines, storage
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.handle.arguments import (
    as_axis,
    as_integer,
    as_length,
    as_shape,
    check_turns,
    is_integer,
)
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.elementwise import binary, where
from pyfuse_cl.handle.form import result_role
from pyfuse_cl.handle.gather import gather
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.reduction import scan
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.layout import Shape
from pyfuse_cl.promotion import BOOL, FLOAT32, INT64, INTEGER_RANGES, UINT64, supported
from pyfuse_cl.random import variates
from pyfuse_cl.random.continuous import Continuous
from pyfuse_cl.random.discrete import Discrete
from pyfuse_cl.random.draws import (
    NOT_NEGATIVE,
    Draw,
    Seed,
    Size,
    float_dtype,
    resolve,
    size_for,
    unless,
)
from pyfuse_cl.random.multivariate import Multivariate
from pyfuse_cl.stream import Tape

__all__ = [
    "Generator",
    "RandomState",
    "beta",
    "binomial",
    "chisquare",
    "choice",
    "default_rng",
    "dirichlet",
    "exponential",
    "f",
    "gamma",
    "geometric",
    "gumbel",
    "laplace",
    "logistic",
    "lognormal",
    "logseries",
    "multinomial",
    "multivariate_normal",
    "negative_binomial",
    "noncentral_chisquare",
    "noncentral_f",
    "normal",
    "pareto",
    "permutation",
    "poisson",
    "power",
    "rand",
    "randint",
    "randn",
    "random",
    "random_sample",
    "rayleigh",
    "seed",
    "shuffle",
    "standard_cauchy",
    "standard_exponential",
    "standard_gamma",
    "standard_normal",
    "standard_t",
    "triangular",
    "uniform",
    "vonmises",
    "wald",
    "weibull",
    "zipf",
]
__dir__ = __all__.copy


def default_rng(seed: Seed | Generator = None) -> Generator:
    """A generator. `[seed, rank]` gives each rank a stream of its own; None seeds it afresh."""
    return seed if isinstance(seed, Generator) else Generator(seed)


class Generator(Continuous, Discrete, Multivariate):
    """A sequence of random numbers. Draws go to the device of their parameters, or the current."""

    _wants_bounds_in_order = True

    def spawn(self, n_children: int) -> list[Generator]:
        """New generators that are independent of this one and of each other."""
        count = as_length(n_children, "the number of children")
        check_turns("spawn", count)
        return [Generator(seeds) for seeds in self._seeds.spawn(count)]

    def random(self, size: Size = None, dtype: DTypeLike = float, out: Out = None) -> Array:
        """Uniform floats from 0 up to, but not including, 1."""
        tape, shape, _ = resolve(size_for(out, size))
        result = variates.fraction(self._bits(tape, shape), float_dtype(dtype, tape))
        return deliver("random", result, out, "no")

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Size = None) -> Array:
        """Uniform floats from `low` up to `high`."""
        draw = Draw(self, "uniform", size, low, high, as_floats=True)
        start, end = draw.given
        width = end - start
        draw.refuse(~np.isfinite(width), "high - low is not finite", OverflowError)
        if self._wants_bounds_in_order:
            draw.refuse(NOT_NEGATIVE.is_broken(width), "high is less than low")
        if draw.dtype is FLOAT32:  # It may hold both ends and not their distance.
            return draw.finished((draw.fraction() * (width / 2) + start / 2) * 2)
        return draw.finished(draw.fraction() * width + start)

    def standard_normal(
        self, size: Size = None, dtype: DTypeLike = float, out: Out = None
    ) -> Array:
        """Normal floats with mean 0 and standard deviation 1."""
        tape, shape, _ = resolve(size_for(out, size))
        result = variates.normal(self._bits(tape, shape), float_dtype(dtype, tape))
        return deliver("standard_normal", result, out, "no")

    def normal(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Array:
        """Normal floats with mean `loc` and standard deviation `scale`."""
        draw = Draw(self, "normal", size, loc, scale, as_floats=True)
        mean, spread = draw.given
        draw.refuse(NOT_NEGATIVE.is_broken(spread), "the scale is negative")
        return draw.finished(draw.normal() * spread + mean)

    def standard_exponential(
        self, size: Size = None, dtype: DTypeLike = float, method: str = "zig", out: Out = None
    ) -> Array:
        """Exponential floats with mean 1. Either `method` gives the same numbers."""
        if method not in ("zig", "inv"):
            raise ValueError(f"standard_exponential: method must be 'zig' or 'inv', not {method!r}")
        tape, shape, _ = resolve(size_for(out, size))
        result = variates.exponential(self._bits(tape, shape), float_dtype(dtype, tape))
        return deliver("standard_exponential", result, out, "no")

    def exponential(self, scale: ArrayLike = 1.0, size: Size = None) -> Array:
        """Exponential floats with mean `scale`."""
        draw = Draw(self, "exponential", size, scale, as_floats=True)
        (mean,) = draw.given
        draw.refuse(NOT_NEGATIVE.is_broken(mean), "the scale is negative")
        return draw.finished(draw.exponential() * mean)

    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Size = None,
        dtype: DTypeLike = INT64,
        endpoint: bool = False,
    ) -> Array:
        """Uniform integers from `low` up to `high`, or from 0 up to `low`."""
        tape, shape, (start, end) = resolve(size, *((0, low) if high is None else (low, high)))
        result = supported(dtype)
        if result.kind not in "biu":
            raise TypeError(f"integers: {result} is not an integer dtype")
        start, end = (x if is_array(x) else int(x) for x in (start, end))
        least, most = (0, 1) if result is BOOL else INTEGER_RANGES[result]
        wrong = (start > end if endpoint else start >= end) | (start < least)
        wrong = wrong | (end > most + (not endpoint))
        start, end = (storage.cast(x, UINT64) if is_array(x) else x % 2**64 for x in (start, end))
        span = end - start + endpoint
        drawn = self._below(tape, shape, span if is_array(span) else span % 2**64) + start
        message = f"integers: the range is empty, or does not fit {result}"
        return unless(wrong if drawn.size else False, message, storage.cast(drawn, result))

    def _below(self, tape: Tape, shape: Shape, span: Array | int) -> Array:
        """The whole part of a random fraction times `span`, for which 0 stands for 2**64.

        The fraction has at least 32 bits more than the span, which bounds the bias by 2**-32.
        """
        bits = self._bits(tape, shape)
        whole = binary("mul_hi", bits, span)
        if isinstance(span, int) and 0 < span <= 2**32:
            return whole
        part = bits * span
        carry = part + binary("mul_hi", self._bits(tape, shape), span) < part
        return where(span == 0, bits, whole + carry)

    def _order(self, tape: Tape, count: int) -> Array:
        # Philox is one to one, so no two keys tie.
        return routines.argsort(self._bits(tape, (count,)), 0)

    def permutation(self, x: Any, axis: int = 0) -> Array:
        """A copy of `x` with its slices along `axis` shuffled, or a shuffled `arange(x)`."""
        if is_integer(x):
            return self._order(storage.tape_among((x,)), max(as_integer(x), 0))
        x = as_array(x)
        axis = as_axis(axis, x.ndim)
        return gather(x, {axis: self._order(tape_of(x), x.shape[axis])}, axis, trusted=True)

    def shuffle(self, x: Array, axis: int = 0) -> None:
        """Shuffles the slices of `x` along `axis`, in place."""
        if not is_array(x):
            raise TypeError(f"shuffle works in place on an Array, not on {type(x).__name__}")
        x[...] = self.permutation(x, as_axis(axis, x.ndim))

    def choice(
        self,
        a: ArrayLike,
        size: Size = None,
        replace: bool = True,
        p: ArrayLike | None = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Array:
        """Slices of `a` along `axis`, or integers below `a`, drawn with probabilities `p`."""
        tape, shape = storage.tape_among((a, p)), () if size is None else as_shape(size)
        given: Any = a
        source = as_array(a, tape) if np.shape(a) else None
        axis = 0 if source is None else as_axis(axis, source.ndim)
        population = as_integer(given) if source is None else source.shape[axis]
        count = math.prod(shape)
        if count > (population if not replace or population <= 0 else count):
            raise ValueError(f"choice: cannot draw {count} from a population of {population}")
        if p is not None:
            chosen = self._weighted(as_array(p, tape), population, count, replace)
        elif replace:
            chosen = self._below(tape, (count,), population)
        else:
            chosen = self._order(tape, population)[:count]
        chosen = storage.copy(chosen.reshape(shape), INT64, role=result_role(shape))
        if source is None:
            return chosen
        role = result_role(source.shape[1:] + shape)
        return gather(source, {axis: chosen}, axis, role=role, trusted=True)

    def _weighted(self, p: Array, population: int, count: int, replace: bool) -> Array:
        tape = tape_of(p)
        if p.shape != (population,):
            raise ValueError(f"choice: {p.shape} probabilities do not fit {population} elements")
        dtype = float_dtype(float, tape)
        tolerance = math.sqrt(np.finfo(p.dtype if p.dtype.kind == "f" else dtype).eps)
        p = storage.cast(p, dtype)
        if not ((p >= 0).all() & (abs(p.sum() - 1) <= tolerance)):
            raise ValueError("choice: the probabilities must not be negative, and must sum to 1")
        if replace:
            # Integer sums are exact, so they never fall, and a probability of 0 is never drawn.
            ends = scan("sum", storage.cast(p * 2.0**62, UINT64), 0, UINT64)
            return searchsorted(
                ends, binary("mul_hi", self._bits(tape, (count,)), ends[-1]), "right"
            )
        if routines.true_count(p > 0) < count:
            raise ValueError(f"choice: fewer than {count} probabilities are above 0")
        # Each element waits an exponential time at its own rate, and the first to arrive are drawn.
        waits = variates.exponential(self._bits(tape, (population,)), dtype) / p
        return routines.argsort(where(p > 0, waits, math.nan), 0)[:count]


class RandomState(Generator):
    """A generator with NumPy's older names too. The module's functions share one."""

    _wants_bounds_in_order = False

    def seed(self, seed: Seed = None) -> None:
        """Starts again, as a new generator with this seed would."""
        Generator.__init__(self, seed)

    def rand(self, *shape: int) -> Array:
        """`random`, with an argument for each extent."""
        return self.random(shape or None)

    def randn(self, *shape: int) -> Array:
        """`standard_normal`, with an argument for each extent."""
        return self.standard_normal(shape or None)

    randint = Generator.integers
    random_sample = Generator.random


_shared = RandomState()
beta = _shared.beta
binomial = _shared.binomial
chisquare = _shared.chisquare
choice = _shared.choice
dirichlet = _shared.dirichlet
exponential = _shared.exponential
f = _shared.f
gamma = _shared.gamma
geometric = _shared.geometric
gumbel = _shared.gumbel
laplace = _shared.laplace
logistic = _shared.logistic
lognormal = _shared.lognormal
logseries = _shared.logseries
multinomial = _shared.multinomial
multivariate_normal = _shared.multivariate_normal
negative_binomial = _shared.negative_binomial
noncentral_chisquare = _shared.noncentral_chisquare
noncentral_f = _shared.noncentral_f
normal = _shared.normal
pareto = _shared.pareto
permutation = _shared.permutation
poisson = _shared.poisson
power = _shared.power
rand = _shared.rand
randint = _shared.randint
randn = _shared.randn
random = _shared.random
random_sample = _shared.random_sample
rayleigh = _shared.rayleigh
seed = _shared.seed
shuffle = _shared.shuffle
standard_cauchy = _shared.standard_cauchy
standard_exponential = _shared.standard_exponential
standard_gamma = _shared.standard_gamma
standard_normal = _shared.standard_normal
standard_t = _shared.standard_t
triangular = _shared.triangular
uniform = _shared.uniform
vonmises = _shared.vonmises
wald = _shared.wald
weibull = _shared.weibull
zipf = _shared.zipf
