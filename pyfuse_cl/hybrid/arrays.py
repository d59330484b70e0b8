"""The classes that users meet: a large array's proxy, a watched small array, and `ndarray`."""

from __future__ import annotations

import gc
import operator
import os
import sys
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from pyfuse_cl.handle.buffers import RefusesBuffer
from pyfuse_cl.handle.ufuncs import counterpart
from pyfuse_cl.hybrid import functions, stores
from pyfuse_cl.hybrid.calls import Call, Nature
from pyfuse_cl.hybrid.operators import Subscripted, binary, is_lone_and_small, on_host, unary
from pyfuse_cl.hybrid.policy import stay_on_host, words
from pyfuse_cl.hybrid.results import Watched, from_host
from pyfuse_cl.hybrid.stores import Proxy, described, lock

_ARITHMETIC = words("add sub mul truediv floordiv mod pow matmul and or xor lshift rshift")
_COMPARISONS = words("lt le eq ne gt ge")
_READ_ON_HOST = words("bool bytes complex float format index int repr str")


def _export(x: Proxy) -> Any:
    with lock:
        return stores.exported(x)


def _read(x: Proxy) -> Any:
    with lock:
        return stores.readable(x)


def _defers_to(other: Any) -> bool:
    """Whether another library's class has a say in a ufunc."""
    own = getattr(type(other), "__array_ufunc__", np.ndarray.__array_ufunc__)
    return own is not np.ndarray.__array_ufunc__ and own is not _array_ufunc


def _array_ufunc(self: Any, model: np.ufunc, how: str, *inputs: Any, **options: Any) -> Any:
    if how != "__call__" and is_lone_and_small(inputs, options):
        return on_host(getattr(model, how), inputs, options)
    if any(map(_defers_to, (*inputs, *options.get("out", ())))):
        return Call(
            model.__name__, getattr(model, how), None, inputs, options, Nature.ANYTHING
        ).run()
    if how != "__call__" or options or model.nout > 1 or model.signature or model.nin > 2:
        return functions.ufunc(model, how, inputs, options)
    if len(inputs) == 1:
        return unary(model, counterpart(model), inputs[0])
    return binary(model, counterpart(model), inputs[0], inputs[1], False)


def _array_function(
    self: Any, function: Any, types: Collection[type], arguments: Any, options: dict[str, Any]
) -> Any:
    if is_lone_and_small(arguments, options):
        return on_host(function, arguments, options)
    if all(issubclass(kind, (Proxy, np.ndarray)) for kind in types):
        return functions.function(function, arguments, options)
    return NotImplemented


class DeviceArray(Subscripted, RefusesBuffer):  # `__buffer__` overrules that from Python 3.12.
    """A large array of `pyfuse_cl.numpy`. It acts as NumPy's does, wherever its values are."""

    __slots__ = ()
    __array_priority__ = 1.0
    __hash__ = None  # type: ignore[assignment]

    def __len__(self) -> int:
        return len(described(self))

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool(operator.eq(self, value).any())

    def __delitem__(self, index: Any) -> None:
        raise ValueError("cannot delete array elements")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(_read(self) if copy else _export(self), dtype, copy=copy)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        """Its data is an array and no address, so that whoever keeps it pins the store."""
        with lock:
            view = stores.exported(self)
            memory, offset = self._store.base.ravel("K"), stores.byte_offset(self._store, view)
        memory.flags.writeable = view.flags.writeable
        return {
            **view.__array_interface__,
            "data": memory,
            "offset": offset,
            "strides": view.strides,
        }

    def __buffer__(self, flags: int) -> memoryview:
        return memoryview(_export(self))

    def __dlpack__(self, **options: Any) -> Any:
        return _export(self).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return np.empty(0).__dlpack_device__()

    def __reduce_ex__(self, protocol: Any) -> Any:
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
                self._host = stores.host_side(self).reshape(resized.shape, order="A")
                self._array = None
                return
            if not self._is_whole():
                raise ValueError("cannot resize this array: it does not own its data")
            if refcheck and (stores.is_pinned(self._store) or sys.getrefcount(self._store) > 2):
                raise ValueError("cannot resize an array that is referenced by another array")
            own = stores.on_host_view(stores.new_store(None, resized), resized.view())
            self._store, self._array, self._host, self._token = (
                own._store,
                None,
                own._host,
                own._token,
            )

    def _changing(self, change: Callable[[Any], Any]) -> Any:
        with lock:
            found, self._array = change(stores.host_side(self)), None
        return found

    @property
    def shape(self) -> tuple[int, ...]:
        return described(self).shape  # type: ignore[no-any-return]

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._changing(lambda host: setattr(host, "shape", shape))

    @property
    def flags(self) -> Any:
        return self._changing(operator.attrgetter("flags"))

    @property
    def base(self) -> Any:
        """None if it is all of its store."""
        with lock:
            if self._is_whole():
                return None
            return _export(stores.on_host_view(self._store, self._store.base.view()))

    def _is_whole(self) -> bool:
        return bool(stores.host_side(self).nbytes == self._store.base.nbytes)

    @property
    def device(self) -> str:
        return "cpu"


def _describing(name: str) -> property:
    return property(lambda self: getattr(described(self), name))


def _viewing(name: str) -> property:
    def view(self: Any) -> Any:
        own = operator.attrgetter(name)
        return Call(name, own, own, (self,), {}, Nature.VIEWS).run()

    def assign(self: Any, value: Any) -> None:
        view(self)[...] = value

    return property(view, assign if name in ("real", "imag") else None)


def _on_host(name: str) -> property:
    return property(
        lambda self: getattr(_export(self), name),
        lambda self, value: setattr(_export(self), name, value),
    )


def _reading(name: str) -> Callable[..., Any]:
    own = {"bytes": bytes}.get(name) or getattr(np.ndarray, f"__{name}__")
    return lambda self, *arguments: own(_read(self), *arguments)


def _operators() -> Iterator[tuple[str, Callable[..., Any]]]:
    def forward(own: Any, writes: bool = False) -> Callable[..., Any]:
        return lambda self, other: binary(own, own, self, other, writes)

    def reflected(own: Any) -> Callable[..., Any]:
        return lambda self, other: binary(own, own, other, self, False)

    def alone(own: Any) -> Callable[..., Any]:
        return lambda self: unary(own, own, self)

    for name in (*_ARITHMETIC, *_COMPARISONS):
        yield f"__{name}__", forward(getattr(operator, f"__{name}__"))
    for name in _ARITHMETIC:
        yield f"__r{name}__", reflected(getattr(operator, f"__{name}__"))
        yield f"__i{name}__", forward(getattr(operator, f"__i{name}__"), True)
    for name in ("neg", "pos", "abs", "invert"):
        yield f"__{name}__", alone(getattr(operator, name))
    yield "__divmod__", lambda self, other: np.divmod(self, other)
    yield "__rdivmod__", lambda self, other: np.divmod(other, self)
    yield "__array_ufunc__", _array_ufunc
    yield "__array_function__", _array_function


def _members() -> Iterator[tuple[str, Any]]:
    for name in ("dtype", "itemsize", "nbytes", "ndim", "size", "strides"):
        yield name, _describing(name)
    for name in ("T", "mT", "real", "imag"):
        yield name, _viewing(name)
    for name in ("ctypes", "data", "flat"):
        yield name, _on_host(name)
    for name in _READ_ON_HOST:
        yield f"__{name}__", _reading(name)
    for name, member in vars(np.ndarray).items():
        if callable(member) and not name.startswith("_") and not hasattr(DeviceArray, name):
            yield name, functions.method(name)


for _name, _member in (*_operators(), *_members()):
    setattr(DeviceArray, _name, _member)
for _name, _member in _operators():
    setattr(Watched, _name, _member)
for _name in ("__repr__", "__reduce_ex__", "__reduce__"):
    setattr(
        Watched,
        _name,
        lambda self, *given, name=_name: getattr(self.view(np.ndarray), name)(*given),
    )
stores.make_instances_of(DeviceArray)


class _AnyArray(type):
    def __instancecheck__(cls, x: object) -> bool:
        return isinstance(x, np.ndarray | Proxy) if cls is ndarray else super().__instancecheck__(x)

    def __subclasscheck__(cls, kind: type) -> bool:
        if cls is ndarray:
            return issubclass(kind, np.ndarray | Proxy)
        return super().__subclasscheck__(kind)

    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        if cls is ndarray:
            return from_host(np.ndarray(*arguments, **options))
        return super().__call__(*arguments, **options)


class ndarray(np.ndarray, metaclass=_AnyArray):
    """Stands for NumPy's class. Arrays that may be on a device are instances of it too."""

    __slots__ = ()
    __module__ = "pyfuse_cl.numpy"

    def __repr__(self) -> str:
        return np.ndarray.__repr__(self.view(np.ndarray) if type(self) is ndarray else self)


def _fetch_all() -> None:
    """A forked child cannot use a device, so it must find every array on the host."""
    with lock:
        for x in gc.get_objects():
            if type(x) is DeviceArray:
                stores.reach_host(x._store)


def _forget_the_device() -> None:
    stay_on_host()
    for x in gc.get_objects():
        if type(x) is DeviceArray:
            stores.host_side(x)
            x._store.on_device = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_fetch_all, after_in_child=_forget_the_device)
