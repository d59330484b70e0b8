"""Finds what a loop names, running none of the program's code, and finds it at each entry."""

from __future__ import annotations

import ctypes
import inspect
import operator
import sys
from collections.abc import Callable, Hashable
from types import BuiltinFunctionType, CellType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from pyfuse_cl.loops.printing import PRINTED

MISSING: Any = type("Missing", (), {})()
LOCALS, GLOBALS, ITERATED, FRAME = range(4)  # the first steps
_COPIES_LOCALS = sys.version_info < (3, 13)


class Place(NamedTuple):
    """A variable, an attribute or a dict's item."""

    namespace: int  # a step
    name: Hashable


class MismatchError(Exception):
    """What is there now is not what the kernel was written for."""


class _Class:
    """A class's own attributes, as a dict."""

    def __init__(self, of: type) -> None:
        self.of, self.get = of, vars(of).get

    def __setitem__(self, name: str, value: Any) -> None:
        setattr(self.of, name, value)


class _Cell:
    """A closure's variable, as a dict."""

    def __init__(self, of: CellType) -> None:
        self.of = of

    def get(self, name: str, default: Any) -> Any:
        try:
            return self.of.cell_contents
        except ValueError:
            return default

    def __setitem__(self, name: str, value: Any) -> None:
        self.of.cell_contents = value


def item_of(found: list[Any], holder: Any, name: Hashable) -> Any:
    return holder.get(name, MISSING)


def attribute_of(found: list[Any], holder: Any, name: str) -> Any:
    return getattr(holder, name)


def member_of(found: list[Any], holder: Any, place: int) -> Any:
    return holder[place]


def applied(found: list[Any], holder: Any, function: Callable[[Any], Any]) -> Any:
    return function(holder)


def attributes_of(found: list[Any], holder: Any, _: None) -> Any:
    return _Class(holder) if isinstance(holder, type) else vars(holder)


def closure_of(found: list[Any], function: Any, name: str) -> Any:
    """The frame's own variables, if the cell is one of them."""
    cell, frame = function.__closure__[function.__code__.co_freevars.index(name)], found[FRAME]
    old = _Cell(cell).get(name, MISSING)
    if name not in (*frame.f_code.co_cellvars, *frame.f_code.co_freevars):
        return _Cell(cell)
    try:
        cell.cell_contents = cell
        is_shared = frame.f_locals.get(name) is cell
    finally:
        if old is MISSING:
            del cell.cell_contents
        else:
            cell.cell_contents = old
        frame.f_locals  # noqa: B018  It is a copy, which this renews.
    return found[LOCALS] if is_shared else _Cell(cell)


def pinned(found: list[Any], _: Any, box: Pin) -> Any:
    return box.item


class Pin:
    """An object that has no name, as a key."""

    def __init__(self, item: Any) -> None:
        self.item = item

    def __hash__(self) -> int:
        return id(self.item)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pin) and other.item is self.item


def identity_of(holder: Any) -> int:
    return id(holder.of if type(holder) in (_Class, _Cell) else holder)


def _essence(item: Any) -> Any:
    """What must be the same object at each entry, for what a kernel only names."""
    kind = type(item)
    if kind is FunctionType:
        return item.__code__
    if kind is MethodType or kind is BuiltinFunctionType:
        if kind is BuiltinFunctionType and isinstance(item.__self__, ModuleType | None):
            return item
        return kind, type(item.__self__), item.__name__
    is_itself = issubclass(kind, type | ModuleType) or (callable(item) and not is_heap_class(kind))
    return item if is_itself else kind


def _is_same(now: Any, before: Any) -> bool:
    return now is before or (type(now) is tuple and now == before)


def is_heap_class(kind: type) -> bool:
    """Whether it was written in Python."""
    return bool(kind.__flags__ & (1 << 9)) and not kind.__flags__ & (1 << 8)


def first_steps(frame: FrameType, iterated: dict[Hashable, Any]) -> list[Any]:
    return [frame.f_locals, frame.f_globals, iterated | {PRINTED: []}, frame]


def write_back(frame: FrameType) -> None:
    """Before Python 3.13, `f_locals` is a copy, which a debugger's call puts back."""
    if _COPIES_LOCALS and frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))


def forget_locals(frame: FrameType) -> None:
    """That copy would keep old arrays alive. It stays if the program has it, from `locals()`."""
    if _COPIES_LOCALS and frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        names = frame.f_locals
        if sys.getrefcount(names) <= 3:
            names.clear()


class Reader:
    """A *step* gets one object from an earlier one."""

    def __init__(self, found: list[Any]) -> None:
        self.found = found
        self._steps: dict[tuple[Any, int, Any], int] = {}
        self._guards: dict[int, Any] = {}
        self._namespaces: dict[int, int] = {}  # for each, the first step that gave that object
        self.namespace(GLOBALS)

    def step(self, how: Any, parent: int, key: Any = None) -> int:
        if (how, parent, key) not in self._steps:
            self.found.append(how(self.found, self.found[parent], key))
            self._steps[how, parent, key] = len(self.found) - 1
        return self._steps[how, parent, key]

    def guard(self, step: int) -> Any:
        self._guards[step] = _essence(self.found[step])
        return self.found[step]

    def namespace(self, step: int) -> int:
        """One number for a dict, however it was reached."""
        wanted = identity_of(self.found[step])
        first = (other for other in self._namespaces if identity_of(self.found[other]) == wanted)
        return self._namespaces.setdefault(step, next(first, step))

    @property
    def holders(self) -> list[int]:
        return list(self._namespaces)

    def again(self, found: list[Any]) -> list[Any]:
        guards = self._guards
        try:
            for (how, parent, key), step in self._steps.items():
                found.append(how(found, found[parent], key))
                if step in guards and not _is_same(_essence(found[step]), guards[step]):
                    raise MismatchError
        except (AttributeError, LookupError, TypeError, ValueError):
            raise MismatchError from None
        seen: dict[int, int] = {}
        firsts = [seen.setdefault(identity_of(found[step]), step) for step in self._namespaces]
        if not all(map(operator.eq, firsts, self._namespaces.values())):
            raise MismatchError
        return found
