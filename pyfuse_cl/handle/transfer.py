"""Moves data between NumPy and a device."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pyfuse_cl.handle import admission, arguments, pairs, storage
from pyfuse_cl.handle.array import Array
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
from pyfuse_cl.promotion import BOOL, SCALAR_TYPES, DType, available, real_dtype, supported
from pyfuse_cl.stream import Tape, read, tape_for, upload
from pyfuse_cl.stream.effects import Run
from pyfuse_cl.stream.moving import move


def to_host(x: Array) -> NDArray[Any]:
    """The values of `x` in a new NumPy array, with its axes nested the same way."""
    form = x._form
    if not form.size:
        return np.empty(form.shape, form.dtype)
    order = storage_order(form.layout)
    if not is_dense(form.layout, order):
        x = storage.copy(x)
    reals = 2 if form.dtype.kind == "c" else 1
    start, count = reals * x._offset, reals * form.size
    flat: NDArray[Any] = read(pairs.real_cell(x), start, count).view(form.dtype)
    nested = flat.reshape([form.shape[axis] for axis in order])
    return nested.transpose([order.index(axis) for axis in range(len(order))])


def as_numpy(data: object, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """`numpy.asarray` of an argument that is needed on the host. It refuses masked elements."""
    return np.asarray(arguments.on_the_host(data) if admission.inspect(data) else data, dtype)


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
    if admission.inspect(data) and type(data) is not Array:
        nesting = "F" if order in ("F", "f") else "C"
        return converted(arguments.assembled(data, tape, dtype), tape, None, nesting, None)
    return _uploaded(tape, data, dtype, order)


def _uploaded(tape: Tape, data: object, dtype: DTypeLike | None, order: str | None) -> Array:
    float64 = tape.target.float64
    host, dtype = host_array(data, dtype, float64)
    nesting, form = _uploaded_form(dtype, host_layout(host), order, float64)
    if not host.shape:
        return storage.fill(tape, host.flat[0], dtype, ())
    flat = np.ascontiguousarray(host.transpose(nesting), dtype).reshape(-1)
    if dtype is BOOL:
        flat = flat.view(np.uint8) != 0  # Any byte may stand for true, as in Pillow's bitmaps.
    if dtype.kind == "c":
        return storage.wrap(pairs.ComplexCell(upload(tape, flat.view(real_dtype(dtype)))), form)
    return storage.wrap(upload(tape, flat), form)


def as_array(x: object, tape: Tape | None = None) -> Array:
    """`x` itself, or a copy of host data on `tape`, which defaults to the current device's."""
    if isinstance(x, Array):
        return x
    admission.check_operand(x)
    return from_host(tape_for(None) if tape is None else tape, x)


def as_arrays(*operands: object) -> list[Array]:
    """Each operand as an array, with host data copied to the device of the others."""
    tape = storage.tape_among(operands)
    return [x if isinstance(x, Array) else as_array(x, tape) for x in operands]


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
    wanted = supported(form.dtype if dtype is None else dtype, tape.target.float64)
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
    form = x._form
    reals = 2 if form.dtype.kind == "c" else 1
    return Run(pairs.real_cell(x), reals * x._offset, reals * form.size)


def _moved(x: Array, tape: Tape, order: Sequence[int]) -> Array:
    if not x.size:
        return storage.allocate(tape, x.dtype, x.shape, tuple(order))
    cell = move(run_of(x, order), tape)
    form = laid_out_form(x.dtype, ordered(x.shape, order), tape.target.float64, Role.ARRAY)
    return storage.wrap(pairs.ComplexCell(cell) if x.dtype.kind == "c" else cell, form)
