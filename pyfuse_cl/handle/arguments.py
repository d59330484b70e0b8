"""Puts the arguments of the public functions into the forms that the rest of the code relies on.

Lengths, axes and offsets become Python integers here, before any arithmetic: a NumPy integer would
wrap at its own width, and a 0-d array would record ops.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike, NDArray

from pyfuse_cl.handle import transfer
from pyfuse_cl.handle.admission import arrays_in
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.layout import Shape
from pyfuse_cl.promotion import DType
from pyfuse_cl.stream.tape import Tape

Integers = SupportsIndex | Iterable[SupportsIndex]

MOST_TURNS = 2**26

as_integer = operator.index
"""An integer of any width, or a 0-d array of one, as a Python integer."""


def is_single(given: object) -> bool:
    """Whether an argument that may be a sequence is one value."""
    return not isinstance(given, Iterable) or getattr(given, "ndim", None) == 0


def is_integer(given: object) -> bool:
    """Whether an argument that may be an array is one integer, as an element of ours may be."""
    if is_array(given):
        return not given.ndim and given.dtype.kind in "iu"
    return isinstance(given, int | np.integer)


def as_number(given: Any) -> Any:
    """A NumPy scalar or a 0-d array as a Python number. Anything else is left as it is."""
    is_typed = isinstance(given, np.generic | np.ndarray) or is_array(given)
    return given.item() if is_typed and not given.ndim else given


def integers(given: Any) -> Shape:
    """One integer, or a sequence of them, as a tuple."""
    if type(given) is int:
        return (given,)
    if type(given) is tuple:
        return tuple(map(operator.index, given))
    if is_single(given):
        return (operator.index(given),)
    return tuple(map(operator.index, transfer.to_host(given) if is_array(given) else given))


def as_length(given: SupportsIndex, what: str) -> int:
    """An integer that counts something, which `what` names for the error."""
    length = operator.index(given)
    if length < 0:
        raise ValueError(f"{what} must not be negative, but is {length}")
    return length


def as_shape(given: Integers) -> Shape:
    shape = integers(given)
    if shape and min(shape) < 0:
        raise ValueError("negative dimensions are not allowed")
    return shape


def as_axis(given: SupportsIndex, ndim: int) -> int:
    """One axis of an array of `ndim` dimensions, counted from the front."""
    return normalize_axis_index(operator.index(given), ndim)


def as_axes(given: Integers, ndim: int, repeats: bool = False) -> Shape:
    """Several such axes, which are distinct unless `repeats` are allowed."""
    if type(given) is int and -ndim <= given < ndim:
        return (given % ndim,)
    return tuple(normalize_axis_tuple(integers(given), ndim, allow_duplicate=repeats))


def as_mode(given: Any, modes: tuple[str, ...]) -> str:
    """The name of one of `modes`, which may also be given by its place there, as in NumPy's C."""
    if isinstance(given, bool):
        raise TypeError("a mode is a string or an integer, not a bool")
    key = given if isinstance(given, str) else operator.index(given)
    for place in range(len(modes)):
        if key in (place, modes[place]):
            return modes[place]
    raise ValueError(f"mode must be one of {modes} or its place among them, not {given!r}")


def as_positions(given: Any, extent: int) -> NDArray[np.int64]:
    """What a slice, a mask or integers pick along an axis of `extent`, on the host.

    One integer gives a 0-d array. Neither the bounds nor the length of a mask are checked, since
    functions differ in what they allow.
    """
    if isinstance(given, slice):
        return np.arange(*given.indices(extent), dtype=np.int64)
    host = transfer.as_numpy(given)
    if host.dtype.kind == "b":
        if host.ndim != 1:
            raise ValueError(f"a mask of positions has one dimension, not {host.ndim}")
        return np.flatnonzero(host).astype(np.int64)
    if host.dtype.kind not in "iu" and host.size:
        raise IndexError(f"positions must be integers or a mask, not {host.dtype}")
    return host.astype(np.int64)


def left_in_place(given: Any, dtype: DTypeLike | None = None) -> Any:
    """An `Array` if `given` is or holds any, and otherwise a NumPy array. Nothing is read.

    This suits indices and counts, which on the host can be checked at once. `dtype` is for Python's
    numbers.
    """
    if is_array(given):
        return given
    if inner := arrays_in(given):
        return transfer.assembled(given, inner[0]._cell.tape)
    return transfer.as_numpy(given, None if isinstance(given, np.ndarray) else dtype)


def check_turns(name: str, count: int) -> None:
    """Refuses a loop on the host that would outlast its memory, or anyone's patience."""
    if count > MOST_TURNS:
        raise ValueError(
            f"{name} would take {count:,} steps in Python, and the limit is {MOST_TURNS:,}"
        )


def check_fits(name: str, tape: Tape, shape: Shape, dtype: DType) -> None:
    """Refuses a result that the device could never store, before any work that grows with it."""
    needed, largest = math.prod(shape) * dtype.itemsize, tape.target.max_buffer_bytes
    if needed > largest:
        raise MemoryError(
            f"{name}: an array of shape {shape} and dtype {dtype} takes {needed:,} bytes, "
            f"but this device's largest buffer has {largest:,}"
        )
