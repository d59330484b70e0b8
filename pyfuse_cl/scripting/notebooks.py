"""`%load_ext pyfuse_cl`."""

from __future__ import annotations

import ast
from types import ModuleType
from typing import Any

from pyfuse_cl.scripting import imports
from pyfuse_cl.scripting.handing import handed, library_of
from pyfuse_cl.scripting.rewriting import HANDED, names_in, rewrite


def _module(value: Any) -> str | None:
    if isinstance(value, ModuleType):
        return value.__name__
    return library_of(value)


class _Cells:
    def __init__(self, shell: Any) -> None:
        self._shell = shell

    def visit(self, cell: ast.AST) -> Any:
        names = self._shell.user_global_ns
        names[HANDED] = handed  # so that a function's pickle has it
        modules = {name: _module(names.get(name)) for name in names_in(cell)}
        rewrite(cell, {name: module for name, module in modules.items() if module is not None})
        return cell


def load(shell: Any) -> None:
    unload(shell)
    imports.redirect()
    shell.ast_transformers.append(_Cells(shell))


def unload(shell: Any) -> None:
    imports.restore()
    shell.ast_transformers[:] = [own for own in shell.ast_transformers if type(own) is not _Cells]
