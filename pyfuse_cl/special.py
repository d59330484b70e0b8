"""Special functions, named as in SciPy."""

from numpy.typing import ArrayLike

from pyfuse_cl.handle import Array
from pyfuse_cl.handle.elementwise import unary
from pyfuse_cl.handle.storage import cast
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.promotion import FLOAT64, available

__all__ = ["erf"]


def _as_float(x: ArrayLike) -> Array:
    # NumPy would take small integers to float16; SciPy keeps their precision.
    x = as_array(x)
    return x if x._form.dtype.kind == "f" else cast(x, available(FLOAT64, x._form.float64))


def erf(x: ArrayLike, /) -> Array:
    """The error function."""
    return unary("erf", _as_float(x))
