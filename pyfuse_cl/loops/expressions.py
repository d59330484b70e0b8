"""Translates expressions. A call of a Python function is translated in its place."""

from __future__ import annotations

import ast
import builtins
import functools
import inspect
import operator
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from pyfuse_cl.loops import (
    arrays,
    containers,
    draws,
    functions,
    indexing,
    library,
    reader,
    reductions,
    scalars,
    sources,
)
from pyfuse_cl.loops.arrays import Grid
from pyfuse_cl.loops.flow import Condition
from pyfuse_cl.loops.functions import INTRINSICS
from pyfuse_cl.loops.inputs import GENERATORS, SEQUENCES, Inputs, is_plain_class
from pyfuse_cl.loops.reader import MISSING, Pin, Place
from pyfuse_cl.loops.residence import namesake
from pyfuse_cl.loops.values import (
    NONE,
    PYTHON_KINDS,
    Items,
    Known,
    Letter,
    Method,
    Number,
    Sequence,
    Slice,
    Stored,
    Transient,
    UnsupportedError,
    Value,
    constant,
    known,
    name_of,
    tuple_of,
)

OPERATORS: dict[type, Any] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow,
    ast.MatMult: operator.matmul, ast.BitAnd: operator.and_, ast.BitOr: operator.or_,
    ast.BitXor: operator.xor, ast.LShift: operator.lshift, ast.RShift: operator.rshift,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Eq: operator.eq, ast.NotEq: operator.ne,
    ast.Gt: operator.gt, ast.GtE: operator.ge, ast.USub: operator.neg, ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}  # fmt: skip
_AS_OPERATORS = {abs: operator.abs, pow: operator.pow} | {x: x for x in OPERATORS.values()}
_FOLDS = {any: "any", all: "all", **dict.fromkeys((sum, min, max, list), "list")}
MOST_KEYS = 32
_TRUE, _FALSE = constant(True), constant(False)


@dataclass(frozen=True)
class Scope:
    """The frame that holds the loop, or one call inside it."""

    path: tuple[Hashable, ...]  # the calls that led here
    names: frozenset[str]  # of its own variables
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

    def value(self, node: ast.expr) -> Value:
        method = getattr(self, f"_of_{type(node).__name__}", None)
        if method is None:
            raise UnsupportedError(f"`{ast.unparse(node)[:40]}`")
        return method(node)  # type: ignore[no-any-return]

    def test(self, node: ast.expr) -> Condition:
        if isinstance(node, ast.BoolOp):
            return scalars.truth(
                self._truth(self._either(node, 0, lambda x: scalars.boolean(self, self.test(x))))
            )
        return scalars.truth(self._truth(self.value(node)))

    def _truth(self, value: Value) -> Number:
        return functions.scalar(self.spread(functools.partial(functions.truth, self), value))

    # Names

    def key_of(self, name: str) -> Hashable:
        if name.startswith("__") and not name.endswith("__"):
            raise UnsupportedError(f"the private name `{name}`")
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
        key = self.key_of(node.id)
        if key == Place(self.scope_.globals, node.id) and node.id in vars(builtins):
            if not self.exists(Place(self.scope_.globals, node.id)):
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
        return self.reader.namespace(
            x.step if is_dict else self.reader.step(reader.attributes_of, x.step)
        )

    # Displays

    def _of_Constant(self, node: ast.Constant) -> Value:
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

    def _of_Tuple(self, node: ast.Tuple) -> Value:
        return tuple_of([self.kept(x) for x in self._values(node.elts)])

    def _of_List(self, node: ast.List) -> Value:
        items, origin = tuple([self.kept(x) for x in self._values(node.elts)]), id(node)
        if items and origin not in self.lessons.changed_displays:
            return Items((self.identity(False),), items, list, origin)
        found = containers.new_list(self)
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
        parts = [NONE if x is None else self.value(x) for x in (node.lower, node.upper, node.step)]
        as_index = lambda x: x if x == NONE else scalars.as_index(self, x)  # noqa: E731
        return Slice((), tuple([self.spread(as_index, x) for x in parts]))

    # Operators

    def _of_UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return self._negated(self.test(node.operand))
        return self.operate(OPERATORS[type(node.op)], self.value(node.operand))

    def _negated(self, test: Condition) -> Value:
        return scalars.boolean(self, not test if isinstance(test, bool) else f"!({test})")

    def _of_BinOp(self, node: ast.BinOp) -> Value:
        return self.operate(OPERATORS[type(node.op)], self.value(node.left), self.value(node.right))

    def operate(self, function: Any, *operands: Value) -> Value:
        return self.spread(functools.partial(self._operate, function), *operands)

    def _operate(self, function: Any, *operands: Any) -> Value:
        if all(isinstance(x, Number) for x in operands) and function is not operator.matmul:
            return scalars.operate(self, function, *operands)
        if any(isinstance(x, Grid) for x in operands):
            if function is operator.matmul:
                return functions.ufunc_call(np.matmul, self, *operands)
            given = [containers.operand(self, x) for x in operands]
            if function is operator.pow and isinstance(given[0], Grid):
                return arrays.power(self, *given)
            return arrays.elementwise(self, scalars.UFUNCS[function], given)
        if function in (operator.eq, operator.ne):
            is_equal = self._equal(*operands)
            return is_equal if function is operator.eq else self._negated(scalars.truth(is_equal))
        kinds = [getattr(x, "kind", None) for x in operands]
        if (
            function is operator.add
            and kinds == [tuple, tuple]
            and all(isinstance(x, Items) for x in operands)
        ):
            return tuple_of(operands[0].items + operands[1].items)
        if function is operator.add and kinds == [list, list]:
            found = containers.list_of(self, containers.sequence(self, operands[0]))
            functions.extend(self, found, operands[1])
            return found
        if function is operator.mul and kinds in ([list, int], [int, list]):
            items, times = (
                containers.sequence(self, operands[kinds.index(list)]),
                operands[kinds.index(int)],
            )
            found = containers.new_list(self)
            with self.counted(self.clamp(times.atom, 0)):
                containers.extend(self, found, items)
            return found
        raise UnsupportedError(f"`{function.__name__}` of {' and '.join(map(name_of, operands))}")

    def _equal(self, left: Any, right: Any) -> Number:
        if isinstance(left, Letter) or isinstance(right, Letter):
            a, b = [x.atoms[0] if isinstance(x, Letter) else _code_of(x) for x in (left, right)]
            return scalars.boolean(self, f"{a} == {b}")
        literals = [isinstance(x, Known) and x.step is None for x in (left, right)]
        if all(literals) or (
            isinstance(left, Known)
            and isinstance(right, Known)
            and any(literals)
            and type in (type(left.item), type(right.item))
        ):
            return constant(bool(left.item == right.item))
        if NONE in (left, right) and any(isinstance(x, Number | Items) for x in (left, right)):
            return _FALSE
        if isinstance(left, Items) and isinstance(right, Items) and left.kind is right.kind:
            tests = [_FALSE] * (len(left.items) != len(right.items))
            for a, b in zip(left.items, right.items, strict=False):
                self.stop_if(
                    not all(isinstance(x, Number) and x.dtype.kind in "biu" for x in (a, b)),
                    "`==` of those items",
                )
                tests.append(self._truth(self.operate(operator.eq, a, b)))
            return functools.reduce(
                functools.partial(scalars.operate, self, operator.and_), tests, _TRUE
            )
        raise UnsupportedError(f"`==` of {name_of(left)} and {name_of(right)}")

    def _same(self, left: Value, right: Value) -> Value:
        if isinstance(left, Stored) and isinstance(right, Stored):
            return scalars.boolean(self, f"{left.atoms[0]} == {right.atoms[0]}")
        if NONE in (left, right):
            return constant(left == right)
        if isinstance(left, Known) and isinstance(right, Known) and isinstance(left.item, type):
            return constant(left.item is right.item)
        for a, b in ((left, right), (right, left)):
            if isinstance(a, Number) and a.kind is bool:
                is_bool = isinstance(b, Number) and b.kind is bool
                return self.operate(operator.eq, a, b) if is_bool else _FALSE
        raise UnsupportedError("`is`")

    def _within(self, item: Value, container: Value) -> Value:
        if isinstance(item, Known) and type(item.item) is str:
            within = self.fixed(container)
            self.stop_if(type(within) not in (str, tuple), "`in` of that")
            return constant(item.item in within)
        return self.call(self.pinned(library.contains), [container, item], {})

    def _compared(self, op: ast.cmpop, left: Value, right: Value) -> Value:
        if type(op) in OPERATORS:
            return self.operate(OPERATORS[type(op)], left, right)
        found = self.spread(
            self._same if isinstance(op, ast.Is | ast.IsNot) else self._within, left, right
        )
        return (
            found
            if isinstance(op, ast.Is | ast.In)
            else self._negated(scalars.truth(self._truth(found)))
        )

    def _of_Compare(self, node: ast.Compare) -> Value:
        def chain(left: Value, place: int) -> Value:
            right = self.value(node.comparators[place])
            if place + 1 == len(node.ops):
                return self._compared(node.ops[place], left, right)
            right = self.kept(right)
            found = self.kept(self._compared(node.ops[place], left, right))
            holds = scalars.truth(self._truth(found))
            return self.choose([(holds, lambda: chain(right, place + 1)), (True, lambda: found)])

        return chain(self.value(node.left), 0)

    def _either(self, node: ast.BoolOp, place: int, evaluate: Callable[[ast.expr], Value]) -> Value:
        first = self.kept(evaluate(node.values[place]))
        if place + 1 == len(node.values):
            return first
        holds, is_and = scalars.truth(self._truth(first)), isinstance(node.op, ast.And)
        decided = (
            constant(not is_and) if isinstance(first, Number) and first.kind is bool else first
        )
        sides = [lambda: decided, lambda: self._either(node, place + 1, evaluate)]
        return self.choose([(holds, sides[is_and]), (True, sides[not is_and])])

    def _of_BoolOp(self, node: ast.BoolOp) -> Value:
        return self._either(node, 0, self.value)

    def _of_IfExp(self, node: ast.IfExp) -> Value:
        arms = [
            (self.test(node.test), lambda: self.value(node.body)),
            (True, lambda: self.value(node.orelse)),
        ]
        return self.choose(arms)

    # Subscripts and attributes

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
        self.key_of(node.attr)  # which refuses a private name
        return self.spread(functools.partial(self.attribute, node.attr), self.value(node.value))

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
            return functions.part_of(name == "imag", self, x)
        if name in ("shape", "ndim", "size") or (name == "T" and isinstance(x, Grid)):
            return INTRINSICS[np.transpose if name == "T" else getattr(np, name)](self, x)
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

    # Calls

    def _of_Call(self, node: ast.Call) -> Value:
        function = self.value(node.func)
        is_builtin = isinstance(function, Known) and any(function.item is x for x in _FOLDS)
        if (
            is_builtin
            and len(node.args) == 1
            and isinstance(node.args[0], ast.GeneratorExp)
            and not node.keywords
        ):
            fold = _FOLDS[self.fixed(function)]
            found = self._of_ListComp(node.args[0], fold)
            return self.call(function, [found], {}) if fold == "list" else found
        if isinstance(function, Known) and not self._is_callable(function.item):
            raise UnsupportedError(f"a call of {name_of(function)}")
        arguments = self._values(node.args)
        self.stop_if(any(x.arg is None for x in node.keywords), "`**` in a call")
        options = {str(x.arg): self.value(x.value) for x in node.keywords}
        return self.spread(
            lambda callee: self.call(self._for_numpy(callee, arguments), arguments, options),
            function,
        )

    def _for_numpy(self, function: Value, arguments: list[Value]) -> Value:
        """One of our own functions stands for NumPy's. All that the loop makes is then to be ours."""
        item = function.receiver if isinstance(function, Method) else function
        if self.scope_.file is None or not isinstance(item, Known):
            return function
        if original := namesake(item.item):
            self.lessons.namespaces.add("pyfuse_cl")
            return self.pinned(original)
        home = getattr(item.item, "__module__", None) or type(item.item).__module__
        is_given_one = any(
            isinstance(x, Grid) or getattr(x, "kind", int) not in (*PYTHON_KINDS, list, tuple)
            for x in arguments
        )
        is_maker = (
            any(item.item is x for x in (np.array, np.asarray))
            or isinstance(function, Method)
            or isinstance(item.item, type)
        )
        if (home.startswith("numpy") and (is_maker or not is_given_one)) or (
            (item.item is isinstance or item.item is type) and is_given_one
        ):
            self.lessons.namespaces.add("numpy")
        return function

    def _is_callable(self, item: Any) -> bool:
        """So that a report blames `print`, and not the text that it is given."""
        if type(item) is FunctionType or isinstance(item, np.ufunc) or is_plain_class(type(item)):
            return True
        return any(item is x for x in (*INTRINSICS, *library.REWRITTEN, *_AS_OPERATORS, min, max))

    def call(self, function: Value, arguments: list[Value], options: dict[str, Value]) -> Value:
        if isinstance(function, Method):
            return self._call_method(function.function, function.receiver, arguments, options)
        if isinstance(function, Closure):
            return self.inline(function, arguments, options)
        if not isinstance(function, Known) or not self._is_callable(function.item):
            raise UnsupportedError(f"a call of {name_of(function)}")
        if is_plain_class(type(function.item)):
            return self.call(
                self._class_attribute("__call__", type(function.item), function), arguments, options
            )
        if isinstance(function.item, np.ufunc):
            return self._intrinsic(
                functools.partial(functions.ufunc_call, function.item), arguments, options
            )
        if function.item in (min, max) and not options:
            return self._extreme(function.item is max, arguments)
        if (
            function.item in _AS_OPERATORS
            and not options
            and len(arguments)
            == (1 if function.item in (abs, operator.neg, operator.pos, operator.invert) else 2)
        ):
            return self.operate(_AS_OPERATORS[function.item], *arguments)
        return self._call_original(function.item, function, arguments, options)

    def _call_original(
        self, original: Any, function: Value, arguments: list[Value], options: dict[str, Value]
    ) -> Value:
        if original in INTRINSICS:
            return self._intrinsic(INTRINSICS[original], arguments, options)
        if original in library.REWRITTEN:
            return self.inline(self.pinned(library.REWRITTEN[original]), arguments, options)
        if type(original) is not FunctionType:
            raise UnsupportedError(f"a call of `{getattr(original, '__name__', original)}`")
        return self.inline(function, arguments, options)

    def _call_method(
        self, function: Any, x: Value, arguments: list[Value], options: dict[str, Value]
    ) -> Value:
        if not isinstance(function, str):
            return self.call(function, [x, *arguments], options)
        if isinstance(x, Known) and isinstance(x.item, np.ufunc):
            if function == "outer" and len(arguments) == 2 and not options:
                return reductions.outer(
                    self, x.item, *[functions.array(self, x) for x in arguments]
                )
            raise UnsupportedError(f"`{x.item.__name__}.{function}`")
        if isinstance(x, Known) and x.step is not None:
            stream = self.named_at(self.reader.step(draws.stream_of, x.step))
            self.stop_if(
                function.startswith("_") or function in ("save", "state", "bits"), f"`{function}`"
            )
            return self.call(self.attribute(function, stream), arguments, options)
        original = operator.index if function == "__index__" else function
        return self._call_original(original, x, [x, *arguments], options)

    def _intrinsic(
        self, function: Callable[..., Value], arguments: list[Value], options: dict[str, Value]
    ) -> Value:
        try:
            _signature(getattr(function, "func", function)).bind(
                *getattr(function, "args", ()), self, *arguments, **options
            )
        except TypeError:
            raise UnsupportedError(
                f"the option `{', '.join(options)}`" if options else "those arguments"
            ) from None
        count = len(arguments)

        def call(*values: Value) -> Value:
            return function(
                self, *values[:count], **dict(zip(options, values[count:], strict=True))
            )

        return self.spread(call, *arguments, *options.values())

    def _extreme(self, is_greatest: bool, arguments: list[Value]) -> Value:
        if len(arguments) < 2:
            return self.call(
                self.pinned(library.greatest if is_greatest else library.least), arguments, {}
            )
        best, *rest = map(self.kept, arguments)
        for x in rest:
            wins = self._truth(self.operate(operator.gt if is_greatest else operator.lt, x, best))
            best = self.choose(
                [
                    (scalars.truth(wins), functools.partial(self.kept, x)),
                    (True, functools.partial(self.kept, best)),
                ]
            )
        return best


def _code_of(x: Value) -> int:
    if not isinstance(x, Known) or x.step is not None:
        raise UnsupportedError(f"`==` of a character and {name_of(x)}")
    return ord(x.item) if type(x.item) is str and len(x.item) == 1 else -1


_signature = functools.cache(inspect.signature)
