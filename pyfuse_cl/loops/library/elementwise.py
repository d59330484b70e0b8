"""NumPy's elementwise functions that are not ufuncs."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyfuse_cl.loops.functions import instead_of

_clip = vars(np)["_core"].umath.clip


@instead_of(np.clip, "clip")
def clip(a: Any, a_min: Any, a_max: Any) -> Any:
    x = np.positive(a)
    if a_min is not None and a_max is not None and (x + a_min + a_max).dtype.kind == "f":
        return _clip(x, a_min, a_max)
    x = x if a_min is None else np.maximum(x, a_min)
    return x if a_max is None else np.minimum(x, a_max)


@instead_of(np.round, np.around, "round")
def rounded(a: Any, decimals: Any = 0) -> Any:
    x = np.positive(a)
    if not 0 <= decimals <= 9 or x.dtype.kind != "f":
        raise ValueError
    scale = float(10**decimals)
    return np.rint(x * scale) / scale


@instead_of(np.angle)
def angle(z: Any) -> Any:
    return np.arctan2(np.imag(z), np.real(z))


@instead_of(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return (np.abs(np.subtract(a, b * 1.0)) <= atol + rtol * np.abs(b * 1.0)) & np.isfinite(
        b
    ) | np.equal(a, b)


@instead_of(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> bool:
    return bool(np.all(isclose(a, b, rtol, atol)))


@instead_of(np.array_equal)
def array_equal(a: Any, b: Any) -> bool:
    return np.shape(a) == np.shape(b) and bool(np.all(np.equal(a, b)))
