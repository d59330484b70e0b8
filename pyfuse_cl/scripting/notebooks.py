"""`%load_ext pyfuse_cl`, and its magics."""

from __future__ import annotations

import ast
import copy
import functools
import importlib
import itertools
from typing import Any

from pyfuse_cl.hybrid.policy import finish_work
from pyfuse_cl.originals import TABLE_PREFIX
from pyfuse_cl.scripting import imports
from pyfuse_cl.scripting.blocks import install
from pyfuse_cl.scripting.metering import Meter
from pyfuse_cl.scripting.reporting import report
from pyfuse_cl.scripting.rewriting import rewrite_cell

_numbers = itertools.count()
_timers: list[Any] = []  # the magics that are timing something now


class _Cells:
    def __init__(self, shell: Any) -> None:
        self._shell = shell

    def visit(self, cell: ast.Module) -> ast.Module:
        name = f"{TABLE_PREFIX}{next(_numbers)}__"
        try:
            rewritten = copy.deepcopy(cell)
            count, flagged, loops = rewrite_cell(rewritten, name, bool(_timers))
        except RecursionError:
            return cell
        if count or loops:
            install(self._shell.user_global_ns, name, count, flagged, loops, cell)
        return rewritten


def _waiting(magic: Any) -> Any:
    """`%time` or `%timeit`, which neither counts earlier work nor leaves out its own."""

    @functools.wraps(magic)
    def timed(*arguments: Any, **options: Any) -> Any:
        finish_work()
        _timers.append(magic)
        try:
            return magic(*arguments, **options)
        finally:
            _timers.pop()

    return timed


def load(shell: Any) -> None:
    def pyfuse_include(line: str) -> None:
        """Treats installed packages as your own code. Give their names before you import them."""
        try:
            imports.include(line.replace(",", " ").split())
        except ValueError as error:
            raise importlib.import_module("IPython.core.error").UsageError(str(error)) from None

    def pyfuse_report(line: str, cell: str) -> None:
        """Runs the cell, and says where its time went."""
        finish_work()
        with Meter() as meter:
            shell.run_cell(cell)
            finish_work()
        print(report(meter, "cell"))

    if "pyfuse_report" not in shell.magics_manager.magics["cell"]:
        for kind, name in itertools.product(("line", "cell"), ("time", "timeit")):
            shell.register_magic_function(_waiting(shell.find_magic(name, kind)), kind, name)
    unload(shell)
    imports.begin()
    shell.ast_transformers.append(_Cells(shell))
    shell.register_magic_function(pyfuse_include, "line")
    shell.register_magic_function(pyfuse_report, "cell")


def unload(shell: Any) -> None:
    imports.end()
    shell.ast_transformers[:] = [x for x in shell.ast_transformers if type(x) is not _Cells]
