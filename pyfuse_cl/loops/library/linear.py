"""Linear algebra and Fourier transforms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyfuse_cl.loops.compiled_routines import run_cores
from pyfuse_cl.loops.functions import instead_of, is_scalar

_LAPACK, _POCKET = vars(np.linalg)["_umath_linalg"], vars(np.fft)["_pocketfft_umath"]
_SHORT = 11  # terms of a correlation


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


def _square(a: Any) -> Any:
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
    x = _square(a)
    out = np.empty(x.shape, x.dtype)
    run_cores(_LAPACK.cholesky_lo, x, out)
    return _unless_failed(out)


@instead_of(np.linalg.eigvalsh)
def eigvalsh(a: Any) -> Any:
    values = np.empty(len(a))
    run_cores(_LAPACK.eigvalsh_lo, _square(a), values)
    return _unless_failed(values)


@instead_of(np.linalg.eigh)
def eigh(a: Any) -> Any:
    """An iterator, which can be unpacked but not kept, stands for the named tuple."""
    x = _square(a)
    values, vectors = np.empty(len(x)), np.empty(x.shape, x.dtype)
    run_cores(_LAPACK.eigh_lo, x, values, vectors)
    return reversed((vectors, _unless_failed(values)))


def singular_parts(a: Any) -> Any:
    x = _square(a)
    left, values, right = np.empty(x.shape, x.dtype), np.empty(len(x)), np.empty(x.shape, x.dtype)
    run_cores(_LAPACK.svd_f, x, left, values, right)
    return left, _unless_failed(values), right


def _correlation(a: Any, v: Any, mode: Any) -> Any:
    """Of `a` with a `v` that is no longer. NumPy has a loop of its own for a short one."""
    x, y, n = np.array(a, float), np.array(v, float), len(v)
    is_real = np.add(a[:0], v[:0]).dtype == x.dtype and x.ndim == y.ndim == 1
    if not is_real or not n or mode not in ("valid", "same", "full"):
        raise ValueError
    before = 0 if mode == "valid" else n - 1 if mode == "full" else n // 2
    out = np.empty(len(x) + (1 - n if mode == "valid" else n - 1 if mode == "full" else 0))
    for k in range(len(out)):
        start = k - before
        first, end = max(-start, 0), min(len(x) - start, n)
        if end - first == n and n <= _SHORT:
            total = 0.0
            for j in range(n):
                total += float(x[start + j] * y[j])
            out[k] = total
        else:
            out[k] = x[start + first : start + end] @ y[first:end]
    return out


@instead_of(np.convolve)
def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    x, y = np.asarray(a), np.asarray(v)
    x, y = (y, x) if len(y) > len(x) else (x, y)
    return _correlation(x, y[::-1], mode)


@instead_of(np.correlate)
def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    if len(v) > len(a):
        raise ValueError
    return _correlation(np.asarray(a), np.asarray(v), mode)


def _transform(ufunc: Any, x: Any, axis: int, count: int, dtype: Any, scale: float) -> Any:
    rows = x.swapaxes(axis, -1)
    out = np.empty_like(rows, dtype, shape=rows.shape[:-1] + (count,))  # noqa: RUF005
    run_cores(ufunc, rows, np.array(scale), out)
    return out.swapaxes(axis, -1)


def _as_doubles(a: Any, dtype: Any) -> Any:
    if np.real(a).dtype.type == np.float32 or np.real(a).itemsize < 4:
        raise TypeError
    return np.asarray(a, dtype)


@instead_of(np.fft.fft)
def fft(a: Any, *, axis: Any = -1) -> Any:
    x = _as_doubles(a, complex)
    return _transform(_POCKET.fft, x, axis, x.shape[axis], complex, 1.0)


@instead_of(np.fft.ifft)
def ifft(a: Any, *, axis: Any = -1) -> Any:
    x = _as_doubles(a, complex)
    return _transform(_POCKET.ifft, x, axis, x.shape[axis], complex, 1 / x.shape[axis])


@instead_of(np.fft.rfft)
def rfft(a: Any, *, axis: Any = -1) -> Any:
    x = _as_doubles(a, float)
    n = x.shape[axis]
    ufunc = _POCKET.rfft_n_odd if n % 2 else _POCKET.rfft_n_even
    return _transform(ufunc, x, axis, n // 2 + 1, complex, 1.0)


@instead_of(np.fft.irfft)
def irfft(a: Any, n: Any = None, axis: Any = -1) -> Any:
    x = _as_doubles(a, complex)
    count = 2 * (x.shape[axis] - 1) if n is None else n.__index__()
    return _transform(_POCKET.irfft, x, axis, count, float, 1 / count)


instead_of(np.fft.fft2)(lambda a: fft(fft(a), axis=-2))
instead_of(np.fft.ifft2)(lambda a: ifft(ifft(a), axis=-2))
instead_of(np.fft.rfft2)(lambda a: fft(rfft(a), axis=-2))
instead_of(np.fft.irfft2)(lambda a: irfft(ifft(a, axis=-2)))


@instead_of(np.fft.fftfreq)
def fftfreq(n: Any, d: Any = 1.0) -> Any:
    places = np.arange(n.__index__())
    return np.where(places > (n - 1) // 2, places - n, places) * (1.0 / (n * d))


instead_of(np.fft.rfftfreq)(lambda n, d=1.0: np.arange(n.__index__() // 2 + 1) * (1.0 / (n * d)))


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
