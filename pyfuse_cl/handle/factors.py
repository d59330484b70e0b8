"""Records copies of the factors of a large product, in the layout that its kernel reads fastest.

The planner stores such a copy only if that pays, and otherwise reads through it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyfuse_cl.handle import storage
from pyfuse_cl.promotion import FLOAT16

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

LARGE_SIDE = 256  # with every side so long, a copy costs little beside the product
LARGE_WORK, LEAST_REUSE = LARGE_SIDE**3, 32  # the same for other contractions
_MOST_GROWTH, _SHARE_OF_A_BUFFER = 8, 8
_VECTOR = 8  # float16 numbers that matrix units are sent at a time


def arranged(left: Array, right: Array) -> tuple[Array, Array]:
    """Factors whose product begins with that of these matrices."""
    pads = left.dtype == right.dtype == FLOAT16 and left._cell.tape.target.tensor_cores
    pads = pads and _has_room(left, len(left) * right.shape[1])
    if pads and _may_copy(left) and _may_copy(right):
        return _padded(left), _padded(right)
    return compact(left), compact(right)


def _has_room(like: Array, size: int) -> bool:
    return size * like.itemsize <= like._cell.tape.target.max_buffer_bytes // _SHARE_OF_A_BUFFER


def _may_copy(x: Array) -> bool:
    """Overlapping windows and broadcast rows can be far larger than their storage."""
    return x.size <= _MOST_GROWTH * x._cell.size and _has_room(x, x.size)


def compact(x: Array) -> Array:
    """`x`, or a copy if none of its elements are neighbours."""
    steps = [abs(step) for n, step in zip(x.shape, x._form.strides, strict=True) if n > 1]
    return x.copy("K") if min(steps, default=0) > 1 and _may_copy(x) else x


def _padded(x: Array) -> Array:
    (rows, columns), (short, long) = x.shape, sorted(x._form.strides)
    if short == 1 and not any(n % _VECTOR for n in (rows, columns, long, x._offset)):
        return x
    shape = (rows + -rows % _VECTOR, columns + -columns % _VECTOR)
    padded = storage.fill(x._cell.tape, 0, x.dtype, shape)
    padded[:rows, :columns] = x
    return padded
