"""All that recording needs to know of an array, as one shared object.

Working out an instruction takes tens of microseconds. Programs repeat themselves, so each
primitive caches its `Recipe` under the forms of its operands, which hash by identity.
"""

import enum
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from pyfuse_cl.graph import Instruction, Kind, Operand, instruction
from pyfuse_cl.layout import Layout, Shape, broadcast, is_dense, ordered, permuted, storage_order
from pyfuse_cl.ops import Op
from pyfuse_cl.promotion import DType

CACHE_SIZE = 4096
MAX_DIMENSIONS = 64  # NumPy's, through which every array is read


class Role(enum.Enum):
    ARRAY = enum.auto()
    READ_ONLY = enum.auto()
    SCALAR = enum.auto()
    """Stands where NumPy has a scalar: nothing views it, and in-place operators rebind."""


@dataclass(frozen=True, eq=False, slots=True)
class Form:
    dtype: DType
    layout: Layout
    float64: bool  # whether the device has it, which changes promotion
    role: Role
    shape: Shape
    size: int


@lru_cache(maxsize=4 * CACHE_SIZE)
def form_of(dtype: DType, layout: Layout, float64: bool, role: Role) -> Form:
    """The shared form with these fields. A twin made after eviction only misses some caches."""
    if len(layout.shape) > MAX_DIMENSIONS:
        raise ValueError(
            f"an array has at most {MAX_DIMENSIONS} dimensions, not {len(layout.shape)}"
        )
    size = math.prod(layout.shape)
    if size * dtype.itemsize > sys.maxsize:
        raise ValueError(f"an array of shape {layout.shape} and dtype {dtype} is too big")
    return Form(dtype, layout, float64, role, layout.shape, size)


def view_form(base: Form, layout: Layout) -> Form:
    """The form of a view, which is read-only if its base is."""
    role = Role.READ_ONLY if base.role is Role.READ_ONLY else Role.ARRAY
    return form_of(base.dtype, layout, base.float64, role)


def result_role(shape: Shape) -> Role:
    """NumPy's ufuncs and reductions return a scalar in place of a 0-d array."""
    return Role.ARRAY if shape else Role.SCALAR


def axis_order(order: str | None, ndim: int, like: Layout | None = None) -> Shape:
    """The nesting of axes that NumPy's `order` letter means. "A" and "K" follow `like`."""
    letter = order.upper() if isinstance(order, str) else order
    rows = tuple(range(ndim))
    columns = rows[::-1]
    if letter == "C" or (letter is None and like is None):
        return rows
    if letter == "F":
        return columns
    if like is not None and letter == "A":
        own = range(len(like.shape))
        return columns if is_dense(like, own[::-1]) and not is_dense(like, own) else rows
    if like is not None and letter in ("K", None):
        return storage_order(like) if len(like.shape) == ndim else rows
    allowed = "'C' or 'F'" if like is None else "'C', 'F', 'A' or 'K'"
    raise ValueError(f"order must be {allowed}, not {order!r}")


@dataclass(frozen=True, eq=False, slots=True)
class Recipe:
    """An instruction, and the form of the array that holds its result."""

    instruction: Instruction
    form: Form


def arranged(operands: Sequence[Operand], shape: Shape, order: Shape) -> tuple[Operand, ...]:
    """`operands` broadcast to `shape`, for an instruction that visits its axes in `order`."""
    return tuple(
        Operand(dtype, None if layout is None else permuted(broadcast(layout, shape), order))
        for dtype, layout in operands
    )


def pointwise_recipe(
    dtype: DType,
    shape: Shape,
    order: Shape,
    operands: Sequence[Operand],
    float64: bool,
    role: Role = Role.ARRAY,
    *,
    kind: Kind = Kind.MAP,
    op: Op | None = None,
) -> Recipe:
    """The recipe for a new array with one element for each point, nested in `order`."""
    form = form_of(dtype, ordered(shape, order), float64, role)
    operands = arranged(operands, shape, order)
    if not form.size:
        return Recipe(instruction(Kind.EMPTY, dtype, (0,)), form)
    visited = tuple(shape[axis] for axis in order)
    return Recipe(instruction(kind, dtype, visited, operands, op=op), form)
