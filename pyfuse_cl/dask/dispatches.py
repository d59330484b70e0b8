"""Tells Dask how to handle chunks that are our arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from dask.array import dispatch
from dask.array.backends import array_creation_dispatch
from dask.array.chunk_types import register_chunk_type
from dask.callbacks import Callback
from dask.sizeof import sizeof

from pyfuse_cl.api.creation.from_shape import empty, full
from pyfuse_cl.api.manipulation.shapes import broadcast_to
from pyfuse_cl.dask import results
from pyfuse_cl.dask.backend import Backend
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.access import has_float64
from pyfuse_cl.handle.transfer import on_the_host


def _percentiles(x: Array, q: Any, method: str = "linear") -> tuple[Any, int]:
    if not len(x):
        return None, 0
    chosen: Any = "nearest" if x.dtype.kind == "b" else method
    return np.percentile(x, q, method=chosen), len(x)


def _count(x: Array, axis: Any = None, keepdims: bool = False, dtype: Any = float, **_: Any) -> Any:
    """How many elements each of a reduction's results stands for. It takes no launch or memory."""
    if np.dtype(dtype) == np.float64 and not has_float64(x):  # float32 would round the count
        return dispatch.numel_lookup.dispatch(np.ndarray)(x, axis=axis, keepdims=keepdims)
    axes = np.lib.array_utils.normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    shape = [1 if at in axes else n for at, n in enumerate(x.shape) if keepdims or at not in axes]
    count = np.asarray(math.prod([x.shape[at] for at in axes])).astype(dtype)
    return broadcast_to(full((), count, device=x.device), shape)


def _submit(key: object, result: object, *_: object) -> None:
    results.submit(result)


def register() -> None:
    """What is not here, such as concatenation and products, goes through NumPy's dispatch."""
    register_chunk_type(Array)
    array_creation_dispatch.register_backend("pyfuse_cl", Backend())
    dispatch.empty_lookup.register(Array, empty)
    dispatch.numel_lookup.register(Array, _count)
    dispatch.percentile_lookup.register(Array, _percentiles)
    dispatch.to_numpy_dispatch.register(Array, lambda x, **_: on_the_host(x))
    sizeof.register(Array, results.size_of)
    Callback(posttask=_submit).register()  # for Dask's own schedulers; a worker has a plugin
