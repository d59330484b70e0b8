"""Translates subscripts and attributes."""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from pyfuse_cl.loops import array_functions, containers, functions, indexing, reader, scalars
from pyfuse_cl.loops.arrays import Grid
from pyfuse_cl.loops.expressions import Expressions
from pyfuse_cl.loops.functions import INTRINSICS
from pyfuse_cl.loops.inputs import GENERATORS, SEQUENCES, is_plain_class
from pyfuse_cl.loops.reader import MISSING, Place
from pyfuse_cl.loops.values import (
    NONE,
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
    tuple_of,
)

MOST_KEYS = 32


class Members(Expressions):
    def index(self, node: ast.expr) -> list[Value]:
        """A tuple's entries apart, so that each may have several types."""
        return self._values(node.elts) if isinstance(node, ast.Tuple) else [self.value(node)]

    def entries(self, given: tuple[Value, ...], is_tuple: bool) -> list[Any]:
        """Of an array's index."""
        if not is_tuple and isinstance(given[0], Items) and given[0].kind is tuple:
            given = given[0].items
        return [
            containers.to_array(self, x) if isinstance(x, Items | Stored | Sequence) else x
            for x in given
        ]

    def item_place(self, container: Value, given: tuple[Value, ...]) -> Place | None:
        """In a dict, whose key the kernel must know."""
        if not isinstance(container, Known) or type(container.item) is not dict:
            return None
        self.stop_if(len(given) != 1 or not isinstance(given[0], Known | Number), "that key")
        self.stop_if(
            isinstance(given[0], Number) and given[0].constant is None,
            "a key of a dict that varies",
        )
        return Place(self.namespace_of(container), self.fixed(given[0]))

    def subscript(self, is_tuple: bool, container: Value, *given: Value) -> Value:
        if isinstance(container, Grid):
            x = functions.array(self, container)
            return self.spread(
                lambda *entries: indexing.get(self, x, entries), *self.entries(given, is_tuple)
            )
        is_open = (
            isinstance(given[0], Letter | Number) and getattr(given[0], "constant", None) is None
        )
        if (
            is_open
            and not is_tuple
            and isinstance(container, Known)
            and type(container.item) is dict
        ):
            return self._looked_up(container, given[0])
        if place := self.item_place(container, given):
            return self.read(place, place.name)
        self.stop_if(is_tuple, f"a tuple as the index of {name_of(container)}")
        return containers.get(self, container, given[0])

    def _looked_up(self, table: Known, key: Value) -> Value:
        """In a small dict. A key that it lacks now stops the kernel."""
        keys = [x for x in table.item if type(x) is (str if isinstance(key, Letter) else int)]
        self.stop_if(not 0 < len(keys) <= MOST_KEYS, "a key of a dict that varies")
        choices = [known(x) if type(x) is str else constant(x) for x in keys]
        tests = [scalars.truth(self._truth(self.operate(operator.eq, key, x))) for x in choices]
        self.stop_if(f"!({' || '.join(map(str, tests))})", "a key that is not there")
        arms = [functools.partial(self.subscript, False, table, x) for x in choices]
        return self.choose(list(zip(tests, arms, strict=True)))

    def _of_Subscript(self, node: ast.Subscript) -> Value:
        get = functools.partial(self.subscript, isinstance(node.slice, ast.Tuple))
        return self.spread(get, self.value(node.value), *self.index(node.slice))

    def _of_Attribute(self, node: ast.Attribute) -> Value:
        return self.spread(
            functools.partial(self.attribute, self.mangled(node.attr)), self.value(node.value)
        )

    def attribute(self, name: str, x: Value) -> Value:
        if isinstance(x, Known):
            return self._attribute_of_known(name, x)
        if isinstance(x, Stored) and x.kind not in SEQUENCES:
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
        if type(item) in GENERATORS or isinstance(item, np.ufunc):
            return Method((), name, x)
        if type(item) is ModuleType:
            return self.read(Place(self.namespace_of(x), name), name)
        if type(item) is type and is_plain_class(item):
            return self._class_attribute(name, item, None)
        self.stop_if(x.step is None or not is_plain_class(type(item)), f"`{name}` of {name_of(x)}")
        place = Place(self.namespace_of(x), name)
        return self._attribute_of_instance(
            name, x, type(item), lambda: self.read(place, name) if self.exists(place) else None
        )

    def inherited(self, name: str, kind: type) -> tuple[Place | None, Any]:
        """Where a class or a base has an attribute, and what it is."""
        for base in kind.__mro__[:-1]:
            place = Place(self.namespace_of(self.pinned(base)), name)
            if self.exists(place):
                return place, vars(base).get(name, MISSING)
        return None, MISSING

    def _attribute_of_instance(
        self, name: str, x: Value, kind: type, own: Callable[[], Value | None]
    ) -> Value:
        is_property = hasattr(type(self.inherited(name, kind)[1]), "__set__")
        return (None if is_property else own()) or self._class_attribute(name, kind, x)

    def _class_attribute(self, name: str, kind: type, instance: Value | None) -> Value:
        place, item = self.inherited(name, kind)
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
