"""`signal`'s direct convolutions, and its polyphase resampling."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl import api as pf
from pyfuse_cl.fusion.tuning import ceiling
from pyfuse_cl.handle import Array, pairs, storage
from pyfuse_cl.handle.arguments import as_axis
from pyfuse_cl.handle.transfer import as_array, as_numpy
from pyfuse_cl.promotion import DType
from pyfuse_cl.routines import CONSTANT, POLYPHASE, REFLECT, WRAP
from pyfuse_cl.scipy.cores.filters import rank_filter
from pyfuse_cl.scipy.cores.tables import LARGEST, around, run
from pyfuse_cl.scipy.cores.windows import padded, reduced
from pyfuse_cl.scipy.namespace import replaces

VALID, SAME, FULL = range(3)
_BOUNDARIES = {0: CONSTANT, 4: REFLECT, 8: WRAP}  # by SciPy's codes


def _by_parts(linear: Callable[..., Array], x: Array, taps: Any, constant: Any) -> Array:
    """A bilinear function of real arrays, for complex ones."""
    parts: list[Any] = [*pairs.components(x), None][:2]
    fills = np.real(constant), np.imag(constant)
    if parts[1] is None and fills[1]:
        parts[1] = pf.zeros_like(parts[0])
    sides = [taps.real, taps.imag if taps.dtype.kind == "c" else None]
    (ac, ad), (bc, bd) = (
        [0 if part is None or own is None else linear(part, own, fill) for own in sides]
        for part, fill in zip(parts, fills, strict=True)
    )
    real: Any = ac - bd
    return pairs.from_parts(real, pf.zeros_like(real) + ad + bc)


def sliding_sums(
    x: Array,
    taps: NDArray[Any],
    before: Sequence[int],
    dtype: DType,
    mode: int = CONSTANT,
    constant: Any = 0,
    step: int = 1,
) -> Array:
    """The sums of `x[i + k - before] * taps[k]` in `dtype`, with `k` going by `step`."""
    if dtype.kind == "c":
        real = np.finfo(dtype).dtype

        def linear(part: Array, own: NDArray[Any], fill: Any) -> Array:
            return sliding_sums(part, own, before, real, mode, fill, step)

        return _by_parts(linear, x, taps, constant)
    if dtype.char not in "bBhHiIlLqQfd":
        raise NotImplementedError(f"the device does not convolve {dtype}")
    # Integers wrap, which C promises only of unsigned ones.
    carried = dtype if dtype.kind == "f" else np.dtype(f"u{max(dtype.itemsize, 4)}")
    used = np.ones(taps.shape, bool) if x.dtype.kind == "f" or not taps.any() else taps != 0
    offsets, weights = np.argwhere(used) - before, taps[used].astype(dtype).astype(carried)
    fill = np.asarray(constant).astype(dtype).astype(carried)
    return reduced(x, "sum", offsets[::step], weights[::step], mode, fill, dtype)


@replaces("signal._sigtools")
def _convolve2d(x: Any, taps: Any, flips: int, size: int, boundary: int, constant: Any) -> Array:
    x, taps, mode = (
        as_array(x, storage.tape_among((x, taps))),
        as_numpy(taps),
        _BOUNDARIES[boundary],
    )
    dtype = np.result_type(x.dtype, taps)
    if not taps.size or np.ndim(constant) or np.iscomplexobj(constant) > (dtype.kind == "c"):
        raise ValueError("the taps are empty, or the fill value does not fit")
    # For an even width, the centre of a correlation is one further than a convolution's.
    before = [n // 2 if flips or size != SAME else (n - 1) // 2 for n in taps.shape]
    after = [n - 1 - own for n, own in zip(taps.shape, before, strict=True)]
    if size == FULL:
        if any(map(operator.gt, taps.shape, x.shape)) and mode != CONSTANT:
            raise NotImplementedError("the taps are larger than the image")
        # The padding is all that a window can see, so the filter's own mode is never met.
        x = padded(x.astype(dtype), [(n - 1, n - 1) for n in taps.shape], mode, constant)
    step = -1 if flips else 1
    found = sliding_sums(x, taps[::step, ::step], before, dtype, mode, constant, step)
    if size == SAME:
        return pf.ascontiguousarray(found)
    return found[tuple(slice(a, -b or None) for a, b in zip(before, after, strict=True))].copy()


@replaces("signal._sigtools")
def _correlateND(x: Array, taps: Any, output: Array, size: int) -> Array:
    taps = as_numpy(taps).conj()
    before = [(0, n // 2, n - 1)[size] for n in taps.shape]
    found = sliding_sums(x, taps, before, np.result_type(x.dtype, taps))
    return found[tuple(map(slice, output.shape))].copy()


@replaces("signal._sigtools")
def _medfilt2d(x: Array, sizes: Any) -> Array:
    footprint, output = np.ones(sizes, bool), pf.empty(x.shape, x.dtype, device=x.device)
    if not x.ndim == footprint.ndim == 2:
        raise ValueError("medfilt2d takes two axes")
    rank_filter(x, footprint.size // 2, footprint, output, CONSTANT, 0, (0, 0))
    return output


def _extended(lines: Array, margin: int, mode: str) -> Array:
    """At both ends of the middle of three axes."""
    first, last, length = lines[:, :1], lines[:, -1:], lines.shape[1]
    if mode in ("edge", "reflect", "symmetric", "wrap") and margin < length:
        return pf.pad(lines, [(0, 0), (margin, margin), (0, 0)], mode)
    if mode not in ("line", "smooth") or length < 2:
        raise NotImplementedError(f"the device does not extend this signal by {mode!r}")
    slopes = [lines[:, 1:2] - first, last - lines[:, -2:-1]]
    before, after = [(last - first) / (length - 1)] * 2 if mode == "line" else slopes
    steps = pf.arange(1, margin + 1, dtype=np.finfo(lines.dtype).dtype, device=lines.device)[
        :, None
    ]
    return pf.concat([first - steps[::-1] * before, lines, last + steps * after], axis=1)


@replaces("signal")
def upfirdn(
    h: Any,
    x: Any,
    up: int = 1,
    down: int = 1,
    axis: int = -1,
    mode: str = "constant",
    cval: Any = 0,
) -> Array:
    tape = storage.tape_among((h, x))
    h, x, up, down = as_array(h, tape), as_array(x, tape), int(up), int(down)
    if h.ndim != 1 or not h.size or min(up, down) < 1 or up * down >= LARGEST:
        raise ValueError("the filter or the rates are out of range")
    dtype, axis = np.result_type(h.dtype, x.dtype, np.float32), as_axis(axis, x.ndim)
    (outer, length, inner), width = around(x.shape, axis), ceiling(h.size, up)
    count, real = ((length - 1) * up + h.size - 1) // down + 1, np.finfo(dtype).dtype
    if mode != "constant":  # So many samples make a whole number of results.
        margin = ceiling(width, down) * down
        lines = _extended(x.astype(dtype).reshape(outer, length, inner), margin, mode)
        found = upfirdn(h, lines, up, down, 1)[:, margin * up // down :][:, :count]
        return found.reshape(*x.shape[:axis], count, *x.shape[axis + 1 :]).copy()

    def linear(part: Array, taps: Array, fill: Any) -> Array:
        rows = pf.pad(taps.astype(real), (0, width * up - h.size)).reshape(width, up).T[:, ::-1]
        table = pf.pad(rows.reshape(-1), (0, 1), constant_values=fill)
        operands, settings = (part.astype(real, copy=False), table), (length, width, up, down)
        return run(POLYPHASE, operands, (outer, count, inner), settings)[0]

    found = _by_parts(linear, x, h, cval) if dtype.kind == "c" else linear(x, h, cval)
    return found.reshape(*x.shape[:axis], count, *x.shape[axis + 1 :])
