"""The functions of Python and NumPy that are translated straight to C. `library.py` has the rest.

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

from pyfuse_cl.loops import arrays, containers, host_code, indexing, reductions, scalars
from pyfuse_cl.loops.arrays import Grid
from pyfuse_cl.loops.containers import operand, sequence
from pyfuse_cl.loops.inputs import Inputs
from pyfuse_cl.loops.scalars import as_index, cast, number
from pyfuse_cl.loops.values import (
    KINDS,
    NARROW,
    NONE,
    PYTHON_KINDS,
    Array,
    Atom,
    Items,
    Known,
    Letter,
    Number,
    Sequence,
    Stored,
    UnsupportedError,
    Value,
    constant,
    integer,
    known,
    name_of,
    tuple_of,
)
from pyfuse_cl.promotion import DType

_Function = TypeVar("_Function", bound=Callable[..., Any])
FALSE, ZERO = constant(False), constant(0)

INTRINSICS: dict[Any, Callable[..., Value]] = {}
"""By the function, or by the name of a method."""


def intrinsic(*originals: Any) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        INTRINSICS.update(dict.fromkeys(originals, function))
        return function

    return register


def _each(function: Callable[..., Value], table: dict[Any, Any]) -> None:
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


def array(flow: Inputs, x: Value) -> Array:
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
def _list(flow: Inputs, x: Value = tuple_of([])) -> Value:
    items, origin = sequence(flow, x), (flow.place, next(flow.ordinals))
    if items.count in range(1, 9) and origin not in flow.lessons.changed_displays:
        return Items((flow.identity(False),), _tuple(flow, items).items, list, origin)
    return containers.list_of(flow, items)


@intrinsic(tuple)
def _tuple(flow: Inputs, x: Value) -> Items:
    items = sequence(flow, x)
    if not isinstance(items.count, int) or items.count > 64:
        raise UnsupportedError("a tuple whose length varies")
    return tuple_of(map(items.item, range(items.count)))


@intrinsic("append")
def _append(flow: Inputs, x: Value, item: Value) -> Value:
    containers.append(flow, x, item)
    return NONE


@intrinsic("extend")
def extend(flow: Inputs, x: Value, items: Value) -> Value:
    containers.extend(flow, containers.changeable(flow, x), sequence(flow, items))
    return NONE


def type_of(x: Value) -> type:
    if isinstance(x, Letter):
        return str
    if isinstance(x, Number | Items | Stored):
        return x.kind  # type: ignore[no-any-return]
    if not isinstance(x, Grid | Known):
        raise UnsupportedError(f"the type of {name_of(x)}")
    return type(x.item) if isinstance(x, Known) else np.ndarray


intrinsic(type)(lambda flow, x: known(type_of(x)))
intrinsic(isinstance)(lambda flow, x, kinds: constant(issubclass(type_of(x), flow.fixed(kinds))))
intrinsic(np.isscalar)(lambda flow, x: constant(issubclass(type_of(x), (*KINDS, str))))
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


def _convert(kind: Any, flow: Inputs, x: Value) -> Value:
    if (
        isinstance(x, Known)
        and type(x.item) is str
        and x.item.lstrip("+-").lower() in ("inf", "nan")
    ):
        x = constant(float(x.item))
    if isinstance(x, Grid) and kind not in PYTHON_KINDS:
        return arrays.copied(flow, arrays.taken(flow, x), np.dtype(kind)) if x.dtype != kind else x
    return scalars.converted(flow, scalar(x), kind)


_each(_convert, {kind: kind for kind in KINDS - {bool, complex}})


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


_each(_whole, {math.floor: "floor", math.ceil: "ceil", round: "rint"})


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


_MATH = """sqrt fabs fmod copysign hypot exp exp2 expm1 log log2 log10 log1p pow sin cos tan asin acos
    atan atan2 sinh cosh tanh asinh acosh atanh erf erfc cbrt"""
_each(_real, {getattr(math, name): name for name in _MATH.split()})


def _test(ufunc: np.ufunc, flow: Inputs, x: Value) -> Value:
    return cast(flow, scalar(arrays.elementwise(flow, ufunc, [cast(flow, scalar(x), float)])), bool)


_each(_test, {math.isnan: np.isnan, math.isinf: np.isinf, math.isfinite: np.isfinite})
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


_each(_host, {host_real: float, host_integer: int})


# Making arrays


def _made(
    flow: Inputs, shape: tuple[Atom, ...], dtype: DType, fill: Any, order: Any = None
) -> Value:
    for n in shape:
        flow.stop_if(n < 0 if isinstance(n, int) else f"(ulong){n} > INT_MAX", "a negative extent")
    found = arrays.empty(flow, dtype, shape, order)
    if fill is not None:
        arrays.assign(flow, found, fill)
    return found


def _by_shape(fill: Any, flow: Inputs, shape: Value, dtype: Value = NONE) -> Value:
    return _made(flow, shape_of(flow, shape), dtype_of(flow, dtype, float), fill)


def _like(fill: Any, flow: Inputs, x: Value, dtype: Value = NONE) -> Value:
    model = arrays.taken(flow, grid(flow, x))
    return _made(flow, model.shape, dtype_of(flow, dtype, model.dtype), fill, model.order)


_each(_by_shape, {np.empty: None, np.ndarray: None, np.zeros: ZERO, np.ones: constant(1)})
_each(_like, {np.empty_like: None, np.zeros_like: ZERO, np.ones_like: constant(1)})


@intrinsic(np.full)
def _full(flow: Inputs, shape: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    fill = scalar(fill_value)
    return _made(flow, shape_of(flow, shape), dtype_of(flow, dtype, fill.dtype), fill)


@intrinsic(np.full_like)
def _full_like(flow: Inputs, a: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    return _like(scalar(fill_value), flow, a, dtype)


@intrinsic(np.array, np.copy)
def _array(flow: Inputs, x: Value, dtype: Value = NONE) -> Value:
    if isinstance(x, Grid):
        return arrays.copied(flow, arrays.taken(flow, x), dtype_of(flow, dtype))
    flow.stop_if(isinstance(x, Number), "an array with no axes")
    return containers.to_array(flow, x, dtype_of(flow, dtype))


@intrinsic(np.asarray, np.asanyarray)
def _asarray(flow: Inputs, x: Value, dtype: Value = NONE) -> Value:
    is_same = isinstance(x, Grid) and dtype_of(flow, dtype, x.dtype) == x.dtype
    return x if is_same else _array(flow, x, dtype)


@intrinsic("astype")
def _astype(flow: Inputs, x: Value, dtype: Value) -> Value:
    wanted = dtype_of(flow, dtype, float)
    if isinstance(x, Number):
        return cast(flow, x, wanted.type)
    source = arrays.taken(flow, grid(flow, x))
    return arrays.lazy(flow, wanted, [source], lambda item: cast(flow, item, wanted.type))


@intrinsic("copy")
def _copy(flow: Inputs, x: Value) -> Value:
    if isinstance(x, Grid):
        return arrays.copied(flow, arrays.taken(flow, x), order=tuple(range(len(x.shape))))
    return x if isinstance(x, Number) else _list(flow, x)


@intrinsic("item")
def _item(flow: Inputs, x: Value) -> Number:
    if isinstance(x, Grid):
        flow.require_equal(flow.multiply(*x.shape), 1, "an array where one number is needed")
        x = arrays.element_of(flow, arrays.taken(flow, x), [])
    return scalars.converted(flow, scalar(x), type(scalar(x).dtype.type(0).item()))


@intrinsic(np.concatenate)
def _concatenate(flow: Inputs, given: Value, axis: Value = ZERO) -> Value:
    if not isinstance(given, Items) or not given.items or axis == NONE:
        raise UnsupportedError("joining a list whose length varies")
    return flow.spread(functools.partial(_joined, flow, axis), *given.items)


def _joined(flow: Inputs, along: Value, *given: Value) -> Value:
    pieces = [array(flow, x) for x in given]
    rank = len(pieces[0].shape)
    (axis,), shape = axes_of(flow, along, rank), list(pieces[0].shape)
    if any(x.order != tuple(range(rank)) for x in pieces):
        raise UnsupportedError("joining arrays of other orders or ranks")
    for x in pieces[1:]:
        pairs = enumerate(zip(shape, x.shape, strict=True))
        shape = [
            flow.add(a, b) if n == axis else flow.require_equal(a, b, arrays.MISMATCH)
            for n, (a, b) in pairs
        ]
    found = arrays.empty(flow, np.result_type(*[x.dtype for x in pieces]), tuple(shape))
    address = found.address
    for x in pieces:
        part = arrays.view(flow, found, address, x.shape, found.strides, found.order)
        arrays.fill(flow, part, functools.partial(arrays.element_of, flow, x))
        address = flow.add(address, flow.multiply(x.shape[axis], found.strides[axis]))
    return found


def _stacked(how: str, flow: Inputs, given: Value, axis: Value = ZERO) -> Value:
    def piece(x: Value) -> Value:
        found = array(flow, tuple_of([x]) if isinstance(x, Number) and how != "stack" else x)
        rank = len(found.shape)
        if how == "stack" or (rank == 1 and how != "hstack"):
            (place,) = (
                axes_of(flow, axis, rank + 1) if how == "stack" else [int(how == "column_stack")]
            )
            return indexing.get(flow, found, [*[indexing.WHOLE] * place, NONE])
        return found

    def joined(*items: Value) -> Value:
        pieces = list(map(piece, items))
        is_wide = how in ("hstack", "column_stack") and len(array(flow, pieces[0]).shape) > 1
        return _joined(flow, constant(1) if is_wide else axis, *pieces)

    if not isinstance(given, Items) or not given.items or (how != "stack" and axis is not ZERO):
        raise UnsupportedError("joining a list whose length varies")
    return flow.spread(joined, *given.items)


_each(_stacked, {getattr(np, name): name for name in ("stack", "vstack", "hstack", "column_stack")})


# Views


@intrinsic(np.transpose, "transpose")
def transpose(flow: Inputs, a: Value, axes: Value = NONE, *more: Value) -> Value:
    x = array(flow, a)
    order = axes_of(flow, tuple_of([axes, *more]) if more else axes, len(x.shape))
    return indexing.transposed(flow, x, order[::-1] if axes == NONE else order)


@intrinsic(np.swapaxes, "swapaxes")
def _swapaxes(flow: Inputs, a: Value, first: Value, second: Value) -> Value:
    x = array(flow, a)
    order = list(range(len(x.shape)))
    (i,), (j,) = axes_of(flow, first, len(order)), axes_of(flow, second, len(order))
    order[i], order[j] = j, i
    return indexing.transposed(flow, x, order)


@intrinsic("reshape", np.reshape)
def _reshape(flow: Inputs, a: Value, shape: Value, *more: Value) -> Value:
    x, wanted = array(flow, a), shape_of(flow, tuple_of([shape, *more]) if more else shape)
    if len(x.shape) == 1 and not x.is_dense and len(wanted) == 2 and 1 in wanted:
        flow.require_equal(
            flow.multiply(*[x.shape[0] if n == -1 else n for n in wanted]),
            x.shape[0],
            arrays.MISMATCH,
        )
        return indexing.get(flow, x, [NONE] if wanted[0] == 1 else [indexing.WHOLE, NONE])
    is_contiguous = indexing.is_c_contiguous(flow, x)
    flow.stop_if(is_contiguous is not True and f"!{is_contiguous}", "reshaping an array with gaps")
    return indexing.reshaped(flow, x, wanted)


@intrinsic("flatten")
def _flatten(flow: Inputs, a: Value) -> Value:
    return indexing.reshaped(flow, array(flow, _copy(flow, grid(flow, a))), [-1])


@intrinsic(np.ravel, "ravel")
def _ravel(flow: Inputs, a: Value, order: Value = NONE) -> Value:
    x = array(flow, tuple_of([a]) if isinstance(a, Number) else a)
    if order != NONE:
        flow.stop_if(flow.fixed(order) != "K", "that order")
        x = indexing.transposed(flow, x, x.order)
    as_view = (indexing.is_c_contiguous(flow, x), lambda: indexing.reshaped(flow, x, [-1]))
    return flow.choose([as_view, (True, lambda: _flatten(flow, x))])


def part_of(which: int, flow: Inputs, x: Value) -> Value:
    """`real` or `imag`."""
    if isinstance(x, Number):
        x = cast(flow, x, int) if x.kind is bool else x
        return (scalars.split(x) if x.dtype.kind == "c" else [x, constant(x.kind(0))])[which]
    found = array(flow, x)
    flow.stop_if(found.dtype.kind != "c" and which == 1, "the imaginary part of a real array")
    return indexing.part_of(flow, found, which) if found.dtype.kind == "c" else found


_each(part_of, {np.real: 0, np.imag: 1})


@intrinsic(np.shape)
def shape(flow: Inputs, x: Value) -> Items:
    return tuple_of([integer(n, NARROW) for n in getattr(operand(flow, x), "shape", ())])


intrinsic(np.ndim)(lambda flow, x: constant(len(shape(flow, x).items)))
intrinsic(np.size)(
    lambda flow, x: integer(flow.multiply(*[n.atoms[0] for n in shape(flow, x).items]), 40)
)


# Work on arrays


def ufunc_call(ufunc: np.ufunc, flow: Inputs, *given: Value, out: Value = NONE) -> Value:
    operands, outputs = given[: ufunc.nin], [x for x in (*given[ufunc.nin :], out) if x != NONE]
    if (
        len(operands) < ufunc.nin
        or len(outputs) > 1
        or not all(isinstance(x, Array) for x in outputs)
    ):
        raise UnsupportedError(f"those arguments of `{ufunc.__name__}`")
    if ufunc is np.matmul:
        flow.stop_if(bool(outputs), "`matmul` with `out`")
        return reductions.product(flow, grid(flow, given[0]), grid(flow, given[1]), False)
    flow.stop_if(ufunc.signature is not None or ufunc.nout != 1, f"`{ufunc.__name__}`")
    found = arrays.elementwise(flow, ufunc, [operand(flow, x) for x in operands])
    return arrays.update(flow, array(flow, outputs[0]), found) if outputs else found


def reduce(
    ufunc: np.ufunc,
    flow: Inputs,
    a: Value,
    axis: Value = NONE,
    *,
    dtype: Value = NONE,
    keepdims: Value = FALSE,
) -> Value:
    x = grid(
        flow, tuple_of([a]) if isinstance(a, Number) and (axis, keepdims) == (NONE, FALSE) else a
    )
    axes = axes_of(flow, axis, len(x.shape))
    return reductions.reduced(
        flow, ufunc, x, axes, bool(flow.fixed(keepdims)), dtype_of(flow, dtype)
    )


FOLDS = {
    "sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum,
    "any": np.logical_or, "all": np.logical_and,
}  # fmt: skip
_each(reduce, FOLDS | {getattr(np, name): x for name, x in FOLDS.items()})
_each(reduce, {np.amax: np.maximum, np.amin: np.minimum})


@intrinsic(np.dot, "dot")
def _dot(flow: Inputs, a: Value, b: Value) -> Value:
    left, right = operand(flow, a), operand(flow, b)
    if isinstance(left, Number) or isinstance(right, Number):
        strong = [
            cast(flow, x, x.dtype.type) if isinstance(x, Number) else x for x in (left, right)
        ]
        return arrays.elementwise(flow, np.multiply, strong)
    return reductions.product(flow, left, right, True)


_each(
    lambda name, flow, *given: reductions.solved(flow, name, *[grid(flow, x) for x in given]),
    {np.linalg.inv: "inv", np.linalg.det: "det", np.linalg.solve: "solve"},
)


@intrinsic(np.nonzero, "nonzero")
def _nonzero(flow: Inputs, a: Value) -> Value:
    return tuple_of(indexing.nonzero(flow, grid(flow, a)))


@intrinsic(np.where)
def _where(flow: Inputs, condition: Value, *sides: Value) -> Value:
    if len(sides) != 2:
        flow.stop_if(bool(sides), "`where` with one side")
        return _nonzero(flow, condition)
    test, *pair = [arrays.taken(flow, operand(flow, x)) for x in (condition, *sides)]
    flow.stop_if(not any(isinstance(x, Grid) for x in (test, *pair)), "an array with no axes")
    dtype = np.result_type(*[x.kind(0) if isinstance(x, Number) else x.dtype for x in pair])

    def element(chooser: Number, *both: Number) -> Number:
        a, b = [cast(flow, x, dtype.type).atoms for x in both]
        is_first = cast(flow, chooser, bool).atom
        return number(
            flow, dtype.type, *[f"{is_first} ? {x} : {y}" for x, y in zip(a, b, strict=True)]
        )

    return arrays.lazy(
        flow, dtype, [test, *[arrays.assignable(flow, x, dtype) for x in pair]], element
    )


@intrinsic("conj", "conjugate")
def _conjugate(flow: Inputs, x: Value) -> Value:
    found = operand(flow, x)
    if isinstance(found, Number):
        return cast(flow, scalar(arrays.elementwise(flow, np.conjugate, [found])), found.kind)
    return arrays.elementwise(flow, np.conjugate, [found]) if found.dtype.kind == "c" else x
