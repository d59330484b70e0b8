"""Puts a `Site` into a loop's source, behind a global flag that it clears when it gives up.

for x in (flag.over(items) if flag else items): ...

flag and flag.enter()
while (not flag or flag.goes_on()) and test: ...
"""

from __future__ import annotations

import ast
from typing import Any


def _parsed(text: str, model: ast.AST) -> Any:
    node = ast.parse(text, mode="eval").body
    for part in ast.walk(node):
        ast.copy_location(part, model)
    return node


def hooked(loop: ast.For | ast.While, flag: str) -> list[ast.stmt]:
    """The loop is changed in place."""
    if isinstance(loop, ast.For):
        choice = _parsed(f"{flag}.over() if {flag} else 0", loop.iter)
        choice.body.args, choice.orelse, loop.iter = [loop.iter], loop.iter, choice
        return [loop]
    both = _parsed(f"(not {flag} or {flag}.goes_on()) and 0", loop.test)
    entry = ast.copy_location(ast.Expr(_parsed(f"{flag} and {flag}.enter()", loop.test)), loop.test)
    both.values[1], loop.test = loop.test, both
    return [entry, loop]
