"""Making arrays, and moving their elements."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyfuse_cl.loops.functions import instead_of, is_scalar


@instead_of(np.arange)
def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    first, end = (0, start) if stop is None else (start, stop)
    if isinstance(first + end + step, np.float32):
        raise ValueError
    natural = (np.int64(0) + first + end + step).dtype
    out = np.empty(max(math.ceil((end - first) / step), 0), natural if dtype is None else dtype)
    if out.dtype != natural:  # Whole numbers that it holds exactly come out the same either way.
        is_exact = out.dtype.kind != "b" and natural.kind == "i" and out.itemsize >= 4
        if not is_exact or max(abs(first), abs(end), abs(step)) >= 2**22:
            raise ValueError
    stride = (first + step) - first
    for i in range(len(out)):
        out[i] = first + step if i == 1 else first + i * stride
    return out


@instead_of(np.linspace)
def linspace(
    start: Any, stop: Any, num: Any = 50, endpoint: Any = True, *, dtype: Any = None
) -> Any:
    count = num.__index__()
    step = (float(stop) - float(start)) / (count - 1 if endpoint else count)
    if step == 0 or count < 0 or isinstance(start, np.float32) or isinstance(stop, np.float32):
        raise ValueError
    out = np.arange(count) * step + start
    if endpoint and count > 1:
        out[-1] = stop
    if dtype is None:
        return out
    return (np.floor(out) if np.empty(0, dtype).dtype.kind in "iu" else out).astype(dtype)


@instead_of(np.eye)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Any:
    out = np.zeros((N, N if M is None else M), dtype)
    for i in range(max(-k, 0), min(N, out.shape[1] - k)):
        out[i, i + k] = 1
    return out


instead_of(np.identity)(lambda n, dtype=None: eye(n, None, 0, dtype))


@instead_of(np.diag)
def diag(v: Any, k: Any = 0) -> Any:
    x = np.asarray(v)
    out = np.zeros((len(x) + abs(k), len(x) + abs(k)), x.dtype)
    for i in range(len(x)):
        out[i + max(-k, 0), i + max(k, 0)] = x[i]
    return out


def _triangle(m: Any, k: Any, is_upper: bool) -> Any:
    x = np.asarray(m)
    rows, columns = x.shape
    offsets = np.arange(columns) - np.arange(rows)[:, None]
    return np.where(offsets >= k if is_upper else offsets <= k, x, np.zeros(1, x.dtype))


instead_of(np.triu)(lambda m, k=0: _triangle(m, k, True))
instead_of(np.tril)(lambda m, k=0: _triangle(m, k, False))


@instead_of(np.meshgrid)
def meshgrid(x: Any, y: Any, /, *, indexing: Any = "xy") -> Any:
    a, b = np.ravel(x), np.ravel(y)
    if indexing not in ("xy", "ij"):
        raise ValueError
    shape = (len(b), len(a)) if indexing == "xy" else (len(a), len(b))
    first, second = (a, b[:, None]) if indexing == "xy" else (a[:, None], b)
    return np.full(shape, first), np.full(shape, second)


@instead_of(np.tile)
def tile(A: Any, reps: Any) -> Any:
    x = np.atleast_1d(A)
    if x.ndim > 2 or (x.ndim == 2 and abs(x.strides[0]) < abs(x.strides[1])):
        raise ValueError
    if is_scalar(reps) and x.ndim == 1:
        return np.full((reps, len(x)), x).reshape(-1)
    (down, across), rows = (1, reps) if is_scalar(reps) else reps, np.atleast_2d(x)
    height, width = rows.shape
    blocks = np.full((down, height, across, width), rows[:, None])
    return blocks.reshape(down * height, across * width)


@instead_of(np.atleast_1d)
def atleast_1d(a: Any, /) -> Any:
    return np.array([a]) if is_scalar(a) else np.asarray(a) if np.ndim(a) else a.ravel()


@instead_of(np.atleast_2d)
def atleast_2d(a: Any, /) -> Any:
    x = atleast_1d(a)
    return x[None] if x.ndim == 1 else x


@instead_of(np.copyto)
def copyto(dst: Any, src: Any) -> None:
    if np.asarray(src).dtype != dst.dtype:
        raise TypeError
    dst[...] = src


@instead_of(np.take, "take")
def take(a: Any, indices: Any, axis: Any = None, *, mode: Any = "raise") -> Any:
    x = np.ravel(a) if axis is None else np.asarray(a)
    places = np.positive(indices)
    if (
        (axis is not None and axis != 0)
        or mode not in ("raise", "wrap")
        or places.dtype.kind != "i"
    ):
        raise ValueError
    return x[places % np.int64(len(x)) if mode == "wrap" else places].copy()


@instead_of(np.insert)
def insert(arr: Any, obj: Any, values: Any) -> Any:
    x, place = np.ravel(arr), obj.__index__()
    if not -len(x) <= place <= len(x) or isinstance(obj, bool):
        raise IndexError
    return np.concatenate((x[:place], np.ravel(np.array(values, x.dtype)), x[place:]))


@instead_of(np.unravel_index)
def unravel_index(indices: Any, shape: Any) -> Any:
    (rows, columns), place = shape, np.intp(indices.__index__())
    if not 0 <= place < rows * columns or rows < 0:
        raise ValueError
    return place // np.intp(columns), place % np.intp(columns)


@instead_of(np.diag_indices)
def diag_indices(n: Any) -> Any:
    places = np.arange(n)
    return places, places


@instead_of(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any) -> None:
    rows, columns = a.shape
    values = val if is_scalar(val) else np.array(val)
    for i in range(min(rows, columns)):
        a[i, i] = values if is_scalar(val) else values[i % len(values)]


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


def _shifted(x: Any, axes: Any, sign: int) -> Any:
    if axes is not None:
        return _rolled(x, sign * (x.shape[axes] // 2), axes)
    if x.ndim > 2:
        raise ValueError
    rows = _rolled(x, sign * (len(x) // 2), 0)
    return rows if x.ndim == 1 else _rolled(rows, sign * (x.shape[1] // 2), 1)


instead_of(np.fft.fftshift)(lambda x, axes=None: _shifted(np.asarray(x), axes, 1))
instead_of(np.fft.ifftshift)(lambda x, axes=None: _shifted(np.asarray(x), axes, -1))


@instead_of(np.repeat, "repeat")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    x = np.ravel(a) if axis is None else np.asarray(a).swapaxes(0, axis)
    if np.asarray(repeats).dtype.kind != "i" or np.min(repeats) < 0 or np.ndim(repeats) > 1:
        raise ValueError
    counts = np.full(len(x), repeats, np.intp)
    places, at = np.empty(counts.sum(), np.intp), 0
    for k, n in enumerate(counts):
        places[at : at + n] = k
        at += int(n)
    return x[places] if axis is None else x[places].swapaxes(0, axis).copy()


@instead_of(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    x = np.ravel(arr) if axis is None else np.asarray(arr)
    is_first = axis is None or axis == 0
    if x.ndim > 2:
        raise ValueError
    if (x.ndim > 1 and x.strides[0] <= x.strides[1] and x.shape[1] > 1) or np.asarray(
        obj
    ).dtype.kind != "i":
        raise ValueError  # NumPy keeps Fortran's order.
    is_kept = np.ones(len(x) if is_first else x.shape[axis], bool)
    is_kept[obj if is_scalar(obj) else np.asarray(obj)] = False
    if is_first:
        return x[is_kept]
    if not is_scalar(obj):
        raise ValueError
    return x.swapaxes(0, axis)[is_kept].swapaxes(0, axis).copy()


def in_a_row(is_end_to_end: bool, *pieces: Any) -> Any:
    """`np.r_` or `np.c_`."""
    for x in pieces:
        if np.asarray(x).itemsize < 8 or np.ndim(x) > 2 - is_end_to_end:
            raise TypeError
    return np.hstack(pieces) if is_end_to_end else np.column_stack(pieces)


@instead_of(np.ix_)
def open_mesh(rows: Any, columns: Any, /) -> Any:
    first, second = np.asarray(rows), np.asarray(columns)
    if first.dtype.kind != "i" or second.dtype.kind != "i" or first.ndim + second.ndim != 2:
        raise TypeError
    return first[:, None], second[None]
