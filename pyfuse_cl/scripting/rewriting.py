"""Rewrites the user's calls of libraries, whose compiled code takes only NumPy's own class.

`cv.blur(x)` becomes `cv.blur(handed(x, cv, ("blur",)))`, which adds no frame and moves no line.
Only names that may come from outside the module are touched, and not NumPy's or Python's own.
"""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import CodeType
from typing import Any

from pyfuse_cl.scripting.handing import handed, may_be_a_library

VERSION = 1  # of the stored bytecode
HANDED = "__pyfuse_handed__"
_PRELUDE = f"from {handed.__module__} import handed as {HANDED}"


def names_in(*trees: ast.AST | None, context: type = ast.Load) -> set[str]:
    nodes = (node for tree in trees if tree for node in ast.walk(tree))
    return {node.id for node in nodes if type(node) is ast.Name and type(node.ctx) is context}


def _imported(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, or `*`, with its module."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((own.asname or own.name.partition(".")[0], own.name) for own in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield from ((own.asname or own.name, module) for own in node.names)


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


class _Origins:
    """Where a module's names may come from. It goes by spelling, so it errs towards more."""

    def __init__(self, tree: ast.AST, earlier: Mapping[str, str]) -> None:
        nodes = list(ast.walk(tree))
        self._imported = [*earlier.items(), *_imported(nodes)]
        self._made_from: dict[str, set[str]] = {}
        for sources, targets in _flows(nodes):
            for source in sources:
                self._made_from.setdefault(source, set()).update(targets)
        if any(name == "*" for name, _ in self._imported):
            known = {name for name, _ in self._imported} | set(dir(builtins))
            self._made_from["*"] = names_in(tree) - known

    def reached(self, is_wanted: Callable[[str], bool]) -> set[str]:
        """The names imported from such modules, and those made from them."""
        waiting = [name for name, module in self._imported if is_wanted(module)]
        found = set(waiting)
        while waiting:
            new = self._made_from.get(waiting.pop(), set()) - found
            found |= new
            waiting += new
        return found


def _calls(tree: ast.AST, compilers: set[str]) -> list[ast.Call]:
    """All but those in annotations, and in what Numba compiles, which it matches by pattern."""
    found, waiting = [], [tree]
    while waiting:
        node = waiting.pop()
        if compilers and names_in(*getattr(node, "decorator_list", ())) & compilers:
            continue
        if type(node) is ast.Call:
            found.append(node)
        skipped = getattr(node, "annotation", None) or getattr(node, "returns", None)
        waiting += [child for child in ast.iter_child_nodes(node) if child is not skipped]
    return found


def _callee(node: ast.expr) -> tuple[ast.expr, tuple[str, ...]]:
    """The start of a dotted name, and the rest. What a library returns is taken to be its own."""
    attributes: tuple[str, ...] = ()
    while isinstance(node, ast.Attribute | ast.Call):
        if isinstance(node, ast.Call):
            attributes, node = (), node.func
        else:
            attributes, node = (node.attr, *attributes), node.value
    return node, attributes


def _handing(argument: ast.expr, root: ast.Name, attributes: Any) -> ast.expr:
    if isinstance(argument, ast.Tuple | ast.List):
        argument.elts = [_handing(element, root, attributes) for element in argument.elts]
        return argument
    if isinstance(argument, ast.Constant | ast.Starred | ast.JoinedStr):
        return argument
    function = ast.copy_location(ast.Name(HANDED, ast.Load()), argument)
    rest = ast.copy_location(ast.Constant(attributes), argument)
    return ast.copy_location(ast.Call(function, [argument, root, rest], []), argument)


def rewrite(tree: ast.AST, earlier: Mapping[str, str]) -> bool:
    """Whether it has such calls. `earlier` has the modules of names that are already bound."""
    origins = _Origins(tree, earlier)
    foreign, found = origins.reached(may_be_a_library), False
    for call in _calls(tree, origins.reached(lambda module: module.split(".")[0] == "numba")):
        root, attributes = _callee(call.func)
        if isinstance(root, ast.Name) and root.id in foreign:
            call.args, found = [_handing(x, root, attributes) for x in call.args], True
            for keyword in call.keywords:
                # A tuple here is as a rule passed on to the user's own function.
                if keyword.arg and not isinstance(keyword.value, ast.Tuple):
                    keyword.value = _handing(keyword.value, root, attributes)
    return found


def _must_lead(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "__future__"
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def compiled(source: bytes, path: str) -> CodeType:
    try:
        tree = compile(source, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
        assert isinstance(tree, ast.Module)
        if rewrite(tree, {}):
            first = next(n for n, statement in enumerate(tree.body) if not _must_lead(statement))
            tree.body[first:first] = ast.parse(_PRELUDE).body
        return compile(tree, path, "exec", dont_inherit=True)
    except RecursionError:  # Python reads deeper expressions from text than from a tree.
        return compile(source, path, "exec", dont_inherit=True)
