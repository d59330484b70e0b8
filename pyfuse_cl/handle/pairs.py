"""The parts of complex arrays, as views of the pairs of reals that they are stored as.

Ops need none of this, since `complex_ops` lowers them. It serves the functions that are defined
by parts. Those that take any array treat a real one as NumPy does.
"""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from pyfuse_cl.handle import assignment, elementwise, storage
from pyfuse_cl.handle.base import owner, wrap
from pyfuse_cl.handle.form import CACHE_SIZE, Form, Role, axis_order, dense_form, strided_form
from pyfuse_cl.layout import iteration_order
from pyfuse_cl.promotion import complex_dtype, real_dtype

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array


def _is_real(x: Array) -> bool:
    return x._form.dtype.kind != "c"


@lru_cache(maxsize=CACHE_SIZE)
def _real_form(form: Form) -> Form:
    """The form of one part of each element."""
    strides = tuple(2 * stride for stride in form.strides)
    role = Role.READ_ONLY if form.role is Role.READ_ONLY else Role.ARRAY
    return strided_form(real_dtype(form.dtype), form.shape, strides, form.float64, role)


def parts(z: Array) -> tuple[Array, Array]:
    """Views of the real and the imaginary parts of a complex array."""
    form, start = _real_form(z._form), 2 * z._offset
    return wrap(z._cell, form, start), wrap(z._cell, form, start + 1)


def components(x: Array) -> list[Array]:
    """The `parts` of a complex array, or a real array alone."""
    return [x] if _is_real(x) else [*parts(x)]


def real(x: Array) -> Array:
    """The real part of any array: a view, or the array itself."""
    return x if _is_real(x) else _public_part(x, 0)


def imag(x: Array) -> Array:
    """The imaginary part of any array: a view, or read-only zeros."""
    if not _is_real(x):
        return _public_part(x, 1)
    order = axis_order("A", x.ndim, x._form.layout)
    return storage.fill(x._cell.tape, 0, x.dtype, x.shape, order, Role.READ_ONLY)


def _public_part(z: Array, part: int) -> Array:
    view = parts(z)[part]
    return storage.copy(view, role=Role.SCALAR) if z._form.role is Role.SCALAR else view


def from_parts(real_part: Array, imaginary_part: Array) -> Array:
    """A complex array that is laid out like its parts, which have one shape and one dtype."""
    like = imaginary_part._form
    dtype, order = complex_dtype(like.dtype), iteration_order(like.shape, [like.layout])
    cell = storage.allocate(real_part._cell.tape, dtype, like.shape, order)._cell
    role = Role.SCALAR if like.role is Role.SCALAR else Role.ARRAY
    result = owner(cell, dense_form(dtype, like.shape, order, like.float64, role))
    for view, part in zip(parts(result), (real_part, imaginary_part), strict=True):
        assignment.assign(view, part)
    return result


def from_components(found: list[Array]) -> Array:
    """The inverse of `components`."""
    return from_parts(*found) if len(found) > 1 else found[0]


def conjugate(x: Array) -> Array:
    """The conjugate of a complex array, or a real array itself."""
    if _is_real(x):
        return x
    real_part, imaginary_part = parts(x)
    return from_parts(real_part, elementwise.unary("negative", imaginary_part))


def sort_keys(x: Array, descending: bool) -> list[tuple[Array, bool]]:
    """What `x` sorts by, the most significant last, each with whether it descends."""
    if _is_real(x):
        return [(x, descending)]
    real_part, imaginary = parts(x)
    # NumPy's order: numbers, then a NaN imaginary part, then a NaN real part, then both.
    nans = elementwise.where(real_part != real_part, 2, 0).astype("u1") + (imaginary != imaginary)
    return [(imaginary, descending), (real_part, descending), (nans, False)]
