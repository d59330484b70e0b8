"""Convolutions and Fourier transforms."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyfuse_cl.loops.compiled_routines import run_cores
from pyfuse_cl.loops.functions import instead_of

_POCKET = vars(np.fft)["_pocketfft_umath"]
_SHORT = 11  # terms of a correlation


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
