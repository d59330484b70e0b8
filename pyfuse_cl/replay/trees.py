"""Takes nested containers apart into their arrays and a hashable outline, and back."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from pyfuse_cl.handle import Array

_ARRAY = "array"


def flatten(tree: Any, leaves: list[Any]) -> Hashable:
    """Appends the arrays, ours or NumPy's, to `leaves`. All else is part of the outline."""
    kind: Any = type(tree)
    if kind is Array or isinstance(tree, np.ndarray):
        leaves.append(tree)
        return _ARRAY
    if isinstance(tree, tuple | list):
        return kind, *[flatten(item, leaves) for item in tree]
    if isinstance(tree, dict):
        return kind, *[(key, flatten(item, leaves)) for key, item in tree.items()]
    if isinstance(tree, float | complex | np.generic):
        return kind, np.asarray(tree).tobytes()  # -0.0 is not 0.0, and a NaN is itself
    if isinstance(tree, slice):
        return kind, flatten((tree.start, tree.stop, tree.step), leaves)
    if _is_record(tree):
        return kind, *[flatten(getattr(tree, f.name), leaves) for f in dataclasses.fields(tree)]
    if not isinstance(tree, Hashable):
        raise TypeError(
            f"jit cannot tell whether a {kind.__name__} has changed between calls; pass arrays, "
            "hashable values, or tuples, lists, dicts and dataclasses of them"
        )
    return kind, tree


def rebuild(like: Any, leaves: Iterator[Any]) -> Any:
    """New containers shaped as `like`, with the next of `leaves` for each array or `HOLE`."""
    kind = type(like)
    if like is HOLE or kind is Array or isinstance(like, np.ndarray):
        return next(leaves)
    if isinstance(like, tuple | list):
        items = [rebuild(item, leaves) for item in like]
        return kind(*items) if hasattr(like, "_fields") else kind(items)
    if isinstance(like, dict):
        result = copy.copy(like)
        result.update({key: rebuild(item, leaves) for key, item in like.items()})
        return result
    if _is_record(like):
        result = copy.copy(like)
        for field in dataclasses.fields(like):
            object.__setattr__(result, field.name, rebuild(getattr(like, field.name), leaves))
        return result
    return like


HOLE = object()
"""Marks an array's place in a tree that must not keep the array alive."""


def _is_record(tree: Any) -> bool:
    return dataclasses.is_dataclass(tree) and not isinstance(tree, type)
