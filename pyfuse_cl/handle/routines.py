"""Records sorts, selection by a mask, and counts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from pyfuse_cl.graph import Indexed, Kind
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
from pyfuse_cl.layout import Layout, broadcast
from pyfuse_cl.promotion import INT64, DType
from pyfuse_cl.stream.context import current

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

MOST_KEPT_POSITIONS = 2**18


@lru_cache(maxsize=CACHE_SIZE)
def _sort_recipe(kind: Kind, source: Form, axis: int, descending: bool) -> Recipe:
    shape = source.shape
    dtype = INT64 if kind is Kind.ARGSORT else source.dtype
    order = (*[other for other in range(len(shape)) if other != axis], axis)
    form = dense_form(dtype, shape, order, source.float64, Role.ARRAY)
    if not form.size:
        return empty_recipe(form)
    direction = "descending" if descending else "ascending"
    return Recipe(
        operation_over(kind, dtype, shape, order, (source,), (source.dtype,), fold=direction), form
    )


@lru_cache(maxsize=CACHE_SIZE)
def _tally_recipe(kind: Kind, dtype: DType, results: int, *operands: Form) -> Recipe:
    dtypes, indexed = tuple(own.dtype for own in operands), (Indexed(results, 1),)
    operation = operation_over(
        kind, dtype, operands[0].shape, None, operands, dtypes, indexed=indexed
    )
    return Recipe(operation, dense_form(dtype, (results,), None, operands[0].float64, Role.ARRAY))


def sort(x: Array, axis: int, descending: bool = False) -> Array:
    """`x` stably sorted, with NaN last. `axis` counts from the front, and is stored innermost."""
    if len(pairs.components(x)) > 1:
        return along_lines(x, argsort(x, axis, descending), axis)
    recipe = _sort_recipe(Kind.SORT, x._form, axis, descending)
    return storage.emit(x._cell.tape, recipe, (x,))


def argsort(x: Array, axis: int, descending: bool = False) -> Array:
    """The positions that `sort` takes its elements from."""
    keys = pairs.sort_keys(x, descending)
    if len(keys) > 1:
        return lexsort(keys, axis)
    return storage.emit(x._cell.tape, _sort_recipe(Kind.ARGSORT, x._form, axis, descending), (x,))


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
    tape = x._cell.tape
    if not count:
        return storage.allocate(tape, x.dtype, (0,))
    recipe = _tally_recipe(Kind.COMPRESS, x.dtype, count, mask._form, x._form)
    return storage.emit(tape, recipe, (mask, x))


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
    return storage.emit(tape, _tally_recipe(Kind.COUNT, INT64, bins, x._form), (x,))
