"""`scipy.fft` and `fftpack`. Cosine and sine transforms are Fourier transforms, rearranged."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import numpy as np

from pyfuse_cl import api as pf
from pyfuse_cl import fft
from pyfuse_cl.handle import Array, pairs, storage
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.handle.arguments import as_axes
from pyfuse_cl.handle.roots import Parts, kept, roots
from pyfuse_cl.scipy.cores.tables import as_floats
from pyfuse_cl.scipy.namespace import replaces

_COMPLEX = ("fft", "ifft")
_FOURIER = (*_COMPLEX, "rfft", "irfft")
_REAL = ("dct", "idct", "dst", "idst")
_ROOT_2 = math.sqrt(2)


def _steps(x: Array, lengths: Any, axes: Any) -> tuple[list[int] | None, list[int]]:
    if lengths is not None:
        lengths = [operator.index(n) for n in np.ravel(lengths).tolist()]
    if axes is None:
        axes = range(-(x.ndim if lengths is None else len(lengths)), 0)
    axes = list(as_axes(tuple(np.ravel(axes).tolist()), x.ndim))
    if not axes or (lengths is not None and len(lengths) != len(axes)):
        raise ValueError("the lengths and the axes do not fit")
    return lengths, axes


def _check(workers: Any, plan: Any = None) -> None:
    if plan is not None or (workers is not None and not -1 <= workers != 0):
        raise NotImplementedError("SciPy checks these workers and this plan")


@replaces("fft", *_FOURIER, "hfft", "ihfft")
def transform(
    name: str,
    x: Array,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: Any = None,
) -> Array:
    _check(workers, plan)
    return pf.ascontiguousarray(getattr(fft, name)(as_floats(x), n, axis, norm))


@replaces("fft", *[name + axes for name in _FOURIER for axes in "2n"])
def _several(
    name: str,
    x: Array,
    s: Any = None,
    axes: Any = ...,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: Any = None,
) -> Any:
    _check(workers, plan)
    axes = axes if axes is not ... else (-2, -1) if name[-1] == "2" else None
    found = getattr(fft, f"{name[:-1]}n")(as_floats(x), *_steps(x, s, axes), norm)
    return pf.ascontiguousarray(found)


@replaces("fftpack", "fftshift", "ifftshift")
@replaces("fft", "fftshift", "ifftshift")
def _shifted(name: str, x: Array, axes: Any = None) -> Any:
    return getattr(fft, name)(x, axes)


def _turns(x: Array, count: int, step: int, start: int, whole: int) -> Parts:
    """The roots of unity at `start + k * step` of a `whole` turn."""
    tape, key = tape_of(x), ("cosine", count, step, start, whole, x.dtype)
    return kept(tape, key, lambda: roots(storage.iota(tape, count) * step + start, whole, x.dtype))


def _cosines(x: Array, kind: int) -> Array:
    """Along the last axis, with no scaling. The second and third kinds follow Makhoul (1980)."""
    n, result = x.shape[-1], pf.empty_like(x)
    half, evens = n // 2 + 1, (n + 1) // 2
    if kind == 1:
        return fft.rfft(pf.concat([x, x[..., -2:0:-1]], axis=-1)).real
    if kind == 4:
        turned = pairs.from_parts(*[x * part for part in _turns(x, n, 1, 0, 4 * n)])
        real, imag = pairs.parts(fft.fft(turned, 2 * n)[..., :n])
        cosines, sines = _turns(x, n, 2, 1, 8 * n)
        return 2 * (real * cosines - imag * sines)
    cosines, sines = _turns(x, half, 1, 0, 4 * n)
    if kind == 2:
        folded = pf.empty_like(x)
        folded[..., :evens], folded[..., evens:] = x[..., ::2], x[..., 1::2][..., ::-1]
        real, imag = pairs.parts(fft.rfft(folded))
        result[..., :half] = 2 * (real * cosines - imag * sines)
        result[..., half:] = (-2 * (real * sines + imag * cosines))[..., evens - 1 : 0 : -1]
        return result
    real, imag = x[..., :half], pf.zeros_like(x[..., :half])
    imag[..., 1:] = x[..., :-half:-1]
    turned = pairs.from_parts(real * cosines - imag * sines, -(real * sines + imag * cosines))
    folded = fft.irfft(turned, n, norm="forward")
    result[..., ::2], result[..., 1::2] = folded[..., :evens], folded[..., evens:][..., ::-1]
    return result


def _sines(x: Array, kind: int) -> Array:
    if kind == 1:
        zero = pf.zeros_like(x[..., :1])
        return -fft.rfft(pf.concat([zero, x, zero, -x[..., ::-1]], axis=-1)).imag[..., 1:-1]
    signs = (1 - 2 * (pf.arange(x.shape[-1], device=x.device) & 1)).astype(x.dtype)
    return _cosines(x * signs, 2)[..., ::-1] if kind == 2 else _cosines(x[..., ::-1], kind) * signs


def _scaled(x: Array, ends: list[int], factor: float, scale: float = 1) -> Array:
    """With another `factor` at these ends of the last axis."""
    places = pf.arange(x.shape[-1], device=x.device)
    marks = [places == end % x.shape[-1] for end in ends]
    if not marks:
        return x if scale == 1 else x * scale
    is_end, number = functools.reduce(operator.or_, marks), x.dtype.type
    return x * pf.where(is_end, number(scale * factor), number(scale))


def _real_line(x: Array, name: str, kind: int, norm: str | None, orthogonal: bool) -> Array:
    is_cosine, is_inverse, n = name.endswith("ct"), name[0] == "i", x.shape[-1]
    kind = {1: 1, 2: 3, 3: 2, 4: 4}[kind] if is_inverse else {n: n for n in (1, 2, 3, 4)}[kind]
    points = 2 * (n + (kind == 1) * (-1 if is_cosine else 1))
    power = {None: 0, "backward": 0, "ortho": 0.5, "forward": 1}[norm]
    ends = [] if not orthogonal else [0, -1] * is_cosine if kind == 1 else [0 if is_cosine else -1]
    found = (_cosines if is_cosine else _sines)(_scaled(x, ends * (kind in (1, 3)), _ROOT_2), kind)
    scale = points ** (power - 1 if is_inverse else -power)
    return _scaled(found, ends * (kind in (1, 2)), 1 / _ROOT_2, scale)


@replaces("fft", *[f"{name}n" for name in _REAL])
def _several_real(
    name: str,
    x: Array,
    type: int = 2,
    s: Any = None,
    axes: Any = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    _check(workers)
    (lengths, axes), parts = _steps(x, s, axes), pairs.components(as_floats(x))
    orthogonal = norm == "ortho" if orthogonalize is None else orthogonalize
    for axis, given in zip(axes, lengths or [-1] * len(axes), strict=True):
        length = x.shape[axis] if given == -1 else given
        if length < 1 + (type == 1 and "ct" in name):
            raise ValueError("the transform has too few points")
        lines = [part.swapaxes(axis, -1)[..., :length] for part in parts]
        widths = [(0, 0)] * (x.ndim - 1) + [(0, length - lines[0].shape[-1])]
        lines = [pf.pad(line, widths) if widths[-1][1] else line for line in lines]
        parts = [
            _real_line(own, name[:-1], type, norm, orthogonal).swapaxes(axis, -1) for own in lines
        ]
    return pf.ascontiguousarray(pairs.from_components(parts))


@replaces("fft", *_REAL)
def _one_real(
    name: str,
    x: Array,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    *rest: Any,
    **more: Any,
) -> Array:
    if n is not None and n < 1:
        raise ValueError("the transform has too few points")
    return _several_real(f"{name}n", x, type, n, operator.index(axis), *rest, **more)


@replaces("fftpack", *_FOURIER)
def _packed(name: str, x: Array, n: Any = None, axis: int = -1, overwrite_x: bool = False) -> Array:
    """Its real spectra are the first real part, and then both parts of each frequency."""
    if name in _COMPLEX:
        return transform(name, x, n, axis)
    if x.dtype.kind == "c":
        raise TypeError(f"{name} takes real numbers")
    lines = as_floats(x).swapaxes(axis, -1)[..., :n]
    n, given = lines.shape[-1] if n is None else n, lines.shape[-1]
    if name == "rfft":
        flat = pf.ascontiguousarray(fft.rfft(lines, n)).view(lines.dtype)
        return pf.concat([flat[..., :1], flat[..., 2 : n + 1]], axis=-1).swapaxes(axis, -1)
    flat = pf.zeros((*lines.shape[:-1], n // 2 * 2 + 2), lines.dtype, device=x.device)
    flat[..., :1], flat[..., 2 : given + 1] = lines[..., :1], lines[..., 1:]
    return fft.irfft(flat.view(np.result_type(flat.dtype, 1j)), n).swapaxes(axis, -1)


@replaces("fftpack", *[name + axes for name in _COMPLEX for axes in "2n"])
def _older(
    name: str, x: Array, shape: Any = None, axes: Any = ..., overwrite_x: bool = False
) -> Any:
    if shape is not None and np.size(shape) != x.ndim and name[-1] == "n" and axes in (..., None):
        raise ValueError("the shape does not fit")
    return _several(name, x, shape, axes)


@replaces("fftpack", *_REAL, *[f"{name}n" for name in _REAL])
def _older_real(name: str, x: Array, type: int = 2, *rest: Any, **options: Any) -> Array:
    """Its inverses are not scaled."""
    names = ("shape", "axes") if name[-1] == "n" else ("n", "axis")
    given = dict(zip((*names, "norm", "overwrite_x"), rest, strict=False)) | options
    lengths, norm = given.pop(names[0], None), given.pop("norm", None)
    if norm not in (None, "ortho") or (np.ndim(lengths) and np.size(lengths) != x.ndim):
        raise NotImplementedError("SciPy checks this norm and this shape")
    norm = norm or ("forward" if name[0] == "i" else None)
    return (_several_real if name[-1] == "n" else _one_real)(
        name, x, type, lengths, norm=norm, **given
    )
