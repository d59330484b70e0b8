"""Views that rearrange an array."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from pyfuse_cl.handle import storage
from pyfuse_cl.handle.arguments import Integers, as_axes, integers
from pyfuse_cl.handle.base import wrap
from pyfuse_cl.handle.form import (
    CACHE_SIZE,
    Form,
    Role,
    axis_order,
    laid_out_form,
    recall,
    recurs,
    remember,
    view_form,
)
from pyfuse_cl.layout import Shape, broadcast, ordered_strides, permuted, reshaped

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array


@lru_cache(maxsize=CACHE_SIZE)
def _transposed_form(base: Form, axes: Shape | None) -> Form:
    ndim = len(base.shape)
    if axes is not None and len(axes) != ndim:
        raise ValueError(f"axes {axes} do not match an array of {ndim} dimensions")
    order = range(ndim)[::-1] if axes is None else as_axes(axes, ndim)
    return view_form(base, *permuted(base.layout, order)[1:])


def transpose(x: Array, axes: Integers | None = None) -> Array:
    return storage.view_as(x, _transposed_form(x._form, None if axes is None else integers(axes)))


def matrix_transpose(x: Array) -> Array:
    if x.ndim < 2:
        raise ValueError(f"a matrix transpose needs at least 2 dimensions, not {x.ndim}")
    return transpose(x, (*range(x.ndim - 2), -1, -2))


def _reshaped_form(base: Form, asked: Shape) -> Form | None:
    known, unknown = 1, None
    for axis, extent in enumerate(asked):
        if extent >= 0:
            known *= extent
        elif unknown is None:
            unknown = axis
        else:
            raise ValueError("can only specify one unknown dimension")
    shape = asked
    if unknown is not None and known:
        shape = (*asked[:unknown], base.size // known, *asked[unknown + 1 :])
        known *= shape[unknown]
    if known != base.size or (unknown is not None and shape is asked):
        raise ValueError(f"cannot reshape array of size {base.size} into shape {asked}")
    if base.is_dense:
        return view_form(base, shape, ordered_strides(shape, None))
    layout = reshaped(base.layout, shape)
    return None if layout is None else view_form(base, layout.shape, layout.strides)


def reshape(x: Array, shape: Integers, order: str | None = "C", copy: bool | None = None) -> Array:
    asked = integers(shape)
    if order not in ("C", None):
        if order in ("K", "k"):
            raise ValueError("order 'K' is not permitted for reshaping")
        if order in ("F", "f") or axis_order(order, x.ndim, x._form.layout) != tuple(range(x.ndim)):
            return transpose(reshape(transpose(x), asked[::-1], "C", copy))
    form: Form | None = recall(x._form, asked)
    if form is None and (form := _reshaped_form(x._form, asked)) is not None and recurs(x._form):
        remember(x._form, asked, form)
    if form is not None and not copy:
        return storage.view_as(x, form)
    if copy is False:
        raise ValueError(f"copy=False, but these strides cannot be reshaped to {asked}")
    return reshape(storage.copy(x, order="C", role=Role.ARRAY), asked)


def broadcast_to(x: Array, shape: Shape) -> Array:
    """A read-only view, since a write to it could reach one element many times."""
    base = x._form
    layout = broadcast(base.layout, shape)
    return wrap(x._cell, laid_out_form(base.dtype, layout, base.float64, Role.READ_ONLY), x._offset)


def along(x: Array, axis: int, start: int | None, stop: int | None, step: int = 1) -> Array:
    """The view of a slice of one axis."""
    return x[(slice(None),) * axis + (slice(start, stop, step),)]
