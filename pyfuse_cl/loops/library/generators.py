"""Where `RandomState` and `Generator` differ."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyfuse_cl.loops.compiled_routines import host_integer, host_real
from pyfuse_cl.loops.functions import is_scalar
from pyfuse_cl.loops.library.distributions import (
    BINOMIAL_WORDS,
    NumPys,
    chance,
    drawn,
    exported,
    positive,
    unsigned,
)

_NORMAL, _EXPONENTIAL = exported("standard_normal"), exported("standard_exponential")
_GAMMA, _BETA, _BOUNDED = exported("standard_gamma"), exported("beta"), exported("bounded_uint64")
_GEOMETRIC, _RAYLEIGH, _PARETO = exported("geometric"), exported("rayleigh"), exported("pareto")
_VONMISES = exported("vonmises")
# A later `Generator` may draw these otherwise than `RandomState` does.
_MANY_SUCCESSES: Any = (
    exported("binomial_btpe") if np.lib.NumpyVersion(np.__version__) < "2.5.0.dev0" else None
)


class Legacy(NumPys):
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

    def _gamma(self, shape: float) -> float:
        """By Marsaglia and Tsang's method, or for a small shape by Ahrens and Dieter's."""
        if shape == 1:
            return self._exponential()
        while shape < 1:
            u, limit, tail = self._real(), self._exponential(), 0.0
            if u > 1.0 - shape:
                tail = -math.log((1 - u) / shape)
                u = 1.0 - shape + shape * tail
            if (x := u ** (1 / shape)) <= limit + tail:
                return x  # type: ignore[no-any-return]
        middle = shape - 1 / 3
        spread = 1 / math.sqrt(9 * middle)
        while True:
            x = self._normal()
            if (root := 1.0 + spread * x) > 0:
                cube, u = root * root * root, self._real()
                if u < 1.0 - 0.0331 * (x * x) * (x * x):
                    return middle * cube
                if math.log(u) < 0.5 * x * x + middle * (1.0 - cube + math.log(cube)):
                    return middle * cube

    def _beta(self, a: float, b: float) -> float:
        """For small shapes, by Johnk's method."""
        while a <= 1 and b <= 1:
            x, y = self._real() ** (1 / a), self._real() ** (1 / b)
            if x + y <= 1:
                return x / (x + y)  # type: ignore[no-any-return]
        x = self._gamma(a)
        return x / (x + self._gamma(b))

    def _fewer(self, n: int, p: float) -> int:
        """Successes, for a chance of up to a half. By inversion, for a small mean."""
        q, mean = 1.0 - p, n * p
        if mean > 30:
            return host_integer(_MANY_SUCCESSES, self.whole, n, p, np.zeros(BINOMIAL_WORDS))
        none, most = math.exp(n * math.log(q)), int(min(n, mean + 10.0 * math.sqrt(mean * q + 1)))
        count, share, left = 0, none, self._real()
        while left > share:
            count += 1
            if count > most:
                count, share, left = 0, none, self._real()
            else:
                left, share = left - share, (n - count + 1) * p * share / (count * q)
        return count

    def _binomial(self, n: int, p: float) -> int:
        found = self._fewer(n, p if p <= 0.5 else 1.0 - p)
        return found if p <= 0.5 else n - found

    def _trials(self, p: Any, _: Any) -> int:
        if chance(p) >= 1 / 3:
            return host_integer(_GEOMETRIC, self.whole, float(p))
        return math.ceil(math.log1p(-self._real()) / math.log(1 - float(p)))

    def geometric(self, p: Any, size: Any = None) -> Any:
        return drawn(self._trials, size, np.int64, p)

    def rayleigh(self, scale: Any = 1.0, size: Any = None) -> Any:
        draw = lambda a, _: unsigned(a) * math.sqrt(-2.0 * math.log1p(-self._real()))  # noqa: E731
        return drawn(draw, size, float, scale)

    def pareto(self, a: Any, size: Any = None) -> Any:
        return drawn(lambda x, _: math.exp(self._exponential() / positive(x)) - 1, size, float, a)

    def _distinct(self, count: int, wanted: int) -> Any:
        return self.permutation(count)[:wanted]

    def _correlated(self, normals: Any, left: Any, roots: Any, right: Any) -> Any:
        return np.dot(normals, roots[:, None] * right)

    def rand(self, *shape: Any) -> Any:
        return self.random(shape if shape else None)

    def randn(self, *shape: Any) -> Any:
        return self.standard_normal(shape if shape else None)

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = None) -> Any:
        if size is None and dtype is not None and dtype is not int:
            raise TypeError
        return self._integers(low, high, size, dtype, 0)

    random_sample = NumPys.random


class Modern(NumPys):
    def __init__(self, generator: Any, number: int) -> None:
        super().__init__(generator, number, generator.bit_generator.state)

    def _normal(self) -> float:
        return host_real(_NORMAL, self.whole)

    def _exponential(self) -> float:
        return host_real(_EXPONENTIAL, self.whole)

    def _gamma(self, shape: float) -> float:
        return host_real(_GAMMA, self.whole, shape)

    def _beta(self, a: float, b: float) -> float:
        return host_real(_BETA, self.whole, a, b)

    def _below(self, count: int) -> int:
        if count < 1:
            raise ValueError
        return host_integer(_BOUNDED, self.whole, 0, count - 1)

    def _distinct(self, count: int, wanted: int) -> Any:
        """By Floyd's method, and a shuffle."""
        if count > 10_000:
            raise ValueError
        out, is_taken = np.empty(wanted, np.int64), np.zeros(count, bool)
        for i, last in enumerate(range(count - wanted, count)):
            place = self._below(last + 1)
            out[i] = last if is_taken[place] else place
            is_taken[out[i]] = True
        for i in range(wanted - 1, 0, -1):
            j = self._below(i + 1)
            out[i], out[j] = out[j], out[i]
        return out

    def _rows_at(self, items: Any, places: Any) -> Any:
        return items[places].copy()

    def _correlated(self, normals: Any, left: Any, roots: Any, right: Any) -> Any:
        return normals @ (left * roots).T

    def _between(self, low: float, width: float) -> float:
        return NumPys._between(self, low, unsigned(width))

    def geometric(self, p: Any, size: Any = None) -> Any:
        draw = lambda a, _: host_integer(_GEOMETRIC, self.whole, positive(chance(a)))  # noqa: E731
        return drawn(draw, size, np.int64, p)

    def rayleigh(self, scale: Any = 1.0, size: Any = None) -> Any:
        return drawn(lambda a, _: host_real(_RAYLEIGH, self.whole, unsigned(a)), size, float, scale)

    def pareto(self, a: Any, size: Any = None) -> Any:
        return drawn(lambda x, _: host_real(_PARETO, self.whole, positive(x)), size, float, a)

    def vonmises(self, mu: Any, kappa: Any, size: Any = None) -> Any:
        draw = lambda a, b: host_real(_VONMISES, self.whole, float(a), unsigned(b))  # noqa: E731
        return drawn(draw, size, float, mu, kappa)

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = None, endpoint: Any = False
    ) -> Any:
        found = self._integers(low, high, size, dtype, 1 if endpoint else 0)
        return np.int64(found) if is_scalar(found) and dtype is not int else found
