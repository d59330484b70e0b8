"""A few extreme eigenpairs of a Hermitian operator, by Lanczos's method with thick restarts.

It is written over any namespace of arrays. The basis stays there, and its projection on the host.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

ORDERS: dict[str, Callable[[Any], Any]] = {
    "LM": lambda values: -abs(values),
    "SM": abs,
    "LA": np.negative,
    "SA": np.positive,
}
"""The wanted eigenvalues have the least of these."""


class Search:
    def __init__(self, xp: Any, apply: Any, basis: Any, order: Any, tolerance: float) -> None:
        self._xp, self._apply, self._basis, self._order = xp, apply, basis, order
        self._tolerance = max(tolerance, float(np.finfo(basis.dtype).eps))
        self._draws = np.random.default_rng(0)

    def _extend(self, row: int, vector: Any) -> tuple[Any, float]:
        """Makes it a row of the basis. Returns its parts along the earlier ones, and the rest."""
        earlier, parts = self._basis[:row], np.zeros(row)
        for _ in range(2 * bool(row)):  # Twice is enough, as Kahan and Parlett showed.
            along = earlier @ vector
            vector, parts = vector - along @ earlier, parts + along
        length = self._xp.linalg.norm(vector)
        self._basis[row] = vector / (length + np.finfo(vector.dtype).tiny)
        return np.array(parts), float(length)

    def _start(self, row: int, given: Any = None) -> None:
        size, dtype = self._basis.shape[1], self._basis.dtype
        drawn = self._draws.uniform(-1, 1, size) if given is None else given
        self._extend(row, self._xp.asarray(drawn, dtype=dtype))

    def run(self, locked: int, count: int, restarts: int, start: Any = None) -> Any:
        """Leaves `count` eigenvectors after the `locked` rows, and returns their eigenvalues."""
        size, kept = len(self._basis) - 1 - locked, 0
        projection = np.zeros((size, size))
        self._start(locked, start)
        for _ in range(restarts):
            for row in range(kept, size):
                product = self._apply(self._basis[locked + row])
                parts, rest = self._extend(locked + row + 1, product)
                projection[row, : row + 1] = parts[locked:]
                if rest <= self._tolerance * abs(projection).max():  # The subspace is invariant.
                    rest = 0.0
                    self._start(locked + row + 1)
            values, vectors = np.linalg.eigh(projection)
            ranks = np.argsort(self._order(values), kind="stable")
            values, vectors = values[ranks], vectors[:, ranks]
            scales = np.maximum(abs(values[:count]), self._tolerance ** (2 / 3))
            is_done = (abs(rest * vectors[-1, :count]) <= self._tolerance * scales).all()
            kept = count if is_done else (count + size) // 2
            turn = vectors[:, :kept].T.astype(self._basis.dtype)
            self._basis[locked : locked + kept] = turn @ self._basis[locked:-1]
            if is_done:
                return values[:count]
            self._basis[locked + kept] = self._basis[-1]
            projection = np.diag(np.where(np.arange(size) < kept, values, 0))
        raise NotImplementedError("the iteration has not converged")

    def eigenpairs(self, count: int, restarts: int, start: Any) -> tuple[Any, Any]:
        """Ascending. One start finds a repeated eigenvalue once, so the rest is searched again."""
        values = self.run(0, count, restarts, start)
        while True:
            worst = int(np.argmax(self._order(values)))
            (other,) = self.run(count, 1, restarts)
            gain = self._order(values[worst]) - self._order(other)
            if gain <= 64 * self._tolerance * abs(values).max():
                break
            values[worst], self._basis[worst] = other, self._basis[count]
        ranks = np.argsort(values)
        return values[ranks].astype(self._basis.dtype), self._basis[ranks].T
