"""Diagonal, triangular and Vandermonde matrices."""

from __future__ import annotations

from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.creation.from_shape import diagonal_numbers, ones, zeros
from pyfuse_cl.api.indexing.reading import diagonal
from pyfuse_cl.api.manipulation.shapes import broadcast_to, ravel
from pyfuse_cl.handle import Array, storage, transfer
from pyfuse_cl.handle.access import has_float64, tape_of
from pyfuse_cl.handle.arguments import as_integer
from pyfuse_cl.handle.elementwise import where
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.promotion import INT64, common_dtype
from pyfuse_cl.traits import declare

__all__ = ["diag", "diagflat", "tri", "tril", "triu", "vander"]


@declare(views="sometimes")
def diag(v: ArrayLike, k: int = 0) -> Array:
    """Diagonal `k` of a matrix, or the matrix that has a vector as diagonal `k`."""
    x, k = as_array(v), as_integer(k)
    if x.ndim == 2:
        return diagonal(x, k)
    if x.ndim != 1:
        raise ValueError(f"diag takes an array of 1 or 2 dimensions, not {x.ndim}")
    count = x.size + abs(k)
    matrix = zeros((count, count), x.dtype, device=x.device)
    position = storage.iota(tape_of(x), x.size)
    square = matrix[max(-k, 0) :, max(k, 0) :][: x.size, : x.size]
    square[...] = where(position[:, None] == position, x, False)
    return matrix


def diagflat(v: ArrayLike, k: int = 0) -> Array:
    """The matrix that has the flattened `v` as diagonal `k`."""
    return diag(ravel(v), k)


def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float) -> Array:
    """A matrix with ones on and below diagonal `k`."""
    return tril(ones((N, N if M is None else M), dtype), k)


def _diagonal_numbers_of(x: Array) -> Array:
    if not x.ndim:
        raise TypeError("a triangle needs at least one dimension")
    return diagonal_numbers(tape_of(x), x.shape[-min(x.ndim, 2)], x.shape[-1])


def tril(x: ArrayLike, /, k: int = 0) -> Array:
    """`x` with zeros above diagonal `k` of its last two axes."""
    x = transfer.as_array(x)
    return where(_diagonal_numbers_of(x) <= as_integer(k), x, False)


def triu(x: ArrayLike, /, k: int = 0) -> Array:
    """`x` with zeros below diagonal `k` of its last two axes."""
    x = transfer.as_array(x)
    return where(_diagonal_numbers_of(x) >= as_integer(k), x, False)


def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> Array:
    """The matrix whose columns are the powers of `x`, the highest first unless `increasing`."""
    x = as_array(x)
    if x.ndim != 1:
        raise ValueError("vander takes an array of one dimension")
    count = x.size if N is None else as_integer(N)
    dtype = common_dtype((x.dtype, INT64), has_float64(x))
    powers = ones((x.size, count), dtype, device=x.device)
    powers[:, 1:] = broadcast_to(x[:, None], powers[:, 1:].shape).cumprod(1, dtype)
    return powers if increasing else powers[:, ::-1].copy()
