"""Keeps pickles of public functions loading, though each names the module that once held it."""

import sys
from types import ModuleType
from typing import Any

_FORMER_MODULES = """
    calculus conversion creation custom differences dlpack einstein elementwise grids histograms
    host_data indexing linear_algebra manipulation mathematical moments nan_reductions padding
    positions products pyopencl_arrays quantiles rearranging searching stacking statistical utility
    writing
"""
"""Those in `api/` that a public function has left. A later move adds to them."""


def keep_loading(public: dict[str, Any]) -> None:
    """Has each former module answer with the package's `public` names."""
    classes = {type(public[name]).__name__: type(public[name]) for name in ("mgrid", "r_")}

    def find(name: str) -> Any:
        if name in public["__all__"]:
            return public[name]
        if name in classes:
            return classes[name]
        raise AttributeError(f"pyfuse_cl has no public name {name!r}")

    for former in _FORMER_MODULES.split():
        path = f"pyfuse_cl.api.{former}"
        vars(sys.modules.setdefault(path, ModuleType(path)))["__getattr__"] = find
