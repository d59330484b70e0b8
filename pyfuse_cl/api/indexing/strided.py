"""Views with strides of the caller's choice, whose elements may overlap."""

from __future__ import annotations

from numpy.typing import ArrayLike

from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.access import cell_of, form_of, has_float64, layout_of, offset_of
from pyfuse_cl.handle.arguments import Integers, as_shape, integers
from pyfuse_cl.handle.form import Role, laid_out_form
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.layout import Layout, dense_strides
from pyfuse_cl.stream.context import forbid_replay


def overlaps_itself(layout: Layout) -> bool:
    reach = 0
    for step, extent in sorted(zip(map(abs, layout.strides), layout.shape, strict=True)):
        if extent > 1 and step <= reach:
            return True
        reach += (extent - 1) * step
    return False


def reach(layout: Layout) -> tuple[int, int]:
    """The lowest and the highest element of a layout that is not empty."""
    steps = [(n - 1) * stride for n, stride in zip(layout.shape, layout.strides, strict=True)]
    lowest, highest = (layout.offset + sum(pick(s, 0) for s in steps) for pick in (min, max))
    return lowest, highest


def strided_view(x: Array, layout: Layout, writeable: bool = False) -> Array:
    """It is read-only if a write could reach one element twice."""
    writeable = writeable and form_of(x).role is not Role.READ_ONLY and not overlaps_itself(layout)
    form = laid_out_form(
        x.dtype, layout, has_float64(x), Role.ARRAY if writeable else Role.READ_ONLY
    )
    return storage.view_as(x, form, layout.offset)


def as_strided(
    x: ArrayLike,
    shape: Integers | None = None,
    strides: Integers | None = None,
    subok: bool = False,
    writeable: bool = True,
) -> Array:
    """A view with this shape and these strides, in bytes. It must stay in the storage of `x`."""
    x = as_array(x)
    extents = x.shape if shape is None else as_shape(shape)
    if strides is not None:
        given = integers(strides)
        if any(stride % x.itemsize for stride in given):
            raise ValueError(f"as_strided: strides {given} are not multiples of {x.itemsize} bytes")
        steps = tuple(stride // x.itemsize for stride in given)
    else:
        steps = dense_strides(extents) if x.flags.c_contiguous else layout_of(x).strides
    if len(steps) != len(extents):
        raise ValueError(f"as_strided: {len(steps)} strides do not fit the shape {extents}")
    if 0 in extents:
        return strided_view(x, Layout(0, extents, dense_strides(extents)), writeable)
    # The stride of an axis of one element is never taken, so it may be anything.
    steps = tuple(step if n > 1 else 1 for n, step in zip(extents, steps, strict=True))
    layout = Layout(0, extents, steps)
    lowest, highest = reach(layout)
    stored = cell_of(x).size * cell_of(x).dtype.itemsize // x.itemsize
    if not x.size or offset_of(x) + lowest < 0 or offset_of(x) + highest >= stored:
        raise ValueError(f"as_strided: a view of shape {extents} would leave the array's storage")
    first, last = reach(layout_of(x))
    if lowest < first or highest > last:  # Whether that fits depends on where `x` starts.
        forbid_replay("as_strided reaches beyond its argument")
    return strided_view(x, layout, writeable)
