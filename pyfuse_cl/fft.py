"""Discrete Fourier transforms, named as in NumPy.

The transforms run in NumPy on the host, and count as host calls. The shifts and the frequencies run
on the device.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.manipulation.rearranging import roll
from pyfuse_cl.api.shared.on_host import on_host
from pyfuse_cl.api.shared.operands import DeviceLike, dtype_on
from pyfuse_cl.handle import Array, elementwise, storage
from pyfuse_cl.handle.arguments import Integers, as_axes, as_integer, is_integer
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.stream import tape_for

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

_Norm = Literal["backward", "ortho", "forward"] | None
_Several = Sequence[int] | None


def _transform(
    function: Callable[..., Any], x: ArrayLike, lengths: Any, axes: Any, norm: _Norm, out: Out
) -> Array:
    if axes is None and lengths is not None:
        axes = range(-len(lengths), 0)  # NumPy means the same, but warns
    return deliver(function.__name__, on_host(function, x, lengths, axes, norm), out)


def fft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward", out: Out = None
) -> Array:
    """The transform along `axis`, cut or padded with zeros to `n` points."""
    return _transform(np.fft.fft, x, n, axis, norm, out)


def ifft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward", out: Out = None
) -> Array:
    """The inverse of `fft`."""
    return _transform(np.fft.ifft, x, n, axis, norm, out)


def rfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward", out: Out = None
) -> Array:
    """The frequencies from zero up of the transform of real values."""
    return _transform(np.fft.rfft, x, n, axis, norm, out)


def irfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward", out: Out = None
) -> Array:
    """The inverse of `rfft`, with `n` points."""
    return _transform(np.fft.irfft, x, n, axis, norm, out)


def hfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward", out: Out = None
) -> Array:
    """The real transform of a signal with Hermitian symmetry, given its first half."""
    return _transform(np.fft.hfft, x, n, axis, norm, out)


def ihfft(
    x: ArrayLike, /, n: int | None = None, axis: int = -1, norm: _Norm = "backward", out: Out = None
) -> Array:
    """The inverse of `hfft`."""
    return _transform(np.fft.ihfft, x, n, axis, norm, out)


def fftn(
    x: ArrayLike,
    /,
    s: _Several = None,
    axes: _Several = None,
    norm: _Norm = "backward",
    out: Out = None,
) -> Array:
    """`fft` along `axes`, or all, with the lengths `s`."""
    return _transform(np.fft.fftn, x, s, axes, norm, out)


def ifftn(
    x: ArrayLike,
    /,
    s: _Several = None,
    axes: _Several = None,
    norm: _Norm = "backward",
    out: Out = None,
) -> Array:
    """The inverse of `fftn`."""
    return _transform(np.fft.ifftn, x, s, axes, norm, out)


def rfftn(
    x: ArrayLike,
    /,
    s: _Several = None,
    axes: _Several = None,
    norm: _Norm = "backward",
    out: Out = None,
) -> Array:
    """`fftn` of real values, with only the frequencies from zero up along the last axis."""
    return _transform(np.fft.rfftn, x, s, axes, norm, out)


def irfftn(
    x: ArrayLike,
    /,
    s: _Several = None,
    axes: _Several = None,
    norm: _Norm = "backward",
    out: Out = None,
) -> Array:
    """The inverse of `rfftn`."""
    return _transform(np.fft.irfftn, x, s, axes, norm, out)


def fft2(
    x: ArrayLike,
    /,
    s: _Several = None,
    axes: _Several = (-2, -1),
    norm: _Norm = "backward",
    out: Out = None,
) -> Array:
    """`fft` along two axes, with the lengths `s`."""
    return _transform(np.fft.fft2, x, s, axes, norm, out)


def ifft2(
    x: ArrayLike,
    /,
    s: _Several = None,
    axes: _Several = (-2, -1),
    norm: _Norm = "backward",
    out: Out = None,
) -> Array:
    """The inverse of `fft2`."""
    return _transform(np.fft.ifft2, x, s, axes, norm, out)


def rfft2(
    x: ArrayLike,
    /,
    s: _Several = None,
    axes: _Several = (-2, -1),
    norm: _Norm = "backward",
    out: Out = None,
) -> Array:
    """`fft2` of real values, with only the frequencies from zero up along the last axis."""
    return _transform(np.fft.rfft2, x, s, axes, norm, out)


def irfft2(
    x: ArrayLike,
    /,
    s: _Several = None,
    axes: _Several = (-2, -1),
    norm: _Norm = "backward",
    out: Out = None,
) -> Array:
    """The inverse of `rfft2`."""
    return _transform(np.fft.irfft2, x, s, axes, norm, out)


def _frequencies(
    n: int, one_sided: bool, d: float, dtype: DTypeLike | None, device: DeviceLike
) -> Array:
    if not is_integer(n) or as_integer(n) < 1:
        raise ValueError(f"the number of samples must be a positive integer, not {n!r}")
    n, tape = as_integer(n), tape_for(device)
    widest, wanted = dtype_on(tape, None), dtype_on(tape, dtype)
    if wanted.kind != "f":
        raise TypeError(f"frequencies are real floats, not {wanted}")
    cycles = storage.iota(tape, n // 2 + 1 if one_sided else n)
    if not one_sided:
        cycles = elementwise.where(cycles < (n + 1) // 2, cycles, cycles - n)
    return storage.cast(storage.cast(cycles, widest) * (1.0 / (n * d)), wanted)


def fftfreq(
    n: int, /, d: float = 1.0, device: DeviceLike = None, *, dtype: DTypeLike | None = None
) -> Array:
    """The frequency of each element of the `fft` of `n` samples that are `d` apart."""
    return _frequencies(n, False, d, dtype, device)


def rfftfreq(
    n: int, /, d: float = 1.0, device: DeviceLike = None, *, dtype: DTypeLike | None = None
) -> Array:
    """The frequency of each element of the `rfft` of `n` samples that are `d` apart."""
    return _frequencies(n, True, d, dtype, device)


def _shifted(x: Array, axes: Integers | None, direction: int) -> Array:
    moved = tuple(range(x.ndim)) if axes is None else as_axes(axes, x.ndim, repeats=True)
    if not moved:
        return storage.copy(x)
    return roll(x, [direction * (x.shape[axis] // 2) for axis in moved], moved)


def fftshift(x: ArrayLike, /, axes: Integers | None = None) -> Array:
    """`x` rolled so that frequency zero is in the middle of `axes`, or of all."""
    return _shifted(as_array(x), axes, 1)


def ifftshift(x: ArrayLike, /, axes: Integers | None = None) -> Array:
    """The inverse of `fftshift`."""
    return _shifted(as_array(x), axes, -1)
