"""NumPy's functions that make and join arrays, translated straight to C."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from pyfuse_cl.loops import arrays, containers, indexing
from pyfuse_cl.loops.arrays import Grid
from pyfuse_cl.loops.container_functions import list_of
from pyfuse_cl.loops.containers import operand
from pyfuse_cl.loops.functions import (
    TRUE,
    ZERO,
    array,
    axes_of,
    dtype_of,
    grid,
    intrinsic,
    register_each,
    scalar,
    shape_of,
)
from pyfuse_cl.loops.inputs import Inputs
from pyfuse_cl.loops.scalars import cast
from pyfuse_cl.loops.values import (
    NONE,
    Atom,
    Items,
    Number,
    Stored,
    Strided,
    UnsupportedError,
    Value,
    constant,
    tuple_of,
)
from pyfuse_cl.promotion import DType


def made(
    flow: Inputs, shape: tuple[Atom, ...], dtype: DType, fill: Any, order: Any = None
) -> Strided:
    for n in shape:
        flow.stop_if(n < 0 if isinstance(n, int) else f"(ulong){n} > INT_MAX", "a negative extent")
    found = arrays.empty(flow, dtype, shape, order)
    if fill is not None:
        arrays.assign(flow, found, fill)
    return found


def _by_shape(fill: Any, flow: Inputs, shape: Value, dtype: Value = NONE) -> Value:
    return made(flow, shape_of(flow, shape), dtype_of(flow, dtype, float), fill)


def _as_grid(flow: Inputs, x: Value) -> Grid:
    """A number becomes an array with no axes."""
    if isinstance(x, Number):
        return made(flow, (), x.dtype, x)
    return arrays.taken(flow, x) if isinstance(x, Grid) else grid(flow, x)


def _like(fill: Any, flow: Inputs, x: Value, dtype: Value = NONE, *, shape: Value = NONE) -> Value:
    model = _as_grid(flow, x)
    extents = model.shape if shape == NONE else shape_of(flow, shape)
    flow.stop_if(len(extents) != len(model.shape), "a shape of another rank")
    return made(flow, extents, dtype_of(flow, dtype, model.dtype), fill, model.order)


register_each(_by_shape, {np.empty: None, np.ndarray: None, np.zeros: ZERO, np.ones: constant(1)})
register_each(_like, {np.empty_like: None, np.zeros_like: ZERO, np.ones_like: constant(1)})


@intrinsic(np.full)
def _full(flow: Inputs, shape: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    fill = operand(flow, fill_value)
    return made(flow, shape_of(flow, shape), dtype_of(flow, dtype, fill.dtype), fill)


@intrinsic(np.full_like)
def _full_like(flow: Inputs, a: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    return _like(scalar(fill_value), flow, a, dtype)


@intrinsic(np.array)
def _array(
    flow: Inputs, x: Value, dtype: Value = NONE, *, copy: Value = TRUE, ndmin: Value = ZERO
) -> Value:
    if flow.fixed(ndmin):
        found = _as_grid(flow, _array(flow, x, dtype, copy=copy))
        spare = [NONE] * (flow.fixed(ndmin) - len(found.shape))
        return indexing.get(flow, flow.kept(found), spare) if spare else found  # type: ignore[arg-type]
    flow.stop_if(flow.fixed(copy) is not True, "the option `copy`")
    if isinstance(x, Grid):
        return arrays.copied(flow, arrays.taken(flow, x), dtype_of(flow, dtype))
    if isinstance(x, Number):
        return made(flow, (), dtype_of(flow, dtype, x.dtype), x)
    return containers.to_array(flow, x, dtype_of(flow, dtype))


intrinsic(np.copy)(lambda flow, a: _array(flow, a))


@intrinsic(np.asarray, np.asanyarray)
def _asarray(flow: Inputs, x: Value, dtype: Value = NONE) -> Value:
    is_same = isinstance(x, Grid) and dtype_of(flow, dtype, x.dtype) == x.dtype
    return x if is_same else _array(flow, x, dtype)


@intrinsic("astype")
def _astype(flow: Inputs, x: Value, dtype: Value) -> Value:
    wanted = dtype_of(flow, dtype, float)
    if isinstance(x, Number):
        return cast(flow, x, wanted.type)
    source = _as_grid(flow, x)
    if not source.shape:
        return arrays.copied(flow, source, wanted)
    return arrays.lazy(flow, wanted, [source], lambda item: cast(flow, item, wanted.type))


@intrinsic("copy")
def copy_of(flow: Inputs, x: Value) -> Value:
    if isinstance(x, Grid):
        return arrays.copied(flow, arrays.taken(flow, x), order=tuple(range(len(x.shape))))
    return x if isinstance(x, Number) else list_of(flow, x)


@intrinsic(np.concatenate)
def _concatenate(flow: Inputs, given: Value, axis: Value = ZERO) -> Value:
    if isinstance(given, Stored | Grid) and axis == ZERO:
        return _joined_list(flow, given, lambda x: x)
    if not isinstance(given, Items) or not given.items or axis == NONE:
        raise UnsupportedError("joining a list whose length varies")
    return flow.spread(functools.partial(_joined, flow, axis), *given.items)


def _joined(flow: Inputs, along: Value, *given: Value) -> Value:
    pieces = [array(flow, x) for x in given]
    rank = len(pieces[0].shape)
    (axis,), shape = axes_of(flow, along, rank), list(pieces[0].shape)
    if any(x.order != tuple(range(rank)) for x in pieces):
        raise UnsupportedError("joining arrays of other orders or ranks")
    for x in pieces[1:]:
        pairs = enumerate(zip(shape, x.shape, strict=True))
        shape = [
            flow.add(a, b) if n == axis else flow.require_equal(a, b, arrays.MISMATCH)
            for n, (a, b) in pairs
        ]
    found = arrays.empty(flow, np.result_type(*[x.dtype for x in pieces]), tuple(shape))
    address = found.address
    for x in pieces:
        part = arrays.view(flow, found, address, x.shape, found.strides, found.order)
        arrays.fill(flow, part, functools.partial(arrays.element_of, flow, x))
        address = flow.add(address, flow.multiply(x.shape[axis], found.strides[axis]))
    return found


def _joined_list(flow: Inputs, given: Value, piece: Callable[[Value], Value]) -> Value:
    """Along the first axis. The pieces must be arrays of one dtype."""
    items = containers.sequence(flow, given)

    def piece_at(place: Atom) -> Strided:
        found = flow.spread(lambda x: array(flow, piece(x)), items.item(place))
        if not isinstance(found, Strided) or found.order != tuple(sorted(found.order)):
            raise UnsupportedError("joining arrays of other orders, ranks or dtypes")
        return found

    first, rows = piece_at(indexing.position(flow, 0, items.count)), flow.now(0)
    with flow.counted(items.count) as place:
        flow.write(f"{rows} += {piece_at(place).shape[0]};")
    found = arrays.empty(flow, first.dtype, (flow.now(rows), *first.shape[1:]))
    address = flow.now(found.address)
    with flow.counted(items.count) as place:
        x = piece_at(place)
        for a, b in zip(x.shape[1:], found.shape[1:], strict=True):
            flow.require_equal(a, b, arrays.MISMATCH)
        part = arrays.view(flow, found, flow.now(address), x.shape, found.strides, found.order)
        arrays.fill(flow, part, functools.partial(arrays.element_of, flow, x))
        flow.write(f"{address} += {x.shape[0]} * {found.strides[0]};")
    return found


def _stacked(how: str, flow: Inputs, given: Value, axis: Value = ZERO) -> Value:
    def piece(x: Value) -> Value:
        x = arrays.unboxed(flow, x)
        found = array(flow, tuple_of([x]) if isinstance(x, Number) and how != "stack" else x)
        rank = len(found.shape)
        if how == "stack" or (rank == 1 and how != "hstack"):
            (place,) = (
                axes_of(flow, axis, rank + 1) if how == "stack" else [int(how == "column_stack")]
            )
            return indexing.get(flow, found, [*[indexing.WHOLE] * place, NONE])
        return found

    def joined(*items: Value) -> Value:
        pieces = list(map(piece, items))
        is_wide = how in ("hstack", "column_stack") and len(array(flow, pieces[0]).shape) > 1
        return _joined(flow, constant(1) if is_wide else axis, *pieces)

    def row(x: Value) -> Value:
        flow.stop_if(how == "hstack" and len(array(flow, piece(x)).shape) > 1, "`hstack` of those")
        return piece(x)

    if isinstance(given, Stored | Grid) and axis is ZERO and how != "column_stack":
        return _joined_list(flow, given, row)
    if not isinstance(given, Items) or not given.items or (how != "stack" and axis is not ZERO):
        raise UnsupportedError("joining a list whose length varies")
    return flow.spread(joined, *given.items)


register_each(
    _stacked, {getattr(np, name): name for name in ("stack", "vstack", "hstack", "column_stack")}
)
