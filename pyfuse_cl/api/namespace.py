"""What a public module offers: to `import *`, to completion, and for a name that it lacks."""

import importlib
from types import ModuleType
from typing import Any

import numpy as np

_IMPORTED_ON_USE = ("testing", "typing")


def public_names(names: dict[str, Any]) -> list[str]:
    """Those of a package's globals that it exports, less the submodules that importing binds."""
    own = f"{names['__name__']}."
    return [
        name
        for name, value in names.items()
        if not name.startswith("_") and getattr(value, "__name__", None) != own + name
    ]


def hide_private_names(module: ModuleType) -> None:
    """Has `dir`, and so completion, give only the module's `__all__`."""
    vars(module)["__dir__"] = module.__all__.copy


def missing_name(name: str) -> Any:
    """The package's `__getattr__`: tells a name that only NumPy has from a misspelt one."""
    if name in _IMPORTED_ON_USE:
        return importlib.import_module(f"pyfuse_cl.{name}")
    message = f"module 'pyfuse_cl' has no attribute {name!r}"
    if name in np.__all__ and not name.startswith("_"):
        message += (
            f": NumPy's {name} is not implemented. To run it on the host, "
            f"use numpy.{name} with numpy.asarray of each array"
        )
    raise AttributeError(message)
