"""A kernel works on NumPy's memory. This gives it that for the arrays which may be on a device."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.deferring import deferred
from pyfuse_cl.loops.reader import MismatchError
from pyfuse_cl.loops.records import Host

if TYPE_CHECKING:
    from pyfuse_cl import stream
    from pyfuse_cl.api.creation import from_data as creation
    from pyfuse_cl.handle import access, form
else:
    stream, creation = deferred("pyfuse_cl.stream"), deferred("pyfuse_cl.api.creation.from_data")
    access, form = deferred("pyfuse_cl.handle.access"), deferred("pyfuse_cl.handle.form")


def is_ours(item: Any) -> bool:
    """Whether it is a `pyfuse_cl.Array`."""
    return type(item) is getattr(sys.modules.get("pyfuse_cl.handle.array"), "Array", None)


def is_array(item: Any) -> bool:
    """NumPy's own, one that stands for such under `run`, or ours."""
    kind = type(item)
    return kind is np.ndarray or (
        kind.__module__.startswith("pyfuse_cl.") and hasattr(kind, "to_numpy")
    )


def namesake(function: Any) -> Any:
    """NumPy's function that one of ours matches, or None."""
    module, name = getattr(function, "__module__", None) or "", getattr(function, "__name__", "")
    if module == "pyfuse_cl" or module.startswith(("pyfuse_cl.api.", "pyfuse_cl.linalg.")):
        return vars(np.linalg if module.startswith("pyfuse_cl.linalg") else np).get(name)
    return None


class Residence:
    """For one batch. Our own arrays are copied, with all that shares their storage."""

    def __init__(self, host: Host) -> None:
        self._host, self.device = host, None
        self._copies: dict[Any, Any] = {}  # by storage
        self._flats: dict[int, tuple[Any, Any]] = {}  # by `id`: NumPy's memory, and ours

    def plain(self, item: Any) -> Any:
        """NumPy's scalar, for one of our elements."""
        if not is_ours(item) or not access.is_element(item):
            return item
        self.device = self.device or item.device
        return np.array(item)[()]

    def to_numpy(self, item: Any) -> Any:
        if not is_ours(item):
            return self._host.to_numpy(item)
        shape, cell = item.shape, access.cell_of(item)
        self.device = self.device or item.device
        if type(cell.storage) is not stream.Cell or cell.shared or item.device != self.device:
            raise MismatchError
        if cell.storage not in self._copies:
            flat = self._view(item, cell.dtype, (cell.size,), (1,), 0)
            self._copies[cell.storage] = memory = np.require(np.array(flat), requirements="O")
            self._flats[id(memory)] = memory, flat
        found = np.ndarray(
            shape,
            item.dtype,
            self._copies[cell.storage],
            access.offset_of(item) * item.itemsize * all(shape),
            item.strides,
        )
        found.flags.writeable = item.flags.writeable
        return found

    def _view(
        self, model: Any, dtype: Any, shape: Any, steps: Any, offset: int, is_writable: bool = True
    ) -> Any:
        role = form.ARRAY if is_writable else form.READ_ONLY
        layout = form.strided_form(dtype, shape, steps, access.has_float64(model), role)
        return access.array_over(access.cell_of(model), layout, offset)

    def take_up(self, made: Any, is_ours: bool) -> Any:
        """An array or a NumPy scalar that a kernel made, as the program is to have it."""
        if not is_ours:
            return self._host.take_up(made) if made.base is None else made
        if type(made) is not np.ndarray:
            return creation.asarray(made, device=self.device)[()]
        memory = made if made.base is None else made.base
        if id(memory) not in self._flats:
            self._flats[id(memory)] = (
                memory,
                creation.asarray(memory.ravel("K"), device=self.device, copy=True),
            )
        offset = (made.ctypes.data - memory.ctypes.data) // made.itemsize
        steps = tuple([stride // made.itemsize for stride in made.strides])
        return self._view(
            self._flats[id(memory)][1], made.dtype, made.shape, steps, offset, made.flags.writeable
        )

    def write_backs(self, owners: list[Any]) -> Iterator[tuple[Any, Any, Any]]:
        """For the copies that a kernel may have written: a container, a key and a value."""
        for key in dict.fromkeys(map(id, owners)):
            if key in self._flats:
                memory, flat = self._flats[key]
                yield flat, ..., memory
