"""Complex arrays, held as pairs of reals so that the engine needs no complex type.

The form of a complex array counts complex elements, so every view works unchanged. Its cell is a
`ComplexCell`, which cannot be recorded, written or read: code that does not know about complex
numbers raises `TypeError`, and code that does goes through the real views made here.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NoReturn

from pyfuse_cl.handle import assignment, elementwise, storage, transfer
from pyfuse_cl.handle.array import Array
from pyfuse_cl.handle.form import CACHE_SIZE, Form, Role, axis_order, dense_form, strided_form
from pyfuse_cl.layout import iteration_order
from pyfuse_cl.promotion import BOOL, NO_COMPLEX, DType, complex_dtype, real_dtype
from pyfuse_cl.stream import Cell, Tape


class ComplexCell(Cell):
    """Storage whose elements are consecutive pairs of the elements of `reals`."""

    __slots__ = ("reals",)

    def __init__(self, reals: Cell) -> None:
        self.reals = reals
        self.tape = reals.tape
        self.size = reals.size // 2
        self.dtype = complex_dtype(reals.dtype)
        self.held, self.shared = None, False

    @property
    def value(self) -> NoReturn:
        raise TypeError(NO_COMPLEX)


def real_cell(x: Array) -> Cell:
    """The cell that holds the numbers of `x`, whether they are complex or not."""
    cell = x._cell
    return cell.reals if type(cell) is ComplexCell else cell


@lru_cache(maxsize=CACHE_SIZE)
def _real_form(form: Form, both: bool) -> Form:
    """The form of one part of each element, or of `both` along a new last axis."""
    doubled = tuple(2 * stride for stride in form.strides)
    shape, strides = ((*form.shape, 2), (*doubled, 1)) if both else (form.shape, doubled)
    role = Role.READ_ONLY if form.role is Role.READ_ONLY else Role.ARRAY
    return strided_form(real_dtype(form.dtype), shape, strides, form.float64, role)


def parts(z: Array) -> tuple[Array, Array]:
    """Views of the real and the imaginary parts of a complex array."""
    cell, form, start = real_cell(z), _real_form(z._form, False), 2 * z._offset
    return storage.wrap(cell, form, start), storage.wrap(cell, form, start + 1)


def as_pairs(z: Array) -> Array:
    """A real view of a complex array, with a new last axis for the two parts."""
    return storage.wrap(real_cell(z), _real_form(z._form, True), 2 * z._offset)


def real(x: Array) -> Array:
    """The real part of any array: a view, or the array itself."""
    return _public_part(x, 0) if x._form.dtype.kind == "c" else x


def imag(x: Array) -> Array:
    """The imaginary part of any array: a view, or read-only zeros."""
    if x._form.dtype.kind == "c":
        return _public_part(x, 1)
    order = axis_order("A", x.ndim, x._form.layout)
    return storage.fill(x._cell.tape, 0, x.dtype, x.shape, order, Role.READ_ONLY)


def _public_part(z: Array, part: int) -> Array:
    view = parts(z)[part]
    return storage.copy(view, role=Role.SCALAR) if z._form.role is Role.SCALAR else view


def allocate(tape: Tape, form: Form) -> Array:
    """A complex array with unspecified contents. `form` fills its storage."""
    reals = storage.allocate(tape, real_dtype(form.dtype), (2 * form.size,))
    return storage.wrap(ComplexCell(reals._cell), form)


def joined(tape: Tape, form: Form, real_part: object, imaginary_part: object) -> Array:
    """A complex array of `form`, which fills its storage, from arrays or scalars that broadcast."""
    result = allocate(tape, form)
    for view, part in zip(parts(result), (real_part, imaginary_part), strict=True):
        assignment.assign(view, part)
    return result


def from_parts(real_part: Array, imaginary_part: Array) -> Array:
    """A complex array that is laid out like its parts, which have one shape and one dtype."""
    like = imaginary_part._form
    order = iteration_order(like.shape, [like.layout])
    role = Role.SCALAR if like.role is Role.SCALAR else Role.ARRAY
    form = dense_form(complex_dtype(like.dtype), like.shape, order, like.float64, role)
    return joined(real_part._cell.tape, form, real_part, imaginary_part)


def conjugate(x: Array) -> Array:
    """The conjugate of a complex array, or a real array itself."""
    if x._form.dtype.kind != "c":
        return x
    real_part, imaginary_part = parts(x)
    return from_parts(real_part, -imaginary_part)


def is_nonzero(z: Array) -> Array:
    real_part, imaginary_part = parts(z)
    return elementwise.binary("logical_or", real_part, imaginary_part)


def refuse_cast(source: DType, dtype: DType) -> NoReturn:
    raise TypeError(
        f"{source} cannot become {dtype} without losing the imaginary part: "
        "take the real part or the absolute value first"
    )


def copy(x: Array, dtype: DType, order: str | None, role: Role) -> Array:
    """A copy of `x` as `dtype`, where at least one of the two is complex."""
    source = x._form
    if dtype is BOOL:
        return storage.copy(is_nonzero(x), BOOL, order, role)
    if dtype.kind != "c":
        refuse_cast(source.dtype, dtype)
    nesting = axis_order(order, len(source.shape), source.layout)
    form = dense_form(dtype, source.shape, nesting, source.float64, role)
    if source.dtype.kind != "c":
        return joined(x._cell.tape, form, x, 0)
    result = allocate(x._cell.tape, form)
    assignment.assign(as_pairs(result), as_pairs(x))
    return result


def assign(destination: Array, value: object) -> None:
    """Writes `value` over the elements of a complex array."""
    if type(value) is not Array:
        value = transfer.from_host(destination._cell.tape, value, destination.dtype)
    if value._form.dtype.kind != "c":
        value = storage.cast(value, destination.dtype)
    # One write for both parts: the value may view the destination, and Ctrl-C could part two.
    assignment.assign(as_pairs(destination), as_pairs(value))
