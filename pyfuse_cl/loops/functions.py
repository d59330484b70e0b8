"""Python's functions that are translated straight to C, and the table of all such.

Each takes the translator, and then values of one type each.
"""

from __future__ import annotations

import cmath
import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from pyfuse_cl.loops import arrays, containers, host_code, scalars
from pyfuse_cl.loops.arrays import Grid
from pyfuse_cl.loops.containers import operand, sequence
from pyfuse_cl.loops.inputs import Inputs
from pyfuse_cl.loops.scalars import as_index, cast, number
from pyfuse_cl.loops.values import (
    KINDS,
    NARROW,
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
    integer,
    known,
    name_of,
    tuple_of,
)

_Function = TypeVar("_Function", bound=Callable[..., Any])
_SCALARS: Any = (*KINDS, str)
_NOTHING = tuple_of([])
FALSE, ZERO = constant(False), constant(0)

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
    found = [flow.spread(lambda n: as_index(flow, n), size).atoms[0] for size in sizes]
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


intrinsic(range)(containers.range_of)


@intrinsic(len)
def _len(flow: Inputs, x: Value) -> Value:
    if isinstance(x, Grid):
        return integer(x.shape[0], NARROW)
    items = sequence(flow, x)
    flow.stop_if(items.is_once, "the length of an iterator")
    return integer(items.count, NARROW if isinstance(x, Stored) else 62)


@intrinsic(enumerate)
def _enumerate(flow: Inputs, iterable: Value, start: Value = ZERO) -> Value:
    items, first = sequence(flow, iterable), as_index(flow, start)
    flow.stop_if(
        first.bits > NARROW and f"abs({first.atom}) > {2**60}", "a count that is too large"
    )
    counts = containers.counting(flow, first, items.count, 1, 62)
    return containers.combined(flow, [items], lambda n: tuple_of([counts.item(n), items.item(n)]))


@intrinsic(zip)
def _zip(flow: Inputs, first: Value, *rest: Value) -> Value:
    columns = [sequence(flow, x) for x in (first, *rest)]
    return containers.combined(flow, columns, lambda n: tuple_of([x.item(n) for x in columns]))


@intrinsic(reversed)
def _reversed(flow: Inputs, x: Value) -> Value:
    items = sequence(flow, x)
    flow.stop_if(items.is_once, "a reversed iterator")
    last = flow.add(items.count, -1)
    return containers.combined(flow, [items], lambda n: items.item(flow.subtract(last, n)))


@intrinsic(itertools.product)
def _product(flow: Inputs, *factors: Value) -> Value:
    columns = [x for x in factors if isinstance(x, Sequence) and not x.is_once]
    flow.stop_if(len(columns) < len(factors), "a product of other than ranges")

    def item(place: Atom) -> Value:
        found = []
        for x in reversed(columns):
            divisor = flow.clamp(x.count, 1)
            found.append(x.item(flow.let(f"{place} % {divisor}")))
            place = flow.let(f"{place} / {divisor}")
        return tuple_of(reversed(found))

    count = functools.reduce(
        functools.partial(scalars.operate, flow, operator.mul),
        [integer(x.count) for x in columns],
        constant(1),
    )
    return Sequence((), count.atom, item, True)


@intrinsic(np.ndindex)
def _ndindex(flow: Inputs, first: Value, *rest: Value) -> Value:
    shape = shape_of(flow, tuple_of([first, *rest]) if rest else first)
    flow.stop_if(" || ".join([f"{n} < 0" for n in shape]), "a negative extent")
    return _product(flow, *[containers.range_of(flow, integer(n)) for n in shape])


@intrinsic(list)
def list_of(flow: Inputs, x: Value = _NOTHING) -> Value:
    items, origin = sequence(flow, x), (flow.place, next(flow.ordinals))
    if items.count in range(1, 9) and origin not in flow.lessons.changed_displays:
        return Items((flow.identity(False),), _tuple(flow, items).items, list, origin)
    return containers.list_of(flow, items)


@intrinsic(tuple)
def _tuple(flow: Inputs, x: Value) -> Items:
    items, reason = sequence(flow, x), "a tuple whose length varies"
    count = items.count
    if isinstance(x, Stored):
        lengths = set(map(len, flow.lessons.samples.get(x.family, {}).values()))
        usual = lengths.pop() if len(lengths) == 1 else flow.lessons.lengths.get(x.family)
        count = flow.require_equal(count, usual, reason) if usual else count
    if not isinstance(count, int) or count > 64:
        raise UnsupportedError(reason)
    return tuple_of(map(items.item, range(count)))


@intrinsic("append")
def _append(flow: Inputs, x: Value, item: Value) -> Value:
    containers.append(flow, x, item)
    return NONE


@intrinsic("extend")
def extend(flow: Inputs, x: Value, items: Value) -> Value:
    containers.extend(flow, containers.changeable(flow, x), sequence(flow, items))
    return NONE


def truncate(items: Any, count: int) -> None:
    del items[count:]


@intrinsic(truncate)
def _truncate(flow: Inputs, x: Value, count: Number) -> Value:
    containers.truncate(flow, x, count.atom)
    return NONE


def indexable(items: Any) -> Any:
    return list(items)


@intrinsic(indexable)
def _indexable(flow: Inputs, x: Value) -> Value:
    is_once = containers.is_mapping(x) or getattr(x, "is_once", False)
    return containers.list_of(flow, sequence(flow, x)) if is_once else x


def identity_of(x: Any) -> int:
    return id(x)


@intrinsic(identity_of)
def _identity_of(flow: Inputs, x: Value) -> Value:
    """Of an array or a list. Two objects may have the same one."""
    return integer(flow.kept(x).atoms[2 * isinstance(x, Grid)])


def new_table(kind: type, *arguments: Any) -> Any:
    """Stands for an empty set, `defaultdict` or deque. Only a kernel can make it."""
    raise NotImplementedError


intrinsic(new_table)(lambda flow, kind, *arguments: flow.table(kind.item, *arguments))


def hash_of(key: Any) -> int:
    """Stands for a hash that is not negative, and is not Python's."""
    raise NotImplementedError


@intrinsic(hash_of)
def _hash_of(flow: Inputs, key: Value, code: Value = ZERO) -> Value:
    if isinstance(key, Items) and key.kind is tuple:
        for item in key.items:
            code = flow.spread(functools.partial(_hash_of, flow), item, code)
        return code
    if isinstance(key, Known) and (key == NONE or isinstance(key.item, str)):
        part: Atom = sum([ord(x) << 3 * n for n, x in enumerate((key.item or "")[:12])])
    elif isinstance(key, Letter):
        part = key.atoms[0]
    elif isinstance(key, Number) and (key.dtype.kind in "biu" or key.dtype == np.float64):
        part = cast(flow, key, float).atom
        flow.stop_if(key.dtype.kind == "f" and f"{part} != {part}", "a NaN as a key")
    else:
        raise UnsupportedError(f"{name_of(key)} as a key")
    return integer(flow.let(f"hashed({code.atoms[0]}, {part})"), 40)


def type_of(x: Value) -> type:
    if isinstance(x, Letter):
        return str
    if isinstance(x, Number | Items | Stored):
        return x.kind
    if not isinstance(x, Grid | Known):
        raise UnsupportedError(f"the type of {name_of(x)}")
    return type(x.item) if isinstance(x, Known) else np.ndarray


def is_text(x: Value) -> bool:
    return not isinstance(x, Sequence) and issubclass(type_of(x), str)


def is_any_dict(x: Value) -> bool:
    return containers.is_mapping(x) and issubclass(type_of(x), dict)


def is_dict(x: Any) -> bool:
    return isinstance(x, dict)


intrinsic(is_dict)(lambda flow, x: constant(is_any_dict(x)))
intrinsic(type)(lambda flow, x: known(type_of(x)))
intrinsic(isinstance)(lambda flow, x, kinds: constant(issubclass(type_of(x), flow.fixed(kinds))))
intrinsic(np.isscalar)(lambda flow, x: constant(issubclass(type_of(x), _SCALARS)))
intrinsic(callable)(lambda flow, x: constant(callable(flow.fixed(x))))
intrinsic(operator.index)(as_index)


def truth(flow: Inputs, x: Value) -> Number:
    if isinstance(x, Number):
        return x if x.kind is bool else scalars.boolean(flow, scalars.truth(x))
    if isinstance(x, Grid):
        return truth(flow, _item(flow, x))
    if isinstance(x, Known) and x.step is None:
        return constant(bool(x.item))
    count = _len(flow, x)
    return truth(flow, count)


intrinsic(bool)(truth)


def _convert(kind: Any, flow: Inputs, x: Value = ZERO) -> Value:
    if (
        isinstance(x, Known)
        and type(x.item) is str
        and x.item.lstrip("+-").lower() in ("inf", "nan")
    ):
        x = constant(float(x.item))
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


register_each(_whole, {math.floor: "floor", math.ceil: "ceil"})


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
    reals = [cast(flow, scalar(x), float) for x in given]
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


def host_real(function: int, argument: int, real: float = 0.0) -> float:
    """Stands for a call of the compiled function at an address. Only a kernel can make it."""
    raise NotImplementedError


def host_integer(function: int, argument: int, real: float = 0.0) -> int:
    raise NotImplementedError


def _host(
    kind: Any, flow: Inputs, function: Number, argument: Number, real: Number = ZERO
) -> Value:
    flow.supplied(host_code.HostFunction("any", 0))
    c_type, flow.is_serial = Number((), kind).c_type, True
    text = f"host_{c_type}({argument.atom}, 0, 0, 0, 0, {function.atom}, {real.atom}, 0)"
    return Number((flow.now(text, c_type),), kind)


register_each(_host, {host_real: float, host_integer: int})


@intrinsic("item")
def _item(flow: Inputs, x: Value) -> Number:
    if isinstance(x, Grid):
        flow.require_equal(flow.multiply(*x.shape), 1, "an array where one number is needed")
        x = arrays.element_of(flow, arrays.taken(flow, x), [])
    return scalars.converted(flow, scalar(x), type(scalar(x).dtype.type(0).item()))
