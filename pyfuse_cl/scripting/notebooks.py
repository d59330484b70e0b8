"""`%load_ext pyfuse_cl`."""

from __future__ import annotations

import ast
from types import ModuleType
from typing import Any

from pyfuse_cl.hybrid.aliases import OURS
from pyfuse_cl.scripting import imports
from pyfuse_cl.scripting.handing import library_of
from pyfuse_cl.scripting.rewriting import HELPERS, Rewriter, names_in


def _path(value: Any) -> str | None:
    if isinstance(value, ModuleType):
        return value.__name__.replace(OURS, "numpy")
    return library_of(value)


class _Cells:
    def __init__(self, shell: Any) -> None:
        self._shell = shell

    def visit(self, cell: ast.AST) -> Any:
        names = self._shell.user_global_ns
        names.update(HELPERS)  # again each time, as `%reset` drops them
        paths = {name: _path(names.get(name)) for name in names_in(cell)}
        earlier = {name: path for name, path in paths.items() if path is not None}
        return Rewriter(cell, earlier).visit(cell)


def load(shell: Any) -> None:
    unload(shell)
    imports.redirect()
    shell.ast_transformers.append(_Cells(shell))


def unload(shell: Any) -> None:
    imports.restore()
    shell.ast_transformers[:] = [own for own in shell.ast_transformers if type(own) is not _Cells]
