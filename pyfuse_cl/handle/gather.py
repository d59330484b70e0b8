"""Records reads through integer arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl.caller import calling_line
from pyfuse_cl.graph import Indexed, Kind
from pyfuse_cl.handle import storage
from pyfuse_cl.handle.base import is_array, wrap
from pyfuse_cl.handle.elementwise import binary, fail_where, where
from pyfuse_cl.handle.form import (
    CACHE_SIZE,
    Form,
    Recipe,
    Role,
    dense_form,
    operation_over,
    view_form,
)
from pyfuse_cl.handle.transfer import from_host, host_layout
from pyfuse_cl.layout import Layout, Shape, broadcast_shapes, is_c_ordered
from pyfuse_cl.promotion import INT32, INT64, DType
from pyfuse_cl.stream.checks import OutOfBounds
from pyfuse_cl.stream.context import current
from pyfuse_cl.stream.known import span_of
from pyfuse_cl.stream.recording import constant
from pyfuse_cl.stream.tape import Tape

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

IndexArray: TypeAlias = "Array | NDArray[Any]"

_SHORT_INDEX = 64


def index_layout(index: IndexArray) -> Layout:
    """How the axes of an index array are nested, which a result may follow."""
    return index._form.layout if is_array(index) else host_layout(index)


def check_bounds(index: int, axis: int, extent: int) -> None:
    if not -extent <= index < extent:
        raise IndexError(f"index {index} is out of bounds for axis {axis} with size {extent}")


def check_before(index: IndexArray, axis: int, extent: int) -> None:
    """Checks what can be known of an index array, which is not empty, with no wait for a device."""
    if isinstance(index, np.ndarray):
        listed = index.ravel().tolist() if index.size <= _SHORT_INDEX else None
        check_bounds(min(listed) if listed else int(index.min()), axis, extent)
        check_bounds(max(listed) if listed else int(index.max()), axis, extent)
    elif not extent:
        raise IndexError(f"cannot index axis {axis}, which has size 0")


def gather(
    x: Array,
    indices: Mapping[int, IndexArray],
    at: int,
    order: Shape | None = None,
    *,
    role: Role = Role.ARRAY,
    named_axes: Mapping[int, int] | None = None,
    trusted: bool = False,
) -> Array:
    """`x` read at `indices`, which are given by axis and broadcast together.

    Their shape takes the place of the indexed axes, after `at` of the others. `named_axes` renames
    axes in errors. `trusted` skips the bounds check of indices that are on the device.
    """
    _, extents, strides = x._form.layout
    shapes = [index.shape for index in indices.values()]
    base, trailing, any_picked = _base(x._form, tuple(indices), at, *shapes)
    names, placed = named_axes or {}, {}
    for axis, index in indices.items():
        if any_picked or not index.shape:
            check_before(index, names.get(axis, axis), extents[axis])
        if isinstance(index, np.ndarray) and not index.shape and 0 not in base.shape:
            base = base._replace(offset=base.offset + int(index) % extents[axis] * strides[axis])
        else:
            placed[axis] = index
    result = gather_at(x, base, placed, trailing, order, role)
    if result.size and not trusted:
        for axis, index in placed.items():
            if is_array(index):
                check_on_device(result, index, names.get(axis, axis), extents[axis])
    return result


@lru_cache(maxsize=CACHE_SIZE)
def _base(source: Form, axes: Shape, at: int, *shapes: Shape) -> tuple[Layout, int, bool]:
    """What indices of zeros would read, the axes after theirs, and whether they pick anything."""
    picked = broadcast_shapes(*shapes)
    kept = [axis for axis in range(len(source.shape)) if axis not in axes]

    def around(values: Shape, middle: Shape) -> Shape:
        return (*[values[a] for a in kept[:at]], *middle, *[values[a] for a in kept[at:]])

    base = Layout(0, around(source.shape, picked), around(source.strides, (0,) * len(picked)))
    return base, len(kept) - at, 0 not in picked


def gather_at(
    x: Array,
    base: Layout,
    indices: Mapping[int, IndexArray],
    trailing: int = 0,
    order: Shape | None = None,
    role: Role = Role.ARRAY,
) -> Array:
    """The storage of `x` read at `base`, moved along each axis of `x` by its unchecked index.

    The indices broadcast against all but the `trailing` last axes of `base`.
    """
    tape, dtype, shape = x._cell.tape, x.dtype, base.shape
    order = order or tuple(range(len(shape)))
    if 0 in shape:
        return storage.allocate(tape, dtype, shape, order)
    placed = [on_device(index, x, axis) for axis, index in indices.items()]
    forms = [index._form for index in placed]
    recipe = _recipe(x._form, shape, base.strides, tuple(indices), trailing, order, role, *forms)
    source = wrap(x._cell, x._form, x._offset + base.offset)
    return storage.emit(tape, recipe, (source, *placed))


def on_device(index: IndexArray, x: Array, axis: int) -> Array:
    """An index that is only read. A short list, which a loop would give again, is sent once."""
    if is_array(index):
        return index
    tape, dtype = x._cell.tape, INT32 if x.shape[axis] < 2**31 else INT64
    return as_table(tape, index, dtype, _SHORT_INDEX)


def as_table(tape: Tape, host: NDArray[Any], dtype: DType, longest: int) -> Array:
    """An array that is only read. One of up to `longest` elements is sent once."""
    if host.size > longest or host.ndim != 1 or current.get().trace is not None:
        return from_host(tape, host, dtype)
    form = dense_form(dtype, host.shape, None, tape.float64, Role.READ_ONLY)
    return wrap(constant(tape, host.astype(dtype)), form)


def widened(form: Form, trailing: int) -> Form:
    return view_form(form, form.shape + (1,) * trailing, form.strides + (0,) * trailing)


def selected_axes(form: Form, axes: Iterable[int]) -> tuple[Indexed, ...]:
    return tuple([Indexed(form.shape[axis], form.strides[axis]) for axis in axes])


@lru_cache(maxsize=CACHE_SIZE)
def _recipe(
    whole: Form,
    shape: Shape,
    strides: Shape,
    axes: Shape,
    trailing: int,
    order: Shape,
    role: Role,
    *indices: Form,
) -> Recipe:
    kind, dtype = Kind.GATHER if indices else Kind.MAP, whole.dtype
    forms = (view_form(whole, shape, strides), *[widened(form, trailing) for form in indices])
    dtypes, indexed = (dtype, *[INT64] * len(indices)), selected_axes(whole, axes)
    operation = operation_over(kind, dtype, shape, order, forms, dtypes, indexed=indexed)
    return Recipe(operation, dense_form(dtype, shape, order, whole.float64, role))


def known_span(index: Array) -> tuple[int, int, bool] | None:
    """Bounds on the integers in an array's storage, and whether they all differ, with no wait."""
    # What holds for a traced call need not hold for its replays.
    return span_of(index._cell.value) if current.get().trace is None else None


def _speaks_for_storage(index: Array) -> bool:
    """Whether what holds for these integers holds for all of their value, from now on."""
    value, form = index._cell.value, index._form
    whole = form.size == value.size and is_c_ordered(form.layout)
    return whole and not value.exposed and current.get().trace is None


def note_span(index: Array, low: int, high: int) -> None:
    """Keeps bounds that have been read."""
    if index._cell.value.span is None and _speaks_for_storage(index):
        index._cell.value.span = (low, high, False)


def is_known_inside(index: Array, extent: int) -> bool:
    if extent in (index._cell.value.fits or ()) and current.get().trace is None:
        return True
    span = known_span(index)
    return span is not None and -extent <= span[0] and span[1] < extent


def check_on_device(result: Array, index: Array, axis: int, extent: int) -> None:
    """Makes reading `result` fail if `index` is out of bounds. The axis is not empty."""
    if is_known_inside(index, extent):
        return
    wrong, is_signed = binary("greater_equal", index, extent), index.dtype.kind == "i"
    if is_signed:
        wrong = binary("logical_or", wrong, binary("less", index, -extent))
    error = OutOfBounds(axis, extent, is_signed, calling_line())
    if _speaks_for_storage(index):  # A loop often gives the same indices again.
        value = index._cell.value
        if value.fits is None:
            value.fits = error.fits
        error.fits = value.fits
    fail_where(result, where(wrong, index, 0), error)
