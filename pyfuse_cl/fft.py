"""Discrete Fourier transforms, named as in NumPy.

The transforms run in NumPy on the host, and count as host calls. The shifts and the frequencies run
on the device.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.manipulation.rearranging import roll
from pyfuse_cl.api.shared.naming import named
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
_Length = int | None
_Axes = Sequence[int] | None
_USUAL: _Norm = "backward"


class _OneAxis(Protocol):
    def __call__(
        self, x: ArrayLike, /, n: _Length = ..., axis: int = ..., norm: _Norm = ..., out: Out = ...
    ) -> Array: ...


class _SeveralAxes(Protocol):
    def __call__(
        self, x: ArrayLike, /, s: _Axes = ..., axes: _Axes = ..., norm: _Norm = ..., out: Out = ...
    ) -> Array: ...


def _one_axis(name: str, summary: str) -> _OneAxis:
    def transform(
        x: ArrayLike, /, n: _Length = None, axis: int = -1, norm: _Norm = _USUAL, out: Out = None
    ) -> Array:
        return deliver(name, on_host(getattr(np.fft, name), x, n, axis, norm), out)

    return cast(_OneAxis, named(transform, name, summary, ".fft"))


def _several_axes(name: str, usual: _Axes, summary: str) -> _SeveralAxes:
    def transform(
        x: ArrayLike, /, s: _Axes = None, axes: _Axes = usual, norm: _Norm = _USUAL, out: Out = None
    ) -> Array:
        if axes is None and s is not None:
            axes = range(-len(s), 0)  # NumPy means the same, but warns
        return deliver(name, on_host(getattr(np.fft, name), x, s, axes, norm), out)

    return cast(_SeveralAxes, named(transform, name, summary, ".fft"))


_HALF = "of real values, with only the frequencies from zero up along the last axis."
fft = _one_axis("fft", "The transform along `axis`, cut or padded with zeros to `n` points.")
ifft = _one_axis("ifft", "The inverse of `fft`.")
rfft = _one_axis("rfft", "The frequencies from zero up of the transform of real values.")
irfft = _one_axis("irfft", "The inverse of `rfft`, with `n` points.")
hfft = _one_axis("hfft", "The real transform of a Hermitian signal, given its first half.")
ihfft = _one_axis("ihfft", "The inverse of `hfft`.")
fftn = _several_axes("fftn", None, "`fft` along `axes`, or all, with the lengths `s`.")
ifftn = _several_axes("ifftn", None, "The inverse of `fftn`.")
rfftn = _several_axes("rfftn", None, f"`fftn` {_HALF}")
irfftn = _several_axes("irfftn", None, "The inverse of `rfftn`.")
fft2 = _several_axes("fft2", (-2, -1), "`fft` along two axes, with the lengths `s`.")
ifft2 = _several_axes("ifft2", (-2, -1), "The inverse of `fft2`.")
rfft2 = _several_axes("rfft2", (-2, -1), f"`fft2` {_HALF}")
irfft2 = _several_axes("irfft2", (-2, -1), "The inverse of `rfft2`.")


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
