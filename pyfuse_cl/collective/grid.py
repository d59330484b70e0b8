"""Ranks laid out as a Cartesian grid, each with a block of an array and halos around it."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from numpy.lib.array_utils import normalize_axis_tuple

from pyfuse_cl.collective import halos, nests, routes
from pyfuse_cl.collective.calls import RankCall, Spec
from pyfuse_cl.collective.exchange import Given, Results, Router
from pyfuse_cl.collective.halos import Halos, Region
from pyfuse_cl.handle import Array, joining, storage
from pyfuse_cl.handle.access import cell_of, form_of, tape_of
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.handle.form import Role, dense_form
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.layout import Shape
from pyfuse_cl.stream.effects import Run, Submission
from pyfuse_cl.stream.recording import record_effect

_Blocks = TypeVar("_Blocks")
Integers = int | Sequence[int]
Collect = Callable[[RankCall, Given, Router, Results, Array | None], list[Array]]


def _integers(given: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, given if hasattr(given, "__len__") else [given]))


def _for_each_axis(name: str, given: Any, count: int) -> tuple[int, ...]:
    values = list(given) if hasattr(given, "__len__") else [given] * count
    if len(values) != count:
        raise ValueError(f"{name} has {len(values)} entries, but the grid has {count} axes")
    return tuple([bool(own) if name == "periodic" else operator.index(own) for own in values])


def _filled_in(shape: Shape, size: int) -> Shape:
    """Shares the ranks that are left among the entries of -1, the larger numbers first."""
    fixed = math.prod([ranks for ranks in shape if ranks != -1])
    free = [1] * shape.count(-1)
    if not shape or min(shape) < -1 or not fixed or size % fixed or (not free and fixed != size):
        raise ValueError(f"{size} ranks do not make a grid of shape {shape}")
    left = size // fixed
    for place in range(len(free)):
        power = len(free) - place
        free[place] = next(n for n in range(1, left + 1) if left % n == 0 and n**power >= left)
        left //= free[place]
    free.sort()
    return tuple([free.pop() if ranks == -1 else ranks for ranks in shape])


class Grid:
    """The ranks of a communicator in C order, as MPI lays them out. `comm.grid` makes one."""

    def __init__(
        self, collect: Collect, rank: int, size: int, shape: Integers, periodic: Any
    ) -> None:
        self._collect, self._rank = collect, rank
        self._shape = _filled_in(_integers(shape), size)
        self._periodic = tuple(map(bool, _for_each_axis("periodic", periodic, len(self._shape))))

    @property
    def shape(self) -> Shape:
        """The number of ranks along each axis."""
        return self._shape

    @property
    def coords(self) -> tuple[int, ...]:
        """This rank's place."""
        return halos.coordinates(self._shape, self._rank)

    def __repr__(self) -> str:
        return f"<Grid: {self.coords} of {self._shape}, periodic={self._periodic}>"

    def block(self, shape: Sequence[int], width: Integers = 0) -> Region:
        """The index of this rank's share of an array whose leading axes have these lengths.

        With a `width`, the array has that many outer cells at each end, and the share has halos.
        """
        count = len(self._shape)
        lengths, widths = _integers(shape)[:count], _for_each_axis("width", width, count)
        if len(lengths) < count or any(
            not 0 <= 2 * own <= length for own, length in zip(widths, lengths, strict=True)
        ):
            raise ValueError(f"cannot divide {shape} over a grid {self._shape} with width {width}")
        index = []
        for length, own, ranks, at in zip(lengths, widths, self._shape, self.coords, strict=True):
            inner = routes.share(length - 2 * own, ranks, at)
            index.append(slice(inner.start, inner.stop + 2 * own))
        return tuple(index)

    def exchange_halos(
        self, x: _Blocks, width: Integers = 1, axes: Integers | None = None
    ) -> _Blocks:
        """Overwrite the halos of `x`, corners included, with the neighbours' nearest inner cells.

        `axes` are those of `x` that the grid divides, by default the first. The outer ends of an
        axis that is not periodic are kept. Returns `x`, which may be a dict or list of arrays.
        """
        blocks: list[Any] = []
        outline = nests.flatten(x, blocks) if nests.is_nest(x) else ""
        blocks = blocks if outline else [x]
        self._start(blocks, [self._halos(own, width, axes) for own in blocks], outline)()
        return x

    def stencil(
        self,
        function: Callable[..., Array],
        x: Array,
        *others: Array,
        width: Integers = 1,
        axes: Integers | None = None,
    ) -> Array:
        """A copy of `x` whose inner cells are `function(x, *others)`, after `exchange_halos(x)`.

        `function` gives a result that is `width` cells smaller at each end. It is called on parts
        of the arrays: first on the interior, which the device computes while the halos travel.
        """
        own = self._halos(x, width, axes)
        arrays = [x, *[as_array(other, tape_of(x)) for other in others]]
        for other in arrays:
            if other.shape != x.shape:
                raise ValueError(f"stencil: the arrays have shapes {x.shape} and {other.shape}")
        result = storage.copy(x, role=Role.ARRAY)

        def compute(cells: Sequence[range]) -> None:
            pairs = zip(cells, own.widths, strict=True)
            around = [slice(span.start - reach, span.stop + reach) for span, reach in pairs]
            read = halos.region(x.shape, own.axes, around)
            written = halos.region(x.shape, own.axes, [slice(s.start, s.stop) for s in cells])
            values = as_array(function(*[array[read] for array in arrays]), tape_of(x))
            if values.shape != (wanted := result[written].shape):
                raise ValueError(
                    f"stencil: for a part of shape {x[read].shape} and width {width}, the function "
                    f"must return the shape {wanted}, not {values.shape}"
                )
            result[written] = values

        interior, rim = halos.interior_and_rim(own, self._rank, x.shape)
        write_halos = self._start([x], [own], "")
        if rim and all(interior):
            compute(interior)
            record_effect(Submission(tape_of(x)), [[Run(cell_of(result), 0, x.size)]])
        write_halos()
        for cells in rim or [interior]:
            compute(cells)
        return result

    def _halos(self, x: Any, width: Integers, axes: Integers | None) -> Halos:
        if not is_array(x):
            raise TypeError(f"exchange_halos writes into an Array, not a {type(x).__name__}")
        if form_of(x).role is Role.READ_ONLY:
            raise ValueError("exchange_halos cannot write into a read-only array")
        count = len(self._shape)
        widths = _for_each_axis("width", width, count)
        chosen = normalize_axis_tuple(tuple(range(count)) if axes is None else axes, x.ndim)
        chosen = _for_each_axis("axes", chosen, count)
        for axis, own in zip(chosen, widths, strict=True):
            if own < 0 or not any(widths) or x.shape[axis] < 3 * own:
                raise ValueError(
                    f"exchange_halos needs a positive width, and room for two halos and as many "
                    f"inner cells: width is {own}, and axis {axis} has length {x.shape[axis]}"
                )
        return Halos(self._shape, self._periodic, chosen, widths)

    def _start(self, blocks: list[Array], each: list[Halos], outline: str) -> Callable[[], None]:
        """Sends the borders. Returns a function that records the writes into the halos."""
        rank = self._rank
        if len({tape_of(x) for x in blocks}) > 1:
            raise ValueError("exchange_halos: the arrays are on different devices")
        borders = [halos.borders(own, rank, x.shape) for x, own in zip(blocks, each, strict=True)]
        arrived: list[Array] = []
        if math.prod(self._shape) > 1:
            given, forms = [], []
            for x, own in zip(blocks, borders, strict=True):
                sent = [border for border in own if border.neighbour != rank]
                pieces = [x[border.inner].reshape(-1) for border in sent] or [x.reshape(-1)[:0]]
                given.append([joining.concatenated(pieces, 0, x.dtype)])
                shapes = [border.shape for border in halos.in_order_of_arrival(sent)]
                float64 = form_of(x).float64
                forms.append([dense_form(x.dtype, s, None, float64, Role.ARRAY) for s in shapes])

            def router(calls: Sequence[RankCall]) -> list[routes.Route]:
                by_block = zip(*[call.arrays for call in calls], strict=True)
                return [halos.route(*pair) for pair in zip(each, by_block, strict=True)]

            specs = tuple([Spec(x.shape, x.dtype.str) for x in blocks])
            options = (
                ("grid", self._shape),
                ("periodic", self._periodic),
                ("width", each[0].widths if each else ()),
                ("axes", tuple([own.axes for own in each])),
            )
            call = RankCall("exchange_halos", specs, options, outline=outline)
            arrived = self._collect(call, given, router, forms, blocks[0] if blocks else None)

        def write() -> None:
            incoming = iter(arrived)
            for x, own in zip(blocks, borders, strict=True):
                wrapped = {b.direction: b.inner for b in own if b.neighbour == rank}
                for border in halos.in_order_of_arrival(own):
                    if border.neighbour == rank:
                        x[border.halo] = x[wrapped[tuple([-step for step in border.direction])]]
                    else:
                        x[border.halo] = next(incoming)

        return write
