"""The class of a large array, which answers as NumPy's does."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from pyfuse_cl.handle.buffers import RefusesBuffer
from pyfuse_cl.handle.ufuncs import counterpart
from pyfuse_cl.hybrid import functions, storage
from pyfuse_cl.hybrid.addresses import pin_for_good
from pyfuse_cl.hybrid.calls import MAY_VIEW, READS, VIEWS, ArrayCall
from pyfuse_cl.hybrid.functions import declare_method
from pyfuse_cl.hybrid.internals import references
from pyfuse_cl.hybrid.operators import Subscripted, operation
from pyfuse_cl.hybrid.storage import Proxy, described, lock

ARITHMETIC = (
    "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor",
    "lshift", "rshift",
)  # fmt: skip
COMPARISONS = ("lt", "le", "eq", "ne", "gt", "ge")
_ONLY_READS = READS._replace(has_kernel=False)


def _export(x: Proxy) -> Any:
    with lock:
        return storage.exported(x)


def _read(x: Proxy) -> Any:
    with lock:
        return storage.readable(x)


def _defers_to(other: Any) -> bool:
    """Whether another library's class has a say in a ufunc."""
    hook = getattr(type(other), "__array_ufunc__", np.ndarray.__array_ufunc__)
    return hook is not np.ndarray.__array_ufunc__ and hook is not _array_ufunc


def _array_ufunc(self: Any, model: np.ufunc, how: str, *inputs: Any, **options: Any) -> Any:
    if any(map(_defers_to, (*inputs, *options.get("out", ())))):
        return ArrayCall(model.__name__, getattr(model, how), None, inputs, options, MAY_VIEW).run()
    if how != "__call__" or options or model.nout > 1 or model.signature or model.nin > 2:
        return functions.ufunc_call(model, how, inputs, options).run()
    return operation(model, counterpart(model), inputs, False)


def _array_function(
    self: Any, function: Any, types: Collection[type], arguments: Any, options: dict[str, Any]
) -> Any:
    if all(issubclass(kind, (Proxy, np.ndarray)) for kind in types):
        return functions.function(function, arguments, options)
    return NotImplemented


class _Flags:
    """An array's `flags`, as they are now, however long this is kept."""

    def __init__(self, x: DeviceArray) -> None:
        vars(self)["_of"] = x

    def _now(self) -> Any:
        with lock:
            return storage.host_side(self._of).flags

    def __getitem__(self, key: str) -> Any:
        return self._of.base is None if key in ("O", "OWNDATA") else self._now()[key]

    def __getattr__(self, name: str) -> Any:
        return self["O"] if name == "owndata" else getattr(self._now(), name)

    def __setitem__(self, key: str, value: Any) -> None:
        self._of._changing(lambda host: operator.setitem(host.flags, key, value))

    def __setattr__(self, name: str, value: Any) -> None:
        self._of._changing(lambda host: setattr(host.flags, name, value))

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)

    def __repr__(self) -> str:
        return repr(self._now()).replace("OWNDATA : False", f"OWNDATA : {self['O']}")


class DeviceArray(Subscripted, RefusesBuffer):  # `__buffer__` overrules that from Python 3.12.
    """A large array. It acts as NumPy's does, wherever its values are."""

    __slots__ = ()
    __array_priority__ = 1.0
    __hash__ = None  # type: ignore[assignment]

    sort = declare_method("sort", READS._replace(cost=16), in_place=True)
    partition = declare_method("partition", in_place=True)
    fill = declare_method("fill", in_place=True)
    put = declare_method("put", READS._replace(extent="indices"), in_place=True)
    conj = declare_method("conj", MAY_VIEW)
    conjugate = declare_method("conjugate", MAY_VIEW)
    dump = declare_method("dump", _ONLY_READS)
    dumps = declare_method("dumps", _ONLY_READS)
    tobytes = declare_method("tobytes", _ONLY_READS)
    tofile = declare_method("tofile", _ONLY_READS)
    tolist = declare_method("tolist", _ONLY_READS)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """So `isinstance` sends a library that meets one down its path for arrays."""
        return np.ndarray

    def __dir__(self) -> list[str]:
        return [*dir(np.ndarray), "to_numpy"]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool(operator.eq(self, value).any())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(_read(self) if copy else _export(self), dtype, copy=copy)

    @property
    def __array_struct__(self) -> Any:
        """NumPy asks for this before the interface, and keeps it, and so pins the storage."""
        return _export(self).__array_struct__

    @property
    def __array_interface__(self) -> Any:
        """With strides, a reader such as Pillow asks for bytes, and not for a buffer."""
        return {**self._addressed().__array_interface__, "strides": described(self).strides}

    @property
    def ctypes(self) -> Any:
        return self._addressed().ctypes

    def _addressed(self) -> Any:
        pin_for_good(view := _export(self))
        return view

    def __buffer__(self, flags: int) -> memoryview:
        return memoryview(_export(self))

    def __dlpack__(self, **options: Any) -> Any:
        return _export(self).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return np.empty(0).__dlpack_device__()

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self._given is not None and self._given() is not None:  # The pickle may have that too.
            return np.asarray, (_export(self),)
        return _read(self).copy("K").__reduce_ex__(protocol)

    def __copy__(self) -> Any:
        return self.copy("K")  # type: ignore[attr-defined]

    def __deepcopy__(self, memo: object) -> Any:
        return self.__copy__()

    def to_numpy(self) -> Any:
        """A NumPy array on the same memory. Plotting libraries look for this."""
        return _export(self)

    def view(self, *arguments: Any, **options: Any) -> Any:
        """A view. One with another dtype or class is NumPy's own."""
        return _export(self).view(*arguments, **options) if arguments or options else self[...]

    def setflags(self, *arguments: Any, **options: Any) -> None:
        self._changing(lambda host: host.setflags(*arguments, **options))

    def resize(self, *shape: Any, refcheck: bool = True) -> None:
        if not (self.flags.c_contiguous or self.flags.f_contiguous):
            raise ValueError("resize only works on single-segment arrays")
        resized = _read(self).copy("A")
        resized.resize(*shape, refcheck=False)
        with lock:
            if resized.size == described(self).size:  # It stays in its memory, with its views.
                self._host = storage.host_side(self).reshape(resized.shape, order="A")
                self._array = None
                return
            if self.base is not None:
                raise ValueError("cannot resize this array: it does not own its data")
            if refcheck and (storage.is_pinned(self._storage) or references(self._storage) > 2):
                raise ValueError("cannot resize an array that is referenced by another array")
            new = storage.on_host_view(storage.new_storage(None, resized), resized.view(), None)
            self._storage, self._host, self._token = new._storage, new._host, new._token
            self._array = self._given = None

    def _changing(self, change: Callable[[Any], Any]) -> Any:
        with lock:
            found, self._array = change(storage.host_side(self)), None
        return found

    @property
    def shape(self) -> tuple[int, ...]:
        return described(self).shape  # type: ignore[no-any-return]

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._changing(lambda host: setattr(host, "shape", shape))

    @property
    def dtype(self) -> Any:
        return described(self).dtype

    @dtype.setter
    def dtype(self, dtype: Any) -> None:
        self._addressed()  # Its elements may no longer be those of the device's copy.
        self._changing(lambda host: setattr(host, "dtype", dtype))

    @property
    def flags(self) -> Any:
        return _Flags(self)

    @property
    def base(self) -> Any:
        with lock:
            memory = self._storage.base
            if self._owner is not None or memory is None or memory.base is None:
                return self._owner
            storage.leave_device(self._storage)
            return memory.base

    @property
    def device(self) -> str:
        return "cpu"


def _describing(name: str) -> property:
    return property(lambda self: getattr(described(self), name))


def _viewing(name: str) -> property:
    def view(self: Any) -> Any:
        get = operator.attrgetter(name)
        return ArrayCall(name, get, get, (self,), {}, VIEWS).run()

    def assign(self: Any, value: Any) -> None:
        view(self)[...] = value

    return property(view, assign if name in ("real", "imag") else None)


def _on_host(name: str) -> property:
    return property(
        lambda self: getattr(_export(self), name),
        lambda self, value: setattr(_export(self), name, value),
    )


def _reading(name: str) -> Callable[..., Any]:
    convert = {"bytes": bytes}.get(name) or getattr(np.ndarray, f"__{name}__")
    return lambda self, *arguments: convert(_read(self), *arguments)


def _operators() -> Iterator[tuple[str, Callable[..., Any]]]:
    def forward(op: Any, writes: bool = False) -> Callable[..., Any]:
        return lambda *operands: operation(op, op, operands, writes)

    def reflected(op: Any) -> Callable[..., Any]:
        return lambda self, other: operation(op, op, (other, self), False)

    for name in (*ARITHMETIC, *COMPARISONS):
        yield f"__{name}__", forward(getattr(operator, f"__{name}__"))
    for name in ARITHMETIC:
        yield f"__r{name}__", reflected(getattr(operator, f"__{name}__"))
        yield f"__i{name}__", forward(getattr(operator, f"__i{name}__"), True)
    for name in ("neg", "pos", "abs", "invert"):
        yield f"__{name}__", forward(getattr(operator, name))
    yield "__divmod__", lambda self, other: np.divmod(self, other)
    yield "__rdivmod__", lambda self, other: np.divmod(other, self)
    yield "__array_ufunc__", _array_ufunc
    yield "__array_function__", _array_function


def _members() -> Iterator[tuple[str, Any]]:
    for name in ("itemsize", "nbytes", "ndim", "size", "strides"):
        yield name, _describing(name)
    for name in ("T", "mT", "real", "imag"):
        yield name, _viewing(name)
    for name in ("data", "flat"):
        yield name, _on_host(name)
    for name in ("bool", "bytes", "complex", "float", "format", "index", "int", "repr", "str"):
        yield f"__{name}__", _reading(name)
    for name, member in vars(np.ndarray).items():
        if callable(member) and not name.startswith("_") and not hasattr(DeviceArray, name):
            yield name, functions.method(name)


for _name, _member in (*_operators(), *_members()):
    setattr(DeviceArray, _name, _member)


def _fetch_all() -> None:
    """A forked child cannot use a device, so it must find every array on the host."""
    with lock:
        for each in storage.storages():
            storage.reach_host(each)


def _forget_the_device() -> None:
    for each in storage.storages():
        each.on_device = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_fetch_all, after_in_child=_forget_the_device)
