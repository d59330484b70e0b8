"""Polynomials, as arrays of coefficients with the highest power first."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.manipulation.joining import concat
from pyfuse_cl.api.manipulation.shapes import atleast_1d
from pyfuse_cl.api.mathematical.signals import convolve
from pyfuse_cl.api.shared.on_host import on_host
from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.handle.arguments import as_length, check_turns, left_in_place
from pyfuse_cl.handle.elementwise import where
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.traits import declare

__all__ = [
    "polyadd",
    "polyder",
    "polydiv",
    "polyfit",
    "polyint",
    "polymul",
    "polysub",
    "polyval",
    "roots",
]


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


def _coefficients(name: str, *given: Any) -> list[Array]:
    if any(isinstance(p, np.poly1d) for p in given):
        raise TypeError(f"{name} takes coefficients, not a poly1d: pass its `coeffs`")
    vectors = [atleast_1d(p) for p in as_arrays(*given)]
    if any(p.ndim != 1 for p in vectors):
        raise ValueError(f"{name}: the coefficients of a polynomial must have one dimension")
    return vectors


def _aligned(name: str, a1: Any, a2: Any) -> list[Array]:
    """With zeros for the powers that only the other has."""
    both = _coefficients(name, a1, a2)
    length = max(map(len, both))
    return [concat([storage.fill(tape_of(p), 0, p.dtype, (length - len(p),)), p]) for p in both]


def _from_first(p: Array, counts: Array) -> Array:
    """From the first coefficient that `counts`, or else the last alone. This waits."""
    last = len(p) - 1
    return p[int(where(counts, storage.iota(tape_of(p), len(p)), last).min()) :]


def _falling(p: Array, highest: int) -> Array:
    """The powers from `highest` down to 1."""
    return highest - storage.iota(tape_of(p), max(highest, 0))


def polyadd(a1: Any, a2: Any) -> Array:
    """The sum of two polynomials."""
    first, second = _aligned("polyadd", a1, a2)
    return first + second


def polysub(a1: Any, a2: Any) -> Array:
    """The first polynomial less the second."""
    first, second = _aligned("polysub", a1, a2)
    return first - second


def polymul(a1: Any, a2: Any) -> Array:
    """The product of two polynomials, less their leading zeros."""
    first, second = (
        _from_first(p, p != 0) if p.size else storage.fill(tape_of(p), 0, p.dtype, (1,))
        for p in _coefficients("polymul", a1, a2)
    )
    return convolve(first, second)


def polydiv(u: Any, v: Any) -> tuple[Array, Array]:
    """The quotient, and the remainder less any leading coefficients of at most 1e-8."""
    dividend, divisor = (p + 0.0 for p in _coefficients("polydiv", u, v))
    if not dividend.size or not divisor.size:
        raise ValueError("polydiv: a polynomial has no coefficients")
    steps, scale = len(dividend) - len(divisor) + 1, 1.0 / divisor[0]
    check_turns("polydiv", steps)
    rest = dividend.astype((dividend[0] + divisor[0]).dtype)
    quotient = storage.fill(tape_of(rest), 0, rest.dtype, (max(steps, 1),))
    for step in range(steps):
        quotient[step] = factor = scale * rest[step]
        rest[step : step + len(divisor)] -= factor * divisor
    return quotient, _from_first(rest, ~(abs(rest) <= 1e-8))


def polyder(p: Any, m: int = 1) -> Array:
    """The `m`th derivative of a polynomial."""
    (result,) = _coefficients("polyder", p)
    for _ in range(min(as_length(m, "polyder: the order"), len(result) + 1)):
        result = result[:-1] * _falling(result, len(result) - 1)
    return result


def polyint(p: Any, m: int = 1, k: Any = None) -> Array:
    """The `m`th integral of a polynomial. `k` holds a constant for each step, or one for all."""
    result, constants = _coefficients("polyint", p, 0 if k is None else k)
    order = as_length(m, "polyint: the order")
    check_turns("polyint", order)
    if len(constants) != 1 and len(constants) < order:
        raise ValueError(f"polyint: {len(constants)} constants do not serve {order} integrals")
    for step in range(order):
        result = concat(
            [result / _falling(result, len(result)), constants[step % len(constants), None]]
        )
    return result


@declare(has_kernel=False)
def polyfit(*arguments: Any, **options: Any) -> Any:
    """NumPy's least-squares fit of a polynomial, on the host."""
    return on_host(np.polyfit, *arguments, **options)


@declare(has_kernel=False)
def roots(p: Any) -> Array:
    """NumPy's roots of a polynomial, on the host."""
    found: Array = on_host(np.roots, p)
    return found
