"""The program's arrays, as turns on the device get them and give them back.

Turns work on cells of their own, so until those are given back nothing has changed. An array that
cannot move to the device is *borrowed*: it is copied there, and back if it is written.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Hashable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl.graph import Kind
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.access import array_over, cell_of, form_of, offset_of
from pyfuse_cl.handle.base import settled
from pyfuse_cl.handle.form import SCALAR, Form, Role, strided_form
from pyfuse_cl.handle.storage import copy
from pyfuse_cl.handle.transfer import as_array, to_host
from pyfuse_cl.hybrid import storage
from pyfuse_cl.hybrid.device import recorded
from pyfuse_cl.hybrid.policy import is_proxy, the_policy
from pyfuse_cl.hybrid.results import from_device, suits_device
from pyfuse_cl.loops.values import UnsupportedError
from pyfuse_cl.operation import flat_operation
from pyfuse_cl.stream import Cell
from pyfuse_cl.stream.cells import new_cell
from pyfuse_cl.stream.context import current
from pyfuse_cl.stream.flushing import stored
from pyfuse_cl.stream.reading import read
from pyfuse_cl.stream.recording import record
from pyfuse_cl.stream.values import new_value

_policy = the_policy()


@contextlib.contextmanager
def tracing(trace: Any) -> Iterator[None]:
    stream = current.get()
    try:
        current.set(stream.tracing(trace))
        yield
    finally:
        current.set(stream)


def is_on_device(x: Any) -> bool:
    if is_proxy(x):
        storage.merge_part(x._storage)
    return is_proxy(x) and bool(x._storage.on_device)


def host_array(x: Any) -> NDArray[Any]:
    """NumPy's own array of numbers."""
    array: NDArray[Any] = storage.exported(x) if is_proxy(x) else x
    if type(array) is not np.ndarray or array.dtype.kind not in "biufc" or not array.ndim:
        raise UnsupportedError("an array that has no axes, or no numbers")
    return array


def values_of(x: Any) -> NDArray[Any]:
    """A copy on the host, which leaves the array where it is."""
    with tracing(None):
        return np.array(storage.readable(x) if is_proxy(x) else x)


def copy_of(cell: Cell) -> Cell:
    operation = flat_operation(Kind.MAP, cell.dtype, cell.size, cell.dtype)
    return record(cell.tape, operation, (cell,), (0,))


def width_of(x: Array) -> int:
    """How many of its cell's numbers make an element."""
    return form_of(x).dtype.itemsize // cell_of(x).dtype.itemsize


class Inputs:
    """Those with one memory share a *slot*."""

    def __init__(self, copies: bool) -> None:
        self.objects: list[Any] = []
        self.arrays: list[Array] = []
        self.slots: list[int] = []  # of each array
        self.cells: list[Cell] = []  # of each slot
        self.homes: list[Any] = []  # of each slot: a proxy, or what is borrowed
        self._copies, self._slots = copies, dict[int, int]()

    def add(self, x: Any) -> Array:
        is_number = not (is_proxy(x) or type(x) is np.ndarray)
        moves = is_proxy(x) and storage.reach_device(x._storage)
        key = len(self.objects) if is_number else id(x._storage) if moves else id(x)
        with tracing(None):
            if moves:
                home, array = x, settled(storage.device_side(x))
            elif key in self._slots:
                home, array = None, self.arrays[self.slots.index(self._slots[key])]
            else:
                home = np.array(x) if is_number else host_array(x)
                if not (home.flags.forc and home.size and suits_device(home.dtype)):
                    raise UnsupportedError("an array that NumPy holds, and that has gaps")
                array = recorded(np.asarray, as_array, (home,), {})
                array = copy(array, role=SCALAR) if is_number else array
            if key not in self._slots:
                self._slots[key] = len(self.cells)
                self.cells.append(copy_of(cell_of(array)) if self._copies else cell_of(array))
                self.homes.append(home)
        self.objects.append(x)
        self.slots.append(slot := self._slots[key])
        self.arrays.append(array_over(self.cells[slot], form_of(array), offset_of(array)))
        return self.arrays[-1]

    def signature(self) -> list[Hashable]:
        pairs = zip(self.slots, self.arrays, strict=True)
        return [(slot, form_of(x), offset_of(x), cell_of(x).size) for slot, x in pairs]

    def are_apart(self, written: Collection[int], hosts: list[Any], filled: list[bool]) -> bool:
        """Whether what turns change of the host's memory may be changed, and has no other name."""
        borrowed = [(x, slot in written) for slot, x in enumerate(self.homes) if not is_proxy(x)]
        arrays = [*borrowed, *zip(hosts, filled, strict=True)]
        for place, (x, is_changed) in enumerate(arrays):
            if is_changed and not x.flags.writeable:
                return False
            for other, (y, is_also_changed) in enumerate(arrays if is_changed else ()):
                are_effects = min(place, other) >= len(borrowed) and is_also_changed
                if place != other and not are_effects and np.may_share_memory(x, y):
                    return False
        return True


def private(cell: Cell) -> Cell:
    """A stored copy. Hold the tape's lock."""
    value = new_value(cell.size, cell.dtype, cell.dtype.itemsize)
    value.store(buffer := cell.tape.queue.allocate(value.nbytes))
    cell.tape.queue.copy(stored(cell), buffer, value.nbytes)
    return new_cell(cell.tape, value)


class Outputs:
    """Makes the program's arrays for what a batch has left in `cells`, which began as `inputs`."""

    def __init__(self, inputs: Inputs, cells: list[Cell]) -> None:
        self._inputs, self._cells = inputs, cells
        self._homes: dict[Cell, Any] = dict(zip(cells, inputs.homes, strict=True))
        self._owners: dict[Cell, Form] = {}  # that no variable has been given yet
        pairs = zip(cells, inputs.cells, inputs.homes, strict=True)
        self._copies = [
            (home, read(cell, 0, cell.size))
            for cell, given, home in pairs
            if cell is not given and not is_proxy(home)
        ]

    def array(self, cell: Cell, form: Form, offset: int, whole: Form) -> Any:
        """A new cell's owner has the form `whole`. A small one is NumPy's, as it may have been."""
        if cell not in self._homes:
            fills = whole.size * whole.dtype.itemsize == cell.size * cell.dtype.itemsize
            if not fills or whole.role is not Role.ARRAY or min(whole.strides) < 0:
                whole = strided_form(cell.dtype, (cell.size,), (1,), form.float64, Role.ARRAY)
            owner, is_small = array_over(cell, whole, 0), cell.size < _policy.break_even
            self._homes[cell] = to_host(owner).copy("K") if is_small else from_device(owner)
            self._owners[cell] = whole
        home = self._homes[cell]
        if self._owners.get(cell) is form:
            del self._owners[cell]
            return home
        if is_proxy(home):
            array = array_over(cell_of(home._storage.root), form, offset)
            return storage.on_device_view(home._storage, array, home)
        size = form.dtype.itemsize
        strides = [stride * size for stride in form.strides]
        view: Any = np.ndarray(form.shape, form.dtype, home.ravel("K"), offset * size, strides)
        view.flags.writeable &= form.role is Role.ARRAY
        return view

    def keep(self) -> None:
        """May be repeated, if Ctrl-C breaks in."""
        inputs = self._inputs
        for cell, given, home in zip(self._cells, inputs.cells, inputs.homes, strict=True):
            if is_proxy(home):
                storage.note_use(home._storage, storage.LARGE_USE)
                if cell is not given:
                    home._storage.on_host = False
                    given.assign(cell.value)
        for home, values in self._copies:
            home.ravel("K").view(values.dtype)[:] = values
        _policy.is_busy = True
