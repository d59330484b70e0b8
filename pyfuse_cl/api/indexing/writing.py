"""Functions that write into an array."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.creation.from_data import asarray
from pyfuse_cl.api.indexing.reading import IndexMode, in_range, take
from pyfuse_cl.api.manipulation.rearranging import resize
from pyfuse_cl.api.manipulation.shapes import broadcast_to, ravel
from pyfuse_cl.api.shared.masks import masked
from pyfuse_cl.handle import Array, elementwise, storage
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.handle.arguments import as_axis, left_in_place
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.outputs import check_cast
from pyfuse_cl.handle.transfer import as_array, on_the_host
from pyfuse_cl.promotion import BOOL
from pyfuse_cl.traits import declare

__all__ = ["copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask"]


def _destination(name: str, a: object) -> Array:
    if not is_array(a):
        raise TypeError(f"{name} writes into an array on a device, not {type(a).__name__}")
    return a


def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: ArrayLike = True) -> None:
    """Writes `src`, broadcast, into `dst` where `where` is true. `dst` may be a NumPy array."""
    if isinstance(dst, np.ndarray):
        source, mask = map(on_the_host, (src, where))
        np.copyto(dst, source, casting, mask)
        return
    tape = tape_of(_destination("copyto", dst))
    if type(src) in (int, float, complex):
        check_cast("copyto", np.result_type(dst.dtype, src), dst.dtype, casting)
    else:
        src = as_array(src, tape)
        check_cast("copyto", src.dtype, dst.dtype, casting)
    dst[...] = src if where is True else _merged(dst, src, where)


def _merged(x: Array, values: Any, where: ArrayLike) -> Array:
    chosen = masked(storage.fill(tape_of(x), True, BOOL, x.shape), where, False)
    values = broadcast_to(asarray(values, x.dtype, device=x.device), x.shape)
    return elementwise.where(chosen, values, x)


def putmask(a: Array, /, mask: ArrayLike, values: ArrayLike) -> None:
    """Where `mask` is true, writes the element at the same place of `values`, which repeat."""
    device = _destination("putmask", a).device
    chosen, new = asarray(mask, BOOL, device=device), asarray(values, a.dtype, device=device)
    if chosen.size != a.size:
        raise ValueError("putmask: the mask and the array must be the same size")
    if new.size:
        a[...] = elementwise.where(chosen.reshape(a.shape), resize(new, a.shape), a)


def place(arr: Array, mask: ArrayLike, vals: ArrayLike) -> None:
    """Writes `vals`, which repeat, one after another where `mask` is true."""
    device = _destination("place", arr).device
    chosen, new = ravel(asarray(mask, BOOL, device=device)), asarray(vals, device=device)
    if not new.size and chosen.any():
        raise ValueError("place: there are no values to write")
    if new.size:
        putmask(arr, chosen, take(new, chosen.cumsum() - 1, mode="wrap"))


@declare(extent="indices", cost=2)
def put(a: Array, ind: ArrayLike, v: ArrayLike, mode: IndexMode = "raise") -> None:
    """Writes `v`, which repeats, at these positions of `a` flattened."""
    index = as_array(ind, tape_of(_destination("put", a)))
    a.flat[in_range("put", ravel(index), a.size, mode)] = v


def put_along_axis(x: Array, indices: ArrayLike, values: ArrayLike, axis: int | None) -> None:
    """Writes `values` into each line of `x` along `axis`, at the matching line of `indices`."""
    x, index = _destination("put_along_axis", x), left_in_place(indices)
    if index.dtype.kind not in "iu":
        raise IndexError("put_along_axis: indices must be integers")
    if axis is None:
        flat = x.copy().reshape(-1)
        put_along_axis(flat, index, values, 0)
        x[...] = flat.reshape(x.shape)
        return
    axis = as_axis(axis, x.ndim)
    if index.ndim != x.ndim:
        raise ValueError("put_along_axis: the array and the indices differ in dimensions")
    key = [
        storage.iota(tape_of(x), extent).reshape(extent, *[1] * (x.ndim - other - 1))
        for other, extent in enumerate(x.shape)
    ]
    x[(*key[:axis], index, *key[axis + 1 :])] = values


def fill_diagonal(a: Array, val: ArrayLike, wrap: bool = False) -> None:
    """Writes `val`, which repeats, along the main diagonal. With `wrap`, all down a tall matrix."""
    shape = _destination("fill_diagonal", a).shape
    if a.ndim < 2 or (a.ndim > 2 and len(set(shape)) > 1):
        raise ValueError(f"fill_diagonal needs a matrix or equal extents, not shape {shape}")
    step = sum(math.prod(shape[axis + 1 :]) for axis in range(a.ndim))
    a.flat[: None if wrap else min(shape) * step : step] = val
