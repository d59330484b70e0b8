"""Python's own functions, and the methods of lists."""

from __future__ import annotations

import bisect
import cmath
import copy
import heapq
import itertools
import math
import sys
from typing import Any

import numpy as np

from pyfuse_cl.loops.container_functions import identity_of, indexable, truncate
from pyfuse_cl.loops.functions import instead_of, is_scalar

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


def mapped(function: Any, *columns: Any) -> Any:
    return [function(*row) for row in zip(*columns)]  # noqa: B905


def terms_of(function: Any, *columns: Any) -> Any:
    return [frozen(function(*row)) for row in zip(*columns)]  # noqa: B905


def _best(given: Any, key: Any, default: Any, is_greatest: bool) -> Any:
    items = indexable(given[0]) if len(given) == 1 else given
    if default is not ... and len(given) > 1:
        raise TypeError
    if default is not ... and not len(items):
        return default
    best = items[0]
    top = best if key is None else key(best)
    for n, x in enumerate(items):
        if n:
            score = x if key is None else key(x)
            if score > top if is_greatest else score < top:
                best, top = x, score
    return best


@instead_of(max)
def greatest(*given: Any, key: Any = None, default: Any = ...) -> Any:
    return _best(given, key, default, True)


@instead_of(min)
def least(*given: Any, key: Any = None, default: Any = ...) -> Any:
    return _best(given, key, default, False)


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


@instead_of(copy.copy)
def copy_of(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        return np.copy(x)
    return (
        x
        if is_scalar(x) or type(x) is tuple
        else x.copy()
        if type(x) in (list, dict)
        else _refused()
    )


def _refused() -> Any:
    raise TypeError


@instead_of(copy.deepcopy)
def deep_copy(x: Any) -> Any:
    """Of a list of numbers, or of such lists or of arrays, none of which is there twice."""
    if type(x) is not list:
        return copy_of(x) if is_scalar(x) or isinstance(x, np.ndarray) else _refused()
    found, seen = list(x), set()
    for k, item in enumerate(x):
        if type(item) in (list, tuple) and not all(is_scalar(part) for part in item):
            raise TypeError
        if type(item) is list or isinstance(item, np.ndarray):
            if identity_of(item) in seen:
                raise TypeError
            seen.add(identity_of(item))
        found[k] = copy_of(item) if type(item) is not dict else _refused()
    return found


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
def python_sorted(iterable: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    items = list(iterable)
    keys = items if key is None else [key(x) for x in items]
    if not all((is_scalar(x) or isinstance(x, (tuple, list))) and x == x for x in keys):
        raise ValueError  # What is not in a total order shows how it was sorted.
    if reverse.__index__():
        return [items[~k] for k in reversed(stable_order(keys[::-1]))]
    return [items[k] for k in stable_order(keys)]


@instead_of("insert")
def insert(items: Any, place: Any, item: Any, /) -> None:
    n, wanted = len(items), place.__index__()
    at = max(wanted + n, 0) if wanted < 0 else min(wanted, n)
    items.append(item)
    for k in range(n, at, -1):
        items[k] = items[k - 1]
    items[at] = item


def replace_slice(items: Any, start: Any, stop: Any, iterable: Any) -> None:
    given, first = list(iterable), 0 if start is None else len(items[:start])
    end = len(items) if stop is None else max(len(items[:stop]), first)
    if len(given) == end - first:
        for k, x in enumerate(given, first):
            items[k] = x
    else:
        rest = items[end:]
        truncate(items, first)
        for x in given:
            items.append(x)
        for x in rest:
            items.append(x)


@instead_of("remove")
def remove(items: Any, wanted: Any, /) -> None:
    items.pop(index(items, wanted))


@instead_of("reverse")
def reverse_in_place(items: Any, /) -> None:
    for k in range(len(items) // 2):
        items[k], items[~k] = items[~k], items[k]


@instead_of("count")
def count(items: Any, wanted: Any, /) -> int:
    if wanted != wanted or (isinstance(items, str) and len(wanted) != 1):
        raise ValueError
    found = 0
    for x in items:
        found += 1 if x == wanted else 0
    return found


def _raise_entry(heap: Any, at: int, item: Any) -> None:
    while at and item < heap[(at - 1) // 2]:
        heap[at], at = heap[(at - 1) // 2], (at - 1) // 2
    heap[at] = item


@instead_of(heapq.heappush)
def heappush(heap: Any, item: Any, /) -> None:
    if type(heap) is not list:
        raise TypeError
    heap.append(item)
    _raise_entry(heap, len(heap) - 1, item)


@instead_of(heapq.heappop)
def heappop(heap: Any, /) -> Any:
    """The gap goes down to a leaf, and the last entry rises from there."""
    if type(heap) is not list:
        raise TypeError
    found, last, at = heap[0], heap.pop(), 0
    while (child := 2 * at + 1) < len(heap):
        child += 1 if child + 1 < len(heap) and not heap[child] < heap[child + 1] else 0
        heap[at], at = heap[child], child
    if heap:
        _raise_entry(heap, at, last)
    return found


def bisection(items: Any, wanted: Any, is_left: bool) -> int:
    low, high = 0, len(items)
    while low < high:
        middle = (low + high) // 2
        if items[middle] < wanted if is_left else not wanted < items[middle]:
            low = middle + 1
        else:
            high = middle
    return low


instead_of(bisect.bisect_left)(lambda a, x: bisection(a, x, True))
instead_of(bisect.bisect_right)(lambda a, x: bisection(a, x, False))
instead_of(bisect.insort_right)(lambda a, x: a.insert(bisection(a, x, False), x))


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


def nothing() -> None:
    """`object.__init__`."""


@instead_of(math.prod)
def product(items: Any, /, *, start: Any = 1) -> Any:
    for x in items:
        start = start * x
    return start


@instead_of(math.comb)
def binomial_coefficient(n: Any, k: Any, /) -> int:
    count, chosen, found = n.__index__(), k.__index__(), 1
    if count < 0 or chosen < 0:
        raise ValueError
    for j in range(min(chosen, count - chosen)):
        found = found * (count - j) // (j + 1)
    return found if chosen <= count else 0


@instead_of(math.gcd)
def gcd(x: Any, y: Any, /) -> int:
    a, b = abs(x.__index__()), abs(y.__index__())
    while b:
        a, b = b, a % b
    return int(a)


@instead_of(math.isclose)
def isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> bool:
    x, y, share, least = float(a), float(b), float(rel_tol), float(abs_tol)
    if not (share >= 0 and least >= 0 and math.isfinite(x) and math.isfinite(y)):
        raise ValueError
    return abs(x - y) <= max(share * abs(x), share * abs(y), least)


@instead_of(itertools.combinations)
def combinations(iterable: Any, r: Any) -> Any:
    items = list(iterable)
    if r != 2:
        raise ValueError
    n = len(items)
    firsts = [items[i] for i in range(n) for _ in range(i + 1, n)]
    return zip(firsts, [items[j] for i in range(n) for j in range(i + 1, n)])  # noqa: B905
