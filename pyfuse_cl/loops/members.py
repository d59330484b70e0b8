"""Translates subscripts and attributes."""

from __future__ import annotations

import abc
import ast
import dataclasses
import functools
import operator
from collections.abc import Callable
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from pyfuse_cl.loops import (
    array_functions,
    containers,
    functions,
    indexing,
    library,
    reader,
    scalars,
)
from pyfuse_cl.loops.arrays import Grid
from pyfuse_cl.loops.functions import INTRINSICS, REWRITTEN
from pyfuse_cl.loops.inputs import GENERATORS, is_plain_class
from pyfuse_cl.loops.operators import Operators, is_instance
from pyfuse_cl.loops.reader import MISSING, Place
from pyfuse_cl.loops.values import (
    NONE,
    UNSET,
    Items,
    Known,
    Letter,
    Method,
    Number,
    Sequence,
    Stored,
    Strided,
    UnsupportedError,
    Value,
    constant,
    integer,
    known,
    name_of,
    options,
    tuple_of,
)

MOST_KEYS = 32


class Members(Operators):
    def index(self, node: ast.expr) -> list[Value]:
        """A tuple's entries apart, so that each may have several types."""
        return self._values(node.elts) if isinstance(node, ast.Tuple) else [self.value(node)]

    def entries(self, given: tuple[Value, ...], is_tuple: bool) -> list[Any]:
        """Of an array's index."""
        if not is_tuple and isinstance(given[0], Items) and given[0].kind is tuple:
            given = given[0].items
        return [
            containers.to_array(self, x)
            if isinstance(x, Items | Stored | Sequence)
            else containers.as_one_index(self, x)
            for x in given
        ]

    def subscripted(self, node: ast.Subscript) -> list[Value]:
        """The container, and then the index."""
        container, given = self.value(node.value), self.index(node.slice)
        if any(containers.is_mapping(x) or is_instance(x) for x in options(container)):
            return [container, *given]
        return [container, *[containers.as_one_index(self, x) for x in given]]

    def is_fixed_key(self, x: Value, key: Value) -> bool:
        """Whether this dict's item is a variable or a field of its own."""
        if isinstance(x, Known):
            is_literal = isinstance(key, Known) and key.step is None
            return is_literal or getattr(key, "constant", None) is not None
        return containers.field_name(self, x, key) is not None

    def item_place(self, x: Known, key: Value) -> Place:
        return Place(self.namespace_of(x), self.fixed(key))

    def has_key(self, x: Any, key: Value) -> Number:
        if not self.is_fixed_key(x, key):
            return self._truth(self.special("__contains__", x, key) or NONE)
        if isinstance(x, Stored):
            value = containers.attribute(self, x, self.fixed(key))
            return functions.scalar(self.spread(lambda one: constant(one != UNSET), value))
        place = self.item_place(x, key)
        if is_there := self.exists(place):
            self.reader.step(reader.member_of, *place)  # which an entry without it cannot take
        return constant(is_there)

    def as_instance(self, x: Any) -> Any:
        """A table has the methods of its stand-in."""
        if not containers.is_mapping(x):
            return x
        table = containers.as_table(self, x)
        return dataclasses.replace(table, kind=library.tables.STAND_INS[table.kind])

    def has_method(self, kind: type, name: str) -> bool:
        return self.inherited(name, kind)[0] is not None

    def special(self, name: str, x: Value, *arguments: Value) -> Value | None:
        """Calls a method of an instance or a table, if it is one and has that."""
        x = self.as_instance(x)
        if not is_instance(x) or not self.has_method(functions.type_of(x), name):
            return None
        found = self.call(self._class_attribute(name, functions.type_of(x), x), [*arguments], {})
        is_refused = any(getattr(one, "item", None) is NotImplemented for one in options(found))
        self.stop_if(is_refused, "`NotImplemented`")
        return found

    def by_key(self, name: str, is_tuple: bool, x: Value, given: Any, *rest: Value) -> Value:
        """A subscript of an instance or a table."""
        key = tuple_of(map(self.kept, given)) if is_tuple else given[0]
        found = self.special(name, x, key, *rest)
        if found is None:
            raise UnsupportedError(f"that subscript of {name_of(x)}")
        return found

    def subscript(self, is_tuple: bool, container: Value, *given: Value) -> Value:
        if isinstance(container, Grid):
            x = functions.array(self, container)
            return self.spread(
                lambda *entries: indexing.get(self, x, entries), *self.entries(given, is_tuple)
            )
        if isinstance(container, Known) and (container.item is np.r_ or container.item is np.c_):
            self.stop_if(not is_tuple, "that use of `r_` or `c_`")
            self.lessons.namespaces.add("numpy")
            is_row = constant(container.item is np.r_)
            return self.call(self.pinned(library.shapes.in_a_row), [is_row, *given], {})
        if containers.is_mapping(container) and not is_tuple:
            key = given[0]
            if self.is_fixed_key(container, key):
                name = self.fixed(key)
                if isinstance(container, Known):
                    return self.read(self.item_place(container, key), name)
                return self.when_set(containers.attribute(self, container, name), name)  # type: ignore[arg-type]
            if isinstance(container, Known) and _is_small(container.item, key):
                return self._looked_up(container, key)
        if containers.is_mapping(container) or is_instance(container):
            return self.by_key("__getitem__", is_tuple, container, given)
        self.stop_if(is_tuple, f"a tuple as the index of {name_of(container)}")
        return containers.get(self, container, given[0])

    def _looked_up(self, table: Known, key: Value) -> Value:
        """In a small dict. A key that it lacks now stops the kernel."""
        choices = [known(x) if type(x) is str else constant(x) for x in table.item]
        tests = [scalars.truth(self._truth(self.operate(operator.eq, key, x))) for x in choices]
        self.stop_if(f"!({' || '.join(map(str, tests))})", "a key that is not there")
        arms = [functools.partial(self.subscript, False, table, x) for x in choices]
        return self.choose(list(zip(tests, arms, strict=True)))

    def _of_Subscript(self, node: ast.Subscript) -> Value:
        get = functools.partial(self.subscript, isinstance(node.slice, ast.Tuple))
        return self.on_item(get, *self.subscripted(node))

    def _of_Attribute(self, node: ast.Attribute) -> Value:
        get = functools.partial(self.attribute, self.mangled(node.attr))
        self.join_lists(found := self.spread(get, self.value(node.value)))
        return found

    def attribute(self, name: str, x: Value) -> Value:
        if isinstance(x, Known) and not containers.is_mapping(x):
            return self._attribute_of_known(name, x)
        if isinstance(x, Stored) and is_instance(x):
            return self._attribute_of_instance(
                name, x, x.kind, lambda: containers.attribute(self, x, name)
            )
        kind = functions.type_of(x)
        self.stop_if(not hasattr(kind, name), f"`{name}` of {name_of(x)}")
        if name in ("real", "imag"):
            return array_functions.part_of(name == "imag", self, x)
        if name in ("shape", "ndim", "size") or (name == "T" and isinstance(x, Grid)):
            return INTRINSICS[np.transpose if name == "T" else getattr(np, name)](self, x)
        if name == "itemsize" and isinstance(x, Grid):
            return constant(x.dtype.itemsize)
        if name == "strides" and isinstance(x, Strided) and self.scope_.file is None:
            return tuple_of(
                map(integer, x.strides)
            )  # which may not be NumPy's where an extent is 1
        if name == "dtype":
            return known(getattr(x, name))
        self.stop_if(not callable(getattr(kind, name)), f"`{name}` of {name_of(x)}")
        return Method((), name, x)

    def _attribute_of_known(self, name: str, x: Known) -> Value:
        item = x.item
        if isinstance(item, np.dtype) and name in ("kind", "type"):
            return known(getattr(item, name))
        if type(item) is np.finfo and name in ("eps", "tiny", "max", "min"):
            return constant(getattr(item, name))
        if type(item) in GENERATORS or isinstance(item, np.ufunc):
            return Method((), name, x)
        if f"{type(item).__name__}.{name}" in REWRITTEN and type(item).__module__.startswith(
            "scipy."
        ):
            return Method((), f"{type(item).__name__}.{name}", x)
        if type(item) is ModuleType:
            return self.read(Place(self.namespace_of(x), name), name)
        if item is np.ndarray and callable(getattr(item, name, None)):
            return Method((), name, x)
        if type(item) in (type, abc.ABCMeta) and is_plain_class(item):
            return self._class_attribute(name, item, None)
        has_variables = is_plain_class(type(item)) or type(item) is SimpleNamespace
        self.stop_if(x.step is None or not has_variables, f"`{name}` of {name_of(x)}")
        place = Place(self.namespace_of(x), name)
        return self._attribute_of_instance(
            name, x, type(item), lambda: self.read(place, name) if self.exists(place) else UNSET
        )

    def inherited(self, name: str, kind: type, after: Any = None) -> tuple[Place | None, Any]:
        """Where a class or a base has an attribute, and what it is."""
        for base in kind.__mro__[kind.__mro__.index(after) + 1 if after else 0 : -1]:
            place = Place(self.namespace_of(self.pinned(base)), name)
            if self.exists(place):
                return place, vars(base).get(name, MISSING)
        return None, MISSING

    def _attribute_of_instance(
        self, name: str, x: Value, kind: type, own: Callable[[], Value]
    ) -> Value:
        place, item = self.inherited(name, kind)
        found = UNSET if hasattr(type(item), "__set__") else own()
        if UNSET not in options(found) or (place is None and found != UNSET):
            return self.when_set(found, name)
        return self.spread(
            lambda one: self._class_attribute(name, kind, x) if one == UNSET else one, found
        )

    def set_attribute(self, name: str, value: Value, x: Value) -> Value:
        raise NotImplementedError

    def _class_attribute(
        self, name: str, kind: type, instance: Value | None, after: Any = None
    ) -> Value:
        place, item = self.inherited(name, kind, after)
        if place is None:
            raise UnsupportedError(f"the attribute `{name}`")
        step = self.reader.step(reader.item_of, *place)
        if type(item) in (staticmethod, classmethod) or (type(item) is property and instance):
            self.reader.guard(self.reader.step(reader.applied, step, type))
            inner = self.named_at(
                self.reader.step(
                    reader.attribute_of, step, "fget" if type(item) is property else "__func__"
                )
            )
            if type(item) is property:
                return self.call(inner, [instance or NONE], {})
            return inner if type(item) is staticmethod else Method((), inner, self.pinned(kind))
        self.stop_if(
            hasattr(type(item), "__get__") and type(item) is not FunctionType,
            f"the attribute `{name}`",
        )
        found = self.read(place, name)
        return Method((), found, instance) if instance and type(item) is FunctionType else found


def _is_small(table: dict[Any, Any], key: Value) -> bool:
    """Whether to compare the key with each of the dict's, so that turns can run side by side."""
    kind = str if isinstance(key, Letter) else int if isinstance(key, Number) else None
    return 0 < len(table) <= MOST_KEYS and all(type(x) is kind for x in table)
