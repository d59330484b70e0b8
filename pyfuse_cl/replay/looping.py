"""Gives a jitted function's loops the hooks that lift them. Under `run` they have those."""

from __future__ import annotations

import ast
import copy
import functools
import itertools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from pyfuse_cl.loops import sources
from pyfuse_cl.loops.hooks import hooked
from pyfuse_cl.loops.records import Host
from pyfuse_cl.loops.sites import Site
from pyfuse_cl.originals import TABLE_PREFIX, Original, original_of

_numbers = itertools.count()


def _as_it_is(x: Any) -> Any:
    return x


class _Hooking(ast.NodeTransformer):
    def __init__(self, site_at: Callable[[int, int], str]) -> None:
        self._site_at, self._depth = site_at, 0

    def visit(self, loop: ast.AST) -> Any:
        if not isinstance(loop, ast.For | ast.While):
            return self.generic_visit(loop)
        self._depth += 1
        self.generic_visit(loop)
        self._depth -= 1
        return hooked(loop, self._site_at(loop.lineno, self._depth))


def with_hooks(function: Any) -> Any:
    """A twin with the same globals and closure, or the function itself if it has no loop."""
    if type(function) is not FunctionType or original_of(function.__code__, function.__globals__):
        return function
    code, scope, file = function.__code__, function.__globals__, function.__code__.co_filename
    if not sources.may_loop(code) or not (original := sources.source_of(code, scope, file.__eq__)):
        return function
    host, number = Host(_as_it_is, _as_it_is, file.__eq__, lambda: None, None), next(_numbers)

    def site_at(line: int, depth: int) -> str:
        flag = f"{TABLE_PREFIX}jit{number}_{line}__"
        scope[flag] = Site(scope, flag, original, line, depth, host)
        return flag

    tree = copy.deepcopy(original.tree)
    if (definition := sources.definition(tree, code)) is None:
        return function
    _Hooking(site_at).visit(definition)
    twin = FunctionType(
        Original(tree).code_for(code), scope, None, function.__defaults__, function.__closure__
    )
    twin.__kwdefaults__ = function.__kwdefaults__
    return functools.update_wrapper(twin, function)
