"""Covariances and correlation coefficients."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.indexing.reading import diagonal
from pyfuse_cl.api.manipulation.joining import concat
from pyfuse_cl.api.manipulation.shapes import atleast_2d, squeeze
from pyfuse_cl.api.mathematical import arithmetic, exponents, sums
from pyfuse_cl.api.shared.masks import fail_if_any
from pyfuse_cl.api.statistics.averages import average
from pyfuse_cl.handle import Array, pairs, storage
from pyfuse_cl.handle.access import has_float64, tape_of
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.promotion import FLOAT64, available, common_dtype, supported

__all__ = ["corrcoef", "cov"]


def _observation_weights(name: str, given: ArrayLike, like: Array) -> Array:
    weights = storage.copy(as_array(given, tape_of(like)), available(FLOAT64, has_float64(like)))
    if weights.shape != like.shape[1:]:
        raise RuntimeError(f"cov: {name} must have one entry for each of {like.shape[1]} samples")
    fail_if_any(weights, weights < 0, ValueError(f"cov: {name} cannot be negative"))
    if name == "fweights":
        fail_if_any(weights, weights % 1 != 0, TypeError("cov: fweights must be whole numbers"))
    return weights


def cov(
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike | None = None,
    aweights: ArrayLike | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """The covariances of variables, which are the rows of `m` and `y` unless `rowvar` is false."""
    given = as_arrays(m) if y is None else as_arrays(m, y)
    if any(x.ndim > 2 for x in given):
        raise ValueError("cov takes arrays of at most 2 dimensions")
    if ddof is not None and ddof != int(ddof):
        raise ValueError("cov: ddof must be an integer")
    float64 = has_float64(given[0])
    if dtype is None:
        dtype = common_dtype((*[x.dtype for x in given], FLOAT64), float64)
    rows = [atleast_2d(x if rowvar else x.T) for x in given]
    data = storage.cast(concat(rows) if y is not None else rows[0], supported(dtype, float64))
    ddof = int(not bias) if ddof is None else int(ddof)

    counts = None if fweights is None else _observation_weights("fweights", fweights, data)
    trust = None if aweights is None else _observation_weights("aweights", aweights, data)
    weights = counts if trust is None else trust if counts is None else counts * trust
    centred = storage.cast(data - average(data, 1, weights, keepdims=True), data.dtype)
    freedom: Any
    if weights is None:
        weighted, freedom = centred, max(data.shape[1] - ddof, 0)
    else:
        total = sums.sum(weights)
        lost = ddof if trust is None else ddof * sums.sum(weights * trust) / total
        weighted, freedom = centred * weights, arithmetic.maximum(total - lost, 0)
    return squeeze(centred @ pairs.conjugate(weighted).T / freedom)


def corrcoef(
    x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True, *, dtype: DTypeLike | None = None
) -> Array:
    """Pearson's correlation coefficients, of variables laid out as for `cov`."""
    covariances = cov(x, y, rowvar, dtype=dtype)
    if not covariances.ndim:
        return covariances / covariances
    spread = exponents.sqrt(pairs.real(diagonal(covariances)))
    result = covariances / spread[:, None] / spread
    for part in pairs.parts(result) if result.dtype.kind == "c" else [result]:
        arithmetic.clip(part, -1, 1, part)
    return result
