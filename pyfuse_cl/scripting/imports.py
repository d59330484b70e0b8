"""Gives the user's own code `pyfuse_cl.numpy` for `numpy`. Libraries keep the real one."""

from __future__ import annotations

import builtins
import importlib
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType
from typing import Any

from pyfuse_cl.hybrid.aliases import OURS
from pyfuse_cl.hybrid.policy import is_installed, note_importer
from pyfuse_cl.scripting.rewriting import compiled


class _RewritingLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Never from or to `__pycache__`, which a plain `python` reads too."""
        return compiled(self.get_data(self.path), self.path)


class Redirection:
    """Stands in for `__import__`, which alone is told who is importing, and finds modules."""

    def __init__(self, package: str | None = None) -> None:
        self._theirs, self._package = builtins.__import__, package

    def _is_users(self, names: dict[str, Any]) -> bool:
        name, path = str(names.get("__name__", "")), names.get("__file__")
        top = name.partition(".")[0]
        if top == "__main__" or f"{name}.".startswith(f"{self._package}."):
            return True
        return (
            top not in ("pyfuse_cl", "numpy") and isinstance(path, str) and not is_installed(path)
        )

    def __call__(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        is_numpy = not level and (name == "numpy" or name.startswith("numpy."))
        if not (is_numpy and globals and self._is_users(globals)):
            return self._theirs(name, globals, locals, fromlist, level)
        self._theirs(name, globals, locals, fromlist, level)  # so that any error is NumPy's
        note_importer(globals.get("__file__") or "")
        module = importlib.import_module(f"pyfuse_cl.{name}")
        return module if fromlist else sys.modules[OURS]

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        is_users = spec is not None and self._is_users({"__name__": name, "__file__": spec.origin})
        if spec and is_users and type(spec.loader) is SourceFileLoader:
            spec.loader = _RewritingLoader(name, spec.loader.path)
        return spec

    def begin(self) -> None:
        builtins.__import__ = self
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def end(self) -> None:
        sys.meta_path.remove(self)
        builtins.__import__ = self._theirs


def redirect(package: str | None = None) -> None:
    """`package` counts as the user's, though it is installed."""
    if not isinstance(builtins.__import__, Redirection):
        importlib.import_module(OURS)
        Redirection(package).begin()


def restore() -> None:
    if isinstance(own := builtins.__import__, Redirection):
        own.end()
