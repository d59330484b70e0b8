"""Gives a library NumPy's own arrays, on the same memory, and takes up those that it returns."""

from __future__ import annotations

from collections import deque
from typing import Any

import numpy as np

from pyfuse_cl.hybrid.calls import view_of
from pyfuse_cl.hybrid.results import from_host
from pyfuse_cl.hybrid.storage import exported, is_proxy, lock
from pyfuse_cl.promotion import SCALAR_TYPES

ATOMS = frozenset({*SCALAR_TYPES, str, bytes, type(None), slice, type(...), type, range})
"""The classes of what neither is an array nor holds one."""


def to_numpy(x: Any) -> Any:
    return x.to_numpy() if is_proxy(x) else x


class Handover:
    """The arrays of one call."""

    def __init__(self, with_neighbours: bool = False) -> None:
        self._with_neighbours = with_neighbours
        self._given: list[tuple[Any, Any]] = []  # NumPy's array, and what the user has for it
        self._seen: set[int] = set()

    def give(self, item: Any) -> Any:
        """A list or a dict is changed in place, since the library may keep it or add to it."""
        kind = type(item)
        if kind in ATOMS:
            return item
        if is_proxy(item):
            with lock:
                self._given.append((exported(item, self._with_neighbours), item))
            return self._given[-1][0]
        if kind is np.ndarray:
            self._given.append((item, item))
        elif issubclass(kind, tuple):
            return _rebuilt(item, self.give)
        elif issubclass(kind, (list, dict, deque)) and id(item) not in self._seen:
            self._seen.add(id(item))
            self._give_members(item, kind)
        return item

    def _give_members(self, container: Any, kind: type) -> None:
        base: Any = next(base for base in (dict, list, deque) if issubclass(kind, base))
        members = dict.values(container) if base is dict else base.__iter__(container)
        if ATOMS.issuperset(map(type, members)):
            return
        pairs = dict.items(container) if base is dict else enumerate(base.__iter__(container))
        for key, member in list(pairs):
            if (given := self.give(member)) is not member:
                base.__setitem__(container, key, given)

    def take(self, found: Any) -> Any:
        if type(found) is not np.ndarray:
            return _rebuilt(found, self.take) if issubclass(type(found), tuple) else found
        for given, original in self._given:
            if found is given:
                return original
        for given, original in self._given if found.base is not None else ():
            if found.base is given or found.base is given.base:
                with lock:
                    return view_of(original, found) if is_proxy(original) else found
        return from_host(found)


def _rebuilt(items: Any, convert: Any) -> Any:
    """A tuple, or a named one. Any other subclass may have more to it, and stays as it is."""
    kind = type(items)
    if kind is not tuple and (hasattr(items, "__dict__") or not hasattr(kind, "_make")):
        return items
    if ATOMS.issuperset(map(type, items)):
        return items
    new = [convert(item) for item in items]
    return (
        items if all(a is b for a, b in zip(new, items, strict=True)) else tuple.__new__(kind, new)
    )


def stands_for(x: Any, other: Any) -> bool:
    """Whether a proxy and another array would be one object under `python`."""
    known = None if x._given is None else x._given()
    if is_proxy(other):
        return known is not None and other._given is not None and other._given() is known
    is_its_memory = x._owner is None and other is x._storage.base
    return other is not None and (other is known or is_its_memory)
