"""A few extreme eigenpairs of a Hermitian operator, by Lanczos's method with thick restarts.

It is written over any namespace of arrays. The basis stays there, and its projection on the host.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

ORDERS: dict[str, Callable[[Any], Any]] = {
    "LM": lambda values: -abs(values),
    "SM": abs,
    "LA": np.negative,
    "SA": np.positive,
}
"""The wanted eigenvalues have the least of these."""


class UnconvergedError(NotImplementedError):
    """ARPACK is to try, and to raise its own error."""


class Search:
    def __init__(self, xp: Any, apply: Any, basis: Any, order: Any, tolerance: float) -> None:
        self._xp, self._apply, self._basis, self._order = xp, apply, basis, order
        self._tolerance = tolerance
        self._norm, self._scale = 0.0, 1.0
        self._draws = np.random.default_rng(0)

    def _noise(self, values: Any) -> float:
        """What rounding leaves of a product, by the operator's norm as far as it has been seen."""
        self._norm = max(self._norm, float(abs(values).max()))
        return 4 * float(np.finfo(self._basis.dtype).eps) * self._norm

    def _extend(self, row: int, vector: Any) -> Any:
        """Makes it a row of the basis. Returns its parts along the earlier ones, and the rest."""
        earlier, parts = self._basis[:row], self._xp.zeros_like(self._basis[:, 0])
        for _ in range(2 * bool(row)):  # Twice is enough, as Kahan and Parlett showed.
            along = earlier @ vector
            vector = vector - along @ earlier
            parts[:row] += along
        parts[row] = length = self._xp.sqrt(vector @ vector)
        self._basis[row] = vector / (length + np.finfo(vector.dtype).tiny)
        return parts

    def _fill(self, projection: Any, locked: int, row: int) -> float:
        """From this row on, with one read. Returns the length of what is left at the end."""
        while True:
            rows = range(locked + row, locked + len(projection))
            found = [
                self._extend(own + 1, self._apply(self._basis[own]) * self._scale) for own in rows
            ]
            for parts in np.asarray(self._xp.stack(found))[:, locked:]:
                projection[row, : row + 1], rest = parts[: row + 1], float(parts[row + 1])
                row += 1
                if rest <= self._noise(projection):  # The subspace is invariant.
                    rest = 0.0
                    self._start(locked + row)
                    break
            if row == len(projection):
                return rest

    def _start(self, row: int, given: Any = None) -> None:
        size, dtype = self._basis.shape[1], self._basis.dtype
        drawn = self._draws.uniform(-1, 1, size) if given is None else given
        self._extend(row, self._xp.zeros(size, dtype) + np.asarray(drawn, dtype))

    def _run(self, locked: int, count: int, start: Any = None) -> Iterator[tuple[Any, bool]]:
        """The best values at each restart. Once done, their vectors follow the `locked` rows."""
        size, kept = len(self._basis) - 1 - locked, 0
        projection = np.zeros((size, size))
        self._start(locked, start)
        while True:
            rest = self._fill(projection, locked, kept)
            values, vectors = np.linalg.eigh(projection)
            ranks = np.argsort(self._order(values), kind="stable")
            values, vectors = values[ranks], vectors[:, ranks]
            bounds = np.maximum(self._tolerance * abs(values[:count]), self._noise(values))
            is_done = (abs(rest * vectors[-1, :count]) <= bounds).all()
            kept = count if is_done else (count + size) // 2
            turn = vectors[:, :kept].T.astype(self._basis.dtype)
            self._basis[locked : locked + kept] = turn @ self._basis[locked:-1]
            yield values[:count], bool(is_done)
            self._basis[locked + kept] = self._basis[-1]
            projection = np.diag(np.where(np.arange(size) < kept, values, 0))

    def eigenpairs(self, count: int, restarts: int, start: Any) -> tuple[Any, Any]:
        """Ascending. One start finds a repeated eigenvalue once, so the rest is searched again,
        for as long as the first search took."""
        self._start(0)
        peak = float(abs(self._apply(self._basis[0])).max())
        if not np.finfo(self._basis.dtype).tiny < peak < np.inf:
            raise UnconvergedError("the operator is zero, or not finite")
        self._scale = 2.0 ** -math.frexp(peak)[1]  # so that no square leaves the floats' range
        found = zip(range(restarts), self._run(0, count, start), strict=False)
        taken, values = next(((n, own) for n, (own, is_done) in found if is_done), (0, None))
        if values is None:
            raise UnconvergedError("the iteration has not converged")
        has_gained = True
        while has_gained:
            worst = int(np.argmax(self._order(values)))
            for turn, ((other,), is_done) in enumerate(self._run(count, 1)):
                margin = 2 * self._tolerance * abs(other) + 16 * self._noise(values)
                has_gained = self._order(values[worst]) - self._order(other) > margin
                if is_done or (turn >= taken and not has_gained):
                    break
                if turn >= restarts:
                    raise UnconvergedError("the iteration has not converged")
            if has_gained:
                values[worst], self._basis[worst] = other, self._basis[count]
        ranks = np.argsort(values)
        return (values[ranks] / self._scale).astype(self._basis.dtype), self._basis[ranks].T
