"""Python's functions that are translated straight to C, and the table of all such.

Each takes the translator, and then values of one type each.
"""

from __future__ import annotations

import cmath
import functools
import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from pyfuse_cl.loops import arrays, containers, scalars
from pyfuse_cl.loops.arrays import Grid
from pyfuse_cl.loops.containers import operand
from pyfuse_cl.loops.inputs import Inputs
from pyfuse_cl.loops.scalars import as_index, cast, number
from pyfuse_cl.loops.values import (
    KINDS,
    NONE,
    PYTHON_KINDS,
    Atom,
    Items,
    Known,
    Letter,
    Number,
    Sequence,
    Stored,
    Strided,
    UnsupportedError,
    Value,
    constant,
    known,
    name_of,
)

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SCALARS: Any = (*KINDS, str)
FALSE, TRUE, ZERO, ONE = constant(False), constant(True), constant(0), constant(1)

INTRINSICS: dict[Any, Callable[..., Value]] = {}
"""By the function, or by the name of a method."""

REWRITTEN: dict[Any, Callable[..., Any]] = {}
"""The same, for those of `library`."""


def _entering(table: dict[Any, Any], *originals: Any) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        table.update(dict.fromkeys(originals, function))
        return function

    return register


intrinsic = functools.partial(_entering, INTRINSICS)
instead_of = functools.partial(_entering, REWRITTEN)
is_scalar: Callable[[Any], bool] = np.isscalar


def register_each(function: Callable[..., Value], table: dict[Any, Any]) -> None:
    """Its first argument is what the table has for each original."""
    INTRINSICS.update({original: functools.partial(function, x) for original, x in table.items()})


def scalar(x: Value) -> Number:
    if not isinstance(x, Number):
        raise UnsupportedError(f"{name_of(x)} where a number is needed")
    return x


def grid(flow: Inputs, x: Value) -> Grid:
    found = operand(flow, x)
    if isinstance(found, Number):
        raise UnsupportedError("a number where an array is needed")
    return found  # type: ignore[no-any-return]


def array(flow: Inputs, x: Value) -> Strided:
    return flow.kept(grid(flow, x))  # type: ignore[return-value]


def dtype_of(flow: Inputs, x: Value, default: Any = None) -> Any:
    if x == NONE:
        return None if default is None else np.dtype(default)
    name = flow.fixed(x)
    try:
        found = np.dtype(name) if isinstance(name, type | str | np.dtype) else np.dtype(object)
    except TypeError:
        found = np.dtype(object)
    if found.type not in KINDS or not found.isnative:
        raise UnsupportedError("that dtype")
    return found


def shape_of(flow: Inputs, x: Value) -> tuple[Atom, ...]:
    sizes = x.items if isinstance(x, Items) else [x]
    found = [containers.index_of(flow, size).atom for size in sizes]
    if not found:
        raise UnsupportedError("an array with no axes")
    return tuple(found)


def axes_of(flow: Inputs, x: Value, count: int) -> list[int]:
    given = range(count) if x == NONE else flow.fixed(x)
    given = given if isinstance(given, tuple | range) else [given]
    found = [n % count for n in given if type(n) is int and -count <= n < count]
    if len(set(found)) != len(given):
        raise UnsupportedError("an axis out of range")
    return found


# Python's own


def type_of(x: Value) -> type:
    if isinstance(x, Letter):
        return str
    if isinstance(x, Number | Items | Stored):
        return x.kind
    if isinstance(x, Sequence) and not x.is_once:
        return range
    if not isinstance(x, Grid | Known):
        raise UnsupportedError(f"the type of {name_of(x)}")
    return type(x.item) if isinstance(x, Known) else np.ndarray


intrinsic(type)(lambda flow, x: known(type_of(x)))
intrinsic(isinstance)(lambda flow, x, kinds: constant(issubclass(type_of(x), flow.fixed(kinds))))
intrinsic(np.isscalar)(lambda flow, x: constant(issubclass(type_of(x), _SCALARS)))
intrinsic(np.str_)(lambda flow, x: known(np.str_(flow.fixed(x))))
intrinsic(callable)(lambda flow, x: constant(callable(flow.fixed(x))))
intrinsic(operator.index)(as_index)


def truth(flow: Inputs, x: Value) -> Number:
    if isinstance(x, Number):
        return x if x.kind is bool else scalars.boolean(flow, scalars.truth(x))
    if isinstance(x, Grid):
        return truth(flow, _item(flow, x))
    if isinstance(x, Known) and x.step is None:
        return constant(bool(x.item))
    return truth(flow, INTRINSICS[len](flow, x))


intrinsic(bool)(truth)


def _convert(kind: Any, flow: Inputs, x: Value = ZERO) -> Value:
    if (
        isinstance(x, Known)
        and type(x.item) is str
        and x.item.lstrip("+-").lower() in ("inf", "nan")
    ):
        x = constant(float(x.item))
    x = arrays.unboxed(flow, x)
    if isinstance(x, Grid) and kind not in PYTHON_KINDS:
        return arrays.copied(flow, arrays.taken(flow, x), np.dtype(kind)) if x.dtype != kind else x
    return scalars.converted(flow, scalar(x), kind)


register_each(_convert, {kind: kind for kind in KINDS - {bool, complex}})


@intrinsic(complex)
def _complex(flow: Inputs, real: Value, imag: Value | None = None) -> Value:
    if imag is None:
        return cast(flow, scalar(real), complex)
    return Number(tuple([cast(flow, scalar(x), float).atom for x in (real, imag)]), complex)


def _whole(name: str, flow: Inputs, x: Value) -> Value:
    x = scalar(x)
    if x.dtype.kind == "f":
        x = number(flow, float, f"{name}({cast(flow, x, float).atom})")
    flow.stop_if(
        x.kind not in (bool, int, float) and x.bits > 53 and f"abs({x.atom}) >> 53",
        "a large integer",
    )
    return scalars.converted(flow, x, int)


register_each(_whole, {math.trunc: "trunc", math.floor: "floor", math.ceil: "ceil"})


@intrinsic(round)
def _round(flow: Inputs, x: Value, ndigits: Value = NONE) -> Value:
    if ndigits == NONE:
        return _whole("rint", flow, x)
    given, digits = scalar(x), flow.fixed(ndigits)
    flow.stop_if(type(digits) is not int or not 0 <= digits <= 22, "rounding to those digits")
    if given.dtype.kind in "iu":
        return given
    flow.stop_if(given.dtype != np.float64, f"rounding {name_of(x)}")
    scale = constant(10.0**digits).atom
    text = (
        f"python_round({given.atom}, {scale})"
        if given.kind is float
        else f"rint({given.atom} * {scale}) / {scale}"
    )
    found = number(flow, given.kind, text)
    flow.stop_if(f"!(fabs({found.atom}) < INFINITY)", "a result that is not finite")
    return found


def _real(name: str, flow: Inputs, *given: Value) -> Value:
    """A function of `math`."""
    reals = [cast(flow, scalar(arrays.unboxed(flow, x)), float) for x in given]
    if name == "log" and len(reals) == 2:
        return scalars.operate(
            flow, operator.truediv, *[scalar(_real(name, flow, x)) for x in reals]
        )
    flow.stop_if(
        len(reals) != (2 if name in ("atan2", "pow", "fmod", "copysign", "hypot") else 1),
        "those arguments",
    )
    if name in ("sqrt", "fabs", "fmod", "copysign", "hypot"):
        c_name = "python_hypot" if name == "hypot" else name
        found = number(flow, float, f"{c_name}({', '.join([str(x.atom) for x in reals])})")
    else:
        found = scalars.libm(flow, name, float, *reals)
    return found if name in ("fabs", "copysign") else scalars.checked(flow, found, *reals)


_MATH = """sqrt fabs fmod copysign hypot exp exp2 expm1 log log2 log10 log1p pow sin cos tan asin
    acos atan atan2 sinh cosh tanh asinh acosh atanh erf erfc cbrt"""
register_each(_real, {getattr(math, name): name for name in _MATH.split()})


def _test(ufunc: np.ufunc, flow: Inputs, x: Value) -> Value:
    return cast(flow, scalar(arrays.elementwise(flow, ufunc, [cast(flow, scalar(x), float)])), bool)


register_each(_test, {math.isnan: np.isnan, math.isinf: np.isinf, math.isfinite: np.isfinite})
intrinsic(cmath.phase)(
    lambda flow, x: _real("atan2", flow, *scalars.split(cast(flow, scalar(x), complex))[::-1])
)


@intrinsic("item")
def _item(flow: Inputs, x: Value) -> Number:
    if isinstance(x, Grid):
        flow.require_equal(flow.multiply(*x.shape), 1, "an array where one number is needed")
        x = arrays.element_of(flow, arrays.taken(flow, x), [])
    return scalars.converted(flow, scalar(x), type(scalar(x).dtype.type(0).item()))
