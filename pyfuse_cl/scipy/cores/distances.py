"""`cdist` and `pdist`, as reductions over the coordinates of each pair."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from pyfuse_cl import api as pf
from pyfuse_cl.handle import Array, routines
from pyfuse_cl.handle.gather import gather
from pyfuse_cl.scipy.cores.tables import widest
from pyfuse_cl.scipy.namespace import replaces


def _minkowski(u: Array, v: Array, p: float = 2.0) -> Any:
    if not p > 0:
        raise ValueError("p must be above 0")
    named = {1: "cityblock", 2: "euclidean", math.inf: "chebyshev"}.get(p)
    return _METRICS[named](u, v) if named else (abs(u - v) ** p).sum(-1) ** (1 / p)


def _cosine(u: Array, v: Array) -> Any:
    lengths = pf.sqrt(pf.vecdot(u, u)) * pf.sqrt(pf.vecdot(v, v))
    return 1 - pf.clip(pf.vecdot(u, v) / lengths, -1, 1)


_METRICS: dict[str, Callable[..., Any]] = {
    "sqeuclidean": lambda u, v: pf.square(u - v).sum(-1),
    "euclidean": lambda u, v: pf.sqrt(pf.square(u - v).sum(-1)),
    "cityblock": lambda u, v: abs(u - v).sum(-1),
    "chebyshev": lambda u, v: pf.fmax(abs(u - v), 0).max(-1),
    "braycurtis": lambda u, v: abs(u - v).sum(-1) / abs(u + v).sum(-1),
    "hamming": lambda u, v: (u != v).sum(-1).astype(u.dtype) / u.shape[-1],
    "minkowski": _minkowski,
    "cosine": _cosine,
    "correlation": lambda u, v: _cosine(*[x - x.mean(-1, keepdims=True) for x in (u, v)]),
}


def _points(metric: Any, options: Any, *sets: Array) -> list[Array]:
    if metric not in _METRICS or options.keys() - {"p"}:
        raise NotImplementedError(f"the device has no {metric} distance with these options")
    if any(x.ndim != 2 or x.dtype.kind == "c" or x.shape[1] != sets[0].shape[1] for x in sets):
        raise ValueError("the points are not real rows of one length")
    return [x.astype(widest(x), copy=False) for x in sets]


@replaces("spatial.distance")
def cdist(XA: Array, XB: Array, metric: Any = "euclidean", **options: Any) -> Any:
    first, second = _points(metric, options, XA, XB)
    return pf.ascontiguousarray(_METRICS[metric](first[:, None], second[None], **options))


@replaces("spatial.distance")
def pdist(X: Array, metric: Any = "euclidean", **options: Any) -> Any:
    places = pf.arange(len(X), device=X.device)
    square = cdist(X, X, metric, **options)
    return routines.compress(places[:, None] < places, square, len(X) * (len(X) - 1) // 2)


@replaces("spatial.distance")
def squareform(X: Array, force: str = "no", checks: bool = True) -> Array:
    count = len(X) if X.ndim > 1 else math.isqrt(2 * X.size) + 1
    pairs, places = count * (count - 1) // 2, pf.arange(count, device=X.device)
    if force != "no" or X.shape not in ((count, count), (pairs,)):
        raise NotImplementedError("SciPy checks this form")
    if X.ndim > 1:
        if checks and not (pf.array_equal(X, X.T) and not X.diagonal().any()):
            raise ValueError("the matrix is not symmetric, or its diagonal is not zero")
        return routines.compress(places[:, None] < places, X, pairs)
    row, column = pf.minimum(places[:, None], places), pf.maximum(places[:, None], places)
    found = gather(X, {0: ((2 * count - 3 - row) * row >> 1) + column - 1}, 0, trusted=True)
    return pf.where(row == column, X.dtype.type(0), found)
