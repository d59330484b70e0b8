"""Runs one call on the device or in NumPy, and moves its arrays to where it runs.

What the device refuses is left to NumPy, so that each error, and each option or dtype that is
missing here, is NumPy's own.
"""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl.errors import DeviceError
from pyfuse_cl.handle.access import cell_of, form_of
from pyfuse_cl.handle.base import is_any_array
from pyfuse_cl.hybrid.alarms import ignores_errors
from pyfuse_cl.hybrid.departures import departs
from pyfuse_cl.hybrid.device import REFUSALS, recorded, sent
from pyfuse_cl.hybrid.policy import (
    CALL,
    TRANSFER,
    WATCHED_OPS,
    is_large,
    note_device_work,
    the_policy,
    user_frame,
)
from pyfuse_cl.hybrid.results import Watched, from_device, from_host, suits_device
from pyfuse_cl.hybrid.stores import (
    Proxy,
    Store,
    described,
    device_side,
    exported,
    fits_device,
    host_side,
    is_pinned,
    is_tired,
    leave_device,
    lock,
    on_device_view,
    on_host_view,
    reach_device,
    reach_host,
    readable,
    recall_loan,
    size_of,
)
from pyfuse_cl.promotion import SCALAR_TYPES

if TYPE_CHECKING:
    from cython import cclass
else:
    from pyfuse_cl.native import cclass

_policy = the_policy()
_NDARRAY = np.ndarray
_PLAIN = frozenset({*SCALAR_TYPES, str, type(None), slice, type(...), type, range})
_NUMBERS = frozenset({int, float, complex, bool})
_SUBSCRIPTS = (operator.getitem, operator.setitem)
SMALL = "small"
PRODUCTS = frozenset({"dot", "matmul", "imatmul"})


class Nature(enum.Enum):
    """What a function may do with the arrays that it is given, besides writing its outputs."""

    READS = enum.auto()
    VIEWS = enum.auto()  # it may return views, and is no work if it does
    ANYTHING = enum.auto()


@cclass
class Call:
    """`work` is in elements, and is by default the size of the largest array."""

    __slots__ = (
        "arguments", "foreign", "hosts", "largest", "name", "nature", "options", "ours", "outputs",
        "proxies", "reason", "theirs", "work",
    )  # fmt: skip

    def __init__(
        self,
        name: str,
        theirs: Callable[..., Any],
        ours: Callable[..., Any] | None,
        arguments: tuple[Any, ...],
        options: dict[str, Any],
        nature: Nature = Nature.READS,
        outputs: tuple[Any, ...] = (),
        work: int = -1,
    ) -> None:
        self.name, self.theirs, self.ours, self.nature = name, theirs, ours, nature
        self.arguments, self.options, self.outputs, self.work = arguments, options, outputs, work
        self.proxies: list[Proxy] = []
        self.hosts: list[Any] = []
        self.foreign = ""  # the name of a class that only NumPy can deal with
        self.reason = ""  # why it ran in NumPy
        self.largest = 0
        self._gather(arguments)
        if options:
            self._gather(tuple(options.values()))
        if work < 0:
            self.work = self.largest

    def _gather(self, items: Any) -> None:
        for item in items:
            kind: type = type(item)
            if kind in _PLAIN:
                continue
            if isinstance(item, Proxy):
                self.proxies.append(item)
                self.largest = max(self.largest, size_of(item))
            elif kind is _NDARRAY or kind is Watched:
                self.hosts.append(item)
                self.largest = max(self.largest, item.size)
            elif kind is tuple or kind is list:
                if not _NUMBERS.issuperset(map(type, item)):
                    self._gather(item)
            elif not isinstance(item, np.dtype):
                self.foreign = kind.__name__

    def mapped(self, convert: Callable[[Any], Any]) -> tuple[Any, dict[str, Any]]:
        """The arguments and options, with each array converted."""
        options = {name: _mapped(value, convert) for name, value in self.options.items()}
        return _mapped(self.arguments, convert), options

    def run(self) -> Any:
        observer = _policy.observer
        return self.perform() if observer is None else observer(self)

    def perform(self) -> Any:
        with lock:
            self.reason = self._obstacle()
            if not self.reason:
                try:
                    return self._on_device()
                except REFUSALS as refusal:
                    self.reason = f"the device refused: {refusal}"
                except DeviceError as failure:
                    self.reason = str(failure)
        return self._in_numpy()

    def _obstacle(self) -> str:
        large, stranded, tired = is_large(self.work), False, False
        for x in self.proxies:
            store = x._store
            recall_loan(store)
            is_written = _is_among(x, self.outputs) and is_large(_extent(store))
            stranded = stranded or (store.on_device and (not store.on_host or is_written))
            tired = tired or (store.on_device and is_tired(store))
        if self.nature is Nature.VIEWS:
            is_resident = all([x._store.on_device for x in self.proxies])
            if self.hosts or not self.proxies or not is_resident or (tired and not large):
                return SMALL
        elif not large and (tired or not stranded):
            return SMALL
        if self.ours is None:
            return "it has no kernel" if large else SMALL
        if self.foreign:
            return f"it was given a {self.foreign}"
        if not ignores_errors():
            return "`errstate` or a filter of warnings acts on floating-point errors"
        return self._obstacle_in_arrays(large, stranded)

    def _obstacle_in_arrays(self, large: bool, stranded: bool) -> str:
        if not all([isinstance(x, Proxy) for x in self.outputs]):
            return "its output is NumPy's own" if large else SMALL
        for own in self.hosts + [described(x) for x in self.proxies]:
            if not suits_device(own.dtype):
                return f"the device has no {own.dtype}"
        if not self.proxies and not user_frame():
            return SMALL
        pinned = [x for x in self.proxies if not x._store.on_device and is_pinned(x._store)]
        moved = sum([x.size for x in self.hosts]) + sum([size_of(x) for x in pinned])
        resident = [x for x in self.proxies if not _is_among(x, pinned)]
        is_gain = stranded or 4 * moved < self.work or any([is_large(size_of(x)) for x in resident])
        if not is_gain or any([_is_among(x, pinned) for x in self.outputs]):
            return "NumPy holds a view of its arrays"
        is_operation = self.ours is self.theirs or isinstance(self.theirs, np.ufunc)
        name = "setitem" if self.theirs is operator.setitem else self.name
        if departs(name, is_operation, self.arguments, self.options, self.outputs):
            return "the device may depart from NumPy with these arguments"
        return ""

    def _on_device(self) -> Any:
        assert self.ours is not None
        large = is_large(self.work)
        owners: dict[Any, Store | None] = {}
        originals: dict[int, Any] = {}

        def placed(x: Any) -> Any:
            if not isinstance(x, Proxy):
                # Between NumPy's own arrays, an operator would be NumPy's.
                is_operand = self.ours is self.theirs and self.ours not in _SUBSCRIPTS
                return sent(x.view(_NDARRAY)) if is_operand else x.view(_NDARRAY)
            if not reach_device(x._store):
                array = sent(host_side(x))
                owners[cell_of(array)] = None
                return array
            array = device_side(x)
            originals[id(array)] = x
            return array

        arguments, options = self.mapped(placed)
        for x in self.outputs:
            x._store.on_host = False
        found = recorded(self.theirs, self.ours, arguments, options)
        debt = 0
        for x in self.proxies:
            store = x._store
            if store.on_device:
                owners[cell_of(x._array)] = store
                store.debt = 0 if large else store.debt + 1 + 3 * len(self.hosts)
                debt = max(debt, store.debt)
        if large:
            _policy.credit = WATCHED_OPS
        is_futile = self.name in PRODUCTS and not _policy.is_gpu
        saved = 0 if is_futile or self.nature is Nature.VIEWS else min(self.work, 2**62)
        note_device_work(saved, CALL + TRANSFER * len(self.hosts))

        def received(array: Any) -> Any:
            if not is_any_array(array):
                return array
            if id(array) in originals:
                return originals[id(array)]
            cell = cell_of(array)
            if cell in owners and form_of(array).size:
                if (owner := owners[cell]) is None:
                    raise ValueError("its result views memory that NumPy holds")
                return on_device_view(owner, array)
            made = from_device(array)
            if isinstance(made, Proxy):
                owners[cell], made._store.debt = made._store, debt
            elif not large:
                for x in self.proxies:
                    x._store.debt += 8  # for the wait
            return made

        return _each_result(found, received)

    def _in_numpy(self) -> Any:
        is_exposed = self.nature is Nature.ANYTHING or bool(self.foreign)
        originals: dict[int, Any] = {}

        def fetched(x: Any) -> Any:
            if not isinstance(x, Proxy):
                view = x if type(x) is _NDARRAY else x.view(_NDARRAY)
            elif is_exposed or _is_among(x, self.outputs):
                view = exported(x)
            elif self.nature is Nature.VIEWS:
                reach_host(x._store)
                view = host_side(x).view()
            else:
                view = readable(x)
            originals[id(view)] = x
            return view

        def received(array: Any) -> Any:
            if id(array) in originals:
                return originals[id(array)]
            if type(array) is _NDARRAY and array.base is not None:
                for x in self.proxies:
                    if array.base is x._store.base:
                        return _view_of(x._store, array)
            return from_host(array)

        with lock:
            arguments, options = self.mapped(fetched)
        if self.reason is SMALL:
            _policy.credit -= 1
        found = self.theirs(*arguments, **options)
        with lock:
            found = _each_result(found, received)
            del arguments, options
            for x in self.proxies:
                if x._store.on_device and is_pinned(x._store):
                    leave_device(x._store)
        return found


def _extent(store: Store) -> int:
    return int(cell_of(store.root).size) if store.root is not None else 0


def _is_among(x: Any, others: Any) -> bool:
    for other in others:
        if other is x:
            return True
    return False


def _view_of(store: Store, view: Any) -> Any:
    is_kept = is_large(view.size) or (store.on_device and not is_tired(store))
    if is_kept and view.ndim and suits_device(view.dtype) and fits_device(store, view):
        return on_host_view(store, view)
    return view


def _mapped(item: Any, convert: Callable[[Any], Any]) -> Any:
    kind: type = type(item)
    if kind is tuple or kind is list:
        if _NUMBERS.issuperset(map(type, item)):
            return item
        return kind([_mapped(own, convert) for own in item])
    return convert(item) if kind is _NDARRAY or kind is Watched or isinstance(item, Proxy) else item


def _each_result(found: Any, convert: Callable[[Any], Any]) -> Any:
    if not isinstance(found, tuple | list) or (found and type(found[0]) in _NUMBERS):
        return convert(found)
    items = [_each_result(item, convert) for item in found]
    return type(found)(*items) if hasattr(found, "_fields") else type(found)(items)
