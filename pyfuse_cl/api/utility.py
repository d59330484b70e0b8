"""Reductions to truth values."""

from numpy.typing import ArrayLike

from pyfuse_cl.api.statistical import masked
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.reduction import Axes, reduce
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.promotion import BOOL


def all(
    x: ArrayLike,
    /,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Array:
    """Whether every element is nonzero, which is so if there are none."""
    return deliver("all", reduce("prod", masked(as_array(x), where, 1), axis, BOOL, keepdims), out)


def any(
    x: ArrayLike,
    /,
    axis: Axes = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: ArrayLike = True,
) -> Array:
    """Whether some element is nonzero."""
    return deliver("any", reduce("sum", masked(as_array(x), where, 0), axis, BOOL, keepdims), out)
