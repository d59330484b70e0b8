"""Decides whether host data means the same once it is a plain array. What does not is refused."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.handle.base import Handle, is_array
from pyfuse_cl.handle.form import MAX_DIMENSIONS

if TYPE_CHECKING:
    from pyfuse_cl.handle.array import Array

_NESTS = (list, tuple)
_NUMBERS = frozenset({bool, int, float, complex})
_ARITHMETIC = ("__array_ufunc__", "__array_function__", "__add__", "__mul__", "__pow__")


def inspect(data: object) -> bool:
    """Refuses masked elements, also in nested lists, and says whether our arrays are there."""
    if type(data) is np.ndarray:
        return False
    holds_arrays = False
    for items, kinds in _levels(data):
        holds_arrays = holds_arrays or any(issubclass(kind, Handle) for kind in kinds)
        # NumPy imports `ma` on first use, which only a subclass gives a reason for.
        if any(map(_is_subclass, kinds)) and any(map(_has_masked_elements, items)):
            raise TypeError(
                "an array on a device has no mask, so masked elements would count as data: "
                "pass `.filled(value)` or `.compressed()` of the masked array"
            )
    return holds_arrays


def _levels(data: object) -> Iterator[tuple[Sequence[Any], set[type]]]:
    """The items at each depth, and their types. A long list of numbers costs no Python loop."""
    items: Sequence[Any] = data if isinstance(data, _NESTS) else (data,)
    for _ in range(MAX_DIMENSIONS):
        kinds = set(map(type, items))
        if kinds <= _NUMBERS:
            return
        yield items, kinds
        if not kinds.issubset(_NESTS):
            if not any(issubclass(kind, _NESTS) for kind in kinds):
                return
            items = [item for item in items if isinstance(item, _NESTS)]
        items = list(itertools.chain.from_iterable(items))
    raise ValueError(f"an array has at most {MAX_DIMENSIONS} dimensions, and these lists have more")


def _is_subclass(kind: type) -> bool:
    return kind is not np.ndarray and issubclass(kind, np.ndarray)


def _has_masked_elements(item: object) -> bool:
    return isinstance(item, np.ma.MaskedArray) and not item.dtype.names and np.ma.is_masked(item)


@lru_cache(maxsize=256)
def has_own_arithmetic(kind: type) -> bool:
    """Whether this is a subclass such as `numpy.matrix`, or one with units.

    A masked array is judged by its mask instead, since readers of files give one for any data.
    """
    if not _is_subclass(kind) or issubclass(kind, np.ma.MaskedArray):
        return False
    return any(getattr(kind, name) is not getattr(np.ndarray, name) for name in _ARITHMETIC)


def check_operand(data: object) -> None:
    """For data that is computed with, where NumPy would let its class have a say."""
    kind: type = type(data)
    if kind is not np.ndarray and has_own_arithmetic(kind):
        raise TypeError(
            f"a {kind.__name__} has arithmetic of its own, which an array on a device would not "
            "follow: pass `asarray` of it to compute with its bare numbers"
        )


def may_hold_arrays(given: object) -> bool:
    return isinstance(given, _NESTS) and any(
        issubclass(kind, (Handle, deque, *_NESTS)) for kind in set(map(type, given))
    )


def arrays_in(given: Any) -> list[Array]:
    """The arrays that `given` is, or holds in lists and tuples at any depth."""
    if is_array(given):
        return [given]
    if not may_hold_arrays(given):
        return []
    return [x for item in given for x in arrays_in(item)]
