"""The program's variables, attributes and items, as a traced turn reads and writes them.

Nothing is really written. A *holder* is a dict, a list, or something that acts as a dict.
"""

from __future__ import annotations

import operator
from collections.abc import Hashable
from dataclasses import dataclass, field
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from pyfuse_cl.handle import Array
from pyfuse_cl.handle.base import is_any_array
from pyfuse_cl.hybrid.policy import is_proxy
from pyfuse_cl.loops.reader import MISSING, identity_of, is_heap_class
from pyfuse_cl.loops.values import UnsupportedError
from pyfuse_cl.scipy.coverage import module_of
from pyfuse_cl.turns.arrays import Inputs, host_array, is_on_device, values_of
from pyfuse_cl.turns.host import (
    AHEAD,
    ENTRY,
    LATE,
    NUMBERS,
    HostCode,
    HostValue,
    leaves,
    lists_in,
    sample_of,
)

MOST_ITEMS = 256  # of a container that is taken apart


class StartAgainError(Exception):
    """A lesson was learnt, which changes how the turn is to be traced from its start."""


@dataclass
class Lessons:
    stages: dict[Hashable, int] = field(default_factory=dict)  # of numbers, by path
    sent: set[Hashable] = field(default_factory=set)  # numbers by path, and NumPy's arrays by `id`
    has_masks: bool = False  # among its inputs, as subscripts
    fixes_masks: bool = False  # Whether those must stay as they are, so that their counts are known


def item_of(holder: Any, key: Any) -> Any:
    return holder[key] if type(holder) is list else holder.get(key, MISSING)


def _sharing(*holders: Any) -> tuple[int, ...]:
    firsts: dict[int, int] = {}
    return tuple([firsts.setdefault(identity_of(x), place) for place, x in enumerate(holders)])


def is_host_array(x: Any) -> bool:
    return type(x) is HostValue and type(x.sample) is np.ndarray


class State:
    def __init__(self, code: HostCode, inputs: Inputs, lessons: Lessons) -> None:
        self.code, self.inputs, self.lessons = code, inputs, lessons
        self.numbers: dict[Hashable, Any] = {}  # that it found, by path
        self.arrays: list[HostValue] = []  # what gives each of the `inputs`
        self.hosts: list[HostValue] = []  # NumPy's arrays that stay on the host
        self.masks: set[int] = set()  # places among the `inputs`, of those that are fixed
        self.filled: set[int] = set()  # Those, and lists, that effects change, by `id`
        self._scanned: set[int] = set()  # and those that lines may read anywhere
        self._measured: set[int] = set()
        self._holders: dict[str, HostValue] = {}
        self._before: dict[tuple[int, Hashable], Any] = {}
        self._written: dict[tuple[int, Hashable], tuple[HostValue, Hashable, Any]] = {}

    def _identity(self, holder: HostValue) -> int:
        if holder.stage != ENTRY:
            raise UnsupportedError("an object that differs from turn to turn")
        self._holders[holder.name] = holder
        return identity_of(holder.sample)

    def _place(self, holder: HostValue, key: Hashable) -> tuple[int, Hashable]:
        if type(holder.sample) is list:
            self.code.apply(item_of, holder, key)  # which checks it
            if (key := operator.index(key)) < 0:  # type: ignore[arg-type]
                key += self.code.fixed(self.code.apply(len, holder))
        return self._identity(holder), key

    def read(self, holder: HostValue, key: Hashable) -> Any:
        """`MISSING` if it has no such key."""
        place = self._place(holder, key)
        if place in self._written:
            return self._written[place][2]
        if place not in self._before:
            found = self.code.apply(item_of, holder, key)
            self._before[place] = self.admit(found, (holder.path, key))
        return self._before[place]

    def write(self, holder: HostValue, key: Hashable, value: Any) -> None:
        self._written[self._place(holder, key)] = holder, key, value

    def scan(self, x: HostValue) -> None:
        """Lines read this list or array for themselves."""
        self._scanned |= {self._identity(x)} if type(x.sample) is list else x.roots

    def measure(self, x: HostValue) -> None:
        """A line takes this list's length."""
        self._measured.add(self._identity(x))

    def fill(self, x: HostValue) -> None:
        """Effects change this list or array."""
        self.filled.add(self._identity(x) if type(x.sample) is list else next(iter(x.roots)))

    def send(self, keys: Any, construct: str) -> NoReturn:
        """These are to be on the device from the start, unless that has been tried."""
        if self.lessons.sent.issuperset(keys):
            raise UnsupportedError(construct)
        self.lessons.sent.update(keys)
        raise StartAgainError

    def admit(self, found: HostValue, path: Hashable) -> Any:
        """What stands for an object that the turn has come upon."""
        code, item, found.path = self.code, found.sample, path
        kind = type(item)
        if kind is np.ndarray or is_proxy(item):
            return self._admit_array(found)
        if kind in NUMBERS or kind is str:
            self.numbers[path] = item
            if (stage := self.lessons.stages.get(path, ENTRY)) == ENTRY:
                return code.typed(found)
            number = code.carried(code.typed(found), stage)
            if path in self.lessons.sent:
                number.device = self._admit_to_device(found)
            return number
        if kind is tuple and len(item) <= MOST_ITEMS:
            places = range(code.fixed(code.apply(len, code.typed(found))))
            return tuple(
                [self.admit(code.apply(operator.getitem, found, n), (path, n)) for n in places]
            )
        if kind in (range, slice) or isinstance(item, np.dtype):
            if kind is slice and any([type(x) not in (int, type(None)) for x in leaves(item)]):
                raise UnsupportedError("a slice that holds more than integers")
            return code.fixed(found)
        is_numpys = kind is FunctionType and item.__module__.startswith(("numpy", "pyfuse_cl."))
        is_plain = kind in (list, dict, SimpleNamespace, FunctionType, MethodType, property)
        is_instance = is_heap_class(kind) and not isinstance(item, type | ModuleType)
        is_scipys = kind.__module__.startswith(("builtins", "uarray", "scipy.")) and module_of(item)
        if (is_plain or is_instance) and not (is_numpys or is_scipys or item is MISSING):
            return code.typed(found)
        code.require("{} is {}", found, code.constant(item))
        return item

    def _admit_array(self, found: HostValue) -> Any:
        item, code = found.sample, self.code
        if id(item) in self.lessons.sent or is_on_device(item):
            return self._admit_to_device(found)
        array = code.apply(host_array, found)
        array.path, array.roots = found.path, frozenset({id(item)})
        code.require("{}.dtype == {}", array, array.sample.dtype)
        self.hosts.append(array)
        return array

    def _admit_to_device(self, found: HostValue) -> Array:
        array = self.inputs.add(found.sample)
        self.arrays.append(found)
        return array

    def index(self, x: Any) -> Any:
        """For a subscript's entry. NumPy's array, if it is a mask that is fixed."""
        place = next((n for n, given in enumerate(self.inputs.arrays) if given is x), None)
        if place is None or x.dtype != bool or not x.ndim:
            return x
        self.lessons.has_masks = True
        if not self.lessons.fixes_masks:
            return x
        self.masks.add(place)
        return self.code.fixed(self.code.apply(values_of, self.arrays[place]))

    def changes(self) -> list[tuple[HostValue, Hashable, Any]]:
        """After the turn. It also requires holders to be one object just where they are now."""
        holders, read = list(self._holders.values()), {holder for holder, _ in self._before}
        self.code.fixed(self.code.apply(_sharing, *holders))
        written = {holder for holder, _ in self._written}
        if self.filled & (read | written | self._measured) or self._scanned & written:
            raise UnsupportedError("a list that is both changed and read")
        if both := self.filled & self._scanned:
            self.send(both, "a list that is both changed and read")
        changes = list(self._written.values())
        lists = [id(x) for *_, value in changes for x in lists_in(value)]
        if len(set(lists)) < len(lists):
            raise UnsupportedError("a new list with two names")
        return changes

    def carries(self) -> list[tuple[Any, Any]]:
        """Each number and device array that the turn found, with what the next will find there."""
        pairs: list[tuple[Any, Any]] = []
        for place, before in self._before.items():
            _pair(before, self._written[place][2] if place in self._written else before, pairs)
        pairs = [(old, new) for old, new in pairs if is_any_array(old) or old is not new]
        stages = dict(self.lessons.stages)
        for old, new in pairs:
            if is_host_array(old):
                self.send(old.roots, "an array that stays on the host")
            if type(old) is HostValue and old.path in self.numbers:
                if type(sample_of(new)) is not type(old.sample):
                    raise UnsupportedError("a variable whose type changes")
                is_late = LATE in (old.stage, getattr(new, "stage", ENTRY))
                self.lessons.stages[old.path] = LATE if is_late else AHEAD
            elif not (is_any_array(old) and is_any_array(new)):
                raise UnsupportedError("a variable that is given another object in each turn")
        if stages != self.lessons.stages:
            raise StartAgainError
        return pairs


def _pair(old: Any, new: Any, pairs: list[tuple[Any, Any]]) -> None:
    if type(old) is tuple and type(new) is tuple and len(old) == len(new):
        for first, second in zip(old, new, strict=True):
            _pair(first, second, pairs)
    else:
        pairs.append((old, new))
