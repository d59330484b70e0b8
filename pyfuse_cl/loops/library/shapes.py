"""Making arrays, and moving their elements."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyfuse_cl.loops.functions import instead_of, is_scalar


@instead_of(np.arange)
def arange(start: Any, stop: Any = None, step: Any = 1) -> Any:
    first, end = (0, start) if stop is None else (start, stop)
    if isinstance(first + end + step, np.float32):
        raise ValueError
    dtype = (np.int64(0) + first + end + step).dtype
    out = np.empty(max(math.ceil((end - first) / step), 0), dtype)
    stride = (first + step) - first
    for i in range(len(out)):
        out[i] = first + step if i == 1 else first + i * stride
    return out


@instead_of(np.linspace)
def linspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Any:
    step = (float(stop) - float(start)) / (num - 1 if endpoint else num)
    if step == 0 or isinstance(start, np.float32) or isinstance(stop, np.float32):
        raise ValueError
    out = np.arange(num) * step + start
    if endpoint and num > 1:
        out[-1] = stop
    return out


@instead_of(np.eye, np.identity)
def eye(n: Any) -> Any:
    out = np.zeros((n, n))
    for i in range(n):
        out[i, i] = 1
    return out


@instead_of(np.diag)
def diag(v: Any) -> Any:
    x = np.asarray(v)
    out = np.zeros((len(x), len(x)), x.dtype)
    for i in range(len(x)):
        out[i, i] = x[i]
    return out


@instead_of(np.diag_indices)
def diag_indices(n: Any) -> Any:
    places = np.arange(n)
    return places, places


@instead_of(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any) -> None:
    if not is_scalar(val):
        raise ValueError
    rows, columns = a.shape
    for i in range(min(rows, columns)):
        a[i, i] = val


@instead_of("fill")
def fill(x: Any, value: Any) -> None:
    if not is_scalar(value):
        raise TypeError
    x[...] = value


@instead_of(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    if axis is None:
        return np.concatenate((np.ravel(arr), np.ravel(values)))
    return np.concatenate((arr, values), axis)


@instead_of(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Any:
    x, widths = np.asarray(array), np.zeros((np.ndim(array), 2), int)
    widths[:] = pad_width
    if x.ndim > 2 or np.asarray([pad_width]).dtype.kind != "i" or widths.min() < 0 or not x.size:
        raise ValueError
    if mode not in ("constant", "edge", "wrap") or not is_scalar(constant_values):
        raise ValueError
    if x.ndim == 2 and abs(x.strides[0]) == x.itemsize:  # NumPy keeps Fortran's order.
        raise ValueError
    rows = _padded(x, widths[0], mode, constant_values)
    return rows if x.ndim == 1 else _padded(rows.T, widths[1], mode, constant_values).T.copy()


def _padded(x: Any, widths: Any, mode: str, value: Any) -> Any:
    (before, after), n = widths, len(x)
    out = np.empty_like(x, shape=(before + n + after,) + x.shape[1:])  # noqa: RUF005
    out[before : before + n] = x
    for k in range(before + after):
        i = k - before if k < before else k - before + n
        out[before + i] = (
            value if mode == "constant" else x[i % n if mode == "wrap" else min(max(i, 0), n - 1)]
        )
    return out


@instead_of(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    x = np.asarray(a)
    if isinstance(axis, tuple):
        if len(axis) != 2 or len(shift) != 2:
            raise ValueError
        return _rolled(_rolled(x, shift[0], axis[0]), shift[1], axis[1])
    if axis is None:
        return (
            _rolled(x, shift, 0) if x.ndim == 1 else _rolled(x.ravel(), shift, 0).reshape(x.shape)
        )
    return _rolled(x, shift, axis)


def _rolled(x: Any, shift: Any, axis: int) -> Any:
    out = np.empty_like(x)
    source, target = x.swapaxes(0, axis), out.swapaxes(0, axis)
    n = len(source)
    k = shift % n
    target[k:] = source[: n - k]
    target[:k] = source[n - k :]
    return out


@instead_of(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    if axis is None:
        if m.ndim > 2:
            raise ValueError
        return m[::-1] if m.ndim == 1 else m[::-1, ::-1]
    return m.swapaxes(0, axis)[::-1].swapaxes(0, axis)


instead_of(np.flipud)(lambda m: np.asarray(m)[::-1])
instead_of(np.fliplr)(lambda m: np.asarray(m)[:, ::-1])


@instead_of(np.repeat, "repeat")
def repeat(a: Any, repeats: Any) -> Any:
    x = np.ravel(a)
    if repeats < 0:
        raise ValueError
    return x[np.arange(len(x) * repeats.__index__()) // repeats]


@instead_of(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    x = np.ravel(arr) if axis is None else np.asarray(arr)
    place = range(len(x))[obj.__index__()]
    if (axis is not None and axis != 0) or isinstance(obj, bool):
        raise ValueError
    return np.concatenate((x[:place], x[place + 1 :]))
