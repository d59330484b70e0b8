"""The program's own signal handlers wait for a batch of turns, so that each runs between two turns.

Ctrl-C's default handler runs none of the program's code, so it breaks in at once.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` takes 30 times as long to list them.
import contextlib
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from pyfuse_cl.loops.limits import limits
from pyfuse_cl.runtime import ThreadGroup

_NUMBERS = sorted(_signal.valid_signals())


class HeldSignals:
    """A context. On leaving it, the handler of each signal that came is called with `frame`."""

    def __init__(self, frame: FrameType) -> None:
        self.halt: Callable[[], None] = lambda: None  # ends the batch, from another thread
        self.frame, self._handlers = frame, dict[int, Any]()
        self._came: set[int] = set()
        self._running, self._watcher = threading.Lock(), ThreadGroup()

    def __enter__(self) -> HeldSignals:
        self._running.acquire()
        try:
            for number, handler in zip(_NUMBERS, map(_signal.getsignal, _NUMBERS), strict=True):
                if callable(handler) and handler is not _signal.default_int_handler:
                    self._handlers[number] = handler
                    _signal.signal(number, self._hold)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._running.release()
        if not self._handlers:
            return
        with contextlib.ExitStack() as steps:  # Each is taken, last first, whichever raises.
            steps.callback(self._deliver)
            steps.callback(self._watcher.wait)
            for number, handler in self._handlers.items():
                steps.callback(_signal.signal, number, handler)

    def _deliver(self) -> None:
        with contextlib.ExitStack() as calls:
            for number in sorted(self._came, reverse=True):
                calls.callback(self._handlers[number], number, self.frame)

    def _hold(self, number: int, _: object) -> None:
        if not self._came:
            self._watcher.start(self._watch)
        self._came.add(number)

    def _watch(self) -> None:
        """A turn may be very long, or wait for what the handler does."""
        while not self._running.acquire(timeout=2 * limits.batch):
            self.halt()
        self._running.release()
