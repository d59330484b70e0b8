"""Rewrites the user's code so that a `Block` sees each call, subscript and operator as it runs.

A straight run of statements that may repeat is kept in both forms, under a flag:

    if flag_2:
        y = table[2].operate(ADD, table[2].result(table[2].callee(f)(x))(), 1)
    else:
        y = f(x) + 1

What a name stands for is never guessed. No line moves, and no local name or frame is added.
"""

from __future__ import annotations

import ast
import hashlib
from collections.abc import Callable
from itertools import groupby
from types import CodeType
from typing import Any, TypeVar

from pyfuse_cl.loops.hooks import hooked
from pyfuse_cl.originals import TABLE_PREFIX

VERSION = 4  # of the stored bytecode

_ARITHMETIC = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitAnd: "and", ast.BitOr: "or",
    ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift",
}  # fmt: skip
_COMPARISONS = {
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
IN_PLACE = [f"i{name}" for name in _ARITHMETIC.values()]
OPERATORS = (*_ARITHMETIC.values(), *_COMPARISONS.values(), *IN_PLACE)

_SIMPLE = (
    ast.AnnAssign, ast.Assert, ast.Assign, ast.AugAssign, ast.Delete, ast.Expr, ast.Raise,
    ast.Return,
)  # fmt: skip
_LEAVES = (ast.Name, ast.Constant)
_WATCHED_ATTRIBUTES = {"__array_interface__": "addressed", "base": "based", "ctypes": "addressed"}

_Node = TypeVar("_Node", bound=ast.AST)


def flag_name(table: str, place: int | str) -> str:
    return f"{table}{place}__"


def _at(node: _Node, model: Any) -> _Node:
    """As `ast.copy_location`, which would take a quarter of the time of rewriting."""
    new: Any = node
    new.lineno, new.end_lineno = model.lineno, model.end_lineno
    new.col_offset, new.end_col_offset = model.col_offset, model.end_col_offset
    return node


def _changed(node: _Node, **fields: Any) -> _Node:
    """A copy, since the original is the quiet form."""
    copy = type(node).__new__(type(node))
    vars(copy).update(vars(node), **fields)
    return copy


def _is_literal(node: ast.AST) -> bool:
    if type(node) is ast.BinOp:
        return _is_literal(node.right) and _is_literal(node.left)
    return type(node.operand if type(node) is ast.UnaryOp else node) is ast.Constant


def _is_text(node: ast.AST) -> bool:
    return type(node) is ast.JoinedStr or (type(node) is ast.Constant and type(node.value) is str)


def _is_simple(statement: ast.stmt) -> bool:
    is_docstring = type(statement) is ast.Expr and type(statement.value) is ast.Constant
    return isinstance(statement, _SIMPLE) and not is_docstring


class _Watched:
    """Makes the watched form of one block's nodes. Those with no site come back as they are."""

    def __init__(self, unit: _Unit) -> None:
        self._unit, self.place = unit, 0

    def site(self, method: str, model: Any, *arguments: ast.expr) -> ast.Call:
        self.place = self.place or self._unit.new_place()
        block = self._unit.entry(self.place, model)
        function = _at(ast.Attribute(block, method, ast.Load()), model)
        function.end_lineno = function.lineno  # or Python would move the call to its last line
        function.end_col_offset = function.col_offset
        return _at(ast.Call(function, list(arguments), []), model)

    def _operate(self, name: str, model: Any, left: ast.expr, right: ast.expr) -> ast.Call:
        number = _at(ast.Constant(OPERATORS.index(name)), model)
        return self.site("operate", model, number, self.of(left), self.of(right))

    def of(self, node: Any) -> Any:
        if type(node) is list:
            items = [self.of(item) for item in node]
            return node if items == node else items
        if type(node) in _LEAVES or not isinstance(node, ast.AST):
            return node
        return getattr(self, f"_of_{type(node).__name__}", self._of_parts)(node)

    def _of_parts(self, node: Any, *names: str) -> Any:
        fields = {}
        for name in names or node._fields:
            old = getattr(node, name, None)
            if (new := self.of(old)) is not old:
                fields[name] = new
        return _changed(node, **fields) if fields else node

    def test(self, node: Any) -> Any:
        """No large array has a truth value, so a comparison here is of small things."""
        if type(node) is ast.BoolOp:
            return self._of_BoolOp(node, _Watched.test)
        is_comparison = type(node) is ast.Compare and type(node.ops[0]) in _COMPARISONS
        return self._of_parts(node) if is_comparison else self.of(node)

    def result(self, node: Any) -> Any:
        return (
            node
            if node is None or _is_literal(node)
            else self.site("returned", node, self.of(node))
        )

    def decorator(self, node: Any) -> Any:
        return self.site("decorator", node, self.of(node))

    def _arm(self, node: Any, how: Any) -> Any:
        """A call that is made only now and then must not go quiet before it has been seen."""
        is_choice = type(node) in (ast.BoolOp, ast.IfExp)
        if is_choice or not any(type(part) is ast.Call for part in ast.walk(node)):
            return node, how(self, node)
        return (self._unit.switched(node, how),) * 2

    def _of_IfExp(self, node: ast.IfExp) -> Any:
        test = self.test(node.test)
        node.body, body = self._arm(node.body, _Watched.of)
        node.orelse, orelse = self._arm(node.orelse, _Watched.of)
        is_same = [test, body, orelse] == [node.test, node.body, node.orelse]
        return node if is_same else _changed(node, test=test, body=body, orelse=orelse)

    def _of_BoolOp(self, node: ast.BoolOp, how: Any = None) -> Any:
        how = how or _Watched.of
        first, arms = how(self, node.values[0]), [self._arm(x, how) for x in node.values[1:]]
        node.values[1:], values = [arm[0] for arm in arms], [first, *[arm[1] for arm in arms]]
        return node if values == node.values else _changed(node, values=values)

    def _of_BinOp(self, node: ast.BinOp) -> Any:
        if _is_literal(node) or _is_text(node.left) or _is_text(node.right):
            return self._of_parts(node)
        found = self._operate(_ARITHMETIC[type(node.op)], node, node.left, node.right)
        left: Any = node.left
        is_scaled = type(left) is ast.BinOp and type(left.op) is ast.Mult
        if is_scaled and type(node.op) in (ast.Mult, ast.MatMult) and type(node.right) is ast.Name:
            inner = found.args[1]
            if type(inner) is ast.Call and type(inner.func) is ast.Attribute:
                inner.func.attr = "scale"
        return found

    def _of_Compare(self, node: ast.Compare) -> Any:
        kind, left, right = type(node.ops[0]), node.left, node.comparators[0]
        if len(node.ops) == 1 and kind in _COMPARISONS and not _is_text(right):
            return self._operate(_COMPARISONS[kind], node, left, right)
        is_identity = len(node.ops) == 1 and kind in (ast.Is, ast.IsNot)
        if not is_identity or _is_literal(left) or _is_literal(right):
            return self._of_parts(node)
        same = self.site("same", node, self.of(left), self.of(right))
        return same if kind is ast.Is else _at(ast.UnaryOp(ast.Not(), same), node)

    def _of_Call(self, node: ast.Call) -> Any:
        callee = self.site("callee", node.func, self.of(node.func))
        call = _changed(node, func=callee, args=self.of(node.args), keywords=self.of(node.keywords))
        return _at(ast.Call(self.site("result", node, call), [], []), node)

    def _of_Subscript(self, node: ast.Subscript, method: str = "indexed") -> Any:
        container = self.site(method, node.value, self.of(node.value))
        return _changed(node, value=container, slice=self.of(node.slice))

    def _of_Attribute(self, node: ast.Attribute, method: str = "owner") -> Any:
        if type(node.ctx) is not ast.Store:
            if node.attr not in _WATCHED_ATTRIBUTES:
                return self._of_parts(node, "value")
            method = _WATCHED_ATTRIBUTES[node.attr]
        return _changed(node, value=self.site(method, node.value, self.of(node.value)))

    def _of_AugAssign(self, node: ast.AugAssign) -> Any:
        target = node.target
        if isinstance(target, ast.Name):
            name, left = f"i{_ARITHMETIC[type(node.op)]}", _changed(target, ctx=ast.Load())
            call = self._operate(name, node, left, node.value)
            general = _at(ast.Assign([target], call), node)
            if name != "iadd":
                return general
            appending = _changed(node, value=call.args[-1])
            return _at(ast.If(self.site("is_text", node, left), [appending], [general]), node)
        if isinstance(target, ast.Attribute):
            target = self._of_Attribute(target, "updated")
        else:
            target = self._of_Subscript(target, "updated_item")
        return _changed(node, target=target, value=self.of(node.value))

    def _of_AnnAssign(self, node: ast.AnnAssign) -> Any:
        return self._of_parts(node, "target", "value") if node.value else node

    def _of_Return(self, node: ast.Return | ast.Yield) -> Any:
        value = self.result(node.value)
        return node if value is node.value else _changed(node, value=value)

    _of_Yield = _of_Return

    def _of_arguments(self, node: ast.arguments) -> Any:
        return self._of_parts(node, "defaults", "kw_defaults")

    # What runs later, or many times, is a block of its own, which both forms of this one share.

    def _of_Lambda(self, node: ast.Lambda) -> Any:
        node.body = self._unit.switched(node.body, _Watched.result)
        return self._of_parts(node, "args")

    def _of_ListComp(self, node: Any) -> Any:
        unit, (first, *rest) = self._unit, node.generators
        how = _Watched.result if type(node) is ast.GeneratorExp else _Watched.of
        for name in set(node._fields) - {"generators"}:
            setattr(node, name, unit.switched(getattr(node, name), how))
        for loop in node.generators:
            loop.ifs = [unit.switched(test, _Watched.test) for test in loop.ifs]
        for loop in rest:
            loop.iter = unit.switched(loop.iter, _Watched.of)
        watched = self._of_parts(first, "iter")
        return node if watched is first else _changed(node, generators=[watched, *rest])

    _of_SetComp = _of_DictComp = _of_GeneratorExp = _of_ListComp


class _Unit:
    """A module or a cell, which is changed in place."""

    def __init__(self, name: str) -> None:
        self.name, self.blocks, self.flagged = name, 0, list[int]()
        self.loops: list[tuple[int, int]] = []  # the line of each, and how many it is inside
        self._depth = 0

    def new_place(self) -> int:
        self.blocks += 1
        return self.blocks

    def entry(self, place: int, model: Any) -> ast.expr:
        table, index = _at(ast.Name(self.name, ast.Load()), model), _at(ast.Constant(place), model)
        return _at(ast.Subscript(table, index, ast.Load()), model)

    def _flag(self, place: int, model: Any) -> ast.expr:
        """A name of its own is the cheapest thing to test."""
        self.flagged.append(place)
        return _at(ast.Name(flag_name(self.name, place), ast.Load()), model)

    def switched(self, node: Any, how: Callable[[_Watched, Any], Any], repeats: bool = True) -> Any:
        if type(node) is ast.Starred:
            return _changed(node, value=self.switched(node.value, _Watched.of, repeats))
        watched = _Watched(self)
        new = how(watched, node)
        if new is node or not repeats:
            return new
        return _at(ast.IfExp(self._flag(watched.place, node), new, node), node)

    def statements(self, body: list[ast.stmt], repeats: bool) -> list[ast.stmt]:
        found: list[ast.stmt] = []
        for is_simple, group in groupby(body, _is_simple):
            run = list(group)
            if not is_simple:
                found += [part for statement in run for part in self._whole(statement, repeats)]
            elif not repeats:
                found += [_Watched(self).of(statement) for statement in run]
            else:
                watched = _Watched(self)
                new = watched.of(run)
                if new is not run:
                    new = [_at(ast.If(self._flag(watched.place, run[0]), new, run), run[0])]
                found += new
        return found

    def _whole(self, node: ast.stmt, repeats: bool) -> list[ast.stmt]:
        if not isinstance(node, ast.For | ast.While):
            return [self._compound(node, repeats)]
        self.loops.append((node.lineno, self._depth))
        self._depth += 1
        self._compound(node, repeats)
        self._depth -= 1
        return hooked(node, flag_name(self.name, f"loop{node.lineno}"))

    def _compound(self, node: Any, repeats: bool) -> Any:
        """Or one of its clauses."""
        is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        is_loop = isinstance(node, ast.For | ast.AsyncFor | ast.While)
        for name, value in ast.iter_fields(node):
            if name in ("body", "orelse", "finalbody"):
                value = self.statements(value, repeats or is_function or is_loop)
            elif name in ("handlers", "cases", "items"):
                value = [self._compound(clause, repeats) for clause in value]
            elif name in ("test", "guard"):
                value = self.switched(value, _Watched.test, repeats or is_loop)
            elif name in ("iter", "context_expr", "subject"):
                value = self.switched(value, _Watched.of, repeats)
            elif name == "decorator_list":
                value = [self.switched(x, _Watched.decorator, repeats) for x in value]
            setattr(node, name, value)
        return node


def rewrite_cell(
    cell: ast.Module, name: str, is_timed: bool
) -> tuple[int, list[int], list[tuple[int, int]]]:
    """Returns its count of blocks, those with flags, and its loops. `%timeit` may repeat it."""
    unit, body = _Unit(name), cell.body
    if is_timed and body and not isinstance(body[-1], ast.Expr):
        body.append(_at(ast.Expr(_at(ast.Constant(None), body[-1])), body[-1]))

    def ending(watched: _Watched, node: Any) -> Any:
        return watched.site("timed", node, watched.of(node)) if is_timed else watched.of(node)

    if body and isinstance(last := body[-1], ast.Expr):
        last.value = unit.switched(last.value, ending)
        cell.body = [*unit.statements(body[:-1], is_timed), last]
    else:
        cell.body = unit.statements(body, False)
    return unit.blocks, unit.flagged, unit.loops


def _must_lead(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "__future__"
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def compiled(source: bytes | str, path: str, flags: int = 0) -> CodeType:
    name = f"{TABLE_PREFIX}{hashlib.sha256(repr((path, source)).encode()).hexdigest()[:12]}__"
    try:
        tree = compile(source, path, "exec", flags | ast.PyCF_ONLY_AST, dont_inherit=True)
        assert isinstance(tree, ast.Module)
        unit = _Unit(name)
        tree.body = unit.statements(tree.body, False)
        if unit.blocks or unit.loops:
            first = next(n for n, statement in enumerate(tree.body) if not _must_lead(statement))
            blocks = f"__import__('{__package__}.blocks', fromlist='_')"
            parts = name, unit.blocks, tuple(unit.flagged), tuple(unit.loops), source
            prelude = f"{blocks}.install(__import__('builtins').globals(), *{parts!r})"
            tree.body[first:first] = ast.parse(prelude).body
        found: CodeType = compile(tree, path, "exec", flags, dont_inherit=True)
    except RecursionError:  # Python reads deeper expressions from text than from a tree.
        found = compile(source, path, "exec", flags, dont_inherit=True)
    return found
