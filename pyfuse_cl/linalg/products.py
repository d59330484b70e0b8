"""Products, diagonals and traces, on the device."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.creation.from_shape import eye
from pyfuse_cl.api.indexing import reading
from pyfuse_cl.api.linear_algebra import products
from pyfuse_cl.api.manipulation.shapes import broadcast_to
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.arguments import as_integer
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.linalg.factorisations import inv
from pyfuse_cl.traits import declare

__all__ = ["cross", "diagonal", "matrix_power", "multi_dot", "outer", "trace"]


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """The cross products of the vectors of three elements along `axis`."""
    return products.cross(x1, x2, axis=axis)


@declare(views="always")
def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Array:
    """A read-only view of a diagonal of the last two axes, above the main one if positive."""
    return reading.diagonal(x, offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """The sum of a diagonal of the last two axes."""
    return products.trace(x, offset, -2, -1, dtype)


@declare(extent="outer")
def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The product of each element of one vector with each of another."""
    a, b = as_arrays(x1, x2)
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError(f"outer needs two vectors, not shapes {a.shape} and {b.shape}")
    return a[:, None] * b


def matrix_power(x: ArrayLike, /, n: int) -> Array:
    """`x` multiplied by itself, by repeated squaring. A negative `n` first inverts on the host."""
    x, n = as_array(x), as_integer(n)
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise LinAlgError(f"matrix_power needs square matrices, not shape {x.shape}")
    if n < 0:
        x, n = inv(x), -n
    result = None
    while n:
        if n & 1:
            result = x if result is None else result @ x
        n >>= 1
        x = x @ x if n else x
    if result is None:
        return broadcast_to(eye(x.shape[-1], dtype=x.dtype, device=x.device), x.shape).copy()
    return result


def multi_dot(arrays: Sequence[ArrayLike], *, out: Out = None) -> Array:
    """The product of a chain of matrices, in the cheapest order. Its ends may be vectors."""
    chain = as_arrays(*arrays)
    if len(chain) < 2:
        raise ValueError("multi_dot needs at least two arrays")
    first, *middle, last = chain
    if first.ndim not in (1, 2) or last.ndim not in (1, 2) or any(x.ndim != 2 for x in middle):
        raise LinAlgError("multi_dot needs matrices, with at most a vector at each end")
    sides = [
        first.shape[0] if first.ndim == 2 else 1,
        *[x.shape[0] for x in chain[1:]],
        last.shape[1] if last.ndim == 2 else 1,
    ]
    # For each run of the chain: the fewest multiplications, and the cut that needs only those.
    best = dict.fromkeys(itertools.pairwise(range(len(sides))), (0, 0))
    for length in range(2, len(sides)):
        for i, k in zip(range(len(sides)), range(length, len(sides)), strict=False):
            best[i, k] = min(
                (best[i, j][0] + best[j, k][0] + sides[i] * sides[j] * sides[k], j)
                for j in range(i + 1, k)
            )

    def product(i: int, k: int) -> Array:
        cut = best[i, k][1]
        return chain[i] if k == i + 1 else product(i, cut) @ product(cut, k)

    return deliver("multi_dot", product(0, len(chain)), out)
