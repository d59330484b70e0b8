"""Records the routines that read tables."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfuse_cl import api as pf
from pyfuse_cl.graph import LEAST_SETTING, Routine, table
from pyfuse_cl.handle import Array, routines, storage
from pyfuse_cl.handle.access import array_over, cell_of, form_of, has_float64, offset_of, tape_of
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.form import Role, dense_form
from pyfuse_cl.handle.gather import as_table
from pyfuse_cl.layout import Shape, is_c_ordered
from pyfuse_cl.promotion import FLOAT64, DType, available
from pyfuse_cl.stream import Tape

LARGEST = 2**31 - 2**24  # elements; these kernels count in 32 bits
LONGEST_KEPT = 2**14  # elements of a table that is sent only once


def widest(x: Array) -> DType:
    return available(FLOAT64, has_float64(x))


def as_floats(x: Array) -> Array:
    """As SciPy promotes integers and booleans."""
    return x if x.dtype.kind in "fc" else x.astype(widest(x))


def around(shape: Shape, axis: int) -> Shape:
    """The same elements with one axis in the middle of three."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def dense(x: Array) -> Array:
    """In C order, and with contents."""
    operation, form = cell_of(x).value.operation, form_of(x)
    if operation is not None and operation.structure.unwritten:
        return storage.fill(tape_of(x), 0, x.dtype, x.shape)
    return x if is_c_ordered(form.layout) else storage.copy(x, order="C")


def _first(x: Any, tape: Tape) -> Array:
    """A table starts its buffer, and has two elements or more so that it is never a scalar."""
    if is_array(x):
        x = dense(x)
        if x.size == 1 or offset_of(x):
            x = pf.repeat(x, 2) if x.size == 1 else storage.copy(x)
    else:
        flat = x.ravel() if x.size > 1 else np.resize(x, 2)
        x = as_table(tape, flat, flat.dtype, LONGEST_KEPT)
    return array_over(cell_of(x), dense_form(x.dtype, (1,), None, tape.float64, Role.ARRAY))


def run(
    routine: Routine,
    operands: Sequence[Any],
    shape: Shape,
    settings: Sequence[int] = (),
    fold: str | None = None,
    dtype: DType | None = None,
) -> list[Array]:
    """All its outputs. Small tables may be NumPy's arrays."""
    if not 0 < math.prod(shape) < LARGEST or max(x.size for x in operands) >= LARGEST:
        raise NotImplementedError("an array has no elements, or about 2**31 or more")
    tape = tape_of(next(filter(is_array, operands)))
    rules = zip(routine.operands.values(), operands, strict=True)
    given = tuple(_first(x, tape) if rule is table else x for rule, x in rules)
    extents = tuple(int(own) + LEAST_SETTING for own in settings)
    return [
        routines.emit(
            routine, own.name, given, fold=fold, extents=extents, shape=shape, dtype=dtype
        )
        for own in routine.outputs
    ]
