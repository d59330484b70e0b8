"""The memory of a large array and its views, and the one record of where it is current.

The host's copy is a NumPy array. While any NumPy view of it is alive outside this package, someone
may write there at any time, so the storage is *pinned* to the host. Callers hold `lock`.
"""

from __future__ import annotations

import operator
import threading
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyfuse_cl.forking import free_in_children
from pyfuse_cl.graph import Kind
from pyfuse_cl.handle import Array
from pyfuse_cl.handle.access import array_over, cell_of, offset_of
from pyfuse_cl.handle.base import form_of, settled
from pyfuse_cl.handle.form import Role, strided_form
from pyfuse_cl.hybrid.addresses import addressed
from pyfuse_cl.hybrid.device import downloaded, fetched, recorded, sent
from pyfuse_cl.hybrid.internals import references
from pyfuse_cl.hybrid.placement import (
    SMALL_USES,
    repays_upload,
    small_uses_allowed,
    small_uses_of_a_move,
)
from pyfuse_cl.hybrid.policy import the_policy
from pyfuse_cl.operation import flat_operation
from pyfuse_cl.promotion import real_dtype
from pyfuse_cl.stream.recording import write

if TYPE_CHECKING:
    from cython import cclass, no_gc
else:
    from pyfuse_cl.native import cclass, no_gc

LARGE_USE, SMALL_USE, SMALL_READ = 0, 1, 8  # what each adds to `small_uses`

lock = free_in_children(threading.RLock())
_policy = the_policy()
_registry: dict[Any, None] = {}  # a weak reference to each storage that has been on the device
_forget = _registry.pop
_weakly = weakref.ref
_SOLE_VIEW: Any = np.empty(1).view()  # Nothing else refers to its base.


@no_gc
@cclass
class Storage:
    __slots__ = (
        "__weakref__", "base", "host_work", "last_use", "on_device", "on_host", "part", "root",
        "small_uses", "token",
    )  # fmt: skip

    root: Any  # an `Array` on its cell, once it has one
    base: Any  # the host's memory, once there is any: its owner, or a plain view of a subclass
    token: object  # held by each proxy that holds a view of `base`
    on_device: bool  # that copy is current, and may be written
    on_host: bool
    part: Any  # If neither is, the device's is, but for this small view, which a library was given.
    last_use: int  # by the policy's clock
    small_uses: int  # on the device, since the last large one
    host_work: int  # elements of large work that it has sat out, since it was last on the device


@no_gc
@cclass
class Proxy:
    """A view of a storage. Each of its two sides is made from the other when it is first needed."""

    __slots__ = ("__weakref__", "_array", "_given", "_host", "_owner", "_storage", "_token")

    _storage: Storage
    _array: Any
    _host: Any  # never given out itself
    _token: object
    _given: Any  # a weak reference to the NumPy array that stands for it, or None
    _owner: Any  # the proxy that it is a view of, or None


def new_storage(root: Any, base: Any) -> Storage:
    storage: Storage = Storage.__new__(Storage)
    storage.root, storage.base, storage.token, storage.part = root, base, None, None
    storage.on_device, storage.on_host = root is not None, base is not None
    storage.host_work, storage.last_use, storage.small_uses = 0, _policy.clock, 0
    if root is not None:
        _registry[_weakly(storage, _forget)] = None
    return storage


def storages() -> list[Storage]:
    """Those that have been on the device."""
    return [found for reference in _registry.copy() if (found := reference()) is not None]


def _new_proxy(storage: Storage, viewed: Proxy | None) -> Proxy:
    kind = _policy.proxy_class
    x: Proxy = kind.__new__(kind)
    x._storage, x._array, x._host, x._token, x._given = storage, None, None, None, None
    x._owner = viewed if viewed is None or viewed._owner is None else viewed._owner
    return x


def on_device_view(storage: Storage, array: Any, viewed: Proxy | None) -> Proxy:
    x = _new_proxy(storage, viewed)
    x._array = array
    return x


def on_host_view(storage: Storage, host: Any, viewed: Proxy | None) -> Proxy:
    x = _new_proxy(storage, viewed)
    _hold(x, host)
    return x


def _hold(x: Proxy, host: Any) -> None:
    storage = x._storage
    if storage.token is None:
        storage.token = object()
    x._host, x._token = host, storage.token


def is_pinned(storage: Storage) -> bool:
    if storage.base is None:
        return False
    if storage.token is None:
        storage.token = object()
    if references(storage.base) > references(storage.token):
        return True
    view = storage.base
    while view.base is not None:
        if references(view.base) > references(_SOLE_VIEW.base):
            return True
        view = view.base
    return id(view) in addressed


def stays_on_host(x: Proxy) -> bool:
    """Whether the device can at most be sent a copy of it, for one call."""
    storage = x._storage
    if storage.on_device:
        return False
    size = storage.base.size
    return is_pinned(storage) or not repays_upload(size, size_of(x), storage.host_work)


def note_use(storage: Storage, kind: int) -> None:
    storage.last_use = _policy.clock
    storage.small_uses = storage.small_uses + kind if kind else 0


def is_overdue(storage: Storage) -> bool:
    """Whether small uses have lost as much time on the device as moving to the host would take."""
    if storage.small_uses <= SMALL_USES:
        return False
    return storage.small_uses > small_uses_allowed(bytes_of(storage))


def bytes_of(storage: Storage) -> int:
    """A selection by a mask has none until its length is known."""
    if storage.root is None:
        return int(storage.base.nbytes)
    cell = cell_of(storage.root)
    return int(cell.size * cell.dtype.itemsize)


def size_of(x: Proxy) -> int:
    """A selection by a mask counts as endless, since its length is not to be waited for."""
    return int(x._host.size if x._host is not None else form_of(x._array).size)


def described(x: Proxy) -> Any:
    """Something with its shape, dtype and strides, whose values may be stale."""
    return x._array if x._host is None else x._host


def _flat_host(storage: Storage) -> NDArray[Any]:
    flat: NDArray[Any] = storage.base.ravel("K")
    return flat.view(real_dtype(flat.dtype))


def _flat_device(storage: Storage) -> Array:
    cell, float64 = cell_of(settled(storage.root)), form_of(storage.root).float64
    return array_over(cell, strided_form(cell.dtype, (cell.size,), (1,), float64, Role.ARRAY))


def _host_view(storage: Storage, array: Array) -> NDArray[Any]:
    form = form_of(settled(array))
    if storage.base is None:
        storage.base = np.empty(cell_of(array).size, cell_of(array).dtype)
    offset = offset_of(array) * array.itemsize
    view: NDArray[Any] = np.ndarray(
        form.shape, form.dtype, _flat_host(storage), offset, array.strides
    )
    view.flags.writeable = view.flags.writeable and form.role is Role.ARRAY
    return view


def host_side(x: Proxy) -> Any:
    """Its NumPy view, whose values may be stale."""
    if x._host is None:
        _hold(x, _host_view(x._storage, x._array))
    return x._host


def byte_offset(storage: Storage, view: Any) -> int:
    return int(view.__array_interface__["data"][0] - storage.base.__array_interface__["data"][0])


def fits_device(storage: Storage, view: Any) -> bool:
    """Whether a view of `base` is made of whole elements of the storage's own kind."""
    if real_dtype(view.dtype) is not real_dtype(storage.base.dtype) or not view.size:
        return False
    return not any([n % view.itemsize for n in (byte_offset(storage, view), *view.strides)])


def device_side(x: Proxy) -> Any:
    """Its `Array`. The storage is on the device."""
    if x._array is None:
        host, storage = x._host, x._storage
        strides = tuple([stride // host.itemsize for stride in host.strides])
        repeats = any([not step and n > 1 for n, step in zip(host.shape, strides, strict=True)])
        role = Role.READ_ONLY if repeats or not host.flags.writeable else Role.ARRAY
        form = strided_form(host.dtype, host.shape, strides, form_of(storage.root).float64, role)
        offset = byte_offset(storage, host) // host.itemsize
        x._array = array_over(cell_of(settled(storage.root)), form, offset)
    return x._array


def _send_into(array: Array, host: NDArray[Any]) -> None:
    recorded(operator.setitem, operator.setitem, (array, ..., sent(host)), {})


def _fill(storage: Storage, array: Array, values: Any, where: Any = True) -> None:
    """The host's side of a view. A library may have made the owner read-only since."""
    flags = storage.base.flags
    was_writeable, flags.writeable = flags.writeable, True
    np.copyto(_host_view(storage, array), values, where=where)
    flags.writeable = was_writeable


def merge_part(storage: Storage) -> None:
    """Joins the part that was given out to the rest: on the host, if it is still being used."""
    part = storage.part
    if part is None:
        return
    storage.last_use = _policy.clock
    if is_pinned(storage):  # Another thread may be writing there now.
        whole = _flat_device(storage)
        reals = part.itemsize // whole.itemsize
        is_stale, strides = np.ones(whole.size, bool), [n // whole.itemsize for n in part.strides]
        np.ndarray(part.shape, f"u{reals}", is_stale, offset_of(part) * reals, strides)[...] = 0
        _fill(storage, whole, downloaded(whole), is_stale)
        storage.part, storage.on_device, storage.on_host = None, True, True
        leave_device(storage)
    else:
        _send_into(part, _host_view(storage, part))
        note_use(storage, SMALL_USE + small_uses_of_a_move(part.nbytes))
        storage.part, storage.on_device = None, True


def reach_device(storage: Storage) -> bool:
    """False if it is pinned."""
    merge_part(storage)
    if storage.on_device:
        return True
    storage.on_host = False  # so that no other thread writes there meanwhile
    try:
        if is_pinned(storage):
            return False
        if storage.root is None:
            storage.root = sent(_flat_host(storage))
            _registry[_weakly(storage, _forget)] = None
        else:
            _send_into(_flat_device(storage), _flat_host(storage))
        storage.on_device, storage.small_uses, storage.host_work = True, 0, 0
    finally:
        storage.on_host = True
    return True


def reach_host(storage: Storage) -> None:
    merge_part(storage)
    if not storage.on_host:
        storage.last_use = _policy.clock
        whole = _flat_device(storage)
        flat = downloaded(whole)
        if storage.base is None:
            storage.base = flat if flat.base is None else flat.base
        else:
            _fill(storage, whole, flat)
        storage.on_host = True


def leave_device(storage: Storage) -> None:
    reach_host(storage)
    if storage.on_device:
        storage.on_device, cell = False, cell_of(settled(storage.root))
        write(cell, flat_operation(Kind.EMPTY, cell.dtype, cell.size), (), ())  # frees its buffer


def readable(x: Proxy) -> Any:
    """Its values, for a reader that keeps nothing. A small part is fetched alone."""
    storage = x._storage
    merge_part(storage)
    if not storage.on_host and _is_read_alone(x):
        return fetched(device_side(x))
    reach_host(storage)
    return host_side(x).view()


def _is_read_alone(x: Proxy) -> bool:
    """Counts a read of it, and says whether the rest of its storage may stay where it is."""
    storage = x._storage
    is_small = 4 * described(x).size < _flat_device(storage).size
    note_use(storage, SMALL_READ + is_small * small_uses_of_a_move(described(x).nbytes))
    return bool(is_small and not is_overdue(storage))


def exported(x: Proxy, with_neighbours: bool = True) -> NDArray[Any]:
    """A NumPy view that anyone may keep, and write to. While it lives, it is the same object.

    Without its neighbours, the memory around a small part is left stale.
    """
    storage = x._storage
    merge_part(storage)
    is_alone = not with_neighbours and storage.on_device and _is_read_alone(x)
    if is_alone and form_of(device_side(x)).role is Role.ARRAY:
        if not storage.on_host:
            host_side(x)
            _fill(storage, x._array, fetched(x._array))
        storage.part, storage.on_device, storage.on_host = x._array, False, False
    else:
        leave_device(storage)
    host = host_side(x)
    view: Any = None if x._given is None else x._given()
    if view is None or view.__array_interface__ != host.__array_interface__:
        view = host.view()
        x._given = _weakly(view)
    if storage.part is not None:  # The rest of its memory must outlive the user's arrays too.
        weakref.finalize(view, id, storage).atexit = False
    return view  # type: ignore[no-any-return]
