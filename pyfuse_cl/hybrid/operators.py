"""Operators and subscripts. The usual cases take a short cut, and the rest become a `Call`."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.handle.access import form_of
from pyfuse_cl.handle.form import SCALAR
from pyfuse_cl.hybrid.alarms import ignores_errors
from pyfuse_cl.hybrid.calls import Call, Nature
from pyfuse_cl.hybrid.departures import has_no_slices
from pyfuse_cl.hybrid.device import REFUSALS, recorded
from pyfuse_cl.hybrid.functions import broadcast_work, product_work, shape_of
from pyfuse_cl.hybrid.policy import note_device_work, the_policy
from pyfuse_cl.hybrid.results import Watched, from_device, from_host
from pyfuse_cl.hybrid.stores import (
    Proxy,
    Store,
    device_side,
    host_side,
    is_tired,
    lock,
    on_device_view,
    on_host_view,
    size_of,
)
from pyfuse_cl.promotion import SCALAR_TYPES

if TYPE_CHECKING:
    from cython import cclass, no_gc
else:
    from pyfuse_cl.native import cclass, no_gc

_policy = the_policy()
_NDARRAY, _WATCHED = np.ndarray, Watched
_SCALARS = frozenset(SCALAR_TYPES)
_SETTINGS = _SCALARS | {str, type}
_POSITIONS = frozenset({int, np.int64, np.int32})
_MATMUL, _GETITEM, _SETITEM = operator.matmul, operator.getitem, operator.setitem
_NO_OPTIONS: dict[str, Any] = {}


def _ready(x: Any) -> Any:
    """A scalar, or the `Array` of a proxy whose store is on the device. Or else None."""
    if type(x) in _SCALARS:
        return x
    if not isinstance(x, Proxy):
        return None
    proxy: Proxy = x
    return proxy._array if proxy._store.on_device else None


def _counts_as_large(x: Any) -> bool:
    """If so, its store's debt is forgiven."""
    if not isinstance(x, Proxy):
        return False
    proxy: Proxy = x
    form = form_of(proxy._array)
    if form.size < _policy.break_even:
        return False
    proxy._store.debt = 0
    return True


def _saving(found: Any, is_futile: bool) -> Any:
    """The result of a short cut on the device, which the balance takes note of."""
    form = form_of(found)
    note_device_work(0 if is_futile else form.size, 0)
    return found


def _follows(left: Any, right: Any) -> bool:
    """Whether a small op stays with operands that the host lacks. If so, their debts grow."""
    is_stranded = False
    for x in (left, right):
        if isinstance(x, Proxy):
            proxy: Proxy = x
            if is_tired(proxy._store):
                return False
            proxy._store.debt += 1
            is_stranded = is_stranded or not proxy._store.on_host
    return is_stranded


def _indebted(found: Any, left: Any, right: Any) -> Any:
    """A chain of small ops shares one debt."""
    for x in (left, right):
        if isinstance(x, Proxy) and isinstance(found, Proxy):
            proxy: Proxy = x
            result: Proxy = found
            result._store.debt = max(result._store.debt, proxy._store.debt)
    return found


def _takes_short_cuts() -> bool:
    return _policy.observer is None and ignores_errors()


def _small_host(x: Any) -> Any:
    """A scalar, or the NumPy view of a small array that only the host has. Or else None."""
    kind: type = type(x)
    if kind is _WATCHED or kind is _NDARRAY:
        if x.size >= _policy.break_even:
            return None
        return x if kind is _NDARRAY else x.view(_NDARRAY)
    if kind in _SCALARS:
        return x
    if isinstance(x, Proxy) and _policy.observer is None:
        proxy: Proxy = x
        if proxy._host is not None and proxy._host.size < _policy.break_even:
            view = proxy._host.view()  # which pins it against other threads
            return view if proxy._store.on_host and not proxy._store.on_device else None
    return None


def is_lone_and_small(arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Whether a call starts with a small watched array, and has no other."""
    if not arguments or type(arguments[0]) is not _WATCHED or _policy.observer is not None:
        return False
    for other in (*arguments[1:], *options.values()):
        if type(other) not in _SETTINGS and not _is_basic(other):
            return False
    return bool(arguments[0].size < _policy.break_even)


def on_host(theirs: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Runs a call that `is_lone_and_small`."""
    _policy.credit -= 1
    plain = arguments[0].view(_NDARRAY)
    found = theirs(plain, *arguments[1:], **options)
    return arguments[0] if found is plain else from_host(found)


def _stays_small(left: Any, right: Any) -> bool:
    if type(left) is not _NDARRAY or type(right) is not _NDARRAY:
        return True
    first, second = left.shape, right.shape
    size = 1
    for axis in range(1, max(len(first), len(second)) + 1):
        own = first[-axis] if axis <= len(first) else 1
        size *= own if own != 1 or axis > len(second) else second[-axis]
    return size < _policy.break_even


def _is_small_product(left: Any, right: Any) -> bool:
    return _policy.observer is None and product_work(left, right) < _policy.break_even


def unary(theirs: Any, ours: Any, x: Any) -> Any:
    if (own := _small_host(x)) is not None:
        _policy.credit -= 1
        return from_host(theirs(own))
    if ours is not None and _takes_short_cuts():
        with lock:
            if (own := _ready(x)) is not None and _counts_as_large(x):
                try:
                    found = recorded(theirs, ours, (own,), _NO_OPTIONS)
                except REFUSALS:
                    found = None
                if found is not None:
                    return from_device(_saving(found, False))
    return Call(theirs.__name__, theirs, ours, (x,), _NO_OPTIONS).run()


def binary(theirs: Any, ours: Any, left: Any, right: Any, writes: bool) -> Any:
    first = _small_host(left)
    second = None if first is None else _small_host(right)
    if second is not None:
        if _is_small_product(first, second) if theirs is _MATMUL else _stays_small(first, second):
            _policy.credit -= 1
            found = theirs(first, second)
            return left if writes else from_host(found)
    elif ours is not None and _takes_short_cuts():
        with lock:
            first, second = _ready(left), _ready(right)
            is_ready = first is not None and second is not None
            if is_ready and (
                _counts_as_large(left) | _counts_as_large(right) or _follows(left, right)
            ):
                if writes:
                    target: Proxy = left
                    target._store.on_host = False
                try:
                    found = recorded(theirs, ours, (first, second), _NO_OPTIONS)
                except REFUSALS:
                    found = None
                if found is not None:
                    _saving(found, theirs is _MATMUL and not _policy.is_gpu)
                    return left if writes else _indebted(from_device(found), left, right)
    work = product_work(left, right) if theirs is _MATMUL else broadcast_work((left, right))
    outputs = (left,) if writes else ()
    name = theirs.__name__
    return Call(name, theirs, ours, (left, right), _NO_OPTIONS, Nature.READS, outputs, work).run()


def _is_basic(index: Any) -> bool:
    if type(index) is not tuple:
        return type(index) in _POSITIONS or type(index) is slice or index is None or index is ...
    entries: tuple[Any, ...] = index
    for entry in entries:
        if not (type(entry) in _POSITIONS or type(entry) is slice or entry is None or entry is ...):
            return False
    return True


def _picking_work(x: Proxy, index: Any) -> int:
    """About how many elements an index with arrays looks at."""
    entries = index if type(index) is tuple else (index,)
    shape, work = shape_of(x), 1
    for axis, extent in enumerate(shape):
        entry = entries[axis] if axis < len(entries) else slice(None)
        if type(entry) is slice:
            work *= extent
    picked = [size_of(e) if isinstance(e, Proxy) else getattr(e, "size", 1) for e in entries]
    return int(min(work * max(picked, default=1), 64 * max(size_of(x), max(picked, default=1))))


def _subscript(x: Proxy, index: Any) -> Any:
    is_basic = _is_basic(index)
    if is_basic:
        nature, work = Nature.VIEWS, 0
    else:
        nature, work = Nature.READS, _picking_work(x, index)
    call = Call("x[...]", _GETITEM, _GETITEM, (x, index), _NO_OPTIONS, nature, (), work)
    if not (is_basic or call.proxies[1:] or call.hosts):  # It may be a view after all.
        call.nature = Nature.ANYTHING
    return call.run()


def _assignment(x: Proxy, index: Any, value: Any) -> None:
    work = host_side(x)[index].size if _is_basic(index) else _picking_work(x, index)
    given = (x, index, value)
    Call("x[...] = y", _SETITEM, _SETITEM, given, _NO_OPTIONS, Nature.READS, (x,), work).run()


def _is_small(store: Store) -> bool:
    return bool(form_of(store.root).size < _policy.break_even)


def _large_part(x: Proxy, index: Any, host: Any) -> Proxy:
    """Its `Array` is cheaper to slice from that of `x` than to work out later."""
    part = on_host_view(x._store, host)
    if x._store.on_device:
        with lock:
            part._array = device_side(x)[index]
    return part


def _part(array: Any, index: Any) -> Any:
    return recorded(_GETITEM, _GETITEM, (array, index), _NO_OPTIONS)


def _note_part(store: Store, size: int) -> None:
    store.debt = 0 if size >= _policy.break_even else store.debt + 1


@no_gc
@cclass
class Subscripted(Proxy):
    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        store = self._store
        if _is_basic(index) and _policy.observer is None:
            if store.on_host and self._host is not None:
                found = self._host[index]
                if type(found) is not _NDARRAY:
                    return found
                if found.size >= _policy.break_even and found.ndim:
                    return _large_part(self, index, found)
                if not store.on_device:
                    return found
                found = None
            elif store.on_device and self._array is not None and not is_tired(store):
                with lock:
                    try:
                        found = _part(self._array, index) if store.on_device else None
                    except REFUSALS:
                        found = None
                    if found is not None and (form := form_of(found)).shape and form.size:
                        store.debt += form.size < _policy.break_even
                        return on_device_view(store, found)
                    if found is not None and form.role is SCALAR and not _is_small(store):
                        store.debt += 8
                        return from_device(found)
        return _subscript(self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        store = self._store
        if _is_basic(index) and _policy.observer is None:
            if store.on_host and not store.on_device:
                if self._host is not None and (own := _small_host(value)) is not None:
                    self._host.view()[index] = own  # The view pins it against other threads.
                    return
            elif store.on_device and not store.on_host and not is_tired(store):
                with lock:
                    if store.on_device and _assigned(self, index, _ready(value)):
                        return
        _assignment(self, index, value)


def _assigned(x: Proxy, index: Any, value: Any) -> bool:
    if value is None or x._array is None or not ignores_errors():
        return False
    size = 0 if type(value) in _SCALARS else form_of(value).size
    if size == 1 and has_no_slices(index):  # NumPy refuses an array for an element.
        return False
    x._store.on_host = False
    try:
        recorded(_SETITEM, _SETITEM, (x._array, index, value), _NO_OPTIONS)
    except REFUSALS:
        return False
    _note_part(x._store, size)
    return True
