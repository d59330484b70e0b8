"""Reductions to truth values."""

from numpy.typing import ArrayLike

from pyfuse_cl.handle import Array
from pyfuse_cl.handle.reduction import Axes, reduce
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.promotion import BOOL


def all(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Whether every element is nonzero, which is so if there are none."""
    return reduce("prod", as_array(x), axis, BOOL, keepdims)


def any(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Whether some element is nonzero."""
    return reduce("sum", as_array(x), axis, BOOL, keepdims)
