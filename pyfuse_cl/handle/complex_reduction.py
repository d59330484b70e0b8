"""Reductions, scans and matrix products of complex arrays, as real ones of their parts."""

from __future__ import annotations

import math
from collections.abc import Callable

from pyfuse_cl.handle import arguments, pairs, reduction, shaping, storage
from pyfuse_cl.handle.array import Array
from pyfuse_cl.handle.form import Role, result_role
from pyfuse_cl.promotion import BOOL, DType, common_dtype, real_dtype


def _operand(fold: str, x: Array, dtype: DType) -> Array:
    if fold not in ("sum", "prod"):
        raise TypeError(f"{fold} is not defined for complex numbers, which have no order")
    return storage.cast(x, dtype)


def reduce(fold: str, x: Array, axis: reduction.Axes, dtype: DType, keepdims: bool) -> Array:
    x = _operand(fold, x, dtype)
    if dtype is BOOL:
        return reduction.reduce(fold, x, axis, dtype, keepdims)
    if fold == "sum":
        real = real_dtype(dtype)
        totals = [reduction.reduce(fold, part, axis, real, keepdims) for part in pairs.parts(x)]
        return pairs.from_parts(*totals)
    everything = axis is None or (not x.ndim and axis in (0, -1))
    axes = tuple(range(x.ndim)) if axis is None or everything else arguments.as_axes(axis, x.ndim)
    kept = [a for a in range(x.ndim) if a not in axes]
    shape = tuple(1 if a in axes else n for a, n in enumerate(x.shape) if keepdims or a in kept)
    count = math.prod(x.shape[a] for a in axes)
    if not count:
        return storage.fill(x._cell.tape, 1, dtype, shape, role=result_role(shape))
    factors = shaping.transpose(x, (*kept, *axes)).reshape(math.prod(shape), count)
    return storage.copy(_row_products(factors).reshape(shape), role=result_role(shape))


def _row_products(factors: Array) -> Array:
    """The engine folds only reals, so each pass multiplies one half of a row by the other."""
    left_over = []
    while (count := factors.shape[1]) > 1:
        half = count // 2
        if count % 2:
            left_over.append(factors[:, -1:])
        factors = factors[:, :half] * factors[:, half : 2 * half]
    for factor in left_over:
        factors = factors * factor
    return factors


def scan(fold: str, x: Array, axis: int, dtype: DType) -> Array:
    x = _operand(fold, x, dtype)
    if dtype is BOOL:
        return reduction.scan(fold, x, axis, dtype)
    if fold == "sum":
        real = real_dtype(dtype)
        return pairs.from_parts(*[reduction.scan(fold, p, axis, real) for p in pairs.parts(x)])
    running, reach = storage.copy(x, role=Role.ARRAY), 1
    while reach < x.shape[axis]:
        later = shaping.along(running, axis, reach, None)
        later[...] = shaping.along(running, axis, None, -reach) * later
        reach *= 2
    return running


def product(multiply: Callable[[Array, Array], Array], left: Array, right: Array) -> Array:
    """A bilinear function of two arrays, of which at least one is complex."""
    real = real_dtype(common_dtype((left.dtype, right.dtype), left._form.float64))

    def split(x: Array) -> list[Array]:
        return [storage.cast(p, real) for p in (pairs.parts(x) if x.dtype.kind == "c" else [x])]

    terms = [multiply(a, b) for a in split(left) for b in split(right)]
    if len(terms) == 2:
        return pairs.from_parts(*terms)
    return pairs.from_parts(terms[0] - terms[3], terms[1] + terms[2])
