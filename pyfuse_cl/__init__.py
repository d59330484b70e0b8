"""NumPy-style arrays whose operations run as few, fused OpenCL kernels."""

import importlib.util as _importlib_util
import typing as _typing

from pyfuse_cl import native as _native  # noqa: F401  It must come first.

# isort: split
from pyfuse_cl.deferring import load as _load

__version__ = "0.1.0"

# Each name is loaded at its first use. A type checker takes `__getattr__` to mean that every name
# exists, so it is shown imports instead.
if _typing.TYPE_CHECKING:
    from pyfuse_cl import collective as collective
    from pyfuse_cl import errors as errors
    from pyfuse_cl import fft as fft
    from pyfuse_cl import lib as lib
    from pyfuse_cl import linalg as linalg
    from pyfuse_cl import random as random
    from pyfuse_cl import scipy as scipy
    from pyfuse_cl import special as special
    from pyfuse_cl import testing as testing
    from pyfuse_cl import typing as typing
    from pyfuse_cl.api import *  # noqa: F403
    from pyfuse_cl.api.inspection import __array_api_version__ as __array_api_version__
    from pyfuse_cl.api.inspection import __array_namespace_info__ as __array_namespace_info__
    from pyfuse_cl.handle import Array as Array
    from pyfuse_cl.replay import jit as jit
    from pyfuse_cl.report.explain import explain as explain
    from pyfuse_cl.report.profile import profile as profile
    from pyfuse_cl.runtime import devices as devices
    from pyfuse_cl.stream import Stream as Stream
    from pyfuse_cl.stream import synchronize as synchronize
else:
    _SUBMODULES = ("collective", "fft", "lib", "linalg", "random", "special")
    _HOMES = {  # of the names that are not in `api`
        "Array": "handle",
        "Stream": "stream",
        "_restore_array": "handle.pickling",
        "devices": "runtime",
        "explain": "report.explain",
        "jit": "replay",
        "profile": "report.profile",
        "synchronize": "stream",
    }

    def __getattr__(name):
        return globals().setdefault(name, _find(name))

    def __dir__():
        return [*_find("__all__"), "errors", "__version__"]

    def _find(name):
        if name in (*_SUBMODULES, "errors", "scipy", "testing", "typing"):
            return _load(f"pyfuse_cl.{name}")
        if name in _HOMES:
            return getattr(_load(f"pyfuse_cl.{_HOMES[name]}"), name)
        if name == "__all__":
            others = [other for other in _HOMES if not other.startswith("_")]
            return [*_load("pyfuse_cl.api").__all__, *others, *_SUBMODULES]
        if _is_internal(name):
            raise AttributeError(f"module 'pyfuse_cl' has no attribute {name!r}")
        api = _load("pyfuse_cl.api")
        if name not in api.__all__:
            raise _load("pyfuse_cl.api.namespace").missing_name(name)
        return getattr(api, name)

    def _is_internal(name):
        """Tools probe for private names, and `from pyfuse_cl import events` asks first."""
        if name.startswith("_") or not name.isidentifier():
            return not name.startswith("__array_")
        return _importlib_util.find_spec(f"pyfuse_cl.{name}") is not None


def load_ipython_extension(shell: object) -> None:
    _load("pyfuse_cl.scripting.notebooks").load(shell)


def unload_ipython_extension(shell: object) -> None:
    _load("pyfuse_cl.scripting.notebooks").unload(shell)
