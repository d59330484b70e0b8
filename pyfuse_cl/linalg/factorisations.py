"""Factorisations and what is built on them. All run in NumPy on the host, as one host call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.shared.on_host import on_host
from pyfuse_cl.handle import Array

__all__ = [
    "cholesky",
    "cond",
    "det",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matrix_rank",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensorinv",
    "tensorsolve",
]


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def _one(function: Any, *arguments: Any, **options: Any) -> Array:
    result: Array = on_host(function, *arguments, **options)
    return result


def cholesky(x: ArrayLike, /, *, upper: bool = False) -> Array:
    """The lower, or `upper`, triangular factor of a Hermitian positive-definite matrix."""
    return _one(np.linalg.cholesky, x, upper=upper)


def cond(x: ArrayLike, /, p: float | str | None = None) -> Array:
    """The condition number in the norm of order `p`."""
    return _one(np.linalg.cond, x, p)


def det(x: ArrayLike, /) -> Array:
    """The determinant."""
    return _one(np.linalg.det, x)


def eig(x: ArrayLike, /) -> EigResult:
    """The eigenvalues and the right eigenvectors, with the dtype that NumPy gives them."""
    return EigResult(*on_host(np.linalg.eig, x))


def eigh(x: ArrayLike, /, UPLO: str = "L") -> EigResult:
    """The ascending eigenvalues and the eigenvectors of a Hermitian matrix."""
    return EigResult(*on_host(np.linalg.eigh, x, UPLO))


def eigvals(x: ArrayLike, /) -> Array:
    """The eigenvalues, with the dtype that NumPy gives them."""
    return _one(np.linalg.eigvals, x)


def eigvalsh(x: ArrayLike, /, UPLO: str = "L") -> Array:
    """The ascending eigenvalues of a Hermitian matrix."""
    return _one(np.linalg.eigvalsh, x, UPLO)


def inv(x: ArrayLike, /) -> Array:
    """The inverse. A singular matrix raises `LinAlgError`."""
    return _one(np.linalg.inv, x)


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None
) -> tuple[Array, Array, Array, Array]:
    """The least-squares solution of `a @ x == b`, its residuals, the rank and singular values."""
    solution, residuals, rank, singular_values = on_host(np.linalg.lstsq, a, b, rcond)
    return solution, residuals, rank, singular_values


def matrix_rank(
    x: ArrayLike,
    /,
    tol: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = None,
) -> Array:
    """How many singular values exceed `tol`, or `rtol` times the largest."""
    return _one(np.linalg.matrix_rank, x, tol, hermitian, rtol=rtol)


def pinv(
    x: ArrayLike,
    /,
    rcond: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: Any = ...,
) -> Array:
    """The pseudo-inverse. The cut-off is NumPy's 1e-15, or with `rtol=None` the standard's."""
    options = {} if rtol is ... else {"rtol": rtol}
    return _one(np.linalg.pinv, x, rcond, hermitian, **options)


def qr(x: ArrayLike, /, mode: str = "reduced") -> Any:
    """`Q` with orthonormal columns and upper triangular `R`. Mode "r" gives `R` alone."""
    found = on_host(np.linalg.qr, x, mode)
    return QRResult(*found) if mode in ("reduced", "complete") else found


def slogdet(x: ArrayLike, /) -> SlogdetResult:
    """The sign of the determinant, and the logarithm of its size."""
    return SlogdetResult(*on_host(np.linalg.slogdet, x))


def solve(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The `x` for which `x1 @ x == x2`. A singular matrix raises `LinAlgError`."""
    return _one(np.linalg.solve, x1, x2)


def svd(
    x: ArrayLike, /, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """The singular value decomposition `U`, `S`, `Vh`, or without `compute_uv` only `S`."""
    found = on_host(np.linalg.svd, x, full_matrices, compute_uv, hermitian)
    return SVDResult(*found) if compute_uv else found


def svdvals(x: ArrayLike, /) -> Array:
    """The singular values, largest first."""
    return _one(np.linalg.svdvals, x)


def tensorinv(a: ArrayLike, ind: int = 2) -> Array:
    """The inverse for `tensordot` over `ind` axes."""
    return _one(np.linalg.tensorinv, a, ind)


def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """The `x` for which `tensordot(a, x, x.ndim) == b`."""
    return _one(np.linalg.tensorsolve, a, b, axes)
