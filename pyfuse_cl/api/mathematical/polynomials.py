"""Polynomials, as arrays of coefficients with the highest power first."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.shared.on_host import on_host
from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.handle.arguments import check_turns, left_in_place
from pyfuse_cl.handle.transfer import as_array

__all__ = ["polyfit", "polyval", "roots"]


def polyval(p: Any, x: ArrayLike) -> Array:
    """The polynomial with coefficients `p`, the highest power first, by Horner's rule."""
    x = as_array(x, storage.tape_among((x, p)))
    total = storage.fill(tape_of(x), 0, x.dtype, x.shape)
    # Coefficients on the host become kernel arguments, which need no transfer.
    coefficients = left_in_place(p)
    check_turns("polyval", len(coefficients))
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


def polyfit(*arguments: Any, **options: Any) -> Any:
    """NumPy's least-squares fit of a polynomial, on the host."""
    return on_host(np.polyfit, *arguments, **options)


def roots(p: Any) -> Array:
    """NumPy's roots of a polynomial, on the host."""
    found: Array = on_host(np.roots, p)
    return found
