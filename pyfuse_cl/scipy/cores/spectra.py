"""The parts of `signal`'s spectra and smoothing that SciPy runs as loops, or through LAPACK."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import scipy.signal

from pyfuse_cl import api as pf
from pyfuse_cl.fusion.tuning import ceiling
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.lib.stride_tricks import sliding_window_view
from pyfuse_cl.scipy.cores.transforms import transform
from pyfuse_cl.scipy.namespace import replaces


@replaces("signal")
def detrend(
    data: Array, axis: int = -1, type: str = "linear", bp: Any = 0, overwrite_data: bool = False
) -> Array:
    if type not in ("linear", "l", "constant", "c") or np.any(bp) or overwrite_data:
        raise NotImplementedError("only one line or constant is removed, into a new array")
    if type[0] == "c":
        return data - data.mean(axis, keepdims=True)
    lines = pf.moveaxis(data if data.dtype.kind in "fc" else data.astype(float), axis, -1)
    ramp = pf.arange(n := lines.shape[-1], device=data.device) - (n - 1) / 2
    ramp, level = ramp.astype(np.finfo(lines.dtype).dtype), lines - lines.mean(-1, keepdims=True)
    slope = (level * ramp).sum(-1, keepdims=True) / (n * (n * n - 1) / 12 or 1)
    return pf.moveaxis(pf.moveaxis(level - slope * ramp, -1, 0).copy("C"), 0, axis)  # as SciPy's


def _segments(x: Array, length: int, hop: int) -> Array:
    return sliding_window_view(x, length, axis=-1)[..., ::hop, :]


@replaces("signal._spectral_py")
def _fft_helper(
    x: Array, window: Any, remove: Any, length: int, overlap: int, points: int, sides: str
) -> Array:
    segments = remove(_segments(x, length, length - overlap))
    if sides == "twosided":
        return transform("fft", segments * window, points)
    return transform("rfft", segments * window.real, points)


class _AllSegments(scipy.signal.ShortTimeFFT):  # type: ignore[misc]
    """As `csd` uses it: whole segments from the first sample on, with no shift of phase."""

    def stft_detrend(
        self, x: Any, detr: Any, p0: int, p1: int, *, k_offset: int, padding: str, axis: int
    ) -> Any:
        if not is_array(x):
            return super().stft_detrend(
                x, detr, p0, p1, k_offset=k_offset, padding=padding, axis=axis
            )
        is_plain = (p0, k_offset, self.phase_shift) == (0, self.m_num_mid, None)
        if not is_plain or callable(detr) or (self.onesided_fft and x.dtype.kind == "c"):
            raise NotImplementedError("the segments are shifted, or a function detrends them")
        segments = _segments(pf.moveaxis(x, axis, -1), self.m_num, self.hop)[..., :p1, :]
        if segments.shape[-2] != p1:
            raise NotImplementedError("the last segment is not whole")
        segments = segments if detr is None else detrend(segments, type=detr)
        name = "rfft" if self.onesided_fft else "fft"
        found = transform(name, segments * self.win.conj(), self.mfft)
        return pf.moveaxis(found, -1, axis if axis >= 0 else axis - 1)


replaces("signal", "ShortTimeFFT")(_AllSegments)


def _overlapped(segments: Array, hop: int) -> Array:
    """The sum of the rows of the last two axes, each `hop` later than the one before."""
    *outer, count, length = segments.shape
    depth = ceiling(length, hop)
    total = pf.zeros((*outer, count + depth - 1, hop), segments.dtype, device=segments.device)
    for part in reversed(range(depth)):
        own = segments[..., part * hop : (part + 1) * hop]
        total[..., part : part + count, : own.shape[-1]] += own
    return total.reshape(*outer, -1)[..., : length + (count - 1) * hop]


@replaces("signal")
def istft(
    Zxx: Array,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    input_onesided: bool = True,
    boundary: bool = True,
    time_axis: int = -1,
    freq_axis: int = -2,
    scaling: str = "spectrum",
) -> tuple[Any, Array]:
    if Zxx.ndim < 2 or (freq_axis % Zxx.ndim, time_axis % Zxx.ndim) != (Zxx.ndim - 2, Zxx.ndim - 1):
        raise NotImplementedError("frequency and time are not the last two axes")
    points = 2 * Zxx.shape[-2] - 2 if input_onesided else Zxx.shape[-2]
    length = points if nperseg is None else int(nperseg)
    points = points + (input_onesided and length == points + 1) if nfft is None else int(nfft)
    hop = length - (length // 2 if noverlap is None else int(noverlap))
    taper = (
        scipy.signal.get_window(window, length)
        if type(window) in (str, tuple)
        else np.asarray(window)
    )
    if not 0 < hop <= length <= points or taper.shape != (length,) or (boundary and length < 2):
        raise ValueError("the window, the overlap and the transform do not fit each other")
    name = "irfft" if input_onesided else "ifft"
    segments = transform(name, Zxx.swapaxes(-1, -2) + 0j, points)[..., :length]
    taper = taper.astype(segments.dtype)
    scale = {"spectrum": taper.sum(), "psd": np.sqrt(fs * sum(taper**2))}[scaling]
    squares = pf.broadcast_to(pf.asarray(taper.real**2, device=Zxx.device), segments.shape[-2:])
    kept = slice(length // 2, -(length // 2)) if boundary else slice(None)
    x, weight = (_overlapped(own, hop)[..., kept] for own in (segments * scale * taper, squares))
    if not (weight > 1e-10).all():
        raise NotImplementedError("the windows leave gaps, of which SciPy warns")
    return np.arange(x.shape[0]) / float(fs), (x / weight).astype(segments.dtype)


@functools.lru_cache(maxsize=64)
def _edge_weights(length: int, order: int, derivative: int, delta: float) -> Any:
    return scipy.signal.savgol_filter(np.eye(length), length, order, derivative, delta, axis=1)


@replaces("signal._savitzky_golay")
def _fit_edges_polyfit(
    x: Array, length: int, order: int, derivative: int, delta: float, axis: int, y: Array
) -> Array:
    """The fit is linear in the samples, so SciPy finds its matrix."""
    weights, half = _edge_weights(length, order, derivative, delta), length // 2
    lines, smooth = pf.moveaxis(x, axis, -1), pf.moveaxis(y, axis, -1)
    if half:
        smooth[..., :half] = lines[..., :length] @ weights[:, :half]
        smooth[..., -half:] = lines[..., -length:] @ weights[:, -half:]
    return y
