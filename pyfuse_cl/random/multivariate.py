"""Distributions of vectors, which lie along a last axis after those of `size`."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.manipulation.joining import stack
from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.handle.elementwise import binary, unary, where
from pyfuse_cl.handle.gather import gather
from pyfuse_cl.handle.shaping import broadcast_to
from pyfuse_cl.handle.transfer import as_arrays
from pyfuse_cl.random import variates
from pyfuse_cl.random.draws import CHANCE, NOT_NEGATIVE, Draw, Size, Source


def _precision(given: Array, draw: Draw) -> float:
    """The rounding that a parameter has been through."""
    dtypes = (given.dtype, draw.dtype)
    return max(float(np.finfo(dtype).eps) for dtype in dtypes if dtype.kind == "f")


def _factor(covariance: Array, precision: float) -> tuple[Array, Array]:
    """`rows` such that `rows.T @ rows` is the covariance, and the correlations left unexplained.

    Cholesky's steps take the greatest pivot first, so they also suit a matrix that is singular.
    """
    variances = covariance.diagonal()
    scales = unary("sqrt", where(variances == 0, 1, abs(variances)))
    rest = covariance / scales / scales[:, None]
    rows = storage.allocate(tape_of(rest), rest.dtype, rest.shape)
    for step in range(len(rest)):
        diagonal = rest.diagonal()
        pivot, row = diagonal.max(), gather(rest, {0: diagonal.argmax()}, 0, trusted=True)
        row = where(pivot > 8 * precision, row / unary("sqrt", pivot), 0)
        rows[step] = row
        rest = rest - row[:, None] * row
    return rows * scales, rest


class Multivariate(Source):
    def multivariate_normal(
        self,
        mean: ArrayLike,
        cov: ArrayLike,
        size: Size = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> Array:
        """Normal vectors with this mean and covariance, which may be singular."""
        if check_valid not in ("warn", "raise", "ignore"):
            raise ValueError("multivariate_normal: check_valid must be 'warn', 'raise' or 'ignore'")
        if method not in ("svd", "eigh", "cholesky"):
            raise ValueError("multivariate_normal: method must be 'svd', 'eigh' or 'cholesky'")
        centre, covariance = as_arrays(mean, cov)
        if centre.ndim != 1 or not centre.size or covariance.shape != centre.shape * 2:
            raise ValueError(
                "multivariate_normal takes a mean of shape (n,) and a covariance of shape (n, n), "
                f"not {centre.shape} and {covariance.shape}"
            )
        draw = Draw(self, "multivariate_normal", size, centre[0])
        precision = _precision(covariance, draw)
        rows, rest = _factor(storage.cast(covariance, draw.dtype), precision)
        if check_valid != "ignore":
            is_explained = abs(rest) <= max(tol, math.sqrt(precision))
            draw.refuse(~is_explained, "the covariance is not symmetric and positive semidefinite")
        return draw.finished(draw.normal(len(rows)) @ rows + storage.cast(centre, draw.dtype))

    def dirichlet(self, alpha: ArrayLike, size: Size = None) -> Array:
        """Shares that add up to 1, whose means are in proportion to `alpha`."""
        (shapes,) = as_arrays(alpha)
        if shapes.ndim != 1 or not shapes.size:
            raise ValueError(f"dirichlet: alpha must be a vector, not of shape {shapes.shape}")
        draw = Draw(self, "dirichlet", size, shapes[0])
        shapes = storage.cast(shapes, draw.dtype)
        draw.refuse(shapes < 0, "alpha must not be negative")
        logarithms = variates.log_share(draw.bits(len(shapes)), shapes, shapes.max())
        greatest = logarithms.max(-1, keepdims=True)
        weights = where(logarithms == greatest, 1, unary("exp", logarithms - greatest))
        return draw.finished(where(shapes == 0, 0, weights / weights.sum(-1, keepdims=True)))

    def multinomial(self, n: ArrayLike, pvals: ArrayLike, size: Size = None) -> Array:
        """How many of `n` attempts have each outcome. The last has the chance that is left."""
        _, given = as_arrays(n, pvals)
        if not given.ndim or not given.shape[-1]:
            raise ValueError("multinomial: pvals must have a last axis that is not empty")
        draw = Draw(self, "multinomial", size, n, given[..., 0])
        counts = broadcast_to(draw.parameter("n", NOT_NEGATIVE, whole=True), draw.shape)[..., None]
        chances, outcomes = storage.cast(given, draw.dtype), given.shape[-1]
        left = 1 - chances[..., :-1].sum(-1)
        draw.refuse(CHANCE.is_broken(chances), f"pvals {CHANCE.text}")
        slack = max(1e-12, 4 * _precision(given, draw))
        draw.refuse(left < -slack, "the chances before the last add up to more than 1")
        # Halving the outcomes takes a binomial draw for each level, and not one for each outcome.
        levels, leading = (outcomes - 1).bit_length(), given.shape[:-1]
        masses = storage.fill(draw.tape, 0, draw.dtype, (*leading, 2**levels))
        masses[..., : outcomes - 1] = chances[..., :-1]
        masses[..., outcomes - 1] = binary("maximum", left, 0)
        for groups in (2**level for level in range(levels)):
            halves = masses.reshape(*leading, groups, 2, 2**levels // (2 * groups)).sum(-1)
            first, second = halves[..., 0], halves[..., 1]
            share = where(first > 0, first / (first + second), 0)
            taken = variates.binomial(draw.bits(groups), counts, share)
            counts = stack([taken, counts - taken], -1).reshape(*draw.shape, 2 * groups)
        return draw.finished(counts[..., :outcomes].copy())
