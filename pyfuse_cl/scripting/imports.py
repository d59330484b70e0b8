"""Gives the user's own code `pyfuse_cl.numpy` for `numpy`. Libraries keep the real one."""

from __future__ import annotations

import builtins
import importlib
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import cache_from_source
from types import CodeType, ModuleType
from typing import Any

from pyfuse_cl.hybrid.aliases import OURS
from pyfuse_cl.hybrid.policy import is_installed, note_importer
from pyfuse_cl.scripting import numbas
from pyfuse_cl.scripting.handing import handed
from pyfuse_cl.scripting.rewriting import HANDED, VERSION, compiled


class _RewritingLoader(SourceFileLoader):
    """Its bytecode has a name of its own, which a plain `python` never reads."""

    def _own(self, path: str) -> str:
        is_bytecode = path == cache_from_source(self.path)
        return f"{path.removesuffix('.pyc')}-pyfuse{VERSION}.pyc" if is_bytecode else path

    def source_to_code(self, data: Any, path: Any, *name: Any, **options: Any) -> CodeType:  # type: ignore[override]
        return compiled(data, path)

    def get_data(self, path: str) -> bytes:
        return super().get_data(self._own(path))

    def set_data(self, path: str, data: Any, **options: Any) -> None:
        super().set_data(self._own(path), data, **options)


class _NumbaLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        numbas.adapt()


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
        if spec is not None and type(spec.loader) is SourceFileLoader:
            if name == "numba":
                spec.loader = _NumbaLoader(name, spec.loader.path)
            elif self._is_users({"__name__": name, "__file__": spec.origin}):
                spec.loader = _RewritingLoader(name, spec.loader.path)
        return spec

    def begin(self) -> None:
        builtins.__import__ = self
        setattr(builtins, HANDED, handed)  # for code that clears its globals
        if "numba" in sys.modules:
            numbas.adapt()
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
