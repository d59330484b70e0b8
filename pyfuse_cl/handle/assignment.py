"""Records writes into existing arrays: assignment, and the in-place operators."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.complex_ops.lowering import check_cast
from pyfuse_cl.graph import Kind
from pyfuse_cl.handle import elementwise, storage, transfer
from pyfuse_cl.handle.base import is_array, settled
from pyfuse_cl.handle.elementwise import Call, binary, new_call
from pyfuse_cl.handle.form import (
    CACHE_SIZE,
    READ_ONLY,
    SCALAR,
    Form,
    operation_over,
    recall,
    remember,
    view_form,
)
from pyfuse_cl.handle.storage import write_into
from pyfuse_cl.layout import Shape, broadcast, flipped, nesting_of, stretched
from pyfuse_cl.operation import Operation
from pyfuse_cl.ops import OPS
from pyfuse_cl.promotion import SCALAR_TYPES, cast_scalar

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

_MATRIX = np.matrix


def _check_writable(destination: Form) -> None:
    if destination.role is READ_ONLY:
        raise ValueError("assignment destination is read-only")


def _runs_backwards(form: Form) -> bool:
    return min(form.strides, default=0) < 0


def _fitted(source: Form, shape: Shape) -> Form:
    """Without the leading axes of extent 1 that an assignment drops."""
    dropped = 0
    while len(source.shape) - dropped > len(shape) and source.shape[dropped] == 1:
        dropped += 1
    return (
        view_form(source, source.shape[dropped:], source.strides[dropped:]) if dropped else source
    )


def _assignment(destination: Form, cell_size: int, source: Form | None) -> Operation | None:
    """The operation that writes `source`, or a scalar. None if there is nothing to write."""
    operation: Operation | None = recall(destination, source)
    if operation is None or operation.size != cell_size:
        operation = _new_assignment(destination, cell_size, source)
        remember(destination, source, operation)
    return operation


@lru_cache(maxsize=CACHE_SIZE)
def _new_assignment(destination: Form, cell_size: int, source: Form | None) -> Operation | None:
    _check_writable(destination)
    dtype, shape = destination.dtype, destination.shape
    if source is not None:
        check_cast(source.dtype, dtype)
        source = _fitted(source, shape)
        stretched(source.shape, source.strides, shape)  # It must fit, even if it is empty.
    if not destination.size:
        return None
    order = nesting_of(shape, destination.strides)
    # A writable view visits no element twice, so one as large as its cell covers it.
    if destination.size == cell_size:
        return operation_over(Kind.MAP, dtype, shape, order, (source,), (dtype,))
    operands, dtypes = (destination, source), (dtype, dtype)
    return operation_over(
        Kind.UPDATE, dtype, shape, order, operands, dtypes, None, None, (), (), cell_size
    )


def assign(destination: Array, value: Any) -> None:
    """Writes `value`, broadcast and cast, over the elements of `destination`."""
    cell, form = destination._cell, destination._form
    operation: Operation | None
    source: Any
    if not is_array(value) and type(value) in SCALAR_TYPES:
        operation = _assignment(form, cell.size, None)
        source, offset = cast_scalar(value, form.dtype), 0
    else:
        x: Array = value if is_array(value) else transfer.from_host(cell.tape, value, form.dtype)
        operation = _assignment(form, cell.size, x._form)
        if x._cell is cell and x._offset == destination._offset and x._form is form:
            return  # how `x[a:b] += y` ends
        if form.size == cell.size and operation is not None and _runs_backwards(form):
            _assign_forwards(destination, x)
            return
        source, offset = x._cell, x._offset
    if operation is None:
        return
    if operation.structure.writes:
        write_into(cell, operation, (cell, source), (destination._offset, offset))
    else:
        write_into(cell, operation, (source,), (offset,))


def _assign_forwards(destination: Array, x: Array) -> None:
    """A map stores its results in rising order, so both sides are turned round."""
    layout = destination._form.layout
    axes = [axis for axis, stride in enumerate(layout.strides) if stride < 0]
    source = broadcast(_fitted(x._form, layout.shape).layout, layout.shape)
    assign(storage.view(destination, flipped(layout, axes)), storage.view(x, flipped(source, axes)))


def _check_result(name: str, destination: Form, result: Form) -> None:
    _check_writable(destination)
    if result.dtype is not destination.dtype and not np.can_cast(
        result.dtype, destination.dtype, "same_kind"
    ):
        raise TypeError(
            f"Cannot cast the output of '{name}' from {result.dtype} to {destination.dtype} "
            "with casting rule 'same_kind'"
        )
    if result.shape != destination.shape:
        raise ValueError(
            f"the output of '{name}' has shape {result.shape}, "
            f"which does not fit an operand of shape {destination.shape}"
        )


def store_result(name: str, destination: Array, result: Array) -> Array:
    """Writes the result of function `name` as a ufunc writes its output."""
    _check_result(name, settled(destination)._form, settled(result)._form)
    assign(destination, result)
    return destination


@lru_cache(maxsize=CACHE_SIZE)
def _whole_update(name: str, destination: Form, other: Any) -> Call | None:
    """The call that does an operator on all of a cell in one op, if there is one."""
    call: Call = elementwise.resolve(name, destination, other)
    _check_result(name, destination, call.form)
    if not call.direct or call.form.dtype is not destination.dtype or _runs_backwards(destination):
        return None
    shape, operands = destination.shape, (destination, other if type(other) is Form else None)
    order = nesting_of(shape, destination.strides)
    operation = operation_over(
        Kind.MAP, destination.dtype, shape, order, operands, call.dtypes, OPS[name]
    )
    return new_call(operation, destination, call.dtypes, True, call.lowest, call.highest)


def in_place(name: str, x: Array, other: Any) -> Array:
    """`x` after `x <name>= other`, or the new array to bind its name to if it is a scalar."""
    cell, form = x._cell, x._form
    kind: type = type(other)
    call: Call | None
    if form.size == cell.size and form.role is not SCALAR and x._selection is None:
        if is_array(other):
            y: Array = other
            if (call := _whole_update(name, form, y._form)) is not None:
                write_into(cell, call.operation, (cell, y._cell), (x._offset, y._offset))
                return x
        elif kind in SCALAR_TYPES:
            call = _whole_update(name, form, kind)
            if call is not None and (kind is not int or call.lowest <= other <= call.highest):
                write_into(cell, call.operation, (cell, other), (x._offset, 0))
                return x
    if kind is _MATRIX and form.role is not SCALAR:
        other = np.asarray(other)  # In place, NumPy too takes only its numbers.
    return finish_in_place(name, x, binary(name, x, other, True))


def finish_in_place(name: str, x: Array, result: Array) -> Array:
    """Ends an in-place operator whose `result` has been recorded as a new array."""
    if result is NotImplemented or x._form.role is SCALAR:
        return result
    if x._selection is not None and x._selection.replace(x, result):
        return x
    return store_result(name, x, result)
