"""Factorisations and what is built on them. What `stacks` does not take is one host call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.creation.from_shape import eye
from pyfuse_cl.api.shared.on_host import in_lapack
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.elementwise import unary, where
from pyfuse_cl.linalg import blocks, stacks
from pyfuse_cl.linalg.stacks import Stack
from pyfuse_cl.traits import declare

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


class EighResult(NamedTuple):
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
    result: Array = in_lapack(function, *arguments, **options)
    return result


@declare(cost=16)
def cholesky(x: ArrayLike, /, *, upper: bool = False) -> Array:
    """The lower, or `upper`, triangular factor of a Hermitian positive-definite matrix."""
    if (stack := stacks.of_squares(x)) is None:
        return _one(np.linalg.cholesky, x, upper=upper)
    lower, failed = blocks.cholesky(stack.matrices.mT if upper else stack.matrices)
    factor = stack.restored(lower.mT if upper else lower)
    stacks.refuse(failed, "Matrix is not positive definite", factor)
    return factor


def cond(x: ArrayLike, /, p: float | str | None = None) -> Array:
    """The condition number in the norm of order `p`."""
    return _one(np.linalg.cond, x, p)


@declare(cost=16)
def det(x: ArrayLike, /) -> Array:
    """The determinant."""
    if (stack := stacks.of_squares(x)) is None:
        return _one(np.linalg.det, x)
    sign, logarithm = _signed_logarithm(stack)
    return stack.restored(sign * unary("exp", logarithm))


def _signed_logarithm(stack: Stack) -> tuple[Array, Array]:
    pivots, parity = blocks.pivots_of(blocks.eliminated(stack.matrices))
    sizes = abs(pivots)
    signs = pivots / sizes if pivots.dtype.kind == "c" else where(pivots < 0, -1, 1)
    sign = signs.prod(1).astype(pivots.dtype) * parity.astype(sizes.dtype)
    is_singular = (sizes == 0).any(1)
    return where(is_singular, 0, sign), where(is_singular, -np.inf, unary("log", sizes).sum(1))


def eig(x: ArrayLike, /) -> EigResult:
    """The eigenvalues and the right eigenvectors, with the dtype that NumPy gives them."""
    return EigResult(*in_lapack(np.linalg.eig, x))


@declare(cost=16)
def eigh(x: ArrayLike, /, UPLO: str = "L") -> EighResult:
    """The ascending eigenvalues and the eigenvectors of a Hermitian matrix."""
    return EighResult(*(_hermitian(x, UPLO, True) or in_lapack(np.linalg.eigh, x, UPLO)))


def _hermitian(x: ArrayLike, triangle: str, wants_vectors: bool) -> list[Array] | None:
    stack = stacks.for_rotations(x)
    if stack is None or not stack.is_square or triangle not in ("L", "U", "l", "u"):
        return None
    lower = stack.matrices if triangle in "Ll" else blocks.adjoint(stack.matrices)
    found = blocks.eigh(lower, wants_vectors)
    # Whether a matrix that is not finite converges depends on each step that LAPACK takes.
    if stacks.has_any(spoilt := unary("isnan", found[0][:, 0]), *found):
        function = np.linalg.eigh if wants_vectors else np.linalg.eigvalsh
        answers = in_lapack(function, stack.matrices[spoilt], triangle)
        for own, answer in zip(found, answers if wants_vectors else [answers], strict=True):
            own[spoilt] = answer
    return [stack.restored(own) for own in found]


def eigvals(x: ArrayLike, /) -> Array:
    """The eigenvalues, with the dtype that NumPy gives them."""
    return _one(np.linalg.eigvals, x)


def eigvalsh(x: ArrayLike, /, UPLO: str = "L") -> Array:
    """The ascending eigenvalues of a Hermitian matrix."""
    found = _hermitian(x, UPLO, False)
    return found[0] if found else _one(np.linalg.eigvalsh, x, UPLO)


@declare(cost=16)
def inv(x: ArrayLike, /) -> Array:
    """The inverse. A singular matrix raises `LinAlgError`."""
    if (stack := stacks.of_squares(x)) is None:
        return _one(np.linalg.inv, x)
    a = stack.matrices
    return _solution(stack, stack.beside(eye(a.shape[1], dtype=a.dtype, device=a.device)))


def _solution(stack: Stack, sides: Array, are_vectors: bool = False) -> Array:
    found, singular = blocks.solved(stack.matrices, sides)
    result = stack.restored(found[..., 0] if are_vectors else found)
    stacks.refuse(singular, "Singular matrix", result)
    return result


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None
) -> tuple[Array, Array, Array, Array]:
    """The least-squares solution of `a @ x == b`, its residuals, the rank and singular values."""
    if (problem := stacks.of_tall_system(a, b)) is None:
        solution, residuals, rank, singular_values = in_lapack(np.linalg.lstsq, a, b, rcond)
        return solution, residuals, rank, singular_values
    # An orthogonal change of rows leaves a small problem with the same answers.
    stack, columns, is_vector = problem
    rows, width = stack.matrices.shape[1:]
    r = blocks.qr(stack.matrices, width, False)[1][0]
    cut_off = np.finfo(r.dtype).eps * rows if rcond is None else rcond
    sides = r[:, columns] if is_vector else r[:, columns:]
    solution, residuals, rank, values = in_lapack(np.linalg.lstsq, r[:, :columns], sides, cut_off)
    return stack.narrowed(solution), stack.narrowed(residuals), rank, stack.narrowed(values)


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


@declare(cost=16)
def qr(x: ArrayLike, /, mode: str = "reduced") -> Any:
    """`Q` with orthonormal columns and upper triangular `R`. Mode "r" gives `R` alone."""
    stack = stacks.for_reflections(x, mode == "complete")
    if stack is None or mode not in ("reduced", "complete", "r"):
        found = in_lapack(np.linalg.qr, x, mode)
        return QRResult(*found) if mode in ("reduced", "complete") else found
    _, rows, columns = stack.matrices.shape
    q, r = blocks.qr(
        stack.matrices, rows if mode == "complete" else min(rows, columns), mode != "r"
    )
    return stack.restored(r) if mode == "r" else QRResult(stack.restored(q), stack.restored(r))


def slogdet(x: ArrayLike, /) -> SlogdetResult:
    """The sign of the determinant, and the logarithm of its size."""
    if (stack := stacks.of_squares(x)) is None:
        return SlogdetResult(*in_lapack(np.linalg.slogdet, x))
    return SlogdetResult(*map(stack.restored, _signed_logarithm(stack)))


@declare(cost=16)
def solve(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The `x` for which `x1 @ x == x2`. A singular matrix raises `LinAlgError`."""
    system = stacks.of_system(x1, x2)
    return _one(np.linalg.solve, x1, x2) if system is None else _solution(*system)


@declare(cost=16)
def svd(
    x: ArrayLike, /, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """The singular value decomposition `U`, `S`, `Vh`, or without `compute_uv` only `S`."""
    stack = None if hermitian else stacks.for_svd(x, bool(full_matrices and compute_uv))
    if stack is None:
        found = in_lapack(np.linalg.svd, x, full_matrices, compute_uv, hermitian)
        return SVDResult(*found) if compute_uv else found
    is_wide = stack.matrices.shape[1] < stack.matrices.shape[2]
    tall = blocks.adjoint(stack.matrices) if is_wide else stack.matrices
    (_, rows, columns), q, core = tall.shape, None, tall
    if rows > columns:
        q, core = blocks.qr(tall, rows if full_matrices and compute_uv else columns, compute_uv)
    core, turns = core[:, :columns], stack.takes_rotations
    if not compute_uv:
        values = blocks.singular_values(core) if turns else _one(np.linalg.svdvals, core)
        found = [stack.restored(values)]
    else:
        left, values, right = blocks.svd(core) if turns else in_lapack(np.linalg.svd, core)
        if q is not None:
            q[..., :columns] = q[..., :columns] @ left
            left = q
        left, right = map(blocks.adjoint, (right, left)) if is_wide else (left, right)
        found = [stack.restored(own) for own in (left, values, right)]
    if turns:
        stacks.refuse(tall != tall, "SVD did not converge", *found)
    return SVDResult(*found) if compute_uv else found[0]


def svdvals(x: ArrayLike, /) -> Array:
    """The singular values, largest first."""
    values: Array = svd(x, compute_uv=False)
    return values


def tensorinv(a: ArrayLike, ind: int = 2) -> Array:
    """The inverse for `tensordot` over `ind` axes."""
    return _one(np.linalg.tensorinv, a, ind)


def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """The `x` for which `tensordot(a, x, x.ndim) == b`."""
    return _one(np.linalg.tensorsolve, a, b, axes)
