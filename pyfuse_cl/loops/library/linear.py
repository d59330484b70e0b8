"""Linear algebra and Fourier transforms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pyfuse_cl.loops.functions import instead_of, is_scalar


@instead_of(np.outer)
def outer(a: Any, b: Any) -> Any:
    return np.ravel(a)[:, None] * np.ravel(b)[None, :]


@instead_of(np.cross)
def cross(a: Any, b: Any) -> Any:
    (a0, a1, a2), (b0, b1, b2) = np.asarray(a), np.asarray(b)
    if not is_scalar(a0 + b0) or (a0 + b0).dtype.kind == "c":
        raise ValueError
    return np.array([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0])


@instead_of(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    given = np.ravel(x) if is_scalar(x) else np.asarray(x)
    v = given if given.dtype.kind in "fc" else given.astype(float)
    if (axis is None and (keepdims or (ord is not None and v.ndim > 1))) or isinstance(axis, tuple):
        raise ValueError
    if ord is None or ord == 2:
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
