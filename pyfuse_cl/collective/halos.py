"""Which cells of a rank's block go to which of its neighbours on a grid. It needs no arrays."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from pyfuse_cl.collective.calls import Spec
from pyfuse_cl.collective.routes import NOTHING, Route, real_count
from pyfuse_cl.errors import CollectiveError
from pyfuse_cl.layout import Shape
from pyfuse_cl.promotion import real_dtype

Region = tuple[slice, ...]


class Halos(NamedTuple):
    """Each field has an entry for each axis of the grid."""

    grid: Shape
    periodic: tuple[bool, ...]
    axes: tuple[int, ...]  # of the arrays
    widths: tuple[int, ...]


class Border(NamedTuple):
    """A face, an edge or a corner that a block shares with a neighbour."""

    neighbour: int
    direction: tuple[int, ...]
    inner: Region  # what the neighbour needs
    halo: Region  # what it gives
    shape: Shape  # of either


def coordinates(grid: Shape, rank: int) -> tuple[int, ...]:
    return tuple([int(at) for at in np.unravel_index(rank, grid)])


@lru_cache(maxsize=1024)
def borders(halos: Halos, rank: int, shape: Shape) -> list[Border]:
    """By neighbour and then by direction, which is the order in which they are sent."""
    along_axes = []
    for at, ranks, wraps, axis, width in zip(coordinates(halos.grid, rank), *halos, strict=True):
        length, has_previous, has_next = shape[axis], wraps or at > 0, wraps or at < ranks - 1
        # An outer end is data, which the blocks beside this one need the end of.
        middle = slice(width if has_previous else 0, length - width if has_next else length)
        steps = [(0, at, middle, middle)]
        if has_previous and width:
            steps.append((-1, at - 1, slice(width, 2 * width), slice(0, width)))
        if has_next and width:
            last = length - width
            steps.append((1, at + 1, slice(last - width, last), slice(last, length)))
        along_axes.append(steps)
    found = []
    for choice in itertools.product(*along_axes):
        direction, place, *ends = zip(*choice, strict=True)
        if any(direction):
            inner, halo = (region(shape, halos.axes, own) for own in ends)
            neighbour = int(np.ravel_multi_index(place, halos.grid, mode="wrap"))
            extents = tuple([own.stop - own.start for own in inner])
            found.append(Border(neighbour, direction, inner, halo, extents))
    return sorted(found, key=lambda border: border[:2])


def region(shape: Shape, axes: Sequence[int], parts: Sequence[slice]) -> Region:
    """These parts of `axes`, and the whole of every other axis."""
    chosen = dict(zip(axes, parts, strict=True))
    return tuple([chosen.get(axis, slice(0, length)) for axis, length in enumerate(shape)])


def in_order_of_arrival(sent: Sequence[Border]) -> list[Border]:
    """A neighbour sorts by its own directions, which are the opposite of these."""
    return sorted(sent, key=lambda own: (own.neighbour, [-step for step in own.direction]))


@lru_cache(maxsize=256)
def route(halos: Halos, specs: tuple[Spec, ...]) -> Route:
    """For each rank's borders with other ranks, end to end. `specs` are the ranks' blocks."""
    _check_alignment(halos, specs)
    reals = real_count(Spec((), specs[0].dtype))

    @cache
    def spans_from(source: int) -> dict[int, range]:
        spans: dict[int, range] = {}
        end = 0
        for border in borders(halos, source, specs[source].shape):
            if border.neighbour != source:
                start = spans[border.neighbour].start if border.neighbour in spans else end
                end += reals * math.prod(border.shape)
                spans[border.neighbour] = range(start, end)
        return spans

    dtype = real_dtype(np.dtype(specs[0].dtype))
    return Route(dtype, lambda source, to: spans_from(source).get(to, NOTHING))


def _check_alignment(halos: Halos, specs: Sequence[Spec]) -> None:
    first: dict[tuple[int, int], int] = {}
    for rank, place in enumerate(np.ndindex(halos.grid)):
        for axis, at in zip(halos.axes, place, strict=True):
            other = first.setdefault((axis, at), rank)
            if specs[other].shape[axis] != specs[rank].shape[axis]:
                raise CollectiveError(
                    f"exchange_halos: ranks {other} and {rank} lie side by side on the grid, so "
                    f"their blocks must be equally long on axis {axis}, but the shapes are "
                    f"{specs[other].shape} and {specs[rank].shape}"
                )


def interior_and_rim(
    halos: Halos, rank: int, shape: Shape
) -> tuple[list[range], list[list[range]]]:
    """The inner cells that need nothing of another rank, and slabs that cover the rest.

    Each has a range for each axis of the grid. The interior may be empty.
    """
    own = borders(halos, rank, shape)
    divided = any(border.neighbour != rank for border in own)
    cells = [range(w, shape[axis] - w) for axis, w in zip(halos.axes, halos.widths, strict=True)]
    rim = []
    for place, width in enumerate(halos.widths if divided else ()):
        steps, span = {border.direction[place] for border in own}, cells[place]
        start = span.start + width * (-1 in steps)
        stop = max(start, span.stop - width * (1 in steps))
        for end in (range(span.start, start), range(stop, span.stop)):
            rim.append([*cells[:place], end, *cells[place + 1 :]])
        cells[place] = range(start, stop)
    return cells, [slab for slab in rim if all(slab)]
