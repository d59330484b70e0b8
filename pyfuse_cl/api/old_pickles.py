"""Keeps pickles of public functions loading, though each names the module that once held it."""

import sys
from types import ModuleType
from typing import Any

from pyfuse_cl.api.creation.ranges import mgrid
from pyfuse_cl.api.indexing.index_arrays import r_
from pyfuse_cl.api.indexing.reading import sliding_window_view

_FORMER_MODULES = """
    calculus conversion creation custom differences dlpack einstein elementwise grids histograms
    host_data indexing linear_algebra manipulation mathematical moments nan_reductions padding
    positions products pyopencl_arrays quantiles rearranging searching stacking statistical utility
    writing
"""
"""Those in `api/` that a public function has left. A later move adds to them."""

_LEFT_ELSEWHERE = ("stream.context", "stream.reading")


def keep_loading(package: dict[str, Any]) -> None:
    """Has each former module answer with the public names among the globals of `package`."""
    moved = {name: package[name] for name in package["__all__"]}
    moved.update(_Grid=type(mgrid), _Joiner=type(r_), sliding_window_view=sliding_window_view)

    def find(name: str) -> Any:
        if name not in moved:
            raise AttributeError(f"pyfuse_cl has no public name {name!r}")
        return moved[name]

    for former in (*[f"api.{name}" for name in _FORMER_MODULES.split()], *_LEFT_ELSEWHERE):
        path = f"pyfuse_cl.{former}"
        vars(sys.modules.setdefault(path, ModuleType(path)))["__getattr__"] = find
