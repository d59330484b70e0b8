"""NumPy's elementwise functions beyond those of the standard."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api import elementwise as standard
from pyfuse_cl.api.ufunc import as_binary_ufunc, as_unary_ufunc, binary_ufunc, unary_ufunc
from pyfuse_cl.handle import Array, pairs, storage
from pyfuse_cl.handle.access import has_float64, is_element, tape_of
from pyfuse_cl.handle.arguments import check_turns, left_in_place
from pyfuse_cl.handle.elementwise import binary, unary, where
from pyfuse_cl.handle.form import Role
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.promotion import FLOAT64, accumulator_dtype, common_dtype, loop_dtypes

cbrt = unary_ufunc("cbrt", "The cube root.")
exp2 = unary_ufunc("exp2", "`2 ** x`.")
fabs = unary_ufunc("fabs", "The absolute value, as a float.")
rint = unary_ufunc("rint", "The nearest whole number, as a float. Halves go to the even one.")
fmax = binary_ufunc("fmax", "The larger of the two, ignoring a NaN.")
fmin = binary_ufunc("fmin", "The smaller of the two, ignoring a NaN.")
fmod = binary_ufunc("fmod", "The remainder that has the sign of `x1`.")
gcd = binary_ufunc("gcd", "The greatest common divisor.")
heaviside = binary_ufunc("heaviside", "0 where `x1` is negative, `x2` at zero, and 1 above.")
ldexp = binary_ufunc("ldexp", "`x1 * 2 ** x2`.")
logaddexp2 = binary_ufunc("logaddexp2", "`log2(2**x1 + 2**x2)`, with no overflow on the way.")


def _as_float(x: ArrayLike, model: np.ufunc) -> Array:
    x = as_array(x)
    return storage.cast(x, loop_dtypes(model, (x.dtype,), has_float64(x))[0])


def _rescaled(x: ArrayLike, model: np.ufunc) -> Array:
    x = _as_float(x, model)
    factor = model(accumulator_dtype(x.dtype).type(1))
    return storage.cast(x * factor, x.dtype)


@as_unary_ufunc
def deg2rad(x: ArrayLike, /) -> Array:
    """Degrees in radians."""
    return _rescaled(x, np.deg2rad)


@as_unary_ufunc
def rad2deg(x: ArrayLike, /) -> Array:
    """Radians in degrees."""
    return _rescaled(x, np.rad2deg)


@as_binary_ufunc
def float_power(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 ** x2` in the widest float."""
    base, exponent = as_arrays(x1, x2)
    dtype = common_dtype((base.dtype, exponent.dtype, FLOAT64), has_float64(base))
    return binary("pow", storage.cast(base, dtype), exponent)


@as_binary_ufunc
def lcm(x1: Any, x2: Any, /) -> Array:
    """The lowest common multiple."""
    multiple = unary("abs", binary("floor_divide", x1, binary("gcd", x1, x2))) * x2
    # The sign comes from `x2`, since a product that overflows stays negative in NumPy.
    return _scalar_if_0d(where(binary("less", x2, 0), -multiple, multiple))


def divmod(x1: ArrayLike, x2: ArrayLike, /) -> tuple[Array, Array]:
    """`x1 // x2` and `x1 % x2`."""
    return binary("floor_divide", x1, x2), binary("remainder", x1, x2)


def modf(x: ArrayLike, /) -> tuple[Array, Array]:
    """The fractional and the whole part, each with the sign of `x`."""
    x = _as_float(x, np.rint)
    whole = unary("trunc", x)
    return binary("copysign", where(unary("isinf", x), 0, x - whole), x), whole


def sinc(x: ArrayLike, /) -> Array:
    """`sin(pi * x) / (pi * x)`, and 1 at zero."""
    turned = math.pi * as_array(x)
    return _scalar_if_0d(where(turned == 0, 1, unary("sin", turned) / turned))


def _scalar_if_0d(x: Array) -> Array:
    return x if x.ndim else storage.copy(x, role=Role.SCALAR)


def angle(z: ArrayLike, deg: bool = False) -> Array:
    """The angle from the positive real axis, in radians or degrees."""
    z = as_array(z)
    radians = binary("atan2", pairs.imag(z) if z.dtype.kind == "c" else 0, pairs.real(z))
    return radians * (180 / math.pi) if deg else radians


def isposinf(x: ArrayLike, out: Out = None) -> Array:
    """Whether `x` is infinite and positive."""
    return deliver("isposinf", binary("greater_equal", x, math.inf), out)


def isneginf(x: ArrayLike, out: Out = None) -> Array:
    """Whether `x` is infinite and negative."""
    return deliver("isneginf", binary("less_equal", x, -math.inf), out)


def isreal(x: ArrayLike) -> Array:
    """Whether the imaginary part is zero."""
    return standard.imag(x) == 0


def iscomplex(x: ArrayLike) -> Array:
    """Whether the imaginary part is not zero."""
    return standard.imag(x) != 0


def nan_to_num(
    x: ArrayLike, copy: bool | None = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Array:
    """`x` with NaN replaced by `nan`, and infinities by default by the extremes of the dtype."""
    x = as_array(x)
    result = storage.copy(x, role=Role.ARRAY) if copy or is_element(x) else x
    if x.dtype.kind in "fc":
        for part in pairs.parts(result) if x.dtype.kind == "c" else [result]:
            limits = np.finfo(part.dtype)
            replacements = (
                (unary("isnan", part), nan),
                (isposinf(part), limits.max if posinf is None else posinf),
                (isneginf(part), limits.min if neginf is None else neginf),
            )
            for found, value in replacements:
                part[...] = where(
                    found, storage.cast(as_array(value, tape_of(x)), part.dtype), part
                )
    return _scalar_if_0d(result)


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


def isclose(
    a: ArrayLike, b: ArrayLike, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> Array:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`, or the two are the same infinity."""
    tape = storage.tape_among((a, b))
    left: Any = a if type(a) in (int, float) else as_array(a, tape)
    if type(b) in (int, float):
        right: Any = float(b)  # type: ignore[arg-type]
        left, finite = as_array(left, tape), math.isfinite(right)
    else:
        right = as_array(b, tape)
        right = storage.cast(right, common_dtype((right.dtype, float), tape.target.float64))
        finite = unary("isfinite", right)  # type: ignore[assignment]
    close: Array = (abs(left - right) <= atol + rtol * abs(right)) & finite | (left == right)
    return close | ((left != left) & (right != right)) if equal_nan else close


def allclose(
    a: ArrayLike, b: ArrayLike, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere. This waits for the result."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    """Whether the shapes and all elements are equal. This waits for the result."""
    left, right = as_arrays(a1, a2)
    if left.shape != right.shape:
        return False
    equal = left == right
    return bool((equal | ((left != left) & (right != right)) if equal_nan else equal).all())


def array_equiv(a1: ArrayLike, a2: ArrayLike) -> bool:
    """Whether the two broadcast together and are equal. This waits for the result."""
    left, right = as_arrays(a1, a2)
    try:
        np.broadcast_shapes(left.shape, right.shape)
    except ValueError:
        return False
    return bool((left == right).all())
