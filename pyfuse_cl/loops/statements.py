"""Translates statements."""

from __future__ import annotations

import ast
import builtins
import dataclasses
import functools
import itertools
import operator
import sys
from collections.abc import Callable, Hashable
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from pyfuse_cl.caller import Line
from pyfuse_cl.loops import (
    arrays,
    container_functions,
    containers,
    functions,
    indexing,
    library,
    printing,
    reader,
)
from pyfuse_cl.loops.arrays import Grid
from pyfuse_cl.loops.calls import Calls
from pyfuse_cl.loops.inputs import is_plain_class
from pyfuse_cl.loops.operators import OPERATORS, is_instance
from pyfuse_cl.loops.reader import Place
from pyfuse_cl.loops.values import (
    NONE,
    UNSET,
    Items,
    Known,
    Letter,
    Number,
    Sequence,
    Slice,
    Stored,
    Strided,
    Tally,
    Transient,
    UnsupportedError,
    Value,
    integer,
    name_of,
    parts,
    tuple_of,
)


class Statements(Calls):
    targets: tuple[str, str | None] = ("", None)  # of `continue` and `break`

    def block(self, body: list[ast.stmt]) -> None:
        outer = self.place, self.ordinals
        for node in body:
            if not self.is_reached:
                break
            if self.scope_.file is not None:
                self.line = Line(self.scope_.file, node.lineno)
            self.place, self.ordinals = (self.scope_.path, id(node)), itertools.count()
            self.attempt(
                functools.partial(getattr(self, f"_do_{type(node).__name__}", self._refuse), node)
            )
            self.pending.clear()
        self.place, self.ordinals = outer

    def _refuse(self, node: ast.stmt) -> None:
        is_ours = self.scope_.file is None
        raise UnsupportedError(
            "those arguments" if is_ours else f"`{ast.unparse(node).split()[0]}`"
        )

    def _do_Pass(self, node: ast.stmt) -> None:
        pass

    _do_Global = _do_Nonlocal = _do_Pass

    def _do_Expr(self, node: ast.Expr) -> None:
        call = node.value
        if isinstance(call, ast.Call) and self._only_shows(call.func):
            self._print(call)
        else:
            self.value(call)

    def _only_shows(self, function: ast.expr) -> bool:
        if isinstance(function, ast.Attribute) and isinstance(function.value, ast.Name):
            return function.attr in printing.BAR_METHODS and _is_bar(self._of_Name(function.value))
        return (
            isinstance(function, ast.Name) and function.id == "print" and self._is_builtin(function)
        )

    def _is_builtin(self, name: Any) -> bool:
        found = self._of_Name(name) if name.id in ("print", *printing.FORMATTERS) else None
        return (
            isinstance(found, Known)
            and found.item is getattr(builtins, name.id)
            and type(found.item) is not FunctionType
        )

    def _print(self, call: ast.Call) -> None:
        nodes, names, printer = printing.split(call)
        is_plain = not {x.arg for x in call.keywords} & {"file", None} and all(
            map(self._is_builtin, names)
        )
        self.stop_if(not is_plain, "that call of `print`")

        def frozen(x: Value, depth: int = 0) -> Value:
            if isinstance(x, Items):
                members = tuple([self.spread(frozen, item) for item in x.items])
                return dataclasses.replace(x, items=members)
            if isinstance(x, Stored) and x.kind is list and depth < 2:
                items = containers.sequence(self, x)
                copy = lambda n: self.spread(lambda y: frozen(y, depth + 1), items.item(n))  # noqa: E731
                return containers.list_of(self, dataclasses.replace(items, item=copy))
            is_shown = isinstance(x, Number | Grid | Letter) or (
                isinstance(x, Known) and x.step is None
            )
            self.stop_if(not is_shown and not _is_bar(x), f"`print` of {name_of(x)}")
            return arrays.copied(self, arrays.taken(self, x)) if isinstance(x, Grid) else x

        values = [self.spread(frozen, self.value(node)) for node in nodes]
        for place, value in enumerate(values):
            is_followed = any(
                isinstance(x, ast.Call) for node in nodes[place + 1 :] for x in ast.walk(node)
            )
            is_array = any(isinstance(part, Strided | Stored) for part in parts(value))
            self.stop_if(is_array and is_followed, "`print` of an array, and then of a call")
        self.printers += [printer] * (printer not in self.printers)
        note = Items((0,), (integer(self.printers.index(printer)), *values), tuple, id(call))
        containers.append(self, self.read(Place(reader.ITERATED, printing.PRINTED), "print"), note)

    def _do_Assert(self, node: ast.Assert) -> None:
        holds = self.test(node.test) if __debug__ else True
        self.stop_if(
            not holds if isinstance(holds, bool) else f"!({holds})", "an assertion that fails"
        )

    def _do_Try(self, node: ast.Try) -> None:
        """What would raise stops the kernel, so no handler is needed."""
        self.stop_if(bool(node.finalbody), "`finally`")
        self.block(node.body + node.orelse)

    def _do_With(self, node: ast.With) -> None:
        """Of `np.errstate`. A kernel ignores those errors already."""
        for item in node.items:
            call = item.context_expr
            if not isinstance(call, ast.Call) or call.args or item.optional_vars:
                raise UnsupportedError("`with`")
            is_state = getattr(self.value(call.func), "item", None) is np.errstate
            ignores = all(
                x.arg in (*np.geterr(), "all") and getattr(x.value, "value", None) == "ignore"
                for x in call.keywords
            )
            self.stop_if(not is_state or not ignores, "`with`")
        self.block(node.body)

    def _imported(self, name: str) -> Value:
        module = self.reader.step(reader.item_of, self.pinned(sys.modules).step or 0, name)
        self.stop_if(type(self.reader.found[module]) is not ModuleType, "`import`")
        return self.named_at(module)

    def _do_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module, top = self._imported(alias.name), alias.name.partition(".")[0]
            self._bind(
                self.key_of(alias.asname or top), module if alias.asname else self._imported(top)
            )

    def _do_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = self._imported("." * node.level + (node.module or ""))
        for alias in node.names:
            self._bind(self.key_of(alias.asname or alias.name), self.attribute(alias.name, module))

    def _do_FunctionDef(self, node: ast.FunctionDef) -> None:
        self.stop_if(bool(node.decorator_list), "a decorator")
        self._bind(self.key_of(node.name), self._of_Lambda(node))

    def _do_If(self, node: ast.If) -> None:
        self.branch(
            [
                (self.test(node.test), lambda: self.block(node.body)),
                (True, lambda: self.block(node.orelse)),
            ]
        )

    # Assignments

    def _bind(self, key: Hashable, value: Value) -> None:
        value = self.kept(value)
        for part in parts(value):
            is_once = isinstance(part, Sequence) and part.is_once and self.scope_.file is not None
            if is_once or (isinstance(part, Transient) and isinstance(key, Place)):
                raise UnsupportedError("an iterator or a function in a variable")
        self.variables[key] = value

    def assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self._bind(self.key_of(target.id), value)
        elif isinstance(target, ast.Tuple | ast.List):
            count = len(target.elts)
            items = self.spread(lambda x: tuple_of(containers.unpacked(self, x, count)), value)
            assert isinstance(items, Items)
            for part, item in zip(target.elts, items.items, strict=True):
                self.assign(part, item)
        else:
            self._accessors(target)[1](value)

    def _accessors(
        self, target: ast.expr, tallied: list[Strided] | None = None
    ) -> tuple[Callable[[], Value], Callable[[Value], object]]:
        """To read and to write a target, whose parts are evaluated once."""
        if isinstance(target, ast.Name):
            return lambda: self._of_Name(target), functools.partial(self.assign, target)
        get: Any
        put: Any
        if isinstance(target, ast.Subscript):
            given = [self.kept(x) for x in self.subscripted(target)]
            if (
                tallied is not None
                and isinstance(x := given[0], Strided)
                and x.dtype.kind in "iu"
                and x.source
            ):
                tallied.append(x)
                given[0] = self._tally(x)
            get, put = [
                functools.partial(x, isinstance(target.slice, ast.Tuple))
                for x in (self.subscript, self._set_item)
            ]
        elif isinstance(target, ast.Attribute):
            given = [self.value(target.value)]
            get, put = [
                functools.partial(x, self.mangled(target.attr))
                for x in (self.attribute, self.set_attribute)
            ]
        else:
            raise UnsupportedError("`*` in a target")
        return lambda: self.on_item(get, *given), lambda value: self.on_item(
            functools.partial(put, value), *given
        )

    def _tally(self, x: Strided) -> Strided:
        """Integers that are only added to can be summed by each work-item apart."""
        shift, stride = [self.supplied(("tally", x.source, n)) for n in range(2)]
        address = self.add(x.address, self.let(f"{shift} + worker * {stride}"))
        return dataclasses.replace(x, atoms=(address, *x.atoms[1:]), source=Tally(x.source))

    def _set_item(self, is_tuple: bool, value: Value, container: Value, *given: Value) -> Value:
        if isinstance(container, Strided):

            def put(item: Value, *entries: Value) -> Value:
                if not isinstance(item, Number | Grid):
                    item = containers.to_array(self, item, container.dtype)
                indexing.put(self, container, entries, arrays.unboxed(self, item))
                return NONE

            return self.spread(put, value, *self.entries(given, is_tuple))
        if containers.is_mapping(container) and not is_tuple:
            key = given[0]
            # A new key makes it a table, or is Python's to add.
            if (
                self.is_fixed_key(container, key)
                and self.has_key(container, key).constant is not False
            ):
                if isinstance(container, Known):
                    self._bind(self.item_place(container, key), value)
                elif isinstance(container, Stored):
                    self.subscript(False, container, key)
                    containers.set_attribute(self, container, self.fixed(key), self.kept(value))
                return NONE
        if containers.is_mapping(container) or is_instance(container):
            self.by_key("__setitem__", is_tuple, container, given, value)
        else:
            self.stop_if(is_tuple, "a tuple as the index of a list")
            if isinstance(given[0], Slice):
                self.stop_if(given[0].parts[2] != NONE, "assigning to a slice with a step")
                bounds = [container, *given[0].parts[:2], value]
                return self.call(self.pinned(library.python.replace_slice), bounds, {})
            containers.put(self, container, given[0], value)
        return NONE

    def _do_Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Subscript):
                given = self.subscripted(target)
                is_tuple = isinstance(target.slice, ast.Tuple)
                self.on_item(functools.partial(self._delete_item, is_tuple), *given)
            elif isinstance(target, ast.Name) and not isinstance(self.key_of(target.id), Place):
                self._of_Name(target)
                self.variables[self.key_of(target.id)] = UNSET
            else:
                raise UnsupportedError("`del`")

    def _delete_item(self, is_tuple: bool, container: Value, *given: Value) -> Value:
        if getattr(container, "kind", None) is not list or is_tuple:
            return self.by_key("__delitem__", is_tuple, container, given)
        if isinstance(given[0], Slice):
            return self._set_item(False, tuple_of([]), container, *given)
        return self.call(self.attribute("pop", container), [*given], {})

    def set_attribute(self, name: str, value: Value, x: Value) -> Value:
        kind = functions.type_of(x)
        is_plain = is_plain_class(kind) and not hasattr(
            type(self.inherited(name, kind)[1]), "__set__"
        )
        if isinstance(x, Stored) and is_plain:
            containers.set_attribute(self, x, name, self.kept(value))
        elif isinstance(x, Known) and (
            is_plain
            or kind in (ModuleType, SimpleNamespace)
            or (kind is type and is_plain_class(x.item))
        ):
            self._bind(Place(self.namespace_of(x), name), value)
        else:
            raise UnsupportedError(f"setting `{name}` of {name_of(x)}")
        return NONE

    def _do_Assign(self, node: ast.Assign) -> None:
        value = self.value(node.value)
        for target in node.targets:
            self.assign(target, value if len(node.targets) == 1 else self.kept(value))

    def _do_AnnAssign(self, node: ast.AnnAssign) -> None:
        self.stop_if(not self.scope_.names, "an annotation outside a function")
        if node.value:
            self.assign(node.target, self.value(node.value))

    def _of_NamedExpr(self, node: ast.NamedExpr) -> Value:
        value = self.kept(self.value(node.value))
        self.assign(node.target, value)
        return value

    def _do_AugAssign(self, node: ast.AugAssign) -> None:
        target, function = node.target, OPERATORS[type(node.op)]
        tallied: list[Strided] = []
        is_sum = function in (operator.add, operator.sub)
        get, put = self._accessors(target, tallied if is_sum else None)

        def updated(left: Value, right: Value) -> Value:
            found = combined(left, right)
            self.accesses += [x for x in tallied if getattr(found, "dtype", None) != x.dtype]
            return found

        def combined(left: Value, right: Value) -> Value:
            if isinstance(left, Strided):
                self.stop_if(function is operator.matmul, "`@=`")
                return arrays.update(self, left, self.operate(function, left, right))
            name = f"__i{function.__name__.strip('_')}__"
            if is_instance(left) and (found := self.special(name, left, right)):
                return found
            if getattr(left, "kind", None) is list and not isinstance(right, Grid):
                is_plain = function is operator.add and not is_instance(right)
                self.stop_if(not is_plain, "that change to a list")
                container_functions.extend(self, left, right)
                return left
            return self.operate(function, left, right)

        put(self.spread(updated, get(), self.value(node.value)))

    # Loops

    def _do_Continue(self, node: ast.Continue) -> None:
        self.jump(self.targets[0])

    def _do_Break(self, node: ast.Break) -> None:
        if self.targets[1] is None:
            raise UnsupportedError("`break` in a loop with `else`")
        self.jump(self.targets[1])

    def turn(self, body: list[ast.stmt], broken: str | None) -> None:
        """A loop's body. If nothing reaches its end, the loop is not supported."""
        outer, failure, line = self.targets, self.failure, self.line
        self.targets, self.failure = (self.label("continued"), broken), None
        try:
            with self.scope():
                self.block(body)
            self.land(self.targets[0])
        finally:
            self.targets = outer
        if not self.is_reached and self.failure:
            raise self.dead_end()
        self.failure, self.line = self.failure or failure, line

    def unless(self, holds: str | bool, label: str) -> None:
        if holds is not True:
            self.jump(label, None if holds is False else f"!({holds})")

    def _repeat(
        self,
        node: ast.For | ast.While,
        turn: Callable[[str, str, str], None],
        is_entered: str | bool,
    ) -> None:
        exhausted, broken = self.label("exhausted"), self.label("broken")
        self.unless(is_entered, exhausted)
        if self.is_reached:
            self.loop((self.scope_.path, id(node)), lambda head: turn(head, exhausted, broken))
        self.land(exhausted)
        with self.scope():
            self.block(node.orelse)
        self.land(broken)

    def _do_While(self, node: ast.While) -> None:
        def turn(head: str, exhausted: str, broken: str) -> None:
            self.place, self.ordinals = (self.scope_.path, id(node)), itertools.count()
            self.write("SPEND(1)")
            self.unless(self.test(node.test), exhausted)
            if self.is_reached:
                self.turn(node.body, broken)
                self.jump(head)

        self._repeat(node, turn, True)

    def _do_For(self, node: ast.For) -> None:
        items = containers.sequence(self, self.value(node.iter))
        count, place = containers.turns_of(self, items), self.now(0)
        if not isinstance(count, int) or count > 64:
            self.write(f"SPEND({count})")

        def turn(head: str, exhausted: str, broken: str) -> None:
            self.place, self.ordinals = (self.scope_.path, id(node)), itertools.count()
            self.assign(node.target, items.item(self.now(place)))
            self.turn(node.body, broken)
            if self.is_reached:
                items.check()
                self.jump(head, f"++{place} < {count}")
                self.jump(exhausted)

        self._repeat(node, turn, count > 0 if isinstance(count, int) else f"{count} > 0")


def _is_bar(x: Value) -> bool:
    return isinstance(x, Known) and type(x.item).__module__.startswith("tqdm.")
