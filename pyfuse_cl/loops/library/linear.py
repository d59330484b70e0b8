"""Linear algebra. An iterator, which can be unpacked but not kept, stands for a named tuple."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyfuse_cl.loops.compiled_routines import run_cores
from pyfuse_cl.loops.functions import instead_of, is_scalar

_LAPACK = vars(np.linalg)["_umath_linalg"]
_GIVES_REALS = np.linalg.eigvals(np.eye(1)).dtype.kind == "f"  # where no eigenvalue is complex


@instead_of(np.outer)
def outer(a: Any, b: Any) -> Any:
    return np.ravel(a)[:, None] * np.ravel(b)[None, :]


@instead_of(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    if np.ndim(a) != 1 or np.ndim(b) != 1:
        raise ValueError
    return np.dot(a, b)


@instead_of(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    if np.iscomplexobj(a) or np.iscomplexobj(b):
        raise TypeError
    return np.dot(np.ravel(a), np.ravel(b)) if np.ndim(a) > 1 and np.ndim(b) > 1 else inner(a, b)


@instead_of(np.cross)
def cross(a: Any, b: Any) -> Any:
    (a0, a1, a2), (b0, b1, b2) = np.asarray(a).T, np.asarray(b).T
    if np.ndim(a0 + b0) > 1 or (a0 + b0).dtype.kind == "c":
        raise ValueError
    parts = np.array([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0])
    return parts if parts.ndim == 1 else parts.T.copy()


@instead_of(np.kron)
def kron(a: Any, b: Any) -> Any:
    x, y = np.asarray(a), np.asarray(b)
    if x.ndim == 1 and y.ndim == 1:
        return outer(x, y).reshape(-1)
    (m, n), (p, q) = x.shape, y.shape
    if x.strides[0] < x.strides[1] or y.strides[0] < y.strides[1]:
        raise ValueError
    return (x[:, None, :, None] * y[None, :, None, :]).reshape(m * p, n * q)


def products(a: Any, b: Any) -> Any:
    """`a @ b`, with a stack of matrices."""
    if a.dtype != b.dtype:
        raise ValueError
    out = np.empty((len(a) if a.ndim == 3 else len(b), a.shape[-2], b.shape[-1]), a.dtype)
    run_cores(np.matmul, a, b, out)
    return out


@instead_of(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Any:
    square, left = np.asarray(a), n.__index__()
    if left < 1 or square.shape != (len(square), len(square)):
        raise ValueError
    if left == 3:
        return square @ square @ square
    while left % 2 == 0:
        square, left = square @ square, left // 2
    found = square
    while left > 1:
        square, left = square @ square, left // 2
        found = found @ square if left % 2 else found
    return found


def _matrix(a: Any) -> Any:
    x = np.asarray(a)
    x = x.astype(float) if x.dtype.kind in "iu" else x
    if x.ndim != 2 or x.real.itemsize != 8 or not np.all(np.isfinite(x)):
        raise ValueError
    return x


def _unless_failed(result: Any) -> Any:
    """LAPACK's failures are given as NaNs."""
    if np.any(result != result):
        raise ValueError
    return result


@instead_of(np.linalg.cholesky)
def cholesky(a: Any, /) -> Any:
    x = _matrix(a)
    out = np.empty(x.shape, x.dtype)
    run_cores(_LAPACK.cholesky_lo, x, out)
    return _unless_failed(out)


@instead_of(np.linalg.eigvalsh)
def eigvalsh(a: Any) -> Any:
    values = np.empty(len(a))
    run_cores(_LAPACK.eigvalsh_lo, _matrix(a), values)
    return _unless_failed(values)


@instead_of(np.linalg.eigh)
def eigh(a: Any) -> Any:
    x = _matrix(a)
    values, vectors = np.empty(len(x)), np.empty(x.shape, x.dtype)
    run_cores(_LAPACK.eigh_lo, x, values, vectors)
    return reversed((vectors, _unless_failed(values)))


def _are_real(x: Any, values: Any) -> bool:
    return not _unless_failed(values).imag.any() and x.dtype.kind == "f" and _GIVES_REALS


@instead_of(np.linalg.eigvals)
def eigvals(a: Any) -> Any:
    x, values = _matrix(a), np.empty(len(a), complex)
    run_cores(_LAPACK.eigvals, x, values)
    return values.real if _are_real(x, values) else values


@instead_of(np.linalg.eig)
def eig(a: Any) -> Any:
    x = _matrix(a)
    values, vectors = np.empty(len(x), complex), np.empty(x.shape, complex)
    run_cores(_LAPACK.eig, x, values, vectors)
    return reversed((vectors.real, values.real) if _are_real(x, values) else (vectors, values))


@instead_of(np.linalg.qr)
def qr(a: Any) -> Any:
    x = np.array(_matrix(a))
    scales, q = np.empty(min(x.shape), x.dtype), np.empty((len(x), min(x.shape)), x.dtype)
    run_cores(_LAPACK.qr_r_raw, x, scales)
    run_cores(_LAPACK.qr_reduced, x, scales, q)
    return reversed((np.triu(x[: len(scales)]), _unless_failed(q)))


@instead_of(np.linalg.pinv)
def pinv(a: Any) -> Any:
    x = _matrix(a).conj()
    (m, n), least = x.shape, min(x.shape)
    left, values, right = (
        np.empty((m, least), x.dtype),
        np.empty(least),
        np.empty((least, n), x.dtype),
    )
    run_cores(_LAPACK.svd_s, x, left, values, right)
    inverses = np.where(values > 1e-15 * _unless_failed(values).max(), 1 / values, 0)
    return right.T @ (inverses[:, None] * left.T)


def singular_parts(a: Any) -> Any:
    x = _matrix(a)
    left, values, right = np.empty(x.shape, x.dtype), np.empty(len(x)), np.empty(x.shape, x.dtype)
    run_cores(_LAPACK.svd_f, x, left, values, right)
    return left, _unless_failed(values), right


@instead_of(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    given = np.ravel(x) if is_scalar(x) else np.asarray(x)
    v = given if given.dtype.kind in "fc" else given.astype(float)
    is_flat = ord is None or (
        isinstance(ord, str) and ord == "fro" and v.ndim == 2 and axis is None
    )
    if (axis is None and (keepdims or (not is_flat and v.ndim > 1))) or isinstance(axis, tuple):
        raise ValueError
    if is_flat or ord == 2:
        if axis is not None:
            return np.sqrt((v.conj() * v).real.sum(axis, keepdims=keepdims))
        flat = v.ravel("K")
        if v.dtype.kind == "c":
            return np.sqrt(flat.real.dot(flat.real) + flat.imag.dot(flat.imag))
        return np.sqrt(flat.dot(flat))
    if ord == 1:
        return np.abs(v).sum(axis, keepdims=keepdims)
    if ord != math.inf:
        raise ValueError
    return np.abs(v).max(axis, keepdims=keepdims)


@instead_of(np.trace, "trace")
def trace(a: Any) -> Any:
    diagonal = np.empty(min(a.shape), a.dtype)
    for i in range(len(diagonal)):
        diagonal[i] = a[i, i]
    return diagonal.sum()
