"""Views of an array's bytes as another dtype.

A cell has one dtype, so such a view has a cell of its own, which stands for the other array: a read
converts that array's present value, and a write is converted back into it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from pyfuse_cl.handle import assignment, reduction, shaping, storage
from pyfuse_cl.handle.base import wrap
from pyfuse_cl.handle.form import ARRAY, READ_ONLY, SCALAR, dense_form
from pyfuse_cl.handle.typed_ops import typed
from pyfuse_cl.layout import storage_order
from pyfuse_cl.promotion import BOOL, FLOAT16, DType, real_dtype, supported
from pyfuse_cl.stream.cells import Cell, new_cell
from pyfuse_cl.stream.context import forbid_replay
from pyfuse_cl.stream.values import Value

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

_NO_REPLAY = "it uses a view of another dtype"


class ReinterpretedCell(Cell):
    """The bytes of the elements of `origin`, in C order."""

    __slots__ = ("_converted", "_source", "origin")

    def __init__(self, origin: Array, dtype: DType) -> None:
        self.tape, self.dtype = origin._cell.tape, dtype
        self.size = origin.nbytes // dtype.itemsize
        self.held, self.shared = None, False
        self.origin = origin
        self._converted: Cell | None = None
        self._source: Value | None = None  # what it was converted from

    @property
    def value(self) -> Value:
        forbid_replay(_NO_REPLAY)
        with self.tape.lock:
            _refuse_shared(self.origin._cell)
            source = self.origin._cell.value
            if self._converted is None or source is not self._source:
                self._converted = _converted(_reals(self.origin), self.dtype)._cell
                self._source = source
            return self._converted.value

    def assign(self, value: Value) -> None:
        if self._converted is not None and value is self._converted.value:
            return  # A number that the host knew is being stored, which is no write.
        origin, form = self.origin, self.origin._form
        written = _flat(new_cell(self.tape, value), form.float64)
        self._converted = None
        cell = _converted(written, real_dtype(form.dtype))._cell
        whole = wrap(cell, dense_form(form.dtype, form.shape, None, form.float64, ARRAY))
        assignment.assign(origin, whole)


def _refuse_shared(cell: Cell) -> None:
    if cell.storage.shared:
        raise TypeError(
            "memory that is shared with PyOpenCL has no views of another dtype: view a copy of it"
        )


def _flat(cell: Cell, float64: bool) -> Array:
    return wrap(cell, dense_form(cell.dtype, (cell.size,), None, float64, ARRAY))


def _reals(x: Array) -> Array:
    """The real numbers of `x` in C order, in a cell of their own."""
    return _flat(storage.copy(x, order="C")._cell, x._form.float64)


def _converted(flat: Array, dtype: DType) -> Array:
    """The bytes of a vector as one of `dtype`. The least significant byte comes first."""
    old, new = flat.itemsize, dtype.itemsize
    if old != new:
        wide, narrow = (np.dtype(f"u{pick(old, new)}") for pick in (max, min))
        parts = wide.itemsize // narrow.itemsize
        shifts = storage.cast(storage.iota(flat._cell.tape, parts) * (8 * narrow.itemsize), wide)
        if old > new:
            flat = storage.cast(typed("bitcast", wide, flat)[:, None] >> shifts, narrow).reshape(-1)
        else:
            pieces = storage.cast(typed("bitcast", narrow, flat), wide).reshape(-1, parts)
            flat = reduction.reduce("sum", pieces << shifts, 1, wide, False)
    return typed("bitcast", dtype, flat)


def view(x: Array, asked: DTypeLike) -> Array:
    """NumPy's `x.view(dtype)`, where a change of item size changes the last axis."""
    form, dtype = x._form, supported(asked, x._form.float64)
    if not np.dtype(asked).isnative:
        raise TypeError(f"a view must have the device's byte order, which {np.dtype(asked)} lacks")
    if dtype is form.dtype:
        return x[...]
    shape, order = form.shape, storage_order(form.layout)
    if dtype.itemsize != x.itemsize:
        shape = (*shape[:-1], _last_extent(x, dtype))
        order = (*[axis for axis in order if axis != x.ndim - 1], x.ndim - 1)
    if not form.size:
        return storage.allocate(x._cell.tape, dtype, shape, order)
    if form.role is SCALAR:
        cell = _converted(_reals(x), real_dtype(dtype))._cell
        return wrap(cell, dense_form(dtype, (), None, form.float64, SCALAR))
    _refuse_shared(x._cell)
    forbid_replay(_NO_REPLAY)
    # These do not keep every pattern of bits, so a write would change elements that it leaves.
    role = READ_ONLY if dtype in (BOOL, FLOAT16) else form.role
    cell = ReinterpretedCell(shaping.transpose(x, order), real_dtype(dtype))
    return wrap(cell, dense_form(dtype, shape, order, form.float64, role))


def _last_extent(x: Array, dtype: DType) -> int:
    change = f"a view of {x.dtype} as {dtype} resizes the last axis"
    if not x.ndim:
        raise ValueError(f"{change}, but the array has no axes")
    if x.size and x.shape[-1] > 1 and x._form.strides[-1] != 1:
        raise ValueError(f"{change}, which must be contiguous")
    extent, rest = divmod(x.shape[-1] * x.itemsize, dtype.itemsize)
    if rest:
        raise ValueError(f"{change}, whose bytes must be a multiple of {dtype.itemsize}")
    return extent


def origin_of(x: Array) -> Array:
    """`x`, or for a view of another dtype the whole of the array that it was taken from."""
    while isinstance(cell := x._cell.storage, ReinterpretedCell):
        x = cell.origin
    return x
