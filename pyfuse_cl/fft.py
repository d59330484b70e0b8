"""Discrete Fourier transforms on the device, named as in NumPy."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, Protocol, cast

from numpy.typing import ArrayLike, DTypeLike

from pyfuse_cl.api.manipulation.rearranging import roll
from pyfuse_cl.api.shared.naming import named
from pyfuse_cl.api.shared.operands import DeviceLike, dtype_on, with_extent
from pyfuse_cl.handle import Array, elementwise, fourier, pairs, storage
from pyfuse_cl.handle.access import has_float64, tape_of
from pyfuse_cl.handle.arguments import (
    Integers,
    as_axes,
    as_axis,
    as_integer,
    check_fits,
    is_integer,
)
from pyfuse_cl.handle.outputs import Out, deliver
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.promotion import accumulator_dtype, common_dtype, real_dtype
from pyfuse_cl.stream import tape_for
from pyfuse_cl.traits import declare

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
__dir__ = __all__.copy

_Norm = Literal["backward", "ortho", "forward"] | None
_Length = int | None
_Axes = Sequence[int] | None
_USUAL: _Norm = "backward"
_HEADROOM = 4.0


class _OneAxis(Protocol):
    def __call__(
        self, x: ArrayLike, /, n: _Length = ..., axis: int = ..., norm: _Norm = ..., out: Out = ...
    ) -> Array: ...


class _SeveralAxes(Protocol):
    def __call__(
        self, x: ArrayLike, /, s: _Axes = ..., axes: _Axes = ..., norm: _Norm = ..., out: Out = ...
    ) -> Array: ...


def _transformed(name: str, x: Array, steps: list[tuple[int, _Length]], norm: _Norm) -> Array:
    """`name` says what happens along the last of the axes. The others are plainly complex."""
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f'{name}: norm must be "backward", "ortho" or "forward", not {norm!r}')
    from_real, to_real = name in ("rfft", "ihfft"), name in ("irfft", "hfft")
    if from_real and x.dtype.kind == "c":
        raise TypeError(f"{name} takes real numbers, not {x.dtype}")
    result = common_dtype((real_dtype(x.dtype), float), has_float64(x))
    inverse, carried = name.startswith("i"), accumulator_dtype(result)
    real, *rest = (storage.cast(part, carried) for part in pairs.components(x))
    divides = (norm == "forward") != inverse
    is_scaled = divides or norm == "ortho"
    # A scaled transform shrinks its sums as they grow, from a start that leaves room to turn them.
    scale = _HEADROOM if is_scaled else 1.0
    # The inverse is the conjugate of the forward transform of the conjugate.
    sign = -1 if inverse else 1
    lines: fourier.Lines = (
        _times(real, 1 / scale),
        _times(rest[0], sign / scale) if rest else None,
    )
    points, last = 1, len(steps) - 1
    for place in range(len(steps)) if to_real else range(last, -1, -1):
        given, n = steps[place]
        axis, hermitian = as_axis(given, x.ndim), to_real and place == last
        extent = lines[0].shape[axis]
        length = (2 * extent - 2 if hermitian else extent) if n is None else as_integer(n)
        if length < 1:
            raise ValueError(f"{name}: a transform needs at least one point, not {length}")
        count = length // 2 + 1 if from_real and place == last else length
        check_fits(name, tape_of(x), with_extent(lines[0].shape, axis, count), carried)
        halvings = (length - 1).bit_length() if is_scaled else 0
        lines = real, imag = fourier.transform(lines, axis, length, count, hermitian, halvings)
        points, scale = points * length, scale * 2**halvings
    scale /= math.sqrt(points) if norm == "ortho" else points if divides else 1
    if to_real:
        return storage.copy(_times(real, scale), result)
    return pairs.from_parts(_times(real, scale), _times(imag, sign * scale))


def _times(x: Array, factor: float) -> Array:
    return x if factor == 1 else x * factor


def _one_axis(name: str, summary: str) -> _OneAxis:
    @declare(cost=16)
    def transform(
        x: ArrayLike, /, n: _Length = None, axis: int = -1, norm: _Norm = _USUAL, out: Out = None
    ) -> Array:
        return deliver(name, _transformed(name, as_array(x), [(axis, n)], norm), out)

    return cast(_OneAxis, named(transform, name, summary, ".fft"))


def _several_axes(name: str, usual: _Axes, summary: str) -> _SeveralAxes:
    @declare(cost=16)
    def transform(
        x: ArrayLike, /, s: _Axes = None, axes: _Axes = usual, norm: _Norm = _USUAL, out: Out = None
    ) -> Array:
        x = as_array(x)
        lengths = None if s is None else list(s)
        along = list(
            range(-(x.ndim if lengths is None else len(lengths)), 0) if axes is None else axes
        )
        if lengths is not None and len(lengths) != len(along):
            raise ValueError(f"{name}: `s` and `axes` have different lengths")
        if not along and "r" in name:
            raise IndexError(f"{name} needs at least one axis")
        steps = []
        for place, axis in enumerate(along):
            extent, n = x.shape[as_axis(axis, x.ndim)], None if lengths is None else lengths[place]
            is_doubled = name.startswith("ir") and place == len(along) - 1
            whole = (lengths is None and not is_doubled) or (n is not None and as_integer(n) == -1)
            steps.append((axis, extent if whole else n))
        return deliver(name, _transformed(name[:-1], x, steps, norm) if steps else x, out)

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
