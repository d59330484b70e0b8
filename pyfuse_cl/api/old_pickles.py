"""Keeps pickles of public functions loading, though each names the module that once held it."""

import sys
from types import ModuleType
from typing import Any

from pyfuse_cl.api.creation.ranges import mgrid
from pyfuse_cl.api.indexing.index_arrays import r_
from pyfuse_cl.api.indexing.reading import sliding_window_view
from pyfuse_cl.deferring import public_name

_FORMER_MODULES = """
    calculus conversion creation custom differences dlpack einstein elementwise grids histograms
    host_data indexing linear_algebra manipulation mathematical moments nan_reductions padding
    positions products pyopencl_arrays quantiles rearranging searching stacking statistical utility
    writing
"""
"""Those in `api/` that a public function has left. A later move adds to them."""

_UNEXPORTED = {
    "_Grid": type(mgrid),
    "_Joiner": type(r_),
    "sliding_window_view": sliding_window_view,
}


def _find(name: str) -> Any:
    return _UNEXPORTED[name] if name in _UNEXPORTED else public_name(name)


def keep_loading() -> None:
    """Has each former module answer with the package's public names."""
    for former in _FORMER_MODULES.split():
        path = f"pyfuse_cl.api.{former}"
        vars(sys.modules.setdefault(path, ModuleType(path)))["__getattr__"] = _find
