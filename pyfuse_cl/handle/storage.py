"""New arrays: allocations, fills, copies and views."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from pyfuse_cl.graph import Kind, Operand
from pyfuse_cl.handle import pairs
from pyfuse_cl.handle.array import Array
from pyfuse_cl.handle.form import (
    CACHE_SIZE,
    Form,
    Recipe,
    Role,
    axis_order,
    pointwise_recipe,
    view_form,
)
from pyfuse_cl.layout import Layout, Shape
from pyfuse_cl.promotion import INT64, DType, Scalar, cast_scalar
from pyfuse_cl.stream import Cell, Tape, record, tape_for

_new = object.__new__


def wrap(cell: Cell, form: Form) -> Array:
    array = _new(Array)
    array._cell = cell
    array._form = form
    return array


def emit(tape: Tape, recipe: Recipe, inputs: tuple[Cell | Scalar, ...]) -> Array:
    """Records `recipe`. An empty result reads nothing."""
    form = recipe.form
    return wrap(record(tape, recipe.instruction, inputs if form.size else ()), form)


def tape_of(operands: Iterable[object]) -> Tape:
    """Where host data among `operands` goes: beside the first array, or to the current device."""
    for operand in operands:
        if isinstance(operand, Array):
            return operand._cell.tape
    return tape_for(None)


@lru_cache(maxsize=CACHE_SIZE)
def _source_recipe(
    kind: Kind, dtype: DType, shape: Shape, order: Shape | None, float64: bool, role: Role
) -> Recipe:
    operands = [Operand(dtype, None)] if kind is Kind.MAP else []
    order = order or tuple(range(len(shape)))
    return pointwise_recipe(dtype, shape, order, operands, float64, role, kind=kind)


def allocate(tape: Tape, dtype: DType, shape: Shape, order: Shape | None = None) -> Array:
    """An array with unspecified contents."""
    if dtype.kind == "c":
        form = pairs.new_form(dtype, shape, order, tape.target.float64, Role.ARRAY)
        return pairs.allocate(tape, form)
    recipe = _source_recipe(Kind.EMPTY, dtype, shape, order, tape.target.float64, Role.ARRAY)
    return emit(tape, recipe, ())


def fill(
    tape: Tape,
    value: Scalar,
    dtype: DType,
    shape: Shape,
    order: Shape | None = None,
    role: Role = Role.ARRAY,
) -> Array:
    if dtype.kind == "c":
        form = pairs.new_form(dtype, shape, order, tape.target.float64, role)
        number = complex(cast_scalar(value, dtype))
        return pairs.joined(tape, form, number.real, number.imag)
    recipe = _source_recipe(Kind.MAP, dtype, shape, order, tape.target.float64, role)
    return emit(tape, recipe, (cast_scalar(value, dtype),))


def iota(tape: Tape, count: int) -> Array:
    """The int64 values from 0 up to `count`."""
    recipe = _source_recipe(Kind.IOTA, INT64, (count,), None, tape.target.float64, Role.ARRAY)
    return emit(tape, recipe, ())


@lru_cache(maxsize=CACHE_SIZE)
def copy_recipe(source: Form, dtype: DType, order: str | None, role: Role) -> Recipe:
    nesting = axis_order(order, len(source.shape), source.layout)
    operands = [Operand(dtype, source.layout)]
    return pointwise_recipe(dtype, source.shape, nesting, operands, source.float64, role)


def copy(
    x: Array, dtype: DType | None = None, order: str | None = "K", role: Role | None = None
) -> Array:
    """`x` in storage of its own, cast to `dtype`. A scalar stays one unless given a `role`."""
    form = x._form
    if role is None:
        role = Role.SCALAR if form.role is Role.SCALAR else Role.ARRAY
    dtype = form.dtype if dtype is None else dtype
    if dtype.kind == "c" or form.dtype.kind == "c":
        return pairs.copy(x, dtype, order, role)
    recipe = copy_recipe(form, dtype, order, role)
    return emit(x._cell.tape, recipe, (x._cell,))


def cast(x: Array, dtype: DType) -> Array:
    """`x` as `dtype`, copied only if that is a change."""
    return x if x._form.dtype is dtype else copy(x, dtype)


def view_as(x: Array, form: Form) -> Array:
    """A view of the storage of `x`."""
    if x._form.role is Role.SCALAR:
        x = copy(x)  # a write through the view must not reach the scalar
    return wrap(x._cell, form)


def view(x: Array, layout: Layout) -> Array:
    return view_as(x, view_form(x._form, layout))
