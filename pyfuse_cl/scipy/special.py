"""Special functions that fuse: those of `pyfuse_cl.special`, and the Bessel and gamma functions.

A Bessel function is its leading behaviour times polynomials, which are fitted to SciPy's values
when it is first used.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl import api as pf
from pyfuse_cl import special
from pyfuse_cl.api.shared.naming import named
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.scipy.calls import expose, scipys
from pyfuse_cl.scipy.cores.tables import widest

_theirs = scipys("special")


def _fit(function: Callable[[Any], Any], variable: str, end: float, degree: int, f: str) -> str:
    """C for a function of a `variable` from 0 to `end`. Its constants have the suffix `f`."""
    series = np.polynomial.chebyshev.chebinterpolate(lambda t: function((t + 1) * end / 2), degree)
    terms = [f"{own!r}{f}" for own in np.polynomial.chebyshev.cheb2poly(series).tolist()]
    t = f"fma((T)({variable}), {2 / end!r}{f}, -1.0{f})"
    return functools.reduce(lambda inner, term: f"fma({inner}, {t}, {term})", reversed(terms))


def _oscillating(kind: str, order: int, f: str) -> str:
    """J or Y. Past 8, they are the parts of Hankel's expansion."""
    first, second = getattr(_theirs, f"j{order}"), getattr(_theirs, f"y{order}")
    lag, power = (order / 2 + 0.25) * math.pi, "x * " * order

    def hankel(z: Any) -> Any:
        return _theirs.hankel1e(order, z**-0.5) * np.sqrt(math.pi / 2 / z**0.5) * np.exp(1j * lag)

    def regular(z: Any) -> Any:
        x = np.sqrt(z)
        return (second(x) - 2 / math.pi * (np.log(x) * first(x) - order / x)) / x**order

    square = "1 / fabs(x) * (1 / fabs(x))"
    along = _fit(lambda z: hankel(z).real, square, 1 / 64, 12, f)
    across = f"{_fit(lambda z: hankel(z).imag / z**0.5, square, 1 / 64, 12, f)} * (1 / fabs(x))"
    # The lag is an odd eighth of a turn. Taken from a large x, it would round the phase.
    total, gap = "(sin(fabs(x)) + cos(fabs(x)))", "(sin(fabs(x)) - cos(fabs(x)))"
    cosine, sine = (gap, f"-{total}") if order else (total, gap)
    wave = f"{cosine} - {across} * {sine}" if kind == "j" else f"{sine} + {across} * {cosine}"
    far = f"sqrt({1 / math.pi!r}{f} * (1 / fabs(x))) * ({along} * {wave})"
    near = power + _fit(lambda z: first(np.sqrt(z)) / z ** (order / 2), "x * x", 64, 16, f)
    if kind == "j":
        return f"fabs(x) <= 8 ? {near} : {'sign(x) * ' * order}{far}"
    near = f"{2 / math.pi!r}{f} * (log(x) * {near}{' - 1 / x' * order}) + {power}"
    return f"x == 0 ? -INFINITY : x <= 8 ? {near}{_fit(regular, 'x * x', 64, 16, f)} : {far}"


def _modified(kind: str, order: int, is_scaled: bool, f: str) -> str:
    """I or K, perhaps with its exponential taken out."""
    scaled, power = getattr(_theirs, f"{kind}{order}e"), "x * " * order
    edge = 8 if kind == "i" else 2
    far = _fit(lambda z: scaled(1 / z) / np.sqrt(z), "1 / fabs(x)", 1 / edge, 25, f)
    far = f"{'sign(x) * ' * order}{far} / sqrt(fabs(x))"
    if kind == "i":
        near = power + _fit(lambda x: scaled(x) / x**order, "fabs(x)", edge, 30, f)
        return f"(fabs(x) <= 8 ? {near} : {far})" + ("" if is_scaled else " * exp(fabs(x))")
    growing, whole = getattr(_theirs, f"i{order}"), getattr(_theirs, f"k{order}")

    def regular(z: Any) -> Any:
        x = np.sqrt(z)
        return (whole(x) + (-1) ** order * np.log(x) * growing(x)) * x**order

    series = power + _fit(lambda z: growing(np.sqrt(z)) / z ** (order / 2), "x * x", 4, 10, f)
    near = f"{_fit(regular, 'x * x', 4, 10, f)}{' / x' * order} {'-+'[order]} log(x) * {series}"
    near, far = (f"({near}) * exp(x)", far) if is_scaled else (near, f"{far} * exp(-x)")
    return f"x == 0 ? INFINITY : x <= 2 ? {near} : {far}"


def _digamma(f: str) -> str:
    """Ten steps of its recurrence lead to where Stirling's series converges."""
    y = "(x > 0 ? x : 1 - x)"
    bernoulli = _theirs.bernoulli(14)[2::2] / np.arange(2, 15, 2)
    terms = [f"{own!r}{f}" for own in reversed(bernoulli.tolist())]
    square = f"(1 / (({y} + 10) * ({y} + 10)))"
    series = functools.reduce(lambda inner, term: f"fma({inner}, {square}, {term})", terms)
    steps = " + ".join(f"1 / ({y} + {n})" for n in reversed(range(10)))
    value = f"log({y} + 10) - 0.5f / ({y} + 10) - {series} * {square} - ({steps})"
    reflection = f"x > 0 ? 0 : x == floor(x) ? NAN : {math.pi!r}{f} * cospi(x) / sinpi(x)"
    return f"x == 0 ? -1 / x : {value} - ({reflection})"


@functools.cache
def _op(name: str, dtype: Any) -> Callable[..., Array]:
    f = "f" * (dtype == np.float32)
    if name in ("gamma", "psi"):
        text = "tgamma(x)" if name == "gamma" else _digamma(f)
    elif name[0] in "jy":
        text = _oscillating(name[0], int(name[1]), f)
    else:
        text = _modified(name[0], int(name[1]), name[-1] == "e", f)
    return pf.define_op(f"special_{name}", "x", text, dtype=dtype, cost=60)


def _function(name: str) -> Any:
    def function(x: ArrayLike, /) -> Array:
        given = as_array(x)
        found = _op(name, widest(given))(given)
        return found.astype(np.float32) if given.dtype.char in "ef" else found

    return named(function, name, f"SciPy's `{name}`, of real numbers.", ".scipy.special")


_FITTED = (
    "gamma",
    "psi",
    "j0",
    "j1",
    "y0",
    "y1",
    "i0",
    "i1",
    "i0e",
    "i1e",
    "k0",
    "k1",
    "k0e",
    "k1e",
)
globals().update({name: _function(name) for name in _FITTED})
globals().update({name: getattr(special, name) for name in special.__all__})
digamma = globals()["psi"]


def jv(v: Any, z: ArrayLike, /) -> Array:
    """The Bessel function of the first kind, of order 0 or 1."""
    if np.ndim(v) or v not in (0, 1):
        raise NotImplementedError("jv: the device has only the orders 0 and 1")
    z = as_array(z)
    dtype = _theirs.jv(v, np.ones(1, z.dtype)).dtype
    found: Array = globals()[f"j{int(v)}"](z.astype(dtype))
    return found


__all__ = ["digamma", "jv"]
__all__ += [*_FITTED, *special.__all__]
expose(globals())
