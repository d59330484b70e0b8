"""What Python does with the values of a traced turn, apart from its syntax."""

from __future__ import annotations

import functools
import io
import operator
import sys
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from pyfuse_cl.handle.base import is_any_array, settled
from pyfuse_cl.loops import reader
from pyfuse_cl.loops.reader import MISSING
from pyfuse_cl.loops.values import UnsupportedError
from pyfuse_cl.scipy.coverage import is_sparse, multiplies_matrices
from pyfuse_cl.turns.host import (
    ATOMS,
    ENTRY,
    LATE,
    NUMBERS,
    HostValue,
    leaves,
    lists_in,
    sample_of,
    stage_of,
)
from pyfuse_cl.turns.operations import Method, Operations
from pyfuse_cl.turns.state import is_host_array
from pyfuse_cl.turns.subscripts import Subscripts

_LAYOUT = ("dtype", "itemsize", "nbytes", "ndim", "shape", "size")
_HOOKS = ("__getattribute__", "__setattr__")


class Bound(NamedTuple):
    function: Any
    receiver: Any


class Getter(NamedTuple):
    """A property's, which is yet to be called."""

    function: HostValue


def kind_of(x: Any) -> Any:
    return type(x.sample) if type(x) is HostValue else type(x)


def _name_of(x: Any) -> str:
    return "ndarray" if is_any_array(x) else str(kind_of(x).__name__)


def _printed(*items: Any, **options: Any) -> str:
    print(*items, file=(text := io.StringIO()), **options)
    text.getvalue().encode(getattr(sys.stdout, "encoding", None) or "utf-8")
    return text.getvalue()


def _write(text: str) -> None:
    print(text, end="", flush=True)


def _attributes(holder: Any) -> Any:
    return reader.attributes_of([], holder, None)


class Objects:
    def __init__(self, operations: Operations) -> None:
        self.operations, self.state, self.code = operations, operations.state, operations.code
        self.subscripts = Subscripts(operations)
        self.tests_late = False  # Which way a turn goes depends on a number from the device.

    def holder(self, how: Any, *parts: Any) -> HostValue:
        found = self.code.apply(how, *parts)
        found.path = (how, *[x.path if type(x) is HostValue else x for x in parts])
        return found

    def truth(self, x: Any) -> bool:
        if type(x) in (tuple, list):
            return bool(x)
        if kind_of(x) is list:
            x = self.length(x)
        self.tests_late |= stage_of(x) == LATE
        return bool(self.code.fixed(self.operations.call(bool, (x,), {})))

    def length(self, x: Any) -> Any:
        if type(x) in (tuple, list, range, str) or is_any_array(x):
            return len(x)
        if kind_of(x) not in (list, np.ndarray, str, range):
            raise UnsupportedError(f"the length of a `{_name_of(x)}`")
        if kind_of(x) is list:
            self.state.measure(x)
        return self.code.apply(len, x)

    def items(self, x: Any) -> Any:
        if type(x) in (tuple, list, range, str) or isinstance(x, Iterator):
            return iter(x)
        if kind_of(x) in (range, str):
            return iter(self.code.fixed(x))
        return (self.item(x, place) for place in range(self.code.fixed(self.length(x))))

    def item(self, x: Any, index: Any) -> Any:
        kind, state = kind_of(x), self.state
        if type(x) in (tuple, list):
            if stage_of(index) == ENTRY or any(map(is_any_array, leaves(x))):
                return x[self.operations.fixed(index)]
            return self.operations.call(operator.getitem, (x, index), {})
        if kind is list and type(index) is slice:
            return list(self.items(x))[self.operations.fixed(index)]
        if kind is list and stage_of(index) != ENTRY:
            state.scan(x)
            found = self.code.typed(self.code.apply(operator.getitem, x, self._integer(index)))
            if type(found.sample) not in NUMBERS:
                raise UnsupportedError("a list whose items are not numbers")
            return found
        if kind in (list, dict):
            if (found := state.read(x, self.operations.fixed(index))) is MISSING:
                raise UnsupportedError("a missing key")
            return found
        if is_any_array(x) or is_host_array(x):
            return self.subscripts.item(x, index)
        return self.operations.call(operator.getitem, (x, index), {})

    def _integer(self, index: Any) -> Any:
        if kind_of(index) is not int and not issubclass(kind_of(index), np.integer):
            raise UnsupportedError(f"a `{_name_of(index)}` as a list's index")
        return index

    def set_item(self, x: Any, index: Any, value: Any) -> None:
        if is_any_array(x) or is_host_array(x):
            self.subscripts.assign(x, index, value)
        elif type(x) is list:
            x[self.operations.fixed(self._integer(index))] = value
        elif kind_of(x) is list and stage_of(index) != ENTRY:
            self.code.require("[{}[{}]]", x, self._integer(index))
            self._fill(x, operator.setitem, index, value)
        elif kind_of(x) in (list, dict):
            key = self._integer(index) if kind_of(x) is list else index
            self.state.write(x, self.operations.fixed(key), value)
        else:
            raise UnsupportedError(f"an assignment to an item of a `{_name_of(x)}`")

    def _fill(self, x: HostValue, how: Any, *arguments: Any) -> None:
        if any([kind_of(y) not in ATOMS for y in leaves(arguments)]) or lists_in(arguments):
            raise UnsupportedError("a list that keeps an array or a list of each turn")
        self.state.fill(x)
        self.code.effect(how, x, *arguments)

    def _of_class(self, x: HostValue, name: str) -> Any:
        kinds = type(x.sample).__mro__
        self.code.require("type({}).__mro__ is {}", x, self.code.constant(kinds))
        for kind in kinds[:-1] if kinds[0] is not SimpleNamespace else ():
            if not reader.is_heap_class(kind) or vars(kind).keys() & _HOOKS:
                raise UnsupportedError(f"an attribute of a `{_name_of(x)}`")
            if (found := self.state.read(self.holder(_attributes, kind), name)) is not MISSING:
                return found
        return MISSING

    def _is_instance(self, x: Any) -> bool:
        return type(x) is HostValue and (
            kind_of(x) is SimpleNamespace or reader.is_heap_class(kind_of(x))
        )

    def attribute(self, x: Any, name: str) -> Any:
        kind, operations = kind_of(x), self.operations
        if is_any_array(x) and name in _LAYOUT:
            return getattr(x if name == "dtype" else settled(x), name)
        if is_any_array(x) and name in ("T", "real", "imag"):
            return operations.received(getattr(x, name))
        if (kind is np.ndarray or kind in NUMBERS) and name in _LAYOUT:
            return self.code.fixed(self.code.apply(getattr, x, name))
        if (kind is np.ndarray or kind in NUMBERS) and name in ("T", "real", "imag"):
            if kind is np.ndarray:
                self.state.scan(x)
            return self.code.apply(getattr, x, name)
        if is_any_array(x) or kind is np.ndarray or kind in NUMBERS or kind in (list, str):
            return Bound(Method(name), x)
        if name == "dot" and is_sparse(sample_of(x)):
            return Bound(Method(name), x)
        if kind is np.ufunc and name in ("accumulate", "at", "outer", "reduce"):
            return Method(name, x)
        found = MISSING
        if isinstance(x, ModuleType):
            found = self.state.read(self.holder(vars, x), name)
        elif self._is_instance(x) and not name.startswith("__"):
            shared = self._of_class(x, name)
            if kind_of(shared) is property:
                getter = self.holder(getattr, shared, "fget")
                return Getter(self.state.admit(getter, getter.path))
            if kind_of(shared) is FunctionType or not hasattr(kind_of(shared), "__get__"):
                found = self.state.read(self.holder(vars, x), name)
                if found is MISSING:
                    found = Bound(shared, x) if kind_of(shared) is FunctionType else shared
        if found is MISSING:
            raise UnsupportedError(f"`.{name}` of a `{_name_of(x)}`")
        return found

    def set_attribute(self, x: Any, name: str, value: Any) -> None:
        is_plain = self._is_instance(x) and not name.startswith("__")
        if not is_plain or hasattr(kind_of(self._of_class(x, name)), "__set__"):
            raise UnsupportedError(f"an assignment to `.{name}` of a `{_name_of(x)}`")
        self.state.write(self.holder(vars, x), name, value)

    def unbound(self, function: Any, arguments: list[Any]) -> tuple[Any, list[Any]]:
        if kind_of(function) is MethodType:
            parts = [self.holder(getattr, function, name) for name in ("__func__", "__self__")]
            function = Bound(*[self.state.admit(part, part.path) for part in parts])
        if type(function) is Bound:
            return function.function, [function.receiver, *arguments]
        return function, arguments

    def operate(self, name: str, left: Any, right: Any, in_place: bool = False) -> Any:
        if (
            not in_place
            and is_sparse(sample_of(left))
            and multiplies_matrices(getattr(operator, f"__{name}__"), left.sample)
        ):
            return self.operations.sparse_product(left, right)
        if in_place and (is_any_array(left) or is_host_array(left)):
            name = f"i{name}"
        elif in_place and kind_of(left) is list:
            raise UnsupportedError("an operator that changes a list")
        elif type(left) in (tuple, list) and name == "add" and type(right) is type(left):
            return left + right
        elif type(left) in (tuple, list) and name == "mul" and kind_of(right) is int:
            return left * self.code.fixed(right)
        return self.operations.call(getattr(operator, f"__{name}__"), (left, right), {})

    def unary(self, name: str, x: Any) -> Any:
        return self.operations.call(getattr(operator, name), (x,), {})

    def is_none(self, left: Any, right: Any) -> bool:
        """`left is right`, where one is None. A host's value is None in every turn or in none."""
        if left is not None and right is not None:
            raise UnsupportedError("`is`, but for `is None`")
        other = right if left is None else left
        return (self.code.typed(other).sample if type(other) is HostValue else other) is None

    def contains(self, items: Any, x: Any) -> bool:
        if any([kind_of(y) not in ATOMS for y in (x, *leaves(self.operations.plain(items)))]):
            raise UnsupportedError("`in`, but for a list of numbers")
        return self.truth(self.operations.call(operator.contains, (items, x), {}))

    def call(self, function: Any, arguments: list[Any], options: dict[str, Any]) -> Any:
        """Of anything but the user's own functions."""
        first: Any = arguments[0] if arguments else None
        if function is print and options.keys() <= {"sep", "end", "flush"}:
            if any([kind_of(x) not in ATOMS for x in leaves((arguments, options))]):
                raise UnsupportedError("printing an array or an object")
            return self.code.effect(_write, self.code.apply(_printed, *arguments, **options))
        if function == Method("append") and kind_of(first) is list and not options:
            (value,) = arguments[1:]
            return (
                first.append(value)
                if type(first) is list
                else self._fill(first, list.append, value)
            )
        if is_sparse(sample_of(first)) and function == Method("dot") and not options:
            return self.operations.sparse_product(*arguments)
        if function == Method("format") and kind_of(first) is str:
            function = str.format
        elif function == Method("item") and kind_of(first) is np.float64 and len(arguments) == 1:
            function = float
        elif not options and (found := self._built_in(function, arguments)) is not MISSING:
            return found
        arguments = [
            list(x) if isinstance(x, Iterator) and function in (max, min) else x for x in arguments
        ]
        return self.operations.call(function, tuple(arguments), options)

    def _built_in(self, function: Any, arguments: list[Any]) -> Any:
        """Those that only arrange values."""
        if function is slice:
            return slice(*arguments)
        if function is zip:
            return zip(*map(self.items, arguments), strict=False)
        if function is enumerate:
            return enumerate(self.items(arguments[0]), *self.operations.fixed(arguments[1:]))
        if len(arguments) != 1:
            return MISSING
        if function is len:
            return self.length(arguments[0])
        if function in (tuple, list):
            return function(self.items(arguments[0]))
        if function is reversed and kind_of(arguments[0]) in (tuple, range):
            return reversed(list(self.items(arguments[0])))
        if function is sum and not (is_any_array(arguments[0]) or is_host_array(arguments[0])):
            terms = list(self.items(arguments[0]))
            if all([type(term) in NUMBERS for term in sample_of(terms)]):
                return self.operations.call(sum, (terms,), {})  # which may compensate
            return functools.reduce(functools.partial(self.operate, "add"), terms, 0)
        return MISSING
