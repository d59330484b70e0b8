"""Streams: which device and options apply to the ops being recorded."""

from __future__ import annotations

import threading
from contextvars import ContextVar
from types import TracebackType
from weakref import WeakSet

from pyfuse_cl.forking import free_in_children, in_every_child
from pyfuse_cl.graph import Options
from pyfuse_cl.runtime import AbandonedLock, Device, find_device, queue_of
from pyfuse_cl.stream.checks import raise_again
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.values import Setting

current: ContextVar[Setting] = ContextVar("stream", default=Setting(None, Options(), None))  # noqa: B039
_tapes: WeakSet[Tape] = WeakSet()
_tapes_lock = free_in_children(threading.Lock())


def tape_for(device: Device | str | None) -> Tape:
    """The pending work of a device. None is the current stream's device, or else the default."""
    found = find_device(current.get().device if device is None else device)
    queue = queue_of(found)
    if queue.user is None:
        with _tapes_lock:
            if queue.user is None:
                _tapes.add(made := Tape(found))
                queue.user = made
    tape: Tape = queue.user
    return tape


def tapes() -> list[Tape]:
    """The tape of every device in use."""
    with _tapes_lock:
        return list(_tapes)


def _refuse_busy_tapes() -> None:
    for tape in _tapes:
        if tape.lock.acquire(blocking=False):
            tape.lock.release()
        else:
            tape.lock = AbandonedLock()


in_every_child(_refuse_busy_tapes)


class Stream:
    """A context that collects ops, and submits them on leaving.

    Streams nest, and their options bind to each op as it is recorded. `device` is where new arrays
    go; by default, that of the enclosing stream. `fuse=False` runs a kernel for each op, and
    `reorder=False` fuses only neighbours in program order that share an iteration space.
    `fast_math=True` gives up NumPy's rounding for speed.
    """

    def __init__(
        self,
        device: Device | str | None = None,
        *,
        fuse: bool = True,
        reorder: bool = True,
        fast_math: bool = False,
    ) -> None:
        self._device = None if device is None else find_device(device)
        self._options = Options(bool(fuse), bool(reorder), bool(fast_math))

    def __enter__(self) -> Stream:
        outer = current.get()
        inner = Setting(self._device or outer.device, Options(*self._options), outer, outer.trace)
        try:
            current.set(inner)
        except BaseException:  # After a Ctrl-C here, nothing would call `__exit__`.
            current.set(outer)
            raise
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        setting = current.get()
        outer, trace = setting.outer, setting.trace
        assert outer is not None
        current.set(outer)
        # After an error the ops stay pending, since a second error would hide the first.
        if kind is not None or trace is not None:
            return
        for tape in tapes():
            with tape.lock:
                own = [value for value in tape.live_values() if setting.owns(value)]
                roots = {value for value in own if not tape.selector.is_large(value)}
                if own and (failure := tape.flush_each(roots, own, "the end of a stream")):
                    raise_again(failure)

    def __repr__(self) -> str:
        fuse, reorder, fast_math, _ = self._options
        return f"Stream({self._device!r}, {fuse=}, {reorder=}, {fast_math=})"
