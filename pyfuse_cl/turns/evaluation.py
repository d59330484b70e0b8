"""Goes through one turn's source as Python would, with the user's functions inlined."""

from __future__ import annotations

import ast
import inspect
from collections import ChainMap
from collections.abc import Callable, Iterator, MutableMapping
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from pyfuse_cl.caller import Line
from pyfuse_cl.handle.base import is_any_array
from pyfuse_cl.loops import reader, sources
from pyfuse_cl.loops.reader import MISSING
from pyfuse_cl.loops.values import UnsupportedError
from pyfuse_cl.thresholds import PENDING_OPS
from pyfuse_cl.turns.host import HostValue
from pyfuse_cl.turns.objects import Getter, Objects, kind_of
from pyfuse_cl.turns.subscripts import is_basic

MOST_NODES = 16 * PENDING_OPS  # of one turn, whose inner loops are unrolled
MOST_CALLS = 16  # inside one another
_OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitAnd: "and", ast.BitOr: "or",
    ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift", ast.Lt: "lt", ast.LtE: "le",
    ast.Eq: "eq", ast.NotEq: "ne", ast.Gt: "gt", ast.GtE: "ge", ast.USub: "neg", ast.UAdd: "pos",
    ast.Invert: "invert",
}  # fmt: skip
_CONVERSIONS: dict[int, Any] = {ord("s"): str, ord("r"): repr}
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Scope(NamedTuple):
    code: CodeType
    globals: HostValue
    holder_of: Callable[
        [str], HostValue | None
    ]  # a variable that outlives the turn, and is not global
    names: MutableMapping[str, Any]  # the others


class _Jump(NamedTuple):
    kind: type
    value: Any = None


class Evaluator:
    def __init__(self, objects: Objects, is_users_file: Callable[[str], bool]) -> None:
        self.objects, self.state, self.code = objects, objects.state, objects.code
        self.line = Line("", 0)
        self._is_users_file, self._nodes, self._depth = is_users_file, 0, 0

    def _visit(self, node: Any, scope: Scope) -> Any:
        self._nodes += 1
        if self._nodes > MOST_NODES or len(self.objects.operations.trace.log) > PENDING_OPS:
            raise UnsupportedError("a turn that is very long")
        self.line = Line(scope.code.co_filename, node.lineno)
        if (method := getattr(self, f"_{type(node).__name__}", None)) is None:
            raise UnsupportedError(f"`{ast.unparse(node).splitlines()[0][:40]}`")
        return method(node, scope)

    def turn(self, loop: ast.For | ast.While, item: Any, scope: Scope) -> None:
        if isinstance(loop, ast.For):
            self._store(loop.target, item, scope)
        elif not self._test(loop.test, scope):
            raise UnsupportedError("the loop's end")
        jump = self._block(loop.body, scope)
        if jump is not None and jump.kind is not ast.Continue:
            raise UnsupportedError("the loop's end")

    # Statements give a `_Jump`, or None.

    def _block(self, body: list[ast.stmt], scope: Scope) -> _Jump | None:
        for statement in body:
            if (jump := self._visit(statement, scope)) is not None:
                return jump  # type: ignore[no-any-return]
        return None

    def _test(self, node: ast.expr, scope: Scope) -> bool:
        return self.objects.truth(self._visit(node, scope))

    def _Pass(self, node: ast.stmt, scope: Scope) -> None:
        pass

    _Global = _Nonlocal = _Pass

    def _Expr(self, node: ast.Expr, scope: Scope) -> None:
        self._visit(node.value, scope)

    def _Break(self, node: ast.stmt, scope: Scope) -> _Jump:
        return _Jump(type(node))

    _Continue = _Break

    def _Return(self, node: ast.Return, scope: Scope) -> _Jump:
        return _Jump(ast.Return, node.value and self._visit(node.value, scope))

    def _Assert(self, node: ast.Assert, scope: Scope) -> None:
        if __debug__ and not self._test(node.test, scope):
            raise UnsupportedError("an assertion that fails")

    def _If(self, node: ast.If, scope: Scope) -> _Jump | None:
        return self._block(node.body if self._test(node.test, scope) else node.orelse, scope)

    def _loop(self, node: ast.For | ast.While, turns: Iterator[Any], scope: Scope) -> _Jump | None:
        for item in turns:
            if isinstance(node, ast.For):
                self._store(node.target, item, scope)
            jump = self._block(node.body, scope)
            if jump is not None and jump.kind is not ast.Continue:
                return None if jump.kind is ast.Break else jump
        return self._block(node.orelse, scope)

    def _For(self, node: ast.For, scope: Scope) -> _Jump | None:
        return self._loop(node, self.objects.items(self._visit(node.iter, scope)), scope)

    def _While(self, node: ast.While, scope: Scope) -> _Jump | None:
        return self._loop(node, iter(lambda: self._test(node.test, scope), False), scope)

    def _Assign(self, node: ast.Assign, scope: Scope) -> None:
        value = self._visit(node.value, scope)
        for target in node.targets:
            self._store(target, value, scope)

    def _AnnAssign(self, node: ast.AnnAssign, scope: Scope) -> None:
        if not scope.code.co_flags & inspect.CO_OPTIMIZED:
            raise UnsupportedError("an annotation outside a function")
        if node.value is not None:
            self._store(node.target, self._visit(node.value, scope), scope)

    def _AugAssign(self, node: ast.AugAssign, scope: Scope) -> None:
        objects, target = self.objects, node.target

        def updated(old: Any) -> Any:
            value = self._visit(node.value, scope)
            return objects.operate(_OPERATORS[type(node.op)], old, value, True)

        if isinstance(target, ast.Name):
            self._store(target, updated(self._Name(target, scope)), scope)
        elif isinstance(target, ast.Attribute):
            owner = self._visit(target.value, scope)
            objects.set_attribute(owner, target.attr, updated(self._attribute(owner, target.attr)))
        else:
            owner, index = self._visit(target.value, scope), self._index(target.slice, scope)
            new = updated(objects.item(owner, index))
            is_view = all(map(is_basic, index if type(index) is tuple else (index,)))
            if not (is_view and is_any_array(new) and is_any_array(owner)):
                objects.set_item(owner, index, new)

    def _store(self, target: ast.expr, value: Any, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            if (holder := self._holder(target.id, scope)) is None:
                scope.names[target.id] = value
            else:
                self.state.write(holder, target.id, value)
        elif isinstance(target, ast.Attribute):
            self.objects.set_attribute(self._visit(target.value, scope), target.attr, value)
        elif isinstance(target, ast.Subscript):
            owner = self._visit(target.value, scope)
            self.objects.set_item(owner, self._index(target.slice, scope), value)
        elif isinstance(target, ast.Tuple | ast.List):
            for part, item in list(zip(target.elts, self.objects.items(value), strict=True)):
                self._store(part, item, scope)
        else:
            raise UnsupportedError("a starred target")

    def _holder(self, name: str, scope: Scope) -> HostValue | None:
        if name.startswith("__"):
            raise UnsupportedError(f"the name `{name}`")
        return None if name in scope.names else scope.holder_of(name) or scope.globals

    # Expressions

    def _Constant(self, node: ast.Constant, scope: Scope) -> Any:
        return node.value

    def _Name(self, node: ast.Name, scope: Scope) -> Any:
        holder = self._holder(node.id, scope)
        found = scope.names[node.id] if holder is None else self.state.read(holder, node.id)
        if found is MISSING and holder is scope.globals:
            found = self.state.read(self.objects.holder(_built_ins, scope.globals), node.id)
        if found is MISSING:
            raise UnsupportedError(f"`{node.id}`, which has no value")
        return found

    def _each(self, nodes: list[ast.expr], scope: Scope) -> list[Any]:
        found: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                found += self.objects.items(self._visit(node.value, scope))
            else:
                found.append(self._visit(node, scope))
        return found

    def _Tuple(self, node: ast.Tuple, scope: Scope) -> Any:
        return tuple(self._each(node.elts, scope))

    def _List(self, node: ast.List, scope: Scope) -> Any:
        return self._each(node.elts, scope)

    def _Slice(self, node: ast.Slice, scope: Scope) -> Any:
        return slice(*[x and self._visit(x, scope) for x in (node.lower, node.upper, node.step)])

    def _index(self, node: ast.expr, scope: Scope) -> Any:
        found = self._visit(node, scope)
        return self.objects.subscripts.mask(found) if isinstance(node, ast.Compare) else found

    def _Subscript(self, node: ast.Subscript, scope: Scope) -> Any:
        return self.objects.item(self._visit(node.value, scope), self._index(node.slice, scope))

    def _attribute(self, owner: Any, name: str) -> Any:
        found = self.objects.attribute(owner, name)
        return self._inlined(found.function, [owner], {}) if type(found) is Getter else found

    def _Attribute(self, node: ast.Attribute, scope: Scope) -> Any:
        return self._attribute(self._visit(node.value, scope), node.attr)

    def _BinOp(self, node: ast.BinOp, scope: Scope) -> Any:
        left, right = self._each([node.left, node.right], scope)
        return self.objects.operate(_OPERATORS[type(node.op)], left, right)

    def _UnaryOp(self, node: ast.UnaryOp, scope: Scope) -> Any:
        if isinstance(node.op, ast.Not):
            return not self._test(node.operand, scope)
        return self.objects.unary(_OPERATORS[type(node.op)], self._visit(node.operand, scope))

    def _BoolOp(self, node: ast.BoolOp, scope: Scope) -> Any:
        for part in node.values[:-1]:
            value = self._visit(part, scope)
            if self.objects.truth(value) == isinstance(node.op, ast.Or):
                return value
        return self._visit(node.values[-1], scope)

    def _IfExp(self, node: ast.IfExp, scope: Scope) -> Any:
        return self._visit(node.body if self._test(node.test, scope) else node.orelse, scope)

    def _Compare(self, node: ast.Compare, scope: Scope) -> Any:
        left, found = self._visit(node.left, scope), True
        for op, part in zip(node.ops, node.comparators, strict=True):
            if not self.objects.truth(found):
                break
            right = self._visit(part, scope)
            if isinstance(op, ast.Is | ast.IsNot):
                found = self.objects.is_none(left, right) == isinstance(op, ast.Is)
            elif isinstance(op, ast.In | ast.NotIn):
                found = self.objects.contains(right, left) == isinstance(op, ast.In)
            else:
                found = self.objects.operate(_OPERATORS[type(op)], left, right)
            left = right
        return found

    def _JoinedStr(self, node: ast.JoinedStr, scope: Scope) -> Any:
        parts = self._each(node.values, scope)
        return self.objects.call(str.format, ["{}" * len(parts), *parts], {})

    def _FormattedValue(self, node: ast.FormattedValue, scope: Scope) -> Any:
        value = self._visit(node.value, scope)
        if node.conversion >= 0:
            value = self.objects.call(_CONVERSIONS[node.conversion], [value], {})
        spec = self._visit(node.format_spec, scope) if node.format_spec else ""
        return self.objects.call(format, [value, spec], {})

    def _GeneratorExp(self, node: ast.GeneratorExp | ast.ListComp, scope: Scope) -> Iterator[Any]:
        targets = [
            x.id for loop in node.generators for x in ast.walk(loop.target) if type(x) is ast.Name
        ]
        own = dict.fromkeys(targets, MISSING)
        inner = scope._replace(names=ChainMap(own, scope.names))
        first = self.objects.items(self._visit(node.generators[0].iter, scope))
        return self._generated(node.elt, node.generators, first, inner)

    def _generated(
        self, element: ast.expr, loops: list[ast.comprehension], items: Any, scope: Scope
    ) -> Iterator[Any]:
        for item in items:
            self._store(loops[0].target, item, scope)
            if not all(self._test(test, scope) for test in loops[0].ifs):
                continue
            if len(loops) == 1:
                yield self._visit(element, scope)
            else:
                inner = self.objects.items(self._visit(loops[1].iter, scope))
                yield from self._generated(element, loops[1:], inner, scope)

    def _ListComp(self, node: ast.ListComp, scope: Scope) -> Any:
        return list(self._GeneratorExp(node, scope))

    def _Call(self, node: ast.Call, scope: Scope) -> Any:
        function, arguments = self._visit(node.func, scope), self._each(node.args, scope)
        options = {x.arg: self._visit(x.value, scope) for x in node.keywords if x.arg is not None}
        if len(options) < len(node.keywords):
            raise UnsupportedError("`**` in a call")
        function, arguments = self.objects.unbound(function, arguments)
        self.line = Line(scope.code.co_filename, node.lineno)
        if type(function) is HostValue:
            return self._inlined(function, arguments, options)
        return self.objects.call(function, arguments, options)

    def _inlined(self, function: HostValue, arguments: list[Any], options: dict[str, Any]) -> Any:
        objects, sample = self.objects, function.sample
        if kind_of(function) is not FunctionType:
            raise UnsupportedError(f"a call of a `{kind_of(function).__name__}`")
        code = sample.__code__
        original = sources.source_of(code, sample.__globals__, self._is_users_file)
        definition = original and sources.definition(original.tree, code)
        if not definition or code.co_flags & _SUSPENDS or self._depth >= MOST_CALLS:
            raise UnsupportedError(f"a call of `{code.co_name}`")
        self.code.require("{}.__code__ is {}", function, code)
        names = dict.fromkeys((*code.co_varnames, *code.co_cellvars), MISSING)
        names |= self._bound(function, arguments, options)

        def holder_of(name: str) -> HostValue | None:
            if name not in code.co_freevars:
                return None
            return objects.holder(reader.closure_of, self.code.found, function, name)

        scope = Scope(code, objects.holder(getattr, function, "__globals__"), holder_of, names)
        self._depth += 1
        if isinstance(definition, ast.Lambda):
            found = self._visit(definition.body, scope)
        else:
            found = (self._block(definition.body, scope) or _Jump(ast.Return)).value
        self._depth -= 1
        return found

    def _bound(self, function: HostValue, arguments: list[Any], options: dict[str, Any]) -> Any:
        sample = function.sample
        bare = FunctionType(sample.__code__, {}, None, sample.__defaults__, sample.__closure__)
        bare.__kwdefaults__ = sample.__kwdefaults__
        signature = inspect.signature(bare)
        names = signature.bind(*arguments, **options).arguments
        for place, (name, parameter) in enumerate(signature.parameters.items()):
            if parameter.kind is parameter.VAR_KEYWORD:
                raise UnsupportedError("a function that takes `**`")
            if parameter.kind is parameter.VAR_POSITIONAL:
                names.setdefault(name, ())
            elif name not in names:
                key = name if parameter.kind is parameter.KEYWORD_ONLY else place
                default = self.objects.holder(_default, function, key)
                names[name] = self.state.admit(default, default.path)
        return names


def _built_ins(scope: dict[str, Any]) -> Any:
    found = scope["__builtins__"]
    return found if type(found) is dict else vars(found)


def _default(function: Any, key: int | str) -> Any:
    if isinstance(key, str):
        return function.__kwdefaults__[key]
    return function.__defaults__[key - function.__code__.co_argcount]
