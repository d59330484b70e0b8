"""The methods and attributes that `Array` has because `numpy.ndarray` does."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator
from types import GenericAlias
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.handle import exports, namespace, pairs, reinterpreting, transfer
from pyfuse_cl.handle.base import Handle, settled
from pyfuse_cl.handle.flags import Flags
from pyfuse_cl.handle.form import Role
from pyfuse_cl.layout import is_dense

if TYPE_CHECKING:
    from cython import cclass, no_gc

    from pyfuse_cl.handle.array import Array
else:
    from pyfuse_cl.native import cclass, no_gc

_public = namespace.functions


def _method(name: str) -> Callable[..., Array]:
    def method(self: Array, /, *arguments: Any, **options: Any) -> Array:
        function: Callable[..., Array] = getattr(_public, name)
        return function(self, *arguments, **options)

    method.__name__, method.__qualname__ = name, f"Array.{name}"
    method.__doc__ = f"The function `{name}`, with this array as its first argument."
    return method


def _check_flat_index(index: object) -> None:
    if index is None or isinstance(index, bool | np.bool_):  # Either would add an axis.
        raise IndexError(f"{index} is not an index of `flat`")


class Flat:
    """The elements of an array in C order, to be read, written or iterated over."""

    def __init__(self, base: Array) -> None:
        self.base = settled(base)

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Array]:
        return iter(self.base.reshape(-1))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.base.reshape(-1).__array__(dtype, copy)

    def __getitem__(self, index: Any) -> Array:
        _check_flat_index(index)
        return self.base.reshape(-1)[index].copy()

    def __setitem__(self, index: Any, value: Any) -> None:
        _check_flat_index(index)
        flat = self.base.reshape(-1)
        if _public.ndim(value):  # too few values are repeated, and too many are cut short
            values = _public.asarray(value, flat.dtype, device=flat.device)
            if not values.size:
                return
            value = _public.resize(values, flat[index].shape)
        flat[index] = value
        if flat._cell is not self.base._cell:
            self.base[...] = flat.reshape(self.base.shape)


@no_gc
@cclass
class NumpyMethods(Handle):
    __slots__ = ()

    __class_getitem__: Any = classmethod(GenericAlias)  # for annotations written for NumPy

    __array_interface__ = exports.array_interface
    ctypes = exports.ctypes
    data = exports.data

    all = _method("all")
    any = _method("any")
    argmax = _method("argmax")
    argmin = _method("argmin")
    argpartition = _method("argpartition")
    argsort = _method("argsort")
    choose = _method("choose")
    clip = _method("clip")
    cumprod = _method("cumprod")
    cumsum = _method("cumsum")
    diagonal = _method("diagonal")
    dot = _method("dot")
    max = _method("max")
    mean = _method("mean")
    min = _method("min")
    nonzero: Callable[..., Any] = _method("nonzero")
    prod = _method("prod")
    put: Callable[..., Any] = _method("put")
    ravel = _method("ravel")
    repeat = _method("repeat")
    round = _method("round")
    searchsorted = _method("searchsorted")
    squeeze = _method("squeeze")
    std = _method("std")
    sum = _method("sum")
    swapaxes = _method("swapaxes")
    take = _method("take")
    trace = _method("trace")
    var = _method("var")

    @property
    def flags(self: Any) -> Flags:
        form, axes = settled(self)._form, range(self.ndim)
        contiguous = is_dense(form.layout, axes), is_dense(form.layout, axes[::-1])
        return Flags(*contiguous, owndata=self._owns, writeable=form.role is Role.ARRAY)

    @property
    def flat(self: Any) -> Flat:
        return Flat(self)

    @flat.setter
    def flat(self: Any, value: Any) -> None:
        Flat(self)[:] = value

    @property
    def numerator(self: Any) -> int:
        """Of an integer element, as `numbers.Integral` requires."""
        return int(self.denominator * self.item())

    @property
    def denominator(self: Any) -> int:
        """Of an integer element, as `numbers.Integral` requires."""
        if not isinstance(self, numbers.Integral):
            raise AttributeError("only an integer element has a numerator and a denominator")
        return 1

    def compress(self, condition: Any, axis: int | None = None, out: Any = None) -> Array:
        """The slices along `axis` where `condition` is true."""
        picked: Array = _public.compress(condition, self, axis, out)
        return picked

    def conj(self: Any) -> Array:
        """The complex conjugate, which for real values is the array itself."""
        return pairs.conjugate(settled(self))

    conjugate = conj

    def fill(self: Any, value: Any) -> None:
        """Sets every element to one number."""
        if np.ndim(value):
            raise ValueError("fill takes one number")
        self[...] = value

    def flatten(self: Any, order: str = "C") -> Array:
        """A copy in one dimension."""
        flat: Array = self.ravel(order)
        return flat.copy() if flat._cell is self._cell else flat

    def transpose(self, *axes: Any) -> Array:
        """A view with the axes in this order, or reversed."""
        view: Array = _public.transpose(self, axes[0] if len(axes) == 1 else axes or None)
        return view

    def sort(self: Any, axis: int = -1, *arguments: Any, **options: Any) -> None:
        """Sorts in place."""
        self[...] = _public.sort(self, int(axis), *arguments, **options)

    def partition(self: Any, kth: Any, axis: int = -1, *arguments: Any, **options: Any) -> None:
        """Partitions in place."""
        self[...] = _public.partition(self, kth, int(axis), *arguments, **options)

    def view(self: Any, dtype: Any = None) -> Array:
        """Another array of the same bytes. A dtype of another size resizes the last axis."""
        is_same = dtype is None or dtype is type(self)
        return reinterpreting.view(settled(self), self.dtype if is_same else dtype)

    def tobytes(self: Any, order: Any = "C") -> bytes:
        """The bytes of the elements, on the host."""
        return transfer.to_host(settled(self)).tobytes(order)

    def tofile(self, fid: Any, sep: str = "", format: str = "%s") -> None:
        """Writes the elements to a file in C order: as bytes, or as text if there is a `sep`."""
        np.asarray(self).tofile(fid, sep, format)

    def __round__(self: Any, ndigits: int | None = None) -> Any:
        if self.ndim:
            raise TypeError("Python's round takes a 0-d array: use the method or function `round`")
        return round(self.item()) if ndigits is None else self.round(ndigits)

    def __trunc__(self: Any) -> int:
        return int(self)
