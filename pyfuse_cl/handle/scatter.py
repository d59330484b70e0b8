"""Records writes through integer arrays. The result never depends on which work-item runs first."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.fusion.fusers.accumulation import MOST_POINTS
from pyfuse_cl.graph import Kind
from pyfuse_cl.handle import elementwise, gather, pairs, routines, shaping, storage
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.form import CACHE_SIZE, Form, Role, operation_over, view_form
from pyfuse_cl.handle.picks import Picks, picks_of
from pyfuse_cl.handle.transfer import as_array, from_host
from pyfuse_cl.layout import Shape
from pyfuse_cl.operation import Operation
from pyfuse_cl.ops import OPS
from pyfuse_cl.promotion import FLOAT16, INT64, DType, loop_dtypes
from pyfuse_cl.routines import ACCUMULATE, FOLD_RUNS, SCATTER

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

MOST_ADDED_IN_ORDER = 2048  # points, which one launch sorts
SPARSEST = 16  # elements for each point; with more, sorting the points is less work

_UINT32: DType = np.dtype("uint32")
_WRAPPING = ("add", "subtract", "multiply", "bitwise_and", "bitwise_or", "bitwise_xor")

Indices = Mapping[int, "Array"]
"""Index arrays of one shape, by the axis that each selects from."""


def assign(picks: Picks, value: Any) -> None:
    """Writes `value` over what `picks` selects. Where indices repeat, the last one wins."""
    x, picked = picks.view, picks.shape
    if not is_array(value):
        value = from_host(x._cell.tape, value, x.dtype)
    values = _spread(storage.cast(value, x.dtype), picks)
    indices = _on_device(picks)
    if values.size:
        steps = zip(picked, values._form.strides, strict=False)
        varies = any(extent > 1 and stride for extent, stride in steps)
        if varies and not (picks.distinct or any(map(_all_differ, indices.values()))):
            indices = _only_where(x, indices, _is_last(x, indices, picked))
        _write(x, indices, values)


def _all_differ(index: Array) -> bool:
    """Whether one index array alone is known to name each point's element apart from the rest."""
    span, form = gather.known_span(index), index._form
    if span is None or not span[2] or span[0] < 0:
        return False
    steps = [
        abs(stride) for extent, stride in zip(form.shape, form.strides, strict=True) if extent > 1
    ]
    return len(steps) == 1 and steps[0] > 0


def write_distinct(x: Array, positions: Array, values: Array) -> None:
    """Writes into a 1-d array at positions that are known to be in range and to differ."""
    if values.size:
        _write(x, {0: positions}, values)


def apply_at(op_name: str, x: Array, key: Any, values: Any = None) -> None:
    """NumPy's `ufunc.at` for a row of the op table: repeated indices each take effect, in order.

    An associative op may regroup its steps, unless they are few.
    """
    op = OPS[op_name]
    if (values is None) != (op.arity == 1):
        raise ValueError(f"{op_name}.at takes {'no' if op.arity == 1 else 'a'} second operand")
    if values is not None and not is_array(values):
        values = as_array(values, x._cell.tape)
    operands = [] if values is None else [values]
    picks = picks_of(x, key)
    if picks is None or picks.distinct:
        x[key] = elementwise.apply(op_name, x[key], *operands)
    else:
        if op_name in _WRAPPING and x.dtype.kind in "iu" and values.dtype.kind in "biu":
            operands = [storage.cast(values, x.dtype)]  # the low bits depend on no others
        _fold_into(op_name, picks, operands)


def add_inside(x: Array, positions: Array, values: Array) -> None:
    """`add.at` of a 1-d array, at positions that are known to be in range."""
    picks = Picks(x, {0: storage.cast(positions, INT64)}, positions.shape, 0, {}, False)
    _fold_into("add", picks, [values])


def _fold_into(op_name: str, picks: Picks, operands: list[Array]) -> None:
    """Adds up the points by the element that they name, or sorts them so and folds each run."""
    x, op, count = picks.view, OPS[op_name], math.prod(picks.shape)
    assert op.ufunc is not None
    *dtypes, result = loop_dtypes(op.ufunc, tuple(y.dtype for y in (x, *operands)), x._form.float64)
    if result is not dtypes[0]:
        raise TypeError(f"{op_name}.at is not supported for {dtypes[0]}")
    spread = [_spread(operand, picks) for operand in operands]
    given = _on_device(picks)
    if not count or not x.size:
        return
    slots = _slots(x, given, picks.named_axes).reshape(-1)
    if op_name in ("add", "subtract") and _suits_totals(x, given, count, result):
        terms = storage.cast(spread[0], result)
        _add_totals(x, tuple(given), slots, terms if op_name == "add" else -terms)
        return
    order = routines.argsort(slots, 0)

    def in_order(points: Array) -> Array:
        flat = points.reshape(count, *points.shape[len(picks.shape) :])
        return gather.gather(flat, {0: order}, 0, trusted=True)

    indices = {axis: in_order(index) for axis, index in given.items()}
    slots = gather.gather(slots, {0: order}, 0, trusted=True)
    old = gather.gather(x, indices, 0, trusted=True)
    inputs = (slots[(..., *[None] * (old.ndim - 1))], old, *map(in_order, spread))
    folded = routines.emit(FOLD_RUNS, "fold_runs", inputs, dtypes=(slots.dtype, *dtypes), op=op)
    if op_name == "pow" and result.kind == "i":
        error = ValueError("Integers to negative integer powers are not allowed.")
        elementwise.fail_where(folded, operands[0] < 0, error)
    _write(x, _only_where(x, indices, run_heads(slots)), folded)


def _suits_totals(x: Array, indices: Indices, count: int, dtype: DType) -> bool:
    """Totals cost a pass over all of `x`, and must not stand for steps that each round coarsely."""
    bins = math.prod(x.shape[axis] for axis in indices)
    carries = dtype.kind == x.dtype.kind != "b" and x.dtype is not FLOAT16
    return carries and MOST_ADDED_IN_ORDER < count <= MOST_POINTS and bins <= SPARSEST * count


def _add_totals(x: Array, axes: Shape, slots: Array, terms: Array) -> None:
    view = shaping.transpose(x, (*axes, *[axis for axis in range(x.ndim) if axis not in axes]))
    bins, rows = math.prod(view.shape[: len(axes)]), terms.reshape(len(slots), -1)
    totals = [
        routines.emit(ACCUMULATE, "totals", (slots[:, None], part), extents=(bins,))
        for part in pairs.components(rows)
    ]
    view[...] = view + pairs.from_components(totals).reshape(view.shape)


def run_heads(x: Array) -> Array:
    """Whether each element of a 1-d array differs from the one before it."""
    heads = storage.fill(x._cell.tape, True, np.dtype(bool), x.shape)
    heads[1:] = x[1:] != x[:-1]
    return heads


def _slots(x: Array, indices: Indices, maybe_negative: Container[int]) -> Array:
    """A number for the element that each point names, in as few bytes as will tell them apart."""
    slots: Any = None
    for axis, index in indices.items():
        extent, index = x.shape[axis], storage.cast(index, INT64)
        if axis in maybe_negative:
            index = elementwise.where(index < 0, index + extent, index)
        slots = index if slots is None else slots * extent + index
    size = math.prod(x.shape[axis] for axis in indices)
    return storage.cast(slots, np.min_scalar_type(size - 1))


def _spread(values: Array, picks: Picks) -> Array:
    """`values` stretched over the selection, with the axes of the index arrays first."""
    x, at, picked = picks.view, picks.at, picks.shape
    kept = [extent for axis, extent in enumerate(x.shape) if axis not in picks.indices]
    shape = (*kept[:at], *picked, *kept[at:])
    if not at and values.shape == shape and 1 not in shape:
        return values
    while values.ndim > len(shape) and values.shape[0] == 1:
        values = values[0, ...]
    end = at + len(picked)
    order = (*range(at, end), *range(at), *range(end, len(shape)))
    return shaping.transpose(shaping.broadcast_to(values, shape), order)


def _on_device(picks: Picks) -> Indices:
    """The index arrays, checked. They carry any late error, so that the write is the last step."""
    x, placed = picks.view, {}
    if x._form.role is Role.READ_ONLY:
        raise ValueError("assignment destination is read-only")
    for axis, given in picks.indices.items():
        name, extent = picks.named_axes.get(axis, axis), x.shape[axis]
        if 0 not in picks.shape or not given.shape:
            gather.check_before(given, name, extent)
        index = gather.on_device(given, x, axis)
        suspect = index is given and axis in picks.named_axes and index.size and extent
        if suspect and not gather.is_known_inside(index, extent):
            gather.check_on_device(checked := index.copy(), index, name, extent)
            index = checked
        placed[axis] = (
            index if index.shape == picks.shape else shaping.broadcast_to(index, picks.shape)
        )
    return placed


def _is_last(x: Array, indices: Indices, picked: Shape) -> Array:
    """Whether each point is the last to name its element. It costs the points, not the array."""
    tape, count = x._cell.tape, math.prod(picked)
    if count > 2**32:
        raise ValueError("an assignment through index arrays takes at most 2**32 points")
    latest = storage.allocate(tape, _UINT32, tuple(x.shape[axis] for axis in indices))
    own = dict(enumerate(indices.values()))
    numbers = storage.cast(storage.iota(tape, count), _UINT32).reshape(picked)
    _write(latest, own, storage.fill(tape, 0, _UINT32, picked))
    _write(latest, own, numbers, "max")
    return gather.gather(latest, own, 0, trusted=True) == numbers


def _only_where(x: Array, indices: Indices, wanted: Array) -> Indices:
    """The indices with the other points moved out of range, where a scatter skips them."""
    axis, index = next(iter(indices.items()))
    return {**indices, axis: elementwise.where(wanted, storage.cast(index, INT64), x.shape[axis])}


def _write(x: Array, indices: Indices, values: Array, fold: str | None = None) -> None:
    """`values` has the axes of the index arrays, and then those of `x` that they leave."""
    forms = [index._form for index in indices.values()]
    operation = _operation(x._form, x._cell.size, tuple(indices), fold, values._form, *forms)
    storage.emit_into(x, operation, (x, values, *indices.values()))


@lru_cache(maxsize=CACHE_SIZE)
def _operation(
    whole: Form, size: int, axes: Shape, fold: str | None, values: Form, *indices: Form
) -> Operation:
    dtype, shape = whole.dtype, values.shape
    kept = tuple([stride for axis, stride in enumerate(whole.strides) if axis not in axes])
    region = view_form(whole, shape, (0,) * (len(shape) - len(kept)) + kept)
    forms = (region, values, *[gather.widened(form, len(kept)) for form in indices])
    dtypes, indexed = (dtype, dtype, *[INT64] * len(axes)), gather.selected_axes(whole, axes)
    return operation_over(
        Kind.ROUTINE, dtype, shape, None, forms, dtypes, None, fold, (), indexed, size,
        SCATTER, SCATTER.outputs[0],
    )  # fmt: skip
