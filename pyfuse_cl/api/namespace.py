"""What a public module offers: to `import *`, and for a name that it lacks."""

from typing import Any

import numpy as np


def public_names(names: dict[str, Any]) -> list[str]:
    """Those of a package's globals that it exports, less the submodules that importing binds."""
    own = f"{names['__name__']}."
    return [
        name
        for name, value in names.items()
        if not name.startswith("_") and getattr(value, "__name__", None) != own + name
    ]


def missing_name(name: str) -> AttributeError:
    """Tells a name that only NumPy has from a misspelt one."""
    message = f"module 'pyfuse_cl' has no attribute {name!r}"
    if name in np.__all__ and not name.startswith("_"):
        message += (
            f": NumPy's {name} is not implemented. To run it on the host, "
            f"use numpy.{name} with numpy.asarray of each array"
        )
    return AttributeError(message)
