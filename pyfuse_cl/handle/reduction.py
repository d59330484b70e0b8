"""Records reductions, scans and products of matrices."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from numpy.lib.array_utils import normalize_axis_index

from pyfuse_cl.graph import Instruction, Kind, Operand, instruction
from pyfuse_cl.handle import complex_reduction, pairs, storage
from pyfuse_cl.handle.array import Array
from pyfuse_cl.handle.form import CACHE_SIZE, Form, Recipe, Role, arranged, form_of, result_role
from pyfuse_cl.handle.shaping import as_axes
from pyfuse_cl.layout import Layout, Shape, broadcast, broadcast_shapes, iteration_order, ordered
from pyfuse_cl.promotion import BOOL, INT64, DType, accumulator_dtype, common_dtype
from pyfuse_cl.stream import Cell, record

Axes = int | tuple[int, ...] | None

_IDENTITIES = {"sum": 0, "prod": 1}


class Folding(NamedTuple):
    instruction: Instruction | None  # None if there is nothing to fold
    form: Form
    length: int  # elements that go into each result


def _folding(
    fold: str,
    operands: Sequence[Operand],
    shape: Shape,
    order: Shape,
    axes: Shape,
    form: Form,
) -> Folding:
    """Folds `axes` of `shape`, visited in `order`, into an array of `form`."""
    count = 1
    for axis in axes:
        count *= shape[axis]
    if not count and fold not in _IDENTITIES:
        raise ValueError(f"zero-size array to reduction operation {fold}, which has no identity")
    if 0 in shape:
        return Folding(None, form, count)
    visited = tuple(shape[axis] for axis in order)
    folded = tuple(position for position, axis in enumerate(order) if axis in axes)
    reads = arranged(operands, shape, order)
    if not folded:
        visited, folded = (*visited, 1), (len(visited),)
        reads = tuple(
            Operand(dtype, layout and Layout(layout.offset, visited, (*layout.strides, 0)))
            for dtype, layout in reads
        )
    step = instruction(Kind.REDUCE, form.dtype, visited, reads, fold=fold, axes=folded)
    return Folding(step, form, count)


def _run(fold: str, folding: Folding, cells: tuple[Cell, ...]) -> Array:
    step, form, _ = folding
    tape = cells[0].tape
    if step is not None:
        return storage.wrap(record(tape, step, cells), form)
    filled = storage.fill(tape, _IDENTITIES.get(fold, 0), form.dtype, (form.size,))
    return storage.wrap(filled._cell, form)


@lru_cache(maxsize=CACHE_SIZE, typed=True)
def _reduction(fold: str, source: Form, axis: Axes, dtype: DType, keepdims: bool) -> Folding:
    shape, ndim = source.shape, len(source.shape)
    if axis is None or (not ndim and axis in (0, -1)):
        axes = tuple(range(ndim))
    else:
        axes = as_axes(axis, ndim)
    finds_position = fold in ("argmin", "argmax")
    if finds_position:
        order = tuple(range(ndim))
    else:
        order = iteration_order(shape, [broadcast(source.layout, shape)])
    layout = ordered(tuple(1 if a in axes else n for a, n in enumerate(shape)), order)
    if not keepdims:
        kept = [a for a in range(ndim) if a not in axes]
        layout = Layout(0, tuple(shape[a] for a in kept), tuple(layout.strides[a] for a in kept))
    result = INT64 if finds_position else dtype
    form = form_of(result, layout, source.float64, result_role(layout.shape))
    return _folding(fold, [Operand(dtype, source.layout)], shape, order, axes, form)


def reduce(fold: str, x: Array, axis: Axes, dtype: DType, keepdims: bool) -> Array:
    """Folds `x`, cast to `dtype`, in that dtype."""
    if dtype.kind == "c" or x._form.dtype.kind == "c":
        return complex_reduction.reduce(fold, x, axis, dtype, keepdims)
    return _run(fold, _reduction(fold, x._form, axis, dtype, keepdims), (x._cell,))


def folded_count(x: Array, axis: Axes) -> int:
    """How many elements of `x` go into each element of a reduction."""
    return _reduction("sum", x._form, axis, BOOL, False).length


@lru_cache(maxsize=CACHE_SIZE)
def _scan_recipe(fold: str, source: Form, axis: int, dtype: DType) -> Recipe:
    shape = source.shape
    order = iteration_order(shape, [broadcast(source.layout, shape)])
    form = form_of(dtype, ordered(shape, order), source.float64, Role.ARRAY)
    if not form.size:
        return Recipe(instruction(Kind.EMPTY, dtype, (0,)), form)
    visited = tuple(shape[a] for a in order)
    operands = arranged([Operand(dtype, source.layout)], shape, order)
    axes = (order.index(axis),)
    return Recipe(instruction(Kind.SCAN, dtype, visited, operands, fold=fold, axes=axes), form)


def scan(fold: str, x: Array, axis: int, dtype: DType) -> Array:
    """The running fold of `x`, cast to `dtype`, in that dtype. `axis` counts from the front."""
    if dtype.kind == "c" or x._form.dtype.kind == "c":
        return complex_reduction.scan(fold, x, axis, dtype)
    return storage.emit(x._cell.tape, _scan_recipe(fold, x._form, axis, dtype), (x._cell,))


def _spread(layout: Layout, axes: Sequence[int | None]) -> Layout:
    """`layout` with `axes` in that order, and a new axis of extent 1 for each None."""
    return Layout(
        layout.offset,
        tuple(1 if axis is None else layout.shape[axis] for axis in axes),
        tuple(0 if axis is None else layout.strides[axis] for axis in axes),
    )


def _contraction(
    left: Form, right: Form, layouts: Sequence[Layout], batch: int, summed: int, scalar: bool
) -> tuple[Folding, DType]:
    """Multiplies `layouts`, and sums their last `summed` axes. The first `batch` are a stack."""
    dtype = common_dtype((left.dtype, right.dtype), left.float64)
    carried = accumulator_dtype(dtype)
    shape = broadcast_shapes(*[layout.shape for layout in layouts])
    kept = len(shape) - summed
    stacks = [_spread(broadcast(layout, shape), range(batch)) for layout in layouts]
    order = (*iteration_order(shape[:batch], stacks), *range(batch, len(shape)))
    role = result_role(shape[:kept]) if scalar else Role.ARRAY
    form = form_of(carried, ordered(shape[:kept], order[:kept]), left.float64, role)
    operands = [Operand(carried, layout) for layout in layouts]
    return _folding("sum", operands, shape, order, order[kept:], form), dtype


def _check_summed(name: str, left: Form, right: Form, left_axis: int, right_axis: int) -> None:
    if left.shape[left_axis] != right.shape[right_axis]:
        raise ValueError(
            f"{name}: shapes {left.shape} and {right.shape} do not match: axis {left_axis} of "
            f"the first is summed with axis {right_axis} of the second"
        )


def _either_is_complex(left: Array, right: Array) -> bool:
    return "c" in (left._form.dtype.kind, right._form.dtype.kind)


def _product(contraction: tuple[Folding, DType], left: Array, right: Array) -> Array:
    folding, dtype = contraction
    return storage.cast(_run("sum", folding, (left._cell, right._cell)), dtype)


@lru_cache(maxsize=CACHE_SIZE)
def _matmul(left: Form, right: Form) -> tuple[Folding, DType]:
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
    layouts = [
        _spread(left.layout, [*left_axes, left_summed]),
        _spread(right.layout, [*right_axes, right_summed]),
    ]
    return _contraction(left, right, layouts, batch, 1, True)


def matmul(left: Array, right: Array) -> Array:
    if _either_is_complex(left, right):
        return complex_reduction.product(matmul, left, right)
    return _product(_matmul(left._form, right._form), left, right)


@lru_cache(maxsize=CACHE_SIZE, typed=True)
def _vecdot(left: Form, right: Form, axis: int) -> tuple[Folding, DType]:
    layouts, summed = [], []
    for form in (left, right):
        ndim = len(form.shape)
        last = normalize_axis_index(axis, ndim)
        summed.append(last)
        layouts.append(_spread(form.layout, [*(a for a in range(ndim) if a != last), last]))
    _check_summed("vecdot", left, right, *summed)
    batch = max(len(left.shape), len(right.shape)) - 1
    return _contraction(left, right, layouts, batch, 1, True)


def vecdot(left: Array, right: Array, axis: int) -> Array:
    """Conjugates `left`."""
    if _either_is_complex(left, right):
        return complex_reduction.product(partial(vecdot, axis=axis), pairs.conjugate(left), right)
    return _product(_vecdot(left._form, right._form, axis), left, right)


@lru_cache(maxsize=CACHE_SIZE)
def _tensordot(
    left: Form, right: Form, left_summed: Shape, right_summed: Shape
) -> tuple[Folding, DType]:
    if len(left_summed) != len(right_summed):
        raise ValueError("tensordot: both operands must have the same number of summed axes")
    for left_axis, right_axis in zip(left_summed, right_summed, strict=True):
        _check_summed("tensordot", left, right, left_axis, right_axis)
    left_free = [axis for axis in range(len(left.shape)) if axis not in left_summed]
    right_free = [axis for axis in range(len(right.shape)) if axis not in right_summed]
    layouts = [
        _spread(left.layout, [*left_free, *[None] * len(right_free), *left_summed]),
        _spread(right.layout, [*[None] * len(left_free), *right_free, *right_summed]),
    ]
    return _contraction(left, right, layouts, 0, len(left_summed), False)


def tensordot(left: Array, right: Array, left_summed: Shape, right_summed: Shape) -> Array:
    if _either_is_complex(left, right):
        multiply = partial(tensordot, left_summed=left_summed, right_summed=right_summed)
        return complex_reduction.product(multiply, left, right)
    return _product(_tensordot(left._form, right._form, left_summed, right_summed), left, right)


@lru_cache(maxsize=CACHE_SIZE)
def _aligned_contraction(left: Form, right: Form, summed: int) -> tuple[Folding, DType]:
    return _contraction(left, right, [left.layout, right.layout], 0, summed, False)


def contract(left: Array, right: Array, summed: int) -> Array:
    """Multiplies two arrays that broadcast together, and sums the last `summed` axes."""
    if _either_is_complex(left, right):
        return complex_reduction.product(partial(contract, summed=summed), left, right)
    return _product(_aligned_contraction(left._form, right._form, summed), left, right)
