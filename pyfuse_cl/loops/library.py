"""Functions of Python and NumPy, written in the Python that can be lifted.

They are never called: a loop that names an original has this source translated in its place. A
`raise` stops the kernel, and Python then calls the original.
"""

from __future__ import annotations

import cmath
import copy
import math
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from pyfuse_cl.loops.functions import truncate

_Function = TypeVar("_Function", bound=Callable[..., Any])
is_scalar: Callable[[Any], bool] = np.isscalar
_clip = vars(np)["_core"].umath.clip
_COMPENSATES = sys.version_info >= (3, 12)
_COMPENSATES_INTEGERS = sys.version_info >= (3, 14)

REWRITTEN: dict[Any, Callable[..., Any]] = {}
"""By the function, or by the name of a method."""


def _for(*originals: Any) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        REWRITTEN.update(dict.fromkeys(originals, function))
        return function

    return register


# Python's own


@_for(sum)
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


_for(any)(lambda items: any(x for x in items))
_for(all)(lambda items: all(x for x in items))
_for(divmod)(lambda a, b: (a // b, a % b))
_for(math.radians)(lambda x: float(x) * (math.pi / 180))
_for(math.degrees)(lambda x: float(x) * (180 / math.pi))


@_for(cmath.exp)
def complex_exp(x: Any) -> complex:
    z = complex(x)
    if not (z.real < 700 and z.imag == z.imag):
        raise OverflowError
    size = math.exp(z.real)
    return complex(size * math.cos(z.imag), size * math.sin(z.imag))


@_for(copy.copy, copy.deepcopy)
def copy_of(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        return np.copy(x)
    if is_scalar(x):
        return x
    if not (isinstance(x, list) and all(is_scalar(item) for item in x)):
        raise TypeError
    return list(x)


@_for("tolist")
def tolist(x: Any) -> Any:
    if x.ndim > 2:
        raise ValueError
    return (
        [item.item() for item in x] if x.ndim == 1 else [[item.item() for item in row] for row in x]
    )


_for("clear")(lambda items: truncate(items, 0))


@_for("pop")
def pop(items: Any, place: Any = -1) -> Any:
    found = items[place]
    for k in range(place % len(items), len(items) - 1):
        items[k] = items[k + 1]
    truncate(items, len(items) - 1)
    return found


def _stable_order(x: Any) -> Any:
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


@_for(sorted)
def python_sorted(iterable: Any) -> Any:
    items = list(iterable)
    if any(x != x for x in items):
        raise ValueError
    return [items[k] for k in _stable_order(items)]


@_for("sort")
def sort_in_place(items: Any) -> None:
    for k, x in enumerate(sort(items) if isinstance(items, np.ndarray) else python_sorted(items)):
        items[k] = x


# Making arrays


@_for(np.arange)
def arange(start: Any, stop: Any = None, step: Any = 1) -> Any:
    first, end = (0, start) if stop is None else (start, stop)
    if isinstance(first + end + step, np.float32):
        raise ValueError
    dtype = (np.int64(0) + first + end + step).dtype
    out = np.empty(max(math.ceil((end - first) / step), 0), dtype)
    stride = (first + step) - first
    for i in range(len(out)):
        out[i] = first + step if i == 1 else first + i * stride
    return out


@_for(np.linspace)
def linspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Any:
    step = (float(stop) - float(start)) / (num - 1 if endpoint else num)
    if step == 0 or isinstance(start, np.float32) or isinstance(stop, np.float32):
        raise ValueError
    out = np.arange(num) * step + start
    if endpoint and num > 1:
        out[-1] = stop
    return out


@_for(np.eye, np.identity)
def eye(n: Any) -> Any:
    out = np.zeros((n, n))
    for i in range(n):
        out[i, i] = 1
    return out


@_for(np.diag)
def diag(v: Any) -> Any:
    x = np.asarray(v)
    out = np.zeros((len(x), len(x)), x.dtype)
    for i in range(len(x)):
        out[i, i] = x[i]
    return out


@_for(np.diag_indices)
def diag_indices(n: Any) -> Any:
    places = np.arange(n)
    return places, places


@_for(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any) -> None:
    if not is_scalar(val):
        raise ValueError
    rows, columns = a.shape
    for i in range(min(rows, columns)):
        a[i, i] = val


@_for("fill")
def fill(x: Any, value: Any) -> None:
    if not is_scalar(value):
        raise TypeError
    x[...] = value


@_for(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    if axis is None:
        return np.concatenate((np.ravel(arr), np.ravel(values)))
    return np.concatenate((arr, values), axis)


@_for(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Any:
    x, widths = np.asarray(array), np.zeros((np.ndim(array), 2), int)
    widths[:] = pad_width
    if x.ndim > 2 or np.asarray([pad_width]).dtype.kind != "i" or widths.min() < 0 or not x.size:
        raise ValueError
    if mode not in ("constant", "edge", "wrap") or not is_scalar(constant_values):
        raise ValueError
    if x.ndim == 2 and abs(x.strides[0]) == x.itemsize:  # NumPy keeps Fortran's order.
        raise ValueError
    rows = _padded(x, widths[0], mode, constant_values)
    return rows if x.ndim == 1 else _padded(rows.T, widths[1], mode, constant_values).T.copy()


def _padded(x: Any, widths: Any, mode: str, value: Any) -> Any:
    (before, after), n = widths, len(x)
    out = np.empty_like(x, shape=(before + n + after,) + x.shape[1:])  # noqa: RUF005
    out[before : before + n] = x
    for k in range(before + after):
        i = k - before if k < before else k - before + n
        out[before + i] = (
            value if mode == "constant" else x[i % n if mode == "wrap" else min(max(i, 0), n - 1)]
        )
    return out


@_for(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    x = np.asarray(a)
    if isinstance(axis, tuple):
        if len(axis) != 2 or len(shift) != 2:
            raise ValueError
        return _rolled(_rolled(x, shift[0], axis[0]), shift[1], axis[1])
    if axis is None:
        return (
            _rolled(x, shift, 0) if x.ndim == 1 else _rolled(x.ravel(), shift, 0).reshape(x.shape)
        )
    return _rolled(x, shift, axis)


def _rolled(x: Any, shift: Any, axis: int) -> Any:
    out = np.empty_like(x)
    source, target = x.swapaxes(0, axis), out.swapaxes(0, axis)
    n = len(source)
    k = shift % n
    target[k:] = source[: n - k]
    target[:k] = source[n - k :]
    return out


@_for(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    if axis is None:
        if m.ndim > 2:
            raise ValueError
        return m[::-1] if m.ndim == 1 else m[::-1, ::-1]
    return m.swapaxes(0, axis)[::-1].swapaxes(0, axis)


_for(np.flipud)(lambda m: np.asarray(m)[::-1])
_for(np.fliplr)(lambda m: np.asarray(m)[:, ::-1])


@_for(np.diff)
def diff(a: Any, *, axis: Any = -1) -> Any:
    x = np.asarray(a).swapaxes(0, axis)
    return (x[1:] - x[:-1]).swapaxes(0, axis)


# Elementwise


@_for(np.clip, "clip")
def clip(a: Any, a_min: Any, a_max: Any) -> Any:
    x = np.positive(a)
    if a_min is not None and a_max is not None and (x + a_min + a_max).dtype.kind == "f":
        return _clip(x, a_min, a_max)
    x = x if a_min is None else np.maximum(x, a_min)
    return x if a_max is None else np.minimum(x, a_max)


@_for(np.round, np.around, "round")
def rounded(a: Any, decimals: Any = 0) -> Any:
    x = np.positive(a)
    if not 0 <= decimals <= 9 or x.dtype.kind != "f":
        raise ValueError
    scale = float(10**decimals)
    return np.rint(x * scale) / scale


@_for(np.angle)
def angle(z: Any) -> Any:
    return np.arctan2(np.imag(z), np.real(z))


@_for(np.outer)
def outer(a: Any, b: Any) -> Any:
    return np.ravel(a)[:, None] * np.ravel(b)[None, :]


@_for(np.cross)
def cross(a: Any, b: Any) -> Any:
    (a0, a1, a2), (b0, b1, b2) = np.asarray(a), np.asarray(b)
    if not is_scalar(a0 + b0) or (a0 + b0).dtype.kind == "c":
        raise ValueError
    return np.array([a1 * b2 - a2 * b1, a2 * b0 - a0 * b2, a0 * b1 - a1 * b0])


@_for(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return (np.abs(np.subtract(a, b * 1.0)) <= atol + rtol * np.abs(b * 1.0)) & np.isfinite(
        b
    ) | np.equal(a, b)


@_for(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> bool:
    return bool(np.all(isclose(a, b, rtol, atol)))


@_for(np.array_equal)
def array_equal(a: Any, b: Any) -> bool:
    return np.shape(a) == np.shape(b) and bool(np.all(np.equal(a, b)))


# Reductions and searches


@_for(np.mean, "mean", np.average)
def mean(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    x = np.asarray(a)
    total = x.sum(axis, dtype=x.dtype if x.dtype.kind in "fc" else np.float64, keepdims=keepdims)
    return (total / np.int64(x.size // np.size(total))).astype(total.dtype)


@_for(np.var, "var")
def var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    x = np.asarray(a)
    gap = x - mean(x, axis, keepdims=True)
    total = (gap * gap).sum(axis, keepdims=keepdims)
    freedom = x.size // np.size(total) - ddof
    if freedom <= 0 or x.dtype.kind == "c":
        raise ValueError
    return (total / np.float64(freedom)).astype(total.dtype)


@_for(np.std, "std")
def std(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


@_for(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    given = np.ravel(x) if is_scalar(x) else np.asarray(x)
    v = given if given.dtype.kind in "fc" else given.astype(float)
    if (axis is None and (keepdims or (ord is not None and v.ndim > 1))) or isinstance(axis, tuple):
        raise ValueError
    if ord is None or ord == 2:
        if axis is not None:
            return np.sqrt((v.conj() * v).real.sum(axis, keepdims=keepdims))
        flat = v.ravel("K")
        if v.dtype.kind == "c":
            return np.sqrt(flat.real.dot(flat.real) + flat.imag.dot(flat.imag))
        return np.sqrt(flat.dot(flat))
    if ord == 1:
        return np.abs(v).sum(axis, keepdims=keepdims)
    if ord != math.inf:
        raise ValueError
    return np.abs(v).max(axis, keepdims=keepdims)


@_for(np.count_nonzero)
def count_nonzero(a: Any) -> Any:
    return _COUNT(np.not_equal(a, 0).sum())


_COUNT = type(np.count_nonzero(np.ones(1)))
_for(np.flatnonzero)(lambda a: np.ravel(a).nonzero()[0])


@_for(np.cumsum, "cumsum")
def cumsum(a: Any) -> Any:
    x = np.ravel(a)
    out = x.astype(x[:0].sum().dtype)
    for i in range(1, len(out)):
        out[i] += out[i - 1]
    return out


def _extreme(x: Any, is_greatest: bool) -> Any:
    place, best = 0, x[0]
    for i, item in enumerate(x):
        if item != item:
            return np.intp(i)
        if item > best if is_greatest else item < best:
            place, best = i, item
    return np.intp(place)


def _extremes(a: Any, axis: Any, is_greatest: bool) -> Any:
    x = np.asarray(a)
    if axis is None:
        return _extreme(x.ravel(), is_greatest)
    rows = x.swapaxes(axis, -1)
    if x.ndim == 1:
        return _extreme(rows, is_greatest)
    return np.array([_extreme(row, is_greatest) for row in rows])


_for(np.argmax, "argmax")(lambda a, axis=None: _extremes(a, axis, True))
_for(np.argmin, "argmin")(lambda a, axis=None: _extremes(a, axis, False))


@_for(np.searchsorted, "searchsorted")
def searchsorted(a: Any, v: Any, side: Any = "left") -> Any:
    if not is_scalar(v) or v != v or side not in ("left", "right"):
        raise ValueError
    low, high, wanted = 0, len(a), np.positive(v)
    while low < high:
        middle = low + (high - low) // 2
        if a[middle] < wanted if side == "left" else a[middle] <= wanted:
            low = middle + 1
        else:
            high = middle
    return np.intp(low)


@_for(np.trace, "trace")
def trace(a: Any) -> Any:
    diagonal = np.empty(min(a.shape), a.dtype)
    for i in range(len(diagonal)):
        diagonal[i] = a[i, i]
    return diagonal.sum()


@_for(np.sort)
def sort(a: Any) -> Any:
    x = np.asarray(a)
    return x[_sorting(x, x.dtype.kind == "f")]


_for(np.argsort, "argsort")(lambda a: _sorting(np.asarray(a), None))


def _sorting(x: Any, has_signed_zeros: Any) -> Any:
    """NumPy's own is not stable, so ties that would show are left to it."""
    if x.ndim > 1 or x.dtype.kind == "c" or np.any(x != x):
        raise ValueError
    n, order = len(x), _stable_order(x)
    for k in range(1, n):
        a, b = x[order[k - 1]], x[order[k]]
        if a == b and (
            has_signed_zeros is None
            or (has_signed_zeros and math.copysign(1, a) != math.copysign(1, b))
        ):
            raise ValueError
    return order


@_for(np.median)
def median(a: Any) -> Any:
    x = sort(np.ravel(a))
    middle = len(x) // 2
    if not len(x):
        raise ValueError
    return mean(x[middle - 1 + len(x) % 2 : middle + 1])


@_for(np.interp)
def interp(x: Any, xp: Any, fp: Any) -> Any:
    places, values = np.asarray(xp, float), np.asarray(fp)
    if (
        len(places) != len(values)
        or values.dtype.kind == "c"
        or not np.all(places[1:] > places[:-1])
    ):
        raise ValueError
    if is_scalar(x):
        return _between(float(x), places, values)
    return np.array([_between(float(item), places, values) for item in np.asarray(x)])


def _between(x: float, places: Any, values: Any) -> Any:
    j = searchsorted(places, x, "right") - 1
    if j < 0 or j == len(places) - 1 or places[j] == x:
        return np.float64(values[max(j, 0)])
    low, high = np.float64(values[j]), np.float64(values[j + 1])
    found = (high - low) / (places[j + 1] - places[j]) * (x - places[j]) + low
    if found != found:
        raise ValueError
    return found


@_for(np.argwhere)
def argwhere(a: Any) -> Any:
    return np.array(np.nonzero(a)).T


@_for(np.repeat, "repeat")
def repeat(a: Any, repeats: Any) -> Any:
    x = np.ravel(a)
    if repeats < 0:
        raise ValueError
    return x[np.arange(len(x) * repeats.__index__()) // repeats]


@_for(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    x = np.ravel(arr) if axis is None else np.asarray(arr)
    place = range(len(x))[obj.__index__()]
    if (axis is not None and axis != 0) or isinstance(obj, bool):
        raise ValueError
    return np.concatenate((x[:place], x[place + 1 :]))


@_for("index")
def index(items: Any, wanted: Any) -> int:
    for place, x in enumerate(items):
        if wanted != wanted:
            break
        if x == wanted:
            return place
    raise ValueError


@_for(math.factorial)
def factorial(n: Any) -> int:
    found = 1
    for k in range(2, n + 1):
        found *= k
    if n < 0:
        raise ValueError
    return found
