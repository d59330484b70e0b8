"""Views of arrays, and work on them, translated straight to C. `library` has the rest."""

from __future__ import annotations

import functools

import numpy as np

from pyfuse_cl.loops import arrays, indexing, reductions, scalars
from pyfuse_cl.loops.arrays import Grid
from pyfuse_cl.loops.containers import operand
from pyfuse_cl.loops.functions import (
    FALSE,
    TRUE,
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
from pyfuse_cl.loops.making import copy_of, made
from pyfuse_cl.loops.scalars import cast, number
from pyfuse_cl.loops.values import (
    NARROW,
    NONE,
    Items,
    Number,
    Strided,
    UnsupportedError,
    Value,
    constant,
    integer,
    known,
    tuple_of,
)

_GAPS = "reshaping an array with gaps"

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
    if is_contiguous is not True and len(wanted) == 1 and len(x.shape) > 1:
        # NumPy must copy if two neighbouring axes cannot be stepped through as one.
        axes = zip(x.shape, x.strides, x.shape[1:], x.strides[1:], strict=False)
        gaps = [f"({n} > 1 && {m} > 1 && {s} != (long){m} * {t})" for n, s, m, t in axes]
        flow.stop_if(f"!({is_contiguous or 0}) && !({' || '.join(gaps)})", _GAPS)
        as_view = (is_contiguous, lambda: indexing.reshaped(flow, x, wanted))
        as_copy = (True, lambda: indexing.reshaped(flow, array(flow, _flatten(flow, x)), wanted))
        return flow.choose([as_view, as_copy])
    flow.stop_if(is_contiguous is not True and f"!{is_contiguous}", _GAPS)
    return indexing.reshaped(flow, x, wanted)


@intrinsic("flatten")
def _flatten(flow: Inputs, a: Value) -> Value:
    return indexing.reshaped(flow, array(flow, copy_of(flow, grid(flow, a))), [-1])


@intrinsic(np.ravel, "ravel")
def _ravel(flow: Inputs, a: Value, order: Value = NONE) -> Value:
    if isinstance(a, Strided) and not a.shape:
        return indexing.reshaped(flow, a, [1])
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


@intrinsic(np.size)
def _size(flow: Inputs, a: Value, axis: Value = NONE) -> Value:
    extents = [n.atoms[0] for n in shape(flow, a).items]
    return integer(flow.multiply(*[extents[n] for n in axes_of(flow, axis, len(extents))]), 40)


# Work on arrays


def ufunc_call(
    ufunc: np.ufunc, flow: Inputs, *given: Value, out: Value = NONE, where: Value = TRUE
) -> Value:
    operands, outputs = given[: ufunc.nin], [x for x in (*given[ufunc.nin :], out) if x != NONE]
    if (
        len(operands) < ufunc.nin
        or len(outputs) > 1
        or not all(isinstance(x, Strided) for x in outputs)
    ):
        raise UnsupportedError(f"those arguments of `{ufunc.__name__}`")
    if ufunc is np.matmul:
        flow.stop_if(bool(outputs) or where != TRUE, "`matmul` with `out`")
        return reductions.product(flow, grid(flow, given[0]), grid(flow, given[1]), False)
    flow.stop_if(ufunc.signature is not None or ufunc.nout != 1, f"`{ufunc.__name__}`")
    given_operands = [arrays.taken(flow, operand(flow, x)) for x in operands]
    if outputs:
        flow.settle()
    found = arrays.elementwise(flow, ufunc, given_operands)
    if where != TRUE:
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
    return made(flow, (), dtype, element(*operands))


@intrinsic("conj", "conjugate")
def _conjugate(flow: Inputs, x: Value) -> Value:
    found = operand(flow, x)
    if isinstance(found, Number):
        return cast(flow, scalar(arrays.elementwise(flow, np.conjugate, [found])), found.kind)
    return arrays.elementwise(flow, np.conjugate, [found]) if found.dtype.kind == "c" else x
