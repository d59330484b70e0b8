"""Rewrites the user's calls of libraries, whose compiled code takes only NumPy's own class.

`blur(x)` becomes `blur(handed(x, blur))`, which adds no frame and keeps each position. Only names
that may come from a library are touched, so other calls cost nothing more. Numba reads a function's
bytecode, so there the calls stay as they are, and NumPy's names are the real ones.
"""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import CodeType
from typing import Any

import numpy as np

from pyfuse_cl.scripting.handing import handed, may_be_a_library

_HANDED, _NUMPY = "__pyfuse_handed__", "__pyfuse_numpy__"
HELPERS = {_HANDED: handed, _NUMPY: np}
_PRELUDE = f"from {handed.__module__} import handed as {_HANDED}, np as {_NUMPY}"
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def names_in(*trees: ast.AST | None, context: type = ast.Load) -> set[str]:
    nodes = (node for tree in trees if tree for node in ast.walk(tree))
    return {node.id for node in nodes if type(node) is ast.Name and type(node.ctx) is context}


def _bound(tree: ast.AST) -> set[str]:
    found = names_in(tree, context=ast.Store)
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            found.add(node.arg)
        elif isinstance(node, _Definition):
            found.add(node.name)
    return found


def _imported(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, or `*`, with its dotted path."""
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (top, top)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield from ((own.asname or own.name, f"{module}.{own.name}") for own in node.names)


def _flows(nodes: Iterable[ast.AST]) -> Iterator[tuple[set[str], set[str]]]:
    """The names that each statement reads, and those that it binds to what it made of them."""
    for node in nodes:
        match node:
            case ast.Assign(targets, value):
                yield names_in(value), names_in(*targets, context=ast.Store)
            case (
                ast.AnnAssign(target=target, value=source)
                | ast.For(target, source)
                | ast.comprehension(target, source)
                | ast.withitem(source, target)
            ):
                yield names_in(source), names_in(target, context=ast.Store)
            case ast.FunctionDef() | ast.ClassDef():
                yield names_in(*node.decorator_list), {node.name}


def _is_from(package: str) -> Callable[[str], bool]:
    return lambda path: path.partition(".")[0] == package


class Rewriter(ast.NodeTransformer):
    """For one module. `earlier` has the dotted paths of names that are bound before it runs."""

    def __init__(self, tree: ast.AST, earlier: Mapping[str, str]) -> None:
        nodes = list(ast.walk(tree))
        imported = list(_imported(nodes))
        self._stars = [path for name, path in imported if name == "*"]
        self._paths = {**earlier, **dict(imported)}
        self._starred = names_in(tree) - _bound(tree) - set(self._paths) - set(dir(builtins))
        if "numpy.*" in self._stars:
            self._paths |= {name: f"numpy.{name}" for name in self._starred & set(np.__all__)}
        self._made_from: dict[str, set[str]] = {}
        for sources, targets in _flows(nodes):
            for source in sources:
                self._made_from.setdefault(source, set()).update(targets)
        self._foreign = self._reached(may_be_a_library)
        self._numbas = self._reached(_is_from("numba"))
        self._given_to_numba: set[str] = set()
        for node in nodes if self._numbas else ():
            if isinstance(node, ast.Call) and names_in(node.func) & self._numbas:
                self._given_to_numba |= {x.id for x in node.args if isinstance(x, ast.Name)}
        self.has_changed = False

    def _reached(self, is_wanted: Callable[[str], bool]) -> set[str]:
        """The names imported from such modules, and those made from them, in any scope."""
        found = {name for name, path in self._paths.items() if is_wanted(path)}
        if any(map(is_wanted, self._stars)):
            found |= self._starred - set(self._paths)
        waiting = list(found)
        while waiting:
            new = self._made_from.get(waiting.pop(), set()) - found
            found |= new
            waiting += new
        return found

    def _definition(self, node: _Definition) -> Any:
        if not (node.name in self._given_to_numba or names_in(*node.decorator_list) & self._numbas):
            return self.generic_visit(node)
        self.has_changed, own = True, _bound(node)
        paths = {name: path for name, path in self._paths.items() if name not in own}
        return _RealNumPy(paths).visit(node)

    visit_FunctionDef = visit_ClassDef = _definition

    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        root, attributes = node.func, list[ast.expr]()
        while isinstance(root, ast.Attribute | ast.Call):
            if isinstance(root, ast.Call):  # What a library returns is taken to be its own.
                root, attributes = root.func, []
            else:
                attributes, root = [ast.Constant(root.attr), *attributes], root.value
        if isinstance(root, ast.Name) and root.id in self._foreign:
            node.args = [self._handed(x, [root, *attributes]) for x in node.args]
            for keyword in node.keywords:
                # A tuple here is as a rule passed on to the user's own function.
                if keyword.arg and not isinstance(keyword.value, ast.Tuple):
                    keyword.value = self._handed(keyword.value, [root, *attributes])
        return node

    def _handed(self, argument: ast.expr, callee: list[ast.expr]) -> ast.expr:
        if isinstance(argument, ast.Tuple | ast.List):
            argument.elts = [self._handed(element, callee) for element in argument.elts]
            return argument
        if isinstance(argument, ast.Constant | ast.Starred | ast.JoinedStr):
            return argument
        self.has_changed = True
        call = ast.Call(ast.Name(_HANDED, ast.Load()), [argument, *callee], [])
        return ast.copy_location(call, argument)


class _RealNumPy(ast.NodeTransformer):
    def __init__(self, paths: Mapping[str, str]) -> None:
        self._paths = paths

    def visit_Name(self, node: ast.Name) -> ast.expr:
        top, *attributes = self._paths.get(node.id, "").split(".")
        if top != "numpy" or type(node.ctx) is not ast.Load:
            return node
        real: ast.expr = ast.Name(_NUMPY, ast.Load())
        for name in attributes:
            real = ast.Attribute(real, name, ast.Load())
        return ast.copy_location(real, node)


def _must_lead(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "__future__"
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def compiled(source: bytes, path: str) -> CodeType:
    tree = compile(source, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    assert isinstance(tree, ast.Module)
    try:
        (rewriter := Rewriter(tree, {})).visit(tree)
        if rewriter.has_changed:
            first = next(n for n, statement in enumerate(tree.body) if not _must_lead(statement))
            tree.body[first:first] = ast.parse(_PRELUDE).body
        return compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)
    except RecursionError:  # Python reads deeper expressions from text than from a tree.
        return compile(source, path, "exec", dont_inherit=True)
