"""Takes nested containers apart into their arrays and a hashable outline, and back."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from pyfuse_cl.handle import Array
from pyfuse_cl.handle.base import is_array
from pyfuse_cl.replay.guards import SCALARS
from pyfuse_cl.replay.libraries import slots_of

_ARRAY = "array"
_BUILT_IN = frozenset({tuple, list, dict})


class _Same:
    """Stands for one object, which may be unhashable. Its state is for the guards to watch."""

    def __init__(self, target: Any) -> None:
        self.target = target

    def __hash__(self) -> int:
        return id(self.target)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.target is self.target


def flatten(tree: Any, leaves: list[Any], with_extras: bool = True) -> Hashable:
    """Appends the arrays, ours or NumPy's, to `leaves`. All else is part of the outline."""
    kind: Any = type(tree)
    if is_array(tree) or isinstance(tree, np.ndarray):
        leaves.append(tree)
        return _ARRAY
    if isinstance(tree, float | complex | np.generic):
        return kind, np.asarray(tree).tobytes()  # -0.0 is not 0.0, and a NaN is itself
    items: list[Hashable]
    if isinstance(tree, tuple | list):
        items = [flatten(item, leaves, with_extras) for item in tree]
    elif isinstance(tree, dict):
        items = [(type(key), key, flatten(x, leaves, with_extras)) for key, x in tree.items()]
    elif isinstance(tree, slice):
        return kind, flatten((tree.start, tree.stop, tree.step), leaves)
    elif _is_record(tree):
        items = [flatten(getattr(tree, name), leaves, with_extras) for name in _fields(kind)]
    elif isinstance(tree, Hashable):
        return kind, tree
    else:
        raise TypeError(
            f"jit cannot tell whether a {kind.__name__} has changed between calls; pass arrays, "
            "hashable values, or tuples, lists, dicts and dataclasses of them"
        )
    if with_extras and kind not in _BUILT_IN:
        for name, x in extras(tree).items():
            by_value = is_array(x) or isinstance(x, SCALARS)
            items.append((name, flatten(x, leaves) if by_value else _Same(x)))
    return kind, *items


def rebuild(like: Any, leaves: Iterator[Any], copies: list[tuple[Any, Any]] | None = None) -> Any:
    """New containers shaped as `like`, with the next of `leaves` for each array or `HOLE`.

    `copies` gets each container that can have attributes, with its copy.
    """
    kind: type = type(like)
    result: Any
    if like is HOLE or kind is Array or isinstance(like, np.ndarray):
        return next(leaves)
    if isinstance(like, tuple):
        items = [rebuild(item, leaves, copies) for item in like]
        result = tuple.__new__(kind, items) if hasattr(kind, "_fields") else kind(items)
    elif isinstance(like, list):
        result = copy.copy(like)
        result[:] = [rebuild(item, leaves, copies) for item in like]
    elif isinstance(like, dict):
        result = copy.copy(like)
        for key, item in like.items():
            result[key] = rebuild(item, leaves, copies)
        if getattr(like, "__dict__", None) is like:
            result.__dict__ = result
    elif isinstance(like, slice):
        return slice(*rebuild((like.start, like.stop, like.step), leaves))
    elif _is_record(like):
        result = copy.copy(like)
        for name in _fields(kind):
            object.__setattr__(result, name, rebuild(getattr(like, name), leaves, copies))
    else:
        return like
    if kind not in _BUILT_IN:
        for name, x in extras(like).items():
            object.__setattr__(result, name, next(leaves) if x is HOLE or is_array(x) else x)
        if copies is not None:
            copies.append((like, result))
    return result


def extras(container: Any) -> dict[str, Any]:
    """Its attributes, but for a dataclass's fields."""
    kind: type = type(container)
    found = getattr(container, "__dict__", {})
    found = {} if found is container else dict(found)
    for name in _slots(kind):
        if hasattr(container, name):
            found[name] = getattr(container, name)
    for name in _fields(kind):
        found.pop(name, None)
    return found


@functools.lru_cache(maxsize=256)
def _fields(kind: type) -> list[str]:
    return [own.name for own in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []


@functools.lru_cache(maxsize=256)
def _slots(kind: type) -> list[str]:
    return [name for base in kind.__mro__ if "__slots__" in vars(base) for name in slots_of(base)]


HOLE = object()
"""Marks an array's place in a tree that must not keep the array alive."""


def _is_record(tree: Any) -> bool:
    return dataclasses.is_dataclass(tree) and not isinstance(tree, type)
