"""What the methods of `RandomState` and of `Generator` have in common."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pyfuse_cl.loops import host_code
from pyfuse_cl.loops.compiled_routines import host_integer, host_real
from pyfuse_cl.loops.container_functions import is_opaque
from pyfuse_cl.loops.functions import is_scalar
from pyfuse_cl.loops.library.linear import singular_parts
from pyfuse_cl.loops.library.streams import WORD, Stream


def exported(name: str) -> Any:
    """With None, a call of it is not lifted."""
    found = host_code.exported(f"random_{name}", np.random._generator.__file__)
    return found and found.address


_POISSON, _BINOMIAL = exported("poisson"), exported("binomial")
_LAPLACE, _GUMBEL, _LOGISTIC = exported("laplace"), exported("gumbel"), exported("logistic")
BINOMIAL_WORDS = 32  # of the zeros that NumPy's binomial draws work in


def filled(draw: Callable[[], Any], size: Any, dtype: Any = float) -> Any:
    if size is None:
        return draw()
    out = np.empty(size, dtype)
    flat = out.reshape(-1)
    for i in range(len(flat)):
        flat[i] = draw()
    return out


def drawn(draw: Callable[..., Any], size: Any, dtype: Any, first: Any, second: Any = 0) -> Any:
    """With one of each parameter, as they broadcast."""
    if np.ndim(first) == 0 and np.ndim(second) == 0:
        return filled(lambda: draw(first, second), size, dtype)
    out = np.empty(np.add(first, second).shape if size is None else size, dtype)
    if max(np.ndim(first), np.ndim(second)) > out.ndim:
        raise ValueError
    flat, others = out.reshape(-1), np.full(out.shape, second).reshape(-1)
    for i, one in enumerate(np.full(out.shape, first).reshape(-1)):
        flat[i] = draw(one, others[i])
    return out


def unsigned(x: Any) -> float:
    if not math.copysign(1, x) > 0 or x != x:
        raise ValueError
    return float(x)


def positive(x: Any) -> float:
    if not 0 < x < math.inf:
        raise ValueError
    return float(x)


def chance(x: Any) -> float:
    if not 0 <= x <= 1:
        raise ValueError
    return float(x)


def _bounds(p: Any) -> Any:
    sums = np.cumsum(p)
    return sums / sums[-1]


def _place_of(bounds: Any, u: float) -> int:
    """How many are not above it. The last is, and the steps do not depend on `u`."""
    place, left = 0, len(bounds)
    while left > 1:
        half = left >> 1
        place, left = place + half * int(bounds[place + half - 1] <= u), left - half
    return place


class NumPys(Stream):
    def _normal(self) -> float:
        raise NotImplementedError

    def _exponential(self) -> float:
        raise NotImplementedError

    def _gamma(self, shape: float) -> float:
        raise NotImplementedError

    def _beta(self, a: float, b: float) -> float:
        raise NotImplementedError

    def _binomial(self, n: int, p: float) -> int:
        return host_integer(_BINOMIAL, self.whole, p, n, np.zeros(BINOMIAL_WORDS))

    def _distinct(self, count: int, wanted: int) -> Any:
        raise NotImplementedError

    def _up_to(self, most: int) -> int:
        """By masking, and drawing again."""
        if not 0 <= most < WORD:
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
        return filled(self._real, size)

    def standard_normal(self, size: Any = None) -> Any:
        return filled(self._normal, size)

    def standard_exponential(self, size: Any = None) -> Any:
        return filled(self._exponential, size)

    def _between(self, low: float, width: float) -> float:
        if not abs(width) < math.inf:
            raise ValueError
        return low + width * self._real()

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return drawn(
            lambda a, b: self._between(float(a), float(b) - float(a)), size, float, low, high
        )

    def _shifted(self, loc: Any, scale: Any) -> float:
        return float(loc) + unsigned(scale) * self._normal()

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return drawn(self._shifted, size, float, loc, scale)

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return drawn(lambda a, b: math.exp(self._shifted(a, b)), size, float, mean, sigma)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return drawn(lambda a, _: unsigned(a) * self._exponential(), size, float, scale)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return drawn(lambda a, b: unsigned(b) * self._gamma(positive(a)), size, float, shape, scale)

    def standard_gamma(self, shape: Any, size: Any = None) -> Any:
        return self.gamma(shape, 1.0, size)

    def chisquare(self, df: Any, size: Any = None) -> Any:
        return drawn(lambda a, _: 2.0 * self._gamma(positive(a) / 2), size, float, df)

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        return drawn(lambda x, y: self._beta(positive(x), positive(y)), size, float, a, b)

    def _student(self, df: Any, _: Any) -> float:
        half = positive(df) / 2
        return math.sqrt(half) * self._normal() / math.sqrt(self._gamma(half))

    def standard_t(self, df: Any, size: Any = None) -> Any:
        return drawn(self._student, size, float, df)

    def standard_cauchy(self, size: Any = None) -> Any:
        return filled(lambda: self._normal() / self._normal(), size)

    def weibull(self, a: Any, size: Any = None) -> Any:
        return drawn(lambda x, _: self._exponential() ** (1 / positive(x)), size, float, a)

    def _located(self, function: int, loc: Any, scale: Any, size: Any) -> Any:
        draw = lambda a, b: host_real(function, self.whole, float(a), unsigned(b))  # noqa: E731
        return drawn(draw, size, float, loc, scale)

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._located(_LAPLACE, loc, scale, size)

    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._located(_GUMBEL, loc, scale, size)

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._located(_LOGISTIC, loc, scale, size)

    def _peaked(self, left: float, mode: float, right: float) -> float:
        width, u = positive(right - left), self._real()
        if u <= chance((mode - left) / width):
            return left + math.sqrt(u * ((mode - left) * width))
        return right - math.sqrt((1.0 - u) * (unsigned(right - mode) * width))

    def triangular(self, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
        return filled(lambda: self._peaked(float(left), float(mode), float(right)), size)

    def _events(self, lam: Any, _: Any) -> int:
        if not 0 <= lam < 1e18:
            raise ValueError
        return host_integer(_POISSON, self.whole, float(lam))

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return drawn(self._events, size, np.int64, lam)

    def _successes(self, n: Any, p: Any) -> int:
        if n < 0:
            raise ValueError
        return self._binomial(int(n), chance(p))

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        if not is_scalar(n) and np.asarray(n).dtype.kind != "i":
            raise TypeError
        return drawn(self._successes, size, np.int64, n, p)

    def multinomial(self, n: Any, pvals: Any) -> Any:
        shares, left, rest = np.asarray(pvals, float), n.__index__(), 1.0
        if left < 0 or shares.ndim != 1 or shares[:-1].sum() > 1 + 1e-13:
            raise ValueError
        out = np.zeros(len(shares), np.int64)
        for j, share in enumerate(shares):
            p = chance(share)
            if left > 0:
                is_last = j == len(shares) - 1
                out[j] = left if is_last else NumPys._binomial(self, left, p / rest)
                left, rest = left - int(out[j]), rest - p
        return out

    def dirichlet(self, alpha: Any) -> Any:
        out, total = np.array(alpha, float), 0.0
        if out.max() < 0.1:  # A `Generator` has another way for those.
            raise ValueError
        for j, shape in enumerate(out):
            out[j] = self._gamma(positive(shape))
            total += float(out[j])
        return out * (1 / total)

    def _correlated(self, normals: Any, left: Any, roots: Any, right: Any) -> Any:
        raise NotImplementedError

    def multivariate_normal(self, mean: Any, cov: Any, size: Any = None) -> Any:
        centre, moments = np.asarray(mean, float), np.array(cov, float)
        left, values, right = singular_parts(moments)
        is_valid = np.allclose(np.dot(right.T * values, right), moments, 1e-8, 1e-8)
        if not is_valid or centre.shape != values.shape:
            raise ValueError
        normals = self.standard_normal((1 if size is None else size, len(centre)))
        out = self._correlated(normals, left, np.sqrt(values), right) + centre
        return out[0] if size is None else out

    def _integers(self, low: Any, high: Any, size: Any, dtype: Any, extra: int) -> Any:
        kind = np.dtype(np.int64 if dtype is None else dtype)
        if kind != np.dtype(np.int64) and (kind != np.dtype(np.int32) or size is None):
            raise TypeError
        first, end = (0, low) if high is None else (low, high)
        if kind != np.dtype(np.int64) and not -(2**31) <= first <= end < 2**31:
            raise ValueError
        draw = lambda a, b: int(a) + self._below(int(b) + extra - int(a))  # noqa: E731
        return drawn(draw, size, kind, first, end)

    def _weighted(self, count: int, p: Any, size: Any, replace: Any) -> Any:
        shares = np.array(p, float)
        if shares.shape != (count,) or not abs(shares.sum() - 1) < 1e-8 or shares.min() < 0:
            raise ValueError
        if replace:
            bounds = _bounds(shares)
            return filled(lambda: _place_of(bounds, self._real()), size, np.int64)
        out, done = np.empty(size.__index__(), np.int64), 0
        if np.count_nonzero(shares) < len(out):
            raise ValueError
        while done < len(out):
            bounds = _bounds(shares)
            for _ in range(len(out) - done):
                place = _place_of(bounds, self._real())
                if shares[place]:
                    out[done], shares[place], done = place, 0, done + 1
        return out

    def choice(self, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
        count = a.__index__() if is_scalar(a) else len(a)
        if count < 1:
            raise ValueError
        if p is not None:
            places = self._weighted(count, p, size, replace)
        elif replace:
            places = filled(lambda: self._below(count), size, np.int64)
        elif 0 < size <= count:
            places = self._distinct(count, size.__index__())
        else:
            raise ValueError
        if is_scalar(a):
            return places
        if not isinstance(a, (np.ndarray, list, tuple, range)):
            raise TypeError
        if isinstance(a[0], str) or is_opaque(a[0]):
            return _object_at(a, places)
        return self._rows_at(np.asarray(a), places)

    def _rows_at(self, items: Any, places: Any) -> Any:
        if items.ndim > 1:
            raise ValueError
        return items[places]

    def shuffle(self, x: Any) -> None:
        if not isinstance(x, (np.ndarray, list)):
            raise TypeError
        for i in range(len(x) - 1, 0, -1):
            j = self._up_to(i)
            is_row = isinstance(x, np.ndarray) and x.ndim > 1
            x[i], x[j] = x[j], x[i].copy() if is_row else x[i]

    def permutation(self, x: Any) -> Any:
        out = np.arange(x.__index__()) if is_scalar(x) else np.array(x)
        if out.ndim > 1:
            return out[self.permutation(len(out))]
        self.shuffle(out)
        return out


def _object_at(items: Any, place: Any) -> Any:
    """As an array of strings, or of objects, would give it."""
    found = items[place]
    if not all(isinstance(x, str) if isinstance(found, str) else is_opaque(x) for x in items):
        raise TypeError
    return np.str_(found) if isinstance(found, str) else found
