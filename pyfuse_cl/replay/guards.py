"""Notices when a name that led a traced function to an array comes to mean another one."""

from __future__ import annotations

import functools
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Set
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from pyfuse_cl.handle import Array
from pyfuse_cl.handle.pairs import real_cell
from pyfuse_cl.random import Generator
from pyfuse_cl.stream import Cell

MOST_OBJECTS = 20_000
_OPAQUE_PACKAGES = ("pyfuse_cl", "numpy")

_Link = tuple[Callable[[Any, Any], Any], Any, Any]
"""`fetch(holder, key)` gives the next object on a path."""


def _item(holder: Any, key: Any) -> Any:
    return holder[key]


class Guards:
    """The links from a function and its arguments to the arrays that it captured.

    A cell follows writes by itself. These catch `weights = other`, and edits to NumPy arrays.
    """

    def __init__(self, roots: Iterable[Any], cells: Set[Cell], made: Set[Cell], host: bool) -> None:
        """`made` are the cells that the call created, and `host` says that it copied host data."""
        self.reaches_made = False
        self._links: list[tuple[_Link, Callable[[], Any]]] = []
        self._snapshots: list[tuple[np.ndarray[Any, Any], bytes]] = []
        found, parents = _explore(roots)
        wanted: list[Any] = []
        for target in found:
            if type(target) is Array:
                self.reaches_made |= real_cell(target).storage in made
                if real_cell(target).storage in cells:
                    wanted.append(target)
            elif isinstance(target, Generator):
                wanted.append(target)
            elif host and isinstance(target, np.ndarray) and not target.dtype.hasobject:
                self._snapshots.append((target, target.tobytes()))
                wanted.append(target)
        seen = {id(target) for target in wanted}
        while wanted:
            target = wanted.pop()
            expected = (
                weakref.ref(target) if type(target) is Array else functools.partial(_same, target)
            )
            for parent, link in parents.get(id(target), ()):
                self._links.append((link, expected))
                if type(parent) in (list, dict):  # one more layer in a list is another model
                    self._links.append(((_length, parent, len(parent)), _true))
                if id(parent) not in seen:
                    seen.add(id(parent))
                    wanted.append(parent)

    def hold(self) -> bool:
        try:
            for (fetch, holder, key), expected in self._links:
                if fetch(holder, key) is not expected():
                    return False
        except (LookupError, AttributeError, ValueError):
            return False
        return not self._snapshots or all(a.tobytes() == saved for a, saved in self._snapshots)


def _same(target: Any) -> Any:
    return target


def _true() -> bool:
    return True


def _length(holder: Any, length: int) -> bool:
    return len(holder) == length


def _explore(roots: Iterable[Any]) -> tuple[list[Any], dict[int, list[tuple[Any, _Link]]]]:
    """Objects in reach, nearest first, and for each the objects that link to it."""
    found = {id(root): root for root in roots}
    parents: dict[int, list[tuple[Any, _Link]]] = {}
    names: set[str] = set()
    queue = deque(found.values())
    while queue and len(found) < MOST_OBJECTS:
        parent = queue.popleft()
        for link in _links(parent, names):
            try:
                child = link[0](*link[1:])
            except (LookupError, AttributeError, ValueError):
                continue
            if not isinstance(child, str | bytes | int | float | None):
                parents.setdefault(id(child), []).append((parent, link))
                if id(child) not in found:
                    found[id(child)] = child
                    queue.append(child)
    return list(found.values()), parents


def _links(parent: Any, names: set[str]) -> Iterator[_Link]:
    """Modules and classes are followed only through the `names` that the code met so far uses."""
    owner = (
        parent.__name__
        if isinstance(parent, ModuleType)
        else getattr(type(parent), "__module__", "")
    )
    if isinstance(parent, FunctionType):
        owner = parent.__module__ or ""
    if str(owner).split(".")[0] in _OPAQUE_PACKAGES and not hasattr(parent, "__wrapped__"):
        return
    if isinstance(parent, FunctionType):
        own = _names(parent.__code__)
        names |= own
        yield from ((_item, parent.__globals__, name) for name in own)
        yield from ((getattr, cell, "cell_contents") for cell in parent.__closure__ or ())
        yield from ((getattr, parent, name) for name in ("__defaults__", "__kwdefaults__"))
    elif isinstance(parent, MethodType):
        yield from ((getattr, parent, name) for name in ("__func__", "__self__"))
    elif isinstance(parent, functools.partial):
        yield from ((getattr, parent, name) for name in ("func", "args", "keywords"))
    elif isinstance(parent, ModuleType | type):
        used = (names | {"__call__"}) & vars(parent).keys()
        yield from ((_item, vars(parent), name) for name in used)
    elif isinstance(parent, list | tuple | dict):
        keys = list(parent) if isinstance(parent, dict) else range(len(parent))
        yield from ((_item, parent, key) for key, _ in zip(keys, range(MOST_OBJECTS), strict=False))
    else:
        yield getattr, parent, "__class__"
        fields = getattr(parent, "__dict__", None)
        if isinstance(fields, dict):
            yield from ((_item, fields, name) for name in list(fields))
        for kind in type(parent).__mro__:
            slots = vars(kind).get("__slots__", ())
            yield from ((getattr, parent, name) for name in slots if name != "__weakref__")


def _names(code: CodeType) -> set[str]:
    nested = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*nested)
