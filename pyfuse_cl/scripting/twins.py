"""For `run --check`: what NumPy would hold in each storage that is on the device.

It is kept twice. The *exact* twin is NumPy's own run. The *jittered* one is nudged by a few units
in the last place wherever the device may round otherwise, so their distance shows how far rounding
can carry a value in this very program. NaN in the jittered twin alone marks what is unspecified.
"""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

import numpy as np

from pyfuse_cl.handle.access import cell_of, form_of, offset_of
from pyfuse_cl.handle.base import selection_of
from pyfuse_cl.handle.selection import Selection


class Twins(NamedTuple):
    exact: Any
    jittered: Any
    writer: list[str]  # the latest call that wrote there, shared by all views


def unspecified(like: Any) -> Any:
    """A jittered twin that differs from `like` everywhere."""
    return np.full_like(like, np.nan) if like.dtype.kind in "fc" else ~like


def _lies_as(twin: Any, array: Any) -> bool:
    """Whether its own memory can stand for all of the array's storage."""
    cell = cell_of(array)
    strides = tuple([step * twin.itemsize for step in form_of(array).strides])
    return bool(twin.strides == strides and twin.nbytes == cell.size * cell.dtype.itemsize)


class TwinTable:
    """It never reads an array, settles one or keeps one alive, so it changes nothing that runs."""

    def __init__(self) -> None:
        self._flat: weakref.WeakKeyDictionary[Any, Twins] = weakref.WeakKeyDictionary()
        self._selected: dict[int, tuple[weakref.ref[Any], Twins]] = {}  # which have no storage yet

    def has(self, array: Any) -> bool:
        self._place_settled()
        return id(array) in self._selected or cell_of(array) in self._flat

    def get(self, array: Any) -> Twins:
        """Views that lie in their twins as the array does in its storage."""
        self._place_settled()
        if id(array) in self._selected:
            return self._selected[id(array)][1]
        form, flat = form_of(array), self._flat[cell_of(array)]
        size = form.dtype.itemsize
        place = offset_of(array) * size, tuple([step * size for step in form.strides])
        exact, jittered = (np.ndarray(form.shape, form.dtype, own, *place) for own in flat[:2])
        return Twins(exact, jittered, flat.writer)

    def put(self, array: Any, twins: Twins) -> None:
        """It may keep their memory. Raises `ValueError` if they have another shape."""
        if isinstance(selection_of(array), Selection):
            key = id(array)
            self._selected[key] = weakref.ref(array, lambda _: self._selected.pop(key, 0)), twins
            return
        shape, cell = form_of(array).shape, cell_of(array)
        if shape != twins.exact.shape:
            raise ValueError(f"its shape is {shape}, and NumPy's is {twins.exact.shape}")
        if cell not in self._flat and all(_lies_as(own, array) for own in twins[:2]):
            self._flat[cell] = Twins(
                twins.exact.ravel("K"), twins.jittered.ravel("K"), twins.writer
            )
            return
        if cell not in self._flat:
            zeros = np.zeros(cell.size, cell.dtype)
            self._flat[cell] = Twins(zeros, unspecified(zeros), twins.writer)
        if form_of(array).size:
            own = self.get(array)
            own.exact[...], own.jittered[...] = twins.exact, twins.jittered

    def _place_settled(self) -> None:
        for key, (reference, twins) in list(self._selected.items()):
            array = reference()
            if array is not None and selection_of(array) is None:
                del self._selected[key]
                self.put(array, twins)
