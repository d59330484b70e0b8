"""Records reductions, scans and products of matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from numpy.lib.array_utils import normalize_axis_index

from pyfuse_cl.complex_ops.lowering import check_fold
from pyfuse_cl.graph import Kind
from pyfuse_cl.handle import arguments, factors, pairs, storage
from pyfuse_cl.handle.base import owner
from pyfuse_cl.handle.form import (
    ARRAY,
    CACHE_SIZE,
    Form,
    Recipe,
    dense_form,
    empty_recipe,
    operation_over,
    recall,
    recurs,
    remember,
    result_role,
    strided_form,
    view_form,
)
from pyfuse_cl.handle.storage import result_of
from pyfuse_cl.layout import Shape, broadcast_shapes, ordered_strides, stretched, visiting_order
from pyfuse_cl.operation import operation_of
from pyfuse_cl.promotion import INT64, DType, accumulator_dtype, common_dtype

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

Axes = int | tuple[int, ...] | None

MOST_FOLDED = 2**46  # elements: hours of one launch on a CPU, which nothing could cancel
_IDENTITIES = {"sum": 0, "prod": 1}
_REDUCE = Kind.REDUCE


def _folding(
    fold: str,
    operands: tuple[Form, ...],
    dtype: DType,
    shape: Shape,
    order: Shape | None,
    axes: Shape,
    form: Form,
) -> Recipe:
    """Folds `axes` of `shape`, visited in `order`, in `dtype` and into an array of `form`."""
    if 0 in shape:
        if fold not in _IDENTITIES and 0 in [shape[axis] for axis in axes]:
            raise ValueError(
                f"zero-size array to reduction operation {fold}, which has no identity"
            )
        return empty_recipe(form)
    visit = range(len(shape)) if order is None else order
    folded = tuple([position for position in range(len(shape)) if visit[position] in axes])
    if not folded:
        operands = tuple([view_form(own, (*own.shape, 1), (*own.strides, 0)) for own in operands])
        shape, order, folded = (*shape, 1), (*visit, len(shape)), (len(shape),)
    dtypes = (dtype,) * len(operands)
    return Recipe(
        operation_over(_REDUCE, form.dtype, shape, order, operands, dtypes, None, fold, folded),
        form,
    )


def _run(fold: str, recipe: Recipe, x: Array, y: Array | None) -> Array:
    tape, form = x._cell.tape, recipe.form
    if recipe.operation.structure.unwritten:
        return owner(
            storage.fill(tape, _IDENTITIES.get(fold, 0), form.dtype, (form.size,))._cell, form
        )
    if y is None:
        return result_of(tape, recipe, (x._cell,), (x._offset,))
    return result_of(tape, recipe, (x._cell, y._cell), (x._offset, y._offset))


def _folded_axes(axis: Axes, ndim: int) -> Shape:
    if axis is None or (not ndim and axis in (0, -1)):
        return tuple(range(ndim))
    return arguments.as_axes(axis, ndim)


def _own_order(source: Form) -> Shape | None:
    return visiting_order(source.shape, [stretched(source.shape, source.strides, source.shape)])


def _reduction(fold: str, source: Form, axis: Axes, dtype: DType, keepdims: bool) -> Recipe:
    if axis is not None and type(axis) is not int:
        axis = arguments.integers(axis) if isinstance(axis, tuple) else arguments.as_integer(axis)
    key = (fold, axis, dtype, keepdims)
    recipe: Recipe | None = recall(source, key)
    if recipe is None:
        pattern = source.pattern
        if pattern is not None and (like := pattern.found.get(key)) is not None:
            recipe = _resized(like, source, keepdims)
            if not recurs(source):
                return recipe
        else:
            recipe = _new_reduction(fold, source, axis, dtype, keepdims)
            if pattern is not None and recipe.operation.shape == source.shape:
                pattern.found[key] = recipe
        remember(source, key, recipe)
    return recipe


def _resized(like: Recipe, source: Form, keepdims: bool) -> Recipe:
    """The reduction of a form with the same pattern as the one that `like` is for."""
    structure, shape, model = like.operation.structure, source.shape, like.form
    left = []
    for axis in range(len(shape)):
        if axis not in structure.axes:
            left.append(shape[axis])
        elif keepdims:
            left.append(1)
    if tuple(left) != model.shape:
        model = dense_form(model.dtype, tuple(left), None, model.float64, model.role)
    strides = stretched(shape, source.strides, shape)
    return Recipe(operation_of(structure, shape, (strides,), (), 0), model)


def _new_reduction(fold: str, source: Form, axis: Axes, dtype: DType, keepdims: bool) -> Recipe:
    check_fold(fold, source.dtype, dtype)
    shape, ndim = source.shape, len(source.shape)
    axes = _folded_axes(axis, ndim)
    finds_position = fold in ("argmin", "argmax")
    order = None if finds_position else _own_order(source)
    left = tuple([1 if own in axes else shape[own] for own in range(ndim)])
    strides = ordered_strides(left, order)
    if not keepdims:
        left = tuple([left[own] for own in range(ndim) if own not in axes])
        strides = tuple([strides[own] for own in range(ndim) if own not in axes])
    form = strided_form(
        INT64 if finds_position else dtype, left, strides, source.float64, result_role(left)
    )
    return _folding(fold, (source,), dtype, shape, order, axes, form)


def reduce(fold: str, x: Array, axis: Axes, dtype: DType, keepdims: bool) -> Array:
    """Folds `x`, cast to `dtype`, in that dtype."""
    if x._form.size > MOST_FOLDED:
        raise MemoryError(f"{fold} takes at most 2**46 elements, not {x._form.size:,}")
    carried = accumulator_dtype(dtype)
    result = _run(fold, _reduction(fold, x._form, axis, carried, keepdims), x, None)
    if carried is not dtype and not fold.startswith("arg"):
        return storage.cast(result, dtype)
    if fold in ("argmin", "argmax") and result._form.size:
        result._cell.value.span = (0, x._form.size // result._form.size - 1, False)
    return result


def folded_count(x: Array, axis: Axes) -> int:
    """How many elements of `x` go into each element of a reduction."""
    count = 1
    for own in _folded_axes(axis, len(x._form.shape)):
        count *= x._form.shape[own]
    return count


@lru_cache(maxsize=CACHE_SIZE)
def _scan_recipe(fold: str, source: Form, axis: int, dtype: DType) -> Recipe:
    check_fold(fold, source.dtype, dtype)
    shape, order = source.shape, _own_order(source)
    form = dense_form(dtype, shape, order, source.float64, ARRAY)
    if not form.size:
        return empty_recipe(form)
    axes = (axis if order is None else order.index(axis),)
    return Recipe(
        operation_over(Kind.SCAN, dtype, shape, order, (source,), (dtype,), None, fold, axes), form
    )


def scan(fold: str, x: Array, axis: int, dtype: DType) -> Array:
    """The running fold of `x`, cast to `dtype`, in that dtype. `axis` counts from the front."""
    return storage.emit(x._cell.tape, _scan_recipe(fold, x._form, axis, dtype), (x,))


def _spread(form: Form, axes: Sequence[int | None]) -> Form:
    """`form` with `axes` in that order, and a new axis of extent 1 for each None."""
    shape = tuple([1 if axis is None else form.shape[axis] for axis in axes])
    return view_form(
        form, shape, tuple([0 if axis is None else form.strides[axis] for axis in axes])
    )


_product_dtype = lru_cache(maxsize=256)(common_dtype)


def _contraction(
    left: Form, right: Form, batch: int, summed: int, scalar: bool
) -> tuple[Recipe, DType]:
    """Multiplies two forms, and sums their last `summed` axes. The first `batch` are a stack."""
    dtype = _product_dtype((left.dtype, right.dtype), left.float64)
    carried = accumulator_dtype(dtype)
    shape = broadcast_shapes(left.shape, right.shape)
    kept = len(shape) - summed
    stacks = [stretched(own.shape, own.strides, shape)[:batch] for own in (left, right)]
    order = visiting_order(shape[:batch], stacks)
    order = order and (*order, *range(batch, len(shape)))
    role = result_role(shape[:kept]) if scalar else ARRAY
    form = dense_form(carried, shape[:kept], order and order[:kept], left.float64, role)
    return _folding(
        "sum", (left, right), carried, shape, order, tuple(range(kept, len(shape))), form
    ), dtype


def _check_summed(name: str, left: Form, right: Form, left_axis: int, right_axis: int) -> None:
    if left.shape[left_axis] != right.shape[right_axis]:
        raise ValueError(
            f"{name}: shapes {left.shape} and {right.shape} do not match: axis {left_axis} of "
            f"the first is summed with axis {right_axis} of the second"
        )


def _product(contraction: tuple[Recipe, DType], left: Array, right: Array) -> Array:
    recipe, dtype = contraction
    return storage.cast(_run("sum", recipe, left, right), dtype)


@lru_cache(maxsize=CACHE_SIZE)
def _matmul(left: Form, right: Form) -> tuple[Recipe, DType]:
    left_ndim, right_ndim = len(left.shape), len(right.shape)
    if not left_ndim or not right_ndim:
        raise ValueError("matmul: an operand has no dimensions; use `*` to scale")
    left_summed, right_summed = left_ndim - 1, max(right_ndim - 2, 0)
    _check_summed("matmul", left, right, left_summed, right_summed)
    batch = len(broadcast_shapes(left.shape[:-2], right.shape[:-2]))
    left_axes: list[int | None] = [*range(left_ndim - 2)]
    right_axes: list[int | None] = [*range(right_ndim - 2)]
    if left_ndim > 1:
        left_axes.append(left_ndim - 2)
        right_axes.append(None)
    if right_ndim > 1:
        left_axes.append(None)
        right_axes.append(right_ndim - 1)
    left, right = (
        _spread(left, [*left_axes, left_summed]),
        _spread(right, [*right_axes, right_summed]),
    )
    return _contraction(left, right, batch, 1, True)


def matmul(left: Array, right: Array) -> Array:
    first, second = left._form.shape, right._form.shape
    contraction = _matmul(left._form, right._form)
    if len(first) != 2 or len(second) != 2 or min(first + second) < factors.LARGE_SIDE:
        return _product(contraction, left, right)
    left, right = factors.arranged(left, right)
    whole = _product(_matmul(left._form, right._form), left, right)
    return whole if whole.shape == (first[0], second[1]) else whole[: first[0], : second[1]].copy()


@lru_cache(maxsize=CACHE_SIZE, typed=True)
def _vecdot(left: Form, right: Form, axis: int) -> tuple[Recipe, DType]:
    spread, summed = [], []
    for form in (left, right):
        ndim = len(form.shape)
        last = normalize_axis_index(axis, ndim)
        summed.append(last)
        spread.append(_spread(form, [*[a for a in range(ndim) if a != last], last]))
    _check_summed("vecdot", left, right, summed[0], summed[1])
    batch = max(len(left.shape), len(right.shape)) - 1
    return _contraction(spread[0], spread[1], batch, 1, True)


def vecdot(left: Array, right: Array, axis: int) -> Array:
    left = pairs.conjugate(left)
    return _product(_vecdot(left._form, right._form, axis), left, right)


@lru_cache(maxsize=CACHE_SIZE)
def _tensordot(
    left: Form, right: Form, left_summed: Shape, right_summed: Shape
) -> tuple[Recipe, DType]:
    if len(left_summed) != len(right_summed):
        raise ValueError("tensordot: both operands must have the same number of summed axes")
    for left_axis, right_axis in zip(left_summed, right_summed, strict=True):
        _check_summed("tensordot", left, right, left_axis, right_axis)
    left_free = [axis for axis in range(len(left.shape)) if axis not in left_summed]
    right_free = [axis for axis in range(len(right.shape)) if axis not in right_summed]
    first = _spread(left, [*left_free, *[None] * len(right_free), *left_summed])
    second = _spread(right, [*[None] * len(left_free), *right_free, *right_summed])
    return _contraction(first, second, 0, len(left_summed), False)


def tensordot(left: Array, right: Array, left_summed: Shape, right_summed: Shape) -> Array:
    return _product(_tensordot(left._form, right._form, left_summed, right_summed), left, right)


@lru_cache(maxsize=CACHE_SIZE)
def _aligned_contraction(left: Form, right: Form, summed: int) -> tuple[Recipe, DType]:
    return _contraction(left, right, 0, summed, False)


def contract(left: Array, right: Array, summed: int) -> Array:
    """Multiplies two arrays that broadcast together, and sums the last `summed` axes."""
    contraction = _aligned_contraction(left._form, right._form, summed)
    if left._form.size * right._form.size >= factors.LARGE_WORK:
        work = math.prod(broadcast_shapes(left._form.shape, right._form.shape))
        if work >= max(factors.LARGE_WORK, factors.LEAST_REUSE * max(left.size, right.size)):
            left, right = factors.compact(left), factors.compact(right)
            contraction = _aligned_contraction(left._form, right._form, summed)
    return _product(contraction, left, right)
