"""`x[mask]` that is not compacted until its length or its order is needed.

Till then the array holds a `Selection`: all of `x`, and the mask. Elementwise work is done on all
the elements, a reduction skips the others, and a write through the same mask is a `where`. None of
these waits for a count. `is_array` compacts it for any other use.
"""

from __future__ import annotations

import contextlib
import sys
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.forking import free_in_children
from pyfuse_cl.handle import assignment, elementwise, gather, routines, slicing, storage
from pyfuse_cl.handle.base import Unsettled, is_settled, owner, selection_of, wrap
from pyfuse_cl.handle.form import ARRAY, dense_form
from pyfuse_cl.layout import Shape
from pyfuse_cl.promotion import BOOL, SCALAR_TYPES
from pyfuse_cl.stream import flush_cells
from pyfuse_cl.stream.cells import Cell, another_cell
from pyfuse_cl.stream.context import current
from pyfuse_cl.stream.values import Value

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

LONGEST_ROW = 4  # that one element of a mask may stand for; gathering longer ones is less work
MOST_USES = 32  # of all the elements, after which the few that are selected may be the cheaper
MOST_UNSETTLED = 16  # arrays of a thread, which hold at most this share of a device's memory:
MEMORY_SHARE = 8
_COMPARED_DEPTH = 3
_NO_LENGTH = sys.maxsize // 64  # so that a use that forgot to settle fails, and gives no value

_lock = free_in_children(threading.Lock())


class _Made(threading.local):
    def __init__(self) -> None:
        self.arrays: list[weakref.ref[Array]] = []


_made = _Made()


class _Mask:
    """A mask as it was when it was used, with what tells whether another is sure to equal it."""

    def __init__(self, mask: Array) -> None:
        self.array, self.uses = _snapshot(mask), 0
        self._place, self._value = _place(mask), mask._cell.value
        # Scalars that are equal in a traced call need not be in its replays.
        depth = _COMPARED_DEPTH if current.get().trace is None else 0
        self._definition = _definition(self._value, depth)

    def equals(self, other: _Mask) -> bool:
        same = self._value is other._value or self._definition == other._definition
        return same and self._place == other._place


def _place(mask: Array) -> Hashable:
    return mask._form.shape, mask._form.strides, mask._offset


def _definition(value: Any, depth: int) -> object:
    """`x > 0` is often written twice in one statement. Values compare by identity."""
    if type(value) is not Value:
        return type(value), repr(value)
    if value.exposed:
        return object()
    own = value.operation
    if own is None or not depth or not own.structure.is_map:
        return value
    inputs = [_definition(source, depth - 1) for source in value.inputs]
    return own.structure, own.numbers, value.offsets, value.options, *inputs


def _snapshot(x: Array) -> Array:
    """What later writes leave alone. A trace knows only the cells that ops make."""
    if current.get().trace is not None:
        return storage.copy(x)
    return wrap(another_cell(x._cell.tape, x._cell.value), x._form, x._offset)


class Selection(Unsettled):
    """The elements, or the short rows, of `whole` where a mask over its leading axes is true."""

    def __init__(self, whole: Array, mask: _Mask) -> None:
        self.whole, self.mask = whole, mask
        self.row: Shape = whole.shape[mask.array.ndim :]

    @property
    def where(self) -> Array:
        """The mask, to be broadcast against the whole."""
        return self.mask.array[..., None] if self.row else self.mask.array

    def use(self) -> bool:
        """Whether to work on all the elements once more. A trace has no other way."""
        self.mask.uses += 1
        return self.mask.uses <= MOST_USES or current.get().trace is not None

    def settle(self, x: Array) -> None:
        mask = self.mask.array
        if self.row:
            places = dict(enumerate(routines.shared_positions(mask)))
            compact = gather.gather(self.whole, places, 0, trusted=True)
        else:
            compact = routines.compress(mask, self.whole, routines.true_count(mask))
        with _lock:
            if x._selection is self:
                x._cell, x._form, x._selection = compact._cell, compact._form, None
        if x._selection is not None:  # Another thread changed it meanwhile.
            x._selection.settle(x)

    def mapped(self, function: Callable[..., Array], operands: Sequence[Any]) -> Array | None:
        wholes = []
        for operand in operands:
            if (own := selection_of(operand)) is not None:
                if not isinstance(own, Selection) or not self._goes_with(own):
                    return None
                operand = own.whole
            elif type(operand) not in SCALAR_TYPES and not self._spans_a_row(operand):
                return None
            wholes.append(operand)
        return _array_of(Selection(function(*wholes), self.mask)) if self.use() else None

    def _goes_with(self, other: Selection) -> bool:
        return self.row == other.row and self.mask.equals(other.mask)

    def _spans_a_row(self, operand: Any) -> bool:
        """Whether it is an array that is the same for every selected element or row."""
        is_known = is_settled(operand) or type(operand) is np.ndarray
        return is_known and operand.shape in ((), self.row)

    def replace(self, x: Array, result: Array) -> bool:
        new = selection_of(result)
        if not isinstance(new, Selection) or new.row != self.row:
            return False
        if not np.can_cast(new.whole.dtype, self.whole.dtype, "same_kind"):
            return False
        replacement = Selection(storage.cast(new.whole, self.whole.dtype), new.mask)
        with _lock:
            if is_current := x._selection is self:
                x._selection = replacement
        return is_current


def _array_of(selection: Selection) -> Array:
    whole = selection.whole
    cell: Cell = Cell.__new__(Cell)
    cell.tape, cell.dtype, cell.held = whole._cell.tape, whole._cell.dtype, None
    cell.size, cell.shared = 0, False
    shape = (_NO_LENGTH, *selection.row)
    x = owner(cell, dense_form(whole.dtype, shape, None, whole._form.float64, ARRAY))
    _make_room(whole)
    _made.arrays.append(weakref.ref(x))
    return unsettle(x, selection)


def unsettle(x: Array, state: Unsettled) -> Array:
    x._selection = state
    if (trace := current.get().trace) is not None:
        trace.unsettled.append(weakref.ref(x))
    return x


def _unsettled() -> list[tuple[Array, Selection]]:
    """This thread's, the oldest first."""
    held = [(x := reference(), selection_of(x)) for reference in _made.arrays]
    found = [(x, own) for x, own in held if x is not None and isinstance(own, Selection)]
    _made.arrays = [weakref.ref(x) for x, _ in found]
    return found


def _make_room(whole: Array) -> None:
    """A loop that keeps a few elements of each step must not keep all of every step."""
    if not _made.arrays or current.get().trace is not None:
        return
    room = whole._cell.tape.target.memory_bytes // MEMORY_SHARE
    for age, (x, selection) in enumerate(reversed(_unsettled()), 1):
        room -= selection.whole.nbytes
        if age >= MOST_UNSETTLED or room < 0:
            _settle_unasked(x, selection)


def _settle_unasked(x: Array, selection: Selection) -> None:
    """An error in the mask is raised again for whoever uses this array, and for no one else."""
    with contextlib.suppress(Exception):
        selection.settle(x)
        flush_cells([x._cell])


def settle_all() -> None:
    """For code that takes an array's storage over, and could not see what else holds its value."""
    if _made.arrays:
        for x, selection in _unsettled():
            _settle_unasked(x, selection)


def _masked_view(x: Array, entries: Sequence[Any]) -> tuple[Array, Array] | None:
    """A mask on the device, and the view that it selects from, if that is all the index does."""
    mask, *rest = entries
    if not is_settled(mask) or mask.dtype is not BOOL or mask.size < 2:
        return None
    if not all(type(entry) in (int, slice) or entry is Ellipsis for entry in rest):
        return None
    if x.shape[: mask.ndim] != mask.shape or mask._cell.tape is not x._cell.tape:
        return None
    view = slicing.sliced(x, (*[slice(None)] * mask.ndim, *rest)) if rest else x
    fits = view.ndim - mask.ndim <= 1 and mask.size <= view.size <= LONGEST_ROW * mask.size
    return (mask, view) if fits and not (x._cell.shared or mask._cell.shared) else None


def read(x: Array, entries: Sequence[Any]) -> Array | None:
    """`x[entries]`, if that can be left uncompacted."""
    if (found := _masked_view(x, entries)) is None:
        return None
    mask, view = found
    return _array_of(Selection(_snapshot(view), _Mask(mask)))


def write(x: Array, entries: Sequence[Any], value: object) -> bool:
    """Records `x[entries] = value` as a choice, if the value came through the same mask."""
    selection = selection_of(value)
    if not isinstance(selection, Selection) or (found := _masked_view(x, entries)) is None:
        return False
    mask, view = found
    if view.shape != selection.whole.shape or not selection.mask.equals(_Mask(mask)):
        return False
    new = storage.cast(selection.whole, view.dtype)
    assignment.assign(view, elementwise.where(selection.where, new, view))
    return True


def reducible(x: object, axis: Any) -> tuple[Array, Shape | None, Array] | None:
    """For a reduction across the selected elements of `x`: the whole, its axes, and the mask."""
    selection = selection_of(x)
    if not isinstance(selection, Selection):
        return None
    across = type(axis) is int and axis in (0, -1 - len(selection.row))
    if not (axis is None or across) or not selection.use():
        return None
    axes = None if axis is None else tuple(range(selection.mask.array.ndim))
    return selection.whole, axes, selection.where
