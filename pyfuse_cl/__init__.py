"""NumPy-style arrays whose operations run as few, fused OpenCL kernels."""

# ruff: noqa: F403, F405  Editors and type checkers follow a star to the `__all__` of its file.

import importlib as _importlib
import typing as _typing

from pyfuse_cl import native as _native  # noqa: F401  It must come first.

# isort: split
from pyfuse_cl import collective as collective
from pyfuse_cl import errors as errors
from pyfuse_cl import fft as fft
from pyfuse_cl import lib as lib
from pyfuse_cl import linalg as linalg
from pyfuse_cl import random as random
from pyfuse_cl import special as special
from pyfuse_cl.api import namespace as _namespace
from pyfuse_cl.api import old_pickles as _old_pickles
from pyfuse_cl.api.constants import *
from pyfuse_cl.api.creation.from_data import *
from pyfuse_cl.api.creation.from_shape import *
from pyfuse_cl.api.creation.matrices import *
from pyfuse_cl.api.creation.ranges import *
from pyfuse_cl.api.data_types import *
from pyfuse_cl.api.evaluation import *
from pyfuse_cl.api.functional import *
from pyfuse_cl.api.indexing.index_arrays import *
from pyfuse_cl.api.indexing.reading import *
from pyfuse_cl.api.indexing.writing import *
from pyfuse_cl.api.input_output import *
from pyfuse_cl.api.inspection import *
from pyfuse_cl.api.linear_algebra.einstein import *
from pyfuse_cl.api.linear_algebra.products import *
from pyfuse_cl.api.logic import *
from pyfuse_cl.api.manipulation.joining import *
from pyfuse_cl.api.manipulation.padding import *
from pyfuse_cl.api.manipulation.rearranging import *
from pyfuse_cl.api.manipulation.shapes import *
from pyfuse_cl.api.mathematical.arithmetic import *
from pyfuse_cl.api.mathematical.bitwise import *
from pyfuse_cl.api.mathematical.differences import *
from pyfuse_cl.api.mathematical.exponents import *
from pyfuse_cl.api.mathematical.extrema import *
from pyfuse_cl.api.mathematical.packing import *
from pyfuse_cl.api.mathematical.polynomials import *
from pyfuse_cl.api.mathematical.rounding import *
from pyfuse_cl.api.mathematical.signals import *
from pyfuse_cl.api.mathematical.sums import *
from pyfuse_cl.api.mathematical.trigonometric import *
from pyfuse_cl.api.memory import *
from pyfuse_cl.api.opencl.custom_ops import *
from pyfuse_cl.api.opencl.pyopencl_arrays import *
from pyfuse_cl.api.searching import *
from pyfuse_cl.api.sets import *
from pyfuse_cl.api.sorting import *
from pyfuse_cl.api.statistics.averages import *
from pyfuse_cl.api.statistics.correlation import *
from pyfuse_cl.api.statistics.histograms import *
from pyfuse_cl.api.statistics.joint_histograms import *
from pyfuse_cl.api.statistics.quantiles import *
from pyfuse_cl.handle import Array as Array
from pyfuse_cl.handle.namespace import serve as _serve
from pyfuse_cl.handle.pickling import _restore_array as _restore_array
from pyfuse_cl.replay import jit as jit
from pyfuse_cl.report.explain import explain as explain
from pyfuse_cl.report.profile import profile as profile
from pyfuse_cl.runtime import devices as devices
from pyfuse_cl.stream import Stream as Stream
from pyfuse_cl.stream import synchronize as synchronize

__version__ = "0.1.0"

# A type checker cannot read a computed `__all__`, and takes `__getattr__` to mean that every name
# exists. It goes by the imports above.
if _typing.TYPE_CHECKING:
    from pyfuse_cl import testing as testing
    from pyfuse_cl import typing as typing
else:
    __all__ = _namespace.public_names(globals())
    __all__ += ["collective", "fft", "lib", "linalg", "random", "special"]
    __all__ += ["__array_api_version__", "__array_namespace_info__"]
    __getattr__ = _namespace.missing_name

    def __dir__():
        return [*__all__, "errors", "__version__"]


def load_ipython_extension(shell: object) -> None:
    _importlib.import_module("pyfuse_cl.scripting.notebooks").load(shell)


def unload_ipython_extension(shell: object) -> None:
    _importlib.import_module("pyfuse_cl.scripting.notebooks").unload(shell)


for _module in (collective, fft, lib, lib.stride_tricks, linalg, random, special):
    _namespace.hide_private_names(_module)
_old_pickles.keep_loading(globals())
_serve(_importlib.import_module(__name__))
