"""Numbers that advance on the host, and that a replay must advance in turn."""

from __future__ import annotations

import threading

import numpy as np

from pyfuse_cl.forking import free_in_children
from pyfuse_cl.stream.context import current, forbid_replay

_lock = free_in_children(threading.Lock())


class Counter:
    """Hands out consecutive 64-bit positions."""

    def __init__(self, start: int) -> None:
        self._next = start
        forbid_replay("it makes or seeds a generator")

    def reserve(self, count: int) -> np.uint64:
        """The first of `count` positions. A replay renews it where it is an op's own scalar."""
        with _lock:
            first, self._next = np.uint64(self._next), (self._next + count) % 2**64
        if count and (trace := current.get().trace):
            trace.reservations.append((self, count, first))
        return first
