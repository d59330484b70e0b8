"""Work that another thread finishes, and the one gate through which it is waited for.

A rank that blocks while it holds work that another rank waits for would hang both. So effects are
queued when they are called, and whatever may wait for another rank passes through `gate`.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TypeVar

from pyfuse_cl.graph import DType
from pyfuse_cl.runtime import Buffer
from pyfuse_cl.stream.checks import raise_again, unreported
from pyfuse_cl.stream.context import current, tapes
from pyfuse_cl.stream.tape import Tape, party
from pyfuse_cl.stream.values import Cell, new_cell, new_value

_Result = TypeVar("_Result")
_WATCH_SECONDS = 0.1

_underway: dict[Arrival, None] = {}


def gate(block: Callable[[], _Result], *, every_thread: bool = False) -> _Result:
    """Submit the pending work that can run, then call `block`. No tape's lock may be held.

    Without `every_thread`, only this thread's streams are flushed: cutting another thread's chain
    of ops at a chance point would cost a new kernel each time.
    """
    own = []
    setting = current.get()
    while setting.outer is not None:
        own.append(setting)
        setting = setting.outer
    if party.get() is None:
        own.append(setting)
    for tape in tapes():
        with tape.lock:
            live = [v for v in tape.live_values() if every_thread or any([s.owns(v) for s in own])]
            if live:
                tape.flush_each((), live, "a wait for another rank or device")
    return block()


class _Flag:
    """As `threading.Event`, whose `set` would wait for ever after an ill-timed Ctrl-C in `wait`."""

    def __init__(self) -> None:
        self.is_set = False
        self._lock = threading.Lock()
        self._lock.acquire()

    def set(self) -> None:
        if not self.is_set:
            self.is_set = True
            self._lock.release()

    def wait(self, watch: Callable[[], None] | None) -> None:
        while not self.is_set:
            if self._lock.acquire(timeout=_WATCH_SECONDS):
                self._lock.release()
            elif watch is not None:
                watch()


class Arrival:
    """Ends once, with buffers or an error. Ending it takes no tape's lock.

    An effect's error must reach somebody, so `settle` raises it if no read has. `watch` is called
    now and then during a wait, and may fail the arrival.
    """

    def __init__(self, *, effect: bool, watch: Callable[[], None] | None = None) -> None:
        self.party = party.get()
        self.buffers: dict[int, Buffer] = {}
        self.error: BaseException | None = None
        self.done = False
        self._effect = effect
        self._watch = watch
        self._ended, self._announced = _Flag(), _Flag()

    def start(self) -> None:
        """Call just before handing it to the thread that will end it."""
        _underway[self] = None

    def announce(self) -> None:
        """Wake those who wait only to learn the shape of the result."""
        self._announced.set()

    def end(self, error: BaseException | None = None) -> None:
        if self.done:
            return
        if error is not None:
            self.error = error.with_traceback(None)
            if self._effect:
                unreported[error] = self.party
        self.done = True
        _underway.pop(self, None)
        self._announced.set()
        self._ended.set()

    def wait(self, *, announcement: bool = False) -> None:
        flag = self._announced if announcement else self._ended
        if not flag.is_set:
            gate(lambda: flag.wait(self._watch))

    def wait_without_gate(self) -> None:
        """For an arrival that depends on no rank."""
        self._ended.wait(None)

    def raise_if_failed(self) -> None:
        if self.error is not None:
            raise_again(self.error)

    def cell(self, tape: Tape, number: int, size: int, dtype: DType) -> Cell:
        """Storage that will hold `buffers[number]`. Ops on it can be recorded at once."""
        value = new_value(size, dtype, dtype.itemsize)
        with tape.lock:
            tape.receive()
            tape.arriving[value] = self, number
            return new_cell(tape, value)


def settle() -> None:
    """Wait for this rank's arrivals, and raise the first of their errors that nobody has seen."""
    own = party.get()
    for arrival in list(_underway):
        if arrival.party is own:
            arrival.wait()
    errors = [error for error, owner in list(unreported.items()) if owner is own]
    for error in errors:
        unreported.pop(error, None)
    if errors:
        raise_again(errors[0])
