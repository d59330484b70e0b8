"""Where an array's elements lie in flat storage."""

from typing import NamedTuple

Shape = tuple[int, ...]


class Layout(NamedTuple):
    """Element `index` lies at `offset + sum(index * strides)`. Strides count elements."""

    offset: int
    shape: Shape
    strides: Shape


def dense_strides(shape: Shape) -> Shape:
    """The strides of a C-ordered array."""
    strides = []
    step = 1
    for extent in reversed(shape):
        strides.append(step)
        step *= extent or 1
    return tuple(reversed(strides))


def dense(shape: Shape) -> Layout:
    """The layout of a C-ordered array that fills its storage."""
    return Layout(0, shape, dense_strides(shape))
