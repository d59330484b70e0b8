"""Decides which problems the device takes, and puts their matrices in the form that `blocks` needs.

Each function gives None for the rest, which NumPy then solves on the host, or refuses.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.manipulation.joining import concat
from pyfuse_cl.api.manipulation.shapes import broadcast_to
from pyfuse_cl.api.shared.masks import fail_if_any
from pyfuse_cl.fusion.fusers.matrices import LONGEST_JACOBI_SIDE, LONGEST_SIDE
from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.access import cell_of, has_float64, tape_of
from pyfuse_cl.handle.form import result_role
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.layout import Shape
from pyfuse_cl.linalg.blocks import SHORTEST_LEAF
from pyfuse_cl.promotion import FLOAT16, FLOAT64, DType, available, common_dtype, real_dtype
from pyfuse_cl.stream import flush_cells
from pyfuse_cl.stream.context import current

MOST_REFLECTED_COLUMNS = 512  # of a tall matrix, a piece of which is one work-group's
MOST_REFLECTED_SIDE = 128  # of any other on a GPU


class Stack(NamedTuple):
    """As in NumPy, the work is done in float64, or else in the best that the device has."""

    matrices: Array  # with one leading axis
    leading: Shape
    dtype: DType  # of the results

    @property
    def is_square(self) -> bool:
        return self.matrices.shape[1] == self.matrices.shape[2]

    @property
    def on_gpu(self) -> bool:
        return tape_of(self.matrices).target.kind == "gpu"

    @property
    def is_tall(self) -> bool:
        """Whether a GPU gains by cutting its rows into pieces."""
        _, rows, columns = self.matrices.shape
        long = rows > 2 * max(SHORTEST_LEAF, 4 * columns)
        return self.on_gpu and long and columns <= MOST_REFLECTED_COLUMNS

    @property
    def takes_reflections(self) -> bool:
        return max(self.matrices.shape[1:]) <= (
            MOST_REFLECTED_SIDE if self.on_gpu else LONGEST_SIDE
        )

    @property
    def takes_rotations(self) -> bool:
        """One matrix alone is quicker in LAPACK, and its vectors then have NumPy's signs."""
        return bool(self.leading) and min(self.matrices.shape[1:]) <= LONGEST_JACOBI_SIDE

    def beside(self, x: Array) -> Array:
        """Other matrices, for each of these."""
        spread = broadcast_to(storage.cast(x, self.matrices.dtype), (*self.leading, *x.shape[-2:]))
        return spread.reshape(-1, *x.shape[-2:])

    def narrowed(self, x: Array) -> Array:
        return storage.cast(x, self.dtype if x.dtype.kind == "c" else real_dtype(self.dtype))

    def restored(self, x: Array) -> Array:
        x = self.narrowed(x).reshape((*self.leading, *x.shape[1:]))
        return storage.copy(x, order="C", role=result_role(x.shape))


def _stack(x: Array, *others: Array, leading: Shape | None = None) -> Stack | None:
    given, float64 = (x, *others), has_float64(x)
    if x.ndim < 2 or any(not own.size or own.dtype is FLOAT16 for own in given):
        return None
    widest = available(FLOAT64, float64)
    dtype = common_dtype(tuple(a.dtype if a.dtype.kind in "fc" else widest for a in given), float64)
    leading = x.shape[:-2] if leading is None else leading
    carried = storage.cast(x, common_dtype((dtype, widest), float64))
    matrices = broadcast_to(carried, (*leading, *x.shape[-2:]))
    return Stack(matrices.reshape(math.prod(leading), *x.shape[-2:]), leading, dtype)


def _if_square(stack: Stack | None) -> Stack | None:
    """A CPU's LAPACK is the quicker for a large one."""
    if stack is None or not stack.is_square:
        return None
    return stack if stack.on_gpu or stack.matrices.shape[1] <= LONGEST_SIDE else None


def of_squares(x: ArrayLike) -> Stack | None:
    return _if_square(_stack(as_array(x)))


def of_system(a: ArrayLike, b: ArrayLike) -> tuple[Stack, Array, bool] | None:
    """With the right sides as matrices, and whether they were one vector."""
    a, b = as_arrays(a, b)
    sides = b[:, None] if b.ndim == 1 else b
    if sides.ndim < 2 or sides.shape[-2:-1] != a.shape[-1:]:
        return None
    stack = _if_square(_stack(a, b, leading=np.broadcast_shapes(a.shape[:-2], sides.shape[:-2])))
    return None if stack is None else (stack, stack.beside(sides), b.ndim == 1)


def of_tall_system(a: ArrayLike, b: ArrayLike) -> tuple[Stack, int, bool] | None:
    """The two side by side, the columns of the first, and whether the second was a vector."""
    a, b = as_arrays(a, b)
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b) or not (own := _stack(a, b)):
        return None
    joined = concat([own.matrices, own.beside(b.reshape(len(b), -1))], axis=2)
    stack = own._replace(matrices=joined)
    return (stack, a.shape[1], b.ndim == 1) if stack.is_tall else None


def for_reflections(x: ArrayLike, complete: bool) -> Stack | None:
    stack = _stack(as_array(x))
    return (
        stack if stack and (stack.takes_reflections or (stack.is_tall and not complete)) else None
    )


def for_rotations(x: ArrayLike) -> Stack | None:
    stack = _stack(as_array(x))
    return stack if stack and stack.takes_rotations else None


def for_svd(x: ArrayLike, complete: bool) -> Stack | None:
    if (stack := _stack(as_array(x))) is None:
        return None
    is_long = stack.is_tall or stack._replace(matrices=stack.matrices.mT).is_tall
    is_small = stack.takes_rotations and stack.takes_reflections
    return stack if is_small or (is_long and not complete) else None


def refuse(wrong: Array, message: str, *results: Array) -> None:
    """Raises `LinAlgError` after a wait for one word. Under `jit`, it fails the results instead."""
    if current.get().trace is not None:
        for result in results:
            fail_if_any(result, wrong, np.linalg.LinAlgError(message))
    elif has_any(wrong, *results):
        raise np.linalg.LinAlgError(message)


def has_any(wrong: Array, *results: Array) -> bool:
    """Waits for one word, which is worked out with the results. Under `jit` it is false."""
    if current.get().trace is not None:
        return False
    status = wrong.any()
    flush_cells([cell_of(x) for x in (*results, status)])
    return bool(status)
