"""Host memory through which data passes on its way to another device or process.

It is pinned where the device is a GPU, and kept for reuse: pinning memory, or touching fresh pages,
costs more than the transfer. Nothing here waits for the device except `Staging.wait`.
"""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import pyopencl as cl

from pyfuse_cl import events
from pyfuse_cl.runtime.commands import Commands, is_finished
from pyfuse_cl.runtime.pool import Buffer
from pyfuse_cl.runtime.transfers import CHUNK_BYTES, Bytes

_SMALLEST_CAPACITY = 4096
_MOST_IDLE_BYTES = 2**30


class Staging:
    """Host bytes that return to their pool with the last reference to this object.

    A view of `host` is not such a reference. Transfers may still be running then: the pool lends
    the memory again only after them.
    """

    __slots__ = ("_filled", "_give_back", "_pool", "_reads", "host", "transfers")

    def __init__(self, pool: StagingPool, block: Bytes, nbytes: int) -> None:
        self._pool = pool
        self._reads: deque[tuple[int, cl.Event]] = deque()  # where each starts in `host`
        self._filled = 0
        self.transfers: list[cl.Event] = []
        self.host = block[:nbytes]
        self._give_back = partial(pool.returned.append, (block, self.transfers))

    __del__: Any = property(attrgetter("_give_back"))  # as a `Buffer` has

    def append(self, buffer: Buffer, byte_offset: int, nbytes: int) -> None:
        """Start reading what the buffer holds at this point in the queue, after earlier bytes."""
        for done in range(0, nbytes, CHUNK_BYTES):
            start = self._filled + done
            part = self.host[start : self._filled + min(done + CHUNK_BYTES, nbytes)]
            event = self._pool.copy(part, buffer.memory, byte_offset + done)
            self.transfers.append(event)
            self._reads.append((start, event))
        self._filled += nbytes
        events.count("bytes_to_host", nbytes)

    def wait(self, stop: int | None = None) -> None:
        """Block until the bytes before `stop` have been read. Their queue has been submitted."""
        last = None
        while self._reads and (stop is None or self._reads[0][0] < stop):
            last = self._reads.popleft()[1]
        if last is not None:
            self._pool.commands.wait(last)


class StagingPool:
    """The staging memory of one queue."""

    def __init__(
        self, commands: Commands, attempt: Callable[[Callable[[], Any]], Any], pinned: bool
    ) -> None:
        self.commands = commands
        self._attempt = attempt
        self._pinned = pinned
        self._mapping_queue: cl.CommandQueue | None = None
        # The garbage collector may add to `returned` at any moment, so that takes no lock.
        self.returned: deque[tuple[Bytes, list[cl.Event]]] = deque()
        self._idle: dict[int, list[Bytes]] = {}
        self._idle_bytes = 0
        self._lock = threading.Lock()

    def take(self, nbytes: int) -> Staging:
        """Uninitialised memory."""
        rounded = max(nbytes, _SMALLEST_CAPACITY) - 1
        capacity = (rounded | ((1 << (rounded.bit_length() - 3)) - 1)) + 1
        with self._lock:
            self._collect()
            if idle := self._idle.get(capacity):
                self._idle_bytes -= capacity
                return Staging(self, idle.pop(), nbytes)
        return Staging(self, self._create(capacity), nbytes)

    def write(self, buffer: Buffer, byte_offset: int, source: Staging, run: slice) -> None:
        """Start copying staged bytes, of any pool, into a buffer of this one's device."""
        part = source.host[run]
        if part.size:
            source.transfers.append(self.copy(buffer.memory, part, byte_offset))
            self.commands.flush()
            events.count("bytes_to_device", part.size)

    def copy(self, destination: object, source: object, byte_offset: int = 0) -> cl.Event:
        event: cl.Event = self._attempt(
            lambda: self.commands.transfer(destination, source, byte_offset)
        )
        return event

    def _collect(self) -> None:
        for _ in range(len(self.returned)):
            block, transfers = self.returned.popleft()
            while transfers and is_finished(transfers[-1]):
                transfers.pop()
            if transfers:
                self.returned.append((block, transfers))
            elif block.size <= _MOST_IDLE_BYTES:
                if self._idle_bytes + block.size > _MOST_IDLE_BYTES:
                    self._idle, self._idle_bytes = {}, 0
                self._idle.setdefault(block.size, []).append(block)
                self._idle_bytes += block.size

    def _create(self, capacity: int) -> Bytes:
        if self._pinned:
            context = self.commands.context
            with contextlib.suppress(cl.Error):  # Pinned memory is scarce, and only faster.
                # Mapping on the device's own queue would wait for its kernels.
                queue = self._mapping_queue = self._mapping_queue or cl.CommandQueue(context)
                flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
                access: Any = cl.map_flags.READ | cl.map_flags.WRITE
                memory = cl.Buffer(context, flags, capacity)
                mapped: Any = cl.enqueue_map_buffer(
                    queue, memory, access, 0, (capacity,), np.dtype(np.uint8)
                )
                block: Bytes = mapped[0]
                return block
        return np.empty(capacity, np.uint8)
