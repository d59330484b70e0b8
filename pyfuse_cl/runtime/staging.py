"""Host memory through which data passes between a device and anywhere else.

It is pinned where the device has memory of its own, and kept for reuse: pinning memory, or touching
fresh pages, costs more than the transfer. Nothing here waits for a device but `Staging.wait`.
"""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Iterator
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from pyfuse_cl import events
from pyfuse_cl.runtime.commands import Commands, is_finished
from pyfuse_cl.runtime.pool import Buffer, Pool

Bytes = NDArray[np.uint8]

CHUNK_BYTES = 4 * 2**20
_SMALLEST_CAPACITY = 4096
_MOST_IDLE_BYTES = 2**30


def chunks(start: int, stop: int) -> Iterator[tuple[int, int]]:
    for first in range(start, stop, CHUNK_BYTES):
        yield first, min(first + CHUNK_BYTES, stop)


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
        for start, stop in chunks(self._filled, self._filled + nbytes):
            offset = byte_offset + start - self._filled
            event = self._pool.copy(self.host[start:stop], buffer.memory, offset)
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

    def __init__(self, commands: Commands, buffers: Pool, pinned: bool) -> None:
        self.commands, self.buffers = commands, buffers
        self.is_pinned = pinned
        if pinned:  # What is mapped or copied on this queue never waits behind a kernel.
            self.side_queue = cl.CommandQueue(commands.context, commands.hardware)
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

    def copy(self, destination: object, source: object, offset: int) -> cl.Event:
        return self.buffers.attempt(lambda: self.commands.transfer(destination, source, offset))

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
        if self.is_pinned:
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
            access: Any = cl.map_flags.READ | cl.map_flags.WRITE
            with contextlib.suppress(cl.Error):  # Pinned memory is scarce, and only faster.
                memory = cl.Buffer(self.commands.context, flags, capacity)
                mapped: Any = cl.enqueue_map_buffer(
                    self.side_queue, memory, access, 0, (capacity,), np.dtype(np.uint8)
                )
                block: Bytes = mapped[0]
                return block
        return np.empty(capacity, np.uint8)


class Upload:
    """Fills a new buffer with staged bytes, piece after piece, without waiting for its device.

    A failure is held back, so that an exchange with other ranks can go on.
    """

    def __init__(self, pool: StagingPool, nbytes: int) -> None:
        self._pool, self._filled = pool, 0
        self.error: Exception | None = None
        try:
            self._buffer = pool.buffers.allocate(nbytes)
        except Exception as error:
            self.error = error

    def append(self, source: Staging, start: int, stop: int) -> None:
        """Each chunk goes as soon as it is on the host. `source` may be another device's."""
        try:
            for first, last in chunks(start, stop) if self.error is None else ():
                source.wait(last)
                part = source.host[first:last]
                source.transfers.append(self._pool.copy(self._buffer.memory, part, self._filled))
                self._pool.commands.flush()
                self._filled += part.size
                events.count("bytes_to_device", part.size)
        except Exception as error:
            self.error = error

    def buffer(self) -> Buffer:
        if self.error is not None:
            raise self.error
        return self._buffer
