"""Bits packed into bytes, eight to each."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.manipulation.shapes import moveaxis
from pyfuse_cl.handle import Array, storage
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.handle.arguments import as_axis, as_integer, check_fits
from pyfuse_cl.handle.reduction import reduce
from pyfuse_cl.handle.transfer import as_array
from pyfuse_cl.promotion import DType

__all__ = ["packbits", "unpackbits"]

_BYTE: DType = np.dtype("uint8")


def _lines(x: Array, axis: int | None) -> tuple[Array, int]:
    """`x` with the axis last, and where that was."""
    x = x.reshape(-1) if axis is None or not x.ndim else x
    axis = 0 if axis is None else as_axis(axis, x.ndim)
    return moveaxis(x, axis, -1), axis


def _places(name: str, x: Array, bitorder: str) -> Array:
    if bitorder not in ("big", "little"):
        raise ValueError(f"{name}: bitorder must be 'big' or 'little', not {bitorder!r}")
    rising = storage.cast(storage.iota(tape_of(x), 8), _BYTE)
    return rising if bitorder == "little" else 7 - rising


def _with_length(lines: Array, length: int) -> Array:
    """Cut short, or filled up with zeros."""
    if length <= lines.shape[-1]:
        return lines[..., :length]
    filled = storage.fill(tape_of(lines), 0, lines.dtype, (*lines.shape[:-1], length))
    filled[..., : lines.shape[-1]] = lines
    return filled


def packbits(a: ArrayLike, /, axis: int | None = None, bitorder: str = "big") -> Array:
    """A bit for each element, set unless it is zero. Zeros fill up the last byte along `axis`."""
    x = as_array(a)
    if x.dtype.kind not in "biu":
        raise TypeError(f"packbits takes bools or integers, not {x.dtype}")
    lines, axis = _lines(x != 0, axis)
    count = -(-lines.shape[-1] // 8)
    bits = _with_length(lines, 8 * count).reshape(*lines.shape[:-1], count, 8)
    packed = reduce("sum", bits << _places("packbits", x, bitorder), -1, _BYTE, False)
    return moveaxis(packed, -1, axis).copy()


def unpackbits(
    a: ArrayLike, /, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> Array:
    """The bits of uint8 elements: `count` of them along `axis`, or that many fewer if negative."""
    x = as_array(a)
    if x.dtype != _BYTE:
        raise TypeError(f"unpackbits takes uint8, not {x.dtype}")
    lines, axis = _lines(x, axis)
    outer, total = lines.shape[:-1], 8 * lines.shape[-1]
    length = total if count is None else as_integer(count)
    if length < -total:
        raise ValueError(f"unpackbits: cannot leave out {-length} of {total} bits")
    length += total if length < 0 else 0
    check_fits("unpackbits", tape_of(x), (*outer, length), _BYTE)
    bits = (lines[..., None] >> _places("unpackbits", x, bitorder)) & 1
    return moveaxis(_with_length(bits.reshape(*outer, total), length), -1, axis).copy()
