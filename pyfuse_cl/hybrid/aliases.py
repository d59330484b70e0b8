"""Lets `pyfuse_cl.numpy` stand for NumPy's modules: its names, and the import of its submodules."""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

OURS = "pyfuse_cl.numpy"
_WRAPPED = ("fft", "random")


class _SharesPatches(ModuleType):
    """What a program sets on our module, libraries find on NumPy's."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        is_ours = str(getattr(value, "__module__", getattr(value, "__name__", ""))).startswith(OURS)
        if not name.startswith("__") and not (is_ours and isinstance(value, ModuleType)):
            theirs = sys.modules[self.__name__.removeprefix("pyfuse_cl.")]
            setattr(theirs, name, getattr(value, "__wrapped__", value) if is_ours else value)


def take_names(ours: dict[str, Any], theirs: ModuleType) -> None:
    """Each public name that a module's globals lack is NumPy's own. Some of those load on use."""
    for name, value in vars(theirs).items():
        if not name.startswith("_") and not isinstance(value, ModuleType):
            ours.setdefault(name, value)

    def missing(name: str) -> Any:
        if isinstance(found := getattr(theirs, name), ModuleType) and name in theirs.__all__:
            ours[name] = found
        return found

    ours["__all__"] = list(theirs.__all__)
    ours["__dir__"] = lambda: dir(theirs)
    ours["__getattr__"] = missing
    sys.modules[ours["__name__"]].__class__ = _SharesPatches


class _Submodules:
    """A finder and a loader. Their abstract classes take several milliseconds to import."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if not name.startswith(f"{OURS}.") or name.removeprefix(f"{OURS}.") in _WRAPPED:
            return None
        importlib.import_module(name.removeprefix("pyfuse_cl."))
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = sys.modules[module.__name__.removeprefix("pyfuse_cl.")]


def import_submodules_from_numpy() -> None:
    sys.meta_path.insert(0, _Submodules())
