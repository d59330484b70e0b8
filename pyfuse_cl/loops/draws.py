"""Random numbers in a lifted loop. The raw bits come from NumPy's own compiled generators.

A batch draws from a private copy, and the user's generator takes its state only once the batch has
ended. The methods are translated as the functions of `library` are, and never called.
"""

from __future__ import annotations

import functools
import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from pyfuse_cl.loops import host_code
from pyfuse_cl.loops.functions import host_integer, host_real, is_scalar
from pyfuse_cl.loops.reader import ITERATED, MismatchError

_WORD = 2**32 - 1
_KINDS = (
    np.random.MT19937,
    np.random.PCG64,
    np.random.PCG64DXSM,
    np.random.Philox,
    np.random.SFC64,
)


@functools.cache
def _private(kind: type, number: int) -> tuple[Any, dict[str, int]]:
    bits = kind()
    interface = bits.ctypes
    addresses = {
        name: host_code.address_of(getattr(interface, name))
        for name in ("next_double", "next_uint32")
    }
    return bits, addresses | {
        "state": interface.state_address,
        "whole": interface.bit_generator.value,
    }


def _filled(draw: Callable[[], Any], size: Any, dtype: Any = float) -> Any:
    if size is None:
        return draw()
    out = np.empty(size, dtype)
    flat = out.reshape(-1)
    for i in range(len(flat)):
        flat[i] = draw()
    return out


def _size(size: Any, first: Any, second: Any) -> Any:
    """Of a draw with these parameters."""
    both = np.add(first, second)
    if is_scalar(both):
        return size
    if size is not None or both.dtype.kind == "c":
        raise ValueError
    return both.shape


def _real(x: Any) -> Any:
    return float(x) if is_scalar(x) else np.asarray(x, float)


class Stream:
    next_double: int
    next_uint32: int
    state: int
    whole: int  # the address of its `bitgen_t`

    def __init__(self, generator: Any, number: int, state: dict[str, Any]) -> None:
        kinds = [kind for kind in _KINDS if kind.__name__ == state["bit_generator"]]
        if not kinds:
            raise MismatchError
        self.generator, (self.bits, addresses) = generator, _private(kinds[0], number)
        self.bits.state = state
        vars(self).update(addresses)

    def save(self) -> None:
        self.generator.bit_generator.state = self.bits.state

    def _real(self) -> float:
        return host_real(self.next_double, self.state)

    def _word(self) -> int:
        return host_integer(self.next_uint32, self.state) & _WORD


class _NumPys(Stream):
    """What `RandomState` and `Generator` share."""

    def _normal(self) -> float:
        raise NotImplementedError

    def _exponential(self) -> float:
        raise NotImplementedError

    def _up_to(self, most: int) -> int:
        """By masking, and drawing again."""
        if not 0 <= most < _WORD:
            raise ValueError
        mask = most | most >> 1
        mask |= mask >> 2
        mask |= mask >> 4
        mask |= mask >> 8
        mask |= mask >> 16
        found = self._word() & mask if most else 0
        while found > most:
            found = self._word() & mask
        return found

    def _below(self, count: int) -> int:
        return self._up_to(count - 1)

    def random(self, size: Any = None) -> Any:
        return _filled(self._real, size)

    def standard_normal(self, size: Any = None) -> Any:
        return _filled(self._normal, size)

    def standard_exponential(self, size: Any = None) -> Any:
        return _filled(self._exponential, size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        width = _real(high) - _real(low)
        if not np.all((width >= 0) & (width < math.inf)):
            raise ValueError
        return _real(low) + width * self.random(_size(size, low, high))

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        if np.any(np.signbit(_real(scale))):
            raise ValueError
        return _real(loc) + _real(scale) * self.standard_normal(_size(size, loc, scale))

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return _filled(lambda: math.exp(self.normal(mean, sigma)), size)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        if np.any(np.signbit(_real(scale))):
            raise ValueError
        return _real(scale) * self.standard_exponential(_size(size, scale, 0))

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        if not 0 <= float(lam) < 1e18:
            raise ValueError
        return _filled(lambda: host_integer(_POISSON, self.whole, float(lam)), size, np.int64)

    def _integers(self, low: Any, high: Any, size: Any) -> Any:
        first, end = (0, int(low)) if high is None else (int(low), int(high))
        return _filled(lambda: first + self._below(end - first), size, np.int64)

    def _weighted(self, p: Any) -> int:
        bounds = np.cumsum(np.asarray(p, float))
        if not abs(bounds[-1] - 1) < 1e-8 or np.min(p) < 0:
            raise ValueError
        return int(np.searchsorted(bounds / bounds[-1], self._real(), "right"))

    def choice(self, a: Any, size: Any = None, *, p: Any = None) -> Any:
        count = a.__index__() if is_scalar(a) else len(a)
        if count < 1 or (p is not None and len(p) != count):
            raise ValueError
        places = _filled(
            lambda: self._below(count) if p is None else self._weighted(p), size, np.int64
        )
        if is_scalar(a):
            return places
        items = np.asarray(a)
        if items.ndim > 1:
            raise ValueError
        return items[places]

    def shuffle(self, x: Any) -> None:
        if isinstance(x, np.ndarray) and x.ndim > 1:
            raise ValueError
        for i in range(len(x) - 1, 0, -1):
            j = self._up_to(i)
            x[i], x[j] = x[j], x[i]

    def permutation(self, x: Any) -> Any:
        out = np.arange(x.__index__()) if is_scalar(x) else np.array(x)
        self.shuffle(out)
        return out


class Legacy(_NumPys):
    def __init__(self, generator: Any, number: int) -> None:
        state = generator.get_state(legacy=False)
        super().__init__(generator, number, state)
        self.has_gauss, self.gauss = state["has_gauss"], state["gauss"]

    def save(self) -> None:
        self.generator.set_state(
            self.bits.state | {"has_gauss": self.has_gauss, "gauss": self.gauss}
        )

    def _normal(self) -> float:
        """Marsaglia's polar method, which makes two at a time."""
        if self.has_gauss:
            found, self.has_gauss, self.gauss = self.gauss, 0, 0.0
            return float(found)
        while True:
            x, y = 2.0 * self._real() - 1.0, 2.0 * self._real() - 1.0
            squared = x * x + y * y
            if 0.0 < squared < 1.0:
                scale = math.sqrt(-2.0 * math.log(squared) / squared)
                self.has_gauss, self.gauss = 1, scale * x
                return scale * y

    def _exponential(self) -> float:
        return -math.log(1.0 - self._real())

    def _successes(self, n: int, p: float) -> int:
        """By inversion, which NumPy uses for a small mean."""
        q, mean = 1.0 - p, n * p
        if not 0 < mean <= 30:
            raise ValueError
        none, most = math.exp(n * math.log(q)), int(min(n, mean + 10.0 * math.sqrt(mean * q + 1)))
        count, chance, left = 0, none, self._real()
        while left > chance:
            count += 1
            if count > most:
                count, chance, left = 0, none, self._real()
            else:
                left, chance = left - chance, (n - count + 1) * p * chance / (count * q)
        return count

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        trials, chance = n.__index__(), float(p)
        if trials < 1:
            raise ValueError
        if chance <= 0.5:
            return _filled(lambda: self._successes(trials, chance), size, np.int64)
        return _filled(lambda: trials - self._successes(trials, 1.0 - chance), size, np.int64)

    def rand(self, *shape: Any) -> Any:
        return self.random(shape if shape else None)

    def randn(self, *shape: Any) -> Any:
        return self.standard_normal(shape if shape else None)

    def randint(self, low: Any, high: Any = None, size: Any = None) -> Any:
        return self._integers(low, high, size)

    random_sample = _NumPys.random


class Modern(_NumPys):
    def __init__(self, generator: Any, number: int) -> None:
        super().__init__(generator, number, generator.bit_generator.state)

    def _normal(self) -> float:
        return host_real(_NORMAL, self.whole)

    def _exponential(self) -> float:
        return host_real(_EXPONENTIAL, self.whole)

    def _below(self, count: int) -> int:
        """Lemire's method."""
        if not 0 < count < 2**31:
            raise ValueError
        scaled = self._word() * count if count > 1 else 0
        while scaled & _WORD < count and scaled & _WORD < (_WORD + 1 - count) % count:
            scaled = self._word() * count
        return scaled >> 32

    def integers(self, low: Any, high: Any = None, size: Any = None) -> Any:
        return np.int64(self._integers(low, high, size))


class Pythons(Stream):
    """Python's generator is the same Mersenne Twister. Its own methods serve, over these few."""

    def __init__(self, generator: Any, number: int) -> None:
        self.version, words, self.gauss_next = generator.getstate()
        state = {"key": np.array(words[:-1], np.uint32), "pos": words[-1]}
        super().__init__(generator, number, {"bit_generator": "MT19937", "state": state})

    def save(self) -> None:
        state = self.bits.state["state"]
        self.generator.setstate(
            (self.version, (*state["key"].tolist(), state["pos"]), self.gauss_next)
        )

    def _randbelow(self, count: int) -> int:
        if not 0 < count < 2**31:
            raise ValueError
        shift = 31
        while count >> (32 - shift):
            shift -= 1
        found = self._word() >> shift
        while found >= count:
            found = self._word() >> shift
        return found

    def randrange(self, start: Any, stop: Any = None) -> int:
        first, end = (
            (0, start.__index__()) if stop is None else (start.__index__(), stop.__index__())
        )
        return first + self._randbelow(end - first)

    def randint(self, a: Any, b: Any) -> int:
        return self.randrange(a, b + 1)

    uniform, triangular = random.Random.uniform, random.Random.triangular
    gauss, normalvariate = random.Random.gauss, random.Random.normalvariate
    lognormvariate, expovariate = random.Random.lognormvariate, random.Random.expovariate
    choice, shuffle = random.Random.choice, random.Random.shuffle
    random = Stream._real


def _exported(name: str) -> Any:
    """With None, a call of it is not lifted."""
    found = host_code.exported(name, np.random._generator.__file__)
    return found and found.address


_NORMAL, _EXPONENTIAL = (
    _exported("random_standard_normal"),
    _exported("random_standard_exponential"),
)
_POISSON = _exported("random_poisson")
_STREAMS: dict[type, Any] = {
    random.Random: Pythons,
    np.random.RandomState: Legacy,
    np.random.Generator: Modern,
}


def stream_of(found: list[Any], generator: Any, _: None) -> Stream:
    """A step of a `Reader`. Each batch has one stream for each generator."""
    streams = found[ITERATED].setdefault(Stream, {})
    bits = getattr(generator, "_bit_generator", generator)
    if id(bits) not in streams:
        streams[id(bits)] = _STREAMS[type(generator)](generator, len(streams))
    if streams[id(bits)].generator is not generator:
        raise MismatchError
    return streams[id(bits)]  # type: ignore[no-any-return]
