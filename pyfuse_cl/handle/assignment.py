"""Records writes into existing arrays: assignment, and the in-place operators."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from pyfuse_cl.graph import Instruction, Kind, Operand, instruction
from pyfuse_cl.handle import elementwise, pairs
from pyfuse_cl.handle.array import Array
from pyfuse_cl.handle.form import CACHE_SIZE, Form, Role, arranged
from pyfuse_cl.handle.storage import cast
from pyfuse_cl.handle.transfer import from_host
from pyfuse_cl.layout import Layout, broadcast, dense, flipped, permuted, storage_order
from pyfuse_cl.ops import OPS, Op
from pyfuse_cl.promotion import SCALAR_TYPES, cast_scalar
from pyfuse_cl.stream import Cell, write


def _check_writable(destination: Form) -> None:
    if destination.role is Role.READ_ONLY:
        raise ValueError("assignment destination is read-only")


def _overwrite(destination: Form, operands: list[Operand], op: Op | None) -> Instruction:
    """The map that replaces all of a cell, which `destination` covers, in storage order."""
    shape = destination.shape
    backwards = [axis for axis, stride in enumerate(destination.layout.strides) if stride < 0]
    forwards = [
        Operand(dtype, None if layout is None else flipped(broadcast(layout, shape), backwards))
        for dtype, layout in operands
    ]
    order = storage_order(destination.layout)
    visited = tuple(shape[axis] for axis in order)
    return instruction(
        Kind.MAP, destination.dtype, visited, arranged(forwards, shape, order), op=op
    )


@lru_cache(maxsize=CACHE_SIZE)
def _assignment(destination: Form, cell_size: int, source: Form | None) -> Instruction | None:
    """The instruction that writes `source`, or a scalar. None if there is nothing to write."""
    _check_writable(destination)
    dtype, shape = destination.dtype, destination.shape
    layout = None
    if source is not None:
        offset, extents, strides = source.layout
        while len(extents) > len(shape) and extents[0] == 1:
            extents, strides = extents[1:], strides[1:]
        layout = broadcast(Layout(offset, extents, strides), shape)
    if not destination.size:
        return None
    # A writable view visits no element twice, so one as large as its cell covers it.
    if destination.size == cell_size:
        return _overwrite(destination, [Operand(dtype, layout)], None)
    order = storage_order(destination.layout)
    region = permuted(broadcast(destination.layout, shape), order)
    whole = Operand(dtype, dense((cell_size,)))
    operands = (whole, *arranged([Operand(dtype, layout)], shape, order))
    return instruction(Kind.UPDATE, dtype, region.shape, operands, region=region)


def assign(cell: Cell, destination: Form, value: Any) -> None:
    """Writes `value`, broadcast and cast, over the part of `cell` that `destination` views."""
    if cell.dtype.kind == "c":
        pairs.assign(cell, destination, value)
        return
    if type(value) in SCALAR_TYPES:
        step = _assignment(destination, cell.size, None)
        source: Any = cast_scalar(value, destination.dtype)
    else:
        if type(value) is not Array:
            value = from_host(cell.tape, value, destination.dtype)
        elif value._cell.dtype.kind == "c":
            value = cast(value, destination.dtype)  # refuses to drop an imaginary part
        step = _assignment(destination, cell.size, value._form)
        source = value._cell
        if source is cell and value._form.layout == destination.layout:
            return  # how `x[a:b] += y` ends
    if step is not None:
        write(cell, step, (cell, source) if step.kind is Kind.UPDATE else (source,))


def _check_result(name: str, destination: Form, result: Form) -> None:
    _check_writable(destination)
    if not np.can_cast(result.dtype, destination.dtype, "same_kind"):
        raise TypeError(
            f"Cannot cast the output of '{name}' from {result.dtype} to {destination.dtype} "
            "with casting rule 'same_kind'"
        )
    if result.shape != destination.shape:
        raise ValueError(
            f"the output of '{name}' has shape {result.shape}, "
            f"which does not fit an operand of shape {destination.shape}"
        )


_check_result_once = lru_cache(maxsize=CACHE_SIZE)(_check_result)


def store_result(name: str, destination: Array, result: Array) -> Array:
    """Writes the result of function `name` as a ufunc writes its output."""
    _check_result_once(name, destination._form, result._form)
    assign(destination._cell, destination._form, result)
    return destination


@lru_cache(maxsize=CACHE_SIZE)
def _whole_update(
    name: str, destination: Form, other: Form | type
) -> tuple[Instruction | None, int, int]:
    """The one instruction for an operator on all of a cell, if any, and its range of ints."""
    call = elementwise.resolve(name, destination, other)
    _check_result(name, destination, call.form)
    if not call.direct or call.form.dtype is not destination.dtype:
        return None, 0, 0
    layouts = (destination.layout, other.layout if isinstance(other, Form) else None)
    operands = [Operand(*pair) for pair in zip(call.dtypes, layouts, strict=True)]
    return _overwrite(destination, operands, OPS[name]), call.lowest, call.highest


def in_place(name: str, x: Array, other: Any) -> Array:
    """`x` after `x <name>= other`, or the new array to bind its name to if it is a scalar."""
    cell, form = x._cell, x._form
    kind: type = type(other)
    whole = form.size == cell.size and form.role is not Role.SCALAR
    if whole and (kind is Array or kind in SCALAR_TYPES):
        step, lowest, highest = _whole_update(name, form, other._form if kind is Array else kind)
        if step is not None and (kind is not int or lowest <= other <= highest):
            write(cell, step, (cell, other._cell if kind is Array else other))
            return x
    return finish_in_place(name, x, elementwise.binary(name, x, other, True))


def finish_in_place(name: str, x: Array, result: Array) -> Array:
    """Ends an in-place operator whose `result` has been recorded as a new array."""
    if result is NotImplemented or x._form.role is Role.SCALAR:
        return result
    return store_result(name, x, result)
