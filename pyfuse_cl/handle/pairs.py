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
from pyfuse_cl.handle.form import CACHE_SIZE, Form, Role, axis_order, form_of
from pyfuse_cl.layout import Layout, Shape, iteration_order, ordered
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

    @property
    def value(self) -> NoReturn:  # type: ignore[override]
        raise TypeError(NO_COMPLEX)


def real_cell(x: Array) -> Cell:
    """The cell that holds the numbers of `x`, whether they are complex or not."""
    cell = x._cell
    return cell.reals if type(cell) is ComplexCell else cell


@lru_cache(maxsize=CACHE_SIZE)
def _real_form(form: Form, part: int | None) -> Form:
    """The form of part 0 or 1 of each element or, for None, of both along a new last axis."""
    offset, shape, strides = form.layout
    doubled = tuple(2 * stride for stride in strides)
    if part is None:
        layout = Layout(2 * offset, (*shape, 2), (*doubled, 1))
    else:
        layout = Layout(2 * offset + part, shape, doubled)
    role = Role.READ_ONLY if form.role is Role.READ_ONLY else Role.ARRAY
    return form_of(real_dtype(form.dtype), layout, form.float64, role)


def parts(z: Array) -> tuple[Array, Array]:
    """Views of the real and the imaginary parts of a complex array."""
    cell, form = real_cell(z), z._form
    return storage.wrap(cell, _real_form(form, 0)), storage.wrap(cell, _real_form(form, 1))


def as_pairs(z: Array) -> Array:
    """A real view of a complex array, with a new last axis for the two parts."""
    return storage.wrap(real_cell(z), _real_form(z._form, None))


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


def new_form(dtype: DType, shape: Shape, order: Shape | None, float64: bool, role: Role) -> Form:
    return form_of(dtype, ordered(shape, order or range(len(shape))), float64, role)


def joined(tape: Tape, form: Form, real_part: object, imaginary_part: object) -> Array:
    """A complex array of `form`, which fills its storage, from arrays or scalars that broadcast."""
    result = allocate(tape, form)
    cell = real_cell(result)
    assignment.assign(cell, _real_form(form, 0), real_part)
    assignment.assign(cell, _real_form(form, 1), imaginary_part)
    return result


def from_parts(real_part: Array, imaginary_part: Array) -> Array:
    """A complex array that is laid out like its parts, which have one shape and one dtype."""
    like = imaginary_part._form
    order = iteration_order(like.shape, [like.layout])
    role = Role.SCALAR if like.role is Role.SCALAR else Role.ARRAY
    form = new_form(complex_dtype(like.dtype), like.shape, order, like.float64, role)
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
    form = new_form(dtype, source.shape, nesting, source.float64, role)
    if source.dtype.kind != "c":
        return joined(x._cell.tape, form, x, 0)
    result = allocate(x._cell.tape, form)
    assignment.assign(real_cell(result), _real_form(form, None), as_pairs(x))
    return result


def assign(cell: Cell, destination: Form, value: object) -> None:
    """Writes `value` over the part of a complex `cell` that `destination` views."""
    assert type(cell) is ComplexCell
    if type(value) is not Array:
        value = transfer.from_host(cell.tape, value, destination.dtype)
    if value._form.dtype.kind == "c":
        # One write for both parts, since the value may be a view of the destination.
        assignment.assign(cell.reals, _real_form(destination, None), as_pairs(value))
    else:
        assignment.assign(cell.reals, _real_form(destination, 0), value)
        assignment.assign(cell.reals, _real_form(destination, 1), 0)
