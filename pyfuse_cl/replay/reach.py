"""Puts a guard on all the state that a function can reach, or says why that cannot be done.

It follows variables, items, and the attributes that the code met so far names.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib.util
import inspect
import itertools
import operator
import sys
import threading
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from pyfuse_cl.handle import Array
from pyfuse_cl.handle.access import cell_of
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.originals import original_code
from pyfuse_cl.replay.bytecode import BY_NAME, Use, names_used
from pyfuse_cl.replay.guards import Fetch, Guards
from pyfuse_cl.replay.libraries import (
    hides_state,
    is_trusted,
    is_trusted_class,
    reads_the_world,
    slots_of,
)
from pyfuse_cl.stream import Cell
from pyfuse_cl.stream.replay import NotReplayableError

MOST_HOST_BYTES = 2**26
_MOST_COUNTS = 256
_NUMBERS = frozenset({int, float})
_CONSTANTS = frozenset({type(None), type(...), bool, int, float, complex, str, bytes, range})
_CONSTRUCTORS = frozenset({"__init__", "__new__", "__setattr__", "__delattr__"})
_NEVER_IMPLIED = _CONSTRUCTORS | {
    *("__repr__", "__del__", "__init_subclass__", "__post_init__", "__replace__", "__reduce__"),
    *("__reduce_ex__", "__getstate__", "__setstate__", "__getnewargs__", "__annotate_func__"),
}
_WRAPPERS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    types.MethodWrapperType: ("__self__",),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget", "fset", "fdel"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    slice: ("start", "stop", "step"),
}
_KEEPS_ATTRIBUTES = ("collections", "functools", "contextlib", "enum")  # for their code to read
_CACHE = type(functools.cache(len))
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_GETTERS = (operator.attrgetter, operator.methodcaller)
_REFLECTORS = (getattr, hasattr, setattr, delattr, vars, dir, *_GETTERS)
_UNSET = object()


def _slot(holder: Any, slot: types.MemberDescriptorType) -> Any:
    try:
        return slot.__get__(holder)
    except AttributeError:
        return _UNSET


def _contents(cell: types.CellType, _: str) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _UNSET


def _class_of(holder: Any, _: None) -> type:
    return type(holder)


def _host_state(array: np.ndarray[Any, Any]) -> object:
    return array.shape, array.strides, array.dtype, array.tobytes()


def _is_unread(uses: Iterable[Use], value: Any) -> bool:
    """Whether code that uses a value only so cannot learn anything from it, or change an array."""
    for use in uses:
        if use is Use.COUNTED:
            holds = type(value) in _NUMBERS
        elif use is Use.APPENDED:
            holds = type(value) in (list, deque)
        elif use is Use.ITEM_COUNTED and isinstance(value, list | dict):
            counts = value.values() if isinstance(value, dict) else value
            holds = is_trusted_class(type(value)) and len(counts) <= _MOST_COUNTS
            holds = holds and _NUMBERS.issuperset(map(type, counts))
        else:
            holds = False
        if not holds:
            return False
    return True


def _is_constant(item: Any) -> bool:
    if type(item) in (tuple, list):
        return all(map(_is_constant, item))
    return type(item) in _CONSTANTS or isinstance(item, np.dtype | np.number | np.bool_ | type)


class _Namespace:
    """Attributes that get a guard once some code names them."""

    def __init__(self, fetch: Fetch, holder: Any, keys: Mapping[str, Any], name: str) -> None:
        self.fetch, self.holder, self.name = fetch, holder, name
        self.waiting = dict(keys)
        self.implied: set[str] = set()  # Python or a library may use these unasked.
        self.owner: type | None = None
        self.is_compared_whole = False


class Reach:
    """Made before the call, so that the guards also notice what the call itself changes."""

    def __init__(self, function: Callable[..., Any], arguments: Any) -> None:
        self.guards = Guards()
        self.cells: set[Cell] = set()
        self.host_bytes = 0
        self._logs: list[tuple[Any, int, str]] = []
        self._seen: dict[int, Any] = {}
        self._queue: deque[tuple[Any, str]] = deque()
        self._namespaces: list[_Namespace] = []
        self._uses: dict[str, set[Use]] = {}
        self._classes: set[type] = set()
        self._constructed: set[type] = set()
        self._reflects = self._constructs = self._compares = False
        self._meet(function, "the function")
        self._meet(arguments, "an argument")
        while self._queue:
            while self._queue:
                self._visit(*self._queue.popleft())
            constructed = -1
            while constructed < len(self._constructed):
                constructed = len(self._constructed)
                for namespace in list(self._namespaces):
                    self._follow_names(namespace)
        for namespace in self._namespaces:
            for attribute in namespace.waiting.keys() & self._uses.keys():
                place = (namespace.fetch, namespace.holder, namespace.waiting[attribute])
                self._guard_unread(place, self._uses[attribute], f"{namespace.name}.{attribute}")

    def changed(self) -> str | None:
        """After the call: the name of something that it changed, and that a replay would miss."""
        for log, length, name in self._logs:
            newest = getattr(log, "maxlen", None) or max(len(log) - length, 0)
            if not all(map(_is_constant, itertools.islice(reversed(log), newest))):
                return name
        return self.guards.changed()

    def _meet(self, target: Any, name: str) -> None:
        if type(target) not in _CONSTANTS and id(target) not in self._seen:
            self._seen[id(target)] = target
            self._queue.append((target, name))

    def _link(self, fetch: Fetch, holder: Any, key: Any, name: str) -> None:
        self._meet(self.guards.link(fetch, holder, key, name), name)

    def _guard_unread(self, place: tuple[Fetch, Any, Any], uses: set[Use], name: str) -> None:
        fetch, holder, key = place
        self.guards.measure(lambda _: _is_unread(uses, fetch(holder, key)), None, name)
        if Use.APPENDED in uses:
            self._logs.append((log := fetch(holder, key), len(log), name))

    def _follow_names(self, namespace: _Namespace) -> None:
        fetch, holder, waiting = namespace.fetch, namespace.holder, namespace.waiting
        implied = namespace.implied
        if namespace.owner and (self._constructs or namespace.owner in self._constructed):
            implied = implied | _CONSTRUCTORS
        if self._reflects or (self._compares and namespace.is_compared_whole):
            implied = implied | {own for own in waiting if not own.startswith("__")}
        for attribute in sorted(waiting.keys() & (implied | self._uses.keys())):
            value = fetch(holder, waiting[attribute])
            if attribute in implied or not _is_unread(self._uses[attribute], value):
                name = f"{namespace.name}.{attribute}"
                self.guards.link(fetch, holder, waiting.pop(attribute), name)
                self._use(value, set() if attribute in implied else self._uses[attribute], name)
                self._constructs |= type(value) is classmethod

    def _use(self, value: Any, uses: set[Use], name: str) -> None:
        if uses != {Use.COMPARED} or not isinstance(value, type):
            self._meet(value, name)

    def _visit(self, target: Any, name: str) -> None:
        kind = type(target)
        self._reflects |= kind in _GETTERS or any([target is own for own in _REFLECTORS])
        if is_array(target):
            self.cells.add(cell_of(target).storage)
        elif kind is types.FunctionType:
            self._visit_function(target, name)
        elif kind is types.BuiltinFunctionType:
            self._visit_builtin(target, name)
        elif kind in _WRAPPERS:
            for attribute in _WRAPPERS[kind]:
                self._meet(getattr(target, attribute), name)
        elif issubclass(kind, types.ModuleType):
            for own in dir(target) if target.__name__ == "pyfuse_cl" else ():
                getattr(target, own)  # A name that loaded during the call would look like a change.
            self._visit_attributes(vars(target), target.__name__).implied = {"__getattr__"}
            self._visit_class(self.guards.link(_class_of, target, None, name))
        elif target is sys.modules:
            raise NotReplayableError("it looks in `sys.modules`")
        elif issubclass(kind, type):
            trusted = is_trusted_class(target)
            if reads_the_world(target) if trusted else hides_state(target):
                raise _hidden(name, target)
            self._constructed.update(target.__mro__)
            self._visit_class(target)
        elif issubclass(kind, np.ndarray | np.void):
            self._visit_host_array(target, name)
        elif target is not sys.stdout and target is not sys.stderr and kind not in _LOCKS:
            self._visit_instance(target, name)

    def _visit_host_array(self, array: np.ndarray[Any, Any], name: str) -> None:
        if array.dtype.hasobject or getattr(array, "__dict__", None):
            raise _hidden(name, type(array))
        self.host_bytes += array.nbytes
        if self.host_bytes > MOST_HOST_BYTES:
            raise NotReplayableError(f"`{name}` is too large to compare on each call")
        self.guards.measure(_host_state, array, name)

    def _visit_builtin(self, function: Any, name: str) -> None:
        owner = function.__self__
        if owner is not None and not isinstance(owner, types.ModuleType):
            self._meet(owner, name)
        elif not is_trusted(function.__module__ or "builtins") or reads_the_world(function):
            raise NotReplayableError(f"`{name}` may give something else on each call")

    def _visit_function(self, function: Any, name: str) -> None:
        scope = function.__globals__
        if is_trusted(scope.get("__name__")):
            if reads_the_world(function) and not hasattr(function, "__wrapped__"):
                raise NotReplayableError(f"`{name}` may give something else on each call")
            for attribute in ("__wrapped__", "registry"):  # as a jitted function has
                self._meet(getattr(function, attribute, None), name)
            return
        code = self.guards.link(getattr, function, "__code__", name)
        found = names_used(original_code(code, scope))
        if found.obstacle:
            raise NotReplayableError(found.obstacle)
        self._reflects |= found.reflects
        self._constructs |= found.constructs
        self._compares |= found.compares
        for attribute, use in found.attributes:
            self._uses.setdefault(attribute, set()).add(use)
        for variable, uses in found.globals.items():
            self._visit_variable((dict.get, scope, variable), uses)
            if variable not in scope and variable not in BY_NAME:  # whose calls it has read
                self._visit_library_name(function.__builtins__, variable)
        for variable, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if variable != "__class__":  # which `super()` uses
                self._visit_variable((_contents, cell, variable), found.cells.get(variable, set()))
        for attribute in ("__defaults__", "__kwdefaults__"):
            if getattr(function, attribute):
                self._link(getattr, function, attribute, f"a default of {function.__name__}")
        if vars(function):
            self._visit_attributes(vars(function), function.__name__)
        for imported, taken in found.imports:
            self._visit_import(imported, taken, scope)

    def _visit_import(self, imported: str, taken: tuple[str, ...], scope: dict[str, Any]) -> None:
        package = scope.get("__package__") or getattr(scope.get("__spec__"), "parent", None)
        module = imported
        with contextlib.suppress(ImportError):  # The function may never get there, or catch it.
            module = importlib.util.resolve_name(imported, package)
        if module not in sys.modules:
            raise NotReplayableError(f"it imports {module}")
        # `from a import b` falls back on the module `a.b`, and `import a.b` passes through `a`.
        parents = () if taken else itertools.accumulate(module.split(".")[:-1], "{}.{}".format)
        for own in (*parents, module, *[f"{module}.{attribute}" for attribute in taken]):
            self._link(dict.get, sys.modules, own, own)

    def _visit_library_name(self, names: dict[str, Any], name: str) -> None:
        if not callable(names.get(name)):
            self.guards.link(dict.get, names, name, name)
        self._meet(names.get(name), name)

    def _visit_variable(
        self, place: tuple[Fetch, Any, str], paths: set[tuple[Use, tuple[str, ...]]]
    ) -> None:
        fetch, holder, variable = place
        uses = {use for use, _ in paths}
        if uses and _is_unread(uses, fetch(holder, variable)):
            self._guard_unread(place, uses, variable)
            return
        start = self.guards.link(fetch, holder, variable, variable)
        for use, path in paths:
            value, name = start, variable
            for attribute in path:  # `numpy.sum` must not bring in the rest of NumPy.
                if not isinstance(value, types.ModuleType) or not hasattr(value, attribute):
                    break
                name = f"{name}.{attribute}"
                found = getattr(value, attribute)
                if is_trusted(value.__name__) and (callable(found) or inspect.ismodule(found)):
                    value = found
                else:
                    value = self.guards.link(getattr, value, attribute, name)
                path = path[1:]
            if path and isinstance(value, type) and not hides_state(value):
                self._visit_class(value)  # It is not called here.
            else:
                self._use(value, {use}, name)

    def _visit_attributes(self, attributes: Mapping[str, Any], name: str) -> _Namespace:
        self.guards.measure(len, attributes, name)
        keys = {key: key for key in list(attributes) if isinstance(key, str)}
        self._namespaces.append(_Namespace(type(attributes).get, attributes, keys, name))
        return self._namespaces[-1]

    def _visit_class(self, kind: type) -> None:
        for base in kind.__mro__:
            if base not in self._classes and not is_trusted_class(base):
                self._classes.add(base)
                namespace = self._visit_attributes(vars(base), base.__name__)
                namespace.owner = base
                namespace.implied = {
                    attribute
                    for attribute, value in vars(base).items()
                    if attribute.startswith("__") and attribute not in _NEVER_IMPLIED
                    if type(value) is types.FunctionType or type(value) in _WRAPPERS
                } | {"_member_map_"}  # an enumeration's
                self._visit_class(type(base))

    def _visit_instance(self, target: Any, name: str) -> None:
        kind: type = type(target)
        is_own = not is_trusted_class(kind)
        is_container = issubclass(kind, dict | list | tuple | deque | set | frozenset)
        keeps = any(base.__module__ in _KEEPS_ATTRIBUTES for base in kind.__mro__)
        if kind is _CACHE:
            for held in gc.get_referents(target):  # the function, and what it has returned
                if held is not vars(target) and not isinstance(held, type):
                    self._meet(held, name)
        elif kind is np.ufunc or kind.__name__ == "_lru_list_elem":  # It never changes.
            for held in filter(callable, gc.get_referents(target)):  # as from `frompyfunc`
                self._meet(held, name)
        elif kind is types.MappingProxyType:
            self._visit_items(target, name)
        elif issubclass(kind, Iterator) and not is_own:
            raise _hidden(name, kind)
        elif is_own or is_container or keeps or kind is types.SimpleNamespace:
            if hides_state(kind):
                raise _hidden(name, kind)
            if is_container:
                self._visit_items(target, name)
            self._visit_fields(target, name, keeps)
        elif kind.__module__ == "builtins" and not (callable(target) or _is_fixed(target)):
            raise _hidden(name, kind)
        else:  # A library's own object, such as `vectorize`, may hold a function or an array.
            for attribute, value in list(getattr(target, "__dict__", {}).items()):
                if isinstance(value, types.FunctionType | types.MethodType | np.ndarray | Array):
                    self._link(dict.get, vars(target), attribute, name)

    def _visit_fields(self, target: Any, name: str, whole: bool) -> None:
        kind = type(target)
        if not is_trusted_class(kind):
            self.guards.link(_class_of, target, None, name)
            self._visit_class(kind)
        found = []
        if kind.__dictoffset__:
            fields = self.guards.link(object.__getattribute__, target, "__dict__", name)
            found.append(self._visit_attributes(fields, name))
            found[-1].is_compared_whole = isinstance(target, types.SimpleNamespace)
        if slots := {key: own for base in kind.__mro__ for key, own in slots_of(base).items()}:
            slots.pop("__dict__", None)
            found.append(_Namespace(_slot, target, slots, name))
            self._namespaces.append(found[-1])
        for namespace in found if whole else ():
            namespace.implied = set(namespace.waiting)

    def _visit_items(self, container: Any, name: str) -> None:
        guards = self.guards
        guards.make_room(len(container), name)
        if isinstance(container, dict | types.MappingProxyType):
            guards.measure(list, container, name)
            fetch: Fetch = dict.get if isinstance(container, dict) else operator.getitem
            for key in list(container):
                self._meet(key, name)
                self._link(fetch, container, key, f"{name}[{key!r}]" if type(key) is str else name)
        elif isinstance(container, list | deque):
            base: Any = list if isinstance(container, list) else deque
            guards.measure(base.__len__, container, name)
            for place in range(base.__len__(container)):
                self._link(base.__getitem__, container, place, f"{name}[{place}]")
        else:
            if isinstance(container, set):
                guards.measure(list, container, name)
            for place, item in enumerate(container):
                if is_array(item):  # whose shape may be assigned
                    guards.link(tuple.__getitem__, container, place, name)
                self._meet(item, name)


def _is_fixed(target: Any) -> bool:
    """For an object of a built-in class: a mere token, or a descriptor of some class."""
    return type(target).__basicsize__ == object.__basicsize__ or hasattr(type(target), "__get__")


def _hidden(name: str, kind: type) -> NotReplayableError:
    return NotReplayableError(f"`{name}` ({kind.__name__}) has state that cannot be compared")
