"""The public functions, filed by the chapters of NumPy's reference to its routines.

A file's `__all__` names what it adds to `pyfuse_cl`. An alias, or a version that skips NaN, stands
beside its function. Helpers of several chapters are in `shared/`.

Positional parameters are NumPy's, in NumPy's order, because `numpy.f(array)` is answered by `f`
here with the same arguments.
"""

# ruff: noqa: F403, F405  Editors and type checkers follow a star to the `__all__` of its file.

import typing as _typing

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

if not _typing.TYPE_CHECKING:  # A type checker goes by the imports.
    __all__ = _namespace.public_names(globals())
    __all__ += ["__array_api_version__", "__array_namespace_info__"]
_old_pickles.keep_loading()
