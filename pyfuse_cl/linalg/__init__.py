"""Linear algebra, named as in NumPy.

docs/transforms-and-linear-algebra.md says which calls run on the device. The rest are host calls.
"""

# ruff: noqa: F403

import typing as _typing

from numpy.linalg import LinAlgError as LinAlgError

from pyfuse_cl.api import namespace as _namespace
from pyfuse_cl.api.linear_algebra.products import matmul as matmul
from pyfuse_cl.api.linear_algebra.products import tensordot as tensordot
from pyfuse_cl.api.linear_algebra.products import vecdot as vecdot
from pyfuse_cl.api.manipulation.shapes import matrix_transpose as matrix_transpose
from pyfuse_cl.linalg.factorisations import *
from pyfuse_cl.linalg.norms import *
from pyfuse_cl.linalg.products import *

if not _typing.TYPE_CHECKING:  # A type checker goes by the imports.
    __all__ = _namespace.public_names(globals())
    __dir__ = __all__.copy
