"""The op table: one row per elementwise function, with its typing, its cost and its C."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


class Style(enum.Enum):
    """How the text of an `Overload` becomes C.

    An expression names its operands `{a}`, `{b}` and `{c}`, and may use `{zero}` and `{one}`. It is
    valid for scalars and for vectors.
    """

    EXACT = "exact"
    """An expression whose value needs no rounding."""

    ARITHMETIC = "arithmetic"
    """An expression of operators that rounds, or that wraps on integers."""

    RELATION = "relation"
    """An expression that is true or false, as C's comparisons are."""

    BUILTIN = "builtin"
    """The name of an OpenCL function whose last bits are the driver's choice."""

    TEMPLATE = "template"
    """`file.name` of a function body in templates/functions/."""

    CUSTOM = "custom"
    """A user's scalar expression, after the names of its parameters and a colon."""

    STRUCTURAL = "structural"
    """No text: the C depends on more than the kind of one operand."""


class Overload(NamedTuple):
    """An op's C for one kind of dtype."""

    style: Style
    text: str
    on_cpu: str | None = None  # the template that replaces a float32 built-in on CPUs
    native: str | None = None  # the built-in that `fast_math` may use for float32 on GPUs


@dataclass(frozen=True, eq=False, slots=True)
class Op:
    """An elementwise function."""

    name: str
    ufunc: np.ufunc | None = field(repr=False)  # has the op's typing, and perhaps other values
    arity: int = field(repr=False)
    cost: int = field(repr=False)  # in float32 additions, roughly
    overloads: Mapping[str, Overload] = field(repr=False)  # by `dtype.kind`; "e" sets float16 apart

    def overload(self, dtype: np.dtype[Any]) -> Overload:
        """The C for a first operand of this dtype."""
        overload = self.overloads.get("e") if dtype == np.float16 else None
        overload = overload or self.overloads.get(dtype.kind)
        if overload is None:
            raise TypeError(f"{self.name} is not defined for {dtype}")
        return overload

    @property
    def text(self) -> str:
        """The same in every process, and different for a user's op of the same name."""
        return self.name if OPS.get(self.name) is self else repr((self, self.cost, self.overloads))


def _exact(text: str) -> Overload:
    return Overload(Style.EXACT, text)


def _arithmetic(text: str) -> Overload:
    return Overload(Style.ARITHMETIC, text)


def _relation(text: str) -> Overload:
    return Overload(Style.RELATION, text)


def _builtin(name: str, on_cpu: str | None = None, native: str | None = None) -> Overload:
    return Overload(Style.BUILTIN, name, on_cpu, native)


def _template(name: str, on_cpu: str | None = None) -> Overload:
    return Overload(Style.TEMPLATE, name, on_cpu)


def _op(name: str, typing: np.ufunc | int, cost: int, **overloads: Overload) -> Op:
    """`typing` is a ufunc, or else the arity. Each letter of a keyword is a kind of dtype."""
    by_kind = {kind: overload for kinds, overload in overloads.items() for kind in kinds}
    if isinstance(typing, int):
        return Op(name, None, typing, cost, by_kind)
    return Op(name, typing, typing.nin, cost, by_kind)


def custom_op(name: str, parameters: tuple[str, ...], expression: str, cost: int) -> Op:
    """An op that is in no table."""
    overload = Overload(Style.CUSTOM, f"{','.join(parameters)}:{expression}")
    return _op(name, len(parameters), cost, biuf=overload)


_SAME = _exact("{a}")
_AND = _exact("{a} & {b}")
_OR = _exact("{a} | {b}")
_XOR = _exact("{a} ^ {b}")
_NOT = _exact("{a} ^ {one}")
_MAX = _exact("{a} > {b} ? {a} : {b}")
_MIN = _exact("{a} < {b} ? {a} : {b}")
_NEVER = _relation("{zero} != {zero}")
_ALWAYS = _relation("{zero} == {zero}")
_STRUCTURAL = Overload(Style.STRUCTURAL, "")

_ROWS = (
    # Arithmetic
    _op("add", np.add, 1, b=_OR, iuf=_arithmetic("{a} + {b}")),
    _op("subtract", np.subtract, 1, iuf=_arithmetic("{a} - {b}")),
    _op("multiply", np.multiply, 1, b=_AND, iuf=_arithmetic("{a} * {b}")),
    _op("divide", np.divide, 6, f=_arithmetic("{a} / {b}")),
    _op("negative", np.negative, 1, iu=_arithmetic("-{a}"), f=_exact("-{a}")),
    _op("positive", np.positive, 0, iuf=_SAME),
    _op("square", np.square, 1, iuf=_arithmetic("{a} * {a}")),
    _op("sqrt", np.sqrt, 6, f=_arithmetic("sqrt({a})")),
    _op(
        "reciprocal",
        np.reciprocal,
        6,
        iu=_template("integer.reciprocal"),
        f=_arithmetic("{one} / {a}"),
    ),
    _op(
        "fma", 3, 1, b=_exact("({a} & {b}) | {c}"), iu=_arithmetic("{a} * {b} + {c}"), f=_STRUCTURAL
    ),
    _op("mul_hi", np.bitwise_and, 2, u=_template("integer.mul_hi")),
    _op(
        "floor_divide",
        np.floor_divide,
        30,
        iu=_template("integer.floor_divide"),
        f=_template("real.floor_divide"),
    ),
    _op(
        "remainder",
        np.remainder,
        30,
        iu=_template("integer.remainder"),
        f=_template("real.remainder"),
    ),
    _op("fmod", np.fmod, 30, iu=_template("integer.fmod"), f=_template("real.fmod")),
    _op("pow", np.power, 60, iu=_template("integer.power"), f=_template("real.power")),
    _op("gcd", np.gcd, 200, iu=_template("integer.gcd")),
    # Signs, rounding and neighbours
    _op("abs", np.absolute, 1, bu=_SAME, i=_template("integer.absolute"), f=_exact("fabs({a})")),
    _op("fabs", np.fabs, 1, f=_exact("fabs({a})")),
    _op("sign", np.sign, 3, iu=_template("integer.sign"), f=_template("real.sign")),
    _op("copysign", np.copysign, 1, f=_exact("copysign({a}, {b})")),
    _op("heaviside", np.heaviside, 3, f=_template("real.heaviside")),
    _op("ceil", np.ceil, 1, biu=_SAME, f=_exact("ceil({a})")),
    _op("floor", np.floor, 1, biu=_SAME, f=_exact("floor({a})")),
    _op("trunc", np.trunc, 1, biu=_SAME, f=_exact("trunc({a})")),
    _op("round", np.positive, 1, biu=_SAME, f=_exact("rint({a})")),
    _op("rint", np.rint, 1, f=_exact("rint({a})")),
    _op("nextafter", np.nextafter, 8, f=_template("real.nextafter"), e=_template("half.nextafter")),
    _op("ldexp", np.ldexp, 8, f=_template("real.ldexp")),
    # Comparison and choice
    _op("equal", np.equal, 1, biuf=_relation("{a} == {b}")),
    _op("not_equal", np.not_equal, 1, biuf=_relation("{a} != {b}")),
    _op("less", np.less, 1, biuf=_relation("{a} < {b}")),
    _op("less_equal", np.less_equal, 1, biuf=_relation("{a} <= {b}")),
    _op("greater", np.greater, 1, biuf=_relation("{a} > {b}")),
    _op("greater_equal", np.greater_equal, 1, biuf=_relation("{a} >= {b}")),
    _op("isnan", np.isnan, 1, biu=_NEVER, f=_relation("{a} != {a}")),
    _op("isinf", np.isinf, 1, biu=_NEVER, f=_relation("fabs({a}) == INFINITY")),
    _op("isfinite", np.isfinite, 1, biu=_ALWAYS, f=_relation("fabs({a}) < INFINITY")),
    _op("signbit", np.signbit, 1, f=_relation("copysign({one}, {a}) < {zero}")),
    _op(
        "maximum", np.maximum, 2, b=_OR, iu=_MAX, f=_exact("({a} > {b}) | ({a} != {a}) ? {a} : {b}")
    ),
    _op(
        "minimum",
        np.minimum,
        2,
        b=_AND,
        iu=_MIN,
        f=_exact("({a} < {b}) | ({a} != {a}) ? {a} : {b}"),
    ),
    _op("fmax", np.fmax, 2, b=_OR, iu=_MAX, f=_exact("({a} > {b}) | ({b} != {b}) ? {a} : {b}")),
    _op("fmin", np.fmin, 2, b=_AND, iu=_MIN, f=_exact("({a} < {b}) | ({b} != {b}) ? {a} : {b}")),
    _op("where", 3, 1, b=_STRUCTURAL),
    # Logic and bits
    _op(
        "logical_and", np.logical_and, 1, b=_AND, iuf=_relation("({a} != {zero}) & ({b} != {zero})")
    ),
    _op("logical_or", np.logical_or, 1, b=_OR, iuf=_relation("({a} != {zero}) | ({b} != {zero})")),
    _op(
        "logical_xor", np.logical_xor, 1, b=_XOR, iuf=_relation("({a} != {zero}) ^ ({b} != {zero})")
    ),
    _op("logical_not", np.logical_not, 1, b=_NOT, iuf=_relation("{a} == {zero}")),
    _op("bitwise_and", np.bitwise_and, 1, biu=_AND),
    _op("bitwise_or", np.bitwise_or, 1, biu=_OR),
    _op("bitwise_xor", np.bitwise_xor, 1, biu=_XOR),
    _op("bitwise_invert", np.invert, 1, b=_NOT, iu=_exact("~{a}")),
    _op("bitwise_left_shift", np.left_shift, 2, iu=_template("integer.left_shift")),
    _op("bitwise_right_shift", np.right_shift, 2, iu=_template("integer.right_shift")),
    _op("philox", np.bitwise_xor, 25, u=_template("random.philox")),
    _op("bitcast", 1, 0, biuf=_STRUCTURAL),
    # Exponentials and logarithms
    _op("exp", np.exp, 12, f=_builtin("exp", on_cpu="float32.exp", native="native_exp")),
    _op("exp2", np.exp2, 12, f=_builtin("exp2", native="native_exp2")),
    _op("expm1", np.expm1, 20, f=_builtin("expm1")),
    _op("log", np.log, 20, f=_builtin("log", on_cpu="float32.log", native="native_log")),
    _op("log2", np.log2, 20, f=_builtin("log2", native="native_log2")),
    _op("log10", np.log10, 20, f=_builtin("log10", native="native_log10")),
    _op("log1p", np.log1p, 25, f=_builtin("log1p")),
    _op("logaddexp", np.logaddexp, 45, f=_template("real.logaddexp")),
    _op("logaddexp2", np.logaddexp2, 45, f=_template("real.logaddexp2")),
    _op("cbrt", np.cbrt, 25, f=_builtin("cbrt")),
    _op("hypot", np.hypot, 20, f=_builtin("hypot")),
    # Circular and hyperbolic functions
    _op("sin", np.sin, 25, f=_builtin("sin", on_cpu="float32.sin", native="native_sin")),
    _op("cos", np.cos, 25, f=_builtin("cos", on_cpu="float32.cos", native="native_cos")),
    _op("tan", np.tan, 30, f=_builtin("tan", on_cpu="float32.tan", native="native_tan")),
    _op("asin", np.arcsin, 25, f=_builtin("asin")),
    _op("acos", np.arccos, 25, f=_builtin("acos")),
    _op("atan", np.arctan, 25, f=_builtin("atan")),
    _op("atan2", np.arctan2, 35, f=_builtin("atan2")),
    _op("sinh", np.sinh, 25, f=_builtin("sinh")),
    _op("cosh", np.cosh, 20, f=_builtin("cosh")),
    _op("tanh", np.tanh, 25, f=_template("real.tanh", on_cpu="float32.tanh")),
    _op("asinh", np.arcsinh, 40, f=_builtin("asinh")),
    _op("acosh", np.arccosh, 40, f=_builtin("acosh")),
    _op("atanh", np.arctanh, 35, f=_builtin("atanh")),
    # Special functions, typed as `sin` is
    _op("erf", np.sin, 25, f=_builtin("erf", on_cpu="float32.erf")),
    _op("erfc", np.sin, 45, f=_builtin("erfc")),
    _op("erfinv", np.sin, 50, f=_template("special.erfinv")),
    _op("gammaln", np.sin, 100, f=_template("special.gammaln")),
    # Samplers: a distribution's parameters, and then 64 random bits
    _op("gamma", 2, 250, f=_template("samplers.gamma")),
    _op("poisson", 2, 400, f=_template("samplers.poisson")),
    _op("binomial", 3, 700, f=_template("samplers.binomial")),
    _op("von_mises", 2, 250, f=_template("samplers.von_mises")),
    _op("zipf", 2, 250, f=_template("samplers.zipf")),
)

MADE_EXACT = frozenset(
    {"sqrt", "cbrt", "hypot", "pow", "exp2", "expm1", "log", "log2", "log10"}
    | {"erf", "erfc", "sin", "cos", "tan", "asin", "acos", "atan", "atan2"}
)
"""For float32 and float64, templates/functions/exact.mako mends or replaces the C of these."""

OPS: dict[str, Op] = {op.name: op for op in _ROWS}

# Of two zeros these take the one with the right sign, so the order of the terms cannot matter.
_GREATEST = "({a} > {b}) | ({a} != {a}) | (({a} == {b}) & (copysign({one}, {b}) < {zero}))"
_LEAST = "({a} < {b}) | ({a} != {a}) | (({a} == {b}) & (copysign({one}, {a}) < {zero}))"

SCANS = {"sum": OPS["add"], "prod": OPS["multiply"], "min": OPS["minimum"], "max": OPS["maximum"]}
FOLDS = SCANS | {
    "min": _op("least", 2, 2, b=_AND, iu=_MIN, f=_exact(_LEAST + " ? {a} : {b}")),
    "max": _op("greatest", 2, 2, b=_OR, iu=_MAX, f=_exact(_GREATEST + " ? {a} : {b}")),
}
"""The op that takes one more term into a scan, and into a reduction."""
