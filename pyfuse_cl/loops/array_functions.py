"""NumPy's functions that are translated straight to C. `library` has the rest."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from pyfuse_cl.loops import arrays, containers, indexing, reductions, scalars
from pyfuse_cl.loops.arrays import Grid
from pyfuse_cl.loops.container_functions import list_of
from pyfuse_cl.loops.containers import operand
from pyfuse_cl.loops.functions import (
    FALSE,
    ZERO,
    array,
    axes_of,
    dtype_of,
    grid,
    intrinsic,
    register_each,
    scalar,
    shape_of,
)
from pyfuse_cl.loops.inputs import Inputs
from pyfuse_cl.loops.scalars import cast, number
from pyfuse_cl.loops.values import (
    NARROW,
    NONE,
    Atom,
    Items,
    Number,
    Stored,
    Strided,
    UnsupportedError,
    Value,
    constant,
    integer,
    known,
    tuple_of,
)
from pyfuse_cl.promotion import DType

_TRUE = constant(True)

# Making arrays


def _made(
    flow: Inputs, shape: tuple[Atom, ...], dtype: DType, fill: Any, order: Any = None
) -> Strided:
    for n in shape:
        flow.stop_if(n < 0 if isinstance(n, int) else f"(ulong){n} > INT_MAX", "a negative extent")
    found = arrays.empty(flow, dtype, shape, order)
    if fill is not None:
        arrays.assign(flow, found, fill)
    return found


def _by_shape(fill: Any, flow: Inputs, shape: Value, dtype: Value = NONE) -> Value:
    return _made(flow, shape_of(flow, shape), dtype_of(flow, dtype, float), fill)


def _as_grid(flow: Inputs, x: Value) -> Grid:
    """A number becomes an array with no axes."""
    if isinstance(x, Number):
        return _made(flow, (), x.dtype, x)
    return arrays.taken(flow, x) if isinstance(x, Grid) else grid(flow, x)


def _like(fill: Any, flow: Inputs, x: Value, dtype: Value = NONE, *, shape: Value = NONE) -> Value:
    model = _as_grid(flow, x)
    extents = model.shape if shape == NONE else shape_of(flow, shape)
    flow.stop_if(len(extents) != len(model.shape), "a shape of another rank")
    return _made(flow, extents, dtype_of(flow, dtype, model.dtype), fill, model.order)


register_each(_by_shape, {np.empty: None, np.ndarray: None, np.zeros: ZERO, np.ones: constant(1)})
register_each(_like, {np.empty_like: None, np.zeros_like: ZERO, np.ones_like: constant(1)})


@intrinsic(np.full)
def _full(flow: Inputs, shape: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    fill = operand(flow, fill_value)
    return _made(flow, shape_of(flow, shape), dtype_of(flow, dtype, fill.dtype), fill)


@intrinsic(np.full_like)
def _full_like(flow: Inputs, a: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    return _like(scalar(fill_value), flow, a, dtype)


@intrinsic(np.array)
def _array(flow: Inputs, x: Value, dtype: Value = NONE, *, copy: Value = _TRUE) -> Value:
    flow.stop_if(flow.fixed(copy) is not True, "the option `copy`")
    if isinstance(x, Grid):
        return arrays.copied(flow, arrays.taken(flow, x), dtype_of(flow, dtype))
    if isinstance(x, Number):
        return _made(flow, (), dtype_of(flow, dtype, x.dtype), x)
    return containers.to_array(flow, x, dtype_of(flow, dtype))


intrinsic(np.copy)(lambda flow, a: _array(flow, a))


@intrinsic(np.asarray, np.asanyarray)
def _asarray(flow: Inputs, x: Value, dtype: Value = NONE) -> Value:
    is_same = isinstance(x, Grid) and dtype_of(flow, dtype, x.dtype) == x.dtype
    return x if is_same else _array(flow, x, dtype)


@intrinsic("astype")
def _astype(flow: Inputs, x: Value, dtype: Value) -> Value:
    wanted = dtype_of(flow, dtype, float)
    if isinstance(x, Number):
        return cast(flow, x, wanted.type)
    source = _as_grid(flow, x)
    if not source.shape:
        return arrays.copied(flow, source, wanted)
    return arrays.lazy(flow, wanted, [source], lambda item: cast(flow, item, wanted.type))


@intrinsic("copy")
def _copy(flow: Inputs, x: Value) -> Value:
    if isinstance(x, Grid):
        return arrays.copied(flow, arrays.taken(flow, x), order=tuple(range(len(x.shape))))
    return x if isinstance(x, Number) else list_of(flow, x)


@intrinsic(np.concatenate)
def _concatenate(flow: Inputs, given: Value, axis: Value = ZERO) -> Value:
    if isinstance(given, Stored | Grid) and axis == ZERO:
        return _joined_list(flow, given, lambda x: x)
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


def _joined_list(flow: Inputs, given: Value, piece: Callable[[Value], Value]) -> Value:
    """Along the first axis. The pieces must be arrays of one dtype."""
    items = containers.sequence(flow, given)

    def piece_at(place: Atom) -> Strided:
        found = flow.spread(lambda x: array(flow, piece(x)), items.item(place))
        if not isinstance(found, Strided) or found.order != tuple(sorted(found.order)):
            raise UnsupportedError("joining arrays of other orders, ranks or dtypes")
        return found

    first, rows = piece_at(indexing.position(flow, 0, items.count)), flow.now(0)
    with flow.counted(items.count) as place:
        flow.write(f"{rows} += {piece_at(place).shape[0]};")
    found = arrays.empty(flow, first.dtype, (flow.now(rows), *first.shape[1:]))
    address = flow.now(found.address)
    with flow.counted(items.count) as place:
        x = piece_at(place)
        for a, b in zip(x.shape[1:], found.shape[1:], strict=True):
            flow.require_equal(a, b, arrays.MISMATCH)
        part = arrays.view(flow, found, flow.now(address), x.shape, found.strides, found.order)
        arrays.fill(flow, part, functools.partial(arrays.element_of, flow, x))
        flow.write(f"{address} += {x.shape[0]} * {found.strides[0]};")
    return found


def _stacked(how: str, flow: Inputs, given: Value, axis: Value = ZERO) -> Value:
    def piece(x: Value) -> Value:
        x = arrays.unboxed(flow, x)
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

    def row(x: Value) -> Value:
        flow.stop_if(how == "hstack" and len(array(flow, piece(x)).shape) > 1, "`hstack` of those")
        return piece(x)

    if isinstance(given, Stored | Grid) and axis is ZERO and how != "column_stack":
        return _joined_list(flow, given, row)
    if not isinstance(given, Items) or not given.items or (how != "stack" and axis is not ZERO):
        raise UnsupportedError("joining a list whose length varies")
    return flow.spread(joined, *given.items)


register_each(
    _stacked, {getattr(np, name): name for name in ("stack", "vstack", "hstack", "column_stack")}
)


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
    a = arrays.unboxed(flow, a)
    x = array(flow, tuple_of([a]) if isinstance(a, Number) else a)
    if order != NONE:
        flow.stop_if(flow.fixed(order) != "K", "that order")
        x = indexing.transposed(flow, x, x.order)
    as_view = (indexing.is_c_contiguous(flow, x), lambda: indexing.reshaped(flow, x, [-1]))
    return flow.choose([as_view, (True, lambda: _flatten(flow, x))])


@intrinsic(np.expand_dims)
def _expand_dims(flow: Inputs, a: Value, axis: Value) -> Value:
    x = array(flow, a)
    flow.stop_if(not isinstance(axis, Number), "several new axes")
    (place,) = axes_of(flow, axis, len(x.shape) + 1)
    return indexing.get(flow, x, [*[indexing.WHOLE] * place, NONE])


@intrinsic(np.squeeze, "squeeze")
def _squeeze(flow: Inputs, a: Value, axis: Value = NONE) -> Value:
    x = array(flow, a)
    dropped = axes_of(flow, axis, len(x.shape))
    for place, n in enumerate(x.shape):
        if axis == NONE and n != 1:
            flow.stop_if(f"{n} == 1", "an axis whose extent has become 1")
            dropped.remove(place)
        elif place in dropped:
            flow.require_equal(n, 1, arrays.MISMATCH)
    kept = [place for place in range(len(x.shape)) if place not in dropped]
    shape, strides = [tuple([of[place] for place in kept]) for of in (x.shape, x.strides)]
    order = [kept.index(place) for place in x.order if place in kept]
    return arrays.view(flow, x, x.address, shape, strides, order) if dropped else x


@intrinsic(np.diagonal, "diagonal")
def _diagonal(flow: Inputs, a: Value) -> Value:
    x = array(flow, a)
    flow.stop_if(len(x.shape) != 2, "a diagonal of that array")
    shape, step = (flow.clamp(x.shape[0], 0, x.shape[1]),), flow.add(*x.strides)
    found = arrays.view(flow, x, x.address, shape, (step,), (0,))
    element = functools.partial(arrays.element_of, flow, found)
    return arrays.ReadOnly((), flow, x.dtype, shape, (0,), element, (found,))


def part_of(which: int, flow: Inputs, x: Value) -> Value:
    """`real` or `imag`."""
    if isinstance(x, Number):
        x = cast(flow, x, int) if x.kind is bool else x
        return (scalars.split(x) if x.dtype.kind == "c" else [x, constant(x.kind(0))])[which]
    found = array(flow, x)
    flow.stop_if(found.dtype.kind != "c" and which == 1, "the imaginary part of a real array")
    return indexing.part_of(flow, found, which) if found.dtype.kind == "c" else found


register_each(part_of, {np.real: 0, np.imag: 1})


@intrinsic(np.shape)
def shape(flow: Inputs, x: Value) -> Items:
    return tuple_of([integer(n, NARROW) for n in getattr(operand(flow, x), "shape", ())])


intrinsic(np.iscomplexobj)(lambda flow, x: constant(operand(flow, x).dtype.kind == "c"))
intrinsic(np.dtype)(lambda flow, x: known(dtype_of(flow, x, float)))
intrinsic(np.finfo)(lambda flow, x: known(np.finfo(dtype_of(flow, x, float))))
intrinsic(np.ndim)(lambda flow, x: constant(len(shape(flow, x).items)))
intrinsic(np.size)(
    lambda flow, x: integer(flow.multiply(*[n.atoms[0] for n in shape(flow, x).items]), 40)
)


# Work on arrays


def ufunc_call(
    ufunc: np.ufunc, flow: Inputs, *given: Value, out: Value = NONE, where: Value = _TRUE
) -> Value:
    operands, outputs = given[: ufunc.nin], [x for x in (*given[ufunc.nin :], out) if x != NONE]
    if (
        len(operands) < ufunc.nin
        or len(outputs) > 1
        or not all(isinstance(x, Strided) for x in outputs)
    ):
        raise UnsupportedError(f"those arguments of `{ufunc.__name__}`")
    if ufunc is np.matmul:
        flow.stop_if(bool(outputs) or where != _TRUE, "`matmul` with `out`")
        return reductions.product(flow, grid(flow, given[0]), grid(flow, given[1]), False)
    flow.stop_if(ufunc.signature is not None or ufunc.nout != 1, f"`{ufunc.__name__}`")
    given_operands = [arrays.taken(flow, operand(flow, x)) for x in operands]
    if outputs:
        flow.settle()
    found = arrays.elementwise(flow, ufunc, given_operands)
    if where != _TRUE:
        mask = arrays.taken(flow, operand(flow, where))
        dtypes = {getattr(x, "dtype", None) for x in (found, *outputs)}
        is_plain = outputs and mask.dtype.kind == "b" and len(dtypes) == 1
        flow.stop_if(not is_plain, "the option `where`")
        found = _where(flow, mask, found, outputs[0])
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
    a = arrays.unboxed(flow, a)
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
register_each(reduce, FOLDS | {getattr(np, name): x for name, x in FOLDS.items()})
register_each(reduce, {np.amax: np.maximum, np.amin: np.minimum})


@intrinsic(np.dot, "dot")
def _dot(flow: Inputs, a: Value, b: Value) -> Value:
    left, right = operand(flow, a), operand(flow, b)
    if isinstance(left, Number) or isinstance(right, Number):
        flow.stop_if("c" in (left.dtype.kind, right.dtype.kind), "`dot` with a complex scalar")
        strong = [
            cast(flow, x, x.dtype.type) if isinstance(x, Number) else x for x in (left, right)
        ]
        return arrays.elementwise(flow, np.multiply, strong)
    return reductions.product(flow, left, right, True)


register_each(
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
    dtype = np.result_type(*[x.kind(0) if isinstance(x, Number) else x.dtype for x in pair])

    def element(chooser: Number, *both: Number) -> Number:
        a, b = [cast(flow, x, dtype.type).atoms for x in both]
        is_first = cast(flow, chooser, bool).atom
        return number(
            flow, dtype.type, *[f"{is_first} ? {x} : {y}" for x, y in zip(a, b, strict=True)]
        )

    operands = [test, *[arrays.assignable(flow, x, dtype) for x in pair]]
    if any(isinstance(x, Grid) for x in operands):
        return arrays.lazy(flow, dtype, operands, element)
    return _made(flow, (), dtype, element(*operands))


@intrinsic("conj", "conjugate")
def _conjugate(flow: Inputs, x: Value) -> Value:
    found = operand(flow, x)
    if isinstance(found, Number):
        return cast(flow, scalar(arrays.elementwise(flow, np.conjugate, [found])), found.kind)
    return arrays.elementwise(flow, np.conjugate, [found]) if found.dtype.kind == "c" else x
