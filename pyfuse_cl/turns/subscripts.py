"""The subscripts of a traced turn's arrays. One that moves from turn to turn *shifts* offsets."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.access import array_over, cell_of, form_of, offset_of
from pyfuse_cl.handle.base import is_any_array, settled
from pyfuse_cl.stream.trace import LoggedOp
from pyfuse_cl.turns.arrays import width_of
from pyfuse_cl.turns.host import (
    AHEAD,
    ENTRY,
    NUMBERS,
    HostValue,
    fingerprint,
    leaves,
    mapped,
    sample_of,
    stage_of,
)
from pyfuse_cl.turns.operations import Operations
from pyfuse_cl.turns.state import is_host_array


def _position(entry: Any, extent: int, count: int, step: int) -> int:
    """Where an integer or a slice starts, if it picks so many with that step."""
    picked = range(extent)[entry]
    if type(entry) is not slice:
        return int(picked)
    if (len(picked), picked.step) != (count, step):
        raise ValueError
    return int(picked.start)


def _shift(shift: int, position: int, traced: int, stride: int) -> int:
    return shift + (position - traced) * stride


def is_basic(entry: Any) -> bool:
    sample = sample_of(entry)
    is_integer = type(sample) is int or isinstance(sample, np.integer)
    return is_integer or type(sample) is slice or sample is None or sample is ...


def _stored(array: Any, value: Any) -> Any:
    """As an assignment to an element converts it, or fails to."""
    element = np.empty(1, array.dtype)
    if isinstance(value, complex | np.complexfloating) and array.dtype.kind != "c":
        raise TypeError
    element[0] = value
    return element[0]


class Subscripts:
    def __init__(self, operations: Operations) -> None:
        self._operations, self.trace = operations, operations.trace
        self.state, self.code = operations.state, operations.code
        self.shifts: dict[int, tuple[int, Any]] = {}  # by stand-in: its cell, and its shift
        self._masks: dict[Any, Array] = {}

    def item(self, x: Any, index: Any) -> Any:
        entries = self._operations.plain(index if type(index) is tuple else (index,))
        if is_host_array(x) and not any(map(is_any_array, leaves(entries))):
            if stage_of(entries) != ENTRY and np.ndim(x.sample[sample_of(entries)]):
                self.state.send(x.roots, "part of an array on the host")
            return self._operations.on_host(operator.getitem, (x, entries), {})
        x, entries = self._shifted(x, entries)
        return self._operations.on_device(operator.getitem, (x, entries), {})

    def assign(self, x: Any, index: Any, value: Any) -> None:
        entries, value = self._operations.plain(
            (index if type(index) is tuple else (index,), value)
        )
        if is_host_array(x):
            is_element = all(map(is_basic, entries)) and not np.ndim(x.sample[sample_of(entries)])
            if x.path is None or not is_element or type(sample_of(value)) not in NUMBERS:
                self.state.send(x.roots, "a write to an array on the host")
            self.code.require("{}[{}] is not None", x, entries)
            self.code.require("{}.ndim == {}", x, x.sample.ndim)
            self.state.fill(x)
            self.code.effect(operator.setitem, x, entries, self.code.apply(_stored, x, value))
        else:
            x, entries = self._shifted(x, entries)
            self._operations.on_device(
                operator.setitem, (x, entries[0] if len(entries) == 1 else entries, value), {}
            )

    def _shifted(self, x: Any, entries: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
        """Where integers or slices vary: a view that moves with them, and the index of it all."""
        if not all(map(is_basic, entries)) or stage_of(entries) != AHEAD:
            entries = tuple(map(self.state.index, entries))
            # Two masks that are at one place in this turn need not be in the next.
            return x, mapped(entries, lambda y: storage.copy(y) if self.shift_of(y) else y)
        samples, code, form = sample_of(entries), self.code, form_of(settled(x))
        has_rest = any([entry is ... for entry in samples])
        view = x[(*samples, *[...] * (not has_rest))]
        shift, axis = self.shift_of(x) or 0, 0
        for entry, sample in zip(entries, samples, strict=True):
            if stage_of(entry) == AHEAD:
                picked = range(form.shape[axis])[sample if type(sample) is slice else slice(0)]
                typed = mapped(entry, lambda y: code.typed(y) if type(y) is HostValue else y)
                at = code.apply(_position, typed, form.shape[axis], len(picked), picked.step)
                stride = form.strides[axis] * width_of(x)
                shift = code.apply(_shift, shift, at, at.sample, stride)
            else:
                self._operations.fixed(entry)
            used = sum([y is not None and y is not ... for y in samples])
            axis += len(form.shape) - used if sample is ... else sample is not None
        stand_in = self.trace.argument(cell_of(x))
        self.shifts[self.trace.number(stand_in)] = self.trace.number(stand_in.storage), shift
        moving = array_over(stand_in, form_of(view), offset_of(view))
        return moving, (...,) if has_rest or view.ndim else ()

    def mask(self, x: Any) -> Any:
        """For a comparison that is an index, and so has no name: the first that must equal it."""
        op = self.trace.log[-1] if is_any_array(x) else None
        if not isinstance(op, LoggedOp) or op.cell != self.trace.number(cell_of(x)):
            return x
        writes = [n for n, old in enumerate(self.trace.log) if getattr(old, "writes", False)]
        key = (op.operation, op.cells, op.offsets, fingerprint(tuple(op.scalars)), *writes[-1:])
        return self._masks.setdefault((form_of(x), key), x)

    def shift_of(self, x: Any) -> Any:
        is_moving = is_any_array(x) and cell_of(x).storage is not cell_of(x)
        return self.shifts[self.trace.number(cell_of(x))][1] if is_moving else None
