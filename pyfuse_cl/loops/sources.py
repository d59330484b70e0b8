"""The syntax tree of a function that is running, and of the loops in it."""

from __future__ import annotations

import ast
import dis
import functools
import linecache
from collections.abc import Callable, Mapping
from types import CodeType
from typing import Any

from pyfuse_cl.originals import Original, original_of

Definition = ast.FunctionDef | ast.Lambda


@functools.lru_cache(maxsize=32)
def _from_text(text: str) -> Original:
    return Original(text)


def source_of(
    code: CodeType, scope: Mapping[str, Any], may_read: Callable[[str], bool]
) -> Original | None:
    """A file may have been edited since, so it counts only if it compiles to the same code."""
    if (original := original_of(code, scope)) or not may_read(code.co_filename):
        return original
    original = _from_text("".join(linecache.getlines(code.co_filename, dict(scope))))
    try:
        return original if original.code_for(code) == code else None
    except (SyntaxError, ValueError):
        return None


@functools.lru_cache(maxsize=256)
def definition(tree: ast.Module, code: CodeType) -> Definition | None:
    found = [
        node
        for node in ast.walk(tree)
        if isinstance(node, Definition)
        and getattr(node, "name", "<lambda>") == code.co_name
        and [*getattr(node, "decorator_list", ()), node][0].lineno == code.co_firstlineno
    ]
    if len(found) > 1:  # Lambdas that share a line differ in the span of their body.
        spans, places = (
            set(code.co_positions()),
            ("lineno", "end_lineno", "col_offset", "end_col_offset"),
        )
        found = [x for x in found if tuple([getattr(x.body, name, 0) for name in places]) in spans]
        found = found[:1] if all(x in ast.walk(found[0]) for x in found) else []
    return found[0] if found else None


def may_loop(code: CodeType) -> bool:
    inner = [x for x in code.co_consts if isinstance(x, CodeType)]
    return any("BACKWARD" in x.opname for x in dis.get_instructions(code)) or any(
        map(may_loop, inner)
    )


def loop_at(original: Original, line: int) -> ast.For | ast.While:
    loops = (node for node in ast.walk(original.tree) if isinstance(node, ast.For | ast.While))
    return next(node for node in loops if node.lineno == line)


def bound_names(node: ast.AST) -> set[str]:
    """Of a function or a comprehension, with those of any inside it."""
    nodes = list(ast.walk(node))
    names = {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
    names |= {x.arg for x in nodes if isinstance(x, ast.arg)}
    names |= {x.name for x in nodes[1:] if isinstance(x, ast.FunctionDef)}
    names |= {(x.asname or x.name).partition(".")[0] for x in nodes if isinstance(x, ast.alias)}
    return names - {
        name for x in nodes if isinstance(x, ast.Nonlocal | ast.Global) for name in x.names
    }


@functools.lru_cache(maxsize=256)
def for_one_item(node: ast.ListComp | ast.GeneratorExp) -> ast.FunctionDef:
    """A comprehension with one loop, as a function of an item."""
    function: Any = ast.parse("def _(item):\n target = item\n return").body[0]
    for part in ast.walk(function):
        ast.copy_location(part, node)
    assignment, result = function.body
    function.args.args[0].arg = assignment.value.id = ".item"
    assignment.targets, result.value = [node.generators[0].target], node.elt
    return function  # type: ignore[no-any-return]


@functools.lru_cache(maxsize=256)
def as_function(node: Any, fold: str) -> ast.FunctionDef:
    """A comprehension, as a function that returns its list, copies of its terms, or a fold."""
    first, each, last = {
        "list": ("_items = []", "_items.append(ITEM)", "return _items"),
        "terms": ("_items = []", "_items.append(FROZEN(ITEM))", "return _items"),
        "dict": ("_items = {}", "_items.__setitem__(KEY, ITEM)", "return _items"),
        "next": ("pass", "return ITEM", "raise"),
        "any": ("pass", "if ITEM: return True", "return False"),
        "all": ("pass", "if not ITEM: return False", "return True"),
    }[fold]
    function: Any = ast.parse(f"def _():\n {first}\n {each}\n {last}").body[0]
    is_dict = isinstance(node, ast.DictComp)
    filled: dict[str, ast.expr] = (
        {".KEY": node.key, ".ITEM": node.value} if is_dict else {".ITEM": node.elt}
    )

    class Filling(ast.NodeTransformer):
        def visit_Name(self, name: ast.Name) -> ast.expr:
            name.id = f".{name.id}"  # so that it hides no name of the user's
            return filled.get(name.id, name)

    for part in ast.walk(function):
        ast.copy_location(part, node)
    body = Filling().visit(function).body[1]
    for loop in reversed(node.generators):
        for test in reversed(loop.ifs):
            body = ast.copy_location(ast.If(test, [body], []), node)
        body = ast.copy_location(ast.For(loop.target, loop.iter, [body], []), node)
    function.body[1] = body
    return function  # type: ignore[no-any-return]
