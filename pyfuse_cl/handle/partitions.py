"""The result of `partition`, each of whose sides is sorted only when something can see it.

It is promised to be sorted throughout, but is mostly sliced, for its rank or for its short side.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pyfuse_cl.handle import assignment, picks, routines, slicing
from pyfuse_cl.handle.base import Unsettled, wrap
from pyfuse_cl.handle.selection import unsettle

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array


class _Sides(Unsettled):
    def __init__(self, split: Array, keys: Array | None, axis: int, rank: int) -> None:
        self._split, self._keys, self._axis = split, keys, axis
        sides = range(rank), range(rank + 1, split.shape[axis])
        self._unsorted = {side: None for side in sides if len(side) > 1}
        self._sorted: dict[range, Array] = {}  # and not yet written, if Ctrl-C came between

    def settle(self, x: Array) -> None:
        for side in list(self._unsorted):
            self._sort(side)
        x._selection = None

    def shows(self, entries: Sequence[Any]) -> bool:
        if not all(type(entry) in (int, slice) or entry is Ellipsis for entry in entries):
            return False
        entry = picks.expanded(entries, self._split.ndim)[self._axis]
        length = self._split.shape[self._axis]
        seen = range(length)[entry] if type(entry) is slice else [entry % length]
        for side in list(self._unsorted) if seen else ():
            if min(seen[0], seen[-1]) < side.stop and max(seen[0], seen[-1]) >= side.start:
                self._sort(side)
        return True

    def _sort(self, side: range) -> None:
        axis, index = self._axis, (*[slice(None)] * self._axis, slice(side.start, side.stop))
        view = slicing.sliced(self._split, index)
        if side not in self._sorted:
            if self._keys is None:
                self._sorted[side] = routines.sort(view, axis)
            else:
                order = routines.argsort(slicing.sliced(self._keys, index), axis)
                self._sorted[side] = routines.along_lines(view, order, axis)
        assignment.assign(view, self._sorted[side])
        del self._unsorted[side], self._sorted[side]


def sorted_when_seen(split: Array, keys: Array | None, axis: int, rank: int) -> Array:
    """`split` is partitioned in order, or holds the positions that `keys` were partitioned from."""
    return unsettle(wrap(split._cell, split._form, split._offset), _Sides(split, keys, axis, rank))
