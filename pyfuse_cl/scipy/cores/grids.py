"""Linear and nearest interpolation on rectilinear grids."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from pyfuse_cl import api as pf
from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.gather import gather
from pyfuse_cl.handle.transfer import as_array, as_numpy
from pyfuse_cl.scipy.cores.tables import as_floats, widest
from pyfuse_cl.scipy.namespace import replaces

MOST_AXES = 5


class RegularGridInterpolator:
    """As SciPy's, with the methods "linear" and "nearest". Its values are on the device."""

    def __init__(
        self,
        points: Any,
        values: Any,
        method: str = "linear",
        bounds_error: bool = True,
        fill_value: Any = math.nan,
    ) -> None:
        values, grid = as_array(values), [as_numpy(own, float) for own in points]
        if [own.shape for own in grid] != [(n,) for n in values.shape[: len(grid)]]:
            raise ValueError("the values must have one axis for each of the grid's")
        if not 0 < len(grid) <= MOST_AXES or min(map(len, grid)) < 2:
            raise NotImplementedError(f"a grid has up to {MOST_AXES} axes, of two points or more")
        falling = [axis for axis, own in enumerate(grid) if own[0] > own[-1]]
        self.grid = tuple(own[::-1] if own[0] > own[-1] else own for own in grid)
        if not all((np.diff(own) > 0).all() for own in self.grid):
            raise ValueError("the grid's points must rise or fall strictly")
        self.values = pf.flip(as_floats(values), falling)
        if fill_value is not None and not np.can_cast(
            np.asarray(fill_value).dtype, self.values.dtype, "same_kind"
        ):
            raise ValueError("the fill value does not fit the values' dtype")
        self.method, self.bounds_error, self.fill_value = method, bounds_error, fill_value

    def _coordinates(self, xi: Any) -> list[Array]:
        tape, axes = storage.tape_among((self.values,)), len(self.grid)
        if isinstance(xi, tuple) and len(xi) > 1:
            found = list(pf.broadcast_arrays(*[as_array(own, tape) for own in xi]))
        else:
            xi = as_array(xi[0] if isinstance(xi, tuple) else xi, tape)
            found = list(pf.unstack(xi.reshape(-1, axes) if xi.ndim == 1 else xi, axis=-1))
        if len(found) != axes:
            raise ValueError(f"the points have {len(found)} coordinates, and the grid {axes}")
        return [own.astype(widest(own), copy=False) for own in found]

    def __call__(self, xi: Any, method: str | None = None) -> Array:
        method, places, values = method or self.method, self._coordinates(xi), self.values
        if method not in ("linear", "nearest"):
            raise NotImplementedError(f"the device has no method {method!r}")
        cells, shares = [], []
        outside = unknown = pf.zeros((), bool, device=values.device)
        for knots, x in zip(self.grid, places, strict=True):
            table = pf.asarray(knots, x.dtype, device=x.device)
            cell = pf.clip(pf.searchsorted(table, x, "right") - 1, 0, len(knots) - 2)
            low, high = (gather(table, {0: own}, 0, trusted=True) for own in (cell, cell + 1))
            cells.append(cell)
            shares.append((x - low) / (high - low))
            outside, unknown = outside | (x < knots[0]) | (x > knots[-1]), unknown | (x != x)
        if self.bounds_error and pf.any(outside | unknown):
            raise ValueError("one of the points is out of bounds")
        spread = (..., *[None] * (values.ndim - len(cells)))

        def at(steps: Any) -> Array:
            return gather(values, dict(enumerate(map(pf.add, cells, steps))), 0, trusted=True)

        if method == "nearest":
            found: Any = at([~(share <= 0.5) for share in shares])
        else:
            found = 0
            for corner in itertools.product((0, 1), repeat=len(cells)):
                sides = [x if far else 1 - x for x, far in zip(shares, corner, strict=True)]
                found = found + at(corner) * math.prod(sides[1:], start=sides[0])[spread]
        if self.fill_value is not None:
            found = pf.where(outside[spread], found.dtype.type(self.fill_value), found)
        return pf.where(unknown[spread], math.nan, found)


@replaces("interpolate")
def interpn(points: Any, values: Array, xi: Any, *rest: Any, **options: Any) -> Array:
    found = RegularGridInterpolator(points, values, *rest, **options)(xi)
    return found if found.ndim > values.ndim - len(points) else found[None]
