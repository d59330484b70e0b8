"""Weighted averages, covariances and ranges."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api import elementwise, statistical
from pyfuse_cl.api.manipulation import broadcast_to, concat, moveaxis, squeeze
from pyfuse_cl.api.rearranging import atleast_2d, diagonal
from pyfuse_cl.handle import Array, pairs, storage
from pyfuse_cl.handle.access import has_float64, tape_of
from pyfuse_cl.handle.arguments import as_axes
from pyfuse_cl.handle.elementwise import fail_where
from pyfuse_cl.handle.outputs import Out
from pyfuse_cl.handle.reduction import Axes, folded_count
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.promotion import FLOAT64, available, common_dtype, supported


def ptp(a: ArrayLike, axis: Axes = None, out: Out = None, keepdims: bool = False) -> Array:
    """The largest element less the smallest."""
    x = as_array(a)
    ends = statistical.max(x, axis, None, keepdims), statistical.min(x, axis, None, keepdims)
    return elementwise.subtract(*ends, out)


def _fail_if_any(result: Array, wrong: Array, error: Exception) -> None:
    if wrong.size:
        fail_where(pairs.parts(result)[0] if result.dtype.kind == "c" else result, wrong, error)


def average(
    a: ArrayLike,
    axis: Axes = None,
    weights: ArrayLike | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    """The weighted mean, and with `returned` the sum of the weights too."""
    x = as_array(a, storage.tape_among((a, weights)))
    if weights is None:
        mean = statistical.mean(x, axis, keepdims=keepdims)
        scale = storage.fill(tape_of(x), folded_count(x, axis), mean.dtype, ())
    else:
        weights = _aligned(as_array(weights, tape_of(x)), x, axis)
        widening = (FLOAT64,) if x.dtype.kind in "biu" else ()
        dtype = common_dtype((x.dtype, weights.dtype, *widening), has_float64(x))
        scale = statistical.sum(weights, axis, dtype, keepdims=keepdims)
        _fail_if_any(scale, scale == 0, ZeroDivisionError("the weights sum to zero"))
        mean = statistical.sum(storage.cast(x, dtype) * weights, axis, keepdims=keepdims) / scale
    return (mean, broadcast_to(scale, mean.shape).copy()) if returned else mean


def _aligned(weights: Array, x: Array, axis: Axes) -> Array:
    if weights.shape == x.shape:
        return weights
    if axis is None:
        raise TypeError("average needs an axis when the array and the weights differ in shape")
    axes = as_axes(axis, x.ndim)
    if weights.shape != tuple(x.shape[a] for a in axes):
        raise ValueError(f"weights of shape {weights.shape} do not fit axes {axes} of {x.shape}")
    return moveaxis(weights[(..., *[None] * (x.ndim - len(axes)))], range(len(axes)), axes)


def _observation_weights(name: str, given: ArrayLike, like: Array) -> Array:
    weights = storage.copy(as_array(given, tape_of(like)), available(FLOAT64, has_float64(like)))
    if weights.shape != like.shape[1:]:
        raise RuntimeError(f"cov: {name} must have one entry for each of {like.shape[1]} samples")
    _fail_if_any(weights, weights < 0, ValueError(f"cov: {name} cannot be negative"))
    if name == "fweights":
        _fail_if_any(weights, weights % 1 != 0, TypeError("cov: fweights must be whole numbers"))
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
        total = statistical.sum(weights)
        lost = ddof if trust is None else ddof * statistical.sum(weights * trust) / total
        weighted, freedom = centred * weights, elementwise.maximum(total - lost, 0)
    return squeeze(centred @ pairs.conjugate(weighted).T / freedom)


def corrcoef(
    x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True, *, dtype: DTypeLike | None = None
) -> Array:
    """Pearson's correlation coefficients, of variables laid out as for `cov`."""
    covariances = cov(x, y, rowvar, dtype=dtype)
    if not covariances.ndim:
        return covariances / covariances
    spread = elementwise.sqrt(pairs.real(diagonal(covariances)))
    result = covariances / spread[:, None] / spread
    for part in pairs.parts(result) if result.dtype.kind == "c" else [result]:
        elementwise.clip(part, -1, 1, part)
    return result
