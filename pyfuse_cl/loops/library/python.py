"""Python's own functions, and the methods of lists."""

from __future__ import annotations

import cmath
import copy
import math
import sys
from typing import Any

import numpy as np

from pyfuse_cl.loops.functions import instead_of, is_scalar, truncate

_COMPENSATES = sys.version_info >= (3, 12)
_COMPENSATES_INTEGERS = sys.version_info >= (3, 14)


@instead_of(sum)
def python_sum(items: Any, start: Any = 0) -> Any:
    total, lost = start, 0.0
    for x in items:
        if _COMPENSATES and type(total) is float:
            if type(x) is float or (_COMPENSATES_INTEGERS and type(x) is int):
                rounded = total + x
                lost += (total - rounded) + x if abs(total) >= abs(x) else (x - rounded) + total
            elif type(x) is not int and lost != 0 and math.isfinite(lost):
                total, lost = total + lost, 0.0
        total = total + x
    return total + lost if _COMPENSATES and lost != 0 and math.isfinite(lost) else total


def frozen(x: Any) -> Any:
    return np.copy(x) if isinstance(x, np.ndarray) else x


def greatest(items: Any) -> Any:
    best = items[0]
    for x in items:
        if x > best:
            best = x
    return best


def least(items: Any) -> Any:
    best = items[0]
    for x in items:
        if x < best:
            best = x
    return best


def are_equal(first: Any, second: Any) -> bool:
    """Of lists of numbers."""
    if len(first) != len(second):
        return False
    for k, x in enumerate(first):
        if not is_scalar(x) or x != x:
            raise ValueError
        if x != second[k]:
            return False
    return True


def contains(items: Any, wanted: Any) -> bool:
    if wanted != wanted or (isinstance(items, np.ndarray) and items.ndim > 1):
        raise ValueError  # Python finds a NaN by its identity.
    return any(x == wanted for x in items)


instead_of(any)(lambda items: any(x for x in items))
instead_of(all)(lambda items: all(x for x in items))
instead_of(divmod)(lambda a, b: (a // b, a % b))
instead_of(math.radians)(lambda x: float(x) * (math.pi / 180))
instead_of(math.degrees)(lambda x: float(x) * (180 / math.pi))


@instead_of(cmath.exp)
def complex_exp(x: Any) -> complex:
    z = complex(x)
    if not (z.real < 700 and z.imag == z.imag):
        raise OverflowError
    size = math.exp(z.real)
    return complex(size * math.cos(z.imag), size * math.sin(z.imag))


@instead_of(copy.copy, copy.deepcopy)
def copy_of(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        return np.copy(x)
    if is_scalar(x):
        return x
    if not (isinstance(x, list) and all(is_scalar(item) for item in x)):
        raise TypeError
    return list(x)


@instead_of("tolist")
def tolist(x: Any) -> Any:
    if x.ndim > 2:
        raise ValueError
    return (
        [item.item() for item in x] if x.ndim == 1 else [[item.item() for item in row] for row in x]
    )


instead_of("clear")(lambda items: truncate(items, 0))


@instead_of("pop")
def pop(items: Any, place: Any = -1) -> Any:
    found = items[place]
    for k in range(place % len(items), len(items) - 1):
        items[k] = items[k + 1]
    truncate(items, len(items) - 1)
    return found


def stable_order(x: Any) -> Any:
    """A merge sort."""
    n, width = len(x), 1
    order, spare = np.arange(n), np.arange(n)
    while width < n:
        for start in range(0, n, 2 * width):
            middle, end = min(start + width, n), min(start + 2 * width, n)
            i, j = start, middle
            for k in range(start, end):
                is_left = j == end or (i < middle and not x[order[j]] < x[order[i]])
                spare[k] = order[i if is_left else j]
                i, j = (i + 1, j) if is_left else (i, j + 1)
        order, spare, width = spare, order, 2 * width
    return order


@instead_of(sorted)
def python_sorted(iterable: Any) -> Any:
    items = list(iterable)
    if any(x != x for x in items):
        raise ValueError
    return [items[k] for k in stable_order(items)]


@instead_of("index")
def index(items: Any, wanted: Any) -> int:
    for place, x in enumerate(items):
        if wanted != wanted:
            break
        if x == wanted:
            return place
    raise ValueError


@instead_of(math.factorial)
def factorial(n: Any) -> int:
    found = 1
    for k in range(2, n + 1):
        found *= k
    if n < 0:
        raise ValueError
    return found
