"""Moves data between NumPy and a device."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyfuse_cl.handle import admission, storage
from pyfuse_cl.handle.base import is_array, owner
from pyfuse_cl.handle.form import CACHE_SIZE, Form, Role, axis_order, laid_out_form
from pyfuse_cl.layout import (
    Layout,
    Shape,
    broadcast,
    is_dense,
    iteration_order,
    ordered,
    permuted,
    storage_order,
)
from pyfuse_cl.promotion import (
    BOOL,
    SCALAR_TYPES,
    DType,
    available,
    common_dtype,
    real_dtype,
    supported,
)
from pyfuse_cl.stream import Cell, Tape, read, tape_for, upload
from pyfuse_cl.stream.effects import Run
from pyfuse_cl.stream.moving import move

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array


def to_host(x: Array, reader: Callable[[Cell, int, int], NDArray[Any]] = read) -> NDArray[Any]:
    """The values of `x` in a new NumPy array, with its axes nested the same way."""
    form = x._form
    if not form.size:
        return np.empty(form.shape, form.dtype)
    order = storage_order(form.layout)
    if not is_dense(form.layout, order):
        x, reader = storage.copy(x), read  # The copy is gone on return, so it cannot be lent.
    flat: NDArray[Any] = reader(*_run(x)).view(form.dtype)
    nested = flat.reshape([form.shape[axis] for axis in order])
    return nested.transpose([order.index(axis) for axis in range(len(order))])


def on_the_host(value: Any, copy: Callable[[Array], NDArray[Any]] = to_host) -> Any:
    """`value`, with NumPy's array or scalar for each of ours that it is or holds in sequences."""
    if is_array(value):
        return copy(value)[()] if value._form.role is Role.SCALAR else copy(value)
    if not isinstance(value, deque) and not admission.may_hold_arrays(value):
        return value
    copies = [on_the_host(item, copy) for item in value]
    if all(map(operator.is_, copies, value)):
        return value
    return tuple(copies) if isinstance(value, tuple) else copies


def as_numpy(data: object, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """`numpy.asarray` of an argument that is needed on the host. It refuses masked elements."""
    return np.asarray(on_the_host(data) if admission.inspect(data) else data, dtype)


def host_array(data: object, dtype: DTypeLike | None, float64: bool) -> tuple[NDArray[Any], DType]:
    """`data` as NumPy sees it, and the dtype that it takes on a device."""
    if dtype is not None:
        wanted = supported(dtype, float64)
        return np.asarray(data, wanted), wanted
    host = np.asarray(data)
    # Python's numbers ask for no precision, but narrowing an array would lose some in silence.
    untyped = isinstance(data, float | complex | list | tuple)
    return host, (available if untyped else supported)(host.dtype, float64)


def host_layout(host: NDArray[Any]) -> Layout:
    """How the axes of `host` are nested. It says nothing of where the elements are."""
    return Layout(0, host.shape, tuple([stride // host.itemsize for stride in host.strides]))


@lru_cache(maxsize=CACHE_SIZE)
def _uploaded_form(
    dtype: DType, strided: Layout, order: str | None, float64: bool
) -> tuple[Shape, Form]:
    shape = strided.shape
    if order in (None, "K"):
        nesting = iteration_order(shape, [broadcast(strided, shape)])
    else:
        nesting = axis_order(order, len(shape), strided)
    return nesting, laid_out_form(dtype, ordered(shape, nesting), float64, Role.ARRAY)


def from_host(
    tape: Tape, data: object, dtype: DTypeLike | None = None, order: str | None = None
) -> Array:
    """A copy on the device of whatever NumPy can make an array of, if no element is masked."""
    if admission.inspect(data) and not is_array(data):
        nesting = "F" if order in ("F", "f") else "C"
        return converted(assembled(data, tape, dtype), tape, None, nesting, None)
    return _uploaded(tape, data, dtype, order)


def assembled(rows: Any, tape: Tape, dtype: DTypeLike | None = None) -> Array:
    """A new array in C order from a list or tuple that holds arrays. None of them is read."""
    pieces = [_row(row, tape, dtype) for row in rows]
    shapes = {piece.shape for piece in pieces}
    if len(shapes) > 1:
        raise ValueError(f"the rows of an array must have one shape, not {sorted(shapes)}")
    float64 = tape.float64
    if dtype is None:
        pairs = zip(rows, pieces, strict=True)
        typed = [x for row, x in pairs if x.size or not isinstance(row, list | tuple)]
        dtype = common_dtype(tuple({piece.dtype for piece in typed or pieces}), float64)
    result = storage.allocate(tape, supported(dtype, float64), (len(pieces), *pieces[0].shape))
    for place, piece in enumerate(pieces):
        result[place] = piece
    return result


def _row(row: Any, tape: Tape, dtype: DTypeLike | None) -> Array:
    if is_array(row):
        return converted(row, tape, dtype, None, None)
    return assembled(row, tape, dtype) if admission.arrays_in(row) else from_host(tape, row, dtype)


def _uploaded(tape: Tape, data: object, dtype: DTypeLike | None, order: str | None) -> Array:
    float64 = tape.float64
    host, dtype = host_array(data, dtype, float64)
    nesting, form = _uploaded_form(dtype, host_layout(host), order, float64)
    if not host.shape:
        return storage.fill(tape, host.flat[0], dtype, ())
    flat = np.ascontiguousarray(host.transpose(nesting), dtype).reshape(-1)
    if dtype is BOOL:
        flat = flat.view(np.uint8) != 0  # Any byte may stand for true, as in Pillow's bitmaps.
    return owner(upload(tape, flat.view(real_dtype(dtype))), form)


def as_array(x: object, tape: Tape | None = None) -> Array:
    """`x` itself, or a copy of host data on `tape`, which defaults to the current device's."""
    if is_array(x):
        return x
    admission.check_operand(x)
    return from_host(tape_for(None) if tape is None else tape, x)


def as_arrays(*operands: object) -> list[Array]:
    """Each operand as an array, with host data copied to the device of the others."""
    tape = storage.tape_among(operands)
    return [x if is_array(x) else as_array(x, tape) for x in operands]


def as_operand(x: object, tape: Tape) -> Any:
    """`x` as an `Array`, or as a scalar of one of `SCALAR_TYPES`, which needs no transfer."""
    if type(x) is np.ndarray and not x.shape:
        x = x[()]
    return x if type(x) in SCALAR_TYPES else as_array(x, tape)


def converted(
    x: Array, tape: Tape, dtype: DTypeLike | None, order: str | None, copy: bool | None
) -> Array:
    """`x` on `tape` with this dtype and order. `copy` is as for `asarray`."""
    form = x._form
    wanted = supported(form.dtype if dtype is None else dtype, tape.float64)
    moves = tape is not x._cell.tape
    rearranged = order not in (None, "K", "A") and not is_dense(
        form.layout, axis_order(order, len(form.shape), form.layout)
    )
    if not (copy or moves or rearranged or wanted is not form.dtype):
        return x
    if copy is False:
        raise ValueError("copy=False, but a change of device, dtype or order needs a copy")
    if moves:
        if wanted is available(wanted, form.float64):
            x = storage.cast(x, wanted)
        moved = _moved(x, tape, axis_order(order, len(form.shape), form.layout))
        return storage.cast(moved, wanted)
    return storage.copy(x, wanted, order)


def run_of(x: Array, order: Sequence[int]) -> Run:
    """The real numbers of `x` with its axes nested in `order`, copied if they do not lie so."""
    if not is_dense(x._form.layout, order):
        nested = storage.view(x, permuted(x._form.layout, tuple(order)))
        x = storage.copy(nested, order="C")
    return Run(*_run(x))


def _run(x: Array) -> tuple[Cell, int, int]:
    width = x._form.dtype.itemsize // x._cell.dtype.itemsize
    return x._cell, width * x._offset, width * x._form.size


def _moved(x: Array, tape: Tape, order: Sequence[int]) -> Array:
    if not x.size:
        return storage.allocate(tape, x.dtype, x.shape, tuple(order))
    cell = move(run_of(x, order), tape)
    form = laid_out_form(x.dtype, ordered(x.shape, order), tape.float64, Role.ARRAY)
    return owner(cell, form)
