"""`ndimage`'s binary morphology, labels and distance transform."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl import api as pf
from pyfuse_cl.handle import Array, routines
from pyfuse_cl.handle.gather import gather
from pyfuse_cl.handle.transfer import as_array, as_numpy
from pyfuse_cl.promotion import BOOL, FLOAT64, INT32
from pyfuse_cl.routines import COMPONENTS, CONSTANT, ENVELOPE
from pyfuse_cl.scipy.cores.tables import around, run, widest
from pyfuse_cl.scipy.cores.windows import offsets_of, reduced
from pyfuse_cl.scipy.namespace import borrowed, replaces

STEPS_BETWEEN_READS = 8  # of morphology that runs until nothing changes
LONGEST_LINE = 2**16  # of a distance transform, whose first search is quadratic in it
FAR = 2**30  # a squared distance, in int32


def _roots(mask: Array, offsets: NDArray[Any]) -> Array:
    """Flat. The offsets are a symmetric neighbourhood."""
    back = [row for row in offsets.tolist() if row < [0] * mask.ndim]
    others = [row for row in back if any(row[:-1])]
    table, settings = np.array(others, np.int32), (len(others), len(back) - len(others))
    return run(COMPONENTS, (mask, table), mask.shape, settings)[0].reshape(-1)


def _at(x: Array, positions: Array) -> Array:
    return gather(x, {0: positions}, 0, trusted=True)


def _is_neighbourhood(offsets: NDArray[Any]) -> bool:
    return bool(np.abs(offsets).max(initial=0) <= 1 and (offsets == -offsets[::-1]).all())


@replaces("ndimage._ni_label")
def _label(x: Array, structure: Any, output: Array) -> int:
    offsets = offsets_of(as_numpy(structure), [0] * x.ndim)
    if not _is_neighbourhood(offsets) or not output.flags.c_contiguous:
        raise NotImplementedError("the structure is not symmetric, or the output not in C order")
    roots = _roots(x.astype(bool, copy=False), offsets)
    numbers = pf.cumsum(roots == pf.arange(x.size, dtype=INT32, device=x.device), dtype=INT32)
    count = int(numbers[-1])
    if np.array(count).astype(output.dtype) != count or (
        output.dtype.kind == "f" and count > 2**24
    ):
        raise NotImplementedError(f"{output.dtype} cannot hold the labels")
    output[...] = pf.where(roots < 0, 0, _at(numbers, roots)).reshape(x.shape)
    return count


def _spread(seeds: Array, mask: Array, offsets: NDArray[Any]) -> Array:
    """Where dilation within a mask ends: in each of its components that has a seed."""
    roots, spare = _roots(mask, offsets), mask.size
    reached = pf.zeros(spare + 1, bool, device=mask.device)
    reached[pf.where((seeds & mask).reshape(-1), roots, spare)] = True
    return seeds | (mask & _at(reached, roots).reshape(mask.shape))


@replaces("ndimage._nd_image")
def binary_erosion(
    x: Array,
    structure: Any,
    mask: Array | None,
    output: Array,
    border: int,
    origins: Any,
    invert: int,
    keeps_centre: bool,
    goes_on: int,
) -> Any:
    """Returns whether it changed anything and, if it `goes_on`, what makes the further steps."""
    offsets = offsets_of(as_numpy(structure), origins)
    inside = None if mask is None else as_array(mask).astype(bool)
    fold, zeros = "max" if invert else "min", np.zeros(len(offsets), np.float32)

    def step(old: Array) -> Array:
        if not len(offsets):
            new = pf.full_like(old, not invert)
        else:
            new = reduced(old, fold, offsets, zeros, CONSTANT, bool(border), BOOL)
        return new if inside is None else pf.where(inside, new, old)

    def further(new: Array, steps: int) -> Array:
        if steps < 0 and invert and _is_neighbourhood(offsets):
            return _spread(new, pf.ones_like(new) if inside is None else inside, offsets)
        while steps:
            batch = STEPS_BETWEEN_READS if steps < 0 else min(steps, STEPS_BETWEEN_READS)
            for _ in range(batch):
                old, new = new, step(new)
            steps -= batch
            if not 0 <= steps < STEPS_BETWEEN_READS and pf.array_equal(old, new):
                break
        return new

    old = x.astype(bool)
    output[...] = new = step(old)
    changed = _Changed(old, new)
    return (changed, further) if goes_on else changed


class _Changed:
    """It is seldom asked, and then waits for the device."""

    def __init__(self, old: Array, new: Array) -> None:
        self._old, self._new = old, new

    def __bool__(self) -> bool:
        return not pf.array_equal(self._old, self._new)


@replaces("ndimage._nd_image")
def binary_erosion2(
    output: Array,
    structure: Any,
    mask: Any,
    steps: int,
    origins: Any,
    invert: int,
    further: Callable[[Array, int], Array],
) -> None:
    output[...] = further(output.astype(bool), steps)


@replaces("ndimage._nd_image")
def find_objects(labels: Array, count: Any) -> list[tuple[slice, ...] | None]:
    """An object's extremes are among the ends of its runs."""
    count = max(int(count), 0)
    if labels.dtype.kind not in "iu":
        raise TypeError("labels are integers")
    is_end = pf.ones(labels.shape, bool, device=labels.device)
    middle = labels[..., 1:-1]
    is_end[..., 1:-1] = (middle != labels[..., :-2]) | (middle != labels[..., 2:])
    ends = pf.nonzero(is_end & (labels > 0) & (labels <= count))
    owners, bounds = labels[ends].astype(np.int64) - 1, []
    for places in ends:
        for combine, start in ((pf.minimum, FAR * 2 - 1), (pf.maximum, -1)):
            bounds.append(pf.full(count, start, INT32, device=labels.device))
            combine.at(bounds[-1], owners, places.astype(INT32))
    table = np.asarray(pf.stack(bounds))
    sides = [
        map(slice, a.tolist(), (b + 1).tolist())
        for a, b in zip(table[::2], table[1::2], strict=True)
    ]
    return [box if box[0].stop else None for box in zip(*sides, strict=True)]


@replaces("ndimage._measurements")
def _stats(x: Any, labels: Any = None, index: Any = None, **options: bool) -> Any:
    """A background that is not asked for is left out. Its one total would be fought over."""
    if labels is not None and np.ndim(index) and np.min(index, initial=1) > 0:
        x, labels = pf.broadcast_arrays(x, labels)
        is_object = labels > 0
        if count := routines.true_count(is_object):
            x, labels = (routines.compress(is_object, own, count) for own in (x, labels))
    return borrowed("ndimage._measurements", "_stats")(x, labels, index, **options)


@replaces("ndimage._measurements")
def _select(x: Any, labels: Any = None, index: Any = None, **wanted: bool) -> Any:
    has_groups = labels is not None and index is not None and not np.isscalar(index)
    if has_groups and any(own for name, own in wanted.items() if name.endswith("positions")):
        raise NotImplementedError("among equal extremes, SciPy's position depends on NumPy's sort")
    return borrowed("ndimage._measurements", "_select")(x, labels, index, **wanted)


@replaces("ndimage")
def distance_transform_edt(
    input: Array,
    sampling: Any = None,
    return_distances: bool = True,
    return_indices: bool = False,
    distances: Array | None = None,
    indices: Array | None = None,
) -> Any:
    """One pass for each axis. Of two equally near points, SciPy takes the earlier too."""
    shape, device = input.shape, input.device
    asked = [
        (return_distances, distances, FLOAT64, ()),
        (return_indices, indices, INT32, (len(shape),)),
    ]
    if not (return_distances or return_indices) or not all(
        out is None or (wanted and (out.dtype, out.shape) == (dtype, (*front, *shape)))
        for wanted, out, dtype, front in asked
    ):
        raise ValueError("the outputs do not fit")
    spacings = np.broadcast_to(np.asarray(1 if sampling is None else sampling, float), len(shape))
    if max(shape) > LONGEST_LINE or np.size(sampling) not in (len(shape), np.ndim(sampling) == 0):
        raise NotImplementedError("a line is too long, or the sampling does not fit")
    is_whole = sampling is None and sum(n * n for n in shape) < FAR
    dtype = INT32 if is_whole else widest(input)
    far = dtype.type(FAR if is_whole else np.finfo(dtype).max / 4)
    squares = pf.where(input.astype(bool, copy=False), far, dtype.type(0))
    nearest: list[Array] = []
    for axis, spacing in enumerate(spacings.astype(dtype)):
        found = run(ENVELOPE, (squares, np.array([spacing, far])), around(shape, axis))[0].reshape(
            shape
        )
        apart = (found - _places(shape, axis, device)).astype(dtype) * spacing
        squares = pf.minimum(routines.along_lines(squares, found, axis) + apart * apart, far)
        nearest = [*[routines.along_lines(own, found, axis) for own in nearest], found]
    # With no background at all, SciPy measures from just before the first corner.
    corner, is_lost = [-1] + [0] * (len(shape) - 1), squares == far
    spans = [
        (_places(shape, n, device) - corner[n]) * x
        for n, x in enumerate(spacings.astype(widest(input)))
    ]
    results = []
    if return_distances:
        results.append(
            pf.sqrt(pf.where(is_lost, sum(x * x for x in spans), squares).astype(widest(input)))
        )
    if return_indices:
        results.append(
            pf.stack([pf.where(is_lost, x, y) for x, y in zip(corner, nearest, strict=True)])
        )
    returned = []
    for out, result in zip([out for wanted, out, *_ in asked if wanted], results, strict=True):
        returned.append(result) if out is None else pf.copyto(out, result)
    return tuple(returned) if len(returned) > 1 else (*returned, None)[0]


def _places(shape: tuple[int, ...], axis: int, device: Any) -> Array:
    return pf.arange(shape[axis], dtype=INT32, device=device).reshape(
        -1, *[1] * len(shape[axis + 1 :])
    )
