"""New arrays: allocations, fills, copies and views."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from pyfuse_cl.complex_ops import lowering
from pyfuse_cl.graph import Kind
from pyfuse_cl.handle.base import is_array, owner, wrap
from pyfuse_cl.handle.form import (
    ARRAY,
    CACHE_SIZE,
    SCALAR,
    Form,
    Recipe,
    Role,
    axis_order,
    dense_form,
    empty_recipe,
    pointwise_recipe,
    view_form,
)
from pyfuse_cl.layout import Layout, Shape
from pyfuse_cl.operation import Operation, flat_operation
from pyfuse_cl.promotion import INT64, DType, Scalar, cast_scalar
from pyfuse_cl.stream.cells import Cell
from pyfuse_cl.stream.context import tape_for
from pyfuse_cl.stream.recording import record, write
from pyfuse_cl.stream.tape import Tape

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array


def result_of(tape: Tape, recipe: Recipe, inputs: tuple[Any, ...], offsets: Shape) -> Array:
    """Records `recipe` of cells and scalars. Every op that makes an array passes through here."""
    operation = recipe.operation
    if operation.structure.is_complex:
        return owner(lowering.record(tape, operation, inputs, offsets), recipe.form)
    return owner(record(tape, operation, inputs, offsets), recipe.form)


def write_into(cell: Cell, operation: Operation, inputs: tuple[Any, ...], offsets: Shape) -> None:
    """And every op that changes one passes through here."""
    if operation.structure.is_complex:
        lowering.write(cell, operation, inputs, offsets)
    else:
        write(cell, operation, inputs, offsets)


def emit(tape: Tape, recipe: Recipe, operands: tuple[Any, ...]) -> Array:
    """`result_of` arrays and scalars. An empty result reads nothing."""
    if not recipe.form.size:
        operands = ()
    return result_of(tape, recipe, _cells(operands), _offsets(operands))


def emit_into(destination: Array, operation: Operation, operands: tuple[Any, ...]) -> None:
    """Makes the operation's result the contents of the destination's whole storage."""
    write_into(destination._cell, operation, _cells(operands), _offsets(operands))


def _cells(operands: tuple[Any, ...]) -> tuple[Any, ...]:
    cells = list(operands)
    for place in range(len(cells)):
        if is_array(cells[place]):
            x: Array = cells[place]
            cells[place] = x._cell
    return tuple(cells)


def _offsets(operands: tuple[Any, ...]) -> tuple[int, ...]:
    offsets = [0] * len(operands)
    for place in range(len(operands)):
        if is_array(operands[place]):
            x: Array = operands[place]
            offsets[place] = x._offset
    return tuple(offsets)


def tape_among(operands: Iterable[object]) -> Tape:
    """Where host data among `operands` goes: beside the first array, or to the current device."""
    for operand in operands:
        if is_array(operand):
            x: Array = operand
            return x._cell.tape
    return tape_for(None)


@lru_cache(maxsize=CACHE_SIZE)
def _source_recipe(
    kind: Kind, dtype: DType, shape: Shape, order: Shape | None, float64: bool, role: Role
) -> Recipe:
    form = dense_form(dtype, shape, order, float64, role)
    if kind is Kind.MAP:
        return pointwise_recipe(form, order, (None,), (dtype,))
    return Recipe(flat_operation(kind, dtype, form.size), form) if form.size else empty_recipe(form)


def allocate(tape: Tape, dtype: DType, shape: Shape, order: Shape | None = None) -> Array:
    """An array with unspecified contents."""
    return emit(tape, _source_recipe(Kind.EMPTY, dtype, shape, order, tape.float64, ARRAY), ())


def fill(
    tape: Tape,
    value: Scalar,
    dtype: DType,
    shape: Shape,
    order: Shape | None = None,
    role: Role = ARRAY,
) -> Array:
    recipe = _source_recipe(Kind.MAP, dtype, shape, order, tape.float64, role)
    return emit(tape, recipe, (cast_scalar(value, dtype),))


def iota(tape: Tape, count: int) -> Array:
    """The int64 values from 0 up to `count`."""
    made = emit(tape, _source_recipe(Kind.IOTA, INT64, (count,), None, tape.float64, ARRAY), ())
    made._cell.value.span = (0, count - 1, True)
    return made


@lru_cache(maxsize=CACHE_SIZE)
def copy_recipe(source: Form, dtype: DType, order: str | None, role: Role) -> Recipe:
    lowering.check_cast(source.dtype, dtype)
    plain = len(source.shape) < 2 and order in ("K", "C")
    nesting = None if plain else axis_order(order, len(source.shape), source.layout)
    form = dense_form(dtype, source.shape, nesting, source.float64, role)
    return pointwise_recipe(form, nesting, (source,), (dtype,))


def copy(
    x: Array, dtype: DType | None = None, order: str | None = "K", role: Role | None = None
) -> Array:
    """`x` in storage of its own, cast to `dtype`. A scalar stays one unless given a `role`."""
    form = x._form
    if role is None:
        role = SCALAR if form.role is SCALAR else ARRAY
    recipe = copy_recipe(form, form.dtype if dtype is None else dtype, order, role)
    return emit(x._cell.tape, recipe, (x,))


def cast(x: Array, dtype: DType) -> Array:
    """`x` as `dtype`, copied only if that is a change."""
    return x if x._form.dtype is dtype else copy(x, dtype)


def view_as(x: Array, form: Form, offset: int = 0) -> Array:
    """A view of the storage of `x`, which starts `offset` elements after `x` does."""
    if x._form.role is SCALAR:
        x = copy(x)  # a write through the view must not reach the scalar
    return wrap(x._cell, form, x._offset + offset)


def view(x: Array, layout: Layout) -> Array:
    return view_as(x, view_form(x._form, layout.shape, layout.strides), layout.offset)
