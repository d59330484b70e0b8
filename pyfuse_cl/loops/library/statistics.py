"""Means, spreads, running sums and differences."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyfuse_cl.loops.functions import instead_of
from pyfuse_cl.loops.library.searching import sort


@instead_of(np.mean, "mean", np.average)
def mean(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    x = np.asarray(a)
    total = x.sum(axis, dtype=x.dtype if x.dtype.kind in "fc" else np.float64, keepdims=keepdims)
    return (total / np.int64(x.size // np.size(total))).astype(total.dtype)


@instead_of(np.var, "var")
def var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    x = np.asarray(a)
    gap = x - mean(x, axis, keepdims=True)
    total = (gap * gap).sum(axis, keepdims=keepdims)
    freedom = x.size // np.size(total) - ddof
    if freedom <= 0 or x.dtype.kind == "c":
        raise ValueError
    return (total / np.float64(freedom)).astype(total.dtype)


@instead_of(np.std, "std")
def std(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


@instead_of(np.median)
def median(a: Any) -> Any:
    x = sort(np.ravel(a))
    middle = len(x) // 2
    if not len(x):
        raise ValueError
    return mean(x[middle - 1 + len(x) % 2 : middle + 1])


@instead_of(np.cumsum, "cumsum")
def cumsum(a: Any) -> Any:
    x = np.ravel(a)
    out = x.astype(x[:0].sum().dtype)
    for i in range(1, len(out)):
        out[i] += out[i - 1]
    return out


@instead_of(np.diff)
def diff(a: Any, *, axis: Any = -1) -> Any:
    x = np.asarray(a).swapaxes(0, axis)
    return (x[1:] - x[:-1]).swapaxes(0, axis)
