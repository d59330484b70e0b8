"""`ndimage`'s linear, extremum and rank filters, with its arithmetic in its order."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl import api as pf
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.handle.transfer import as_numpy
from pyfuse_cl.promotion import FLOAT32, FLOAT64, DType
from pyfuse_cl.routines import CONSTANT, GRID_CONSTANT, REFLECT
from pyfuse_cl.scipy.cores.tables import widest
from pyfuse_cl.scipy.cores.windows import LONGEST_SLID, along, doubled, offsets_of, padded, reduced
from pyfuse_cl.scipy.namespace import replaces

EPSILON = np.finfo(float).eps  # SciPy takes weights that are so close for equal
LONGEST_RANKED = {"cpu": 27, "gpu": 4096}  # on one line, past which SciPy's heaps are quicker

_compiled = replaces("ndimage._nd_image")


def _summed_in(x: Array, output: Array) -> DType:
    if output.dtype.kind == "b" or (output.dtype.kind != "f" and widest(x) != FLOAT64):
        raise NotImplementedError(f"the device would not round to {output.dtype} as SciPy does")
    return widest(x)


def _compared_in(x: Array, output: Array, mode: int, constant: float) -> DType:
    """The narrower float that holds every value."""
    is_exact = mode not in (CONSTANT, GRID_CONSTANT) or output.dtype == FLOAT32
    if np.can_cast(x.dtype, FLOAT32) and (is_exact or float(np.float32(constant)) == constant):
        return FLOAT32
    if widest(x) != FLOAT64:
        raise NotImplementedError(f"the device has no float64 to compare {x.dtype} in")
    return FLOAT64


def _offsets(x: Array, footprint: NDArray[Any], origins: Any, mode: int) -> NDArray[Any]:
    if mode == REFLECT and any(
        1 < n < own / 4 for n, own in zip(x.shape, footprint.shape, strict=True)
    ):
        raise NotImplementedError("SciPy has its own way to reflect an image more than twice")
    return offsets_of(footprint, origins)


@functools.lru_cache(maxsize=256)
def _taps(given: bytes, axis: int, ndim: int) -> tuple[str, int, NDArray[Any], NDArray[Any]]:
    """The fold, its factor, the offsets and the weights. Equal weights are taken in pairs."""
    weights = np.frombuffer(given)
    size, half = len(weights), len(weights) // 2
    signs = [x for x in (1, -1) if not (abs(weights - x * weights[::-1]) > EPSILON)[:half].any()]
    steps, fold, sign = np.arange(-1, size - 1) % size, "sum", 1
    if size % 2 and signs:
        steps, fold, sign = np.array([half, *range(half)]), "pairs", signs[0]
    return fold, sign, along(steps - half, axis, ndim), weights[steps]


@_compiled
def correlate1d(
    x: Array, given: Any, axis: int, output: Array, mode: int, constant: float, origin: int
) -> None:
    fold, sign, offsets, weights = _taps(np.asarray(given).tobytes(), axis, x.ndim)
    size, dtype = len(given), _summed_in(x, output)
    if origin:  # Pairs lie on either side of the point itself, so the image moves instead.
        widths = [(size, size) if own == axis else (0, 0) for own in range(x.ndim)]
        x = padded(x.astype(dtype), widths, mode, constant)
    found = reduced(
        x, fold, offsets, weights.astype(dtype), mode, constant, output.dtype, factor=sign
    )
    kept = (*[slice(None)] * axis, slice(size - origin, -size - origin))
    output[...] = found[kept] if origin else found


@_compiled
def correlate(
    x: Array, weights: Any, output: Array, mode: int, constant: float, origins: Any
) -> None:
    weights, dtype = as_numpy(weights), _summed_in(x, output)
    if not (used := abs(weights) > EPSILON).any():
        output[...] = 0
        return
    offsets, weights = _offsets(x, used, origins, mode), weights[used].astype(dtype)
    output[...] = reduced(x, "sum", offsets, weights, mode, constant, output.dtype)


@_compiled
def uniform_filter1d(
    x: Array, size: int, axis: int, output: Array, mode: int, constant: float, origin: int
) -> None:
    dtype, before = _summed_in(x, output), size // 2 + origin
    if not np.isfinite(constant):
        raise NotImplementedError("SciPy's running sum would carry the constant along")
    if size > LONGEST_SLID:
        output[...] = doubled(x.astype(dtype), pf.add, size, axis, before, mode, constant) / size
        return
    offsets, ones = along(np.arange(size) - before, axis, x.ndim), np.ones(size, dtype)
    output[...] = reduced(x, "sum", offsets, ones, mode, constant, output.dtype, factor=size)


@_compiled
def min_or_max_filter1d(
    x: Array, size: int, axis: int, output: Array, mode: int, c: float, origin: int, least: int
) -> None:
    dtype, before = _compared_in(x, output, mode, c), size // 2 + origin
    if size > LONGEST_SLID:
        combine = pf.minimum if least else pf.maximum
        output[...] = doubled(x.astype(dtype), combine, size, axis, before, mode, c)
        return
    offsets, zeros = along(np.arange(size) - before, axis, x.ndim), np.zeros(size, dtype)
    output[...] = reduced(x, "min" if least else "max", offsets, zeros, mode, c, output.dtype)


def _as_element(values: Any, x: Array) -> NDArray[Any]:
    """C's cast of a float to the image's dtype."""
    with np.errstate(invalid="ignore"):
        return np.asarray(values, float).astype("u1" if x.dtype.kind == "b" else x.dtype)


@_compiled
def min_or_max_filter(
    x: Array,
    footprint: Any,
    structure: Any,
    output: Array,
    mode: int,
    constant: float,
    origins: Any,
    least: int,
) -> None:
    fold, offsets = "min" if least else "max", _offsets(x, footprint, origins, mode)
    constant = float(_as_element(constant, x))
    weights = np.zeros(len(offsets), _compared_in(x, output, mode, constant))
    if structure is not None and (heights := structure.reshape(footprint.shape)[footprint]).any():
        if x.dtype.kind == "b":
            raise NotImplementedError("a structure that is not flat needs numbers")
        heights = heights * (-1 if least else 1)
        fold, weights = f"raised {fold}", heights.astype(_summed_in(x, output))
        weights[1:] = np.trunc(heights[1:]) if x.dtype.kind in "iu" else _as_element(heights[1:], x)
    output[...] = reduced(x, fold, offsets, weights, mode, constant, output.dtype)


@_compiled
def rank_filter(
    x: Array, rank: int, footprint: Any, output: Array, mode: int, constant: float, origins: Any
) -> None:
    offsets, constant = _offsets(x, footprint, origins, mode), float(_as_element(constant, x))
    zeros = np.zeros(len(offsets), _compared_in(x, output, mode, constant))
    output[...] = reduced(x, "rank", offsets, zeros, mode, constant, output.dtype, rank=rank)


@replaces("ndimage._rank_filter_1d", "rank_filter")
def _rank_filter_1d(
    x: Array, rank: int, size: int, output: Array, mode: int, constant: float, origin: Any
) -> None:
    if size > min(LONGEST_RANKED[tape_of(x).target.kind], x.size):
        raise NotImplementedError("SciPy has its own way to rank a long window of one line")
    rank_filter(x, rank, np.ones(size, bool), output, mode, constant, np.ravel(origin))
