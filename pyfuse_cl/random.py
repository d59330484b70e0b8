"""Random numbers, named as in NumPy. They are not NumPy's numbers for the same seed.

Each is a function of the seed and of its position in the sequence. So a draw fuses like any other
elementwise op, and no plan or device changes which bits an element gets.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import SeedSequence
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.searching import searchsorted
from pyfuse_cl.handle import Array, routines, storage
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.handle.arguments import (
    Integers,
    as_axis,
    as_integer,
    as_length,
    as_number,
    as_shape,
    check_turns,
    is_integer,
)
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.elementwise import binary, fail_where, unary, where
from pyfuse_cl.handle.form import result_role
from pyfuse_cl.handle.gather import gather
from pyfuse_cl.handle.reduction import scan
from pyfuse_cl.handle.transfer import as_array, as_operand, on_the_host
from pyfuse_cl.layout import Shape, broadcast_shapes
from pyfuse_cl.promotion import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    INTEGER_RANGES,
    UINT64,
    DType,
    available,
    supported,
)
from pyfuse_cl.stream import Tape
from pyfuse_cl.stream.counters import Counter

__all__ = [
    "Generator",
    "RandomState",
    "choice",
    "default_rng",
    "exponential",
    "normal",
    "permutation",
    "rand",
    "randint",
    "randn",
    "random",
    "random_sample",
    "seed",
    "shuffle",
    "standard_exponential",
    "standard_normal",
    "uniform",
]

_Size = Integers | None
_Seed = int | Sequence[int] | SeedSequence | None
_UINT32: DType = np.dtype("uint32")


def default_rng(seed: _Seed | Generator = None) -> Generator:
    """A generator. `[seed, rank]` gives each rank a stream of its own; None seeds it afresh."""
    return seed if isinstance(seed, Generator) else Generator(seed)


class Generator:
    """A sequence of random numbers. Draws go to the device of their parameters, or the current."""

    def __init__(self, seed: _Seed = None) -> None:
        entropy = on_the_host(as_number(seed))
        entropy = list(map(as_number, entropy)) if isinstance(entropy, list | tuple) else entropy
        self._seeds = seed if isinstance(seed, SeedSequence) else SeedSequence(entropy)
        key, start = self._seeds.generate_state(2, np.uint64)
        self._key, self._counter = np.uint64(key), Counter(int(start))

    def _bits(self, tape: Tape, shape: Shape) -> Array:
        """64 random bits for each element."""
        count = math.prod(shape)
        counters = storage.cast(storage.iota(tape, count), UINT64) + self._counter.reserve(count)
        return binary("philox", counters.reshape(shape), self._key)

    def spawn(self, n_children: int) -> list[Generator]:
        """New generators that are independent of this one and of each other."""
        count = as_length(n_children, "the number of children")
        check_turns("spawn", count)
        return [Generator(seeds) for seeds in self._seeds.spawn(count)]

    def random(self, size: _Size = None, dtype: DTypeLike = float) -> Array:
        """Uniform floats from 0 up to, but not including, 1."""
        tape, shape, _ = _resolve(size)
        return _fraction(self._bits(tape, shape), _float(dtype, tape))

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: _Size = None) -> Array:
        """Uniform floats from `low` up to `high`."""
        tape, shape, (start, end) = _resolve(size, low, high, as_floats=True)
        result = _fraction(self._bits(tape, shape), _float(float, tape)) * (end - start) + start
        return _unless(end < start, "uniform: high is less than low", result)

    def standard_normal(self, size: _Size = None, dtype: DTypeLike = float) -> Array:
        """Normal floats with mean 0 and standard deviation 1."""
        tape, shape, _ = _resolve(size)
        return _normal(self._bits(tape, shape), _float(dtype, tape))

    def normal(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: _Size = None) -> Array:
        """Normal floats with mean `loc` and standard deviation `scale`."""
        tape, shape, (mean, spread) = _resolve(size, loc, scale, as_floats=True)
        result = _normal(self._bits(tape, shape), _float(float, tape)) * spread + mean
        return _unless(spread < 0, "normal: the scale is negative", result)

    def standard_exponential(self, size: _Size = None, dtype: DTypeLike = float) -> Array:
        """Exponential floats with mean 1."""
        tape, shape, _ = _resolve(size)
        return _exponential(self._bits(tape, shape), _float(dtype, tape))

    def exponential(self, scale: ArrayLike = 1.0, size: _Size = None) -> Array:
        """Exponential floats with mean `scale`."""
        tape, shape, (mean,) = _resolve(size, scale, as_floats=True)
        result = _exponential(self._bits(tape, shape), _float(float, tape)) * mean
        return _unless(mean < 0, "exponential: the scale is negative", result)

    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: _Size = None,
        dtype: DTypeLike = INT64,
        endpoint: bool = False,
    ) -> Array:
        """Uniform integers from `low` up to `high`, or from 0 up to `low`."""
        tape, shape, (start, end) = _resolve(size, *((0, low) if high is None else (low, high)))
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
        return _unless(wrong if drawn.size else False, message, storage.cast(drawn, result))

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
        size: _Size = None,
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
        dtype = _float(float, tape)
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
        waits = _exponential(self._bits(tape, (population,)), dtype) / p
        return routines.argsort(where(p > 0, waits, math.nan), 0)[:count]


def _resolve(size: _Size, *given: Any, as_floats: bool = False) -> tuple[Tape, Shape, list[Any]]:
    """Where a draw goes, its shape, and its parameters as arrays or scalars."""
    tape = storage.tape_among(given)
    parameters = [as_operand(parameter, tape) for parameter in given]
    shapes = [x.shape for x in parameters if is_array(x)]
    shape = broadcast_shapes(*shapes) if size is None else as_shape(size)
    if broadcast_shapes(shape, *shapes) != shape:
        raise ValueError(f"parameters of shapes {shapes} do not fit the size {shape}")
    if as_floats:
        dtype = _float(float, tape)
        parameters = [storage.cast(x, dtype) if is_array(x) else float(x) for x in parameters]
    return tape, shape, parameters


def _unless(wrong: Any, message: str, result: Array) -> Array:
    """Refuses a bad parameter: at once if it is a number, and otherwise when the draw is read."""
    if not is_array(wrong):
        if wrong:
            raise ValueError(message)
    elif result.size:
        fail_where(result, wrong, ValueError(message))
    return result


def _float(dtype: DTypeLike, tape: Tape) -> DType:
    chosen = supported(dtype, tape.target.float64)
    if chosen not in (FLOAT32, available(FLOAT64, tape.target.float64)):
        raise TypeError(f"random floats are float32 or float64, not {chosen}")
    return chosen


def _fraction(bits: Array, dtype: DType) -> Array:
    """As many of the top bits as the dtype holds exactly, as a number below 1."""
    digits = np.finfo(dtype).nmant + 1
    top = storage.cast(bits >> (64 - digits), np.dtype(f"i{dtype.itemsize}"))
    return storage.cast(top, dtype) * 2.0**-digits


def _exponential(bits: Array, dtype: DType) -> Array:
    # Near 0 a float is finer than `_fraction`, and that is where the tail comes from.
    if dtype is FLOAT32:
        bits = storage.cast(bits, _UINT32)
    return abs(unary("log", (storage.cast(bits, dtype) + 0.5) * 2.0 ** (-8 * bits.itemsize)))


def _normal(bits: Array, dtype: DType) -> Array:
    if dtype is FLOAT32:
        # Box and Muller: the low word gives the radius, and the high word the angle.
        radius = unary("sqrt", 2 * _exponential(bits, dtype))
        return radius * unary("cos", (_fraction(bits, dtype) + 2.0**-25) * math.pi)
    return unary("erfinv", _fraction(bits, dtype) * 2 - 1 + 2.0**-53) * math.sqrt(2)


class RandomState(Generator):
    """A generator with NumPy's older names too. The module's functions share one."""

    def seed(self, seed: _Seed = None) -> None:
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
choice = _shared.choice
exponential = _shared.exponential
normal = _shared.normal
permutation = _shared.permutation
rand = _shared.rand
randint = _shared.randint
randn = _shared.randn
random = _shared.random
random_sample = _shared.random_sample
seed = _shared.seed
shuffle = _shared.shuffle
standard_exponential = _shared.standard_exponential
standard_normal = _shared.standard_normal
uniform = _shared.uniform
