"""Gives a library NumPy's own arrays, on the same memory, and takes up those that it returns."""

from __future__ import annotations

import contextlib
from collections import deque
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.deferring import deferred
from pyfuse_cl.hybrid.addresses import pin_for_good
from pyfuse_cl.hybrid.policy import is_proxy, may_move, the_policy
from pyfuse_cl.promotion import SCALAR_TYPES

if TYPE_CHECKING:
    from pyfuse_cl.hybrid import calls, storage
else:
    calls = deferred("pyfuse_cl.hybrid.calls")
    storage = deferred("pyfuse_cl.hybrid.storage")

ATOMS = frozenset({*SCALAR_TYPES, str, bytes, type(None), slice, type(...), type, range})
"""The classes of what neither is an array nor holds one."""

MOST_SEARCHED = 1000  # members of a container with no array, after which none is expected
_CONTAINERS = (dict, list, deque)
_policy = the_policy()


def to_numpy(x: Any) -> Any:
    return x.to_numpy() if is_proxy(x) else x


def with_neighbours(x: Any) -> Any:
    """For what may reach beyond a view, into the rest of its memory."""
    if type(x) is np.ndarray and x.base is not None and _policy.proxy_class is not None:
        with storage.lock:
            for each in storage.storages():
                if each.base is x.base:
                    storage.merge_part(each)
    return to_numpy(x)


class Handover:
    """The arrays of one call. Code that `takes_addresses` may reach anywhere, and at any time."""

    def __init__(self, takes_addresses: bool = False) -> None:
        self._takes_addresses = takes_addresses
        self.given: list[tuple[Any, Any]] = []  # NumPy's array, and what the user has for it
        self._seen: set[int] = set()
        self._swapped: list[tuple[Any, Any, Any, Any]] = []  # container, key, new and old member

    def give(self, item: Any) -> Any:
        """A list or a dict is changed in place, since the library may keep it or add to it."""
        kind = type(item)
        if kind in ATOMS:
            return item
        if is_proxy(item) or kind is np.ndarray or self._addresses_a_subclass(kind):
            array = item
            if is_proxy(item):
                with storage.lock:
                    array = storage.exported(item, self._takes_addresses)
            if self._takes_addresses:
                pin_for_good(array)
            self.given.append((array, item))
            return array
        if issubclass(kind, tuple):
            return _rebuilt(item, self.give)
        if issubclass(kind, _CONTAINERS) and id(item) not in self._seen:
            self._seen.add(id(item))
            self._give_members(item)
        return item

    def _addresses_a_subclass(self, kind: type) -> bool:
        return self._takes_addresses and issubclass(kind, np.ndarray)

    def _give_members(self, container: Any) -> None:
        base, before = _base_of(container), len(self.given)
        members = dict.values(container) if base is dict else base.__iter__(container)
        if ATOMS.issuperset(map(type, islice(members, MOST_SEARCHED))):
            return
        swaps = []
        pairs = dict.items(container) if base is dict else enumerate(base.__iter__(container))
        for count, (key, member) in enumerate(pairs):
            if count == MOST_SEARCHED and len(self.given) == before:
                return
            if (new := self.give(member)) is not member:
                swaps.append((container, key, new, member))
        for _, key, new, _ in swaps:
            base.__setitem__(container, key, new)
        self._swapped += swaps

    def take(self, found: Any) -> Any:
        """The call's result. The user's containers get their own members back, unless it is an
        object that keeps them."""
        kept = set(map(id, getattr(found, "__dict__", {}).values())) if self._swapped else ()
        for container, key, new, member in self._swapped:
            base = _base_of(container)
            with contextlib.suppress(LookupError):
                if id(container) not in kept and base.__getitem__(container, key) is new:
                    base.__setitem__(container, key, member)
        self._swapped.clear()
        if type(found) is not np.ndarray:
            return _rebuilt(found, self.take) if issubclass(type(found), tuple) else found
        if _policy.proxy_class is None and not may_move(found):
            return found
        with storage.lock:
            return calls.taken_up(found, self.given)


def _base_of(container: Any) -> Any:
    """Whose methods run none of a subclass's code."""
    return next(base for base in _CONTAINERS if issubclass(type(container), base))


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
