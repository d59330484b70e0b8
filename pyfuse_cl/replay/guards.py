"""The state that a traced function could see, as checks that are quick to make again."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from pyfuse_cl.handle import Array
from pyfuse_cl.handle.access import form_of
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.stream.replay import NotReplayableError

MOST_CHECKS = 20_000
SCALARS = (bool, int, float, complex, str, bytes, np.number, np.bool_)

Fetch = Callable[[Any, Any], Any]
_GONE = (LookupError, AttributeError, ValueError)


class Guards:
    """An array follows writes by itself. These notice when anything else changes."""

    def __init__(self) -> None:
        # `fetch(holder, key)` gave an object. They are columns, so that `map` does the work.
        self._links: tuple[list[Fetch], list[Any], list[Any]] = ([], [], [])
        self._objects: list[Any] = []
        self._names: list[str] = []
        self._arrays: list[tuple[Fetch, Any, Any, weakref.ref[Array], object, str]] = []
        self._measures: list[tuple[Callable[[Any], Any], Any, Any, str]] = []

    def link(self, fetch: Fetch, holder: Any, key: Any, name: str) -> Any:
        """What `fetch` gives now, and must give from now on."""
        target = fetch(holder, key)
        if is_array(target):  # An old array must not be kept alive.
            self._arrays.append((fetch, holder, key, weakref.ref(target), form_of(target), name))
        else:
            for column, item in zip(self._links, (fetch, holder, key), strict=True):
                column.append(item)
            self._objects.append(target)
            self._names.append(name)
        self.make_room(0, name)
        return target

    def measure(self, function: Callable[[Any], Any], holder: Any, name: str) -> None:
        """`function(holder)` must stay equal to what it is now."""
        self._measures.append((function, holder, function(holder), name))

    def make_room(self, count: int, name: str) -> None:
        if count + len(self._objects) + len(self._arrays) + len(self._measures) > MOST_CHECKS:
            raise NotReplayableError(f"it can reach over {MOST_CHECKS:,} objects, as in `{name}`")

    def changed(self) -> str | None:
        """The name of something that is not as it was."""
        name = "something that it captured"
        try:
            for function, holder, expected, name in self._measures:
                if function(holder) != expected:
                    return name
            for fetch, holder, key, reference, form, name in self._arrays:
                array = reference()
                if array is None or fetch(holder, key) is not array or form_of(array) is not form:
                    return name
            if all(map(operator.is_, map(operator.call, *self._links), self._objects)):
                return None
            for place, (fetch, holder, key) in enumerate(zip(*self._links, strict=True)):
                name, found = self._names[place], fetch(holder, key)
                if not _is_same(found, self._objects[place]):
                    return name
                self._objects[place] = found
        except _GONE:
            return name
        return None


def _is_same(new: Any, old: Any) -> bool:
    if new is old:
        return True
    if type(new) is not type(old) or hasattr(new, "__dict__") or not isinstance(new, SCALARS):
        return False
    if isinstance(new, float | complex | np.inexact):  # -0.0 is not 0.0, and a NaN is itself
        return np.asarray(new).tobytes() == np.asarray(old).tobytes()
    return bool(new == old)
