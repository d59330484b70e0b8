"""Sums, other folds and products of arrays, with their terms in NumPy's order."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyfuse_cl.codegen.spelling import register_type
from pyfuse_cl.loops import arrays, indexing, scalars
from pyfuse_cl.loops.arrays import Grid, Index, Shape
from pyfuse_cl.loops.flow import Flow
from pyfuse_cl.loops.values import NONE, Atom, Number, Strided, UnsupportedError, Value, constant
from pyfuse_cl.promotion import DType, real_dtype

_BUFFER = 8192  # elements
_HELPERS: dict[Any, str] = {
    np.add: "sum",
    np.maximum: "greatest",
    np.minimum: "least",
}  # in templates/lifted.cl
_SEQUENTIAL = 8  # NumPy adds fewer reals than this one after another.


def _start(ufunc: np.ufunc, dtype: DType) -> Number:
    if ufunc.identity is not None:
        return constant(dtype.type(ufunc.identity))
    if dtype.kind in "iu":
        return constant(
            dtype.type(np.iinfo(dtype).min if ufunc is np.maximum else np.iinfo(dtype).max)
        )
    sign = -1 if ufunc is np.maximum else 1
    return constant(dtype.type(sign > 0 if dtype.kind == "b" else sign * math.inf))


def _run(
    flow: Flow,
    ufunc: np.ufunc,
    shape: Shape,
    axes: list[int],
    term: Callable[[Index], Number],
    first: Number,
) -> Number:
    """One term after another."""
    total = Number(tuple([flow.now(atom, first.c_type) for atom in first.atoms]), first.kind)
    with arrays.indices(flow, shape, axes, first.dtype.kind in "biu") as index, flow.scope():
        new = scalars.apply(flow, ufunc, (first.dtype,) * 3, [total, term(index)])
        flow.write(" ".join(map("{} = {};".format, total.atoms, new.atoms)))
    return total


def _buffered(flow: Flow, x: Grid, run: list[int], count: Atom, dtype: DType) -> Atom:
    """How many terms NumPy sums pairwise at a time: fewer where it must copy or cast them."""
    has_gaps = isinstance(x, Strided) and not x.is_dense and len(run) > 1
    if has_gaps and (len(run) > 2 or x.dtype != dtype):
        flow.stop_if(f"{count} > {_BUFFER}", "a long sum of a view with gaps")
    if x.dtype != dtype:
        return _BUFFER
    if not has_gaps or not isinstance(x, Strided):
        return count
    row, (outer, inner) = flow.clamp(x.shape[run[-1]], 1), [x.strides[axis] for axis in run[-2:]]
    return flow.let(
        f"{outer} == {inner} * {row} ? {count} + 1 : max((long)({_BUFFER} / {row}), 1L) * {row}"
    )


def reduced(
    flow: Flow, ufunc: np.ufunc, x: Grid, axes: Sequence[int], keepdims: bool, dtype: DType | None
) -> Value:
    x, dtype = arrays.taken(flow, x), ufunc.reduce(np.ones(1, x.dtype), dtype=dtype).dtype
    if dtype.kind == "c" and ufunc is not np.add:
        raise UnsupportedError(f"`{ufunc.__name__}` over complex numbers")
    if ufunc.identity is None:
        flow.stop_if(f"{flow.multiply(*[x.shape[axis] for axis in axes])} == 0", "an empty array")
    order = [axis for axis in x.order if x.shape[axis] != 1]
    run: list[int] = []  # the axes that NumPy's inner loop takes at once
    while order and order[-1] in axes:
        run.insert(0, order.pop())
    count = flow.multiply(*[x.shape[axis] for axis in run])
    is_short = isinstance(count, int) and count < _SEQUENTIAL // (1 + (dtype.kind == "c"))
    is_by_helper = ufunc in _HELPERS and dtype.kind in "fc" and not is_short
    inside = [
        x.shape[axis]
        for axis in order[1:]
        if axis not in axes and set(order[: order.index(axis)]) & set(axes)
    ]
    if ufunc is np.add and dtype.kind in "fc" and inside:  # NumPy would join the runs around it.
        terms = flow.multiply(*[x.shape[axis] for axis in axes])
        flow.stop_if(
            f"{terms} >= 4 && ({' || '.join([f'{n} == 1' for n in inside])})",
            "an axis whose extent has become 1",
        )
    chunk = _buffered(flow, x, run, count, dtype) if is_by_helper and ufunc is np.add else count
    if is_by_helper:
        is_run = isinstance(x, Strided) and (x.is_dense or (len(run) == 1 and ufunc is np.add))
        x = arrays.in_memory(flow, x, dtype) if is_run else arrays.copied(flow, x, dtype)
    dtypes, start = (dtype,) * 3, _start(ufunc, dtype)

    def folded(index: Index, total: Number) -> Number:
        """With the terms of one run."""
        if is_by_helper:
            assert isinstance(x, Strided)
            c_type = register_type(real_dtype(dtype), len(start.atoms))
            address = arrays.address_of(flow, x, index)
            stride = dtype.itemsize if x.is_dense else x.strides[run[-1]]

            def summed(place: Index) -> Number:
                first = flow.multiply(place[0], chunk)
                left = flow.clamp(flow.subtract(count, first), 0, chunk)
                at = flow.add(address, flow.multiply(first, stride))
                found = flow.now(
                    f"{_HELPERS[ufunc]}_{c_type}(memory, {at}, {left}, {stride})", c_type
                )
                return scalars.number(
                    flow,
                    dtype.type,
                    *[f"{found}.x", f"{found}.y"] if dtype.kind == "c" else [found],
                )

            chunks = 1 if chunk == count else indexing.count_between(flow, 0, count, chunk)
            return _run(flow, ufunc, (chunks,), [0], summed, total)

        def term(inner: Index) -> Number:
            both = [inner[axis] if axis in run else i for axis, i in enumerate(index)]
            return scalars.cast(flow, arrays.element_of(flow, x, both), dtype.type)

        if not run:
            return scalars.apply(flow, ufunc, dtypes, [total, term(index)])
        if ufunc is not np.add:
            return _run(flow, ufunc, x.shape, run, term, total)
        return scalars.apply(
            flow, ufunc, dtypes, [total, _run(flow, ufunc, x.shape, run, term, start)]
        )

    if len(axes) == len(x.shape) and not keepdims:
        return folded([0] * len(axes), start)
    shape = tuple([1 if axis in axes else n for axis, n in enumerate(x.shape)])
    kept = [axis for axis in range(len(shape)) if keepdims or axis not in axes]
    layout = [kept.index(axis) for axis in x.order if axis in kept]
    shape = tuple([shape[axis] for axis in kept])
    found = arrays.empty(flow, dtype, shape, arrays.plain_order(shape, layout))
    is_once = not set(order) & set(axes)
    if not is_once:
        arrays.fill(flow, found, lambda _: start)
    with arrays.indices(flow, x.shape, order, is_once and is_short) as index:
        address = arrays.address_of(
            flow, found, [0 if axis in axes else index[axis] for axis in kept]
        )
        total = start if is_once else scalars.load(flow, address, dtype.type)
        scalars.store(flow, address, folded(index, total))
    return found


def by_core_loop(
    flow: Flow,
    ufunc: Any,
    operands: Sequence[Strided],
    sizes: Sequence[Atom],
    strides: Sequence[Atom],
) -> None:
    """One call of a generalised ufunc, whose last operand is its result."""
    dtypes, addresses = [x.dtype for x in operands], [x.address for x in operands]
    scalars.call_loop(flow, ufunc, dtypes, addresses, [1, *sizes], [*[0] * len(operands), *strides])


def _for_dot(flow: Flow, x: Strided) -> Strided:
    """`dot` copies what the BLAS would not take, where `matmul` does without the BLAS."""
    if len(x.shape) > 1 and not x.is_dense:
        return arrays.copied(flow, x, order=(0, 1))
    if len(x.shape) > 1 or (isinstance(x.strides[0], int) and x.strides[0] > 0):
        return x
    found = flow.choose(
        [(f"{x.strides[0]} > 0", lambda: x), (True, lambda: arrays.copied(flow, x))]
    )
    assert isinstance(found, Strided)
    return found


def product(flow: Flow, left: Grid, right: Grid, is_dot: bool) -> Value:
    operands = [arrays.taken(flow, x) for x in (left, right)]
    if max(len(left.shape), len(right.shape)) > 2:
        raise UnsupportedError("a product of stacks of matrices")
    dtype = np.result_type(left.dtype, right.dtype)
    a, b = [arrays.in_memory(flow, x, dtype) for x in operands]
    if is_dot:
        a, b = _for_dot(flow, a), _for_dot(flow, b)
    has_rows, has_columns = len(a.shape) == 2, len(b.shape) == 2
    rows, columns = a.shape[0] if has_rows else 1, b.shape[1] if has_columns else 1
    inner = flow.require_equal(a.shape[-1], b.shape[0], arrays.MISMATCH)
    found = arrays.empty(flow, dtype, (rows,) * has_rows + (columns,) * has_columns)
    strides = [
        *(0, *a.strides)[has_rows:],
        *(*b.strides, 0)[:2],
        found.strides[0] if has_rows else 0,
        found.strides[-1] if has_columns else 0,
    ]
    by_core_loop(flow, np.matmul, [a, b, found], [rows, inner, columns], strides)
    return found if found.shape else scalars.load(flow, found.address, dtype.type)


def solved(flow: Flow, name: str, matrix: Grid, *right: Grid) -> Value:
    """`inv`, `det` or `solve`, by the functions under `numpy.linalg`."""
    dtype = np.result_type(*[x.dtype for x in (matrix, *right)])
    is_widened = all(x.dtype.kind in "iu" or x.dtype.char in "dD" for x in (matrix, *right))
    dtype = np.result_type(dtype, float) if is_widened else dtype
    if len(matrix.shape) != 2 or any(len(x.shape) > 2 for x in right) or dtype.char not in "dD":
        raise UnsupportedError(f"`{name}` of those arrays")
    a, *b = [arrays.in_memory(flow, arrays.taken(flow, x), dtype) for x in (matrix, *right)]
    for x in (a.shape[1], *[x.shape[0] for x in b]):
        flow.require_equal(a.shape[0], x, arrays.MISMATCH)
    flow.stop_if(f"{flow.multiply(*(b or [a])[0].shape)} == 0", "an empty array")
    found = arrays.empty(flow, dtype, () if name == "det" else (b or [a])[0].shape)
    ufunc = getattr(vars(np.linalg)["_umath_linalg"], name + "1" * (len(found.shape) == 1))
    operands = [a, *b, found]
    sizes = b[0].shape if b else a.shape[:1]
    by_core_loop(flow, ufunc, operands, sizes, [n for x in operands for n in x.strides])
    first = scalars.load(flow, found.address, dtype.type)
    flow.stop_if(f"{first.atom} != {first.atom}", "a singular matrix")
    return found if found.shape else first


def outer(flow: Flow, ufunc: np.ufunc, left: Strided, right: Strided) -> Value:
    column = indexing.get(
        flow, left, [*[indexing.WHOLE] * len(left.shape), *[NONE] * len(right.shape)]
    )
    return arrays.elementwise(flow, ufunc, [column, right])
