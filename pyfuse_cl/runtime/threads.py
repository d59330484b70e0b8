"""Threads and waits that survive Ctrl-C, which can leave a `threading.Thread` half started."""

import _thread
import threading
from collections.abc import Callable

from pyfuse_cl.forking import in_every_child

_WATCH_SECONDS = 0.1  # A signal that reaches a driver's thread does not wake the one that waits.


class Latch:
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


class ThreadGroup:
    """Threads that are waited for together. One that has not begun its task is not waited for."""

    def __init__(self) -> None:
        self._busy: list[threading.Lock] = []

    def start(self, task: Callable[[], object]) -> bool:
        """False if no thread can start, as when the interpreter is exiting."""
        try:
            _thread.start_new_thread(self._run, (task,))
        except RuntimeError:
            return False
        return True

    def _run(self, task: Callable[[], object]) -> None:
        with (busy := threading.Lock()):
            self._busy.append(busy)
            _everyone._busy.append(busy)
            try:
                task()
            finally:
                _everyone._busy.remove(busy)

    def wait(self) -> None:
        for busy in self._busy.copy():
            with busy:
                pass


_everyone = ThreadGroup()
wait_for_every_thread = _everyone.wait
in_every_child(_everyone._busy.clear)
