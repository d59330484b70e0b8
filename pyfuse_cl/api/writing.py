"""NumPy's functions that choose between arrays, or write into one."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfuse_cl.api.creation import asarray
from pyfuse_cl.api.indexing import take, take_along_axis
from pyfuse_cl.api.manipulation import broadcast_arrays, broadcast_to, stack
from pyfuse_cl.api.rearranging import ravel, resize
from pyfuse_cl.api.statistical import masked
from pyfuse_cl.handle import Array, elementwise, storage, transfer
from pyfuse_cl.handle.access import tape_of
from pyfuse_cl.handle.outputs import Out, check_cast, deliver
from pyfuse_cl.handle.transfer import as_array, as_arrays, on_the_host
from pyfuse_cl.promotion import BOOL, INT64, SCALAR_TYPES, common_dtype
from pyfuse_cl.stream import Tape


def _promoted(given: Iterable[Any], tape: Tape) -> list[Array]:
    """Arrays of one dtype, in whose precision Python's numbers have no say."""
    operands = [transfer.as_operand(x, tape) for x in given]
    kinds = tuple(x.dtype if type(x) is Array else SCALAR_TYPES[type(x)] for x in operands)
    dtype = common_dtype(kinds, tape.target.float64)
    return [asarray(x, dtype, device=tape.device) for x in operands]


def select(condlist: Sequence[ArrayLike], choicelist: Sequence[Any], default: Any = 0) -> Array:
    """At each position, the choice of the first condition that is true there."""
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError("select needs at least one condition, and a choice for each")
    tape = storage.tape_among((*condlist, *choicelist, default))
    *choices, result = _promoted((*choicelist, default), tape)
    for given, choice in zip(reversed(condlist), reversed(choices), strict=True):
        condition = as_array(given, tape)
        if condition.dtype is not BOOL:
            raise TypeError(f"select: a condition must hold bools, not {condition.dtype}")
        result = elementwise.where(condition, choice, result)
    return result


def _in_range(name: str, index: Array, extent: int, mode: str) -> Array:
    if index.dtype.kind not in "biu" and index.size:
        raise TypeError(f"{name}: indices must be integers, not {index.dtype}")
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"{name}: mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    index = storage.cast(index, INT64)
    return (
        index
        if mode == "raise"
        else index % extent
        if mode == "wrap"
        else index.clip(0, extent - 1)
    )


def choose(a: ArrayLike, choices: Any, out: Out = None, mode: str = "raise") -> Array:
    """At each position, the element of the choice that `a` numbers."""
    index, *options = broadcast_arrays(a, *_promoted(choices, storage.tape_among((a, *choices))))
    index = _in_range("choose", index, len(options), mode)
    inside = index.clip(0, len(options) - 1)
    if index.size:
        elementwise.fail_where(
            inside, inside != index, ValueError("choose: there is no such choice")
        )
    return deliver("choose", take_along_axis(stack(options), inside[None], 0)[0], out)


def compress(condition: ArrayLike, a: ArrayLike, axis: int | None = None, out: Out = None) -> Array:
    """The slices along `axis`, or the elements of `a` flattened, where `condition` is true."""
    wanted, x = as_arrays(condition, a)
    if wanted.ndim != 1:
        raise ValueError("compress: the condition must have one dimension")
    return take(x, wanted.nonzero()[0], axis, out)


def extract(condition: ArrayLike, arr: ArrayLike) -> Array:
    """The elements where `condition` is true, in C order."""
    wanted, x = as_arrays(condition, arr)
    return compress(ravel(wanted), x)


def _destination(name: str, a: object) -> Array:
    if not isinstance(a, Array):
        raise TypeError(f"{name} writes into an array on a device, not {type(a).__name__}")
    return a


def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: ArrayLike = True) -> None:
    """Writes `src`, broadcast, into `dst` where `where` is true. `dst` may be a NumPy array."""
    if isinstance(dst, np.ndarray):
        source, mask = map(on_the_host, (src, where))
        np.copyto(dst, source, casting, mask)
        return
    tape = tape_of(_destination("copyto", dst))
    if type(src) in (int, float, complex):
        check_cast("copyto", np.result_type(dst.dtype, src), dst.dtype, casting)
    else:
        src = as_array(src, tape)
        check_cast("copyto", src.dtype, dst.dtype, casting)
    dst[...] = src if where is True else _merged(dst, src, where)


def _merged(x: Array, values: Any, where: ArrayLike) -> Array:
    chosen = masked(storage.fill(tape_of(x), True, BOOL, x.shape), where, False)
    values = broadcast_to(asarray(values, x.dtype, device=x.device), x.shape)
    return elementwise.where(chosen, values, x)


def putmask(a: Array, /, mask: ArrayLike, values: ArrayLike) -> None:
    """Where `mask` is true, writes the element at the same place of `values`, which repeat."""
    device = _destination("putmask", a).device
    chosen, new = asarray(mask, BOOL, device=device), asarray(values, a.dtype, device=device)
    if chosen.size != a.size:
        raise ValueError("putmask: the mask and the array must be the same size")
    if new.size:
        a[...] = elementwise.where(chosen.reshape(a.shape), resize(new, a.shape), a)


def place(arr: Array, mask: ArrayLike, vals: ArrayLike) -> None:
    """Writes `vals`, which repeat, one after another where `mask` is true."""
    device = _destination("place", arr).device
    chosen, new = ravel(asarray(mask, BOOL, device=device)), asarray(vals, device=device)
    if not new.size and chosen.any():
        raise ValueError("place: there are no values to write")
    if new.size:
        putmask(arr, chosen, take(new, chosen.cumsum() - 1, mode="wrap"))


def put(a: Array, ind: ArrayLike, v: ArrayLike, mode: str = "raise") -> None:
    """Writes `v`, which repeats, at these positions of `a` flattened."""
    index = as_array(ind, tape_of(_destination("put", a)))
    a.flat[_in_range("put", ravel(index), a.size, mode)] = v


def fill_diagonal(a: Array, val: ArrayLike, wrap: bool = False) -> None:
    """Writes `val`, which repeats, along the main diagonal. With `wrap`, all down a tall matrix."""
    shape = _destination("fill_diagonal", a).shape
    if a.ndim < 2 or (a.ndim > 2 and len(set(shape)) > 1):
        raise ValueError(f"fill_diagonal needs a matrix or equal extents, not shape {shape}")
    step = sum(math.prod(shape[axis + 1 :]) for axis in range(a.ndim))
    a.flat[: None if wrap else min(shape) * step : step] = val
