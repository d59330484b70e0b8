"""Translates names and displays."""

from __future__ import annotations

import ast
import builtins
import functools
import itertools
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from pyfuse_cl.loops import containers, library, reader, scalars, sources
from pyfuse_cl.loops.functions import INTRINSICS
from pyfuse_cl.loops.inputs import Inputs, StartAgainError
from pyfuse_cl.loops.reader import Pin, Place
from pyfuse_cl.loops.values import (
    NONE,
    PYTHON_KINDS,
    Items,
    Known,
    Number,
    Slice,
    Transient,
    UnsupportedError,
    Value,
    constant,
    known,
    tuple_of,
)


@dataclass(frozen=True)
class Scope:
    """The frame that holds the loop, or one call inside it."""

    path: tuple[Any, ...]  # the calls that led here
    names: frozenset[str]  # of its own variables
    qualname: str
    file: str | None  # None in our own functions, whose lines are their caller's
    globals: int  # a namespace
    function: int | None = None  # the step of the function that it is a call of
    parent: Scope | None = None  # that it was written inside
    exit: str | None = None  # the label that `return` goes to


@dataclass(frozen=True)
class Closure(Transient):
    """A function that was defined inside the loop."""

    node: sources.Definition
    scope: Scope = field(compare=False)
    defaults: tuple[Value, ...] = ()


class Expressions(Inputs):
    scope_: Scope

    def inline(self, function: Value, arguments: list[Value], options: dict[str, Value]) -> Value:
        raise NotImplementedError

    def call(self, function: Value, arguments: list[Value], options: dict[str, Value]) -> Value:
        raise NotImplementedError

    def value(self, node: ast.expr) -> Value:
        method = getattr(self, f"_of_{type(node).__name__}", None)
        if method is None:
            raise UnsupportedError(f"`{ast.unparse(node)[:40]}`")
        return method(node)  # type: ignore[no-any-return]

    # Names

    def mangled(self, name: str) -> str:
        """As Python spells a private name inside a class."""
        if not name.startswith("__") or name.endswith("__"):
            return name
        pairs = itertools.pairwise(self.scope_.qualname.split("."))
        owner = ["", *[a for a, b in pairs if "<locals>" not in (a, b)]][-1].lstrip("_")
        return f"_{owner}{name}" if owner else name

    def key_of(self, name: str) -> Hashable:
        self.stop_if(self.mangled(name) != name, f"the private variable `{name}`")
        scope = self.scope_
        while name not in scope.names and scope.parent:
            scope = scope.parent
        if name in scope.names:
            return (
                (scope.path, name)
                if scope.path
                else Place(self.reader.namespace(reader.LOCALS), name)
            )
        if scope.function and name in self.reader.found[scope.function].__code__.co_freevars:
            return Place(
                self.reader.namespace(self.reader.step(reader.closure_of, scope.function, name)),
                name,
            )
        return Place(scope.globals, name)

    def _of_Name(self, node: ast.Name) -> Value:
        if node.id == ".FROZEN":
            return self.pinned(library.python.frozen)
        key = self.key_of(node.id)
        as_global = Place(self.scope_.globals, node.id)
        if key == as_global and node.id in vars(builtins) and not self.exists(as_global):
            key = Place(self.namespace_of(self.pinned(builtins)), node.id)
        value = self.read(key, node.id)
        if (
            self.scope_.file is None
            and isinstance(key, Place)
            and node.id.isupper()
            and isinstance(value, Number)
        ):
            found = self.reader.found[key.namespace][node.id]
            return (
                constant(found) if abs(found) < 2**32 else value
            )  # Addresses differ in each process.
        self.join_lists(value)
        return value

    def pinned(self, item: Any) -> Known:
        return Known((), self.reader.step(reader.pinned, 0, Pin(item)), item)

    def namespace_of(self, x: Known) -> int:
        assert x.step is not None
        is_dict = type(x.item) is dict
        if is_dict and id(x.item) in self.lessons.dicts:
            raise StartAgainError
        return self.reader.namespace(
            x.step if is_dict else self.reader.step(reader.attributes_of, x.step)
        )

    # Displays

    def _of_Constant(self, node: Any) -> Value:
        if type(node.value) is tuple:  # a default
            return tuple_of([self._of_Constant(ast.Constant(x)) for x in node.value])
        return constant(node.value) if type(node.value) in PYTHON_KINDS else known(node.value)

    def _values(self, nodes: list[ast.expr]) -> list[Value]:
        found: list[Value] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items = self.spread(
                    functools.partial(INTRINSICS[tuple], self), self.value(node.value)
                )
                self.stop_if(not isinstance(items, Items), "a `*` whose length varies")
                found += getattr(items, "items", ())
            else:
                found.append(self.value(node))
        return found

    def _of_Tuple(self, node: ast.Tuple | ast.Set | ast.List) -> Value:
        return tuple_of([self.kept(x) for x in self._values(node.elts)])

    def _of_List(self, node: ast.List) -> Value:
        items, origin = tuple([self.kept(x) for x in self._values(node.elts)]), id(node)
        if items and origin not in self.lessons.changed_displays:
            return Items((self.identity(False),), items, list, origin)
        found = containers.new_list(self, len(items))
        for item in items:
            containers.append(self, found, item)
        return found

    def _of_ListComp(self, node: Any, fold: str = "list") -> Value:
        self.stop_if(
            any(isinstance(x, ast.NamedExpr) for x in ast.walk(node)), "`:=` in a comprehension"
        )
        return self.inline(Closure((), sources.as_function(node, fold), self.scope_), [], {})

    def _of_Lambda(self, node: sources.Definition) -> Value:
        self.stop_if(any(node.args.kw_defaults), "that default")
        return Closure(
            (), node, self.scope_, tuple([self.kept(x) for x in self._values(node.args.defaults)])
        )

    def _of_Slice(self, node: ast.Slice) -> Value:
        bounds = [NONE if x is None else self.value(x) for x in (node.lower, node.upper, node.step)]
        as_index = lambda x: x if x == NONE else scalars.as_index(self, x)  # noqa: E731
        return Slice((), tuple([self.spread(as_index, x) for x in bounds]))
