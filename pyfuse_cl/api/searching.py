"""Functions that find and choose elements."""

from __future__ import annotations

from typing import overload

from numpy.typing import ArrayLike

from pyfuse_cl.api.positions import nonzero
from pyfuse_cl.handle import Array, elementwise, storage
from pyfuse_cl.handle.arguments import as_integer
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.reduction import Axes, reduce
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.promotion import BOOL, INT64


def _position(fold: str, x: Array, axis: int | None, keepdims: bool) -> Array:
    return reduce(fold, x, None if axis is None else as_integer(axis), x.dtype, keepdims)


def argmax(
    x: ArrayLike, /, axis: int | None = None, out: Out = None, *, keepdims: bool = False
) -> Array:
    """The index of the first largest element, or of the first NaN. With no axis, in C order."""
    return deliver("argmax", _position("argmax", as_array(x), axis, keepdims), out)


def argmin(
    x: ArrayLike, /, axis: int | None = None, out: Out = None, *, keepdims: bool = False
) -> Array:
    """The index of the first smallest element, or of the first NaN. With no axis, in C order."""
    return deliver("argmin", _position("argmin", as_array(x), axis, keepdims), out)


def count_nonzero(x: ArrayLike, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """How many elements are not zero."""
    return reduce("sum", storage.cast(as_array(x), BOOL), axis, INT64, keepdims)


@overload
def where(condition: ArrayLike, /) -> tuple[Array, ...]: ...
@overload
def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /) -> Array: ...
def where(
    condition: ArrayLike, x1: ArrayLike | None = None, x2: ArrayLike | None = None, /
) -> Array | tuple[Array, ...]:
    """`x1` where `condition` is true, and `x2` elsewhere. With neither, it is `nonzero`."""
    if x1 is None and x2 is None:
        return nonzero(condition)
    if x1 is None or x2 is None:
        raise ValueError("where takes both of the choices, or neither")
    return elementwise.where(condition, x1, x2)
