"""Functions that call a Python function for each line, piece or element of an array."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.creation.from_shape import zeros_like
from pyfuse_cl.api.manipulation.joining import stack
from pyfuse_cl.api.manipulation.shapes import moveaxis
from pyfuse_cl.api.shared.on_host import on_host
from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.handle.arguments import as_axis, check_turns, is_single
from pyfuse_cl.handle.transfer import as_array, as_arrays, on_the_host
from pyfuse_cl.promotion import BOOL
from pyfuse_cl.traits import declare

__all__ = ["apply_along_axis", "piecewise", "vectorize"]


@declare(has_kernel=False, views="sometimes")
def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: ArrayLike, *args: Any, **kwargs: Any
) -> Array:
    """Calls `func1d` on each line along `axis`, whose place the axes of its result take."""
    x = as_array(arr)
    axis = as_axis(axis, x.ndim)
    *outer, length = (lines := moveaxis(x, axis, -1)).shape
    check_turns("apply_along_axis", math.prod(outer))
    results = [func1d(line, *args, **kwargs) for line in lines.reshape(math.prod(outer), length)]
    joined = stack(as_arrays(x, *results)[1:])
    joined = joined.reshape((*outer, *joined.shape[1:]))
    own = range(len(outer), joined.ndim)
    return moveaxis(joined, own, range(axis, axis + len(own)))


@declare(has_kernel=False, views="sometimes")
def piecewise(x: ArrayLike, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Array:
    """Each function of the elements where its condition holds, and 0 where none does.

    A number stands for a constant function. One more function than conditions serves the rest.
    """
    x = as_array(x)
    is_one = is_single(condlist) or (x.ndim and len(condlist) and is_single(condlist[0]))
    masks = [
        storage.cast(as_array(own, tape_of(x)), BOOL)
        for own in ([condlist] if is_one else condlist)
    ]
    if len(funclist) == len(masks) + 1:
        nowhere = storage.fill(tape_of(x), False, BOOL, masks[0].shape if masks else x.shape)
        masks.append(~functools.reduce(Array.__or__, masks, nowhere))
    elif len(funclist) != len(masks):
        count = len(masks)
        raise ValueError(f"piecewise: {count} conditions take {count} or {count + 1} functions")
    result = zeros_like(x)
    for mask, piece in zip(masks, funclist, strict=True):
        if not callable(piece):
            result[mask] = piece
        elif mask.any():  # A function need not be defined for no elements.
            result[mask] = piece(x[mask], *args, **kw)
    return result


def vectorize(
    pyfunc: Callable[..., Any] | None = None, *arguments: Any, **options: Any
) -> Callable[..., Any]:
    """NumPy's loop of a Python function over elements, on the host. With none, a decorator."""
    if pyfunc is None:
        np.vectorize(abs, *arguments, **options)  # A bad option is refused at this line.
        return lambda function: vectorize(function, *arguments, **options)

    @functools.wraps(pyfunc)
    def on_numpys_terms(*given: Any, **named: Any) -> Any:
        return on_the_host(pyfunc(*given, **named))

    loop = np.vectorize(on_numpys_terms if callable(pyfunc) else pyfunc, *arguments, **options)

    @functools.wraps(loop, updated=())
    def vectorized(*given: Any, **named: Any) -> Any:
        return on_host(loop, *given, **named)

    return vectorized
