"""Operators and subscripts. The usual cases take a short cut, and the rest become a call.

A short cut does what `ArrayCall` would, where all operands are on one side already.
"""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.alarms import ignores_errors
from pyfuse_cl.handle.base import form_of
from pyfuse_cl.handle.form import SCALAR
from pyfuse_cl.hybrid.calls import MAY_VIEW, READS, VIEWS, ArrayCall
from pyfuse_cl.hybrid.departures import has_no_slices
from pyfuse_cl.hybrid.device import REFUSALS, recorded
from pyfuse_cl.hybrid.makers import MAKERS
from pyfuse_cl.hybrid.policy import is_basic, is_large, is_proxy, note_call, the_policy
from pyfuse_cl.hybrid.results import begin_call, from_device, from_host
from pyfuse_cl.hybrid.storage import (
    LARGE_USE,
    SMALL_READ,
    SMALL_USE,
    Proxy,
    described,
    device_side,
    host_side,
    is_overdue,
    lock,
    note_use,
    on_device_view,
    on_host_view,
)
from pyfuse_cl.hybrid.work import (
    ELEMENTWISE,
    OPERATIONS,
    PRODUCT,
    cost_of_rows,
    picked_size,
    size_of_call,
)
from pyfuse_cl.promotion import SCALAR_TYPES

if TYPE_CHECKING:
    from cython import cclass, no_gc
else:
    from pyfuse_cl.native import cclass, no_gc

_policy = the_policy()
_NDARRAY = np.ndarray
_SCALARS = frozenset(SCALAR_TYPES)
_SEQUENCES = frozenset({tuple, list})
_GETITEM, _SETITEM, _POWER = operator.getitem, operator.setitem, operator.pow
_NO_OPTIONS: dict[str, Any] = {}
_PICKS = READS._replace(cost=2)


def _on_device(x: Any) -> Any:
    """A scalar, or the `Array` of a proxy whose storage is on the device. Or else None."""
    if not is_proxy(x):
        return x if type(x) in _SCALARS else None
    proxy: Proxy = x
    return proxy._array if proxy._storage.on_device else None


def _on_host(x: Any, is_written: bool) -> Any:
    """A scalar, or an array that NumPy may use as it is. Or else None."""
    if not is_proxy(x):
        return x if type(x) is _NDARRAY or type(x) in _SCALARS else None
    proxy: Proxy = x
    if proxy._host is None:
        return None
    view = proxy._host.view()  # which pins it against other threads
    storage = proxy._storage
    return view if storage.on_host and not (is_written and storage.on_device) else None


def _size_of(x: Any) -> Any:
    if not is_proxy(x):
        return x.size if type(x) is _NDARRAY else 1
    proxy: Proxy = x
    return proxy._host.size if proxy._array is None else form_of(proxy._array).size


def size_of_operation(traits: Any, left: Any, right: Any) -> Any:
    first, second = _size_of(left), _size_of(right)
    if traits is not PRODUCT:
        if first == 1 or second == 1:
            return first * second
        if _shape_of(left) == _shape_of(right):
            return first
    return max(size_of_call(traits, (left, right)), 0 if traits is PRODUCT else max(first, second))


def _shape_of(x: Any) -> Any:
    if not is_proxy(x):
        return x.shape
    proxy: Proxy = x
    return proxy._host.shape if proxy._array is None else form_of(proxy._array).shape


def _small_uses(x: Any) -> int:
    """After one more, or -1 if that would be too many."""
    if not is_proxy(x):
        return 0
    proxy: Proxy = x
    return -1 if is_overdue(proxy._storage) else proxy._storage.small_uses + SMALL_USE


def _note(x: Any, kind: int) -> None:
    if is_proxy(x):
        proxy: Proxy = x
        note_use(proxy._storage, kind)


def operation(theirs: Any, ours: Any, operands: tuple[Any, ...], writes: bool) -> Any:
    """An operator or a ufunc, with one operand or two. If it `writes`, it does so to the first."""
    left, right = operands[0], operands[1] if len(operands) > 1 else 0
    traits = OPERATIONS.get(theirs, ELEMENTWISE)
    size = size_of_operation(traits, left, right)
    large = is_large(size)
    if not large:
        first = _on_host(left, writes)
        second = None if first is None else _on_host(right, False)
        if second is not None:
            found = theirs(first, second) if len(operands) > 1 else theirs(first)
            return left if writes else from_host(found)
        first = None  # It would pin its storage.
    if ours is not None and _policy.is_known:
        with lock:
            found = _recorded_at_once(theirs, ours, operands, traits, size, large, writes)
        if found is not None:
            return found
    outputs = (left,) if writes else ()
    name = theirs.__name__
    return ArrayCall(name, theirs, ours, operands, _NO_OPTIONS, traits, outputs, size).run()


def _recorded_at_once(
    theirs: Any, ours: Any, operands: Any, traits: Any, size: Any, large: bool, writes: bool
) -> Any:
    """None if it cannot be."""
    begin_call()
    left, right = operands[0], operands[1] if len(operands) > 1 else 0
    first, second = _on_device(left), _on_device(right)
    if first is None or second is None or not ignores_errors():
        return None
    small_uses = 0  # which a chain of small ops shares
    if not large:
        if min(_small_uses(left), _small_uses(right)) < 0 or size >= _policy.break_even:
            return None
        small_uses = max(_small_uses(left), _small_uses(right))
    _note(left, LARGE_USE if large else SMALL_USE)
    _note(right, LARGE_USE if large else SMALL_USE)
    if writes:
        target: Proxy = left
        target._storage.on_host = False
    try:
        arguments = (first, second) if len(operands) > 1 else (first,)
        found = recorded(theirs, ours, arguments, _NO_OPTIONS)
        found = left if writes else from_device(found)
    except REFUSALS:
        return None
    note_call(size, size, traits.cost + _extra_cost(theirs, first, second), traits is PRODUCT)
    if small_uses and not writes:
        _note(found, small_uses)
    return found


def _extra_cost(theirs: Any, first: Any, second: Any) -> int:
    """NumPy's, for each element, beyond what the operation alone says."""
    if type(second) in _SCALARS:
        return OPERATIONS[np.power].cost if theirs is _POWER and second != 2 else 0
    if type(first) in _SCALARS or form_of(first).shape == form_of(second).shape:
        return 0
    return max(cost_of_rows(form_of(first).shape), cost_of_rows(form_of(second).shape))


def _with_ranges_made(x: Any, index: Any) -> Any:
    """A long `range` in an index is made on the device, and not element by element and sent."""
    if type(index) is not tuple or not (is_proxy(x) and x._storage.on_device):
        return index
    entries = list(index)
    for place, entry in enumerate(entries):
        if type(entry) is range and is_large(len(entry)):
            entries[place] = MAKERS[np.arange](entry.start, entry.stop, entry.step)
    return tuple(entries)


def subscript(x: Any, index: Any) -> Any:
    """`x` may be NumPy's own, if the index has arrays."""
    index = _with_ranges_made(x, index)
    traits, size = (VIEWS, 0) if is_basic(index) else (_PICKS, picked_size(x, index))
    call = ArrayCall("x[...]", _GETITEM, _GETITEM, (x, index), _NO_OPTIONS, traits, (), size)
    if traits is _PICKS and len(call.proxies) + len(call.hosts) == 1:
        call.traits = MAY_VIEW  # It has only lists or scalars.
    return call.run()


def assignment(x: Any, index: Any, value: Any) -> None:
    """`x` may be NumPy's own."""
    index = _with_ranges_made(x, index)
    if is_proxy(x) and is_proxy(value) and x.dtype.kind == "f" and value.dtype.kind == "c":
        np.empty(1)[:] = np.zeros(1, complex)  # for NumPy's own warning
        value = value.real
    if is_basic(index):
        traits, size = READS, (host_side(x) if is_proxy(x) else x)[index].size
        if is_proxy(x) and size > 1 and (x._storage.on_device or x._storage.part is not None):
            x, index = x[index], ...  # If NumPy has to do it, only this part moves.
    else:
        traits, size = _PICKS, picked_size(x, index)
    given = (x, index, value)
    ArrayCall("x[...] = y", _SETITEM, _SETITEM, given, _NO_OPTIONS, traits, (x,), size).run()


def _large_part(x: Proxy, index: Any, host: Any) -> Proxy:
    """Its `Array` is cheaper to slice from that of `x` than to work out later."""
    part = on_host_view(x._storage, host, x)
    if x._storage.on_device:
        with lock:
            part._array = device_side(x)[index]
    return part


def _part_on_device(x: Proxy, index: Any) -> Any:
    """None if it is not so simple."""
    storage = x._storage
    if not storage.on_device:
        return None
    try:
        found = recorded(_GETITEM, _GETITEM, (x._array, index), _NO_OPTIONS)
    except REFUSALS:
        return None
    form = form_of(found)
    if form.shape and form.size:
        if form.size < _policy.break_even:
            note_use(storage, SMALL_USE)
        return on_device_view(storage, found, x)
    if form.role is SCALAR and form_of(storage.root).size >= _policy.break_even:
        note_use(storage, SMALL_READ)
        return from_device(found)
    return None


@no_gc
@cclass
class Subscripted(Proxy):
    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        storage = self._storage
        if is_basic(index):
            if storage.on_host and self._host is not None:
                found = self._host[index]
                if type(found) is not _NDARRAY:
                    return found
                if is_large(found.size) and found.ndim:
                    return _large_part(self, index, found)
                if not storage.on_device:
                    return found
                found = None
            elif self._array is not None and not is_overdue(storage):
                with lock:
                    found = _part_on_device(self, index)
                if found is not None:
                    return found
        return subscript(self, index)

    def __setitem__(self, index: Any, value: Any) -> None:
        storage = self._storage
        if is_basic(index):
            if storage.on_host and not storage.on_device:
                if self._host is not None and _assigned_on_host(self, index, value):
                    return
            elif not storage.on_host and not is_overdue(storage):
                with lock:
                    if _assigned_on_device(self, index, value):
                        return
        assignment(self, index, value)

    def __delitem__(self, index: Any) -> None:
        """In a subclass, this would slow every assignment too."""
        raise ValueError("cannot delete array elements")

    def __len__(self) -> int:
        return len(described(self))


def _assigned_on_host(x: Proxy, index: Any, value: Any) -> bool:
    is_listed = type(value) in _SEQUENCES and len(value) < _policy.break_even
    if not (type(value) in _SCALARS or (is_listed and _are_scalars(value))):
        value = _on_host(value, False)
        if value is None or is_large(value.size):
            return False
    pin = x._storage.base  # against other threads
    x._host[index] = value
    return pin is not None


def _are_scalars(items: Any) -> bool:
    for item in items:
        if type(item) not in _SCALARS:
            return False
    return True


def _assigned_on_device(x: Proxy, index: Any, value: Any) -> bool:
    begin_call()
    source = _on_device(value)
    if source is None or x._array is None or not x._storage.on_device or not ignores_errors():
        return False
    size = 0 if type(source) in _SCALARS else form_of(source).size
    if size == 1 and has_no_slices(index):  # NumPy refuses an array for an element.
        return False
    kind = LARGE_USE if is_large(size) else SMALL_USE
    note_use(x._storage, kind)
    _note(value, kind)
    x._storage.on_host = False
    try:
        recorded(_SETITEM, _SETITEM, (x._array, index, source), _NO_OPTIONS)
    except REFUSALS:
        return False
    note_call(size, size, 1, False)
    return True
