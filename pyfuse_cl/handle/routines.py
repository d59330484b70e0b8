"""Records routines: sorts, selection by rank or by a mask, and counts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from pyfuse_cl.fusion.fusers.selecting import SHORTEST_ROW
from pyfuse_cl.graph import Indexed, Kind, Routine
from pyfuse_cl.handle import gather, pairs, reduction, storage
from pyfuse_cl.handle.form import (
    CACHE_SIZE,
    Form,
    Recipe,
    Role,
    dense_form,
    empty_recipe,
    operation_over,
)
from pyfuse_cl.layout import Layout, Shape, broadcast, broadcast_shapes
from pyfuse_cl.ops import Op
from pyfuse_cl.promotion import INT64, DType
from pyfuse_cl.routines import COMPRESS, COUNT, SELECT, SORT
from pyfuse_cl.stream.context import current

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

MOST_KEPT_POSITIONS = 2**18


def emit(
    routine: Routine,
    output: str,
    operands: tuple[Array, ...],
    *,
    dtypes: tuple[DType, ...] | None = None,
    order: Shape | None = None,
    op: Op | None = None,
    fold: str | None = None,
    extents: Shape = (),
    shape: Shape = (),
    dtype: DType | None = None,
) -> Array:
    """Records one output of a routine, whose operands broadcast together and are cast to `dtypes`.

    With an `order` of the axes, the routine sees them so, and its output must have as many. They
    are broadcast to `shape` too, and `dtype` takes the place of the one that the output declares.
    """
    forms = tuple(x._form for x in operands)
    recipe = _recipe(routine, output, forms, dtypes, order, op, fold, extents, shape, dtype)
    return storage.emit(operands[0]._cell.tape, recipe, operands)


@lru_cache(maxsize=CACHE_SIZE)
def _recipe(
    routine: Routine,
    name: str,
    forms: tuple[Form, ...],
    dtypes: tuple[DType, ...] | None,
    order: Shape | None,
    op: Op | None,
    fold: str | None,
    extents: Shape,
    shape: Shape,
    wanted: DType | None,
) -> Recipe:
    (output,) = [own for own in routine.outputs if own.name == name]
    dtype = output.dtype if wanted is None else wanted
    stored = tuple(form.dtype for form in forms)
    dtype = stored[list(routine.operands).index(dtype)] if isinstance(dtype, str) else dtype
    shape = broadcast_shapes(shape, *[form.shape for form in forms])
    own = output.shape(shape if order is None else tuple(shape[axis] for axis in order), extents)
    own = own if order is None else tuple(own[order.index(axis)] for axis in range(len(own)))
    form = dense_form(dtype, own, order, forms[0].float64, Role.ARRAY)
    if not form.size:
        return empty_recipe(form)
    indexed = tuple(Indexed(extent, 1) for extent in extents)
    operation = operation_over(
        Kind.ROUTINE, dtype, shape, order, forms, dtypes or stored, op, fold, (), indexed, 0,
        routine, output,
    )  # fmt: skip
    return Recipe(operation, form)


def _sorted(output: str, x: Array, axis: int, descending: bool) -> Array:
    order = (*range(axis), *range(axis + 1, x.ndim), axis)
    return emit(SORT, output, (x,), order=order, fold="descending" if descending else "ascending")


def sort(x: Array, axis: int, descending: bool = False) -> Array:
    """`x` stably sorted, with NaN last. `axis` counts from the front, and is stored innermost."""
    if len(pairs.components(x)) > 1:
        return along_lines(x, argsort(x, axis, descending), axis)
    return _sorted("sort", x, axis, descending)


def argsort(x: Array, axis: int, descending: bool = False) -> Array:
    """The positions that `sort` takes its elements from."""
    keys = pairs.sort_keys(x, descending)
    return lexsort(keys, axis) if len(keys) > 1 else _sorted("argsort", x, axis, descending)


def suits_selection(x: Array, axis: int) -> bool:
    """Whether a few ranks along this axis are found sooner by `select` than by a sort."""
    return x.dtype.kind != "c" and x.shape[axis] > SHORTEST_ROW[x._cell.tape.target.kind]


def select(output: str, x: Array, ranks: Array, axis: int) -> Array:
    """An output of `SELECT`. `ranks` are in range, and have an extent of 1 along `axis`."""
    order = (*range(axis), *range(axis + 1, x.ndim), axis)
    return emit(SELECT, output, (x, ranks), order=order)


def lexsort(keys: list[tuple[Array, bool]], axis: int) -> Array:
    """The positions that sort by the last key, then the one before. Each says if it descends."""
    (first, descending), *others = keys
    order = argsort(first, axis, descending)
    for key, descending in others:
        order = along_lines(order, argsort(along_lines(key, order, axis), axis, descending), axis)
    return order


def along_lines(x: Array, positions: Array, axis: int) -> Array:
    """Each line of `x` along `axis` at its own `positions`, which are known to be in range."""
    offset, extents, strides = x._form.layout
    lines = Layout(offset, (*extents[:axis], 1, *extents[axis + 1 :]), strides)
    return gather.gather_at(x, broadcast(lines, positions.shape), {axis: positions})


def true_count(mask: Array) -> int:
    """How many elements of a bool array are true. This waits for the device."""
    return _picked(mask).count


@dataclass
class _Picked:
    """What has been found out about a mask, which holds for as long as its value does."""

    form: Form
    offset: int
    count: int
    positions: list[Array] | None = None


def _picked(mask: Array) -> _Picked:
    value = mask._cell.value
    known: _Picked | None = value.picked if current.get().trace is None else None
    if known is None or known.form is not mask._form or known.offset != mask._offset:
        count = int(reduction.reduce("sum", mask, None, INT64, False))
        known = _Picked(mask._form, mask._offset, count)
        if mask._cell.value is value and not value.exposed:
            value.picked = known
    return known


def shared_positions(mask: Array) -> list[Array]:
    """`positions`, for a caller that only reads them. A mask that is used again keeps a few."""
    again = mask._cell.value.picked
    known = _picked(mask)
    found = known.positions or _positions(mask, known.count)
    if again is known and known.count * len(found) <= MOST_KEPT_POSITIONS:
        known.positions = found
    return found


def compress(mask: Array, x: Array, count: int) -> Array:
    """The `count` elements of `x`, in C order, where a bool array of the same shape is true."""
    return emit(COMPRESS, "compress", (mask, x), extents=(count,))


def flat_positions(mask: Array) -> Array:
    """Where in C order a bool array is true."""
    return _flat_positions(mask, true_count(mask))


def _flat_positions(mask: Array, count: int) -> Array:
    return compress(mask, storage.iota(mask._cell.tape, mask.size).reshape(mask.shape), count)


def positions(mask: Array) -> list[Array]:
    """Where a bool array is true, as an array for each axis. A 0-d mask counts as 1-d."""
    return _positions(mask, true_count(mask))


def _positions(mask: Array, count: int) -> list[Array]:
    rest, found = _flat_positions(mask, count), []
    for extent in reversed(mask.shape[1:]):
        quotient = rest // (extent or 1)
        found.append(rest - quotient * extent)
        rest = quotient
    return [rest, *reversed(found)]


def count(x: Array, bins: int) -> Array:
    """How often each integer from 0 up to `bins` occurs in `x`. Other values are skipped."""
    tape = x._cell.tape
    if not x.size or not bins:
        return storage.fill(tape, 0, INT64, (bins,))
    return emit(COUNT, "count", (x,), extents=(bins,))
