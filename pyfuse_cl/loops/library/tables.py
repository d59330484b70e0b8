"""The methods of dicts, sets and deques, over the fields that `mappings.py` gives them."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from typing import Any

from pyfuse_cl.loops.container_functions import is_dict, new_table, truncate
from pyfuse_cl.loops.functions import instead_of
from pyfuse_cl.loops.hashing import hash_of, linked, place_of
from pyfuse_cl.loops.mappings import LIVE


class _Hashed:
    """Entries in the order of their adding, and the address of an index of their hashes."""

    def __init__(self) -> None:
        self._keys: list[Any] = []
        self._ends: list[int] = []
        self._count = self._index = 0

    def _find(self, key: Any, removes: bool = False) -> int:
        code = hash_of(key)
        if self._count:
            if not self._index:
                for n, old in enumerate(self._keys):
                    self._index = linked(self._index, hash_of(old), n)
            if (n := place_of(self._index, code, removes)) >= 0:
                if self._keys[n] != key:  # Two keys with one hash are left to Python.
                    raise KeyError
                if removes:
                    self._ends[n] = len(self._keys)
                    self._count -= 1
                return n
        return -1

    def _add(self, key: Any) -> None:
        """One that was not found."""
        self._index = linked(self._index, hash_of(key), len(self._keys))
        self._keys.append(key)
        self._ends.append(LIVE)
        self._count += 1

    def _remove(self, key: Any) -> None:
        if self._find(key, True) < 0:
            raise KeyError

    def __len__(self) -> int:
        return self._count

    def __contains__(self, key: Any) -> bool:
        return self._find(key) >= 0


class Set(_Hashed):
    def add(self, key: Any) -> None:
        if self._find(key) < 0:
            self._add(key)

    def update(self, keys: Any) -> None:
        if is_dict(keys):  # Python would make room for all of them first.
            raise TypeError
        for key in keys:
            self.add(key)

    def remove(self, key: Any) -> None:
        self._remove(key)

    def discard(self, key: Any) -> None:
        self._find(key, True)


class Dict(_Hashed):
    def __init__(self) -> None:
        _Hashed.__init__(self)
        self._values: list[Any] = []

    def __missing__(self, key: Any) -> Any:
        raise KeyError

    def __getitem__(self, key: Any) -> Any:
        n = self._find(key)
        return self._values[n] if n >= 0 else self.__missing__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if (n := self._find(key)) >= 0:
            self._values[n] = value
        else:
            self._enter(key, value)

    def __delitem__(self, key: Any) -> None:
        self._remove(key)

    def _enter(self, key: Any, value: Any) -> Any:
        self._add(key)
        self._values.append(value)
        return value

    def get(self, key: Any, default: Any = None, /) -> Any:
        n = self._find(key)
        return self._values[n] if n >= 0 else default

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        n = self._find(key)
        return self._values[n] if n >= 0 else self._enter(key, default)

    def pop(self, key: Any, *default: Any) -> Any:
        if (n := self._find(key, True)) >= 0:
            return self._values[n]
        (found,) = default
        return found


class PlainDict(Dict):
    def copy(self) -> Any:
        return {self._keys[n]: self._values[n] for n, end in enumerate(self._ends) if end == LIVE}

    def update(self, other: Any, /) -> None:
        for key, value in other.items():
            self[key] = value


class DefaultDict(Dict):
    def __init__(self, factory: Any) -> None:
        Dict.__init__(self)
        self._factory = factory

    def __missing__(self, key: Any) -> Any:
        value = self._factory()
        self[key] = value
        return value


class Counts(Dict):
    def __missing__(self, key: Any) -> Any:
        return 0


class Deque:
    def __init__(self, most: Any) -> None:
        self._values: list[Any] = []
        self._first, self._changes, self._most = 0, 0, most

    def __len__(self) -> int:
        return len(self._values) - self._first

    def __getitem__(self, place: Any) -> Any:
        return self._values[range(self._first, len(self._values))[place.__index__()]]

    def append(self, item: Any) -> None:
        self._values.append(item)
        self._changes += 1
        if self._most is not None and len(self) > self._most:
            self.popleft()

    def extend(self, items: Any) -> None:
        for item in list(items):
            self.append(item)

    def pop(self) -> Any:
        if not len(self):
            raise IndexError
        return self._values.pop()

    def popleft(self) -> Any:
        values, first = self._values, self._first + 1
        found = values[first - 1]
        if 2 * first > len(values):
            for n in range(first, len(values)):
                values[n - first] = values[n]
            truncate(values, len(values) - first)
            first = 0
        self._first, self._changes = first, self._changes + 1
        return found

    def clear(self) -> None:
        self._values.clear()
        self._first = 0


STAND_INS: dict[type, type] = {
    dict: PlainDict,
    defaultdict: DefaultDict,
    Counter: Counts,
    set: Set,
    frozenset: Set,
    deque: Deque,
}


@instead_of(set)
def set_of(items: Any = (), /) -> Any:
    found = new_table(set)
    found.update(items)
    return found


@instead_of(dict)
def dict_of(pairs: Any = (), /) -> Any:
    return {key: value for key, value in (pairs.items() if is_dict(pairs) else pairs)}  # noqa: C416


@instead_of(defaultdict)
def defaultdict_of(factory: Any, /) -> Any:
    if not callable(factory):
        raise TypeError
    return new_table(defaultdict, factory)


@instead_of(deque)
def deque_of(iterable: Any = (), maxlen: Any = None) -> Any:
    if maxlen is not None and (type(maxlen) is not int or maxlen < 0):
        raise ValueError
    found = new_table(deque, maxlen)
    found.extend(iterable)
    return found
