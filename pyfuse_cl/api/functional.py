"""Functions that call a Python function for each line, or each element, of an array."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.manipulation.joining import stack
from pyfuse_cl.api.manipulation.shapes import moveaxis
from pyfuse_cl.api.shared.on_host import on_host
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.arguments import as_axis, check_turns
from pyfuse_cl.handle.transfer import as_array, as_arrays, on_the_host

__all__ = ["apply_along_axis", "vectorize"]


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
