"""Runs one call on the device or in NumPy, and moves its arrays to where it runs.

What the device refuses is left to NumPy, so that each error, and each option or dtype that is
missing here, is NumPy's own.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from pyfuse_cl import events
from pyfuse_cl.alarms import ignores_errors
from pyfuse_cl.errors import DeviceError
from pyfuse_cl.handle.access import cell_of
from pyfuse_cl.handle.base import form_of, is_any_array
from pyfuse_cl.hybrid.departures import departs, rules_for
from pyfuse_cl.hybrid.device import REFUSALS, recorded, sent
from pyfuse_cl.hybrid.internals import result_class
from pyfuse_cl.hybrid.placement import BORROWED, SMALL, prefers_device
from pyfuse_cl.hybrid.policy import DECLINED, is_large, is_proxy, note_call, note_wait, the_policy
from pyfuse_cl.hybrid.results import begin_call, from_device, from_host, suits_device
from pyfuse_cl.hybrid.storage import (
    LARGE_USE,
    SMALL_READ,
    SMALL_USE,
    Proxy,
    described,
    device_side,
    exported,
    fits_device,
    host_side,
    is_overdue,
    is_pinned,
    leave_device,
    lock,
    merge_part,
    note_use,
    on_device_view,
    on_host_view,
    reach_device,
    reach_host,
    readable,
    size_of,
    stays_on_host,
)
from pyfuse_cl.hybrid.users import user_frame
from pyfuse_cl.hybrid.work import cost_of_rows, shape_of
from pyfuse_cl.promotion import SCALAR_TYPES
from pyfuse_cl.traits import Traits

if TYPE_CHECKING:
    from cython import cclass
else:
    from pyfuse_cl.native import cclass

_policy = the_policy()
_NDARRAY = np.ndarray
_NUMBERS = frozenset({int, float, complex, bool})
_USUAL = _NUMBERS | {np.float64, np.int64, type(None), slice, type(...), type, range}
_PLAIN = frozenset({*SCALAR_TYPES, str})
_SUBSCRIPTS = (operator.getitem, operator.setitem)
_MOST_CONSTANT_BYTES = 256  # of a NumPy operand that the device is likely to have kept

READS, VIEWS, MAY_VIEW = Traits(), Traits(views="always"), Traits(views="sometimes")


@cclass
class ArrayCall:
    """`size` measures its work, in elements, and is by default that of the largest array.

    A function that may view its arguments may write to them too, if NumPy runs it.
    """

    __slots__ = (
        "arguments", "foreign", "hosts", "is_usual", "name", "options", "ours", "outputs",
        "proxies", "reason", "size", "theirs", "traits",
    )  # fmt: skip

    def __init__(
        self,
        name: str,
        theirs: Callable[..., Any],
        ours: Callable[..., Any] | None,
        arguments: tuple[Any, ...],
        options: dict[str, Any],
        traits: Traits = READS,
        outputs: tuple[Any, ...] = (),
        size: int = -1,
    ) -> None:
        self.name, self.theirs, self.ours, self.traits = name, theirs, ours, traits
        self.arguments, self.options, self.outputs = arguments, options, outputs
        self.proxies: list[Proxy] = []
        self.hosts: list[Any] = []
        self.foreign = ""  # the name of a class that only NumPy can deal with
        self.size, self.is_usual = 0, True  # if it has no argument that `departs` always looks at
        self._gather(arguments)
        if options:
            self._gather(tuple(options.values()))
        if size >= 0:
            self.size = size

    def _gather(self, items: Any) -> None:
        for item in items:
            kind: type = type(item)
            if kind in _USUAL:
                continue
            if is_proxy(item):
                self.proxies.append(item)
                self.size = max(self.size, size_of(item))
                self.is_usual = self.is_usual and size_of(item) > 0
            elif kind is _NDARRAY:
                self.hosts.append(item)
                self.size = max(self.size, item.size)
                self.is_usual = self.is_usual and item.size > 1
            elif kind is tuple or kind is list:
                if not _NUMBERS.issuperset(map(type, item)):
                    self._gather(item)
            elif kind in _PLAIN or isinstance(item, np.dtype):
                self.is_usual = False
            else:
                self.foreign = kind.__name__

    def mapped(self, convert: Callable[[Any], Any]) -> tuple[Any, dict[str, Any]]:
        """The arguments and options, with each array converted."""
        options = {name: _mapped(value, convert) for name, value in self.options.items()}
        return _mapped(self.arguments, convert), options

    def attempt(self) -> Any:
        """On the device. If it is `DECLINED`, `reason` says why."""
        with lock:
            large = is_large(self.size)
            self.reason = self._obstacle(large)
            if not self.reason:
                try:
                    return self._on_device(large)
                except REFUSALS as refusal:
                    self.reason = f"the device refused: {refusal}"
                except DeviceError as failure:
                    self.reason = str(failure)
        return DECLINED

    def run(self) -> Any:
        found = self.attempt()
        if found is not DECLINED:
            return found
        reason = self.reason
        if reason is SMALL or self.size < _policy.break_even or not events.meters:
            return self._in_numpy()
        with events.metered("numpy", f"{self.name}: {reason}"):
            return self._in_numpy()

    def _obstacle(self, large: bool) -> str:
        """Why NumPy is to run it, if it is."""
        if self.ours is not None and self.traits.has_kernel:
            if not self._prefers_device(large):
                return BORROWED if large else SMALL
            for x in self.outputs:
                if not is_proxy(x) or stays_on_host(x):
                    return "NumPy or a library holds its output"
            if not self.proxies and not user_frame():
                return "a library called it"
        return self.refusal()

    def refusal(self) -> str:
        """Why the device cannot run it as NumPy would, wherever its arrays are."""
        if self.ours is None or not self.traits.has_kernel:
            return "it has no kernel"
        if self.foreign:
            return f"it was given a {self.foreign}"
        if not ignores_errors():
            return "`errstate` or a filter of warnings acts on floating-point errors"
        for array in self.hosts + [described(x) for x in self.proxies]:
            if not suits_device(array.dtype):
                return f"the device has no {array.dtype}"
        if self.hosts and max([host.nbytes for host in self.hosts]) > _policy.largest_bytes:
            return "its arrays would take too much of the device's memory"
        name = "setitem" if self.theirs is operator.setitem else self.name
        if self.is_usual and not self.outputs and not rules_for(name):
            return ""
        is_operation = self.ours is self.theirs or isinstance(self.theirs, np.ufunc)
        if departs(name, is_operation, self.arguments, self.options, self.outputs):
            return "the device may depart from NumPy with these arguments"
        return ""

    def _prefers_device(self, large: bool) -> bool:
        if not large and self.size >= _policy.break_even and self.traits.views != "always":
            return False  # Its line has been left to NumPy.
        borrowed, held, is_stale, overdue, is_resident = 0, 0, False, False, True
        for host in self.hosts:
            borrowed += host.size
        for x in self.proxies:
            storage = x._storage
            merge_part(storage)
            if storage.on_device:
                # A small write in NumPy would cost a large array its place on the device.
                is_written = _is_among(x, self.outputs) and is_large(form_of(storage.root).size)
                is_stale = is_stale or is_written or not storage.on_host
                overdue = overdue or is_overdue(storage)
            is_resident = is_resident and storage.on_device
            if stays_on_host(x):
                borrowed += size_of(x)
                storage.host_work += size_of(x) if large and self.traits.views != "always" else 0
            else:
                held += size_of(x)
        if self.traits.views == "always":  # It is no work, and stays where its arrays are.
            return is_resident and bool(self.proxies) and not self.hosts and (large or not overdue)
        elements = self.size * self.traits.cost
        return prefers_device(large, elements, borrowed, held, is_stale, overdue)

    def _on_device(self, large: bool) -> Any:
        viewed: dict[Any, Proxy | None] = {}  # by cell. None stands for a copy of NumPy's memory.
        originals: dict[int, Any] = {}
        # Between NumPy's own arrays, an operator would be NumPy's. Indices are best checked here.
        is_operator = self.ours is self.theirs and self.ours not in _SUBSCRIPTS
        sends_all = is_operator or self.traits.views != "never"

        def placed(x: Any) -> Any:
            if is_proxy(x) and not stays_on_host(x) and reach_device(x._storage):
                array = device_side(x)
                originals[id(array)] = x
                return array
            if is_proxy(x) or sends_all or (self.arguments and x is self.arguments[0]):
                array = sent(host_side(x) if is_proxy(x) else x)
                viewed[cell_of(array)] = None
                return array
            if x.nbytes > _MOST_CONSTANT_BYTES:
                note_wait(x.nbytes)
            return x

        begin_call()
        for x in self.proxies:
            note_use(x._storage, LARGE_USE if large else SMALL_USE + 3 * len(self.hosts))
        arguments, options = self.mapped(placed)
        for x in self.outputs:
            x._storage.on_host = False
        found = recorded(self.theirs, self.ours, arguments, options)
        small_uses = 0  # which a chain of small calls shares
        for x in self.proxies:
            if x._storage.on_device:
                viewed[cell_of(x._array)] = x
                small_uses = max(small_uses, x._storage.small_uses)
        if self.traits.views != "always":
            rows = cost_of_rows(shape_of(self.proxies[0])) if self.proxies else 0
            done = self.size
            if self.theirs is operator.getitem and is_any_array(found):  # A mask may pick few.
                done = max([form_of(found).size] + [size_of(x) for x in self.proxies[1:]])
            note_call(self.size, done, self.traits.cost + rows, self.traits.extent == "product")

        def received(array: Any) -> Any:
            if not is_any_array(array):
                return array
            if id(array) in originals:
                return originals[id(array)]
            cell = cell_of(array)
            if cell in viewed and form_of(array).size:
                if (source := viewed[cell]) is None:
                    raise ValueError("its result views memory that NumPy holds")
                return on_device_view(source._storage, array, source)
            made = from_device(array)
            if is_proxy(made):
                viewed[cell] = made
                note_use(made._storage, small_uses)
            elif not large:
                for x in self.proxies:
                    note_use(x._storage, SMALL_READ)
            return made

        return self._each_result(found, received)

    def _in_numpy(self) -> Any:
        views = self.traits.views
        given: list[tuple[Any, Any]] = []

        def fetched(x: Any) -> Any:
            if not is_proxy(x):
                view = x
            elif views == "sometimes" or self.foreign or _is_among(x, self.outputs):
                view = exported(x, False)
            elif views == "always":
                reach_host(x._storage)
                view = host_side(x).view()
            else:
                view = readable(x)
            given.append((view, x))
            return view

        def received(array: Any) -> Any:
            return taken_up(array, given)

        with lock:
            arguments, options = self.mapped(fetched)
        found = self.theirs(*arguments, **options)
        with lock:
            found = self._each_result(found, received)
            del arguments, options, given[:]
            for x in self.proxies:
                if x._storage.on_device and is_pinned(x._storage):
                    leave_device(x._storage)
        return found

    def _each_result(self, found: Any, convert: Callable[[Any], Any]) -> Any:
        if not isinstance(found, (tuple, list)) or (found and type(found[0]) in _NUMBERS):
            return convert(found)
        kind: Any = type(found)
        items = [self._each_result(item, convert) for item in found]
        if not hasattr(found, "_fields"):
            return kind(items)
        return (result_class(self.theirs, kind.__name__) or kind)(*items)


def _is_among(x: Any, others: Any) -> bool:
    for other in others:
        if other is x:
            return True
    return False


def taken_up(found: Any, given: list[tuple[Any, Any]]) -> Any:
    """What the user gets for a result of NumPy's or a library's. Each array that it was `given`
    comes with what the user has for that."""
    if type(found) is not _NDARRAY:
        return found
    for array, original in given:
        if found is array:
            return original
    for array, original in given if found.base is not None else ():
        if found.base is array or found.base is array.base:
            return _view_of(original, found) if is_proxy(original) else found
    return from_host(found)


def _view_of(x: Proxy, view: Any) -> Any:
    storage = x._storage
    if view.base is not storage.base:  # It views a copy of a small part.
        return from_host(view)
    is_kept = is_large(view.size) or (storage.on_device and not is_overdue(storage))
    if is_kept and view.ndim and suits_device(view.dtype) and fits_device(storage, view):
        return on_host_view(storage, view.view(), x)
    return view


def _mapped(item: Any, convert: Callable[[Any], Any]) -> Any:
    kind: type = type(item)
    if kind is tuple or kind is list:
        if _NUMBERS.issuperset(map(type, item)):
            return item
        return kind([_mapped(part, convert) for part in item])
    return convert(item) if kind is _NDARRAY or is_proxy(item) else item
