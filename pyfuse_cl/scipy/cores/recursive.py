"""`signal`'s recursive filters."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import scipy.signal
from numpy.typing import NDArray

from pyfuse_cl import api as pf
from pyfuse_cl.handle import Array, pairs
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.handle.arguments import as_axis
from pyfuse_cl.handle.transfer import as_array, as_numpy
from pyfuse_cl.scipy.cores.convolutions import sliding_sums
from pyfuse_cl.scipy.cores.scans import chunk_for, scanned
from pyfuse_cl.scipy.cores.tables import around
from pyfuse_cl.scipy.namespace import replaces

MOST_STATES = {"direct": 16, "sections": 8}
FEWEST_CHUNKS = {"gpu": 32, "cpu": 4}  # With fewer of a long signal, SciPy's loop is quicker.
LONG_SIGNAL = 2**16
LONGEST_MEMORY = 2**20  # samples


@functools.lru_cache(maxsize=256)
def _warm_up(denominators: tuple[tuple[float, ...], ...], epsilon: float) -> int | None:
    """The samples after which a cascade has forgotten its state, to well within its rounding.

    None if it never does, or if it magnifies rounding so much that chunks would show.
    """
    radius = max(abs(np.roots(own)).max(initial=0.5) for own in denominators)
    if not radius < 1:
        return None
    length = int(64 + 3 * np.log(epsilon) / np.log(radius))
    while length <= LONGEST_MEMORY:
        impulse, warm_up = np.eye(1, length)[0], 0.0
        for denominator in denominators:
            with np.errstate(all="ignore"):
                tails = np.cumsum(np.abs(scipy.signal.lfilter([1], denominator, impulse))[::-1])[
                    ::-1
                ]
            if not tails[0] * epsilon < epsilon**0.6:
                return None
            warm_up = max(warm_up, float(np.sum(tails > epsilon / 64)))
        if warm_up < length * 0.75:  # Stages that share a pole forget more slowly than either.
            return int((warm_up + len(denominators[0])) * (1 + len(denominators) / 8))
        length *= 4
    return None


def _filtered(x: Array, step: str, table: NDArray[Any], poles: Any, initial: Array) -> list[Array]:
    if table.imag.any() or not np.isfinite(table).all():
        raise NotImplementedError("the coefficients are complex, or not finite")
    if table.dtype.kind == "c":
        parts = zip(pairs.parts(x.astype(table.dtype)), pairs.parts(initial), strict=True)
        real, imag = (_filtered(own, step, table.real, poles.real, z) for own, z in parts)
        return list(map(pairs.from_parts, real, imag))
    warm_up = _warm_up(tuple(map(tuple, poles.tolist())), float(np.finfo(table.dtype).eps))
    chunk = chunk_for(x, warm_up)
    steps = min(chunk + (warm_up or 0), x.shape[1])
    if steps > LONG_SIGNAL and x.size < steps * FEWEST_CHUNKS[tape_of(x).target.kind]:
        raise NotImplementedError("this filter must follow a long signal in order")
    return scanned(x, step, table, initial, warm_up)


@replaces("signal._sosfilt")
def _sosfilt(sections: Any, x: Array, state: Any) -> None:
    sections, lines, states = as_numpy(sections), x[..., None], []
    initial, count = as_array(state, tape_of(x)), MOST_STATES["sections"] // 2
    for start in range(0, len(sections), count):
        own, before = sections[start : start + count], initial[:, start : start + count]
        table = np.tile(np.array([1, 0, 0, 1, 0, 0], own.dtype), (count, 1))
        table[: len(own)] = own
        lines, after = _filtered(
            lines, "sections", table, own[:, 3:], before.reshape(len(x), -1, 1)
        )
        states.append(after.reshape(before.shape))
    x[...], state[...] = lines[..., 0], pf.concat(states, axis=1)


@replaces("signal")
def lfilter(b: Any, a: Any, x: Array, axis: int = -1, zi: Any = None) -> Any:
    b, a, axis = np.atleast_1d(as_numpy(b)), np.atleast_1d(as_numpy(a)), as_axis(axis, x.ndim)
    state = None if zi is None else as_array(zi, tape_of(x))
    dtype = np.result_type(b, a, x.dtype, *[own.dtype for own in [state] if own is not None])
    order, length = max(b.size, a.size) - 1, x.shape[axis]
    shape = (*x.shape[:axis], order, *x.shape[axis + 1 :])
    is_usual = b.ndim == a.ndim == 1 and b.size and a.size and a[0] and dtype.char in "fdFD"
    if not is_usual or (state is not None and (state.ndim, state.shape[axis]) != (x.ndim, order)):
        raise ValueError("the filter or its state does not fit")
    b, a = b.astype(dtype) / dtype.type(a[0]), a.astype(dtype) / dtype.type(a[0])
    initial = pf.zeros(shape, dtype, device=x.device) if state is None else state.astype(dtype)
    initial = pf.broadcast_to(initial, shape).reshape(around(shape, axis))
    lines = x.reshape(around(x.shape, axis))
    if a.size == 1:
        if state is not None:
            lines = pf.pad(lines, [(0, 0), (0, order), (0, 0)])
        y = sliding_sums(lines, b[None, ::-1, None], (0, order, 0), dtype)
        if state is not None:
            y[:, :order] += initial
        y, final = y[:, :length], y[:, length:]
    elif order > MOST_STATES["direct"]:
        raise NotImplementedError(f"the filter's order is over {MOST_STATES['direct']}")
    else:
        table = np.zeros((order + 1, 2), dtype)
        table[: b.size, 0], table[: a.size, 1] = b, a
        y, final = _filtered(lines, "direct", table, a[None], initial)
    return y.reshape(x.shape) if state is None else (y.reshape(x.shape), final.reshape(shape))
