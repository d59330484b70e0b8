"""NumPy's coordinate grids, spaced samples and index helpers."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.creation import DeviceLike, arange, eye, linspace, meshgrid, ones, tril
from pyfuse_cl.api.data_types import result_type
from pyfuse_cl.api.manipulation import broadcast_to, concat, moveaxis, stack
from pyfuse_cl.api.stacking import column_stack, hstack
from pyfuse_cl.handle import Array, routines, storage
from pyfuse_cl.handle.access import has_float64
from pyfuse_cl.handle.arguments import Integers, as_integer, as_number, as_shape, check_fits
from pyfuse_cl.handle.elementwise import binary, fail_where, unary
from pyfuse_cl.handle.form import axis_order
from pyfuse_cl.handle.transfer import as_array, as_arrays
from pyfuse_cl.layout import Shape
from pyfuse_cl.promotion import (
    FLOAT64,
    INT64,
    INTEGER_RANGES,
    DType,
    available,
    common_dtype,
    real_dtype,
    supported,
)
from pyfuse_cl.stream import Tape, tape_for


def _samples(span: slice, device: DeviceLike = None) -> Array:
    """The values of a slice, whose step is a number of points if it is imaginary."""
    start = 0 if span.start is None else span.start
    if isinstance(span.step, complex | np.complexfloating):
        points: Array = linspace(start, span.stop, int(abs(complex(span.step))), device=device)
        return points
    return arange(start, span.stop, span.step, device=device)


def _bounds(span: slice) -> tuple[Any, Any, Any]:
    return 0 if span.start is None else span.start, span.stop, 1 if span.step is None else span.step


def _coordinates(span: slice, tape: Tape, dtype: DType) -> Array:
    """As `_samples`, but rounded as NumPy rounds the axes of a grid."""
    start, stop, step = map(as_number, _bounds(span))
    if isinstance(step, complex):
        count = int(abs(step))
        step = (stop - start) / max(count - 1, 1)
    else:
        count = max(math.ceil((stop - start) / step), 0)
    values: Array = storage.cast(storage.iota(tape, count), dtype) * step + start
    return values


class _Grid:
    """Indexed with slices, gives the coordinates of a grid."""

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, key: slice | Sequence[slice]) -> Any:
        if isinstance(key, slice) and not isinstance(as_number(key.step), complex):
            return _samples(key)
        spans, tape = [key] if isinstance(key, slice) else key, tape_for(None)
        numbers = [number for span in spans for number in _bounds(span)]
        dtype = available(real_dtype(result_type(0, *numbers)), tape.target.float64)
        axes = [_coordinates(span, tape, dtype) for span in spans]
        if isinstance(key, slice):
            return axes[0]
        grids = meshgrid(*axes, copy=False, sparse=self._sparse, indexing="ij")
        return grids if self._sparse else stack(grids)


class _Joiner:
    """Indexed with arrays, numbers and slices, joins them."""

    def __init__(self, as_columns: bool) -> None:
        self._as_columns = as_columns

    def __getitem__(self, key: Any) -> Array:
        entries = key if isinstance(key, tuple) else (key,)
        if any(isinstance(entry, str) for entry in entries):
            raise ValueError("r_ and c_ take no string directives: use `concatenate`")
        device = storage.tape_among(entries).device
        given = [
            _samples(entry, device) if isinstance(entry, slice) else entry for entry in entries
        ]
        pieces = as_arrays(*given)
        weak = (int, float, complex)
        dtype = result_type(
            *[g if type(g) in weak else x for g, x in zip(given, pieces, strict=True)]
        )
        dtype = available(dtype, has_float64(pieces[0]))
        pieces = [storage.cast(x, dtype) for x in pieces]
        if self._as_columns:
            return concat([column_stack([x]) if x.ndim < 2 else x for x in pieces], -1)
        return hstack(pieces) if all(x.ndim < 2 for x in pieces) else concat(pieces)


mgrid = _Grid(sparse=False)
ogrid = _Grid(sparse=True)
r_ = _Joiner(as_columns=False)
c_ = _Joiner(as_columns=True)


def indices(dimensions: Integers, dtype: DTypeLike = int, sparse: bool = False) -> Any:
    """The coordinates of every element of an array of this shape, stacked by axis."""
    axes = [arange(extent, dtype=dtype) for extent in as_shape(dimensions)]
    grids = meshgrid(*axes, copy=False, sparse=sparse, indexing="ij")
    if sparse:
        return grids
    return stack(grids) if grids else arange(0, dtype=dtype)


def fromfunction(
    function: Callable[..., Any], shape: Integers, *, dtype: DTypeLike = float, **kwargs: Any
) -> Any:
    """`function` of the coordinates of an array of this shape."""
    return function(*meshgrid(*indices(shape, dtype, sparse=True), indexing="ij"), **kwargs)


def ix_(*args: ArrayLike) -> tuple[Array, ...]:
    """Index vectors, shaped to select their cross product."""
    vectors = as_arrays(*args)
    if any(x.ndim != 1 for x in vectors):
        raise ValueError("ix_ takes arrays of one dimension")
    vectors = [
        x if x.size or isinstance(given, Array | np.ndarray) else storage.cast(x, INT64)
        for x, given in zip(vectors, args, strict=True)
    ]
    vectors = [x.nonzero()[0] if x.dtype.kind == "b" else x for x in vectors]
    return meshgrid(*vectors, copy=False, sparse=True, indexing="ij")


def identity(n: int, dtype: DTypeLike | None = None, *, device: DeviceLike = None) -> Array:
    """The `n` by `n` identity matrix."""
    return eye(n, dtype=dtype, device=device)


def tri(N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = float) -> Array:
    """A matrix with ones on and below diagonal `k`."""
    return tril(ones((N, N if M is None else M), dtype), k)


def diag_indices(n: int, ndim: int = 2) -> tuple[Array, ...]:
    """The indices of the main diagonal."""
    return (arange(n),) * as_integer(ndim)


def _count_below(rows: int, columns: int, k: int) -> int:
    """How many elements of a matrix lie on and below diagonal `k`."""
    a, b, c, d = (max(side, 0) for side in (rows + k, k, rows + k - columns, k - columns))
    return (a * (a + 1) - b * (b + 1) - c * (c + 1) + d * (d + 1)) // 2


def _triangle_indices(name: str, n: int, k: int, m: int | None) -> tuple[Array, ...]:
    rows, columns = (max(as_integer(extent), 0) for extent in (n, n if m is None else m))
    k, tape = as_integer(k), tape_for(None)
    # Only the rectangle around the triangle is searched, and at least half of that is inside it.
    if name == "tril_indices":
        count = _count_below(rows, columns, k)
        down, across = range(max(-k, 0), rows), range(min(columns, rows + k))
    else:
        count = _count_below(columns, rows, -k)
        down, across = range(min(rows, columns - k)), range(max(k, 0), columns)
    if not count:
        return storage.iota(tape, 0), storage.iota(tape, 0)
    check_fits(name, tape, (count,), INT64)
    i, j = ogrid[down.start : down.stop, across.start : across.stop]
    k = min(max(k, -rows), columns)
    inside = j - i <= k if name == "tril_indices" else j - i >= k
    return tuple(routines.compress(inside, broadcast_to(x, inside.shape), count) for x in (i, j))


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    """The indices on and below diagonal `k` of an `n` by `m` matrix."""
    return _triangle_indices("tril_indices", n, k, m)


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    """The indices on and above diagonal `k` of an `n` by `m` matrix."""
    return _triangle_indices("triu_indices", n, k, m)


def diag_indices_from(arr: Array) -> tuple[Array, ...]:
    """The indices of the main diagonal of an array whose extents are equal."""
    if arr.ndim < 2 or len(set(arr.shape)) > 1:
        raise ValueError(f"an array of shape {arr.shape} has no main diagonal")
    return diag_indices(len(arr), arr.ndim)


def tril_indices_from(arr: Array, k: int = 0) -> tuple[Array, ...]:
    """The indices on and below diagonal `k` of a matrix."""
    rows, columns = arr.shape
    return tril_indices(rows, k, columns)


def triu_indices_from(arr: Array, k: int = 0) -> tuple[Array, ...]:
    """The indices on and above diagonal `k` of a matrix."""
    rows, columns = arr.shape
    return triu_indices(rows, k, columns)


def _as_indices(name: str, x: Array) -> Array:
    if x.dtype.kind not in "biu":
        raise TypeError(f"{name} takes integers, not {x.dtype}")
    return storage.copy(x, INT64)


def _inside(index: Array, extent: int, message: str) -> Array:
    if index.size:
        fail_where(index, (index < 0) | (index >= extent), ValueError(message))
    return index


def _indexable(shape: Integers) -> Shape:
    extents = as_shape(shape)
    if math.prod(extents) > INTEGER_RANGES[INT64][1]:
        raise ValueError(f"an array of shape {extents} has more elements than int64 can number")
    return extents


def unravel_index(indices: ArrayLike, shape: Integers, order: str = "C") -> tuple[Array, ...]:
    """The coordinates of positions in a flattened array of this shape."""
    extents = _indexable(shape)
    flat, count = _as_indices("unravel_index", as_array(indices)), math.prod(extents)
    if not extents and (flat.ndim or flat):
        raise ValueError("a 0-d array has only the single index 0")
    flat = _inside(flat, count, f"an index is out of bounds for an array of size {count}")
    found = {}
    for axis in reversed(axis_order(order, len(extents))):
        flat, found[axis] = divmod(flat, extents[axis])
    return tuple(found[axis] for axis in range(len(extents)))


def ravel_multi_index(
    multi_index: Any, dims: Integers, mode: Any = "raise", order: str = "C"
) -> Array:
    """The positions of coordinates in a flattened array. `mode` is "raise", "wrap" or "clip"."""
    extents, coordinates = _indexable(dims), as_arrays(*multi_index)
    modes = [mode] * len(extents) if isinstance(mode, str) else mode
    if not len(coordinates) == len(modes) == len(extents):
        raise ValueError(f"ravel_multi_index needs one index and mode for each axis of {extents}")
    flat: Any = 0
    for axis in axis_order(order, len(extents)):
        index, extent = _as_indices("ravel_multi_index", coordinates[axis]), extents[axis]
        if index.size and 0 in extents:
            raise ValueError(f"an array of shape {extents} has no positions")
        if modes[axis] == "raise":
            index = _inside(index, extent, f"a coordinate is out of bounds for shape {extents}")
        elif modes[axis] in ("wrap", "clip"):
            index = index % extent if modes[axis] == "wrap" else index.clip(0, extent - 1)
        else:
            raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {modes[axis]!r}")
        flat = flat * extent + index
    return as_array(flat)


def _as_dtype(x: Array, dtype: DTypeLike | None) -> Array:
    return x if dtype is None else storage.cast(x, supported(dtype, has_float64(x)))


def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Array:
    """`base` to the power of evenly spaced values."""
    if np.ndim(base):
        raise ValueError("logspace takes one number as its base")
    return _as_dtype(binary("pow", base, linspace(start, stop, num, endpoint, axis=axis)), dtype)


def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
    axis: int = 0,
) -> Array:
    """Values from `start` to `stop` with a constant ratio."""
    first, last = as_arrays(start, stop)
    float64 = has_float64(first)
    asked = FLOAT64 if dtype is None else supported(dtype, float64)
    wide = common_dtype((first.dtype, last.dtype, FLOAT64, asked), float64)
    first, last = storage.cast(first, wide), storage.cast(last, wide)
    sign = unary("sign", first)
    ends = first / sign, last / sign
    values = logspace(unary("log10", ends[0]), unary("log10", ends[1]), num, endpoint)
    values[:1] = ends[0]
    if endpoint and len(values) > 1:
        values[-1] = ends[1]
    values = values * sign
    if values.size:
        error = ValueError("a geometric sequence cannot include zero")
        fail_where(values, (first == 0) | (last == 0), error)
    return _as_dtype(moveaxis(values, 0, axis), dtype)


def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> Array:
    """The matrix whose columns are the powers of `x`, the highest first unless `increasing`."""
    x = as_array(x)
    if x.ndim != 1:
        raise ValueError("vander takes an array of one dimension")
    count = x.size if N is None else as_integer(N)
    dtype = common_dtype((x.dtype, INT64), has_float64(x))
    powers = ones((x.size, count), dtype, device=x.device)
    powers[:, 1:] = broadcast_to(x[:, None], powers[:, 1:].shape).cumprod(1, dtype)
    return powers if increasing else powers[:, ::-1].copy()


def _cosine_window(points: float, *weights: float) -> Array:
    length = as_number(points)
    if length <= 1:
        return ones(int(length == 1))
    phase = arange(1 - length, length, 2) * math.pi / (length - 1)
    terms = [weight * unary("cos", n * phase) for n, weight in enumerate(weights[1:], 1)]
    return functools.reduce(operator.add, terms[1:], weights[0] + terms[0])


def hanning(M: int) -> Array:
    """The Hann window of `M` points."""
    return _cosine_window(M, 0.5, 0.5)


def hamming(M: int) -> Array:
    """The Hamming window of `M` points."""
    return _cosine_window(M, 0.54, 0.46)


def blackman(M: int) -> Array:
    """The Blackman window of `M` points."""
    return _cosine_window(M, 0.42, 0.5, 0.08)
