"""The memory of a large array and its views, which is on the host, on a device, or on both.

The host's copy is a NumPy array. While any NumPy view of it is alive outside this package, someone
may write there at any time, so the store is *pinned* to the host. Callers hold `lock`.
"""

from __future__ import annotations

import operator
import sys
import threading
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl.forking import free_in_children
from pyfuse_cl.graph import Kind
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.access import array_over, cell_of, form_of, offset_of
from pyfuse_cl.handle.base import settled
from pyfuse_cl.handle.form import Role, strided_form
from pyfuse_cl.hybrid.device import fetched, recorded, sent
from pyfuse_cl.hybrid.policy import TRANSFER, note_device_work
from pyfuse_cl.operation import flat_operation
from pyfuse_cl.promotion import real_dtype
from pyfuse_cl.stream.recording import write

if TYPE_CHECKING:
    from cython import cclass, no_gc
else:
    from pyfuse_cl.native import cclass, no_gc

LEAST_PATIENCE = 32  # small ops on the device that a store puts up with, before it moves
BYTES_OF_AN_OP = 2**15  # that could be moved in the time that one of them loses

lock = free_in_children(threading.RLock())
_references = sys.getrefcount


@no_gc
@cclass
class Store:
    __slots__ = ("base", "debt", "loan", "on_device", "on_host", "root", "token")

    root: Any  # an `Array` on its cell, once it has one
    base: Any  # the NumPy array that owns the host's memory, once there is any
    token: object  # held by each proxy that holds a view of `base`
    on_device: bool  # that copy is current, and may be written
    on_host: bool
    loan: Any  # a small view on the device, whose part of `base` alone was filled and given out
    debt: int  # small ops on the device since the last large one


@no_gc
@cclass
class Proxy:
    """A view of a store. Each of its two sides is made from the other when it is first needed."""

    __slots__ = ("__weakref__", "_array", "_given", "_host", "_store", "_token")

    _store: Store
    _array: Any
    _host: Any  # never given out itself
    _token: object
    _given: Any  # a weak reference to the view that was last given out, or None


_made: Any = Proxy


def make_instances_of(subclass: type[Proxy]) -> None:
    global _made
    _made = subclass


def new_store(root: Any, base: Any) -> Store:
    store: Store = Store.__new__(Store)
    store.root, store.base, store.token, store.loan, store.debt = root, base, None, None, 0
    store.on_device, store.on_host = root is not None, base is not None
    return store


def on_device_view(store: Store, array: Any) -> Proxy:
    x: Proxy = _made.__new__(_made)
    x._store, x._array, x._host, x._token, x._given = store, array, None, None, None
    return x


def on_host_view(store: Store, host: Any) -> Proxy:
    x: Proxy = _made.__new__(_made)
    x._store, x._array, x._given = store, None, None
    _hold(x, host)
    return x


def _hold(x: Proxy, host: Any) -> None:
    store = x._store
    if store.token is None:
        store.token = object()
    x._host, x._token = host, store.token


def is_pinned(store: Store) -> bool:
    if store.base is None:
        return False
    if store.token is None:
        store.token = object()
    return bool(_references(store.base) > _references(store.token))


def is_tired(store: Store) -> bool:
    """Whether small ops have lost as much time on the device as moving to the host would take."""
    if store.debt <= LEAST_PATIENCE:
        return False
    cell = cell_of(store.root)
    return bool(store.debt > LEAST_PATIENCE + cell.size * cell.dtype.itemsize // BYTES_OF_AN_OP)


def size_of(x: Proxy) -> int:
    """A selection by a mask counts as endless, since its length is not to be waited for."""
    return int(x._host.size if x._host is not None else form_of(x._array).size)


def described(x: Proxy) -> Any:
    """Something with its shape, dtype and strides, whose values may be stale."""
    return x._array if x._host is None else x._host


def _flat_host(store: Store) -> NDArray[Any]:
    flat: NDArray[Any] = store.base.ravel("K")
    return flat.view(real_dtype(flat.dtype))


def _flat_device(store: Store) -> Array:
    cell, float64 = cell_of(settled(store.root)), form_of(store.root).float64
    return array_over(cell, strided_form(cell.dtype, (cell.size,), (1,), float64, Role.ARRAY))


def _host_view(store: Store, array: Array) -> NDArray[Any]:
    form = form_of(settled(array))
    if store.base is None:
        store.base = np.empty(cell_of(array).size, cell_of(array).dtype)
    offset = offset_of(array) * array.itemsize
    view: NDArray[Any] = np.ndarray(
        form.shape, form.dtype, _flat_host(store), offset, array.strides
    )
    view.flags.writeable = form.role is Role.ARRAY
    return view


def host_side(x: Proxy) -> Any:
    """Its NumPy view, whose values may be stale."""
    if x._host is None:
        _hold(x, _host_view(x._store, x._array))
    return x._host


def byte_offset(store: Store, view: Any) -> int:
    return int(view.__array_interface__["data"][0] - store.base.__array_interface__["data"][0])


def fits_device(store: Store, view: Any) -> bool:
    """Whether a view of `base` is made of whole elements of the store's own kind."""
    if real_dtype(view.dtype) is not real_dtype(store.base.dtype) or not view.size:
        return False
    return not any([n % view.itemsize for n in (byte_offset(store, view), *view.strides)])


def device_side(x: Proxy) -> Any:
    """Its `Array`. The store is on the device."""
    if x._array is None:
        host, store = x._host, x._store
        strides = tuple([stride // host.itemsize for stride in host.strides])
        repeats = any([not step and n > 1 for n, step in zip(host.shape, strides, strict=True)])
        role = Role.READ_ONLY if repeats or not host.flags.writeable else Role.ARRAY
        form = strided_form(host.dtype, host.shape, strides, form_of(store.root).float64, role)
        offset = byte_offset(store, host) // host.itemsize
        x._array = array_over(cell_of(settled(store.root)), form, offset)
    return x._array


def _send_into(array: Array, host: NDArray[Any]) -> None:
    recorded(operator.setitem, operator.setitem, (array, ..., host), {})


def recall_loan(store: Store) -> None:
    """Takes back whatever was written to the part that was given out."""
    if store.loan is not None:
        _send_into(store.loan, _host_view(store, store.loan))
        store.loan, store.on_device = None, True
        if is_pinned(store):
            leave_device(store)


def reach_device(store: Store) -> bool:
    """False if it is pinned."""
    recall_loan(store)
    if store.on_device:
        return True
    store.on_host = False  # so that no other thread writes there meanwhile
    try:
        if is_pinned(store):
            return False
        if store.root is None:
            store.root = sent(_flat_host(store))
        else:
            _send_into(_flat_device(store), _flat_host(store))
        store.on_device = True
        note_device_work(0, TRANSFER)
    finally:
        store.on_host = True
    return True


def reach_host(store: Store) -> None:
    recall_loan(store)
    if not store.on_host:
        flat = fetched(_flat_device(store))
        if store.base is None:
            store.base = flat if flat.base is None else flat.base
        else:
            _flat_host(store)[...] = flat
        store.on_host = True


def leave_device(store: Store) -> None:
    reach_host(store)
    if store.on_device:
        store.on_device, store.debt, cell = False, 0, cell_of(settled(store.root))
        write(cell, flat_operation(Kind.EMPTY, cell.dtype, cell.size), (), ())  # frees its buffer


def readable(x: Proxy) -> Any:
    """Its values, for a reader that keeps nothing. A small part of the store is fetched alone."""
    store = x._store
    recall_loan(store)
    if not store.on_host and _is_small_part(x):
        return fetched(device_side(x))
    reach_host(store)
    return host_side(x).view()


def _is_small_part(x: Proxy) -> bool:
    store = x._store
    store.debt += 8
    return bool(4 * described(x).size < _flat_device(store).size and not is_tired(store))


def exported(x: Proxy) -> NDArray[Any]:
    """A NumPy view that anyone may keep, and write to. While it lives, it is the same object."""
    store = x._store
    recall_loan(store)
    if store.on_device and _is_small_part(x) and form_of(device_side(x)).role is Role.ARRAY:
        part = _host_view(store, x._array)
        if not store.on_host:
            part[...] = fetched(x._array)
        store.loan, store.on_device, store.on_host = x._array, False, False
    else:
        leave_device(store)
    host = host_side(x)
    view: Any = None if x._given is None else x._given()
    if view is None or view.__array_interface__ != host.__array_interface__:
        view = host.view()
        x._given = weakref.ref(view)
    return view  # type: ignore[no-any-return]
