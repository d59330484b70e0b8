"""Differences between neighbouring elements."""

from __future__ import annotations

from numpy.typing import ArrayLike

from pyfuse_cl.api.manipulation import concat
from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.arguments import as_axis, as_length
from pyfuse_cl.handle.elementwise import binary
from pyfuse_cl.handle.shaping import along, broadcast_to
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.promotion import BOOL


def diff(
    x: ArrayLike,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Array:
    """Each element less the one before it, `n` times over, after joining the two ends on."""
    tape = storage.tape_among((x, prepend, append))
    x, n = as_array(x, tape), as_length(n, "diff: the order")
    if not n:
        return x
    if not x.ndim:
        raise ValueError("diff needs an array of at least one dimension")
    axis = as_axis(axis, x.ndim)
    edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    pieces = [as_array(piece, tape) for piece in (prepend, x, append) if piece is not None]
    if len(pieces) > 1:
        x = concat([piece if piece.ndim else broadcast_to(piece, edge) for piece in pieces], axis)
    name = "not_equal" if x.dtype is BOOL else "subtract"
    for _ in range(min(n, x.shape[axis] + 1)):
        x = binary(name, along(x, axis, 1, None), along(x, axis, None, -1))
    return x
