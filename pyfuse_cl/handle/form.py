"""All that recording needs to know of an array but where it starts, as one shared object.

Programs repeat themselves, so each primitive caches its `Recipe` under the forms of its operands,
which hash by identity. A new offset is no new form, and a new length is worked out quickly.
"""

from __future__ import annotations

import enum
import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from pyfuse_cl.graph import Indexed, Kind, Output, Routine
from pyfuse_cl.layout import Layout, Shape, is_dense, ordered_strides, storage_order, stretched
from pyfuse_cl.operation import Operation, flat_operation, operation_of, structure_of
from pyfuse_cl.ops import Op
from pyfuse_cl.promotion import DType
from pyfuse_cl.routines import SCATTER

if TYPE_CHECKING:
    from cython import cclass, no_gc
else:
    from pyfuse_cl.native import cclass, no_gc

CACHE_SIZE = 4096
_MISSES_OF_A_TURN = 8
_FORMS_OF_A_TURN = 32
_PLAIN_RANK = 4  # An op with more axes is recorded with as few as will do.
MAX_DIMENSIONS = 64  # NumPy's, through which every array is read


class Role(enum.Enum):
    __hash__ = object.__hash__  # An enum's own is written in Python.

    ARRAY = enum.auto()
    READ_ONLY = enum.auto()
    SCALAR = enum.auto()
    """Stands where NumPy has a scalar: nothing views it, and in-place operators rebind."""


ARRAY, READ_ONLY, SCALAR = Role.ARRAY, Role.READ_ONLY, Role.SCALAR


class Pattern:
    """What the forms in C order have in common if they differ only in extents above 1.

    A primitive notes here the structure that it chose for one, which then serves for all.
    """

    __slots__ = ("found",)

    def __init__(self) -> None:
        self.found: dict[Any, Any] = {}


@no_gc
@cclass
class Form:
    """Made by `strided_form`."""

    __slots__ = (
        "_layout",
        "born",
        "dtype",
        "float64",
        "is_dense",
        "longest",
        "memo",
        "misses",
        "pattern",
        "role",
        "shape",
        "size",
        "strides",
    )

    dtype: DType
    shape: Shape
    strides: Shape
    float64: bool  # whether the device has it, which changes promotion
    role: Role
    size: int
    longest: int  # of its extents
    is_dense: bool  # its strides are those of a new array in C order
    pattern: Pattern | None
    born: int  # how many forms had been made by then
    misses: int  # of its memo
    memo: dict[Any, Any] | None  # for the primitives that a cache of their own would slow down
    _layout: Layout | None

    @property
    def layout(self) -> Layout:
        """Its offset, like that of any layout made from it, counts from where the array starts."""
        if self._layout is None:
            self._layout = Layout(0, self.shape, self.strides)
        return self._layout


def _new_form(dtype: DType, shape: Shape, strides: Shape, float64: bool, role: Role) -> Form:
    if len(shape) > MAX_DIMENSIONS:
        raise ValueError(f"an array has at most {MAX_DIMENSIONS} dimensions, not {len(shape)}")
    size, step, ones, longest, last = 1, 1, 1, 0, 0
    most, falls, dense = sys.maxsize // dtype.itemsize, True, True
    for axis in range(len(shape) - 1, -1, -1):
        if shape[axis] > most // step:
            raise ValueError(f"an array of shape {shape} and dtype {dtype} is too big")
        extent, stride = shape[axis], strides[axis]
        dense = dense and stride == step
        if stride:
            falls, last = falls and abs(stride) >= last, abs(stride)
        size, step, longest = size * extent, step * (extent or 1), max(longest, extent)
        ones = (2 * ones + (extent == 1)) & 0xFFFF
    form: Form = Form.__new__(Form)
    form.dtype, form.shape, form.strides, form.size = dtype, shape, strides, size
    form.float64, form.role = float64, role
    form.is_dense, form.longest = dense, min(longest, 2**60)
    _census.forms += 1
    form.born, form.misses = _census.forms, 0
    form.memo = form._layout = form.pattern = None
    if falls and size and len(shape) <= _PLAIN_RANK:
        key = (ones * 64 + dtype.num) * 2 + float64
        if (pattern := _patterns.get(key)) is None:
            pattern = _patterns[key] = Pattern()
        form.pattern = pattern
    return form


def recurs(form: Form) -> bool:
    """Whether to `remember` what a pattern can give again. Keeping it costs more than that does."""
    form.misses += 1
    return form.misses > _MISSES_OF_A_TURN or _census.forms - form.born > _FORMS_OF_A_TURN


def recall(form: Form, key: Any) -> Any:
    memo = form.memo
    return None if memo is None else memo.get(key)


def remember(form: Form, key: Any, found: Any) -> None:
    """Memos make cycles of forms, which are broken by emptying all once they hold too much."""
    if len(_remembering) >= 4 * CACHE_SIZE:
        for other in _remembering:
            other.memo = None
        _remembering.clear()
    memo = form.memo
    if memo is None:
        memo = form.memo = {}
    memo[key] = found
    _remembering.append(form)


class _Census:
    __slots__ = ("forms",)

    def __init__(self) -> None:
        self.forms = 0


_census = _Census()
_patterns: dict[int, Pattern] = {}
_remembering: list[Form] = []
strided_form = lru_cache(maxsize=4 * CACHE_SIZE)(_new_form)
"""The shared form with these fields. A twin made after eviction only misses some caches."""


def laid_out_form(dtype: DType, layout: Layout, float64: bool, role: Role) -> Form:
    """The layout's offset is left for the array to hold."""
    return strided_form(dtype, layout.shape, layout.strides, float64, role)


def dense_form(dtype: DType, shape: Shape, order: Shape | None, float64: bool, role: Role) -> Form:
    """That of a new array, with its axes nested in `order` or else in C order."""
    return strided_form(dtype, shape, ordered_strides(shape, order), float64, role)


def view_form(base: Form, shape: Shape, strides: Shape) -> Form:
    """The form of a view, which is read-only if its base is."""
    role = READ_ONLY if base.role is READ_ONLY else ARRAY
    return strided_form(base.dtype, shape, strides, base.float64, role)


def result_role(shape: Shape) -> Role:
    """NumPy's ufuncs and reductions return a scalar in place of a 0-d array."""
    return ARRAY if shape else SCALAR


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


@no_gc
@cclass
class Recipe:
    """An operation, and the form of the array that holds its result."""

    __slots__ = ("form", "operation")

    def __init__(self, operation: Operation, form: Form) -> None:
        self.operation, self.form = operation, form


def operation_over(
    kind: Kind,
    dtype: DType,
    shape: Shape,
    order: Shape | None,
    operands: Sequence[Form | None],
    dtypes: tuple[DType, ...],
    op: Op | None = None,
    fold: str | None = None,
    axes: Shape = (),
    indexed: tuple[Indexed, ...] = (),
    base_size: int = 0,
    routine: Routine | None = None,
    output: Output | None = None,
) -> Operation:
    """One that visits the axes of `shape` in `order`, or for None as they are.

    The operands are broadcast to `shape` and cast to `dtypes`, and None among them is a scalar. In
    an update or a scatter, the first is the region. `axes` count in the order of the visit.
    Past `_PLAIN_RANK` axes, the operation's shape may be shorter than `shape`.
    """
    sources: list[DType | None] = []
    strides: list[Shape | None] = []
    for form in operands:
        if form is None:
            sources.append(None)
            strides.append(None)
            continue
        own = stretched(form.shape, form.strides, shape)
        sources.append(form.dtype)
        strides.append(own if order is None else tuple([own[axis] for axis in order]))
    visited = shape if order is None else tuple([shape[axis] for axis in order])
    if len(shape) > _PLAIN_RANK and (routine is None or routine is SCATTER):
        visited, strides, axes = _merged(visited, strides, axes)
    structure = structure_of(
        kind,
        dtype,
        tuple(sources),
        dtypes,
        len(visited),
        op,
        fold,
        axes,
        len(indexed),
        routine,
        output,
    )
    return operation_of(structure, visited, tuple(strides), indexed, base_size)


def _merged(
    shape: Shape, strides: list[Shape | None], axes: Shape
) -> tuple[Shape, list[Shape | None], Shape]:
    """The same visit, with no axes of extent 1, and with neighbours joined where every operand
    steps through them evenly. A folded axis joins only another. One of each kind is always left."""
    arrays = [own for own in strides if own is not None]
    walked = [axis for axis in range(len(shape)) if shape[axis] > 1]
    if axes and set(axes).isdisjoint(walked):
        walked = sorted([*walked, axes[0]])
    extents: list[int] = []
    inner: list[int] = []  # of each run of axes, whose strides are the run's
    for axis in walked or [0]:
        joins = bool(inner) and (axis in axes) == (inner[-1] in axes)
        for own in arrays:
            joins = joins and own[inner[-1]] == own[axis] * shape[axis]
        if joins:
            extents[-1] *= shape[axis]
            inner[-1] = axis
        else:
            extents.append(shape[axis])
            inner.append(axis)
    return (
        tuple(extents),
        [None if own is None else tuple([own[axis] for axis in inner]) for own in strides],
        tuple([place for place in range(len(inner)) if inner[place] in axes]),
    )


def empty_recipe(form: Form) -> Recipe:
    """For an array with unspecified contents, or none."""
    return Recipe(flat_operation(Kind.EMPTY, form.dtype, form.size), form)


def pointwise_recipe(
    form: Form,
    order: Shape | None,
    operands: Sequence[Form | None],
    dtypes: tuple[DType, ...],
    op: Op | None = None,
) -> Recipe:
    """The map that makes a new array of `form`, whose axes are nested in `order`."""
    if not form.size:
        for operand in operands:  # They must still fit.
            if operand is not None:
                stretched(operand.shape, operand.strides, form.shape)
        return empty_recipe(form)
    return Recipe(operation_over(_MAP, form.dtype, form.shape, order, operands, dtypes, op), form)


_MAP = Kind.MAP
