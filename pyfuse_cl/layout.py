"""Where an array's elements lie in flat storage."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

Shape = tuple[int, ...]


class Layout(NamedTuple):
    """Element `index` lies at `offset + sum(index * strides)`. Strides count elements."""

    offset: int
    shape: Shape
    strides: Shape


def dense_strides(shape: Shape) -> Shape:
    """The strides of a C-ordered array."""
    return ordered_strides(shape, None)


def dense(shape: Shape) -> Layout:
    """The layout of a C-ordered array that fills its storage."""
    return Layout(0, shape, dense_strides(shape))


def ordered_strides(shape: Shape, order: Sequence[int] | None) -> Shape:
    """Those that fill storage with its axes nested in `order`, outermost first, or in C order."""
    strides = [0] * len(shape)
    step = 1
    for place in range(len(shape) - 1, -1, -1):
        axis = place if order is None else order[place]
        strides[axis] = step
        step *= shape[axis] or 1
    return tuple(strides)


def ordered(shape: Shape, order: Sequence[int]) -> Layout:
    return Layout(0, shape, ordered_strides(shape, order))


def permuted(layout: Layout, axes: Sequence[int]) -> Layout:
    """The layout whose axis `i` is axis `axes[i]` of this one."""
    offset, shape, strides = layout
    return Layout(offset, tuple([shape[a] for a in axes]), tuple([strides[a] for a in axes]))


def flipped(layout: Layout, axes: Iterable[int]) -> Layout:
    """The same elements, with `axes` running backwards."""
    offset, shape, strides = layout
    reversed_strides = list(strides)
    for axis in axes:
        offset += max(shape[axis] - 1, 0) * strides[axis]
        reversed_strides[axis] = -strides[axis]
    return Layout(offset, shape, tuple(reversed_strides))


def broadcast_shapes(*shapes: Shape) -> Shape:
    """The shape that all of `shapes` stretch to."""
    shape: Shape = ()
    try:
        for own in shapes:
            shape = broadcast_pair(own, shape)
    except ValueError:
        raise _mismatch(shapes) from None
    return shape


def broadcast_pair(first: Shape, second: Shape) -> Shape:
    """`broadcast_shapes` of two. It is the longer or the first one itself, if that will do."""
    shape, other = (first, second) if len(first) >= len(second) else (second, first)
    added = len(shape) - len(other)
    for axis in range(len(other)):
        extent = other[axis]
        if extent != shape[added + axis] and extent != 1:
            if shape[added + axis] != 1:
                raise _mismatch((first, second))
            shape = (*shape[: added + axis], extent, *shape[added + axis + 1 :])
    return shape


def _mismatch(shapes: Sequence[Shape]) -> ValueError:
    listed = " ".join(map(str, shapes))
    return ValueError(f"operands could not be broadcast together with shapes {listed}")


def stretched(own: Shape, strides: Shape, shape: Shape) -> Shape:
    """The strides of an array of shape `own` once it is broadcast to `shape`.

    Axes of extent 1 get stride 0 even if they stay so, which gives equal work equal strides.
    """
    if own == shape and 1 not in own:
        return strides
    result = [0] * len(shape)
    added = len(shape) - len(own)
    for axis in range(len(own)):
        if added < 0 or (own[axis] != 1 and own[axis] != shape[added + axis]):
            raise ValueError(f"could not broadcast an array from shape {own} into {shape}")
        if own[axis] != 1:
            result[added + axis] = strides[axis]
    return tuple(result)


def broadcast(layout: Layout, shape: Shape) -> Layout:
    return Layout(layout.offset, shape, stretched(layout.shape, layout.strides, shape))


def reshaped(layout: Layout, shape: Shape) -> Layout | None:
    """The same elements in C order with a new shape of equal size, if strides can express that."""
    if math.prod(shape) <= 1:
        return Layout(layout.offset, shape, dense_strides(shape))
    # Each run is an (extent, stride) over which the old axes step evenly, the innermost last.
    runs: list[tuple[int, int]] = []
    for extent, stride in zip(layout.shape, layout.strides, strict=True):
        if extent == 1:
            continue
        if runs and runs[-1][1] == extent * stride:
            extent *= runs.pop()[0]
        runs.append((extent, stride))
    strides = []
    left, step = runs.pop()
    for extent in reversed(shape):
        if left == 1 and extent != 1:
            left, step = runs.pop()
        if left % extent:
            return None
        strides.append(step)
        left //= extent
        step *= extent
    return Layout(layout.offset, shape, tuple(reversed(strides)))


def is_dense(layout: Layout, order: Sequence[int]) -> bool:
    """Whether the elements are one unbroken run, with the axes nested as in `order`."""
    if 0 in layout.shape:
        return True
    step = 1
    for axis in reversed(order):
        if layout.shape[axis] != 1 and layout.strides[axis] != step:
            return False
        step *= layout.shape[axis]
    return True


def _falls(strides: Shape) -> bool:
    """Whether no stride is longer than one before it, zeros aside."""
    last = 0
    for stride in strides:
        if stride:
            if last and abs(stride) > last:
                return False
            last = abs(stride)
    return True


def nesting_of(shape: Shape, strides: Shape) -> Shape | None:
    """The axes from the longest stride to the shortest, or None where that is plainly C order."""
    if _falls(strides) and 0 not in strides:
        return None
    lengths = [-abs(stride) for stride in strides]
    return _with_unit_axes_in_place(sorted(range(len(strides)), key=lengths.__getitem__), shape)


def storage_order(layout: Layout) -> Shape:
    """How NumPy nests a copy in order K."""
    return nesting_of(layout.shape, layout.strides) or tuple(range(len(layout.shape)))


def visiting_order(shape: Shape, operands: list[Shape]) -> Shape | None:
    """How NumPy nests the result of a ufunc over operands with these strides, or None for C order.

    An axis moves inside another only if every operand that steps along both agrees.
    """
    for strides in operands:
        if not _falls(strides):
            break
    else:
        return None
    order: list[int] = []
    for axis in reversed(range(len(shape))):
        place = 0
        for position, other in enumerate(order):
            votes = [
                abs(own[axis]) < abs(own[other]) for own in operands if own[axis] and own[other]
            ]
            if not all(votes):
                break
            if votes:
                place = position + 1
        order.insert(place, axis)
    return _with_unit_axes_in_place(order, shape)


def iteration_order(shape: Shape, layouts: Sequence[Layout]) -> Shape:
    """`visiting_order`, of layouts that are broadcast to `shape`."""
    return visiting_order(shape, [layout.strides for layout in layouts]) or tuple(range(len(shape)))


def joined_order(shape: Shape, layouts: Sequence[Layout]) -> Shape:
    """How NumPy nests the concatenation of `layouts`, whose shape is `shape`."""
    order: list[int] = []
    for axis in range(len(shape)):
        place = axis
        for position, other in reversed(list(enumerate(order))):
            votes = [
                abs(strides[axis]) > abs(strides[other])
                for _, extents, strides in layouts
                if extents[axis] != 1 and extents[other] != 1
            ]
            if not all(votes):
                break
            if votes:
                place = position
        order.insert(place, axis)
    return _with_unit_axes_in_place(order, shape)


def _with_unit_axes_in_place(order: Sequence[int], shape: Shape) -> Shape:
    # Where an axis of extent 1 is nested changes nothing, so one choice serves for all.
    moving = iter([axis for axis in order if shape[axis] != 1])
    return tuple([axis if extent == 1 else next(moving) for axis, extent in enumerate(shape)])


def is_c_ordered(layout: Layout) -> bool:
    """Whether the elements are one unbroken run, in C order."""
    return is_dense(layout, range(len(layout.shape)))
