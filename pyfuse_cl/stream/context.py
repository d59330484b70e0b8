"""Which stream a thread is recording in, and the tape of each device."""

from __future__ import annotations

import itertools
import threading
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from pyfuse_cl.deferring import public_name
from pyfuse_cl.forking import free_in_children, in_every_child
from pyfuse_cl.graph import Options
from pyfuse_cl.runtime import AbandonedLock, Device, find_device, queue_of
from pyfuse_cl.stream.tape import Tape
from pyfuse_cl.stream.trace import Trace

_NUMBERS = itertools.count(1)


class ActiveStream:
    """A stream from an entry to its exit. Each op that is recorded in it carries its `number`.

    The outermost is shared by all threads, but for those that are ranks, which have one each.
    """

    def __init__(self, device: Device | None, options: Options, outer: ActiveStream | None) -> None:
        self.device, self.options, self.outer = device, options, outer
        self.number = next(_NUMBERS)
        self.numbers: tuple[int, ...] = (self.number, *(outer.numbers if outer else ()))
        self.trace: Trace | None = outer.trace if outer else None
        self.rank: Any = outer.rank if outer else None  # its communicator, if a rank is a thread

    def tracing(self, trace: Trace | None) -> ActiveStream:
        """The same stream, with its ops logged as well."""
        same = ActiveStream(self.device, self.options, self.outer)
        same.number, same.numbers, same.rank = self.number, self.numbers, self.rank
        same.trace = trace
        return same


current = ContextVar("stream", default=ActiveStream(None, Options(), None))  # noqa: B039
_tapes: WeakSet[Tape] = WeakSet()
_tapes_lock = free_in_children(threading.Lock())


def begin_rank(communicator: object) -> None:
    """Gives a new thread an outermost stream of its own."""
    outermost = ActiveStream(None, Options(), None)
    outermost.rank = communicator
    current.set(outermost)


def forbid_replay(reason: str) -> None:
    """Says why a call that is being traced, if there is one, could not be replayed."""
    if trace := current.get().trace:
        trace.obstacle = reason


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


def is_holding_a_tape() -> bool:
    """Whether this thread may be part-way through a change to one. It never waits for itself."""
    return _tapes_lock.locked() or any([tape.lock._is_owned() for tape in tapes()])


def _refuse_busy_tapes() -> None:
    for tape in _tapes:
        if tape.lock.acquire(blocking=False):
            tape.lock.release()
        else:
            tape.lock = AbandonedLock()


in_every_child(_refuse_busy_tapes)


globals()["__getattr__"] = public_name
