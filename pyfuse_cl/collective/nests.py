"""Dicts, lists and tuples of arrays, taken apart in an order that every rank agrees on."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator
from typing import Any

from pyfuse_cl.handle.access import is_element
from pyfuse_cl.handle.base import is_array

_NUMBERS = frozenset({bool, int, float, complex})


def is_nest(x: object) -> bool:
    """A list of numbers, elements or NumPy's arrays is not: it is data for one array."""
    if not isinstance(x, list | tuple):
        return isinstance(x, dict)
    if _NUMBERS.issuperset(map(type, x)):
        return False
    return any(not is_element(item) if is_array(item) else is_nest(item) for item in x)


def _keys(mapping: dict[Any, Any]) -> list[Any]:
    """Ranks may have filled their dicts in different orders."""
    for key in mapping:
        if type(key) not in (str, int):
            raise TypeError(f"the keys of a dict of arrays must be str or int, not {key!r}")
    return sorted(mapping, key=lambda key: (type(key) is str, key))


def flatten(nest: Any, leaves: list[Any]) -> str:
    """Appends the leaves. Returns the outline: a Python literal with `...` for each."""

    def outline_of(item: Any) -> str:
        if is_nest(item):
            return flatten(item, leaves)
        leaves.append(item)
        return "..."

    if isinstance(nest, dict):
        return f"{{{', '.join([f'{key!r}: {outline_of(nest[key])}' for key in _keys(nest)])}}}"
    return f"[{', '.join([outline_of(item) for item in nest])}]"


def rebuild(like: Any, leaves: Iterator[Any]) -> Any:
    """Containers of the same types as those of `like`, around other leaves."""

    def rebuilt(item: Any) -> Any:
        return rebuild(item, leaves) if is_nest(item) else next(leaves)

    if isinstance(like, dict):
        result = copy.copy(like)
        for key in _keys(like):
            result[key] = rebuilt(like[key])
        return result
    items = [rebuilt(item) for item in like]
    return like._make(items) if hasattr(like, "_fields") else type(like)(items)


def count(outline: str) -> int:
    """Its leaves. Keys may have dots in them too."""
    nodes = ast.walk(ast.parse(outline))
    return sum([isinstance(node, ast.Constant) and node.value is ... for node in nodes])


def from_outline(outline: str, leaves: Iterator[Any]) -> Any:
    """Plain dicts and lists, for a rank that has only another's outline."""

    def filled(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: filled(inner) for key, inner in item.items()}
        return next(leaves) if item is ... else [filled(inner) for inner in item]

    return filled(ast.literal_eval(outline))
