"""The arguments of a call to NumPy, made again on the device."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import pyfuse_cl as pf
from pyfuse_cl.handle import storage
from pyfuse_cl.layout import Layout

MOST_ELEMENTS = 2**20
_MOST_ITEMS = 2_000  # of nested lists
_PLAIN = (type(None), type(...), bool, int, float, complex, str, range)
_CODES = "?bBhHiIlLqQefdFD"


def is_held(dtype: np.dtype[Any]) -> bool:
    return dtype.char in _CODES and dtype.isnative and dtype.metadata is None


def leaves(value: Any, depth: int = 0) -> Iterator[Any]:
    """What lists, tuples, dictionaries and slices hold. A list that holds itself is a leaf."""
    if type(value) is slice:
        value = (value.start, value.stop, value.step)
    if type(value) is dict:
        value = tuple(value.values())
    if type(value) in (list, tuple) and depth < 70:
        for item in value:
            yield from leaves(item, depth + 1)
    else:
        yield value


def _has_counterpart(leaf: Any) -> bool:
    if type(leaf) in (np.ndarray, np.ma.MaskedArray):
        return is_held(leaf.dtype) and leaf.size <= MOST_ELEMENTS
    if isinstance(leaf, np.generic):
        return is_held(leaf.dtype)
    if isinstance(leaf, np.dtype):
        return is_held(leaf)
    if isinstance(leaf, type):
        is_scalar_type = any(leaf is np.dtype(code).type for code in _CODES)
        return is_scalar_type or leaf in (bool, int, float, complex)
    return type(leaf) in _PLAIN


def _names_other_dtype(name: Any) -> bool:
    try:
        return isinstance(name, str | list) and not is_held(np.dtype(name))
    except (TypeError, ValueError, SyntaxError, Warning):
        return False


def can_be_repeated(given: Any, options: dict[str, Any]) -> bool:
    """False for text arrays, subclasses, callbacks, iterators and the like, and for huge arrays."""
    if _names_other_dtype(options.get("dtype")):
        return False
    found = enumerate(leaves((given, options)))
    return all(number < _MOST_ITEMS and _has_counterpart(leaf) for number, leaf in found)


def outline(value: Any, depth: int = 0) -> Any:
    """What tells one kind of call from another: all but the elements and the exact extents."""
    if isinstance(value, np.ndarray):
        extents = tuple(min(extent, 2) for extent in value.shape)
        return value.dtype.char, extents, value.flags.c_contiguous
    if type(value) is dict:
        return tuple((key, outline(item, depth)) for key, item in value.items())
    if type(value) in (list, tuple):
        return tuple(outline(item, depth + 1) for item in value[: 8 if depth < 2 else 2])
    if type(value) in (int, float):
        return type(value), value > 0, value < 0
    return type(value) if isinstance(value, complex | slice | range | np.generic) else repr(value)


def _owner(x: np.ndarray) -> np.ndarray | None:
    """The dense array of which `x` is a view, element for element."""
    base = x if x.base is None else x.base
    if type(base) is not np.ndarray or base.dtype != x.dtype or not x.size:
        return None
    steps = (*x.strides, x.ctypes.data - base.ctypes.data)
    fits = base.size <= MOST_ELEMENTS and not any(step % x.itemsize for step in steps)
    return base if fits and base.flags.forc else None


class Twins:
    """Arrays on the device with the values, strides and overlaps of those on the host."""

    def __init__(self) -> None:
        self.pairs: dict[int, tuple[np.ndarray, pf.Array]] = {}
        self._storage: dict[int, pf.Array] = {}

    def of(self, value: Any) -> Any:
        if type(value) is dict:
            return {key: self.of(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self.of, value))
        if type(value) is not np.ndarray:
            return value.copy() if type(value) is np.ma.MaskedArray else value
        if id(value) not in self.pairs:
            twin = self._array(value)
            twin = twin if value.flags.writeable else pf.broadcast_to(twin, twin.shape)
            self.pairs[id(value)] = value, twin
        return self.pairs[id(value)][1]

    def _array(self, x: np.ndarray) -> pf.Array:
        owner = _owner(x)
        if owner is None:
            return pf.asarray(x)
        if id(owner) not in self._storage:
            self._storage[id(owner)] = pf.asarray(owner.ravel("K"))
        offset = (x.ctypes.data - owner.ctypes.data) // x.itemsize
        strides = tuple(stride // x.itemsize for stride in x.strides)
        return storage.view(self._storage[id(owner)], Layout(offset, x.shape, strides))
