"""Random numbers in a lifted loop. The raw bits come from NumPy's own compiled generators.

A batch draws from a private copy, and the user's generator takes its state only once the batch has
ended. So `__init__` and `save` are called, and the other methods are translated.
"""

from __future__ import annotations

import functools
import math
import random
from typing import Any

import numpy as np

from pyfuse_cl.loops import host_code
from pyfuse_cl.loops.compiled_routines import host_integer, host_real
from pyfuse_cl.loops.library.python import bisection
from pyfuse_cl.loops.reader import MismatchError

WORD = 2**32 - 1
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
        return host_integer(self.next_uint32, self.state) & WORD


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

    def randrange(self, start: Any, stop: Any = None, step: Any = None) -> int:
        first, end = (
            (0, start.__index__()) if stop is None else (start.__index__(), stop.__index__())
        )
        if step is None:
            return first + self._randbelow(end - first)
        places = range(first, stop, step)
        return places[self._randbelow(len(places))]

    def randint(self, a: Any, b: Any) -> int:
        return self.randrange(a, b + 1)

    def getrandbits(self, k: Any) -> int:
        if not 0 < k.__index__() <= 32:
            raise ValueError
        return self._word() >> int(32 - k)

    def sample(self, population: Any, k: Any) -> Any:
        n, count, found = len(population), k.__index__(), []
        if not isinstance(population, (list, tuple, range, str)) or not 0 <= count <= n:
            raise ValueError
        if n <= 21 + (4 ** math.ceil(math.log(count * 3, 4)) if count > 5 else 0):
            pool = np.arange(n)
            for left in range(n, n - count, -1):
                j = self._randbelow(left)
                found.append(population[pool[j]])
                pool[j] = pool[left - 1]
            return found
        places: list[int] = []
        while len(places) < count:
            if (j := self._randbelow(n)) not in places:
                places.append(j)
                found.append(population[j])
        return found

    def choices(self, population: Any, weights: Any = None, *, k: Any = 1) -> Any:
        n = len(population)
        if weights is None:
            return [population[math.floor(self._real() * n)] for _ in range(k)]
        bounds, total = [], 0
        for weight in weights:
            total = total + weight
            bounds.append(total)
        if len(bounds) != n or not 0 < total < math.inf:
            raise ValueError
        bounds.pop()
        return [
            population[bisection(bounds, self._real() * (total + 0.0), False)] for _ in range(k)
        ]

    gammavariate, betavariate = random.Random.gammavariate, random.Random.betavariate
    paretovariate, weibullvariate = random.Random.paretovariate, random.Random.weibullvariate
    vonmisesvariate = random.Random.vonmisesvariate
    uniform, triangular = random.Random.uniform, random.Random.triangular
    gauss, normalvariate = random.Random.gauss, random.Random.normalvariate
    lognormvariate, expovariate = random.Random.lognormvariate, random.Random.expovariate
    choice, shuffle = random.Random.choice, random.Random.shuffle
    random = Stream._real
