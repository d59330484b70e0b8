"""`ndimage`'s spline prefilter and resampling."""

from __future__ import annotations

import math
from decimal import Decimal
from typing import Any

import numpy as np
import scipy

from pyfuse_cl.handle import Array
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.promotion import FLOAT64
from pyfuse_cl.routines import GRID_WRAP, NEAREST, REFLECT, RESAMPLE
from pyfuse_cl.scipy.cores.scans import scanned
from pyfuse_cl.scipy.cores.tables import around, run, widest
from pyfuse_cl.scipy.namespace import replaces

FORGOTTEN = 2.0**-80  # of a sample, which then changes no bit of a float64
MOST_AXES = 4
# The sums `z + 1 / z` of the B-spline's poles are the roots of these polynomials.
_POLE_SUMS = {2: (6,), 3: (4,), 4: (76, 228), 5: (26, 64)}

# Before 1.18, SciPy's last reflected term takes the sum so far in place of the first sample.
_REUSES_THE_SUM = np.lib.NumpyVersion(scipy.__version__) < "1.18.0.dev0"

_compiled = replaces("ndimage._nd_image")


def _poles(order: int) -> list[float]:
    linear, *constant = map(Decimal, _POLE_SUMS[order])
    spread = (linear * linear / 4 - sum(constant)).sqrt()
    sums = [spread - linear / 2, -spread - linear / 2] if constant else [-linear]
    return [float(own / 2 + (own * own / 4 - 1).sqrt()) for own in sums]


def _series(first: Array, terms: Array, pole: float) -> Array:
    """`first`, plus each term in turn times the next power of the pole."""
    if not terms.shape[1]:
        return first
    powers = np.cumprod(np.full(terms.shape[1], pole, first.dtype))
    adding = np.array([1, 1, 0, -1], first.dtype)
    return scanned(terms * powers[:, None], "direct", adding, first, None)[1]


def _prefiltered(x: Array, gain: float, z: float, mode: int) -> Array:
    """With one pole. Each pass starts from the sum over the line's endless extension."""
    n, reach, dtype = x.shape[1], math.ceil(math.log(FORGOTTEN, -z)), widest(x)
    head, tail = (own[:, :reach].astype(dtype) * gain for own in (x, x[:, ::-1]))
    if mode == GRID_WRAP:
        cycle = math.prod([z] * min(n, 1024))
        start = _series(head[:, :1], tail[:, : n - 1], z) / (1 - cycle)
    elif mode in (REFLECT, NEAREST):
        both = head + z**n * tail
        if n <= reach and _REUSES_THE_SUM:
            before = _series(both[:, :1], both[:, 1:-1], z)
            start = before + math.prod([z] * (n - 1)) * (head[:, -1:] + z**n * before)
        else:
            start = _series(both[:, :1], both[:, 1:], z)
        start = start * (z / (1 - z**n * z**n)) + head[:, :1]
    else:
        both = head + z ** (n - 1) * tail
        start = _series(both[:, :1], both[:, 1 : n - 1], z) / (1 - z ** (n - 1) * z ** (n - 1))
    y = scanned(x, "causal", np.array([z, gain], dtype), start, reach)[0]
    if mode == GRID_WRAP:
        end = _series(y[:, -1:], y[:, : min(n - 1, reach)], z) * (z / (cycle - 1))
    elif mode in (REFLECT, NEAREST):
        end = y[:, -1:] * (z / (z - 1))
    else:
        end = (z * y[:, -2:-1] + y[:, -1:]) * z / (z * z - 1)
    return scanned(y, "anticausal", np.array([z], dtype), end, reach)[0]


@_compiled
def spline_filter1d(x: Array, order: int, axis: int, output: Array, mode: int) -> None:
    lines, poles = x.reshape(around(x.shape, axis)), _poles(order)
    gain = math.prod((1 - z) * (1 - 1 / z) for z in poles)
    for pole in poles if x.shape[axis] > 1 else ():
        lines, gain = _prefiltered(lines, gain, pole, mode), 1.0
    output[...] = lines.reshape(x.shape)


def _resample(
    x: Array, kind: str, rows: Any, places: Any, output: Array, order: int, *edges: Any
) -> None:
    (mode, constant, padding), dtype = edges, widest(x)
    is_rounded_alike = output.dtype.kind == "f" or (output.dtype.kind != "b" and dtype == FLOAT64)
    if x.ndim > MOST_AXES or not is_rounded_alike or output.dtype == np.float16:
        raise NotImplementedError(f"the device does not resample {x.ndim} axes to {output.dtype}")
    if x is output:
        raise NotImplementedError("SciPy would read points that it has written")
    mapping = np.concatenate([[constant], np.ravel(rows)]).astype(dtype)
    operands = (x, mapping, mapping if places is None else as_array(places))
    settings, fold = (mode, padding, *x.shape), f"{order} {kind}"
    output[...] = run(RESAMPLE, operands, output.shape, settings, fold, output.dtype)[0]


@_compiled
def geometric_transform(
    x: Array, function: Any, places: Any, matrix: Any, shift: Any, output: Array, *rest: Any
) -> None:
    kind, rows = ("given", []) if matrix is None else ("affine", np.column_stack([matrix, shift]))
    _resample(x, kind, rows, places, output, *rest[:4])


@_compiled
def zoom_shift(x: Array, zooms: Any, shifts: Any, output: Array, *rest: Any) -> None:
    of_cells = rest[4]
    rows = np.zeros((x.ndim, 3))
    rows[:, 0] = 0.5 * of_cells + (0 if shifts is None else shifts)
    rows[:, 1], rows[:, 2] = 1 if zooms is None else zooms, -0.5 * of_cells
    _resample(x, "scaled", rows, None, output, *rest[:4])
