"""Arrays in a lifted loop: temporaries, and elementwise work, which is fused until it is stored."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pyfuse_cl.loops import scalars
from pyfuse_cl.loops.flow import Flow
from pyfuse_cl.loops.values import Atom, Number, Strided, Transient, UnsupportedError, Value
from pyfuse_cl.loops.writer import is_unrolled
from pyfuse_cl.promotion import DType

Index = Sequence[Atom]
Shape = tuple[Atom, ...]
Order = tuple[int, ...]

MISMATCH = "shapes that do not match"
_POWERS = {2: np.square, 0.5: np.sqrt, -1: np.reciprocal}


@dataclass(frozen=True, eq=False)
class Lazy(Transient):
    """The result of elementwise work, which is in no memory yet."""

    flow: Flow
    dtype: DType
    shape: Shape
    order: Order
    element: Callable[[Index], Number]
    reads: tuple[Strided, ...]
    result: list[Strided] = field(default_factory=list)

    __eq__, __hash__ = object.__eq__, object.__hash__

    def stored(self) -> Strided:
        if not self.result:
            self.result.append(copied(self.flow, taken(self.flow, self)))
        return self.result[0]


class ReadOnly(Lazy):
    """A view that cannot be written. It can be an operand, but no variable can hold it."""

    def stored(self) -> Strided:
        raise UnsupportedError("a read-only view that is kept")


Grid = Strided | Lazy


def lazy(
    flow: Flow,
    dtype: DType,
    operands: Sequence[Any],
    element: Callable[..., Number],
) -> Lazy:
    """`element` is given one of each operand's, as they broadcast."""
    grids = [x for x in operands if not isinstance(x, Number)]
    shape = broadcast(flow, [x.shape for x in grids])
    reads = tuple([read for x in grids for read in (x.reads if isinstance(x, Lazy) else (x,))])

    def at(index: Index) -> Number:
        return element(*[element_of(flow, x, index) for x in operands])

    flow.pending.append(Lazy((), flow, dtype, shape, order_like(shape, grids), at, reads))
    found: Lazy = flow.pending[-1]
    return found


def taken(flow: Flow, x: Any) -> Any:
    """An operand that is about to be used, and so need not be stored."""
    if isinstance(x, ReadOnly):
        return x.reads[0]
    if isinstance(x, Lazy):
        if x.result:
            return x.result[0]
        if x in flow.pending:
            flow.pending.remove(x)
    return x


def broadcast(flow: Flow, shapes: Sequence[Shape]) -> Shape:
    """Only an extent that is known to be 1 is stretched."""
    found: list[Atom] = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, n in enumerate(shape, len(found) - len(shape)):
            if n != 1:
                found[axis] = (
                    n if found[axis] == 1 else flow.require_equal(found[axis], n, MISMATCH)
                )
    return tuple(found)


def plain_order(shape: Shape, order: Sequence[int]) -> Order:
    """C's, if only axes of extent 1 are out of it."""
    rest = [axis for axis in order if shape[axis] != 1]
    return tuple(range(len(shape)) if rest == sorted(rest) else order)


def order_like(shape: Shape, operands: Sequence[Grid]) -> Order:
    """NumPy's order "K": an axis goes before another only if all that have both agree."""

    def votes(slow: int, fast: int) -> set[bool]:
        pairs = [
            (x, slow + len(x.shape) - len(shape), fast + len(x.shape) - len(shape))
            for x in operands
        ]
        return {
            x.order.index(a) > x.order.index(b)
            for x, a, b in pairs
            if min(a, b) >= 0 and 1 not in (x.shape[a], x.shape[b])
        }

    order: list[int] = []
    for axis in reversed(range(len(shape))):
        place = 0
        for position, other in enumerate(order):
            if False in (found := votes(axis, other)):
                break
            place = position + 1 if found else place
        order.insert(place, axis)
    return plain_order(shape, order)


def dense_strides(flow: Flow, dtype: DType, shape: Shape, order: Order) -> Shape:
    strides: dict[int, Atom] = {}
    step: Atom = dtype.itemsize
    for axis in reversed(order):
        strides[axis], step = step, flow.multiply(step, shape[axis])
    return tuple([strides[axis] for axis in range(len(shape))])


def empty(flow: Flow, dtype: DType, shape: Shape, order: Order | None = None) -> Strided:
    order = tuple(range(len(shape))) if order is None else order
    if not all(isinstance(n, int) for n in shape):
        size = " * ".join([f"(double){n}" for n in shape])
        flow.stop_if(len(shape) > 1 and f"{size} > 1e12", "an array that is too large")
    elif math.prod(map(int, shape)) > 2**40:
        raise UnsupportedError("an array that is too large")
    address, home = flow.allocate(flow.multiply(dtype.itemsize, *shape))
    atoms = address, address, flow.identity(True), *shape, *dense_strides(flow, dtype, shape, order)
    return Strided(atoms, dtype, order, True, frozenset([home]))


def view(
    flow: Flow,
    x: Strided,
    address: Atom,
    shape: Shape,
    strides: Shape,
    order: Sequence[int],
    **facts: Any,
) -> Strided:
    order = plain_order(shape, order)
    is_dense = all(
        n == 1 or stride == dense
        for n, stride, dense in zip(
            shape, strides, dense_strides(flow, x.dtype, shape, order), strict=True
        )
    )
    facts = {"axes": (None,) * len(shape)} | facts
    facts["is_dense"] = is_dense or facts.get("is_dense", False)
    atoms = address, x.base, flow.identity(False), *shape, *strides
    return replace(x, atoms=atoms, order=order, **facts)


@contextmanager
def indices(
    flow: Flow, shape: Shape, order: Sequence[int], is_independent: bool = False
) -> Iterator[Index]:
    """Loops over the axes in `order`. Any other is at 0."""
    index: list[Atom] = [0] * len(shape)
    looped = [axis for axis in order if shape[axis] != 1]
    longer = [axis for axis in looped if not is_unrolled(shape[axis])]
    with ExitStack() as loops:
        for axis in looped:
            is_last = is_independent and [axis] == longer[-1:]
            index[axis] = loops.enter_context(flow.counted(shape[axis], is_last))
        yield index


def address_of(flow: Flow, x: Strided, index: Index) -> Atom:
    address = x.address
    for axis in x.order:
        address = flow.add(address, flow.multiply(index[axis], x.strides[axis]))
        if not isinstance(x.strides[axis], int):
            flow.gathering.add(index[axis])
    return address


def element_of(flow: Flow, x: Any, index: Index) -> Number:
    """As it is broadcast."""
    if isinstance(x, Number):
        return x
    index = [*[0] * len(x.shape), *index][len(index) :]
    index = [0 if n == 1 else i for n, i in zip(x.shape, index, strict=True)]
    if isinstance(x, Lazy):
        return x.element(index)
    flow.accesses.append(x)
    return scalars.load(flow, address_of(flow, x, index), x.dtype.type)


def unboxed(flow: Flow, x: Any) -> Any:
    """The element of an array with no axes, or anything else as it is."""
    return element_of(flow, taken(flow, x), []) if isinstance(x, Grid) and not x.shape else x


def before_writing(flow: Flow, x: Strided, address: Atom | None = None) -> None:
    """Saves the pages that an element, or else the whole view, is on. So a stop can be undone."""
    flow.accesses.append(x)
    flow.written |= x.homes
    for home in sorted(x.homes & flow.lessons.paged, key=repr):
        region = ", ".join([flow.supplied(("paged", home, n)) for n in range(3)])
        for offset in range(
            0, x.dtype.itemsize, x.dtype.alignment
        ):  # An element may be on two pages.
            if address is not None or not x.order:
                flow.write(f"TOUCH({region}, {flow.add(address or x.address, offset)})")
                continue
            *outer, inner = x.order
            with indices(flow, x.shape, outer) as index:
                run = flow.add(address_of(flow, x, index), offset), x.shape[inner], x.strides[inner]
                flow.write(f"touch_run(memory, {region}, {', '.join(map(str, run))});")


def fitted(flow: Flow, shape: Shape, value: Any) -> None:
    """Stops unless it can be assigned to an array of this shape."""
    if not isinstance(value, Number):
        for n, other in zip(
            reversed([*[1] * len(value.shape), *shape]), reversed(value.shape), strict=False
        ):
            if other != 1:
                flow.require_equal(n, other, MISMATCH)


def apart(flow: Flow, target: Strided, value: Any, is_in_step: bool = True) -> Any:
    """The value, or a copy if writing the target might change what is still to be read."""
    for read in value.reads if isinstance(value, Lazy) else [value] * isinstance(value, Strided):
        is_same = (read.address, read.strides, read.dtype) == (
            target.address,
            target.strides,
            target.dtype,
        )
        is_stretched = any(a == 1 != b for a, b in zip(read.shape, target.shape, strict=False))
        if read.homes & target.homes and not (is_in_step and is_same and not is_stretched):
            return copied(flow, value)
    return value


def assignable(flow: Flow, value: Any, dtype: DType) -> Any:
    return scalars.converted(flow, value, dtype.type) if isinstance(value, Number) else value


def assign(flow: Flow, target: Strided, value: Any) -> None:
    value = assignable(flow, taken(flow, value), target.dtype)
    is_same = isinstance(value, Strided) and value.dtype == target.dtype
    if is_same and (value.address, *value.atoms[3:]) == (target.address, *target.atoms[3:]):
        flow.written |= target.homes  # as after `x[i] += y`. It must still be writable.
        flow.accesses.append(target)
    else:
        fitted(flow, target.shape, value)
        value = apart(flow, target, value)
        before_writing(flow, target)
        fill(flow, target, lambda index: element_of(flow, value, index))


def fill(
    flow: Flow, target: Strided, element: Callable[[Index], Number], is_independent: bool = True
) -> Strided:
    with indices(flow, target.shape, target.order, is_independent) as index:
        found = scalars.cast(flow, element(index), target.dtype.type)
        scalars.store(flow, address_of(flow, target, index), found)
    return target


def copied(flow: Flow, x: Grid, dtype: DType | None = None, order: Order | None = None) -> Strided:
    target = empty(
        flow, x.dtype if dtype is None else dtype, x.shape, x.order if order is None else order
    )
    return fill(flow, target, lambda index: element_of(flow, x, index))


def in_memory(flow: Flow, x: Grid, dtype: DType) -> Strided:
    if isinstance(x, Strided) and x.dtype == dtype:
        flow.accesses.append(x)
        return x
    return copied(flow, x, dtype)


def elementwise(flow: Flow, ufunc: np.ufunc, operands: Sequence[Any]) -> Value:
    """A ufunc of scalars and arrays."""
    operands = [taken(flow, x) for x in operands]
    dtypes = scalars.resolved(ufunc, operands)
    if all(isinstance(x, Number) for x in operands):
        return scalars.apply(flow, ufunc, dtypes, operands)
    for place, x in enumerate(operands):
        if isinstance(x, Number):
            operands[place] = scalars.loop_operand(flow, x, dtypes[place])
    if not scalars.is_inline(ufunc, dtypes[0]):
        return _by_inner_loop(flow, ufunc, dtypes, operands)
    found = lazy(
        flow, dtypes[-1], operands, lambda *items: scalars.apply(flow, ufunc, dtypes, items)
    )
    return found.stored() if ufunc is np.power else found  # which may stop


def power(flow: Flow, x: Grid | Number, exponent: Any) -> Value:
    """`x ** exponent`, which is not always `np.power`."""
    is_constant = isinstance(exponent, Number) and exponent.kind in (int, float)
    ufunc = _POWERS.get(exponent.constant) if is_constant else None
    if ufunc and (
        x.dtype.kind == "f" or (ufunc is np.square and exponent.kind is int and x.dtype.kind != "b")
    ):
        return elementwise(flow, ufunc, [x])
    if x.dtype.kind == "b" or (
        x.dtype.kind == "c" and is_constant and (ufunc or exponent.constant is None)
    ):
        raise UnsupportedError(f"that power of {x.dtype}")
    return elementwise(flow, np.power, [x, exponent])


def _by_inner_loop(
    flow: Flow, ufunc: np.ufunc, dtypes: Sequence[DType], operands: Sequence[Any]
) -> Strided:
    grids = [x for x in operands if not isinstance(x, Number)]
    shape = broadcast(flow, [x.shape for x in grids])
    order = order_like(shape, grids)
    runs: list[tuple[Atom, Atom]] = []
    for x, dtype in zip(operands, dtypes, strict=False):
        if isinstance(x, Number):
            runs.append((flow.scratch(16), 0))
            scalars.store(flow, runs[-1][0], x)
        elif (
            isinstance(x, Strided)
            and (x.dtype, x.order) == (dtype, order)
            and [n == 1 for n in x.shape] == [n == 1 for n in shape]
            and (x.is_dense or len(shape) == 1)
        ):
            flow.accesses.append(x)
            runs.append((x.address, dtype.itemsize if x.is_dense else x.strides[0]))
        else:
            for stride in x.strides if isinstance(x, Strided) and x.dtype == dtype else ():
                flow.stop_if(f"{stride} < 0", "a library function of a reversed array")
            copy = fill(
                flow, empty(flow, dtype, shape, order), functools.partial(element_of, flow, x)
            )
            runs.append((copy.address, dtype.itemsize))
    found = empty(flow, dtypes[-1], shape, order)
    addresses, strides = zip(*runs, (found.address, found.dtype.itemsize), strict=True)
    scalars.call_loop(flow, ufunc, dtypes, addresses, [flow.multiply(*shape)], strides)
    return found


def update(flow: Flow, target: Strided, result: Any) -> Strided:
    """Stores a ufunc's result, as its `out` does."""
    if not np.can_cast(result.dtype, target.dtype, "same_kind"):
        raise UnsupportedError(f"a {result.dtype} result in an array of {target.dtype}")
    if isinstance(result, Number):
        result = scalars.cast(flow, result, target.dtype.type)
    elif len(result.shape) > len(target.shape):
        raise UnsupportedError(MISMATCH)
    assign(flow, target, result)
    return target
