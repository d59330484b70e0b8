"""Exchanges arrays with PyOpenCL, with no copy."""

from __future__ import annotations

from typing import Any

from pyfuse_cl.api.indexing.strided import overlaps_itself, reach
from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.access import array_over, cell_of, offset_of, tape_of
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.form import Role, laid_out_form
from pyfuse_cl.handle.reinterpreting import origin_of
from pyfuse_cl.handle.selection import settle_all
from pyfuse_cl.layout import Layout
from pyfuse_cl.promotion import real_dtype, supported
from pyfuse_cl.runtime import foreign
from pyfuse_cl.stream import tape_for
from pyfuse_cl.stream.sharing import adopt, hand_over

__all__ = ["from_pyopencl", "to_pyopencl"]


def from_pyopencl(array: Any, /, *, queue: Any = None) -> Array:
    """A view of a `pyopencl.array.Array`, on a device that stands for its queue, or for `queue`.

    A write to the view is enqueued at once. A read is as lazy as any other, so call `flush()` or
    `to_pyopencl` before enqueueing a command of your own that changes the memory.
    """
    device, buffer, writable, given, shape, strides, offset = foreign.borrow(array, queue)
    tape = tape_for(device)
    dtype = supported(given, tape.target.float64)
    if buffer is None:
        return storage.allocate(tape, dtype, shape)
    size = dtype.itemsize
    if not given.isnative or any(step % size for step in (offset, *strides)):
        raise ValueError("the array's elements must be aligned, and in the host's byte order")
    layout = Layout(offset // size, shape, tuple(stride // size for stride in strides))
    lowest, highest = reach(layout)
    if lowest < 0 or (highest + 1) * size > buffer.nbytes:
        raise ValueError("the array's elements do not all lie inside its buffer")
    role = Role.ARRAY if writable and not overlaps_itself(layout) else Role.READ_ONLY
    cell = adopt(tape, buffer, real_dtype(dtype))
    form = laid_out_form(dtype, layout, tape.target.float64, role)
    return array_over(cell, form, layout.offset)


def to_pyopencl(x: Array, /) -> Any:
    """A `pyopencl.array.Array` over the memory of `x`, which the two share from now on.

    All that has been recorded to read or write `x` is on the result's `queue` by then.
    """
    if not is_array(x):
        raise TypeError(f"to_pyopencl takes an Array, not {type(x).__name__}")
    if origin_of(x) is not x:
        raise TypeError("a view of another dtype has no memory of its own to share: pass a copy")
    settle_all()
    buffer = hand_over(cell_of(x)) if x.size else None
    offset = offset_of(x) * x.itemsize
    described = foreign.ForeignArray(x.device, buffer, True, x.dtype, x.shape, x.strides, offset)
    with tape_of(x).lock:
        return foreign.lend(tape_of(x).queue, described)
