"""Has the user's own modules rewritten as they are imported. Libraries are left as they are."""

from __future__ import annotations

import importlib
import importlib.util
import os
import runpy
import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from pyfuse_cl import config
from pyfuse_cl.deferring import is_loading
from pyfuse_cl.hybrid import internals
from pyfuse_cl.hybrid.policy import stay_on_host
from pyfuse_cl.hybrid.users import is_installed, note_users_file
from pyfuse_cl.scripting import handlers
from pyfuse_cl.scripting.handing import to_numpy
from pyfuse_cl.scripting.rewriting import VERSION, compiled

_BENEATH_US = ("mako", "numpy", "pyfuse_cl", "pyopencl", "pytools")
_included: set[str] = set()


class _RewritingLoader(SourceFileLoader):
    """Its bytecode has a name of its own, which a plain `python` never reads."""

    def _renamed(self, path: str) -> str:
        is_bytecode = path == importlib.util.cache_from_source(self.path)
        return f"{path.removesuffix('.pyc')}-pyfuse{VERSION}.pyc" if is_bytecode else path

    def source_to_code(self, data: Any, path: Any, *name: Any, **options: Any) -> CodeType:  # type: ignore[override]
        return compiled(data, path)

    def get_data(self, path: str) -> bytes:
        return super().get_data(self._renamed(path))

    def set_data(self, path: str, data: Any, **options: Any) -> None:
        super().set_data(self._renamed(path), data, **options)


class _NumbaLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _adapt_numba()


def _adapt_numba() -> None:
    if not internals.adapt_numba(to_numpy):
        stay_on_host("the self-check of Numba's front end failed with this release")


def _is_users(name: str, path: str) -> bool:
    if any(f"{name}.".startswith(f"{package}.") for package in _included):
        return True
    return name.partition(".")[0] not in _BENEATH_US and not is_installed(path)


class _Finder:
    """Asks the other finders, and changes the loader of what they find."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name in sys.stdlib_module_names and is_loading():  # A script may lie beside `email.py`.
            folders = [x for x in sys.path if isinstance(x, str) and is_installed(x + os.sep)]
            if pythons := PathFinder.find_spec(name, folders):
                return pythons
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (x.find_spec(name, path, target) for x in later if hasattr(x, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec is not None and type(spec.loader) is SourceFileLoader:
            if name == "numba":
                spec.loader = _NumbaLoader(name, spec.loader.path)
            elif _is_users(name, spec.loader.path):
                note_users_file(spec.loader.path)
                spec.loader = _RewritingLoader(name, spec.loader.path)
        return spec


_finder = _Finder()


def include(packages: Iterable[str]) -> None:
    """They count as the user's own code from now on. Raises `ValueError` for one that cannot."""
    for package in packages:
        top = package.partition(".")[0]
        if not top.isidentifier() or not (top in sys.modules or importlib.util.find_spec(top)):
            raise ValueError(f"cannot include {package!r}: no package is imported by that name")
        if package in _BENEATH_US or top in sys.stdlib_module_names:
            raise ValueError(f"cannot include {package!r}: pyfuse_cl itself runs on it")
        if package in sys.modules and package not in _included:
            raise ValueError(f"cannot include {package!r}: it has been imported already")
        _included.add(package)


def include_program(module: str) -> None:
    """The package of what `-m` runs."""
    if (top := module.partition(".")[0]) not in (*_BENEATH_US, *sys.stdlib_module_names):
        _included.add(top)


def begin() -> None:
    importlib.import_module("pyfuse_cl.scripting.blocks")
    include(config.included_packages())
    handlers.begin()
    if "numba" in sys.modules:
        _adapt_numba()
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    vars(runpy)["compile"] = lambda source, path, *_, **__: compiled(source, path)  # `run_path`


def end() -> None:
    handlers.end()
    if _finder in sys.meta_path:
        sys.meta_path.remove(_finder)
        del vars(runpy)["compile"]
